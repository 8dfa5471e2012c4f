//! Derives shadow metrics: the rates and ratios that perf prints after `#` when the events that
//! they need happen to be counted. They add no event to the plan.

use std::collections::{HashMap, HashSet};

use super::Plan;
use crate::attr::Exclude;
use crate::expr::{Operator, Program, Step};
use crate::metric::common::{Concern, EVENT_RATE, Per, RATIOS, Ratio};
use crate::resolve::Generic;
use crate::stream::{EventId, Merging, Metric, SeriesId};

/// A row that can have a shadow metric: a series, or one core type's part of it.
struct ShadowedRow {
    series: SeriesId,
    events: Vec<EventId>,
    has_unit: bool,
    key: RatioKey,
}

/// What a row counts. Two rows can be divided if their keys differ only in `generic`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RatioKey {
    generic: Option<Generic>,
    core: Option<String>,
    exclude: Exclude,
    cgroup: Option<String>,
}

/// The rows that can be the denominator of a shadow metric. Of two alike, the first is used.
#[derive(Default)]
struct Denominators<'a> {
    by_key: HashMap<&'a RatioKey, &'a ShadowedRow>,
    clock_by_cgroup: HashMap<&'a Option<String>, &'a ShadowedRow>,
}

/// The shadow metrics of the plan's first `series_count` series.
pub(super) fn derive(plan: &Plan, series_count: usize) -> Vec<Metric> {
    let rows = shadowed_rows(plan, series_count);

    let mut denominators = Denominators::default();
    for row in &rows {
        denominators.by_key.entry(&row.key).or_insert(row);
        if row.key.generic.is_some_and(Generic::is_clock) {
            denominators
                .clock_by_cgroup
                .entry(&row.key.cgroup)
                .or_insert(row);
        }
    }

    // The ratio of the clocks has no named numerator, and so stands under `None`.
    let ratios: HashMap<Option<Generic>, &Ratio> = RATIOS
        .iter()
        .map(|ratio| (ratio.numerator.and_then(Generic::named), ratio))
        .collect();
    let ratio_of = |generic: Generic| {
        let numerator = (!generic.is_clock()).then_some(generic);
        ratios.get(&numerator).copied()
    };

    let mut metrics = Vec::new();
    for row in &rows {
        let ratio = row.key.generic.and_then(ratio_of);
        let mut metric = ratio.and_then(|ratio| denominators.metric(ratio, row));
        if metric.is_none() && !row.has_unit {
            metric = denominators.metric(&EVENT_RATE, row);
        }
        metrics.extend(metric);
    }

    // `-M` can ask for the same metrics by name.
    let asked: HashSet<_> = plan.metrics.iter().map(identity).collect();
    metrics.retain(|metric| !asked.contains(&identity(metric)));
    metrics
}

impl Denominators<'_> {
    /// `ratio` with `row` as its numerator, if its denominator is counted.
    fn metric(&self, ratio: &Ratio, row: &ShadowedRow) -> Option<Metric> {
        let denominator = match ratio.denominator {
            Per::ElapsedNanosecond => None,
            Per::ClockNanosecond => Some(*self.clock_by_cgroup.get(&row.key.cgroup)?),
            Per::Event(name) => {
                let key = RatioKey {
                    generic: Generic::named(name),
                    ..row.key.clone()
                };
                Some(*self.by_key.get(&key)?)
            }
        };
        Some(ratio_metric(ratio, row, denominator))
    }
}

/// What tells a metric from the others in the report.
fn identity(metric: &Metric) -> (&str, Option<&str>, SeriesId) {
    (&metric.name, metric.pmu.as_deref(), metric.anchor)
}

fn shadowed_rows(plan: &Plan, series_count: usize) -> Vec<ShadowedRow> {
    let mut cgroup_by_event = vec![None; plan.events.len()];
    for group in &plan.groups {
        for id in &group.members {
            cgroup_by_event[id.0] = group.cgroup.as_ref();
        }
    }

    let mut rows = Vec::new();
    for (index, series) in plan.series.iter().enumerate().take(series_count) {
        let by_core_type = series.merging == Merging::ByCoreType;
        let parts_per_row = if by_core_type { 1 } else { series.parts.len() };

        for parts in series.parts.chunks(parts_per_row) {
            let event = plan.event(parts[0].event);
            // A rate for each second of the target's CPU time means nothing for these.
            if event.pmu.is_uncore() || event.quantity.gauge || event.cpus.is_some() {
                continue;
            }

            rows.push(ShadowedRow {
                series: SeriesId(index),
                events: parts.iter().map(|part| part.event).collect(),
                has_unit: !parts[0].unit.is_empty(),
                key: RatioKey {
                    generic: event.generic,
                    core: by_core_type.then(|| event.pmu.name.clone()),
                    exclude: event.attr.exclude,
                    cgroup: cgroup_by_event[parts[0].event.0].cloned(),
                },
            });
        }
    }
    rows
}

/// The metric `numerator / denominator`. Without a denominator, it divides by the elapsed time.
fn ratio_metric(
    ratio: &Ratio,
    numerator: &ShadowedRow,
    denominator: Option<&ShadowedRow>,
) -> Metric {
    let divisor = match denominator {
        // The clock also runs on the other core type, so the event's own time stands in for it.
        Some(clock) if clock.key.core != numerator.key.core => Step::Enabled(0).into(),
        Some(_) => Step::Count(1).into(),
        None => Program::from(Step::Elapsed).combine(Operator::Multiply, 1e9.into()),
    };
    let formula = Program::from(Step::Count(0)).combine(Operator::Divide, divisor);
    let threshold = ratio.concern.map(|concern| match concern {
        Concern::Above(limit) => formula.clone().combine(Operator::Greater, limit.into()),
        Concern::Below(limit) => formula.clone().combine(Operator::Less, limit.into()),
    });

    let operands = [numerator].into_iter().chain(denominator);
    Metric {
        name: ratio.name.to_owned(),
        unit: ratio.unit.map(str::to_owned),
        scale: ratio.scale,
        pmu: numerator.key.core.clone(),
        formula,
        threshold,
        inputs: operands.map(|row| row.events.clone()).collect(),
        anchor: numerator.series,
        topdown: None,
        comment: true,
        pass_length: None,
    }
}
