//! Follows CPUs that go offline, come back, or come online for the first time during a run.
//!
//! The kernel stops the counters of a CPU that goes offline (`perf_event_exit_cpu_context`) and does
//! not start them again. They can still be read, so a CPU that is already back shows only in a
//! `time_enabled` that stands still.

use std::collections::BTreeMap;

use super::cpu_dummies::CpuDummies;
use super::group_set::{GroupPlace, GroupSet};
use crate::cpus::{Cpu, CpuSet};
use crate::diag::Result;
use crate::machine::{HotplugWatch, Pmu};
use crate::plan::Placement;
use crate::resolve::Event;
use crate::source::{RunContext, RunState, notes};
use crate::stream::GapCause;
use crate::sys::{CounterFd, Kernel, PidArg};

/// The state of CPU hotplug, for a run that counts on whole CPUs.
pub(super) struct CpuHotplug<'a> {
    context: RunContext<'a>,
    watch: HotplugWatch,
    /// The target's CPUs that were online when the run was planned.
    initial_cpus: CpuSet,
    /// Those, and the target's CPUs that have come online since.
    known_cpus: CpuSet,
    /// The first check is made whatever the watch says, because the plan is older than the watch.
    has_checked: bool,
    /// `dummy` events that are always enabled. The time of a group that is disabled or in a cgroup
    /// stands still anyway, so its CPU needs one of these.
    sentinels: CpuDummies,
    /// Whether groups may be disabled during the run.
    may_pause: bool,
}

impl<'a> CpuHotplug<'a> {
    pub fn new(context: RunContext<'a>, may_pause: bool) -> Result<Self> {
        let initial_cpus = context
            .plan
            .target
            .cpus(context.machine)?
            .unwrap_or_default();
        Ok(Self {
            context,
            watch: HotplugWatch::new(context.machine),
            known_cpus: initial_cpus.clone(),
            initial_cpus,
            has_checked: false,
            sentinels: CpuDummies::default(),
            may_pause,
        })
    }

    /// Opens a sentinel on each CPU that needs one and has none.
    pub fn open_sentinels(&mut self, groups: &GroupSet) {
        for key in groups.open.keys() {
            if (key.cgroup.is_some() || self.may_pause)
                && let Some(cpu) = cpu_that_stops(groups, key)
            {
                self.sentinels
                    .open(self.context.kernel, PidArg::AllTasks, cpu);
            }
        }
    }

    /// Closes the groups that the kernel has stopped, and reopens those whose CPU is online.
    ///
    /// Returns each planned group that must now be opened on a further CPU. Unless a CPU has changed,
    /// this costs one system call. With `retry`, lost groups get another try even then.
    pub fn check(
        &mut self,
        groups: &mut GroupSet,
        state: &mut RunState,
        retry: bool,
    ) -> Result<Vec<(usize, Cpu)>> {
        let has_changed = self.watch.has_changed();
        let is_first_check = !std::mem::replace(&mut self.has_checked, true);
        let has_work = has_changed
            || is_first_check
            || (retry && groups.open.values().any(|group| group.is_lost()));
        if !has_work {
            return Ok(Vec::new());
        }

        // A suspend takes CPUs offline without a uevent, so a lost group on an online CPU is a
        // reason to look at the others too.
        let online = self.context.machine.online_now()?;
        if has_changed || !lost_groups_on(groups, &online).is_empty() {
            for key in self.stopped_groups(groups, &online) {
                groups.lose(state, key);
            }
        }
        for (key, cause) in lost_groups_on(groups, &online) {
            groups.reopen(state, key, groups.open[&key].pid, cause);
        }

        let mut additions = Vec::new();
        for cpu in online.difference(&self.known_cpus).iter() {
            if self.context.targets_cpu(cpu) {
                state.note(notes::cpus_came_online());
                self.add_cpu(groups, cpu, &mut additions);
            }
        }
        self.add_uncore_domains(groups, &mut additions);
        self.open_sentinels(groups);
        Ok(additions)
    }

    /// The open groups that the kernel has stopped. One counter is checked for each CPU.
    fn stopped_groups(&mut self, groups: &mut GroupSet, online: &CpuSet) -> Vec<GroupPlace> {
        let kernel = self.context.kernel;
        let mut buffer = std::mem::take(&mut groups.buffer);

        let mut was_offline = BTreeMap::new();
        for (cpu, sentinel) in self.sentinels.iter() {
            let is_stopped = stands_still(kernel, sentinel, &mut buffer) == Some(true);
            was_offline.insert(cpu, is_stopped);
        }
        for (&cpu, &is_stopped) in &was_offline {
            if is_stopped {
                self.sentinels.close_on(kernel, cpu);
            }
        }

        let mut stopped = Vec::new();
        for (key, group) in &groups.open {
            let Some(leader) = group.leader() else {
                continue;
            };
            let cpu = cpu_that_stops(groups, key);

            let is_stopped = match cpu {
                Some(cpu) if !online.contains(cpu) => Some(true),
                Some(cpu) if was_offline.contains_key(&cpu) => Some(was_offline[&cpu]),
                _ if group.follows_wall_clock() => stands_still(kernel, &leader.fd, &mut buffer),
                _ => None,
            };
            if let (Some(cpu), Some(is_stopped)) = (cpu, is_stopped) {
                was_offline.insert(cpu, is_stopped);
            }
            if is_stopped == Some(true) {
                stopped.push(*key);
            }
        }

        groups.buffer = buffer;
        stopped
    }

    fn add_cpu(&mut self, groups: &mut GroupSet, cpu: Cpu, additions: &mut Vec<(usize, Cpu)>) {
        self.known_cpus = self.known_cpus.iter().chain([cpu]).collect();

        for planned in 0..groups.planned_groups.len() {
            let counts_there = groups
                .events(planned)
                .all(|event| counts_on_new_cpu(event, cpu));
            if counts_there && extend_placement(groups, planned, cpu) {
                additions.push((planned, cpu));
            }
        }
    }

    /// An uncore PMU's `cpumask` grows when the first CPU of a socket, a cache or a core comes
    /// online (`uncore_event_cpu_online`). That can be a moment after the CPU itself is listed.
    fn add_uncore_domains(&self, groups: &mut GroupSet, additions: &mut Vec<(usize, Cpu)>) {
        if self.known_cpus == self.initial_cpus {
            return;
        }

        for planned in 0..groups.planned_groups.len() {
            let Some(event) = groups.events(planned).find(|event| event.pmu.is_uncore()) else {
                continue;
            };
            if groups.events(planned).any(|event| event.cpus.is_some()) {
                continue;
            }

            while let Some(counted) = groups.planned_groups[planned].placement.cpus()
                && let Some(cpu) = self.uncounted_domain(&event.pmu, counted)
                && extend_placement(groups, planned, cpu)
            {
                additions.push((planned, cpu));
            }
        }
    }

    /// A CPU in the `cpumask` of `pmu` that stands for a new domain. One that has merely taken over
    /// from a CPU that went offline must not be counted as well.
    fn uncounted_domain(&self, pmu: &Pmu, counted: &CpuSet) -> Option<Cpu> {
        let mask = pmu.cpu_list("cpumask").ok()??;
        if mask.len() <= counted.len() {
            return None;
        }

        let topology = self.context.machine.topology();
        let is_new = |domain: CpuSet| {
            let overlaps = |cpus: &CpuSet| !domain.intersection(cpus).is_empty();
            overlaps(&self.known_cpus) && !overlaps(&self.initial_cpus) && !overlaps(counted)
        };
        mask.difference(counted)
            .iter()
            .find(|&cpu| topology.domain(pmu, &mask, cpu).is_ok_and(is_new))
    }
}

impl Drop for CpuHotplug<'_> {
    fn drop(&mut self) {
        self.sentinels.close(self.context.kernel);
    }
}

/// The CPU whose going offline stops a group. An uncore driver moves its events to another CPU by
/// itself (`perf_pmu_migrate_context`), and a task's events move with the task.
fn cpu_that_stops(groups: &GroupSet, key: &GroupPlace) -> Option<Cpu> {
    let leader = groups.events(key.planned).next()?;
    if key.thread.is_some() || leader.pmu.is_uncore() {
        return None;
    }
    key.cpu
}

/// The lost groups on any of `cpus`, each with the reason why it is lost.
fn lost_groups_on(groups: &GroupSet, cpus: &CpuSet) -> Vec<(GroupPlace, GapCause)> {
    let open = groups.open.iter();
    open.filter(|(key, _)| key.cpu.is_some_and(|cpu| cpus.contains(cpu)))
        .filter_map(|(key, group)| Some((*key, group.cause_of_loss()?)))
        .collect()
}

/// Whether two reads show the same `time_enabled`, or `None` if the counter cannot be read.
fn stands_still(kernel: &dyn Kernel, counter: &CounterFd, buffer: &mut [u64]) -> Option<bool> {
    let mut time_enabled = || {
        let filled = kernel.read(counter, buffer).ok()?;
        (filled > 0).then(|| buffer[1])
    };
    Some(time_enabled()? == time_enabled()?)
}

/// Adds `cpu` to the CPUs of a planned group, and returns whether it is on whole CPUs.
fn extend_placement(groups: &mut GroupSet, planned: usize, cpu: Cpu) -> bool {
    let Placement::Cpus(cpus) = &mut groups.planned_groups[planned].placement else {
        return false;
    };
    *cpus = cpus.iter().chain([cpu]).collect();
    true
}

/// A `cpu=` term can name only CPUs that were online before. A core type's `cpus` file grows as its
/// CPUs come online.
fn counts_on_new_cpu(event: &Event, cpu: Cpu) -> bool {
    if event.cpus.is_some() || event.pmu.is_uncore() {
        return false;
    }

    match event.pmu.cpu_list("cpus") {
        Ok(Some(cpus_of_core_type)) => cpus_of_core_type.contains(cpu),
        Ok(None) | Err(_) => true,
    }
}
