//! The times that end the report of a run or of a region.

use super::{Style, marks, prefix};
use crate::aggregate::{Frame, Level, Times};
use crate::format::Text;

const TIME_WIDTH: usize = 18;
/// In `--table`, a run gets a `#` for each step of this size by which it differs from the mean.
const BAR_STEP: f64 = 0.05;
const MAX_BAR_STEPS: f64 = 40.0;

/// Writes the footer of `frame`.
pub(super) fn write(frame: &Frame, times: &Times, style: &Style, out: &mut Text) {
    if frame.region().is_some() {
        // These are not the words of the run's footer, which scripts search for.
        write_mean(times, style, out.push("\n"));
        out.push(" seconds in the region\n\n");
        return;
    }

    if frame.level == Level::Recording {
        // The time is one more row of its recording.
        if let (Some(row), None) = (frame.rows.first(), &frame.pivot) {
            prefix::write(frame, row, style, out);
            write_mean(times, style, out);
            out.push(" seconds time elapsed\n\n");
        }
        return;
    }

    out.push_if(!frame.rows.is_empty(), "\n");
    if style.table {
        write_table(times, style, out);
    }

    write_mean(times, style, out);
    out.push(" seconds time elapsed");
    if times.elapsed.len() > 1 {
        let percent = 100.0 * times.standard_error / times.mean.max(f64::MIN_POSITIVE);
        marks::write_spread(percent, style, out);
    }
    if let Some(extremes) = &times.extremes {
        out.push("  ( slowest: ").name(&extremes.max.recording);
        out.push("; fastest: ").name(&extremes.min.recording);
        write_seconds(
            extremes.min.value.number().unwrap_or_default(),
            0,
            style,
            out.push(", "),
        );
        out.push(" )");
    }
    out.push("\n\n");

    if let Some(usage) = &times.usage {
        style.number(TIME_WIDTH, out, |out| out.seconds(usage.user));
        out.push(" seconds user\n");
        style.number(TIME_WIDTH, out, |out| out.seconds(usage.system));
        out.push(" seconds sys\n\n\n");
    }
}

fn write_mean(times: &Times, style: &Style, out: &mut Text) {
    write_seconds(times.mean, TIME_WIDTH, style, out);
    if times.elapsed.len() > 1 {
        write_seconds(times.standard_error, 0, style, out.push(" +- "));
    }
}

fn write_table(times: &Times, style: &Style, out: &mut Text) {
    out.push("       # Table of individual measurements:\n");

    for run in &times.elapsed {
        let difference = run.as_secs_f64() - times.mean;
        write_seconds(run.as_secs_f64(), TIME_WIDTH, style, out);
        out.push(if difference < 0.0 { " (-" } else { " (+" });
        write_seconds(difference.abs(), 0, style, out);

        let steps = (difference.abs() / times.mean / BAR_STEP).min(MAX_BAR_STEPS);
        writeln!(out, ") {}", "#".repeat(1 + steps as usize));
    }

    out.push("\n       # Final result:\n");
}

fn write_seconds(seconds: f64, width: usize, style: &Style, out: &mut Text) {
    style.number(width, out, |out| {
        write!(out, "{seconds:.9}");
        out
    });
}
