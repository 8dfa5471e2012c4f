//! The plan for people.

use std::collections::BTreeSet;

use super::{Explained, respell};
use crate::cli::passes;
use crate::format::Text;
use crate::plan::{Group, Placement};
use crate::stream::EventId;

pub(super) fn write(explained: &Explained) -> Text {
    let (plan, mut out) = (explained.plan, Text::default());
    let width = (0..plan.events.len())
        .map(|id| explained.label(EventId(id)).chars().count())
        .max()
        .unwrap_or(0)
        .min(48);
    let mut group_of = vec![0; plan.events.len()];
    for (index, group) in plan.groups.iter().enumerate() {
        heading(index + 1, group, explained.shares[index], &mut out);
        for &id in &group.members {
            group_of[id.0] = index + 1;
            event(explained, id, width, &mut out);
        }
    }
    for (index, metric) in plan
        .metrics
        .iter()
        .filter(|metric| !metric.comment)
        .enumerate()
    {
        let groups = BTreeSet::from_iter(metric.inputs.iter().flatten().map(|id| group_of[id.0]));
        out.push(if index == 0 {
            "\nMetrics, and the groups that they read:\n  "
        } else {
            "  "
        })
        .name(&metric.name);
        metric
            .pmu
            .iter()
            .for_each(|pmu| _ = out.push(" on ").name(pmu));
        out.push(":").push_if(groups.is_empty(), " none");
        groups
            .into_iter()
            .for_each(|group| _ = out.push(" ").integer(group as u64));
        out.push("\n");
    }
    passes::describe(&explained.passes, &mut out);
    if !plan.groups.is_empty() {
        out.push("\nAs a spec for -e:\n  ")
            .name(&respell::spec(plan))
            .push("\n");
    }
    for line in plan.notes.iter().flat_map(|note| note.text.lines()) {
        out.push("# ").name(line).push("\n");
    }
    out
}

fn heading(number: usize, group: &Group, share: f64, out: &mut Text) {
    write!(
        out,
        "Group {number}{}: ",
        if group.weak && group.members.len() > 1 {
            " (weak)"
        } else {
            ""
        }
    );
    match &group.placement {
        Placement::Task => write!(out, "follows the task"),
        Placement::TaskOn(cpus) => write!(out, "follows the task on CPUs {cpus}"),
        Placement::Cpus(cpus) => write!(out, "CPUs {cpus}"),
    }
    group
        .cgroup
        .iter()
        .for_each(|cgroup| _ = out.push(", cgroup ").name(cgroup));
    out.push(", counting ")
        .fixed(100.0 * share, 0)
        .push("% of the time\n");
}

fn event(explained: &Explained, id: EventId, width: usize, out: &mut Text) {
    let event = explained.plan.event(id);
    out.push("  ")
        .left(width, explained.label(id))
        .push("  ")
        .name(&event.pmu.name)
        .push("  type=")
        .integer(event.attr.kind.0.into());
    event
        .attr
        .words()
        .for_each(|(name, value)| write!(out, " {name}={value:#x}"));
    event
        .attr
        .flags()
        .filter(|&flag| flag != "inherit")
        .for_each(|flag| _ = out.push(" ").push(flag));
    event
        .function
        .iter()
        .for_each(|function| write!(out, " offset={:#x}", function.offset));
    event
        .filter
        .iter()
        .for_each(|filter| _ = out.push(" filter=").name(filter));
    if event.quantity.scale != 1.0 {
        write!(out, "  × {:e}", event.quantity.scale);
    }
    if !event.quantity.unit.is_empty() {
        out.push(" ").name(&event.quantity.unit);
    }
    explained.counters[id.0]
        .iter()
        .for_each(|counter| write!(out, "  [{counter}]"));
    out.push("\n");
}
