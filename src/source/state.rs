//! What all the sources of a run share: the slots with their readings, and the notes.

use super::notes::NoteQueue;
use super::{ReadRequest, RunContext, Setup};
use crate::machine::Machine;
use crate::plan::Plan;
use crate::stream::{
    Event, Exit, GapCause, Gauge, Manifest, Note, Slot, SlotId, SlotTable, TopologyDetail,
};

/// The state of a run that its sources write to.
pub struct RunState<'a> {
    /// The manifest and the readings. Slots are added through [`Self::add_slot`].
    pub table: SlotTable,
    /// Whether counting is enabled, for at least some events.
    pub is_enabled: bool,
    /// How the command ended, once it has.
    pub exit: Option<Exit>,
    pub(super) notes: NoteQueue,
    machine: &'a Machine,
    topology: TopologyDetail,
    names_threads: bool,
}

impl<'a> RunState<'a> {
    pub(super) fn new(context: RunContext<'a>, setup: &Setup, is_enabled: bool) -> Self {
        let plan = context.plan;

        let mut notes = NoteQueue::default();
        for note in &plan.notes {
            notes.push(note.clone());
        }

        // Such events are summed by package or by core in every view.
        let mut quantities = plan.events.iter().map(|planned| &planned.event.quantity);
        let mut topology = setup.detail;
        if quantities.any(|quantity| quantity.per_package || quantity.per_core) {
            topology = topology.max(TopologyDetail::Core);
        }

        Self {
            table: SlotTable::new(manifest_without_slots(plan, setup)),
            is_enabled,
            exit: None,
            notes,
            machine: context.machine,
            topology,
            names_threads: setup.thread_names,
        }
    }

    /// Adds a slot that reads zero, and describes its CPU and thread as far as the consumers need.
    pub fn add_slot(&mut self, slot: Slot) -> SlotId {
        if let Some(cpu) = slot.cpu
            && self.topology > TopologyDetail::None
            && !self.table.manifest().locations.contains_key(&cpu)
        {
            let location = self.machine.topology().location(cpu, self.topology);
            self.table.locate_cpu(cpu, location);
        }

        if let Some(thread) = slot.thread
            && self.names_threads
            && !self.table.manifest().thread_names.contains_key(&thread)
        {
            let name = self.machine.tasks().name(thread).unwrap_or_default();
            self.table.name_thread(thread, name);
        }

        self.table.add(slot)
    }

    /// Writes the reading of a slot that counts whenever the run does, and is never multiplexed.
    ///
    /// `value` is its total since the run began, or a gauge's level.
    pub fn set_value(&mut self, slot: SlotId, value: u64, request: &ReadRequest) {
        let time_enabled = request.time_enabled.as_nanos() as u64;
        let reading = self.table.reading_mut(slot);

        if reading.enabled == time_enabled {
            reading.pauses += 1;
        }
        reading.value = value;
        reading.enabled = time_enabled;
        reading.running = time_enabled;
    }

    /// Records that `slot` has missed events since the previous snapshot. Every view shows it.
    pub fn add_gap(&mut self, slot: SlotId, cause: GapCause) {
        self.table.reading_mut(slot).add_gap(cause);
    }

    /// Records that every slot has missed events since the previous snapshot.
    pub fn add_gap_everywhere(&mut self, cause: GapCause) {
        let slots = self.table.manifest().slots.iter();
        let slots: Vec<SlotId> = slots.map(|(id, _)| id).collect();
        for slot in slots {
            self.add_gap(slot, cause);
        }
    }

    /// Tells the user something, unless it has been said in this run.
    pub fn note(&mut self, note: Note) {
        self.notes.push(note);
    }
}

fn manifest_without_slots(plan: &Plan, setup: &Setup) -> Manifest {
    let mut manifest = Manifest::new(setup.subject.clone());
    manifest.repeated = setup.repeated;
    manifest.series = plan.series.clone();
    manifest.metrics = plan.metrics.clone();
    manifest.for_each_cgroup = plan.each_cgroup.is_some();

    for planned in &plan.events {
        let quantity = &planned.event.quantity;
        manifest.events.push(Event {
            pmu: planned.event.pmu.name.clone(),
            gauge: quantity.gauge.then(|| Gauge::for_unit(&quantity.unit)),
            per_package: quantity.per_package,
            uncore: planned.event.pmu.is_uncore(),
            ..Event::default()
        });
    }
    manifest
}
