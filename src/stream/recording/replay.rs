//! Checks that each record can follow those before it, and passes it to the consumer.
//!
//! Consumers index with the ids that they are sent, so nothing unchecked gets past this file.

use std::collections::HashSet;
use std::time::Duration;

use super::footprint::Footprint;
use super::record::{Record, StoredReading};
use crate::diag::{Diagnostic, Result};
use crate::stream::{
    Change, EventId, Manifest, Note, NoteCode, Outcome, Reading, Sink, Slot, Snapshot,
    SnapshotKind, ThreadReadings,
};

/// Why a record was not passed on.
pub(super) enum ReplayError {
    /// It cannot follow the records before it.
    OutOfPlace,
    /// Its time is earlier than that of the record before.
    TimeRunsBack,
    /// It makes the report far larger than its slots warrant.
    TooManyRows,
    /// The consumer failed.
    Sink(Diagnostic),
}

impl From<Diagnostic> for ReplayError {
    fn from(error: Diagnostic) -> Self {
        Self::Sink(error)
    }
}

/// The state of reading one recording.
pub(super) struct Replay<'a> {
    sink: &'a mut dyn Sink,
    run: Option<OpenRun>,
    whole_runs: usize,
}

/// A run whose end has not been read yet.
struct OpenRun {
    manifest: Manifest,
    footprint: Footprint,
    /// The records that wait for the run's first counts, so that a run without any is not
    /// reported as empty. `None` once they are sent.
    held_back: Option<(Manifest, Vec<Change>)>,
    /// The slots that threads have brought with their marks.
    thread_slots: HashSet<Slot>,
    latest: Snapshot,
    last_tick: Option<Duration>,
}

impl<'a> Replay<'a> {
    /// A replay into `sink`.
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            run: None,
            whole_runs: 0,
        }
    }

    /// Checks the next record and passes it on.
    pub fn push(&mut self, record: Record) -> Result<(), ReplayError> {
        let sink = &mut *self.sink;

        match (record, &mut self.run) {
            (Record::Note(note), _) => sink.note(&note)?,
            (Record::Begin(manifest), None) => {
                self.run = Some(OpenRun::new(manifest.into_owned())?);
            }
            (Record::Add { id, slot }, Some(run)) => {
                run.change(Change::AddSlot { id, slot }, sink)?;
            }
            (Record::Retire { id, last }, Some(run)) => {
                let last = last.into();
                run.change(Change::RetireSlot { id, last }, sink)?;
            }
            (Record::Cpu { cpu, location }, Some(run)) => {
                run.change(Change::LocateCpu { cpu, location }, sink)?;
            }
            (Record::Origin { thread, origin }, Some(run)) => {
                run.change(Change::PlaceThread { thread, origin }, sink)?;
            }
            (Record::Thread { thread, name }, Some(run)) => {
                run.change(Change::NameThread { thread, name }, sink)?;
            }
            (
                Record::Snapshot {
                    kind,
                    time,
                    counting,
                    readings,
                },
                Some(run),
            ) => {
                run.load(kind, time, counting, readings)?;
                run.send_held_back(sink)?;
                sink.snapshot(&run.latest)?;
            }
            (
                Record::Mark {
                    mark,
                    thread,
                    time,
                    counting,
                    readings,
                },
                Some(run),
            ) => {
                let mut mark = mark.into_owned();
                mark.thread = thread.map(|thread| run.admit(thread.into())).transpose()?;
                run.load(SnapshotKind::Slice, time, counting, readings)?;
                run.send_held_back(sink)?;
                sink.mark(&mark, &run.latest)?;
            }
            (Record::End(outcome), Some(run)) if run.last_tick.is_some() => {
                self.run = None;
                self.whole_runs += 1;
                sink.end(&outcome)?;
            }
            _ => return Err(ReplayError::OutOfPlace),
        }

        Ok(())
    }

    /// Ends the stream at the end of the file called `name`, and says so if that was cut off.
    pub fn finish(self, name: &str, ends_within_a_line: bool) -> Result<()> {
        let cut_off = |end: &str| {
            let text = format!("{name} was cut off; this report ends with {end}");
            Note::new(NoteCode::RecordingCutOff, text)
        };

        if let Some(run) = &self.run
            && let Some(elapsed) = run.last_tick
        {
            let interval = format!("its last whole interval, at {:.3} s", elapsed.as_secs_f64());
            if run.manifest.repeated && self.whole_runs > 0 {
                let end = format!("{interval}, and the mean leaves that run out");
                return self.sink.note(&cut_off(&end));
            }

            self.sink.note(&cut_off(&interval))?;
            return self.sink.end(&Outcome {
                elapsed,
                cut_off: true,
                ..Outcome::default()
            });
        }

        if self.whole_runs == 0 {
            return Err(Diagnostic::new("it was cut off before its first counts").context(name));
        }
        if self.run.is_some() || ends_within_a_line {
            return self.sink.note(&cut_off("its last whole run"));
        }
        Ok(())
    }
}

impl OpenRun {
    fn new(manifest: Manifest) -> Result<Self, ReplayError> {
        if !ids_are_in_range(&manifest) {
            return Err(ReplayError::OutOfPlace);
        }

        let footprint = Footprint::new(&manifest);
        if footprint.is_out_of_proportion() {
            return Err(ReplayError::TooManyRows);
        }

        Ok(Self {
            held_back: Some((manifest.clone(), Vec::new())),
            manifest,
            footprint,
            thread_slots: HashSet::new(),
            latest: Snapshot::default(),
            last_tick: None,
        })
    }

    fn change(&mut self, change: Change, sink: &mut dyn Sink) -> Result<(), ReplayError> {
        let slots = &self.manifest.slots;
        match &change {
            Change::AddSlot { id, slot } => {
                let is_free = *id <= slots.end() && slots.get(*id).is_none();
                if !is_free || slot.event.0 >= self.manifest.events.len() {
                    return Err(ReplayError::OutOfPlace);
                }
                self.footprint.add_slot(slot);
            }
            Change::RetireSlot { id, .. } if slots.get(*id).is_none() => {
                return Err(ReplayError::OutOfPlace);
            }
            Change::NameThread { name, .. } => self.footprint.add_label(name),
            Change::RetireSlot { .. } | Change::LocateCpu { .. } | Change::PlaceThread { .. } => {}
        }

        if self.footprint.is_out_of_proportion() {
            return Err(ReplayError::TooManyRows);
        }

        self.manifest.apply(&change);
        match &mut self.held_back {
            Some((_, changes)) => changes.push(change),
            None => sink.change(&change)?,
        }
        Ok(())
    }

    /// Checks the thread of a mark.
    fn admit(&mut self, thread: ThreadReadings) -> Result<ThreadReadings, ReplayError> {
        self.footprint.add_label(&thread.name);
        for (slot, _) in &thread.slots {
            if slot.event.0 >= self.manifest.events.len() {
                return Err(ReplayError::OutOfPlace);
            }
            if self.thread_slots.insert(slot.clone()) {
                self.footprint.add_slot(slot);
            }
        }

        if self.footprint.is_out_of_proportion() {
            return Err(ReplayError::TooManyRows);
        }
        Ok(thread)
    }

    /// Makes `self.latest` the snapshot that a record holds.
    fn load(
        &mut self,
        kind: SnapshotKind,
        time: u64,
        counting: u64,
        readings: Vec<StoredReading>,
    ) -> Result<(), ReplayError> {
        let time = Duration::from_nanos(time);
        let counting = Duration::from_nanos(counting);
        let slots = &self.manifest.slots;

        if readings.len() != slots.iter().count() {
            return Err(ReplayError::OutOfPlace);
        }
        // With `-D`, the run's clock starts anew when the events are first enabled.
        let clock_is_final = !self.latest.counting.is_zero();
        if counting < self.latest.counting || (clock_is_final && time < self.latest.time) {
            return Err(ReplayError::TimeRunsBack);
        }

        self.latest.kind = kind;
        self.latest.time = time;
        self.latest.counting = counting;

        let by_id = &mut self.latest.readings;
        by_id.clear();
        by_id.resize(slots.end().0, Reading::default());
        for ((id, _), reading) in slots.iter().zip(readings) {
            by_id[id.0] = reading.into();
        }

        if kind == SnapshotKind::Tick {
            self.last_tick = Some(time);
        }
        Ok(())
    }

    fn send_held_back(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if let Some((manifest, changes)) = self.held_back.take() {
            sink.begin(&manifest)?;
            sink.started()?;
            for change in &changes {
                sink.change(change)?;
            }
        }
        Ok(())
    }
}

fn ids_are_in_range(manifest: &Manifest) -> bool {
    let exists = |event: &EventId| event.0 < manifest.events.len();

    let series_are_valid = manifest.series.iter().all(|series| {
        !series.parts.is_empty() && series.parts.iter().all(|part| exists(&part.event))
    });
    let slots_are_valid = manifest.slots.iter().all(|(_, slot)| exists(&slot.event));
    let metrics_are_valid = manifest.metrics.iter().all(|metric| {
        let mut programs = metric.threshold.iter().chain([&metric.formula]);

        metric.anchor.0 < manifest.series.len()
            && metric.inputs.iter().flatten().all(exists)
            && programs.all(|program| program.is_sound(metric.inputs.len()))
    });

    series_are_valid && slots_are_valid && metrics_are_valid
}
