//! The consumer behind `--html`: it follows the stream in bounded memory and draws the page at the
//! end.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use super::counts;
use super::data::PageData;
use super::regions::RegionSection;
use crate::aggregate::{Aggregator, Frame, Level, Period, Regions, Runs, Timeline, View};
use crate::diag::{Diagnostic, Result};
use crate::diagnose::Diagnoser;
use crate::format::Text;
use crate::stream::{
    Change, Manifest, Mark, Note, NoteKind, Outcome, Provenance, Sink, Snapshot, SnapshotKind,
    Status,
};

/// The most notes of each kind that a page lists: those that warn of a wrong number, and the others.
const MAX_NOTES: usize = 50;

/// Gathers what the page shows.
pub struct PageSink {
    title: Option<String>,
    diagnoser: Option<Diagnoser>,
    /// The stream, grouped as the report is.
    grouped: TimelineBuilder,
    /// The stream by CPU, for the heat maps.
    by_cpu: TimelineBuilder,
    interval: Option<Duration>,
    started: Option<SystemTime>,
    provenance: Option<Provenance>,
    regions: Option<Regions>,
    runs_begun: usize,
    /// The runs that make up the mean.
    runs: Runs,
    /// How the latest run ended. Until its end comes, it is cut off at its latest tick.
    latest_outcome: Option<Outcome>,
    failed_runs: usize,
    latest_failure: Option<String>,
    warnings: NoteList,
    advice: NoteList,
}

/// The intervals of the stream under one view.
struct TimelineBuilder {
    view: View,
    /// `None` while the builder is not in use.
    aggregator: Option<Aggregator>,
    timeline: Timeline,
}

impl TimelineBuilder {
    fn new(view: View) -> Self {
        Self {
            view,
            aggregator: None,
            timeline: Timeline::default(),
        }
    }

    fn begin(&mut self, aggregator: Option<Aggregator>) {
        self.aggregator = aggregator;
        self.timeline.begin_run();
    }

    fn change(&mut self, change: &Change) {
        if let Some(aggregator) = &mut self.aggregator {
            aggregator.change(change);
        }
    }

    fn observe(&mut self, snapshot: &Snapshot, interval: Option<Duration>) {
        let Some(aggregator) = &mut self.aggregator else {
            return;
        };

        aggregator.observe(snapshot);
        if snapshot.kind == SnapshotKind::Tick {
            self.timeline.add(aggregator.interval(), interval);
        }
    }
}

/// The first distinct notes, and a count of those that came after the list was full.
#[derive(Default)]
struct NoteList {
    texts: Vec<String>,
    left_out: usize,
}

impl NoteList {
    fn add(&mut self, text: &str) {
        if self.texts.iter().any(|known| known == text) {
            return;
        }

        if self.texts.len() < MAX_NOTES {
            self.texts.push(text.to_owned());
        } else {
            self.left_out += 1;
        }
    }
}

impl PageSink {
    /// A sink for a page whose rows are grouped by `view`. `title` replaces the usual heading.
    pub fn new(view: View, title: Option<String>, diagnoser: Option<Diagnoser>) -> Self {
        let by_cpu = View {
            level: Level::Cpu,
            split_pmus: false,
            totals: false,
            ..view
        };

        Self {
            title,
            diagnoser,
            grouped: TimelineBuilder::new(view),
            by_cpu: TimelineBuilder::new(by_cpu),
            interval: None,
            started: None,
            provenance: None,
            regions: None,
            runs_begun: 0,
            runs: Runs::default(),
            latest_outcome: None,
            failed_runs: 0,
            latest_failure: None,
            warnings: NoteList::default(),
            advice: NoteList::default(),
        }
    }

    /// Draws the page. `error` is what ended the stream, if it did not end by itself.
    pub fn finish(mut self, error: Option<&Diagnostic>) -> Text {
        let failures = self.failures(error);
        let regions = self.region_section();
        let notes = self.notes();
        let title = self.title.as_deref();

        let total = match (&mut self.grouped.aggregator, self.latest_outcome) {
            (Some(aggregator), Some(outcome)) if self.runs_begun == 1 || self.runs.count() == 0 => {
                aggregator.total(Period::Total, &outcome)
            }
            (Some(aggregator), _) if self.runs.count() > 0 => {
                aggregator.mean(Period::Total, &self.runs)
            }
            _ => return counts::empty_page(title, &failures),
        };

        counts::page(&PageData {
            title,
            provenance: self.provenance.as_ref(),
            total,
            diagnosis: self.diagnoser.map(|diagnoser| diagnoser.diagnose(total)),
            interval: self.interval,
            timeline: &self.grouped.timeline,
            by_cpu: &self.by_cpu.timeline,
            started: self.started.unwrap_or(SystemTime::UNIX_EPOCH),
            has_several_runs: self.runs_begun > 1,
            failures: &failures,
            regions: &regions,
            notes: &notes,
        })
    }

    /// The regions of the run or runs that the page's total is of.
    fn region_section(&mut self) -> RegionSection {
        let mut section = RegionSection::default();
        let Some(regions) = &mut self.regions else {
            return section;
        };
        let add = |frame: &Frame| {
            section.add(frame);
            Ok(())
        };

        // `add` never fails.
        let _ = match self.latest_outcome {
            Some(outcome) if self.runs_begun == 1 || self.runs.count() == 0 => {
                regions.totals(Period::Total, &outcome, add)
            }
            _ => regions.means(Period::Total, add),
        };
        if let Some(note) = regions.caveat_on_means() {
            self.warnings.add(&note.text);
        }
        section
    }

    fn failures(&self, error: Option<&Diagnostic>) -> Vec<String> {
        let mut failures = Vec::new();

        if let Some(error) = error {
            failures.push(format!("Counting ended early: {}", error.message()));
        } else if self.latest_outcome.is_some_and(|outcome| outcome.cut_off) {
            failures.push("The recording was cut off before the run ended.".to_owned());
        }

        if let Some(failure) = &self.latest_failure {
            let (failed, runs) = (self.failed_runs, self.runs_begun);
            failures.push(if runs == 1 {
                format!("The command {failure}.")
            } else {
                format!("{failed} of {runs} runs did not succeed. In the last of those, the command {failure}.")
            });
        }
        failures
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = [&self.warnings.texts[..], &self.advice.texts].concat();

        let left_out = self.warnings.left_out + self.advice.left_out;
        if left_out > 0 {
            notes.push(format!(
                "{left_out} more notes are left out; the report has them"
            ));
        }
        notes
    }
}

impl Sink for PageSink {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.interval = manifest.interval;
        self.started.get_or_insert(manifest.started);
        if self.provenance.is_none() {
            self.provenance.clone_from(&manifest.provenance);
        }
        if manifest.regions {
            self.regions
                .get_or_insert_with(|| Regions::new(manifest, self.grouped.view))
                .begin_run(manifest);
        }
        self.runs_begun += 1;
        self.latest_outcome = None;

        self.grouped
            .begin(Some(Aggregator::new(manifest, self.grouped.view)));

        let cpus: HashSet<_> = manifest
            .slots
            .iter()
            .filter_map(|(_, slot)| slot.cpu)
            .collect();
        let has_several_cpus = cpus.len() > 1 && !manifest.is_of_tasks();
        let view = self.by_cpu.view;
        self.by_cpu
            .begin(has_several_cpus.then(|| Aggregator::for_intervals(manifest, view)));
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        self.grouped.change(change);
        self.by_cpu.change(change);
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
        self.grouped.observe(snapshot, self.interval);
        self.by_cpu.observe(snapshot, self.interval);
        if let Some(regions) = &mut self.regions {
            regions.observe(snapshot);
        }

        if snapshot.kind == SnapshotKind::Tick {
            self.latest_outcome = Some(Outcome {
                elapsed: snapshot.time,
                cut_off: true,
                ..Outcome::default()
            });
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if note.kind == NoteKind::Warning {
            self.warnings.add(&note.text);
        } else if note.is_lasting() {
            self.advice.add(&note.text);
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.latest_outcome = Some(*outcome);
        if let Some(regions) = &mut self.regions {
            for note in regions.faults(outcome) {
                self.warnings.add(&note.text);
            }
            regions.add_run(outcome, &self.runs);
        }
        if let Some(aggregator) = &mut self.grouped.aggregator {
            aggregator.add_to(&mut self.runs, outcome);
        }

        if let Some(failure) = failure_of(outcome) {
            self.failed_runs += 1;
            self.latest_failure = Some(failure);
        }
        Ok(())
    }
}

/// The rest of a sentence that starts "The command", unless the command succeeded or there is none.
fn failure_of(outcome: &Outcome) -> Option<String> {
    let exit = outcome.exit?;
    if outcome.stopped {
        return Some("was stopped by evstat before it ended".to_owned());
    }

    match exit.status {
        Status::Code(0) if outcome.interrupt.is_some() => Some("was interrupted".to_owned()),
        Status::Code(0) => None,
        Status::Code(code) => Some(format!("failed with status {code}")),
        Status::Signal(signal) => Some(format!("was killed by signal {signal}")),
    }
}
