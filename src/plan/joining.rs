//! Joins the ungrouped events of one thread into groups, so that a reading takes few system calls.
//!
//! Software events never wait for a hardware counter, so they get a group of their own and stay
//! exact whatever happens on the PMU. A core PMU's events are joined only if all fit its counters
//! at once. The groups are weak, so one that the kernel refuses falls apart again.

use std::collections::HashMap;
use std::hash::Hash;

use super::counter_model::CounterModel;
use super::placement::Placement;
use super::{Group, Plan};
use crate::attr::PmuType;
use crate::resolve::Event;

/// Opening a group takes time that grows with the square of its size, because `perf_group_attach`
/// visits every sibling.
const MAX_GROUP_SIZE: usize = 256;

/// The events that an ungrouped one may join.
#[derive(PartialEq, Eq, Hash)]
enum JoinKey {
    Software,
    CorePmu(String),
}

/// Replaces the groups of `plan` by fewer that count the same. Without a `model`, only software
/// events are joined.
pub fn join_lone_events(plan: &mut Plan, model: Option<&CounterModel>) {
    plan.groups = join_by_key(plan.groups.iter(), |group| join_key(plan, group, model));
}

/// Joins those of `originals` that have the same key into weak groups, each in the place of its
/// first member. A group without a key stays as it is.
pub(super) fn join_by_key<'p, K: Eq + Hash>(
    originals: impl Iterator<Item = &'p Group>,
    key_of: impl Fn(&'p Group) -> Option<K>,
) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let mut open_groups: HashMap<K, usize> = HashMap::new();

    for group in originals {
        let Some(key) = key_of(group) else {
            groups.push(group.clone());
            continue;
        };

        match open_groups.get(&key) {
            Some(&index) if groups[index].members.len() < MAX_GROUP_SIZE => {
                groups[index].members.extend(&group.members);
                groups[index].weak = true;
            }
            _ => {
                open_groups.insert(key, groups.len());
                groups.push(group.clone());
            }
        }
    }
    groups
}

fn join_key(plan: &Plan, group: &Group, model: Option<&CounterModel>) -> Option<JoinKey> {
    let [only] = group.members[..] else {
        return None;
    };
    let event = plan.event(only);
    let attr = &event.attr;

    // Inherited counters are read one by one even in a group.
    let stays_alone = attr.inherit || attr.pinned || attr.exclusive || event.is_topdown();
    if stays_alone || group.placement != Placement::Task || event.tool().is_some() {
        return None;
    }
    if matches!(attr.kind, PmuType::SOFTWARE | PmuType::TRACEPOINT) {
        return Some(JoinKey::Software);
    }

    let all = plan.events.iter().map(|planned| &planned.event);
    let on_pmu: Vec<&Event> = all
        .filter(|other| other.pmu.name == event.pmu.name)
        .collect();
    let can_join = event.pmu.is_core() && model?.count_at_once(&on_pmu);
    can_join.then(|| JoinKey::CorePmu(event.pmu.name.clone()))
}
