//! Cuts a plan into passes, in each of which every group has its counters all the time.
//!
//! Groups that take no counter are in every pass, and so is a count of instructions, the witness
//! that the command did the same each time. A group is repeated where that keeps a metric whole.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::placement::{self, Placed};
use super::{CounterModel, CounterProbe, Group, Placement, Plan, PlannedEvent};
use crate::attr::Attr;
use crate::diag::Result;
use crate::resolve::Resolver;
use crate::schedule::{GroupDemand, Hardware};
use crate::stream::EventId;

pub struct Passes {
    /// The plan that was cut, with the witnesses after its own events.
    pub whole: Plan,
    /// Never empty.
    pub list: Vec<Pass>,
}

pub struct Pass {
    pub groups: Vec<Group>,
    /// The instructions of each type of core; empty if a group leaves them no counter.
    pub reference_events: Vec<EventId>,
}

/// A group that needs counters.
struct Claim {
    group: Group,
    pmu: String,
    hardware: Hardware,
    turn: GroupDemand,
}

struct ReferenceEvent {
    claim: Claim,
    /// The plan's own events that count the same, so that a pass with one of them needs no other.
    doubles: BTreeSet<EventId>,
}

/// Indexes of claims.
type Selection = BTreeSet<usize>;

struct Cutter<'a> {
    plan: &'a Plan,
    fit: &'a CounterModel<'a>,
    witnesses: Vec<ReferenceEvent>,
    claims: Vec<Claim>,
    /// The groups that take no counter.
    free: Vec<Group>,
}

impl Passes {
    pub fn new(plan: &Plan, resolver: &Resolver, trial: Option<&dyn CounterProbe>) -> Result<Self> {
        let (mut whole, fit) = (plan.clone(), CounterModel::new(resolver, trial));
        let unwitnessed = Cutter::new(plan, &fit, Vec::new());
        let everything = (0..unwitnessed.claims.len()).collect();
        let list = if unwitnessed.fits(&everything) {
            vec![unwitnessed.pass(&everything)]
        } else {
            let witnesses = add_witnesses(&mut whole, resolver, &fit)?;
            let cutter = Cutter::new(&whole, &fit, witnesses);
            cutter
                .cut()
                .iter()
                .map(|selection| cutter.pass(selection))
                .collect()
        };
        Ok(Self { whole, list })
    }

    /// It has the events of the whole, under the same ids, and opens only those of `pass`.
    pub fn plan_of(&self, pass: &Pass) -> Plan {
        Plan {
            groups: pass.groups.clone(),
            ..self.whole.clone()
        }
    }
}

impl Claim {
    fn of(plan: &Plan, fit: &CounterModel, group: &Group) -> Option<Self> {
        let (hardware, turn) = fit.turn(plan, group)?;
        let pmu = plan.event(plan.hardware_events(group)[0]).pmu.name.clone();
        Some(Self {
            group: group.clone(),
            pmu,
            hardware,
            turn,
        })
    }
}

/// One for each type of core that the plan counts on, in the privilege levels that it counts there.
fn add_witnesses(
    plan: &mut Plan,
    resolver: &Resolver,
    fit: &CounterModel,
) -> Result<Vec<ReferenceEvent>> {
    let has_cores = !resolver.machine.cores().is_empty();
    let Some(request) = resolver.lookup("instructions").filter(|_| has_cores) else {
        return Ok(Vec::new());
    };
    let (watched, mut witnesses) = (plan.target.cpus(resolver.machine)?, Vec::new());
    let counts_on_cores = plan
        .events
        .iter()
        .any(|planned| planned.event.pmu.is_core());
    for Placed {
        mut event,
        placement,
    } in placement::place(resolver.machine, watched.as_ref(), &request)?
    {
        let neighbour = plan
            .events
            .iter()
            .find(|planned| planned.event.pmu.name == event.pmu.name);
        (event.attr.exclude, event.attr.inherit) = match neighbour {
            Some(neighbour) => (neighbour.event.attr.exclude, neighbour.event.attr.inherit),
            None if counts_on_cores => continue,
            None => (event.attr.exclude, placement == Placement::Task),
        };
        let encodings: [Attr; 2] = [event.attr, event.clone().into_native()?.attr];
        let alike = plan
            .groups
            .iter()
            .filter(|group| group.placement == placement && group.cgroup.is_none());
        let members = alike.flat_map(|group| group.members.iter().copied());
        let doubles = members
            .filter(|&id| encodings.contains(&plan.event(id).attr))
            .collect();
        let group = Group {
            members: vec![EventId(plan.events.len())],
            placement,
            cgroup: None,
            weak: false,
        };
        let (name, typed) = (request.name.clone(), request.typed.clone());
        plan.events.push(PlannedEvent {
            event,
            name,
            typed,
            merging: request.merging,
        });
        witnesses
            .extend(Claim::of(plan, fit, &group).map(|claim| ReferenceEvent { claim, doubles }));
    }
    Ok(witnesses)
}

impl<'a> Cutter<'a> {
    fn new(plan: &'a Plan, fit: &'a CounterModel<'a>, witnesses: Vec<ReferenceEvent>) -> Self {
        let mut cutter = Self {
            plan,
            fit,
            witnesses,
            claims: Vec::new(),
            free: Vec::new(),
        };
        for group in &plan.groups {
            cutter.add(group);
            let is_too_big = Claim::of(plan, fit, group).is_some()
                && !cutter.fits(&[cutter.claims.len() - 1].into());
            if is_too_big && group.weak {
                cutter.claims.pop();
                cutter.add_apart(group);
            }
        }
        cutter
    }

    fn add(&mut self, group: &Group) {
        match Claim::of(self.plan, self.fit, group) {
            Some(claim) => self.claims.push(claim),
            None => self.free.push(group.clone()),
        }
    }

    fn add_apart(&mut self, group: &Group) {
        for piece in self.plan.split(&group.members) {
            let members = piece.into_iter().map(|at| group.members[at]).collect();
            self.add(&Group {
                members,
                ..group.clone()
            });
        }
    }

    fn chosen(&self, selection: &Selection) -> impl Iterator<Item = &Claim> {
        selection.iter().map(|&index| &self.claims[index])
    }

    fn double(&self, witness: &ReferenceEvent, selection: &Selection) -> Option<EventId> {
        self.chosen(selection)
            .flat_map(|claim| &claim.group.members)
            .copied()
            .find(|id| witness.doubles.contains(id))
    }

    /// The witnesses that `selection` does not already count.
    fn missing_witnesses(&self, selection: &Selection) -> impl Iterator<Item = &Claim> {
        self.witnesses
            .iter()
            .filter(|witness| self.double(witness, selection).is_none())
            .map(|witness| &witness.claim)
    }

    fn fits(&self, selection: &Selection) -> bool {
        let mut by_pmu: HashMap<&str, Vec<&Claim>> = HashMap::new();
        for claim in self
            .chosen(selection)
            .chain(self.missing_witnesses(selection))
        {
            by_pmu.entry(&claim.pmu).or_default().push(claim);
        }
        let is_exclusive = |claim: &&Claim| self.plan.event(claim.group.members[0]).attr.exclusive;
        by_pmu.values().all(|rivals| {
            let turns = Vec::from_iter(rivals.iter().map(|claim| claim.turn.clone()));
            (rivals.len() == 1 || !rivals.iter().any(is_exclusive))
                && rivals[0]
                    .hardware
                    .shares(&turns)
                    .iter()
                    .all(|&share| share == 1.0)
        })
    }

    /// For each metric that was asked for, the claims that its formula reads; the largest first.
    fn metrics(&self) -> Vec<Selection> {
        let claims = self.claims.iter().enumerate();
        let holder: HashMap<EventId, usize> = claims
            .flat_map(|(index, claim)| claim.group.members.iter().map(move |&id| (id, index)))
            .collect();
        let mut metrics = Vec::from_iter(
            self.plan
                .metrics
                .iter()
                .filter(|metric| !metric.comment)
                .map(|metric| {
                    Selection::from_iter(metric.events().filter_map(|id| holder.get(id).copied()))
                }),
        );
        metrics.sort_by_key(|selection| Reverse(selection.len()));
        metrics
    }

    fn cut(&self) -> Vec<Selection> {
        let whole_metrics = self
            .metrics()
            .into_iter()
            .filter(|metric| !metric.is_empty() && self.fits(metric));
        let lone_claims = (0..self.claims.len()).map(|claim| Selection::from([claim]));
        let mut passes: Vec<Selection> = Vec::new();
        for wanted in whole_metrics.chain(lone_claims) {
            if passes.iter().any(|pass| wanted.is_subset(pass)) {
                continue;
            }
            let with_room = passes
                .iter_mut()
                .filter(|pass| self.fits(&(&**pass | &wanted)));
            match with_room.min_by_key(|pass| wanted.difference(pass).count()) {
                Some(pass) => pass.extend(wanted),
                None => passes.push(wanted),
            }
        }
        passes
    }

    fn pass(&self, selection: &Selection) -> Pass {
        let mut groups = self.free.clone();
        groups.extend(self.chosen(selection).map(|claim| claim.group.clone()));
        if !self.fits(selection) {
            return Pass {
                groups,
                reference_events: Vec::new(),
            };
        }
        groups.extend(
            self.missing_witnesses(selection)
                .map(|claim| claim.group.clone()),
        );
        let event = |witness: &ReferenceEvent| {
            self.double(witness, selection)
                .unwrap_or(witness.claim.group.members[0])
        };
        Pass {
            groups,
            reference_events: self.witnesses.iter().map(event).collect(),
        }
    }
}
