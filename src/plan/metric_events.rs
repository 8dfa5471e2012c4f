//! Adds the events of metrics and the default events to the plan. evstat is free to group these.
//!
//! Equal encodings are pooled on each PMU, each pool is packed into groups, and the rows and metrics
//! are pointed at the events in those groups. An event may be in several groups; each is a copy
//! with an id of its own.

use foldhash::HashMap;

use super::builder::{PlanBuilder, part};
use super::counter_model::{CounterModel, WATCHDOG_ADVICE};
use super::dedup::{EventPool, EventPools, PooledEvent, PooledSpec, SetsByPool};
use super::default_events::DefaultEvents;
use super::options::Grouping;
use super::pool_packing::{PoolGroups, PoolPacker};
use super::reuse::{ExplicitEvents, ReusedEvents};
use super::{Group, anchors};
use crate::diag::{Diagnostic, Result};
use crate::metric::{Formula, Formulas};
use crate::stream::{EventId, Metric, Note, NoteCode, SeriesId};
use crate::tables::GroupConstraint;
use crate::text::some_of;

/// A formula whose events are in the pools.
struct PooledFormula {
    formula: Formula,
    /// For each input of its programs, the index among the pools' operands.
    operands: Vec<usize>,
    sets: SetsByPool,
}

/// The ids that the members of one pool got in the plan.
struct PoolIds {
    /// For each member, the copy that its row shows.
    first_copies: Vec<Option<EventId>>,
    /// For each set and each of its members, the copy that the set reads.
    by_set_and_member: HashMap<(usize, usize), EventId>,
}

/// Adds the events, groups and rows of `defaults` and `formulas`, and a metric for each formula.
///
/// Returns the number of rows in front of the first that only a formula needs.
pub(super) fn add(
    builder: &mut PlanBuilder,
    model: &CounterModel,
    defaults: &DefaultEvents,
    formulas: Formulas,
) -> Result<usize> {
    let mut pools = EventPools::default();
    for spec in &defaults.specs {
        pools.add_operand(builder, spec)?;
    }
    for set in &defaults.sets {
        pools.add_sets(builder, set, false)?;
    }
    let formulas = pool_formulas(builder, &mut pools, formulas)?;
    let duration = pool_duration(builder, &mut pools, &formulas)?;

    let grouping = builder.options.grouping;
    let explicit = ExplicitEvents::find(builder.plan(), model, &pools)?;
    let mut packer = PoolPacker::new(model, grouping);
    let mut ids = Vec::new();
    for (index, pool) in pools.pools.iter().enumerate() {
        let reused = explicit.reuse(builder.plan(), model, grouping, index, pool);
        let groups = packer.pack(pool, &reused, &explicit.rivals(builder.plan(), pool));
        ids.push(add_groups(builder, &pools, pool, groups, reused));
    }

    let mut row_by_name = HashMap::default();
    let mut rows = Vec::new();
    let mut own_rows = builder.plan().series.len();
    for (index, operand) in pools.operands.iter().enumerate() {
        let explicit_row = explicit.row_of(builder.plan(), operand);
        rows.push(explicit_row.or_else(|| add_row(builder, operand, &ids, &mut row_by_name)));
        if index < defaults.specs.len() {
            own_rows = builder.plan().series.len();
        }
    }

    for formula in formulas {
        let is_uncore = |input: usize| {
            let operand = &pools.operands[formula.operands[input]];
            operand.events[0].event.pmu.is_uncore()
        };
        let input = anchors::choose(&formula.formula.program, is_uncore);
        let operand = input.map(|input| formula.operands[input]).or(duration);
        if let Some(anchor) = operand.and_then(|operand| rows[operand]) {
            add_metric(builder, &pools, &ids, formula, anchor);
        }
    }
    Ok(own_rows)
}

/// Adds the events of each formula to the pools, and numbers its inputs from 0.
fn pool_formulas(
    builder: &mut PlanBuilder,
    pools: &mut EventPools,
    formulas: Formulas,
) -> Result<Vec<PooledFormula>> {
    for note in formulas.notes {
        builder.add_note(note);
    }

    let mut operand_by_id = vec![None; formulas.operands.len()];
    let mut pooled = Vec::new();
    let mut left_out = Vec::new();
    let mut watchdog_ungroups = false;
    for mut formula in formulas.list {
        let mut operands = Vec::new();
        let mut input_by_id = HashMap::default();
        for id in formula.operands() {
            let operand = match operand_by_id[id.0] {
                Some(operand) => operand,
                None => pools.add_operand(builder, &formulas.operands[id.0])?,
            };
            operand_by_id[id.0] = Some(operand);
            input_by_id.insert(id.0, operands.len());
            operands.push(operand);
        }

        // On a hybrid CPU, `-C` may leave a core type out, and its metrics with it.
        if operands
            .iter()
            .any(|&operand| pools.operands[operand].events.is_empty())
        {
            left_out.push(formula.name);
            continue;
        }

        for program in formula.threshold.iter_mut().chain([&mut formula.program]) {
            program.renumber_inputs(|id| input_by_id[&id]);
        }
        let ungrouped_by_watchdog = is_ungrouped_by_watchdog(builder, &formula);
        watchdog_ungroups |= ungrouped_by_watchdog;
        let ungrouped = ungrouped_by_watchdog || is_ungrouped(builder, &formula);
        pooled.push(PooledFormula {
            sets: pools.add_sets(builder, &operands, ungrouped)?,
            formula,
            operands,
        });
    }

    if watchdog_ungroups {
        builder.add_note(Note::new(
            NoteCode::WatchdogHoldsCounter,
            format!("some metrics' events are not grouped, because {WATCHDOG_ADVICE}"),
        ));
    }
    report_left_out(builder, left_out, &pooled)?;
    Ok(pooled)
}

/// Adds a note for the metrics that have an event on none of the chosen CPUs, or fails if no metric
/// is `kept`. A metric that another core type still computes needs no note.
fn report_left_out(
    builder: &mut PlanBuilder,
    mut names: Vec<String>,
    kept: &[PooledFormula],
) -> Result<()> {
    names.retain(|name| kept.iter().all(|pooled| pooled.formula.name != *name));
    let Some(first) = names.first() else {
        return Ok(());
    };
    if kept.is_empty() {
        return Err(Diagnostic::new(format!(
            "the metric {first} can count on none of the chosen CPUs"
        )));
    }

    let names = some_of(names.iter().map(String::as_str));
    let text = format!("skipped {names}, which can count on none of the chosen CPUs");
    builder.add_note(Note::new(NoteCode::MetricSkipped, text));
    Ok(())
}

/// Whether the formula's events are opened one by one, whatever the NMI watchdog does.
///
/// A table's `MetricConstraint` marks the metrics that perf cannot group. It binds only perf's way
/// of grouping, because the packer knows what fits.
fn is_ungrouped(builder: &PlanBuilder, formula: &Formula) -> bool {
    match (builder.options.grouping, formula.constraint) {
        (Grouping::Ungrouped { .. }, _) => true,
        (Grouping::PerMetric { .. }, Some(GroupConstraint::Always)) => true,
        (Grouping::PerMetric { .. }, Some(GroupConstraint::WithSmt)) => {
            builder.resolver.machine.smt_on()
        }
        _ => false,
    }
}

/// Whether the formula's events are opened one by one because the NMI watchdog holds a counter.
fn is_ungrouped_by_watchdog(builder: &PlanBuilder, formula: &Formula) -> bool {
    let needs_every_counter = match formula.constraint {
        Some(GroupConstraint::WithWatchdog) => true,
        Some(GroupConstraint::WithWatchdogAndThresholds) => formula.threshold.is_some(),
        _ => false,
    };

    needs_every_counter
        && matches!(builder.options.grouping, Grouping::PerMetric { .. })
        && builder.resolver.machine.watchdog_on()
}

/// Adds `duration_time` as an operand if a formula reads the elapsed time, for which perf prints its
/// row, or reads no event, and so has no other row to stand on.
fn pool_duration(
    builder: &PlanBuilder,
    pools: &mut EventPools,
    formulas: &[PooledFormula],
) -> Result<Option<usize>> {
    let is_needed = formulas.iter().any(|pooled| {
        let program = &pooled.formula.program;
        program.uses_elapsed() || program.inputs().next().is_none()
    });
    if is_needed && let Some(spec) = builder.resolver.lookup("duration_time") {
        let operand = pools.add_operand(builder, &spec)?;
        pools.add_sets(builder, &[operand], true)?;
        return Ok(Some(operand));
    }
    Ok(None)
}

/// Adds the groups of one pool, with a copy of each of their members.
fn add_groups(
    builder: &mut PlanBuilder,
    pools: &EventPools,
    pool: &EventPool,
    PoolGroups { groups, sources }: PoolGroups,
    reused: ReusedEvents,
) -> PoolIds {
    let mut by_group_and_member = HashMap::default();
    for (group, indexes) in groups.into_iter().enumerate() {
        let mut members = Vec::new();
        for index in indexes {
            let member = &pool.members[index];
            let id = builder.add_event(&pools.operands[member.operand].spec, member.event.clone());
            by_group_and_member.insert((group, index), id);
            members.push(id);
        }

        builder.add_group(Group {
            members,
            placement: pool.placement.clone(),
            cgroup: None,
            weak: true,
        });
    }

    let mut first_copies = vec![None; pool.members.len()];
    for (&(_, member), &id) in by_group_and_member.iter().chain(&reused) {
        let first: &mut EventId = first_copies[member].get_or_insert(id);
        *first = id.min(*first);
    }

    let mut by_set_and_member = reused;
    for ((set, member), group) in sources {
        by_set_and_member.insert((set, member), by_group_and_member[&(group, member)]);
    }
    PoolIds {
        first_copies,
        by_set_and_member,
    }
}

/// Adds `operand` to the row of its name, which on a hybrid CPU several core types may share.
fn add_row<'p>(
    builder: &mut PlanBuilder,
    operand: &'p PooledSpec,
    ids: &[PoolIds],
    row_by_name: &mut HashMap<&'p str, SeriesId>,
) -> Option<SeriesId> {
    let mut parts = Vec::new();
    for pooled in &operand.events {
        if let Some(id) = ids[pooled.pool].first_copies[pooled.member] {
            parts.push(part(id, &pooled.event));
        }
    }
    if parts.is_empty() {
        return None;
    }

    let row = *row_by_name
        .entry(&operand.spec.name)
        .or_insert_with(|| builder.add_series(&operand.spec, Vec::new()));
    builder.extend_series(row, parts);
    Some(row)
}

fn add_metric(
    builder: &mut PlanBuilder,
    pools: &EventPools,
    ids: &[PoolIds],
    PooledFormula {
        formula,
        operands,
        sets,
    }: PooledFormula,
    anchor: SeriesId,
) {
    let copy_of =
        |event: &PooledEvent| ids[event.pool].by_set_and_member[&(sets[&event.pool], event.member)];
    let inputs = operands
        .into_iter()
        .map(|operand| pools.operands[operand].events.iter().map(copy_of).collect())
        .collect();

    let scale_unit = formula.definition.scale_unit;
    let metric = Metric {
        name: formula.name,
        scale: scale_unit.as_ref().map_or(1.0, |scaled| scaled.scale),
        unit: scale_unit.map(|scaled| scaled.unit),
        pmu: formula.core,
        formula: formula.program,
        threshold: formula.threshold,
        inputs,
        anchor,
        topdown: formula.topdown,
        comment: false,
        pass_length: None,
        scope: formula.scope,
    };
    builder.add_metric(metric);
}
