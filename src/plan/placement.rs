//! Where each event is opened: with the task, or on which CPUs.

use super::{Placement, Target};
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::{Event, ResolvedSpec};

pub(super) struct Placed {
    pub event: Event,
    pub placement: Placement,
}

/// A command's own counts cannot come from PMUs that see no tasks, so these alone mean the system.
pub(super) fn implied_target(wished: &Target, requests: &[&ResolvedSpec]) -> Target {
    let mut counted = requests
        .iter()
        .flat_map(|request| &request.events)
        .filter(|event| event.tool().is_none())
        .peekable();
    let only_shared = counted.peek().is_some() && counted.all(|event| event.pmu.is_uncore());
    if *wished == Target::Command && only_shared {
        Target::System
    } else {
        wished.clone()
    }
}

/// The events of `request` that have somewhere to count. `watched` is `None` for tasks.
pub(super) fn place(
    machine: &Machine,
    watched: Option<&CpuSet>,
    request: &ResolvedSpec,
) -> Result<Vec<Placed>> {
    let mut placed = Vec::new();
    for event in &request.events {
        let placement = placement(machine, watched, event)?;
        if placement.cpus().is_none_or(|cpus| !cpus.is_empty()) {
            placed.push(Placed {
                event: event.clone(),
                placement,
            });
        }
    }
    if placed.is_empty() {
        // A box that lists a single CPU serves the whole machine, unless a sibling serves the CPUs asked for.
        placed.extend(request.events.iter().filter_map(|event| {
            match event.pmu.scope() {
                Ok(PmuScope::Uncore(mask))
                    if mask.len() == 1
                        && request
                            .events
                            .iter()
                            .all(|other| other.pmu.scope() == event.pmu.scope()) =>
                {
                    Some(Placed {
                        event: event.clone(),
                        placement: Placement::Cpus(mask.clone()),
                    })
                }
                _ => None,
            }
        }));
    }
    Ok(placed)
}

pub(super) fn nowhere(request: &ResolvedSpec) -> Diagnostic {
    let event = &request.events[0];
    let home = match (&event.cpus, event.pmu.scope()) {
        (Some(cpus), _) | (_, Ok(PmuScope::Core(Some(cpus)) | PmuScope::Uncore(cpus)))
            if !cpus.is_empty() =>
        {
            format!("its CPUs are: {cpus}")
        }
        _ => format!("{} has no CPU online", event.pmu.name),
    };
    Diagnostic::new(format!(
        "`{}` can count on none of the chosen CPUs",
        request.name
    ))
    .hint(home)
}

fn placement(machine: &Machine, watched: Option<&CpuSet>, event: &Event) -> Result<Placement> {
    let wanted = match (watched, &event.cpus) {
        (Some(watched), Some(own)) => Some(watched.intersection(own)),
        (watched, own) => watched.or(own.as_ref()).cloned(),
    };
    let cpus = match (event.pmu.scope()?, wanted) {
        (PmuScope::Uncore(mask), None) => return Ok(Placement::Cpus(mask.clone())),
        (PmuScope::Uncore(mask), Some(wanted)) => {
            return representatives(machine, &event.pmu, mask, &wanted).map(Placement::Cpus);
        }
        (_, None) => return Ok(Placement::Task),
        (PmuScope::Core(Some(own)), Some(wanted)) => wanted.intersection(own),
        (_, Some(wanted)) => wanted,
    };
    Ok(if watched.is_some() {
        Placement::Cpus(cpus)
    } else {
        Placement::TaskOn(cpus)
    })
}

/// One wanted CPU from each of the PMU's domains that holds any. A second would count it twice.
fn representatives(machine: &Machine, pmu: &Pmu, mask: &CpuSet, wanted: &CpuSet) -> Result<CpuSet> {
    let chosen = mask.iter().map(|listed| match wanted.contains(listed) {
        true => Ok(Some(listed)),
        false => Ok(machine
            .topology()
            .domain(pmu, mask, listed)?
            .intersection(wanted)
            .first()),
    });
    chosen.filter_map(Result::transpose).collect()
}
