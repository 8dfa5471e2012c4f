//! Finds metric definitions by name and by group.
//!
//! A name means, in this order: the user's own metric, that of `EVSTAT_PMU_EVENTS`, the built-in
//! one, or an installed table's. So installing tables adds names and groups, and changes none.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::builtin::{BuiltInGroup, BuiltInMetrics};
use super::{common, corrections, old_names};
use crate::diag::{Diagnostic, Result};
use crate::resolve::Resolver;
use crate::tables::{MetricDef, MetricGroupDef, Tables};

/// The modifiers that may follow a metric's name. They choose privilege levels, as for an event.
const MODIFIERS: &str = "ukhIGH";

/// The group of the metrics that are in no other.
const NO_GROUP: &str = "No_group";

/// Every metric definition for this machine.
pub struct Catalog<'a> {
    tables: &'a Tables,
    /// The built-in and the common metrics, by name in lower case.
    built_in: HashMap<String, Vec<MetricDef>>,
    /// For each other name of a built-in metric, in lower case, the metric's own name.
    aliases: HashMap<String, String>,
    /// Whether it is optional, for each built-in metric of any CPU, by name in lower case.
    optional: HashMap<String, bool>,
    /// For each built-in group that has members here, by name in lower case, their names.
    members: HashMap<String, Vec<String>>,
    groups: Vec<BuiltInGroup>,
}

/// Who wrote a definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MetricOrigin {
    /// `--formula` or `--metrics-file`.
    User,
    BuiltIn,
    /// An installed table, or `EVSTAT_PMU_EVENTS`.
    Table,
}

/// A metric that `-M` asked for.
pub struct SelectedMetric {
    /// Its name is the one to print, which may be an alias.
    pub definition: MetricDef,
    /// The letters after the colon in `-M ipc:u`.
    pub modifiers: String,
    /// The group through which it was selected, or `None` if it was named itself.
    pub group: Option<String>,
}

impl<'a> Catalog<'a> {
    /// Opens the tables of the resolver's machine.
    pub fn new(resolver: &'a Resolver) -> Result<Self> {
        let tables = resolver.tables()?;
        let BuiltInMetrics {
            metrics,
            aliases,
            optional,
            groups,
        } = BuiltInMetrics::new(resolver.machine, tables);

        let mut built_in: HashMap<String, Vec<MetricDef>> = HashMap::new();
        let mut members: HashMap<String, Vec<String>> = HashMap::new();
        for metric in metrics.into_iter().chain(common::definitions()) {
            for group in &metric.groups {
                let names = members.entry(group.to_lowercase()).or_default();
                if !names.contains(&metric.name) {
                    names.push(metric.name.clone());
                }
            }
            let key = metric.name.to_lowercase();
            built_in.entry(key).or_default().push(metric);
        }

        Ok(Self {
            tables,
            built_in,
            aliases,
            optional,
            members,
            groups,
        })
    }

    /// Who wrote `metric`, which this catalog returned.
    pub fn origin(&self, metric: &MetricDef) -> MetricOrigin {
        if self.tables.is_users_metric(&metric.name) {
            return MetricOrigin::User;
        }

        let key = self.canonical_name(&metric.name);
        let mut namesakes = self.built_in.get(&key).into_iter().flatten();
        if namesakes.any(|built_in| built_in.formula == metric.formula) {
            MetricOrigin::BuiltIn
        } else {
            MetricOrigin::Table
        }
    }

    /// A name in lower case that is the same for a built-in metric and for all its aliases.
    pub fn canonical_name(&self, name: &str) -> String {
        let key = name.to_lowercase();
        self.aliases.get(&key).cloned().unwrap_or(key)
    }

    /// The definitions of `name`, in any letter case. A hybrid CPU has one for each core type.
    pub fn named(&self, name: &str) -> Vec<MetricDef> {
        let key = name.to_lowercase();
        let Some(built_in) = self.built_in.get(&key) else {
            return self.with_alias(&key, self.in_tables(name));
        };
        if !self.replaces_built_in(name) {
            return built_in.clone();
        }

        // A replacement takes the built-in metric's place in its groups.
        let mut replacements = self.in_tables(name);
        for metric in &mut replacements {
            for group in &built_in[0].groups {
                if !has_name(&metric.groups, group) && !self.tables.is_override_group(group) {
                    metric.groups.push(group.clone());
                }
            }
        }
        replacements
    }

    /// The definitions that `name` means inside a formula from `origin`.
    ///
    /// A table's formulas mean that table's metrics, which may have another scale than the
    /// built-in ones of the same name: Arm's are in percent.
    pub fn referenced(&self, name: &str, origin: MetricOrigin) -> Vec<MetricDef> {
        if origin == MetricOrigin::Table {
            let found = self.in_tables(name);
            if !found.is_empty() {
                return found;
            }
        }
        self.named(name)
    }

    fn replaces_built_in(&self, name: &str) -> bool {
        self.tables.is_users_metric(name) || self.tables.is_override_metric(name)
    }

    fn in_tables(&self, name: &str) -> Vec<MetricDef> {
        self.corrected(self.tables.metrics_named(name))
    }

    fn corrected(&self, mut metrics: Vec<MetricDef>) -> Vec<MetricDef> {
        for metric in &mut metrics {
            // The user's formulas are computed as written, unless the file is Intel's.
            if metric.name.starts_with("tma_") || !self.tables.is_users_metric(&metric.name) {
                corrections::apply(metric);
            }
        }
        metrics
    }

    /// If `alias` names a built-in metric, adds that for the core types that `found` leaves out.
    fn with_alias(&self, alias: &str, mut found: Vec<MetricDef>) -> Vec<MetricDef> {
        let is_complete = found.iter().any(|metric| metric.pmu.is_none());
        if is_complete || self.replaces_built_in(alias) {
            return found;
        }

        let from_tables = found.len();
        for metric in self.built_in_as(alias) {
            let is_covered = |other: &MetricDef| metric.pmu.is_none() || other.pmu == metric.pmu;
            if !found[..from_tables].iter().any(is_covered) {
                found.push(metric);
            }
        }
        found
    }

    /// The built-in metric that has the other name `alias`, under that name.
    fn built_in_as(&self, alias: &str) -> Vec<MetricDef> {
        let name = self.aliases.get(alias);
        let definitions = name.and_then(|name| self.built_in.get(name));

        let mut definitions = definitions.cloned().unwrap_or_default();
        for metric in &mut definitions {
            metric.name = alias.to_owned();
        }
        definitions
    }

    /// The own name, in lower case, of the built-in group that `group` selects here.
    fn built_in_group(&self, group: &str) -> Option<String> {
        let aliased = self.groups.iter().find(|own| has_name(&own.aliases, group));
        let key = aliased.map_or(group, |own| own.name).to_lowercase();

        let is_built_in = self.members.contains_key(&key) && !self.tables.is_override_group(group);
        is_built_in.then_some(key)
    }

    /// The members of `group`, in any letter case, sorted by name.
    pub fn in_group(&self, group: &str) -> Vec<MetricDef> {
        if group.eq_ignore_ascii_case(NO_GROUP) {
            return self.ungrouped();
        }

        let from_tables = self.tables.metrics_in_group(group);
        let Some(key) = self.built_in_group(group) else {
            return self.prefer_built_in(self.corrected(from_tables));
        };

        // Scripts that ask for Intel's groups look for Intel's names.
        let wants_tma_names = group.to_lowercase().starts_with("tma");
        let mut members = Vec::new();
        for name in &self.members[&key] {
            if wants_tma_names {
                members.extend(self.built_in_as(&format!("tma_{name}")));
            } else {
                members.extend(self.named(name));
            }
        }

        for metric in from_tables {
            let is_new = !has_name(&self.members[&key], &metric.name);
            if is_new && self.tables.is_users_metric(&metric.name) {
                members.push(metric);
            }
        }
        members.sort_by_cached_key(|metric| metric.name.to_lowercase());
        members
    }

    fn ungrouped(&self) -> Vec<MetricDef> {
        let mut metrics = self.corrected(self.tables.metrics_in_group(NO_GROUP));
        metrics.retain(|metric| !self.is_hidden_by_built_in(metric));

        for metric in self.built_in.values().flatten() {
            if metric.groups.is_empty() && !self.replaces_built_in(&metric.name) {
                metrics.push(metric.clone());
            }
        }
        metrics.sort_by_cached_key(|metric| metric.name.to_lowercase());
        metrics
    }

    fn is_hidden_by_built_in(&self, metric: &MetricDef) -> bool {
        self.built_in.contains_key(&metric.name.to_lowercase())
            && !self.replaces_built_in(&metric.name)
    }

    /// Replaces the installed metrics that have a built-in one's name, so that a name has one value.
    fn prefer_built_in(&self, metrics: Vec<MetricDef>) -> Vec<MetricDef> {
        let mut replaced = HashSet::new();
        let mut preferred = Vec::new();

        for metric in metrics {
            if !self.is_hidden_by_built_in(&metric) {
                preferred.push(metric);
            } else if replaced.insert(metric.name.to_lowercase()) {
                preferred.extend(self.named(&metric.name));
            }
        }
        preferred
    }

    /// Every definition, whether or not its events exist here, sorted by name. Each has the groups
    /// that select it.
    pub fn all(&self) -> Vec<MetricDef> {
        let mut all = Vec::new();
        let mut installed_groups: HashMap<String, Vec<String>> = HashMap::new();

        for mut metric in self.corrected(self.tables.metrics()) {
            let key = metric.name.to_lowercase();
            if !self.tables.is_users_metric(&key) {
                metric
                    .groups
                    .retain(|group| self.built_in_group(group).is_none());
            }

            if self.built_in.contains_key(&key) {
                installed_groups.insert(key, metric.groups);
            } else {
                all.push(metric);
            }
        }

        for key in self.built_in.keys() {
            for mut metric in self.named(key) {
                if !self.replaces_built_in(key) {
                    let groups = &mut metric.groups;
                    groups.retain(|group| !self.tables.is_override_group(group));
                    groups.extend(installed_groups.get(key).into_iter().flatten().cloned());
                }
                all.push(metric);
            }
        }

        all.sort_by_cached_key(|metric| metric.name.to_lowercase());
        all
    }

    /// The groups that have a description. Of two with the same name, the first holds.
    pub fn group_descriptions(&self) -> Vec<MetricGroupDef> {
        let mut descriptions = Vec::new();
        for group in &self.groups {
            if self.built_in_group(group.name).is_some() {
                descriptions.push(MetricGroupDef {
                    name: group.name.to_owned(),
                    description: group.brief_description.to_owned(),
                });
            }
        }
        descriptions.extend(self.tables.metric_groups());
        descriptions
    }

    /// The metrics of one word of `-M`: a metric, a group or `all`, with any modifiers after a colon.
    pub fn select(&self, word: &str) -> Result<Vec<SelectedMetric>> {
        let (name, modifiers) = word.split_once(':').unwrap_or((word, ""));
        let name = name.trim();
        let modifiers = modifiers.trim();
        if let Some(letter) = modifiers.chars().find(|&c| !MODIFIERS.contains(c)) {
            return Err(Diagnostic::new(format!(
                "a metric takes the modifiers u k h I G H, and not `{letter}`"
            )));
        }

        let mut selection = self.select_exactly(name, modifiers);
        if selection.is_empty() {
            selection = self.select_by_old_name(name, modifiers);
        }

        // A script looks for the name that it asked for.
        for selected in &mut selection {
            let definition = &mut selected.definition;
            if selected.group.is_none() && self.aliases.contains_key(&definition.name) {
                let is_alias = self.origin(definition) == MetricOrigin::BuiltIn;
                if is_alias && definition.name.eq_ignore_ascii_case(name) {
                    definition.name = name.to_owned();
                }
            }
        }
        Ok(selection)
    }

    fn select_exactly(&self, name: &str, modifiers: &str) -> Vec<SelectedMetric> {
        let members = if name.eq_ignore_ascii_case("all") {
            self.all()
        } else {
            self.in_group(name)
        };

        let mut selection = Vec::new();
        for (definitions, group) in [(self.named(name), None), (members, Some(name))] {
            selection.extend(definitions.into_iter().map(|definition| SelectedMetric {
                definition,
                modifiers: modifiers.to_owned(),
                group: group.map(str::to_owned),
            }));
        }
        selection
    }

    fn select_by_old_name(&self, name: &str, modifiers: &str) -> Vec<SelectedMetric> {
        old_names::candidates(name)
            .iter()
            .map(|candidate| self.select_exactly(candidate, modifiers))
            .find(|selection| !selection.is_empty())
            .unwrap_or_default()
    }

    /// The name of the group that holds the children of the topdown metric `name`, if there is one.
    pub fn children_group(&self, name: &str) -> Option<String> {
        [format!("{name}_group"), format!("tma_{name}_group")]
            .into_iter()
            .find(|group| !self.in_group(group).is_empty())
    }

    /// Whether `name` is that of a built-in metric or group, on this CPU or on another.
    pub fn is_built_in_anywhere(&self, name: &str) -> bool {
        let is_group = |group: &BuiltInGroup| {
            group.name.eq_ignore_ascii_case(name) || has_name(&group.aliases, name)
        };
        self.optional.contains_key(&self.canonical_name(name)) || self.groups.iter().any(is_group)
    }

    /// Whether `metric` is a built-in one whose events many CPUs lack, so that a group goes on
    /// without it and says nothing.
    pub fn is_optional(&self, metric: &MetricDef) -> bool {
        self.origin(metric) == MetricOrigin::BuiltIn
            && self.optional.get(&self.canonical_name(&metric.name)) == Some(&true)
    }
}

/// Whether `names` holds `name`, in any letter case.
pub fn has_name(names: &[impl AsRef<str>], name: &str) -> bool {
    names
        .iter()
        .any(|known| known.as_ref().eq_ignore_ascii_case(name))
}
