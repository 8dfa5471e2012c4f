//! One metric entry of the kernel's layout, as a `MetricDef`; and the checks that every metric passes.

use super::def::{Expansion, GroupConstraint, MetricDef, ScaleUnit};
use super::json::Entry;
use super::{FormulaCheck, event};

pub fn read(entry: &Entry) -> Result<MetricDef, String> {
    let (description, long_description) = event::descriptions(entry)?;
    Ok(MetricDef {
        name: entry.name("MetricName")?,
        pmu: event::unit(entry)?,
        compat: event::compat(entry)?,
        formula: entry.required("MetricExpr")?,
        threshold: entry.text("MetricThreshold")?,
        scale_unit: event::scale_unit(entry)?,
        groups: entry.list("MetricGroup")?,
        constraint: entry
            .text("MetricConstraint")?
            .as_deref()
            .map(constraint)
            .transpose()?,
        ungrouped_in: entry.list("MetricgroupNoGroup")?,
        expansion: entry
            .text("AggregationMode")?
            .as_deref()
            .map(expansion)
            .transpose()?,
        description,
        long_description,
    })
}

fn constraint(text: &str) -> Result<GroupConstraint, String> {
    match text.to_uppercase().as_str() {
        "NO_GROUP_EVENTS" => Ok(GroupConstraint::Always),
        "NO_GROUP_EVENTS_NMI" | "NO_NMI_WATCHDOG" => Ok(GroupConstraint::WithWatchdog),
        "NO_GROUP_EVENTS_SMT" => Ok(GroupConstraint::WithSmt),
        "NO_THRESHOLD_AND_NMI" => Ok(GroupConstraint::WithWatchdogAndThresholds),
        _ => Err(format!(
            "MetricConstraint '{text}' must be NO_GROUP_EVENTS, NO_GROUP_EVENTS_NMI, NO_GROUP_EVENTS_SMT or \
             NO_THRESHOLD_AND_NMI"
        )),
    }
}

fn expansion(text: &str) -> Result<Expansion, String> {
    match text.to_lowercase().as_str() {
        "perchip" => Ok(Expansion::PerChip),
        "percore" => Ok(Expansion::PerCore),
        _ => Err(format!(
            "AggregationMode '{text}' must be PerChip or PerCore"
        )),
    }
}

/// Corrects what is known to be wrong, and refuses a metric whose formulas do not parse.
pub fn vet(mut metric: MetricDef, check: FormulaCheck) -> Result<MetricDef, String> {
    correct_system_power(&mut metric);
    check(&metric.formula).map_err(|cause| format!("the formula: {cause}"))?;
    metric
        .threshold
        .as_deref()
        .map_or(Ok(()), check)
        .map_err(|cause| format!("the threshold: {cause}"))?;
    Ok(metric)
}

/// Intel's formula takes a count to be 61 or 15.6 µJ, the hardware's units. The kernel's is 2^-32 J.
pub fn correct_system_power(metric: &mut MetricDef) {
    let uses = |text: &str| metric.formula.contains(text);
    if !metric.name.eq_ignore_ascii_case("tma_info_system_power") || !(uses(" 61") || uses("15.6"))
    {
        return;
    }
    let energy = if uses("energy\\-ram") {
        r"(power@energy\-pkg@ + power@energy\-ram@)"
    } else {
        r"power@energy\-pkg@"
    };
    metric.formula = format!("{energy} / 4294967296 / duration_time");
    metric.scale_unit = Some(ScaleUnit {
        scale: 1.0,
        unit: "W".to_owned(),
    });
    metric.description = format!(
        "{} (corrected by evstat: the vendor's formula assumes the hardware's energy unit, not the kernel's)",
        metric.description.trim_end_matches('.')
    );
}
