//! Decides what to open: which events, in which groups, on which tasks or CPUs.
//!
//! [`Plan::new`] resolves the user's events and metrics, keeps the groups that the user typed, and
//! packs the other events onto each PMU's counters. The result is a plain value that nothing edits
//! afterwards: `source` opens it and `explain` prints it.

mod anchors;
mod batching;
mod builder;
mod counter_model;
mod dedup;
mod default_events;
mod event_args;
mod explicit_events;
mod joining;
mod metric_events;
mod options;
mod passes;
mod per_metric;
mod placement;
mod pool_packing;
mod probing;
mod reuse;
mod shadow_metrics;
mod slots_leader;
#[cfg(test)]
mod tests;

pub use counter_model::{CounterModel, Forecast, WATCHDOG_ADVICE};
pub use event_args::EventArg;
pub use joining::join_lone_events;
pub use options::{Grouping, Mode, PlanOptions, Target};
pub use passes::{Pass, Passes};
pub use placement::Placement;
pub use probing::{CounterProbe, probe_core_counters};

use crate::diag::{Diagnostic, Result};
use crate::machine::{CgroupChoice, Cgroups};
use crate::metric::{self, Formulas, MetricTarget};
use crate::resolve::{Event, ResolvedSpec, Resolver, Tool};
use crate::stream::{EventId, Merging, Metric, Note, RootPort, Series};
use builder::PlanBuilder;
use default_events::DefaultEvents;
use event_args::UserItem;

/// The most events that one plan may hold.
const MAX_EVENTS: usize = 100_000;

/// The events to open, their groups, and the rows and metrics to compute from them.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The tasks or CPUs to count on.
    pub target: Target,
    /// Every event, indexed by [`EventId`]. Each is a member of exactly one group.
    pub events: Vec<PlannedEvent>,
    /// The groups, in the order of opening. An ungrouped event is a group of one.
    pub groups: Vec<Group>,
    /// The rows of the report.
    pub series: Vec<Series>,
    /// The shadow metrics, then the metrics that the user asked for.
    pub metrics: Vec<Metric>,
    /// The cgroups of `--for-each-cgroup`. See [`Self::is_in_each_cgroup`].
    pub each_cgroup: Option<CgroupChoice>,
    /// The tree that the cgroups are in, if any are counted.
    pub cgroups: Option<Cgroups>,
    /// The PCIe root ports that get rows.
    pub root_ports: Vec<RootPort>,
    /// What planning has to tell the user.
    pub notes: Vec<Note>,
}

/// An event to open, with what the report needs from the spec that named it.
#[derive(Clone, Debug)]
pub struct PlannedEvent {
    /// The encoding and its PMU.
    pub event: Event,
    /// The name of its row.
    pub name: String,
    /// The spec as the user typed it.
    pub typed: String,
    /// Whether it shares a row with the same spec's events on other PMUs.
    pub merging: Merging,
}

/// Events that the kernel puts on a PMU together or not at all (`group_fd` in perf_event_open(2)).
#[derive(Clone, Debug)]
pub struct Group {
    /// The leader, then its siblings.
    pub members: Vec<EventId>,
    /// Where the group is opened.
    pub placement: Placement,
    /// The cgroup that `-G` gave it.
    pub cgroup: Option<String>,
    /// Whether its members are opened separately if the kernel refuses the group, as with `:W`.
    pub weak: bool,
}

impl Plan {
    /// Plans the events and metrics of `options`.
    ///
    /// With a `probe`, the kernel corrects what the tables say about each PMU's counters.
    pub fn new(
        options: &PlanOptions,
        resolver: &Resolver,
        probe: Option<&dyn CounterProbe>,
    ) -> Result<Self> {
        let options = &options.normalized();
        let cpus = options.target.cpus(resolver.machine)?;

        let items = event_args::resolve(&options.event_args, resolver)?;
        let metric_target = MetricTarget {
            cpus: cpus.as_ref(),
            in_cgroups: options.each_cgroup.is_some(),
            has_row_per_cpu: options.has_row_per_cpu,
            mode: options.mode.map(Mode::modifier),
        };
        let formulas = metric::compile(
            resolver,
            &options.metrics,
            metric_target,
            options.thresholds,
        )?;
        let defaults = DefaultEvents::resolve(options, resolver, cpus.is_some());
        let target = implied_target(&options.target, &items, &defaults, &formulas);

        let model = CounterModel::new(resolver, probe);
        let mut builder = PlanBuilder::new(options, resolver, target)?;
        explicit_events::add(&mut builder, &model, &items)?;
        let shadowed_rows = metric_events::add(&mut builder, &model, &defaults, formulas)?;
        builder.mark_metric_inputs(shadowed_rows);

        if options.shadow_metrics {
            shadow_metrics::add(&mut builder, shadowed_rows)?;
        }
        builder.finish()
    }

    /// The event with this id.
    pub fn event(&self, id: EventId) -> &Event {
        &self.events[id.0].event
    }

    /// Whether `group` is opened once in each cgroup of `--for-each-cgroup`.
    ///
    /// An uncore PMU cannot tell cgroups apart (`perf_event_alloc`), so it counts the host beside them.
    pub fn is_in_each_cgroup(&self, group: &Group) -> bool {
        let mut events = group.members.iter().map(|&id| self.event(id));
        self.each_cgroup.is_some() && !events.any(|event| event.pmu.is_uncore())
    }

    /// The members of `group` that compete for hardware counters.
    pub fn hardware_events(&self, group: &Group) -> Vec<EventId> {
        let members = group.members.iter().copied();
        members
            .filter(|&id| !self.event(id).is_software())
            .collect()
    }

    /// The groups that are passed to `perf_event_open`: all but the tool events.
    ///
    /// With `batch`, ungrouped software events and tracepoints on the same CPUs share weak groups,
    /// which makes them cheaper to read but impossible to enable one by one.
    pub fn kernel_groups(&self, batch: bool) -> Vec<Group> {
        batching::kernel_groups(self, batch)
    }

    /// The smallest groups that `members` can be split into, as indexes into `members`.
    ///
    /// Topdown events stay with `slots`, because `intel_pmu_hw_config` refuses them without it.
    pub fn split(&self, members: &[EventId]) -> Vec<Vec<usize>> {
        let (topdown, others): (Vec<_>, Vec<_>) =
            (0..members.len()).partition(|&index| self.event(members[index]).is_topdown());

        let mut groups = Vec::new();
        if !topdown.is_empty() {
            groups.push(topdown);
        }
        groups.extend(others.into_iter().map(|index| vec![index]));
        groups
    }
}

/// The target to count on. Uncore PMUs cannot follow a task, so a command whose events are all
/// uncore events is counted system-wide, as in perf. The elapsed time, constants and sensors are
/// the same for any target, and have no say; `user_time` and the like keep the command.
fn implied_target(
    chosen: &Target,
    items: &[UserItem],
    defaults: &DefaultEvents,
    formulas: &Formulas,
) -> Target {
    if *chosen != Target::Command {
        return chosen.clone();
    }

    let members = items.iter().flat_map(|item| &item.members);
    let operands = formulas.list.iter().flat_map(|formula| formula.operands());
    let specs = members
        .map(|member| &member.spec)
        .chain(&defaults.specs)
        .chain(operands.map(|id| &formulas.operands[id.0]));
    let mut deciding = specs
        .flat_map(|spec: &ResolvedSpec| &spec.events)
        .filter(|event| event.tool().is_none_or(Tool::measures_tasks))
        .peekable();

    if deciding.peek().is_some() && deciding.all(|event| event.pmu.is_uncore()) {
        Target::System
    } else {
        Target::Command
    }
}

/// Refuses a plan of more than [`MAX_EVENTS`] events.
fn check_event_count(count: usize) -> Result<()> {
    if count > MAX_EVENTS {
        let message = format!("the specs expand to more than {MAX_EVENTS} events");
        return Err(Diagnostic::new(message));
    }
    Ok(())
}
