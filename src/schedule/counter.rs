//! Hardware counters, and sets of them as bit masks.

use std::fmt;
use std::ops::{BitAnd, BitOr};

/// The most general counters that a [`CounterSet`] can hold.
pub(super) const MAX_GENERAL: u8 = FIRST_FIXED;

/// The kernel's `INTEL_PMC_IDX_FIXED`.
const FIRST_FIXED: u8 = 32;

/// The kernel's `INTEL_PMC_IDX_METRIC_BASE`.
const FIRST_TOPDOWN: u8 = 48;

/// One hardware counter of a PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// A programmable counter.
    General(u8),
    /// A counter that is wired to one event.
    Fixed(u8),
    /// A field of Intel's `PERF_METRICS` register, which divides up `slots`.
    Topdown(u8),
}

impl Counter {
    /// The counter of Intel's `slots` event (`INTEL_PMC_IDX_FIXED_SLOTS`).
    pub(super) const SLOTS: Self = Self::Fixed(3);
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::General(number) => f.pad(&format!("general {number}")),
            Self::Fixed(number) => f.pad(&format!("fixed {number}")),
            Self::Topdown(_) => f.pad("topdown"),
        }
    }
}

/// A set of counters, laid out like `idxmsk` in the kernel's `struct event_constraint`: the general
/// counters, then the fixed ones, then the topdown fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct CounterSet(u64);

impl CounterSet {
    /// The most counters that a set can hold.
    pub const CAPACITY: usize = u64::BITS as usize;

    /// The general counters whose bits are set in `mask`.
    pub fn general(mask: u32) -> Self {
        Self(mask.into())
    }

    /// General counters 0 to `count - 1`.
    pub fn first_general(count: u8) -> Self {
        Self((1 << count) - 1)
    }

    /// The number of counters in the set, which the kernel calls its weight.
    pub fn len(self) -> u8 {
        self.0.count_ones() as u8
    }

    /// Whether the set has no counter.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The counters that are not in `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the set has every counter of `other`.
    pub fn contains(self, other: Self) -> bool {
        other.without(self).is_empty()
    }

    /// The general counters of the set.
    pub fn only_general(self) -> Self {
        self & Self::general(u32::MAX)
    }

    /// The even general counters whose next counter is in the set too.
    pub fn pair_starts(self) -> Self {
        Self(self.0 & (self.0 >> 1) & 0x5555_5555)
    }

    /// The set, and the counter after each of its general ones.
    pub fn with_next_counters(self) -> Self {
        self | Self(self.only_general().0 << 1)
    }

    /// The counter that `__perf_sched_find_counter` takes: a fixed one if the set has any, else the
    /// lowest general one.
    pub fn preferred(self) -> Option<Counter> {
        let fixed = self.without(self.only_general());
        fixed.iter().next().or_else(|| self.iter().next())
    }

    /// The counters, from the lowest bit up.
    pub fn iter(self) -> impl Iterator<Item = Counter> {
        let mut remaining = self.0;
        std::iter::from_fn(move || {
            let bit = remaining.trailing_zeros() as u8;
            remaining &= remaining.checked_sub(1)?;

            Some(match bit {
                ..FIRST_FIXED => Counter::General(bit),
                FIRST_FIXED..FIRST_TOPDOWN => Counter::Fixed(bit - FIRST_FIXED),
                FIRST_TOPDOWN.. => Counter::Topdown(bit - FIRST_TOPDOWN),
            })
        })
    }
}

impl From<Counter> for CounterSet {
    fn from(counter: Counter) -> Self {
        Self(match counter {
            Counter::General(number) => 1 << number,
            Counter::Fixed(number) => 1 << (FIRST_FIXED + number),
            Counter::Topdown(number) => 1 << (FIRST_TOPDOWN + number),
        })
    }
}

impl BitOr for CounterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for CounterSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
