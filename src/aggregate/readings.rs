//! The slots of a run with their recent readings: all that aggregation remembers of the stream.
//!
//! A slot has an index here, which is not its [`SlotId`]. An id is reused as soon as its slot is
//! retired, while the slot keeps its index until its last interval has been reported.

use std::collections::HashSet;
use std::time::Duration;

use crate::stream::{Manifest, Reading, Slot, SlotId, Slots, Snapshot, SnapshotKind};

/// A slot and its readings.
#[derive(Clone)]
pub(super) struct TrackedSlot {
    pub slot: Slot,
    /// Its id in snapshots; `None` once it is retired.
    id: Option<SlotId>,
    /// How many slots were added before it.
    sequence: u64,
    /// Its reading at the tick before the latest.
    pub previous_tick: Reading,
    /// Its reading at the latest tick.
    pub tick: Reading,
    /// Its reading in the latest snapshot of any kind, or its last if it is retired.
    latest: Reading,
    /// Its reading in the snapshot before the one that is being observed.
    previous_snapshot: Reading,
    /// A tick has taken in its last reading.
    is_reported: bool,
    /// It was live at some tick.
    pub has_outlived_a_tick: bool,
}

impl TrackedSlot {
    /// Whether it has been retired.
    pub fn is_retired(&self) -> bool {
        self.id.is_none()
    }

    /// Its reading in `snapshot`, or its last if it is retired.
    #[inline]
    pub fn reading_in(&self, snapshot: &Snapshot) -> Reading {
        match self.id {
            Some(id) => snapshot.readings.get(id.0).copied().unwrap_or_default(),
            None => self.latest,
        }
    }

    /// What it counted between the latest snapshot and `snapshot`.
    pub fn step_to(&self, snapshot: &Snapshot) -> Reading {
        self.reading_in(snapshot).since(self.previous_snapshot)
    }
}

/// The time of a snapshot.
#[derive(Clone, Copy, Default)]
pub(super) struct SnapshotTime {
    /// The time since the run began.
    pub time: Duration,
    /// For how much of that time the events were enabled.
    pub counting: Duration,
}

/// The slots of one run.
#[derive(Default)]
pub(super) struct Readings {
    /// The live slots and those that were retired lately, in the order in which they were added.
    pub slots: Vec<TrackedSlot>,
    pub previous_tick: SnapshotTime,
    pub tick: SnapshotTime,
    /// The time of the latest snapshot of any kind.
    pub latest: Duration,
    /// By slot id, the index of the live slot that has it.
    indexes: Vec<usize>,
    /// The retired slots that only the total still needs.
    archive: Vec<TrackedSlot>,
    /// Whether any of `slots` is retired.
    has_retired: bool,
    added: u64,
}

impl Readings {
    /// The readings of a run that begins with `slots`.
    pub fn new(slots: &Slots) -> Self {
        let mut readings = Self::default();
        for (id, slot) in slots.iter() {
            readings.add(Some(id), slot.clone());
        }
        readings
    }

    /// Adds a slot that reads zero. One without an id stays at zero.
    pub fn add(&mut self, id: Option<SlotId>, slot: Slot) {
        if let Some(SlotId(id)) = id {
            self.indexes.resize(self.indexes.len().max(id + 1), 0);
            self.indexes[id] = self.slots.len();
        }

        self.slots.push(TrackedSlot {
            slot,
            id,
            sequence: self.added,
            previous_tick: Reading::default(),
            tick: Reading::default(),
            latest: Reading::default(),
            previous_snapshot: Reading::default(),
            is_reported: false,
            has_outlived_a_tick: false,
        });
        self.added += 1;
    }

    /// Ends the live slot `id` with its `last` reading.
    pub fn retire(&mut self, id: SlotId, last: Reading) {
        let tracked = &mut self.slots[self.indexes[id.0]];
        tracked.id = None;
        tracked.latest = last;
        self.has_retired = true;
    }

    /// Takes in the readings of `snapshot`.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let is_tick = snapshot.kind == SnapshotKind::Tick;

        for tracked in &mut self.slots {
            let reading = tracked.reading_in(snapshot);
            tracked.latest = reading;
            tracked.previous_snapshot = reading;

            if is_tick {
                tracked.previous_tick = tracked.tick;
                tracked.tick = reading;
                tracked.is_reported = tracked.is_retired();
                tracked.has_outlived_a_tick |= !tracked.is_reported;
            }
        }

        self.latest = snapshot.time;
        if is_tick {
            self.previous_tick = self.tick;
            self.tick = SnapshotTime {
                time: snapshot.time,
                counting: snapshot.counting,
            };
        }
    }

    /// Drops from `manifest` the threads whose last slots are about to be removed.
    pub fn forget_ended_threads(&self, manifest: &mut Manifest) {
        let slots = &self.slots;
        if manifest.thread_origins.is_empty() || !slots.iter().any(|slot| slot.is_reported) {
            return;
        }

        let (ended, kept): (Vec<_>, Vec<_>) = slots.iter().partition(|slot| slot.is_reported);
        let mut in_use = HashSet::new();
        for thread in kept.iter().filter_map(|tracked| tracked.slot.thread) {
            in_use.extend([thread, manifest.process_of(thread)]);
        }
        for thread in ended.iter().filter_map(|tracked| tracked.slot.thread) {
            if !in_use.contains(&thread) {
                manifest.forget_thread(thread);
            }
        }
    }

    /// Takes out the retired slots whose last interval has passed, and keeps them for the total if
    /// `keep` is set. Returns whether there were any, in which case indexes have changed.
    pub fn remove_reported(&mut self, keep: bool) -> bool {
        if !self.has_retired {
            return false;
        }

        let before = self.slots.len();
        for mut tracked in self.slots.extract_if(.., |tracked| tracked.is_reported) {
            if keep {
                tracked.previous_tick = tracked.tick;
                self.archive.push(tracked);
            }
        }

        self.has_retired = self.slots.iter().any(TrackedSlot::is_retired);
        self.renumber();
        self.slots.len() < before
    }

    /// Puts the kept slots back. Returns whether there were any, in which case indexes have changed.
    pub fn restore_archive(&mut self) -> bool {
        if self.archive.is_empty() {
            return false;
        }

        self.slots.append(&mut self.archive);
        self.slots.sort_by_key(|tracked| tracked.sequence);
        self.has_retired = true;
        self.renumber();
        true
    }

    fn renumber(&mut self) {
        for (index, tracked) in self.slots.iter().enumerate() {
            if let Some(id) = tracked.id {
                self.indexes[id.0] = index;
            }
        }
    }
}
