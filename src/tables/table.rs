//! One table in memory, between the JSON files that it is loaded from and the index that stores it.

use std::collections::{BTreeMap, btree_map};
use std::io;

use super::definitions::{AllowedCounters, CounterCounts, EventDef, MetricDef, MetricGroupDef};
use super::limits::{MAX_TABLE_SIZE, too_large};

/// What makes an event or a metric unique within a table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct DefinitionKey {
    /// The name, in lower case.
    pub name: String,
    /// The PMU; `None` for every core PMU.
    pub pmu: Option<String>,
    /// The pattern for the PMU's `identifier`.
    pub compat: Option<String>,
}

/// The definitions for one CPU model, for one architecture's system PMUs, or for all CPUs.
#[derive(Default)]
pub struct LoadedTable {
    /// The events, sorted by name.
    pub events: BTreeMap<DefinitionKey, EventDef>,
    /// The metrics, sorted by name.
    pub metrics: BTreeMap<DefinitionKey, MetricDef>,
    /// The descriptions in `metricgroups.json`.
    pub group_descriptions: Vec<MetricGroupDef>,
    /// The numbers in `counter.json`, by PMU.
    pub declared_counters: BTreeMap<Option<String>, CounterCounts>,
    /// Roughly how many bytes the definitions take.
    size: usize,
}

impl LoadedTable {
    /// Adds an event. A repeat with the same encoding is ignored, and any other is an error.
    pub fn add_event(&mut self, event: EventDef) -> Result<(), String> {
        self.size += size_of::<EventDef>()
            + text_size([&event.name, &event.terms])
            + text_size([&event.description, &event.long_description])
            + text_size(event.pmu.iter().chain(&event.compat));

        let key = DefinitionKey {
            name: event.name.clone(),
            pmu: event.pmu.clone(),
            compat: event.compat.clone(),
        };
        insert_unique(self.events.entry(key), event, |a, b| a.terms == b.terms)
    }

    /// Adds a metric. A repeat with the same formula is ignored, and any other is an error.
    pub fn add_metric(&mut self, metric: MetricDef) -> Result<(), String> {
        self.size += size_of::<MetricDef>()
            + text_size([&metric.name, &metric.formula])
            + text_size([&metric.description, &metric.long_description])
            + text_size(metric.groups.iter().chain(&metric.ungrouped_in))
            + text_size(&metric.threshold)
            + text_size(metric.pmu.iter().chain(&metric.compat));

        let key = DefinitionKey {
            name: metric.name.to_lowercase(),
            pmu: metric.pmu.clone(),
            compat: metric.compat.clone(),
        };
        insert_unique(self.metrics.entry(key), metric, |a, b| {
            a.formula == b.formula
        })
    }

    /// Adds the descriptions of metric groups.
    pub fn describe_groups(&mut self, groups: Vec<MetricGroupDef>) {
        for group in groups {
            self.size += text_size([&group.name, &group.description]);
            self.group_descriptions.push(group);
        }
    }

    /// Fails if the table has outgrown its limit.
    ///
    /// The size of the files does not bound it: `ArchStdEvent` and perfmon's aliases copy text.
    pub fn check_size(&self) -> io::Result<()> {
        if self.size as u64 > MAX_TABLE_SIZE {
            return Err(too_large("one CPU's table is", MAX_TABLE_SIZE));
        }
        Ok(())
    }

    /// The numbers of counters that the events' `Counter` fields imply, by PMU.
    pub fn implied_counters(&self) -> BTreeMap<Option<String>, CounterCounts> {
        let mut by_pmu: BTreeMap<_, CounterCounts> = BTreeMap::new();

        for event in self.events.values() {
            let Some(allowed) = event.counters else {
                continue;
            };
            let counts = by_pmu.entry(event.pmu.clone()).or_default();
            match allowed {
                AllowedCounters::General { mask, .. } => {
                    let highest = (u32::BITS - mask.leading_zeros()) as u8;
                    counts.general = counts.general.max(highest);
                }
                AllowedCounters::Fixed(number) => counts.fixed = counts.fixed.max(number + 1),
            }
        }
        by_pmu
    }
}

fn text_size<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    let sizes = texts.into_iter().map(|t| size_of::<String>() + t.len());
    sizes.sum()
}

fn insert_unique<T>(
    entry: btree_map::Entry<DefinitionKey, T>,
    definition: T,
    is_same: fn(&T, &T) -> bool,
) -> Result<(), String> {
    match entry {
        btree_map::Entry::Vacant(vacant) => {
            vacant.insert(definition);
            Ok(())
        }
        btree_map::Entry::Occupied(first) if is_same(first.get(), &definition) => Ok(()),
        btree_map::Entry::Occupied(_) => {
            Err("an earlier entry has the same name and another definition".to_owned())
        }
    }
}
