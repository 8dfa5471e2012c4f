//! How much of a PMU's scarce parts events use up.
//!
//! A limit is a set of counters together with the events that cannot go outside it. Sums over limits
//! reject most groups without placing them, rank events by scarcity, and bound the number of groups.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use super::demand::{Constraint, CounterSet, Register};
use super::hardware::Hardware;

/// Real PMUs have about half as many. Leaving one out only weakens the sums.
const MAX_LIMITS: usize = 16;

/// Counters used within each limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Load([u8; MAX_LIMITS]);

impl Load {
    pub fn within(self, capacity: Self) -> bool {
        // Without an early exit this is one vector instruction.
        self.0
            .iter()
            .zip(capacity.0)
            .fold(true, |within, (&used, room)| within & (used <= room))
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|limit| self.0[limit].saturating_add(other.0[limit]));
    }
}

/// The weight of an event that fills one limit alone. Small capacities all divide it.
const FULL: u32 = 5040;

pub(super) struct Limits {
    sets: Vec<CounterSet>,
    /// What the watchdog leaves.
    pub capacity: Load,
}

impl Limits {
    pub fn of(hardware: &Hardware, events: &[Constraint]) -> Self {
        // An event tied to one special counter has no rival for it, so every group can have it free.
        let reaches: BTreeSet<CounterSet> = events
            .iter()
            .map(Constraint::reach)
            .filter(|reach| reach.only_general().len() > 0)
            .collect();
        let everything = reaches
            .iter()
            .fold(hardware.all_general(), |all, &reach| all | reach);
        let mut sets = vec![everything];
        sets.extend(
            reaches
                .into_iter()
                .filter(|&reach| reach != everything)
                .take(MAX_LIMITS - 1),
        );
        let mut limits = Self {
            sets,
            capacity: Load::default(),
        };
        let held = hardware
            .watchdog()
            .map(|watchdog| limits.load(&watchdog))
            .unwrap_or_default();
        for (limit, set) in limits.sets.iter().enumerate() {
            limits.capacity.0[limit] = set.len().saturating_sub(held.0[limit]);
        }
        limits
    }

    /// The least that the event uses, wherever it is placed.
    pub fn load(&self, event: &Constraint) -> Load {
        let reach = event.reach();
        let width = if event.paired && reach == reach.only_general() {
            2
        } else {
            1
        };
        let mut load = Load::default();
        for (used, set) in load.0.iter_mut().zip(&self.sets) {
            if set.contains(reach) {
                *used = width;
            }
        }
        load
    }

    /// The shares that the event takes of each limit and of its register, added up. Never zero, so
    /// that a group which has the event already is always the cheaper place for it.
    pub fn weight(&self, event: &Constraint) -> u32 {
        let shares = self
            .against_capacity(self.load(event))
            .map(|(used, room)| used * FULL / room);
        let register = event
            .setting
            .map_or(0, |setting| FULL / setting.register.copies() as u32);
        (shares.sum::<u32>() + register).max(1)
    }

    /// No plan for these events has fewer groups.
    pub fn fewest_groups<'a>(&self, events: impl Iterator<Item = &'a Constraint>) -> usize {
        let mut totals = [0_usize; MAX_LIMITS];
        let mut values: BTreeMap<Register, BTreeSet<u64>> = BTreeMap::new();
        for event in events {
            for (total, used) in totals.iter_mut().zip(self.load(event).0) {
                *total += usize::from(used);
            }
            if let Some(setting) = event.setting {
                values
                    .entry(setting.register)
                    .or_default()
                    .insert(setting.value);
            }
        }
        let by_counters = totals
            .iter()
            .zip(self.capacity.0)
            .map(|(total, room)| total.div_ceil(room.max(1).into()));
        let by_registers = values
            .iter()
            .map(|(register, values)| values.len().div_ceil(register.copies()));
        by_counters.chain(by_registers).fold(1, usize::max)
    }

    fn against_capacity(&self, load: Load) -> impl Iterator<Item = (u32, u32)> {
        load.0
            .into_iter()
            .zip(self.capacity.0)
            .map(|(used, room)| (used.into(), room.max(1).into()))
    }
}
