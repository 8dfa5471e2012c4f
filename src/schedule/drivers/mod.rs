//! The rules by which each kernel driver restricts events to counters.

mod amd;
mod arm;
mod intel_core;
mod intel_core_tables;
mod intel_uncore;
mod intel_uncore_tables;
mod others;
mod rule;

use super::constraint::{Constraint, EventFacts};
use super::counter::CounterSet;
use super::facts::PmuFacts;
use super::processor::Processor;
use arm::ArmCore;
use intel_core::IntelCore;
use intel_uncore::IntelUncore;

/// The number of general counters to assume for a PMU of which nothing is known.
const USUAL_GENERAL: u8 = 4;

/// The driver of a PMU whose events compete for counters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DriverRules {
    IntelCore(IntelCore),
    IntelUncore(IntelUncore),
    AmdCore,
    ArmCore(ArmCore),
    AppleCore,
    PowerCore,
    Imx8Ddr,
    Imx9Ddr,
    /// Any event on any counter.
    Uniform,
}

/// A number of general counters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum GeneralCount {
    /// The hardware has this many, though a hypervisor may offer fewer.
    Known(u8),
    Guessed(u8),
}

impl DriverRules {
    /// The rules and the size of `pmu`; `None` if it counts any number of events at once.
    pub fn of(pmu: &PmuFacts) -> Option<(Self, GeneralCount)> {
        use GeneralCount::{Guessed, Known};

        let kind = pmu.base_name;
        if others::never_multiplexes(kind) {
            return None;
        }

        let (rules, usual) = match pmu.processor {
            Processor::Intel { family, model } if pmu.is_core => {
                let core = IntelCore::new(family, model, pmu);
                return Some((Self::IntelCore(core), core.general_count(pmu)));
            }
            Processor::Intel { family, model } => {
                let uncore = IntelUncore::new(family, model, kind);
                (Self::IntelUncore(uncore), Guessed(uncore.general))
            }
            Processor::Amd { .. } if pmu.is_core => (Self::AmdCore, Guessed(amd::CORE_COUNTERS)),
            Processor::Amd { family, model } => (
                Self::Uniform,
                Guessed(amd::uncore_counters(family, model, kind)),
            ),
            _ if kind.starts_with("apple_") => (Self::AppleCore, Known(arm::APPLE_GENERAL)),
            Processor::Arm { implementer, part } if pmu.is_core => {
                let core = ArmCore::new(implementer, part, pmu);
                (Self::ArmCore(core), Guessed(arm::USUAL_GENERAL))
            }
            Processor::Power if pmu.is_core => (Self::PowerCore, Known(others::POWER_GENERAL)),
            Processor::RiscV if pmu.is_core => (Self::Uniform, Guessed(others::RISCV_GENERAL)),
            _ => match kind {
                "imx8_ddr" | "imx8_db" => (Self::Imx8Ddr, Known(others::IMX8_GENERAL)),
                "imx9_ddr" => (Self::Imx9Ddr, Known(others::IMX9_GENERAL)),
                "arm_dsu" => (Self::Uniform, Guessed(arm::USUAL_GENERAL)),
                _ => (Self::Uniform, Guessed(USUAL_GENERAL)),
            },
        };
        Some((rules, pmu.table_general.map_or(usual, Known)))
    }

    /// Where the driver lets `event` go. `all` is the PMU's general counters.
    pub fn constraint(&self, event: &EventFacts, all: CounterSet) -> Constraint {
        match self {
            Self::IntelCore(core) => core.constraint(event, all),
            Self::IntelUncore(uncore) => uncore.constraint(event, all),
            Self::AmdCore => amd::core_constraint(event, all),
            Self::ArmCore(core) => core.constraint(event, all),
            Self::AppleCore => arm::apple_constraint(event, all),
            Self::PowerCore => others::power_constraint(event, all),
            Self::Imx8Ddr => others::imx8_constraint(event, all),
            Self::Imx9Ddr => others::imx9_constraint(event, all),
            Self::Uniform => Constraint::one_of(all & event.listed_counters()),
        }
    }
}
