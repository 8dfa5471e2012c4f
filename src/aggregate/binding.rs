//! Puts each metric beside a row, and binds its inputs to the sums of that row's place.

mod row_fit;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

pub(super) use row_fit::RowFit;
use smallvec::SmallVec;

use super::frame::{MetricLabel, MetricRow, Row};
use super::grouping::{SumBuilder, SumsByBucket};
use super::measurement::Measurement;
use super::rates;
use super::rows::RowPlan;
use super::view::View;
use crate::expr::Program;
use crate::stream::{EventId, Manifest, Metric, Part};

/// What all the places of one metric share.
pub(super) struct CompiledMetric {
    /// Its position among the metrics, which holds across runs.
    pub number: usize,
    pub pass_length: Option<Duration>,
    pub formula: Rc<Program>,
    pub threshold: Option<Program>,
    pub scale: f64,
    /// The inputs that the formula reads. The threshold may read more.
    pub needed: SmallVec<[usize; 2]>,
    /// The formula rests on a guessed constant.
    pub is_estimate: bool,
    label: Rc<MetricLabel>,
}

impl CompiledMetric {
    /// Its label beside a row of `own_box`, or of all boxes.
    fn label_on(&self, own_box: Option<&str>) -> Rc<MetricLabel> {
        match own_box {
            None => self.label.clone(),
            Some(pmu) => Rc::new(MetricLabel {
                pmu: Some(pmu.to_owned()),
                is_of_one_box: true,
                ..MetricLabel::clone(&self.label)
            }),
        }
    }
}

/// A metric in one place.
pub(super) struct BoundMetric {
    /// All the metrics of the view. They lie side by side, as a tick reads one for nearly every row.
    metrics: Rc<[CompiledMetric]>,
    /// The index of its own.
    number: usize,
    /// For each input, the index of its sum; `None` if it is not counted in this place.
    pub inputs: InputSums,
    pub fit: RowFit,
}

/// The sums of a metric's inputs. A `#` comment has two.
pub(super) type InputSums = SmallVec<[Option<usize>; 2]>;

impl BoundMetric {
    /// What it shares with the metric's other places.
    pub fn metric(&self) -> &CompiledMetric {
        &self.metrics[self.number]
    }

    /// The same metric in another place.
    pub fn with_inputs(&self, inputs: InputSums, fit: RowFit) -> Self {
        Self {
            metrics: self.metrics.clone(),
            number: self.number,
            inputs,
            fit,
        }
    }
}

/// The metrics of a view, bound and as rows, in the same order. Each of `rows`, which are made
/// from `plans`, is told which of them stand beside it.
pub(super) fn bind_metrics(
    manifest: &Manifest,
    view: View,
    sums: &mut SumBuilder,
    plans: &[RowPlan],
    rows: &mut [Row],
) -> (Vec<BoundMetric>, Vec<MetricRow>) {
    let mut metrics = Cow::Borrowed(&manifest.metrics[..]);
    if view.merge_core_types {
        metrics = merge_core_types(&metrics).into();
    }
    if !view.rates && !view.metrics_only {
        for comment in rates::comments(manifest) {
            metrics.to_mut().push(comment);
        }
    }

    let mut by_anchor = vec![Vec::new(); manifest.series.len()];
    let mut all_compiled = Vec::with_capacity(metrics.len());
    let mut comment_formulas = Vec::new();
    for (number, metric) in metrics.iter().enumerate() {
        by_anchor[metric.anchor.0].push(number);

        let formula = shared_formula(metric, &mut comment_formulas);
        all_compiled.push(compile(number, metric, formula, view));
    }
    let all_compiled: Rc<[CompiledMetric]> = all_compiled.into();

    let mut placed = HashSet::new();
    let mut input_sums: HashMap<_, Vec<SumsByBucket>> = HashMap::new();
    let mut bound = Vec::new();
    let mut metric_rows = Vec::new();

    for (row, plan) in plans.iter().enumerate() {
        let first = metric_rows.len();
        let level = plan.summed_in.place.level;
        let row_box = single_box(manifest, plan);
        let cgroup = rows[row].key.cgroup.as_deref();
        let counts_idle_time = cgroup.is_some_and(|name| manifest.holds_idle_tasks(name));

        for &number in &by_anchor[plan.series] {
            let (metric, compiled) = (&metrics[number], &all_compiled[number]);
            let own_box = row_box.filter(|&pmu| reads_pmu(manifest, metric, pmu));
            if belongs_to_another_row(manifest, metric, plan)
                || !placed.insert((number, plan.shown_in, own_box))
            {
                continue;
            }

            let by_input = input_sums
                .entry((number, level, own_box))
                .or_insert_with(|| {
                    let inputs = metric.inputs.iter();
                    let on_box = inputs.map(|events| events_on_box(manifest, events, own_box));
                    on_box.map(|events| sums.sums_of(&events, level)).collect()
                });
            let inputs: InputSums = by_input
                .iter()
                .map(|by_bucket| by_bucket.get(&plan.summed_in).copied())
                .collect();
            if lacks_its_core_type(manifest, metric, &inputs) {
                continue;
            }

            let fit = match &metric.scope {
                _ if reads_other_boxes(manifest, metric, own_box) => RowFit::Mismatched,
                _ if counts_idle_time && compiled.label.needs_cpu_time() => RowFit::Mismatched,
                Some(scope) => RowFit::of(scope, plan.summed_in.place, &inputs, sums),
                None => RowFit::Machine,
            };
            bound.push(BoundMetric {
                metrics: all_compiled.clone(),
                number,
                inputs,
                fit,
            });
            metric_rows.push(MetricRow {
                row,
                label: compiled.label_on(own_box),
                is_share: compiled.label.is_share(),
                has_unit: compiled.label.unit.is_some(),
                measurement: Measurement::default(),
                over_threshold: None,
                extremes: None,
            });
        }

        rows[row].metrics = first..metric_rows.len();
    }

    (bound, metric_rows)
}

/// The PMU of a row that shows one of several uncore boxes, as with `--no-merge`.
fn single_box<'m>(manifest: &'m Manifest, plan: &RowPlan) -> Option<&'m str> {
    let pmu = &manifest.events[plan.parts[0].event.0].pmu;
    plan.is_one_box.then_some(pmu)
}

fn reads_pmu(manifest: &Manifest, metric: &Metric, pmu: &str) -> bool {
    let mut events = metric
        .formula
        .inputs()
        .flat_map(|input| &metric.inputs[input]);
    events.any(|event| manifest.events[event.0].pmu == pmu)
}

/// Those of an input's `events` that are on `own_box`, or all if that box has none of them.
fn events_on_box(manifest: &Manifest, events: &[EventId], own_box: Option<&str>) -> Vec<EventId> {
    let is_own = |event: &EventId| own_box == Some(&manifest.events[event.0].pmu);
    if !events.iter().any(is_own) {
        return events.to_vec();
    }
    events.iter().copied().filter(is_own).collect()
}

/// Whether `metric` reads a sum of several boxes, of which none is `own_box`. No part of such a sum
/// belongs to that box's row. A single box, such as the one that gives the clock, serves all rows.
fn reads_other_boxes(manifest: &Manifest, metric: &Metric, own_box: Option<&str>) -> bool {
    let Some(own_box) = own_box else {
        return false;
    };
    let pmu = |event: &EventId| manifest.events[event.0].pmu.as_str();

    metric.formula.inputs().any(|input| {
        let events = &metric.inputs[input];
        let spans_boxes = events.windows(2).any(|pair| pmu(&pair[0]) != pmu(&pair[1]));
        spans_boxes && events.iter().all(|event| pmu(event) != own_box)
    })
}

/// Whether `metric` describes a core type that has another row of the same series.
fn belongs_to_another_row(manifest: &Manifest, metric: &Metric, plan: &RowPlan) -> bool {
    let Some(pmu) = &metric.pmu else {
        return false;
    };
    let is_on_pmu = |part: &Part| manifest.events[part.event.0].pmu == *pmu;

    manifest.series[plan.series].parts.iter().any(is_on_pmu) && !plan.parts.iter().any(is_on_pmu)
}

/// Whether the place of `sums` has no CPU of the core type that `metric` describes. This happens
/// in a row that sums all core types.
fn lacks_its_core_type(manifest: &Manifest, metric: &Metric, sums: &[Option<usize>]) -> bool {
    let is_own = |event: &EventId| metric.pmu.as_ref() == Some(&manifest.events[event.0].pmu);
    let mut inputs = metric.inputs.iter().zip(sums);

    inputs.any(|(events, sum)| sum.is_none() && events.iter().any(is_own))
}

/// The formula of `metric`. Thousands of `#` comments have the same few, which are kept in `known`:
/// with a copy for each, a tick would spend a tenth of its time on cache misses.
fn shared_formula(metric: &Metric, known: &mut Vec<Rc<Program>>) -> Rc<Program> {
    const MAX_KNOWN: usize = 32;

    if let Some(same) = known.iter().find(|&formula| **formula == metric.formula) {
        return same.clone();
    }

    let formula = Rc::new(metric.formula.clone());
    if metric.comment && known.len() < MAX_KNOWN {
        known.push(formula.clone());
    }
    formula
}

fn compile(number: usize, metric: &Metric, formula: Rc<Program>, view: View) -> CompiledMetric {
    let mut needed: SmallVec<[usize; 2]> = metric.formula.inputs().collect();
    needed.sort_unstable();
    needed.dedup();

    CompiledMetric {
        number,
        pass_length: metric.pass_length,
        formula,
        threshold: metric.threshold.clone(),
        scale: metric.scale,
        needed,
        is_estimate: metric.formula.is_estimate(),
        label: Rc::new(label(number, metric, view)),
    }
}

fn label(number: usize, metric: &Metric, view: View) -> MetricLabel {
    let mut title = match &metric.unit {
        Some(unit) => format!("{unit}  {}", metric.name),
        None => metric.name.clone(),
    };

    // In the other views, the row that it stands beside names the core type.
    if let Some(pmu) = &metric.pmu
        && (view.metrics_only || view.merge_core_types)
    {
        title += &format!(" [{pmu}]");
    }

    MetricLabel {
        number,
        name: metric.name.clone(),
        unit: metric.unit.clone(),
        title,
        pmu: metric.pmu.clone(),
        is_of_one_box: false,
        topdown: metric.topdown.clone(),
        comment: metric.comment,
    }
}

/// Makes one metric, over the events of all core types, of those that have the same formula on each.
fn merge_core_types(metrics: &[Metric]) -> Vec<Metric> {
    let mut merged: Vec<Metric> = Vec::new();
    let mut first_by_name = HashMap::new();

    for metric in metrics {
        let index = *first_by_name
            .entry((&metric.name, metric.anchor))
            .or_insert(merged.len());
        let same_formula = merged.get_mut(index).filter(|first| {
            first.formula == metric.formula && first.inputs.len() == metric.inputs.len()
        });

        let Some(first) = same_formula else {
            merged.push(metric.clone());
            continue;
        };

        first.pmu = None;
        for (events, more) in first.inputs.iter_mut().zip(&metric.inputs) {
            for event in more {
                if !events.contains(event) {
                    events.push(*event);
                }
            }
        }
    }
    merged
}
