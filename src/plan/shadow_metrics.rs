//! Derives shadow metrics: the rates and ratios that perf prints after `#` when the events that
//! they need happen to be counted. They open no further counter.

use std::collections::{HashMap, HashSet};

use super::builder::PlanBuilder;
use super::placement::PlacedEvent;
use super::{Group, Plan, Target};
use crate::attr::Exclude;
use crate::diag::Result;
use crate::expr::{Operator, Program, Step};
use crate::metric::common::{MIN_SECONDS_FOR_BUSY_TIME, Per, RATIOS, Ratio, Threshold, event_rate};
use crate::resolve::Generic;
use crate::stream::{EventId, Merging, Metric, SeriesId};

/// A row that can have a shadow metric: a series, or one core type's part of it.
struct ShadowedRow {
    series: SeriesId,
    events: Vec<EventId>,
    has_unit: bool,
    /// It counts all that happens on its CPUs, and not a task or a cgroup.
    on_whole_cpus: bool,
    key: RatioKey,
}

/// What a row counts. Two rows can be divided if their keys differ only in `generic`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RatioKey {
    generic: Option<Generic>,
    core: Option<String>,
    exclude: Exclude,
    tasks: CountedTasks,
}

/// The terms and options that narrow one row to some of the target's tasks.
#[derive(Clone, PartialEq, Eq, Hash)]
struct CountedTasks {
    cgroup: Option<String>,
    inherit: bool,
}

/// The rows that can be the denominator of a shadow metric. Of two alike, the first is used.
#[derive(Default)]
struct Denominators<'a> {
    by_key: HashMap<&'a RatioKey, &'a ShadowedRow>,
    clock_by_tasks: HashMap<&'a CountedTasks, &'a ShadowedRow>,
    /// `user_time` and `system_time` of the target's CPUs, if they are read.
    busy_time: Vec<EventId>,
}

/// Adds the shadow metrics of the plan's first `series_count` series.
pub(super) fn add(builder: &mut PlanBuilder, series_count: usize) -> Result<()> {
    let rows = shadowed_rows(builder.plan(), series_count);

    // Reading /proc/stat would slow the tick of a run that chose its own events.
    let mut denominators = Denominators::default();
    if builder.options.defaults && rows.iter().any(|row| row.on_whole_cpus) {
        denominators.busy_time = add_busy_time(builder)?;
    }

    for row in &rows {
        denominators.by_key.entry(&row.key).or_insert(row);
        if row.key.generic.is_some_and(Generic::is_clock) {
            denominators
                .clock_by_tasks
                .entry(&row.key.tasks)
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
            metric = denominators.metric(&event_rate(row.on_whole_cpus), row);
        }
        metrics.extend(metric);
    }

    // `-M` can ask for the same metrics by name.
    let asked: HashSet<_> = builder.plan().metrics.iter().map(identity).collect();
    metrics.retain(|metric| !asked.contains(&identity(metric)));

    builder.prepend_metrics(metrics);
    Ok(())
}

/// Adds the tool events that give the time for which CPUs were not idle. They get no row.
fn add_busy_time(builder: &mut PlanBuilder) -> Result<Vec<EventId>> {
    let mut ids = Vec::new();

    for name in ["user_time", "system_time"] {
        let Some(spec) = builder.resolver.lookup(name) else {
            continue;
        };
        for PlacedEvent { event, placement } in builder.place(&spec)? {
            let id = builder.add_event(&spec, event);
            builder.add_group(Group {
                members: vec![id],
                placement,
                cgroup: None,
                weak: false,
            });
            ids.push(id);
        }
    }
    Ok(ids)
}

impl Denominators<'_> {
    /// `ratio` with `row` as its numerator, if its denominator is counted.
    fn metric(&self, ratio: &Ratio, row: &ShadowedRow) -> Option<Metric> {
        let denominator = match ratio.denominator {
            Per::ElapsedNanosecond if row.on_whole_cpus => return self.busy_cpus(ratio, row),
            Per::ElapsedNanosecond => None,
            Per::ClockNanosecond | Per::ActiveNanosecond => {
                // As in perf, a rate is shown only beside a clock.
                let clock = *self.clock_by_tasks.get(&row.key.tasks)?;
                let is_per_wall_time =
                    row.on_whole_cpus && matches!(ratio.denominator, Per::ActiveNanosecond);
                (!is_per_wall_time).then_some(clock)
            }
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

    /// `CPUs_utilized` beside the `clock` of whole CPUs. That clock also runs while they are idle.
    fn busy_cpus(&self, ratio: &Ratio, clock: &ShadowedRow) -> Option<Metric> {
        if self.busy_time.is_empty() {
            return None;
        }

        // This divides by 1, or by 0 in a window that is too short to have a value.
        let is_long_enough = Program::from(Step::Elapsed)
            .combine(Operator::Greater, MIN_SECONDS_FOR_BUSY_TIME.into());
        let mut metric = ratio_metric(ratio, clock, None);
        metric.formula = metric.formula.combine(Operator::Divide, is_long_enough);
        metric.inputs = vec![self.busy_time.clone()];
        Some(metric)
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

    let on_cpus =
        matches!(plan.target, Target::System | Target::Cpus(_)) && plan.each_cgroup.is_none();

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
                on_whole_cpus: on_cpus && cgroup_by_event[parts[0].event.0].is_none(),
                key: RatioKey {
                    generic: event.generic,
                    core: by_core_type.then(|| event.pmu.name.clone()),
                    exclude: event.attr.exclude,
                    tasks: CountedTasks {
                        cgroup: cgroup_by_event[parts[0].event.0].cloned(),
                        inherit: event.attr.inherit,
                    },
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
    let threshold = ratio.threshold.map(|concern| match concern {
        Threshold::Above(limit) => formula.clone().combine(Operator::Greater, limit.into()),
        Threshold::Below(limit) => formula.clone().combine(Operator::Less, limit.into()),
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
        scope: None,
    }
}
