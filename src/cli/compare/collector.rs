//! The consumer behind `compare`: keeps the totals of one contender's whole, successful runs.

use crate::aggregate::{Aggregator, Period, View};
use crate::compare::Sample;
use crate::diag::Result;
use crate::stream::{Change, Manifest, Note, Outcome, Sink, Snapshot, Status};

pub struct Collector {
    pub sample: Sample,
    pub notes: Vec<String>,
    /// Runs that failed, were interrupted or were cut off.
    pub spoiled: u64,
    view: View,
    tally: Option<Aggregator>,
}

impl Collector {
    pub fn new(name: String, view: View) -> Self {
        Self {
            sample: Sample::new(name),
            notes: Vec::new(),
            spoiled: 0,
            view,
            tally: None,
        }
    }
}

impl Sink for Collector {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.tally = Some(Aggregator::new(manifest, self.view));
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(tally) = &mut self.tally {
            tally.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.tally
            .iter_mut()
            .for_each(|tally| tally.observe(snapshot));
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if note.is_lasting() && !self.notes.contains(&note.text) {
            self.notes.push(note.text.clone());
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        // Without a command, an interrupt is the usual end of a run.
        let is_whole = match outcome.exit {
            Some(_) => outcome.status() == Status::SUCCESS && outcome.interrupt.is_none(),
            None => !outcome.cut_off,
        };
        match &mut self.tally {
            Some(tally) if is_whole => self
                .sample
                .add_run(tally.total(Period::Total, outcome), outcome),
            _ => self.spoiled += 1,
        }
        Ok(())
    }
}
