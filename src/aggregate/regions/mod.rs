//! The regions that a command marks, over all its runs.
//!
//! A region adds up what slots count while it is open. Those sums are then aggregated like a run of
//! their own, so scaling, keys and metrics need not know of regions.

mod per_entry;
mod run;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use per_entry::{EmptyCosts, empty_costs, fill_rows};
use run::{MarkedRun, Marker, RegionRun};

use super::frame::{Frame, Period, Region, Scope};
use super::runs::Runs;
use super::view::{Ranking, View};
use crate::diag::Result;
use crate::stream::{
    Change, EMPTY_REGION, Edge, Level, Manifest, Mark, Note, NoteCode, Outcome, Snapshot,
};
use crate::text::some_of;

const MAX_NAMES: usize = 256;
/// The most names of unmatched `end` marks that are kept for the note.
const MAX_UNMATCHED_ENDS: usize = 100;

/// The regions of all the runs of a command line.
pub struct Regions {
    run: MarkedRun,
    view: View,
    /// In the order in which they were first entered, in any run.
    regions: Vec<RegionTotals>,
    indexes: HashMap<Rc<str>, usize>,
    /// The names that were ended while they were not open.
    unmatched_ends: Vec<String>,
    /// The names that were open when the command ended.
    cut_off: Vec<Rc<str>>,
    first_name_past_limit: Option<String>,
    runs: usize,
}

/// One region over all runs.
struct RegionTotals {
    name: Rc<str>,
    /// The latest run that entered the region.
    run: RegionRun,
    is_in_present_run: bool,
    totals: Runs,
    /// The entries of all the runs in `totals`.
    entries: HashMap<Marker, f64>,
}

/// Which of a region's frames is wanted.
#[derive(Clone, Copy)]
enum FrameKind<'a> {
    Interval,
    Total(Period, &'a Outcome),
    Mean(Period),
}

impl RegionTotals {
    /// The end of the region as a run of its own, whose elapsed time is the time within it.
    fn outcome(&self, whole_run: &Outcome) -> Outcome {
        Outcome {
            elapsed: self.run.aggregator.counting(),
            cut_off: whole_run.cut_off,
            ..Outcome::default()
        }
    }

    /// The entries that a frame of `kind` covers; `None` if there is no such frame.
    fn entries(&self, kind: FrameKind) -> Option<HashMap<Marker, f64>> {
        let entries = match kind {
            FrameKind::Mean(_) => {
                let runs = self.totals.count() as f64;
                let sums = self.entries.iter();
                sums.map(|(&marker, sum)| (marker, sum / runs)).collect()
            }
            _ if !self.is_in_present_run => return None,
            FrameKind::Interval => return self.run.interval_entries.clone(),
            FrameKind::Total(..) => self.run.entries.clone(),
        };
        (!entries.is_empty()).then_some(entries)
    }

    /// Whether all its marks were a thread's, or none was. The cost of an empty region does not apply
    /// to a mixture.
    fn is_marked_by_threads(&self) -> Option<bool> {
        let mut kinds = self.run.entries.keys().map(Option::is_some);
        let first = kinds.next()?;
        kinds.all(|kind| kind == first).then_some(first)
    }

    fn frame(&mut self, kind: FrameKind, empty_costs: Option<&EmptyCosts>) -> Option<&Frame> {
        let entries = self.entries(kind)?;
        match kind {
            FrameKind::Interval => self.run.aggregator.interval(),
            FrameKind::Total(period, outcome) => {
                let outcome = self.outcome(outcome);
                self.run.aggregator.total(period, &outcome)
            }
            FrameKind::Mean(period) => self.run.aggregator.mean(period, &self.totals),
        };

        let (frame, manifest) = self.run.aggregator.frame_mut();
        frame.scope = Scope::Region(Region {
            name: self.name.clone(),
            entries: entries.values().fold(0.0, |sum, count| sum + count),
        });
        fill_rows(frame, &entries, empty_costs, manifest);
        Some(frame)
    }
}

impl Regions {
    /// No regions yet, for the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        Self {
            run: MarkedRun {
                manifest: manifest.clone(),
                own_events: HashSet::new(),
            },
            view,
            regions: Vec::new(),
            indexes: HashMap::new(),
            unmatched_ends: Vec::new(),
            cut_off: Vec::new(),
            first_name_past_limit: None,
            runs: 0,
        }
    }

    /// Begins a further run.
    pub fn begin_run(&mut self, manifest: &Manifest) {
        self.run.manifest.clone_from(manifest);
        self.run.own_events.clear();

        for region in &mut self.regions {
            region.is_in_present_run = false;
        }
    }

    /// Takes in a change.
    pub fn change(&mut self, change: &Change) {
        for region in entered(&mut self.regions) {
            region.run.change(change, &self.run);
        }
        self.run.manifest.apply(change);
    }

    /// Takes in a mark, with the snapshot of its moment.
    pub fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) {
        let thread = mark.thread.as_ref();
        for (slot, _) in thread.iter().flat_map(|thread| &thread.slots) {
            self.run.own_events.insert(slot.event);
        }

        match (mark.edge, thread) {
            (Edge::Begin, _) => {
                if let Some(index) = self.find_or_add(&mark.region) {
                    self.regions[index].run.enter(thread, snapshot, &self.run);
                }
            }
            (Edge::End, _) => self.leave(mark, snapshot),
            (Edge::Within, Some(thread)) => {
                for region in entered(&mut self.regions) {
                    region.run.update_thread(thread, &self.run);
                }
            }
            (Edge::Within, None) => {}
            (Edge::Exit, _) => {
                for region in entered(&mut self.regions).filter(|region| region.run.is_open()) {
                    region.run.cut_off(snapshot, &self.run);
                    self.cut_off.push(region.name.clone());
                }
            }
        }
    }

    /// The index of the region `name`, made ready for the present run; `None` past the limit.
    fn find_or_add(&mut self, name: &str) -> Option<usize> {
        let mut view = self.view;
        if name == EMPTY_REGION {
            view.ranking = Ranking::default();
            if view.level.is_of_tasks() {
                view.level = Level::All;
            }
        }

        if let Some(&index) = self.indexes.get(name) {
            let region = &mut self.regions[index];
            if !std::mem::replace(&mut region.is_in_present_run, true) {
                region.run = RegionRun::new(&self.run, view);
            }
            return Some(index);
        }

        if self.is_past_limit(name) {
            self.first_name_past_limit
                .get_or_insert_with(|| name.to_owned());
            return None;
        }

        let name: Rc<str> = name.into();
        self.indexes.insert(name.clone(), self.regions.len());
        self.regions.push(RegionTotals {
            name,
            run: RegionRun::new(&self.run, view),
            is_in_present_run: true,
            totals: Runs::default(),
            entries: HashMap::new(),
        });
        Some(self.regions.len() - 1)
    }

    fn is_past_limit(&self, new_name: &str) -> bool {
        let names = self.regions.len() - usize::from(self.indexes.contains_key(EMPTY_REGION));
        names == MAX_NAMES && new_name != EMPTY_REGION
    }

    fn leave(&mut self, mark: &Mark, snapshot: &Snapshot) {
        let is_matched = match self.indexes.get(&*mark.region) {
            Some(&index) => {
                let region = &mut self.regions[index];
                region.is_in_present_run
                    && region.run.leave(mark.thread.as_ref(), snapshot, &self.run)
            }
            None => self.is_past_limit(&mark.region),
        };

        let ends = &mut self.unmatched_ends;
        if !is_matched && ends.len() < MAX_UNMATCHED_ENDS && !ends.contains(&mark.region) {
            ends.push(mark.region.clone());
        }
    }

    /// Takes in a tick or a slice.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        for region in entered(&mut self.regions) {
            region.run.observe(snapshot, &self.run);
        }
    }

    /// Prints a frame for each region that was open in the latest interval.
    pub fn intervals(&mut self, print: impl FnMut(&Frame) -> Result<()>) -> Result<()> {
        self.print_each(FrameKind::Interval, print)
    }

    /// Prints the total of each region that was entered in the run that ended with `outcome`.
    pub fn totals(
        &mut self,
        period: Period,
        outcome: &Outcome,
        print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        self.print_each(FrameKind::Total(period, outcome), print)
    }

    /// Prints the mean of each region, over the runs that entered it.
    pub fn means(&mut self, period: Period, print: impl FnMut(&Frame) -> Result<()>) -> Result<()> {
        self.print_each(FrameKind::Mean(period), print)
    }

    /// The empty region has no frame of its own. It shows in the rows of the regions that were
    /// marked in the same way.
    fn print_each(
        &mut self,
        kind: FrameKind,
        mut print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        let (mut costs, mut costs_are_of_threads) = (None, None);
        if let Some(&index) = self.indexes.get(EMPTY_REGION) {
            let empty = &mut self.regions[index];
            costs_are_of_threads = empty.is_marked_by_threads();
            costs = empty.frame(kind, None).map(empty_costs);
        }

        for region in &mut self.regions {
            let by_threads = region.is_marked_by_threads();
            let costs_apply = by_threads.is_some() && by_threads == costs_are_of_threads;
            let costs = if costs_apply { costs.as_ref() } else { None };

            if &*region.name != EMPTY_REGION
                && let Some(frame) = region.frame(kind, costs)
            {
                print(frame)?;
            }
        }
        Ok(())
    }

    /// Keeps the totals of the run that ended with `outcome` for [`Self::means`], if it belongs in
    /// the mean of `whole_runs`. It must not have been added to those yet.
    pub fn add_run(&mut self, outcome: &Outcome, whole_runs: &Runs) {
        if !whole_runs.admits(outcome) {
            return;
        }
        if whole_runs.is_superseded_by(outcome) {
            self.runs = 0;
            for region in &mut self.regions {
                region.totals = Runs::default();
                region.entries.clear();
            }
        }
        self.runs += 1;

        for region in entered(&mut self.regions).filter(|region| !region.run.entries.is_empty()) {
            let outcome = region.outcome(outcome);
            region.run.aggregator.add_to(&mut region.totals, &outcome);

            for (&marker, count) in &region.run.entries {
                let marker = marker.map(|thread| region.run.aggregator.matched_id(thread));
                *region.entries.entry(marker).or_default() += count;
            }
        }
    }

    /// Notes on what was wrong with the marks of the run that ended with `outcome`.
    pub fn faults(&mut self, outcome: &Outcome) -> impl Iterator<Item = Note> + use<> {
        let unmatched_ends = std::mem::take(&mut self.unmatched_ends);
        let cut_off = std::mem::take(&mut self.cut_off);
        let past_limit = self.first_name_past_limit.take();
        let still_open = if outcome.outlasted {
            "still open at the last interval, so counted to there"
        } else {
            "begun and never ended, so counted to the end"
        };

        let open = self.names(|region| region.is_in_present_run && region.run.is_open());
        let cut_off = cut_off.iter().map(|name| &**name);
        let notes = [
            note(still_open, open.chain(cut_off)),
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

/// The regions that the present run has entered.
fn entered(regions: &mut [RegionTotals]) -> impl Iterator<Item = &mut RegionTotals> {
    regions.iter_mut().filter(|region| region.is_in_present_run)
}

/// A note that says `what` of some regions; `None` if there are no `names`. Users never named the
/// empty region, so it is left out.
fn note<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Option<Note> {
    let names = some_of(names.into_iter().filter(|&name| name != EMPTY_REGION));
    if names.is_empty() {
        return None;
    }

    let text = format!("--regions: {what}: {names}");
    Some(Note::new(NoteCode::RegionMarks, text))
}
