//! The stream as a file: a version line, then one JSON value a line. A line is written whole and
//! never revisited, so a recording that was cut off is intact up to its last line end.

use std::borrow::Cow;
use std::io::{BufRead, Read, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    EventId, Manifest, Mark, Note, NoteCode, Outcome, Reading, Sink, Snapshot, SnapshotKind,
};
use crate::diag::{Diagnostic, Result};

const SIGNATURE: &str = "evstat recording ";
const VERSION: u32 = 1;
const PERF_SIGNATURES: [&[u8]; 2] = [b"PERFILE2", b"2ELIFREP"];
const MAX_LINE_LENGTH: u64 = 128 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Begin(Cow<'a, Manifest>),
    Revise(Cow<'a, Manifest>),
    Snapshot {
        occasion: SnapshotKind,
        time: u64,
        counting: u64,
        readings: Vec<StoredReading>,
    },
    Mark {
        mark: Cow<'a, Mark>,
        time: u64,
        counting: u64,
        readings: Vec<StoredReading>,
    },
    Note(Cow<'a, Note>),
    End(Outcome),
}

/// Value, enabled, running, gaps and pauses.
#[derive(Serialize, Deserialize)]
struct StoredReading(u64, u64, u64, u32, u32);

fn store(readings: &[Reading]) -> Vec<StoredReading> {
    readings
        .iter()
        .map(|r| StoredReading(r.value, r.enabled, r.running, r.gaps, r.pauses))
        .collect()
}

fn restore(
    occasion: SnapshotKind,
    time: u64,
    counting: u64,
    readings: &[StoredReading],
) -> Snapshot {
    let [time, counting] = [time, counting].map(Duration::from_nanos);
    let reading = |&StoredReading(value, enabled, running, gaps, pauses)| Reading {
        value,
        enabled,
        running,
        gaps,
        pauses,
    };
    Snapshot {
        kind: occasion,
        time,
        counting,
        readings: readings.iter().map(reading).collect(),
    }
}

pub struct Recorder<W> {
    file: W,
    name: String,
}

impl<W: Write> Recorder<W> {
    pub fn new(file: W, name: String) -> Result<Self> {
        let mut recorder = Self { file, name };
        recorder.write_line(format!("{SIGNATURE}{VERSION}").into_bytes())?;
        Ok(recorder)
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        self.write_line(
            serde_json::to_vec(line).map_err(|error| Diagnostic::new(error.to_string()))?,
        )
    }

    fn write_line(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        bytes.push(b'\n');
        if bytes.len() as u64 >= MAX_LINE_LENGTH {
            let cause = format!(
                "there are too many counters for a line of {} MiB",
                MAX_LINE_LENGTH >> 20
            );
            return Err(Diagnostic::new(cause).context(&self.name));
        }
        self.file
            .write_all(&bytes)
            .map_err(|error| Diagnostic::failed_write(&self.name, &error))
    }
}

impl<W: Write> Sink for Recorder<W> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.write(&Line::Begin(Cow::Borrowed(manifest)))
    }

    fn revise(&mut self, manifest: &Manifest) -> Result<()> {
        self.write(&Line::Revise(Cow::Borrowed(manifest)))
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.write(&Line::Snapshot {
            occasion: snapshot.kind,
            time: snapshot.time.as_nanos() as u64,
            counting: snapshot.counting.as_nanos() as u64,
            readings: store(&snapshot.readings),
        })
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.write(&Line::Mark {
            mark: Cow::Borrowed(mark),
            time: snapshot.time.as_nanos() as u64,
            counting: snapshot.counting.as_nanos() as u64,
            readings: store(&snapshot.readings),
        })
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.write(&Line::Note(Cow::Borrowed(note)))
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.write(&Line::End(*outcome))
    }
}

/// A run whose end has not been read yet.
struct OpenRun {
    manifest: Manifest,
    /// The stream begins at the first snapshot, so that a run without one is not reported as empty.
    announced: bool,
    last_tick: Option<Duration>,
}

impl OpenRun {
    fn announce(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if std::mem::replace(&mut self.announced, true) {
            Ok(())
        } else {
            sink.begin(&self.manifest)
        }
    }
}

/// A file that begins as a recording does.
pub struct Recording<R> {
    file: R,
    name: String,
}

impl<R: BufRead> Recording<R> {
    /// `name` is for messages.
    pub fn open(mut file: R, name: &str) -> Result<Self> {
        check_signature(&mut file).map_err(|error| error.context(name))?;
        Ok(Self {
            file,
            name: name.to_owned(),
        })
    }

    /// Sends it to `sink`, as the live run did.
    pub fn replay(self, sink: &mut dyn Sink) -> Result<()> {
        let Self { mut file, name } = self;
        let fault = |cause: String| Diagnostic::new(cause).context(&name);
        let (mut run, mut whole_runs, mut bytes) = (None, 0, Vec::new());
        for number in 2_u64.. {
            bytes.clear();
            (&mut file)
                .take(MAX_LINE_LENGTH)
                .read_until(b'\n', &mut bytes)
                .map_err(|error| fault(error.to_string()))?;
            if bytes.len() as u64 == MAX_LINE_LENGTH {
                return Err(fault(format!(
                    "line {number} is longer than {} MiB",
                    MAX_LINE_LENGTH >> 20
                )));
            }
            let line = match serde_json::from_slice::<Line>(&bytes) {
                Ok(line) => line,
                Err(_) if !bytes.ends_with(b"\n") => break,
                Err(_) if bytes.trim_ascii().is_empty() => continue,
                Err(error) => return Err(fault(format!("line {number} is damaged: {error}"))),
            };
            if !follows(&line, run.as_ref()) {
                return Err(fault(format!(
                    "line {number} is damaged: it does not fit the lines before it"
                )));
            }
            if matches!(&line, Line::Begin(manifest) | Line::Revise(manifest) if manifest.is_out_of_proportion())
            {
                return Err(fault(format!(
                    "line {number} declares far more rows than it has counters"
                )));
            }
            whole_runs += usize::from(matches!(line, Line::End(_)));
            deliver(line, &mut run, sink)?;
        }
        let cut_off = |after: String| {
            Note::new(
                NoteCode::RecordingCutOff,
                format!("{name} was cut off; this report ends with {after}"),
            )
        };
        match run {
            Some(OpenRun {
                last_tick: Some(elapsed),
                manifest,
                ..
            }) => {
                let interval =
                    format!("its last whole interval, at {:.3} s", elapsed.as_secs_f64());
                if manifest.repeated && whole_runs > 0 {
                    return sink.note(&cut_off(format!(
                        "{interval}, and the mean leaves that run out"
                    )));
                }
                sink.note(&cut_off(interval))?;
                sink.end(&Outcome {
                    elapsed,
                    cut_off: true,
                    ..Outcome::default()
                })
            }
            _ if whole_runs == 0 => Err(fault("it was cut off before its first counts".to_owned())),
            None if bytes.is_empty() => Ok(()),
            _ => sink.note(&cut_off("its last whole run".to_owned())),
        }
    }
}

fn check_signature(file: &mut impl BufRead) -> Result<()> {
    let mut first = Vec::new();
    file.take(64)
        .read_until(b'\n', &mut first)
        .map_err(|error| Diagnostic::new(error.to_string()))?;
    if PERF_SIGNATURES
        .iter()
        .any(|signature| first.starts_with(signature))
    {
        return Err(
            Diagnostic::new("this is a perf.data file, which evstat does not read")
                .hint("open it with perf, or record again with `evstat stat record`"),
        );
    }
    let first = String::from_utf8_lossy(&first);
    match first
        .trim_start_matches('\u{feff}')
        .trim()
        .strip_prefix(SIGNATURE)
        .and_then(|version| version.parse::<u32>().ok())
    {
        Some(VERSION) => Ok(()),
        Some(other) => Err(Diagnostic::new(format!(
            "its format is version {other}, and this evstat reads {VERSION}"
        ))
        .hint("use a newer evstat")),
        None => Err(Diagnostic::new(
            "this is not a recording made by `evstat stat record`",
        )),
    }
}

fn deliver(line: Line, run: &mut Option<OpenRun>, sink: &mut dyn Sink) -> Result<()> {
    match (line, run.as_mut()) {
        (Line::Note(note), _) => sink.note(&note)?,
        (Line::Begin(manifest), _) => {
            *run = Some(OpenRun {
                manifest: manifest.into_owned(),
                announced: false,
                last_tick: None,
            });
        }
        (Line::Revise(manifest), Some(run)) => {
            run.manifest = manifest.into_owned();
            if run.announced {
                sink.revise(&run.manifest)?;
            }
        }
        (
            Line::Snapshot {
                occasion,
                time,
                counting,
                readings,
            },
            Some(run),
        ) => {
            let snapshot = restore(occasion, time, counting, &readings);
            run.announce(sink)?;
            sink.snapshot(&snapshot)?;
            run.last_tick = (occasion == SnapshotKind::Tick)
                .then_some(snapshot.time)
                .or(run.last_tick);
        }
        (
            Line::Mark {
                mark,
                time,
                counting,
                readings,
            },
            Some(run),
        ) => {
            run.announce(sink)?;
            sink.mark(
                &mark,
                &restore(SnapshotKind::Slice, time, counting, &readings),
            )?;
        }
        (Line::End(outcome), _) => {
            *run = None;
            sink.end(&outcome)?;
        }
        (_, None) => {}
    }
    Ok(())
}

/// Whether `line` can come next. Consumers index with what a line holds, so it is checked here.
fn follows(line: &Line, run: Option<&OpenRun>) -> bool {
    match (line, run) {
        (Line::Note(_), _) => true,
        (Line::Begin(manifest), None) => is_consistent(manifest),
        (Line::Revise(manifest), Some(run)) => {
            is_consistent(manifest) && manifest.slots.len() >= run.manifest.slots.len()
        }
        (Line::Snapshot { readings, .. } | Line::Mark { readings, .. }, Some(run)) => {
            readings.len() == run.manifest.slots.len()
        }
        (Line::End(_), Some(run)) => run.last_tick.is_some(),
        _ => false,
    }
}

fn is_consistent(manifest: &Manifest) -> bool {
    let exists = |event: &EventId| event.0 < manifest.events.len();
    let series = manifest.series.iter().all(|series| {
        !series.parts.is_empty() && series.parts.iter().all(|part| exists(&part.event))
    });
    let slots = manifest.slots.iter().all(|slot| {
        exists(&slot.event) && slot.cgroup.is_none_or(|id| id.0 < manifest.cgroups.len())
    });
    let metrics = manifest.metrics.iter().all(|metric| {
        metric.anchor.0 < manifest.series.len()
            && metric.inputs.iter().flatten().all(exists)
            && metric
                .threshold
                .iter()
                .chain([&metric.formula])
                .all(|program| program.is_sound(metric.inputs.len()))
    });
    series && slots && metrics
}
