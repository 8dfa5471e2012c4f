//! The source of perf events: everything that is counted through perf_event_open(2).
//!
//! A [`GroupSet`] holds each group of the plan in each of its places. [`CpuHotplug`] and
//! [`CgroupSet`] change that set as CPUs and cgroups come and go.

mod accumulator;
mod attach;
mod cgroup_times;
mod cgroups;
mod cpu_dummies;
mod fallback;
mod group;
mod group_set;
mod hotplug;
mod kernel_group;
mod opener;
pub mod permission;
mod read;
pub mod refusal;
mod rusage;
mod task_clocks;
mod task_counters;
mod trial;
mod warnings;

use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::time::Duration;

use attach::AttachOptions;
use cgroups::CgroupSet;
use group_set::{CgroupHandle, GroupSet};
use hotplug::CpuHotplug;
use opener::{OpenError, Opener};
use rusage::RusageEvents;
use task_counters::TaskCounters;
pub use trial::TrialOpens;

use super::state::RunState;
use super::ticker::Ticker;
use super::{
    EnableRequest, OpenRequest, PlainRead, ReadReason, ReadRequest, RunContext, RunStart, Setup,
    Source, Task, TaskEvent,
};
use crate::diag::Result;
use crate::plan::{Placement, Plan, Target};
use crate::stream::{GapCause, Note, NoteCode, Tid};
use crate::sys::Start;

/// The periodic check for CPUs that came or went is made at most and at least this often.
const MIN_CHECK_PERIOD: Duration = Duration::from_millis(200);
const MAX_CHECK_PERIOD: Duration = Duration::from_secs(1);
/// A read that ends a window checks the CPUs first, unless one has done so this recently.
const MIN_CHECK_SPACING: Duration = Duration::from_millis(40);

/// The open perf events of a run.
pub(super) struct PerfSource<'a> {
    context: RunContext<'a>,
    groups: GroupSet<'a>,
    /// Only if anything is counted on whole CPUs.
    hotplug: Option<CpuHotplug<'a>>,
    cgroups: Option<CgroupSet<'a>>,
    /// Only if each thread has counters of its own.
    task_counters: Option<TaskCounters<'a>>,
    /// The command, if it is what is counted.
    command: Option<Tid>,
    periodic_check: Option<Ticker>,
    last_cpu_check: Duration,
    rotation_cycle: Option<Duration>,
    may_move: bool,
    rusage_events: RusageEvents,
    /// The run was read at its end, as it is unless `--interval-count` ended it.
    was_read_at_end: bool,
}

impl<'a> PerfSource<'a> {
    /// Opens the plan's perf events. `followed` has the tasks that are followed, if any are.
    pub fn open(
        context: RunContext<'a>,
        setup: &Setup,
        request: OpenRequest,
        followed: Option<&[Task]>,
        state: &mut RunState,
    ) -> Result<Self> {
        let planned_groups = context.plan.kernel_groups(!setup.switchable);
        let mut placements = planned_groups.iter().map(|planned| &planned.placement);
        let is_on_cpus = placements.any(|placement| matches!(placement, Placement::Cpus(_)));
        let may_pause = setup.switchable || !state.is_enabled;

        let mut source = Self {
            context,
            hotplug: is_on_cpus
                .then(|| CpuHotplug::new(context, may_pause))
                .transpose()?,
            cgroups: CgroupSet::new(context, &planned_groups)?,
            task_counters: setup.per_thread.then(|| TaskCounters {
                kernel: context.kernel,
                is_enabled: vec![state.is_enabled; planned_groups.len()],
            }),
            groups: GroupSet::new(context, planned_groups),
            command: request.counted_command(&context.plan.target),
            periodic_check: None,
            last_cpu_check: Duration::ZERO,
            rotation_cycle: None,
            may_move: setup.may_move,
            rusage_events: RusageEvents::default(),
            was_read_at_end: false,
        };
        let attach = AttachOptions {
            followed: if setup.per_thread { followed } else { None },
            with_children: setup.children,
        };
        source
            .open_groups(request.command, attach, state)
            .map_err(|error| source.groups.explain(error))?;
        source.groups.add_slots(state);
        if let Some(hotplug) = &mut source.hotplug {
            hotplug.open_sentinels(&source.groups);
        }

        let opener = &source.groups.opener;
        if request.is_one_window {
            source.rusage_events = RusageEvents::choose(context.plan, opener, setup.command_usage);
        }
        warnings::explain_refusals(context, opener, state)?;
        warnings::rename_user_mode_rows(context, opener, &source.rusage_events, state);
        warnings::flag_kernel_only_events(context, opener, &source.rusage_events, state);
        warnings::note_excluded_guests(context, opener, state);
        warnings::mark_partly_inlined_functions(context, &mut source.groups, state);
        source.rotation_cycle = rotation_cycle(context.plan, &source.groups.opener);
        Ok(source)
    }

    fn open_groups(
        &mut self,
        command: Option<Tid>,
        options: AttachOptions,
        state: &mut RunState,
    ) -> Result<(), OpenError> {
        match (&self.context.plan.target, command) {
            (Target::Command, Some(command)) if state.is_enabled => {
                self.groups.open_on_threads(&[command], Start::OnExec)?;
            }
            (Target::Command, Some(command)) => {
                self.groups.open_on_threads(&[command], Start::Disabled)?;
            }
            _ => attach::attach(self.context, options, &mut self.groups, state)?,
        }

        if let Some(cgroups) = &mut self.cgroups {
            cgroups.open_existing(&mut self.groups)?;
        }
        for planned in 0..self.groups.planned_groups.len() {
            let Placement::Cpus(cpus) = self.groups.planned_groups[planned].placement.clone()
            else {
                continue;
            };
            for cgroup in self.cgroups_of(planned) {
                for cpu in cpus.iter() {
                    self.groups
                        .open_on_cpu(planned, cpu, cgroup.as_ref(), Start::Disabled)?;
                }
            }
        }
        Ok(())
    }

    /// The cgroups in which a planned group is opened on each of its CPUs. `None` stands for all tasks.
    fn cgroups_of(&self, planned: usize) -> Vec<Option<CgroupHandle>> {
        let planned = &self.groups.planned_groups[planned];
        match self
            .cgroups
            .as_ref()
            .and_then(|set| set.cgroups_of(planned))
        {
            Some(cgroups) => cgroups.into_iter().map(Some).collect(),
            None => vec![None],
        }
    }

    /// Follows CPUs that came or went. With `retry`, every lost group gets another try.
    fn check_cpus(&mut self, state: &mut RunState, retry: bool) {
        let Some(hotplug) = &mut self.hotplug else {
            return;
        };
        let additions = match hotplug.check(&mut self.groups, state, retry) {
            Ok(additions) if additions.is_empty() => return,
            Ok(additions) => additions,
            Err(error) => return self.groups.note_late_failure(state, error.into()),
        };

        for (planned, cpu) in additions {
            for cgroup in self.cgroups_of(planned) {
                for key in self
                    .groups
                    .open_during_run(state, planned, cpu, cgroup.as_ref())
                {
                    self.groups.open[&key].add_gap(state, GapCause::OpenedLate);
                }
            }
        }
        if let Some(hotplug) = &mut self.hotplug {
            hotplug.open_sentinels(&self.groups);
        }
    }

    fn check_everything(&mut self, state: &mut RunState) {
        self.check_cpus(state, true);
        if let Some(cgroups) = &mut self.cgroups {
            cgroups.check_unreported(&mut self.groups, state);
        }
    }

    fn run_stopwatch(&mut self, is_running: bool) {
        if self.cgroups.is_some() {
            self.groups
                .stopwatch
                .set_running(self.context.kernel, is_running);
        }
    }

    /// By planned group, whether it has an event called `name`. Without a name, all have.
    fn groups_with_event(&self, name: Option<&str>) -> Vec<bool> {
        let events = &self.context.plan.events;
        let planned_groups = self.groups.planned_groups.iter();
        planned_groups
            .map(|planned| {
                let mut members = planned.members.iter().map(|event| &events[event.0]);
                name.is_none_or(|name| {
                    members.any(|member| member.name == name || member.event.label == name)
                })
            })
            .collect()
    }
}

impl Source for PerfSource<'_> {
    fn start(&mut self, state: &mut RunState) {
        if !state.is_enabled {
            return;
        }

        // Counters on running tasks have been counting while the others were opened.
        let needs_reset = self.context.plan.target != Target::Command && self.has_enabled_events();
        self.run_stopwatch(true);
        let kernel = self.context.kernel;
        let groups = &mut self.groups;
        if needs_reset {
            for group in groups.open.values_mut() {
                group.reset(kernel, &mut groups.buffer);
            }
            groups.clocks.reset(kernel);
        }
        for group in groups.open.values_mut() {
            group.set_enabled(kernel, true);
            group.begin_window();
        }
        groups.check_cgroup_clocks();
    }

    fn set_timers(&mut self, start: &RunStart) {
        self.last_cpu_check = start.now;
        if self.hotplug.is_some() {
            self.periodic_check = Some(Ticker::new(start.origin, check_period(start.interval)));
        }
    }

    fn descriptors(&self, descriptors: &mut Vec<RawFd>) {
        descriptors.extend(self.cgroups.as_ref().and_then(CgroupSet::descriptor));
    }

    fn on_readable(&mut self, state: &mut RunState, descriptor: RawFd) {
        if let Some(cgroups) = &mut self.cgroups
            && cgroups.descriptor() == Some(descriptor)
        {
            cgroups.follow_changes(&mut self.groups, state);
        }
    }

    fn on_task(&mut self, state: &mut RunState, task: Task, event: TaskEvent) {
        if let Some(counters) = &self.task_counters {
            counters.on_task(&mut self.groups, state, task, event);
        }

        let stops = match event {
            TaskEvent::Stopped(count) => count,
            // An inherited counter has also seen the stop at the birth.
            TaskEvent::Started { is_late: false } if self.task_counters.is_none() => 1,
            _ => return,
        };
        let root = match self.task_counters {
            None => self.command,
            Some(_) => None,
        };
        task_counters::discount_stops(&mut self.groups, task.thread, root, stops);
        self.rusage_events.discount_stops(stops);
    }

    fn deadline(&self) -> Option<Duration> {
        self.periodic_check.as_ref().map(Ticker::deadline)
    }

    fn on_time(&mut self, state: &mut RunState, now: Duration) {
        if let Some(ticker) = &mut self.periodic_check
            && ticker.take_due(now)
        {
            self.check_everything(state);
        }
    }

    /// A group is enabled or disabled with any of its members.
    fn set_enabled(&mut self, state: &mut RunState, request: &EnableRequest) -> bool {
        let kernel = self.context.kernel;
        let is_chosen = self.groups_with_event(request.event);
        self.groups.was_switched_by_name |= request.event.is_some();
        if let Some(counters) = &mut self.task_counters {
            for (is_enabled, &is_chosen) in counters.is_enabled.iter_mut().zip(&is_chosen) {
                if is_chosen {
                    *is_enabled = request.enabled;
                }
            }
        }

        if request.enabled && is_chosen.contains(&true) {
            self.run_stopwatch(true);
        }
        // The clocks stop first and start last, so that they never show more time than a counter.
        if !request.enabled && request.event.is_none() {
            self.groups.clocks.set_enabled(kernel, false);
        }
        for (key, group) in &mut self.groups.open {
            if is_chosen[key.planned] {
                group.set_enabled(kernel, request.enabled);
            }
        }
        if request.enabled {
            self.groups.clocks.set_enabled(kernel, true);
            self.groups.check_cgroup_clocks();
        } else {
            if request.event.is_none() || !self.has_enabled_events() {
                self.run_stopwatch(false);
            }
            // Later, a CPU that left while counting was enabled would look like one that left since.
            self.check_cpus(state, false);
        }

        let has_event = is_chosen.contains(&true);
        if has_event && is_chosen.contains(&false) && !self.context.plan.metrics.is_empty() {
            state.note(Note::new(
                NoteCode::SwitchedByName,
                "events were switched by name, so a metric may mix counts of different spans of time",
            ));
        }
        has_event
    }

    fn has_enabled_events(&self) -> bool {
        self.groups.open.values().any(|group| group.is_enabled())
    }

    /// A CPU that came or went must mark the window that now ends, and not the next.
    fn prepare_read(&mut self, state: &mut RunState, reason: ReadReason, now: Duration) {
        let is_due = match reason {
            // `finish` checks after the last read, which keeps the check out of the counts.
            ReadReason::Slice | ReadReason::End => false,
            ReadReason::LastTick => true,
            ReadReason::Tick | ReadReason::RegionBegin | ReadReason::RegionEnd => {
                now >= self.last_cpu_check + MIN_CHECK_SPACING
            }
        };

        if is_due {
            self.last_cpu_check = now;
            self.check_cpus(state, false);
        }
    }

    fn read(&mut self, state: &mut RunState, request: &ReadRequest) {
        let groups = &mut self.groups;
        read::read_all(self.context, groups, state, request, self.may_move);
        self.was_read_at_end = request.reason == ReadReason::End;
    }

    fn plain_reads(&self, reads: &mut Vec<PlainRead>) {
        for group in self.groups.open.values() {
            group.plain_reads(reads);
        }
    }

    /// Groups that have all been running since they were enabled fit the counters together.
    fn rotation_cycle(&self, state: &RunState) -> Option<Duration> {
        let cycle = self.rotation_cycle?;

        let mut has_begun = false;
        for slot in self.groups.open.values().flat_map(|group| group.slots()) {
            let reading = &state.table.snapshot().readings[slot.0];
            if reading.running < reading.enabled {
                return Some(cycle);
            }
            has_begun |= reading.enabled > 0;
        }
        (!has_begun).then_some(cycle)
    }

    fn finish(&mut self, state: &mut RunState) {
        if self.was_read_at_end {
            if let Some(cgroups) = &mut self.cgroups {
                cgroups.follow_changes(&mut self.groups, state);
            }
            self.check_everything(state);
            self.rusage_events.write(self.context.plan, state);
        }

        warnings::note_unscheduled_events(self.context, state);
    }
}

/// A whole number of intervals, if they are short, so that the check needs no wake-up of its own.
fn check_period(interval: Option<Duration>) -> Duration {
    match interval {
        Some(interval) if interval <= MAX_CHECK_PERIOD => {
            interval * MIN_CHECK_PERIOD.as_nanos().div_ceil(interval.as_nanos()) as u32
        }
        _ => MAX_CHECK_PERIOD,
    }
}

/// The time in which every group gets a turn, if any PMU has more than one. `perf_rotate_context`
/// moves one group to the back of the queue in each `perf_event_mux_interval_ms`.
fn rotation_cycle(plan: &Plan, opener: &Opener) -> Option<Duration> {
    let mut turns_by_pmu = BTreeMap::new();
    for group in &plan.groups {
        let mut events = plan.hardware_events(group);
        events.retain(|&event| opener.has_opened(event));
        let Some(&first) = events.first() else {
            continue;
        };

        let pmu = &plan.event(first).pmu;
        let (_, turns) = turns_by_pmu.entry(&pmu.name).or_insert((pmu, 0));
        *turns += if opener.was_split(group) {
            events.len() as u32
        } else {
            1
        };
    }

    let multiplexed = turns_by_pmu.into_values().filter(|&(_, turns)| turns > 1);
    multiplexed
        .map(|(pmu, turns)| pmu.rotation_period() * turns)
        .max()
}
