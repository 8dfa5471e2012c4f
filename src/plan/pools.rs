//! Pools the events of metrics and the default events, so that each encoding stands once on each PMU.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Placement;
use super::draft::PlanBuilder;
use super::per_metric::Unit;
use super::placement::Placed;
use crate::attr::Attr;
use crate::diag::Result;
use crate::machine::Function;
use crate::resolve::{Event, ResolvedSpec};
use crate::stream::EventId;

#[derive(Default)]
pub(super) struct Pools {
    pub list: Vec<Pool>,
    by_place: HashMap<(String, Placement), usize>,
    pub operands: Vec<Operand>,
}

/// The distinct events of one PMU in one place.
pub(super) struct Pool {
    pub placement: Placement,
    pub members: Vec<Member>,
    by_encoding: HashMap<(Attr, Option<Function>), usize>,
    pub units: Vec<Unit>,
    /// For each unit and each of its events, the copy that it reads.
    pub copies: Vec<Vec<EventId>>,
}

pub(super) struct Member {
    pub event: Event,
    /// The operand that first asked for it.
    pub operand: usize,
    /// The copy that its row shows, once the pool is packed.
    pub first_copy: Option<EventId>,
}

/// A request, and its event on each PMU.
pub(super) struct Operand {
    pub request: ResolvedSpec,
    pub events: Vec<Pooled>,
}

/// An event under its own name, and the member that counts it.
pub(super) struct Pooled {
    pub event: Event,
    pub pool: usize,
    pub member: usize,
}

/// For each pool that a metric uses, the number of its unit there.
pub(super) type Units = BTreeMap<usize, usize>;

impl Pools {
    pub fn add_operand(&mut self, draft: &PlanBuilder, request: &ResolvedSpec) -> Result<usize> {
        let mut events = Vec::new();
        for Placed { event, placement } in draft.place(request)? {
            let event = event.into_native()?;
            let place = (event.pmu.name.clone(), placement.clone());
            let pool = *self.by_place.entry(place).or_insert_with(|| {
                self.list.push(Pool::new(placement));
                self.list.len() - 1
            });
            let member = self.list[pool].intern(self.operands.len(), &event);
            events.push(Pooled {
                event,
                pool,
                member,
            });
        }
        self.operands.push(Operand {
            request: request.clone(),
            events,
        });
        Ok(self.operands.len() - 1)
    }

    /// Notes that these operands are best counted at the same time.
    pub fn add_units(
        &mut self,
        draft: &PlanBuilder,
        operands: &[usize],
        ungrouped: bool,
    ) -> Result<Units> {
        let mut wanted: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for pooled in operands
            .iter()
            .flat_map(|&operand| &self.operands[operand].events)
        {
            let events = wanted.entry(pooled.pool).or_default();
            if !events.contains(&pooled.member) {
                events.push(pooled.member);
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

    /// The `slots` event that must lead `members`, if they need one.
    fn leader(
        &mut self,
        draft: &PlanBuilder,
        pool: usize,
        members: &[usize],
    ) -> Result<Option<usize>> {
        let mut own = members
            .iter()
            .map(|&member| &self.list[pool].members[member].event);
        let Some(fraction) = own.find(|event| event.is_topdown_fraction()) else {
            return Ok(None);
        };
        let request = fraction.slots_leader(draft.resolver.machine.is_hybrid());
        if let Some(&known) = self.list[pool]
            .by_encoding
            .get(&(request.events[0].attr, None))
        {
            return Ok(Some(known));
        }
        let operand = self.add_operand(draft, &request)?;
        Ok(self.operands[operand]
            .events
            .first()
            .map(|pooled| pooled.member))
    }

    /// The copy of `pooled` that the metric with these `units` reads.
    pub fn copy(&self, units: &Units, pooled: &Pooled) -> EventId {
        let (pool, unit) = (&self.list[pooled.pool], units[&pooled.pool]);
        let position = pool.units[unit]
            .events
            .iter()
            .position(|&member| member == pooled.member);
        pool.copies[unit][position.expect("a unit holds the events of its operands")]
    }
}

impl Pool {
    fn new(placement: Placement) -> Self {
        Self {
            placement,
            members: Vec::new(),
            by_encoding: HashMap::default(),
            units: Vec::new(),
            copies: Vec::new(),
        }
    }

    fn intern(&mut self, operand: usize, event: &Event) -> usize {
        let index = *self
            .by_encoding
            .entry((event.attr, event.function.clone()))
            .or_insert(self.members.len());
        match self.members.get_mut(index) {
            // The table's entry knows the event's counters, whichever name came first.
            Some(Member { event: known, .. }) => {
                known.definition = known.definition.take().or_else(|| event.definition.clone())
            }
            None => self.members.push(Member {
                event: event.clone(),
                operand,
                first_copy: None,
            }),
        }
        index
    }
}
