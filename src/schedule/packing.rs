//! Groups the events of many metrics on one PMU.
//!
//! Each metric's events are divided into blocks that must stay together, `search` packs the blocks
//! into groups, and each metric is told from which group to read each of its events.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::assignment::fit_together;
use super::constraint::Constraint;
use super::model::PmuModel;
use super::search::{EventBlock, PackedGroup, block_of, pack_blocks};

/// How many blocks or groups are searched for one that holds a given block. Missing one costs at
/// worst a counter, and the limit keeps the time linear in the number of metrics.
const MAX_CANDIDATES: usize = 256;

/// What a packing aims for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The fewest groups.
    Tight,
    /// Each metric's events in one group wherever they fit, even if some are then opened twice.
    Coherent,
}

/// The groups for a list of events, and where each metric finds its events in them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The members of each group, as indexes into the events, in the order of opening.
    pub groups: Vec<Vec<usize>>,
    /// For each metric and each of its events, the index of the group to read it from.
    pub sources: Vec<Vec<usize>>,
}

/// Groups `events`. Each of `metrics` lists the events that one metric reads.
///
/// Every event is in some group, alone if it fits nowhere. A metric with topdown events should list
/// the `slots` that is to lead them. The same input always gives the same packing.
pub fn pack(
    pmu: &PmuModel,
    events: &[Constraint],
    metrics: &[Vec<usize>],
    strategy: Strategy,
) -> Packing {
    let splitter = BlockSplitter {
        watchdog: pmu.watchdog(),
        first_slots: events.iter().position(Constraint::is_slots),
        events,
        strategy,
    };
    let blocks_by_metric: Vec<_> = metrics
        .iter()
        .map(|metric| splitter.split(metric))
        .collect();

    let mut blocks = blocks_by_metric.concat();
    let in_metrics = SetIndex::new(&blocks, events.len());
    for event in 0..events.len() {
        if in_metrics.sets_by_event[event].is_empty() {
            blocks.extend(splitter.split(&[event]));
        }
    }

    let (kept, container_by_block) = without_subsets(blocks, events.len());
    let (possible, impossible): (Vec<_>, Vec<_>) =
        kept.iter().cloned().partition(|block| splitter.fits(block));
    let mut groups = Vec::new();
    let mut group_by_block = HashMap::new();
    let alone = impossible.into_iter().map(|block| PackedGroup {
        members: block.clone(),
        blocks: vec![block],
    });
    for PackedGroup { members, blocks } in
        pack_blocks(pmu, events, possible).into_iter().chain(alone)
    {
        group_by_block.extend(blocks.into_iter().map(|block| (block, groups.len())));
        groups.push(members);
    }

    for group in &mut groups {
        // The sort is stable, because the kernel's assignment can depend on the order of the rest.
        group.sort_by_key(|&event| (!events[event].is_slots(), !events[event].needs_slots()));
        if pmu.assigns_in_order() {
            group.sort_by_key(|&event| events[event].counters.len());
        }
    }

    let index = SetIndex::new(&groups, events.len());
    let home = |block: &EventBlock| group_by_block[&kept[container_by_block[block]]];
    let sources = metrics
        .iter()
        .zip(&blocks_by_metric)
        .map(|(metric, blocks)| sources(&index, metric, blocks, home))
        .collect();
    Packing { groups, sources }
}

/// Divides a metric's events into the blocks that must each stay in one group.
struct BlockSplitter<'a> {
    watchdog: Option<Constraint>,
    /// The leader for the topdown events of a metric that lists no `slots`.
    first_slots: Option<usize>,
    events: &'a [Constraint],
    strategy: Strategy,
}

impl BlockSplitter<'_> {
    fn split(&self, metric: &[usize]) -> Vec<EventBlock> {
        let (topdown, mut others): (Vec<usize>, Vec<usize>) = metric
            .iter()
            .partition(|&&event| self.events[event].needs_slots());

        let mut blocks = Vec::new();
        if !topdown.is_empty() {
            let own_slots = others
                .iter()
                .copied()
                .find(|&event| self.events[event].is_slots());
            let slots = own_slots.or(self.first_slots);
            others.retain(|&event| Some(event) != slots);

            let with_leader = |event| block_of([event].into_iter().chain(slots));
            blocks = self.join_if_fits(topdown.into_iter().map(with_leader).collect());
        }
        blocks.extend(others.into_iter().map(|event| vec![event]));

        match self.strategy {
            Strategy::Tight => blocks,
            Strategy::Coherent => self.join_if_fits(blocks),
        }
    }

    fn join_if_fits(&self, blocks: Vec<EventBlock>) -> Vec<EventBlock> {
        let joined = block_of(blocks.iter().flatten().copied());
        if !joined.is_empty() && self.fits(&joined) {
            vec![joined]
        } else {
            blocks
        }
    }

    /// Whether `block` can run as a group of its own.
    fn fits(&self, block: &EventBlock) -> bool {
        let mut running: Vec<Constraint> = self.watchdog.into_iter().collect();
        running.extend(block.iter().map(|&event| self.events[event]));

        let lacks_leader = running.iter().any(Constraint::needs_slots)
            && !running.iter().any(Constraint::is_slots);
        !lacks_leader && fit_together(&running)
    }
}

/// Drops each block that is a subset of another, and so needs no place of its own. Returns the
/// blocks that are left, and for every block the index of the one among them that contains it.
fn without_subsets(
    mut blocks: Vec<EventBlock>,
    event_count: usize,
) -> (Vec<EventBlock>, HashMap<EventBlock, usize>) {
    blocks.sort_by_key(|block| Reverse(block.len()));

    let mut kept = Vec::new();
    let mut container_by_block = HashMap::new();
    let mut index = SetIndex::new(&[], event_count);
    for block in blocks {
        if container_by_block.contains_key(&block) {
            continue;
        }

        let container = index.supersets(&block).next().unwrap_or(kept.len());
        if container == kept.len() {
            index.add(container, &block);
            kept.push(block.clone());
        }
        container_by_block.insert(block, container);
    }
    (kept, container_by_block)
}

/// The group from which `metric` reads each of its events. Each block is read from the group that
/// has the most of the metric, so that as many events as possible were counted at the same time.
/// `home` gives the group into which a block was packed.
fn sources(
    groups: &SetIndex,
    metric: &[usize],
    blocks: &[EventBlock],
    home: impl Fn(&EventBlock) -> usize,
) -> Vec<usize> {
    let mut overlaps = HashMap::new();
    let mut overlap = |group: usize| {
        let count = || {
            metric
                .iter()
                .filter(|&&event| groups.holds(group, event))
                .count()
        };
        *overlaps.entry(group).or_insert_with(count)
    };

    let mut source_by_event = HashMap::new();
    for block in blocks {
        let home = home(block);
        let candidates = groups.supersets(block).chain([home]);
        let best = candidates.min_by_key(|&group| Reverse(overlap(group)));
        for &event in block {
            source_by_event.entry(event).or_insert(best.unwrap_or(home));
        }
    }
    metric.iter().map(|event| source_by_event[event]).collect()
}

/// An index from events to the blocks or groups that hold them.
struct SetIndex {
    /// Each list is in rising order.
    sets_by_event: Vec<Vec<usize>>,
}

impl SetIndex {
    fn new(sets: &[Vec<usize>], event_count: usize) -> Self {
        let mut index = Self {
            sets_by_event: vec![Vec::new(); event_count],
        };
        for (number, set) in sets.iter().enumerate() {
            index.add(number, set);
        }
        index
    }

    fn add(&mut self, number: usize, set: &[usize]) {
        for &event in set {
            self.sets_by_event[event].push(number);
        }
    }

    fn holds(&self, set: usize, event: usize) -> bool {
        self.sets_by_event[event].binary_search(&set).is_ok()
    }

    /// Sets that hold every event of `block`.
    fn supersets(&self, block: &EventBlock) -> impl Iterator<Item = usize> {
        let lists = block.iter().map(|&event| &self.sets_by_event[event]);
        let shortest = lists.min_by_key(|sets| sets.len());

        let candidates = shortest.into_iter().flatten().copied().take(MAX_CANDIDATES);
        candidates.filter(|&set| block.iter().all(|&event| self.holds(set, event)))
    }
}
