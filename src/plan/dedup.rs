//! Collects the events of metrics and the default events, so that each PMU has each encoding once.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::builder::PlanBuilder;
use super::per_metric::EventSet;
use super::placement::{PlacedEvent, Placement};
use crate::attr::Attr;
use crate::diag::Result;
use crate::machine::ProbeTarget;
use crate::resolve::{Event, ResolvedSpec};

/// The specs that metrics read, and their distinct events by PMU and placement.
#[derive(Default)]
pub(super) struct EventPools {
    pub pools: Vec<EventPool>,
    pub operands: Vec<PooledSpec>,
    pool_by_pmu: HashMap<(String, Placement), usize>,
}

/// The distinct events of one PMU with one placement. They compete for the same counters.
pub(super) struct EventPool {
    pub placement: Placement,
    pub members: Vec<PoolMember>,
    /// The sets of `members` that should count at the same time.
    pub sets: Vec<EventSet>,
    member_by_encoding: HashMap<(Attr, Option<ProbeTarget>), usize>,
}

/// One distinct encoding.
pub(super) struct PoolMember {
    pub event: Event,
    /// The first operand that needed it, which gives it its name.
    pub operand: usize,
}

/// A spec that a metric reads, and its event on each PMU.
pub(super) struct PooledSpec {
    pub spec: ResolvedSpec,
    pub events: Vec<PooledEvent>,
}

/// An event with its own label and unit, and the pool member that counts it.
pub(super) struct PooledEvent {
    pub event: Event,
    pub pool: usize,
    pub member: usize,
}

/// For each pool that a metric reads from, the index of the metric's set in that pool.
pub(super) type SetsByPool = BTreeMap<usize, usize>;

impl EventPools {
    /// Adds the events of `spec` to their pools, and returns its index among the operands.
    pub fn add_operand(&mut self, builder: &PlanBuilder, spec: &ResolvedSpec) -> Result<usize> {
        let operand = self.operands.len();

        let mut events = Vec::new();
        for PlacedEvent { event, placement } in builder.place(spec)? {
            // In the PMU's own encoding, `cycles` equals the vendor's name for it.
            let event = event.into_native()?;
            let pool = self.pool_for(&event, placement);
            let member = self.pools[pool].insert(&event, operand);
            events.push(PooledEvent {
                event,
                pool,
                member,
            });
        }

        self.operands.push(PooledSpec {
            spec: spec.clone(),
            events,
        });
        Ok(operand)
    }

    /// Records that the events of `operands` should count at the same time, as one set in each pool.
    pub fn add_sets(
        &mut self,
        builder: &PlanBuilder,
        operands: &[usize],
        ungrouped: bool,
    ) -> Result<SetsByPool> {
        let mut members_by_pool: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let mut seen = HashSet::default();
        for &operand in operands {
            for pooled in &self.operands[operand].events {
                if seen.insert((pooled.pool, pooled.member)) {
                    members_by_pool
                        .entry(pooled.pool)
                        .or_default()
                        .push(pooled.member);
                }
            }
        }

        let mut sets = SetsByPool::new();
        for (pool, mut events) in members_by_pool {
            if let Some(slots) = self.slots_leader(builder, pool, &events)? {
                events.retain(|&event| event != slots);
                events.insert(0, slots);
            }
            sets.insert(pool, self.pools[pool].sets.len());
            self.pools[pool].sets.push(EventSet { events, ungrouped });
        }
        Ok(sets)
    }

    /// The pool and member that count the same as one of the user's events, if any does.
    pub fn find(&self, event: &Event, placement: &Placement) -> Result<Option<(usize, usize)>> {
        let key = (event.pmu.name.clone(), placement.clone());
        let Some(&pool) = self.pool_by_pmu.get(&key) else {
            return Ok(None);
        };
        if event.filter.is_some() {
            return Ok(None);
        }

        // These two flags say when the event counts, not what.
        let attr = Attr {
            pinned: false,
            exclusive: false,
            ..event.clone().into_native()?.attr
        };
        let members = &self.pools[pool].member_by_encoding;
        let member = members.get(&(attr, event.probe.clone()));
        Ok(member.map(|&member| (pool, member)))
    }

    fn pool_for(&mut self, event: &Event, placement: Placement) -> usize {
        let key = (event.pmu.name.clone(), placement.clone());
        let pool = *self.pool_by_pmu.entry(key).or_insert(self.pools.len());

        if pool == self.pools.len() {
            self.pools.push(EventPool {
                placement,
                members: Vec::new(),
                sets: Vec::new(),
                member_by_encoding: HashMap::default(),
            });
        }
        pool
    }

    /// The `slots` member that must lead `members`, if one of them is a topdown event. It is added
    /// if no formula names it.
    fn slots_leader(
        &mut self,
        builder: &PlanBuilder,
        pool: usize,
        members: &[usize],
    ) -> Result<Option<usize>> {
        let pool = &self.pools[pool];
        let mut events = members.iter().map(|&member| &pool.members[member].event);
        let Some(fraction) = events.find(|event| event.is_topdown_fraction()) else {
            return Ok(None);
        };

        let spec = fraction.slots_leader(builder.resolver.machine.is_hybrid());
        if let Some(&slots) = pool.member_by_encoding.get(&(spec.events[0].attr, None)) {
            return Ok(Some(slots));
        }

        let operand = self.add_operand(builder, &spec)?;
        Ok(self.operands[operand]
            .events
            .first()
            .map(|slots| slots.member))
    }
}

impl EventPool {
    /// The index of the member with the encoding of `event`, which is added if it is new.
    fn insert(&mut self, event: &Event, operand: usize) -> usize {
        let encoding = (event.attr, event.probe.clone());
        let index = *self
            .member_by_encoding
            .entry(encoding)
            .or_insert(self.members.len());

        match self.members.get_mut(index) {
            // Only a table entry lists the event's counters, whichever name came first.
            Some(member) if member.event.definition.is_none() => {
                member.event.definition = event.definition.clone();
            }
            Some(_) => {}
            None => self.members.push(PoolMember {
                event: event.clone(),
                operand,
            }),
        }
        index
    }
}
