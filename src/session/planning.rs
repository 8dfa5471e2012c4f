//! From a [`Config`] to the plan that a session opens and that `explain` prints.

use super::config::Config;
use super::level::CountedOn;
use super::{metrics, target};
use crate::diag::{Diagnostic, Result};
use crate::machine::{CgroupChoice, root_ports};
use crate::plan::{CounterProbe, EventArg, Passes, Plan, PlanOptions};
use crate::resolve::Resolver;
use crate::stream::{Level, Note, NoteCode, Requirements};

/// What a session will open.
#[derive(Clone)]
pub struct SessionPlan {
    /// All events, in their groups.
    pub plan: Plan,
    /// With [`Config::no_multiplex`]: which of the groups each run of the command counts.
    pub passes: Option<Passes>,
    /// What there is to say about the configuration. The plan has notes of its own.
    pub notes: Vec<Note>,
    /// Events may be enabled and disabled by name, so none share a group just to save reads.
    pub switchable: bool,
}

impl SessionPlan {
    /// Plans `config` for consumers with these `requirements`.
    ///
    /// `probe` lets the kernel correct what the tables say of the counters. Without one, nothing
    /// is opened.
    pub fn new(
        config: &Config,
        requirements: Requirements,
        resolver: &mut Resolver,
        probe: Option<&dyn CounterProbe>,
    ) -> Result<Self> {
        if let Some(filter) = &config.events.pmu_filter {
            resolver.set_pmu_filter(filter.clone())?;
        }

        let options = plan_options(config, requirements, resolver)?;
        let plan = Plan::new(&options, resolver, probe)?;
        check_level(&plan, config.level)?;
        let notes = notes(&plan, config);

        let passes = if config.no_multiplex {
            Some(Passes::new(&plan, resolver, probe)?)
        } else {
            None
        };
        Ok(Self {
            plan,
            passes,
            notes,
            switchable: config.timing.control.is_some(),
        })
    }
}

fn plan_options(
    config: &Config,
    requirements: Requirements,
    resolver: &mut Resolver,
) -> Result<PlanOptions> {
    let events = &config.events;
    let root_ports = match &events.root_ports {
        Some(wanted) => root_ports(resolver.machine, wanted)?,
        None => Vec::new(),
    };
    let metrics = metrics::names(events, resolver)?;

    let mut specs = events.specs.clone();
    let names_events = specs.iter().any(|spec| matches!(spec, EventArg::Events(_)));
    let counts_nothing = !events.defaults && specs.is_empty() && metrics.is_empty();
    if counts_nothing && requirements.elapsed_time_event {
        specs.push(EventArg::Events("duration_time".to_owned()));
    }

    let target = target::choose(config, resolver.machine)?;
    resolver.probed_files.search = target::programs(config, &target);

    let each_cgroup = (config.target.each_cgroup.as_deref())
        .map(|list| CgroupChoice::parse(list, config.target.cgroup_filter.clone()));
    Ok(PlanOptions {
        target,
        event_args: specs,
        defaults: events.defaults && !names_events && metrics.is_empty(),
        detail: events.detail,
        shadow_metrics: !config.metrics_only || metrics.is_empty(),
        metrics,
        thresholds: events.thresholds && requirements.thresholds,
        has_row_per_cpu: config.level == Level::Cpu,
        grouping: events.grouping,
        // An inherited counter would book a thread's children to the thread.
        inherit: !config.target.no_inherit && !config.level.is_of_tasks(),
        mode: events.mode,
        each_cgroup: each_cgroup.transpose()?,
        cgroup_root: config.target.cgroup_root.clone(),
        root_ports,
    })
}

/// This follows planning, because an uncore event turns a command's target into all CPUs.
fn check_level(plan: &Plan, level: Level) -> Result<()> {
    if CountedOn::of_target(&plan.target, level).supports(level) {
        return Ok(());
    }
    Err(Diagnostic::usage(if level.is_of_tasks() {
        "rows for tasks need events that follow tasks, and a command, -p, -t, --comm or -a without -C"
    } else {
        "-A and the --per-* options group CPUs, so they need -a or -C"
    }))
}

fn notes(plan: &Plan, config: &Config) -> Vec<Note> {
    let mut notes = config.notes.clone();

    if config.metrics_only && plan.metrics.is_empty() {
        let text = "--metric-only has no metric to print; add -M";
        notes.push(Note::new(NoteCode::OptionWithoutEffect, text));
    }
    if config.names_no_target() {
        let text = "no command was given, so all CPUs are counted";
        notes.push(Note::new(NoteCode::AllCpusCounted, text));
    }
    notes
}
