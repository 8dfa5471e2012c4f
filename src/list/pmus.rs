//! The PMUs themselves: what each is for, and its boxes, counters and fields.

use super::entry::PmuEntry;
use super::pmu_events::PmuUnit;
use super::purposes::purpose_of;
use super::query::ListQuery;
use crate::cpus::CpuSet;
use crate::machine::{Pmu, PmuScope};
use crate::plan::CounterModel;
use crate::resolve::Resolver;

/// The kernel's own PMUs, whose events have a syntax of their own. Only `--unit` shows them.
const KERNEL_PMUS: [&str; 5] = ["software", "tracepoint", "breakpoint", "kprobe", "uprobe"];

/// An entry for each of `units` that `query` asks for.
pub(super) fn entries(resolver: &Resolver, query: &ListQuery, units: &[PmuUnit]) -> Vec<PmuEntry> {
    let model = CounterModel::new(resolver, None);

    let mut entries = Vec::new();
    for unit in units {
        let first = &unit.instances[0];
        let purpose = purpose_of(first);
        let is_hidden = query.unit.is_none() && KERNEL_PMUS.contains(&first.name.as_str());
        if is_hidden || !query.matches_on(&unit.name, &[&unit.name], &[purpose]) {
            continue;
        }

        entries.push(PmuEntry {
            name: unit.name.clone(),
            purpose,
            boxes: unit.instances.iter().map(|pmu| pmu.name.clone()).collect(),
            cpus: cpus(unit),
            counters: counters(resolver, &model, unit),
            fields: fields(first),
        });
    }
    entries
}

/// The CPUs that its boxes are tied to; empty if any will do.
fn cpus(unit: &PmuUnit) -> CpuSet {
    let of_boxes = unit.instances.iter().filter_map(|pmu| match pmu.scope() {
        Ok(PmuScope::Uncore(cpus) | PmuScope::Core(Some(cpus))) => Some(cpus),
        _ => None,
    });
    of_boxes.flat_map(CpuSet::iter).collect()
}

/// How many events it counts at once, as the planner sees it.
fn counters(resolver: &Resolver, model: &CounterModel, unit: &PmuUnit) -> String {
    let pmu = &unit.instances[0];
    let any_event = resolver.lookup(&format!("{}/config=0/", pmu.name));
    let Some(known) = any_event.and_then(|spec| model.pmu_model(&[&spec.events[0]])) else {
        return "one for every event, so none is multiplexed".to_owned();
    };

    let mut text = format!("{} general", known.general_counters());
    let tables = resolver.tables().ok();
    let stated = tables.and_then(|tables| tables.counters(&pmu.name, pmu.is_core()));
    if let Some(counts) = stated.filter(|counts| counts.fixed > 0) {
        text += &format!(" and {} fixed", counts.fixed);
    }

    if pmu.is_core() {
        text += " on each CPU";
    } else if unit.instances.len() > 1 {
        text += " in each box";
    }
    if known.is_guess() {
        text += ", assumed until the kernel is asked";
    }
    text
}

/// Each field with its range, as in `umask=0..0xff`. One of a single bit needs no value.
fn fields(pmu: &Pmu) -> Vec<String> {
    let describe = |name: String| match pmu.field(&name) {
        Ok(Some(field)) if field.maximum() > 1 => format!("{name}=0..{:#x}", field.maximum()),
        _ => name,
    };
    pmu.field_names().into_iter().map(describe).collect()
}
