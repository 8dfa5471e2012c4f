//! Checks that the first level of topdown divides the whole of a core's slots.

use super::core_counts::CoreTest;
use super::counting::{CountRequest, RunTotals};
use super::verdict::{judged, whole_number, with_retries};
use crate::aggregate::Value;
use crate::diag::Result;
use crate::doctor::finding::Finding;
use crate::stream::Topdown;

/// In percentage points. The vendors' formulas are approximate, and their events may take turns.
const TOLERANCE: f64 = 5.0;

/// A loop that waits for nothing retires in at least this percentage of the widest core's slots.
const MIN_RETIRING: f64 = 2.0;

/// Checks the shares of the loop.
pub(super) fn shares(test: &CoreTest) -> Finding {
    let request = CountRequest {
        metric: Some("TopdownL1"),
        ..CountRequest::default()
    };
    with_retries(|| judge(&test.count(request, test.rounds)?))
}

fn judge(run: &RunTotals) -> Result<Finding> {
    let mut sum = 0.0;
    let mut is_plausible = true;
    let mut parts = Vec::new();
    for (name, measurement) in &run.metrics {
        if measurement.value == Value::Undefined {
            return Ok(judged(false, format!("{name} divides by a count of zero")));
        }

        let share = whole_number(Some(measurement))?;
        let least = if Topdown::names_retiring(name) {
            MIN_RETIRING
        } else {
            -TOLERANCE
        };
        sum += share;
        is_plausible &= share >= least;
        parts.push(format!("{name} {share:.1}"));
    }

    let summary = format!("{sum:.1}% in all: {}", parts.join(", "));
    let is_right = is_plausible && (sum - 100.0).abs() <= TOLERANCE;
    Ok(judged(is_right, summary).fact("sum", sum))
}
