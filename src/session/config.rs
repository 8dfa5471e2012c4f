//! What a session is asked to do, as plain values.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::cpus::CpuSet;
use crate::machine::CgroupFilter;
use crate::plan::{EventArg, Grouping, Mode};
use crate::resolve::PmuFilter;
use crate::run::Delay;
use crate::stream::{Level, Note, PciBus, Tid};
use crate::sys::Launch;

/// Everything that a [`Session`](super::Session) needs to know from its caller.
#[derive(Debug, Default)]
pub struct Config {
    /// What to count.
    pub events: EventConfig,
    /// Where to count it.
    pub target: TargetConfig,
    /// When to count it.
    pub timing: TimingConfig,
    /// The commands to run. There is at least one job, whose command may be empty.
    pub jobs: Vec<Job>,
    /// How often each job runs before any run is counted.
    pub warmups: u32,
    /// Flush the file systems before each run.
    pub sync: bool,
    /// The mean of several runs is wanted.
    pub repeated: bool,
    /// How the counts will be grouped into rows. It must suit the target.
    pub level: Level,
    /// Only metrics will be shown.
    pub metrics_only: bool,
    /// The command gets a channel on which to mark regions.
    pub regions: bool,
    /// Run the command once for each set of events that fits the counters.
    pub no_multiplex: bool,
    /// The caller's own notes, which go into the stream of each run.
    pub notes: Vec<Note>,
}

/// The events and metrics to count.
#[derive(Debug)]
pub struct EventConfig {
    /// Event specs, with the filters and cgroups that follow them.
    pub specs: Vec<EventArg>,
    /// Names of metrics and metric groups.
    pub metrics: Vec<String>,
    /// Names of further metrics and groups, which are left out where the machine lacks them.
    pub optional_metrics: Vec<String>,
    /// The user's own metrics, each as `NAME=FORMULA`.
    pub formulas: Vec<String>,
    /// JSON files of metrics. All of them are computed if `metrics` is empty.
    pub metrics_files: Vec<PathBuf>,
    /// Add the topdown metrics down to this level; 0 means every level.
    pub topdown_depth: Option<u8>,
    /// Add the metrics of hardware transactions.
    pub transactions: bool,
    /// Add the metrics of system management interrupts.
    pub smi_cost: bool,
    /// Add the metrics of the PCIe root ports at these addresses, or of all if there are none.
    pub root_ports: Option<Vec<PciBus>>,
    /// Count the default events if no event or metric is named.
    pub defaults: bool,
    /// How many of perf's sets of cache events to add, from 0 to 3.
    pub detail: u8,
    /// The only privilege level to count.
    pub mode: Option<Mode>,
    /// Narrows the names that match several PMUs.
    pub pmu_filter: Option<PmuFilter>,
    /// How the events of metrics are put into groups.
    pub grouping: Grouping,
    /// Also count the events that only the metrics' thresholds read.
    pub thresholds: bool,
}

/// The tasks, CPUs or cgroups to count on.
///
/// As in perf, processes take precedence over threads, and both over CPUs. With none of them the
/// command is counted, and with no command either, all CPUs.
#[derive(Debug, Default)]
pub struct TargetConfig {
    /// Running processes, with all their threads.
    pub processes: Vec<Tid>,
    /// The names of further running processes.
    pub process_names: Vec<OsString>,
    /// The descendants of those processes that are running already.
    pub children: bool,
    /// Running threads.
    pub threads: Vec<Tid>,
    /// Everything that runs on these CPUs.
    pub cpus: Option<CpuSet>,
    /// Everything that runs on any CPU.
    pub all_cpus: bool,
    /// Names and regular expressions of cgroups, separated by commas. Each gets every event.
    pub each_cgroup: Option<String>,
    /// What narrows the matches of `each_cgroup`.
    pub cgroup_filter: CgroupFilter,
    /// The directory that cgroups' names start from, if not the hierarchy's mount point.
    pub cgroup_root: Option<PathBuf>,
    /// Leave out the children and threads that start later.
    pub no_inherit: bool,
    /// Never move to a CPU to read its counters.
    pub no_affinity: bool,
}

/// When counting starts and stops, and how often the counters are read.
#[derive(Debug, Default)]
pub struct TimingConfig {
    /// The time between readings. Without one, the counters are read at the end.
    pub interval: Option<Duration>,
    /// Stop after this many intervals.
    pub interval_count: Option<u64>,
    /// When counting is on.
    pub delay: Delay,
    /// Stop after this long.
    pub timeout: Option<Duration>,
    /// perf's control channel: `fd:CTL[,ACK]` or `fifo:CTL[,ACK]`.
    pub control: Option<OsString>,
}

/// A command, with the shell commands that run uncounted around it.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The command and its standard streams.
    pub launch: Launch,
    /// Runs before each run.
    pub pre: Option<OsString>,
    /// Runs after each run that succeeds.
    pub post: Option<OsString>,
    /// Runs once, before the first run. Only jobs with the same one take turns.
    pub setup: Option<OsString>,
    /// A run that fails is followed by `post` too.
    pub may_fail: bool,
}

impl Config {
    /// The first job's program and arguments; empty if there is no command.
    pub fn command(&self) -> &[OsString] {
        self.jobs.first().map_or(&[], |job| &job.launch.argv)
    }

    /// Whether neither a command nor any other target is named, so that all CPUs are counted.
    pub fn names_no_target(&self) -> bool {
        let target = &self.target;

        self.command().is_empty()
            && !target.names_tasks()
            && !target.all_cpus
            && target.cpus.is_none()
            && target.each_cgroup.is_none()
            && !self.events.names_cgroups()
    }
}

impl EventConfig {
    /// Whether nothing adds to the default events, or takes their place.
    pub fn is_default_choice(&self) -> bool {
        let names_nothing = self.specs.is_empty()
            && self.metrics.is_empty()
            && self.formulas.is_empty()
            && self.metrics_files.is_empty();
        let adds_sets =
            self.topdown_depth.is_some() || self.transactions || self.smi_cost || self.detail > 0;

        self.defaults && names_nothing && !adds_sets
    }

    /// Whether some events are counted in cgroups of their own.
    pub fn names_cgroups(&self) -> bool {
        self.specs
            .iter()
            .any(|spec| matches!(spec, EventArg::Cgroups(_)))
    }
}

impl Default for EventConfig {
    fn default() -> Self {
        Self {
            specs: Vec::new(),
            metrics: Vec::new(),
            optional_metrics: Vec::new(),
            formulas: Vec::new(),
            metrics_files: Vec::new(),
            topdown_depth: None,
            transactions: false,
            smi_cost: false,
            root_ports: None,
            defaults: true,
            detail: 0,
            mode: None,
            pmu_filter: None,
            grouping: Grouping::Coherent,
            thresholds: true,
        }
    }
}

impl TargetConfig {
    /// Whether running processes are named, by id or by name.
    pub fn names_processes(&self) -> bool {
        !self.processes.is_empty() || !self.process_names.is_empty()
    }

    /// Whether running processes or threads are named.
    pub fn names_tasks(&self) -> bool {
        self.names_processes() || !self.threads.is_empty()
    }
}

impl Job {
    /// A job that runs `argv` on our own standard streams, with nothing around it.
    pub fn new(argv: Vec<OsString>) -> Self {
        Self {
            launch: Launch {
                argv,
                ..Launch::default()
            },
            ..Self::default()
        }
    }

    /// Whether it has a command that can read our standard input.
    pub(super) fn inherits_stdin(&self) -> bool {
        !self.launch.argv.is_empty() && !self.launch.silent
    }
}
