//! What perf's three formats have in common: how they spell levels, counts and missing values.

use super::Text;
use crate::aggregate::{Level, Measurement, MetricRow, Row, Value};

/// What stands in a column of places or of PMUs for the sum of all of them.
pub const ALL: &str = "all";

/// How perf writes an aggregation level.
pub struct Spelling {
    /// The JSON key and the column's heading.
    pub name: &'static str,
    /// The width of the place's column in the human report.
    pub width: usize,
}

/// How perf writes `level`.
pub fn spelling(level: Level) -> Spelling {
    let (name, width) = match level {
        Level::All => ("", 0),
        Level::Recording => ("recording", 24),
        Level::Cpu => ("cpu", 7),
        Level::RootPort => ("port", 8),
        Level::Thread => ("thread", 24),
        Level::Process => ("process", 24),
        Level::Comm => ("comm", 16),
        Level::Socket => ("socket", 6),
        Level::Die => ("die", 12),
        Level::Cluster => ("cluster", 20),
        Level::Cache(_) => ("cache", 22),
        Level::Core => ("core", 18),
        Level::Node => ("node", 6),
    };
    Spelling { name, width }
}

/// The place of `row`, in a column of places. There a row of the whole machine needs a word too.
pub(super) fn place_label(row: &Row) -> &str {
    match row.key.level {
        Level::All => ALL,
        _ => &row.key.label,
    }
}

/// A cause of `--diagnose` for people. The name of a metric stays as `-M` takes it.
pub(super) fn cause_label(name: &str) -> &str {
    match name {
        "starved_of_cpu" => "starved of CPU",
        "off_cpu" => "off CPU",
        "on_disk" => "on disk",
        "page_faults" => "page faults",
        "system_calls" => "system calls",
        _ => name,
    }
}

/// The text that stands in place of a value that has no number.
pub fn missing(value: Value) -> &'static str {
    match value {
        Value::NotSupported => "<not supported>",
        Value::Undefined => "<undefined>",
        _ => "<not counted>",
    }
}

/// Writes a row's value. As in perf, it has two decimals if the event's scale has a fraction.
pub(super) fn write_count<'t>(row: &Row, out: &'t mut Text) -> &'t mut Text {
    write_in_row(row.measurement.value, row, out)
}

/// Writes `value` as if it were that of `row`.
#[inline]
pub(super) fn write_in_row<'t>(value: Value, row: &Row, out: &'t mut Text) -> &'t mut Text {
    match value {
        Value::Count(count) => out.integer(count),
        Value::Real(value) if row.fractional => out.fixed(value, 2),
        Value::Real(value) => out.fixed(value, 0),
        // Scripts expect the 0 that perf prints. Each format marks it in the same row.
        Value::KernelOnly => out.push("0"),
        other => out.push(missing(other)),
    }
}

/// The number of decimals that perf gives a metric.
pub(super) fn metric_decimals(metric: &MetricRow) -> usize {
    if metric.has_unit { 1 } else { 2 }
}

/// Writes the running percentage of `-x` and `-j`. As in perf, an event that never ran has 100.
///
/// These formats have no other field to say that a value lacks events. Such a value gets 0, which
/// perf never prints beside a number.
#[inline]
pub(super) fn write_running_percent<'t>(
    measurement: &Measurement,
    out: &'t mut Text,
) -> &'t mut Text {
    if measurement.is_partial() || measurement.value == Value::KernelOnly {
        out.push("0.00")
    } else if measurement.is_multiplexed() {
        out.scaled(measurement.coverage(), 2)
    } else {
        out.push("100.00")
    }
}

/// A metric's value for `-x` and `-j`. `event` is the count on the same line, if there is one.
///
/// Only that count's running percentage can mark a partial metric, which is otherwise withheld.
pub(super) fn metric_value(metric: &MetricRow, event: Option<&Measurement>) -> Value {
    if metric.measurement.is_partial() && !event.is_some_and(Measurement::is_partial) {
        return Value::NotCounted;
    }
    metric.measurement.value
}

/// Writes how often a region was entered. The mean of several runs may have a fraction.
pub(super) fn write_entries(entries: f64, out: &mut Text) -> &mut Text {
    let decimals = if entries.fract() == 0.0 { 0 } else { 2 };
    out.fixed(entries, decimals)
}
