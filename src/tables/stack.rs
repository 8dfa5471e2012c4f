//! All tables for one CPU model, in order of precedence.
//!
//! The highest layer that has an event, a metric or a group of some name gives all of it. A group
//! is a list of names, so a metric that replaces another takes its place in that one's groups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Sources;
use super::definitions::{CounterCounts, EventDef, MetricDef, MetricGroupDef};
use super::index::reader::{IndexStorage, IndexedTable};
use super::layer::{LayerOrigin, TableLayer};
use super::load::files::TableFiles;
use super::load::report::LoadReport;
use super::matching::unit_covers;
use super::store::TableStore;
use super::user_metrics::UserMetricSet;
use crate::diag::Result;
use crate::text::printable;

/// The index that `build.rs` made of `pmu-events`.
static BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/built-in.index"));
/// The index of `EVSTAT_EMBED_TABLES`; empty if that was not set.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/embedded.index"));

/// perf's name for the metrics that are in no group.
const NO_GROUP: &str = "no_group";

/// The layers of tables for one CPU model.
#[derive(Default)]
pub struct TableStack {
    /// The user's own metrics, which take precedence over all layers.
    pub user_metrics: UserMetricSet,
    /// The layers, highest first.
    pub layers: Vec<TableLayer>,
    /// What was skipped in `EVSTAT_PMU_EVENTS`. No lower layer stands in for those names.
    pub directory_report: LoadReport,
}

impl TableStack {
    /// Opens every layer. `cpuid` is as in `PERF_CPUID`; its form tells the architecture.
    pub fn open(sources: &Sources, cpuid: &str) -> Result<Self> {
        let cpuid = cpuid.trim();
        let mut stack = Self::default();

        if let Some(directory) = &sources.directory {
            stack
                .push_directory(directory, cpuid)
                .map_err(|error| error.context("EVSTAT_PMU_EVENTS"))?;
        }
        if let Some(store) = TableStore::new(sources) {
            stack.layers.extend(store.layers(cpuid)?);
        }
        for (origin, index) in [
            (LayerOrigin::Embedded, EMBEDDED),
            (LayerOrigin::BuiltIn, BUILT_IN),
        ] {
            if !index.is_empty() {
                let layer = TableLayer::open(origin, IndexStorage::Static(index), cpuid)?;
                stack.layers.push(layer);
            }
        }
        Ok(stack)
    }

    fn push_directory(&mut self, directory: &Path, cpuid: &str) -> Result<()> {
        let files = TableFiles::open(directory)?;
        let origin = LayerOrigin::Directory(directory.display().to_string());
        let (layer, report) = TableLayer::load(origin, &files, cpuid)?;

        self.layers.push(layer);
        self.directory_report = report;
        Ok(())
    }

    /// The layer of `EVSTAT_PMU_EVENTS`, if that is set.
    pub fn overrides(&self) -> Option<&TableLayer> {
        let top = self.layers.first()?;
        matches!(top.origin, LayerOrigin::Directory(_)).then_some(top)
    }

    /// The directory that the kernel's tables have for this model.
    pub fn model_name(&self) -> Option<&str> {
        match self.layers.last()?.model.as_ref()?.name.as_str() {
            "arm/neoverse-n2" | "arm/neoverse-v2" => Some("arm/neoverse-n2-v2"),
            name => Some(name),
        }
    }

    /// The layers that may define a name. One that was skipped in the top layer stays undefined.
    fn layers_for(&self, key: &str, skipped: &BTreeSet<String>) -> &[TableLayer] {
        if skipped.contains(key) {
            return &self.layers[..1];
        }
        &self.layers
    }

    fn tables(&self) -> impl Iterator<Item = &IndexedTable> {
        self.layers.iter().flat_map(|layer| &layer.tables)
    }

    /// The events of this name, in any letter case: one for each PMU that has it.
    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        let key = name.to_lowercase();
        self.layers_for(&key, &self.directory_report.skipped_events)
            .iter()
            .find_map(|layer| layer.events(&key))
            .unwrap_or_default()
    }

    /// All events, sorted by name.
    pub fn events(&self) -> Vec<EventDef> {
        let names: BTreeSet<&str> = self.tables().flat_map(IndexedTable::event_keys).collect();
        names
            .into_iter()
            .flat_map(|name| self.events_named(name))
            .collect()
    }

    /// The metrics of this name, in any letter case. Their `groups` are those that select them.
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        let key = name.to_lowercase();
        let mut found = self.user_metrics.get(&key).cloned();

        let layers = self.layers_for(&key, &self.directory_report.skipped_metrics);
        for (depth, layer) in layers.iter().enumerate() {
            let Some(mut metrics) = layer.metrics(&key) else {
                continue;
            };
            for metric in &mut metrics {
                let groups = &mut metric.groups;
                groups.retain(|group| !self.is_group_replaced(group, depth));
            }

            match &mut found {
                Some(higher_metrics) => {
                    for higher in higher_metrics {
                        inherit_groups(higher, &metrics);
                    }
                }
                None => found = Some(metrics),
            }
        }
        found.unwrap_or_default()
    }

    /// Whether a layer above `depth` defines the group anew.
    fn is_group_replaced(&self, group: &str, depth: usize) -> bool {
        let key = group.to_lowercase();
        self.layers[..depth]
            .iter()
            .any(|above| above.has_group(&key))
    }

    /// All metrics, sorted by name.
    pub fn metrics(&self) -> Vec<MetricDef> {
        let mut names: BTreeSet<&str> = self.user_metrics.keys().collect();
        names.extend(self.tables().flat_map(IndexedTable::metric_keys));

        names
            .into_iter()
            .flat_map(|name| self.metrics_named(name))
            .collect()
    }

    /// The members of a group, sorted by name.
    pub fn metrics_in_group(&self, group: &str) -> Vec<MetricDef> {
        let key = group.to_lowercase();
        if key == NO_GROUP {
            let mut metrics = self.metrics();
            metrics.retain(|metric| self.is_defined_without_group(metric));
            return metrics;
        }

        let mut names: BTreeSet<&str> = self.user_metrics.keys_in_group(&key).collect();
        for layer in &self.layers {
            names.extend(layer.group(&key).flat_map(|group| group.members));
        }

        names
            .into_iter()
            .flat_map(|name| self.metrics_named(name))
            .filter(|metric| metric.groups.iter().any(|own| own.to_lowercase() == key))
            .collect()
    }

    /// A metric whose groups a higher layer replaced does not move to `No_group`.
    fn is_defined_without_group(&self, metric: &MetricDef) -> bool {
        if !metric.groups.is_empty() {
            return false;
        }

        let key = metric.name.to_lowercase();
        let as_defined = match self.user_metrics.get(&key) {
            Some(metrics) => Some(metrics.clone()),
            None => self.layers.iter().find_map(|layer| layer.metrics(&key)),
        };
        as_defined.iter().flatten().any(|m| m.groups.is_empty())
    }

    /// The metric groups that have members, sorted by name.
    pub fn metric_groups(&self) -> Vec<MetricGroupDef> {
        let mut names_by_key = BTreeMap::new();
        for name in self.metrics().into_iter().flat_map(|metric| metric.groups) {
            names_by_key.entry(name.to_lowercase()).or_insert(name);
        }

        let mut groups = Vec::new();
        for (key, name) in names_by_key {
            let description = self.group_description(&key).unwrap_or_default().to_owned();
            groups.push(MetricGroupDef { name, description });
        }
        groups
    }

    fn group_description(&self, key: &str) -> Option<&str> {
        let layer = self.layers.iter().find(|layer| layer.has_group(key))?;
        let mut descriptions = layer.group(key).map(|group| group.description);
        descriptions.find(|text| !text.is_empty())
    }

    /// The counters of the sysfs PMU `pmu`: what any `counter.json` says, else what events imply.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        let in_table = |table: &IndexedTable| {
            let by_name = table.counters(|unit| !unit.is_empty() && unit_covers(unit, pmu));
            by_name.or_else(|| table.counters(|unit| is_core && unit.is_empty()))
        };

        self.tables()
            .filter_map(in_table)
            .min_by_key(|counters| !counters.is_declared)
            .map(|counters| counters.counts)
    }

    /// Whether a layer other than the built-in one has a table for this model.
    pub fn has_vendor_tables(&self) -> bool {
        self.layers
            .iter()
            .any(|layer| layer.model.is_some() && !matches!(layer.origin, LayerOrigin::BuiltIn))
    }

    /// One line that names each table for this model and where it comes from, highest first.
    pub fn origin(&self) -> String {
        let mut models = Vec::new();
        for layer in &self.layers {
            if let Some(model) = &layer.model {
                models.push(format!(
                    "{} {} ({})",
                    model.name, model.version, layer.origin
                ));
            }
        }

        if models.is_empty() {
            return "generic metrics only: no table knows this CPU".to_owned();
        }
        printable(&models.join(", ")).into_owned()
    }
}

/// Puts `metric` in the groups of the metrics that it replaces.
fn inherit_groups(metric: &mut MetricDef, replaced: &[MetricDef]) {
    for old in replaced {
        let is_for_other_pmu = old.pmu.is_some() && metric.pmu.is_some() && old.pmu != metric.pmu;
        if is_for_other_pmu {
            continue;
        }

        for group in &old.groups {
            let own_groups = &mut metric.groups;
            if !own_groups.iter().any(|own| own.eq_ignore_ascii_case(group)) {
                own_groups.push(group.clone());
            }
        }
    }
}
