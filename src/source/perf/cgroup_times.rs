//! Corrects the `time_enabled` and `time_running` of counters in cgroups.
//!
//! The kernel takes both from a clock that each cgroup has on each CPU. `ctx_sched_in` starts that
//! clock only together with the CPU's own, which keeps running while events are enabled
//! (`ctx_time_freeze`). And `perf_cgroup_event_disable` does not stop it. So from the enabling of a
//! CPU's first cgroup event until the cgroup is next switched in or out there, the clock may:
//!
//! - stand still while the cgroup runs and its events count;
//! - jump by all the time since it was last used;
//! - advance while the cgroup does not run, which looks like a wait for a hardware counter.
//!
//! The counts are right throughout. A `dummy` event is enabled first, to take the jump of a cgroup
//! that is running. For the rest, the times are checked against a clock of our own.

use super::accumulator::RawCount;
use crate::sys::Kernel;

/// In nanoseconds. A longer wait for a first turn is no part of a rotation.
const MAX_FIRST_WAIT: u64 = 500_000_000;

/// Measures for how long any counter has been enabled in the present window, in nanoseconds.
///
/// It starts before the first counter and stops after the last, so no true time exceeds it.
#[derive(Default)]
pub(super) struct Stopwatch {
    /// The kernel's time at which it was started, while it runs.
    started: Option<u64>,
    /// Its total at that time.
    earlier: u64,
    /// Its total before the reads that ended the previous window.
    window_start: u64,
    /// The window's length when it was last looked up. Most counters need no fresher one.
    window_length: u64,
}

impl Stopwatch {
    pub fn set_running(&mut self, kernel: &dyn Kernel, is_running: bool) {
        match (self.started, is_running) {
            (None, true) => self.started = Some(kernel.raw_time()),
            (Some(_), false) => (self.earlier, self.started) = (self.total(kernel), None),
            _ => {}
        }
    }

    pub fn total(&self, kernel: &dyn Kernel) -> u64 {
        self.earlier + self.started.map_or(0, |time| kernel.raw_time() - time)
    }

    /// Starts the next window at `total`, which was taken before any counter was read.
    pub fn begin_window(&mut self, total: u64) {
        self.window_start = total;
        self.window_length = 0;
    }

    fn window_length(&mut self, kernel: &dyn Kernel) -> u64 {
        self.window_length = self.total(kernel) - self.window_start;
        self.window_length
    }

    /// Whether a counter that has just been read can have been enabled for `time` in this window.
    fn allows(&mut self, kernel: &dyn Kernel, time: u64) -> bool {
        // `perf_clock` and ours run at slightly different rates.
        let limit = |length| length + length / 500 + 50_000;
        time <= limit(self.window_length) || time <= limit(self.window_length(kernel))
    }
}

/// What is known of one counter's times.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TimeCheck {
    /// It is not in a cgroup, so its times are right.
    Unneeded,
    /// It is a software event or pinned, so its count is whole whatever its times say.
    NeverWaits,
    /// It may have to wait for a hardware counter.
    MayWait,
    /// So may this one, but its clock has been seen to advance without it.
    RunsFree,
}

/// The times to use for a window.
pub(super) struct CorrectedTimes {
    pub enabled: u64,
    pub running: u64,
    /// The count may have needed another scale than these give it.
    pub is_doubtful: bool,
}

impl TimeCheck {
    /// Takes in a read that directly follows the first enabling, when even a small jump shows.
    pub fn check_start(&mut self, first: RawCount, stopwatch: &mut Stopwatch, kernel: &dyn Kernel) {
        if first.time_running == 0 && !stopwatch.allows(kernel, first.time_enabled) {
            *self = Self::RunsFree;
        }
    }

    /// Corrects the times of a `window`, which follows the totals `before`.
    pub fn correct(
        &mut self,
        before: RawCount,
        window: RawCount,
        has_counted: bool,
        stopwatch: &mut Stopwatch,
        kernel: &dyn Kernel,
    ) -> CorrectedTimes {
        let (enabled, running) = (window.time_enabled, window.time_running);
        let waiting = enabled.saturating_sub(running);
        let may_wait = *self != Self::NeverWaits;
        let unscaled = |time, is_doubtful| CorrectedTimes {
            enabled: time,
            running: time,
            is_doubtful,
        };

        // The clock stands still only if the cgroup has had the CPU all along.
        if has_counted && running == 0 {
            return unscaled(stopwatch.window_length(kernel).max(1), may_wait);
        }

        if !stopwatch.allows(kernel, running) {
            let length = stopwatch.window_length(kernel).max(1);
            if !may_wait || waiting >= length {
                return unscaled(length, may_wait);
            }
            // The jump is in both times, so their difference is right. The scale is too if the
            // cgroup never left the CPU, and is too small otherwise.
            return CorrectedTimes {
                enabled: length,
                running: length - waiting,
                is_doubtful: waiting > 0,
            };
        }
        if !may_wait {
            return unscaled(running, false);
        }

        let still_runs_free = *self == Self::RunsFree && running == 0 && enabled > 0;
        if still_runs_free || !stopwatch.allows(kernel, enabled) {
            *self = Self::RunsFree;
            return unscaled(running, true);
        }

        // A clock that ran free after a jump too small to notice shows only in this.
        let is_first_turn = before.time_running == 0 && running > 0;
        *self = Self::MayWait;
        CorrectedTimes {
            enabled,
            running,
            is_doubtful: is_first_turn && before.time_enabled > MAX_FIRST_WAIT,
        }
    }
}
