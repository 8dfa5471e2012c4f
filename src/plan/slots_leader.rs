//! Puts the user's topdown events behind a `slots` leader.
//!
//! `topdown-retiring` and its kin are fields of one register that divides up the `slots` counter.
//! `intel_pmu_hw_config` refuses them in a group that `slots` does not lead.

use super::builder::{PlanBuilder, part};
use super::{Group, Plan};

/// Moves the group's `slots` event to the front, or adds one if the group needs it and has none.
pub(super) fn lead_with_slots(builder: &mut PlanBuilder, group: &mut Group) {
    let plan = builder.plan();
    if let Some(slots) = group
        .members
        .iter()
        .position(|&id| plan.event(id).is_slots())
    {
        group.members[..=slots].rotate_right(1);
        return;
    }

    let mut members = group.members.iter().copied();
    let Some(fraction) = members.find(|&id| plan.event(id).is_topdown_fraction()) else {
        return;
    };
    let spec = plan
        .event(fraction)
        .slots_leader(builder.resolver.machine.is_hybrid());
    let slots = builder.add_event(&spec, spec.events[0].clone());
    group.members.insert(0, slots);

    builder.add_series(&spec, vec![part(slots, &spec.events[0])]);
    builder.move_last_series_before(fraction);
}

/// Moves each ungrouped topdown event into the first group whose `slots` can lead it, which leaves
/// its own group empty, or else gives it a leader. `ungrouped` indexes `groups`.
pub(super) fn group_topdown_events(
    builder: &mut PlanBuilder,
    groups: &mut [Group],
    ungrouped: &[usize],
) {
    for &index in ungrouped {
        let plan = builder.plan();
        let event = groups[index].members[0];
        if !plan.event(event).is_topdown_fraction() {
            continue;
        }

        let mut candidates = ungrouped.iter().copied().chain(0..groups.len());
        match candidates.find(|&host| can_join(plan, &groups[index], &groups[host])) {
            Some(host) => {
                groups[host].members.push(event);
                groups[index].members.clear();
            }
            None => lead_with_slots(builder, &mut groups[index]),
        }
    }
}

/// Whether the topdown event that is alone in `own` can join `host`.
fn can_join(plan: &Plan, own: &Group, host: &Group) -> bool {
    let event = plan.event(own.members[0]);
    let Some(leader) = host.members.first().map(|&id| plan.event(id)) else {
        return false;
    };
    // The register has one field for each topdown event.
    let has_same_event = || {
        let mut members = host.members.iter();
        members.any(|&id| plan.event(id).attr.config == event.attr.config)
    };

    leader.is_slots()
        && leader.pmu.name == event.pmu.name
        && leader.attr.exclude == event.attr.exclude
        && leader.attr.inherit == event.attr.inherit
        && host.placement == own.placement
        && host.cgroup == own.cgroup
        && !has_same_event()
}
