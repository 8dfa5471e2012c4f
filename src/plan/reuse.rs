//! Lets metrics read the counters of the explicit events, so that an event which is in both `-e`
//! and a formula is opened once and printed once.
//!
//! The user's groups stay as they are. So when a PMU multiplexes and only some of a metric's events
//! are in one of those groups, the metric gets copies that count at the same time, with no row.

use foldhash::HashMap;

use super::Plan;
use super::counter_model::CounterModel;
use super::dedup::{EventPool, EventPools, PooledSpec};
use super::options::Grouping;
use super::per_metric::EventSet;
use crate::diag::Result;
use crate::resolve::Event;
use crate::stream::{EventId, Merging, SeriesId};

/// The user's events that count the same as a member of a pool.
#[derive(Default)]
pub(super) struct ExplicitEvents {
    /// By pool and member, in the order of the plan's groups.
    matches: HashMap<(usize, usize), Vec<ExplicitEvent>>,
    /// By PMU name: the user's events that take a counter.
    hardware_events: HashMap<String, Vec<EventId>>,
    row_by_event: HashMap<EventId, SeriesId>,
}

#[derive(Clone, Copy)]
struct ExplicitEvent {
    id: EventId,
    group: usize,
}

/// For one pool, the user's event that each set reads for a member, by set and member.
pub(super) type ReusedEvents = HashMap<(usize, usize), EventId>;

impl ExplicitEvents {
    /// Matches the pools against `plan`, which so far has only the user's events.
    pub fn find(plan: &Plan, model: &CounterModel, pools: &EventPools) -> Result<Self> {
        let mut explicit = Self::default();
        if pools.pools.is_empty() {
            return Ok(explicit);
        }

        for (index, group) in plan.groups.iter().enumerate() {
            for id in plan.hardware_events(group) {
                let pmu = plan.event(id).pmu.name.clone();
                explicit.hardware_events.entry(pmu).or_default().push(id);
            }
            if group.cgroup.is_some() || model.why_group_fails(plan, group).is_some() {
                continue;
            }

            for &id in &group.members {
                if let Some(key) = pools.find(plan.event(id), &group.placement)? {
                    let event = ExplicitEvent { id, group: index };
                    explicit.matches.entry(key).or_default().push(event);
                }
            }
        }

        for (index, series) in plan.series.iter().enumerate() {
            let events = series
                .parts
                .iter()
                .map(|part| (part.event, SeriesId(index)));
            explicit.row_by_event.extend(events);
        }
        Ok(explicit)
    }

    /// The user's events that compete for the counters of `pool`.
    pub fn rivals<'p>(&self, plan: &'p Plan, pool: &EventPool) -> Vec<&'p Event> {
        let ids = self.hardware_events.get(&pool.members[0].event.pmu.name);
        ids.into_iter()
            .flatten()
            .map(|&id| plan.event(id))
            .collect()
    }

    /// Decides which members of the pool with this `index` are read from the user's events.
    pub fn reuse(
        &self,
        plan: &Plan,
        model: &CounterModel,
        grouping: Grouping,
        index: usize,
        pool: &EventPool,
    ) -> ReusedEvents {
        let mut reused = ReusedEvents::default();
        let members = 0..pool.members.len();
        let is_explicit = |member: usize| self.matches.contains_key(&(index, member));
        if !members.clone().any(is_explicit) {
            return reused;
        }

        // A topdown event cannot be opened without its `slots`, so these are reused all or none.
        let is_topdown = |member: usize| pool.members[member].event.is_topdown();
        let has_all_topdown = members
            .clone()
            .filter(|&member| is_topdown(member))
            .all(is_explicit);
        let can_reuse =
            |member: usize| is_explicit(member) && (has_all_topdown || !is_topdown(member));

        let mut all_events = self.rivals(plan, pool);
        let remaining = members.filter(|&member| !can_reuse(member));
        all_events.extend(remaining.map(|member| &pool.members[member].event));
        let keeps_sets_together =
            matches!(grouping, Grouping::Coherent | Grouping::PerMetric { .. });
        let any_counter_will_do = !keeps_sets_together || model.count_at_once(&all_events);

        for (set_index, set) in pool.sets.iter().enumerate() {
            let common_group = self.group_with_all(index, set);
            for &member in &set.events {
                let mut events = self.matches.get(&(index, member)).into_iter().flatten();
                let event = match common_group {
                    Some(group) => events.find(|event| event.group == group),
                    None if (any_counter_will_do || set.ungrouped) && can_reuse(member) => {
                        events.next()
                    }
                    None => None,
                };
                if let Some(event) = event {
                    reused.insert((set_index, member), event.id);
                }
            }
        }
        reused
    }

    /// The user's row that shows what a row for `operand` would show.
    pub fn row_of(&self, plan: &Plan, operand: &PooledSpec) -> Option<SeriesId> {
        let rows_showing = |pool: usize, member: usize| {
            let events = self.matches.get(&(pool, member)).into_iter().flatten();
            events.filter_map(|event| self.row_by_event.get(&event.id).copied())
        };

        let first = operand.events.first()?;
        rows_showing(first.pool, first.member).find(|&row| {
            let series = &plan.series[row.0];
            // A sum over more boxes than the operand has is another number.
            let is_no_larger =
                series.parts.len() == operand.events.len() || series.merging == Merging::ByCoreType;
            let mut events = operand.events.iter();
            is_no_larger
                && events
                    .all(|event| rows_showing(event.pool, event.member).any(|other| other == row))
        })
    }

    /// The first of the user's groups that has every member of `set`.
    fn group_with_all(&self, pool: usize, set: &EventSet) -> Option<usize> {
        let groups_with = |&member: &usize| {
            let events = self.matches.get(&(pool, member)).into_iter().flatten();
            events.map(|event| event.group)
        };

        groups_with(set.events.first()?).find(|&group| {
            let mut members = set.events.iter();
            members.all(|member| groups_with(member).any(|other| other == group))
        })
    }
}
