//! A value together with how far to trust it. Every view prints this and decides nothing anew.

use crate::stream::GapCauses;

/// The value of an event or a metric in one place over one window of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measurement {
    pub value: Value,
    /// `time_enabled` in nanoseconds, summed over its slots. A metric has that of its least
    /// covered input.
    pub enabled: u64,
    /// `time_running`, in the same way.
    pub running: u64,
    /// Why the value lacks some events, or why there is none. Empty if it is whole.
    pub gaps: GapCauses,
    pub error: ErrorBar,
}

impl Measurement {
    /// Whether it has a number that lacks some events. Every view must mark such a number.
    pub fn is_partial(&self) -> bool {
        !self.gaps.is_empty() && self.value.or_idle_zero().is_some()
    }

    /// The share of its enabled time for which it had a hardware counter, in hundredths of a
    /// percent. It is never rounded up.
    pub fn coverage(&self) -> u64 {
        if self.running >= self.enabled {
            return 10_000;
        }

        (u128::from(self.running) * 10_000 / u128::from(self.enabled)) as u64
    }

    /// Whether it had a hardware counter for some of the time, but not for all.
    pub fn is_multiplexed(&self) -> bool {
        self.running > 0 && self.running < self.enabled
    }
}

/// A number, or the reason that there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    Count(u64),
    Real(f64),
    /// The target did not run. That is a true zero, which perf prints as `<not counted>`.
    Idle,
    #[default]
    NotCounted,
    NotSupported,
    /// The event happens only in the kernel, and only user mode was counted. perf prints 0.
    KernelOnly,
    /// A metric whose inputs were counted, but that divides by zero.
    Undefined,
}

impl Value {
    /// The number, if it is a count or a real.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Count(count) => Some(count as f64),
            Self::Real(value) => Some(value),
            _ => None,
        }
    }

    /// Like [`Self::number`], but a target that did not run has counted zero.
    pub fn or_idle_zero(self) -> Option<f64> {
        match self {
            Self::Idle => Some(0.0),
            _ => self.number(),
        }
    }
}

/// The uncertainty that multiplexing adds to a value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ErrorBar {
    #[default]
    Exact,
    /// Half the width of the 95% interval, in percent of the value.
    Percent(f64),
    /// The value is an estimate, and there were too few slices to say how good.
    Unknown,
}

impl ErrorBar {
    /// The square of half the interval's width, in the unit of `value`; NaN if it is unknown.
    /// Independent errors add up in this form.
    pub(super) fn squared_half_width(self, value: f64) -> f64 {
        match self {
            Self::Exact => 0.0,
            Self::Percent(percent) => (value * percent / 100.0).powi(2),
            Self::Unknown => f64::NAN,
        }
    }

    /// Whether the two read the same once they are rounded for printing.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Percent(a), Self::Percent(b)) => (a - b).abs() < 0.01,
            _ => self == other,
        }
    }
}
