//! The events that have the same name on every machine: the kernel's generic hardware, cache and
//! software events, and the tool events that evstat measures itself.

use Generic::{Cache, Hardware, Software};

use super::cache_events::{cache_event_config, cache_event_names};
use crate::attr::{Attr, PMU_TYPE_SHIFT, PmuType};
use crate::machine::{Machine, Pmu};

/// The type that perf gives to its PMU of tool events. The kernel never sees it.
pub(super) const TOOL_PMU_TYPE: PmuType = PmuType(0xffff_fffe);

/// An event that has the same name on every machine. The numbers are those of perf_event_open(2).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Generic {
    /// A `PERF_COUNT_HW_*` number.
    Hardware(u64),
    /// A cache, an operation and a result, packed into a config.
    Cache(u64),
    /// A `PERF_COUNT_SW_*` number.
    Software(u64),
    Tool(Tool),
}

/// An event that evstat measures itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    /// `duration_time`
    Duration,
    /// `user_time`
    User,
    /// `system_time`
    System,
    /// Any sensor of a hwmon chip. Its PMU gives it its names and its unit.
    Sensor,
    /// `life_time`, which is the sum of the next four.
    Life,
    /// `on_cpu_time`
    OnCpu,
    /// `runnable_time`
    Runnable,
    /// `asleep_time`
    Asleep,
    /// `on_disk_time`
    OnDisk,
    /// `peak_memory`
    PeakMemory,
    /// `num_cpus`
    NumCpus,
    /// `num_cpus_online`
    NumCpusOnline,
    /// `num_cores`
    NumCores,
    /// `num_dies`
    NumDies,
    /// `num_packages`
    NumPackages,
    /// `smt_on`
    SmtOn,
    /// `has_pmem`
    HasPmem,
    /// `system_tsc_freq`
    SystemTscFreq,
    /// `core_wide`
    CoreWide,
    /// `target_cpu`
    TargetCpu,
}

impl Tool {
    /// The life of the counted threads, and its parts.
    pub const PARTS_OF_LIFE: [Self; 5] = [
        Self::Life,
        Self::OnCpu,
        Self::Runnable,
        Self::Asleep,
        Self::OnDisk,
    ];

    /// The constants of the machine and of the target. Each is the `#literal` of its name.
    pub const CONSTANTS: [Self; 10] = [
        Self::NumCpus,
        Self::NumCpusOnline,
        Self::NumCores,
        Self::NumDies,
        Self::NumPackages,
        Self::SmtOn,
        Self::HasPmem,
        Self::SystemTscFreq,
        Self::CoreWide,
        Self::TargetCpu,
    ];

    /// Whether its value does not depend on what any task does.
    pub fn is_same_for_all_tasks(self) -> bool {
        self == Self::Duration || Self::CONSTANTS.contains(&self)
    }

    /// Whether it measures what the target's tasks use: their time or their memory.
    pub fn measures_tasks(self) -> bool {
        matches!(self, Self::User | Self::System) || self.is_read_from_each_task()
    }

    /// Whether it is read from procfs for each task, and so before that task is gone.
    pub fn is_read_from_each_task(self) -> bool {
        self == Self::PeakMemory || Self::PARTS_OF_LIFE.contains(&self)
    }

    /// The unit of its values.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Duration | Self::User | Self::System => "ns",
            Self::Life | Self::OnCpu | Self::Runnable | Self::Asleep | Self::OnDisk => "ns",
            Self::PeakMemory => "bytes",
            _ => "",
        }
    }
}

/// A generic event with its names, of which the first is the usual one.
pub struct NamedEvent {
    pub event: Generic,
    pub names: &'static [&'static str],
    pub description: &'static str,
}

const fn named(
    event: Generic,
    names: &'static [&'static str],
    description: &'static str,
) -> NamedEvent {
    NamedEvent {
        event,
        names,
        description,
    }
}

/// Every generic event but the cache events, whose names are put together from words.
#[rustfmt::skip]
pub const NAMED: &[NamedEvent] = &[
    named(Hardware(0), &["cpu-cycles", "cycles"], "Core clock cycles, at the frequency of the moment"),
    named(Hardware(1), &["instructions"], "Instructions that ran to completion"),
    named(Hardware(2), &["cache-references"], "Cache accesses, on most CPUs those of the last level"),
    named(Hardware(3), &["cache-misses"], "Cache misses, on most CPUs those of the last level"),
    named(Hardware(4), &["branch-instructions", "branches"], "Branch instructions that ran to completion"),
    named(Hardware(5), &["branch-misses"], "Branches that were predicted wrongly"),
    named(Hardware(6), &["bus-cycles"], "Cycles of the bus clock"),
    named(Hardware(7), &["stalled-cycles-frontend", "idle-cycles-frontend"], "Cycles with no instruction to issue"),
    named(Hardware(8), &["stalled-cycles-backend", "idle-cycles-backend"], "Cycles spent waiting for execution or data"),
    named(Hardware(9), &["ref-cycles"], "Cycles at a fixed reference frequency"),
    named(Software(0), &["cpu-clock"], "Time that passed on a CPU"),
    named(Software(1), &["task-clock"], "Time for which the task was on a CPU"),
    named(Software(2), &["page-faults", "faults"], "Page faults of any kind"),
    named(Software(3), &["context-switches", "cs"], "Switches of a CPU from one task to another"),
    named(Software(4), &["cpu-migrations", "migrations"], "Moves of a task to another CPU"),
    named(Software(5), &["minor-faults"], "Page faults served from memory"),
    named(Software(6), &["major-faults"], "Page faults that waited for a disk"),
    named(Software(7), &["alignment-faults"], "Unaligned accesses that the kernel had to repair"),
    named(Software(8), &["emulation-faults"], "Instructions that the kernel had to emulate"),
    named(Software(9), &["dummy"], "A placeholder that counts nothing"),
    named(Software(10), &["bpf-output"], "The channel through which BPF programs write samples"),
    named(Software(11), &["cgroup-switches"], "Context switches to a task of another cgroup"),
    named(Generic::Tool(Tool::Duration), &["duration_time"], "Wall-clock time for which counting was on"),
    named(Generic::Tool(Tool::User), &["user_time"], "CPU time in user mode"),
    named(Generic::Tool(Tool::System), &["system_time"], "CPU time in the kernel"),
    named(Generic::Tool(Tool::Life), &["life_time"], "Time for which the threads lived, added up"),
    named(Generic::Tool(Tool::OnCpu), &["on_cpu_time"], "Time that the threads spent on a CPU"),
    named(Generic::Tool(Tool::Runnable), &["runnable_time"], "Time that the threads waited for a CPU"),
    named(Generic::Tool(Tool::Asleep), &["asleep_time"], "Time that the threads slept"),
    named(Generic::Tool(Tool::OnDisk), &["on_disk_time"], "Time that the threads waited for block I/O"),
    named(Generic::Tool(Tool::PeakMemory), &["peak_memory"], "The most memory that was resident at one time"),
    named(Generic::Tool(Tool::NumCpus), &["num_cpus"], "How many logical CPUs the machine has"),
    named(Generic::Tool(Tool::NumCpusOnline), &["num_cpus_online"], "How many logical CPUs are online"),
    named(Generic::Tool(Tool::NumCores), &["num_cores"], "How many cores are online"),
    named(Generic::Tool(Tool::NumDies), &["num_dies"], "How many dies are online"),
    named(Generic::Tool(Tool::NumPackages), &["num_packages"], "How many packages are online"),
    named(Generic::Tool(Tool::SmtOn), &["smt_on"], "1 if cores run several threads, or else 0"),
    named(Generic::Tool(Tool::HasPmem), &["has_pmem"], "1 if the firmware describes persistent memory, or else 0"),
    named(Generic::Tool(Tool::SystemTscFreq), &["system_tsc_freq"], "Ticks of the time stamp counter in a second"),
    named(Generic::Tool(Tool::CoreWide), &["core_wide"], "1 if the target is whole cores, or else 0"),
    named(Generic::Tool(Tool::TargetCpu), &["target_cpu"], "1 if the target is CPUs, and 0 if it is tasks"),
];

impl Generic {
    /// `cycles`
    pub const CYCLES: Self = Hardware(0);
    /// `instructions`
    pub const INSTRUCTIONS: Self = Hardware(1);
    /// `branches`
    pub const BRANCHES: Self = Hardware(4);
    /// `branch-misses`
    pub const BRANCH_MISSES: Self = Hardware(5);
    /// `cpu-clock`
    pub const CPU_CLOCK: Self = Software(0);
    /// `task-clock`
    pub const TASK_CLOCK: Self = Software(1);
    /// `page-faults`
    pub const PAGE_FAULTS: Self = Software(2);
    /// `context-switches`
    pub const CONTEXT_SWITCHES: Self = Software(3);
    /// `cpu-migrations`
    pub const CPU_MIGRATIONS: Self = Software(4);
    /// `minor-faults`
    pub const MINOR_FAULTS: Self = Software(5);
    /// `major-faults`
    pub const MAJOR_FAULTS: Self = Software(6);
    /// `dummy`
    pub const DUMMY: Self = Software(9);
    /// `cgroup-switches`
    pub const CGROUP_SWITCHES: Self = Software(11);

    /// The generic event called `name`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        // `list` asks for thousands of vendors' names, most of which have a dot.
        if name.contains('.') {
            return None;
        }

        let is_name = |own: &&str| own.eq_ignore_ascii_case(name);
        match NAMED.iter().find(|known| known.names.iter().any(is_name)) {
            Some(known) => Some(known.event),
            None => cache_event_config(name).map(Cache),
        }
    }

    /// The generic hardware or cache event that `attr` encodes, if it encodes one.
    pub fn of(attr: &Attr) -> Option<Self> {
        let code = attr.config[0] & ((1 << PMU_TYPE_SHIFT) - 1);
        match attr.kind {
            PmuType::HARDWARE => Some(Hardware(code)),
            PmuType::CACHE => Some(Cache(code)),
            _ => None,
        }
    }

    /// Its usual name. `None` for a number that no name stands for.
    pub fn name(self) -> Option<String> {
        if let Cache(config) = self {
            let mut names = cache_event_names().into_iter();
            return names.find(|name| cache_event_config(name) == Some(config));
        }
        self.usual_name().map(str::to_owned)
    }

    /// Whether it is `cpu-clock` or `task-clock`, which count nanoseconds.
    pub fn is_clock(self) -> bool {
        self == Self::CPU_CLOCK || self == Self::TASK_CLOCK
    }

    /// Whether it takes a counter of a core PMU.
    pub fn needs_core(self) -> bool {
        matches!(self, Hardware(_) | Cache(_))
    }

    /// Whether the driver of the core PMU `pmu` is known to lack it, without asking the kernel.
    pub fn is_never_mapped_by(self, pmu: &Pmu) -> bool {
        // s390's `cpumf_generic_events_basic` has only cycles and instructions.
        if pmu.name == "cpum_cf" {
            return !matches!(self, Self::CYCLES | Self::INSTRUCTIONS);
        }
        // Apple's `m1_pmu_perf_map` has those, branches and branch misses.
        pmu.name.starts_with("apple_") && !matches!(self, Hardware(0 | 1 | 4 | 5))
    }

    /// Whether it happens only in the kernel, so that a count in user mode is always zero.
    pub fn is_kernel_only(self) -> bool {
        matches!(
            self,
            Self::CONTEXT_SWITCHES | Self::CPU_MIGRATIONS | Self::CGROUP_SWITCHES
        )
    }

    /// Whether it is a software event older than `dummy`, which no kernel lacks.
    pub fn is_in_every_kernel(self) -> bool {
        matches!((self, Self::DUMMY), (Software(number), Software(dummy)) if number < dummy)
    }

    /// Its encoding.
    pub fn attr(self) -> Attr {
        match self {
            Hardware(code) => Attr::new(PmuType::HARDWARE, code),
            Cache(code) => Attr::new(PmuType::CACHE, code),
            Software(code) => Attr::new(PmuType::SOFTWARE, code),
            Self::Tool(tool) => Attr::new(TOOL_PMU_TYPE, tool as u64 + 1),
        }
    }

    /// Its encoding for a trial open on `core`: in user mode, which most users may count.
    pub fn probe_attr(self, machine: &Machine, core: &Pmu) -> Attr {
        let attr = self.attr().user_only();
        if machine.is_hybrid() {
            attr.on_core_pmu(core.kind)
        } else {
            attr
        }
    }

    /// The aliases under which a core PMU may publish its own code for this event.
    pub fn native_aliases(self) -> impl Iterator<Item = &'static str> {
        // After `armv8_pmuv3_perf_map`. What it gives for branches depends on the kernel's version.
        let on_arm = match self {
            Hardware(0) => Some("cpu_cycles"),
            Hardware(1) => Some("inst_retired"),
            Hardware(2) => Some("l1d_cache"),
            Hardware(3) => Some("l1d_cache_refill"),
            Hardware(5) => Some("br_mis_pred"),
            Hardware(6) => Some("bus_cycles"),
            Hardware(7) => Some("stall_frontend"),
            Hardware(8) => Some("stall_backend"),
            _ => None,
        };
        self.usual_name().into_iter().chain(on_arm)
    }

    /// Whether it can be named between the slashes of `pmu`.
    pub(super) fn belongs_to(self, pmu: &Pmu) -> bool {
        if self.needs_core() {
            pmu.is_core()
        } else {
            self.attr().kind == pmu.kind
        }
    }

    fn usual_name(self) -> Option<&'static str> {
        let known = NAMED.iter().find(|known| known.event == self)?;
        Some(known.names[0])
    }
}
