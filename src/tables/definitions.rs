//! The definitions of events and metrics, which every table layout loads into.
//!
//! An index stores these field by field, so a change to their order or types is a new format
//! version.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One named event on one kind of PMU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventDef {
    /// The event's name, in lower case.
    pub name: String,
    /// The PMU without its instance number, as in `uncore_imc`; `None` for every core PMU.
    pub pmu: Option<String>,
    /// A pattern that the PMU's `identifier` file must match.
    pub compat: Option<String>,
    /// The encoding in sysfs's notation: `event=0xd1,umask=0x20`.
    pub terms: String,
    /// How a count is scaled for display.
    pub scale_unit: Option<ScaleUnit>,
    /// Whether all CPUs of a package read the same counter (`PerPkg`).
    pub per_package: bool,
    /// The counters that can count the event, if the table says.
    pub counters: Option<AllowedCounters>,
    /// The address of the MSR that the event programs and shares with others (`MSRIndex`).
    pub shared_register: Option<u32>,
    /// The mean retirement latency in cycles, for `EVENT:R` in formulas.
    pub retirement_latency: Option<f64>,
    /// Whether the vendor has replaced this name with another.
    pub deprecated: bool,
    /// The heading under which `list` shows the event, such as `virtual memory`.
    pub topic: String,
    /// A one-line description; it may be empty.
    pub description: String,
    /// A longer description, if there is one that says more.
    pub long_description: String,
}

/// The hardware counters that can count an event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum AllowedCounters {
    /// Some general-purpose counters; bit n of a mask stands for counter n.
    General {
        mask: u32,
        mask_without_smt: Option<u32>,
    },
    /// The fixed counter of this number.
    Fixed(u8),
}

/// How many counters one core or one uncore PMU has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterCounts {
    /// The number of general-purpose counters.
    pub general: u8,
    /// The number of fixed counters.
    pub fixed: u8,
}

/// A table's `ScaleUnit`: how a raw value is displayed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScaleUnit {
    /// The factor that the raw value is multiplied by.
    pub scale: f64,
    /// The unit of the product.
    pub unit: String,
}

/// As tables write it: `100%`.
impl fmt::Display for ScaleUnit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.scale, self.unit)
    }
}

/// One named metric for one kind of PMU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricDef {
    /// The metric's name, as its table spells it.
    pub name: String,
    /// The PMU that the metric is for, as in `cpu_core`; `None` for every core PMU.
    pub pmu: Option<String>,
    /// A pattern that the PMU's `identifier` file must match.
    pub compat: Option<String>,
    /// The formula in the kernel's language, whatever layout it came from.
    pub formula: String,
    /// A formula that is non-zero when the value deserves attention.
    pub threshold: Option<String>,
    /// How the value is scaled for display.
    pub scale_unit: Option<ScaleUnit>,
    /// The metric groups that select the metric.
    pub groups: Vec<String>,
    /// When the metric's events must not be opened as one group.
    pub constraint: Option<GroupConstraint>,
    /// The metric groups through which the events stay ungrouped (`MetricgroupNoGroup`).
    pub ungrouped_in: Vec<String>,
    /// What a `?` in the formula ranges over.
    pub expansion: Option<Expansion>,
    /// A one-line description; it may be empty.
    pub description: String,
    /// A longer description, if there is one that says more.
    pub long_description: String,
}

/// A table's `MetricConstraint`: when a metric's events must not be opened as one group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GroupConstraint {
    Always,
    WithWatchdog,
    WithSmt,
    WithWatchdogAndThresholds,
}

/// A table's `AggregationMode`: what a `?` in a POWER formula ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expansion {
    PerChip,
    PerCore,
}

/// A metric group, as `list` shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricGroupDef {
    /// The group's name, as its table spells it.
    pub name: String,
    /// What `metricgroups.json` says of it; it may be empty.
    pub description: String,
}
