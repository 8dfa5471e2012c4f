//! The usual body of the report: a line for each event, with its metrics after `#`.

use super::{Style, marks, prefix};
use crate::aggregate::{Frame, MetricRow, Row};
use crate::format::Text;

const VALUE_WIDTH: usize = 18;
const NAME_WIDTH: usize = 32;
const CGROUP_WIDTH: usize = 16;
const METRIC_VALUE_WIDTH: usize = 8;
const COMMENT_WIDTH: usize = 40;

/// Writes the rows of `frame`, below a line of headings if `has_headings`.
pub(super) fn write(frame: &Frame, has_headings: bool, style: &Style, out: &mut Text) {
    let unit_widths = frame.rows.iter().map(|row| row.unit.chars().count());
    let unit_width = unit_widths.fold("unit".len(), usize::max);

    if has_headings {
        prefix::write_headings(frame, out);
        out.right(VALUE_WIDTH, |out| out.push("counts")).push(" ");
        out.left(unit_width, "unit").push(" events\n");
    }

    for row in frame.shown_rows() {
        write_row(frame, row, unit_width, style, out);
    }
}

fn write_row(frame: &Frame, row: &Row, unit_width: usize, style: &Style, out: &mut Text) {
    let line_start = out.mark();
    prefix::write(frame, row, style, out);
    let prefix = line_start..out.mark();

    style.count(row, VALUE_WIDTH, out).push(" ");
    out.left(unit_width, &row.unit).push(" ");
    out.left(NAME_WIDTH, &row.name).push(" ");
    let mut event_width = (VALUE_WIDTH + 1) + (unit_width + 1) + (NAME_WIDTH + 1);
    if frame.has_cgroups {
        let cgroup = row.key.cgroup.as_deref().unwrap_or_default();
        out.left(CGROUP_WIDTH, cgroup).push(" ");
        event_width += CGROUP_WIDTH + 1;
    }

    let mut metrics = frame.metrics_of(row);
    write_end_of_line(row, metrics.next(), style, out);

    // Each further metric gets a line on which the event's columns are blank.
    for metric in metrics {
        out.repeat(prefix.clone()).left(event_width, "");
        write_comment(metric, style, out);
        marks::write_for_metric(metric, None, style, out);
        out.push("\n");
    }
}

fn write_end_of_line(row: &Row, metric: Option<&MetricRow>, style: &Style, out: &mut Text) {
    let comment_start = out.mark();
    if let Some(metric) = metric {
        write_comment(metric, style, out);
    }

    // As in perf, a spread of zero is left out.
    let spread = row.spread.filter(|&spread| spread > 0.0);
    if spread.is_some()
        || row.measurement.is_multiplexed()
        || (row.extremes.is_some() && metric.is_some())
    {
        out.pad_to(comment_start, COMMENT_WIDTH);
    }
    if let Some(spread) = spread {
        marks::write_spread(spread, style, out);
    }

    marks::write_for_event(&row.measurement, style, out);
    if let Some(metric) = metric {
        marks::write_for_metric(metric, Some(&row.measurement), style, out);
    }
    marks::write_extremes(row, style, out);
    out.push("\n");
}

fn write_comment(metric: &MetricRow, style: &Style, out: &mut Text) {
    out.push("# ");
    style.metric(metric, METRIC_VALUE_WIDTH, out);
    out.push(" ").name(&metric.label.title);
}
