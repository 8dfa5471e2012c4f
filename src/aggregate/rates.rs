//! Counts by the second of wall time: the values of `--rate`, and the comment that uncore and
//! energy rows get without it.

use std::time::Duration;

use super::frame::RATE_COMMENT;
use super::measurement::{Measurement, Value};
use crate::expr::{Operator, Program, Step};
use crate::stream::{Manifest, Metric, Series, SeriesId};

/// The unit of a count in `unit`, by the second.
pub fn rate_unit(unit: &str) -> String {
    match power_unit(unit) {
        Some(watts) => watts.to_owned(),
        None => format!("{unit}/s"),
    }
}

/// The unit of power, if `unit` is one of energy.
fn power_unit(unit: &str) -> Option<&'static str> {
    match unit {
        "J" | "Joules" | "joules" => Some("W"),
        "mJ" => Some("mW"),
        _ => None,
    }
}

/// `measurement` divided by the time in which it was counted.
pub(super) fn per_second(mut measurement: Measurement, time: Duration) -> Measurement {
    if let Some(count) = measurement.value.number() {
        measurement.value = if time.is_zero() {
            Value::NotCounted
        } else {
            Value::Real(count / time.as_secs_f64())
        };
    }
    measurement
}

/// A comment for each uncore or energy series that has no metric beside it. Such counts go on
/// whatever the target does, so they say little until they are divided by the time.
pub(super) fn comments(manifest: &Manifest) -> Vec<Metric> {
    let mut has_metric = vec![false; manifest.series.len()];
    for metric in &manifest.metrics {
        has_metric[metric.anchor.0] = true;
    }

    let mut comments = Vec::new();
    for (index, series) in manifest.series.iter().enumerate() {
        if !has_metric[index] && wants_comment(manifest, series) {
            comments.push(comment(manifest, SeriesId(index)));
        }
    }
    comments
}

fn wants_comment(manifest: &Manifest, series: &Series) -> bool {
    let first = &series.parts[0];

    series.parts.iter().all(|part| {
        let event = &manifest.events[part.event.0];
        (event.uncore || power_unit(&part.unit).is_some())
            && event.gauge.is_none()
            && (&part.unit, part.scale) == (&first.unit, first.scale)
    })
}

fn comment(manifest: &Manifest, anchor: SeriesId) -> Metric {
    let parts = &manifest.series[anchor.0].parts;

    Metric {
        name: RATE_COMMENT.to_owned(),
        unit: Some(rate_unit(&parts[0].unit)),
        scale: parts[0].scale,
        pmu: None,
        formula: Program::from(Step::Count(0)).combine(Operator::Divide, Step::Elapsed.into()),
        threshold: None,
        inputs: vec![parts.iter().map(|part| part.event).collect()],
        anchor,
        topdown: None,
        comment: true,
        pass_length: manifest.events[parts[0].event.0].pass_length,
        scope: None,
    }
}
