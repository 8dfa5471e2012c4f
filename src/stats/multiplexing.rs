//! The error bar of a count that was on the hardware for only part of the run.
//!
//! The run is cut into slices, and each predicts the whole. The variance comes from differences
//! between neighbours: every slice is sampled, so a slow change of phase is no source of error.

use std::sync::OnceLock;

use super::significance::Student;

pub const MAX_SLICES: usize = 64;
const MIN_SLICES: usize = 8;
const NORMAL_KURTOSIS: f64 = 3.0;
const LEVEL: f64 = 0.95;
/// Neighbouring differences share a slice, so each is worth less than one degree of freedom.
const FREEDOM_PER_DIFFERENCE: f64 = 0.6;

/// Half the width of the 95% interval, in the unit of the predictions, which are in time order.
///
/// `None` where there is nothing to go by: too few slices, one that is not a number, or no variance
/// among them. A count that ran all the time has no bar either.
pub fn multiplexing_half_width(predictions: &[f64], running_share: f64) -> Option<f64> {
    if predictions.len() < MIN_SLICES {
        return None;
    }
    let slices = predictions.len() as f64;
    let powers = |power| {
        predictions
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).powi(power))
            .sum::<f64>()
    };
    let squares = powers(2);
    // When a few differences make up the variance, as with bursts, it is known only as well as from a few.
    let telling = (NORMAL_KURTOSIS * squares * squares / powers(4)).round() as usize;
    if telling == 0 {
        return None;
    }
    let variance = (1.0 - running_share) * squares / (2.0 * slices * (slices - 1.0));
    Some(reach(predictions.len().min(telling.saturating_add(1)))? * variance.sqrt())
        .filter(|width| width.is_normal())
}

/// In standard errors. It takes a search to find, and every row of every interval needs it.
fn reach(slices: usize) -> Option<f64> {
    static KNOWN: [OnceLock<Option<f64>>; MAX_SLICES + 1] = [const { OnceLock::new() }; _];
    let find = || Some(Student::new(FREEDOM_PER_DIFFERENCE * (slices - 1) as f64)?.reach(LEVEL));
    *KNOWN.get(slices)?.get_or_init(find)
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let found = multiplexing_half_width(&alternating(slices), share).unwrap();
            assert!((found - width).abs() < 2e-3, "{slices} slices: {found}");
        }
    }

    #[test]
    fn a_change_of_phase_costs_less_than_noise_of_the_same_size() {
        let phases = [[100.0; 16], [108.0; 16]].concat();
        let width = |predictions| multiplexing_half_width(predictions, 0.5).unwrap();
        assert!(width(&phases) < width(&alternating(32)) / 2.0);
    }

    #[test]
    fn without_evidence_the_bar_is_unknown() {
        assert_eq!(multiplexing_half_width(&alternating(7), 0.5), None);
        assert_eq!(multiplexing_half_width(&[5.0; 32], 0.5), None);
        for share in [1.0, 1.01, f64::NAN] {
            assert_eq!(multiplexing_half_width(&alternating(32), share), None);
        }
        for bad in [f64::NAN, f64::INFINITY] {
            assert_eq!(
                multiplexing_half_width(&[alternating(32), vec![bad]].concat(), 0.5),
                None
            );
        }
    }
}
