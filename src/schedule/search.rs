//! Packs blocks of events into few groups: a bin-packing search.
//!
//! A greedy pass takes the heaviest block first, and puts each where it adds the least weight. While
//! the result is above the lower bound, the pass is repeated with randomly scaled weights, for a
//! fixed amount of work and from a fixed seed.

use std::cmp::Reverse;

use super::assignment::fit_together;
use super::constraint::Constraint;
use super::load::{CounterLimits, CounterLoad};
use super::model::PmuModel;

const MAX_RETRIES: usize = 64;

/// How often all retries together may try a block against a group: a few milliseconds of work.
const RETRY_BUDGET: usize = 150_000;

/// A pass tries every block against every group, so packing no more than this many together keeps
/// the time linear. All the metrics of a large server make about 300.
const MAX_BLOCKS_PER_SEARCH: usize = 512;

/// Events that must be in one group, as indexes in rising order.
pub(super) type EventBlock = Vec<usize>;

/// The block of `events`, which may repeat.
pub(super) fn block_of(events: impl Iterator<Item = usize>) -> EventBlock {
    let mut block: EventBlock = events.collect();
    block.sort_unstable();
    block.dedup();
    block
}

/// A group, and the blocks that were packed into it.
pub(super) struct PackedGroup {
    pub members: Vec<usize>,
    pub blocks: Vec<EventBlock>,
}

/// Packs `blocks`, each of which must fit by itself.
pub(super) fn pack_blocks(
    pmu: &PmuModel,
    events: &[Constraint],
    mut blocks: Vec<EventBlock>,
) -> Vec<PackedGroup> {
    let limits = CounterLimits::new(pmu, events);

    // Events are numbered as they were first needed, so this puts related blocks in one search.
    blocks.sort_by_key(|block| block.last().copied());
    let mut groups = Vec::new();
    for blocks in blocks.chunks_mut(MAX_BLOCKS_PER_SEARCH) {
        // A bin has a flag for each event, so a search numbers its own events from 0.
        let used = block_of(blocks.iter().flatten().copied());
        for event in blocks.iter_mut().flatten() {
            *event = used.partition_point(|&other| other < *event);
        }

        let packer = Packer::new(
            pmu,
            &limits,
            used.iter().map(|&event| events[event]).collect(),
        );
        let renumbered = |events: &Vec<usize>| events.iter().map(|&event| used[event]).collect();
        for bin in packer.search(blocks) {
            groups.push(PackedGroup {
                members: renumbered(&bin.members),
                blocks: bin
                    .blocks
                    .iter()
                    .map(|&index| renumbered(&blocks[index]))
                    .collect(),
            });
        }
    }
    groups
}

fn retry_count(blocks: usize, groups: usize) -> usize {
    (RETRY_BUDGET / (blocks * groups)).min(MAX_RETRIES)
}

/// What one event, or several, take of a group.
#[derive(Clone, Copy, Default)]
struct EventCost {
    load: CounterLoad,
    weight: u32,
}

/// A group that is being filled.
struct Bin {
    members: Vec<usize>,
    /// For each event, whether it is a member.
    holds: Vec<bool>,
    /// The indexes of the blocks that were put in.
    blocks: Vec<usize>,
    load: CounterLoad,
}

impl Bin {
    /// The events of `block` that are not members yet.
    fn missing(&self, block: &EventBlock) -> impl Iterator<Item = usize> {
        block.iter().copied().filter(|&event| !self.holds[event])
    }
}

/// The events of one search.
struct Packer<'a> {
    events: Vec<Constraint>,
    costs: Vec<EventCost>,
    limits: &'a CounterLimits,
    watchdog: Option<Constraint>,
}

impl<'a> Packer<'a> {
    fn new(pmu: &PmuModel, limits: &'a CounterLimits, events: Vec<Constraint>) -> Self {
        let cost_of = |event| EventCost {
            load: limits.load(event),
            weight: limits.weight(event),
        };
        Self {
            costs: events.iter().map(cost_of).collect(),
            events,
            limits,
            watchdog: pmu.watchdog(),
        }
    }

    fn search(&self, blocks: &[EventBlock]) -> Vec<Bin> {
        let bound = self.limits.min_groups(self.events.iter());

        let mut best = self.greedy_pass(blocks, || 1);
        let mut jitter = Jitter::default();
        for _ in 0..retry_count(blocks.len(), best.len()) {
            if best.len() <= bound {
                break;
            }
            let bins = self.greedy_pass(blocks, || jitter.next_percent());
            if bins.len() < best.len() {
                best = bins;
            }
        }
        best
    }

    /// Packs the blocks in the order of their weights, each multiplied by the next `factor`.
    fn greedy_pass(&self, blocks: &[EventBlock], mut factor: impl FnMut() -> u64) -> Vec<Bin> {
        let mut heaviest_first: Vec<_> = blocks.iter().enumerate().collect();
        heaviest_first.sort_by_cached_key(|(_, block)| {
            Reverse(u64::from(self.cost(block.iter().copied()).weight) * factor())
        });

        let mut bins = Vec::new();
        let mut scratch = Vec::new();
        for (number, block) in heaviest_first {
            let index = self
                .cheapest_bin(&bins, block, &mut scratch)
                .unwrap_or(bins.len());
            if index == bins.len() {
                bins.push(Bin {
                    members: Vec::new(),
                    holds: vec![false; self.events.len()],
                    blocks: Vec::new(),
                    load: CounterLoad::default(),
                });
            }

            let bin = &mut bins[index];
            bin.blocks.push(number);
            for &event in block {
                if !bin.holds[event] {
                    bin.holds[event] = true;
                    bin.members.push(event);
                    bin.load += self.costs[event].load;
                }
            }
        }
        bins
    }

    /// The first of the bins that can take `block` for the least added weight.
    fn cheapest_bin(
        &self,
        bins: &[Bin],
        block: &EventBlock,
        scratch: &mut Vec<Constraint>,
    ) -> Option<usize> {
        let mut cheapest = None;
        let mut least_weight = u32::MAX;

        for (index, bin) in bins.iter().enumerate() {
            let EventCost { mut load, weight } = self.cost(bin.missing(block));
            load += bin.load;
            if weight >= least_weight || !load.is_within(self.limits.capacity) {
                continue;
            }

            let members = bin.members.iter().copied().chain(bin.missing(block));
            scratch.clear();
            scratch.extend(self.watchdog);
            scratch.extend(members.map(|event| self.events[event]));
            if fit_together(scratch) {
                cheapest = Some(index);
                least_weight = weight;
            }
        }
        cheapest
    }

    fn cost(&self, events: impl Iterator<Item = usize>) -> EventCost {
        let mut total = EventCost::default();
        for event in events {
            total.load += self.costs[event].load;
            total.weight += self.costs[event].weight;
        }
        total
    }
}

/// A linear congruential generator. A library's generator may change between versions, and every
/// plan would change with it.
#[derive(Default)]
struct Jitter(u64);

impl Jitter {
    /// The next number, from 60 to 140.
    fn next_percent(&mut self) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        60 + (self.0 >> 32) % 81
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_problem_gets_fewer_retries() {
        assert_eq!(retry_count(6, 3), MAX_RETRIES);
        assert_eq!(retry_count(300, 50), 10);
        assert_eq!(retry_count(512, 512), 0);
    }

    #[test]
    fn the_jitter_covers_its_range() {
        let mut jitter = Jitter::default();
        let percents: Vec<u64> = (0..2000).map(|_| jitter.next_percent()).collect();

        assert_eq!(percents.iter().min(), Some(&60));
        assert_eq!(percents.iter().max(), Some(&140));
    }
}
