//! POWER and RISC-V cores, NXP's memory controllers, and the PMUs that have no counters to share.

use crate::schedule::constraint::{Constraint, EventCode, EventFacts};
use crate::schedule::counter::{Counter, CounterSet};

/// PMC1 to PMC4. PMC5 counts only instructions, and PMC6 only cycles.
pub(super) const POWER_GENERAL: u8 = 4;

/// The firmware decides the number, and `riscv_pmu_event_init` checks no group. SiFive's U74 has two.
pub(super) const RISCV_GENERAL: u8 = 2;

/// `NUM_COUNTERS` of drivers/perf/fsl_imx8_ddr_perf.c, less the one for cycles.
pub(super) const IMX8_GENERAL: u8 = 3;

/// `NUM_COUNTERS` of drivers/perf/fsl_imx9_ddr_perf.c, less the one for cycles.
pub(super) const IMX9_GENERAL: u8 = 10;

/// Whether the PMU counts any number of events at once: it is software, or its counters run freely
/// and every event only reads one.
pub(super) fn never_multiplexes(base_name: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 12] = [
        "software", "tracepoint", "breakpoint", "kprobe", "uprobe", "tool", "msr", "cpum_cf",
        "hv_24x7", "hv_gpci", "core_imc", "thread_imc",
    ];
    const PREFIXES: [&str; 8] = [
        "power", "cstate_", "hwmon", "drm_", "i915", "xe_", "pai_", "nest_",
    ];

    NAMES.contains(&base_name)
        || PREFIXES.iter().any(|prefix| base_name.starts_with(prefix))
        || base_name.contains("free_running")
}

/// A POWER event names its counter in bits 16 to 19, or 0 for any (`isa207_get_constraint`).
pub(super) fn power_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    let EventCode::Native(config) = event.code else {
        return Constraint::one_of(all);
    };

    Constraint::one_of(match (config >> 16) as u8 & 0xf {
        pmc @ 1..=4 => Counter::General(pmc - 1).into(),
        pmc @ 5..=6 => Counter::Fixed(pmc - 5).into(),
        _ => all,
    })
}

/// Event 0, cycles, has a counter of its own and can use no other (`ddr_perf_alloc_counter`).
pub(super) fn imx8_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    match event.code {
        EventCode::Native(0) => Constraint::one_of(Counter::Fixed(0).into()),
        _ => Constraint::one_of(all),
    }
}

/// As on the i.MX8, but an event may name its counter in bits 8 to 15 (`ddr_perf_alloc_counter`).
pub(super) fn imx9_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    if let EventCode::Native(config) = event.code
        && let counter @ 1..=IMX9_GENERAL = (config >> 8) as u8
    {
        return Constraint::one_of(Counter::General(counter - 1).into());
    }
    imx8_constraint(event, all)
}
