//! The consumer behind `stat` and `stat report`: tallies the stream and says which frames to print.

mod caveats;
mod legend;
mod printer;

use printer::Printer;

use super::environment::Environment;
use super::options::Printing;
use crate::aggregate::{Aggregator, Period, Regions, Runs, View};
use crate::diag::Result;
use crate::stream::{
    Change, Manifest, Mark, Note, NoteCode, Outcome, Sink, Snapshot, SnapshotKind,
};

pub struct Report {
    view: View,
    summary: bool,
    printer: Printer,
    tally: Option<Aggregator>,
    has_intervals: bool,
    /// The totals wait for [`Self::finish`].
    repeated: bool,
    runs: Runs,
    regions: Option<Regions>,
}

impl Report {
    pub fn new(printing: &Printing, view: View, environment: &Environment) -> Result<Self> {
        Ok(Self {
            view,
            summary: printing.summary,
            printer: Printer::open(printing, environment)?,
            tally: None,
            has_intervals: false,
            repeated: false,
            runs: Runs::default(),
            regions: None,
        })
    }

    fn period_of_total(&self) -> Option<Period> {
        if self.has_intervals {
            self.summary.then_some(Period::Summary)
        } else {
            Some(Period::Total)
        }
    }

    /// Prints the mean of the runs, if that is what is wanted, and the notes that are left.
    pub fn finish(&mut self) -> Result<()> {
        if let (Some(period), Some(tally), 1..) =
            (self.period_of_total(), &mut self.tally, self.runs.count())
        {
            self.printer
                .print(tally.mean(period, &std::mem::take(&mut self.runs)))?;
            if let Some(regions) = &mut self.regions {
                regions.means(period, |frame| self.printer.print(frame))?;
                regions
                    .caveat_on_means()
                    .inspect(|note| self.printer.notes.add(note));
            }
        }
        self.printer.notes.flush();
        Ok(())
    }
}

impl Sink for Report {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        (self.tally, self.has_intervals) = (
            Some(Aggregator::new(manifest, self.view)),
            manifest.interval.is_some(),
        );
        self.repeated = manifest.repeated;
        if manifest.regions {
            self.regions
                .get_or_insert_with(|| Regions::new(manifest, self.view))
                .begin_run(manifest);
        } else {
            self.regions = None;
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(tally) = &mut self.tally {
            tally.change(change);
        }
        if let Some(regions) = &mut self.regions {
            regions.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(tally) = &mut self.tally else {
            return Ok(());
        };
        tally.observe(snapshot);
        self.regions
            .iter_mut()
            .for_each(|regions| regions.observe(snapshot));
        if self.has_intervals && snapshot.kind == SnapshotKind::Tick {
            self.printer.print(tally.interval())?;
            if let Some(regions) = &mut self.regions {
                regions.intervals(|frame| self.printer.print(frame))?;
            }
        }
        Ok(())
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.regions
            .iter_mut()
            .for_each(|regions| regions.mark(mark, snapshot));
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.printer.notes.add(note);
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        if self.repeated && !self.runs.admits(outcome) {
            return self.note(&Note::new(
                NoteCode::RunLeftOut,
                "the interrupted run is left out of the mean",
            ));
        }
        let period = self.period_of_total();
        match (period, &mut self.tally) {
            (Some(_), Some(tally)) if self.repeated => tally.add_to(&mut self.runs, outcome),
            (Some(period), Some(tally)) => self.printer.print(tally.total(period, outcome))?,
            _ => {}
        }
        let Some(regions) = &mut self.regions else {
            return Ok(());
        };
        match period {
            Some(_) if self.repeated => regions.add_run(outcome),
            Some(period) => regions.totals(period, outcome, |frame| self.printer.print(frame))?,
            None => {}
        }
        regions
            .faults(outcome)
            .for_each(|note| self.printer.notes.add(&note));
        Ok(())
    }
}
