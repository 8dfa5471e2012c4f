//! A deadline that repeats on a fixed grid, so that lateness never adds up.

use std::time::Duration;

/// [`Ticker::back_off`] doubles the period each time that this many more have passed.
const PERIODS_PER_DOUBLING: u32 = 32;

/// A repeating deadline. All its times are on the host's monotonic clock.
#[derive(Clone, Copy)]
pub struct Ticker {
    deadline: Duration,
    period: Duration,
    expirations: u32,
}

impl Ticker {
    /// A ticker that is first due one `period` after `origin`.
    pub fn new(origin: Duration, period: Duration) -> Self {
        Self {
            deadline: origin + period,
            period,
            expirations: 0,
        }
    }

    /// When it is next due.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// Returns whether it is due, and if so moves on to the first deadline after `now`.
    ///
    /// Deadlines that were missed are skipped, so a stall gives one long period.
    pub fn take_due(&mut self, now: Duration) -> bool {
        let Some(lateness) = now.checked_sub(self.deadline) else {
            return false;
        };

        let into_period = lateness.as_nanos() % self.period.as_nanos();
        self.deadline = now - Duration::from_nanos(into_period as u64) + self.period;
        self.expirations = self.expirations.wrapping_add(1);
        true
    }

    /// Doubles the period now and then, so that a long run has only logarithmically many deadlines.
    pub fn back_off(&mut self) {
        if self.expirations >= 2 * PERIODS_PER_DOUBLING {
            self.deadline += self.period;
            self.period *= 2;
            self.expirations = PERIODS_PER_DOUBLING;
        }
    }
}
