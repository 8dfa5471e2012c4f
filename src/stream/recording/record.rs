//! The lines of a recording of the current version.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::cpus::{Cpu, Location};
use crate::stream::{
    EventId, GapCause, GapCauses, Manifest, Mark, Note, Origin, Outcome, Reading, Slot, SlotId,
    SnapshotKind, ThreadReadings, Tid,
};

/// One line. Times are in nanoseconds, and `readings` are those of the live slots in the order of
/// their ids.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record<'a> {
    Begin(Box<Cow<'a, Manifest>>),
    Add {
        id: SlotId,
        slot: Slot,
    },
    Retire {
        id: SlotId,
        last: StoredReading,
    },
    Cpu {
        cpu: Cpu,
        location: Location,
    },
    Thread {
        thread: Tid,
        name: String,
    },
    Origin {
        thread: Tid,
        origin: Origin,
    },
    Snapshot {
        kind: SnapshotKind,
        time: u64,
        counting: u64,
        readings: Vec<StoredReading>,
    },
    Mark {
        mark: Cow<'a, Mark>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thread: Option<StoredThread>,
        time: u64,
        counting: u64,
        readings: Vec<StoredReading>,
    },
    Note(Cow<'a, Note>),
    End(Outcome),
}

/// The thread of a mark. Each of its slots is an array: event, CPU, whether supported, and reading.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredThread {
    id: Tid,
    name: String,
    slots: Vec<(EventId, Option<Cpu>, bool, StoredReading)>,
}

impl From<&ThreadReadings> for StoredThread {
    fn from(thread: &ThreadReadings) -> Self {
        let stored = |(slot, reading): &(Slot, Reading)| {
            (slot.event, slot.cpu, slot.supported, (*reading).into())
        };

        Self {
            id: thread.id,
            name: thread.name.clone(),
            slots: thread.slots.iter().map(stored).collect(),
        }
    }
}

impl From<StoredThread> for ThreadReadings {
    fn from(StoredThread { id, name, slots }: StoredThread) -> Self {
        let slots = slots.into_iter().map(|(event, cpu, supported, reading)| {
            let slot = Slot {
                cpu,
                supported,
                ..Slot::of_thread(event, id)
            };
            (slot, reading.into())
        });

        Self {
            id,
            name,
            slots: slots.collect(),
        }
    }
}

/// A reading as an array: value, enabled, running, gaps, pauses and the causes of the gaps. The
/// value is signed for the sake of gauges; a count keeps its 64 bits either way.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredReading(i64, u64, u64, u32, u32, GapCauses);

impl From<Reading> for StoredReading {
    fn from(reading: Reading) -> Self {
        Self(
            reading.level(),
            reading.enabled,
            reading.running,
            reading.gaps,
            reading.pauses,
            reading.gap_causes,
        )
    }
}

impl From<StoredReading> for Reading {
    fn from(stored: StoredReading) -> Self {
        let StoredReading(value, enabled, running, gaps, pauses, mut gap_causes) = stored;

        // Consumers go by the causes, so a gap must have one.
        if gaps > 0 && gap_causes.is_empty() {
            gap_causes.insert(GapCause::Unknown);
        }

        Self {
            value: value.cast_unsigned(),
            enabled,
            running,
            gaps,
            gap_causes,
            pauses,
        }
    }
}
