//! `--fail-above` and `--fail-below`: the limits on a change, and what checking one can give.

use super::run_set::without_table_prefix;
use crate::aggregate::Measure;
use crate::diag::{Diagnostic, Result};
use crate::spec::event_name;
use crate::stats::Interval;

/// A bound on how much a measure may change.
#[derive(Clone, Debug)]
pub struct Limit {
    /// The measure's name as the user typed it.
    pub measure: String,
    /// The direction of change that it bounds.
    pub side: LimitSide,
    /// The rise or fall that is still allowed, in percent of the baseline.
    pub percent: f64,
}

/// The direction of change that a [`Limit`] bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LimitSide {
    /// A rise.
    Above,
    /// A fall.
    Below,
}

/// How a change stands to a limit, from the best result to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LimitResult {
    /// The whole interval is within the limit.
    Held,
    /// The limit lies inside the interval.
    Undecided,
    /// The whole interval is beyond the limit.
    Exceeded,
    /// There is no interval to trust. This fails, so that a broken counter never passes for a good
    /// result.
    Unchecked,
}

/// One limit, checked against one contender's change in one measure.
pub struct LimitCheck {
    /// The limit.
    pub limit: Limit,
    /// The title of the measure, with its place.
    pub measure: String,
    /// The index of the contender.
    pub contender: usize,
    /// The change as a share of the baseline, if it has one.
    pub relative_change: Option<f64>,
    /// How the change stands to the limit.
    pub result: LimitResult,
    /// Why it could not be checked, if it could not.
    pub obstacle: Option<&'static str>,
}

impl LimitSide {
    /// `above` or `below`, as in the option's name.
    pub fn word(self) -> &'static str {
        match self {
            Self::Above => "above",
            Self::Below => "below",
        }
    }
}

impl LimitResult {
    /// The result as records print it. Scripts match these words.
    pub fn word(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Undecided => "undecided",
            Self::Exceeded => "exceeded",
            Self::Unchecked => "unchecked",
        }
    }
}

impl Limit {
    /// Whether it bounds the measure with this name. The limit may leave out the modifiers and the
    /// PMU, since those depend on the user's privileges and on the machine.
    pub fn applies_to(&self, name: &str) -> bool {
        let in_region = self.measure.split_once('@');
        is_name_of(&self.measure, name) || in_region.is_some_and(|(own, _)| is_name_of(own, name))
    }

    /// Whether it bounds `measure`. `NAME@REGION` is for that region alone, and a bare name for the
    /// whole run and every region.
    pub fn bounds(&self, measure: &Measure) -> bool {
        let is_its_region = |(own, region): (&str, &str)| {
            measure.region.as_deref() == Some(region) && is_name_of(own, &measure.name)
        };
        is_name_of(&self.measure, &measure.name)
            || self.measure.split_once('@').is_some_and(is_its_region)
    }

    /// Refuses the limit unless it applies to one of the `measured` names.
    pub fn check_name(&self, measured: &[&str]) -> Result<()> {
        if measured.iter().any(|name| self.applies_to(name)) {
            return Ok(());
        }

        let message = format!(
            "there is a limit on `{}`, which is not measured",
            self.measure
        );
        Err(Diagnostic::usage(message)
            .suggest(&self.measure, measured.iter().copied())
            .hint("name wall-time, peak-memory, an event of -e or a metric of -M"))
    }

    /// How the interval of a change stands to the limit. `baseline` is in the interval's unit, so it
    /// is 1 for a relative change.
    pub(super) fn judge(&self, change: Interval, baseline: f64) -> LimitResult {
        let allowed = self.percent / 100.0 * baseline.abs();
        let (least, most) = match self.side {
            LimitSide::Above => (change.low, change.high),
            LimitSide::Below => (-change.high, -change.low),
        };

        if least > allowed {
            LimitResult::Exceeded
        } else if most > allowed {
            LimitResult::Undecided
        } else {
            LimitResult::Held
        }
    }
}

fn is_name_of(typed: &str, name: &str) -> bool {
    let typed = without_table_prefix(typed);
    typed == without_table_prefix(name) || typed == without_table_prefix(event_name(name))
}
