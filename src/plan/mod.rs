//! What we intend to open: which events, in which groups, where. `explain` prints a plan and
//! `counters` opens it, so the two cannot disagree. A plan is never edited once built.

mod batching;
mod comments;
mod draft;
mod fit;
mod listed;
mod packed;
mod passes;
mod per_metric;
mod placement;
mod pools;
mod wishes;

pub use fit::{CounterModel, CounterProbe, Forecast, WATCHDOG_ADVICE};
pub use passes::{Pass, Passes};
pub use wishes::{CgroupChoice, EventArg, Grouping, Mode, PlanOptions, Target};

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::metric;
use crate::resolve::{Event, Resolver};
use crate::stream::{EventId, Merging, Metric, Note, Series};
use draft::PlanBuilder;

const MAX_EVENTS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Plan {
    pub target: Target,
    pub events: Vec<PlannedEvent>,
    pub groups: Vec<Group>,
    pub series: Vec<Series>,
    pub metrics: Vec<Metric>,
    /// The metrics whose table sets a shared PMU's count against the size of the machine.
    pub sized_by_machine: Vec<String>,
    /// Every group is opened once in each of these cgroups.
    pub each_cgroup: Option<CgroupChoice>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct PlannedEvent {
    pub event: Event,
    /// The name, spec and merging of the request that it came from.
    pub name: String,
    pub typed: String,
    pub merging: Merging,
}

#[derive(Clone, Debug)]
pub struct Group {
    /// The leader first.
    pub members: Vec<EventId>,
    pub placement: Placement,
    pub cgroup: Option<String>,
    /// If the kernel will not take it whole, its members are opened apart.
    pub weak: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Placement {
    /// With the target's threads, wherever they run.
    Task,
    /// With the target's threads, while they run on these CPUs.
    TaskOn(CpuSet),
    /// Whatever runs on these CPUs.
    Cpus(CpuSet),
}

impl Placement {
    pub fn cpus(&self) -> Option<&CpuSet> {
        match self {
            Self::Task => None,
            Self::TaskOn(cpus) | Self::Cpus(cpus) => Some(cpus),
        }
    }
}

impl Plan {
    pub fn event(&self, id: EventId) -> &Event {
        &self.events[id.0].event
    }

    /// The members of `group` that compete for hardware counters.
    pub fn hardware_events(&self, group: &Group) -> Vec<EventId> {
        let members = group.members.iter().copied();
        members
            .filter(|&id| !listed::joins_any_group(self.event(id)))
            .collect()
    }

    /// The groups that are passed to `perf_event_open`: all but the tool events.
    ///
    /// With `batch`, ungrouped software events and tracepoints on the same CPUs share weak groups,
    /// which makes them cheaper to read but impossible to enable one by one.
    pub fn kernel_groups(&self, batch: bool) -> Vec<Group> {
        batching::kernel_groups(self, batch)
    }

    /// The smallest groups that `members` can be split into, as positions among them. Topdown events
    /// cannot leave their leader.
    pub fn split(&self, members: &[EventId]) -> Vec<Vec<usize>> {
        let (led, alone): (Vec<_>, Vec<_>) =
            (0..members.len()).partition(|&at| self.event(members[at]).is_topdown());
        let pieces = [led]
            .into_iter()
            .chain(alone.into_iter().map(|at| vec![at]));
        pieces.filter(|piece| !piece.is_empty()).collect()
    }

    /// `trial` lets the kernel correct what the tables say of the counters; `explain` has none.
    pub fn new(
        wishes: &PlanOptions,
        resolver: &Resolver,
        trial: Option<&dyn CounterProbe>,
    ) -> Result<Self> {
        let wishes = &wishes.settled();
        let cpus = wishes.target.cpus(resolver.machine)?;
        let listed = listed::resolve(&wishes.picks, resolver)?;
        let formulas =
            metric::compile(resolver, &wishes.metrics, cpus.as_ref(), wishes.thresholds)?;
        let defaults = comments::default_events(wishes, resolver, cpus.is_some());
        let mut requests = Vec::from_iter(
            listed
                .iter()
                .flat_map(|entry| &entry.members)
                .map(|member| &member.request),
        );
        requests.extend(&defaults.requests);
        requests.extend(
            formulas
                .list
                .iter()
                .flat_map(|formula| formula.operands())
                .map(|id| &formulas.operands[id.0]),
        );
        let target = placement::implied_target(&wishes.target, &requests);
        let mut draft =
            PlanBuilder::new(wishes, resolver, target, CounterModel::new(resolver, trial))?;
        draft.add_listed(listed)?;
        let commented = draft.plan.series.len() + defaults.requests.len();
        draft.add_packed(defaults, formulas)?;
        if draft.plan.events.len() > MAX_EVENTS {
            return Err(too_many_events());
        }
        if wishes.comments {
            comments::add(&mut draft.plan, commented);
        }
        draft.finish()
    }
}

fn too_many_events() -> Diagnostic {
    Diagnostic::new(format!("the specs expand to more than {MAX_EVENTS} events"))
}
