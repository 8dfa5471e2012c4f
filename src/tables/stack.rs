//! The tables for one model of CPU, laid over each other.
//!
//! The highest layer that has an event, a metric or a group of some name gives all of it. A group
//! is a list of names, so a metric that replaces another takes its place in that one's groups.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::replace;
use std::path::Path;

use super::compile::format::Scope;
use super::compile::tree::Tree;
use super::compile::{self, Problem};
use super::def::{CounterCounts, EventDef, MetricDef, MetricGroupDef};
use super::index::{Part, Storage};
use super::layer::{self, Layer, Origin};
use super::{Sources, Store, check_formula, unit_covers};
use crate::diag::{Diagnostic, Result};

/// Indexes that `build.rs` wrote; empty where there was nothing to index.
pub(super) static BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/built-in.index"));
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/embedded.index"));

const NO_GROUP: &str = "no_group";

#[derive(Default)]
pub struct Stack {
    /// By name in lower case.
    own_metrics: BTreeMap<String, Vec<MetricDef>>,
    /// Highest first.
    pub(super) layers: Vec<Layer>,
    problems: Vec<Problem>,
}

impl Stack {
    /// `cpuid` is as in `PERF_CPUID`; its form tells the architecture.
    pub fn open(sources: &Sources, cpuid: &str) -> Result<Stack> {
        let cpuid = cpuid.trim();
        let mut stack = Stack::default();
        if let Some(folder) = &sources.directory {
            let tree = Tree::open(folder).map_err(Diagnostic::from);
            tree.and_then(|tree| stack.push_tree(folder, &tree, cpuid))
                .map_err(|error| error.context("EVSTAT_PMU_EVENTS"))?;
        }
        if let Some(store) = Store::new(sources) {
            stack.layers.extend(store.layers(cpuid)?);
        }
        for (origin, index) in [(Origin::Embedded, EMBEDDED), (Origin::BuiltIn, BUILT_IN)] {
            if !index.is_empty() {
                stack
                    .layers
                    .push(Layer::open(origin, Storage::Static(index), cpuid)?);
            }
        }
        Ok(stack)
    }

    /// Adds, below the layers so far, what `tree` has for this CPU.
    pub(super) fn push_tree(&mut self, folder: &Path, tree: &Tree, cpuid: &str) -> Result<()> {
        let mut has_model = false;
        let mut wanted = |scope: &Scope| {
            layer::serves(scope, cpuid)
                && !(matches!(scope, Scope::Model { .. }) && replace(&mut has_model, true))
        };
        let compiled = compile::compile(tree, &mut wanted, check_formula)?;
        let origin = Origin::Folder(folder.display().to_string());
        self.layers
            .push(Layer::open(origin, Storage::Memory(compiled.index), cpuid)?);
        self.problems.extend(compiled.report.problems);
        Ok(())
    }

    pub fn add_metrics(&mut self, metrics: Vec<MetricDef>) {
        let mut added: BTreeMap<String, Vec<MetricDef>> = BTreeMap::new();
        for metric in metrics {
            let namesakes = added.entry(metric.name.to_lowercase()).or_default();
            namesakes
                .retain(|earlier| (&earlier.pmu, &earlier.compat) != (&metric.pmu, &metric.compat));
            namesakes.push(metric);
        }
        self.own_metrics.extend(added);
    }

    pub fn is_users_metric(&self, name: &str) -> bool {
        self.own_metrics.contains_key(&name.to_lowercase())
    }

    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        let key = name.to_lowercase();
        self.layers
            .iter()
            .find_map(|layer| layer.events(&key))
            .unwrap_or_default()
    }

    /// Their `groups` are those that select them, once all layers are laid over each other.
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        let key = name.to_lowercase();
        let mut found = self.own_metrics.get(&key).cloned();
        for (depth, layer) in self.layers.iter().enumerate() {
            let Some(mut metrics) = layer.metrics(&key) else {
                continue;
            };
            let is_replaced = |group: &str| {
                self.layers[..depth]
                    .iter()
                    .any(|above| above.has_group(&group.to_lowercase()))
            };
            metrics
                .iter_mut()
                .for_each(|metric| metric.groups.retain(|group| !is_replaced(group)));
            match &mut found {
                Some(found) => found
                    .iter_mut()
                    .for_each(|metric| inherit_groups(metric, &metrics)),
                None => found = Some(metrics),
            }
        }
        found.unwrap_or_default()
    }

    /// Sorted by name.
    pub fn metrics_in_group(&self, group: &str) -> Vec<MetricDef> {
        let key = group.to_lowercase();
        if key == NO_GROUP {
            return self
                .metrics()
                .into_iter()
                .filter(|metric| self.never_had_group(metric))
                .collect();
        }
        let is_member = |metric: &MetricDef| {
            metric
                .groups
                .iter()
                .any(|group| group.to_lowercase() == key)
        };
        let own = self
            .own_metrics
            .iter()
            .filter(|(_, metrics)| metrics.iter().any(is_member));
        let mut names: BTreeSet<&str> = own.map(|(name, _)| name.as_str()).collect();
        if let Some(layer) = self.layers.iter().find(|layer| layer.has_group(&key)) {
            names.extend(layer.group(&key).flat_map(|group| group.members));
        }
        names
            .into_iter()
            .flat_map(|name| self.metrics_named(name))
            .filter(is_member)
            .collect()
    }

    /// A metric that lost its groups to a higher layer's does not turn up in `No_group` instead.
    fn never_had_group(&self, metric: &MetricDef) -> bool {
        let key = metric.name.to_lowercase();
        let as_written = self.own_metrics.get(&key).cloned();
        let as_written =
            as_written.or_else(|| self.layers.iter().find_map(|layer| layer.metrics(&key)));
        metric.groups.is_empty()
            && as_written
                .iter()
                .flatten()
                .any(|written| written.groups.is_empty())
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.layers.iter().flat_map(|layer| &layer.parts)
    }

    /// Sorted by name.
    pub fn events(&self) -> Vec<EventDef> {
        let names: BTreeSet<&str> = self.parts().flat_map(Part::event_keys).collect();
        names
            .into_iter()
            .flat_map(|name| self.events_named(name))
            .collect()
    }

    /// Sorted by name.
    pub fn metrics(&self) -> Vec<MetricDef> {
        let own = self.own_metrics.keys().map(String::as_str);
        let names: BTreeSet<&str> = self
            .parts()
            .flat_map(Part::metric_keys)
            .chain(own)
            .collect();
        names
            .into_iter()
            .flat_map(|name| self.metrics_named(name))
            .collect()
    }

    /// Those that have members, sorted by name.
    pub fn metric_groups(&self) -> Vec<MetricGroupDef> {
        let mut names = BTreeMap::new();
        for name in self.metrics().into_iter().flat_map(|metric| metric.groups) {
            names.entry(name.to_lowercase()).or_insert(name);
        }
        let describe = |(key, name): (String, String)| {
            let owner = self.layers.iter().find(|layer| layer.has_group(&key));
            let mut descriptions = owner
                .iter()
                .flat_map(|layer| layer.group(&key))
                .map(|group| group.description);
            let description = descriptions
                .find(|text| !text.is_empty())
                .unwrap_or_default()
                .to_owned();
            MetricGroupDef { name, description }
        };
        names.into_iter().map(describe).collect()
    }

    /// For the sysfs PMU `pmu`: what any `counter.json` says, else what the events' `Counter` implies.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        let of_part = |part: &Part| {
            let named = part.counters(|unit| !unit.is_empty() && unit_covers(unit, pmu));
            named.or_else(|| part.counters(|unit| is_core && unit.is_empty()))
        };
        self.parts()
            .filter_map(of_part)
            .min_by_key(|counters| !counters.is_declared)
            .map(|counters| counters.counts)
    }

    pub fn has_vendor_tables(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| layer.model.is_some() && !matches!(layer.origin, Origin::BuiltIn))
    }

    pub fn origin(&self) -> String {
        let describe =
            |layer: &Layer| Some(format!("{} ({})", layer.model.as_ref()?, layer.origin));
        let models: Vec<String> = self.layers.iter().filter_map(describe).collect();
        if models.is_empty() {
            return "generic metrics only: no table knows this CPU".to_owned();
        }
        crate::text::printable(&models.join(", ")).into_owned()
    }

    pub fn problems(&self) -> Vec<Diagnostic> {
        self.problems
            .iter()
            .cloned()
            .map(Diagnostic::from)
            .collect()
    }
}

fn inherit_groups(metric: &mut MetricDef, replaced: &[MetricDef]) {
    let shares_pmu =
        |old: &&MetricDef| old.pmu.is_none() || metric.pmu.is_none() || old.pmu == metric.pmu;
    let inherited: Vec<&String> = replaced
        .iter()
        .filter(shares_pmu)
        .flat_map(|old| &old.groups)
        .collect();
    for group in inherited {
        if !metric
            .groups
            .iter()
            .any(|own| own.eq_ignore_ascii_case(group))
        {
            metric.groups.push(group.clone());
        }
    }
}
