//! The counters of one PMU, from its table or from what its vendor usually builds.

use super::constraint::{Constraint, EventCode, EventFacts};
use super::counter::{Counter, CounterSet, MAX_GENERAL};
use super::intel;
use crate::tables::{AllowedCounters, CounterCounts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Intel,
    Amd,
    Arm,
    Other,
}

impl Vendor {
    /// From an id such as `GenuineIntel-6-8F-8`, or Arm's MIDR as `0x00000000410fd0c0`.
    pub fn of(cpuid: &str) -> Self {
        let cpuid = cpuid.trim().to_ascii_lowercase();
        match cpuid.split_once('-') {
            Some(("genuineintel", _)) => Self::Intel,
            Some(("authenticamd" | "hygongenuine", _)) => Self::Amd,
            // A POWER version is hex too, but has no architecture field of 0xf.
            None if hex(&cpuid).is_some_and(|id| id >> 24 != 0 && (id >> 16) & 0xf == 0xf) => {
                Self::Arm
            }
            _ => Self::Other,
        }
    }
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// What is known of one PMU.
#[derive(Clone, Copy, Debug)]
pub struct PmuFacts<'a> {
    /// As in sysfs.
    pub name: &'a str,
    pub is_core: bool,
    pub vendor: Vendor,
    /// From the tables, if they say.
    pub counters: Option<CounterCounts>,
    pub smt_on: bool,
    pub watchdog: bool,
    /// The PMU has a `slots` event, and with it the topdown metric events.
    pub has_slots: bool,
}

/// A PMU whose events compete for counters.
#[derive(Clone, Debug, PartialEq)]
pub struct PmuModel {
    design: Design,
    general: u8,
    is_guess: bool,
    smt_on: bool,
    watchdog: bool,
}

/// Whose rules say where an event may go.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Design {
    IntelCore(intel::Core),
    IntelUncore(intel::Uncore),
    AmdCore,
    ArmCore,
    /// Any event on any counter.
    Uniform,
}

const GENERIC_CYCLES: EventCode = EventCode::Generic(0);
/// The fewest counters that nearly every PMU has.
const USUAL_GENERAL: u8 = 4;

impl PmuModel {
    /// `None` for a PMU that counts any number of events at once.
    pub fn new(pmu: &PmuFacts) -> Option<Self> {
        let kind = kind(pmu.name);
        if never_multiplexes(kind) {
            return None;
        }
        let stated = pmu
            .counters
            .map(|counters| counters.general.min(MAX_GENERAL));
        let general = stated.unwrap_or_else(|| usual_general(pmu, kind));
        let design = match (pmu.vendor, pmu.is_core) {
            (Vendor::Intel, true) => Design::IntelCore(intel::Core::new(pmu.has_slots, general)),
            (Vendor::Intel, false) => Design::IntelUncore(intel::Uncore::of(kind)),
            (Vendor::Amd, true) => Design::AmdCore,
            (Vendor::Arm, true) => Design::ArmCore,
            _ => Design::Uniform,
        };
        // From Sandy Bridge to Skylake, a lone thread inherits the counters of its absent sibling.
        let may_have_more = matches!(design, Design::IntelCore(_)) && !pmu.smt_on && general == 4;
        Some(Self {
            design,
            general,
            is_guess: stated.is_none() || may_have_more,
            smt_on: pmu.smt_on,
            watchdog: pmu.watchdog && pmu.is_core,
        })
    }

    pub fn general_counters(&self) -> u8 {
        self.general
    }

    /// The same PMU with the number of general counters that trial opens found.
    pub fn with_general_counters(&self, general: u8) -> Self {
        Self {
            general: general.min(MAX_GENERAL),
            is_guess: false,
            ..*self
        }
    }

    /// Whether the number of general counters has yet to be confirmed by a table or a trial.
    pub fn is_guess(&self) -> bool {
        self.is_guess
    }

    pub fn constraint(&self, event: &EventFacts) -> Constraint {
        let all = self.all_general();
        let listed = self.listed_counters(event);
        match self.design {
            Design::IntelCore(core) => core.constraint(event, all, listed),
            Design::IntelUncore(uncore) => uncore.constraint(event, listed.unwrap_or(all)),
            Design::AmdCore => amd_constraint(event, all),
            Design::ArmCore => arm_constraint(event, all),
            Design::Uniform => Constraint::one_of(listed.unwrap_or(all)),
        }
    }

    pub(super) fn all_general(&self) -> CounterSet {
        CounterSet::first_general(self.general)
    }

    /// The NMI watchdog is a cycles event that is on the PMU before any other.
    pub(super) fn watchdog(&self) -> Option<Constraint> {
        let cycles = EventFacts {
            code: GENERIC_CYCLES,
            config1: 0,
            allowed: None,
            shared_register: None,
        };
        self.watchdog.then(|| self.constraint(&cycles))
    }

    /// The general counters that the event's table allows and this PMU has.
    fn listed_counters(&self, event: &EventFacts) -> Option<CounterSet> {
        let AllowedCounters::General {
            mask,
            mask_without_smt,
        } = event.allowed?
        else {
            return None;
        };
        let mask = mask_without_smt.filter(|_| !self.smt_on).unwrap_or(mask);
        Some(CounterSet::general(mask) & self.all_general())
    }
}

/// The name without its box number.
fn kind(name: &str) -> &str {
    match name.rsplit_once('_') {
        Some((kind, number)) if number.parse::<u32>().is_ok() => kind,
        _ => name,
    }
}

fn never_multiplexes(kind: &str) -> bool {
    const NAMES: [&str; 9] = [
        "software",
        "tracepoint",
        "breakpoint",
        "kprobe",
        "uprobe",
        "tool",
        "msr",
        "cpum_cf",
        "hv_24x7",
    ];
    const PREFIXES: [&str; 7] = ["power", "cstate_", "hwmon", "drm_", "i915", "xe_", "pai_"];
    NAMES.contains(&kind)
        || PREFIXES.iter().any(|prefix| kind.starts_with(prefix))
        || kind.contains("free_running")
}

fn usual_general(pmu: &PmuFacts, kind: &str) -> u8 {
    match (pmu.vendor, kind) {
        (Vendor::Intel, _) if pmu.has_slots => 8,
        (Vendor::Intel, "cpu_atom" | "cpu_lowpower") => 6,
        (Vendor::Amd | Vendor::Arm, _) if pmu.is_core => 6,
        (_, "uncore_clock" | "uncore_cncu") => 0,
        (_, "uncore_irp" | "uncore_ubox" | "uncore_arb" | "uncore_cbox") => 2,
        (_, "amd_l3" | "arm_dsu") => 6,
        (_, "amd_df") => 16,
        _ => USUAL_GENERAL,
    }
}

/// Retired FLOPs can rise by more than one counter takes in a cycle, so the event gets two.
fn amd_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    const EVENT_SELECT: u64 = 0xf_0000_00ff;
    const RETIRED_FLOPS: u64 = 0x003;
    match event.code {
        EventCode::Native(config) if config & EVENT_SELECT == RETIRED_FLOPS => pair_among(all),
        _ => Constraint::one_of(all),
    }
}

/// A `long` event chains two 32-bit counters, unless it gets the cycle counter, which has 64 bits.
fn arm_constraint(event: &EventFacts, all: CounterSet) -> Constraint {
    const CPU_CYCLES: EventCode = EventCode::Native(0x11);
    let is_long = event.config1 & 1 != 0;
    let mut demand = if is_long {
        pair_among(all)
    } else {
        Constraint::one_of(all)
    };
    if matches!(event.code, CPU_CYCLES | GENERIC_CYCLES) {
        demand.counters = demand.counters | Counter::Fixed(0).into();
    }
    demand
}

fn pair_among(counters: CounterSet) -> Constraint {
    Constraint {
        paired: true,
        ..Constraint::one_of(counters.pair_starts())
    }
}
