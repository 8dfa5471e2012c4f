//! One contender against the baseline in one measure.

use super::MIN_RUNS;
use super::limit::{Limit, LimitCheck, LimitResult};
use super::run_set::RunSummary;
use super::verdict::{Verdict, changes_by_points};
use crate::aggregate::Measure;
use crate::stats::{Difference, Interval};

/// How the runs of the contenders relate to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pairing {
    /// They were made in rounds. The differences within each round are tested, so that whatever the
    /// runs of a round have in common, such as a drift of the machine, cancels out.
    #[default]
    Rounds,
    /// They come from separate recordings.
    Independent,
}

/// How one measure of one contender differs from the baseline's.
pub struct Contrast {
    /// The contender's values.
    pub summary: RunSummary,
    /// The change of the mean, in the measure's unit. `None` unless both sides have whole values.
    pub change: Option<f64>,
    /// The change as a share of the baseline. It is also `None` for a change from zero.
    pub relative_change: Option<f64>,
    /// Present where the runs allow a test.
    pub estimate: Option<Estimate>,
    /// The conclusion.
    pub verdict: Verdict,
    /// The results of the limits on this measure.
    pub limit_checks: Vec<LimitCheck>,
    difference: Option<Difference>,
    /// No run on either side has a value below zero, so the measure cannot fall by more than 100%.
    is_never_negative: bool,
}

/// How large a change may truly be.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The interval in the measure's unit.
    pub absolute: Interval,
    /// The same as a share of the baseline; `None` where the baseline may be zero.
    pub relative: Option<Interval>,
    /// The confidence of this interval alone. It is 0.95 or more, to allow for the other measures.
    pub confidence: f64,
    /// The p-value, adjusted for the other measures.
    pub p_value: f64,
}

impl Contrast {
    /// A contrast that has no estimate until [`Self::conclude`] is called.
    pub(super) fn new(baseline: &RunSummary, summary: RunSummary, pairing: Pairing) -> Self {
        let pairs = baseline.pairs_with(&summary);
        let runs = match pairing {
            Pairing::Rounds => pairs.len(),
            Pairing::Independent => baseline.runs().min(summary.runs()),
        };
        let verdict = if runs == 0 {
            Verdict::NotCounted
        } else if baseline.is_partial || summary.is_partial {
            Verdict::Partial
        } else if baseline.is_of_largest_process || summary.is_of_largest_process {
            Verdict::LargestProcessOnly
        } else if baseline.is_at_floor && summary.is_at_floor {
            Verdict::AtFloor
        } else if runs < MIN_RUNS {
            Verdict::TooFewRuns
        } else {
            Verdict::Undetected
        };

        let difference = match (verdict, pairing) {
            (Verdict::Undetected, Pairing::Rounds) => Difference::paired(&pairs),
            (Verdict::Undetected, Pairing::Independent) => {
                Difference::between(&baseline.moments, &summary.moments)
            }
            _ => None,
        };
        // A change between partial counts says only which of them missed more.
        let has_change = !matches!(verdict, Verdict::Partial | Verdict::AtFloor);
        let from_and_change = match (&difference, baseline.mean(), summary.mean()) {
            (Some(difference), ..) => Some((difference.baseline(), difference.absolute())),
            (None, Some(from), Some(to)) if has_change => Some((from, to - from)),
            _ => None,
        };

        let is_never_negative = baseline.is_never_negative() && summary.is_never_negative();
        Self {
            summary,
            change: from_and_change.map(|(_, change)| change),
            relative_change: from_and_change.and_then(|(from, change)| share_of(from, change)),
            estimate: None,
            verdict,
            limit_checks: Vec::new(),
            difference,
            is_never_negative,
        }
    }

    /// The worst result of its limits; `None` if it has none.
    pub fn limit_result(&self) -> Option<LimitResult> {
        self.limit_checks.iter().map(|check| check.result).max()
    }

    /// The p-value of this contrast alone; `None` if it cannot be tested.
    pub(super) fn unadjusted_p_value(&self) -> Option<f64> {
        self.difference.as_ref().map(Difference::p_value)
    }

    /// Sets the estimate at this `confidence`, and the verdict that it implies.
    pub(super) fn conclude(&mut self, measure: &Measure, confidence: f64, p_value: f64) {
        let Some(difference) = &self.difference else {
            return;
        };
        let mut absolute = difference.absolute_interval(confidence);
        let mut relative = difference.relative_interval(confidence);

        if self.is_never_negative {
            // Subtracting from zero avoids a negative zero.
            absolute.low = absolute.low.max(0.0 - difference.baseline());
            if let Some(relative) = &mut relative {
                relative.low = relative.low.max(-1.0);
            }
        }

        if !relative.unwrap_or(absolute).contains(0.0) {
            self.verdict = Verdict::of_change(measure, difference.absolute());
        }
        self.estimate = Some(Estimate {
            absolute,
            relative,
            confidence,
            p_value,
        });
    }

    /// Withdraws the verdict on a change of less than `percent`, or as many points. A change that
    /// exceeds a limit keeps its verdict, which must not contradict the exit status.
    pub(super) fn ignore_below(&mut self, percent: f64, measure: &Measure) {
        use Verdict::{Better, Higher, Lower, Worse};

        let size = if changes_by_points(measure) {
            self.change
        } else {
            self.relative_change.map(|share| 100.0 * share)
        };
        let exceeds_limit = |check: &LimitCheck| check.result == LimitResult::Exceeded;

        if matches!(self.verdict, Better | Worse | Higher | Lower)
            && size.is_some_and(|size| size.abs() < percent)
            && !self.limit_checks.iter().any(exceeds_limit)
        {
            self.verdict = Verdict::Negligible;
        }
    }

    /// How the change stands to `limit`, and why that is unknown if it is.
    ///
    /// `broken_runs` of the two sides did not do their work. The rest can prove that a limit is
    /// exceeded, but not that it holds: a command that hangs in some runs may look fine in the others.
    pub(super) fn judge(
        &self,
        limit: &Limit,
        baseline: &RunSummary,
        broken_runs: usize,
    ) -> (LimitResult, Option<&'static str>) {
        let Some(estimate) = &self.estimate else {
            return (LimitResult::Unchecked, Some(self.verdict.words()));
        };

        let result = match estimate.relative {
            Some(relative) => limit.judge(relative, 1.0),
            None => limit.judge(estimate.absolute, baseline.moments.mean()),
        };
        if result != LimitResult::Exceeded && broken_runs > 0 {
            return (
                LimitResult::Unchecked,
                Some("some runs failed, were killed or timed out"),
            );
        }
        (result, None)
    }
}

fn share_of(baseline: f64, change: f64) -> Option<f64> {
    if change == 0.0 {
        return Some(0.0);
    }
    let share = change / baseline.abs();
    share.is_finite().then_some(share)
}
