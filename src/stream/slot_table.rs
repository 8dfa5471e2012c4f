//! The producer's end of the stream.

use std::time::Duration;

use super::ids::{SlotId, Tid};
use super::manifest::Manifest;
use super::reading::{Reading, Snapshot, SnapshotKind};
use super::sink::Sink;
use super::slots::{Change, Origin, Slot};
use crate::cpus::{Cpu, Location};
use crate::diag::Result;

/// The manifest and the readings of a run, which all its sources write to. It gives out the slot
/// ids, and keeps the changes that the consumer has yet to be sent.
pub struct SlotTable {
    manifest: Manifest,
    snapshot: Snapshot,
    free_ids: Vec<SlotId>,
    unsent: Vec<Change>,
    /// Until the stream begins, changes need not be kept: the manifest will have them.
    has_begun: bool,
}

impl SlotTable {
    /// A table in which the slots of `manifest`, if it has any, read zero.
    pub fn new(manifest: Manifest) -> Self {
        let snapshot = Snapshot {
            readings: vec![Reading::default(); manifest.slots.end().0],
            ..Snapshot::default()
        };

        Self {
            manifest,
            snapshot,
            free_ids: Vec::new(),
            unsent: Vec::new(),
            has_begun: false,
        }
    }

    /// The manifest, with every change so far.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The manifest, for what is learned while events are opened. An edit after [`Self::begin`]
    /// does not reach the consumer.
    pub fn manifest_mut(&mut self) -> &mut Manifest {
        &mut self.manifest
    }

    /// Adds a slot that reads zero.
    pub fn add(&mut self, slot: Slot) -> SlotId {
        let id = self.free_ids.pop().unwrap_or(self.manifest.slots.end());
        self.record(Change::AddSlot { id, slot });

        let length = self.manifest.slots.end().0;
        self.snapshot.readings.resize(length, Reading::default());
        id
    }

    /// Ends a slot with the reading that it has now. Its id may then be given to another.
    pub fn retire(&mut self, id: SlotId) {
        let last = std::mem::take(self.reading_mut(id));
        self.record(Change::RetireSlot { id, last });
        self.free_ids.push(id);
    }

    /// Says where `cpu` lies, for consumers that group by core, socket or node.
    pub fn locate_cpu(&mut self, cpu: Cpu, location: Location) {
        if self.manifest.locations.get(&cpu) != Some(&location) {
            self.record(Change::LocateCpu { cpu, location });
        }
    }

    /// Names or renames `thread`.
    pub fn name_thread(&mut self, thread: Tid, name: String) {
        if self.manifest.thread_names.get(&thread) != Some(&name) {
            self.record(Change::NameThread { thread, name });
        }
    }

    /// Says which process `thread` belongs to.
    pub fn place_thread(&mut self, thread: Tid, origin: Origin) {
        self.record(Change::PlaceThread { thread, origin });
    }

    fn record(&mut self, change: Change) {
        self.manifest.apply(&change);
        if self.has_begun {
            self.unsent.push(change);
        }
    }

    /// The reading of a live slot. It keeps what was written to it until it is written again.
    pub fn reading_mut(&mut self, id: SlotId) -> &mut Reading {
        &mut self.snapshot.readings[id.0]
    }

    /// The readings as they stand.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Says why and when the readings were taken.
    pub fn set_time(&mut self, kind: SnapshotKind, time: Duration, counting: Duration) {
        self.snapshot.kind = kind;
        self.snapshot.time = time;
        self.snapshot.counting = counting;
    }

    /// Begins the stream. Slots that were retired before this never reach the consumer.
    pub fn begin(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.has_begun = true;
        sink.begin(&self.manifest)
    }

    /// Sends the changes that were made since the last call. They must precede any snapshot or
    /// mark that holds their slots.
    pub fn send_changes(&mut self, sink: &mut dyn Sink) -> Result<()> {
        for change in self.unsent.drain(..) {
            sink.change(&change)?;
        }
        Ok(())
    }

    /// Sends the changes, then the readings as they stand.
    pub fn send_snapshot(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.send_changes(sink)?;
        sink.snapshot(&self.snapshot)
    }
}
