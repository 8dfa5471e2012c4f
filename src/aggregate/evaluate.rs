//! Runs a metric's formula over the sums of one place. Formulas see counts before any unit's scale.

use std::time::Duration;

use super::binding::{BoundMetric, RowFit};
use super::measurement::{ErrorBar, Measurement, Value};
use super::slices::Slices;
use super::sum::Sum;
use crate::expr::{Inputs, TopologyUnit};

/// The step of a numerical derivative: small enough that a formula is linear over it.
const STEP: f64 = 1e-3;

/// The counts of one window, which metrics are evaluated on.
pub(super) struct Evaluator<'a> {
    pub sums: &'a [Sum],
    /// The measurement of each sum.
    pub measurements: &'a [Measurement],
    /// The elapsed time that formulas see.
    pub counting: Duration,
    /// `None` if there are none, or if the measurements are means.
    pub slices: Option<&'a Slices>,
}

/// The inputs of one metric, as its formula reads them.
#[derive(Clone, Copy)]
struct FormulaInputs<'a> {
    evaluator: &'a Evaluator<'a>,
    sums: &'a [Option<usize>],
    fit: &'a RowFit,
    /// Moves every count a step towards what the slice with this number alone predicts.
    towards: Option<(&'a Slices, usize)>,
    /// The count of a target that did not run.
    idle_count: f64,
}

impl Inputs for FormulaInputs<'_> {
    fn elapsed(&self) -> f64 {
        self.evaluator.counting.as_secs_f64()
    }

    fn row_size(&self, unit: TopologyUnit) -> Option<u32> {
        match self.fit {
            RowFit::Sized(size) => Some(size.get(unit)),
            RowFit::Machine | RowFit::Mismatched => None,
        }
    }

    fn count(&self, input: usize) -> f64 {
        let Some(sum) = self.sums[input] else {
            return f64::NAN;
        };
        let measurement = &self.evaluator.measurements[sum];
        if measurement.value == Value::Idle {
            return self.idle_count;
        }

        let count = measurement.value.number().unwrap_or(f64::NAN);
        match self.towards {
            Some((slices, slice)) => count + STEP * slices.deviation(sum, slice, measurement),
            None => count,
        }
    }

    fn sources(&self, input: usize) -> f64 {
        self.sums[input].map_or(f64::NAN, |sum| self.evaluator.sums[sum].sources as f64)
    }

    fn enabled(&self, input: usize) -> f64 {
        let measurements = self.evaluator.measurements;
        self.sums[input].map_or(f64::NAN, |sum| measurements[sum].enabled as f64)
    }

    fn summed(&self, input: usize) -> f64 {
        self.sums[input].map_or(f64::NAN, |sum| self.evaluator.sums[sum].places as f64)
    }
}

impl Evaluator<'_> {
    /// The measurement of a metric, and whether it is over its threshold. `stack` is scratch space.
    pub fn evaluate(
        &self,
        bound: &BoundMetric,
        stack: &mut Vec<f64>,
    ) -> (Measurement, Option<bool>) {
        if matches!(bound.fit, RowFit::Mismatched) {
            let undefined = Measurement {
                value: Value::Undefined,
                ..Measurement::default()
            };
            return (undefined, None);
        }

        let metric = bound.metric();
        let inputs = self.inputs(bound);
        let result = metric.formula.evaluate(&inputs, stack);
        let mut measurement = self.inherit_from_inputs(bound);

        if !(result * metric.scale).is_finite() {
            let value = match measurement.value {
                Value::Idle if !self.is_zero_when_idle(bound, stack) => Value::NotCounted,
                value => value,
            };
            let missing = Measurement {
                value,
                gaps: measurement.gaps,
                ..Measurement::default()
            };
            return (missing, None);
        }

        measurement.value = Value::Real(result * metric.scale);
        if metric.is_estimate {
            measurement.error = ErrorBar::Unknown;
        } else if measurement.error == ErrorBar::Unknown
            && let Some(bar) = self.error_bar(bound, result, &measurement, stack)
        {
            measurement.error = bar;
        }

        let threshold = match &metric.threshold {
            Some(threshold) => threshold.evaluate(&inputs, stack),
            None => f64::NAN,
        };
        (
            measurement,
            (!threshold.is_nan()).then_some(threshold != 0.0),
        )
    }

    fn inputs<'a>(&'a self, bound: &'a BoundMetric) -> FormulaInputs<'a> {
        FormulaInputs {
            evaluator: self,
            sums: &bound.inputs,
            fit: &bound.fit,
            towards: None,
            idle_count: f64::NAN,
        }
    }

    /// What a metric takes over from its inputs: the lowest coverage, all gaps, and the reason for
    /// having no value if its formula turns out to have none.
    fn inherit_from_inputs(&self, bound: &BoundMetric) -> Measurement {
        let mut inherited = Measurement {
            value: Value::Undefined,
            ..Measurement::default()
        };

        for &input in &bound.metric().needed {
            let input = match bound.inputs[input] {
                Some(sum) => self.measurements[sum],
                None => Measurement::default(),
            };

            if input.value.number().is_none() && inherited.value != Value::NotSupported {
                inherited.value = input.value;
            }
            if inherited.enabled == 0 || input.coverage() < inherited.coverage() {
                inherited.enabled = input.enabled;
                inherited.running = input.running;
            }
            if input.is_partial() {
                inherited.gaps = inherited.gaps.union(input.gaps);
            }
            if input.error != ErrorBar::Exact {
                inherited.error = ErrorBar::Unknown;
            }
        }
        inherited
    }

    /// Whether the metric is a true zero for a target that did not run. A rate is, while a ratio of
    /// the target's counts has no value.
    fn is_zero_when_idle(&self, bound: &BoundMetric, stack: &mut Vec<f64>) -> bool {
        let formula = &bound.metric().formula;
        let inputs = FormulaInputs {
            idle_count: 0.0,
            ..self.inputs(bound)
        };

        !formula.hides_zero_divisors() && formula.evaluate(&inputs, stack) == 0.0
    }

    /// The error bar of a metric whose formula gave `result`. All inputs move together, slice by
    /// slice, so that the noise that they share cancels.
    fn error_bar(
        &self,
        bound: &BoundMetric,
        result: f64,
        measurement: &Measurement,
        stack: &mut Vec<f64>,
    ) -> Option<ErrorBar> {
        let slices = self.slices?;
        let needed = &bound.metric().needed;
        let sums = || needed.iter().filter_map(|&input| bound.inputs[input]);

        if sums().any(|sum| self.measurements[sum].error == ErrorBar::Unknown) {
            return None;
        }
        let estimated = sums().find(|&sum| self.measurements[sum].error != ErrorBar::Exact)?;

        slices.error_bar(estimated, result, measurement, |slice| {
            let moved = FormulaInputs {
                towards: Some((slices, slice)),
                ..self.inputs(bound)
            };
            (bound.metric().formula.evaluate(&moved, stack) - result) / STEP
        })
    }
}
