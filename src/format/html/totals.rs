//! The table of totals, with how far each can be trusted.

use super::document::{MAX_TABLE_ROWS, escaped, keep_first};
use crate::aggregate::{ErrorBar, Frame, Measure, Position, Value};
use crate::format::Text;
use crate::format::number::{grouped, significant};
use crate::format::status::{metric_status, status};

/// An error of this many percent fills its column.
const MAX_DRAWN_ERROR: f64 = 20.0;
const HALF_WIDTH: f64 = 50.0;

/// Writes the section of totals or means. The columns on multiplexing are there only if some row
/// has a use for them.
pub fn write_section(total: &Frame, out: &mut Text) {
    let is_mean = total.runs() > 1;
    let heading = if is_mean {
        "Mean of the runs"
    } else {
        "Totals"
    };
    writeln!(out, "<h2>{heading}</h2>");

    let mut rows = Measure::all_of(total);
    rows.retain(|(_, position)| position.is_shown(total));
    keep_first(&mut rows, MAX_TABLE_ROWS, "rows", out);
    let has_estimates = rows.iter().any(|(_, position)| {
        let measurement = position.measurement(total);
        measurement.is_multiplexed() || measurement.error != ErrorBar::Exact
    });

    out.push("<div class='sheet snug'><table>\n");
    out.push("<tr><th class=words>measure<th>value<th class=words>unit");
    out.push_if(
        has_estimates,
        "<th>on a counter<th colspan=2>error from multiplexing, 95%",
    );
    out.push_if(is_mean, "<th colspan=2>standard error of the mean");
    out.push("\n");

    for (measure, position) in rows {
        write!(out, "<tr><td class=words>{}", escaped(&measure.title()));
        write_value(total, position, &measure.unit, out);
        if has_estimates {
            write_multiplexing(total, position, out);
        }
        if is_mean {
            write_spread(total, position, out);
        }
        out.push("\n");
    }
    out.push("</table></div>\n");
}

/// Writes two cells: the value with its marks, and the unit.
pub fn write_value(total: &Frame, position: Position, unit: &str, out: &mut Text) {
    let measurement = position.measurement(total);
    let (status, is_out_of_range) = match position {
        Position::Row(_) => (status(&measurement), false),
        Position::Metric(index) => {
            let metric = &total.metrics[index];
            (metric_status(metric), metric.is_out_of_range())
        }
    };

    let number = match measurement.value {
        Value::Count(count) => grouped(count as f64, 0),
        Value::Real(value) => significant(value),
        _ => {
            write!(out, "<td class=unchanged>{status}<td>");
            return;
        }
    };
    write!(out, "<td>{number}");
    if measurement.is_partial() || is_out_of_range {
        write!(out, " <b class=doubtful>{status}</b>");
    }
    write!(out, "<td class=words>{}", escaped(unit));
}

fn write_multiplexing(total: &Frame, position: Position, out: &mut Text) {
    let measurement = position.measurement(total);
    if measurement.value.number().is_none() {
        out.push("<td><td><td>");
        return;
    }

    write!(out, "<td>{:.2}%", measurement.coverage() as f64 / 100.0);
    match measurement.error {
        ErrorBar::Exact => write!(out, "<td><td>"),
        ErrorBar::Percent(percent) => write_error_bar(percent, out),
        ErrorBar::Unknown => write!(out, "<td><td>unknown"),
    }
}

/// Only events have a spread: a metric is computed from their means.
fn write_spread(total: &Frame, position: Position, out: &mut Text) {
    match position {
        Position::Row(index) if total.rows[index].measurement.value.number().is_some() => {
            write_error_bar(total.rows[index].spread.unwrap_or(0.0), out);
        }
        _ => write!(out, "<td><td>"),
    }
}

/// Writes two cells: the drawing and the number.
fn write_error_bar(percent: f64, out: &mut Text) {
    let percent = percent.abs();
    let end = HALF_WIDTH * (percent / MAX_DRAWN_ERROR).min(1.0);

    out.push("<td><svg width=104 height=12 viewBox='-52 -6 104 12' style='margin-left:auto'>");
    write!(
        out,
        "<path class='line c0' d='M-{end:.1} -4v8m0-4H{end:.1}m0-4v8'/></svg>"
    );
    write!(out, "<td>± {percent:.2}%");
}
