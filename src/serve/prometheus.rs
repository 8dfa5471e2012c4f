//! Prometheus's text exposition format, version 0.0.4.

use std::collections::BTreeSet;

use super::base_unit::BaseUnit;
use super::labels::{MetricFamily, SeriesKind, SeriesName};
use crate::aggregate::{Measurement, Value};
use crate::format::Text;
use crate::stream::GapCauses;

/// The media type of an exposition.
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// All that the exposition says of one row or metric.
pub struct SeriesSample<'a> {
    pub name: &'a SeriesName,
    /// In the row's own unit; `None` if there is no number to give.
    pub value: Option<f64>,
    /// The measurement that says whether it is supported, and gives its coverage.
    pub measurement: Measurement,
    /// Why events were missed lately; `None` if none were. The set is empty if counting was off.
    pub gaps: Option<GapCauses>,
    /// How many intervals have lacked a part of the count.
    pub partial_intervals: u64,
}

impl SeriesSample<'_> {
    /// An event that happens only in the kernel cannot be counted in user mode, though it opens.
    fn is_supported(&self) -> bool {
        !matches!(
            self.measurement.value,
            Value::NotSupported | Value::KernelOnly
        )
    }

    fn coverage(&self) -> Option<f64> {
        match self.measurement.value {
            Value::NotSupported | Value::KernelOnly | Value::Undefined => None,
            Value::NotCounted => Some(0.0),
            _ => Some(self.measurement.coverage() as f64 / 10_000.0),
        }
    }
}

/// Why `measurement` lacks some or all of the events of its window; `None` if it is whole.
pub fn gaps_of(measurement: &Measurement) -> Option<GapCauses> {
    (measurement.is_partial() || measurement.value == Value::NotCounted).then_some(measurement.gaps)
}

/// Writes the exposition of these events and metrics.
pub fn write_exposition(events: &[SeriesSample], metrics: &[SeriesSample], out: &mut Text) {
    for (noun, samples) in [("event", events), ("metric", metrics)] {
        let families: BTreeSet<_> = samples.iter().map(|sample| sample.name.family).collect();
        for family in families {
            write_values(family, samples, out);
        }

        write_quality(noun, samples, out);
        write_gap_causes(noun, samples, out);
    }
}

fn write_values(family: MetricFamily, samples: &[SeriesSample], out: &mut Text) {
    let unit = family.unit.map_or("", BaseUnit::suffix);
    let (name, help) = match family.kind {
        SeriesKind::Count if family.unit.is_none() => (
            "evstat_events_total".to_owned(),
            "Events counted, scaled up for multiplexing.",
        ),
        SeriesKind::Count => (
            format!("evstat_event{unit}_total"),
            "Amount counted, scaled up for multiplexing.",
        ),
        SeriesKind::Level => (
            format!("evstat_level{unit}"),
            "Reading of an event that is a level.",
        ),
        SeriesKind::Metric => (
            format!("evstat_metric{unit}"),
            "Value of a metric since the previous scrape.",
        ),
    };

    let series = samples
        .iter()
        .filter(|sample| sample.name.family == family)
        .filter_map(|sample| Some((&sample.name.labels, sample.value? * sample.name.factor)));
    write_family(&name, help, series, out);
}

/// Writes the families that say how far to trust the values. `noun` is `event` or `metric`.
fn write_quality(noun: &str, samples: &[SeriesSample], out: &mut Text) {
    let mut write = |suffix: &str, help: &str, value: fn(&SeriesSample) -> Option<f64>| {
        let series = samples
            .iter()
            .filter_map(|sample| Some((&sample.name.labels, value(sample)?)));
        write_family(&format!("evstat_{noun}_{suffix}"), help, series, out);
    };

    write(
        "supported",
        "0 if it cannot be counted, so that it has no value.",
        |sample| Some(sample.is_supported().into()),
    );
    write(
        "coverage_ratio",
        "Share of the recent time for which it had a counter.",
        |sample| sample.coverage(),
    );
    write(
        "partial",
        "1 if it has lately missed some or all events.",
        |sample| {
            sample
                .is_supported()
                .then_some(sample.gaps.is_some().into())
        },
    );
    write(
        "partial_intervals_total",
        "Intervals in which some or all of the count was missed.",
        |sample| {
            let is_count = sample.name.family.kind == SeriesKind::Count;
            (is_count && sample.is_supported()).then_some(sample.partial_intervals as f64)
        },
    );
}

/// Writes a series for each cause of each partial value.
fn write_gap_causes(noun: &str, samples: &[SeriesSample], out: &mut Text) {
    let mut series = Vec::new();
    for sample in samples.iter().filter(|sample| sample.is_supported()) {
        let labels = sample.name.labels.strip_suffix('}').unwrap_or_default();
        for cause in sample.gaps.unwrap_or_default().iter() {
            // A cause's name in JSON is a quoted word, as a label's value is.
            let name = serde_json::json!(cause);
            series.push((format!("{labels},cause={name}}}"), 1.0));
        }
    }

    let name = format!("evstat_{noun}_partial_cause");
    write_family(&name, "1 for each reason that it is partial.", series, out);
}

/// Writes one family from the labels and the value of each series. An empty family is left out.
pub fn write_family(
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    out: &mut Text,
) {
    let kind = if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    };

    for (index, (labels, value)) in series.into_iter().enumerate() {
        if index == 0 {
            writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}");
        }
        writeln!(out, "{name}{} {value}", labels.as_ref());
    }
}
