//! The table of totals, with how far each can be trusted.

use super::{MAX_TABLE_ROWS, cap, escaped};
use crate::aggregate::{ErrorBar, Frame, Measure, Position, Value};
use crate::format::Text;
use crate::format::number::{grouped, significant};
use crate::format::tidy::status;

/// An error of this many percent fills its column.
const WIDEST_ERROR: f64 = 20.0;
const HALF_WIDTH: f64 = 50.0;

pub fn section(total: &Frame, out: &mut Text) {
    let mut rows = Measure::all_of(total);
    rows.retain(|&(_, position)| position.is_shown(total));
    let is_mean = total.runs() > 1;
    out.push(if is_mean {
        "<h2>Mean of the runs</h2>\n"
    } else {
        "<h2>Totals</h2>\n"
    });
    cap(&mut rows, MAX_TABLE_ROWS, "rows", out);
    out.push(
        "<div class=sheet><table>\n<tr><th class=words>measure<th>value<th class=words>unit<th>counted for",
    )
    .push("<th colspan=2>error from multiplexing, 95%")
    .push(if is_mean { "<th colspan=2>standard error of the mean\n" } else { "\n" });
    for (measure, position) in &rows {
        row(total, measure, *position, out);
        match *position {
            _ if !is_mean => {}
            Position::Row(index) if position.measurement(total).value.number().is_some() => {
                error_cells(total.rows[index].spread.unwrap_or(0.0), out)
            }
            _ => _ = out.push("<td><td>"),
        }
        out.push("\n");
    }
    out.push("</table></div>\n");
}

fn row(total: &Frame, measure: &Measure, position: Position, out: &mut Text) {
    let figure = position.measurement(total);
    write!(out, "<tr><td class=words>{}", escaped(&measure.title()));
    let value = match figure.value {
        Value::Count(count) => grouped(count as f64, 0),
        Value::Real(value) => significant(value),
        _ => {
            return write!(
                out,
                "<td class=unchanged>{}<td><td><td><td>",
                status(&figure)
            );
        }
    };
    let caveat = match position {
        _ if figure.is_partial() => " <small>partial</small>",
        Position::Metric(index) if total.metrics[index].is_out_of_range() => {
            " <small>out of range</small>"
        }
        _ => "",
    };
    let coverage = figure.coverage() as f64 / 100.0;
    write!(
        out,
        "<td>{value}{caveat}<td class=words>{}<td>{coverage:.2}%",
        escaped(&measure.unit)
    );
    match figure.error {
        ErrorBar::Exact => _ = out.push("<td><td class=unchanged>none"),
        ErrorBar::Percent(percent) => error_cells(percent, out),
        ErrorBar::Unknown => _ = out.push("<td><td>unknown"),
    }
}

fn error_cells(percent: f64, out: &mut Text) {
    let reach = HALF_WIDTH * (percent.abs() / WIDEST_ERROR).min(1.0);
    write!(
        out,
        "<td><svg width=104 height=12 viewBox='-52 -6 104 12' style='margin-left:auto'>"
    );
    write!(
        out,
        "<path class='line c0' d='M-{reach:.1} -4v8m0-4H{reach:.1}m0-4v8'/></svg><td>± {:.2}%",
        percent.abs()
    );
}
