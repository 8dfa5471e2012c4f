//! The consumer behind `--html`: follows the stream in bounded memory, and writes the page at the end.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use crate::aggregate::{Aggregator, Level, Period, Runs, Timeline, View};
use crate::diag::{Diagnostic, Result};
use crate::format::html::{self, PageData};
use crate::output::{Output, OutputGuard, WriteMode};
use crate::stream::{Change, Manifest, Note, NoteCode, Outcome, Sink, Snapshot, SnapshotKind, Tee};

const MAX_NOTES: usize = 50;

pub struct Page {
    output: Output,
    /// Grouped as the report is.
    course: TimelineBuilder,
    /// For the heat maps; it is fed only if several CPUs are watched.
    by_cpu: TimelineBuilder,
    interval: Option<Duration>,
    runs: Runs,
    /// The time of the latest run's latest tick, and how that run ended if it did.
    last_tick: Option<Duration>,
    outcome: Option<Outcome>,
    notes: Vec<String>,
}

/// The stream under one view.
#[derive(Default)]
struct TimelineBuilder {
    view: View,
    tally: Option<Aggregator>,
    timeline: Timeline,
}

pub fn open_page(path: &Path, guard: &mut OutputGuard) -> Result<Output> {
    if path == Path::new("-") {
        return Err(
            Diagnostic::usage("--html needs a file").hint("for standard output, give /dev/stdout")
        );
    }
    guard.open("--html", path, WriteMode::Replace)
}

impl Page {
    /// `None` without `--html`.
    pub fn open(path: Option<&Path>, view: View, guard: &mut OutputGuard) -> Result<Option<Self>> {
        let Some(path) = path else {
            return Ok(None);
        };
        Ok(Some(Self {
            output: open_page(path, guard)?,
            course: TimelineBuilder {
                view,
                ..TimelineBuilder::default()
            },
            by_cpu: TimelineBuilder {
                view: View {
                    level: Level::Cpu,
                    split_pmus: false,
                    ..view
                },
                ..TimelineBuilder::default()
            },
            interval: None,
            runs: Runs::default(),
            last_tick: None,
            outcome: None,
            notes: Vec::new(),
        }))
    }

    /// Gives `feed` a sink that passes the stream to `sink` and to the page, if there is one. The
    /// page is written even if the stream ends in an error.
    pub fn beside<T>(
        page: Option<Self>,
        sink: &mut dyn Sink,
        feed: impl FnOnce(&mut dyn Sink) -> Result<T>,
    ) -> Result<T> {
        let Some(mut page) = page else {
            return feed(sink);
        };
        let result = feed(&mut Tee(&mut page, sink));
        let written = page.finish();
        result.and_then(|result| written.map(|()| result))
    }

    fn finish(mut self) -> Result<()> {
        let cut_off = self.last_tick.map(|elapsed| Outcome {
            elapsed,
            ..Outcome::default()
        });
        let total = match (
            &mut self.course.tally,
            self.runs.count(),
            self.outcome,
            cut_off,
        ) {
            (Some(tally), 1, Some(outcome), _) | (Some(tally), 0, _, Some(outcome)) => {
                tally.total(Period::Total, &outcome)
            }
            (Some(tally), 1.., ..) => tally.mean(Period::Total, &self.runs),
            _ => return self.output.write(html::nothing().bytes()),
        };
        let story = PageData {
            total,
            interval: self.interval,
            timeline: &self.course.timeline,
            by_cpu: &self.by_cpu.timeline,
            notes: &self.notes,
        };
        self.output.write(html::counts(&story).bytes())
    }

    fn courses(&mut self) -> impl Iterator<Item = (&mut Aggregator, &mut Timeline)> {
        let courses = [&mut self.course, &mut self.by_cpu].into_iter();
        courses.filter_map(|course| Some((course.tally.as_mut()?, &mut course.timeline)))
    }
}

impl TimelineBuilder {
    fn begin(&mut self, manifest: &Manifest) {
        self.tally = Some(Aggregator::new(manifest, self.view));
        self.timeline.begin_run();
    }
}

impl Sink for Page {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        (self.interval, self.last_tick, self.outcome) = (manifest.interval, None, None);
        if manifest.regions {
            self.note(&Note::new(
                NoteCode::PageWithoutRegions,
                "this page is of the whole run; the report has its regions",
            ))?;
        }
        self.course.begin(manifest);
        self.by_cpu.tally = None;
        let cpus = HashSet::<_>::from_iter(manifest.slots.iter().filter_map(|(_, slot)| slot.cpu));
        if cpus.len() > 1 && !manifest.is_of_tasks() {
            self.by_cpu.begin(manifest);
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        for (tally, _) in self.courses() {
            tally.change(change);
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let interval = self.interval;
        if snapshot.kind == SnapshotKind::Tick {
            self.last_tick = Some(snapshot.time);
        }
        for (tally, timeline) in self.courses() {
            tally.observe(snapshot);
            if snapshot.kind == SnapshotKind::Tick {
                timeline.add(tally.interval(), interval);
            }
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if note.is_lasting() && self.notes.len() < MAX_NOTES && !self.notes.contains(&note.text) {
            self.notes.push(note.text.clone());
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.outcome = Some(*outcome);
        self.course
            .tally
            .iter_mut()
            .for_each(|tally| tally.add_to(&mut self.runs, outcome));
        Ok(())
    }
}
