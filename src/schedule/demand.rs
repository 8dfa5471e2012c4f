//! What one event asks of a PMU: one of a set of counters, and perhaps a shared register.

use std::fmt;
use std::ops::{BitAnd, BitOr};

use crate::tables::AllowedCounters;

/// What is known of one event.
#[derive(Clone, Copy, Debug)]
pub struct EventFacts {
    pub code: Code,
    pub config1: u64,
    /// `None` for raw events and sysfs aliases.
    pub allowed: Option<AllowedCounters>,
    /// The register's address, where a table gives it.
    pub shared_register: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    /// The PMU's own `config`.
    Native(u64),
    /// A `PERF_COUNT_HW_*` number, which the driver translates.
    Generic(u64),
    /// A legacy cache event, which the driver translates.
    Cache,
}

/// Valid only for the [`Hardware`](super::Hardware) that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    pub(super) counters: CounterSet,
    /// On a general counter, the event takes the next one as well.
    pub(super) paired: bool,
    pub(super) setting: Option<Setting>,
}

impl Constraint {
    pub(super) fn one_of(counters: CounterSet) -> Self {
        Self {
            counters,
            paired: false,
            setting: None,
        }
    }

    /// Whether this is a topdown metric event, which only a group led by `slots` can hold.
    pub fn needs_slots(&self) -> bool {
        matches!(self.counters.preferred(), Some(Counter::Topdown(_)))
    }

    pub fn is_slots(&self) -> bool {
        self.counters == Counter::SLOTS.into()
    }

    /// Every counter that the event might occupy.
    pub(super) fn reach(&self) -> CounterSet {
        if self.paired {
            self.counters.with_partners()
        } else {
            self.counters
        }
    }
}

/// A value in a shared register. Events that want the same value share one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Setting {
    pub register: Register,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Register {
    Offcore,
    OffModule,
    LoadLatency,
    Frontend,
    OpcodeFilter,
}

impl Register {
    /// How many different values can be in use at once.
    pub fn copies(self) -> usize {
        match self {
            Self::OffModule => 4,
            Self::Offcore => 2,
            Self::LoadLatency | Self::Frontend | Self::OpcodeFilter => 1,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Offcore => "offcore response",
            Self::OffModule => "off-module response",
            Self::LoadLatency => "load latency",
            Self::Frontend => "frontend",
            Self::OpcodeFilter => "opcode filter",
        }
    }
}

/// Where an event is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    General(u8),
    Fixed(u8),
    /// One field of the register that divides up `slots`.
    Topdown(u8),
}

impl Counter {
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

/// One bit for each counter: the general ones, then the fixed ones, then the topdown fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct CounterSet(u64);

pub(super) const MAX_GENERAL: u8 = FIRST_FIXED;
const FIRST_FIXED: u8 = 32;
const FIRST_TOPDOWN: u8 = 48;

impl CounterSet {
    pub const CAPACITY: usize = u64::BITS as usize;

    pub fn general(mask: u32) -> Self {
        Self(mask.into())
    }

    pub fn first_general(count: u8) -> Self {
        Self((1 << count) - 1)
    }

    pub fn len(self) -> u8 {
        self.0.count_ones() as u8
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn contains(self, other: Self) -> bool {
        other.without(self).0 == 0
    }

    pub fn only_general(self) -> Self {
        self & Self::general(u32::MAX)
    }

    /// The even general counters whose next counter is in the set too.
    pub fn pair_starts(self) -> Self {
        Self(self.0 & (self.0 >> 1) & 0x5555_5555)
    }

    /// The set, and the counter after each of its general ones.
    pub fn with_partners(self) -> Self {
        self | Self(self.only_general().0 << 1)
    }

    /// The kernel's choice: a special counter if there is one, else the lowest general one.
    pub fn preferred(self) -> Option<Counter> {
        self.without(self.only_general())
            .iter()
            .next()
            .or_else(|| self.iter().next())
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let bit = left.trailing_zeros() as u8;
            left &= left.checked_sub(1)?;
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
