//! Applies the counter model of `schedule` to resolved events.
//!
//! The tables say how many counters a PMU has, and trial opens correct them: a hypervisor may give
//! its guest fewer, and a new CPU has no table.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::{Group, Plan, is_software_event};
use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::machine::PmuScope;
use crate::resolve::{Event, Generic, Resolver};
use crate::schedule::{
    self, Constraint, Counter, EventCode, EventFacts, GroupDemand, PmuFacts, PmuModel, Vendor,
};

/// The cause and the fix, for a group that needs the NMI watchdog's counter.
pub const WATCHDOG_ADVICE: &str = "the NMI watchdog holds a counter; free it with `sudo sysctl kernel.nmi_watchdog=0`, and set it back to 1 afterwards";

/// Asks the kernel how many counters a PMU has.
pub trait CounterProbe {
    /// How many copies of `attr` the kernel accepts in one group; `None` if it will not say.
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8>;
}

/// The counters of this machine's PMUs. Each PMU is modelled when it is first needed.
pub struct CounterModel<'a> {
    resolver: &'a Resolver<'a>,
    probe: Option<&'a dyn CounterProbe>,
    /// By the PMU's base name, because the boxes of one kind are alike.
    models: RefCell<HashMap<String, Option<PmuModel>>>,
}

/// What the counter model expects of a plan.
pub struct Forecast {
    /// By group: the share of the time for which it will count.
    pub shares: Vec<f64>,
    /// By event: the hardware counter that it gets when its group has the PMU to itself.
    pub counters: Vec<Option<Counter>>,
}

/// What one group needs, and of which PMU.
pub(super) struct CounterClaim {
    pub pmu_name: String,
    pub pmu: PmuModel,
    pub demand: GroupDemand,
}

impl<'a> CounterModel<'a> {
    /// A model that goes by the tables, and by `probe` if there is one.
    pub fn new(resolver: &'a Resolver, probe: Option<&'a dyn CounterProbe>) -> Self {
        Self {
            resolver,
            probe,
            models: RefCell::default(),
        }
    }

    /// Predicts the counter of each event and the running time of each group.
    pub fn forecast(&self, plan: &Plan) -> Forecast {
        let mut forecast = Forecast {
            shares: vec![1.0; plan.groups.len()],
            counters: vec![None; plan.events.len()],
        };
        // An event that has its PMU to itself needs no model, and so no tables.
        if !any_pmu_is_shared(plan) {
            return forecast;
        }

        let mut rivals_by_pmu: HashMap<_, Vec<(usize, CounterClaim)>> = HashMap::new();
        for (index, group) in plan.groups.iter().enumerate() {
            let Some(claim) = self.claim(plan, group) else {
                continue;
            };
            if let Ok(counters) = schedule::assign(&claim.pmu, &claim.demand.constraints) {
                for (event, counter) in plan.hardware_events(group).into_iter().zip(counters) {
                    forecast.counters[event.0] = Some(counter);
                }
            }
            let key = (claim.pmu_name.clone(), &group.placement);
            rivals_by_pmu.entry(key).or_default().push((index, claim));
        }

        for rivals in rivals_by_pmu.values() {
            let demands: Vec<_> = rivals.iter().map(|(_, claim)| &claim.demand).collect();
            let shares = schedule::running_shares(&rivals[0].1.pmu, &demands);
            for (&(group, _), share) in rivals.iter().zip(shares) {
                forecast.shares[group] = share;
            }
        }
        forecast
    }

    /// The model of the PMU that all of `events` are on; `None` if it never multiplexes.
    pub(super) fn pmu_model(&self, events: &[&Event]) -> Option<PmuModel> {
        let first = events.first()?;
        if first.pmu.is_built_in() || is_software_event(first) {
            return None;
        }

        let mut models = self.models.borrow_mut();
        let model = models.entry(first.pmu.base_name());
        model.or_insert_with(|| self.build_model(events)).clone()
    }

    /// Whether `events`, which are on one PMU, all count without multiplexing.
    pub(super) fn count_at_once(&self, events: &[&Event]) -> bool {
        if events.len() < 2 {
            return true;
        }
        self.pmu_model(events)
            .is_none_or(|pmu| schedule::run_together(&pmu, &constraints_of(&pmu, events)))
    }

    /// What `group` needs of its PMU; `None` if it needs no counter.
    pub(super) fn claim(&self, plan: &Plan, group: &Group) -> Option<CounterClaim> {
        let ids = plan.hardware_events(group);
        let events: Vec<&Event> = ids.into_iter().map(|id| plan.event(id)).collect();
        let pmu = self.pmu_model(&events)?;

        let leader = &plan.event(group.members[0]).attr;
        let demand = GroupDemand {
            constraints: constraints_of(&pmu, &events),
            pinned: leader.pinned,
        };
        Some(CounterClaim {
            pmu_name: events[0].pmu.name.clone(),
            pmu,
            demand,
        })
    }

    /// Why a group that the user typed will not count, and what to do; `None` if it will count.
    pub(super) fn why_group_fails(&self, plan: &Plan, group: &Group) -> Option<String> {
        let events = plan.hardware_events(group);
        if events.len() < 2 {
            return None;
        }

        let claim = self
            .claim(plan, group)
            .filter(|claim| !claim.pmu.is_guess())?;
        let error = schedule::assign(&claim.pmu, &claim.demand.constraints).err()?;
        let name = &plan.events[events[error.member].0].name;
        if error.is_caused_by_watchdog() {
            Some(format!(
                "the group of {name} will open and never run: {error}\n{WATCHDOG_ADVICE}"
            ))
        } else if group.weak {
            None
        } else {
            Some(format!(
                "{name} does not fit its group: {error}\nsplit the group, or let it fall apart with {{…}}:W"
            ))
        }
    }

    fn build_model(&self, events: &[&Event]) -> Option<PmuModel> {
        let machine = self.resolver.machine;
        let pmu = &events[0].pmu;
        let tables = self.resolver.tables().ok();
        let stated = PmuModel::new(&PmuFacts {
            name: &pmu.name,
            is_core: pmu.is_core(),
            vendor: Vendor::of(&machine.cpuid()),
            counters: tables.and_then(|tables| tables.counters(&pmu.name, pmu.is_core())),
            smt_on: machine.smt_on(),
            watchdog: machine.watchdog_on(),
            has_slots: pmu.has_alias("slots"),
        })?;

        match self.probe_counters(&stated, events) {
            Some(found) if stated.is_guess() || found < stated.general_counters() => {
                Some(stated.with_general_counters(found))
            }
            _ => Some(stated),
        }
    }

    /// Counts the general counters with copies of an event that any of them takes, and no fixed one.
    fn probe_counters(&self, stated: &PmuModel, events: &[&Event]) -> Option<u8> {
        let probe = self.probe?;
        let pmu = &events[0].pmu;
        let PmuScope::Uncore(cpumask) = pmu.scope().ok()? else {
            let attr = Generic::BRANCH_MISSES.probe_attr(self.resolver.machine, pmu);
            return probe.counters(&attr, None);
        };

        let fits_every_counter = |event: &Event| {
            let copies = usize::from(stated.general_counters().max(1));
            schedule::assign(stated, &vec![constraint_of(stated, event); copies]).is_ok()
        };
        let unconstrained = events
            .iter()
            .filter(|event| event.definition.is_some() || !stated.is_guess())
            .find(|event| fits_every_counter(event))?;
        probe.counters(&unconstrained.attr, cpumask.first())
    }
}

/// The constraint of each of `events` on `pmu`.
pub(super) fn constraints_of(pmu: &PmuModel, events: &[&Event]) -> Vec<Constraint> {
    events
        .iter()
        .map(|event| constraint_of(pmu, event))
        .collect()
}

/// The counters and shared registers that `event` can use on `pmu`.
fn constraint_of(pmu: &PmuModel, event: &Event) -> Constraint {
    let definition = event.definition.as_deref();
    pmu.constraint(&EventFacts {
        code: match Generic::of(&event.attr) {
            Some(Generic::Hardware(code)) => EventCode::Generic(code),
            Some(_) => EventCode::Cache,
            None => EventCode::Native(event.attr.config[0]),
        },
        config1: event.attr.config[1],
        allowed: definition.and_then(|definition| definition.counters),
        shared_register: definition.and_then(|definition| definition.shared_register),
    })
}

/// Whether any hardware PMU has more than one of the plan's events.
fn any_pmu_is_shared(plan: &Plan) -> bool {
    let mut used = HashSet::new();
    let mut events = plan
        .groups
        .iter()
        .flat_map(|group| plan.hardware_events(group));
    events.any(|event| !used.insert(&plan.event(event).pmu.name))
}
