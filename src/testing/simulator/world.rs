//! What a test says about the simulated machine: its PMUs, the true event rates, and what goes wrong.

use std::ops::Range;
use std::time::Duration;

use super::counters::Needs;
use crate::attr::{Attr, PmuType};
use crate::cpus::Cpu;
use crate::stream::UsageCounts;
use crate::sys::{Errno, OpenArgs};

/// Intel's code for core cycles.
pub const CYCLES: u64 = 0x3c;
/// Intel's code for retired instructions.
pub const INSTRUCTIONS: u64 = 0xc0;
const REF_CYCLES: u64 = 0x300;
const SLOTS: u64 = 0x400;

/// The code of each `PERF_COUNT_HW_*` event, by its number.
const GENERIC_CODES: [u64; 10] = [
    CYCLES,
    INSTRUCTIONS,
    0x4f2e,
    0x412e,
    0xc4,
    0xc5,
    0x13c,
    0x180_010e,
    0x180_01b1,
    REF_CYCLES,
];

/// One hardware event on one CPU at one time.
#[derive(Clone, Copy)]
pub struct Moment {
    pub code: u64,
    pub cpu: Cpu,
    pub time: Duration,
}

/// The simulated machine and its one workload.
pub struct World {
    pub pmus: Vec<Pmu>,
    /// Whether the NMI watchdog holds a pinned cycles event on every CPU.
    pub watchdog: bool,
    /// Whether `kernel.nmi_watchdog` is 1 all the same, as with the buddy detector.
    pub buddy_watchdog: bool,
    /// Hardware events per millisecond. It is called at least once in each turn of the rotation.
    pub rate: Box<dyn Fn(Moment) -> u64>,
    /// The CPU on which the task runs at a time, or `None` while it sleeps.
    pub task_cpu: Box<dyn Fn(Duration) -> Option<Cpu>>,
    /// How long the task lives.
    pub lifetime: Duration,
    /// The signals that the task survives.
    pub ignored_signals: &'static [i32],
    /// What wait4(2) reports of the task.
    pub usage: UsageCounts,
    /// The errno with which an open fails, if it is to fail.
    pub refusal: Box<dyn Fn(OpenArgs) -> Option<Errno>>,
    /// How many counters may be open at once.
    pub descriptor_limit: usize,
    /// How late the wake-up for a deadline is.
    pub lateness: Box<dyn Fn(Duration) -> Duration>,
    /// What a cgroup's counter reports for its true `time_enabled` and `time_running`.
    pub cgroup_times: fn([u64; 2]) -> [u64; 2],
    /// What happens when, in order of time.
    pub script: Vec<(Duration, WorldEvent)>,
}

/// A change to the machine during a run.
#[derive(Clone, Copy)]
pub enum WorldEvent {
    Offline(Cpu),
    Online(Cpu),
    /// From now on, another program's pinned events hold this many general counters of the CPU.
    Held(Cpu, usize),
    /// evstat receives this signal.
    Signal(i32),
    /// The directory `cgroup/jobs/NUMBER` appears among the machine's files.
    CgroupCreated(u32),
    CgroupRemoved(u32),
}

impl Default for World {
    /// Four general counters and a task that lives for a second. Each event occurs as many times
    /// per millisecond as its code says.
    fn default() -> Self {
        Self {
            pmus: vec![Pmu::core(4)],
            watchdog: false,
            buddy_watchdog: false,
            rate: Box::new(|moment| moment.code),
            task_cpu: Box::new(|_| Some(Cpu(0))),
            lifetime: Duration::from_secs(1),
            ignored_signals: &[],
            usage: UsageCounts::default(),
            refusal: Box::new(|_| None),
            descriptor_limit: usize::MAX,
            lateness: Box::new(|_| Duration::ZERO),
            cgroup_times: |times| times,
            script: Vec::new(),
        }
    }
}

impl World {
    /// The index of the PMU that takes `attr`, and the event's code there.
    pub(super) fn decode(&self, attr: &Attr) -> Option<(usize, u64)> {
        // The upper half of a generic event's config may name its PMU (`PERF_PMU_TYPE_SHIFT`).
        let config = attr.config[0];
        let generic_id = config & u64::from(u32::MAX);
        let generic_pmu = match (config >> 32) as u32 {
            0 => self.pmus.first()?.kind,
            kind => PmuType(kind),
        };

        let (kind, code) = match attr.kind {
            PmuType::HARDWARE => (generic_pmu, *GENERIC_CODES.get(generic_id as usize)?),
            PmuType::CACHE => (generic_pmu, generic_id << 8 | 0xee),
            kind => (kind, config),
        };
        let index = self.pmus.iter().position(|pmu| pmu.kind == kind)?;
        Some((index, code))
    }
}

/// A simulated hardware PMU.
#[derive(Clone)]
pub struct Pmu {
    pub kind: PmuType,
    /// The number of general-purpose counters.
    pub general: usize,
    /// The codes of the events that have a counter of their own.
    pub fixed: &'static [u64],
    /// The CPUs of a core PMU. `None` for an uncore PMU, which sees no tasks or privilege levels.
    pub cpus: Option<Range<u32>>,
    /// Whether its check of a group leaves out a disabled leader, as Arm's `validate_event` does.
    pub overlooks_leader: bool,
    /// Whether it refuses a group that cannot fit. `amd_uncore_event_init` does not.
    pub checks_groups: bool,
    /// What the driver's tables say an event needs, by its code and `config1`.
    pub needs: fn(u64, u64) -> Needs,
}

impl Pmu {
    /// A core PMU with Intel's three fixed counters.
    pub fn core(general: usize) -> Self {
        Self {
            kind: PmuType::RAW,
            general,
            fixed: &[INSTRUCTIONS, CYCLES, REF_CYCLES],
            cpus: Some(0..u32::MAX),
            overlooks_leader: false,
            checks_groups: true,
            needs: |_, _| Needs::ANY,
        }
    }

    /// A core PMU on which `slots` and the eight topdown events need no general counter.
    pub fn core_with_topdown(general: usize) -> Self {
        #[rustfmt::skip]
        let fixed = &[
            INSTRUCTIONS, CYCLES, REF_CYCLES, SLOTS,
            0x8000, 0x8100, 0x8200, 0x8300, 0x8400, 0x8500, 0x8600, 0x8700,
        ];
        Self {
            fixed,
            ..Self::core(general)
        }
    }

    /// An uncore PMU with four counters and the type number `kind`.
    pub fn uncore(kind: u32) -> Self {
        Self {
            kind: PmuType(kind),
            general: 4,
            fixed: &[],
            cpus: None,
            overlooks_leader: false,
            checks_groups: true,
            needs: |_, _| Needs::ANY,
        }
    }

    pub(super) fn is_core(&self) -> bool {
        self.cpus.is_some()
    }

    pub(super) fn exists_on(&self, cpu: Cpu) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu.0))
    }
}
