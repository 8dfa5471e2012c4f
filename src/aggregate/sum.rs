//! Adds slots up. Each is scaled by its own coverage first: 100 counted all the time plus 100
//! counted for a tenth of it is 1100.

use smallvec::SmallVec;

use super::{ErrorBar, Measurement, Value};
use crate::stream::Reading;

/// The slots behind one figure.
#[derive(Debug, Default)]
pub(super) struct Sum {
    /// Those that the kernel accepted. A tick waits mostly for memory, so a few are kept in place.
    pub slots: SmallVec<[usize; 4]>,
    pub refused: bool,
    pub gauge: bool,
    /// How many CPUs or threads, and how many PMUs, it spans.
    pub places: usize,
    pub sources: usize,
}

/// Slots that were added during the run have no earlier reading, and began at zero.
#[inline]
pub(super) fn change(slot: usize, earlier: &[Reading], later: &[Reading]) -> Reading {
    match (earlier.get(slot), later.get(slot)) {
        (Some(earlier), Some(later)) => later.since(*earlier),
        (_, later) => later.copied().unwrap_or_default(),
    }
}

/// What the counter would have read had it run all the time. `running` is not zero.
pub(super) fn scaled(
    Reading {
        value,
        enabled,
        running,
        ..
    }: Reading,
) -> u64 {
    if running >= enabled {
        return value;
    }
    // At 3 GHz the product leaves 64 bits within three seconds.
    let estimate =
        (u128::from(value) * u128::from(enabled) + u128::from(running / 2)) / u128::from(running);
    estimate.try_into().unwrap_or(u64::MAX)
}

impl Sum {
    #[inline]
    pub fn measure(&self, earlier: &[Reading], later: &[Reading], scale: bool) -> Measurement {
        let (mut count, mut enabled, mut running) = (0_u64, 0_u64, 0_u64);
        let (mut missed, mut paused) = (false, false);
        for &slot in &self.slots {
            let change = change(slot, earlier, later);
            let share = match change.running {
                0 => 0,
                _ if self.gauge => later[slot].value,
                _ if scale => scaled(change),
                _ => change.value,
            };
            count = count.saturating_add(share);
            (enabled, running) = (
                enabled.saturating_add(change.enabled),
                running.saturating_add(change.running),
            );
            missed |= change.gaps > 0 || (change.enabled > 0 && change.running == 0);
            paused |= change.pauses > 0;
        }
        let value = match running {
            1.. => Value::Count(count),
            0 if self.slots.is_empty() && self.refused => Value::NotSupported,
            0 if missed || paused || self.refused => Value::NotCounted,
            0 => Value::Idle,
        };
        let is_estimate = running > 0 && running < enabled && !self.gauge;
        let error = if is_estimate {
            ErrorBar::Unknown
        } else {
            ErrorBar::Exact
        };
        Measurement {
            value,
            enabled,
            running,
            partial: running > 0 && (missed || self.refused),
            error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(value: u64, enabled: u64, running: u64) -> Reading {
        Reading {
            value,
            enabled,
            running,
            ..Reading::default()
        }
    }

    fn of(readings: &[Reading]) -> Sum {
        Sum {
            slots: (0..readings.len()).collect(),
            ..Sum::default()
        }
    }

    #[test]
    fn an_estimate_is_rounded_to_the_nearest_and_does_not_overflow() {
        for (reading, estimate) in [
            (read(100, 10, 10), 100),
            (read(100, 9, 10), 100),
            (read(100, 10, 1), 1000),
            (read(1, 14, 10), 1),
            (read(1, 15, 10), 2),
            (read(1 << 40, 1 << 40, 1 << 38), 1 << 42),
            (read(u64::MAX, 2, 1), u64::MAX),
        ] {
            assert_eq!(scaled(reading), estimate, "{reading:?}");
        }
    }

    #[test]
    fn each_slot_is_scaled_by_its_own_change() {
        let (earlier, later) = ([read(50, 10, 10)], [read(150, 20, 20), read(100, 10, 1)]);
        let figure = of(&later).measure(&earlier, &later, true);
        let error = ErrorBar::Unknown;
        assert_eq!(
            figure,
            Measurement {
                value: Value::Count(1100),
                enabled: 20,
                running: 11,
                partial: false,
                error
            }
        );
        assert_eq!(
            of(&later).measure(&earlier, &later, false).value,
            Value::Count(200)
        );
    }

    #[test]
    fn a_gauge_is_its_last_value_however_long_it_ran() {
        let (earlier, later) = ([read(70, 10, 10)], [read(40, 20, 15)]);
        let figure = Sum {
            gauge: true,
            ..of(&later)
        }
        .measure(&earlier, &later, true);
        assert_eq!(
            (figure.value, figure.error),
            (Value::Count(40), ErrorBar::Exact)
        );
    }

    #[test]
    fn zero_missing_and_partial_are_told_apart() {
        let (whole, starved, asleep) = (read(5, 10, 10), read(0, 10, 0), read(0, 0, 0));
        let (stopped, paused) = (
            Reading { gaps: 1, ..whole },
            Reading {
                pauses: 1,
                ..asleep
            },
        );
        for (readings, refused, value, partial) in [
            (&[whole, asleep][..], false, Value::Count(5), false),
            (&[whole, paused], false, Value::Count(5), false),
            (&[starved, whole], false, Value::Count(5), true),
            (&[stopped, stopped], false, Value::Count(10), true),
            (&[whole], true, Value::Count(5), true),
            (&[asleep], false, Value::Idle, false),
            (&[], false, Value::Idle, false),
            (&[starved], false, Value::NotCounted, false),
            (&[paused, paused, asleep], false, Value::NotCounted, false),
            (&[asleep], true, Value::NotCounted, false),
            (&[], true, Value::NotSupported, false),
        ] {
            let figure = Sum {
                refused,
                ..of(readings)
            }
            .measure(&[], readings, true);
            assert_eq!(
                (figure.value, figure.partial),
                (value, partial),
                "{readings:?} {refused}"
            );
        }
    }

    #[test]
    fn only_a_count_that_missed_some_time_is_an_estimate() {
        let error = |reading| of(&[reading]).measure(&[], &[reading], true).error;
        let errors = [read(5, 10, 10), read(5, 10, 9), read(0, 10, 0)].map(error);
        assert_eq!(
            errors,
            [ErrorBar::Exact, ErrorBar::Unknown, ErrorBar::Exact]
        );
    }
}
