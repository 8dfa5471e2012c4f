//! What a metric needs to know about the CPUs of its row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cpus::{Cpu, Location};

/// The topology behind a metric whose value depends on which CPUs its row holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MetricScope {
    /// The CPUs among which `#num_packages` and its kind are counted, for each row.
    pub locations: BTreeMap<Cpu, Location>,
    pub uncore: Option<UncoreInput>,
    /// The formula holds only for a row that has all the threads of its cores.
    pub needs_whole_cores: bool,
}

/// A metric's input from an uncore PMU. Its row stands for all the CPUs that its counters serve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UncoreInput {
    pub input: usize,
    /// For each CPU, a number that it shares with the other CPUs that one counter serves.
    pub domains: BTreeMap<Cpu, u32>,
    /// An input that is counted on each CPU. The metric holds only where that is on the same CPUs.
    pub set_against: Option<usize>,
}
