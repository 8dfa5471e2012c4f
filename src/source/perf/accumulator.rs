//! Turns the raw values of a slot's counter into totals since the run began.

use crate::stream::Reading;

/// What read(2) gives for one counter.
#[derive(Clone, Copy, Default)]
pub(super) struct RawCount {
    pub value: u64,
    pub time_enabled: u64,
    pub time_running: u64,
}

impl RawCount {
    pub fn of(reading: &Reading) -> Self {
        Self {
            value: reading.value,
            time_enabled: reading.enabled,
            time_running: reading.running,
        }
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            value: operation(self.value, other.value),
            time_enabled: operation(self.time_enabled, other.time_enabled),
            time_running: operation(self.time_running, other.time_running),
        }
    }
}

/// The totals of one slot. They carry on when its counter is closed and another is opened.
///
/// `PERF_EVENT_IOC_RESET` cannot replace this: it clears neither the times nor the counts of
/// children that have exited (`_perf_event_reset`).
#[derive(Clone, Copy, Default)]
pub(super) struct Accumulator {
    /// The last read of the present counter.
    pub raw: RawCount,
    /// The totals of earlier counters, less what this one counted before the run. It wraps around.
    offset: RawCount,
    /// With a task clock: the time for which the task was on the counter's CPUs without it running.
    time_waiting: u64,
    /// How many of the events were our own doing.
    discounted: u64,
}

impl Accumulator {
    /// Leaves out everything that has been read so far.
    pub fn reset(&mut self) {
        self.offset = RawCount::default().combine(self.raw, u64::wrapping_sub);
    }

    /// Leaves out `count` of the events.
    pub fn discount(&mut self, count: u64) {
        self.discounted += count;
    }

    /// Keeps the totals, and expects the next counter to start from zero.
    pub fn carry_over(&mut self) {
        self.offset = self.total();
        self.raw = RawCount::default();
    }

    /// The totals since the run began.
    pub fn total(&self) -> RawCount {
        self.raw.combine(self.offset, u64::wrapping_add)
    }

    /// What has been added to the totals `earlier`.
    pub fn since(&self, earlier: RawCount) -> RawCount {
        self.total().combine(earlier, u64::saturating_sub)
    }

    /// Makes these the total times. Those of later reads add to them.
    pub fn set_times(&mut self, enabled: u64, running: u64) {
        self.offset.time_enabled = enabled.wrapping_sub(self.raw.time_enabled);
        self.offset.time_running = running.wrapping_sub(self.raw.time_running);
    }

    /// Writes the totals to `reading`. A gauge's value is its last level.
    ///
    /// `time_on_cpus` is given for a task that is counted on some CPUs only. The kernel counts its
    /// time on the others as enabled, though nothing was missed there.
    pub fn write(&mut self, reading: &mut Reading, time_on_cpus: Option<u64>, is_gauge: bool) {
        let total = self.total();
        reading.value = if is_gauge {
            self.raw.value
        } else {
            // A read may have come between an event and its discount.
            total
                .value
                .saturating_sub(self.discounted)
                .max(reading.value)
        };
        reading.enabled = total.time_enabled;
        reading.running = total.time_running;

        if let Some(time_on_cpus) = time_on_cpus {
            let could_have_run = time_on_cpus.min(total.time_enabled);
            let waiting = could_have_run.saturating_sub(total.time_running);
            self.time_waiting = self.time_waiting.max(waiting);
            reading.enabled = total.time_running + self.time_waiting;
        }
    }
}
