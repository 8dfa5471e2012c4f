//! Machines and events for the tests of the counter model and the packer.

mod assignment;
mod model;
mod packing;

use super::*;
use crate::tables::AllowedCounters;

const INSTRUCTIONS: u64 = 0xc0;
const CYCLES: u64 = 0x3c;
const SLOTS: u64 = 0x400;
const RETIRING: u64 = 0x8000;
const BAD_SPECULATION: u64 = 0x8100;
/// Any general counter takes it, on every core.
const BRANCHES: u64 = 0xc4;

const HASWELL_X: &str = "GenuineIntel-6-3F-2";
const SKYLAKE_X: &str = "GenuineIntel-6-55-4";
const ICE_LAKE_X: &str = "GenuineIntel-6-6A-6";
const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";
const LUNAR_LAKE: &str = "GenuineIntel-6-BD-1";
const ZEN_4: &str = "AuthenticAMD-25-11-1";
const NEOVERSE_N1: &str = "0x00000000410fd0c0";

/// The core PMU of a CPU that has SMT on and no table.
fn core(cpuid: &str) -> PmuFacts<'static> {
    PmuFacts {
        base_name: "cpu",
        is_core: true,
        processor: Processor::parse(cpuid),
        table_general: None,
        smt_on: true,
        is_virtual: false,
        watchdog: false,
        has_slots: false,
        ref_cycles: None,
    }
}

fn without_smt(cpuid: &str) -> PmuFacts<'static> {
    PmuFacts {
        smt_on: false,
        ..core(cpuid)
    }
}

/// The core PMU of an Intel CPU with the topdown events.
fn big_core(cpuid: &str) -> PmuFacts<'static> {
    PmuFacts {
        has_slots: true,
        ref_cycles: Some(0x13c),
        ..core(cpuid)
    }
}

fn uncore<'a>(cpuid: &str, base_name: &'a str) -> PmuFacts<'a> {
    PmuFacts {
        base_name,
        is_core: false,
        watchdog: true,
        ..core(cpuid)
    }
}

fn build(pmu: PmuFacts) -> PmuModel {
    PmuModel::new(&pmu).unwrap()
}

fn skylake(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..core(SKYLAKE_X)
    })
}

fn golden_cove(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..big_core(SAPPHIRE_RAPIDS)
    })
}

fn zen(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..core(ZEN_4)
    })
}

fn arm(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..without_smt(NEOVERSE_N1)
    })
}

fn coded(code: EventCode) -> EventFacts {
    EventFacts {
        code,
        config1: 0,
        allowed: None,
        shared_register: None,
    }
}

fn raw(config: u64) -> EventFacts {
    coded(EventCode::Native(config))
}

fn with_config1(config: u64, config1: u64) -> EventFacts {
    EventFacts {
        config1,
        ..raw(config)
    }
}

/// An event that the driver does not restrict, and that its table allows on the counters of `mask`.
fn only_on(mask: u32) -> EventFacts {
    EventFacts {
        allowed: Some(AllowedCounters::General {
            mask,
            mask_without_smt: None,
        }),
        ..raw(BRANCHES)
    }
}

fn constraints(model: &PmuModel, events: &[EventFacts]) -> Vec<Constraint> {
    events.iter().map(|event| model.constraint(event)).collect()
}
