//! Follows the machine during a run: gives up the counters of places that have gone, and opens
//! those of places that have come.

use std::os::fd::RawFd;

use super::Counters;
use super::opener::{OpenError, Site, close};
use super::places::Where;
use super::post::GroupState;
use crate::cpus::Cpu;
use crate::machine::CgroupWatch;
use crate::stream::{GapCause, Note, NoteCode, Reading};
use crate::sys::{PidArg, Start};

/// How hard upkeep looks.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Look {
    /// At cgroups, if the kernel has told of any. Otherwise it costs nothing.
    News,
    /// Also for news of CPUs, which costs one system call.
    Glance,
    /// At every cgroup, and at all that was lost.
    Round,
}

pub(super) fn went_offline(cpu: Cpu) -> Note {
    Note::new(
        NoteCode::CpuOffline,
        format!("CPU {cpu} went offline; it is counted again once it is back"),
    )
}

impl Counters<'_> {
    /// Whether anything that is watched can come or go.
    pub fn needs_upkeep(&self) -> bool {
        self.hotplug_watch.is_some()
    }

    /// Becomes readable when cgroups come or go.
    pub fn news(&self) -> Option<RawFd> {
        self.cgroup_watch.as_ref()?.descriptor()
    }

    /// True if the manifest has changed. `reuse` lets a new cgroup take the slots of a removed one,
    /// which keeps memory flat but mixes their totals.
    pub fn upkeep(&mut self, look: Look, reuse: bool) -> bool {
        let slots = self.tracks.len();
        let at_cgroups = look == Look::Round
            || self
                .cgroup_watch
                .as_ref()
                .is_some_and(CgroupWatch::is_stirred);
        let followed = if look >= Look::Glance {
            self.follow_cpus(look == Look::Round)
        } else {
            Ok(())
        }
        .and_then(|()| {
            if at_cgroups {
                self.follow_cgroups(reuse)
            } else {
                Ok(false)
            }
        });
        let changed = match followed {
            Ok(changed) => changed,
            Err(setback) => {
                self.remark_on_setback(setback);
                true
            }
        };
        let changed = changed || slots != self.tracks.len();
        if changed {
            self.describe_places();
        }
        changed
    }

    /// After the last sweep: what is only noticed now marks the rows that lack it. True if the
    /// manifest has changed.
    pub fn admit_latecomers(&mut self, readings: &mut Vec<Reading>) -> bool {
        self.take_news();
        let changed = self.upkeep(Look::Round, false);
        readings.resize(self.tracks.len(), Reading::default());
        let late = self.posts.iter().filter(|post| {
            post.has_gap
                || post.on
                    && post.thread.is_none()
                    && matches!(post.health, GroupState::Resumed | GroupState::Lost)
        });
        late.flat_map(|post| post.slots.clone())
            .for_each(|slot| readings[slot].add_gap(GapCause::OpenedLate));
        self.tools.publish_gaps(readings);
        changed
    }

    fn remark_on_setback(&mut self, setback: OpenError) {
        let note = Note::new(
            NoteCode::LateOpenFailed,
            self.explain(setback)
                .context("a new CPU or cgroup is not counted"),
        );
        if self.notes.last() != Some(&note) {
            self.notes.push(note);
        }
    }

    fn start(&self) -> Start {
        if self.on { Start::Now } else { Start::Disabled }
    }

    /// Keeps what the post has counted, and closes it.
    pub(super) fn give_up(&mut self, index: usize, health: GroupState) {
        let post = &mut self.posts[index];
        if health == GroupState::Retired {
            post.read(self.kernel, &mut self.tracks, &mut [], &mut self.words);
        }
        close(self.kernel, &mut post.groups);
        self.tracks[post.slots.clone()]
            .iter_mut()
            .for_each(|track| track.carry_over());
        post.health = health;
    }

    pub(super) fn lose(&mut self, index: usize) {
        self.give_up(index, GroupState::Lost);
        let note = self.posts[index].cpu.map(went_offline);
        self.notes
            .extend(note.filter(|note| !self.notes.contains(note)));
    }

    /// If it fails, the post is lost, and is tried again in the next round.
    pub(super) fn reopen(&mut self, index: usize) {
        self.posts[index].health = GroupState::Lost;
        let post = &self.posts[index];
        let start = if post.on { Start::Now } else { Start::Disabled };
        let watched = match post.cgroup {
            Some(cgroup) => self.cgroup_site(cgroup),
            None => Some(PidArg::AllTasks),
        };
        let opened = watched.ok_or(OpenError::Gone).and_then(|watched| {
            self.opener.open(
                &self.bundles[post.bundle],
                Site {
                    watched,
                    cpu: post.cpu,
                    start,
                },
            )
        });
        match opened {
            Ok(opened) if opened.groups.is_empty() => {}
            Ok(opened) => {
                let post = &mut self.posts[index];
                (post.groups, post.health, post.stayed_on) =
                    (opened.groups, GroupState::Resumed, false);
            }
            Err(OpenError::Gone) => {}
            Err(setback) => self.remark_on_setback(setback),
        }
    }

    /// Its first window lacks whatever happened before we noticed.
    pub(super) fn add_late_post(&mut self, bundle: usize, place: Where) {
        let first = self.posts.len();
        if let Err(setback) = self.add_post(bundle, place, self.start()) {
            self.remark_on_setback(setback);
            self.push_post(bundle, place, self.start(), None, None);
        }
        for post in self.posts[first..]
            .iter_mut()
            .filter(|post| post.health == GroupState::Sound)
        {
            (post.health, post.stayed_on) = (GroupState::Resumed, false);
        }
    }
}
