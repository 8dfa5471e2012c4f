//! CPUs that go offline, come back, or come for the first time during a run.
//!
//! The kernel stops the counters of a CPU that goes offline, and does not start them again. They
//! still read, so a CPU that is back already shows only in an enabled time that stands still.

use std::collections::BTreeMap;

use super::Counters;
use super::opener::OpenError;
use super::places::Where;
use super::post::{GroupState, OpenGroup};
use crate::cpus::{Cpu, CpuSet};
use crate::machine::Pmu;
use crate::plan::{Placement, Target};
use crate::resolve::{Event, Generic};
use crate::stream::{Note, NoteCode};
use crate::sys::{CounterFd, OpenArgs, Start};

const LATE_CPUS: &str =
    "CPUs came online since the start; what they did before they were noticed is missing";

impl Counters<'_> {
    /// A shared PMU moves its counters to another CPU by itself, so they are tied to none.
    fn tied_cpu(&self, post: &OpenGroup) -> Option<Cpu> {
        let is_shared = self
            .plan
            .event(self.bundles[post.bundle].events[0])
            .pmu
            .is_uncore();
        post.cpu.filter(|_| post.thread.is_none() && !is_shared)
    }

    /// The time of a counter that is off, or in a cgroup, stands still anyway. So their CPUs each get
    /// one that always runs.
    pub(super) fn post_sentinels(&mut self) {
        for post in self
            .posts
            .iter()
            .filter(|post| post.cgroup.is_some() || self.may_pause)
        {
            let Some(cpu) = self
                .tied_cpu(post)
                .filter(|cpu| !self.sentinels.contains_key(cpu))
            else {
                continue;
            };
            let opening = OpenArgs {
                start: Start::Now,
                ..OpenArgs::trial(Generic::DUMMY.attr().user_only(), Some(cpu))
            };
            self.sentinels
                .extend(self.kernel.open(&opening).map(|counter| (cpu, counter)));
        }
    }

    /// `None` if it cannot be read, as when it is pinned and has lost its place.
    fn stands_still(
        kernel: &dyn crate::sys::Kernel,
        words: &mut [u64],
        counter: &CounterFd,
    ) -> Option<bool> {
        let mut enabled = || {
            let filled = kernel.read(counter, words).ok()?;
            (filled > 0).then(|| words[1])
        };
        Some(enabled()? == enabled()?)
    }

    fn post_stands_still(&mut self, index: usize) -> Option<bool> {
        let post = &self.posts[index];
        let on_wall_clock = post.on && post.thread.is_none() && post.cgroup.is_none();
        let leader = &post.groups.first().filter(|_| on_wall_clock)?.members[0].counter;
        Self::stands_still(self.kernel, &mut self.words, leader)
    }

    /// The open posts that the kernel has stopped. One counter speaks for all that are tied to its CPU.
    fn stopped_posts(&mut self, online: &CpuSet) -> Vec<usize> {
        let mut was_away = BTreeMap::new();
        for (cpu, sentinel) in std::mem::take(&mut self.sentinels) {
            let is_stopped =
                Self::stands_still(self.kernel, &mut self.words, &sentinel) == Some(true);
            was_away.insert(cpu, is_stopped);
            match is_stopped {
                true => self.kernel.close(sentinel),
                false => _ = self.sentinels.insert(cpu, sentinel),
            }
        }
        let posts = self.posts.len();
        let mut is_stopped = |index: usize| match self.tied_cpu(&self.posts[index]) {
            _ if self.posts[index].groups.is_empty() => false,
            Some(cpu) if !online.contains(cpu) => true,
            Some(cpu) => {
                let verdict = was_away
                    .get(&cpu)
                    .copied()
                    .or_else(|| self.post_stands_still(index));
                was_away.extend(verdict.map(|verdict| (cpu, verdict)));
                verdict == Some(true)
            }
            None => self.post_stands_still(index) == Some(true),
        };
        (0..posts).filter(|&index| is_stopped(index)).collect()
    }

    /// With `retry`, lost posts get another try even if there is no news of any CPU.
    pub(super) fn follow_cpus(&mut self, retry: bool) -> Result<(), OpenError> {
        let Some(watch) = &mut self.hotplug_watch else {
            return Ok(());
        };
        let has_news = watch.has_changed();
        // The plan may be older than the watch.
        let is_first_look = !std::mem::replace(&mut self.has_looked_at_cpus, true);
        let has_lost = || {
            self.posts
                .iter()
                .any(|post| post.health == GroupState::Lost)
        };
        if !(has_news || is_first_look || retry && has_lost()) {
            return Ok(());
        }
        let online = self.machine.online_now().map_err(OpenError::Fatal)?;
        // A suspend takes CPUs offline unannounced, and only a sweep notices.
        if has_news
            || self
                .posts
                .iter()
                .any(|post| post.health == GroupState::Lost && post.is_on_any(&online))
        {
            for index in self.stopped_posts(&online) {
                self.give_up(index, GroupState::Retired);
                self.lose(index);
            }
        }
        for index in 0..self.posts.len() {
            if self.posts[index].health == GroupState::Lost && self.posts[index].is_on_any(&online)
            {
                self.reopen(index);
            }
        }
        if self.plan.target == Target::System {
            online
                .difference(&self.known_cpus)
                .iter()
                .try_for_each(|cpu| self.add_cpu(cpu))?;
            self.add_new_domains()?;
        }
        self.post_sentinels();
        Ok(())
    }

    fn add_cpu(&mut self, cpu: Cpu) -> Result<(), OpenError> {
        self.remark_once(Note::new(NoteCode::CpuOnline, LATE_CPUS));
        self.known_cpus = self.known_cpus.iter().chain([cpu]).collect();
        self.add_late_tools(cpu);
        for bundle in 0..self.bundles.len() {
            if self.bundles[bundle]
                .events
                .iter()
                .all(|&id| counts_on_new_cpu(self.plan.event(id), cpu))
            {
                self.spread_to(bundle, cpu)?;
            }
        }
        Ok(())
    }

    fn spread_to(&mut self, bundle: usize, cpu: Cpu) -> Result<(), OpenError> {
        let Placement::Cpus(cpus) = &self.bundles[bundle].placement else {
            return Ok(());
        };
        self.bundles[bundle].placement = Placement::Cpus(cpus.iter().chain([cpu]).collect());
        for cgroup in self.cgroups_of(bundle)? {
            self.add_late_post(
                bundle,
                Where {
                    cpu: Some(cpu),
                    thread: None,
                    cgroup,
                },
            );
        }
        Ok(())
    }

    /// A shared PMU's list of CPUs grows when the first CPU of a socket, a cache or a core comes.
    /// That can be a moment after the CPU itself is listed.
    fn add_new_domains(&mut self) -> Result<(), OpenError> {
        let at_start = self.machine.online().map_err(OpenError::Fatal)?;
        if self.known_cpus == *at_start {
            return Ok(());
        }
        for bundle in 0..self.bundles.len() {
            let events = Vec::from_iter(
                self.bundles[bundle]
                    .events
                    .iter()
                    .map(|&id| self.plan.event(id)),
            );
            let shared = events
                .iter()
                .map(|event| &event.pmu)
                .find(|pmu| pmu.is_uncore());
            let Some(pmu) = shared.filter(|_| events.iter().all(|event| event.cpus.is_none()))
            else {
                continue;
            };
            while let Some(cpu) = self.uncounted_domain(bundle, pmu, at_start) {
                self.spread_to(bundle, cpu)?;
            }
        }
        Ok(())
    }

    /// The CPU that stands for it. One that merely took over from another must not count twice.
    fn uncounted_domain(&self, bundle: usize, pmu: &Pmu, at_start: &CpuSet) -> Option<Cpu> {
        let counted = self.bundles[bundle].placement.cpus()?;
        let mask = pmu
            .cpu_list("cpumask")
            .ok()
            .flatten()
            .filter(|mask| mask.len() > counted.len())?;
        let is_new = |domain: CpuSet| {
            domain
                .iter()
                .all(|cpu| !at_start.contains(cpu) && !counted.contains(cpu))
        };
        mask.difference(counted).iter().find(|&cpu| {
            self.machine
                .topology()
                .domain(pmu, &mask, cpu)
                .is_ok_and(is_new)
        })
    }
}

/// A `cpu=` term can name only CPUs that were online before. A core type's list grows as its CPUs come.
fn counts_on_new_cpu(event: &Event, cpu: Cpu) -> bool {
    let is_of_another_type = || {
        event
            .pmu
            .cpu_list("cpus")
            .ok()
            .flatten()
            .is_some_and(|own| !own.contains(cpu))
    };
    event.cpus.is_none() && !event.pmu.is_uncore() && !is_of_another_type()
}
