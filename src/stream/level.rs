//! The levels at which the slots of a run can be grouped.

/// What a row stands for: perf's aggregation mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// The whole target.
    #[default]
    All,
    /// The whole target of one of several recordings.
    Recording,
    Cpu,
    /// A PCIe root port, as with `--iostat`.
    RootPort,
    Thread,
    Process,
    /// All the processes that have one name.
    Comm,
    Socket,
    Die,
    Cluster,
    /// A cache of the given level, or of the last.
    Cache(Option<u32>),
    Core,
    Node,
}

impl Level {
    /// Whether it is a part of the CPU topology. As in perf, such rows go place by place and say
    /// how many counters they sum. Other rows go event by event.
    pub fn is_topology(self) -> bool {
        self > Self::Comm
    }

    /// Whether its rows are tasks or sums of tasks, so that each thread needs counters of its own.
    pub fn is_of_tasks(self) -> bool {
        matches!(self, Self::Thread | Self::Process | Self::Comm)
    }

    /// Whether its rows are sums of several tasks.
    pub fn sums_tasks(self) -> bool {
        matches!(self, Self::Process | Self::Comm)
    }
}
