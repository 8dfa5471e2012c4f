//! The times of a run: when readings are due, when `-D` enables counting, and how long it was enabled.
//!
//! All points in time are on the host's monotonic clock.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use crate::source::Ticker;
use crate::stream::SnapshotKind;

const SLICES_PER_INTERVAL: u32 = 16;
const MIN_SLICE: Duration = Duration::from_millis(1);
/// An edge of `-D` may be late by a tenth of its window, but within these bounds.
const EDGE_TOLERANCE: RangeInclusive<Duration> =
    Duration::from_millis(20)..=Duration::from_millis(100);
/// A tick is held back for a tenth of the interval, but not if that is below these bounds, and no
/// longer than they allow.
const TICK_HOLD: RangeInclusive<Duration> = Duration::from_millis(2)..=Duration::from_millis(50);

/// When counting is enabled, as `-D` says.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Delay {
    /// From the start.
    #[default]
    None,
    /// From this long after the command starts. The run's clock starts then too.
    After(Duration),
    /// In these windows after the command starts, and whenever `--control` says so.
    Windows(Vec<Range<Duration>>),
}

impl Delay {
    /// How long after the command's start the run's clock starts.
    pub(super) fn clock_offset(&self) -> Duration {
        match self {
            Self::After(delay) => *delay,
            Self::None | Self::Windows(_) => Duration::ZERO,
        }
    }
}

/// A moment at which `-D` enables or disables counting.
#[derive(Clone, Copy)]
pub(super) struct DelayEdge {
    pub at: Duration,
    pub enables: bool,
    /// How late it may be carried out before the counts are those of another window.
    tolerance: Duration,
}

impl DelayEdge {
    pub fn is_missed(&self, now: Duration) -> bool {
        now > self.at + self.tolerance
    }
}

/// The edges of `-D` that are still to come, in order.
#[derive(Default)]
pub(super) struct DelayEdges(VecDeque<DelayEdge>);

impl DelayEdges {
    pub fn new(delay: &Delay, command_start: Duration) -> Self {
        let edge = |offset: Duration, enables, window: Duration| DelayEdge {
            at: command_start + offset,
            enables,
            tolerance: (window / 10)
                .clamp(*EDGE_TOLERANCE.start(), *EDGE_TOLERANCE.end())
                .min(window),
        };

        Self(match delay {
            Delay::None => VecDeque::new(),
            Delay::After(delay) => [edge(*delay, true, Duration::MAX)].into(),
            Delay::Windows(windows) => windows
                .iter()
                .flat_map(|&Range { start, end }| {
                    let length = end.saturating_sub(start);
                    [edge(start, true, length), edge(end, false, length)]
                })
                .collect(),
        })
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.0.front().map(|edge| edge.at)
    }

    /// Removes and returns the next edge, if it is due.
    pub fn take_due(&mut self, now: Duration) -> Option<DelayEdge> {
        if self.deadline()? > now {
            return None;
        }
        self.0.pop_front()
    }
}

/// When snapshots are due: a tick ends each interval, and slices between the ticks give multiplexed
/// counts their error bars.
#[derive(Default)]
pub(super) struct SnapshotTimers {
    ticks: Option<Ticker>,
    slices: Option<Ticker>,
    /// How many more ticks `--interval-count` allows.
    ticks_left: Option<u64>,
}

impl SnapshotTimers {
    /// `rotation_cycle` is the time in which every multiplexed group gets a turn; without it there
    /// are no slices.
    pub fn new(
        origin: Duration,
        interval: Option<Duration>,
        interval_count: Option<u64>,
        rotation_cycle: Option<Duration>,
    ) -> Self {
        Self {
            ticks: interval.map(|interval| Ticker::new(origin, interval)),
            slices: rotation_cycle.map(|cycle| Ticker::new(origin, slice_length(cycle, interval))),
            ticks_left: interval_count,
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        let tickers = self.ticks.iter().chain(&self.slices);
        tickers.map(Ticker::deadline).min()
    }

    /// The snapshot that is due, if any. A tick stands in for a slice that is due with it.
    pub fn take_due(&mut self, now: Duration) -> Option<SnapshotKind> {
        let is_tick_due = self.ticks.as_mut().is_some_and(|ticks| ticks.take_due(now));
        let is_slice_due = self
            .slices
            .as_mut()
            .is_some_and(|slices| slices.take_due(now));

        if is_tick_due {
            return Some(SnapshotKind::Tick);
        }
        if self.ticks.is_none()
            && let Some(slices) = &mut self.slices
        {
            slices.back_off();
        }
        is_slice_due.then_some(SnapshotKind::Slice)
    }

    /// Counts a tick against `--interval-count`. After the last, nothing more is due.
    pub fn count_tick(&mut self) {
        if let Some(left) = &mut self.ticks_left {
            *left -= 1;
        }
        if self.is_finished() {
            self.ticks = None;
            self.slices = None;
        }
    }

    pub fn stop_slices(&mut self) {
        self.slices = None;
    }

    /// Whether more intervals are to come.
    pub fn has_ticks(&self) -> bool {
        self.ticks.is_some()
    }

    /// Whether the next tick is the last that `--interval-count` allows.
    pub fn is_last_interval(&self) -> bool {
        self.ticks_left == Some(1)
    }

    /// Whether `--interval-count` has been reached.
    pub fn is_finished(&self) -> bool {
        self.ticks_left == Some(0)
    }
}

/// For how long a tick is held back in case the run ends, so that its last moments join that tick.
pub(super) fn tick_hold(interval: Duration) -> Option<Duration> {
    let hold = interval / 10;
    (hold >= *TICK_HOLD.start()).then(|| hold.min(*TICK_HOLD.end()))
}

/// A whole number of rotation cycles, so that every group has the same share of each slice.
fn slice_length(rotation_cycle: Duration, interval: Option<Duration>) -> Duration {
    let cycle = rotation_cycle.max(MIN_SLICE);
    let wanted = interval.unwrap_or_default() / SLICES_PER_INTERVAL;
    let cycles = (wanted.as_nanos() / cycle.as_nanos()).clamp(1, u32::MAX.into());
    cycle * cycles as u32
}

/// The time since a run began, and for how much of it counting was enabled.
#[derive(Default)]
pub(super) struct RunClock {
    origin: Duration,
    /// `None` while counting is disabled.
    enabled_since: Option<Duration>,
    enabled_before: Duration,
}

impl RunClock {
    /// A clock that starts at `now`.
    pub fn new(now: Duration, enabled: bool) -> Self {
        Self {
            origin: now,
            enabled_since: enabled.then_some(now),
            enabled_before: Duration::ZERO,
        }
    }

    pub fn set_enabled(&mut self, now: Duration, enabled: bool) {
        self.enabled_before = self.time_enabled(now);
        self.enabled_since = enabled.then_some(now);
    }

    /// Moves the beginning of the run to the moment at which counting was last enabled.
    pub fn restart(&mut self) {
        self.origin = self.enabled_since.unwrap_or(self.origin);
    }

    pub fn elapsed(&self, now: Duration) -> Duration {
        now - self.origin
    }

    pub fn time_enabled(&self, now: Duration) -> Duration {
        let current = self.enabled_since.map(|since| now - since);
        self.enabled_before + current.unwrap_or_default()
    }
}
