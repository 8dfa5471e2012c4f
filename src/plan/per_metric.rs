//! perf's way of grouping, which knows nothing of counters: a weak group for each metric.

use std::cmp::Reverse;

use crate::schedule::Packing;

/// The events of one metric on one PMU.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Unit {
    pub events: Vec<usize>,
    /// Its events are opened one by one, but for those that must follow `slots`.
    pub ungrouped: bool,
}

/// `topdown` marks `slots` and the events that follow it; in a unit, `slots` comes first. With
/// `share`, the largest metrics go first, and a group that holds all of a later one's events serves it too.
pub(super) fn group(units: &[Unit], topdown: &[bool], share: bool) -> Packing {
    let mut order = Vec::from_iter(0..units.len());
    order.sort_by_key(|&unit| Reverse(units[unit].events.len()));
    let mut packing = Packing {
        groups: Vec::new(),
        sources: vec![Vec::new(); units.len()],
    };
    // For each event, the groups that hold it.
    let mut holders = vec![Vec::new(); topdown.len()];
    for index in order {
        let Unit { events, ungrouped } = &units[index];
        let (together, alone): (Vec<usize>, Vec<usize>) = events
            .iter()
            .partition(|&&event| !ungrouped || topdown[event]);
        let mut source = vec![0; events.len()];
        for wanted in alone
            .iter()
            .map(std::slice::from_ref)
            .chain([&together[..]])
            .filter(|wanted| !wanted.is_empty())
        {
            let serves = |group: &usize| {
                wanted
                    .iter()
                    .all(|event| packing.groups[*group].contains(event))
            };
            let found = holders[wanted[0]]
                .iter()
                .copied()
                .filter(|_| share)
                .find(serves);
            let group = found.unwrap_or_else(|| {
                wanted
                    .iter()
                    .for_each(|&event| holders[event].push(packing.groups.len()));
                packing.groups.push(wanted.to_vec());
                packing.groups.len() - 1
            });
            events
                .iter()
                .zip(&mut source)
                .filter(|(event, _)| wanted.contains(event))
                .for_each(|(_, source)| *source = group);
        }
        packing.sources[index] = source;
    }
    packing
}
