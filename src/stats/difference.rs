//! How one sample's mean differs from another's, by Welch's method, which lets their spreads differ.

use super::moments::Moments;
use super::significance::Student;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// The step from a baseline to a candidate. Samples without any spread are taken as exact.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    baseline: Mean,
    candidate: Mean,
    student: Student,
}

#[derive(Clone, Copy, Debug)]
struct Mean {
    value: f64,
    variance: f64,
    freedom: f64,
}

impl Mean {
    fn of(sample: &Moments) -> Option<Self> {
        let variance = sample.standard_error().powi(2);
        (sample.count() >= 2 && variance.is_finite()).then(|| Self {
            value: sample.mean(),
            variance,
            freedom: (sample.count() - 1) as f64,
        })
    }
}

impl Difference {
    /// `None` unless each sample has two or more values, all finite.
    pub fn between(baseline: &Moments, candidate: &Moments) -> Option<Self> {
        let (baseline, candidate) = (Mean::of(baseline)?, Mean::of(candidate)?);
        let variance = baseline.variance + candidate.variance;
        let part = |mean: Mean| (mean.variance / variance).powi(2) / mean.freedom;
        // With no variance, intervals have no width whatever the degrees of freedom.
        let freedom = if variance > 0.0 {
            (part(baseline) + part(candidate)).recip()
        } else {
            1.0
        };
        Some(Self {
            baseline,
            candidate,
            student: Student::new(freedom)?,
        })
    }

    /// The candidate's mean less the baseline's.
    pub fn absolute(&self) -> f64 {
        self.candidate.value - self.baseline.value
    }

    /// As a share of the baseline's size: 0.01 is 1% more. `None` for a step away from zero.
    pub fn relative(&self) -> Option<f64> {
        let step = self.absolute();
        if step == 0.0 {
            Some(0.0)
        } else {
            Some(step / self.baseline.value.abs()).filter(|share| share.is_finite())
        }
    }

    /// The chance of a difference as large as this, in either direction, if the true means are equal.
    pub fn p_value(&self) -> f64 {
        match self.absolute() / self.standard_error() {
            distance if distance.is_nan() => 1.0,
            distance if distance.is_infinite() => 0.0,
            distance => self.student.p_value(distance),
        }
    }

    /// The confidence interval of [`Self::absolute`] at a `level` between 0 and 1, such as 0.95.
    pub fn absolute_interval(&self, level: f64) -> Interval {
        Interval::around(
            self.absolute(),
            self.student.reach(level) * self.standard_error(),
        )
    }

    /// The confidence interval of [`Self::relative`], by Fieller's method, which allows for the
    /// baseline's own error. It leaves out 0 just when the p-value is below 1 − `level`.
    ///
    /// `None` where the baseline may be zero, so that the change has no bound.
    pub fn relative_interval(&self, level: f64) -> Option<Interval> {
        let change = self.relative()?;
        if self.standard_error() == 0.0 {
            return Some(Interval::around(change, 0.0));
        }
        // Each mean's squared half-width, on a scale where the baseline is 1.
        let scale = (self.student.reach(level) / self.baseline.value).powi(2);
        let (baseline, candidate) = (
            self.baseline.variance * scale,
            self.candidate.variance * scale,
        );
        let firmness = 1.0 - baseline;
        let ratio = self.candidate.value / self.baseline.value.abs();
        (firmness > 0.0).then(|| {
            let half_width = (ratio * ratio * baseline + firmness * candidate).sqrt() / firmness;
            Interval::around(change + ratio * baseline / firmness, half_width)
        })
    }

    fn standard_error(&self) -> f64 {
        (self.baseline.variance + self.candidate.variance).sqrt()
    }
}

impl Interval {
    fn around(centre: f64, half_width: f64) -> Self {
        Self {
            low: centre - half_width,
            high: centre + half_width,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::proptest;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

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

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        /// Fieller's definition: the baseline, changed by either end, is just at the edge of significance.
        #[test]
        fn the_relative_interval_ends_where_significance_begins(
            baseline in vec(90.0..110.0_f64, 4..12),
            candidate in vec(60.0..200.0_f64, 4..12),
        ) {
            let difference = between(&baseline, &candidate).unwrap();
            let Interval { low, high } = difference.relative_interval(0.95).unwrap();
            assert_eq!(low > 0.0 || high < 0.0, difference.p_value() < 0.05);
            for (end, side) in [(low, 1.0), (high, -1.0)] {
                let changed = Moments::from_iter(baseline.iter().map(|value| value * (1.0 + end)));
                let edge = Difference { baseline: Mean::of(&changed).unwrap(), ..difference };
                assert!((edge.p_value() - 0.05).abs() < 1e-6 && edge.absolute() * side > 0.0);
            }
        }
    }
}
