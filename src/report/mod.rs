//! The consumer behind `stat` and `stat report`: aggregates the stream and prints its frames.

mod caveats;
mod legend;
mod options;
mod printer;

pub use options::{HumanOptions, ReportFormat, ReportOptions};
use printer::Printer;

use crate::aggregate::{Aggregator, Period, Regions, Runs, View};
use crate::diag::Result;
use crate::output::Output;
use crate::stream::{
    Change, Manifest, Mark, Note, NoteCode, Outcome, Sink, Snapshot, SnapshotKind,
};

/// Prints each interval as it ends, and each run's total or, in [`Self::finish`], the runs' mean.
pub struct Report {
    view: View,
    summary: bool,
    printer: Printer,
    /// Of the current run, or of the latest.
    aggregator: Option<Aggregator>,
    has_intervals: bool,
    /// The totals go into `runs`, and only their mean is printed.
    repeated: bool,
    runs: Runs,
    regions: Option<Regions>,
}

impl Report {
    /// A report that is written to `output`.
    pub fn new(options: &ReportOptions, output: Output) -> Self {
        Self {
            view: options.view,
            summary: options.summary,
            printer: Printer::new(options, output),
            aggregator: None,
            has_intervals: false,
            repeated: false,
            runs: Runs::default(),
            regions: None,
        }
    }

    /// Prints the mean of the runs, if that is what is wanted, and the notes that are left.
    pub fn finish(&mut self) -> Result<()> {
        let runs = std::mem::take(&mut self.runs);

        if runs.count() > 0
            && let Some(period) = self.period_of_total()
            && let Some(aggregator) = &mut self.aggregator
        {
            self.printer.print(aggregator.mean(period, &runs))?;

            if let Some(regions) = &mut self.regions {
                regions.means(period, |frame| self.printer.print(frame))?;
                if let Some(note) = regions.caveat_on_means() {
                    self.printer.note(&note);
                }
            }
        }
        self.printer.finish()
    }

    /// How a total is headed. `None` if only intervals are wanted.
    fn period_of_total(&self) -> Option<Period> {
        if self.has_intervals {
            self.summary.then_some(Period::Summary)
        } else {
            Some(Period::Total)
        }
    }

    fn print_total(&mut self, period: Period, outcome: &Outcome) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            self.printer.print(aggregator.total(period, outcome))?;
        }
        if let Some(regions) = &mut self.regions {
            regions.totals(period, outcome, |frame| self.printer.print(frame))?;
        }
        Ok(())
    }

    fn add_to_mean(&mut self, outcome: &Outcome) {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.add_to(&mut self.runs, outcome);
        }
        if let Some(regions) = &mut self.regions {
            regions.add_run(outcome);
        }
    }
}

impl Sink for Report {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.has_intervals = manifest.interval.is_some();
        self.repeated = manifest.repeated;

        // Without a total, the aggregator can forget the slots that are retired.
        self.aggregator = Some(if self.period_of_total().is_some() {
            Aggregator::new(manifest, self.view)
        } else {
            Aggregator::for_intervals(manifest, self.view)
        });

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
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.change(change);
        }
        if let Some(regions) = &mut self.regions {
            regions.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let ends_interval = self.has_intervals && snapshot.kind == SnapshotKind::Tick;

        if let Some(aggregator) = &mut self.aggregator {
            aggregator.observe(snapshot);
            if ends_interval {
                self.printer.print(aggregator.interval())?;
            }
        }
        if let Some(regions) = &mut self.regions {
            regions.observe(snapshot);
            if ends_interval {
                regions.intervals(|frame| self.printer.print(frame))?;
            }
        }
        Ok(())
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        if let Some(regions) = &mut self.regions {
            regions.mark(mark, snapshot);
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.printer.note(note);
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        if self.repeated && !self.runs.admits(outcome) {
            let text = "the interrupted run is left out of the mean";
            return self.note(&Note::new(NoteCode::RunLeftOut, text));
        }

        match self.period_of_total() {
            Some(_) if self.repeated => self.add_to_mean(outcome),
            Some(period) => self.print_total(period, outcome)?,
            None => {}
        }

        if let Some(regions) = &mut self.regions {
            for note in regions.faults(outcome) {
                self.printer.note(&note);
            }
        }
        Ok(())
    }
}
