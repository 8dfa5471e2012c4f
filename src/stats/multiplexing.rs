//! The error bar of a count that had a hardware counter for only part of the run.
//!
//! The run is cut into slices, and the scaled count of each slice predicts the total. The variance
//! is estimated from the differences between neighbouring slices: every slice is sampled, so a slow
//! change in the program's behaviour is no source of error and must not widen the bar.
//!
//! Even a steady program has a short burst now and then, as when it starts or takes a fault, and a
//! group that is seldom on the counters is unlikely to see it. So the bar also allows for one turn
//! of the rotation whose count is unlike that of any slice.

#[cfg(feature = "cli")]
use std::sync::OnceLock;

#[cfg(feature = "cli")]
use super::significance::Student;

/// The largest number of slices that an error bar is computed from.
pub const MAX_SLICES: usize = 64;
const MIN_SLICES: usize = 8;
const NORMAL_KURTOSIS: f64 = 3.0;
const CONFIDENCE: f64 = 0.95;
/// The normal distribution's critical value at `CONFIDENCE`.
const NORMAL_CRITICAL_VALUE: f64 = 1.96;
/// Neighbouring differences share a slice, so each is worth less than one degree of freedom.
const FREEDOM_PER_DIFFERENCE: f64 = 0.6;

/// Half the width of the 95% interval of a scaled count, in the unit of `predictions`.
///
/// `predictions` are in time order, and `running_share` is `time_running / time_enabled`.
/// `one_turn` is the part of the estimate that falls on one turn of the rotation. The result is
/// `None` if there are too few slices, if one is not a number, if they are all equal, or if the
/// event ran all the time.
pub fn multiplexing_half_width(
    predictions: &[f64],
    running_share: f64,
    one_turn: f64,
) -> Option<f64> {
    if predictions.len() < MIN_SLICES {
        return None;
    }

    let mut squares = 0.0;
    let mut fourth_powers = 0.0;
    for pair in predictions.windows(2) {
        let difference = pair[1] - pair[0];
        squares += difference.powi(2);
        fourth_powers += difference.powi(4);
    }

    // When a few bursts make up the variance, it is known only as well as from a few differences.
    let effective_differences =
        (NORMAL_KURTOSIS * squares * squares / fourth_powers).round() as usize;
    if effective_differences == 0 {
        return None;
    }
    let effective_slices = effective_differences
        .saturating_add(1)
        .min(predictions.len());

    let slices = predictions.len() as f64;
    let variance = squares / (2.0 * slices * (slices - 1.0));
    let from_scatter = critical_value(effective_slices)? * variance.sqrt();

    // Of the unseen turn's count only the mean is known. The distribution that assumes no more is the
    // exponential one, whose standard deviation equals its mean.
    let from_unseen_turn = NORMAL_CRITICAL_VALUE * one_turn;

    let half_width = from_scatter.hypot(from_unseen_turn) * (1.0 - running_share).sqrt();
    half_width.is_normal().then_some(half_width)
}

/// Student's critical value for a number of slices. It is cached because finding it takes a
/// numerical search, and every row of every interval needs it.
#[cfg(feature = "cli")]
fn critical_value(slices: usize) -> Option<f64> {
    static CACHE: [OnceLock<Option<f64>>; MAX_SLICES + 1] = [const { OnceLock::new() }; _];

    *CACHE.get(slices)?.get_or_init(|| {
        let student = Student::new(FREEDOM_PER_DIFFERENCE * (slices - 1) as f64)?;
        Some(student.critical_value(CONFIDENCE))
    })
}

/// The library is built without a statistics crate, and shows no error bars.
#[cfg(not(feature = "cli"))]
fn critical_value(_slices: usize) -> Option<f64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scatter_alone(predictions: &[f64], running_share: f64) -> Option<f64> {
        multiplexing_half_width(predictions, running_share, 0.0)
    }

    fn alternating(slices: usize) -> Vec<f64> {
        [100.0, 108.0].into_iter().cycle().take(slices).collect()
    }

    #[test]
    fn the_bar_narrows_with_more_slices_and_more_running_time() {
        for (slices, share, width) in [
            (32, 0.0, 2.096),
            (32, 0.75, 1.048),
            (16, 0.5, 2.262),
            (8, 0.75, 2.725),
        ] {
            let found = scatter_alone(&alternating(slices), share).unwrap();
            assert!((found - width).abs() < 2e-3, "{slices} slices: {found}");
        }
    }

    #[test]
    fn a_change_of_phase_costs_less_than_noise_of_the_same_size() {
        let phases = [[100.0; 16], [108.0; 16]].concat();
        let width = |predictions| scatter_alone(predictions, 0.5).unwrap();
        assert!(width(&phases) < width(&alternating(32)) / 2.0);
    }

    #[test]
    fn steady_slices_still_leave_room_for_one_unseen_turn() {
        let steady = [1000.0, 1000.001].repeat(8);
        let found = multiplexing_half_width(&steady, 0.75, 4.0).unwrap();
        assert!((found - 3.92).abs() < 1e-3, "{found}");
        assert_eq!(multiplexing_half_width(&[5.0; 32], 0.5, 4.0), None);
    }

    #[test]
    fn without_evidence_the_bar_is_unknown() {
        assert_eq!(scatter_alone(&alternating(7), 0.5), None);
        assert_eq!(scatter_alone(&[5.0; 32], 0.5), None);
        for share in [1.0, 1.01, f64::NAN] {
            assert_eq!(scatter_alone(&alternating(32), share), None);
        }
        for bad in [f64::NAN, f64::INFINITY] {
            assert_eq!(
                scatter_alone(&[alternating(32), vec![bad]].concat(), 0.5),
                None
            );
        }
    }
}
