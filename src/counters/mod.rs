//! Opens a plan and reads it. Whatever the kernel made us do differently is recorded in the
//! manifest and in notes; the plan itself is never changed.

mod attach;
mod bundle;
mod opener;
pub mod permission;
mod post;
pub mod refusal;
mod remarks;
mod residency;
mod sweep;
mod tools;
mod trial;
mod upkeep;

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::time::SystemTime;

use bundle::Bundle;
use opener::{Opened, Opener, Setback, Site};
use post::{Health, Post, Track};
use residency::Clocks;
pub use sweep::Progress;
use tools::{Source, Tools};
pub use trial::TrialOpens;

use crate::cpus::{Cpu, CpuSet};
use crate::diag::{Diagnostic, Result};
use crate::kernel::{Kernel, Start, Watched};
use crate::machine::{CgroupDir, Cgroups, Detail, Machine, OnlineWatch, Probes, Reach};
use crate::plan::{Placement, Plan, Target};
use crate::resolve::Tool;
use crate::sample::{self, Cgroup, CgroupId, EventId, Manifest, Note, Slot, Subject, Tid};

/// What stays the same over all the runs of a command line.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub plan: &'a Plan,
    pub machine: &'a Machine,
    pub probes: &'a Probes,
    pub kernel: &'a dyn Kernel,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub subject: Subject,
    pub repeated: bool,
    /// How much the consumers need to know of each CPU's place.
    pub detail: Detail,
    pub thread_names: bool,
    /// Events may be switched on and off by name.
    pub switchable: bool,
    /// This thread may move to a CPU to read its counters.
    pub may_move: bool,
}

pub struct Counters<'a> {
    plan: &'a Plan,
    machine: &'a Machine,
    kernel: &'a dyn Kernel,
    pub manifest: Manifest,
    /// Those that nobody has taken yet.
    pub notes: Vec<Note>,
    opener: Opener<'a>,
    bundles: Vec<Bundle>,
    posts: Vec<Post>,
    /// The posts, by CPU.
    order: Vec<usize>,
    /// By slot.
    tracks: Vec<Track>,
    clocks: Clocks,
    tools: Tools,
    hierarchy: Option<Cgroups>,
    /// By cgroup; `None` once it is removed.
    folders: Vec<Option<CgroupDir>>,
    cgroup_ids: HashMap<String, CgroupId>,
    known_cpus: CpuSet,
    online_watch: OnlineWatch,
    /// How many threads the latest attach was for.
    threads: usize,
    detail: Detail,
    thread_names: bool,
    may_move: bool,
    on: bool,
    /// Scratch space for a read.
    words: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Where {
    cpu: Option<Cpu>,
    thread: Option<Tid>,
    cgroup: Option<CgroupId>,
}

impl<'a> Counters<'a> {
    /// `command` is the parked child, if there is one. Unless `paused`, its counters start at its
    /// exec; all others wait for [`Self::begin`].
    pub fn open(bench: Bench<'a>, setup: &Setup, command: Option<Tid>, paused: bool) -> Result<Self> {
        let mut counters = Self::unopened(bench, setup)?;
        counters.open_all(command, paused).map_err(|setback| counters.explain(setback))?;
        counters.add_tools(command);
        counters.remark_on_opening()?;
        counters.describe_places();
        Ok(counters)
    }

    fn unopened(Bench { plan, machine, probes, kernel }: Bench<'a>, setup: &Setup) -> Result<Self> {
        let bundles = bundle::bundles(plan, !setup.switchable);
        let uses_cgroups = plan.each_cgroup.is_some() || bundles.iter().any(|bundle| bundle.cgroup.is_some());
        let describe = |event: &crate::resolve::Event| sample::Event {
            pmu: event.pmu.name.clone(),
            gauge: event.quantity.gauge,
            per_package: event.quantity.per_package,
        };
        let by_place = plan
            .events
            .iter()
            .any(|planned| planned.event.quantity.per_package || planned.event.quantity.per_core);
        Ok(Self {
            manifest: Manifest {
                subject: setup.subject.clone(),
                started: SystemTime::UNIX_EPOCH,
                interval: None,
                repeated: setup.repeated,
                series: plan.series.clone(),
                events: plan.events.iter().map(|planned| describe(&planned.event)).collect(),
                metrics: plan.metrics.clone(),
                slots: Vec::new(),
                locations: Default::default(),
                thread_names: Default::default(),
                cgroups: Vec::new(),
                for_each_cgroup: plan.each_cgroup.is_some(),
                regions: false,
            },
            notes: plan.notes.clone(),
            opener: Opener::new(kernel, plan, probes),
            words: vec![
                0;
                post::HEADER_WORDS
                    + bundles.iter().map(|bundle| bundle.events.len()).max().unwrap_or(0)
            ],
            hierarchy: uses_cgroups.then(|| Cgroups::find(machine)).transpose()?,
            known_cpus: plan.target.cpus(machine)?.unwrap_or_default(),
            detail: if by_place && setup.detail == Detail::None { Detail::Core } else { setup.detail },
            thread_names: setup.thread_names,
            may_move: setup.may_move,
            plan,
            machine,
            kernel,
            bundles,
            posts: Vec::new(),
            order: Vec::new(),
            tracks: Vec::new(),
            clocks: Clocks::default(),
            tools: Tools::default(),
            folders: Vec::new(),
            cgroup_ids: HashMap::new(),
            online_watch: OnlineWatch::default(),
            threads: 0,
            on: false,
        })
    }

    fn open_all(&mut self, command: Option<Tid>, paused: bool) -> Result<(), Setback> {
        let unless_paused = |start| if paused { Start::WhenSwitchedOn } else { start };
        match (&self.plan.target, command) {
            (Target::Command, Some(command)) => {
                self.open_on_threads(&[command], unless_paused(Start::AtExec))?
            }
            // Switching on later could miss a thread that is just being born.
            (Target::Processes(_) | Target::Threads(_) | Target::AllThreads, _) => {
                self.attach(unless_paused(Start::Now))?
            }
            _ => {}
        }
        if let (Some(choice), Some(hierarchy)) = (&self.plan.each_cgroup, &self.hierarchy) {
            for name in choice.present(hierarchy) {
                if let Some(folder) = self.open_cgroup(&name)? {
                    self.assign_cgroup(CgroupId(self.folders.len()), name, folder);
                }
            }
        }
        for bundle in 0..self.bundles.len() {
            let Placement::Cpus(cpus) = self.bundles[bundle].placement.clone() else { continue };
            for cgroup in self.cgroups_of(bundle)? {
                cpus.iter().try_for_each(|cpu| {
                    self.add_post(
                        bundle,
                        Where { cpu: Some(cpu), thread: None, cgroup },
                        Start::WhenSwitchedOn,
                    )
                })?;
            }
        }
        Ok(())
    }

    fn open_on_threads(&mut self, threads: &[Tid], start: Start) -> Result<(), Setback> {
        self.threads = threads.len();
        for &thread in threads {
            for bundle in 0..self.bundles.len() {
                let place = Where { cpu: None, thread: Some(thread), cgroup: None };
                match self.bundles[bundle].placement.clone() {
                    Placement::Task => self.add_post(bundle, place, start)?,
                    Placement::TaskOn(cpus) => cpus.iter().try_for_each(|cpu| {
                        self.add_post(bundle, Where { cpu: Some(cpu), ..place }, start)
                    })?,
                    Placement::Cpus(_) => {}
                }
            }
        }
        Ok(())
    }

    fn add_post(&mut self, bundle: usize, place: Where, start: Start) -> Result<(), Setback> {
        let Where { cpu, thread, cgroup } = place;
        let watched = match cgroup {
            Some(cgroup) => self.cgroup_site(cgroup),
            None => Some(thread.map_or(Watched::Everything, Watched::Thread)),
        };
        let site = watched.map(|watched| Site { watched, cpu, start }).ok_or(Setback::Gone);
        let attempt = site.and_then(|site| {
            Ok((self.clock_for(bundle, site)?, self.opener.open(&self.bundles[bundle], site)?))
        });
        match attempt {
            Ok((clock, opened)) => self.push_post(bundle, place, start, clock, Some(opened)),
            Err(Setback::Gone) if thread.is_some() => {}
            Err(Setback::Gone) => self.push_post(bundle, place, start, None, None),
            Err(setback) => return Err(setback),
        }
        Ok(())
    }

    /// Without `opened`, the post is lost until upkeep can open it.
    fn push_post(
        &mut self,
        bundle: usize,
        place: Where,
        start: Start,
        clock: Option<usize>,
        opened: Option<Opened>,
    ) {
        let Where { cpu, thread, cgroup } = place;
        let health = if opened.is_some() { Health::Sound } else { Health::Lost };
        let opened = opened.unwrap_or_default();
        let first = self.manifest.slots.len();
        for (position, &event) in self.bundles[bundle].events.iter().enumerate() {
            self.manifest.slots.push(Slot {
                event,
                cpu,
                thread,
                cgroup,
                supported: !opened.refused.contains(&position),
            });
        }
        self.tracks.resize(self.manifest.slots.len(), Track::default());
        let (slots, on) = (first..self.tracks.len(), start != Start::WhenSwitchedOn);
        self.posts.push(Post {
            bundle,
            cpu,
            thread,
            cgroup,
            slots,
            groups: opened.groups,
            clock,
            on,
            was_on: on,
            stayed_on: false,
            health,
        });
    }

    fn clock_for(&mut self, bundle: usize, site: Site) -> Result<Option<usize>, Setback> {
        let Watched::Thread(thread) = site.watched else { return Ok(None) };
        let events = self.bundles[bundle].events.iter().map(|&id| self.plan.event(id));
        let core_type =
            events.filter(|event| event.pmu.is_core() && self.machine.is_hybrid()).find_map(|event| {
                match event.pmu.reach() {
                    Ok(Reach::Core(cpus)) => cpus.clone(),
                    _ => None,
                }
            });
        let inherit = self.plan.event(self.bundles[bundle].events[0]).attr.inherit;
        let cpus = site.cpu.map(|cpu| CpuSet::from_iter([cpu])).or(core_type);
        cpus.map(|cpus| self.clocks.open(self.kernel, thread, &cpus, inherit, site)).transpose()
    }

    fn cgroups_of(&mut self, bundle: usize) -> Result<Vec<Option<CgroupId>>, Setback> {
        Ok(match self.bundles[bundle].cgroup.clone() {
            Some(name) => vec![Some(self.cgroup(&name)?)],
            None if self.plan.each_cgroup.is_some() => {
                (0..self.folders.len()).map(|id| Some(CgroupId(id))).collect()
            }
            None => vec![None],
        })
    }

    fn cgroup(&mut self, name: &str) -> Result<CgroupId, Setback> {
        if let Some(&known) = self.cgroup_ids.get(name) {
            return Ok(known);
        }
        let removed = || Setback::Fatal(Diagnostic::new(format!("the cgroup {name} has been removed")));
        let folder = self.open_cgroup(name)?.ok_or_else(removed)?;
        let id = CgroupId(self.folders.len());
        self.assign_cgroup(id, name.to_owned(), folder);
        Ok(id)
    }

    /// `None` if it has been removed since it was listed.
    fn open_cgroup(&self, name: &str) -> Result<Option<CgroupDir>, Setback> {
        match self.hierarchy.as_ref().ok_or(Setback::Gone)?.open(name) {
            Ok(folder) => Ok(Some(folder)),
            Err(error) => match error.raw_os_error() {
                Some(libc::ENOENT | libc::ENODEV) => Ok(None),
                Some(libc::EMFILE) => Err(Setback::OutOfDescriptors),
                _ => Err(Setback::Fatal(Diagnostic::new(format!("cannot open the cgroup {name}: {error}")))),
            },
        }
    }

    /// `id` is the next free one, or that of a removed cgroup.
    fn assign_cgroup(&mut self, id: CgroupId, name: String, folder: CgroupDir) {
        if id.0 == self.folders.len() {
            self.folders.push(None);
            self.manifest.cgroups.push(Cgroup { name: name.clone(), removed: false });
        }
        self.cgroup_ids.remove(&self.manifest.cgroups[id.0].name);
        self.cgroup_ids.insert(name.clone(), id);
        (self.folders[id.0], self.manifest.cgroups[id.0]) = (Some(folder), Cgroup { name, removed: false });
    }

    fn cgroup_site(&self, cgroup: CgroupId) -> Option<Watched> {
        self.folders[cgroup.0].as_ref().map(|open| Watched::Cgroup(open.folder.as_raw_fd()))
    }

    fn add_tools(&mut self, command: Option<Tid>) {
        let plan = self.plan;
        let tools = plan
            .events
            .iter()
            .enumerate()
            .filter_map(|(index, planned)| Some((EventId(index), planned.event.tool()?)));
        for (event, tool) in tools {
            let sources: Vec<Source> = match &plan.target {
                Target::Command => command.into_iter().map(Source::Command).collect(),
                Target::System | Target::Cpus(_) => self.known_cpus.iter().map(Source::Cpu).collect(),
                Target::Processes(processes) => processes.iter().copied().map(Source::Process).collect(),
                Target::Threads(threads) => threads.iter().copied().map(Source::Thread).collect(),
                Target::AllThreads => self.machine.processes().into_iter().map(Source::Process).collect(),
            };
            // There is one wall clock, and perf prints it with the first CPU or thread.
            for source in sources.into_iter().take(if tool == Tool::Duration { 1 } else { usize::MAX }) {
                let (cpu, thread) = match source {
                    Source::Cpu(cpu) => (Some(cpu), None),
                    Source::Command(task) | Source::Process(task) | Source::Thread(task) => {
                        (None, Some(task))
                    }
                };
                self.tools.add(self.manifest.slots.len(), tool, source);
                self.manifest.slots.push(Slot { event, cpu, thread, cgroup: None, supported: true });
            }
        }
        self.tracks.resize(self.manifest.slots.len(), Track::default());
    }

    /// Brings what depends on the set of slots up to date.
    fn describe_places(&mut self) {
        self.order = (0..self.posts.len()).collect();
        self.order.sort_by_key(|&index| self.posts[index].cpu);
        let Manifest { slots, locations, thread_names, .. } = &mut self.manifest;
        for slot in slots {
            if let Some(cpu) = slot.cpu.filter(|_| self.detail > Detail::None) {
                locations.entry(cpu).or_insert_with(|| self.machine.location(cpu, self.detail));
            }
            if let Some(thread) = slot.thread.filter(|_| self.thread_names) {
                thread_names
                    .entry(thread)
                    .or_insert_with(|| self.machine.task_name(thread).unwrap_or_default());
            }
        }
    }

    fn explain(&self, setback: Setback) -> Diagnostic {
        match setback {
            Setback::Fatal(error) => error,
            Setback::Gone => Diagnostic::new("what was to be counted has gone"),
            Setback::OutOfDescriptors => {
                let cgroups = if self.plan.each_cgroup.is_some() { self.folders.len() } else { 1 };
                let places = |bundle: &Bundle| match &bundle.placement {
                    Placement::Task => self.threads,
                    Placement::TaskOn(cpus) => self.threads * (cpus.len() + 1),
                    Placement::Cpus(cpus) => cgroups * cpus.len(),
                };
                let clocks = if self.machine.is_hybrid() {
                    self.threads * self.machine.online().map_or(0, CpuSet::len)
                } else {
                    0
                };
                let counters: usize =
                    self.bundles.iter().map(|bundle| bundle.events.len() * places(bundle)).sum();
                refusal::out_of_descriptors(
                    counters + clocks + self.folders.len(),
                    self.kernel.descriptor_limit(),
                )
            }
        }
    }

    /// Starts what has not started, and forgets what attached counters saw while the others opened.
    pub fn begin(&mut self) {
        if self.posts.iter().any(|post| post.on) && self.plan.target != Target::Command {
            self.zero();
        }
        self.tools.update(self.machine, None, self.plan.target == Target::Command);
        self.on = true;
        for &index in &self.order {
            let post = &mut self.posts[index];
            post.switch(self.kernel, true);
            post.stayed_on = true;
        }
    }

    /// Switches the events called `name`, or all. A group goes with any of its members. False if
    /// there is no such event.
    pub fn switch(&mut self, on: bool, name: Option<&str>) -> bool {
        let is_named = |event: &EventId| {
            let planned = &self.plan.events[event.0];
            name.is_none_or(|name| planned.name == name || planned.event.label == name)
        };
        let chosen = Vec::from_iter(self.bundles.iter().map(|bundle| bundle.events.iter().any(is_named)));
        self.tools.update(self.machine, None, self.on);
        if !on && name.is_none() {
            self.clocks.switch(self.kernel, false);
        }
        for &index in &self.order {
            let post = &mut self.posts[index];
            if chosen[post.bundle] {
                post.switch(self.kernel, on);
            }
        }
        self.on = if name.is_none() { on } else { self.posts.iter().any(|post| post.on) };
        if on {
            self.clocks.switch(self.kernel, true);
        }
        name.is_none() || chosen.contains(&true)
    }

    pub fn is_on(&self) -> bool {
        self.on
    }

    fn close_all(&mut self) {
        self.posts.drain(..).for_each(|mut post| opener::close(self.kernel, &mut post.groups));
        self.clocks.close(self.kernel);
        self.manifest.slots.clear();
        self.tracks.clear();
    }
}

impl Drop for Counters<'_> {
    fn drop(&mut self) {
        self.close_all();
    }
}
