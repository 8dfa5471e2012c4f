//! The events of metrics and the default events, which evstat is free to group. Equal encodings
//! are pooled on each PMU, each pool is packed, and rows and metrics are pointed at the result.

use foldhash::HashMap;

use super::comments::Defaults;
use super::draft::{PlanBuilder, part};
use super::fit::{WATCHDOG_ADVICE, demand};
use super::per_metric::{self, Unit};
use super::placement::Placed;
use super::pools::{Member, Operand, Pool, Pooled, Pools, Units};
use super::{Group, Grouping};
use crate::diag::{Diagnostic, Result};
use crate::metric::{Formula, Formulas};
use crate::schedule::{self, Constraint, Packing, Strategy};
use crate::stream::{Metric, Note, NoteCode, SeriesId};
use crate::tables::GroupConstraint;

/// All that a packing depends on.
#[derive(PartialEq, Eq, Hash)]
struct Problem {
    family: String,
    demands: Vec<Constraint>,
    units: Vec<Unit>,
}

/// A formula, its operands in the order of its inputs, and where its events were asked for.
struct Pending {
    formula: Formula,
    operands: Vec<usize>,
    units: Units,
}

impl PlanBuilder<'_> {
    pub(super) fn add_packed(&mut self, defaults: Defaults, formulas: Formulas) -> Result<()> {
        let mut pools = Pools::default();
        for request in &defaults.requests {
            pools.add_operand(self, request)?;
        }
        for together in &defaults.together {
            pools.add_units(self, together, false)?;
        }
        let pending = self.pool_formulas(&mut pools, formulas)?;
        let mut packings = HashMap::default();
        for index in 0..pools.list.len() {
            let packing = self.pack(&pools.list[index], &mut packings);
            self.add_pool(&mut pools, index, &packing);
        }
        let series = self.add_rows(&pools);
        self.add_metrics(&pools, pending, &series)
    }

    fn pool_formulas(&mut self, pools: &mut Pools, formulas: Formulas) -> Result<Vec<Pending>> {
        let (mut pooled, mut pending) = (HashMap::default(), Vec::new());
        self.plan.notes.extend(formulas.notes);
        let first_name = formulas.list.first().map(|formula| formula.name.clone());
        for mut formula in formulas.list {
            let (ids, mut operands) = (formula.operands(), Vec::new());
            for id in &ids {
                if !pooled.contains_key(id) {
                    pooled.insert(*id, pools.add_operand(self, &formulas.operands[id.0])?);
                }
                operands.push(pooled[id]);
            }
            // On a hybrid CPU, `-C` may leave a core type out, and its metrics with it.
            if operands
                .iter()
                .any(|&operand| pools.operands[operand].events.is_empty())
            {
                continue;
            }
            let inputs: HashMap<usize, usize> = ids
                .iter()
                .enumerate()
                .map(|(input, id)| (id.0, input))
                .collect();
            for program in formula.threshold.iter_mut().chain([&mut formula.program]) {
                program.renumber_inputs(|id| inputs[&id]);
            }
            let ungrouped = self.must_stay_apart(&formula);
            pending.push(Pending {
                units: pools.add_units(self, &operands, ungrouped)?,
                formula,
                operands,
            });
        }
        match first_name {
            Some(name) if pending.is_empty() => Err(Diagnostic::new(format!(
                "the metric {name} can count on none of the chosen CPUs"
            ))),
            _ => Ok(pending),
        }
    }

    /// Tables mark the metrics that perf cannot group. A planner that knows the counters can.
    fn must_stay_apart(&mut self, formula: &Formula) -> bool {
        let machine = self.resolver.machine;
        let by_watchdog = match (self.wishes.grouping, formula.constraint) {
            (Grouping::Ungrouped { .. }, _) => return true,
            (Grouping::Coherent | Grouping::Tight, _) | (_, None) => return false,
            (_, Some(GroupConstraint::Always)) => return true,
            (_, Some(GroupConstraint::WithSmt)) => return machine.smt_on(),
            (_, Some(GroupConstraint::WithWatchdog)) => machine.watchdog_on(),
            (_, Some(GroupConstraint::WithWatchdogAndThresholds)) => {
                formula.threshold.is_some() && machine.watchdog_on()
            }
        };
        let note = Note::new(
            NoteCode::WatchdogHoldsCounter,
            format!("some metrics' events are not grouped, because {WATCHDOG_ADVICE}"),
        );
        if by_watchdog && !self.plan.notes.contains(&note) {
            self.plan.notes.push(note);
        }
        by_watchdog
    }

    /// `known` spares the boxes of one kind from being packed again and again.
    fn pack(&self, pool: &Pool, known: &mut HashMap<Problem, Packing>) -> Packing {
        let events = Vec::from_iter(pool.members.iter().map(|member| &member.event));
        let topdown = Vec::from_iter(events.iter().map(|event| event.is_topdown()));
        let Some(hardware) = (events.len() > 1)
            .then(|| self.fit.hardware(&events))
            .flatten()
        else {
            let apart = Vec::from_iter(pool.units.iter().map(|unit| Unit {
                ungrouped: true,
                ..unit.clone()
            }));
            return per_metric::group(&apart, &topdown, true);
        };
        let strategy = match self.wishes.grouping {
            Grouping::Coherent => Strategy::Coherent,
            Grouping::Tight => Strategy::Tight,
            Grouping::PerMetric { share } | Grouping::Ungrouped { share } => {
                return per_metric::group(&pool.units, &topdown, share);
            }
        };
        let demands = Vec::from_iter(events.iter().map(|event| demand(&hardware, event)));
        let problem = Problem {
            family: events[0].pmu.base_name(),
            demands,
            units: pool.units.clone(),
        };
        let solve = |Problem { demands, units, .. }: &Problem| {
            let units = Vec::from_iter(units.iter().map(|unit| unit.events.clone()));
            schedule::pack(&hardware, demands, &units, strategy)
        };
        known.entry(problem).or_insert_with_key(solve).clone()
    }

    fn add_pool(&mut self, pools: &mut Pools, index: usize, packing: &Packing) {
        let pool = &mut pools.list[index];
        let mut ids = HashMap::default();
        for (number, group) in packing.groups.iter().enumerate() {
            let members = group.iter().map(|&member| {
                let Member {
                    event,
                    operand,
                    first_copy,
                } = &mut pool.members[member];
                let id = self.add_event(&pools.operands[*operand].request, event.clone());
                first_copy.get_or_insert(id);
                ids.insert((number, member), id);
                id
            });
            let members = members.collect();
            self.plan.groups.push(Group {
                members,
                placement: pool.placement.clone(),
                cgroup: None,
                weak: true,
            });
        }
        let copies = |(unit, sources): (&Unit, &Vec<usize>)| {
            sources
                .iter()
                .zip(&unit.events)
                .map(|(&group, &event)| ids[&(group, event)])
                .collect()
        };
        pool.copies = pool
            .units
            .iter()
            .zip(&packing.sources)
            .map(copies)
            .collect();
    }

    /// One series for each name; on a hybrid CPU, the operands of both core types may share one.
    fn add_rows(&mut self, pools: &Pools) -> Vec<Option<SeriesId>> {
        let mut by_name: HashMap<String, SeriesId> = HashMap::default();
        let row = |Operand { request, events }: &Operand| {
            let shown = |Pooled {
                             event,
                             pool,
                             member,
                         }: &Pooled| {
                Some(part(pools.list[*pool].members[*member].first_copy?, event))
            };
            let mut parts = Vec::from_iter(events.iter().filter_map(shown));
            if parts.is_empty() {
                return None;
            }
            let id = *by_name
                .entry(request.name.clone())
                .or_insert_with(|| self.add_series(request, Vec::new()));
            let known = &mut self.plan.series[id.0].parts;
            parts.retain(|part| known.iter().all(|known| known.event != part.event));
            known.extend(parts);
            Some(id)
        };
        pools.operands.iter().map(row).collect()
    }

    fn add_metrics(
        &mut self,
        pools: &Pools,
        pending: Vec<Pending>,
        series: &[Option<SeriesId>],
    ) -> Result<()> {
        let needs_clock = |Pending { formula, .. }: &Pending| {
            formula.program.uses_elapsed() || formula.program.inputs().next().is_none()
        };
        let clock = pending
            .iter()
            .any(needs_clock)
            .then(|| self.add_duration())
            .transpose()?
            .flatten();
        let mut load: HashMap<(SeriesId, Option<String>), usize> = HashMap::default();
        for Pending {
            formula,
            operands,
            units,
        } in pending
        {
            // A metric is printed beside its least crowded event, and beside a shared PMU's if it
            // has one, since it has a value only where that counts.
            let own = Vec::from_iter(formula.program.inputs().map(|input| operands[input]));
            let rank = |&&operand: &&usize| {
                let crowd =
                    series[operand].and_then(|id| load.get(&(id, formula.core.clone())).copied());
                (
                    !pools.operands[operand].events[0].event.pmu.is_uncore(),
                    crowd,
                )
            };
            let Some(anchor) = own
                .iter()
                .min_by_key(rank)
                .and_then(|&operand| series[operand])
                .or(clock)
            else {
                continue;
            };
            *load.entry((anchor, formula.core.clone())).or_default() += 1;
            let input = |&operand: &usize| {
                pools.operands[operand]
                    .events
                    .iter()
                    .map(|pooled| pools.copy(&units, pooled))
                    .collect()
            };
            if formula.is_sized_by_machine {
                self.plan.sized_by_machine.push(formula.name.clone());
            }
            let scale_unit = formula.definition.scale_unit;
            self.plan.metrics.push(Metric {
                name: formula.name,
                scale: scale_unit.as_ref().map_or(1.0, |scaled| scaled.scale),
                unit: scale_unit.map(|scaled| scaled.unit),
                pmu: formula.core,
                formula: formula.program,
                threshold: formula.threshold,
                inputs: operands.iter().map(input).collect(),
                anchor,
                topdown: formula.topdown,
                comment: false,
                pass_length: None,
            });
        }
        Ok(())
    }

    fn add_duration(&mut self) -> Result<Option<SeriesId>> {
        let Some(request) = self.resolver.lookup("duration_time") else {
            return Ok(None);
        };
        Ok(self
            .place(&request)?
            .pop()
            .map(|Placed { event, placement }| {
                let id = self.add_event(&request, event);
                self.plan.groups.push(Group {
                    members: vec![id],
                    placement,
                    cgroup: None,
                    weak: false,
                });
                self.add_series(&request, vec![part(id, self.plan.event(id))])
            }))
    }
}
