//! The core counters of Arm's PMUv3 (drivers/perf/arm_pmuv3.c) and of Apple's CPUs
//! (drivers/perf/apple_m1_cpu_pmu.c).

use crate::schedule::constraint::{Constraint, EventCode, EventFacts};
use crate::schedule::counter::{Counter, CounterSet};
use crate::schedule::facts::PmuFacts;

/// The general counters of most Arm cores and of the DSU. sysfs does not give the number.
pub(super) const USUAL_GENERAL: u8 = 6;

/// `M1_PMU_NR_COUNTERS`, less the two for cycles and instructions.
pub(super) const APPLE_GENERAL: u8 = 8;

/// `ARMV8_PMUV3_PERFCTR_CPU_CYCLES`
const CPU_CYCLES: u64 = 0x11;

/// The `long` field of `config1`, which asks for a 64-bit counter.
const LONG: u64 = 1;

/// The `threshold` field of `config1`.
const THRESHOLD: u64 = 0xfff << 5;

/// The MIDR implementer and part of `MIDR_NVIDIA_OLYMPUS`.
const OLYMPUS: (u8, u16) = (0x4e, 0x010);

/// One type of core with Arm's PMUv3.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ArmCore {
    /// Whether the driver uses the cycle counter. It does not with SMT (`armpmu_register`) or on the
    /// CPUs of `armv8pmu_avoid_pmccntr_cpus`.
    pub uses_cycle_counter: bool,
    /// Whether the general counters have 64 bits, as from PMUv3.5 on (`armv8pmu_has_long_event`).
    pub has_long_counters: bool,
}

impl ArmCore {
    /// The rules of `pmu` on a CPU with these MIDR fields.
    pub(super) fn new(implementer: u8, part: u16, pmu: &PmuFacts) -> Self {
        let cpu = (implementer, part);

        // sysfs does not give the PMU's version. Every Armv9 core has at least 3.5.
        let is_armv9 = pmu.base_name.starts_with("armv9_")
            || matches!(cpu, OLYMPUS | (0x41, 0xd46..=0xd49 | 0xd4d..=0xd4f | 0xd80..));
        Self {
            uses_cycle_counter: !pmu.smt_on && cpu != OLYMPUS,
            has_long_counters: is_armv9,
        }
    }

    /// The counters that `armv8pmu_get_event_idx` tries for `event`.
    pub(super) fn constraint(&self, event: &EventFacts, all: CounterSet) -> Constraint {
        // `armv8pmu_event_is_chained`
        let mut constraint = if event.config1 & LONG != 0 && !self.has_long_counters {
            Constraint::pair_among(all)
        } else {
            Constraint::one_of(all)
        };

        // `armv8pmu_can_use_pmccntr`
        let is_cycles = matches!(
            event.code,
            EventCode::Native(CPU_CYCLES) | EventCode::Generic(0)
        );
        if is_cycles && self.uses_cycle_counter && event.config1 & THRESHOLD == 0 {
            constraint.counters = constraint.counters | Counter::Fixed(0).into();
        }
        constraint
    }
}

/// The counters that `m1_pmu_event_affinity` allows. The driver's counters 0 and 1 are the two fixed
/// ones here, and its counters 2 to 9 the general ones.
pub(super) fn apple_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    // `m1_pmu_perf_map`
    let code = match event.code {
        EventCode::Native(config) => config as u8,
        EventCode::Generic(0) => 0x02,
        EventCode::Generic(1) => 0x8c,
        EventCode::Generic(4) => 0x8d,
        EventCode::Generic(5) => 0xcb,
        EventCode::Generic(_) | EventCode::Cache(_) => 0,
    };

    let driver_mask: u32 = match code {
        0x01 | 0x8c | 0x96 | 0x97 | 0x9a | 0x9b | 0x9f => 0b1000_0000,
        0x8d..=0x90 | 0x93..=0x95 | 0x98 | 0x99 | 0x9c => 0b1110_0000,
        0xbf..=0xc1 | 0xc4..=0xc6 | 0xc8 | 0xca | 0xcb => 0b1110_0000,
        0xf5..=0xf7 | 0xfd => 0b0101_0100,
        0xf8 => 0b1111_1100,
        _ => u32::MAX,
    };
    let general = all & CounterSet::general(driver_mask >> 2);
    Constraint::one_of(match code {
        0x02 => general | Counter::Fixed(0).into(),
        0x8c => general | Counter::Fixed(1).into(),
        _ => general,
    })
}
