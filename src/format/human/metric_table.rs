//! The body of the report with `--metric-only`, for pipes and files: a line
//! for each place and a column for each metric.

use super::{Style, marks, prefix};
use crate::aggregate::{Frame, MetricLabel, MetricRow, Pivot};
use crate::format::Text;
use crate::format::spelling::ALL;

const MIN_COLUMN_WIDTH: usize = 20;
const PMU_WIDTH: usize = 20;
const MIN_CGROUP_WIDTH: usize = 16;

/// Writes the table, below a line of headings if `has_headings`.
pub(super) fn write(
    frame: &Frame,
    pivot: &Pivot,
    has_headings: bool,
    style: &Style,
    out: &mut Text,
) {
    let cgroups = frame.rows.iter().filter_map(|row| row.key.cgroup.as_ref());
    let cgroup_width = cgroups
        .map(|name| name.chars().count())
        .fold(MIN_CGROUP_WIDTH, usize::max);

    if has_headings {
        prefix::write_headings(frame, out);
        if pivot.has_pmus {
            out.left(PMU_WIDTH + 1, "");
        }
        if frame.has_cgroups {
            out.left(cgroup_width + 1, "");
        }
        for column in &pivot.columns {
            out.right(column_width(column), |out| out.name(&column.title));
            out.push(" ");
        }
        out.push("\n");
    }

    for line in frame.shown_lines(pivot) {
        let row = &frame.rows[line.row];
        prefix::write(frame, row, style, out);
        if pivot.has_pmus {
            let pmu = line.pmu.as_deref().unwrap_or(ALL);
            out.left(PMU_WIDTH, pmu).push(" ");
        }
        if frame.has_cgroups {
            let cgroup = row.key.cgroup.as_deref().unwrap_or_default();
            out.left(cgroup_width, cgroup).push(" ");
        }

        for (column, cell) in pivot.columns.iter().zip(&line.cells) {
            let metric = cell.map(|index| &frame.metrics[index]);
            write_cell(metric, column_width(column), style, out);
        }
        let error = marks::widest_error_bar(frame, line);
        marks::write_error_bar("widest ", error, style, out);
        out.push("\n");
    }
}

fn column_width(column: &MetricLabel) -> usize {
    column.title.chars().count().max(MIN_COLUMN_WIDTH)
}

/// A `!` in the space between two columns marks a value that is partial or out of range.
fn write_cell(metric: Option<&MetricRow>, width: usize, style: &Style, out: &mut Text) {
    let Some(metric) = metric.filter(|metric| metric.is_shown()) else {
        out.left(width + 1, "");
        return;
    };

    let is_doubtful = metric.is_out_of_range() || metric.measurement.is_partial();
    style.metric(metric, width, out);
    out.push(if is_doubtful { "!" } else { " " });
}
