//! The regions that a command marks.
//!
//! A region adds up what every slot counts while it is open. Those sums are then aggregated like a
//! run of their own, so scaling, keys and metrics need not know of regions.

use std::collections::HashMap;
use std::rc::Rc;

use super::aggregator::Aggregator;
use super::frame::{Frame, Period, Region, Scope};
use super::runs::Runs;
use super::view::View;
use crate::diag::Result;
use crate::stats::Moments;
use crate::stream::{
    Change, Edge, Manifest, Mark, Note, NoteCode, Outcome, Reading, SlotId, Snapshot, SnapshotKind,
};
use crate::text::some_of;

const MAX_NAMES: usize = 256;
/// As many names of unmatched `end` marks as a message has use for.
const MAX_UNMATCHED_ENDS: usize = 100;

/// The regions of all the runs of a command line.
pub struct Regions {
    /// The present run's, with every change so far.
    manifest: Manifest,
    view: View,
    /// In the order in which they were first entered, in any run.
    regions: Vec<RegionTotals>,
    indexes: HashMap<Rc<str>, usize>,
    /// The names that were ended while they were not open.
    unmatched_ends: Vec<String>,
    first_name_past_limit: Option<String>,
    runs: usize,
}

/// One region over all runs.
struct RegionTotals {
    name: Rc<str>,
    /// Of the latest run that entered the region.
    aggregator: Aggregator,
    run: RegionRun,
    totals: Runs,
    /// How often it was entered in each run that entered it.
    entries: Moments,
}

/// One region in the present run.
#[derive(Default)]
struct RegionRun {
    /// How many of its `begin` marks are unmatched. A region that is entered again from within
    /// itself is counted once.
    depth: u64,
    /// While it is open: the snapshot up to which `counted` reaches.
    counted_until: Snapshot,
    /// What each slot has counted within the region.
    counted: Snapshot,
    entries: u64,
    entries_at_tick: u64,
    was_open_since_tick: bool,
    /// The entries in the latest interval, if it was open in that.
    interval_entries: Option<u64>,
}

impl RegionRun {
    /// Adds what the slots have counted up to `now`. The region must be open.
    fn count_until(&mut self, now: &Snapshot, manifest: &Manifest) {
        for (id, _) in manifest.slots.iter() {
            self.count_slot_until(id, now.readings[id.0], manifest);
        }

        let enabled = now.counting.saturating_sub(self.counted_until.counting);
        self.counted.counting = self.counted.counting.saturating_add(enabled);
        self.counted_until.counting = now.counting;
    }

    fn count_slot_until(&mut self, id: SlotId, now: Reading, manifest: &Manifest) {
        let earlier = std::mem::replace(reading_mut(&mut self.counted_until, id), now);
        let counted = reading_mut(&mut self.counted, id);
        *counted = counted.plus(now.since(earlier));

        let slot = manifest.slots.get(id);
        if slot.is_some_and(|slot| manifest.events[slot.event.0].gauge.is_some()) {
            counted.value = now.value;
        }
    }

    /// Returns what the slot `id` counted within the region, and frees the id for the next slot.
    fn retire(&mut self, id: SlotId, last: Reading, manifest: &Manifest) -> Reading {
        if self.depth > 0 {
            self.count_slot_until(id, last, manifest);
        }

        *reading_mut(&mut self.counted_until, id) = Reading::default();
        std::mem::take(reading_mut(&mut self.counted, id))
    }

    fn end_interval(&mut self) {
        let entries = self.entries - self.entries_at_tick;
        self.interval_entries = self.was_open_since_tick.then_some(entries);
        self.entries_at_tick = self.entries;
        self.was_open_since_tick = self.depth > 0;
    }
}

/// The reading of `id`, which is zero if the slot was added after `snapshot` was taken.
fn reading_mut(snapshot: &mut Snapshot, id: SlotId) -> &mut Reading {
    if id.0 >= snapshot.readings.len() {
        snapshot.readings.resize(id.0 + 1, Reading::default());
    }
    &mut snapshot.readings[id.0]
}

impl RegionTotals {
    /// The region's aggregator, with its frames headed by the name and `entries`.
    fn aggregator(&mut self, entries: f64) -> &mut Aggregator {
        let name = self.name.clone();
        self.aggregator
            .set_scope(Scope::Region(Region { name, entries }));
        &mut self.aggregator
    }

    /// The end of the region as a run of its own, whose elapsed time is the time within it.
    fn outcome(&self, whole_run: &Outcome) -> Outcome {
        Outcome {
            elapsed: self.aggregator.counting(),
            cut_off: whole_run.cut_off,
            ..Outcome::default()
        }
    }
}

impl Regions {
    /// No regions yet, for the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        Self {
            manifest: manifest.clone(),
            view,
            regions: Vec::new(),
            indexes: HashMap::new(),
            unmatched_ends: Vec::new(),
            first_name_past_limit: None,
            runs: 0,
        }
    }

    /// Begins a further run.
    pub fn begin_run(&mut self, manifest: &Manifest) {
        self.manifest.clone_from(manifest);

        for region in &mut self.regions {
            region.run = RegionRun::default();
        }
    }

    /// Takes in a change.
    pub fn change(&mut self, change: &Change) {
        for region in &mut self.regions {
            if region.run.entries == 0 {
                continue;
            }

            if let &Change::RetireSlot { id, last } = change {
                let last = region.run.retire(id, last, &self.manifest);
                region.aggregator.change(&Change::RetireSlot { id, last });
            } else {
                region.aggregator.change(change);
            }
        }

        self.manifest.apply(change);
    }

    /// Takes in a mark, with the snapshot of its moment.
    pub fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) {
        let index = self.indexes.get(&*mark.region).copied();

        if index.is_none() && self.regions.len() == MAX_NAMES {
            self.first_name_past_limit
                .get_or_insert_with(|| mark.region.clone());
            return;
        }

        match (mark.edge, index) {
            (Edge::Begin, _) => {
                let index = index.unwrap_or_else(|| self.add_region(&mark.region));
                self.enter(index, snapshot);
            }
            (Edge::End, Some(index)) if self.regions[index].run.depth > 0 => {
                let run = &mut self.regions[index].run;
                run.count_until(snapshot, &self.manifest);
                run.depth -= 1;
            }
            (Edge::End, _) => {
                let ends = &mut self.unmatched_ends;
                if ends.len() < MAX_UNMATCHED_ENDS && !ends.contains(&mark.region) {
                    ends.push(mark.region.clone());
                }
            }
        }
    }

    fn add_region(&mut self, name: &str) -> usize {
        let name: Rc<str> = name.into();
        let index = self.regions.len();

        self.indexes.insert(name.clone(), index);
        self.regions.push(RegionTotals {
            name,
            aggregator: Aggregator::without_layout(&self.manifest, self.view),
            run: RegionRun::default(),
            totals: Runs::default(),
            entries: Moments::default(),
        });
        index
    }

    fn enter(&mut self, index: usize, snapshot: &Snapshot) {
        let region = &mut self.regions[index];
        let run = &mut region.run;

        // The layout waits for a tick, because the command may soon be waiting at its next mark.
        if run.entries == 0 {
            region.aggregator = Aggregator::without_layout(&self.manifest, self.view);
        }
        if run.depth == 0 {
            run.counted_until.copy_from(snapshot);
        }

        run.depth += 1;
        run.entries += 1;
        run.was_open_since_tick = true;
    }

    /// Takes in a tick or a slice.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        for region in &mut self.regions {
            let run = &mut region.run;
            if run.entries == 0 {
                continue;
            }
            if run.depth > 0 {
                run.count_until(snapshot, &self.manifest);
            }

            run.counted.kind = snapshot.kind;
            run.counted.time = snapshot.time;
            region.aggregator.observe(&run.counted);

            if snapshot.kind == SnapshotKind::Tick {
                run.end_interval();
            }
        }
    }

    /// Prints a frame for each region that was open in the latest interval.
    pub fn intervals(&mut self, mut print: impl FnMut(&Frame) -> Result<()>) -> Result<()> {
        for region in &mut self.regions {
            if let Some(entries) = region.run.interval_entries {
                print(region.aggregator(entries as f64).interval())?;
            }
        }
        Ok(())
    }

    /// Prints the total of each region that was entered in the run that ended with `outcome`.
    pub fn totals(
        &mut self,
        period: Period,
        outcome: &Outcome,
        mut print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        for region in &mut self.regions {
            let entries = region.run.entries_at_tick;
            if entries > 0 {
                let outcome = region.outcome(outcome);
                print(region.aggregator(entries as f64).total(period, &outcome))?;
            }
        }
        Ok(())
    }

    /// Forgets the totals of the earlier runs.
    pub fn forget_runs(&mut self) {
        self.runs = 0;

        for region in &mut self.regions {
            region.totals = Runs::default();
            region.entries = Moments::default();
        }
    }

    /// Keeps the totals of the run that ended with `outcome` for [`Self::means`].
    pub fn add_run(&mut self, outcome: &Outcome) {
        self.runs += 1;

        for region in &mut self.regions {
            let entries = region.run.entries_at_tick;
            if entries > 0 {
                let outcome = region.outcome(outcome);
                region.aggregator.add_to(&mut region.totals, &outcome);
                region.entries.push(entries as f64);
            }
        }
    }

    /// Prints the mean of each region, over the runs that entered it.
    pub fn means(
        &mut self,
        period: Period,
        mut print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        for region in &mut self.regions {
            if region.totals.count() > 0 {
                let totals = std::mem::take(&mut region.totals);
                let printed = print(
                    region
                        .aggregator(region.entries.mean())
                        .mean(period, &totals),
                );
                region.totals = totals;
                printed?;
            }
        }
        Ok(())
    }

    /// Notes on what was wrong with the marks of the run that ended with `outcome`.
    pub fn faults(&mut self, outcome: &Outcome) -> impl Iterator<Item = Note> + use<> {
        let unmatched_ends = std::mem::take(&mut self.unmatched_ends);
        let past_limit = self.first_name_past_limit.take();
        let still_open = if outcome.outlasted {
            "still open at the last interval, so counted to there"
        } else {
            "begun and never ended, so counted to the end"
        };

        let notes = [
            note(still_open, self.names(|region| region.run.depth > 0)),
            note(
                "ended while not open, which was ignored",
                unmatched_ends.iter().map(String::as_str),
            ),
            note(
                &format!("names after the first {MAX_NAMES} were left out, from"),
                past_limit.as_deref(),
            ),
        ];
        notes.into_iter().flatten()
    }

    /// A note on the regions that only some runs entered, if there are any.
    pub fn caveat_on_means(&self) -> Option<Note> {
        note(
            "not entered in every run, so the mean is of the runs that did",
            self.names(|region| (1..self.runs).contains(&region.totals.count())),
        )
    }

    fn names(&self, wanted: impl Fn(&&RegionTotals) -> bool) -> impl Iterator<Item = &str> {
        let regions = self.regions.iter().filter(wanted);
        regions.map(|region| &*region.name)
    }
}

/// A note that says `what` of some regions; `None` if there are no `names`.
fn note<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Option<Note> {
    let names = some_of(names);
    if names.is_empty() {
        return None;
    }

    let text = format!("--regions: {what}: {names}");
    Some(Note::new(NoteCode::RegionMarks, text))
}
