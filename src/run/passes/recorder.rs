//! Keeps the totals of one pass.

use crate::diag::Result;
use crate::stream::{
    Change, EventId, Manifest, Note, Outcome, Reading, Sink, Slot, Snapshot, SnapshotKind,
};

/// A pass that ran to its last snapshot.
pub(super) struct PassResult {
    pub manifest: Manifest,
    /// Every slot that it had, retired or not, with its last reading.
    pub slots: Vec<(Slot, Reading)>,
    pub last_tick: Snapshot,
    pub outcome: Outcome,
}

impl PassResult {
    /// The sum of `events`, unless it is zero or any of them was multiplexed.
    pub fn exact_count(&self, events: &[EventId]) -> Option<u64> {
        let mut sum = 0;
        for (slot, reading) in &self.slots {
            if !events.contains(&slot.event) {
                continue;
            }
            if reading.running < reading.enabled {
                return None;
            }
            sum += reading.value;
        }
        (sum > 0).then_some(sum)
    }
}

/// The consumer of one pass. Only its notes and its start reach the real consumer at once.
pub(super) struct PassSink<'a> {
    next: &'a mut dyn Sink,
    manifest: Option<Manifest>,
    retired: Vec<(Slot, Reading)>,
    last_tick: Snapshot,
    outcome: Option<Outcome>,
}

impl<'a> PassSink<'a> {
    pub fn new(next: &'a mut dyn Sink) -> Self {
        Self {
            next,
            manifest: None,
            retired: Vec::new(),
            last_tick: Snapshot::default(),
            outcome: None,
        }
    }

    /// Returns `None` if the pass failed before its end.
    pub fn into_result(self) -> Option<PassResult> {
        let (manifest, outcome) = (self.manifest?, self.outcome?);

        let mut slots = self.retired;
        for (id, slot) in manifest.slots.iter() {
            slots.push((slot.clone(), self.last_tick.readings[id.0]));
        }
        Some(PassResult {
            manifest,
            slots,
            last_tick: self.last_tick,
            outcome,
        })
    }
}

impl Sink for PassSink<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.manifest = Some(manifest.clone());
        Ok(())
    }

    fn started(&mut self) -> Result<()> {
        self.next.started()
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let Some(manifest) = &mut self.manifest else {
            return Ok(());
        };

        if let &Change::RetireSlot { id, last } = change
            && let Some(slot) = manifest.slots.get(id)
        {
            self.retired.push((slot.clone(), last));
        }
        manifest.apply(change);
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if snapshot.kind == SnapshotKind::Tick {
            self.last_tick.copy_from(snapshot);
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.next.note(note)
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.outcome = Some(*outcome);
        Ok(())
    }
}
