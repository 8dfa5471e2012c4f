//! Reads every counter once, CPU by CPU, and notices those that have stopped.

use std::collections::HashMap;
use std::time::Duration;

use super::Counters;
use super::post::{Finding, GroupState};
use crate::stream::{Exit, GapCause, Note, NoteCode, Reading, SnapshotKind};

/// Below this many reads, interrupting a CPU for each costs less than moving there.
const READS_WORTH_A_MOVE: usize = 20;

/// What a sweep needs to know of the run.
pub struct Progress<'a> {
    /// Since the last sweep ended.
    pub gap: Duration,
    /// For how long counting has been on.
    pub counting: Duration,
    pub exit: Option<&'a Exit>,
    pub kind: SnapshotKind,
}

impl Counters<'_> {
    /// `readings` holds the last sweep's, and becomes this one's.
    pub fn sweep(&mut self, readings: &mut Vec<Reading>, progress: &Progress) {
        readings.resize(self.tracks.len(), Reading::default());
        self.clocks.read(self.kernel);
        let mut moved = false;
        let order = std::mem::take(&mut self.order);
        let mut rest = &order[..];
        while let Some(&first) = rest.first() {
            let cpu = self.posts[first].cpu;
            let (posts, later) = rest.split_at(
                rest.iter()
                    .take_while(|&&index| self.posts[index].cpu == cpu)
                    .count(),
            );
            if self.may_move
                && cpu.is_some()
                && posts
                    .iter()
                    .map(|&index| self.posts[index].reads())
                    .sum::<usize>()
                    > READS_WORTH_A_MOVE
            {
                self.kernel.set_affinity(cpu);
                moved = true;
            }
            posts
                .iter()
                .for_each(|&index| self.read_post(index, readings, progress));
            rest = later;
        }
        self.order = order;
        if moved {
            self.kernel.set_affinity(None);
        }
        if !std::mem::take(&mut self.tools.are_fresh) {
            self.update_tools(progress.exit, self.on);
        }
        self.tools.publish(readings, progress.counting);
    }

    /// Everything read so far came before the run.
    pub(super) fn zero(&mut self) {
        self.clocks.read(self.kernel);
        self.clocks.zero();
        self.posts.iter().for_each(|post| {
            _ = post.read(self.kernel, &mut self.tracks, &mut [], &mut self.words)
        });
        self.tracks.iter_mut().for_each(|track| track.zero());
    }

    fn read_post(&mut self, index: usize, readings: &mut [Reading], progress: &Progress) {
        let before = self.posts[index].enabled(&self.tracks);
        let finding =
            self.posts[index].read(self.kernel, &mut self.tracks, readings, &mut self.words);
        let stalled = finding == Finding::Fine && self.has_stalled(index, before, progress.gap);
        match finding {
            Finding::Evicted => self.remark_on_eviction(index),
            Finding::Dissolved if self.posts[index].thread.is_none() => self.lose(index),
            _ if stalled && !self.is_ticking(index, readings) => self.lose(index),
            _ => {}
        }
        let post = &mut self.posts[index];
        let missed = stalled || matches!(post.health, GroupState::Resumed | GroupState::Lost);
        let resident = post.clock.map(|clock| self.clocks.time(clock));
        let slots = post.slots.clone();
        for ((track, reading), event) in self.tracks[slots.clone()]
            .iter_mut()
            .zip(&mut readings[slots.clone()])
            .zip(&self.bundles[post.bundle].events)
        {
            track.publish(reading, resident, self.plan.event(*event).quantity.gauge);
            if missed && post.was_on || post.has_gap {
                reading.add_gap(GapCause::Unknown);
            }
            reading.pauses += u32::from(
                !post.was_on || (post.groups.is_empty() && post.health == GroupState::Sound),
            );
        }
        post.has_gap = false;
        // Only a tick reports a removed cgroup's last counts, and so frees its slots for another.
        let is_over = post.health == GroupState::Retired
            && (progress.kind == SnapshotKind::Tick || !post.was_on);
        (post.was_on, post.stayed_on) = (post.on && !is_over, post.on);
        post.health = match (finding, post.health) {
            // What it counted before it was evicted turns up in the next reading.
            (Finding::Evicted, _) => GroupState::Resumed,
            (_, GroupState::Resumed) => GroupState::Sound,
            (_, health) => health,
        };
    }

    /// A counter on a whole CPU is enabled for as long as the wall clock runs, unless the CPU went offline.
    fn has_stalled(&self, index: usize, before: Duration, gap: Duration) -> bool {
        let post = &self.posts[index];
        let on_wall_clock = post.thread.is_none()
            && post.cgroup.is_none()
            && post.stayed_on
            && !post.groups.is_empty();
        // The two clocks run at slightly different rates.
        let slack = gap / 100 + Duration::from_millis(1);
        on_wall_clock && post.enabled(&self.tracks).saturating_sub(before) + slack < gap
    }

    fn is_ticking(&mut self, index: usize, readings: &mut [Reading]) -> bool {
        let post = &self.posts[index];
        let before = post.enabled(&self.tracks);
        post.read(self.kernel, &mut self.tracks, readings, &mut self.words);
        post.enabled(&self.tracks) > before
    }

    fn remark_on_eviction(&mut self, index: usize) {
        let name = &self.plan.events[self.bundles[self.posts[index].bundle].events[0].0].name;
        let note = Note::new(
            NoteCode::PinnedEventEvicted,
            format!(
                "{name} is pinned and lost its counter to another pinned event; without :D they take turns"
            ),
        );
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The time in which every group gets a turn, if any PMU has more than one group.
    pub fn rotation_cycle(&self) -> Option<Duration> {
        let mut turns = HashMap::new();
        for group in &self.plan.groups {
            let competitors = self.plan.hardware_events(group);
            let opened = competitors
                .iter()
                .filter(|event| self.opener.settled[event.0])
                .count();
            if let Some(pmu) = competitors
                .first()
                .map(|&event| &self.plan.event(event).pmu)
                .filter(|_| opened > 0)
            {
                let apart = if self.opener.fell_apart.contains(&group.members[0]) {
                    opened
                } else {
                    1
                };
                turns.entry(&pmu.name).or_insert((pmu, 0)).1 += apart as u32;
            }
        }
        turns
            .into_values()
            .filter(|(_, turns)| *turns > 1)
            .map(|(pmu, turns)| pmu.rotation_period() * turns)
            .max()
    }
}
