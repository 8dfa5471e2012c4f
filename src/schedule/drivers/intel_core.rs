//! Where Intel's core driver puts an event (arch/x86/events/intel/core.c).

use super::intel_core_tables::{self, CoreGeneration, REF_TSC_P, UNRESTRICTED};
use super::{GeneralCount, USUAL_GENERAL, rule};
use crate::schedule::constraint::{
    Constraint, EventCode, EventFacts, RegisterValue, SharedRegister,
};
use crate::schedule::counter::{Counter, CounterSet};
use crate::schedule::facts::PmuFacts;

const INSTRUCTIONS: u16 = 0x00c0;
const CYCLES: u16 = 0x003c;

/// The pseudo-encoding of reference cycles, which only fixed counter 2 takes.
const FIXED_REF_CYCLES: u64 = 0x0300;

/// `FIXED_EVENT_FLAGS`: the event, unit mask, edge, invert, counter mask and transaction bits. A
/// fixed counter has none of the last five, so it takes no event that sets one.
const FIXED_EVENT_FLAGS: u64 = 0x3_ff84_ffff;

/// `HSW_IN_TX_CHECKPOINTED`
const IN_TX_CHECKPOINTED: u64 = 1 << 33;

/// One type of Intel core.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntelCore {
    generation: &'static CoreGeneration,
    has_slots: bool,
    smt_on: bool,
    is_virtual: bool,
    /// The `config` of the generic `ref-cycles` event.
    ref_cycles: u64,
}

impl IntelCore {
    /// The rules of the core PMU `pmu` on a CPU with this family and model.
    pub(super) fn new(family: u32, model: u32, pmu: &PmuFacts) -> Self {
        let generation = intel_core_tables::generation(family, model, pmu.base_name);
        Self {
            generation: generation.unwrap_or(&UNRESTRICTED),
            has_slots: pmu.has_slots,
            smt_on: pmu.smt_on,
            is_virtual: pmu.is_virtual,
            ref_cycles: pmu.ref_cycles.unwrap_or(FIXED_REF_CYCLES),
        }
    }

    /// The number of general counters.
    pub(super) fn general_count(&self, pmu: &PmuFacts) -> GeneralCount {
        let usual = self.generation.general;

        // This holds if the firmware turned SMT off, but not if Linux or a hypervisor hides it.
        if self.generation.doubles_without_smt && !self.smt_on {
            return GeneralCount::Guessed(if self.is_virtual { usual } else { 2 * usual });
        }
        match (pmu.table_general, pmu.base_name) {
            (Some(general), _) => GeneralCount::Known(general),
            _ if usual > 0 => GeneralCount::Known(usual),
            _ if self.has_slots => GeneralCount::Guessed(8),
            (_, "cpu_atom" | "cpu_lowpower") => GeneralCount::Guessed(6),
            _ => GeneralCount::Guessed(USUAL_GENERAL),
        }
    }

    /// The constraint that `intel_get_event_constraints` gives `event`.
    pub(super) fn constraint(&self, event: &EventFacts, all: CounterSet) -> Constraint {
        let config = self.native_config(event.code);
        let counters = self.fixed_counters(config, all);
        let mut constraint = Constraint::one_of(
            counters.unwrap_or_else(|| self.general_counters(event, config, all)),
        );

        constraint.register = match event.code {
            // `x86_pmu_extra_regs` gives each of these events a value of its own.
            EventCode::Cache(id) if config == self.generation.offcore_event => {
                Some(RegisterValue::new(SharedRegister::Offcore, !id))
            }
            _ => shared_register(event, config)
                .map(|register| RegisterValue::new(register, event.config1)),
        };

        // While such an event counts, `x86_schedule_events` lets each thread use half its counters.
        if self.generation.has_ht_bug && self.smt_on && (0xd0..=0xd3).contains(&(config as u8)) {
            constraint.max_general = all.len() / 2;
        }
        constraint
    }

    /// The driver's encoding of an event. For a generic cache event it is Skylake's
    /// (`skl_hw_cache_event_ids`), which every generation restricts just as it does its own.
    fn native_config(&self, code: EventCode) -> u64 {
        use perf_cache::*;

        match code {
            EventCode::Native(config) => config,

            // `intel_perfmon_event_map`
            EventCode::Generic(0) => CYCLES.into(),
            EventCode::Generic(1) => INSTRUCTIONS.into(),
            EventCode::Generic(2 | 3) => 0x4f2e,
            EventCode::Generic(6) => REF_TSC_P.into(),
            EventCode::Generic(9) => self.ref_cycles,
            EventCode::Generic(_) => 0x00c4,

            EventCode::Cache(id) => match (id as u8, id & MISS != 0) {
                (L1D | DTLB, false) => 0x81d0,
                (L1D, true) => 0x0151,
                (L1I, _) => 0x0283,
                (LL | NODE, _) => self.generation.offcore_event,
                (DTLB, true) => 0x0e08,
                (ITLB, _) => 0x0e85,
                _ => 0x00c4,
            },
        }
    }

    /// The counters of an event that can use a fixed one. The driver goes by the encoding here:
    /// `intel_pmu_check_event_constraints` adds the general counters unless the event select is 0.
    fn fixed_counters(&self, config: u64, all: CounterSet) -> Option<CounterSet> {
        let code = u16::try_from(config & FIXED_EVENT_FLAGS).ok()?;
        let fixed = match code.to_le_bytes() {
            [0, unit @ 1..=16] => return Some(Counter::Fixed(unit - 1).into()),
            [0, unit @ 0x80..=0x87] if self.has_slots => {
                return Some(Counter::Topdown(unit - 0x80).into());
            }
            _ if code == INSTRUCTIONS => 0,
            _ if code == CYCLES => 1,
            _ => {
                self.generation
                    .also_fixed
                    .iter()
                    .find(|(own, _)| *own == code)?
                    .1
            }
        };

        // A kernel that predates `intel_pmu_ref_cycles_ext` keeps this event off the fixed counter,
        // and KVM offers a guest only the first three.
        let is_missing = (code == REF_TSC_P && self.ref_cycles == FIXED_REF_CYCLES)
            || (self.is_virtual && fixed > 2);
        (!is_missing).then(|| all | Counter::Fixed(fixed).into())
    }

    fn general_counters(&self, event: &EventFacts, config: u64, all: CounterSet) -> CounterSet {
        let mut counters =
            all & CounterSet::general(rule::allowed_counters(self.generation.rules, config));

        // `hsw_get_event_constraints`
        if config & IN_TX_CHECKPOINTED != 0 {
            counters = counters & Counter::General(2).into();
        }

        // The table may know more than this model of the driver. But it describes a thread with a
        // sibling, and is wrong if it leaves the event none of the counters that the driver uses.
        let listed = counters & event.listed_counters();
        let has_both_threads_counters = self.generation.doubles_without_smt && !self.smt_on;
        if has_both_threads_counters || listed.is_empty() {
            counters
        } else {
            listed
        }
    }
}

/// Parts of a `PERF_TYPE_HW_CACHE` event's `config`, from perf_event_open(2).
mod perf_cache {
    pub const L1D: u8 = 0;
    pub const L1I: u8 = 1;
    pub const LL: u8 = 2;
    pub const DTLB: u8 = 3;
    pub const ITLB: u8 = 4;
    pub const NODE: u8 = 6;
    pub const MISS: u64 = 1 << 16;
}

/// The register that `event` sets to its `config1`.
fn shared_register(event: &EventFacts, config: u64) -> Option<SharedRegister> {
    match event.shared_register {
        Some(0x1a6 | 0x1a7) => return Some(SharedRegister::Offcore),
        Some(0x3e0..=0x3e3) => return Some(SharedRegister::OffModule),
        Some(0x3f6) => return Some(SharedRegister::LoadLatency),
        Some(0x3f7) => return Some(SharedRegister::Frontend),
        _ => {}
    }

    // The codes of every generation's `intel_*_extra_regs`. Where one means another event, that
    // event has no value to set.
    match config as u16 {
        _ if event.config1 == 0 => None,
        0x012a | 0x012b | 0x01b7 | 0x02b7 | 0x01bb => Some(SharedRegister::Offcore),
        0x01cd | 0x05d0 | 0x100b => Some(SharedRegister::LoadLatency),
        0x01c6 | 0x02c6 | 0x03c6 | 0x04c2 | 0x40ad => Some(SharedRegister::Frontend),
        _ => None,
    }
}
