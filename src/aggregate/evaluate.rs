//! Runs a metric's formula over the sums of one place. Formulas see counts before any unit's scale.

use std::time::Duration;

use super::binding::MetricSource;
use super::layout::Layout;
use super::slices::Slices;
use super::{ErrorBar, Measurement, Value};
use crate::expr::Inputs;

/// A step small enough that a formula is linear over it.
const NUDGE: f64 = 1e-3;

pub(super) struct Evaluator<'a> {
    pub layout: &'a Layout,
    /// By sum.
    pub figures: &'a [Measurement],
    pub counting: Duration,
    pub slices: Option<&'a Slices>,
}

struct Bound<'a> {
    evaluator: &'a Evaluator<'a>,
    inputs: &'a [Option<usize>],
    /// Moves every count a little towards what this slice alone predicts.
    towards: Option<(&'a Slices, usize)>,
    /// The count of a target that did not run.
    idle: f64,
}

impl Inputs for Bound<'_> {
    fn elapsed(&self) -> f64 {
        self.evaluator.counting.as_secs_f64()
    }

    fn count(&self, input: usize) -> f64 {
        let count = self.inputs[input].and_then(|sum| {
            let figure = &self.evaluator.figures[sum];
            let nudge = self.towards.map_or(0.0, |(slices, slice)| {
                NUDGE * slices.deviation(sum, slice, figure)
            });
            if figure.value == Value::Idle {
                Some(self.idle)
            } else {
                Some(figure.value.number()? + nudge)
            }
        });
        count.unwrap_or(f64::NAN)
    }

    fn sources(&self, input: usize) -> f64 {
        self.inputs[input].map_or(f64::NAN, |sum| {
            self.evaluator.layout.sums[sum].sources as f64
        })
    }

    fn enabled(&self, input: usize) -> f64 {
        self.inputs[input].map_or(f64::NAN, |sum| self.evaluator.figures[sum].enabled as f64)
    }

    fn summed(&self, input: usize) -> f64 {
        self.inputs[input].map_or(f64::NAN, |sum| {
            self.evaluator.layout.sums[sum].places as f64
        })
    }
}

impl Evaluator<'_> {
    /// The metric's figure, and whether its threshold is crossed.
    pub fn evaluate(
        &self,
        source: &MetricSource,
        stack: &mut Vec<f64>,
    ) -> (Measurement, Option<bool>) {
        let (recipe, bound) = (
            &source.recipe,
            Bound {
                evaluator: self,
                inputs: &source.inputs,
                towards: None,
                idle: f64::NAN,
            },
        );
        let result = recipe.formula.evaluate(&bound, stack);
        let mut figure = Measurement {
            value: Value::Undefined,
            ..Measurement::default()
        };
        for input in recipe.needed.iter().map(|&input| {
            source.inputs[input].map_or(Measurement::default(), |sum| self.figures[sum])
        }) {
            if input.value.number().is_none() && figure.value != Value::NotSupported {
                figure.value = input.value;
            }
            if figure.enabled == 0 || input.coverage() < figure.coverage() {
                (figure.enabled, figure.running) = (input.enabled, input.running);
            }
            figure.partial |= input.partial;
            figure.error = if input.error == ErrorBar::Exact {
                figure.error
            } else {
                ErrorBar::Unknown
            };
        }
        if !(result * recipe.scale).is_finite() {
            let value = match figure.value {
                Value::Idle if !self.is_zero_when_idle(source, stack) => Value::NotCounted,
                value => value,
            };
            return (
                Measurement {
                    value,
                    ..Measurement::default()
                },
                None,
            );
        }
        figure.value = Value::Real(result * recipe.scale);
        if figure.error == ErrorBar::Unknown {
            figure.error = self
                .error_bar(source, result, &figure, stack)
                .unwrap_or(ErrorBar::Unknown);
        }
        let crossed = recipe
            .threshold
            .as_ref()
            .map(|threshold| threshold.evaluate(&bound, stack));
        (
            figure,
            crossed
                .filter(|crossed| !crossed.is_nan())
                .map(|crossed| crossed != 0.0),
        )
    }

    /// A rate of a target that did not run is a true zero. A ratio of its counts has no value.
    fn is_zero_when_idle(&self, source: &MetricSource, stack: &mut Vec<f64>) -> bool {
        let formula = &source.recipe.formula;
        let bound = Bound {
            evaluator: self,
            inputs: &source.inputs,
            towards: None,
            idle: 0.0,
        };
        !formula.hides_zero_divisors() && formula.evaluate(&bound, stack) == 0.0
    }

    /// All inputs move together, slice by slice, so that noise that they share cancels.
    fn error_bar(
        &self,
        source: &MetricSource,
        result: f64,
        figure: &Measurement,
        stack: &mut Vec<f64>,
    ) -> Option<ErrorBar> {
        let slices = self.slices?;
        let sums = || {
            source
                .recipe
                .needed
                .iter()
                .filter_map(|&input| source.inputs[input])
        };
        if sums().any(|sum| self.figures[sum].error == ErrorBar::Unknown) {
            return None;
        }
        let deviation = |slice| {
            let nudged = Bound {
                evaluator: self,
                inputs: &source.inputs,
                towards: Some((slices, slice)),
                idle: f64::NAN,
            };
            (source.recipe.formula.evaluate(&nudged, stack) - result) / NUDGE
        };
        let estimated = sums().find(|&sum| self.figures[sum].error != ErrorBar::Exact)?;
        slices.error_bar(estimated, result, figure, deviation)
    }
}
