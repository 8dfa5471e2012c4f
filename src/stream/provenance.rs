//! Where a run was made, so that its numbers can be understood and compared later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The user's `--tag KEY=VALUE` pairs. They are sorted, so their columns have one order.
pub type Tags = BTreeMap<String, String>;

/// The machine and the software behind a run. A field is empty if it is unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The host's name. Pages and comparisons get published, so they never show it.
    pub host: String,
    /// The vendor's name for the CPU.
    pub cpu_model: String,
    /// The id by which the CPU's tables are chosen, as in `GenuineIntel-6-8F-8`.
    pub cpuid: String,
    /// As `uname -r` prints it.
    pub kernel_release: String,
    pub evstat_version: String,
    /// The tables of events and metrics, highest first.
    pub tables: String,
    pub tags: Tags,
}

impl Provenance {
    /// The CPU's name or, where the kernel knows none, its id.
    pub fn cpu(&self) -> &str {
        if self.cpu_model.is_empty() {
            &self.cpuid
        } else {
            &self.cpu_model
        }
    }
}
