//! What one tidy record says of an event, a metric or a finding of `--diagnose`.

use crate::aggregate::{ErrorBar, Extremes, Key, Measurement, MetricRow, Row, RowInRegion, Value};
use crate::diagnose::Share;
use crate::format::status::{metric_status, status};
use crate::stream::GapCause;

/// The columns that differ between the records of one frame.
pub(super) struct TidyRecord<'a> {
    pub key: &'a Key,
    pub kind: &'static str,
    pub name: &'a str,
    pub unit: Option<&'a str>,
    pub pmu: Option<&'a str>,
    pub measurement: Measurement,
    pub status: &'static str,
    pub is_idle: bool,
    /// It is of one of several uncore boxes.
    pub is_one_box: bool,
    pub spread: Option<f64>,
    pub extremes: Option<&'a Extremes>,
    pub in_region: Option<RowInRegion>,
    pub processes: Option<usize>,
}

impl<'a> TidyRecord<'a> {
    pub fn of_event(row: &'a Row) -> Self {
        // A column of counts stays one of integers.
        let mut measurement = row.measurement;
        if measurement.value == Value::Idle && !row.fractional {
            measurement.value = Value::Count(0);
        }

        Self {
            key: &row.key,
            kind: "event",
            name: &row.name,
            unit: Some(&row.unit),
            pmu: row.pmu.as_deref(),
            measurement,
            status: status(&row.measurement),
            is_one_box: row.is_one_box,
            is_idle: row.measurement.value == Value::Idle,
            spread: row.spread,
            extremes: row.extremes.as_deref(),
            in_region: row.in_region,
            processes: row.processes,
        }
    }

    pub fn of_metric(row: &'a Row, metric: &'a MetricRow) -> Self {
        Self {
            key: &row.key,
            kind: "metric",
            name: &metric.label.name,
            unit: metric.label.unit.as_deref(),
            pmu: metric.label.pmu.as_deref(),
            measurement: metric.measurement,
            status: metric_status(metric),
            is_one_box: metric.label.is_of_one_box,
            is_idle: metric.measurement.value == Value::Idle,
            spread: None,
            extremes: metric.extremes.as_deref(),
            in_region: row.in_region.map(|in_region| RowInRegion {
                per_entry: None,
                empty_region: None,
                ..in_region
            }),
            processes: row.processes,
        }
    }

    /// A record of `--diagnose` that has only text, in the column `name`.
    pub fn of_text(key: &'a Key, kind: &'static str, text: &'a str) -> Self {
        Self {
            key,
            kind,
            name: text,
            unit: None,
            pmu: None,
            measurement: Measurement::default(),
            status: "",
            spread: None,
            extremes: None,
            in_region: None,
            processes: None,
            is_one_box: false,
            is_idle: false,
        }
    }

    pub fn of_share(key: &'a Key, share: &'a Share) -> Self {
        let mut measurement = Measurement {
            value: Value::Real(share.percent),
            error: match share.error {
                Some(0.0) => ErrorBar::Exact,
                Some(points) if share.percent > 0.0 => {
                    ErrorBar::Percent(100.0 * points / share.percent)
                }
                _ => ErrorBar::Unknown,
            },
            ..Measurement::default()
        };
        if share.is_partial {
            measurement.gaps = GapCause::Unknown.into();
        }

        Self {
            unit: Some(if share.is_of_slots {
                "% of slots"
            } else {
                "% of time"
            }),
            measurement,
            status: status(&measurement),
            ..Self::of_text(key, "share", &share.name)
        }
    }
}
