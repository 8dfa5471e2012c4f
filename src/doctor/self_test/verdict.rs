//! How the self-test turns measurements into findings.

use crate::aggregate::{Measurement, Value};
use crate::diag::{Diagnostic, Result};
use crate::doctor::finding::{Finding, Grade};

/// Other work on the machine can spoil one run, so a count is wrong only if it is wrong every time.
pub(super) const MAX_ATTEMPTS: usize = 3;

/// Interrupts and the variation of a process's start-up add far less than this to a count.
const TOLERANCE: f64 = 0.02;

/// Makes a check until it is not wrong, or has used its attempts.
pub(super) fn with_retries(check: impl Fn() -> Result<Finding>) -> Finding {
    let mut finding = or_skipped(check());
    for _ in 1..MAX_ATTEMPTS {
        if finding.grade == Grade::Wrong {
            finding = or_skipped(check());
        }
    }
    finding
}

/// The finding of a check, or the reason that it could not be made.
pub(super) fn or_skipped(checked: Result<Finding>) -> Finding {
    checked.unwrap_or_else(|error| {
        let reason = error.message().lines().next().unwrap_or_default();
        Finding::new(Grade::Skipped, reason)
    })
}

/// The number of a measurement that lacks nothing.
pub(super) fn whole_number(measurement: Option<&Measurement>) -> Result<f64> {
    let measurement = measurement.copied().unwrap_or_default();

    match (measurement.value, measurement.value.number()) {
        (_, Some(number)) if !measurement.is_partial() => Ok(number),
        (_, Some(_)) => Err(Diagnostic::new("only a part of the work was counted")),
        (Value::NotSupported, _) => Err(Diagnostic::new("the kernel refuses the event")),
        _ => Err(Diagnostic::new("the event got no counter")),
    }
}

/// A finding that is fine if `is_right`, and else wrong.
pub(super) fn judged(is_right: bool, summary: String) -> Finding {
    Finding::new(if is_right { Grade::Ok } else { Grade::Wrong }, summary)
}

/// Compares a count with the number that arithmetic gives.
pub(super) fn against_arithmetic(counted: f64, expected: f64) -> Finding {
    let error = counted / expected - 1.0;
    let summary = format!("{counted:.0} for {expected:.0} ({:+.2}%)", 100.0 * error);

    judged(error.abs() <= TOLERANCE, summary)
        .fact("counted", counted)
        .fact("expected", expected)
}
