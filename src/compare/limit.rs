//! `--fail-above` and `--fail-below`: whether a change is confidently past a limit. A limit that
//! cannot be checked is an error, so that a broken counter never passes for a good result.

use super::{CONFIDENCE, Change, Comparison, Line, letter, naming};
use crate::diag::{Diagnostic, Result};
use crate::stats::{Difference, Interval};

#[derive(Clone, Debug)]
pub struct Limit {
    pub measure: String,
    pub side: Side,
    /// The rise or the fall that is still allowed.
    pub percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Above,
    Below,
}

impl Limit {
    /// The modifiers and the PMU may be left out, since they depend on the user and the machine.
    pub fn names(&self, measure: &str) -> bool {
        [measure, naming::bare(measure)]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&self.measure))
    }

    pub fn unknown<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        Diagnostic::new(format!(
            "there is a limit on `{}`, which is not measured",
            self.measure
        ))
        .suggest(&self.measure, known)
        .hint("name wall-time, peak-memory, an event of -e or a metric of -M")
    }

    fn is_exceeded(&self, baseline: f64, difference: &Difference, level: f64) -> bool {
        let share = self.percent / 100.0;
        let (Interval { low, high }, allowed) = match difference.relative_interval(level) {
            Some(relative) => (relative, share),
            None => (difference.absolute_interval(level), share * baseline.abs()),
        };
        if self.side == Side::Above {
            low > allowed
        } else {
            high < -allowed
        }
    }
}

/// One limit, held against one contender's change in one measure.
struct Check<'a> {
    limit: &'a Limit,
    line: &'a Line,
    contender: usize,
    change: &'a Change,
}

impl Check<'_> {
    fn breach(&self, level: f64) -> Result<Option<String>> {
        let (title, contender) = (self.line.measure.title(), letter(self.contender));
        let difference = self.change.difference.ok_or_else(|| {
            let cause = self.change.verdict.words();
            Diagnostic::new(format!(
                "the limit on {title} cannot be checked for {contender}: {cause}"
            ))
        })?;
        let direction = if self.limit.side == Side::Above {
            "above"
        } else {
            "below"
        };
        let is_exceeded =
            self.limit
                .is_exceeded(self.line.baseline.moments.mean(), &difference, level);
        Ok(is_exceeded.then(|| {
            format!(
                "{title} of {contender} is more than {}% {direction} that of A",
                self.limit.percent
            )
        }))
    }
}

impl Comparison {
    /// A sentence for each limit that is exceeded. The checks share the 5% chance of a false alarm.
    pub fn breaches(&self, limits: &[Limit]) -> Result<Vec<String>> {
        let mut checks = Vec::new();
        for limit in limits {
            let before = checks.len();
            for line in self
                .lines
                .iter()
                .filter(|line| limit.names(&line.measure.name))
            {
                let changes = (1..).zip(&line.changes);
                checks.extend(changes.map(|(contender, change)| Check {
                    limit,
                    line,
                    contender,
                    change,
                }));
            }
            if checks.len() == before {
                return Err(limit.unknown(self.lines.iter().map(|line| &*line.measure.name)));
            }
        }
        let level = 1.0 - (1.0 - CONFIDENCE) / checks.len() as f64;
        checks
            .iter()
            .filter_map(|check| check.breach(level).transpose())
            .collect()
    }
}
