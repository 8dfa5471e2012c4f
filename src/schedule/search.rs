//! Packs pieces into few groups: heaviest first, each where it adds the least weight.
//!
//! While the result is above the lower bound, the pass is repeated with the weights shaken, for a
//! fixed amount of work and from a fixed seed.

use std::cmp::Reverse;

use super::demand::Constraint;
use super::hardware::Hardware;
use super::load::{Limits, Load};
use super::placement::fit;

/// Events for one group, as rising indexes.
pub(super) type Piece = Vec<usize>;

pub(super) fn piece(events: impl Iterator<Item = usize>) -> Piece {
    let mut piece: Piece = events.collect();
    piece.sort_unstable();
    piece.dedup();
    piece
}

const MAX_RETRIES: usize = 64;
/// How often all retries together may try a piece against a group: a few milliseconds.
const RETRY_BUDGET: usize = 150_000;

/// A pass tries every piece against every group. Packing no more than this many together keeps the
/// time linear; all the metrics of a large server make about 300.
const BATCH: usize = 512;

/// Each of `pieces` must fit by itself.
pub(super) fn fewest_groups(
    hardware: &Hardware,
    events: &[Constraint],
    mut pieces: Vec<Piece>,
) -> Vec<Vec<usize>> {
    let limits = Limits::of(hardware, events);
    let costs = events
        .iter()
        .map(|event| Cost {
            load: limits.load(event),
            weight: limits.weight(event),
        })
        .collect();
    let packer = Packer {
        events,
        costs,
        limits,
        watchdog: hardware.watchdog(),
    };
    // Events are numbered as they were first needed, so this puts related pieces in one batch.
    pieces.sort_by_key(|piece| piece.last().copied());
    pieces
        .chunks(BATCH)
        .flat_map(|batch| packer.search(batch))
        .map(|group| group.members)
        .collect()
}

fn affordable_retries(pieces: usize, groups: usize) -> usize {
    (RETRY_BUDGET / (pieces * groups)).min(MAX_RETRIES)
}

#[derive(Clone, Copy, Default)]
struct Cost {
    load: Load,
    weight: u32,
}

struct Packer<'a> {
    events: &'a [Constraint],
    costs: Vec<Cost>,
    limits: Limits,
    watchdog: Option<Constraint>,
}

struct Group {
    members: Vec<usize>,
    /// For each event, whether it is a member.
    holds: Vec<bool>,
    load: Load,
}

impl Group {
    fn missing(&self, piece: &Piece) -> impl Iterator<Item = usize> {
        piece.iter().copied().filter(|&event| !self.holds[event])
    }
}

impl Packer<'_> {
    fn search(&self, pieces: &[Piece]) -> Vec<Group> {
        let distinct = piece(pieces.iter().flatten().copied());
        let bound = self
            .limits
            .fewest_groups(distinct.into_iter().map(|event| &self.events[event]));
        let mut best = self.pass(pieces, || 1);
        let mut jitter = Jitter::default();
        for _ in 0..affordable_retries(pieces.len(), best.len()) {
            if best.len() <= bound {
                break;
            }
            let groups = self.pass(pieces, || jitter.percent());
            if groups.len() < best.len() {
                best = groups;
            }
        }
        best
    }

    fn pass(&self, pieces: &[Piece], mut factor: impl FnMut() -> u64) -> Vec<Group> {
        let mut order: Vec<&Piece> = pieces.iter().collect();
        order.sort_by_cached_key(|piece| {
            Reverse(u64::from(self.cost(piece.iter().copied()).weight) * factor())
        });
        self.fill(&order)
    }

    fn fill(&self, pieces: &[&Piece]) -> Vec<Group> {
        let mut groups = Vec::new();
        let mut trial = Vec::new();
        for &piece in pieces {
            let index = self
                .cheapest(&groups, piece, &mut trial)
                .unwrap_or_else(|| {
                    groups.push(Group {
                        members: Vec::new(),
                        holds: vec![false; self.events.len()],
                        load: Load::default(),
                    });
                    groups.len() - 1
                });
            let group = &mut groups[index];
            for &event in piece {
                if !std::mem::replace(&mut group.holds[event], true) {
                    group.members.push(event);
                    group.load += self.costs[event].load;
                }
            }
        }
        groups
    }

    /// The first of the groups that can take the piece for the least added weight.
    fn cheapest(
        &self,
        groups: &[Group],
        piece: &Piece,
        trial: &mut Vec<Constraint>,
    ) -> Option<usize> {
        let mut cheapest = None;
        let mut least = u32::MAX;
        for (index, group) in groups.iter().enumerate() {
            let Cost { mut load, weight } = self.cost(group.missing(piece));
            load += group.load;
            if weight >= least || !load.within(self.limits.capacity) {
                continue;
            }
            trial.clear();
            trial.extend(self.watchdog);
            trial.extend(
                group
                    .members
                    .iter()
                    .copied()
                    .chain(group.missing(piece))
                    .map(|event| self.events[event]),
            );
            if fit(trial) {
                (cheapest, least) = (Some(index), weight);
            }
        }
        cheapest
    }

    fn cost(&self, events: impl Iterator<Item = usize>) -> Cost {
        let mut total = Cost::default();
        for event in events {
            total.load += self.costs[event].load;
            total.weight += self.costs[event].weight;
        }
        total
    }
}

/// A linear congruential sequence. It is spelled out because a library's generator may change
/// between versions, and every plan would change with it.
#[derive(Default)]
struct Jitter(u64);

impl Jitter {
    /// From 60 to 140.
    fn percent(&mut self) -> u64 {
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
        let retries = [(6, 3), (300, 50), (512, 512)]
            .map(|(pieces, groups)| affordable_retries(pieces, groups));
        assert_eq!(retries, [MAX_RETRIES, 10, 0]);
    }

    #[test]
    fn the_jitter_covers_its_range() {
        let mut jitter = Jitter::default();
        let percents = Vec::from_iter((0..2000).map(|_| jitter.percent()));

        assert_eq!(
            (percents.iter().min(), percents.iter().max()),
            (Some(&60), Some(&140))
        );
    }
}
