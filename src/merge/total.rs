//! What merging keeps of a recording: each slot's last reading.

use std::collections::HashMap;
use std::time::Duration;

use crate::diag::{Diagnostic, Result};
use crate::stream::{
    Change, GapCause, Manifest, Note, Outcome, Reading, Sink, Slot, SlotId, Slots, Snapshot,
    SnapshotKind,
};

/// The total of one run.
pub struct RecordedTotal {
    /// As of the run's end, and without its slots.
    pub(super) manifest: Manifest,
    /// Every slot that the run ever had.
    pub(super) slots: Vec<(Slot, Reading)>,
    /// For how long the events were enabled.
    counting: Duration,
    pub(super) outcome: Outcome,
    pub(super) notes: Vec<Note>,
    /// The run had intervals or regions.
    pub(super) was_divided: bool,
}

impl RecordedTotal {
    /// The name of its file.
    pub fn name(&self) -> &str {
        &self.manifest.recordings[0]
    }

    /// The host that it was recorded on. Recordings of version 1 do not say.
    pub fn host(&self) -> Option<&str> {
        let host = &self.manifest.provenance.as_ref()?.host;
        (!host.is_empty()).then_some(host)
    }

    /// How the run ended.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The beginning of a stream that holds this total alone.
    pub fn manifest(&self) -> Manifest {
        Manifest {
            slots: self.slots.iter().map(|(slot, _)| slot.clone()).collect(),
            ..self.manifest.clone()
        }
    }

    /// The only snapshot of that stream.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            kind: SnapshotKind::Tick,
            time: self.outcome.elapsed,
            counting: self.counting,
            readings: self.slots.iter().map(|&(_, reading)| reading).collect(),
        }
    }

    /// The same total, as if it were one recording called `name`.
    pub fn renamed(mut self, name: &str) -> Self {
        self.manifest.recordings = vec![name.to_owned()];
        self
    }

    /// The same run, with nothing counted.
    pub(super) fn without_slots(&self) -> Self {
        Self {
            manifest: self.manifest.clone(),
            slots: Vec::new(),
            notes: Vec::new(),
            ..*self
        }
    }
}

/// The consumer that makes a [`RecordedTotal`] of a recording.
pub struct TotalCollector {
    name: String,
    total: Option<RecordedTotal>,
    /// For each live slot, its index in the total.
    live: HashMap<SlotId, usize>,
    notes: Vec<Note>,
}

impl TotalCollector {
    /// A collector for the recording called `name`.
    pub fn new(name: String) -> Self {
        Self {
            name,
            total: None,
            live: HashMap::new(),
            notes: Vec::new(),
        }
    }

    /// The total, once the recording has been read.
    pub fn finish(self) -> Result<RecordedTotal> {
        let Some(total) = self.total else {
            return Err(Diagnostic::new("it holds no run").context(self.name));
        };

        Ok(RecordedTotal {
            notes: self.notes,
            ..total
        })
    }
}

impl Sink for TotalCollector {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        if manifest.repeated || self.total.is_some() {
            let error =
                Diagnostic::new("it holds the runs of -r, and only single runs can be merged");
            return Err(error.context(&self.name));
        }

        let mut slots = Vec::new();
        for (id, slot) in manifest.slots.iter() {
            self.live.insert(id, slots.len());
            slots.push((slot.clone(), Reading::default()));
        }

        // Recordings of version 1 have only the name to tell by.
        let mut events = manifest.events.clone();
        for part in manifest.series.iter().flat_map(|series| &series.parts) {
            let event = &mut events[part.event.0];
            event.duration |= event.pmu == "tool" && part.label.contains("duration_time");
        }

        self.total = Some(RecordedTotal {
            manifest: Manifest {
                recordings: vec![self.name.clone()],
                events,
                slots: Slots::default(),
                interval: None,
                regions: false,
                ..manifest.clone()
            },
            slots,
            counting: Duration::ZERO,
            outcome: Outcome::default(),
            notes: Vec::new(),
            was_divided: manifest.interval.is_some() || manifest.regions,
        });
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let Some(total) = &mut self.total else {
            return Ok(());
        };

        match change {
            Change::AddSlot { id, slot } => {
                self.live.insert(*id, total.slots.len());
                total.slots.push((slot.clone(), Reading::default()));
            }
            Change::RetireSlot { id, last } => {
                if let Some(index) = self.live.remove(id) {
                    total.slots[index].1 = *last;
                }
            }
            _ => total.manifest.apply(change),
        }
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(total) = &mut self.total
            && snapshot.kind == SnapshotKind::Tick
        {
            total.counting = snapshot.counting;
            for (id, &index) in &self.live {
                total.slots[index].1 = snapshot.readings[id.0];
            }
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if note.follows_report() {
            self.notes.push(note.clone());
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        let Some(total) = &mut self.total else {
            return Ok(());
        };

        // The mark goes into the readings, since a sum has only one outcome.
        if outcome.cut_off {
            for (_, reading) in &mut total.slots {
                reading.add_gap(GapCause::CutOff);
            }
        }
        total.outcome = Outcome {
            cut_off: false,
            ..*outcome
        };
        Ok(())
    }
}
