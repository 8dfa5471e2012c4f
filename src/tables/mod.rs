//! Named events and metrics for one machine, from the built-in, installed and user's tables.
//!
//! Each model of CPU has a [`Stack`] of tables. Where a machine mixes models, as Arm's do, what only
//! some of the stacks define is tied to their core PMUs.

mod compile;
mod def;
#[cfg(any(fuzzing, test))]
mod fuzzing;
mod index;
mod layer;
mod matching;
mod metrics_file;
mod stack;
mod store;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use crate::cpus::Model;
use crate::diag::{Diagnostic, Result};
use compile::Problem;
pub use compile::format::Totals;
pub use def::*;
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
pub use matching::{compat_matches, cpuid_matches, unit_covers};
pub use metrics_file::read_metrics_file;
use stack::Stack;
pub use store::Store;

/// Where tables may be, besides the program itself.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// `EVSTAT_PMU_EVENTS`.
    pub directory: Option<PathBuf>,
    /// `$XDG_DATA_HOME` or `~/.local/share`.
    pub data_home: Option<PathBuf>,
}

pub struct Tables(Vec<OfModel>);

struct OfModel {
    /// `None` for every core PMU.
    core: Option<String>,
    stack: Stack,
}

/// An event's or a metric's.
trait Definition: Clone + PartialEq {
    fn name(&self) -> &str;
    fn pmu(&mut self) -> &mut Option<String>;
}

impl Definition for EventDef {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&mut self) -> &mut Option<String> {
        &mut self.pmu
    }
}

impl Definition for MetricDef {
    fn name(&self) -> &str {
        &self.name
    }

    fn pmu(&mut self) -> &mut Option<String> {
        &mut self.pmu
    }
}

#[allow(dead_code)]
impl Tables {
    pub fn open(sources: &Sources, models: &[Model]) -> Result<Self> {
        let open = |model: &Model| {
            Ok(OfModel {
                core: model.pmu.clone(),
                stack: Stack::open(sources, &model.cpuid)?,
            })
        };
        models.iter().map(open).collect::<Result<_>>().map(Self)
    }

    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.0.iter().map(|model| &model.stack)
    }

    /// What `find` gives for each model, sorted by name.
    fn merged<T: Definition>(&self, find: impl Fn(&Stack) -> Vec<T>) -> Vec<T> {
        if let [only] = &self.0[..] {
            return find(&only.stack);
        }
        let by_model = Vec::from_iter(self.stacks().map(find));
        let mut merged = Vec::new();
        for (model, own) in self.0.iter().zip(&by_model) {
            for mut definition in own.iter().cloned() {
                if definition.pmu().is_none()
                    && !by_model.iter().all(|other| other.contains(&definition))
                {
                    definition.pmu().clone_from(&model.core);
                }
                merged.push(definition);
            }
        }
        let mut merged = distinct(merged);
        merged.sort_by_cached_key(|definition| definition.name().to_lowercase());
        merged
    }

    /// The user's own metrics. They replace any of the same name, and join the groups that they name.
    pub fn add_metrics(&mut self, metrics: &[MetricDef]) {
        self.0
            .iter_mut()
            .for_each(|model| model.stack.add_metrics(metrics.to_vec()));
    }

    pub fn is_users_metric(&self, name: &str) -> bool {
        self.stacks().any(|stack| stack.is_users_metric(name))
    }

    /// Whether `EVSTAT_PMU_EVENTS` defines a metric of this name.
    pub fn is_override_metric(&self, name: &str) -> bool {
        let key = name.to_lowercase();
        self.overrides().any(|layer| layer.metrics(&key).is_some())
    }

    /// Whether `EVSTAT_PMU_EVENTS` puts a metric in this group.
    pub fn is_override_group(&self, name: &str) -> bool {
        let key = name.to_lowercase();
        self.overrides().any(|layer| layer.has_group(&key))
    }

    fn overrides(&self) -> impl Iterator<Item = &layer::Layer> {
        self.stacks()
            .flat_map(|stack| &stack.layers)
            .filter(|layer| matches!(layer.origin, layer::Origin::Folder(_)))
    }

    /// Each model's core PMU (`None` for all of them), and its directory in the kernel's tables.
    pub fn models(&self) -> impl Iterator<Item = (Option<&str>, Option<&str>)> {
        self.0.iter().map(|model| {
            let built_in = model.stack.layers.last();
            let name = built_in.and_then(|layer| layer.model.as_ref()?.split(' ').next());
            let name = match name {
                Some("arm/neoverse-n2" | "arm/neoverse-v2") => Some("arm/neoverse-n2-v2"),
                name => name,
            };
            (model.core.as_deref(), name)
        })
    }

    /// One for each `Unit` and `Compat` that has the name, in any case.
    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        self.merged(|stack| stack.events_named(name))
    }

    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        self.merged(|stack| stack.metrics_named(name))
    }

    /// `No_group` gives the metrics that their table puts in none.
    pub fn metrics_in_group(&self, group: &str) -> Vec<MetricDef> {
        self.merged(|stack| stack.metrics_in_group(group))
    }

    pub fn events(&self) -> Vec<EventDef> {
        self.merged(Stack::events)
    }

    pub fn metrics(&self) -> Vec<MetricDef> {
        self.merged(Stack::metrics)
    }

    /// Those that have members. A name may come once for each model.
    pub fn metric_groups(&self) -> impl Iterator<Item = MetricGroupDef> {
        self.stacks().flat_map(Stack::metric_groups)
    }

    /// For the sysfs PMU `pmu`.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        let is_its_own =
            |model: &&OfModel| !is_core || model.core.as_ref().is_none_or(|core| core == pmu);
        self.0
            .iter()
            .filter(is_its_own)
            .find_map(|model| model.stack.counters(pmu, is_core))
    }

    /// Whether anything but the built-in tables knows a model of this machine.
    pub fn has_vendor_tables(&self) -> bool {
        self.stacks().any(Stack::has_vendor_tables)
    }

    /// One line: the tables that serve each model, highest first.
    pub fn origin(&self) -> String {
        distinct(self.stacks().map(Stack::origin)).join("; ")
    }

    /// What was skipped in `Sources::folder`, for this machine.
    pub fn problems(&self) -> Vec<Diagnostic> {
        distinct(self.stacks().flat_map(Stack::problems))
    }
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn check_formula(formula: &str) -> Result<(), String> {
    crate::expr::parse(formula)
        .map(drop)
        .map_err(|error| error.message().to_owned())
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Self {
        Diagnostic::new(problem.to_string())
    }
}
