//! Named events and metrics for one machine, from the built-in, installed and user's tables.
//!
//! Tables lie in layers. The highest layer that has an event, a metric or a group of some name
//! gives all of it. A group is a list of names, so a metric that replaces another takes its place
//! in that one's groups.

mod compile;
mod def;
#[cfg(any(fuzzing, test))]
mod fuzzing;
mod index;
mod layer;
mod matching;
mod metrics_file;
mod store;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::cpus::Model;
use crate::diag::{Diagnostic, Result};
use compile::Problem;
use compile::format::Scope;
pub use compile::format::Totals;
use compile::tree::Tree;
pub use def::*;
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
use index::{Part, Storage};
use layer::{Layer, Origin};
pub use matching::{compat_matches, cpuid_matches, unit_covers};
pub use metrics_file::read_metrics_file;
pub use store::Store;

/// Indexes that `build.rs` wrote; empty where there was nothing to index.
static BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/built-in.index"));
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/embedded.index"));

const NO_GROUP: &str = "no_group";

/// Where tables may be, besides the program itself.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// `EVSTAT_PMU_EVENTS`.
    pub folder: Option<PathBuf>,
    /// `$XDG_DATA_HOME` or `~/.local/share`.
    pub data_home: Option<PathBuf>,
}

#[derive(Default)]
pub struct Tables {
    /// By name in lower case.
    own_metrics: BTreeMap<String, Vec<MetricDef>>,
    /// Highest first.
    layers: Vec<Layer>,
    problems: Vec<Problem>,
}

impl Tables {
    pub fn open(sources: &Sources, models: &[Model]) -> Result<Tables> {
        let mut tables = Tables::default();
        if let Some(folder) = &sources.folder {
            let tree = Tree::open(folder).map_err(Diagnostic::from);
            tree.and_then(|tree| tables.push_tree(folder, &tree, models))
                .map_err(|error| error.context("EVSTAT_PMU_EVENTS"))?;
        }
        if let Some(store) = Store::new(sources) {
            tables.layers.extend(store.layers(models)?);
        }
        for (origin, index) in [(Origin::Embedded, EMBEDDED), (Origin::BuiltIn, BUILT_IN)] {
            if !index.is_empty() {
                tables.layers.push(Layer::open(origin, Storage::Static(index), models)?);
            }
        }
        Ok(tables)
    }

    /// Adds, below the layers so far, what `tree` has for these models.
    fn push_tree(&mut self, folder: &Path, tree: &Tree, models: &[Model]) -> Result<()> {
        // Only the first row that matches a model is compiled.
        let mut unserved = Vec::from_iter(models);
        let mut wanted = |scope: &Scope| {
            let is_served = |model: &Model| layer::serves(scope, &model.cpuid);
            match scope {
                Scope::Model { .. } => unserved.extract_if(.., |model| is_served(model)).count() > 0,
                _ => models.iter().any(is_served),
            }
        };
        let compiled = compile::compile(tree, &mut wanted, check_formula)?;
        let origin = Origin::Folder(folder.display().to_string());
        self.layers.push(Layer::open(origin, Storage::Memory(compiled.index), models)?);
        self.problems.extend(compiled.report.problems);
        Ok(())
    }

    /// The user's own metrics. They replace any of the same name, and join the groups that they name.
    pub fn add_metrics(&mut self, metrics: Vec<MetricDef>) {
        let mut added: BTreeMap<String, Vec<MetricDef>> = BTreeMap::new();
        for metric in metrics {
            let namesakes = added.entry(metric.name.to_lowercase()).or_default();
            namesakes.retain(|earlier| (&earlier.pmu, &earlier.compat) != (&metric.pmu, &metric.compat));
            namesakes.push(metric);
        }
        self.own_metrics.extend(added);
    }

    pub fn is_users_metric(&self, name: &str) -> bool {
        self.own_metrics.contains_key(&name.to_lowercase())
    }

    /// One for each `Unit` and `Compat` that has the name, in any case.
    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        let key = name.to_lowercase();
        self.layers.iter().find_map(|layer| layer.events(&key)).unwrap_or_default()
    }

    /// Their `groups` are those that select them, once all layers are laid over each other.
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        let key = name.to_lowercase();
        let mut found = self.own_metrics.get(&key).cloned();
        for (depth, layer) in self.layers.iter().enumerate() {
            let Some(mut metrics) = layer.metrics(&key) else { continue };
            let is_replaced =
                |group: &str| self.layers[..depth].iter().any(|above| above.has_group(&group.to_lowercase()));
            metrics.iter_mut().for_each(|metric| metric.groups.retain(|group| !is_replaced(group)));
            match &mut found {
                Some(found) => found.iter_mut().for_each(|metric| inherit_groups(metric, &metrics)),
                None => found = Some(metrics),
            }
        }
        found.unwrap_or_default()
    }

    /// Sorted by name. `No_group` gives the metrics that their table puts in none.
    pub fn metrics_in_group(&self, group: &str) -> Vec<MetricDef> {
        let key = group.to_lowercase();
        if key == NO_GROUP {
            return self.metrics().into_iter().filter(|metric| self.never_had_group(metric)).collect();
        }
        let is_member = |metric: &MetricDef| metric.groups.iter().any(|group| group.to_lowercase() == key);
        let own = self.own_metrics.iter().filter(|(_, metrics)| metrics.iter().any(is_member));
        let mut names: BTreeSet<&str> = own.map(|(name, _)| name.as_str()).collect();
        if let Some(layer) = self.layers.iter().find(|layer| layer.has_group(&key)) {
            names.extend(layer.group(&key).flat_map(|group| group.members));
        }
        names.into_iter().flat_map(|name| self.metrics_named(name)).filter(is_member).collect()
    }

    /// A metric that lost its groups to a higher layer's does not turn up in `No_group` instead.
    fn never_had_group(&self, metric: &MetricDef) -> bool {
        let key = metric.name.to_lowercase();
        let as_written = self.own_metrics.get(&key).cloned();
        let as_written = as_written.or_else(|| self.layers.iter().find_map(|layer| layer.metrics(&key)));
        metric.groups.is_empty() && as_written.iter().flatten().any(|written| written.groups.is_empty())
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.layers.iter().flat_map(Layer::parts)
    }

    /// Sorted by name.
    pub fn events(&self) -> Vec<EventDef> {
        let names: BTreeSet<&str> = self.parts().flat_map(Part::event_keys).collect();
        names.into_iter().flat_map(|name| self.events_named(name)).collect()
    }

    /// Sorted by name.
    pub fn metrics(&self) -> Vec<MetricDef> {
        let own = self.own_metrics.keys().map(String::as_str);
        let names: BTreeSet<&str> = self.parts().flat_map(Part::metric_keys).chain(own).collect();
        names.into_iter().flat_map(|name| self.metrics_named(name)).collect()
    }

    /// Those that have members, sorted by name.
    pub fn metric_groups(&self) -> Vec<MetricGroupDef> {
        let mut names = BTreeMap::new();
        for name in self.metrics().into_iter().flat_map(|metric| metric.groups) {
            names.entry(name.to_lowercase()).or_insert(name);
        }
        let describe = |(key, name): (String, String)| {
            let owner = self.layers.iter().find(|layer| layer.has_group(&key));
            let mut descriptions =
                owner.iter().flat_map(|layer| layer.group(&key)).map(|group| group.description);
            let description = descriptions.find(|text| !text.is_empty()).unwrap_or_default().to_owned();
            MetricGroupDef { name, description }
        };
        names.into_iter().map(describe).collect()
    }

    /// For the sysfs PMU `pmu`: what any `counter.json` says, else what the events' `Counter` implies.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        self.parts()
            .filter_map(|part| part.counters(pmu, is_core))
            .min_by_key(|counters| !counters.is_declared)
            .map(|counters| counters.counts)
    }

    /// Whether anything but the built-in tables knows this CPU's model.
    pub fn has_vendor_tables(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| !layer.model_names.is_empty() && !matches!(layer.origin, Origin::BuiltIn))
    }

    /// One line: the tables that serve this CPU, highest first.
    pub fn origin(&self) -> String {
        let known = self.layers.iter().filter(|layer| !layer.model_names.is_empty());
        let models = Vec::from_iter(
            known.map(|layer| format!("{} ({})", layer.model_names.join(" and "), layer.origin)),
        );
        if models.is_empty() {
            return "generic metrics only: no table knows this CPU".to_owned();
        }
        crate::text::printable(&models.join(", ")).into_owned()
    }

    /// What was skipped in `Sources::folder`, for this CPU.
    pub fn problems(&self) -> Vec<Diagnostic> {
        self.problems.iter().cloned().map(Diagnostic::from).collect()
    }
}

fn inherit_groups(metric: &mut MetricDef, replaced: &[MetricDef]) {
    let shares_pmu = |old: &&MetricDef| old.pmu.is_none() || metric.pmu.is_none() || old.pmu == metric.pmu;
    let inherited: Vec<&String> = replaced.iter().filter(shares_pmu).flat_map(|old| &old.groups).collect();
    for group in inherited {
        if !metric.groups.iter().any(|own| own.eq_ignore_ascii_case(group)) {
            metric.groups.push(group.clone());
        }
    }
}

fn check_formula(formula: &str) -> Result<(), String> {
    crate::expr::parse(formula).map(drop).map_err(|error| error.message().to_owned())
}

impl From<Problem> for Diagnostic {
    fn from(problem: Problem) -> Self {
        Diagnostic::new(problem.to_string())
    }
}
