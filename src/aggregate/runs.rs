//! Folds the totals of several runs into their means.

use std::collections::HashMap;
use std::time::Duration;

use super::binding::CompiledMetric;
use super::layout::{Layout, SumName};
use super::{ErrorBar, Measurement, Times, Value};
use crate::stats::Moments;
use crate::stream::Outcome;

#[derive(Default)]
pub struct Runs {
    sums: HashMap<SumName, Fold>,
    elapsed: Vec<Duration>,
    counting: Moments,
    /// By the number of the metric that reads the pass.
    pass_lengths: HashMap<usize, Moments>,
}

#[derive(Default)]
struct Fold {
    counts: Moments,
    enabled: Moments,
    running: Moments,
    any_ran: bool,
    any_missed: bool,
    /// The sum of the squared half-widths of the runs' error bars; NaN if one was unknown.
    variance: f64,
    last: Measurement,
}

#[derive(Default)]
pub(super) struct Mean {
    pub figure: Measurement,
    /// Its standard error, in percent.
    pub spread: f64,
}

impl Runs {
    pub fn count(&self) -> usize {
        self.elapsed.len()
    }

    /// An interrupted run would lower the mean of the whole ones before it.
    pub fn admits(&self, outcome: &Outcome) -> bool {
        outcome.interrupt.is_none() || self.count() == 0
    }

    pub(super) fn add(
        &mut self,
        layout: &Layout,
        figures: &[Measurement],
        counting: Duration,
        outcome: &Outcome,
    ) {
        self.elapsed.push(outcome.elapsed);
        self.counting.push(counting.as_secs_f64());
        for recipe in layout.metrics.iter().map(|source| &source.recipe) {
            if let Some(length) = recipe.pass_length {
                self.pass_lengths
                    .entry(recipe.number)
                    .or_default()
                    .push(length.as_secs_f64());
            }
        }
        for (name, figure) in layout.names.iter().zip(figures) {
            let fold = self.sums.entry(name.clone()).or_default();
            let count = figure.value.or_idle_zero();
            if let Some(count) = count {
                fold.counts.push(count);
                fold.enabled.push(figure.enabled as f64);
                fold.running.push(figure.running as f64);
                fold.variance += figure.error.squared_half_width(count);
            }
            fold.any_ran |= figure.running > 0;
            fold.any_missed |= figure.partial || count.is_none();
            fold.last = *figure;
        }
    }

    pub(super) fn mean(&self, name: &SumName) -> Mean {
        let Some(fold) = self.sums.get(name) else {
            return Mean::default();
        };
        if !fold.any_ran {
            return Mean {
                figure: fold.last,
                spread: 0.0,
            };
        }
        let mean = fold.counts.mean();
        let percent = |error: f64| {
            if error == 0.0 {
                0.0
            } else {
                100.0 * error / mean
            }
        };
        let figure = Measurement {
            value: Value::Real(mean),
            enabled: fold.enabled.mean().round() as u64,
            running: fold.running.mean().round() as u64,
            partial: fold.any_missed,
            error: match percent(fold.variance.sqrt() / fold.counts.count() as f64) {
                0.0 => ErrorBar::Exact,
                half_width if half_width.is_finite() => ErrorBar::Percent(half_width),
                _ => ErrorBar::Unknown,
            },
        };
        Mean {
            figure,
            spread: percent(fold.counts.standard_error()),
        }
    }

    pub(super) fn counting(&self) -> Duration {
        mean_duration(&self.counting)
    }

    pub(super) fn pass_length(&self, recipe: &CompiledMetric) -> Option<Duration> {
        self.pass_lengths.get(&recipe.number).map(mean_duration)
    }

    pub(super) fn times(&self) -> Times {
        let seconds = Moments::from_iter(self.elapsed.iter().map(Duration::as_secs_f64));
        Times {
            elapsed: self.elapsed.clone(),
            mean: seconds.mean(),
            standard_error: seconds.standard_error(),
            usage: None,
        }
    }
}

fn mean_duration(seconds: &Moments) -> Duration {
    Duration::try_from_secs_f64(seconds.mean()).unwrap_or_default()
}
