//! How perf's formats spell each level and each missing value.

use super::Text;
use crate::aggregate::{Frame, Level, Measurement, MetricRow, Row, Value};

pub struct Spelling {
    /// The JSON key and the column's heading.
    pub name: &'static str,
    /// Of the label's column in the human report.
    pub width: usize,
}

pub fn spelling(level: Level) -> Spelling {
    let (name, width) = match level {
        Level::All => ("", 0),
        Level::Cpu => ("cpu", 7),
        Level::Thread => ("thread", 24),
        Level::Socket => ("socket", 6),
        Level::Die => ("die", 12),
        Level::Cluster => ("cluster", 20),
        Level::Cache(_) => ("cache", 22),
        Level::Core => ("core", 18),
        Level::Node => ("node", 6),
    };
    Spelling { name, width }
}

pub fn missing(value: Value) -> &'static str {
    match value {
        Value::NotSupported => "<not supported>",
        Value::Undefined => "<undefined>",
        Value::KernelOnly => "0",
        _ => "<not counted>",
    }
}

pub(super) fn count<'t>(out: &'t mut Text, row: &Row) -> &'t mut Text {
    match row.figure.value {
        Value::Count(count) => out.integer(count),
        Value::Real(value) => out.fixed(value, if row.fractional { 2 } else { 0 }),
        other => out.push(missing(other)),
    }
}

pub(super) fn metric_decimals(metric: &MetricRow) -> usize {
    if metric.label.unit.is_some() { 1 } else { 2 }
}

/// A row without a count has a run time of 0 at 100%.
pub(super) fn coverage<'t>(out: &'t mut Text, figure: &Measurement) -> &'t mut Text {
    if figure.is_multiplexed() {
        out.scaled(figure.coverage(), 2)
    } else {
        out.push("100.00")
    }
}

/// Ends the title of a run or a region.
pub(super) fn end_title(frame: &Frame, out: &mut Text) {
    if frame.runs() > 1 {
        write!(out, " ({} runs)", frame.runs());
    }
    out.push(":\n\n");
}
