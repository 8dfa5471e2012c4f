//! The times that end the human report.

use super::Text;
use crate::aggregate::Times;

const WIDTH: usize = 18;
const LONGEST_BAR: f64 = 40.0;

pub(super) fn write(times: &Times, table: bool, follows_rows: bool, out: &mut Text) {
    out.push_if(follows_rows, "\n");
    if table {
        write_table(times, out);
    }
    write!(out, "{:WIDTH$.9}", times.mean);
    if times.elapsed.len() > 1 {
        write!(out, " +- {:.9} seconds time elapsed", times.standard_error);
        spread(
            100.0 * times.standard_error / times.mean.max(f64::MIN_POSITIVE),
            out,
        );
    } else {
        out.push(" seconds time elapsed");
    }
    out.push("\n\n");
    if let Some(usage) = &times.usage {
        out.right(WIDTH, |out| out.seconds(usage.user))
            .push(" seconds user\n");
        out.right(WIDTH, |out| out.seconds(usage.system))
            .push(" seconds sys\n\n\n");
    }
}

pub(super) fn spread(percent: f64, out: &mut Text) {
    out.push("  ( +-")
        .right(6, |out| out.fixed(percent, 2))
        .push("% )");
}

fn write_table(times: &Times, out: &mut Text) {
    out.push("       # Table of individual measurements:\n");
    for run in times.elapsed.iter().map(|run| run.as_secs_f64()) {
        // One mark, and one more for each 5% by which the run differs from the mean.
        let marks = 1.0 + (20.0 * (run - times.mean).abs() / times.mean).min(LONGEST_BAR);
        writeln!(
            out,
            "{run:WIDTH$.9} ({:+.9}) {}",
            run - times.mean,
            "#".repeat(marks as usize)
        );
    }
    out.push("\n       # Final result:\n");
}
