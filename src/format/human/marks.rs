//! The marks at the end of a line, which say how far to trust its values.

use super::Style;
use crate::aggregate::{ErrorBar, Frame, Measurement, MetricRow, PivotLine, Row, Value};
use crate::format::Text;

/// Writes perf's standard error of the mean of several runs: `( +-  0.69% )`.
pub(super) fn write_spread(percent: f64, style: &Style, out: &mut Text) {
    out.push("  ( +-");
    style.number(6, out, |out| out.fixed(percent, 2));
    out.push("% )");
}

/// Writes the extremes of a sum of recordings: `( min 100 in a.rec, max 400 in d.rec )`.
pub(super) fn write_extremes(row: &Row, style: &Style, out: &mut Text) {
    let Some(extremes) = &row.extremes else {
        return;
    };

    for (lead, extreme) in [("  ( min ", &extremes.min), (", max ", &extremes.max)] {
        style.count_in_row(extreme.value, row, 0, out.push(lead));
        out.push(" in ").name(&extreme.recording);
    }
    out.push(" )");
}

/// Writes perf's running percentage of a multiplexed count, and then evstat's own marks.
pub(super) fn write_for_event(measurement: &Measurement, style: &Style, out: &mut Text) {
    if measurement.is_multiplexed() {
        out.push("  (");
        style.number(0, out, |out| out.scaled(measurement.coverage(), 2));
        out.push("%)");
    }

    write_error_bar("", measurement.error, style, out);
    out.push_if(measurement.is_partial(), "  [partial]");
    out.push_if(measurement.value == Value::KernelOnly, "  [kernel only]");
}

/// Writes the marks of a metric. `event` is the count on the same line, if there is one: a mark
/// that it has is not repeated.
pub(super) fn write_for_metric(
    metric: &MetricRow,
    event: Option<&Measurement>,
    style: &Style,
    out: &mut Text,
) {
    // Most comments are rates, and so exactly as uncertain as their count.
    let repeats_error_bar = metric.label.comment
        && !metric.is_out_of_range()
        && event.is_some_and(|event| metric.measurement.error.is_like(event.error));
    if !repeats_error_bar {
        write_error_bar("metric ", metric.measurement.error, style, out);
    }

    let repeats_mark = event.is_some_and(Measurement::is_partial);
    out.push_if(
        metric.measurement.is_partial() && !repeats_mark,
        "  [metric partial]",
    );
    out.push_if(metric.is_out_of_range(), "  [outside 0-100%]");
}

/// Writes the error bar of an estimate after `label`, as in `metric ±0.80%`.
pub(super) fn write_error_bar(label: &str, error: ErrorBar, style: &Style, out: &mut Text) {
    match error {
        ErrorBar::Exact => {}
        ErrorBar::Percent(percent) => {
            out.push("  ").push(label).push("±");
            style.number(0, out, |out| out.fixed(percent.max(0.01), 2));
            out.push("%");
        }
        ErrorBar::Unknown => {
            out.push("  ").push(label).push("±unknown");
        }
    }
}

/// The widest error bar of a line of `--metric-only`.
pub(super) fn widest_error_bar(frame: &Frame, line: &PivotLine) -> ErrorBar {
    let metrics = line.cells.iter().flatten();
    widest_of(metrics.map(|&index| frame.metrics[index].measurement.error))
}

/// The widest of `errors`. An unknown one is wider than any other.
pub(super) fn widest_of(errors: impl Iterator<Item = ErrorBar>) -> ErrorBar {
    let width = |error: &ErrorBar| match *error {
        ErrorBar::Exact => f64::NEG_INFINITY,
        ErrorBar::Percent(percent) => percent,
        ErrorBar::Unknown => f64::INFINITY,
    };

    errors
        .max_by(|a, b| width(a).total_cmp(&width(b)))
        .unwrap_or_default()
}
