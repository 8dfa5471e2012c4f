//! The plan for people.

use std::collections::BTreeSet;

use super::Explanation;
use crate::format::Text;
use crate::plan::Placement;
use crate::stream::EventId;

/// Longer names push their own line to the right, and not every line.
const MAX_NAME_WIDTH: usize = 48;

/// The groups, the metrics, the passes, the plan as a spec, and the notes.
pub(super) fn write(explanation: &Explanation) -> Text {
    let plan = &explanation.plan;
    let mut out = Text::default();

    let name_width = (0..plan.events.len())
        .map(|id| explanation.label(EventId(id)).chars().count())
        .max()
        .unwrap_or(0)
        .min(MAX_NAME_WIDTH);
    for (index, group) in plan.groups.iter().enumerate() {
        write_heading(explanation, index, &mut out);
        for &id in &group.members {
            write_event(explanation, id, name_width, &mut out);
        }
    }

    out.push_if(plan.groups.is_empty(), "No event is counted.\n");

    write_metrics(explanation, &mut out);
    write_passes(&explanation.passes, &mut out);

    if !plan.groups.is_empty() {
        out.push("\nAs a spec for -e:\n  ");
        out.name(&explanation.spec).push("\n");
    }
    for line in explanation.notes.iter().flat_map(|note| note.text.lines()) {
        out.push("# ").name(line).push("\n");
    }
    out
}

fn write_heading(explanation: &Explanation, index: usize, out: &mut Text) {
    let group = &explanation.plan.groups[index];

    write!(out, "Group {}", index + 1);
    if group.weak && group.members.len() > 1 {
        out.push(" (weak)");
    }
    match &group.placement {
        Placement::Task => write!(out, ": follows the task"),
        Placement::TaskOn(cpus) => write!(out, ": follows the task on CPUs {cpus}"),
        Placement::Cpus(cpus) => write!(out, ": CPUs {cpus}"),
    }
    if let Some(cgroup) = &group.cgroup {
        out.push(", cgroup ").name(cgroup);
    }
    out.push_if(
        explanation.plan.is_in_each_cgroup(group),
        ", in each cgroup",
    );

    let percent = 100.0 * explanation.forecast.shares[index];
    out.push(", counting ").fixed(percent, 0);
    out.push("% of the time\n");
}

fn write_event(explanation: &Explanation, id: EventId, name_width: usize, out: &mut Text) {
    let event = explanation.plan.event(id);

    out.push("  ").left(name_width, explanation.label(id));
    out.push("  ").name(&event.pmu.name);

    write!(out, "  type={}", event.attr.kind.0);
    for (name, value) in event.attr.words() {
        write!(out, " {name}={value:#x}");
    }
    for flag in event.attr.flags().filter(|&flag| flag != "inherit") {
        out.push(" ").push(flag);
    }
    for site in event.probe.iter().flat_map(|target| &target.sites) {
        write!(out, " offset={:#x}", site.offset);
        if let Some(semaphore) = site.semaphore {
            write!(out, " semaphore={semaphore:#x}");
        }
    }
    if let Some(target) = &event.probe {
        out.push(" in ").name(&target.path.to_string_lossy());
    }
    if let Some(filter) = &event.filter {
        out.push(" filter=").name(filter);
    }

    if event.quantity.scale != 1.0 {
        write!(out, "  × {:e}", event.quantity.scale);
    }
    if !event.quantity.unit.is_empty() {
        out.push(" ").name(&event.quantity.unit);
    }
    if let Some(counter) = explanation.forecast.counters[id.0] {
        write!(out, "  [{counter}]");
    }
    out.push("\n");
}

fn write_metrics(explanation: &Explanation, out: &mut Text) {
    let positions = explanation.positions();
    let metrics = explanation.plan.metrics.iter();

    for (index, metric) in metrics.filter(|metric| !metric.comment).enumerate() {
        if index == 0 {
            out.push("\nMetrics, and the groups that they read:\n");
        }

        out.push("  ").name(&metric.name);
        if let Some(pmu) = &metric.pmu {
            out.push(" on ").name(pmu);
        }

        let inputs = metric.inputs.iter().flatten();
        let groups: BTreeSet<_> = inputs.map(|event| positions[event.0][0]).collect();
        out.push(if groups.is_empty() { ": none" } else { ":" });
        for group in groups {
            write!(out, " {}", group + 1);
        }
        out.push("\n");
    }
}

fn write_passes(passes: &[Vec<usize>], out: &mut Text) {
    if !passes.is_empty() {
        out.push("\nPasses, and the groups that they count:\n");
    }

    for (index, groups) in passes.iter().enumerate() {
        write!(out, "  Pass {}:", index + 1);
        for group in groups {
            write!(out, " {}", group + 1);
        }
        out.push("\n");
    }
}
