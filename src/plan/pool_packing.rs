//! Divides the events of one pool into groups, in the way that `--grouping` asks for.

use foldhash::HashMap;

use super::counter_model::{CounterModel, constraints_of};
use super::dedup::EventPool;
use super::options::Grouping;
use super::per_metric::{self, EventSet};
use super::reuse::ReusedEvents;
use crate::resolve::Event;
use crate::schedule::{self, Constraint, Packing, PmuModel, Strategy};

/// The groups of one pool.
pub(super) struct PoolGroups {
    /// The members of each group, the leader first.
    pub groups: Vec<Vec<usize>>,
    /// By set and member: the group that the set reads the member from.
    pub sources: Vec<((usize, usize), usize)>,
}

/// Packs pools, and remembers the packings: the many boxes of one uncore PMU are packed once.
pub(super) struct PoolPacker<'a> {
    model: &'a CounterModel<'a>,
    grouping: Grouping,
    cache: HashMap<PackingKey, Packing>,
}

/// All that a packing depends on.
#[derive(PartialEq, Eq, Hash)]
struct PackingKey {
    pmu: String,
    constraints: Vec<Constraint>,
    sets: Vec<Vec<usize>>,
}

impl<'a> PoolPacker<'a> {
    /// A packer for the PMUs of `model`.
    pub fn new(model: &'a CounterModel<'a>, grouping: Grouping) -> Self {
        Self {
            model,
            grouping,
            cache: HashMap::default(),
        }
    }

    /// Groups the members of `pool` that some set does not read from the user's events. `rivals`
    /// are the user's events on the same PMU.
    pub fn pack(
        &mut self,
        pool: &EventPool,
        reused: &ReusedEvents,
        rivals: &[&Event],
    ) -> PoolGroups {
        let mut sets = pool.sets.clone();
        let mut members: Vec<usize> = Vec::new();
        for (index, set) in sets.iter_mut().enumerate() {
            set.events
                .retain(|&member| !reused.contains_key(&(index, member)));
            members.extend(&set.events);
        }
        members.sort_unstable();
        members.dedup();

        // The packers take events that are numbered without gaps.
        for event in sets.iter_mut().flat_map(|set| &mut set.events) {
            *event = members.partition_point(|&member| member < *event);
        }
        let events: Vec<&Event> = members
            .iter()
            .map(|&member| &pool.members[member].event)
            .collect();
        let Packing {
            mut groups,
            sources,
        } = self.pack_events(&events, &sets, rivals);

        for event in groups.iter_mut().flatten() {
            *event = members[*event];
        }
        let mut result = PoolGroups {
            groups,
            sources: Vec::new(),
        };
        for (index, (set, groups)) in sets.iter().zip(sources).enumerate() {
            let keys = set.events.iter().map(|&event| (index, members[event]));
            result.sources.extend(keys.zip(groups));
        }
        result
    }

    fn pack_events(&mut self, events: &[&Event], sets: &[EventSet], rivals: &[&Event]) -> Packing {
        let is_topdown: Vec<bool> = events.iter().map(|event| event.is_topdown()).collect();

        // A single event needs no model, and so no tables and no trial opens.
        let all_events = [events, rivals].concat();
        let pmu = if events.len() > 1 {
            self.model.pmu_model(&all_events)
        } else {
            None
        };
        let Some(pmu) = pmu else {
            let mut sets = sets.to_vec();
            for set in &mut sets {
                set.ungrouped = true;
            }
            return per_metric::group(&sets, &is_topdown, true);
        };

        let mut constraints = constraints_of(&pmu, events);
        schedule::share_smt_limit(&mut constraints, &constraints_of(&pmu, rivals));

        let strategy = match self.grouping {
            Grouping::Coherent => Strategy::Coherent,
            Grouping::Tight => Strategy::Tight,
            Grouping::PerMetric { share } | Grouping::Ungrouped { share } => {
                let mut sets = sets.to_vec();
                for set in &mut sets {
                    set.ungrouped |= opens_and_never_runs(&pmu, &constraints, &set.events);
                }
                return per_metric::group(&sets, &is_topdown, share);
            }
        };
        let key = PackingKey {
            pmu: events[0].pmu.base_name(),
            constraints,
            sets: sets.iter().map(|set| set.events.clone()).collect(),
        };
        let solve = |key: &PackingKey| schedule::pack(&pmu, &key.constraints, &key.sets, strategy);
        self.cache.entry(key).or_insert_with_key(solve).clone()
    }
}

/// Whether a group of `members` would never count. A weak group falls apart only if the driver
/// refuses it, which it does not for every group that is too large.
fn opens_and_never_runs(pmu: &PmuModel, constraints: &[Constraint], members: &[usize]) -> bool {
    let group: Vec<Constraint> = members.iter().map(|&event| constraints[event]).collect();

    schedule::assign(pmu, &group).is_err_and(|error| {
        error.is_caused_by_watchdog() || error.is_caused_by_smt() || !pmu.checks_groups()
    })
}
