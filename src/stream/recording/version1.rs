//! Migrates the lines of version 1 to the records of the current version.
//!
//! Version 1 repeated the whole manifest whenever a CPU or a cgroup came or went, and its
//! snapshots kept the slots of removed cgroups. Its gaps have no causes and its notes no codes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::record::{Record, StoredReading};
use super::replay::{Replay, ReplayError};
use crate::cpus::{Cpu, Location};
use crate::stream::{
    EventId, EventInfo, GapCause, Gauge, Manifest, Mark, Metric, Note, NoteCode, Outcome, Reading,
    Series, Slot, SlotId, SnapshotKind, Subject, Tid, Topdown,
};

/// One line of version 1.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RecordV1 {
    Begin(ManifestV1),
    Revise(ManifestV1),
    Snapshot {
        occasion: SnapshotKind,
        time: u64,
        counting: u64,
        readings: Vec<ReadingV1>,
    },
    Mark {
        mark: Mark,
        time: u64,
        counting: u64,
        readings: Vec<ReadingV1>,
    },
    Note(Note),
    End(Outcome),
}

/// The manifest of version 1.
#[derive(Deserialize)]
pub(super) struct ManifestV1 {
    subject: Subject,
    started: SystemTime,
    interval: Option<Duration>,
    repeated: bool,
    series: Vec<Series>,
    events: Vec<EventV1>,
    metrics: Vec<Metric>,
    slots: Vec<SlotV1>,
    locations: BTreeMap<Cpu, Location>,
    thread_names: BTreeMap<Tid, String>,
    cgroups: Vec<CgroupV1>,
    for_each_cgroup: bool,
    #[serde(default)]
    regions: bool,
}

#[derive(Deserialize)]
struct EventV1 {
    pmu: String,
    gauge: bool,
    per_package: bool,
    #[serde(default)]
    blind: bool,
}

#[derive(Deserialize)]
struct SlotV1 {
    event: EventId,
    cpu: Option<Cpu>,
    thread: Option<Tid>,
    /// An index into the manifest's cgroups.
    cgroup: Option<usize>,
    supported: bool,
}

#[derive(Deserialize)]
struct CgroupV1 {
    name: Arc<str>,
    removed: bool,
}

/// Value, enabled, running, gaps and pauses.
#[derive(Deserialize)]
pub(super) struct ReadingV1(u64, u64, u64, u32, u32);

/// The state of a migration: the slots of the run that is being read. Each keeps its number.
#[derive(Default)]
pub(super) struct Version1 {
    slots: Vec<MigratedSlot>,
}

struct MigratedSlot {
    slot: Slot,
    is_gauge: bool,
    cgroup_is_removed: bool,
    is_live: bool,
    /// Its reading when it was last retired. If its cgroup is made again, the old slot counts on
    /// from there, while the new one starts at zero.
    retired_at: Reading,
}

impl Version1 {
    /// Passes on the records that `record` stands for.
    pub fn push(&mut self, record: RecordV1, replay: &mut Replay) -> Result<(), ReplayError> {
        match record {
            RecordV1::Begin(old) => {
                self.slots = old.migrated_slots()?;
                let manifest = old.migrate(&self.slots);
                replay.push(Record::Begin(Box::new(Cow::Owned(manifest))))
            }
            RecordV1::Revise(old) => self.revise(old, replay),
            RecordV1::Snapshot {
                occasion: kind,
                time,
                counting,
                readings,
            } => {
                let readings = self.live_readings(kind, readings, replay)?;
                replay.push(Record::Snapshot {
                    kind,
                    time,
                    counting,
                    readings,
                })
            }
            RecordV1::Mark {
                mark,
                time,
                counting,
                readings,
            } => {
                let readings = self.live_readings(SnapshotKind::Slice, readings, replay)?;
                replay.push(Record::Mark {
                    mark: Cow::Owned(mark),
                    thread: None,
                    time,
                    counting,
                    readings,
                })
            }
            RecordV1::Note(mut note) => {
                // The rows already say this, so a pipe is spared it, as in a run of today.
                if note.text.starts_with("cannot count ") {
                    note = Note::new(NoteCode::EventRefused, note.text);
                }
                replay.push(Record::Note(Cow::Owned(note)))
            }
            RecordV1::End(outcome) => replay.push(Record::End(outcome)),
        }
    }

    fn revise(&mut self, old: ManifestV1, replay: &mut Replay) -> Result<(), ReplayError> {
        let revised = old.migrated_slots()?;
        if revised.len() < self.slots.len() {
            return Err(ReplayError::OutOfPlace);
        }

        for (cpu, location) in old.locations {
            replay.push(Record::Cpu { cpu, location })?;
        }
        for (thread, name) in old.thread_names {
            replay.push(Record::Thread { thread, name })?;
        }

        for (index, mut slot) in revised.into_iter().enumerate() {
            match self.slots.get_mut(index) {
                Some(known) => known.cgroup_is_removed = slot.cgroup_is_removed,
                None => {
                    slot.add(SlotId(index), replay)?;
                    self.slots.push(slot);
                }
            }
        }
        Ok(())
    }

    /// Adds and retires slots as `readings` require, and returns the readings of those that stay.
    fn live_readings(
        &mut self,
        kind: SnapshotKind,
        readings: Vec<ReadingV1>,
        replay: &mut Replay,
    ) -> Result<Vec<StoredReading>, ReplayError> {
        if readings.len() != self.slots.len() {
            return Err(ReplayError::OutOfPlace);
        }

        let mut live = Vec::new();
        for (index, (slot, stored)) in self.slots.iter_mut().zip(readings).enumerate() {
            let id = SlotId(index);
            let total = Reading::from(stored);
            let mut reading = total.since(slot.retired_at);
            if slot.is_gauge {
                reading.value = total.value;
            }

            // A cgroup that was made again, or that came and went between two snapshots.
            let has_news = reading.enabled > 0 || reading.gaps > 0;
            if !slot.is_live && (has_news || !slot.cgroup_is_removed) {
                slot.add(id, replay)?;
            }

            // The last counts of a removed cgroup are in the tick after the revision.
            if slot.is_live && slot.cgroup_is_removed && kind == SnapshotKind::Tick {
                let last = reading.into();
                replay.push(Record::Retire { id, last })?;
                slot.is_live = false;
                slot.retired_at = total;
            }

            if slot.is_live {
                live.push(reading.into());
            }
        }
        Ok(live)
    }
}

impl MigratedSlot {
    fn add(&mut self, id: SlotId, replay: &mut Replay) -> Result<(), ReplayError> {
        self.is_live = true;

        let slot = self.slot.clone();
        replay.push(Record::Add { id, slot })
    }
}

impl ManifestV1 {
    fn migrated_slots(&self) -> Result<Vec<MigratedSlot>, ReplayError> {
        let mut slots = Vec::new();

        for old in &self.slots {
            let event = self.events.get(old.event.0);
            let event = event.ok_or(ReplayError::OutOfPlace)?;
            let cgroup = match old.cgroup {
                Some(index) => Some(self.cgroups.get(index).ok_or(ReplayError::OutOfPlace)?),
                None => None,
            };

            slots.push(MigratedSlot {
                slot: Slot {
                    event: old.event,
                    cpu: old.cpu,
                    thread: old.thread,
                    cgroup: cgroup.map(|cgroup| cgroup.name.clone()),
                    supported: old.supported,
                },
                is_gauge: event.gauge,
                cgroup_is_removed: cgroup.is_some_and(|cgroup| cgroup.removed),
                is_live: true,
                retired_at: Reading::default(),
            });
        }
        Ok(slots)
    }

    fn migrate(self, slots: &[MigratedSlot]) -> Manifest {
        let mut events: Vec<EventInfo> = self.events.into_iter().map(EventInfo::from).collect();

        for part in self.series.iter().flat_map(|series| &series.parts) {
            if let Some(event) = events.get_mut(part.event.0)
                && event.gauge.is_some()
            {
                event.gauge = Some(Gauge::for_unit(&part.unit));
            }
        }

        Manifest {
            started: self.started,
            interval: self.interval,
            repeated: self.repeated,
            series: self.series,
            events,
            metrics: with_useful_work(self.metrics),
            slots: slots.iter().map(|slot| slot.slot.clone()).collect(),
            locations: self.locations,
            thread_names: self.thread_names,
            for_each_cgroup: self.for_each_cgroup,
            regions: self.regions,
            ..Manifest::new(self.subject)
        }
    }
}

/// Version 1 does not say which topdown nodes lie below Retiring. That is found from the names, as
/// far up as the recording has a node's ancestors.
fn with_useful_work(mut metrics: Vec<Metric>) -> Vec<Metric> {
    const CHILDREN_OF_RETIRING: [&str; 2] = ["light_operations", "heavy_operations"];
    const MAX_DEPTH: usize = 8;

    let parents: BTreeMap<String, String> = metrics
        .iter()
        .filter_map(|metric| {
            Some((
                metric.name.clone(),
                metric.topdown.as_ref()?.parent.clone()?,
            ))
        })
        .collect();

    for metric in &mut metrics {
        let Some(topdown) = &mut metric.topdown else {
            continue;
        };
        let ancestry = std::iter::successors(Some(&metric.name), |name| parents.get(*name));
        topdown.useful_work = ancestry.take(MAX_DEPTH).any(|name| {
            Topdown::names_retiring(name)
                || CHILDREN_OF_RETIRING
                    .iter()
                    .any(|child| name.contains(child))
        });
    }
    metrics
}

impl From<EventV1> for EventInfo {
    fn from(old: EventV1) -> Self {
        Self {
            pmu: old.pmu,
            gauge: old.gauge.then_some(Gauge::Sum),
            per_package: old.per_package,
            kernel_only: old.blind,
            ..Self::default()
        }
    }
}

impl From<ReadingV1> for Reading {
    fn from(ReadingV1(value, enabled, running, gaps, pauses): ReadingV1) -> Self {
        let mut reading = Self {
            value,
            enabled,
            running,
            gaps,
            pauses,
            ..Self::default()
        };

        if gaps > 0 {
            reading.gap_causes.insert(GapCause::Unknown);
        }
        reading
    }
}
