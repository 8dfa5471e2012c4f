//! What one event needs of a PMU: one of a set of counters, and perhaps a shared register.

use super::counter::{Counter, CounterSet, MAX_GENERAL};
use crate::tables::AllowedCounters;

/// What is known of one event.
#[derive(Clone, Copy, Debug)]
pub struct EventFacts {
    /// The event's `type` and `config`.
    pub code: EventCode,
    /// The event's `config1`, which holds the value for a shared register.
    pub config1: u64,
    /// The counters that its table entry lists; `None` for raw events and sysfs aliases.
    pub allowed: Option<AllowedCounters>,
    /// The address of the shared register that its table entry names.
    pub shared_register: Option<u32>,
}

impl EventFacts {
    /// The general counters that the event's table entry allows: all of them if it lists none.
    pub(super) fn listed_counters(&self) -> CounterSet {
        match self.allowed {
            Some(AllowedCounters::General { mask, .. }) => CounterSet::general(mask),
            _ => CounterSet::general(u32::MAX),
        }
    }
}

/// An event's `config`, and how the driver reads it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventCode {
    /// The PMU's own encoding.
    Native(u64),
    /// A `PERF_COUNT_HW_*` number, which the driver translates.
    Generic(u64),
    /// A `PERF_TYPE_HW_CACHE` event, which the driver translates.
    Cache(u64),
}

/// Where an event can be counted, like the kernel's `struct event_constraint`.
///
/// It is valid only for the PMU whose model gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    pub(super) counters: CounterSet,
    /// On a general counter, the event takes the next one as well (`PERF_X86_EVENT_PAIR`).
    pub(super) paired: bool,
    pub(super) register: Option<RegisterValue>,
    /// The most general counters that can be in use while the event counts. The driver does not
    /// check this when it opens a group.
    pub(super) max_general: u8,
}

/// Gives every one of `constraints` the lowest limit on general counters among them and `others`.
///
/// The limit holds for both threads of a core while either counts an event that has it
/// (`exclusive_present` in `x86_schedule_events`). The threads rotate their groups separately, so a
/// larger group could find the sibling in the way at every turn.
pub fn share_smt_limit(constraints: &mut [Constraint], others: &[Constraint]) {
    let limit = max_general(constraints).min(max_general(others));
    for constraint in constraints {
        constraint.max_general = limit;
    }
}

/// The most general counters that can be in use while all of `events` count.
pub(super) fn max_general(events: &[Constraint]) -> u8 {
    let limits = events.iter().map(|event| event.max_general);
    limits.min().unwrap_or(MAX_GENERAL)
}

impl Constraint {
    /// The constraint of an event that needs one of `counters` and nothing else.
    pub(super) fn one_of(counters: CounterSet) -> Self {
        Self {
            counters,
            paired: false,
            register: None,
            max_general: MAX_GENERAL,
        }
    }

    /// The constraint of an event that needs an even one of `counters` and the one after it.
    pub(super) fn pair_among(counters: CounterSet) -> Self {
        Self {
            paired: true,
            ..Self::one_of(counters.pair_starts())
        }
    }

    /// Whether this is a topdown event, which only a group led by `slots` can hold.
    pub(super) fn needs_slots(&self) -> bool {
        matches!(self.counters.preferred(), Some(Counter::Topdown(_)))
    }

    /// Whether this is Intel's `slots` event.
    pub(super) fn is_slots(&self) -> bool {
        self.counters == Counter::SLOTS.into()
    }

    /// Every counter that the event might occupy.
    pub(super) fn possible_counters(&self) -> CounterSet {
        if self.paired {
            self.counters.with_next_counters()
        } else {
            self.counters
        }
    }
}

/// The value that an event needs in a shared register. Events that need the same value share one
/// register (`__intel_shared_reg_get_constraints`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct RegisterValue {
    pub register: SharedRegister,
    /// The bits of the register that matter to the event.
    pub fields: u64,
    pub value: u64,
}

impl RegisterValue {
    /// A value for the whole of `register`.
    pub fn new(register: SharedRegister, value: u64) -> Self {
        Self {
            register,
            fields: u64::MAX,
            value,
        }
    }

    /// A value for some `fields` of an uncore box's filter.
    pub fn filter(fields: u64, value: u64) -> Self {
        Self {
            register: SharedRegister::BoxFilter,
            fields,
            value: value & fields,
        }
    }

    /// Whether the two cannot share one copy of a register. Each field of a filter is shared by
    /// itself (`__snbep_cbox_get_constraint`).
    pub fn conflicts_with(self, other: Self) -> bool {
        self.register == other.register
            && (self.value ^ other.value) & self.fields & other.fields != 0
    }
}

/// A register beside the counters that refines what an event counts (`struct extra_reg`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum SharedRegister {
    /// `MSR_OFFCORE_RSP_0` and `_1`.
    Offcore,
    /// `MSR_OMR_0` to `_3`.
    OffModule,
    /// `MSR_PEBS_LD_LAT_THRESHOLD`.
    LoadLatency,
    /// `MSR_PEBS_FRONTEND`.
    Frontend,
    /// The filter of an uncore box.
    BoxFilter,
}

impl SharedRegister {
    /// How many different values can be in use at once. `intel_alt_er` moves an event to another
    /// copy of its register if the first is taken.
    pub fn copies(self) -> usize {
        match self {
            Self::OffModule => 4,
            Self::Offcore => 2,
            Self::LoadLatency | Self::Frontend | Self::BoxFilter => 1,
        }
    }

    /// The register's name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Offcore => "offcore response",
            Self::OffModule => "off-module response",
            Self::LoadLatency => "load latency",
            Self::Frontend => "frontend",
            Self::BoxFilter => "filter",
        }
    }
}
