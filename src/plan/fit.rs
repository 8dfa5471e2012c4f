//! Connects events to the counter model in `pack`, with the kernel having the last word on how
//! many counters there are.

use std::cell::RefCell;
use std::collections::HashMap;

use super::listed::joins_any_group;
use super::{Group, Placement, Plan};
use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::machine::PmuScope;
use crate::resolve::{Event, Generic, Resolver};
use crate::schedule::{
    Code, Constraint, Counter, EventFacts, GroupDemand, Hardware, PmuFacts, Vendor,
};

pub const WATCHDOG_ADVICE: &str = "the NMI watchdog holds a counter; free it with `sudo sysctl kernel.nmi_watchdog=0`, and set it back to 1 afterwards";

/// Every PMU can count this many events at once.
const SURELY_FITS: usize = 1;

pub trait CounterProbe {
    /// How many copies of `attr` the kernel accepts in one group; `None` if it will not say.
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8>;
}

pub struct CounterModel<'a> {
    resolver: &'a Resolver<'a>,
    trial: Option<&'a dyn CounterProbe>,
    /// By PMU family: boxes of one kind are alike.
    models: RefCell<HashMap<String, Option<Hardware>>>,
}

/// What the counter model expects of a plan.
pub struct Forecast {
    /// By group: the share of the time for which it will count.
    pub shares: Vec<f64>,
    /// By event: the hardware counter that it gets when its group has the PMU to itself.
    pub counters: Vec<Option<Counter>>,
}

/// The groups that take turns on one PMU.
struct Contest {
    hardware: Hardware,
    groups: Vec<usize>,
    turns: Vec<GroupDemand>,
}

impl<'a> CounterModel<'a> {
    pub fn new(resolver: &'a Resolver, trial: Option<&'a dyn CounterProbe>) -> Self {
        Self {
            resolver,
            trial,
            models: RefCell::default(),
        }
    }

    /// The model of the PMU that `events` share; `None` if it counts any number at once.
    pub fn hardware(&self, events: &[&Event]) -> Option<Hardware> {
        let pmu = &events.first()?.pmu;
        if pmu.is_built_in() || joins_any_group(events[0]) {
            return None;
        }
        self.models
            .borrow_mut()
            .entry(pmu.base_name())
            .or_insert_with(|| self.model(events))
            .clone()
    }

    fn model(&self, events: &[&Event]) -> Option<Hardware> {
        let (machine, pmu) = (self.resolver.machine, &events[0].pmu);
        let stated = Hardware::of(&PmuFacts {
            name: &pmu.name,
            is_core: pmu.is_core(),
            vendor: Vendor::of(&machine.cpuid()),
            counters: self
                .resolver
                .tables()
                .ok()
                .and_then(|tables| tables.counters(&pmu.name, pmu.is_core())),
            smt_on: machine.smt_on(),
            watchdog: machine.watchdog_on(),
            has_slots: pmu.has_alias("slots"),
        })?;
        Some(match self.tried_counters(&stated, events) {
            Some(found) if stated.is_guess() || found < stated.general_counters() => {
                stated.limited_to(found)
            }
            _ => stated,
        })
    }

    /// Tries copies of an event that any general counter takes, and no fixed one.
    fn tried_counters(&self, stated: &Hardware, events: &[&Event]) -> Option<u8> {
        let (trial, pmu) = (self.trial?, &events[0].pmu);
        if let PmuScope::Uncore(mask) = pmu.scope().ok()? {
            let takes_any = |event: &&&Event| {
                stated
                    .place(&vec![
                        demand(stated, event);
                        stated.general_counters().max(1).into()
                    ])
                    .is_ok()
            };
            let unconstrained = events
                .iter()
                .filter(|event| event.definition.is_some() || !stated.is_guess())
                .find(takes_any)?;
            return trial.counters(&unconstrained.attr, mask.first());
        }
        trial.counters(
            &Generic::BRANCH_MISSES.probe_attr(self.resolver.machine, pmu),
            None,
        )
    }

    /// The model of `group`'s PMU and what the group asks of it.
    pub fn turn(&self, plan: &Plan, group: &Group) -> Option<(Hardware, GroupDemand)> {
        let events = Vec::from_iter(
            plan.hardware_events(group)
                .into_iter()
                .map(|id| plan.event(id)),
        );
        let hardware = self.hardware(&events)?;
        let demands = events
            .iter()
            .map(|event| demand(&hardware, event))
            .collect();
        Some((
            hardware,
            GroupDemand {
                demands,
                pinned: plan.event(group.members[0]).attr.pinned,
            },
        ))
    }

    /// Why a group that the user typed will not count, if it will not.
    pub(super) fn objection(&self, plan: &Plan, group: &Group) -> Option<String> {
        let competitors = plan.hardware_events(group);
        if competitors.len() <= SURELY_FITS {
            return None;
        }
        let (hardware, turn) = self
            .turn(plan, group)
            .filter(|(hardware, _)| !hardware.is_guess())?;
        let misfit = hardware.place(&turn.demands).err()?;
        let name = &plan.events[competitors[misfit.member].0].name;
        match (misfit.only_beside_watchdog(), group.weak) {
            (true, _) => Some(format!(
                "the group of {name} will open and never run: {misfit}\n{WATCHDOG_ADVICE}"
            )),
            (false, false) => Some(format!(
                "{name} does not fit its group: {misfit}\nsplit the group, or let it fall apart with {{…}}:W"
            )),
            (false, true) => None,
        }
    }

    /// Predicts the counter of each event and the running time of each group.
    pub fn forecast(&self, plan: &Plan) -> Forecast {
        let mut forecast = Forecast {
            shares: vec![1.0; plan.groups.len()],
            counters: vec![None; plan.events.len()],
        };
        let mut used = std::collections::HashSet::new();
        let mut events = plan
            .groups
            .iter()
            .flat_map(|group| plan.hardware_events(group));
        if events.all(|event| used.insert(&plan.event(event).pmu.name)) {
            return forecast;
        }
        for group in &plan.groups {
            let placed = self
                .turn(plan, group)
                .and_then(|(hardware, turn)| hardware.place(&turn.demands).ok());
            for (event, counter) in plan
                .hardware_events(group)
                .into_iter()
                .zip(placed.into_iter().flatten())
            {
                forecast.counters[event.0] = Some(counter);
            }
        }
        forecast.shares = self.shares(plan);
        forecast
    }

    /// For each group, the share of the time that it can expect on its PMU.
    fn shares(&self, plan: &Plan) -> Vec<f64> {
        let mut contests: HashMap<(&str, &Placement), Contest> = HashMap::new();
        for (index, group) in plan.groups.iter().enumerate() {
            if let Some((hardware, turn)) = self.turn(plan, group) {
                let pmu = &plan.event(plan.hardware_events(group)[0]).pmu.name;
                let empty = Contest {
                    hardware,
                    groups: Vec::new(),
                    turns: Vec::new(),
                };
                let contest = contests.entry((pmu, &group.placement)).or_insert(empty);
                contest.groups.push(index);
                contest.turns.push(turn);
            }
        }
        let mut shares = vec![1.0; plan.groups.len()];
        for Contest {
            hardware,
            groups,
            turns,
        } in contests.into_values()
        {
            groups
                .into_iter()
                .zip(hardware.shares(&turns))
                .for_each(|(group, share)| shares[group] = share);
        }
        shares
    }
}

pub(super) fn demand(hardware: &Hardware, event: &Event) -> Constraint {
    let definition = event.definition.as_deref();
    hardware.demand(&EventFacts {
        code: match Generic::of(&event.attr) {
            Some(Generic::Hardware(code)) => Code::Generic(code),
            Some(_) => Code::Cache,
            None => Code::Native(event.attr.config[0]),
        },
        config1: event.attr.config[1],
        allowed: definition.and_then(|definition| definition.counters),
        shared_register: definition.and_then(|definition| definition.shared_register),
    })
}
