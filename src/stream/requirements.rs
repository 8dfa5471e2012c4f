//! What consumers need of a run, so that a run pays for nothing that nobody reads.

/// The needs of one consumer. Each declares its own before the run is planned, and the session
/// merges them. The default needs nothing but the counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requirements {
    /// It shows error bars, so multiplexed events are also read between ticks.
    pub error_bars: bool,
    /// It shows whether a metric is over its threshold, which may take further events.
    pub thresholds: bool,
    /// It has no footer, so a run with no events needs `duration_time` to show its length.
    pub elapsed_time_event: bool,
    /// It labels rows with the names of threads.
    pub thread_names: bool,
    /// It judges a command by what it used. So page faults come from wait4(2) if the kernel's share
    /// may not be counted, and the outcome says whether the command had children.
    pub command_usage: bool,
    pub topology: TopologyDetail,
}

impl Requirements {
    /// What a consumer needs if the readings may later be grouped in any way.
    pub const ANY_GROUPING: Self = Self {
        error_bars: true,
        thresholds: false,
        elapsed_time_event: false,
        thread_names: true,
        command_usage: false,
        topology: TopologyDetail::Full,
    };

    /// What satisfies both.
    pub fn merge(self, other: Self) -> Self {
        Self {
            error_bars: self.error_bars || other.error_bars,
            thresholds: self.thresholds || other.thresholds,
            elapsed_time_event: self.elapsed_time_event || other.elapsed_time_event,
            thread_names: self.thread_names || other.thread_names,
            command_usage: self.command_usage || other.command_usage,
            topology: self.topology.max(other.topology),
        }
    }
}

/// How much of each CPU's [`Location`](crate::cpus::Location) is read from sysfs. The rest stays
/// zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TopologyDetail {
    #[default]
    None,
    /// Socket, die and core.
    Core,
    /// Also cluster, caches and node.
    Full,
}
