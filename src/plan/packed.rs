//! The events of metrics and the default events, which evstat is free to group. Equal encodings
//! are pooled on each PMU, each pool is packed, and rows and metrics are pointed at the result.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::comments::Defaults;
use super::draft::{Draft, part};
use super::fit::{WATCHDOG_ADVICE, demand};
use super::per_metric::{self, Unit};
use super::placement::Placed;
use super::{Group, Grouping, Placement};
use crate::attr::Attr;
use crate::diag::{Diagnostic, Result};
use crate::machine::Function;
use crate::metric::{Formula, Formulas};
use crate::pack::{self, Demand, Packing, Strategy};
use crate::resolve::{Event, Request};
use crate::sample::{EventId, Metric, Note, SeriesId};
use crate::tables::GroupConstraint;

/// The distinct events of one PMU in one place.
struct Pool {
    placement: Placement,
    /// Each with the operand that first asked for it.
    events: Vec<(usize, Event)>,
    by_encoding: HashMap<(Attr, Option<Function>), usize>,
    units: Vec<Unit>,
    /// For each unit and each of its events, the copy that it reads.
    copies: Vec<Vec<EventId>>,
    /// For each event, the copy that its row shows.
    first_copies: Vec<Option<EventId>>,
}

#[derive(Clone, Copy)]
struct Pooled {
    pool: usize,
    event: usize,
}

/// A request, and its event on each PMU.
struct Operand {
    request: Request,
    events: Vec<(Pooled, Event)>,
}

#[derive(Default)]
struct Pools {
    list: Vec<Pool>,
    by_place: HashMap<(String, Placement), usize>,
    operands: Vec<Operand>,
}

/// For each pool that a metric uses, the number of its unit there.
type Units = BTreeMap<usize, usize>;

impl Pools {
    fn add_operand(&mut self, draft: &Draft, request: &Request) -> Result<usize> {
        let mut events = Vec::new();
        for Placed { event, placement } in draft.place(request)? {
            let event = event.into_native()?;
            let pool =
                *self.by_place.entry((event.pmu.name.clone(), placement.clone())).or_insert_with(|| {
                    let (events, units, copies, first_copies) = Default::default();
                    self.list.push(Pool {
                        placement,
                        events,
                        by_encoding: HashMap::default(),
                        units,
                        copies,
                        first_copies,
                    });
                    self.list.len() - 1
                });
            events.push((Pooled { pool, event: self.list[pool].intern(self.operands.len(), &event) }, event));
        }
        self.operands.push(Operand { request: request.clone(), events });
        Ok(self.operands.len() - 1)
    }

    /// Notes that these operands are best counted at the same time.
    fn add_units(&mut self, draft: &Draft, operands: &[usize], ungrouped: bool) -> Result<Units> {
        let mut wanted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (pooled, _) in operands.iter().flat_map(|&operand| &self.operands[operand].events) {
            let events = wanted.entry(pooled.pool).or_default();
            if !events.contains(&pooled.event) {
                events.push(pooled.event);
            }
        }
        let mut units = Units::new();
        for (pool, mut events) in wanted {
            if let Some(slots) = self.leader(draft, pool, &events)? {
                events.retain(|&event| event != slots);
                events.insert(0, slots);
            }
            units.insert(pool, self.list[pool].units.len());
            self.list[pool].units.push(Unit { events, ungrouped });
        }
        Ok(units)
    }

    /// The `slots` event that must lead `events`, if they need one.
    fn leader(&mut self, draft: &Draft, pool: usize, events: &[usize]) -> Result<Option<usize>> {
        let mut own = events.iter().map(|&event| &self.list[pool].events[event].1);
        let Some(fraction) = own.find(|event| event.is_topdown_fraction()) else { return Ok(None) };
        let request = fraction.slots_leader(draft.resolver.machine.is_hybrid());
        if let Some(&known) = self.list[pool].by_encoding.get(&(request.events[0].attr, None)) {
            return Ok(Some(known));
        }
        let operand = self.add_operand(draft, &request)?;
        Ok(self.operands[operand].events.first().map(|(pooled, _)| pooled.event))
    }

    fn copy(&self, units: &Units, pooled: Pooled) -> EventId {
        let (pool, unit) = (&self.list[pooled.pool], units[&pooled.pool]);
        let position = pool.units[unit].events.iter().position(|&event| event == pooled.event);
        pool.copies[unit][position.expect("a unit holds the events of its operands")]
    }
}

impl Pool {
    fn intern(&mut self, operand: usize, event: &Event) -> usize {
        let index =
            *self.by_encoding.entry((event.attr, event.function.clone())).or_insert(self.events.len());
        match self.events.get_mut(index) {
            // The table's entry knows the event's counters, whichever name came first.
            Some((_, known)) => {
                known.definition = known.definition.take().or_else(|| event.definition.clone())
            }
            None => self.events.push((operand, event.clone())),
        }
        index
    }
}

/// A formula, its operands in the order of its inputs, and where its events were asked for.
struct Pending {
    formula: Formula,
    operands: Vec<usize>,
    units: Units,
}

impl Draft<'_> {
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
            if operands.iter().any(|&operand| pools.operands[operand].events.is_empty()) {
                continue;
            }
            let inputs: HashMap<usize, usize> =
                ids.iter().enumerate().map(|(input, id)| (id.0, input)).collect();
            for program in formula.threshold.iter_mut().chain([&mut formula.program]) {
                program.renumber_inputs(|id| inputs[&id]);
            }
            let ungrouped = self.must_stay_apart(&formula);
            pending.push(Pending { units: pools.add_units(self, &operands, ungrouped)?, formula, operands });
        }
        match first_name {
            Some(name) if pending.is_empty() => {
                Err(Diagnostic::new(format!("the metric {name} can count on none of the chosen CPUs")))
            }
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
        let note = Note::new(format!("some metrics' events are not grouped, because {WATCHDOG_ADVICE}"));
        if by_watchdog && !self.plan.notes.contains(&note) {
            self.plan.notes.push(note);
        }
        by_watchdog
    }

    /// `known` spares the boxes of one kind from being packed again and again.
    fn pack(&self, pool: &Pool, known: &mut HashMap<(String, Vec<Demand>, Vec<Unit>), Packing>) -> Packing {
        let events = Vec::from_iter(pool.events.iter().map(|(_, event)| event));
        let topdown = Vec::from_iter(events.iter().map(|event| event.is_topdown()));
        let Some(hardware) = (events.len() > 1).then(|| self.fit.hardware(&events)).flatten() else {
            let apart =
                Vec::from_iter(pool.units.iter().map(|unit| Unit { ungrouped: true, ..unit.clone() }));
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
        let packing = known.entry((events[0].pmu.family(), demands, pool.units.clone())).or_insert_with_key(
            |(_, demands, units)| {
                pack::pack(
                    &hardware,
                    demands,
                    &Vec::from_iter(units.iter().map(|unit| unit.events.clone())),
                    strategy,
                )
            },
        );
        packing.clone()
    }

    fn add_pool(&mut self, pools: &mut Pools, index: usize, packing: &Packing) {
        let pool = &mut pools.list[index];
        pool.first_copies = vec![None; pool.events.len()];
        let mut ids = HashMap::default();
        for (number, group) in packing.groups.iter().enumerate() {
            let members = group.iter().map(|&member| {
                let (operand, event) = &pool.events[member];
                let id = self.add_event(&pools.operands[*operand].request, event.clone());
                pool.first_copies[member].get_or_insert(id);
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
            sources.iter().zip(&unit.events).map(|(&group, &event)| ids[&(group, event)]).collect()
        };
        pool.copies = pool.units.iter().zip(&packing.sources).map(copies).collect();
    }

    /// One series for each name; on a hybrid CPU, the operands of both core types may share one.
    fn add_rows(&mut self, pools: &Pools) -> Vec<Option<SeriesId>> {
        let mut by_name: HashMap<String, SeriesId> = HashMap::default();
        let row = |Operand { request, events }: &Operand| {
            let shown = |(pooled, event): &(Pooled, Event)| {
                Some(part(pools.list[pooled.pool].first_copies[pooled.event]?, event))
            };
            let mut parts = Vec::from_iter(events.iter().filter_map(shown));
            if parts.is_empty() {
                return None;
            }
            let id =
                *by_name.entry(request.name.clone()).or_insert_with(|| self.add_series(request, Vec::new()));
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
        let needs_clock =
            |p: &Pending| p.formula.program.uses_elapsed() || p.formula.program.inputs().next().is_none();
        let clock = pending.iter().any(needs_clock).then(|| self.add_duration()).transpose()?.flatten();
        let mut load: HashMap<(SeriesId, Option<String>), usize> = HashMap::default();
        for Pending { formula, operands, units } in pending {
            // A metric is printed beside its least crowded event, and beside a shared PMU's if it
            // has one, since it has a value only where that counts.
            let own = Vec::from_iter(formula.program.inputs().map(|input| operands[input]));
            let rank = |&&operand: &&usize| {
                let crowd = series[operand].and_then(|id| load.get(&(id, formula.core.clone())).copied());
                (!pools.operands[operand].events[0].1.pmu.is_shared(), crowd)
            };
            let Some(anchor) = own.iter().min_by_key(rank).and_then(|&operand| series[operand]).or(clock)
            else {
                continue;
            };
            *load.entry((anchor, formula.core.clone())).or_default() += 1;
            let input = |&operand: &usize| {
                pools.operands[operand].events.iter().map(|(pooled, _)| pools.copy(&units, *pooled)).collect()
            };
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
        let Some(request) = self.resolver.lookup("duration_time") else { return Ok(None) };
        Ok(self.place(&request)?.pop().map(|Placed { event, placement }| {
            let id = self.add_event(&request, event);
            self.plan.groups.push(Group { members: vec![id], placement, cgroup: None, weak: false });
            self.add_series(&request, vec![part(id, self.plan.event(id))])
        }))
    }
}
