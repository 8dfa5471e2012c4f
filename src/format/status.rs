//! The words that say whether a value was counted, as tidy records and pages give them.

use crate::aggregate::{Measurement, MetricRow, Value};

/// The status of an event.
pub(super) fn status(measurement: &Measurement) -> &'static str {
    match measurement.value {
        _ if measurement.is_partial() => "partial",
        Value::Count(_) | Value::Real(_) => "counted",
        Value::Idle => "idle",
        Value::NotCounted | Value::KernelOnly => "not counted",
        Value::NotSupported => "not supported",
        Value::Undefined => "undefined",
    }
}

/// The status of a metric.
pub(super) fn metric_status(metric: &MetricRow) -> &'static str {
    if metric.is_out_of_range() && !metric.measurement.is_partial() {
        "out of range"
    } else {
        status(&metric.measurement)
    }
}
