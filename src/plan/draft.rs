//! A plan under construction, and the checks that finish it.

use super::placement::{self, Placed};
use super::{CounterModel, Group, Mode, Placement, Plan, PlanOptions, PlannedEvent, Target};
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::Cgroups;
use crate::resolve::{Event, ResolvedSpec, Resolver};
use crate::stream::{EventId, Note, NoteCode, Part, Series, SeriesId};

pub(super) struct PlanBuilder<'a> {
    pub plan: Plan,
    pub wishes: &'a PlanOptions,
    pub resolver: &'a Resolver<'a>,
    pub fit: CounterModel<'a>,
    /// `None` when tasks are watched.
    watched: Option<CpuSet>,
}

impl<'a> PlanBuilder<'a> {
    pub fn new(
        wishes: &'a PlanOptions,
        resolver: &'a Resolver,
        target: Target,
        fit: CounterModel<'a>,
    ) -> Result<Self> {
        let watched = target.cpus(resolver.machine)?;
        let plan = Plan {
            target,
            events: Vec::new(),
            groups: Vec::new(),
            series: Vec::new(),
            metrics: Vec::new(),
            sized_by_machine: Vec::new(),
            each_cgroup: wishes.each_cgroup.clone(),
            notes: Vec::new(),
        };
        Ok(Self {
            plan,
            wishes,
            resolver,
            fit,
            watched,
        })
    }

    /// The request's events with the run's settings applied, each where it will count.
    pub fn place(&self, request: &ResolvedSpec) -> Result<Vec<Placed>> {
        let mut placed = placement::place(self.resolver.machine, self.watched.as_ref(), request)?;
        for Placed { event, placement } in &mut placed {
            let follows_tasks = !matches!(placement, Placement::Cpus(_));
            event.attr.inherit = follows_tasks && event.inherit.unwrap_or(self.wishes.inherit);
            if let Some(mode) = self.wishes.mode {
                (event.attr.exclude.user, event.attr.exclude.kernel) =
                    (mode == Mode::Kernel, mode == Mode::User);
            }
        }
        Ok(placed)
    }

    pub fn add_event(&mut self, request: &ResolvedSpec, event: Event) -> EventId {
        let (name, typed) = (request.name.clone(), request.typed.clone());
        self.plan.events.push(PlannedEvent {
            event,
            name,
            typed,
            merging: request.merging,
        });
        EventId(self.plan.events.len() - 1)
    }

    pub fn add_series(&mut self, request: &ResolvedSpec, parts: Vec<Part>) -> SeriesId {
        self.plan.series.push(Series {
            name: request.name.clone(),
            merging: request.merging,
            parts,
        });
        SeriesId(self.plan.series.len() - 1)
    }

    pub fn finish(mut self) -> Result<Plan> {
        self.check_cgroups()?;
        let problems = self.resolver.table_problems();
        self.plan.notes.extend(
            problems
                .iter()
                .map(|problem| Note::new(NoteCode::TableProblem, format!("skipped {problem}"))),
        );
        let sees_all = |group: &&Group| {
            self.watched.is_none() && matches!(group.placement, Placement::Cpus(_))
        };
        if let Some(group) = self.plan.groups.iter().find(sees_all) {
            let pmu = self.plan.event(group.members[0]).pmu.base_name();
            self.plan.notes.push(Note::new(
                NoteCode::TableProblem,
                format!("{pmu} cannot tell tasks apart: its counts are those of the whole machine"),
            ));
        }
        Ok(self.plan)
    }

    fn check_cgroups(&self) -> Result<()> {
        let mut named = self
            .plan
            .groups
            .iter()
            .filter_map(|group| group.cgroup.as_deref())
            .peekable();
        if named.peek().is_none() && self.plan.each_cgroup.is_none() {
            return Ok(());
        }
        if self.watched.is_none() {
            return Err(Diagnostic::new("a cgroup is counted on CPUs, not on tasks")
                .hint("add -a or -C, without -p, -t or --per-thread"));
        }
        let cgroups = Cgroups::find(self.resolver.machine)?;
        named.try_for_each(|name| cgroups.require(name))?;
        self.plan
            .each_cgroup
            .as_ref()
            .map_or(Ok(()), |choice| choice.check(&cgroups))
    }
}

/// `event`, counted by `id`, as a part of a series.
pub(super) fn part(id: EventId, event: &Event) -> Part {
    let quantity = &event.quantity;
    Part {
        event: id,
        label: event.label.clone(),
        unit: quantity.unit.clone(),
        scale: quantity.scale,
        per_core: quantity.per_core,
    }
}
