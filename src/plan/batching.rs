//! Batches ungrouped software events into groups, so that one `read` serves many of them.
//!
//! Reading a counter that is active on another CPU interrupts that CPU, once for a whole group
//! (`perf_event_read` in kernel/events/core.c). Software events never wait for a hardware counter,
//! so grouping them changes no count.

use super::joining::join_by_key;
use super::placement::Placement;
use super::{Group, Plan};
use crate::attr::PmuType;

/// Implements [`Plan::kernel_groups`].
pub(super) fn kernel_groups(plan: &Plan, batch: bool) -> Vec<Group> {
    let leader = |group: &Group| plan.event(group.members[0]);
    let opened = plan
        .groups
        .iter()
        .filter(|group| leader(group).tool().is_none());

    join_by_key(opened, |group| {
        // An event with a `cpu=` term is not reopened on a CPU that comes online, as the others are.
        let key = (
            &group.placement,
            &group.cgroup,
            leader(group).cpus.is_some(),
        );
        (batch && can_batch(plan, group)).then_some(key)
    })
}

fn can_batch(plan: &Plan, group: &Group) -> bool {
    let attr = &plan.event(group.members[0]).attr;

    group.members.len() == 1
        && matches!(group.placement, Placement::Cpus(_))
        && matches!(attr.kind, PmuType::SOFTWARE | PmuType::TRACEPOINT)
        && !attr.pinned
        && !attr.exclusive
}
