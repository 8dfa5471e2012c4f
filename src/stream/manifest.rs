//! The description of a run. It has all that consumers need, so they never consult the machine.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::ids::{EventId, SeriesId, Tid};
use super::metric_scope::MetricScope;
use super::provenance::Provenance;
use super::root_port::RootPort;
use super::slots::{Change, Origin, Slot, Slots};
use crate::cpus::{Cpu, Location};
use crate::expr::Program;

/// The first record of a run. Only the slots, and what it says of CPUs and threads, change later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub subject: Subject,
    /// When counting began.
    pub started: SystemTime,
    /// Present if the run's numbers are kept: in a recording, on a page or under tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// With an interval, every tick is reported. Without one, the only tick is the end.
    pub interval: Option<Duration>,
    /// The run is one of several, whose mean is wanted.
    pub repeated: bool,
    pub series: Vec<Series>,
    pub events: Vec<EventInfo>,
    pub metrics: Vec<Metric>,
    pub slots: Slots,
    pub locations: BTreeMap<Cpu, Location>,
    pub thread_names: BTreeMap<Tid, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub thread_origins: BTreeMap<Tid, Origin>,
    /// Each thread has counters of its own, and its children do not inherit them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub per_thread: bool,
    /// Every series is counted in every cgroup, so rows go cgroup by cgroup.
    pub for_each_cgroup: bool,
    /// The cgroup `/` is the kernel's root, and not that of a namespace or of `--cgroup-root`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sees_root_cgroup: bool,
    /// The command may mark regions.
    #[serde(default)]
    pub regions: bool,
    /// The names of the recordings whose totals this run holds, if recordings are being merged.
    #[serde(skip)]
    pub recordings: Vec<String>,
    /// If there are any, the uncore counters of other ports are left out of every sum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub root_ports: Vec<RootPort>,
}

impl Manifest {
    /// The manifest of a run that has no events yet.
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            started: SystemTime::UNIX_EPOCH,
            provenance: None,
            interval: None,
            repeated: false,
            series: Vec::new(),
            events: Vec::new(),
            metrics: Vec::new(),
            slots: Slots::default(),
            locations: BTreeMap::new(),
            thread_names: BTreeMap::new(),
            thread_origins: BTreeMap::new(),
            per_thread: false,
            for_each_cgroup: false,
            sees_root_cgroup: false,
            regions: false,
            recordings: Vec::new(),
            root_ports: Vec::new(),
        }
    }

    /// Brings the manifest up to date with `change`.
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::AddSlot { id, slot } => self.slots.set(*id, Some(slot.clone())),
            Change::RetireSlot { id, .. } => self.slots.set(*id, None),
            Change::LocateCpu { cpu, location } => {
                self.locations.insert(*cpu, location.clone());
            }
            Change::NameThread { thread, name } => {
                self.thread_names.insert(*thread, name.clone());
            }
            Change::PlaceThread { thread, origin } => {
                self.thread_origins.insert(*thread, *origin);
            }
        }
    }

    /// The process that `thread` belongs to.
    pub fn process_of(&self, thread: Tid) -> Tid {
        let origin = self.thread_origins.get(&thread);
        origin.map_or(thread, |origin| origin.process)
    }

    /// Drops what it says of `thread`.
    pub fn forget_thread(&mut self, thread: Tid) {
        self.thread_names.remove(&thread);
        self.thread_origins.remove(&thread);
    }

    /// The root port whose traffic `slot` counts.
    pub fn root_port_of(&self, slot: &Slot) -> Option<&RootPort> {
        let pmu = &self.events[slot.event.0].pmu;
        let mut ports = self.root_ports.iter();
        ports.find(|port| port.pmu == *pmu && Some(port.cpu) == slot.cpu)
    }

    /// Whether the cgroup called `name` holds the CPUs' idle tasks, so that its clock never stops.
    pub fn holds_idle_tasks(&self, name: &str) -> bool {
        self.sees_root_cgroup && name.split('/').all(|part| matches!(part, "" | "."))
    }

    /// Whether its events follow tasks, and so cannot be told apart by CPU.
    pub fn is_of_tasks(&self) -> bool {
        self.slots.iter().any(|(_, slot)| slot.thread.is_some())
    }
}

/// What is being counted, as the report's title gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Command(String),
    System,
    Cpus(String),
    Processes(String),
    Threads(String),
}

/// An event as the user named it. It is printed as one row, or as one for each of its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub merging: Merging,
    /// Never empty.
    pub parts: Vec<Part>,
    /// The user did not name it: it is counted because a metric reads it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_metric_input: bool,
}

/// When the parts of a series share a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merging {
    /// Unless `--no-merge` is given.
    Summed,
    /// Only if `--hybrid-merge` is given.
    ByCoreType,
    /// Never, because they measure different things.
    Never,
}

/// The share of one PMU in a series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub event: EventId,
    /// The row's name when PMUs are shown apart.
    pub label: String,
    pub unit: String,
    /// What a count is multiplied by to give `unit`.
    pub scale: f64,
    /// The threads of a core share a row even when CPUs are shown apart.
    pub per_core: bool,
}

/// One encoding on one PMU, in one group. Series and metrics may share it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventInfo {
    pub pmu: String,
    /// Set if its value is a level, such as a temperature, and not a running total.
    pub gauge: Option<Gauge>,
    /// Every CPU of a package reports the same count, as sysfs's `.per-pkg` says.
    pub per_package: bool,
    /// It happens only in the kernel and is counted only in user mode, so its 0 says nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kernel_only: bool,
    /// Its PMU counts a part of the machine, whatever runs there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncore: bool,
    /// It is `duration_time`, under whatever name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duration: bool,
    /// For each CPU that `-C` chose in place of one in its PMU's `cpumask`, that one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cpumask_cpus: BTreeMap<Cpu, Cpu>,
    /// One counter serves several NUMA nodes. Known only where rows may be of nodes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spans_nodes: bool,
    /// With `--no-multiplex`: the length of the pass that counted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_length: Option<Duration>,
}

/// How the levels of a gauge in several places make one value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    /// An amount, such as bytes of cache in use.
    Sum,
    /// A state, such as a temperature. Two cores at 40 degrees are not at 80.
    Mean,
    /// A high-water mark. Peaks at different times do not add up.
    Max,
}

impl Gauge {
    /// The rule for a sysfs event with a `.snapshot` file, which says nothing of how levels add.
    /// Only the unit can tell.
    pub fn for_unit(unit: &str) -> Self {
        const UNITS_OF_STATES: [&str; 9] = ["C", "'C", "°C", "V", "%", "rpm", "Hz", "MHz", "GHz"];

        if UNITS_OF_STATES.contains(&unit) {
            Self::Mean
        } else {
            Self::Sum
        }
    }
}

/// A formula over events, with all that is needed to print it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// `None` for a plain ratio.
    pub unit: Option<String>,
    /// What the formula's result is multiplied by to give `unit`.
    pub scale: f64,
    /// The core type that it describes, on a hybrid CPU.
    pub pmu: Option<String>,
    pub formula: Program,
    /// A formula that is not zero when the metric is over its threshold.
    pub threshold: Option<Program>,
    /// For each input of the two programs, the events to sum.
    pub inputs: Vec<Vec<EventId>>,
    /// The series on whose row it is printed.
    pub anchor: SeriesId,
    pub topdown: Option<Topdown>,
    /// It is one of perf's shadow metrics, the `#` comments that nobody asked for, and so is left
    /// out where it has no value.
    pub comment: bool,
    /// With `--no-multiplex`: the length of the pass that it reads, which is its elapsed time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_length: Option<Duration>,
    /// `None` if the formula holds for any row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<MetricScope>,
}

impl Metric {
    /// The events that its formula reads, once for each use. The threshold may read more.
    pub fn events(&self) -> impl Iterator<Item = &EventId> {
        self.formula.inputs().flat_map(|input| &self.inputs[input])
    }
}

/// A metric's place in the tree of pipeline bottlenecks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topdown {
    pub parent: Option<String>,
    /// The metric group that breaks this one down, if there is one.
    pub children: Option<String>,
    /// It is Retiring or lies below it. Such slots did work, so they are never a bottleneck.
    #[serde(default)]
    pub useful_work: bool,
}

impl Topdown {
    /// Whether `name` is that of the Retiring node. The vendors' tables mark it in no other way.
    pub fn names_retiring(name: &str) -> bool {
        name.to_ascii_lowercase().contains("retiring")
    }
}
