//! Builds the model of a PMU from the machine's files, and corrects it by trial opens.
//!
//! The tables say how many counters a PMU has. But a hypervisor may give its guest fewer, a new CPU
//! has no table, and no file says whether the NMI watchdog uses a counter.

use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::{Event, Generic};
use crate::schedule::{
    self, Constraint, EventCode, EventFacts, PmuFacts, PmuModel, ProbeMethod, Processor,
};

/// Nearly every PMU has this many counters. A trial that enables events is made only for a plan
/// with more events than that.
const MIN_USUAL_COUNTERS: usize = 2;

/// Asks the kernel how many counters a PMU has. `cpu` is `None` for the calling thread.
pub trait CounterProbe {
    /// How many copies of `attr` the kernel accepts in one group; `None` if it will not say.
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8>;

    /// How many copies of `attr` count in one group right now; `None` if not even one does.
    fn running_counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8>;
}

/// The number of general counters of the core PMU `pmu`, as the kernel shows it to `probe`.
pub fn probe_core_counters(machine: &Machine, pmu: &Pmu, probe: &dyn CounterProbe) -> Option<u8> {
    let model = stated_model(machine, pmu, None, None)?;
    if model.probe_method() == ProbeMethod::Unneeded {
        return Some(model.general_counters());
    }

    count_core_counters(&model, machine, pmu, probe, true)
}

/// The model of `pmu` by the machine's files and the table's number of general counters.
/// `ref_cycles` is the PMU's own encoding of that event.
pub(super) fn stated_model(
    machine: &Machine,
    pmu: &Pmu,
    table_general: Option<u8>,
    ref_cycles: Option<u64>,
) -> Option<PmuModel> {
    let is_core = pmu.is_core();
    PmuModel::new(&PmuFacts {
        base_name: &pmu.base_name(),
        is_core,
        processor: Processor::parse(&machine.cpuid()),
        table_general,
        smt_on: is_core && machine.smt_on(),
        is_virtual: is_core && machine.is_virtual(),
        watchdog: is_core && machine.watchdog_on(),
        has_slots: is_core && pmu.has_alias("slots"),
        ref_cycles,
    })
}

/// Corrects `stated`, the model of the PMU that `events` are on.
pub(super) fn corrected(
    stated: PmuModel,
    machine: &Machine,
    probe: &dyn CounterProbe,
    events: &[&Event],
) -> PmuModel {
    let pmu = &events[0].pmu;
    let may_run = events.len() > MIN_USUAL_COUNTERS;
    if let Ok(PmuScope::Uncore(cpumask)) = pmu.scope() {
        return corrected_uncore(stated, probe, events, cpumask.first(), may_run);
    }

    let Some(found) = count_core_counters(&stated, machine, pmu, probe, may_run) else {
        return stated;
    };

    let mut model = with_found(stated, found);
    model.probe_arm_features(|config, config1| {
        let mut attr = Attr::new(pmu.kind, config).user_only();
        attr.config[1] = config1;
        probe.counters(&attr, None)
    });
    model
}

/// Whether every counter that can count cycles is free, although `kernel.nmi_watchdog` is 1. So it
/// is with the buddy detector (`CONFIG_HARDLOCKUP_DETECTOR_BUDDY`), where CPUs watch each other.
pub(super) fn watchdog_holds_nothing(
    model: &PmuModel,
    machine: &Machine,
    pmu: &Pmu,
    probe: &dyn CounterProbe,
) -> bool {
    let cycles = Generic::CYCLES.probe_attr(machine, pmu);
    !model.is_guess() && probe.running_counters(&cycles, None) == Some(model.cycles_capacity())
}

/// The counters and shared registers that `event` can use on `pmu`.
pub(super) fn constraint_of(pmu: &PmuModel, event: &Event) -> Constraint {
    // sysfs may give the driver's translation of a generic event.
    let native = match Generic::of(&event.attr) {
        Some(Generic::Hardware(_)) => event.clone().into_native().ok(),
        _ => None,
    };
    let attr = native.map_or(event.attr, |native| native.attr);

    let definition = event.definition.as_deref();
    pmu.constraint(&EventFacts {
        code: match Generic::of(&attr) {
            Some(Generic::Hardware(id)) => EventCode::Generic(id),
            Some(Generic::Cache(id)) => EventCode::Cache(id),
            _ => EventCode::Native(attr.config[0]),
        },
        config1: attr.config[1],
        allowed: definition.and_then(|definition| definition.counters),
        shared_register: definition.and_then(|definition| definition.shared_register),
    })
}

/// Corrects the model of an uncore PMU. That has no generic event, so the trial uses one of the plan's own.
fn corrected_uncore(
    stated: PmuModel,
    probe: &dyn CounterProbe,
    events: &[&Event],
    cpu: Option<Cpu>,
    may_run: bool,
) -> PmuModel {
    let fits_every_counter = |event: &&&Event| {
        let copies = usize::from(stated.general_counters().max(1));
        schedule::run_together(&stated, &vec![constraint_of(&stated, event); copies])
    };

    // The first event may have only one counter, as a box's clock has, without the model knowing.
    for event in events.iter().filter(fits_every_counter).take(2) {
        let Some(found) = count_copies(&stated, probe, &event.attr, cpu, may_run) else {
            break;
        };

        let is_unrestricted = event.definition.is_some() || !stated.is_guess();
        if is_unrestricted {
            return with_found(stated, found);
        } else if found > 1 {
            return stated.with_at_least(found);
        }
    }
    stated
}

/// The general counters of a core, found with an event that any of them takes and no fixed one.
fn count_core_counters(
    model: &PmuModel,
    machine: &Machine,
    pmu: &Pmu,
    probe: &dyn CounterProbe,
    may_run: bool,
) -> Option<u8> {
    let count = |event: Generic| {
        let attr = event.probe_attr(machine, pmu);
        count_copies(model, probe, &attr, None, may_run)
    };

    // An emulated Arm core counts no branches, and has no fixed counter for instructions.
    match count(Generic::BRANCH_MISSES) {
        None if matches!(Processor::parse(&machine.cpuid()), Processor::Arm { .. }) => {
            count(Generic::INSTRUCTIONS)
        }
        found => found,
    }
}

/// How many copies of `attr` one group can count. Only with `may_run` does the trial enable them.
fn count_copies(
    model: &PmuModel,
    probe: &dyn CounterProbe,
    attr: &Attr,
    cpu: Option<Cpu>,
    may_run: bool,
) -> Option<u8> {
    let accepted = match model.probe_method() {
        ProbeMethod::Unneeded => return None,
        ProbeMethod::Refusal => probe.counters(attr, cpu),
        ProbeMethod::Running => None,
    };

    // A driver that refused no group may be one that checks none.
    match accepted {
        None if may_run => probe.running_counters(attr, cpu),
        accepted => accepted,
    }
}

/// The `stated` model, given that a trial has `found` this many general counters.
///
/// A trial overrules a guess. It only lowers a known number: a driver may offer counters that the
/// hardware lacks, as `skl_uncore_cbox` does.
fn with_found(stated: PmuModel, found: u8) -> PmuModel {
    if stated.is_guess() || found < stated.general_counters() {
        stated.with_general_counters(found)
    } else {
        stated
    }
}
