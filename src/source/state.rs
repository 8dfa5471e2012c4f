//! What all the sources of a run share: the slots with their readings, and the notes.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::notes::NoteQueue;
use super::{ReadRequest, RunContext, Setup};
use crate::cpus::{Cpu, CpuSet};
use crate::machine::{Cgroups, Machine, Pmu, PmuScope};
use crate::plan::Plan;
use crate::resolve::Tool;
use crate::stream::{
    EventId, EventInfo, Exit, GapCause, Gauge, Manifest, Note, NoteCode, Origin, Slot, SlotId,
    SlotTable, Tid, TopologyDetail,
};
use crate::text::some_of;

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
            table: SlotTable::new(manifest_without_slots(context.machine, plan, setup)),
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
            let process = self.machine.tasks().process_of(thread).unwrap_or(thread);
            let origin = Origin {
                process,
                birth: None,
            };
            self.describe_thread(thread, origin);
        }

        self.table.add(slot)
    }

    /// Tells the consumers where `thread` comes from, and what it and its process are called.
    pub fn describe_thread(&mut self, thread: Tid, origin: Origin) {
        self.table.place_thread(thread, origin);

        for task in [thread, origin.process] {
            if !self.table.manifest().thread_names.contains_key(&task) {
                let name = self.machine.tasks().name(task.in_kernel());
                self.table.name_thread(task, name.unwrap_or_default());
            }
        }
    }

    /// Gives each of `events` a row that says "not supported", and tells the user the `cause`.
    pub fn refuse_events(
        &mut self,
        plan: &Plan,
        events: impl Iterator<Item = EventId>,
        cause: &str,
    ) {
        let mut names = Vec::new();
        for event in events {
            names.push(plan.events[event.0].name.as_str());
            self.add_slot(Slot {
                supported: false,
                ..Slot::of_run(event)
            });
        }

        let text = format!("cannot count {}: {cause}", some_of(names));
        self.note(Note::new(NoteCode::EventRefused, text));
    }

    /// Writes the reading of a slot that counts whenever the run does, and is never multiplexed.
    ///
    /// `value` is its total since the run began, or a gauge's level.
    pub fn set_value(&mut self, slot: SlotId, value: u64, request: &ReadRequest) {
        self.set_value_after(slot, value, request.time_enabled);
    }

    /// Like [`Self::set_value`], for a slot that has been counting for `time_enabled`.
    pub fn set_value_after(&mut self, slot: SlotId, value: u64, time_enabled: Duration) {
        let time_enabled = time_enabled.as_nanos() as u64;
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

fn manifest_without_slots(machine: &Machine, plan: &Plan, setup: &Setup) -> Manifest {
    let mut manifest = Manifest::new(setup.subject.clone());
    manifest.provenance.clone_from(&setup.provenance);
    manifest.repeated = setup.repeated;
    manifest.per_thread = setup.per_thread;
    manifest.series = plan.series.clone();
    manifest.metrics = plan.metrics.clone();
    manifest.for_each_cgroup = plan.each_cgroup.is_some();
    manifest.sees_root_cgroup = plan
        .cgroups
        .as_ref()
        .is_some_and(Cgroups::is_whole_hierarchy);
    manifest.root_ports = plan.root_ports.clone();

    let mut spanning_pmus = HashMap::new();
    for planned in &plan.events {
        let quantity = &planned.event.quantity;
        let pmu = &planned.event.pmu;
        let spans_nodes = setup.detail == TopologyDetail::Full
            && *spanning_pmus
                .entry(&pmu.name)
                .or_insert_with(|| machine.topology().spans_nodes(pmu));

        let gauge = match planned.event.tool() {
            Some(Tool::PeakMemory) => Gauge::Max,
            Some(tool) if Tool::CONSTANTS.contains(&tool) => Gauge::Max,
            _ => Gauge::for_unit(&quantity.unit),
        };
        manifest.events.push(EventInfo {
            pmu: pmu.name.clone(),
            gauge: quantity.gauge.then_some(gauge),
            per_package: quantity.per_package,
            uncore: pmu.is_uncore(),
            duration: planned.event.tool() == Some(Tool::Duration),
            spans_nodes,
            ..EventInfo::default()
        });
    }

    for group in &plan.groups {
        for &id in &group.members {
            if let Some(cpus) = group.placement.cpus() {
                let pmu = &plan.event(id).pmu;
                manifest.events[id.0].cpumask_cpus = cpumask_cpus(machine, pmu, cpus);
            }
        }
    }
    manifest
}

/// For each of `cpus` that stands for another in the `cpumask` of an uncore PMU, that other.
fn cpumask_cpus(machine: &Machine, pmu: &Pmu, cpus: &CpuSet) -> BTreeMap<Cpu, Cpu> {
    let mut listed_for = BTreeMap::new();
    let Ok(PmuScope::Uncore(mask)) = pmu.scope() else {
        return listed_for;
    };
    if cpus.difference(mask).is_empty() {
        return listed_for;
    }

    for listed in mask.difference(cpus).iter() {
        if let Ok(domain) = machine.topology().domain(pmu, mask, listed) {
            listed_for.extend(domain.intersection(cpus).iter().map(|cpu| (cpu, listed)));
        }
    }
    listed_for
}
