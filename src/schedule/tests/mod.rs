//! Machines and events for the tests of the counter model and the packer.

mod assignment;
mod model;
mod packing;

use super::*;
use crate::tables::{AllowedCounters, CounterCounts};

const INSTRUCTIONS: u64 = 0xc0;
const CYCLES: u64 = 0x3c;
const SLOTS: u64 = 0x400;
const RETIRING: u64 = 0x8000;
const BAD_SPECULATION: u64 = 0x8100;
/// Any general counter takes it, on every core.
const BRANCHES: u64 = 0xc4;

fn core(vendor: Vendor, general: Option<u8>) -> PmuFacts<'static> {
    let counters = general.map(|general| CounterCounts { general, fixed: 3 });
    PmuFacts {
        name: "cpu",
        is_core: true,
        vendor,
        counters,
        smt_on: true,
        watchdog: false,
        has_slots: false,
    }
}

fn uncore(name: &str) -> PmuFacts<'_> {
    PmuFacts {
        name,
        is_core: false,
        watchdog: true,
        ..core(Vendor::Intel, None)
    }
}

fn build(pmu: PmuFacts) -> PmuModel {
    PmuModel::new(&pmu).unwrap()
}

fn skylake(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..core(Vendor::Intel, Some(4))
    })
}

fn golden_cove(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        has_slots: true,
        ..core(Vendor::Intel, Some(8))
    })
}

fn zen(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..core(Vendor::Amd, None)
    })
}

fn arm(watchdog: bool) -> PmuModel {
    build(PmuFacts {
        watchdog,
        ..core(Vendor::Arm, None)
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

fn only_on(mask: u32) -> EventFacts {
    EventFacts {
        allowed: Some(AllowedCounters::General {
            mask,
            mask_without_smt: None,
        }),
        ..raw(0x74)
    }
}

fn constraints(model: &PmuModel, events: &[EventFacts]) -> Vec<Constraint> {
    events.iter().map(|event| model.constraint(event)).collect()
}
