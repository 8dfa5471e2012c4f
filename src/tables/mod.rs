//! Named events and metrics for one CPU, from the built-in, installed and user's tables.

mod def;
mod matching;

use std::path::{Path, PathBuf};

use crate::diag::{Diagnostic, Result};
pub use def::*;
pub use matching::{compat_matches, cpuid_matches, unit_covers};

#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub folder: Option<PathBuf>,
    pub data_home: Option<PathBuf>,
}

/// Holds the user's metrics only, until the loaders are in.
pub struct Tables {
    own_metrics: Vec<MetricDef>,
}

impl Tables {
    pub fn open(_sources: &Sources, _cpuid: &str) -> Result<Tables> {
        Ok(Tables { own_metrics: Vec::new() })
    }
    pub fn events_named(&self, _name: &str) -> Vec<EventDef> {
        Vec::new()
    }
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        self.own_metrics.iter().filter(|metric| metric.name.eq_ignore_ascii_case(name)).cloned().collect()
    }
    pub fn metrics_in_group(&self, _group: &str) -> Vec<MetricDef> {
        Vec::new()
    }
    pub fn events(&self) -> Vec<EventDef> {
        Vec::new()
    }
    pub fn metrics(&self) -> Vec<MetricDef> {
        self.own_metrics.clone()
    }
    pub fn metric_groups(&self) -> Vec<MetricGroupDef> {
        Vec::new()
    }
    pub fn counters(&self, _pmu: &str, _is_core: bool) -> Option<CounterCounts> {
        None
    }
    pub fn has_vendor_tables(&self) -> bool {
        false
    }
    pub fn origin(&self) -> String {
        "none".to_owned()
    }
    pub fn problems(&self) -> Vec<Diagnostic> {
        Vec::new()
    }
    pub fn add_metrics(&mut self, metrics: Vec<MetricDef>) {
        self.own_metrics.extend(metrics);
    }
}

pub fn read_metrics_file(path: &Path) -> Result<Vec<MetricDef>> {
    Err(Diagnostic::new(format!("{}: metrics files cannot be read yet", path.display())))
}
