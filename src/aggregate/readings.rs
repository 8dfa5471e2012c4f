//! The slots of a run with their recent readings: all that aggregation remembers of the stream.
//!
//! A slot has an index here, which is not its [`SlotId`]. An id is reused as soon as its slot is
//! retired, while the slot keeps its index until its last interval has been reported.
//!
//! Each kind of reading has a vector of its own. A tick finds the caches cold, so its cost is
//! mostly the memory that it touches.

use std::collections::HashSet;
use std::mem;
use std::time::Duration;

use crate::stream::{Manifest, Reading, Slot, SlotId, Slots, Snapshot, SnapshotKind};

/// A slot and its life in the run.
#[derive(Clone)]
pub(super) struct TrackedSlot {
    pub slot: Slot,
    /// Its last reading, once it is retired.
    last: Option<Reading>,
    /// How many slots were added before it.
    sequence: u64,
    /// A tick has taken in its last reading.
    is_reported: bool,
    /// It was live at some tick.
    pub has_outlived_a_tick: bool,
}

impl TrackedSlot {
    /// Whether it has been retired.
    pub fn is_retired(&self) -> bool {
        self.last.is_some()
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

/// One index of each vector of [`Readings`], while slots are removed or sorted.
struct SlotEntry {
    tracked: TrackedSlot,
    id: Option<SlotId>,
    /// The readings at the previous tick, the latest tick and the latest slice.
    readings: [Reading; 3],
}

/// The slots of one run.
#[derive(Default)]
pub(super) struct Readings {
    /// The live slots and those that were retired lately, in the order in which they were added.
    pub slots: Vec<TrackedSlot>,
    /// Each slot's id in snapshots; `None` once it is retired.
    ids: Vec<Option<SlotId>>,
    /// Each slot's reading at the tick before the latest.
    pub at_previous_tick: Vec<Reading>,
    /// Each slot's reading at the latest tick.
    pub at_tick: Vec<Reading>,
    /// Each slot's reading at the latest slice.
    at_slice: Vec<Reading>,
    pub previous_tick: SnapshotTime,
    pub tick: SnapshotTime,
    /// The time of the latest snapshot of any kind.
    pub latest: Duration,
    /// The latest snapshot was a slice.
    pub is_within_interval: bool,
    /// By slot id, the index of the live slot that has it.
    indexes: Vec<usize>,
    /// The retired slots that only the total still needs.
    archive: Vec<TrackedSlot>,
    /// Whether any of `slots` is retired.
    has_retired: bool,
    /// Slots were added or retired since the latest tick.
    has_changed: bool,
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
        let tracked = TrackedSlot {
            slot,
            last: id.is_none().then(Reading::default),
            sequence: self.added,
            is_reported: false,
            has_outlived_a_tick: false,
        };
        self.push(SlotEntry {
            tracked,
            id,
            readings: Default::default(),
        });

        self.added += 1;
        self.has_changed = true;
    }

    /// Ends the live slot `id` with its `last` reading.
    pub fn retire(&mut self, id: SlotId, last: Reading) {
        let index = self.indexes[id.0];
        self.ids[index] = None;
        self.slots[index].last = Some(last);

        self.has_retired = true;
        self.has_changed = true;
    }

    /// The reading in `snapshot` of the slot at `index`, or its last if it is retired.
    #[inline]
    pub fn reading_in(&self, index: usize, snapshot: &Snapshot) -> Reading {
        match self.ids[index] {
            Some(id) => snapshot.readings.get(id.0).copied().unwrap_or_default(),
            None => self.slots[index].last.unwrap_or_default(),
        }
    }

    /// What the slot at `index` counted between the latest snapshot and `snapshot`.
    pub fn step_to(&self, index: usize, snapshot: &Snapshot) -> Reading {
        let earlier = if self.is_within_interval {
            self.at_slice[index]
        } else {
            self.at_tick[index]
        };
        self.reading_in(index, snapshot).since(earlier)
    }

    /// Takes in the readings of `snapshot`.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.latest = snapshot.time;
        self.is_within_interval = snapshot.kind == SnapshotKind::Slice;

        if self.is_within_interval {
            for index in 0..self.ids.len() {
                self.at_slice[index] = self.reading_in(index, snapshot);
            }
            return;
        }

        mem::swap(&mut self.at_previous_tick, &mut self.at_tick);
        for index in 0..self.ids.len() {
            self.at_tick[index] = self.reading_in(index, snapshot);
        }

        if mem::take(&mut self.has_changed) {
            for tracked in &mut self.slots {
                tracked.is_reported = tracked.is_retired();
                tracked.has_outlived_a_tick |= !tracked.is_reported;
            }
        }

        self.previous_tick = self.tick;
        self.tick = SnapshotTime {
            time: snapshot.time,
            counting: snapshot.counting,
        };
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
        if !self.has_retired || !self.slots.iter().any(|tracked| tracked.is_reported) {
            return false;
        }

        for entry in self.take_entries() {
            if !entry.tracked.is_reported {
                self.push(entry);
            } else if keep {
                self.archive.push(entry.tracked);
            }
        }

        self.has_retired = self.slots.iter().any(TrackedSlot::is_retired);
        true
    }

    /// Puts the kept slots back. Returns whether there were any, in which case indexes have changed.
    pub fn restore_archive(&mut self) -> bool {
        if self.archive.is_empty() {
            return false;
        }

        let mut entries = self.take_entries();
        for tracked in self.archive.drain(..) {
            entries.push(SlotEntry {
                id: None,
                readings: [tracked.last.unwrap_or_default(); 3],
                tracked,
            });
        }

        entries.sort_by_key(|entry| entry.tracked.sequence);
        for entry in entries {
            self.push(entry);
        }
        self.has_retired = true;
        true
    }

    fn push(&mut self, entry: SlotEntry) {
        if let Some(SlotId(id)) = entry.id {
            self.indexes.resize(self.indexes.len().max(id + 1), 0);
            self.indexes[id] = self.slots.len();
        }

        let [at_previous_tick, at_tick, at_slice] = entry.readings;
        self.slots.push(entry.tracked);
        self.ids.push(entry.id);
        self.at_previous_tick.push(at_previous_tick);
        self.at_tick.push(at_tick);
        self.at_slice.push(at_slice);
    }

    /// Empties the vectors.
    fn take_entries(&mut self) -> Vec<SlotEntry> {
        let mut entries = Vec::with_capacity(self.slots.len());
        for (index, tracked) in self.slots.drain(..).enumerate() {
            entries.push(SlotEntry {
                tracked,
                id: self.ids[index],
                readings: [
                    self.at_previous_tick[index],
                    self.at_tick[index],
                    self.at_slice[index],
                ],
            });
        }

        self.ids.clear();
        self.at_previous_tick.clear();
        self.at_tick.clear();
        self.at_slice.clear();
        entries
    }
}
