//! Measures how much of a PMU's counters a set of events uses, without assigning them.
//!
//! A limit is a set of counters, and an event counts against it if it can use no counter outside it.
//! The sums for each limit reject most overfull groups cheaply, rank events by how hard they are to
//! place, and give a lower bound for the number of groups.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use super::constraint::{Constraint, SharedRegister};
use super::counter::CounterSet;
use super::model::PmuModel;

/// Real PMUs have about half as many. Leaving a limit out only makes the sums reject less.
const MAX_LIMITS: usize = 16;

/// The weight of an event that fills one limit alone. Every capacity up to 10 divides it.
const FULL_WEIGHT: u32 = 5040;

/// The number of counters used within each limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CounterLoad([u8; MAX_LIMITS]);

impl CounterLoad {
    /// Whether no limit is exceeded.
    pub fn is_within(self, capacity: Self) -> bool {
        // Without an early exit this compiles to one vector instruction.
        let mut within = true;
        for (used, available) in self.0.into_iter().zip(capacity.0) {
            within &= used <= available;
        }
        within
    }
}

impl AddAssign for CounterLoad {
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|limit| self.0[limit].saturating_add(other.0[limit]));
    }
}

/// The limits that matter for one PMU and one list of events.
pub(super) struct CounterLimits {
    sets: Vec<CounterSet>,
    /// The counters within each limit that the NMI watchdog leaves free.
    pub capacity: CounterLoad,
}

impl CounterLimits {
    /// Makes a limit of each distinct set of counters that `events` can use, and of their union.
    pub fn new(pmu: &PmuModel, events: &[Constraint]) -> Self {
        // An event that has only its own fixed counter competes with no other.
        let mut distinct: BTreeSet<CounterSet> = events
            .iter()
            .map(Constraint::possible_counters)
            .filter(|counters| !counters.only_general().is_empty())
            .collect();
        let union = distinct
            .iter()
            .fold(pmu.all_general(), |union, &set| union | set);
        distinct.remove(&union);

        let mut limits = Self {
            sets: [union]
                .into_iter()
                .chain(distinct)
                .take(MAX_LIMITS)
                .collect(),
            capacity: CounterLoad::default(),
        };
        let held = pmu
            .watchdog()
            .map(|watchdog| limits.load(&watchdog))
            .unwrap_or_default();
        let max_general = events.iter().map(|event| event.max_general).max();
        for (limit, set) in limits.sets.iter().enumerate() {
            let unusable = set
                .only_general()
                .len()
                .saturating_sub(max_general.unwrap_or(u8::MAX));
            limits.capacity.0[limit] = (set.len() - unusable).saturating_sub(held.0[limit]);
        }
        limits
    }

    /// The least that `event` uses, whichever counter it gets.
    pub fn load(&self, event: &Constraint) -> CounterLoad {
        let counters = event.possible_counters();
        let always_paired = event.paired && counters == counters.only_general();

        let mut load = CounterLoad::default();
        for (used, set) in load.0.iter_mut().zip(&self.sets) {
            if set.contains(counters) {
                *used = if always_paired { 2 } else { 1 };
            }
        }
        load
    }

    /// The sum of the shares that `event` takes of each limit and of its shared register.
    ///
    /// It is never zero, so that a group which has the event already is the cheaper place for it.
    pub fn weight(&self, event: &Constraint) -> u32 {
        let mut weight = 0;
        for (used, capacity) in self.load(event).0.into_iter().zip(self.capacity.0) {
            weight += u32::from(used) * FULL_WEIGHT / u32::from(capacity.max(1));
        }
        if let Some(value) = event.register {
            weight += FULL_WEIGHT / value.register.copies() as u32;
        }
        weight.max(1)
    }

    /// A lower bound for the number of groups that `events` need.
    pub fn min_groups<'a>(&self, events: impl Iterator<Item = &'a Constraint>) -> usize {
        let mut totals = [0_usize; MAX_LIMITS];
        let mut values: BTreeMap<(SharedRegister, u64), BTreeSet<u64>> = BTreeMap::new();
        for event in events {
            for (total, used) in totals.iter_mut().zip(self.load(event).0) {
                *total += usize::from(used);
            }
            if let Some(value) = event.register {
                values
                    .entry((value.register, value.fields))
                    .or_default()
                    .insert(value.value);
            }
        }

        let mut bound = 1;
        for (total, capacity) in totals.into_iter().zip(self.capacity.0) {
            bound = bound.max(total.div_ceil(capacity.max(1).into()));
        }
        for ((register, _), values) in values {
            bound = bound.max(values.len().div_ceil(register.copies()));
        }
        bound
    }
}
