//! Sets the runs of several commands against those of the first: for each measure the change, its
//! interval, and a verdict that allows for how many measures there are.

mod limit;
mod naming;
mod sample;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::HashSet;

pub use limit::{Limit, Side};
pub use sample::{PEAK_MEMORY, Sample, Summary, WALL_TIME};

use crate::aggregate::Measure;
use crate::stats::{Difference, holm};

/// With fewer, a count that flips between two values too often looks like two different constants.
pub const MIN_RUNS: u64 = 5;
pub const CONFIDENCE: f64 = 0.95;

pub struct Comparison {
    /// The first is the baseline.
    pub contenders: Vec<Contender>,
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

pub struct Contender {
    /// The command, or the recording's path.
    pub name: String,
    pub runs: u64,
}

pub struct Line {
    pub measure: Measure,
    pub baseline: Summary,
    /// One for each contender after the first.
    pub changes: Vec<Change>,
    /// It has nothing to show, though a limit may still be held against it.
    is_hidden: bool,
}

pub struct Change {
    pub summary: Summary,
    /// As a share of the baseline; `None` without a mean on both sides, or for a step away from zero.
    pub relative: Option<f64>,
    /// Only where there are enough whole counts to judge by.
    pub difference: Option<Difference>,
    /// Adjusted for the number of comparisons.
    pub p_value: Option<f64>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Better,
    Worse,
    /// A change in something that is not plainly a cost.
    Higher,
    Lower,
    Undetected,
    TooFewRuns,
    Partial,
    NotCounted,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Higher => "higher",
            Self::Lower => "lower",
            Self::Undetected => "no detectable change",
            Self::TooFewRuns => "too few runs",
            Self::Partial => "partial counts",
            Self::NotCounted => "not counted",
        }
    }

    fn of_step(measure: &Measure, step: f64) -> Self {
        match (naming::is_cost(measure), step > 0.0) {
            (true, true) => Self::Worse,
            (true, false) => Self::Better,
            (false, true) => Self::Higher,
            (false, false) => Self::Lower,
        }
    }
}

impl Change {
    /// With the verdict that holds until the evidence of all measures has been weighed.
    fn new(baseline: &Summary, summary: Summary) -> Self {
        let verdict = match baseline.moments.count().min(summary.moments.count()) {
            0 => Verdict::NotCounted,
            _ if baseline.partial || summary.partial => Verdict::Partial,
            runs if runs < MIN_RUNS => Verdict::TooFewRuns,
            _ => Verdict::Undetected,
        };
        let difference = Difference::between(&baseline.moments, &summary.moments)
            .filter(|_| verdict == Verdict::Undetected);
        let relative = baseline.mean().zip(summary.mean()).and_then(|(from, to)| {
            Some(if to == from {
                0.0
            } else {
                (to - from) / from.abs()
            })
            .filter(|share| share.is_finite())
        });
        Self {
            summary,
            relative,
            difference,
            p_value: None,
            verdict,
        }
    }
}

impl Comparison {
    pub fn new(samples: &[Sample], hide_zeros: bool) -> Self {
        let mut seen = HashSet::new();
        let measures = samples
            .iter()
            .flat_map(Sample::measures)
            .filter(|&measure| seen.insert(measure));
        let mut lines = Vec::from_iter(measures.map(|measure| {
            let baseline = samples[0].summary(measure);
            let changes = samples[1..]
                .iter()
                .map(|other| Change::new(&baseline, other.summary(measure)));
            let mut line = Line {
                measure: measure.clone(),
                changes: changes.collect(),
                baseline,
                is_hidden: false,
            };
            let is_empty =
                |summary: &Summary| summary.mean().is_none_or(|mean| hide_zeros && mean == 0.0);
            let is_hidden = line.summaries().all(is_empty);
            line.is_hidden = is_hidden;
            line
        }));
        weigh(&mut lines);
        let warnings = warnings::about(samples, &lines);
        let contenders = samples.iter().map(|sample| Contender {
            name: sample.name.clone(),
            runs: sample.runs,
        });
        Self {
            contenders: contenders.collect(),
            lines,
            warnings,
        }
    }

    pub fn shown_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| !line.is_hidden)
    }

    /// How many comparisons the verdicts allow for.
    pub fn tests(&self) -> usize {
        self.lines
            .iter()
            .flat_map(|line| &line.changes)
            .filter(|change| change.p_value.is_some())
            .count()
    }
}

impl Line {
    fn summaries(&self) -> impl Iterator<Item = &Summary> {
        [&self.baseline]
            .into_iter()
            .chain(self.changes.iter().map(|change| &change.summary))
    }
}

/// Gives the verdicts, so that where nothing differs the chance of any false one is at most 5%.
fn weigh(lines: &mut [Line]) {
    let tested = Vec::from_iter(lines.iter_mut().flat_map(
        |Line {
             measure, changes, ..
         }| {
            let measure = &*measure;
            changes
                .iter_mut()
                .filter_map(move |change| Some((measure, change.difference?, change)))
        },
    ));
    let adjusted = holm(&Vec::from_iter(
        tested.iter().map(|(_, difference, _)| difference.p_value()),
    ));
    for ((measure, difference, change), p_value) in tested.into_iter().zip(adjusted) {
        change.p_value = Some(p_value);
        if p_value < 1.0 - CONFIDENCE {
            change.verdict = Verdict::of_step(measure, difference.absolute());
        }
    }
}

/// How reports refer to a contender: A, B, C and so on.
pub fn letter(contender: usize) -> String {
    ('A'..='Z')
        .nth(contender)
        .map_or_else(|| format!("#{}", contender + 1), String::from)
}
