//! How the mean of one sample differs from the mean of another: a t-test and its intervals.

use super::interval::Interval;
use super::moments::Moments;
use super::sign_flip::SignFlipTest;
use super::significance::Student;

/// The difference between the means of a candidate and a baseline.
///
/// Samples without any spread are taken as exact.
#[derive(Clone, Debug)]
pub struct Difference {
    baseline: f64,
    change: f64,
    /// The squared standard error of `baseline`.
    baseline_variance: f64,
    /// The squared standard error of `change`.
    change_variance: f64,
    /// The covariance of `baseline` and `change`.
    covariance: f64,
    student: Student,
    /// For a few pairs, a second test that a difference must also pass.
    sign_flips: Option<SignFlipTest>,
}

impl Difference {
    /// Compares independent samples by Welch's method, which lets their spreads differ.
    ///
    /// `None` unless each sample has two or more values, all finite.
    pub fn between(baseline: &Moments, candidate: &Moments) -> Option<Self> {
        let variance = |sample: &Moments| sample.standard_error().powi(2);
        let change_variance = variance(baseline) + variance(candidate);
        if baseline.count().min(candidate.count()) < 2 || !change_variance.is_finite() {
            return None;
        }

        // The Welch-Satterthwaite equation. Without variance, intervals have no width whatever the
        // degrees of freedom are.
        let term = |sample: &Moments| {
            (variance(sample) / change_variance).powi(2) / (sample.count() - 1) as f64
        };
        let freedom = if change_variance > 0.0 {
            (term(baseline) + term(candidate)).recip()
        } else {
            1.0
        };

        Some(Self {
            baseline: baseline.mean(),
            change: candidate.mean() - baseline.mean(),
            baseline_variance: variance(baseline),
            change_variance,
            covariance: -variance(baseline),
            student: Student::new(freedom)?,
            sign_flips: None,
        })
    }

    /// Compares `pairs` of a baseline's and a candidate's value by their differences, so that what
    /// the two values of a pair have in common cancels out.
    ///
    /// `None` unless there are two or more pairs, all finite.
    pub fn paired(pairs: &[(f64, f64)]) -> Option<Self> {
        let baseline: Moments = pairs.iter().map(|(from, _)| *from).collect();
        let change: Moments = pairs.iter().map(|(from, to)| to - from).collect();
        let products: f64 = pairs
            .iter()
            .map(|(from, to)| (from - baseline.mean()) * (to - from - change.mean()))
            .sum();

        let count = pairs.len() as f64;
        let covariance = products / (count * (count - 1.0));
        if pairs.len() < 2 || !covariance.is_finite() {
            return None;
        }

        Some(Self {
            baseline: baseline.mean(),
            change: change.mean(),
            baseline_variance: baseline.standard_error().powi(2),
            change_variance: change.standard_error().powi(2),
            covariance,
            student: Student::new(count - 1.0)?,
            sign_flips: SignFlipTest::new(pairs),
        })
    }

    /// The baseline's mean.
    pub fn baseline(&self) -> f64 {
        self.baseline
    }

    /// The candidate's mean minus the baseline's.
    pub fn absolute(&self) -> f64 {
        self.change
    }

    /// The change as a share of the baseline: 0.01 is 1% more. `None` for a change from zero.
    pub fn relative(&self) -> Option<f64> {
        if self.change == 0.0 {
            return Some(0.0);
        }
        let share = self.change / self.baseline.abs();
        share.is_finite().then_some(share)
    }

    /// The probability of a difference this large, in either direction, if the true means are equal.
    pub fn p_value(&self) -> f64 {
        let t = self.change / self.change_variance.sqrt();
        let by_t_test = if t.is_nan() {
            1.0
        } else if t.is_infinite() {
            0.0
        } else {
            self.student.p_value(t)
        };

        match &self.sign_flips {
            Some(test) => by_t_test.max(test.p_value()),
            None => by_t_test,
        }
    }

    /// The interval of [`Self::absolute`] with a `confidence` between 0 and 1, such as 0.95.
    pub fn absolute_interval(&self, confidence: f64) -> Interval {
        let half_width = self.student.critical_value(confidence) * self.change_variance.sqrt();
        let by_t_test = Interval::around(self.change, half_width);

        match &self.sign_flips {
            Some(test) => by_t_test.hull(test.absolute_interval(confidence)),
            None => by_t_test,
        }
    }

    /// The interval of [`Self::relative`]. It excludes 0 exactly when the p-value is below 1 − `confidence`.
    ///
    /// `None` where the baseline may be zero, so that the change has no bound.
    pub fn relative_interval(&self, confidence: f64) -> Option<Interval> {
        let share = self.relative()?;
        if self.baseline_variance == 0.0 && self.change_variance == 0.0 {
            return Some(Interval::around(share, 0.0));
        }

        let by_t_test = self.fieller_interval(share, confidence)?;
        match &self.sign_flips {
            Some(test) => Some(by_t_test.hull(test.relative_interval(confidence)?)),
            None => Some(by_t_test),
        }
    }

    /// Fieller's interval around the relative change `share`. It allows for the baseline's own error.
    fn fieller_interval(&self, share: f64, confidence: f64) -> Option<Interval> {
        // Multiplying a variance by `scale` gives a squared half-width in units of the baseline.
        let scale = (self.student.critical_value(confidence) / self.baseline).powi(2);
        let baseline = scale * self.baseline_variance;
        let covariance = scale * self.covariance * self.baseline.signum();
        let change = scale * self.change_variance;

        // The ends are the two shares s for which the t-test of `change - s * baseline` is just
        // significant. That is a quadratic equation in the distance from `share`.
        let quadratic = 1.0 - baseline;
        if quadratic.is_nan() || quadratic <= 0.0 {
            return None;
        }
        let linear = covariance - share * baseline;
        let constant = (change - 2.0 * share * covariance + share * share * baseline).max(0.0);

        let half_width = (linear * linear + quadratic * constant).sqrt() / quadratic;
        Some(Interval::around(share - linear / quadratic, half_width))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::testing::seeded;

    fn between(baseline: &[f64], candidate: &[f64]) -> Option<Difference> {
        Difference::between(
            &baseline.iter().copied().collect(),
            &candidate.iter().copied().collect(),
        )
    }

    #[test]
    fn welch_matches_the_closed_form_for_two_degrees_of_freedom() {
        // Each mean has variance 1, so t = √2, and with 2 degrees of freedom p = 1 − t / √(t² + 2).
        let difference = between(&[99.0, 101.0], &[101.0, 103.0]).unwrap();
        assert_eq!(
            (difference.absolute(), difference.relative()),
            (2.0, Some(0.02))
        );
        assert!((difference.p_value() - (1.0 - 0.5_f64.sqrt())).abs() < 1e-12);
        let Interval { low, high } = difference.absolute_interval(0.95);
        assert!(
            (low + 4.0849).abs() < 1e-3 && (high - 8.0849).abs() < 1e-3,
            "{low} {high}"
        );
    }

    #[test]
    fn a_steady_sample_adds_no_degrees_of_freedom() {
        let difference = between(&[5.0; 40], &[4.0, 6.0, 8.0]).unwrap();
        assert!((difference.p_value() - (1.0 - (3.0_f64 / 11.0).sqrt())).abs() < 1e-12);
    }

    #[test]
    fn constants_are_compared_exactly() {
        for (baseline, candidate, change, p_value) in [
            (1000.0, 1010.0, 0.01, 0.0),
            (-1000.0, -1010.0, -0.01, 0.0),
            (0.1, 0.1, 0.0, 1.0),
            (0.0, 0.0, 0.0, 1.0),
        ] {
            let difference = between(&[baseline; 3], &[candidate; 7]).unwrap();
            assert_eq!(difference.p_value(), p_value);
            assert_eq!(
                difference.relative_interval(0.95),
                Some(Interval {
                    low: change,
                    high: change
                })
            );
        }
    }

    #[test]
    fn a_change_from_about_zero_has_no_relative_size() {
        let from_zero = between(&[0.0; 3], &[4.0; 3]).unwrap();
        assert_eq!(
            (
                from_zero.relative(),
                from_zero.relative_interval(0.95),
                from_zero.p_value()
            ),
            (None, None, 0.0)
        );
        assert_eq!(
            between(&[0.0, 0.0, 1.0], &[4.0; 3])
                .unwrap()
                .relative_interval(0.95),
            None
        );
    }

    #[test]
    fn one_run_or_a_missing_value_allows_no_comparison() {
        assert!(between(&[1.0], &[1.0, 2.0]).is_none());
        assert!(between(&[1.0, 2.0], &[1.0, f64::NAN]).is_none());
    }

    #[test]
    fn pairs_cancel_what_they_have_in_common() {
        let pairs: Vec<_> = (0..20)
            .map(|round| 1000.0 + 10.0 * f64::from(round))
            .map(|drifting| (drifting, 1.027 * drifting))
            .collect();

        let difference = Difference::paired(&pairs).unwrap();
        let Interval { low, high } = difference.relative_interval(0.95).unwrap();
        assert!((low - 0.027).abs() < 1e-9 && (high - 0.027).abs() < 1e-9);
    }

    #[test]
    fn paired_intervals_exclude_zero_exactly_when_the_p_value_is_small() {
        let cases = (vec((90..110, -3..6), 5..16), 0.001..0.1_f64);
        seeded(cases, |(rounds, level)| {
            let pairs: Vec<_> = rounds
                .into_iter()
                .map(|(from, step): (i32, i32)| (f64::from(from), f64::from(from + step)))
                .collect();
            let difference = Difference::paired(&pairs).unwrap();

            let absolute = difference.absolute_interval(1.0 - level);
            let relative = difference.relative_interval(1.0 - level).unwrap();
            assert_eq!(absolute.contains(0.0), difference.p_value() >= level);
            assert_eq!(relative.contains(0.0), difference.p_value() >= level);
        });
    }

    /// Fieller's definition: a baseline scaled to either end is just at the edge of significance.
    #[test]
    fn the_relative_interval_ends_where_significance_begins() {
        let samples = (vec(90.0..110.0_f64, 4..12), vec(60.0..200.0_f64, 4..12));
        seeded(samples, |(baseline, candidate)| {
            let difference = between(&baseline, &candidate).unwrap();
            let Interval { low, high } = difference.relative_interval(0.95).unwrap();
            assert_eq!(low > 0.0 || high < 0.0, difference.p_value() < 0.05);

            for (end, side) in [(low, 1.0), (high, -1.0)] {
                let scaled: Vec<f64> = baseline.iter().map(|value| value * (1.0 + end)).collect();
                let edge = Difference {
                    student: difference.student,
                    ..between(&scaled, &candidate).unwrap()
                };
                assert!((edge.p_value() - 0.05).abs() < 1e-6);
                assert!(edge.absolute() * side > 0.0);
            }
        });
    }
}
