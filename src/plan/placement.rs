//! Decides the `pid` and `cpu` arguments of each event: with the tasks, or on which CPUs.

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::{Event, ResolvedSpec};

/// Where a group is opened.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Placement {
    /// On the target's threads, wherever they run (`cpu` is -1).
    Task,
    /// On the target's threads, while they run on these CPUs.
    TaskOn(CpuSet),
    /// On these CPUs, whatever runs there (`pid` is -1).
    Cpus(CpuSet),
}

impl Placement {
    /// The CPUs on which the group is opened, if it is tied to any.
    pub fn cpus(&self) -> Option<&CpuSet> {
        match self {
            Self::Task => None,
            Self::TaskOn(cpus) | Self::Cpus(cpus) => Some(cpus),
        }
    }
}

/// An event, and where it is opened.
pub(super) struct PlacedEvent {
    pub event: Event,
    pub placement: Placement,
}

/// The events of `spec` that can count on the target. `target_cpus` is `None` for tasks.
pub(super) fn place(
    machine: &Machine,
    target_cpus: Option<&CpuSet>,
    spec: &ResolvedSpec,
) -> Result<Vec<PlacedEvent>> {
    let mut placed = Vec::new();
    for event in &spec.events {
        let placement = placement_of(machine, target_cpus, event)?;
        if placement.cpus().is_none_or(|cpus| !cpus.is_empty()) {
            placed.push(PlacedEvent {
                event: event.clone(),
                placement,
            });
        }
    }

    if placed.is_empty()
        && let Some(cpumask) = machine_wide_cpumask(spec)
    {
        placed.extend(spec.events.iter().map(|event| PlacedEvent {
            event: event.clone(),
            placement: Placement::Cpus(cpumask.clone()),
        }));
    }
    Ok(placed)
}

/// The error for a spec for which [`place`] found no CPU.
pub(super) fn no_cpu_error(spec: &ResolvedSpec) -> Diagnostic {
    let event = &spec.events[0];
    let hint = match (&event.cpus, event.pmu.scope()) {
        (Some(cpus), _) | (_, Ok(PmuScope::Core(Some(cpus)) | PmuScope::Uncore(cpus)))
            if !cpus.is_empty() =>
        {
            format!("its CPUs are: {cpus}")
        }
        _ => format!("{} has no CPU online", event.pmu.name),
    };

    let name = &spec.name;
    Diagnostic::new(format!("`{name}` can count on none of the chosen CPUs")).hint(hint)
}

/// The `cpumask` of the spec's PMUs, if all of them list the same single CPU. Such PMUs count the
/// whole machine, and so serve any choice of CPUs.
fn machine_wide_cpumask(spec: &ResolvedSpec) -> Option<&CpuSet> {
    let scope = spec.events.first()?.pmu.scope().ok()?;
    let PmuScope::Uncore(cpumask) = scope else {
        return None;
    };

    let all_alike = spec
        .events
        .iter()
        .all(|event| event.pmu.scope() == Ok(scope));
    (cpumask.len() == 1 && all_alike).then_some(cpumask)
}

fn placement_of(
    machine: &Machine,
    target_cpus: Option<&CpuSet>,
    event: &Event,
) -> Result<Placement> {
    let wanted = match (target_cpus, &event.cpus) {
        (Some(target), Some(own)) => Some(target.intersection(own)),
        (target, own) => target.or(own.as_ref()).cloned(),
    };

    let cpus = match (event.pmu.scope()?, wanted) {
        (PmuScope::Uncore(cpumask), None) => return Ok(Placement::Cpus(cpumask.clone())),
        (PmuScope::Uncore(cpumask), Some(wanted)) => {
            return one_cpu_per_domain(machine, &event.pmu, cpumask, &wanted).map(Placement::Cpus);
        }
        (_, None) => return Ok(Placement::Task),
        (PmuScope::Core(Some(own)), Some(wanted)) => wanted.intersection(own),
        (_, Some(wanted)) => wanted,
    };

    if target_cpus.is_some() {
        Ok(Placement::Cpus(cpus))
    } else {
        Ok(Placement::TaskOn(cpus))
    }
}

/// One of the `wanted` CPUs from each socket, die, cache or core that the uncore PMU counts.
///
/// The driver moves an event to the `cpumask` CPU of its domain (`uncore_pmu_event_init`), so an
/// event on a second CPU of the domain would count the same thing twice.
fn one_cpu_per_domain(
    machine: &Machine,
    pmu: &Pmu,
    cpumask: &CpuSet,
    wanted: &CpuSet,
) -> Result<CpuSet> {
    let mut chosen = Vec::new();
    for listed in cpumask.iter() {
        if wanted.contains(listed) {
            chosen.push(listed);
        } else {
            let domain = machine.topology().domain(pmu, cpumask, listed)?;
            chosen.extend(domain.intersection(wanted).first());
        }
    }
    Ok(chosen.into_iter().collect())
}
