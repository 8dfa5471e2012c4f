//! Groups events as perf does, without a model of the counters: one weak group for each metric.

use std::cmp::Reverse;

use crate::schedule::Packing;

/// The events that one metric reads on one PMU.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct EventSet {
    /// Indexes into the PMU's distinct events. If `slots` leads any of them, it comes first.
    pub events: Vec<usize>,
    /// Whether they are opened one by one, except for those that must follow `slots`.
    pub ungrouped: bool,
}

/// The groups made so far.
struct GroupList {
    groups: Vec<Vec<usize>>,
    /// For each event, the groups that hold it.
    groups_by_event: Vec<Vec<usize>>,
}

/// Gives each set a group. `is_topdown` marks `slots` and the events that must follow it.
///
/// With `share`, a set reuses the group of a larger one that holds all of its events.
pub(super) fn group(sets: &[EventSet], is_topdown: &[bool], share: bool) -> Packing {
    let mut largest_first: Vec<usize> = (0..sets.len()).collect();
    largest_first.sort_by_key(|&set| Reverse(sets[set].events.len()));

    let mut list = GroupList {
        groups: Vec::new(),
        groups_by_event: vec![Vec::new(); is_topdown.len()],
    };
    let mut sources = vec![Vec::new(); sets.len()];
    for index in largest_first {
        let EventSet { events, ungrouped } = &sets[index];
        let is_grouped = |event: usize| !ungrouped || is_topdown[event];

        let mut own_groups = vec![0; events.len()];
        let mut grouped = Vec::new();
        for (position, &event) in events.iter().enumerate() {
            if is_grouped(event) {
                grouped.push(event);
            } else {
                own_groups[position] = list.group_for(&[event], share);
            }
        }

        if !grouped.is_empty() {
            let group = list.group_for(&grouped, share);
            for (position, &event) in events.iter().enumerate() {
                if is_grouped(event) {
                    own_groups[position] = group;
                }
            }
        }
        sources[index] = own_groups;
    }

    Packing {
        groups: list.groups,
        sources,
    }
}

impl GroupList {
    /// The index of a group that holds `events`: with `share` the first such, else a new one.
    fn group_for(&mut self, events: &[usize], share: bool) -> usize {
        if share && let Some(group) = self.find(events) {
            return group;
        }

        for &event in events {
            self.groups_by_event[event].push(self.groups.len());
        }
        self.groups.push(events.to_vec());
        self.groups.len() - 1
    }

    fn find(&self, events: &[usize]) -> Option<usize> {
        let groups_of = |&event: &usize| &self.groups_by_event[event];
        let candidates = events
            .iter()
            .map(groups_of)
            .min_by_key(|groups| groups.len())?;

        let holds_all = |group: &usize| {
            events
                .iter()
                .all(|event| groups_of(event).binary_search(group).is_ok())
        };
        candidates.iter().copied().find(holds_all)
    }
}
