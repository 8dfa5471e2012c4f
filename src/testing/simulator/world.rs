//! What a test says about the simulated machine: its counters, its true rates and its mishaps.

use std::ops::Range;
use std::time::Duration;

use crate::attr::{Attr, PmuType};
use crate::cpus::Cpu;
use crate::sys::{Errno, OpenArgs};

pub const CYCLES: u64 = 0x3c;
pub const INSTRUCTIONS: u64 = 0xc0;
const REF_CYCLES: u64 = 0x300;
/// What each generic hardware event stands for, by its number.
const GENERIC: [u64; 10] = [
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

/// One event on one CPU at one time.
#[derive(Clone, Copy)]
pub struct Moment {
    pub code: u64,
    pub cpu: Cpu,
    pub time: Duration,
}

type Rule<Question, Answer> = Box<dyn Fn(Question) -> Answer>;

pub struct World {
    pub pmus: Vec<Pmu>,
    /// A pinned cycles event sits on every CPU.
    pub watchdog: bool,
    /// Hardware events in a millisecond. It is asked at least once for each turn of the rotation.
    pub rate: Rule<Moment, u64>,
    /// Where the one simulated task runs; `None` while it sleeps. It is asked as often as `rate`.
    pub whereabouts: Rule<Duration, Option<Cpu>>,
    /// How long the task lives.
    pub lifetime: Duration,
    pub refusal: Rule<OpenArgs, Option<Errno>>,
    pub descriptor_limit: usize,
    /// By how much the wake-up for a deadline is late.
    pub lateness: Rule<Duration, Duration>,
    /// In the order of time.
    pub script: Vec<(Duration, Happening)>,
}

#[derive(Clone)]
pub struct Pmu {
    pub kind: PmuType,
    pub general: usize,
    /// The events that have a counter of their own.
    pub fixed: &'static [u64],
    /// `None` for an uncore PMU, which sees no tasks and no privilege levels.
    pub cpus: Option<Range<u32>>,
    /// As on Arm, its check of a group leaves out a leader that is off and waits for no exec.
    pub overlooks_leader: bool,
}

#[derive(Clone, Copy)]
pub enum Happening {
    Offline(Cpu),
    Online(Cpu),
    /// From now on, another program's pinned events hold this many general counters of the CPU.
    Held(Cpu, usize),
    Signal(i32),
}

impl Default for World {
    /// Four general counters, and for one second each event happens as often in a millisecond as its code says.
    fn default() -> Self {
        Self {
            pmus: vec![Pmu::core(4)],
            watchdog: false,
            rate: Box::new(|moment| moment.code),
            whereabouts: Box::new(|_| Some(Cpu(0))),
            lifetime: Duration::from_secs(1),
            refusal: Box::new(|_| None),
            descriptor_limit: usize::MAX,
            lateness: Box::new(|_| Duration::ZERO),
            script: Vec::new(),
        }
    }
}

impl World {
    /// The PMU that takes `attr`, and the event's code there.
    pub(super) fn decode(&self, attr: &Attr) -> Option<(usize, u64)> {
        let (config, low) = (attr.config[0], attr.config[0] & u64::from(u32::MAX));
        let named_or_first = match (config >> 32) as u32 {
            0 => self.pmus.first()?.kind,
            kind => PmuType(kind),
        };
        let (kind, code) = match attr.kind {
            PmuType::HARDWARE => (named_or_first, *GENERIC.get(low as usize)?),
            PmuType::CACHE => (named_or_first, low << 8 | 0xee),
            kind => (kind, config),
        };
        Some((self.pmus.iter().position(|pmu| pmu.kind == kind)?, code))
    }
}

impl Pmu {
    pub fn core(general: usize) -> Self {
        let fixed = &[INSTRUCTIONS, CYCLES, REF_CYCLES];
        Self {
            kind: PmuType::RAW,
            general,
            fixed,
            cpus: Some(0..u32::MAX),
            overlooks_leader: false,
        }
    }

    /// `slots` has a fixed counter, and the topdown fractions need no counter of their own.
    pub fn core_with_topdown(general: usize) -> Self {
        let fixed = &[
            INSTRUCTIONS,
            CYCLES,
            REF_CYCLES,
            0x400,
            0x8000,
            0x8100,
            0x8200,
            0x8300,
            0x8400,
            0x8500,
            0x8600,
            0x8700,
        ];
        Self {
            fixed,
            ..Self::core(general)
        }
    }

    pub fn uncore(kind: u32) -> Self {
        Self {
            kind: PmuType(kind),
            general: 4,
            fixed: &[],
            cpus: None,
            overlooks_leader: false,
        }
    }

    pub(super) fn exists_on(&self, cpu: Cpu) -> bool {
        self.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu.0))
    }
}

/// The counters of a PMU that are in use.
#[derive(Clone, Copy, Default)]
pub(super) struct Taken {
    pub general: usize,
    /// A bit for each.
    pub fixed: u32,
}

impl Taken {
    /// With these events on as well; `None` if there is no room for all of them.
    pub fn with(mut self, pmu: &Pmu, codes: impl IntoIterator<Item = u64>) -> Option<Self> {
        for code in codes {
            match pmu.fixed.iter().position(|&own| own == code) {
                Some(counter) if self.fixed & 1 << counter == 0 => self.fixed |= 1 << counter,
                _ if self.general < pmu.general => self.general += 1,
                _ => return None,
            }
        }
        Some(self)
    }
}
