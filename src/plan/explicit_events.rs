//! Adds the explicit events, those that `-e` names, to the plan.
//!
//! They keep the user's order, duplicates and groups, except where the kernel has rules: a group
//! stays on one hardware PMU, and `slots` leads the topdown events.

use std::collections::HashMap;

use super::builder::{PlanBuilder, part};
use super::counter_model::CounterModel;
use super::event_args::{UserEvent, UserItem};
use super::placement::{PlacedEvent, Placement, no_cpu_error};
use super::{Group, slots_leader};
use crate::diag::Result;
use crate::machine::PmuScope;
use crate::stream::{EventId, Note, NoteCode};

/// What the members of one kernel group have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct GroupKey {
    context: PmuContext,
    placement: Placement,
    cgroup: Option<String>,
}

/// The events that an event can be grouped with. perf_event_open(2) fails with `EINVAL` for a group
/// that spans two hardware PMUs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum PmuContext {
    /// Those of the hardware PMU with this name.
    Hardware(String),
    /// Any.
    Software,
    /// None, because a tool event is never opened.
    Tool(EventId),
}

/// Adds the events, rows and groups of `items`, and a note for each group that cannot count.
pub(super) fn add(
    builder: &mut PlanBuilder,
    model: &CounterModel,
    items: &[UserItem],
) -> Result<()> {
    let mut groups = Vec::new();
    let mut ungrouped_topdown = Vec::new();

    for item in items {
        let mut members = Vec::new();
        for member in &item.members {
            members.extend(add_member(builder, member)?);
        }

        let keep_as_typed = item.members.iter().any(|member| member.spec.keep_group);
        let weak = item.group.is_some_and(|modifiers| modifiers.weak);
        for mut group in split_by_pmu(builder, members, keep_as_typed, weak) {
            if let Some(modifiers) = item.group {
                if !keep_as_typed {
                    slots_leader::lead_with_slots(builder, &mut group);
                }
                let leader = &mut builder.event_mut(group.members[0]).attr;
                leader.pinned |= modifiers.pinned;
                leader.exclusive |= modifiers.exclusive;
            } else if !keep_as_typed && builder.plan().event(group.members[0]).is_topdown() {
                ungrouped_topdown.push(groups.len());
            }
            groups.push(group);
        }
    }
    slots_leader::group_topdown_events(builder, &mut groups, &ungrouped_topdown);

    for group in groups {
        if group.members.is_empty() {
            continue;
        }
        if let Some(reason) = model.why_group_fails(builder.plan(), &group) {
            builder.add_note(Note::new(NoteCode::GroupTooLarge, reason));
        }
        builder.add_group(group);
    }
    Ok(())
}

/// Adds the row of one spec, and its event on each PMU.
fn add_member(builder: &mut PlanBuilder, member: &UserEvent) -> Result<Vec<(EventId, GroupKey)>> {
    let placed = builder.place(&member.spec)?;
    if placed.is_empty() {
        return Err(no_cpu_error(&member.spec));
    }

    let mut parts = Vec::new();
    let mut events = Vec::new();
    for PlacedEvent { event, placement } in placed {
        let id = builder.add_event(&member.spec, event);
        let event = builder.plan().event(id);
        let context = if event.tool().is_some() {
            PmuContext::Tool(id)
        } else if *event.pmu.scope()? == PmuScope::Anywhere && event.is_software() {
            PmuContext::Software
        } else {
            PmuContext::Hardware(event.pmu.name.clone())
        };

        parts.push(part(id, event));
        let key = GroupKey {
            context,
            placement,
            cgroup: member.cgroup.clone(),
        };
        events.push((id, key));
    }

    builder.add_series(&member.spec, parts);
    Ok(events)
}

/// Splits the events of one item into groups that the kernel can take. With `keep_as_typed` (the
/// `X` modifier), only the tool events are split off.
fn split_by_pmu(
    builder: &PlanBuilder,
    members: Vec<(EventId, GroupKey)>,
    keep_as_typed: bool,
    weak: bool,
) -> Vec<Group> {
    // A software event joins the first hardware PMU that is on all of its CPUs. In a group on some
    // of them, or on one core type, it would miss counts.
    let mut hosts = Vec::new();
    for (id, key) in &members {
        if matches!(key.context, PmuContext::Hardware(_)) {
            let on_core = builder.plan().event(*id).pmu.is_core();
            if !(on_core && builder.resolver.machine.is_hybrid()) {
                hosts.push(key);
            }
        }
    }
    let mut keys = members.iter().map(|(_, key)| key);
    let first_opened = keys.find(|key| !matches!(key.context, PmuContext::Tool(_)));

    let mut groups: Vec<Group> = Vec::new();
    let mut index_by_key = HashMap::new();
    for (id, own) in &members {
        let is_beside =
            |host: &&GroupKey| host.placement == own.placement && host.cgroup == own.cgroup;
        let key = match own.context {
            PmuContext::Tool(_) => own,
            _ if keep_as_typed => first_opened.unwrap_or(own),
            PmuContext::Hardware(_) => own,
            PmuContext::Software => hosts.iter().copied().find(is_beside).unwrap_or(own),
        };

        let index = *index_by_key.entry(key).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Group {
                members: Vec::new(),
                placement: key.placement.clone(),
                cgroup: key.cgroup.clone(),
                weak,
            });
        }
        groups[index].members.push(*id);
    }
    groups
}
