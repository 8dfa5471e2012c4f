//! The part of a layout that puts each metric beside a row, and binds its inputs to that place's sums.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use smallvec::SmallVec;

use super::layout::{Builder, Line, Sums};
use super::{Measurement, MetricLabel, MetricRow, Row};
use crate::expr::Program;
use crate::stream::{EventId, Metric, Part};

pub(super) struct CompiledMetric {
    /// Its place among the metrics, which holds across runs.
    pub number: usize,
    pub pass_length: Option<Duration>,
    pub formula: Program,
    pub threshold: Option<Program>,
    pub scale: f64,
    /// The inputs that the formula reads; the threshold may read more.
    pub needed: SmallVec<[usize; 2]>,
}

pub(super) struct MetricSource {
    pub recipe: Rc<CompiledMetric>,
    /// For each input, its sum; `None` if it is not counted in this place.
    pub inputs: SmallVec<[Option<usize>; 2]>,
}

/// What all the places of a metric share.
#[derive(Clone)]
struct Shared {
    label: Rc<MetricLabel>,
    recipe: Rc<CompiledMetric>,
}

impl Builder<'_> {
    pub(super) fn metrics(&mut self, lines: &[Line], rows: &mut [Row]) -> Vec<MetricRow> {
        let metrics = if self.view.merge_core_types {
            merged_over_core_types(&self.manifest.metrics)
        } else {
            self.manifest.metrics.clone()
        };
        let mut by_anchor = vec![Vec::new(); self.manifest.series.len()];
        for (number, metric) in metrics.iter().enumerate() {
            let (label, recipe) = (Rc::new(self.label(metric)), Rc::new(recipe(number, metric)));
            by_anchor[metric.anchor.0].push(Shared { label, recipe });
        }
        let (mut placed, mut known_inputs, mut metric_rows) =
            (HashSet::new(), HashMap::new(), Vec::new());
        for (row, line) in lines.iter().enumerate() {
            let (first, level) = (metric_rows.len(), line.summed_at.place.level);
            for Shared { label, recipe } in &by_anchor[line.series] {
                if self.belongs_elsewhere(label, line)
                    || !placed.insert((recipe.number, line.shown_at))
                {
                    continue;
                }
                let sums: &Vec<Sums> =
                    known_inputs
                        .entry((recipe.number, level))
                        .or_insert_with(|| {
                            metrics[recipe.number]
                                .inputs
                                .iter()
                                .map(|events| self.sums(events, level))
                                .collect()
                        });
                let inputs =
                    SmallVec::from_iter(sums.iter().map(|sums| sums.get(&line.summed_at).copied()));
                if self.lacks_core_type(&metrics[recipe.number], &inputs) {
                    continue;
                }
                self.layout.metrics.push(MetricSource {
                    recipe: recipe.clone(),
                    inputs,
                });
                metric_rows.push(MetricRow {
                    row,
                    label: label.clone(),
                    is_share: label.is_share(),
                    figure: Measurement::default(),
                    concern: None,
                });
            }
            rows[row].metrics = first..metric_rows.len();
        }
        metric_rows
    }

    /// Whether the metric describes a core type that has another of the series' rows.
    fn belongs_elsewhere(&self, label: &MetricLabel, line: &Line) -> bool {
        let Some(pmu) = &label.pmu else { return false };
        let has_pmu = |parts: &[Part]| {
            parts
                .iter()
                .any(|part| self.manifest.events[part.event.0].pmu == *pmu)
        };
        has_pmu(&self.manifest.series[line.series].parts) && !has_pmu(line.parts)
    }

    /// The row sums both types of core, and its place has only the other one than the metric's.
    fn lacks_core_type(&self, metric: &Metric, sums: &[Option<usize>]) -> bool {
        let is_own =
            |event: &EventId| metric.pmu.as_ref() == Some(&self.manifest.events[event.0].pmu);
        metric
            .inputs
            .iter()
            .zip(sums)
            .any(|(events, sum)| sum.is_none() && events.iter().any(is_own))
    }

    fn label(&self, metric: &Metric) -> MetricLabel {
        let mut title = metric.unit.as_ref().map_or(metric.name.clone(), |unit| {
            format!("{unit}  {}", metric.name)
        });
        // Elsewhere the row that it stands beside names the core type.
        if let Some(pmu) = metric
            .pmu
            .as_ref()
            .filter(|_| self.view.metrics_only || self.view.merge_core_types)
        {
            title += &format!(" [{pmu}]");
        }
        let Metric {
            name,
            unit,
            pmu,
            topdown,
            comment,
            ..
        } = metric;
        MetricLabel {
            name: name.clone(),
            unit: unit.clone(),
            title,
            pmu: pmu.clone(),
            topdown: topdown.clone(),
            comment: *comment,
        }
    }
}

fn recipe(number: usize, metric: &Metric) -> CompiledMetric {
    let mut needed = Vec::from_iter(metric.formula.inputs());
    needed.sort_unstable();
    needed.dedup();
    CompiledMetric {
        number,
        pass_length: metric.pass_length,
        formula: metric.formula.clone(),
        threshold: metric.threshold.clone(),
        scale: metric.scale,
        needed: needed.into_iter().collect(),
    }
}

/// A metric that has the same formula on each type of core becomes one, over the events of all.
fn merged_over_core_types(metrics: &[Metric]) -> Vec<Metric> {
    let (mut merged, mut first_of) = (Vec::<Metric>::new(), HashMap::new());
    for metric in metrics {
        let first = *first_of
            .entry((&metric.name, metric.anchor))
            .or_insert(merged.len());
        match merged.get_mut(first).filter(|first| {
            first.formula == metric.formula && first.inputs.len() == metric.inputs.len()
        }) {
            Some(first) => {
                first.pmu = None;
                for (all, more) in first.inputs.iter_mut().zip(&metric.inputs) {
                    let new = Vec::from_iter(more.iter().filter(|event| !all.contains(event)));
                    all.extend(new);
                }
            }
            None => merged.push(metric.clone()),
        }
    }
    merged
}
