//! When things are due in a run. Ticks lie on a fixed grid, so lateness never adds up.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

/// How often CPUs and cgroups are looked at, at most and at least.
const UPKEEP_GAPS: Range<Duration> = Duration::from_millis(200)..Duration::from_secs(1);
/// A reading first looks for news of CPUs if the last look is this old. At any interval, that is at
/// most five system calls in the shortest gap between rounds of upkeep.
pub(super) const GLANCE_GAP: Duration = Duration::from_millis(40);
/// How often the times of tasks are read at first, unless short intervals do that.
pub(super) const TIMES_GAP: Duration = Duration::from_millis(50);
const SLICES_IN_AN_INTERVAL: u32 = 16;
/// Slices double in length after this many, so that a long run is not read ever more often.
const SLICES_OF_ONE_LENGTH: u32 = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Delay {
    #[default]
    None,
    /// The run, and its clock, begin this long after the command.
    After(Duration),
    /// Counting is on in these windows, and when `--control` says so.
    Windows(Vec<Range<Duration>>),
}

/// A deadline that repeats.
#[derive(Clone, Copy)]
pub(super) struct Ticker {
    pub next: Duration,
    period: Duration,
    beats: u32,
}

impl Ticker {
    pub fn new(origin: Duration, period: Duration) -> Self {
        Self {
            next: origin + period,
            period,
            beats: 0,
        }
    }

    /// Whether a beat is due. Beats that were missed are skipped, so a stall gives one long interval.
    pub fn strikes(&mut self, now: Duration) -> bool {
        let Some(late) = now.checked_sub(self.next) else {
            return false;
        };
        let into_period = Duration::from_nanos((late.as_nanos() % self.period.as_nanos()) as u64);
        self.next = now - into_period + self.period;
        self.beats = self.beats.wrapping_add(1);
        true
    }

    pub fn for_upkeep(origin: Duration, interval: Option<Duration>) -> Self {
        // A whole number of intervals needs no wake-ups of its own.
        let period = interval
            .filter(|interval| *interval <= UPKEEP_GAPS.end)
            .map(|interval| {
                interval * UPKEEP_GAPS.start.as_nanos().div_ceil(interval.as_nanos()) as u32
            });
        Self::new(origin, period.unwrap_or(UPKEEP_GAPS.end))
    }

    /// A slice is a whole number of rotation cycles, so that every group has the same share of each.
    pub fn for_slices(origin: Duration, cycle: Duration, interval: Option<Duration>) -> Self {
        let cycle = cycle.max(Duration::from_millis(1));
        let cycles = interval.map_or(1, |interval| {
            (interval / SLICES_IN_AN_INTERVAL).as_nanos() / cycle.as_nanos()
        });
        Self::new(origin, cycle * cycles.clamp(1, u32::MAX.into()) as u32)
    }

    pub fn slow_down(&mut self) {
        if self.beats >= 2 * SLICES_OF_ONE_LENGTH {
            self.next += self.period;
            (self.period, self.beats) = (self.period * 2, SLICES_OF_ONE_LENGTH);
        }
    }
}

pub(super) struct Switch {
    pub at: Duration,
    pub on: bool,
}

impl Delay {
    pub(super) fn switches(&self, launch: Duration) -> VecDeque<Switch> {
        match self {
            Self::None => VecDeque::new(),
            Self::After(delay) => [Switch {
                at: launch + *delay,
                on: true,
            }]
            .into(),
            Self::Windows(windows) => {
                let edges = |window: &Range<Duration>| {
                    [
                        Switch {
                            at: launch + window.start,
                            on: true,
                        },
                        Switch {
                            at: launch + window.end,
                            on: false,
                        },
                    ]
                };
                windows.iter().flat_map(edges).collect()
            }
        }
    }
}

/// All that a run has yet to do at a set time.
#[derive(Default)]
pub(super) struct Due {
    pub ticks: Option<Ticker>,
    pub slices: Option<Ticker>,
    pub upkeep: Option<Ticker>,
    pub task_times: Option<Ticker>,
    pub switches: VecDeque<Switch>,
    pub timeout: Option<Duration>,
    pub kill: Option<Duration>,
}

impl Due {
    pub fn earliest(&self) -> Option<Duration> {
        let beats = [self.ticks, self.slices, self.upkeep, self.task_times]
            .into_iter()
            .flatten()
            .map(|beat| beat.next);
        let once = [
            self.switches.front().map(|switch| switch.at),
            self.timeout,
            self.kill,
        ];
        beats.chain(once.into_iter().flatten()).min()
    }
}

/// Times on the host's clock.
#[derive(Default)]
pub(super) struct Clock {
    pub origin: Duration,
    /// `None` while counting is off.
    pub on_since: Option<Duration>,
    counted_before: Duration,
    pub last_sweep_end: Duration,
    pub last_glance: Duration,
}

impl Clock {
    pub fn new(now: Duration, on: bool) -> Self {
        Self {
            origin: now,
            on_since: on.then_some(now),
            counted_before: Duration::ZERO,
            last_sweep_end: now,
            last_glance: now,
        }
    }

    pub fn switch(&mut self, now: Duration, on: bool) {
        (self.counted_before, self.on_since) = (self.counting(now), on.then_some(now));
    }

    /// For how long counting has been on.
    pub fn counting(&self, now: Duration) -> Duration {
        self.counted_before + self.on_since.map_or(Duration::ZERO, |since| now - since)
    }
}
