//! `stat report --formula`: adds a metric over the events and metrics of a recording.

use std::collections::BTreeSet;

use super::names::find_events;
use super::symbols::{RecordedFormula, compile};
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
use crate::expr::{self, Expr};
use crate::metric::user::parse_assignment;
use crate::resolve::Generic;
use crate::stream::{EventId, Level, Manifest, Metric};

/// Adds the metric that `NAME=FORMULA` defines. Its rows will be grouped at `level`.
pub(super) fn add(manifest: &mut Manifest, assignment: &str, level: Level) -> Result<()> {
    let is_event =
        |name: &str| !find_events(manifest, name).is_empty() || Generic::named(name).is_some();
    let (name, formula) = parse_assignment(assignment, &is_event)?;
    let formula = expr::parse(&formula)?;

    let metrics = for_each_core_type(manifest, &name, &formula)?;
    for metric in &metrics {
        check_places(manifest, metric, level)?;
    }
    if let Some(clash) = manifest
        .metrics
        .iter()
        .find(|old| old.name == name && !old.comment)
    {
        let message = format!("there is a metric called {} already", clash.name);
        return Err(Diagnostic::usage(message).hint("give the formula another name"));
    }
    manifest.metrics.extend(metrics);
    Ok(())
}

/// As in a live run, a formula that reads core events on a hybrid CPU gives a metric for each core
/// type that has all of them. Any other formula gives one metric.
fn for_each_core_type(manifest: &Manifest, name: &str, formula: &Expr) -> Result<Vec<Metric>> {
    let RecordedFormula { metric, core_types } = compile(manifest, name, formula, None)?;
    if core_types.is_empty() {
        return Ok(vec![metric]);
    }

    let mut metrics = Vec::new();
    for core_type in core_types {
        if let Ok(own) = compile(manifest, name, formula, Some(core_type)) {
            metrics.push(own.metric);
        }
    }

    if metrics.is_empty() {
        let error = Diagnostic::new(format!("no core type has all the events of {name}"));
        return Err(error.hint("to mix core types, name each event's PMU, as in cpu_atom@cycles@"));
    }
    Ok(metrics)
}

/// Refuses rows that are narrower than a socket if the inputs were counted on different CPUs. An
/// uncore counter stands on one CPU, but counts for all of its socket.
fn check_places(manifest: &Manifest, metric: &Metric, level: Level) -> Result<()> {
    if matches!(level, Level::All | Level::Socket | Level::Thread) {
        return Ok(());
    }

    let cpus_where = |is_wanted: &dyn Fn(EventId) -> bool| -> BTreeSet<Cpu> {
        let slots = manifest.slots.iter().map(|(_, slot)| slot);
        let wanted = slots.filter(|slot| is_wanted(slot.event));
        wanted.filter_map(|slot| slot.cpu).collect()
    };

    // The metric of a core type has rows only on the CPUs of that type.
    let own_cpus = cpus_where(&|event| {
        let core_type = metric.pmu.as_ref();
        core_type.is_none_or(|pmu| *pmu == manifest.events[event.0].pmu)
    });

    let mut places = BTreeSet::new();
    for events in &metric.inputs {
        places.insert(&cpus_where(&|event| events.contains(&event)) & &own_cpus);
    }
    if places.len() <= 1 {
        return Ok(());
    }

    let message = format!(
        "the events of {} were counted on different CPUs",
        metric.name
    );
    Err(Diagnostic::usage(message).hint("report it for the whole machine, or --per-socket"))
}
