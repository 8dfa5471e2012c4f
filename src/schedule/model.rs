//! The counters of one PMU, and the rules for using them.

use super::constraint::{Constraint, EventCode, EventFacts};
use super::counter::{CounterSet, MAX_GENERAL};
use super::drivers::{DriverRules, GeneralCount};
use super::facts::PmuFacts;
use super::processor::Processor;

/// A PMU whose events compete for counters.
#[derive(Clone, Debug, PartialEq)]
pub struct PmuModel {
    rules: DriverRules,
    general: u8,
    is_guess: bool,
    watchdog: bool,
    probe_method: ProbeMethod,
}

/// How trial opens can find the number of a PMU's general counters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProbeMethod {
    /// The driver refuses a group with one event too many.
    Refusal,
    /// The driver accepts a group of any size, and never runs one that is too large.
    Running,
    /// The number is known, and the events that a trial would use do not fit every counter.
    Unneeded,
}

impl PmuModel {
    /// The model of `pmu`; `None` if it counts any number of events at once.
    pub fn new(pmu: &PmuFacts) -> Option<Self> {
        let (rules, count) = DriverRules::of(pmu)?;
        let (GeneralCount::Known(general) | GeneralCount::Guessed(general)) = count;

        let probe_method = match (rules, pmu.processor) {
            (DriverRules::AppleCore | DriverRules::PowerCore, _) => ProbeMethod::Unneeded,
            (DriverRules::Imx8Ddr | DriverRules::Imx9Ddr, _) => ProbeMethod::Unneeded,
            // Neither `amd_uncore_event_init` nor `riscv_pmu_event_init` looks at the group.
            (DriverRules::Uniform, Processor::Amd { .. } | Processor::RiscV) => {
                ProbeMethod::Running
            }
            _ => ProbeMethod::Refusal,
        };

        // POWER's watchdog needs no counter (`HAVE_HARDLOCKUP_DETECTOR_ARCH`).
        let watchdog = pmu.watchdog && pmu.is_core && pmu.processor != Processor::Power;
        Some(Self {
            rules,
            general: general.min(MAX_GENERAL),
            is_guess: matches!(count, GeneralCount::Guessed(_)),
            watchdog,
            probe_method,
        })
    }

    /// The number of general counters.
    pub fn general_counters(&self) -> u8 {
        self.general
    }

    /// Whether neither a table nor a trial has given the number of general counters.
    pub fn is_guess(&self) -> bool {
        self.is_guess
    }

    /// How trial opens can find the number of general counters.
    pub fn probe_method(&self) -> ProbeMethod {
        self.probe_method
    }

    /// Whether the driver refuses a group that is too large for the counters.
    pub fn checks_groups(&self) -> bool {
        self.probe_method != ProbeMethod::Running
            && !matches!(self.rules, DriverRules::Imx8Ddr | DriverRules::Imx9Ddr)
    }

    /// The same PMU with the number of general counters that a trial found.
    pub fn with_general_counters(&self, general: u8) -> Self {
        Self {
            general: general.min(MAX_GENERAL),
            is_guess: false,
            ..*self
        }
    }

    /// The same PMU, with a number of general counters that may be too low.
    pub fn with_at_least(&self, general: u8) -> Self {
        Self {
            is_guess: true,
            ..self.with_general_counters(general)
        }
    }

    /// The same PMU with no counter held by the NMI watchdog.
    pub fn without_watchdog(&self) -> Self {
        Self {
            watchdog: false,
            ..*self
        }
    }

    /// Corrects two features of an Arm core that sysfs does not show. `accepted` gives how many
    /// copies of a `config` and `config1` the driver takes in one group.
    pub fn probe_arm_features(&mut self, accepted: impl Fn(u64, u64) -> Option<u8>) {
        const CPU_CYCLES: u64 = 0x11;
        const BR_MIS_PRED: u64 = 0x10;
        const LONG: u64 = 1;

        let DriverRules::ArmCore(core) = &mut self.rules else {
            return;
        };
        if let Some(copies) = accepted(CPU_CYCLES, 0) {
            core.uses_cycle_counter = copies > self.general;
        }
        if !core.has_long_counters {
            core.has_long_counters = accepted(BR_MIS_PRED, LONG) == Some(self.general);
        }
    }

    /// The counters and shared registers that `event` can use.
    pub fn constraint(&self, event: &EventFacts) -> Constraint {
        self.rules.constraint(event, self.all_general())
    }

    /// How many copies of `cycles` can count at once on an empty PMU.
    pub fn cycles_capacity(&self) -> u8 {
        self.cycles().counters.len()
    }

    /// Whether the NMI watchdog is taken to hold a counter.
    pub fn has_watchdog(&self) -> bool {
        self.watchdog
    }

    /// Every general counter.
    pub(super) fn all_general(&self) -> CounterSet {
        CounterSet::first_general(self.general)
    }

    /// The NMI watchdog's event: pinned cycles, which are on the PMU before any other
    /// (`wd_hw_attr` in kernel/watchdog_perf.c).
    pub(super) fn watchdog(&self) -> Option<Constraint> {
        self.watchdog.then(|| self.cycles())
    }

    /// Whether the driver gives out counters in the order of a group's members, without first
    /// sorting them by their constraints as x86 does (`m1_pmu_get_event_idx`).
    pub(super) fn assigns_in_order(&self) -> bool {
        matches!(self.rules, DriverRules::AppleCore | DriverRules::Imx9Ddr)
    }

    fn cycles(&self) -> Constraint {
        self.constraint(&EventFacts {
            code: EventCode::Generic(0),
            config1: 0,
            allowed: None,
            shared_register: None,
        })
    }
}
