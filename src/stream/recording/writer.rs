//! Writes the stream to a recording.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use super::record::{Record, StoredReading};
use super::{MAX_LINE_LENGTH, SIGNATURE, VERSION};
use crate::diag::{Diagnostic, Result};
use crate::stream::{Change, Manifest, Mark, Note, Outcome, Sink, SlotId, Snapshot};

/// The consumer behind `stat record`.
pub struct Recorder<W> {
    file: W,
    /// The file's name, for messages.
    name: String,
    live_slots: BTreeSet<SlotId>,
}

impl<W: Write> Recorder<W> {
    /// Writes the version line to `file`.
    pub fn new(file: W, name: String) -> Result<Self> {
        let mut recorder = Self {
            file,
            name,
            live_slots: BTreeSet::new(),
        };

        recorder.write_line(format!("{SIGNATURE}{VERSION}").into_bytes())?;
        Ok(recorder)
    }

    fn write(&mut self, record: &Record) -> Result<()> {
        let line = serde_json::to_vec(record)
            .map_err(|error| Diagnostic::new(error.to_string()).context(&self.name))?;

        self.write_line(line)
    }

    fn write_line(&mut self, mut line: Vec<u8>) -> Result<()> {
        line.push(b'\n');

        if line.len() as u64 >= MAX_LINE_LENGTH {
            let mebibytes = MAX_LINE_LENGTH >> 20;
            let cause = format!("there are too many counters for a line of {mebibytes} MiB");
            return Err(Diagnostic::new(cause).context(&self.name));
        }

        self.file
            .write_all(&line)
            .map_err(|error| Diagnostic::failed_write(&self.name, &error))
    }

    fn live_readings(&self, snapshot: &Snapshot) -> Vec<StoredReading> {
        let ids = self.live_slots.iter();
        ids.map(|id| snapshot.readings[id.0].into()).collect()
    }
}

impl<W: Write> Sink for Recorder<W> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.live_slots = manifest.slots.iter().map(|(id, _)| id).collect();
        self.write(&Record::Begin(Box::new(Cow::Borrowed(manifest))))
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let record = match change.clone() {
            Change::AddSlot { id, slot } => {
                self.live_slots.insert(id);
                Record::Add { id, slot }
            }
            Change::RetireSlot { id, last } => {
                self.live_slots.remove(&id);
                let last = last.into();
                Record::Retire { id, last }
            }
            Change::LocateCpu { cpu, location } => Record::Cpu { cpu, location },
            Change::NameThread { thread, name } => Record::Thread { thread, name },
            Change::PlaceThread { thread, origin } => Record::Origin { thread, origin },
        };

        self.write(&record)
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.write(&Record::Snapshot {
            kind: snapshot.kind,
            time: snapshot.time.as_nanos() as u64,
            counting: snapshot.counting.as_nanos() as u64,
            readings: self.live_readings(snapshot),
        })
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.write(&Record::Mark {
            mark: Cow::Borrowed(mark),
            thread: mark.thread.as_ref().map(Into::into),
            time: snapshot.time.as_nanos() as u64,
            counting: snapshot.counting.as_nanos() as u64,
            readings: self.live_readings(snapshot),
        })
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.write(&Record::Note(Cow::Borrowed(note)))
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.write(&Record::End(*outcome))
    }
}
