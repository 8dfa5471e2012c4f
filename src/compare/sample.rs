//! One contender's runs: every measure's value in each of them.

use std::collections::HashMap;

use crate::aggregate::{Frame, Measure, MeasureKind, Measurement, Value};
use crate::stats::{Moments, outliers};
use crate::stream::Outcome;

pub const WALL_TIME: &str = "wall-time";
pub const PEAK_MEMORY: &str = "peak-memory";

#[derive(Default)]
pub struct Sample {
    pub name: String,
    pub runs: u64,
    order: Vec<Measure>,
    observed: HashMap<Measure, Observed>,
}

#[derive(Default)]
struct Observed {
    values: Vec<f64>,
    /// The largest share of a run, in hundredths of a percent, for which it had no counter.
    uncovered: u64,
    partial: bool,
    unsupported: bool,
}

/// One measure over one contender's runs.
#[derive(Default)]
pub struct Summary {
    /// Of the runs in which it had a value.
    pub moments: Moments,
    pub outliers: usize,
    /// The outliers at least double the standard deviation, and take it past 1%.
    pub(super) is_disturbed: bool,
    /// The least share of a run for which it was counted, in percent.
    pub coverage: f64,
    pub partial: bool,
    pub(super) unsupported: bool,
}

impl Summary {
    pub fn mean(&self) -> Option<f64> {
        (self.moments.count() > 0).then(|| self.moments.mean())
    }

    pub fn deviation(&self) -> Option<f64> {
        (self.moments.count() > 1).then(|| self.moments.deviation())
    }
}

impl Sample {
    pub fn new(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    pub fn add_run(&mut self, total: &Frame, outcome: &Outcome) {
        let of_run = |name, unit, value| {
            (
                Measure::new(MeasureKind::Run, name, unit),
                Measurement {
                    value: Value::Real(value),
                    ..Measurement::default()
                },
            )
        };
        let wall_time = of_run(WALL_TIME, "s", outcome.elapsed.as_secs_f64());
        let peak_memory = outcome
            .exit
            .map(|exit| of_run(PEAK_MEMORY, "B", exit.peak_bytes as f64));
        let counted = Measure::all_of(total)
            .into_iter()
            .map(|(measure, position)| (measure, position.measurement(total)));
        self.add([wall_time].into_iter().chain(peak_memory).chain(counted));
    }

    pub(super) fn add(&mut self, run: impl IntoIterator<Item = (Measure, Measurement)>) {
        self.runs += 1;
        for (measure, figure) in run {
            let observed = self.observed.entry(measure).or_insert_with_key(|measure| {
                self.order.push(measure.clone());
                Observed::default()
            });
            observed.unsupported = figure.value == Value::NotSupported;
            if let Some(value) = figure.value.or_idle_zero() {
                observed.values.push(value);
                observed.uncovered = observed.uncovered.max(10_000 - figure.coverage());
                observed.partial |= figure.is_partial();
            }
        }
    }

    pub(super) fn measures(&self) -> &[Measure] {
        &self.order
    }

    pub(super) fn summary(&self, measure: &Measure) -> Summary {
        let Some(Observed {
            values,
            uncovered,
            partial,
            unsupported,
        }) = self.observed.get(measure)
        else {
            return Summary::default();
        };
        let (moments, far) = (Moments::from_iter(values.iter().copied()), outliers(values));
        let near = values
            .iter()
            .enumerate()
            .filter(|(run, _)| far.binary_search(run).is_err());
        let usual = Moments::from_iter(near.map(|(_, &value)| value));
        Summary {
            moments,
            outliers: far.len(),
            // Any occurrence of a rare event is an outlier, and no cause for a warning.
            is_disturbed: usual.mean() != 0.0
                && moments.deviation() > (2.0 * usual.deviation()).max(0.01 * usual.mean().abs()),
            coverage: (10_000 - uncovered) as f64 / 100.0,
            partial: *partial,
            unsupported: *unsupported,
        }
    }
}
