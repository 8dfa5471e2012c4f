//! Every open group of a run, by place: opening them, losing and reopening them, and closing them.

use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::sync::Arc;

use super::cgroup_times::{Stopwatch, TimeCheck};
use super::cpu_dummies::CpuDummies;
use super::group::{GroupState, OpenGroup};
use super::opener::{OpenError, OpenTarget, Opened, Opener};
use super::refusal;
use super::task_clocks::{ClockSpec, TaskClockId, TaskClocks};
use crate::cpus::{Cpu, CpuSet};
use crate::diag::Diagnostic;
use crate::machine::PmuScope;
use crate::plan::{Group, Placement};
use crate::resolve::Event;
use crate::source::plain_read::HEADER_WORDS;
use crate::source::{RunContext, RunState, notes};
use crate::stream::{EventId, GapCause, Note, NoteCode, Slot, Tid};
use crate::sys::{PidArg, Start};

/// A counted cgroup's number. One that keeps its slots when it is created again keeps its number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CgroupNumber(pub usize);

/// What a group needs to know of its cgroup.
#[derive(Clone)]
pub(super) struct CgroupHandle {
    pub number: CgroupNumber,
    pub name: Arc<str>,
    /// The descriptor of its directory, or `None` if it is removed.
    pub directory: Option<RawFd>,
}

/// Which group is open where. Keys sort by CPU first, which is the order of reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GroupPlace {
    pub cpu: Option<Cpu>,
    pub cgroup: Option<CgroupNumber>,
    pub thread: Option<Tid>,
    /// An index into [`GroupSet::planned_groups`].
    pub planned: usize,
}

/// A group that is open but has no slots yet.
struct NewGroup {
    key: GroupPlace,
    group: Box<OpenGroup>,
    cgroup: Option<Arc<str>>,
    /// The positions of the members that the kernel refused.
    refused: Vec<usize>,
}

/// The open groups of a run. Dropping it closes them.
pub(super) struct GroupSet<'a> {
    context: RunContext<'a>,
    /// The plan's kernel groups. Their placements grow when CPUs come online.
    pub planned_groups: Vec<Group>,
    /// The groups that have slots. They are boxed, as the map's nodes are often half empty.
    pub open: BTreeMap<GroupPlace, Box<OpenGroup>>,
    pub opener: Opener<'a>,
    pub clocks: TaskClocks,
    /// It runs only if cgroups are counted.
    pub stopwatch: Stopwatch,
    first_cgroup_events: CpuDummies,
    has_checked_cgroup_clocks: bool,
    /// Room for the read of any one group.
    pub buffer: Vec<u64>,
    /// In the order of opening, which becomes that of the slots.
    without_slots: Vec<NewGroup>,
    /// The events that miss some of what they should count, wherever they are opened.
    lasting_gaps: BTreeMap<EventId, GapCause>,
    /// Some groups have been enabled or disabled while their clocks were not.
    pub was_switched_by_name: bool,
    /// How many threads and cgroups there are to count, for the message about descriptors.
    pub thread_count: usize,
    pub cgroup_count: usize,
}

impl<'a> GroupSet<'a> {
    pub fn new(context: RunContext<'a>, planned_groups: Vec<Group>) -> Self {
        let largest = planned_groups
            .iter()
            .map(|planned| planned.members.len())
            .max();
        Self {
            context,
            opener: Opener::new(context),
            buffer: vec![0; HEADER_WORDS + largest.unwrap_or(0)],
            planned_groups,
            open: BTreeMap::new(),
            clocks: TaskClocks::default(),
            stopwatch: Stopwatch::default(),
            first_cgroup_events: CpuDummies::default(),
            has_checked_cgroup_clocks: false,
            without_slots: Vec::new(),
            lasting_gaps: BTreeMap::new(),
            was_switched_by_name: false,
            thread_count: 0,
            cgroup_count: 0,
        }
    }

    /// The events of one of the `planned_groups`.
    pub fn events(&self, planned: usize) -> impl Iterator<Item = &'a Event> + Clone {
        let plan = self.context.plan;
        self.planned_groups[planned]
            .members
            .iter()
            .map(|&id| plan.event(id))
    }

    /// Opens every group that follows tasks on each of `threads`. Those that have ended are skipped.
    pub fn open_on_threads(&mut self, threads: &[Tid], start: Start) -> Result<(), OpenError> {
        self.thread_count = threads.len();

        for &thread in threads {
            for planned in 0..self.planned_groups.len() {
                for key in self.places_on_thread(planned, thread) {
                    self.open_on_thread(planned, thread, key.cpu, start)?;
                }
            }
        }
        Ok(())
    }

    /// Where one of the `planned_groups` is opened to count `thread`.
    pub fn places_on_thread(&self, planned: usize, thread: Tid) -> Vec<GroupPlace> {
        let place = |cpu| GroupPlace {
            cpu,
            cgroup: None,
            thread: Some(thread),
            planned,
        };
        match &self.planned_groups[planned].placement {
            Placement::Task => vec![place(None)],
            Placement::TaskOn(cpus) => cpus.iter().map(Some).map(place).collect(),
            Placement::Cpus(_) => Vec::new(),
        }
    }

    /// Opens a group on a thread that has started during the run.
    ///
    /// The group is kept even if this fails, as lost, so that its rows show what they lack.
    pub fn open_on_new_thread(
        &mut self,
        planned: usize,
        thread: Tid,
        start: Start,
    ) -> Result<(), OpenError> {
        let groups_per_thread = self.planned_groups.len().max(1);
        self.thread_count = self.open.len() / groups_per_thread + 1;

        let mut result = Ok(());
        for key in self.places_on_thread(planned, thread) {
            result = result.and(self.open_on_thread(planned, thread, key.cpu, start));

            if self.without_slots.last().is_none_or(|new| new.key != key) {
                let pid = PidArg::Thread(thread.in_kernel());
                let lost = GroupState::Lost(GapCause::TasksMissed);
                let group = OpenGroup::new(pid, None, lost, start != Start::Disabled);
                self.insert(key, group, None, Vec::new());
            }
        }
        result
    }

    fn open_on_thread(
        &mut self,
        planned: usize,
        thread: Tid,
        cpu: Option<Cpu>,
        start: Start,
    ) -> Result<(), OpenError> {
        let pid = PidArg::Thread(thread.in_kernel());
        let clock = self.open_clock(planned, thread, cpu, start)?;
        let Opened { groups, refused } = match self.opener.open(
            &self.planned_groups[planned],
            OpenTarget { pid, cpu, start },
        ) {
            Err(OpenError::Gone) => return Ok(()),
            opened => opened?,
        };

        let key = GroupPlace {
            cpu,
            cgroup: None,
            thread: Some(thread),
            planned,
        };
        let enabled = start != Start::Disabled;
        let mut group = OpenGroup::new(pid, clock, GroupState::Open(groups), enabled);
        if self.can_be_evicted(planned) {
            group.time_evicted = Some(0);
        }
        self.insert(key, group, None, refused);
        Ok(())
    }

    /// Opens a clock if the group counts `thread` on some CPUs only, or if it can be evicted.
    fn open_clock(
        &mut self,
        planned: usize,
        thread: Tid,
        cpu: Option<Cpu>,
        start: Start,
    ) -> Result<Option<TaskClockId>, OpenError> {
        let one_cpu = cpu.map(|cpu| [cpu].into_iter().collect());
        let cpus = one_cpu.or_else(|| self.cpus_of_core_type(planned));
        if cpus.is_none() && !self.can_be_evicted(planned) {
            return Ok(None);
        }

        let clock = ClockSpec {
            thread,
            cpus,
            inherit: self
                .opener
                .attr(self.planned_groups[planned].members[0])
                .inherit,
        };
        Ok(Some(self.clocks.open(self.context.kernel, clock, start)?))
    }

    fn cpus_of_core_type(&self, planned: usize) -> Option<CpuSet> {
        let core = self.events(planned).find(|event| event.pmu.is_core())?;
        if !self.context.machine.is_hybrid() {
            return None;
        }

        match core.pmu.scope() {
            Ok(PmuScope::Core(cpus)) => cpus.clone(),
            _ => None,
        }
    }

    /// Opens a group on all tasks of `cpu`, or on those of `cgroup` there.
    ///
    /// The group is kept even if this fails, as lost, so that its rows show what they lack.
    pub fn open_on_cpu(
        &mut self,
        planned: usize,
        cpu: Cpu,
        cgroup: Option<&CgroupHandle>,
        start: Start,
    ) -> Result<(), OpenError> {
        let key = GroupPlace {
            cpu: Some(cpu),
            cgroup: cgroup.map(|cgroup| cgroup.number),
            thread: None,
            planned,
        };
        let name = cgroup.map(|cgroup| cgroup.name.clone());
        let enabled = start != Start::Disabled;

        let pid = match cgroup.map(|cgroup| cgroup.directory) {
            None => PidArg::AllTasks,
            Some(Some(directory)) => PidArg::Cgroup(directory),
            Some(None) => {
                let group = OpenGroup::new(PidArg::Cgroup(-1), None, GroupState::Removed, enabled);
                self.insert(key, group, name, Vec::new());
                return Ok(());
            }
        };

        let cpu = Some(cpu);
        self.open_first_cgroup_event(pid, cpu);

        let lost = |cause| (GroupState::Lost(cause), Vec::new());
        let mut result = Ok(());
        let (state, refused) = match self.opener.open(
            &self.planned_groups[planned],
            OpenTarget { pid, cpu, start },
        ) {
            Ok(opened) => (GroupState::Open(opened.groups), opened.refused),
            Err(OpenError::Gone) => lost(GapCause::CpuOffline),
            Err(error) => {
                result = Err(error);
                lost(GapCause::OpenedLate)
            }
        };

        self.insert(
            key,
            OpenGroup::new(pid, None, state, enabled),
            name,
            refused,
        );
        result
    }

    /// Makes a `dummy` the first cgroup event of `cpu`, if `pid` is a cgroup. Any cgroup will do.
    ///
    /// Enabling the next one updates the running cgroup's clock before that event starts on it
    /// (`__perf_event_enable`). And from then on, every switch of cgroups starts and stops their clocks.
    fn open_first_cgroup_event(&mut self, pid: PidArg, cpu: Option<Cpu>) {
        // If this fails, so will the open that it precedes, which says why.
        if let (PidArg::Cgroup(_), Some(cpu)) = (pid, cpu) {
            self.first_cgroup_events.open(self.context.kernel, pid, cpu);
        }
    }

    /// Opens a group on a CPU or cgroup that has appeared, and returns the keys that got slots.
    pub fn open_during_run(
        &mut self,
        state: &mut RunState,
        planned: usize,
        cpu: Cpu,
        cgroup: Option<&CgroupHandle>,
    ) -> Vec<GroupPlace> {
        if let Err(error) = self.open_on_cpu(planned, cpu, cgroup, start_if(state.is_enabled)) {
            self.note_late_failure(state, error);
        }
        self.add_slots(state)
    }

    /// Opens a group on its first CPU and closes it, so that the opener learns of any refusal.
    pub fn try_open(&mut self, planned: usize, pid: PidArg) -> Result<(), OpenError> {
        let planned = &self.planned_groups[planned];
        let target = OpenTarget {
            pid,
            cpu: planned.placement.cpus().and_then(CpuSet::first),
            start: Start::Disabled,
        };

        for group in self.opener.open(planned, target)?.groups {
            group.close(self.context.kernel);
        }
        Ok(())
    }

    fn insert(
        &mut self,
        key: GroupPlace,
        group: OpenGroup,
        cgroup: Option<Arc<str>>,
        refused: Vec<usize>,
    ) {
        self.without_slots.push(NewGroup {
            key,
            group: Box::new(group),
            cgroup,
            refused,
        });
    }

    /// Gives slots to the groups that were opened since the last call, and returns their keys.
    pub fn add_slots(&mut self, state: &mut RunState) -> Vec<GroupPlace> {
        let mut added = std::mem::take(&mut self.without_slots);

        for new in &mut added {
            let time_check = self.time_check(new.key);
            let group = &mut new.group;
            for (position, &event) in self.planned_groups[new.key.planned]
                .members
                .iter()
                .enumerate()
            {
                let slot = state.add_slot(Slot {
                    event,
                    cpu: new.key.cpu,
                    thread: new.key.thread,
                    cgroup: new.cgroup.clone(),
                    supported: !new.refused.contains(&position),
                });
                group.push_slot(
                    slot,
                    self.context.plan.event(event).quantity.gauge,
                    time_check,
                );
                if let Some(&cause) = self.lasting_gaps.get(&event) {
                    group.set_lasting_gap(position, cause);
                }
            }
        }

        let keys = added.iter().map(|new| new.key).collect();
        let entries = added.into_iter().map(|new| (new.key, new.group));
        if self.open.is_empty() {
            // Building a map at once spares it a search for each of thousands of threads.
            self.open = entries.collect();
        } else {
            self.open.extend(entries);
        }
        keys
    }

    /// Follows every enabling. After the first, it checks the clocks of the cgroups.
    pub fn check_cgroup_clocks(&mut self) {
        let is_first = !std::mem::replace(&mut self.has_checked_cgroup_clocks, true);
        if !is_first || self.cgroup_count == 0 {
            return;
        }

        for group in self.open.values_mut() {
            group.check_cgroup_clock(&mut self.stopwatch, self.context.kernel, &mut self.buffer);
        }
    }

    fn time_check(&self, key: GroupPlace) -> TimeCheck {
        if key.cgroup.is_none() {
            return TimeCheck::Unneeded;
        }

        let is_software = self.events(key.planned).all(Event::is_software);
        let planned = &self.planned_groups[key.planned];
        let is_pinned = self.opener.attr(planned.members[0]).pinned && !planned.weak;
        if is_software || is_pinned {
            TimeCheck::NeverWaits
        } else {
            TimeCheck::MayWait
        }
    }

    /// Marks every slot of `event`, also those that are added later, in every window.
    pub fn set_lasting_gap(&mut self, event: EventId, cause: GapCause) {
        self.lasting_gaps.insert(event, cause);
        for (key, group) in &mut self.open {
            let members = &self.planned_groups[key.planned].members;
            if let Some(position) = members.iter().position(|&member| member == event) {
                group.set_lasting_gap(position, cause);
            }
        }
    }

    /// Whether one of the `planned_groups` is pinned and needs hardware counters, which it can lose.
    fn can_be_evicted(&self, planned: usize) -> bool {
        let (plan, planned) = (self.context.plan, &self.planned_groups[planned]);
        plan.event(planned.members[0]).attr.pinned && !plan.hardware_events(planned).is_empty()
    }

    /// Reads a group one last time, closes it, and leaves it in the state `next`.
    pub fn close(&mut self, state: &mut RunState, key: GroupPlace, next: GroupState) {
        if let Some(group) = self.open.get_mut(&key) {
            group.read(self.context.kernel, &mut self.buffer);
            group.correct_times(state, &mut self.stopwatch, self.context.kernel);
            group.write_totals(state, None);
            group.replace_state(self.context.kernel, next);
        }
    }

    /// Closes a group that the kernel stopped when its CPU went offline.
    pub fn lose(&mut self, state: &mut RunState, key: GroupPlace) {
        self.close(state, key, GroupState::Lost(GapCause::CpuOffline));
        self.open[&key].add_gap(state, GapCause::CpuOffline);
        if let Some(cpu) = key.cpu {
            self.first_cgroup_events.close_on(self.context.kernel, cpu);
            state.note(notes::cpu_went_offline(cpu));
        }
    }

    /// Opens a closed group again on `pid`, and marks the time that it missed with `cause`.
    ///
    /// If that fails, the group is lost until the next try.
    pub fn reopen(&mut self, state: &mut RunState, key: GroupPlace, pid: PidArg, cause: GapCause) {
        self.open_first_cgroup_event(pid, key.cpu);

        let Some(group) = self.open.get_mut(&key) else {
            return;
        };
        let target = OpenTarget {
            pid,
            cpu: key.cpu,
            start: start_if(group.is_enabled()),
        };

        let (next, error) = match self.opener.open(&self.planned_groups[key.planned], target) {
            Ok(opened) if !opened.groups.is_empty() => (GroupState::Open(opened.groups), None),
            Ok(_) | Err(OpenError::Gone) => (GroupState::Lost(cause), None),
            Err(error) => (GroupState::Lost(cause), Some(error)),
        };
        group.pid = pid;
        group.replace_state(self.context.kernel, next);
        group.add_gap(state, cause);

        if let Some(error) = error {
            self.note_late_failure(state, error);
        }
    }

    /// Ends the slots of a closed group for good.
    pub fn retire(&mut self, state: &mut RunState, key: GroupPlace) {
        if let Some(group) = self.open.remove(&key) {
            for slot in group.slots() {
                state.table.retire(slot);
            }
        }
    }

    /// Closes and forgets every group, without a last read.
    pub fn close_all(&mut self) {
        let kernel = self.context.kernel;
        let open = std::mem::take(&mut self.open).into_values();
        for mut group in open.chain(self.without_slots.drain(..).map(|new| new.group)) {
            group.replace_state(kernel, GroupState::Removed);
        }
        self.clocks.close(kernel);
        self.first_cgroup_events.close(kernel);
    }

    /// Says why a CPU or cgroup that has appeared is not counted.
    pub fn note_late_failure(&self, state: &mut RunState, error: OpenError) {
        let error = self.explain(error);
        let text = error.context("a new CPU or cgroup is not counted");
        state.note(Note::new(NoteCode::LateOpenFailed, text));
    }

    pub fn explain(&self, error: OpenError) -> Diagnostic {
        match error {
            OpenError::Fatal(error) => error,
            OpenError::Gone => Diagnostic::new("what was to be counted has gone"),
            OpenError::OutOfDescriptors => refusal::out_of_descriptors(
                self.descriptors_needed(),
                self.context.kernel.descriptor_limit(),
            ),
        }
    }

    fn descriptors_needed(&self) -> usize {
        let RunContext { plan, machine, .. } = self.context;

        let mut needed = self.cgroup_count;
        for planned in &self.planned_groups {
            let copies = match &planned.placement {
                Placement::Task => self.thread_count,
                Placement::TaskOn(cpus) => self.thread_count * (cpus.len() + 1),
                Placement::Cpus(cpus) if plan.is_in_each_cgroup(planned) => {
                    self.cgroup_count * cpus.len()
                }
                Placement::Cpus(cpus) => cpus.len(),
            };
            needed += planned.members.len() * copies;
        }
        if machine.is_hybrid() {
            // A task clock for each core type.
            needed += self.thread_count * machine.online().map_or(0, CpuSet::len);
        }
        needed
    }
}

impl Drop for GroupSet<'_> {
    fn drop(&mut self) {
        self.close_all();
    }
}

fn start_if(enabled: bool) -> Start {
    if enabled { Start::Now } else { Start::Disabled }
}
