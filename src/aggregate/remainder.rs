//! Sums the rows that `--limit` leaves out, and computes their metrics from those sums.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::binding::RowFit;
use super::evaluate::Evaluator;
use super::frame::{Frame, Key, MetricLabel, MetricRow, Row};
use super::layout::Layout;
use super::measurement::{ErrorBar, Measurement, Value};
use super::runs::Runs;
use super::sum::Sum;
use crate::stream::{Gauge, Manifest};

/// The name of the sum of what is left out.
pub(super) const OTHER: &str = "other";

/// What the rows of a frame are ranked as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ranked {
    Places,
    Boxes,
    Events,
}

/// A frame that has all its rows, with what they were computed from.
pub(super) struct WholeFrame<'a> {
    pub frame: &'a Frame,
    pub manifest: &'a Manifest,
    pub layout: &'a Layout,
    /// The measurement of each of the layout's sums.
    pub measurements: &'a [Measurement],
    /// The runs that the measurements are the means of, if they are means.
    pub runs: Option<&'a Runs>,
}

impl WholeFrame<'_> {
    /// One row in place of those with these indexes, and its metrics.
    pub fn sum_rows(
        &self,
        indexes: &[usize],
        key: &Rc<Key>,
        ranked: Ranked,
    ) -> (Row, Vec<MetricRow>) {
        // The threads of a core may all show the core's one sum.
        let bound_rows = &self.layout.rows;
        let by_sum: BTreeMap<usize, &Row> = indexes
            .iter()
            .map(|&index| (bound_rows[index].sum, &self.frame.rows[index]))
            .collect();
        let rows = || by_sum.values().copied();

        let first = &bound_rows[indexes[0]];
        let gauge = self.layout.sums[first.sum].gauge;
        let parts = Vec::from_iter(
            by_sum
                .iter()
                .map(|(&sum, row)| self.part(sum, row.measurement)),
        );
        let mut row = Row {
            key: key.clone(),
            places: rows().map(|row| row.places).sum(),
            processes: rows().map(|row| row.processes).sum(),
            measurement: combine(&parts, gauge),
            is_over: rows().all(|row| row.is_over),
            hidden: rows().all(|row| row.hidden),
            extremes: None,
            ..self.frame.rows[indexes[0]].clone()
        };
        if row.spread.is_some() {
            let total_weight = total_weight(&parts);
            let spreads = rows().zip(&parts).map(|(row, part)| {
                let share = match gauge {
                    Some(Gauge::Mean) if total_weight > 0.0 => part.weight / total_weight,
                    _ => 1.0,
                };
                (row.measurement, share * row.spread.unwrap_or(0.0))
            });
            row.spread = Some(percent_of_sum(spreads, row.measurement));
        }

        match ranked {
            Ranked::Places => {}
            Ranked::Boxes => {
                row.name = format!("{} [{OTHER}]", self.manifest.series[first.series].name);
                row.pmu = Some(OTHER.to_owned());
            }
            Ranked::Events => {
                (row.name, row.pmu) = (OTHER.to_owned(), None);
                if rows().any(|own| own.unit != row.unit) {
                    row.measurement.value = Value::Undefined;
                }
                return (row, Vec::new());
            }
        }

        let mut by_metric: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for index in rows().flat_map(|row| row.metrics.clone()) {
            let number = self.frame.metrics[index].label.number;
            by_metric.entry(number).or_default().push(index);
        }
        let metrics = by_metric
            .values()
            .map(|indexes| self.sum_metrics(indexes, ranked));
        (row, metrics.collect())
    }

    /// One metric, over the inputs of all its rows that have these indexes.
    fn sum_metrics(&self, indexes: &[usize], ranked: Ranked) -> MetricRow {
        let all_bound = || indexes.iter().map(|&index| &self.layout.metrics[index]);
        let first = &self.layout.metrics[indexes[0]];
        let metric = first.metric();

        let (mut sums, mut measurements, mut inputs) = (Vec::new(), Vec::new(), Vec::new());
        for input in 0..first.inputs.len() {
            let parts: BTreeSet<usize> = all_bound()
                .filter_map(|bound| bound.inputs[input])
                .collect();
            inputs.push((!parts.is_empty()).then_some(sums.len()));
            if !parts.is_empty() {
                let (sum, measurement) = self.sum_of_sums(&parts, ranked);
                sums.push(sum);
                measurements.push(measurement);
            }
        }

        // Where a formula has the size of its row in it, the sizes of rows need not add up.
        let fit = if all_bound().all(|bound| matches!(bound.fit, RowFit::Machine)) {
            RowFit::Machine
        } else {
            RowFit::Mismatched
        };
        let pass_length = match self.runs {
            Some(runs) => runs.pass_length(metric),
            None => metric.pass_length,
        };
        let evaluator = Evaluator {
            sums: &sums,
            measurements: &measurements,
            counting: pass_length.unwrap_or(self.frame.window.counting),
            slices: None,
        };

        let mut row = self.frame.metrics[indexes[0]].clone();
        row.extremes = None;
        let bound = first.with_inputs(inputs.into(), fit);
        (row.measurement, row.over_threshold) = evaluator.evaluate(&bound, &mut Vec::new());
        if ranked == Ranked::Boxes && row.label.is_of_one_box {
            row.label = Rc::new(MetricLabel {
                pmu: Some(OTHER.to_owned()),
                ..MetricLabel::clone(&row.label)
            });
        }
        row
    }

    fn sum_of_sums(&self, indexes: &BTreeSet<usize>, ranked: Ranked) -> (Sum, Measurement) {
        let sums = || indexes.iter().map(|&index| &self.layout.sums[index]);
        let (places, sources) = (sums().map(|sum| sum.places), sums().map(|sum| sum.sources));
        let (places, sources) = match ranked {
            Ranked::Boxes => (places.max().unwrap_or(0), sources.sum()),
            Ranked::Places | Ranked::Events => (places.sum(), sources.max().unwrap_or(0)),
        };

        let parts = Vec::from_iter(
            indexes
                .iter()
                .map(|&index| self.part(index, self.measurements[index])),
        );
        let measurement = combine(&parts, sums().find_map(|sum| sum.gauge));
        let sum = Sum {
            places,
            sources,
            ..Sum::default()
        };
        (sum, measurement)
    }

    fn part(&self, sum: usize, measurement: Measurement) -> Weighted {
        // A mean of runs may have a value where the last run has no slot.
        let weight = self.layout.sums[sum].slots.len().max(1) as f64;
        Weighted {
            measurement,
            weight,
        }
    }
}

/// One of the measurements that are combined.
struct Weighted {
    measurement: Measurement,
    /// The number of slots behind it, which is its weight in a mean.
    weight: f64,
}

/// The weight of those `parts` that have a value.
fn total_weight(parts: &[Weighted]) -> f64 {
    let with_value = parts
        .iter()
        .filter(|part| part.measurement.value.number().is_some());
    with_value.map(|part| part.weight).sum()
}

fn weighted_mean(parts: &[Weighted]) -> f64 {
    let weighted = |part: &Weighted| Some(part.measurement.value.number()? * part.weight);
    parts.iter().filter_map(weighted).sum::<f64>() / total_weight(parts)
}

/// The sum of `parts`, or for a gauge what its rule makes of them.
fn combine(parts: &[Weighted], gauge: Option<Gauge>) -> Measurement {
    let measurements = || parts.iter().map(|part| part.measurement);
    let mut whole = Measurement::default();
    for part in measurements() {
        whole.enabled = whole.enabled.saturating_add(part.enabled);
        whole.running = whole.running.saturating_add(part.running);
        whole.gaps = whole.gaps.union(part.gaps);
    }

    let values = || measurements().map(|part| part.value);
    let numbers = || values().filter_map(Value::number);
    let counts: Option<Vec<u64>> = values()
        .filter(|value| value.number().is_some())
        .map(|value| match value {
            Value::Count(count) => Some(count),
            _ => None,
        })
        .collect();

    whole.value = match (gauge, counts) {
        _ if numbers().next().is_none() => values()
            .find(|&value| value != Value::Idle)
            .unwrap_or(Value::Idle),
        (Some(Gauge::Mean), _) => Value::Real(weighted_mean(parts)),
        (Some(Gauge::Max), Some(counts)) => Value::Count(counts.into_iter().fold(0, u64::max)),
        (Some(Gauge::Max), None) => Value::Real(numbers().fold(f64::MIN, f64::max)),
        (_, Some(counts)) => Value::Count(counts.into_iter().fold(0, u64::saturating_add)),
        (_, None) => Value::Real(numbers().sum()),
    };

    let bars = measurements().filter_map(|part| match part.error {
        ErrorBar::Percent(percent) => Some((part, percent)),
        ErrorBar::Exact | ErrorBar::Unknown => None,
    });
    if measurements().any(|part| part.error == ErrorBar::Unknown) {
        whole.error = ErrorBar::Unknown;
    } else if bars.clone().next().is_some() {
        whole.error = ErrorBar::Percent(percent_of_sum(bars, whole));
    }
    whole
}

/// The uncertainty of a sum in percent, from those of its parts. Their errors may all have the
/// same cause, so they are added, which gives an upper bound.
fn percent_of_sum(parts: impl Iterator<Item = (Measurement, f64)>, sum: Measurement) -> f64 {
    let size = |measurement: Measurement| measurement.value.number().unwrap_or(0.0).abs();
    let error: f64 = parts.map(|(part, percent)| size(part) * percent).sum();

    if error == 0.0 { 0.0 } else { error / size(sum) }
}
