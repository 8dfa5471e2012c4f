//! Applies the counter model of `schedule` to resolved events.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::probing::{self, CounterProbe, constraint_of};
use super::{Group, Plan};
use crate::machine::Pmu;
use crate::resolve::{Event, Resolver};
use crate::schedule::{self, Constraint, Counter, GroupDemand, PmuModel};

/// The cause and the fix, for a group that needs the NMI watchdog's counter.
pub const WATCHDOG_ADVICE: &str = "the NMI watchdog holds a counter; free it with `sudo sysctl kernel.nmi_watchdog=0`, and set it back to 1 afterwards";

/// The counters of this machine's PMUs. Each PMU is modelled when it is first needed.
pub struct CounterModel<'a> {
    resolver: &'a Resolver<'a>,
    probe: Option<&'a dyn CounterProbe>,
    /// By the PMU's base name, because the boxes of one kind are alike.
    models: RefCell<HashMap<String, Option<ModelledPmu>>>,
}

struct ModelledPmu {
    model: PmuModel,
    /// Whether a trial has yet to confirm that the NMI watchdog holds a counter.
    watchdog_is_unconfirmed: bool,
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
        if !self.model_shared_pmus(plan) {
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
    pub fn pmu_model(&self, events: &[&Event]) -> Option<PmuModel> {
        let first = events.first()?;
        if first.pmu.is_built_in() || first.is_software() {
            return None;
        }

        let mut models = self.models.borrow_mut();
        let entry = models.entry(first.pmu.base_name());
        let pmu = entry.or_insert_with(|| self.build_model(events)).as_mut()?;

        // The trial costs system calls, so it waits until the watchdog's counter is wanted.
        if let Some(probe) = self.probe
            && pmu.watchdog_is_unconfirmed
            && !schedule::run_together(&pmu.model, &constraints_of(&pmu.model, events))
        {
            pmu.watchdog_is_unconfirmed = false;
            if probing::watchdog_holds_nothing(&pmu.model, self.resolver.machine, &first.pmu, probe)
            {
                pmu.model = pmu.model.without_watchdog();
            }
        }
        Some(pmu.model.clone())
    }

    /// Models each PMU on which `plan` has several events, and returns whether there is one. What
    /// trials a PMU needs depends on all its events, so this comes before [`Self::claim`].
    pub(super) fn model_shared_pmus(&self, plan: &Plan) -> bool {
        let mut events_by_pmu: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
        for id in plan
            .groups
            .iter()
            .flat_map(|group| plan.hardware_events(group))
        {
            let event = plan.event(id);
            events_by_pmu
                .entry(&event.pmu.name)
                .or_default()
                .push(event);
        }

        events_by_pmu.retain(|_, events| events.len() > 1);
        for events in events_by_pmu.values() {
            self.pmu_model(events);
        }
        !events_by_pmu.is_empty()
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
        } else if error.is_caused_by_smt() {
            Some(format!(
                "the group of {name} will open and never run: {error}\nsplit the group"
            ))
        } else if group.weak {
            None
        } else {
            Some(format!(
                "{name} does not fit its group: {error}\nsplit the group, or make it a weak group with {{…}}:W"
            ))
        }
    }

    fn build_model(&self, events: &[&Event]) -> Option<ModelledPmu> {
        let machine = self.resolver.machine;
        let pmu = &events[0].pmu;
        let tables = self.resolver.tables().ok();
        let counts = tables.and_then(|tables| tables.counters(&pmu.name, pmu.is_core()));

        let general = counts.map(|counts| counts.general);
        let mut model = probing::stated_model(machine, pmu, general, self.ref_cycles(pmu))?;
        if let Some(probe) = self.probe {
            model = probing::corrected(model, machine, probe, events);
        }
        Some(ModelledPmu {
            watchdog_is_unconfirmed: model.has_watchdog(),
            model,
        })
    }

    /// The `config` that sysfs gives for `ref-cycles` on `pmu`.
    fn ref_cycles(&self, pmu: &Pmu) -> Option<u64> {
        if !pmu.is_core() {
            return None;
        }

        let spec = self.resolver.lookup("ref-cycles")?;
        let event = spec
            .events
            .into_iter()
            .find(|event| event.pmu.name == pmu.name)?;
        let attr = event.into_native().ok()?.attr;
        (attr.kind == pmu.kind).then_some(attr.config[0])
    }
}

/// The constraint of each of `events` on `pmu`.
pub(super) fn constraints_of(pmu: &PmuModel, events: &[&Event]) -> Vec<Constraint> {
    events
        .iter()
        .map(|event| constraint_of(pmu, event))
        .collect()
}
