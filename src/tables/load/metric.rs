//! Reads one metric entry of the kernel's layout.

use super::fields;
use super::json::JsonEntry;
use crate::diag::Diagnostic;
use crate::expr;
use crate::tables::definitions::{Expansion, GroupConstraint, MetricDef};

/// Converts an entry to a definition. Its formulas are not parsed here.
pub fn read(entry: &JsonEntry) -> Result<MetricDef, String> {
    let (description, long_description) = fields::descriptions(entry)?;

    Ok(MetricDef {
        name: entry.name("MetricName")?,
        pmu: fields::pmu(entry)?,
        compat: fields::compat(entry)?,
        formula: entry.required("MetricExpr")?,
        threshold: entry.text("MetricThreshold")?,
        scale_unit: fields::scale_unit(entry)?,
        groups: entry.list("MetricGroup")?,
        constraint: constraint(entry)?,
        ungrouped_in: entry.list("MetricgroupNoGroup")?,
        expansion: expansion(entry)?,
        description,
        long_description,
    })
}

fn constraint(entry: &JsonEntry) -> Result<Option<GroupConstraint>, String> {
    let Some(text) = entry.text("MetricConstraint")? else {
        return Ok(None);
    };

    match text.to_uppercase().as_str() {
        "NO_GROUP_EVENTS" => Ok(Some(GroupConstraint::Always)),
        "NO_GROUP_EVENTS_NMI" | "NO_NMI_WATCHDOG" => Ok(Some(GroupConstraint::WithWatchdog)),
        "NO_GROUP_EVENTS_SMT" => Ok(Some(GroupConstraint::WithSmt)),
        "NO_THRESHOLD_AND_NMI" => Ok(Some(GroupConstraint::WithWatchdogAndThresholds)),
        _ => Err(format!(
            "MetricConstraint '{text}' must be NO_GROUP_EVENTS, NO_GROUP_EVENTS_NMI, \
             NO_GROUP_EVENTS_SMT or NO_THRESHOLD_AND_NMI"
        )),
    }
}

fn expansion(entry: &JsonEntry) -> Result<Option<Expansion>, String> {
    let Some(text) = entry.text("AggregationMode")? else {
        return Ok(None);
    };

    match text.to_lowercase().as_str() {
        "perchip" => Ok(Some(Expansion::PerChip)),
        "percore" => Ok(Some(Expansion::PerCore)),
        _ => Err(format!(
            "AggregationMode '{text}' must be PerChip or PerCore"
        )),
    }
}

/// Parses the formula and the threshold, so that a bad one is reported with its file.
pub fn check_formulas(metric: &MetricDef) -> Result<(), Diagnostic> {
    expr::parse(&metric.formula).map_err(|error| error.context("the formula"))?;
    if let Some(threshold) = &metric.threshold {
        expr::parse(threshold).map_err(|error| error.context("the threshold"))?;
    }
    Ok(())
}
