//! What one event needs of a PMU: one of a set of counters, and perhaps a shared register.

use super::counter::{Counter, CounterSet};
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

/// An event's `config`, and how the driver reads it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventCode {
    /// The PMU's own encoding.
    Native(u64),
    /// A `PERF_COUNT_HW_*` number, which the driver translates.
    Generic(u64),
    /// A `PERF_TYPE_HW_CACHE` event, which the driver translates.
    Cache,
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
}

impl Constraint {
    /// The constraint of an event that needs one of `counters` and nothing else.
    pub(super) fn one_of(counters: CounterSet) -> Self {
        Self {
            counters,
            paired: false,
            register: None,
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
    pub value: u64,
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
    OpcodeFilter,
}

impl SharedRegister {
    /// How many different values can be in use at once. `intel_alt_er` moves an event to another
    /// copy of its register if the first is taken.
    pub fn copies(self) -> usize {
        match self {
            Self::OffModule => 4,
            Self::Offcore => 2,
            Self::LoadLatency | Self::Frontend | Self::OpcodeFilter => 1,
        }
    }

    /// The register's name in messages.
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
