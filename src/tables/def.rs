//! The records that every table layout loads into.
//!
//! An index stores them field by field, so a change to their order or types is a new format version.

use serde::{Deserialize, Serialize};

/// One named event on one kind of PMU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventDef {
    /// In lower case.
    pub name: String,
    /// The PMU without its instance number, as in `uncore_imc`; `None` for every core PMU.
    pub pmu: Option<String>,
    /// A pattern that the PMU's `identifier` file must match.
    pub compat: Option<String>,
    /// The encoding in sysfs's notation: `event=0xd1,umask=0x20`.
    pub terms: String,
    pub scale_unit: Option<ScaleUnit>,
    pub per_package: bool,
    pub counters: Option<AllowedCounters>,
    /// The address of the shared register that the event programs.
    pub shared_register: Option<u32>,
    /// Mean retirement latency in cycles, for `EVENT:R` in formulas.
    pub retirement_latency: Option<f64>,
    pub deprecated: bool,
    pub topic: String,
    pub description: String,
    pub long_description: String,
}

/// The hardware counters that can take an event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AllowedCounters {
    /// Bit n stands for general counter n.
    General {
        mask: u32,
        mask_without_smt: Option<u32>,
    },
    Fixed(u8),
}

/// How many counters one box or core has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterCounts {
    pub general: u8,
    pub fixed: u8,
}

/// The value shown is the raw one times `scale`, in `unit`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScaleUnit {
    pub scale: f64,
    pub unit: String,
}

/// As tables write it: `100%`.
impl std::fmt::Display for ScaleUnit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.scale, self.unit)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricDef {
    pub name: String,
    /// The PMU that the metric is for, as in `cpu_core`; `None` for every core PMU.
    pub pmu: Option<String>,
    pub compat: Option<String>,
    /// In the kernel's formula language, whatever layout it came from.
    pub formula: String,
    pub threshold: Option<String>,
    pub scale_unit: Option<ScaleUnit>,
    pub groups: Vec<String>,
    pub constraint: Option<GroupConstraint>,
    /// Selected through one of these groups, the metric's events stay ungrouped.
    pub ungrouped_in: Vec<String>,
    /// What a `?` in the formula ranges over.
    pub expansion: Option<Expansion>,
    pub description: String,
    pub long_description: String,
}

/// When a metric's events must not be opened as one group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GroupConstraint {
    Always,
    WithWatchdog,
    WithSmt,
    WithWatchdogAndThresholds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expansion {
    PerChip,
    PerCore,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricGroupDef {
    pub name: String,
    pub description: String,
}
