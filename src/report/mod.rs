//! The consumer behind `stat` and `stat report`: aggregates the stream and prints its frames.

mod caveats;
mod legend;
mod merged;
mod notes;
mod options;
mod page;
mod printer;
mod query;

pub use options::{HumanOptions, ReportFormat, ReportOptions};
pub use page::{Page, open_page_file};
use printer::Printer;
pub use query::Query;

use crate::aggregate::{Aggregator, Period, Regions, Runs, View};
use crate::diag::Result;
use crate::merge::Merge;
use crate::output::Output;
use crate::stream::{
    Change, Manifest, Mark, Note, NoteCode, Outcome, Sink, Snapshot, SnapshotKind,
};

/// Prints each interval as it ends, and each run's total or, in [`Self::finish`], the runs' mean.
pub struct Report {
    view: View,
    summary: bool,
    /// Only the whole run is wanted, without its intervals and regions.
    is_diagnosis: bool,
    per_run: bool,
    printer: Printer,
    /// Of the current run, or of the latest.
    aggregator: Option<Aggregator>,
    has_intervals: bool,
    /// The totals go into `runs`, and only their mean is printed.
    repeated: bool,
    runs: Runs,
    /// How many runs have ended, whether they are in `runs` or not.
    runs_ended: usize,
    regions: Option<Regions>,
}

impl Report {
    /// A report that is written to `output`.
    pub fn new(options: &ReportOptions, output: Output) -> Self {
        Self {
            view: options.view,
            summary: options.summary,
            is_diagnosis: options.diagnoser.is_some(),
            per_run: options.per_run,
            printer: Printer::new(options, output),
            aggregator: None,
            has_intervals: false,
            repeated: false,
            runs: Runs::default(),
            runs_ended: 0,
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
            if runs.count() < self.runs_ended {
                let text = format!(
                    "the mean is of {} of the {} runs: those that failed, were killed or were interrupted are left out",
                    runs.count(),
                    self.runs_ended
                );
                self.printer
                    .notes
                    .add(&Note::new(NoteCode::RunLeftOut, text));
            }
            if let Some(note) = self.regions.as_ref().and_then(Regions::caveat_on_means) {
                self.printer.notes.add(&note);
            }

            self.printer.print(aggregator.mean(period, &runs))?;
            if let Some(regions) = &mut self.regions {
                regions.means(period, |frame| self.printer.print(frame))?;
            }
        }

        self.printer.notes.flush();
        Ok(())
    }

    /// Prints the sum of several recordings or, with `--per-recording`, each of them.
    pub fn print_merge(&mut self, merge: &Merge) -> Result<()> {
        for note in merge.notes() {
            self.printer.notes.add(note);
        }
        merged::print(merge, self.view, &mut self.printer)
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
        self.runs_ended += 1;
        if !self.runs.admits(outcome) {
            return;
        }

        if let Some(regions) = &mut self.regions {
            regions.add_run(outcome, &self.runs);
        }
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.add_to(&mut self.runs, outcome);
        }
    }
}

impl Sink for Report {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        // Each run is then reported as if it were the only one.
        if self.per_run && manifest.repeated {
            return self.begin(&Manifest {
                repeated: false,
                ..manifest.clone()
            });
        }

        self.view.ranking.check(manifest)?;
        self.has_intervals = manifest.interval.is_some() && !self.is_diagnosis;
        self.repeated = manifest.repeated;
        self.printer.begin_run(manifest)?;

        // Without a total, the aggregator can forget the slots that are retired.
        self.aggregator = Some(if self.period_of_total().is_some() {
            Aggregator::new(manifest, self.view)
        } else {
            Aggregator::for_intervals(manifest, self.view)
        });

        if manifest.regions && !self.is_diagnosis {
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
        self.printer.notes.add(note);
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        if let Some(regions) = &mut self.regions {
            for note in regions.faults(outcome) {
                self.printer.notes.add(&note);
            }
        }

        match self.period_of_total() {
            Some(_) if self.repeated => self.add_to_mean(outcome),
            Some(period) => self.print_total(period, outcome)?,
            None => {}
        }
        self.printer.notes.end_run();
        Ok(())
    }
}
