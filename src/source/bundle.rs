//! The sets of events that are opened together: the plan's groups, with lone software events joined.

use std::collections::HashMap;

use crate::attr::PmuType;
use crate::plan::{Group, Placement, Plan};
use crate::stream::EventId;

/// Opening a group takes time that grows with the square of its size.
const BATCH_SIZE: usize = 256;

pub(super) struct GroupSpec {
    pub events: Vec<EventId>,
    pub bond: Bond,
    pub placement: Placement,
    pub cgroup: Option<String>,
}

/// What becomes of the other members when the kernel refuses one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bond {
    /// They are not counted either.
    Strict,
    /// They are counted, and apart if they do not fit together.
    Weak,
}

/// Reading a counter on another CPU interrupts it, once for a whole group. Software events never
/// wait for a counter, so with `join` the lone ones on the same CPUs share that cost unseen.
pub(super) fn bundles(plan: &Plan, join: bool) -> Vec<GroupSpec> {
    let mut bundles: Vec<GroupSpec> = Vec::new();
    let mut batches = HashMap::new();
    for group in plan
        .groups
        .iter()
        .filter(|group| plan.event(group.members[0]).tool().is_none())
    {
        let Group {
            members,
            placement,
            cgroup,
            weak,
        } = group;
        let joins = join && can_join(plan, group);
        // Events with a `cpu=` term stay behind when the others spread to a new CPU.
        let key = (placement, cgroup, plan.event(members[0]).cpus.is_some());
        let batch = batches
            .get(&key)
            .filter(|&&batch: &&usize| joins && bundles[batch].events.len() < BATCH_SIZE);
        if let Some(&batch) = batch {
            bundles[batch].events.extend(members);
            continue;
        }
        if joins {
            batches.insert(key, bundles.len());
        }
        let bond = if joins || *weak {
            Bond::Weak
        } else {
            Bond::Strict
        };
        bundles.push(GroupSpec {
            events: members.clone(),
            bond,
            placement: placement.clone(),
            cgroup: cgroup.clone(),
        });
    }
    bundles
}

fn can_join(plan: &Plan, group: &Group) -> bool {
    let attr = &plan.event(group.members[0]).attr;
    group.members.len() == 1
        && matches!(group.placement, Placement::Cpus(_))
        && matches!(attr.kind, PmuType::SOFTWARE | PmuType::TRACEPOINT)
        && !attr.pinned
        && !attr.exclusive
}
