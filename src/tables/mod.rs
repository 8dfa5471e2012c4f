//! Named events and metrics for one machine, from the built-in, installed and user's tables.
//!
//! [`builtin`] has every CPU's events. [`load`] turns a vendor's JSON files, with their
//! descriptions and metrics, into an [`index`], which [`store`] keeps on disk. A [`layer`] is one
//! index's part for one CPU model, and a [`stack`] orders all of these by precedence. [`Tables`]
//! joins the stacks of a machine that mixes models, as Arm's do.

mod builtin;
mod corrections;
mod definitions;
#[cfg(any(fuzzing, test))]
mod fuzzing;
mod index;
mod layer;
mod limits;
mod load;
mod matching;
mod pattern;
mod stack;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod user_metrics;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::cpus::Model;
use crate::diag::{Diagnostic, Result};
use crate::text::printable;
pub use definitions::*;
#[cfg(any(fuzzing, test))]
pub use fuzzing::{fuzz, fuzz_archive};
pub use index::format::EntryTotals;
use layer::TableLayer;
pub use load::metrics_file::read_metrics_file;
pub use matching::{compat_matches, cpuid_matches, unit_covers};
use stack::TableStack;
pub use store::{Installation, TableStore, default_tables_url};

/// Where tables may be, besides in the program itself.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// `EVSTAT_PMU_EVENTS`.
    pub directory: Option<PathBuf>,
    /// `$XDG_DATA_HOME`, or `~/.local/share`.
    pub data_home: Option<PathBuf>,
    /// `$XDG_DATA_DIRS` or its default: where packages install tables, separated by colons.
    pub data_dirs: OsString,
}

/// The events and metrics that tables define for one machine. Names ignore letter case.
pub struct Tables {
    models: Vec<ModelTables>,
}

/// The tables for one of the machine's CPU models.
struct ModelTables {
    /// The core PMU of that model; `None` if the machine has only one model.
    core_pmu: Option<String>,
    stack: TableStack,
}

impl Tables {
    /// Opens the tables for each of the machine's CPU models.
    pub fn open(sources: &Sources, cpu_models: &[Model]) -> Result<Self> {
        let mut models = Vec::new();
        for model in cpu_models {
            models.push(ModelTables {
                core_pmu: model.pmu.clone(),
                stack: TableStack::open(sources, &model.cpuid)?,
            });
        }
        Ok(Self { models })
    }

    /// Each model's core PMU (`None` for all of them), and its directory in the kernel's tables.
    pub fn models(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        self.models
            .iter()
            .map(|model| (model.core_pmu.as_deref(), model.stack.model_name()))
    }

    /// Adds the user's own metrics. They replace any of the same name, and join groups.
    pub fn add_metrics(&mut self, metrics: &[MetricDef]) {
        for model in &mut self.models {
            model.stack.user_metrics.add(metrics);
        }
    }

    /// Whether [`add_metrics`](Self::add_metrics) added a metric of this name.
    pub fn is_users_metric(&self, name: &str) -> bool {
        let key = name.to_lowercase();
        self.stacks()
            .any(|stack| stack.user_metrics.get(&key).is_some())
    }

    /// Whether `EVSTAT_PMU_EVENTS` has a metric of this name, even one that had to be skipped.
    pub fn is_override_metric(&self, name: &str) -> bool {
        let key = name.to_lowercase();
        self.stacks().any(|stack| {
            let is_defined = |layer: &TableLayer| layer.metrics(&key).is_some();
            stack.overrides().is_some_and(is_defined)
                || stack.directory_report.skipped_metrics.contains(&key)
        })
    }

    /// Whether no tables are installed, embedded or given by `EVSTAT_PMU_EVENTS`.
    pub fn are_only_built_in(&self) -> bool {
        self.stacks().all(|stack| stack.layers.is_empty())
    }

    /// Whether `EVSTAT_PMU_EVENTS` puts a metric in this group.
    pub fn is_override_group(&self, name: &str) -> bool {
        self.stacks().any(|stack| stack.is_override_group(name))
    }

    /// The events of this name: one for each `Unit` and `Compat` that has it.
    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        self.merge(|stack| stack.events_named(name))
    }

    /// The metrics of this name: one for each `Unit` and `Compat` that has it.
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        self.merge(|stack| stack.metrics_named(name))
    }

    /// The members of a group, sorted by name. `No_group` holds the metrics that are in none.
    pub fn metrics_in_group(&self, group: &str) -> Vec<MetricDef> {
        self.merge(|stack| stack.metrics_in_group(group))
    }

    /// All events, sorted by name.
    pub fn events(&self) -> Vec<EventDef> {
        self.merge(TableStack::events)
    }

    /// All metrics, sorted by name.
    pub fn metrics(&self) -> Vec<MetricDef> {
        self.merge(TableStack::metrics)
    }

    /// The metric groups that have members. A name may come once for each model.
    pub fn metric_groups(&self) -> impl Iterator<Item = MetricGroupDef> {
        self.stacks().flat_map(TableStack::metric_groups)
    }

    /// How many counters the sysfs PMU `pmu` has, if a table says.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        self.models
            .iter()
            .filter(|model| !is_core || model.core_pmu.as_ref().is_none_or(|core| core == pmu))
            .find_map(|model| model.stack.counters(pmu, is_core))
    }

    /// Whether a vendor's descriptions and metrics are there for a model of this machine.
    pub fn has_vendor_tables(&self) -> bool {
        self.stacks().any(TableStack::has_vendor_tables)
    }

    /// Whether any table has the events of a model of this machine.
    pub fn knows_cpu(&self) -> bool {
        self.has_built_in_model() || self.has_vendor_tables()
    }

    fn has_built_in_model(&self) -> bool {
        self.stacks().any(|stack| stack.model_name().is_some())
    }

    /// The step that would give this machine more names; `None` if its tables are complete.
    pub fn install_hint(&self) -> Option<&'static str> {
        if !self.knows_cpu() {
            return Some(
                "no table knows this CPU; a newer Linux source archive may: evstat tables install \
                 linux-X.Y.tar.xz",
            );
        }

        let is_current =
            |stack: &TableStack| stack.has_vendor_tables() && stack.outdated.is_empty();
        if self.has_built_in_model() && !self.stacks().any(is_current) {
            return Some(
                "for the vendor's metrics and descriptions: evstat tables install --download",
            );
        }
        None
    }

    /// A line for each installed table that is older than the built-in one, or for another CPU.
    pub fn outdated(&self) -> Vec<String> {
        let lines = self.stacks().flat_map(|stack| &stack.outdated);
        distinct(lines.map(|line| printable(line).into_owned()))
    }

    /// One line that names the tables of each model, highest first.
    pub fn origin(&self) -> String {
        distinct(self.stacks().map(TableStack::origin)).join("; ")
    }

    /// What was skipped in `EVSTAT_PMU_EVENTS`, for this machine.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let problems = self
            .stacks()
            .flat_map(|stack| &stack.directory_report.problems);
        distinct(problems.cloned().map(Diagnostic::from))
    }

    fn stacks(&self) -> impl Iterator<Item = &TableStack> {
        self.models.iter().map(|model| &model.stack)
    }

    /// What `find` gives for all models, sorted by name.
    ///
    /// A core definition that only some models have is restricted to their core PMUs.
    fn merge<T: Definition>(&self, find: impl Fn(&TableStack) -> Vec<T>) -> Vec<T> {
        if let [only] = &self.models[..] {
            return find(&only.stack);
        }

        let mut by_name: BTreeMap<String, Vec<(&ModelTables, T)>> = BTreeMap::new();
        for model in &self.models {
            for definition in find(&model.stack) {
                let key = definition.name().to_lowercase();
                by_name.entry(key).or_default().push((model, definition));
            }
        }

        let mut merged = Vec::new();
        for same_name in by_name.values() {
            let restricted = same_name.iter().map(|(model, definition)| {
                let copies = same_name.iter().filter(|(_, other)| other == definition);
                let is_in_every_model = copies.count() == self.models.len();

                let mut definition = definition.clone();
                if !is_in_every_model && definition.pmu_mut().is_none() {
                    definition.pmu_mut().clone_from(&model.core_pmu);
                }
                definition
            });
            merged.extend(distinct(restricted));
        }
        merged
    }
}

/// What [`Tables::merge`] needs of an event's or a metric's definition.
trait Definition: Clone + PartialEq {
    fn name(&self) -> &str;
    fn pmu_mut(&mut self) -> &mut Option<String>;
}

impl Definition for EventDef {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu_mut(&mut self) -> &mut Option<String> {
        &mut self.pmu
    }
}

impl Definition for MetricDef {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu_mut(&mut self) -> &mut Option<String> {
        &mut self.pmu
    }
}

/// A few `items` in their order, without repeats.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
