//! Batches ungrouped software events into groups, so that one `read` serves many of them.
//!
//! Reading a counter that is active on another CPU interrupts that CPU, once for a whole group
//! (`perf_event_read` in kernel/events/core.c). Software events never wait for a hardware counter,
//! so grouping them changes no count.

use std::collections::HashMap;

use super::placement::Placement;
use super::{Group, Plan};
use crate::attr::PmuType;

/// Opening a group takes time that grows with the square of its size, because `perf_group_attach`
/// visits every sibling.
const MAX_BATCH_SIZE: usize = 256;

/// Implements [`Plan::kernel_groups`].
pub(super) fn kernel_groups(plan: &Plan, batch: bool) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut open_batches: HashMap<_, usize> = HashMap::new();

    for group in &plan.groups {
        let leader = plan.event(group.members[0]);
        if leader.tool().is_some() {
            continue;
        }
        if !batch || !can_batch(plan, group) {
            groups.push(group.clone());
            continue;
        }

        // An event with a `cpu=` term is not reopened on a CPU that comes online, as the others are.
        let key = (&group.placement, &group.cgroup, leader.cpus.is_some());
        match open_batches.get(&key) {
            Some(&index) if groups[index].members.len() < MAX_BATCH_SIZE => {
                groups[index].members.extend(&group.members);
                groups[index].weak = true;
            }
            _ => {
                open_batches.insert(key, groups.len());
                groups.push(group.clone());
            }
        }
    }
    groups
}

fn can_batch(plan: &Plan, group: &Group) -> bool {
    let attr = &plan.event(group.members[0]).attr;

    group.members.len() == 1
        && matches!(group.placement, Placement::Cpus(_))
        && matches!(attr.kind, PmuType::SOFTWARE | PmuType::TRACEPOINT)
        && !attr.pinned
        && !attr.exclusive
}
