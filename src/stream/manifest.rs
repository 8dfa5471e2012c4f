//! The description of a run: all that later stages need, so that they never consult the machine.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::cpus::{Cpu, Location};
use crate::expr::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SeriesId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CgroupId(pub usize);

/// A thread, or the process that it leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tid(pub i32);

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub subject: Subject,
    /// When counting began.
    pub started: SystemTime,
    /// With an interval, every tick is reported; without, the only tick is the end.
    pub interval: Option<Duration>,
    /// It is one of several runs, whose mean is wanted.
    pub repeated: bool,
    pub series: Vec<Series>,
    pub events: Vec<Event>,
    pub metrics: Vec<Metric>,
    /// A revision during the run only adds slots.
    pub slots: Vec<Slot>,
    pub locations: BTreeMap<Cpu, Location>,
    pub thread_names: BTreeMap<Tid, String>,
    pub cgroups: Vec<Cgroup>,
    /// Every series is counted in every cgroup, so rows go cgroup by cgroup.
    pub for_each_cgroup: bool,
    /// The command may mark regions.
    #[serde(default)]
    pub regions: bool,
}

impl Manifest {
    /// Its counters follow tasks, so they cannot be told apart by CPU.
    pub fn is_of_tasks(&self) -> bool {
        self.slots.iter().any(|slot| slot.thread.is_some())
    }
}

/// What is being watched, as the report's title gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Command(String),
    System,
    Cpus(String),
    Processes(String),
    Threads(String),
}

/// An event as the user named it: one row, or one for each of its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub merging: Merging,
    /// Never empty.
    pub parts: Vec<Part>,
}

/// Whether the parts of a series share a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Merging {
    /// Unless `--no-merge` is given.
    Summed,
    /// Only if `--hybrid-merge` is given.
    ByCoreType,
    /// They measure different things.
    Never,
}

/// The share of one PMU in a series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub event: EventId,
    pub label: String,
    pub unit: String,
    pub scale: f64,
    /// The threads of a core share a row even when CPUs are shown apart.
    pub per_core: bool,
}

/// One encoding on one PMU, in one group. Series and metrics may share it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub pmu: String,
    /// A level, such as a temperature, and not a running total.
    pub gauge: bool,
    /// Every CPU of a package reports the same count.
    pub per_package: bool,
    /// It happens only in the kernel and is counted only in user mode, so its 0 says nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blind: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// `None` for a plain ratio.
    pub unit: Option<String>,
    pub scale: f64,
    /// The core type that it describes, on a hybrid CPU.
    pub pmu: Option<String>,
    pub formula: Program,
    /// Not zero when the metric deserves a look.
    pub threshold: Option<Program>,
    /// For each input of the two programs, the events to sum.
    pub inputs: Vec<Vec<EventId>>,
    /// The series on whose row it is printed.
    pub anchor: SeriesId,
    pub topdown: Option<Topdown>,
    /// Nobody asked for it, so it is left out where it has no value.
    pub comment: bool,
    /// With `--no-multiplex`: for how long the pass that it reads counted, which is its elapsed time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_length: Option<Duration>,
}

impl Metric {
    /// Those that its formula reads, once for each use; the threshold may read more.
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
}

/// One counter: an event in one place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub event: EventId,
    pub cpu: Option<Cpu>,
    pub thread: Option<Tid>,
    pub cgroup: Option<CgroupId>,
    /// False if the kernel refused the event there.
    pub supported: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cgroup {
    pub name: String,
    pub removed: bool,
}
