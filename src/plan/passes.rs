//! Divides a plan into passes for `--no-multiplex`: runs of the command in each of which every
//! group has its counters all the time.
//!
//! Groups that take no counter are in every pass. So is a reference event, a count of instructions
//! that shows whether the command did the same each time. A group is in several passes where that
//! lets a metric read all its events from one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::counter_model::{CounterClaim, CounterModel};
use super::placement::{self, PlacedEvent, Placement};
use super::probing::CounterProbe;
use super::{Group, Plan, PlannedEvent};
use crate::diag::Result;
use crate::resolve::Resolver;
use crate::schedule;
use crate::stream::EventId;

/// A plan, divided into passes.
#[derive(Clone)]
pub struct Passes {
    /// The plan that was divided, with the reference events after its own events.
    pub whole: Plan,
    /// The passes, of which there is at least one.
    pub list: Vec<Pass>,
}

/// The groups that one run of the command opens.
#[derive(Clone)]
pub struct Pass {
    /// The groups, in the order of opening.
    pub groups: Vec<Group>,
    /// The count of instructions for each core type; empty if a group leaves it no counter.
    pub reference_events: Vec<EventId>,
}

/// A group that needs counters.
struct HardwareGroup {
    group: Group,
    claim: CounterClaim,
    /// Whether it must have the PMU to itself (`perf_event_attr.exclusive`).
    exclusive: bool,
}

/// The count of instructions on one core type.
struct ReferenceEvent {
    own_group: HardwareGroup,
    /// The plan's own events that count the same. A pass that has one needs no other.
    equivalents: BTreeSet<EventId>,
}

/// Indexes into [`PassPlanner::hardware`].
type GroupSet = BTreeSet<usize>;

/// A plan's groups, sorted by whether they need counters.
#[derive(Default)]
struct PassPlanner {
    hardware: Vec<HardwareGroup>,
    in_every_pass: Vec<Group>,
    references: Vec<ReferenceEvent>,
}

impl Passes {
    /// Divides `plan`. One that fits the counters gives a single pass, with no reference event.
    pub fn new(plan: &Plan, resolver: &Resolver, probe: Option<&dyn CounterProbe>) -> Result<Self> {
        let model = CounterModel::new(resolver, probe);
        model.model_shared_pmus(plan);

        let mut planner = PassPlanner::default();
        for group in &plan.groups {
            planner.add_group(plan, &model, group);
        }

        let mut whole = plan.clone();
        let everything = (0..planner.hardware.len()).collect();
        if planner.fits(&everything) {
            let list = vec![planner.pass(&everything)];
            return Ok(Self { whole, list });
        }

        planner.references = add_reference_events(&mut whole, resolver, &model)?;
        planner.split_oversized_groups(&whole, &model);
        let sets = planner.divide(plan);
        let list = sets.iter().map(|set| planner.pass(set)).collect();
        Ok(Self { whole, list })
    }

    /// The plan of one pass. It has all events under the same ids, and only the groups of `pass`.
    pub fn plan_of(&self, pass: &Pass) -> Plan {
        Plan {
            groups: pass.groups.clone(),
            ..self.whole.clone()
        }
    }
}

impl HardwareGroup {
    /// `None` if `group` needs no counter.
    fn new(plan: &Plan, model: &CounterModel, group: &Group) -> Option<Self> {
        Some(Self {
            claim: model.claim(plan, group)?,
            group: group.clone(),
            exclusive: plan.event(group.members[0]).attr.exclusive,
        })
    }
}

/// Adds a count of instructions for each core type that the plan counts on, with the privilege
/// levels that it counts there.
fn add_reference_events(
    plan: &mut Plan,
    resolver: &Resolver,
    model: &CounterModel,
) -> Result<Vec<ReferenceEvent>> {
    let mut references = Vec::new();
    if resolver.machine.cores().is_empty() {
        return Ok(references);
    }
    let Some(spec) = resolver.lookup("instructions") else {
        return Ok(references);
    };

    let target_cpus = plan.target.cpus(resolver.machine)?;
    let has_core_events = plan
        .events
        .iter()
        .any(|planned| planned.event.pmu.is_core());
    for placed in placement::place(resolver.machine, target_cpus.as_ref(), &spec)? {
        let PlacedEvent {
            mut event,
            placement,
        } = placed;
        let mut planned = plan.events.iter().map(|planned| &planned.event);
        match planned.find(|other| other.pmu.name == event.pmu.name) {
            Some(other) => {
                event.attr.exclude = other.attr.exclude;
                event.attr.inherit = other.attr.inherit;
            }
            None if has_core_events => continue,
            None => event.attr.inherit = placement == Placement::Task,
        }

        let encodings = [event.attr, event.clone().into_native()?.attr];
        let equivalents = plan
            .groups
            .iter()
            .filter(|group| group.placement == placement && group.cgroup.is_none())
            .flat_map(|group| group.members.iter().copied())
            .filter(|&id| encodings.contains(&plan.event(id).attr))
            .collect();

        let group = Group {
            members: vec![EventId(plan.events.len())],
            placement,
            cgroup: None,
            weak: false,
        };
        plan.events.push(PlannedEvent {
            event,
            name: spec.name.clone(),
            typed: spec.typed.clone(),
            merging: spec.merging,
        });
        if let Some(own_group) = HardwareGroup::new(plan, model, &group) {
            references.push(ReferenceEvent {
                own_group,
                equivalents,
            });
        }
    }
    Ok(references)
}

impl PassPlanner {
    fn add_group(&mut self, plan: &Plan, model: &CounterModel, group: &Group) {
        match HardwareGroup::new(plan, model, group) {
            Some(hardware) => self.add_or_split(plan, model, hardware),
            None => self.in_every_pass.push(group.clone()),
        }
    }

    /// Adds a group. A weak one that does not fit beside the reference events is added in parts.
    fn add_or_split(&mut self, plan: &Plan, model: &CounterModel, hardware: HardwareGroup) {
        if !hardware.group.weak || self.all_run(&[&hardware]) {
            self.hardware.push(hardware);
            return;
        }

        let whole = hardware.group;
        for indexes in plan.split(&whole.members) {
            let group = Group {
                members: indexes
                    .into_iter()
                    .map(|index| whole.members[index])
                    .collect(),
                ..whole.clone()
            };
            match HardwareGroup::new(plan, model, &group) {
                Some(part) => self.hardware.push(part),
                None => self.in_every_pass.push(group),
            }
        }
    }

    /// Splits the weak groups that fitted until the reference events were added.
    fn split_oversized_groups(&mut self, plan: &Plan, model: &CounterModel) {
        for hardware in std::mem::take(&mut self.hardware) {
            self.add_or_split(plan, model, hardware);
        }
    }

    /// Divides the groups among passes: first each metric's groups together, then the others.
    fn divide(&self, plan: &Plan) -> Vec<GroupSet> {
        let mut wanted = self.groups_by_metric(plan);
        wanted.retain(|set| !set.is_empty() && self.fits(set));
        wanted.extend((0..self.hardware.len()).map(|group| GroupSet::from([group])));

        let mut passes: Vec<GroupSet> = Vec::new();
        for set in wanted {
            if passes.iter().any(|pass| set.is_subset(pass)) {
                continue;
            }

            let with_room = passes
                .iter_mut()
                .filter(|pass| self.fits(&(&**pass | &set)));
            match with_room.min_by_key(|pass| set.difference(pass).count()) {
                Some(pass) => pass.extend(set),
                None => passes.push(set),
            }
        }
        passes
    }

    /// For each metric that was asked for, the groups that its formula reads; the largest set first.
    fn groups_by_metric(&self, plan: &Plan) -> Vec<GroupSet> {
        let mut group_by_event = HashMap::new();
        for (index, hardware) in self.hardware.iter().enumerate() {
            group_by_event.extend(hardware.group.members.iter().map(|id| (id, index)));
        }

        let mut sets: Vec<GroupSet> = Vec::new();
        for metric in plan.metrics.iter().filter(|metric| !metric.comment) {
            let groups = metric
                .events()
                .filter_map(|id| group_by_event.get(id).copied());
            sets.push(groups.collect());
        }
        sets.sort_by_key(|set| Reverse(set.len()));
        sets
    }

    /// The pass that opens `set`, and the reference events if they fit beside it.
    fn pass(&self, set: &GroupSet) -> Pass {
        let chosen = self.groups(set);
        let mut pass = Pass {
            groups: self.in_every_pass.clone(),
            reference_events: Vec::new(),
        };
        pass.groups
            .extend(chosen.iter().map(|hardware| hardware.group.clone()));
        if !self.all_run(&chosen) {
            return pass;
        }

        for reference in &self.references {
            if let Some(equivalent) = reference.equivalent_in(&chosen) {
                pass.reference_events.push(equivalent);
            } else {
                let group = &reference.own_group.group;
                pass.reference_events.push(group.members[0]);
                pass.groups.push(group.clone());
            }
        }
        pass
    }

    fn groups(&self, set: &GroupSet) -> Vec<&HardwareGroup> {
        set.iter().map(|&index| &self.hardware[index]).collect()
    }

    fn fits(&self, set: &GroupSet) -> bool {
        self.all_run(&self.groups(set))
    }

    /// Whether `groups` and the reference events that they lack all count without multiplexing.
    fn all_run(&self, groups: &[&HardwareGroup]) -> bool {
        let references = self.references.iter();
        let lacking = references.filter(|reference| reference.equivalent_in(groups).is_none());

        let mut rivals_by_pmu: HashMap<&str, Vec<&HardwareGroup>> = HashMap::new();
        for group in groups
            .iter()
            .copied()
            .chain(lacking.map(|reference| &reference.own_group))
        {
            rivals_by_pmu
                .entry(&group.claim.pmu_name)
                .or_default()
                .push(group);
        }

        rivals_by_pmu.values().all(|rivals| {
            if rivals.len() > 1 && rivals.iter().any(|group| group.exclusive) {
                return false;
            }
            let demands: Vec<_> = rivals.iter().map(|group| &group.claim.demand).collect();
            let shares = schedule::running_shares(&rivals[0].claim.pmu, &demands);
            shares.iter().all(|&share| share == 1.0)
        })
    }
}

impl ReferenceEvent {
    /// The member of `groups` that can serve as this reference event.
    fn equivalent_in(&self, groups: &[&HardwareGroup]) -> Option<EventId> {
        let mut members = groups.iter().flat_map(|hardware| &hardware.group.members);
        members.find(|id| self.equivalents.contains(id)).copied()
    }
}
