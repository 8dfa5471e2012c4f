//! The regions that a command marks. Each adds up the raw changes of every slot while it is open,
//! and is then tallied like a run of its own, so scaling, keys and metrics need not know of it.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Aggregator, Frame, Period, Region, Runs, Scope, View};
use crate::diag::Result;
use crate::stats::Moments;
use crate::stream::{
    Edge, Manifest, Mark, Note, NoteCode, Outcome, Reading, Snapshot, SnapshotKind,
};
use crate::text::some_of;

const MAX_NAMES: usize = 256;
/// As many as a message has use for.
const STRAYS_REMEMBERED: usize = 100;

pub struct Regions {
    manifest: Manifest,
    view: View,
    /// In the order in which they were first entered, in any run.
    accounts: Vec<Account>,
    by_name: HashMap<Rc<str>, usize>,
    ended_unbegun: Vec<String>,
    first_past_limit: Option<String>,
    runs: usize,
}

struct Account {
    name: Rc<str>,
    run: Ledger,
    /// Of the latest run that entered it. It is laid out at a tick, when the command is not waiting.
    tally: Option<Aggregator>,
    totals: Runs,
    entries: Moments,
}

/// What a region has taken in one run.
#[derive(Default)]
struct Ledger {
    /// A region that is entered again from within itself is counted once.
    depth: u64,
    /// While it is open: the snapshot up to which `spent` reaches.
    settled: Snapshot,
    spent: Snapshot,
    entries: u64,
    entries_at_tick: u64,
    was_open_since_tick: bool,
    is_tallied: bool,
    /// The entries of the latest interval, if it was open in that.
    interval: Option<u64>,
}

impl Ledger {
    fn settle(&mut self, now: &Snapshot, manifest: &Manifest) {
        self.settled
            .readings
            .resize(now.readings.len(), Reading::default());
        self.spent
            .readings
            .resize(now.readings.len(), Reading::default());
        let ends = self.settled.readings.iter().zip(&now.readings);
        for ((spent, (earlier, later)), slot) in self
            .spent
            .readings
            .iter_mut()
            .zip(ends)
            .zip(&manifest.slots)
        {
            *spent = spent.plus(later.since(*earlier));
            if manifest.events[slot.event.0].gauge {
                spent.value = later.value;
            }
        }
        self.spent.counting = self
            .spent
            .counting
            .saturating_add(now.counting.saturating_sub(self.settled.counting));
        self.settled.copy_from(now);
    }

    fn close_interval(&mut self) {
        self.interval = self
            .was_open_since_tick
            .then_some(self.entries - self.entries_at_tick);
        (self.entries_at_tick, self.was_open_since_tick) = (self.entries, self.depth > 0);
    }
}

impl Regions {
    pub fn new(manifest: &Manifest, view: View) -> Self {
        Self {
            manifest: manifest.clone(),
            view,
            accounts: Vec::new(),
            by_name: HashMap::new(),
            ended_unbegun: Vec::new(),
            first_past_limit: None,
            runs: 0,
        }
    }

    pub fn begin_run(&mut self, manifest: &Manifest) {
        self.manifest.clone_from(manifest);
        self.accounts
            .iter_mut()
            .for_each(|account| account.run = Ledger::default());
    }

    pub fn revise(&mut self, manifest: &Manifest) {
        self.manifest.clone_from(manifest);
        let tallies = self
            .accounts
            .iter_mut()
            .filter_map(|account| account.tally.as_mut());
        tallies.for_each(|tally| tally.revise(manifest));
    }

    pub fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) {
        let known = self.by_name.get(&*mark.region).copied();
        match (mark.edge, known) {
            (_, None) if self.accounts.len() == MAX_NAMES => {
                self.first_past_limit
                    .get_or_insert_with(|| mark.region.clone());
            }
            (Edge::Begin, _) => {
                let index = known.unwrap_or_else(|| self.open_account(&mark.region));
                let run = &mut self.accounts[index].run;
                if run.depth == 0 {
                    run.settled.copy_from(snapshot);
                }
                (run.depth, run.entries, run.was_open_since_tick) =
                    (run.depth + 1, run.entries + 1, true);
            }
            (Edge::End, Some(index)) if self.accounts[index].run.depth > 0 => {
                let run = &mut self.accounts[index].run;
                run.settle(snapshot, &self.manifest);
                run.depth -= 1;
            }
            (Edge::End, _) => {
                if self.ended_unbegun.len() < STRAYS_REMEMBERED
                    && !self.ended_unbegun.contains(&mark.region)
                {
                    self.ended_unbegun.push(mark.region.clone());
                }
            }
        }
    }

    fn open_account(&mut self, name: &str) -> usize {
        let name = Rc::<str>::from(name);
        self.by_name.insert(name.clone(), self.accounts.len());
        let (run, tally, totals, entries) = Default::default();
        self.accounts.push(Account {
            name,
            run,
            tally,
            totals,
            entries,
        });
        self.accounts.len() - 1
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        for Account { run, tally, .. } in self
            .accounts
            .iter_mut()
            .filter(|account| account.run.entries > 0)
        {
            if run.depth > 0 {
                run.settle(snapshot, &self.manifest);
            }
            (run.spent.kind, run.spent.time) = (snapshot.kind, snapshot.time);
            if !std::mem::replace(&mut run.is_tallied, true) {
                *tally = None;
            }
            tally
                .get_or_insert_with(|| Aggregator::new(&self.manifest, self.view))
                .observe(&run.spent);
            if snapshot.kind == SnapshotKind::Tick {
                run.close_interval();
            }
        }
    }

    /// A frame for each region that was open in the latest interval.
    pub fn intervals(&mut self, mut print: impl FnMut(&Frame) -> Result<()>) -> Result<()> {
        for Account {
            name, run, tally, ..
        } in &mut self.accounts
        {
            if let (Some(entries), Some(tally)) = (run.interval, tally) {
                print(named(tally, name, entries as f64).interval())?;
            }
        }
        Ok(())
    }

    pub fn totals(
        &mut self,
        period: Period,
        mut print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        for Account {
            name, run, tally, ..
        } in &mut self.accounts
        {
            if let (entries @ 1.., Some(tally)) = (run.entries_at_tick, tally) {
                let outcome = time_within(tally);
                print(named(tally, name, entries as f64).total(period, &outcome))?;
            }
        }
        Ok(())
    }

    /// Keeps this run's totals for [`Self::means`].
    pub fn add_run(&mut self) {
        self.runs += 1;
        for Account {
            run,
            tally,
            totals,
            entries,
            ..
        } in &mut self.accounts
        {
            if let (1.., Some(tally)) = (run.entries_at_tick, tally) {
                tally.add_to(totals, &time_within(tally));
                entries.push(run.entries_at_tick as f64);
            }
        }
    }

    /// Each is the mean of the runs that entered the region.
    pub fn means(
        &mut self,
        period: Period,
        mut print: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<()> {
        for Account {
            name,
            tally,
            totals,
            entries,
            ..
        } in &mut self.accounts
        {
            if let (1.., Some(tally)) = (totals.count(), tally) {
                print(named(tally, name, entries.mean()).mean(period, totals))?;
            }
        }
        Ok(())
    }

    /// What was wrong with the marks of the run that has just ended.
    pub fn faults(&mut self, outcome: &Outcome) -> impl Iterator<Item = Note> + use<> {
        let (strays, excess) = (
            std::mem::take(&mut self.ended_unbegun),
            self.first_past_limit.take(),
        );
        let remarks = [
            remark(
                match outcome.outlasted {
                    true => "still open at the last interval, so counted to there",
                    false => "begun and never ended, so counted to the end",
                },
                self.names(|account| account.run.depth > 0),
            ),
            remark(
                "ended while not open, which was ignored",
                strays.iter().map(String::as_str),
            ),
            remark(
                &format!("names after the first {MAX_NAMES} were left out, from"),
                excess.as_deref(),
            ),
        ];
        remarks.into_iter().flatten()
    }

    pub fn caveat_on_means(&self) -> Option<Note> {
        let sometimes = self.names(|account| (1..self.runs).contains(&account.totals.count()));
        remark(
            "not entered in every run, so the mean is of the runs that did",
            sometimes,
        )
    }

    fn names(&self, wanted: impl Fn(&&Account) -> bool) -> impl Iterator<Item = &str> {
        self.accounts
            .iter()
            .filter(wanted)
            .map(|account| &*account.name)
    }
}

fn remark<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Option<Note> {
    let names = some_of(names);
    (!names.is_empty())
        .then(|| Note::new(NoteCode::RegionMarks, format!("--regions: {what}: {names}")))
}

fn named<'t>(tally: &'t mut Aggregator, name: &Rc<str>, entries: f64) -> &'t mut Aggregator {
    tally.frame.scope = Scope::Region(Region {
        name: name.clone(),
        entries,
    });
    tally
}

fn time_within(tally: &Aggregator) -> Outcome {
    Outcome {
        elapsed: tally.memory.tick.counting,
        ..Outcome::default()
    }
}
