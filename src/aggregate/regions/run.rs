//! What one region counts in one run.
//!
//! A slot counts for the region while someone who covers it is inside. A mark without a thread
//! covers all the run's slots. A thread covers its own, and those that belong to no one thread. The
//! sums go into slots of the region, which are aggregated like a run of their own.

use std::collections::{HashMap, HashSet};

use crate::aggregate::aggregator::Aggregator;
use crate::aggregate::view::View;
use crate::stream::{
    Change, EventId, GapCause, Manifest, Reading, Slot, SlotId, Snapshot, SnapshotKind,
    ThreadReadings, Tid,
};

/// What all regions know of the run.
pub(super) struct MarkedRun {
    /// With every change so far.
    pub manifest: Manifest,
    /// The events for which threads bring readings of their own.
    pub own_events: HashSet<EventId>,
}

/// Who makes a mark: one thread, or with `None` the command as a whole.
pub(super) type Marker = Option<Tid>;

/// One region in the present run.
pub(super) struct RegionRun {
    pub aggregator: Aggregator,
    /// For each marker that is inside, how many of its `begin` marks are unmatched. A region that
    /// is entered again from within itself is counted once.
    depths: HashMap<Marker, u64>,

    /// What each slot of the region has counted.
    counted: Snapshot,
    free_ids: Vec<SlotId>,
    /// The region's slot for each of the run's that it has covered.
    run_slots: HashMap<SlotId, SlotId>,
    /// While it is open: the run's readings up to which `counted` reaches.
    counted_until: Snapshot,
    /// The region's slot for each of a thread's own, and the reading up to which it has counted.
    thread_slots: HashMap<Slot, (SlotId, Reading)>,
    named_threads: HashSet<Tid>,

    entries_since_tick: HashMap<Marker, f64>,
    was_open_since_tick: bool,
    /// The entries in the latest interval, if it was open in that.
    pub interval_entries: Option<HashMap<Marker, f64>>,
    /// The entries up to the latest tick.
    pub entries: HashMap<Marker, f64>,
}

impl RegionRun {
    /// A region that nobody has entered yet.
    pub fn new(run: &MarkedRun, view: View) -> Self {
        Self {
            // The layout waits for a tick, because the command may soon be waiting at its next mark.
            aggregator: Aggregator::without_slots(&run.manifest, view),
            depths: HashMap::new(),
            counted: Snapshot::default(),
            free_ids: Vec::new(),
            run_slots: HashMap::new(),
            counted_until: Snapshot::default(),
            thread_slots: HashMap::new(),
            named_threads: HashSet::new(),
            entries_since_tick: HashMap::new(),
            was_open_since_tick: false,
            interval_entries: None,
            entries: HashMap::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        !self.depths.is_empty()
    }

    /// `thread`, or without one the command, enters at `now`.
    pub fn enter(&mut self, thread: Option<&ThreadReadings>, now: &Snapshot, run: &MarkedRun) {
        self.count_until(now, run);
        if let Some(thread) = thread {
            self.count_thread(thread, run);
        }

        let marker = thread.map(|thread| thread.id);
        *self.depths.entry(marker).or_default() += 1;
        *self.entries_since_tick.entry(marker).or_default() += 1.0;
        self.was_open_since_tick = true;
    }

    /// `thread`, or without one the command, leaves at `now`. Returns whether it was inside.
    pub fn leave(
        &mut self,
        thread: Option<&ThreadReadings>,
        now: &Snapshot,
        run: &MarkedRun,
    ) -> bool {
        let marker = thread.map(|thread| thread.id);
        let Some(&depth) = self.depths.get(&marker) else {
            return false;
        };

        self.count_until(now, run);
        if let Some(thread) = thread {
            self.count_thread(thread, run);
        }

        if depth == 1 {
            self.depths.remove(&marker);
        } else {
            self.depths.insert(marker, depth - 1);
        }
        true
    }

    /// Takes in fresh readings of a thread, if it is inside.
    pub fn update_thread(&mut self, thread: &ThreadReadings, run: &MarkedRun) {
        if self.depths.contains_key(&Some(thread.id)) {
            self.count_thread(thread, run);
        }
    }

    /// Closes the region at `now` for all who are inside, and marks what they counted as partial.
    pub fn cut_off(&mut self, now: &Snapshot, run: &MarkedRun) {
        self.count_until(now, run);

        let mut short: Vec<SlotId> = Vec::new();
        for (&run_id, &id) in &self.run_slots {
            let slot = run.manifest.slots.get(run_id);
            if slot.is_some_and(|slot| self.covers(slot, run)) {
                short.push(id);
            }
        }
        for (slot, &(id, _)) in &self.thread_slots {
            if self.depths.contains_key(&slot.thread) {
                short.push(id);
            }
        }

        for id in short {
            self.counted.readings[id.0].add_gap(GapCause::CutOff);
        }
        self.depths.clear();
    }

    /// Takes in a change, before `run` does.
    pub fn change(&mut self, change: &Change, run: &MarkedRun) {
        match *change {
            // The region adds a slot when it first covers it.
            Change::AddSlot { .. } => {}
            Change::RetireSlot { id, last } => self.retire(id, last, run),
            _ => self.aggregator.change(change),
        }
    }

    /// Takes in a tick or a slice.
    pub fn observe(&mut self, snapshot: &Snapshot, run: &MarkedRun) {
        if self.is_open() {
            self.count_until(snapshot, run);
        }

        self.counted.kind = snapshot.kind;
        self.counted.time = snapshot.time;
        self.aggregator.observe(&self.counted);

        if snapshot.kind == SnapshotKind::Tick {
            let entries = std::mem::take(&mut self.entries_since_tick);
            for (&marker, count) in &entries {
                *self.entries.entry(marker).or_default() += count;
            }
            self.interval_entries = self.was_open_since_tick.then_some(entries);
            self.was_open_since_tick = self.is_open();
        }
    }

    /// Whether one of the run's slots counts for the region at present.
    fn covers(&self, slot: &Slot, run: &MarkedRun) -> bool {
        if self.depths.contains_key(&None) {
            return true;
        }

        match slot.thread {
            _ if run.own_events.contains(&slot.event) => false,
            Some(thread) if run.manifest.per_thread => {
                self.depths.contains_key(&Some(thread.in_kernel()))
            }
            _ => self.is_open(),
        }
    }

    /// Adds what the run's slots have counted for the region up to `now`.
    fn count_until(&mut self, now: &Snapshot, run: &MarkedRun) {
        if self.is_open() {
            for (id, slot) in run.manifest.slots.iter() {
                self.count_run_slot(id, slot, now.readings[id.0], run);
            }

            let enabled = now.counting.saturating_sub(self.counted_until.counting);
            self.counted.counting = self.counted.counting.saturating_add(enabled);
        }
        self.counted_until.copy_from(now);
    }

    fn count_run_slot(&mut self, run_id: SlotId, slot: &Slot, now: Reading, run: &MarkedRun) {
        if !self.covers(slot, run) {
            return;
        }

        let id = match self.run_slots.get(&run_id) {
            Some(&id) => id,
            None => {
                let id = self.add_slot(slot);
                self.run_slots.insert(run_id, id);
                id
            }
        };

        // A slot that is newer than `counted_until` began at zero.
        let earlier = self.counted_until.readings.get(run_id.0).copied();
        self.add_window(id, slot, earlier.unwrap_or_default(), now, run);
    }

    /// Adds what a thread's own slots have counted since its last readings, if it has been inside.
    fn count_thread(&mut self, thread: &ThreadReadings, run: &MarkedRun) {
        // While the command is inside too, the run's slots have the thread's counts.
        let is_counted =
            self.depths.contains_key(&Some(thread.id)) && !self.depths.contains_key(&None);

        if !thread.slots.is_empty() && self.named_threads.insert(thread.id) {
            self.aggregator.change(&Change::NameThread {
                thread: thread.id,
                name: thread.name.clone(),
            });
        }

        for (slot, now) in &thread.slots {
            let (id, earlier) = match self.thread_slots.get(slot) {
                Some(&known) => known,
                None => (self.add_slot(slot), *now),
            };
            self.thread_slots.insert(slot.clone(), (id, *now));

            if is_counted {
                self.add_window(id, slot, earlier, *now, run);
            }
        }
    }

    fn add_window(
        &mut self,
        id: SlotId,
        slot: &Slot,
        earlier: Reading,
        now: Reading,
        run: &MarkedRun,
    ) {
        let counted = &mut self.counted.readings[id.0];
        *counted = counted.plus(now.since(earlier));

        if run.manifest.events[slot.event.0].gauge.is_some() {
            counted.value = now.value;
        }
    }

    fn add_slot(&mut self, slot: &Slot) -> SlotId {
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.counted.readings.push(Reading::default());
            SlotId(self.counted.readings.len() - 1)
        });

        let slot = slot.clone();
        self.aggregator.change(&Change::AddSlot { id, slot });
        id
    }

    fn retire(&mut self, run_id: SlotId, last: Reading, run: &MarkedRun) {
        let Some(slot) = run.manifest.slots.get(run_id) else {
            return;
        };
        self.count_run_slot(run_id, slot, last, run);

        if let Some(earlier) = self.counted_until.readings.get_mut(run_id.0) {
            *earlier = Reading::default();
        }
        let Some(id) = self.run_slots.remove(&run_id) else {
            return;
        };

        let mut last = std::mem::take(&mut self.counted.readings[id.0]);
        let ends_inside = run.manifest.per_thread
            && slot
                .thread
                .is_some_and(|thread| self.depths.contains_key(&Some(thread.in_kernel())));
        if ends_inside {
            last.add_gap(GapCause::CutOff);
        }

        self.aggregator.change(&Change::RetireSlot { id, last });
        self.free_ids.push(id);
    }
}
