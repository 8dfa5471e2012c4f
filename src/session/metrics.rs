//! Gathers the names of the metrics that an [`EventConfig`] asks for.

use super::config::EventConfig;
use crate::diag::{Diagnostic, Result};
use crate::metric::{self, Catalog, MetricTarget, user};
use crate::resolve::Resolver;

const MAX_TOPDOWN_LEVEL: u8 = 6;

/// The members of the group `IO` that are counted at the root ports, in the order of perf's columns.
const ROOT_PORT_METRICS: [&str; 4] = [
    "pcie_inbound_read",
    "pcie_inbound_write",
    "pcie_outbound_read",
    "pcie_outbound_write",
];

/// The metrics and metric groups to compute. The user's own metrics are added to `resolver`.
pub(super) fn names(events: &EventConfig, resolver: &mut Resolver) -> Result<Vec<String>> {
    let mut names = events.metrics.clone();
    names.extend(define_user_metrics(events, resolver)?);

    for name in &events.optional_metrics {
        let alone = std::slice::from_ref(name);
        let compiled = metric::compile(resolver, alone, MetricTarget::default(), false);
        if compiled.is_ok() {
            names.push(name.clone());
        }
    }

    if let Some(depth) = events.topdown_depth {
        names.extend(topdown_groups(resolver, depth)?);
    }
    if events.transactions {
        names.push("transaction".to_owned());
    }
    if events.smi_cost {
        names.push("smi".to_owned());
    }
    if events.root_ports.is_some() {
        names.extend(ROOT_PORT_METRICS.map(str::to_owned));
    }
    Ok(names)
}

/// Returns the names to compute: every formula and, if no metric is named, all in the files.
fn define_user_metrics(events: &EventConfig, resolver: &mut Resolver) -> Result<Vec<String>> {
    let mut definitions = Vec::new();
    let mut wanted = Vec::new();

    for path in &events.metrics_files {
        for metric in user::from_file(resolver, path)? {
            if events.metrics.is_empty() {
                wanted.push(metric.name.clone());
            }
            definitions.push(metric);
        }
    }
    for assignment in &events.formulas {
        let metric = user::from_formula(resolver, assignment)?;
        wanted.push(metric.name.clone());
        definitions.push(metric);
    }

    // Adding opens the tables, which a run without metrics must not pay for.
    if !definitions.is_empty() {
        resolver.add_metrics(&definitions)?;
    }
    Ok(wanted)
}

/// The groups `TopdownL1` to `TopdownL<depth>`. A `depth` of 0 means every level.
fn topdown_groups(resolver: &Resolver, depth: u8) -> Result<Vec<String>> {
    let catalog = Catalog::new(resolver)?;
    let mut groups: Vec<_> = (1..=MAX_TOPDOWN_LEVEL)
        .map(|level| format!("TopdownL{level}"))
        .take_while(|group| !catalog.in_group(group).is_empty())
        .collect();

    if groups.is_empty() {
        let error = Diagnostic::new("there are no topdown metrics for this CPU");
        return Err(resolver.with_table_advice(error));
    }
    if usize::from(depth) > groups.len() {
        let deepest = groups.len();
        let error = Diagnostic::usage(format!("the deepest topdown level here is {deepest}"));
        return Err(resolver.with_table_advice(error));
    }

    if depth > 0 {
        groups.truncate(depth.into());
    }
    Ok(groups)
}
