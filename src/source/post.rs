//! One bundle in one place, and how its counters are read. Its readings carry on across a reopening.

use std::ops::Range;
use std::time::Duration;

use super::CgroupId;
use super::opener::{KernelGroup, Member};
use crate::cpus::{Cpu, CpuSet};
use crate::stream::{GapCause, Reading, Tid};
use crate::sys::Kernel;

/// `members, enabled, running` in front of a group's values.
pub(super) const HEADER_WORDS: usize = 3;

pub(super) struct OpenGroup {
    pub bundle: usize,
    pub cpu: Option<Cpu>,
    pub thread: Option<Tid>,
    pub cgroup: Option<CgroupId>,
    /// One for each event of the bundle.
    pub slots: Range<usize>,
    pub groups: Vec<KernelGroup>,
    /// For a task that is counted on some CPUs only: the clock of its time there.
    pub clock: Option<usize>,
    pub on: bool,
    /// It has been on at some time since the last sweep.
    pub was_on: bool,
    /// It has been on all the time since the last sweep.
    pub stayed_on: bool,
    /// Its cgroup came and went unseen since the last sweep.
    pub has_gap: bool,
    pub health: GroupState,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GroupState {
    Sound,
    /// Sound, but it missed something since the last sweep.
    Resumed,
    /// Its CPU is offline, and it has no counters.
    Lost,
    /// Its cgroup is removed: there is nothing left to miss.
    Retired,
}

/// What a slot's present counter reads, and what is added to that.
#[derive(Clone, Copy, Default)]
pub(super) struct Track {
    raw: Reading,
    /// The totals of earlier counters, less whatever this one counted before the run. It wraps.
    offset: Reading,
    /// With a clock: the time for which the task was on the post's CPUs without a counter.
    missed: u64,
}

impl Track {
    /// What has been read so far came before the run.
    pub fn zero(&mut self) {
        let Reading {
            value,
            enabled,
            running,
            ..
        } = self.raw;
        self.offset = Reading {
            value: value.wrapping_neg(),
            enabled: enabled.wrapping_neg(),
            running: running.wrapping_neg(),
            ..Reading::default()
        };
    }

    /// The next counter starts from nothing.
    pub fn carry_over(&mut self) {
        (self.offset, self.raw) = (self.total(), Reading::default());
    }

    fn total(&self) -> Reading {
        Reading {
            value: self.raw.value.wrapping_add(self.offset.value),
            enabled: self.raw.enabled.wrapping_add(self.offset.enabled),
            running: self.raw.running.wrapping_add(self.offset.running),
            ..Reading::default()
        }
    }

    /// The kernel counts a task's time on other CPUs as enabled, though nothing was missed there.
    /// `resident` is the task's time on the post's own CPUs.
    pub fn publish(&mut self, reading: &mut Reading, resident: Option<u64>, is_gauge: bool) {
        let total = self.total();
        (reading.value, reading.enabled, reading.running) = (
            if is_gauge {
                self.raw.value
            } else {
                total.value
            },
            total.enabled,
            total.running,
        );
        if let Some(resident) = resident {
            self.missed = self
                .missed
                .max(resident.min(total.enabled).saturating_sub(total.running));
            reading.enabled = total.running + self.missed;
        }
    }
}

/// What reading a post showed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Finding {
    Fine,
    /// A pinned group had lost its counters, and has been asked to try again.
    Evicted,
    /// The kernel has taken a group apart, as it does when a CPU goes offline.
    Dissolved,
}

impl OpenGroup {
    /// A failure is recorded in `readings`, which may be empty if nobody will look.
    pub fn read(
        &self,
        kernel: &dyn Kernel,
        tracks: &mut [Track],
        readings: &mut [Reading],
        words: &mut [u64],
    ) -> Finding {
        let (mut finding, is_recorded) = (Finding::Fine, !readings.is_empty());
        for group in &self.groups {
            let size = if group.read_as_group {
                group.members.len()
            } else {
                1
            };
            for members in group.members.chunks(size) {
                let found = read_members(
                    kernel,
                    members,
                    group.read_as_group,
                    &mut tracks[self.slots.clone()],
                    words,
                );
                if found != Finding::Fine {
                    for member in group.members.iter().filter(|_| is_recorded) {
                        readings[self.slots.start + member.position].add_gap(
                            if found == Finding::Evicted {
                                GapCause::Evicted
                            } else {
                                GapCause::CpuOffline
                            },
                        );
                    }
                    if found == Finding::Evicted && self.on {
                        let _ = kernel.set_enabled(&group.members[0].counter, true);
                    }
                    finding = found;
                    break;
                }
            }
        }
        finding
    }

    /// The time for which its first counter has been enabled, as last read.
    pub fn enabled(&self, tracks: &[Track]) -> Duration {
        let first = self.groups.first().map(|group| {
            tracks[self.slots.start + group.members[0].position]
                .raw
                .enabled
        });
        Duration::from_nanos(first.unwrap_or(0))
    }

    pub fn is_on_any(&self, cpus: &CpuSet) -> bool {
        self.thread.is_none() && self.cpu.is_some_and(|cpu| cpus.contains(cpu))
    }

    pub fn reads(&self) -> usize {
        self.groups
            .iter()
            .map(|group| {
                if group.read_as_group {
                    1
                } else {
                    group.members.len()
                }
            })
            .sum()
    }

    pub fn switch(&mut self, kernel: &dyn Kernel, on: bool) {
        for group in self.groups.iter().filter(|_| on != self.on) {
            // It fails only for a counter that is gone, which the next sweep finds out.
            let _ = kernel.set_enabled(&group.members[0].counter, on);
        }
        self.stayed_on &= on && self.on;
        self.was_on |= on;
        self.on = on;
    }
}

fn read_members(
    kernel: &dyn Kernel,
    members: &[Member],
    as_group: bool,
    tracks: &mut [Track],
    words: &mut [u64],
) -> Finding {
    let words = &mut words[..HEADER_WORDS + if as_group { members.len() } else { 0 }];
    match kernel.read(&members[0].counter, words) {
        Ok(0) => Finding::Evicted,
        Ok(filled) if filled == words.len() => {
            let values = if as_group {
                &words[HEADER_WORDS..]
            } else {
                &words[..1]
            };
            for (member, &value) in members.iter().zip(values) {
                tracks[member.position].raw = Reading {
                    value,
                    enabled: words[1],
                    running: words[2],
                    ..Reading::default()
                };
            }
            Finding::Fine
        }
        _ => Finding::Dissolved,
    }
}
