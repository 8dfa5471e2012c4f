//! Adds slots up. Each is scaled by its own coverage first: 100 counted all the time plus 100
//! counted for a tenth of it is 1100.

use std::time::Duration;

use smallvec::SmallVec;

use super::measurement::{ErrorBar, Measurement, Value};
use crate::stream::{GapCause, GapCauses, Gauge, Reading};

/// The slots behind one measurement.
#[derive(Debug, Default)]
pub(super) struct Sum {
    /// The indexes of the slots that the kernel accepted. Where there are many sums, each has few
    /// slots, and a tick would spend most of its time following pointers to them.
    pub slots: SmallVec<[usize; 2]>,
    /// The kernel refused some further slots.
    pub refused: bool,
    pub gauge: Option<Gauge>,
    /// None of its events can be seen from user mode, where they were counted.
    pub kernel_only: bool,
    /// With `--no-multiplex`: the length of the pass that counted it.
    pub pass_length: Option<Duration>,
    /// How many CPUs or threads it spans.
    pub places: usize,
    /// How many PMUs it spans.
    pub sources: usize,
}

/// What a slot would have counted had it had a hardware counter all the time, as
/// perf_event_open(2) gives it under `time_running`. `running` must not be zero.
fn scaled(reading: Reading) -> u64 {
    if reading.running >= reading.enabled {
        return reading.value;
    }

    // At 3 GHz the product leaves 64 bits within three seconds.
    let product = u128::from(reading.value) * u128::from(reading.enabled);
    let running = u128::from(reading.running);
    let estimate = (product + running / 2) / running;

    estimate.try_into().unwrap_or(u64::MAX)
}

impl Sum {
    /// The measurement over a window. `ends` gives a slot's readings at its start and its end.
    #[inline]
    pub fn measure(&self, ends: impl Fn(usize) -> (Reading, Reading), scale: bool) -> Measurement {
        let mut count = 0_u64;
        let mut levels = Levels::default();
        let mut enabled = 0_u64;
        let mut running = 0_u64;
        let mut gaps = GapCauses::NONE;
        let mut was_disabled = false;

        for &slot in &self.slots {
            let (earlier, later) = ends(slot);
            let window = later.since(earlier);

            if window.running == 0 {
                if window.enabled > 0 {
                    gaps.insert(GapCause::NeverScheduled);
                }
            } else if self.gauge.is_some() {
                levels.add(later.level());
            } else {
                count = count.saturating_add(if scale { scaled(window) } else { window.value });
            }

            enabled = enabled.saturating_add(window.enabled);
            running = running.saturating_add(window.running);
            gaps = gaps.union(window.gap_causes);
            was_disabled |= window.pauses > 0;
        }

        if self.refused {
            gaps.insert(GapCause::Refused);
        }

        let value = match (running, self.gauge) {
            (0, _) if self.refused && self.slots.is_empty() => Value::NotSupported,
            (0, _) if was_disabled || !gaps.is_empty() => Value::NotCounted,
            (0, _) => Value::Idle,
            (_, Some(gauge)) => levels.combine(gauge),
            (_, None) if self.kernel_only && count == 0 => Value::KernelOnly,
            (_, None) => Value::Count(count),
        };

        let is_estimate = running > 0 && running < enabled && self.gauge.is_none();
        let error = if is_estimate {
            ErrorBar::Unknown
        } else {
            ErrorBar::Exact
        };

        Measurement {
            value,
            enabled,
            running,
            gaps,
            error,
        }
    }
}

/// The levels of a gauge in the slots of a sum.
#[derive(Default)]
struct Levels {
    total: i128,
    highest: Option<i64>,
    count: u32,
}

impl Levels {
    fn add(&mut self, level: i64) {
        self.total += i128::from(level);
        self.highest = self.highest.max(Some(level));
        self.count += 1;
    }

    fn combine(&self, gauge: Gauge) -> Value {
        let (total, divisor) = match gauge {
            Gauge::Sum => (self.total, 1),
            Gauge::Mean => (self.total, self.count),
            Gauge::Max => (self.highest.unwrap_or(0).into(), 1),
        };

        match u64::try_from(total) {
            Ok(total) if divisor == 1 => Value::Count(total),
            _ => Value::Real(total as f64 / f64::from(divisor)),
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

    /// Measures `readings` from the beginning of the run, as a sum that is otherwise like `sum`.
    fn total(sum: Sum, readings: &[Reading]) -> Measurement {
        let slots = (0..readings.len()).collect();
        Sum { slots, ..sum }.measure(|slot| (Reading::default(), readings[slot]), true)
    }

    fn gauge(gauge: Gauge) -> Sum {
        Sum {
            gauge: Some(gauge),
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
    fn each_slot_is_scaled_by_its_own_window() {
        let ends = [
            (read(50, 10, 10), read(150, 20, 20)),
            (read(0, 0, 0), read(100, 10, 1)),
        ];
        let sum = Sum {
            slots: vec![0, 1].into(),
            ..Sum::default()
        };

        let expected = Measurement {
            value: Value::Count(1100),
            enabled: 20,
            running: 11,
            gaps: GapCauses::NONE,
            error: ErrorBar::Unknown,
        };
        assert_eq!(sum.measure(|slot| ends[slot], true), expected);

        let unscaled = sum.measure(|slot| ends[slot], false);
        assert_eq!(unscaled.value, Value::Count(200));
    }

    #[test]
    fn a_gauge_is_its_last_value_however_long_it_ran() {
        let sum = Sum {
            slots: vec![0].into(),
            ..gauge(Gauge::Sum)
        };

        let measurement = sum.measure(|_| (read(70, 10, 10), read(40, 20, 15)), true);
        assert_eq!(measurement.value, Value::Count(40));
        assert_eq!(measurement.error, ErrorBar::Exact);
    }

    #[test]
    fn temperatures_are_averaged_and_may_be_negative() {
        let level = |level: i64| read(level.cast_unsigned(), 10, 10);
        let unread = read(0, 0, 0);

        for (rule, levels, value) in [
            (Gauge::Mean, &[level(40), level(45)][..], Value::Real(42.5)),
            (Gauge::Mean, &[level(40), unread], Value::Count(40)),
            (Gauge::Mean, &[level(-5)], Value::Real(-5.0)),
            (Gauge::Sum, &[level(40), level(-5)], Value::Count(35)),
            (Gauge::Max, &[level(40), level(45)], Value::Count(45)),
        ] {
            assert_eq!(total(gauge(rule), levels).value, value);
        }
    }

    #[test]
    fn zero_missing_and_partial_are_told_apart() {
        use GapCause::{Evicted, NeverScheduled, Refused};

        let whole = read(5, 10, 10);
        let starved = read(0, 10, 0);
        let asleep = read(0, 0, 0);
        let disabled = Reading {
            pauses: 1,
            ..asleep
        };
        let mut evicted = whole;
        evicted.add_gap(Evicted);

        for (readings, refused, value, cause) in [
            (&[whole, asleep][..], false, Value::Count(5), None),
            (&[whole, disabled], false, Value::Count(5), None),
            (
                &[starved, whole],
                false,
                Value::Count(5),
                Some(NeverScheduled),
            ),
            (&[evicted, evicted], false, Value::Count(10), Some(Evicted)),
            (&[whole], true, Value::Count(5), Some(Refused)),
            (&[asleep], false, Value::Idle, None),
            (&[], false, Value::Idle, None),
            (&[starved], false, Value::NotCounted, Some(NeverScheduled)),
            (&[disabled, asleep], false, Value::NotCounted, None),
            (&[asleep], true, Value::NotCounted, Some(Refused)),
            (&[], true, Value::NotSupported, Some(Refused)),
        ] {
            let sum = Sum {
                refused,
                ..Sum::default()
            };
            let measurement = total(sum, readings);

            assert_eq!(measurement.value, value, "{readings:?} {refused}");
            assert_eq!(measurement.gaps.iter().next(), cause);
            assert_eq!(
                measurement.is_partial(),
                cause.is_some() && value.number().is_some()
            );
        }
    }

    #[test]
    fn the_zero_of_an_event_that_user_mode_cannot_see_is_no_count() {
        let sum = Sum {
            kernel_only: true,
            ..Sum::default()
        };

        assert_eq!(total(sum, &[read(0, 10, 10)]).value, Value::KernelOnly);
    }

    #[test]
    fn only_a_count_that_missed_some_time_is_an_estimate() {
        let readings = [read(5, 10, 10), read(5, 10, 9), read(0, 10, 0)];
        let errors = readings.map(|reading| total(Sum::default(), &[reading]).error);

        assert_eq!(
            errors,
            [ErrorBar::Exact, ErrorBar::Unknown, ErrorBar::Exact]
        );
    }
}
