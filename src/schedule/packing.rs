//! Groups the events of many metrics on one PMU.
//!
//! Each metric's events are divided into blocks that must stay together, `search` packs the blocks
//! into groups, and each metric is told from which group to read each of its events.

use std::cmp::Reverse;

use super::assignment::fit_together;
use super::constraint::Constraint;
use super::model::PmuModel;
use super::search::{EventBlock, block_of, pack_blocks};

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

    let (possible, impossible): (Vec<_>, Vec<_>) = without_subsets(blocks, events.len())
        .into_iter()
        .partition(|block| splitter.fits(block));
    let mut groups = pack_blocks(pmu, events, possible);
    groups.extend(impossible);
    for group in &mut groups {
        // The sort is stable, because the kernel's assignment can depend on the order of the rest.
        group.sort_by_key(|&event| (!events[event].is_slots(), !events[event].needs_slots()));
    }

    let index = SetIndex::new(&groups, events.len());
    let sources = metrics
        .iter()
        .zip(&blocks_by_metric)
        .map(|(metric, blocks)| sources(&index, metric, blocks))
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

/// Drops each block that is a subset of another, and so needs no place of its own.
fn without_subsets(mut blocks: Vec<EventBlock>, event_count: usize) -> Vec<EventBlock> {
    blocks.sort_by_key(|block| Reverse(block.len()));

    let mut kept = Vec::new();
    let mut index = SetIndex::new(&[], event_count);
    for block in blocks {
        if index.supersets(&block).next().is_none() {
            index.add(kept.len(), &block);
            kept.push(block);
        }
    }
    kept
}

/// The group from which `metric` reads each of its events. Each block is read from the group that
/// has the most of the metric, so that as many events as possible were counted at the same time.
fn sources(groups: &SetIndex, metric: &[usize], blocks: &[EventBlock]) -> Vec<usize> {
    let overlap = |group| {
        metric
            .iter()
            .filter(|&&event| groups.holds(group, event))
            .count()
    };
    let source = |event| {
        let block = blocks.iter().find(|block| block.contains(event))?;
        groups
            .supersets(block)
            .min_by_key(|&group| Reverse(overlap(group)))
    };

    metric
        .iter()
        .map(|event| source(event).expect("every event is in a block, and every block in a group"))
        .collect()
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

    /// The sets that hold every event of `block`.
    fn supersets(&self, block: &EventBlock) -> impl Iterator<Item = usize> {
        let lists = block.iter().map(|&event| &self.sets_by_event[event]);
        let shortest = lists.min_by_key(|sets| sets.len());

        let candidates = shortest.into_iter().flatten().copied();
        candidates.filter(|&set| block.iter().all(|&event| self.holds(set, event)))
    }
}
