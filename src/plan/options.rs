//! The input of planning: what the user asked to count, as validated settings.

use std::borrow::Cow;
use std::path::PathBuf;

use super::event_args::EventArg;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{CgroupChoice, Machine, read_text};
use crate::stream::{RootPort, Tid};

/// What to count, on what, and how to group it.
#[derive(Clone, Debug)]
pub struct PlanOptions {
    /// The tasks or CPUs to count on.
    pub target: Target,
    /// The `-e`, `--filter` and `-G` arguments. Their order says which events each applies to.
    pub event_args: Vec<EventArg>,
    /// Whether to count the default events.
    pub defaults: bool,
    /// How many times `-d` was given.
    pub detail: u8,
    /// The metrics and metric groups of `-M`.
    pub metrics: Vec<String>,
    /// Whether to count the events that only the metrics' thresholds read.
    pub thresholds: bool,
    /// Whether to derive shadow metrics, the rates and ratios after `#`, from the events.
    pub shadow_metrics: bool,
    /// Whether the threads of a core are reported apart, as with `-A`.
    pub has_row_per_cpu: bool,
    /// How to group the events of metrics and the default events.
    pub grouping: Grouping,
    /// Whether child tasks are counted too (`perf_event_attr.inherit`).
    pub inherit: bool,
    /// The only privilege level to count, from `--all-user` or `--all-kernel`.
    pub mode: Option<Mode>,
    /// The cgroups of `--for-each-cgroup`.
    pub each_cgroup: Option<CgroupChoice>,
    /// The directory that cgroups' names start from, if not the hierarchy's mount point.
    pub cgroup_root: Option<PathBuf>,
    /// The PCIe root ports that get rows.
    pub root_ports: Vec<RootPort>,
}

/// The tasks or CPUs to count on.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The command that evstat starts.
    Command,
    /// Every CPU, also those that come online later.
    System,
    /// The CPUs of `-C`.
    Cpus(CpuSet),
    /// Every thread of these processes.
    Processes(Vec<Tid>),
    /// These threads.
    Threads(Vec<Tid>),
    /// Every thread that exists when counting starts.
    AllThreads,
}

/// How the events of metrics are put into groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grouping {
    /// Few groups, with each metric's events in one group wherever they fit.
    Coherent,
    /// The fewest groups.
    Tight,
    /// A group for each metric, as in perf.
    PerMetric {
        /// Whether a metric reuses a larger metric's group that has all its events.
        share: bool,
    },
    /// No groups, as with `--metric-no-group`.
    Ungrouped {
        /// Whether metrics that read the same event share its counter.
        share: bool,
    },
}

/// A privilege level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    User,
    Kernel,
}

impl Mode {
    /// The modifier that selects this level in a spec.
    pub(super) fn modifier(self) -> char {
        match self {
            Self::User => 'u',
            Self::Kernel => 'k',
        }
    }
}

impl PlanOptions {
    /// The same options, with a `-G NAME` that follows no `-e` turned into `--for-each-cgroup NAME`.
    /// It can only be meant for the metrics or the default events.
    pub(super) fn normalized(&self) -> Cow<'_, Self> {
        match &self.event_args[..] {
            [EventArg::Cgroups(name)] if !name.contains(',') => Cow::Owned(Self {
                event_args: Vec::new(),
                each_cgroup: Some(CgroupChoice::named([name.trim()])),
                ..self.clone()
            }),
            _ => Cow::Borrowed(self),
        }
    }
}

impl Target {
    /// The online CPUs to count on, or `None` if the target is a set of tasks.
    ///
    /// Offline CPUs in a `-C` list are left out, as in perf. A CPU that does not exist is an error.
    pub fn cpus(&self, machine: &Machine) -> Result<Option<CpuSet>> {
        match self {
            Self::System => Ok(Some(machine.online()?.clone())),
            Self::Cpus(cpus) => online_among(cpus, machine).map(Some),
            _ => Ok(None),
        }
    }
}

fn online_among(cpus: &CpuSet, machine: &Machine) -> Result<CpuSet> {
    let online = machine.online()?;
    let not_online = cpus.difference(online);
    if not_online.is_empty() {
        return Ok(cpus.clone());
    }

    let present = read_text(&machine.sys("devices/system/cpu/present")).ok();
    let present: Option<CpuSet> = present.and_then(|list| list.parse().ok());
    let present = present.as_ref().unwrap_or(online);
    let absent = not_online.difference(present);
    if !absent.is_empty() {
        return Err(Diagnostic::new(format!(
            "CPU {absent} does not exist; those online are {online}"
        )));
    }

    let chosen = cpus.intersection(online);
    if chosen.is_empty() {
        return Err(Diagnostic::new(format!(
            "CPU {cpus} is not online; those online are {online}"
        )));
    }
    Ok(chosen)
}
