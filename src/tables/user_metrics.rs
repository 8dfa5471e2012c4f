//! The metrics of `--formula` and `--metrics-file`, indexed by name and by group.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::MetricDef;

/// The user's own metrics. All keys are in lower case.
#[derive(Default)]
pub struct UserMetricSet {
    by_name: BTreeMap<String, Vec<MetricDef>>,
    names_by_group: BTreeMap<String, BTreeSet<String>>,
}

impl UserMetricSet {
    /// Adds metrics. They replace those of the same name that an earlier call added.
    ///
    /// Within one call, a metric replaces an earlier one only if both are for the same PMU.
    pub fn add(&mut self, metrics: &[MetricDef]) {
        let mut added: BTreeMap<String, Vec<MetricDef>> = BTreeMap::new();

        for metric in metrics {
            let key = metric.name.to_lowercase();
            for group in &metric.groups {
                let names = self.names_by_group.entry(group.to_lowercase()).or_default();
                names.insert(key.clone());
            }

            let same_name = added.entry(key).or_default();
            same_name
                .retain(|earlier| earlier.pmu != metric.pmu || earlier.compat != metric.compat);
            same_name.push(metric.clone());
        }
        self.by_name.extend(added);
    }

    /// The metrics of this name, if there are any.
    pub fn get(&self, key: &str) -> Option<&Vec<MetricDef>> {
        self.by_name.get(key)
    }

    /// The names of all metrics.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// The names of the metrics that joined a group, including any that were replaced since.
    pub fn keys_in_group(&self, key: &str) -> impl Iterator<Item = &str> {
        let names = self.names_by_group.get(key);
        names.into_iter().flatten().map(String::as_str)
    }
}
