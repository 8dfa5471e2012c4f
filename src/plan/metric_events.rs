//! Adds the events of metrics and the default events to the plan. evstat is free to group these.
//!
//! Equal encodings are pooled on each PMU, each pool is packed into groups, and the rows and metrics
//! are pointed at the events in those groups. An event may be in several groups; each is a copy
//! with an id of its own.

use foldhash::HashMap;

use super::Group;
use super::anchors::{AnchorCandidate, Anchors};
use super::builder::{PlanBuilder, part};
use super::counter_model::{CounterModel, WATCHDOG_ADVICE, constraint_of};
use super::dedup::{EventPool, EventPools, PooledEvent, SetsByPool};
use super::default_events::DefaultEvents;
use super::options::Grouping;
use super::per_metric::{self, EventSet};
use super::placement::PlacedEvent;
use crate::diag::{Diagnostic, Result};
use crate::metric::{Formula, Formulas};
use crate::resolve::Event;
use crate::schedule::{self, Constraint, Packing, Strategy};
use crate::stream::{EventId, Metric, Note, NoteCode, SeriesId};
use crate::tables::GroupConstraint;

/// A formula whose events are in the pools.
struct PooledFormula {
    formula: Formula,
    /// For each input of its programs, the index among the pools' operands.
    operands: Vec<usize>,
    sets: SetsByPool,
}

/// All that a packing depends on. The many boxes of one uncore PMU share a key, and are packed once.
#[derive(PartialEq, Eq, Hash)]
struct PackingKey {
    pmu: String,
    constraints: Vec<Constraint>,
    sets: Vec<Vec<usize>>,
}

/// The ids that the members of one pool got in the plan.
struct PoolIds {
    /// For each member, the copy that its row shows.
    first_copies: Vec<Option<EventId>>,
    /// For each set and each of its members, the copy that the set reads.
    by_set_and_member: HashMap<(usize, usize), EventId>,
}

/// Adds the events, groups and rows of `defaults` and `formulas`, and a metric for each formula.
pub(super) fn add(
    builder: &mut PlanBuilder,
    model: &CounterModel,
    defaults: &DefaultEvents,
    formulas: Formulas,
) -> Result<()> {
    let mut pools = EventPools::default();
    for spec in &defaults.specs {
        pools.add_operand(builder, spec)?;
    }
    for set in &defaults.sets {
        pools.add_sets(builder, set, false)?;
    }
    let formulas = pool_formulas(builder, &mut pools, formulas)?;

    let mut packings = HashMap::default();
    let mut ids = Vec::new();
    for pool in &pools.pools {
        let packing = pack(pool, builder.options.grouping, model, &mut packings);
        ids.push(add_groups(builder, &pools, pool, &packing));
    }

    let rows = add_rows(builder, &pools, &ids);
    add_metrics(builder, &pools, &ids, &rows, formulas)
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
    let first_name = formulas.list.first().map(|formula| formula.name.clone());

    let mut operand_by_id = vec![None; formulas.operands.len()];
    let mut pooled = Vec::new();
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
    match first_name {
        Some(name) if pooled.is_empty() => Err(Diagnostic::new(format!(
            "the metric {name} can count on none of the chosen CPUs"
        ))),
        _ => Ok(pooled),
    }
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

/// Divides the members of `pool` into groups.
fn pack(
    pool: &EventPool,
    grouping: Grouping,
    model: &CounterModel,
    cache: &mut HashMap<PackingKey, Packing>,
) -> Packing {
    let events: Vec<&Event> = pool.members.iter().map(|member| &member.event).collect();
    let is_topdown: Vec<bool> = events.iter().map(|event| event.is_topdown()).collect();

    // A single event needs no model, and so no tables and no trial opens.
    let pmu = if events.len() > 1 {
        model.pmu_model(&events)
    } else {
        None
    };
    let Some(pmu) = pmu else {
        let mut sets: Vec<EventSet> = pool.sets.clone();
        for set in &mut sets {
            set.ungrouped = true;
        }
        return per_metric::group(&sets, &is_topdown, true);
    };

    let strategy = match grouping {
        Grouping::Coherent => Strategy::Coherent,
        Grouping::Tight => Strategy::Tight,
        Grouping::PerMetric { share } | Grouping::Ungrouped { share } => {
            return per_metric::group(&pool.sets, &is_topdown, share);
        }
    };
    let key = PackingKey {
        pmu: events[0].pmu.base_name(),
        constraints: events
            .iter()
            .map(|event| constraint_of(&pmu, event))
            .collect(),
        sets: pool.sets.iter().map(|set| set.events.clone()).collect(),
    };
    let solve = |key: &PackingKey| schedule::pack(&pmu, &key.constraints, &key.sets, strategy);
    cache.entry(key).or_insert_with_key(solve).clone()
}

/// Adds the groups of `packing`, with a copy of each of their members.
fn add_groups(
    builder: &mut PlanBuilder,
    pools: &EventPools,
    pool: &EventPool,
    packing: &Packing,
) -> PoolIds {
    let mut first_copies = vec![None; pool.members.len()];
    let mut by_group_and_member = HashMap::default();
    for (group, indexes) in packing.groups.iter().enumerate() {
        let mut members = Vec::new();
        for &index in indexes {
            let member = &pool.members[index];
            let id = builder.add_event(&pools.operands[member.operand].spec, member.event.clone());
            first_copies[index].get_or_insert(id);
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

    let mut by_set_and_member = HashMap::default();
    for (index, (set, groups)) in pool.sets.iter().zip(&packing.sources).enumerate() {
        for (&member, &group) in set.events.iter().zip(groups) {
            by_set_and_member.insert((index, member), by_group_and_member[&(group, member)]);
        }
    }
    PoolIds {
        first_copies,
        by_set_and_member,
    }
}

/// Adds one row for each name, and returns the row of each operand. On a hybrid CPU, the operands of
/// several core types may share a row.
fn add_rows(
    builder: &mut PlanBuilder,
    pools: &EventPools,
    ids: &[PoolIds],
) -> Vec<Option<SeriesId>> {
    let mut row_by_name: HashMap<&str, SeriesId> = HashMap::default();
    let mut rows = Vec::new();

    for operand in &pools.operands {
        let mut parts = Vec::new();
        for pooled in &operand.events {
            if let Some(id) = ids[pooled.pool].first_copies[pooled.member] {
                parts.push(part(id, &pooled.event));
            }
        }
        if parts.is_empty() {
            rows.push(None);
            continue;
        }

        let row = *row_by_name
            .entry(&operand.spec.name)
            .or_insert_with(|| builder.add_series(&operand.spec, Vec::new()));
        builder.extend_series(row, parts);
        rows.push(Some(row));
    }
    rows
}

fn add_metrics(
    builder: &mut PlanBuilder,
    pools: &EventPools,
    ids: &[PoolIds],
    rows: &[Option<SeriesId>],
    formulas: Vec<PooledFormula>,
) -> Result<()> {
    let needs_duration = formulas.iter().any(|pooled| {
        let program = &pooled.formula.program;
        program.uses_elapsed() || program.inputs().next().is_none()
    });
    let duration_row = if needs_duration {
        add_duration(builder)?
    } else {
        None
    };

    let mut anchors = Anchors::default();
    for PooledFormula {
        formula,
        operands,
        sets,
    } in formulas
    {
        let copy_of = |event: &PooledEvent| {
            ids[event.pool].by_set_and_member[&(sets[&event.pool], event.member)]
        };
        let mut inputs = Vec::new();
        let mut candidates = Vec::new();
        for operand in operands {
            let events = &pools.operands[operand].events;
            inputs.push(events.iter().map(copy_of).collect());
            candidates.push(AnchorCandidate {
                row: rows[operand],
                is_uncore: events[0].event.pmu.is_uncore(),
            });
        }
        let Some(anchor) = anchors.choose(&formula, &candidates, duration_row) else {
            continue;
        };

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
        };
        builder.add_metric(metric, formula.is_sized_by_machine);
    }
    Ok(())
}

/// Adds the `duration_time` row, which perf prints for a metric that reads the elapsed time.
fn add_duration(builder: &mut PlanBuilder) -> Result<Option<SeriesId>> {
    let Some(spec) = builder.resolver.lookup("duration_time") else {
        return Ok(None);
    };
    let Some(PlacedEvent { event, placement }) = builder.place(&spec)?.pop() else {
        return Ok(None);
    };

    let id = builder.add_event(&spec, event);
    builder.add_group(Group {
        members: vec![id],
        placement,
        cgroup: None,
        weak: false,
    });
    let parts = vec![part(id, builder.plan().event(id))];
    Ok(Some(builder.add_series(&spec, parts)))
}
