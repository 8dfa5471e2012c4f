//! A plan under construction. Only the builder changes a plan, and [`PlanBuilder::finish`] ends that.

use super::options::{Mode, PlanOptions, Target};
use super::placement::{self, PlacedEvent, Placement};
use super::{Group, Plan, PlannedEvent, check_event_count};
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::Cgroups;
use crate::resolve::{Event, ResolvedSpec, Resolver};
use crate::stream::{EventId, Metric, Note, NoteCode, Part, Series, SeriesId};

/// Collects a plan's events, groups, rows and metrics, and hands out their ids.
pub(super) struct PlanBuilder<'a> {
    pub options: &'a PlanOptions,
    pub resolver: &'a Resolver<'a>,
    plan: Plan,
    /// `None` if the target is a set of tasks.
    target_cpus: Option<CpuSet>,
}

impl<'a> PlanBuilder<'a> {
    /// Starts an empty plan for `target`.
    pub fn new(options: &'a PlanOptions, resolver: &'a Resolver, target: Target) -> Result<Self> {
        let target_cpus = target.cpus(resolver.machine)?;
        let plan = Plan {
            target,
            events: Vec::new(),
            groups: Vec::new(),
            series: Vec::new(),
            metrics: Vec::new(),
            each_cgroup: options.each_cgroup.clone(),
            cgroups: None,
            root_ports: options.root_ports.clone(),
            notes: Vec::new(),
        };

        Ok(Self {
            options,
            resolver,
            plan,
            target_cpus,
        })
    }

    /// The plan so far.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The events of `spec` that can count on the target, with the run's options applied to them.
    pub fn place(&self, spec: &ResolvedSpec) -> Result<Vec<PlacedEvent>> {
        let mut placed = placement::place(self.resolver.machine, self.target_cpus.as_ref(), spec)?;

        for PlacedEvent { event, placement } in &mut placed {
            let follows_tasks = !matches!(placement, Placement::Cpus(_));
            event.attr.inherit = follows_tasks && event.inherit.unwrap_or(self.options.inherit);

            if let Some(mode) = self.options.mode
                && !event.has_own_mode
            {
                event.attr.exclude.user = mode == Mode::Kernel;
                event.attr.exclude.kernel = mode == Mode::User;
            }
        }
        Ok(placed)
    }

    /// Adds one of the events of `spec`. The caller must put it into a group.
    pub fn add_event(&mut self, spec: &ResolvedSpec, event: Event) -> EventId {
        self.plan.events.push(PlannedEvent {
            event,
            name: spec.name.clone(),
            typed: spec.typed.clone(),
            merging: spec.merging,
        });
        EventId(self.plan.events.len() - 1)
    }

    /// An event that was added, for setting its flags.
    pub fn event_mut(&mut self, id: EventId) -> &mut Event {
        &mut self.plan.events[id.0].event
    }

    /// Adds a group, which is opened after those added before it.
    pub fn add_group(&mut self, group: Group) {
        self.plan.groups.push(group);
    }

    /// Adds the last row, for `spec`.
    pub fn add_series(&mut self, spec: &ResolvedSpec, parts: Vec<Part>) -> SeriesId {
        self.plan.series.push(Series {
            name: spec.name.clone(),
            merging: spec.merging,
            parts,
            is_metric_input: false,
        });
        SeriesId(self.plan.series.len() - 1)
    }

    /// Moves the last row in front of the row that shows `event`. This changes the ids of rows, so
    /// it must come before any metric is added.
    pub fn move_last_series_before(&mut self, event: EventId) {
        let shows_event = |series: &Series| series.parts.iter().any(|part| part.event == event);
        let position = self.plan.series.iter().position(shows_event);
        self.plan.series[position.unwrap_or(0)..].rotate_right(1);
    }

    /// Adds to a row those of `parts` whose events it does not show yet.
    pub fn extend_series(&mut self, id: SeriesId, mut parts: Vec<Part>) {
        let shown = &mut self.plan.series[id.0].parts;
        parts.retain(|part| shown.iter().all(|old| old.event != part.event));
        shown.extend(parts);
    }

    /// Marks the rows from the index `first` on as those that only metrics need.
    pub fn mark_metric_inputs(&mut self, first: usize) {
        for series in &mut self.plan.series[first..] {
            series.is_metric_input = true;
        }
    }

    /// Adds the last metric.
    pub fn add_metric(&mut self, metric: Metric) {
        self.plan.metrics.push(metric);
    }

    /// Adds metrics in front of all others.
    pub fn prepend_metrics(&mut self, metrics: Vec<Metric>) {
        self.plan.metrics.splice(0..0, metrics);
    }

    /// Adds a note.
    pub fn add_note(&mut self, note: Note) {
        self.plan.notes.push(note);
    }

    /// Checks the plan as a whole, adds the notes about it, and returns it.
    pub fn finish(mut self) -> Result<Plan> {
        check_event_count(self.plan.events.len())?;
        self.find_cgroups()?;

        for problem in self.resolver.table_problems() {
            self.add_note(Note::new(
                NoteCode::TableProblem,
                format!("skipped {problem}"),
            ));
        }
        if let Some(note) = self.offline_cpus_note() {
            self.add_note(note);
        }
        if let Some(note) = self.uncore_on_tasks_note() {
            self.add_note(note);
        }
        Ok(self.plan)
    }

    /// The note for a `-C` list with CPUs that are offline.
    fn offline_cpus_note(&self) -> Option<Note> {
        let Target::Cpus(listed) = &self.plan.target else {
            return None;
        };

        let offline = listed.difference(self.target_cpus.as_ref()?);
        let text = format!("CPU {offline} is offline, and has nothing to count");
        (!offline.is_empty()).then(|| Note::new(NoteCode::CpuListOffline, text))
    }

    /// The note for a plan that counts tasks and also has an uncore event.
    fn uncore_on_tasks_note(&self) -> Option<Note> {
        if self.target_cpus.is_some() {
            return None;
        }

        let mut groups = self.plan.groups.iter();
        let group = groups.find(|group| matches!(group.placement, Placement::Cpus(_)))?;
        let pmu = self.plan.event(group.members[0]).pmu.base_name();
        Some(Note::new(
            NoteCode::WholeMachineCounted,
            format!("{pmu} cannot tell tasks apart: its counts are those of the whole machine"),
        ))
    }

    /// Fails if a cgroup does not exist, or if cgroups are combined with tasks: with
    /// `PERF_FLAG_PID_CGROUP`, perf_event_open(2) takes the cgroup in place of a task.
    fn find_cgroups(&mut self) -> Result<()> {
        let groups = self.plan.groups.iter();
        let named: Vec<&str> = groups.filter_map(|group| group.cgroup.as_deref()).collect();
        if named.is_empty() && self.plan.each_cgroup.is_none() {
            return Ok(());
        }
        if self.target_cpus.is_none() {
            return Err(Diagnostic::new("a cgroup is counted on CPUs, not on tasks")
                .hint("add -a or -C, without -p, -t or --per-thread"));
        }

        let cgroups = Cgroups::at(self.options.cgroup_root.as_deref(), self.resolver.machine)?;
        for name in named {
            cgroups.require(name)?;
        }
        if let Some(choice) = &self.plan.each_cgroup
            && let Some(absence) = choice.check(&cgroups)?
        {
            let text = format!("{}; it is counted once it appears", absence.message());
            self.add_note(Note::new(NoteCode::CgroupAwaited, text));
        }

        self.plan.cgroups = Some(cgroups);
        Ok(())
    }
}

/// The part of a row that shows the counter `id` under the label, unit and scale of `event`.
pub(super) fn part(id: EventId, event: &Event) -> Part {
    Part {
        event: id,
        label: event.label.clone(),
        unit: event.quantity.unit.clone(),
        scale: event.quantity.scale,
        per_core: event.quantity.per_core,
    }
}
