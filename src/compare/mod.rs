//! Compares the runs of several commands with those of the first: for each measure the change, its
//! interval, a verdict, and the result of the user's limits.
//!
//! A change has one interval, and both its verdict and its limits are read from that, so they cannot
//! disagree.

mod contender;
mod contrast;
mod limit;
mod run_set;
mod sink;
#[cfg(test)]
mod tests;
mod verdict;
mod warnings;

use std::cmp::Reverse;
use std::collections::HashSet;

pub use contender::{Contender, letter};
pub use contrast::{Contrast, Pairing};
pub use limit::{Limit, LimitCheck, LimitResult, LimitSide};
use run_set::identity;
pub use run_set::{Observation, PEAK_MEMORY, RunSet, RunSummary, WALL_TIME};
pub use sink::RunSetSink;
pub use verdict::{Verdict, changes_by_points};

use crate::aggregate::Measure;
use crate::diag::{Diagnostic, Result};
use crate::stats::holm;
use crate::stream::Note;

/// The fewest runs that get a verdict. With fewer, a count that flips between two values too often
/// looks like two different constants.
pub const MIN_RUNS: usize = 5;

/// The probability of any false verdict in a comparison of commands that do not differ.
const FALSE_VERDICT_RATE: f64 = 0.05;

/// How runs are compared.
#[derive(Default)]
pub struct CompareOptions<'a> {
    /// Whether the runs are paired.
    pub pairing: Pairing,
    /// Leave out the measures that are zero for every command.
    pub hide_zeros: bool,
    /// `--fail-above` and `--fail-below`.
    pub limits: &'a [Limit],
    /// `--ignore-below`: a change of less than this many percent gets no verdict.
    pub negligible_percent: f64,
}

/// The result of `evstat compare`.
pub struct Comparison {
    /// The commands or recordings. The first is the baseline.
    pub contenders: Vec<Contender>,
    /// The measures that have something to show.
    pub measures: Vec<ComparedMeasure>,
    /// What the reader should know before trusting the numbers.
    pub notes: Vec<Note>,
}

/// One measure, for all contenders.
pub struct ComparedMeasure {
    /// What is measured, and where.
    pub measure: Measure,
    /// Its values for the first contender.
    pub baseline: RunSummary,
    /// One for each contender after the first.
    pub contrasts: Vec<Contrast>,
    /// It is an event that was counted only because a metric reads it, and it has no limit.
    pub is_metric_input: bool,
}

impl ComparedMeasure {
    /// Its values for each contender, the baseline first.
    pub fn summaries(&self) -> impl Iterator<Item = &RunSummary> {
        let others = self.contrasts.iter().map(|contrast| &contrast.summary);
        [&self.baseline].into_iter().chain(others)
    }

    /// How `contender` differs from the baseline; `None` for the baseline itself.
    pub fn contrast(&self, contender: usize) -> Option<&Contrast> {
        self.contrasts.get(contender.checked_sub(1)?)
    }

    /// Its values for `contender`.
    pub fn summary(&self, contender: usize) -> &RunSummary {
        let contrast = self.contrast(contender);
        contrast.map_or(&self.baseline, |contrast| &contrast.summary)
    }
}

impl Comparison {
    /// Compares each of `run_sets` with the first. It fails if a limit names no measure.
    pub fn new(run_sets: &[RunSet], options: &CompareOptions) -> Result<Self> {
        let mut measures = summarise(run_sets, options.pairing);
        let names: Vec<&str> = measures.iter().map(|row| &*row.measure.name).collect();
        for limit in options.limits {
            limit.check_name(&names)?;
            if !measures.iter().any(|row| limit.bounds(&row.measure)) {
                let measure = &limit.measure;
                let message =
                    format!("there is a limit on `{measure}`, and no run has that region");
                return Err(Diagnostic::new(message).hint("regions are compared with --regions"));
            }
        }

        give_verdicts(&mut measures, options.limits);
        check_limits(&mut measures, run_sets, options.limits);
        for row in &mut measures {
            for contrast in &mut row.contrasts {
                contrast.ignore_below(options.negligible_percent, &row.measure);
            }
        }
        let notes = warnings::about(run_sets, &measures);

        let has_nothing_to_show = |summary: &RunSummary| match summary.mean() {
            Some(mean) => options.hide_zeros && mean == 0.0 && !summary.is_partial,
            None => true,
        };
        measures.retain(|row| {
            has_limit(&row.measure, options.limits) || !row.summaries().all(has_nothing_to_show)
        });

        let contenders = run_sets.iter().map(|set| Contender {
            runs: set.runs(),
            ..set.contender.clone()
        });
        Ok(Self {
            contenders: contenders.collect(),
            measures,
            notes,
        })
    }

    /// Adds those of `notes` whose text is new.
    pub fn add_notes(&mut self, notes: impl IntoIterator<Item = Note>) {
        self.notes.extend(notes);

        let mut texts = HashSet::new();
        self.notes.retain(|note| texts.insert(note.text.clone()));
    }

    /// The measures that people are shown. Records for programs also have the inputs of metrics.
    pub fn main_measures(&self) -> impl Iterator<Item = &ComparedMeasure> {
        self.measures.iter().filter(|row| !row.is_metric_input)
    }

    /// The names of the parameters of `-L`, in the order in which they were given.
    pub fn parameter_names(&self) -> Vec<&str> {
        let parameters = self
            .contenders
            .last()
            .map_or(&[][..], |last| &last.parameters);
        parameters.iter().map(|(name, _)| &**name).collect()
    }

    /// Every check of a limit, the worst results first.
    pub fn limit_checks(&self) -> Vec<&LimitCheck> {
        let contrasts = self.measures.iter().flat_map(|row| &row.contrasts);
        let mut checks: Vec<_> = contrasts
            .flat_map(|contrast| &contrast.limit_checks)
            .collect();

        checks.sort_by_key(|check| Reverse(check.result));
        checks
    }

    /// The worst result of any limit; `None` if there are no limits.
    pub fn limit_result(&self) -> Option<LimitResult> {
        self.limit_checks().first().map(|check| check.result)
    }
}

fn has_limit(measure: &Measure, limits: &[Limit]) -> bool {
    limits.iter().any(|limit| limit.bounds(measure))
}

/// Every measure that any contender has, in the order of their first appearance.
fn summarise(run_sets: &[RunSet], pairing: Pairing) -> Vec<ComparedMeasure> {
    let mut seen = HashSet::new();
    let mut measures = Vec::new();

    for measure in run_sets.iter().flat_map(RunSet::measures) {
        if !seen.insert(identity(measure)) {
            continue;
        }

        let baseline = run_sets[0].summary(measure);
        let contrasts = run_sets[1..]
            .iter()
            .map(|set| Contrast::new(&baseline, set.summary(measure), pairing))
            .collect();
        measures.push(ComparedMeasure {
            measure: measure.clone(),
            baseline,
            contrasts,
            is_metric_input: run_sets.iter().all(|set| set.is_metric_input(measure)),
        });
    }
    measures
}

/// Gives each contrast its interval and verdict, at a confidence that allows for all the others.
///
/// The measures with limits get half of the chance of a false verdict to themselves. Otherwise each
/// further event or CPU in the report would widen their intervals and let more regressions pass.
fn give_verdicts(measures: &mut [ComparedMeasure], limits: &[Limit]) {
    let mut limited = Vec::new();
    let mut others = Vec::new();
    for row in measures {
        let family = if has_limit(&row.measure, limits) {
            row.is_metric_input = false;
            &mut limited
        } else {
            &mut others
        };

        for contrast in &mut row.contrasts {
            if let Some(p_value) = contrast.unadjusted_p_value() {
                family.push((p_value, &row.measure, contrast));
            }
        }
    }

    let has_both = !limited.is_empty() && !others.is_empty();
    let families = if has_both { 2.0 } else { 1.0 };

    // A limit can raise a false alarm even where there is a change, so a measure with a limit never
    // leaves the correction. That is Bonferroni's method.
    for (min_tests, family) in [(limited.len(), limited), (1, others)] {
        let p_values: Vec<f64> = family.iter().map(|test| test.0 * families).collect();
        let adjusted = holm(&p_values, min_tests);

        // Holm's method stops at the first test that fails. At the level of that step, all tests
        // before it pass and all others fail, so intervals at that level agree with the verdicts.
        let undetected = adjusted.iter().filter(|&&p| p >= FALSE_VERDICT_RATE);
        let remaining_tests = undetected.count().max(min_tests) as f64;
        let confidence = 1.0 - FALSE_VERDICT_RATE / (families * remaining_tests);

        for ((_, measure, contrast), p_value) in family.into_iter().zip(adjusted) {
            contrast.conclude(measure, confidence, p_value);
        }
    }
}

fn check_limits(measures: &mut [ComparedMeasure], run_sets: &[RunSet], limits: &[Limit]) {
    for row in measures {
        for limit in limits {
            if !limit.bounds(&row.measure) {
                continue;
            }

            for (contender, contrast) in (1..).zip(&mut row.contrasts) {
                let broken_runs = run_sets[0].doubtful_runs() + run_sets[contender].doubtful_runs();
                let (result, obstacle) = contrast.judge(limit, &row.baseline, broken_runs);
                contrast.limit_checks.push(LimitCheck {
                    limit: limit.clone(),
                    measure: row.measure.title(),
                    contender,
                    relative_change: contrast.relative_change,
                    result,
                    obstacle,
                });
            }
        }
    }
}
