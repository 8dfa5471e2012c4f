//! The consumer that turns the stream of one contender into a [`RunSet`].

use std::collections::HashSet;

use super::contender::Contender;
use super::run_set::{RunSet, measures_of_region};
use crate::aggregate::{Aggregator, Measure, Measurement, Period, Regions, View};
use crate::diag::Result;
use crate::stream::{
    Change, GapCause, GapCauses, Manifest, Mark, Note, NoteCode, Outcome, Sink, Snapshot, Status,
};

/// Keeps the total of each run that did its whole job, and counts the others.
pub struct RunSetSink {
    /// The whole runs.
    pub runs: RunSet,
    /// The lasting notes of all runs, each once.
    pub notes: Vec<Note>,
    /// How many runs were left out because evstat was interrupted or the recording was cut off.
    pub unfinished_runs: usize,
    /// Regions are compared too.
    pub wants_regions: bool,
    view: View,
    /// A run that fails counts like any other.
    ignores_failure: bool,
    aggregator: Option<Aggregator>,
    regions: Option<Regions>,
    note_texts: HashSet<String>,
    /// What the current run's time and memory lack.
    gaps: GapCauses,
}

impl RunSetSink {
    /// A sink for the runs of `contender`, whose rows are grouped by `view`.
    pub fn new(contender: Contender, view: View, ignores_failure: bool) -> Self {
        Self {
            runs: RunSet::new(contender),
            ignores_failure,
            notes: Vec::new(),
            unfinished_runs: 0,
            view,
            wants_regions: false,
            aggregator: None,
            regions: None,
            note_texts: HashSet::new(),
            gaps: GapCauses::NONE,
        }
    }

    /// The measurements of all regions of the run that ended with `outcome`.
    fn measure_regions(&mut self, outcome: &Outcome) -> Result<Vec<(Measure, Measurement)>> {
        let mut measurements = Vec::new();
        let Some(mut regions) = self.regions.take() else {
            return Ok(measurements);
        };

        for note in regions.faults(outcome) {
            self.note(&note)?;
        }
        regions.totals(Period::Total, outcome, |total| {
            measurements.extend(measures_of_region(total));
            Ok(())
        })?;
        Ok(measurements)
    }
}

impl Sink for RunSetSink {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.aggregator = Some(Aggregator::new(manifest, self.view));
        if self.wants_regions {
            self.regions = Some(Regions::new(manifest, self.view));
        }
        if self.wants_regions && !manifest.regions {
            let name = &self.runs.contender.name;
            let text = format!("{name} was recorded without --regions, so it has none");
            self.note(&Note::new(NoteCode::RegionMarks, text))?;
        }

        if self.runs.contender.started.is_some() {
            return Ok(());
        }

        let contender = &mut self.runs.contender;
        contender.started = Some(manifest.started);
        contender.subject = Some(manifest.subject.clone());
        contender.provenance.clone_from(&manifest.provenance);

        for series in manifest
            .series
            .iter()
            .filter(|series| series.is_metric_input)
        {
            let labels = series.parts.iter().map(|part| part.label.clone());
            self.runs.metric_inputs.extend(labels);
            self.runs.metric_inputs.insert(series.name.clone());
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

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        if let Some(regions) = &mut self.regions {
            regions.mark(mark, snapshot);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.observe(snapshot);
        }
        if let Some(regions) = &mut self.regions {
            regions.observe(snapshot);
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        // Work that goes on after the command has ended is missing from its time and memory too.
        if note.code == NoteCode::CommandOutlived {
            self.gaps.insert(GapCause::OutlivedCommand);
        }

        if note.is_lasting() && self.note_texts.insert(note.text.clone()) {
            self.notes.push(note.clone());
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        let gaps = std::mem::take(&mut self.gaps);
        let Some(mut aggregator) = self.aggregator.take() else {
            return Ok(());
        };

        // Without a command, a signal or a timeout is the usual end of a run.
        let has_command = outcome.exit.is_some() || outcome.outlasted;
        let was_stopped = outcome.stopped || outcome.outlasted;
        let has_failed = outcome.status() != Status::SUCCESS;

        if outcome.cut_off || (has_command && outcome.interrupt.is_some()) {
            self.unfinished_runs += 1;
        } else if has_command && (was_stopped || (has_failed && !self.ignores_failure)) {
            self.runs.broken_runs += 1;
        } else {
            if has_failed {
                self.runs.ignored_failures.push(outcome.status());
            }
            let total = aggregator.total(Period::Total, outcome);
            let of_regions = self.measure_regions(outcome)?;
            self.runs.add_run(total, outcome, gaps, of_regions);
        }
        Ok(())
    }
}
