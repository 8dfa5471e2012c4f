//! The metrics and metric groups, and whether each can run on this machine.

use std::collections::{BTreeMap, HashSet};

use super::availability::{plainly_lacks_an_event, why_unavailable};
use super::entry::{Listing, MetricEntry, MetricGroupEntry};
use super::query::{Category, ListQuery};
use crate::diag::Result;
use crate::machine::Machine;
use crate::metric::{Catalog, Compiler, MetricTarget, Variant};
use crate::resolve::{Event, Resolver};
use crate::tables::MetricDef;

/// Adds the metrics and the groups that `query` asks for.
pub(super) fn add(resolver: &Resolver, query: &ListQuery, listing: &mut Listing) -> Result<()> {
    let machine = resolver.machine;
    let mut checker = MetricChecker {
        machine,
        query,
        compiler: Compiler::new(resolver, MetricTarget::cpus(machine.online()?))?,
    };

    // Only `--all` needs the reason why a metric cannot run, which takes compiling it.
    let mut definitions = checker.compiler.catalog.all();
    if !query.unavailable && !resolver.may_have_table_events()? {
        definitions.retain(|metric| !plainly_lacks_an_event(machine, &metric.formula));
    }

    let mut groups = matching_groups(&checker.compiler.catalog, query, &definitions);

    let selected = selected_by_other_names(&checker.compiler.catalog, query);

    for definition in definitions {
        let is_match = matches_metric(query, &definition)
            || selected.contains(&definition.name.to_lowercase());
        let is_listed = query.wants(Category::Metric) && is_match;
        let mut group_keys: Vec<_> = definition
            .groups
            .iter()
            .map(|name| name.to_lowercase())
            .collect();
        group_keys.retain(|key| groups.contains_key(key));
        if !is_listed && group_keys.is_empty() {
            continue;
        }

        let status = checker.check(&definition);
        if !status.is_on_unit {
            continue;
        }

        for key in &group_keys {
            if let Some(group) = groups.get_mut(key) {
                add_member(group, &definition.name, status.unavailable.as_deref());
            }
        }
        if is_listed {
            listing.metrics.push(MetricEntry {
                definition,
                unavailable: status.unavailable,
            });
        }
    }

    groups.retain(|_, group| !group.members.is_empty() || group.unavailable.is_some());
    listing.groups.extend(groups.into_values());
    Ok(())
}

/// The groups that `query` asks for, without members yet, by their name in lower case.
fn matching_groups(
    catalog: &Catalog,
    query: &ListQuery,
    metrics: &[MetricDef],
) -> BTreeMap<String, MetricGroupEntry> {
    let mut groups = BTreeMap::new();
    if !query.wants(Category::MetricGroup) {
        return groups;
    }

    let described = catalog
        .group_descriptions()
        .into_iter()
        .map(|group| (group.name, group.description));
    let undescribed = metrics
        .iter()
        .flat_map(|metric| &metric.groups)
        .map(|name| (name.clone(), String::new()));

    for (name, description) in described.chain(undescribed) {
        if query.matches(&[&name], &[&description]) {
            groups
                .entry(name.to_lowercase())
                .or_insert(MetricGroupEntry {
                    name,
                    description,
                    members: Vec::new(),
                    unavailable: None,
                });
        }
    }
    groups
}

/// The metrics that the query's words select in `-M`, which also knows names such as `tma_retiring`.
fn selected_by_other_names(catalog: &Catalog, query: &ListQuery) -> HashSet<String> {
    let selections = query.words.iter().flat_map(|word| catalog.select(word));
    selections
        .flatten()
        .map(|selected| catalog.canonical_name(&selected.definition.name))
        .collect()
}

/// A metric also matches by the names of its groups.
fn matches_metric(query: &ListQuery, metric: &MetricDef) -> bool {
    let mut names = vec![metric.name.as_str()];
    names.extend(metric.groups.iter().map(String::as_str));
    query.matches(&names, &[&metric.description, &metric.long_description])
}

fn add_member(group: &mut MetricGroupEntry, metric: &str, unavailable: Option<&str>) {
    if let Some(reason) = unavailable {
        if group.members.is_empty() && group.unavailable.is_none() {
            group.unavailable = Some(reason.to_owned());
        }
        return;
    }

    // A metric comes once for each core type that has a formula for it.
    if group.members.last().is_none_or(|last| last != metric) {
        group.members.push(metric.to_owned());
    }
    group.unavailable = None;
}

/// What compiling a metric showed.
struct MetricStatus {
    unavailable: Option<String>,
    /// It reads an event of the PMU that `--unit` names, or there is no such option.
    is_on_unit: bool,
}

/// Compiles metrics to learn whether they can run.
struct MetricChecker<'a> {
    machine: &'a Machine,
    query: &'a ListQuery,
    compiler: Compiler<'a>,
}

impl MetricChecker<'_> {
    /// One variant that can run is enough, as it is for `-M`.
    fn check(&mut self, metric: &MetricDef) -> MetricStatus {
        let variants = match self.compiler.variants(metric, "") {
            Ok(variants) => variants,
            Err(error) => return self.failed(error.message()),
        };

        let best = variants
            .iter()
            .map(|variant| self.check_variant(metric, variant))
            .min_by_key(|status| (!status.is_on_unit, status.unavailable.is_some()));
        best.unwrap_or_else(|| self.failed("it is for a PMU that this machine lacks"))
    }

    fn check_variant(&mut self, metric: &MetricDef, variant: &Variant) -> MetricStatus {
        let program = match self.compiler.formula(metric, variant) {
            Ok(program) => program,
            Err(error) => return self.failed(error.message()),
        };
        if let Some(reason) = self
            .compiler
            .missing_event_reason(metric, variant, &program)
        {
            return self.failed(&reason);
        }

        let events: Vec<&Event> = Compiler::operands_of(&program)
            .iter()
            .flat_map(|operand| &self.compiler.operands[operand.0].events)
            .collect();

        let unavailable = events.iter().find_map(|event| {
            let reason = why_unavailable(self.machine, event)?;
            Some(format!("it needs {}, and {reason}", event.label))
        });
        let is_of_unit = |event: &&Event| self.query.wants_unit(&event.pmu.name);
        MetricStatus {
            unavailable,
            is_on_unit: self.query.unit.is_none() || events.iter().any(is_of_unit),
        }
    }

    fn failed(&self, reason: &str) -> MetricStatus {
        MetricStatus {
            unavailable: Some(reason.to_owned()),
            is_on_unit: self.query.unit.is_none(),
        }
    }
}
