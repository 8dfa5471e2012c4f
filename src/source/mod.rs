//! Opens a plan and reads it. Whatever the kernel made us do differently is recorded in the
//! manifest and in notes; the plan itself is never changed.

mod attach;
mod bundle;
mod cgroups;
mod families;
mod hotplug;
mod opener;
pub mod permission;
mod places;
mod post;
pub mod refusal;
mod remarks;
mod residency;
mod sweep;
mod tools;
mod trial;
mod upkeep;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use bundle::GroupSpec;
use opener::Opener;
use post::{OpenGroup, Track};
use residency::Clocks;
pub use sweep::Progress;
use tools::Tools;
pub use trial::TrialOpens;
pub use upkeep::Look;

use crate::cpus::{Cpu, CpuSet};
use crate::diag::Result;
use crate::machine::{
    CgroupDir, CgroupWatch, Cgroups, HotplugWatch, Machine, Probes, TopologyDetail,
};
use crate::plan::{Placement, Plan, PlannedEvent, Target};
use crate::stream::{Event, EventId, Gauge, Manifest, Note, NoteCode, SlotTable, Subject, Tid};
use crate::sys::{CounterFd, Kernel, close_in_background};

/// What stays the same over all the runs of a command line.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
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
    pub detail: TopologyDetail,
    pub thread_names: bool,
    /// Events may be switched on and off by name.
    pub switchable: bool,
    /// This thread may move to a CPU to read its counters.
    pub may_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct CgroupId(usize);

struct Cgroup {
    name: String,
}

pub struct Counters<'a> {
    plan: &'a Plan,
    machine: &'a Machine,
    kernel: &'a dyn Kernel,
    pub table: SlotTable,
    cgroups: Vec<Cgroup>,
    /// Those that nobody has taken yet.
    pub notes: Vec<Note>,
    /// Those that are given once in a run, however often their cause comes up.
    remarked: HashSet<String>,
    opener: Opener<'a>,
    bundles: Vec<GroupSpec>,
    posts: Vec<OpenGroup>,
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
    cgroup_watch: Option<CgroupWatch>,
    known_cpus: CpuSet,
    /// Only if anything is counted on whole CPUs.
    hotplug_watch: Option<HotplugWatch>,
    has_looked_at_cpus: bool,
    /// Counters that run for as long as their CPU stays online.
    sentinels: BTreeMap<Cpu, CounterFd>,
    may_pause: bool,
    /// How many threads the latest attach was for.
    threads: usize,
    detail: TopologyDetail,
    thread_names: bool,
    may_move: bool,
    on: bool,
    /// Scratch space for a read.
    words: Vec<u64>,
}

impl<'a> Counters<'a> {
    /// `command` is the parked child, if there is one. Unless `paused`, its counters start at its
    /// exec; all others wait for [`Self::begin`].
    pub fn open(
        bench: RunContext<'a>,
        setup: &Setup,
        command: Option<Tid>,
        paused: bool,
    ) -> Result<Self> {
        let mut counters = Self::unopened(bench, setup)?;
        counters.may_pause |= paused;
        counters
            .open_all(command, paused)
            .map_err(|setback| counters.explain(setback))?;
        counters.post_sentinels();
        counters.watch_cgroups();
        counters.add_tools(command);
        counters.remark_on_opening()?;
        counters.describe_places();
        Ok(counters)
    }

    fn unopened(
        RunContext {
            plan,
            machine,
            probes,
            kernel,
        }: RunContext<'a>,
        setup: &Setup,
    ) -> Result<Self> {
        let bundles = bundle::bundles(plan, !setup.switchable);
        let uses_cgroups =
            plan.each_cgroup.is_some() || bundles.iter().any(|bundle| bundle.cgroup.is_some());
        let largest_bundle = bundles
            .iter()
            .map(|bundle| bundle.events.len())
            .max()
            .unwrap_or(0);
        let by_place = plan
            .events
            .iter()
            .any(|planned| planned.event.quantity.per_package || planned.event.quantity.per_core);
        let known_cpus = plan.target.cpus(machine)?.unwrap_or_default();
        let on_cpus = matches!(plan.target, Target::System | Target::Cpus(_))
            || bundles
                .iter()
                .any(|bundle| matches!(bundle.placement, Placement::Cpus(_)));
        Ok(Self {
            remarked: HashSet::new(),
            table: SlotTable::new(manifest_without_slots(plan, setup)),
            cgroups: Vec::new(),
            notes: plan.notes.clone(),
            opener: Opener::new(kernel, plan, probes),
            words: vec![0; post::HEADER_WORDS + largest_bundle],
            hierarchy: uses_cgroups.then(|| Cgroups::find(machine)).transpose()?,
            cgroup_watch: uses_cgroups.then(CgroupWatch::new),
            hotplug_watch: on_cpus.then(|| HotplugWatch::new(machine)),
            may_pause: setup.switchable,
            known_cpus,
            detail: if by_place && setup.detail == TopologyDetail::None {
                TopologyDetail::Core
            } else {
                setup.detail
            },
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
            has_looked_at_cpus: false,
            sentinels: BTreeMap::new(),
            threads: 0,
            on: false,
        })
    }

    /// Starts what has not started, and forgets what attached counters saw while the others opened.
    pub fn begin(&mut self) {
        if self.posts.iter().any(|post| post.on) && self.plan.target != Target::Command {
            self.zero();
        }
        self.update_tools(None, self.plan.target == Target::Command);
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
        let chosen = Vec::from_iter(
            self.bundles
                .iter()
                .map(|bundle| bundle.events.iter().any(is_named)),
        );
        self.look_at_times();
        if !on && name.is_none() {
            self.clocks.switch(self.kernel, false);
        }
        for &index in &self.order {
            let post = &mut self.posts[index];
            if chosen[post.bundle] {
                post.switch(self.kernel, on);
            }
        }
        self.on = if name.is_none() {
            on
        } else {
            self.posts.iter().any(|post| post.on)
        };
        if on {
            self.clocks.switch(self.kernel, true);
        }
        if chosen.contains(&true) && chosen.contains(&false) && !self.plan.metrics.is_empty() {
            let caveat = "events were switched by name, so a metric may mix counts of different spans of time";
            self.notes.push(Note::new(NoteCode::SwitchedByName, caveat));
        }
        name.is_none() || chosen.contains(&true)
    }

    pub fn is_on(&self) -> bool {
        self.on
    }

    fn close_all(&mut self) {
        self.posts
            .drain(..)
            .for_each(|mut post| opener::close(self.kernel, &mut post.groups));
        self.clocks.close(self.kernel);
        std::mem::take(&mut self.sentinels)
            .into_values()
            .for_each(|counter| self.kernel.close(counter));
        let manifest = Manifest {
            slots: Default::default(),
            ..self.table.manifest().clone()
        };
        self.table = SlotTable::new(manifest);
        self.tracks.clear();
    }
}

fn manifest_without_slots(plan: &Plan, setup: &Setup) -> Manifest {
    let describe = |PlannedEvent { event, .. }: &PlannedEvent| Event {
        pmu: event.pmu.name.clone(),
        gauge: event
            .quantity
            .gauge
            .then(|| Gauge::for_unit(&event.quantity.unit)),
        kernel_only: false,
        per_package: event.quantity.per_package,
    };
    Manifest {
        subject: setup.subject.clone(),
        started: SystemTime::UNIX_EPOCH,
        interval: None,
        repeated: setup.repeated,
        series: plan.series.clone(),
        events: plan.events.iter().map(describe).collect(),
        metrics: plan.metrics.clone(),
        slots: Default::default(),
        locations: Default::default(),
        thread_names: Default::default(),
        for_each_cgroup: plan.each_cgroup.is_some(),
        regions: false,
    }
}

impl Drop for Counters<'_> {
    fn drop(&mut self) {
        self.close_all();
        close_in_background(Vec::from_iter(
            self.cgroup_watch
                .take()
                .and_then(CgroupWatch::into_descriptor),
        ));
    }
}
