//! All tables for one CPU model, in order of precedence.
//!
//! `EVSTAT_PMU_EVENTS` replaces whatever else has an event, a metric or a group of the same name.
//! Installed tables only add: the built-in events keep their encodings and gain descriptions, and
//! groups gain members. The built-in metrics are not here; `metric::catalog` lays them over these.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Sources;
use super::builtin::{BuiltInEvents, BuiltInModel};
use super::corrections::{correct_event, correct_operands, driver_pmu_name};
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

/// The index of `EVSTAT_EMBED_TABLES`; empty if that was not set.
static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/embedded.index"));

/// perf's name for the metrics that are in no group.
const NO_GROUP: &str = "no_group";

/// The layers of tables for one CPU model.
#[derive(Default)]
pub struct TableStack {
    /// The user's own metrics, which take precedence over all layers.
    pub user_metrics: UserMetricSet,
    /// The vendors' tables, highest first: `EVSTAT_PMU_EVENTS`, installed, embedded.
    pub layers: Vec<TableLayer>,
    /// The built-in events.
    pub built_in: BuiltInEvents,
    /// How many of `layers` take precedence over the built-in events.
    layers_above_built_in: usize,
    /// A line for each installed table that is older than the built-in one.
    pub outdated: Vec<String>,
    /// What was skipped in `EVSTAT_PMU_EVENTS`. No lower layer stands in for those names.
    pub directory_report: LoadReport,
}

impl TableStack {
    /// Opens every layer. `cpuid` is as in `PERF_CPUID`; its form tells the architecture.
    pub fn open(sources: &Sources, cpuid: &str) -> Result<Self> {
        let cpuid = cpuid.trim();
        let mut stack = Self {
            built_in: BuiltInEvents::new(cpuid),
            ..Self::default()
        };

        if let Some(directory) = &sources.directory {
            stack
                .push_directory(directory, cpuid)
                .map_err(|error| error.context("EVSTAT_PMU_EVENTS"))?;
        }
        for store in TableStore::all(sources) {
            for layer in store.layers(cpuid)? {
                stack.push_installed(layer);
            }
        }
        if !EMBEDDED.is_empty() {
            let index = IndexStorage::Static(EMBEDDED);
            let layer = TableLayer::open(LayerOrigin::Embedded, index, cpuid)
                .map_err(|error| error.context("the embedded tables"))?;
            stack.push_installed(layer);
        }
        Ok(stack)
    }

    /// Adds an installed layer, after comparing its table for this CPU with the built-in one.
    ///
    /// A map file's last row for a family often matches all later models too, so tables that are
    /// older than a CPU can give it another model's encodings.
    fn push_installed(&mut self, mut layer: TableLayer) {
        let (Some(model), Some(theirs)) = (self.built_in.model, &layer.model) else {
            self.layers.push(layer);
            return;
        };
        let ours = model.table_version();
        let described = format!("{theirs} ({})", layer.origin);

        if theirs.name == ours.name {
            if theirs.version_numbers() < ours.version_numbers() {
                let line = format!("{described} is older than the built-in {}", ours.version);
                self.outdated.push(line);
            }
        } else if BuiltInModel::all().any(|other| other.name() == theirs.name) {
            let line = format!("{described} is for another CPU, and is not used");
            self.outdated.push(line);
            layer.remove_model();
        } else if layer.has_table_named(&ours.name) {
            // These tables know the built-in model and say that this CPU is a later one.
            self.layers.insert(self.layers_above_built_in, layer);
            self.layers_above_built_in += 1;
            return;
        }
        self.layers.push(layer);
    }

    fn push_directory(&mut self, directory: &Path, cpuid: &str) -> Result<()> {
        let files = TableFiles::open(directory)?;
        let origin = LayerOrigin::Directory(directory.display().to_string());
        let (layer, report) = TableLayer::load(origin, &files, cpuid)?;

        self.layers.push(layer);
        self.layers_above_built_in = 1;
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
        self.built_in.model.map(BuiltInModel::name)
    }

    fn tables(&self) -> impl Iterator<Item = &IndexedTable> {
        self.layers.iter().flat_map(|layer| &layer.tables)
    }

    /// The events of this name, in any letter case: one for each PMU that has it.
    pub fn events_named(&self, name: &str) -> Vec<EventDef> {
        let key = name.to_lowercase();
        let overridden = self.overrides().and_then(|layer| layer.events(&key));
        if overridden.is_none() && self.directory_report.skipped_events.contains(&key) {
            return Vec::new();
        }

        let in_layer = |layer: &TableLayer| layer.events(&key).unwrap_or_default();
        let mut by_precedence: Vec<_> = self.layers.iter().map(in_layer).collect();
        by_precedence.insert(self.layers_above_built_in, self.built_in.events(&key));
        for event in by_precedence.iter_mut().flatten() {
            correct_event(self.model_name().unwrap_or_default(), event);
        }

        let mut defining = by_precedence.into_iter().filter(|found| !found.is_empty());
        let mut events = defining.next().unwrap_or_default();
        for lower in defining.flatten() {
            let is_same_pmu = |e: &&mut EventDef| e.pmu == lower.pmu && e.compat == lower.compat;
            if let Some(event) = events.iter_mut().find(is_same_pmu) {
                fill_in(event, lower, overridden.is_some());
            } else if overridden.is_none() && events.iter().chain([&lower]).all(is_for_core_type) {
                events.push(lower);
            }
        }
        events
    }

    /// All events, sorted by name.
    pub fn events(&self) -> Vec<EventDef> {
        let mut names: BTreeSet<&str> = self.built_in.event_keys().collect();
        names.extend(self.tables().flat_map(IndexedTable::event_keys));

        names
            .into_iter()
            .flat_map(|name| self.events_named(name))
            .collect()
    }

    /// The metrics of this name, in any letter case. Their `groups` are those that select them.
    pub fn metrics_named(&self, name: &str) -> Vec<MetricDef> {
        let key = name.to_lowercase();
        let mut found = self.user_metrics.get(&key).cloned();

        let mut layers = &self.layers[..];
        if self.directory_report.skipped_metrics.contains(&key) {
            layers = &layers[..1];
        }

        for (depth, layer) in layers.iter().enumerate() {
            let Some(mut metrics) = layer.metrics(&key) else {
                continue;
            };
            for metric in &mut metrics {
                correct_operands(self.model_name().unwrap_or_default(), metric);
                if depth > 0 {
                    metric.groups.retain(|group| !self.is_override_group(group));
                }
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

    /// Whether `EVSTAT_PMU_EVENTS` puts a metric in this group, and so replaces it.
    pub fn is_override_group(&self, group: &str) -> bool {
        self.overrides()
            .is_some_and(|layer| layer.has_group(&group.to_lowercase()))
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

    /// Whether `metric` is in `No_group`. One whose groups were replaced does not move there.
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

    /// The counters of the sysfs PMU `pmu`. A declared number beats one that events imply.
    pub fn counters(&self, pmu: &str, is_core: bool) -> Option<CounterCounts> {
        let model = self.model_name().unwrap_or_default();
        let is_named =
            |unit: &str| !unit.is_empty() && unit_covers(driver_pmu_name(model, unit), pmu);
        let is_any_core = |unit: &str| is_core && unit.is_empty();

        let in_layers = |layers: &[TableLayer]| {
            let tables = layers.iter().flat_map(|layer| &layer.tables);
            tables
                .filter_map(|table| {
                    table
                        .counters(is_named)
                        .or_else(|| table.counters(is_any_core))
                })
                .min_by_key(|stored| !stored.is_declared)
        };
        let (above, _) = self.layers.split_at(self.layers_above_built_in);
        if let Some(stored) = in_layers(above).filter(|stored| stored.is_declared) {
            return Some(stored.counts);
        }

        let mut built_in = self.built_in.counters();
        match built_in.find(|(unit, _)| unit.map_or(is_core, is_named)) {
            Some((_, counts)) => Some(counts),
            None => in_layers(&self.layers).map(|stored| stored.counts),
        }
    }

    /// Whether a vendor's table for this model is in use, beyond the built-in facts.
    pub fn has_vendor_tables(&self) -> bool {
        self.layers.iter().any(|layer| layer.model.is_some())
    }

    /// One line that names each table for this model and where it comes from, highest first.
    pub fn origin(&self) -> String {
        let describe = |layer: &TableLayer| {
            let model = layer.model.as_ref()?;
            Some(format!("{model} ({})", layer.origin))
        };
        let (above, below) = self.layers.split_at(self.layers_above_built_in);

        let mut models: Vec<String> = above.iter().filter_map(describe).collect();
        if let Some(model) = self.built_in.model {
            models.push(format!("{} (built in)", model.table_version()));
        }
        models.extend(below.iter().filter_map(describe));

        if models.is_empty() {
            return "generic metrics only: no table knows this CPU".to_owned();
        }
        printable(&models.join(", ")).into_owned()
    }
}

/// Whether the event is for one of a hybrid CPU's core types, such as `cpu_atom`.
fn is_for_core_type(event: &EventDef) -> bool {
    event
        .pmu
        .as_ref()
        .is_some_and(|pmu| pmu.starts_with("cpu_"))
}

/// Fills in what `event` lacks from a lower layer's event of the same name and PMU.
fn fill_in(event: &mut EventDef, lower: EventDef, is_override: bool) {
    // A constraint belongs to an encoding, and not to a name.
    if event.terms == lower.terms {
        event.counters = event.counters.or(lower.counters);
        event.shared_register = event.shared_register.or(lower.shared_register);
        event.retirement_latency = event.retirement_latency.or(lower.retirement_latency);
    }

    // An override may give the name another meaning.
    if is_override && event.terms != lower.terms {
        return;
    }
    if event.description.is_empty() {
        event.description = lower.description;
        event.long_description = lower.long_description;
    } else if event.long_description.is_empty() && !is_override {
        let texts = [lower.long_description, lower.description];
        let says_more = |text: &String| !text.is_empty() && *text != event.description;
        event.long_description = texts.into_iter().find(says_more).unwrap_or_default();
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
