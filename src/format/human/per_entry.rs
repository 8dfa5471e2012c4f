//! The lines below a region's totals: the mean for each entry, beside the cost of an empty region.

use super::{Style, prefix};
use crate::aggregate::{Frame, Row};
use crate::format::Text;
use crate::stream::EMPTY_REGION;

const MEAN_WIDTH: usize = 18;
const COST_WIDTH: usize = 14;

/// Writes a line for each row of `frame` that has a mean, unless that would only repeat the totals.
pub(super) fn write(frame: &Frame, style: &Style, out: &mut Text) {
    let with_mean = |row: &'_ Row| {
        let in_region = row.in_region?;
        Some((in_region.per_entry?, in_region.empty_region))
    };
    let rows = || {
        frame
            .shown_rows()
            .filter_map(|row| Some((row, with_mean(row)?)))
    };
    let Some((first, _)) = rows().next() else {
        return;
    };

    let has_costs = rows().any(|(_, (_, cost))| cost.is_some());
    if !has_costs && rows().all(|(row, _)| row.entries() == 1.0) {
        return;
    }

    let unit_widths = rows().map(|(row, _)| row.unit.chars().count());
    let unit_width = unit_widths.fold("unit".len(), usize::max);

    let mut first_prefix = Text::default();
    prefix::write(frame, first, style, &mut first_prefix);
    out.push("\n")
        .left(first_prefix.as_str().chars().count(), "");
    out.right(MEAN_WIDTH, |out| out.push("mean per entry"));
    if has_costs {
        out.right(COST_WIDTH, |out| out.push("empty region"));
    } else {
        write!(
            out,
            " (for the cost of an empty region, mark one called {EMPTY_REGION})"
        );
    }
    out.push("\n");

    for (row, (mean, cost)) in rows() {
        prefix::write(frame, row, style, out);
        write_mean(mean, MEAN_WIDTH, style, out);
        match cost {
            Some(cost) => write_mean(cost, COST_WIDTH, style, out),
            None => _ = out.left(if has_costs { COST_WIDTH } else { 0 }, ""),
        }

        out.push(" ")
            .left(unit_width, &row.unit)
            .push(" ")
            .name(&row.name);
        if let Some(cgroup) = &row.key.cgroup {
            out.push(" ").name(cgroup);
        }
        out.push_if(row.measurement.is_partial(), "  [partial]")
            .push("\n");
    }
}

/// A whole number has no decimals, and a small one enough to show three digits.
fn write_mean(mean: f64, width: usize, style: &Style, out: &mut Text) {
    const MAX_DECIMALS: usize = 9;

    let shows_three_digits = |&decimals: &usize| mean.abs() * 10_f64.powi(decimals as i32) >= 100.0;
    let decimals = if mean.fract() == 0.0 {
        0
    } else {
        (2..MAX_DECIMALS)
            .find(shows_three_digits)
            .unwrap_or(MAX_DECIMALS)
    };
    style.number(width, out, |out| out.fixed(mean, decimals));
}
