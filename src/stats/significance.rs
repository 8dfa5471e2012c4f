//! Significance: Student's t distribution, and Holm's correction for testing many measures.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Student's t distribution, for two-sided tests.
#[derive(Clone, Copy, Debug)]
pub(super) struct Student(StudentsT);

impl Student {
    /// The distribution with these degrees of freedom; `None` unless they are positive.
    pub fn new(freedom: f64) -> Option<Self> {
        StudentsT::new(0.0, 1.0, freedom).ok().map(Self)
    }

    /// The half-width, in standard errors, of an interval with this `confidence`, such as 0.95.
    pub fn critical_value(&self, confidence: f64) -> f64 {
        self.0.inverse_cdf(0.5 + confidence / 2.0)
    }

    /// The probability of an outcome at least `t` standard errors from the mean, on either side.
    pub fn p_value(&self, t: f64) -> f64 {
        2.0 * self.0.sf(t.abs())
    }
}

/// Holm's adjusted p-values, in the order given.
///
/// Where nothing differs, the probability that any of them is below a level is at most that level,
/// however the measures depend on one another. No p-value is multiplied by less than
/// `min_tests`, so with the number of p-values there this is Bonferroni's correction.
pub fn holm(p_values: &[f64], min_tests: usize) -> Vec<f64> {
    let mut by_rising_p: Vec<usize> = (0..p_values.len()).collect();
    by_rising_p.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));

    let mut adjusted = vec![1.0; p_values.len()];
    let mut running_max = 0.0_f64;
    for (rank, index) in by_rising_p.into_iter().enumerate() {
        let remaining_tests = (p_values.len() - rank).max(min_tests) as f64;
        running_max = running_max.max(p_values[index] * remaining_tests);
        adjusted[index] = running_max.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_matches_the_printed_tables() {
        for (freedom, level, expected) in [
            (1.0, 0.95, 12.706),
            (9.0, 0.95, 2.262),
            (30.0, 0.99, 2.750),
            (1e5, 0.95, 1.960),
        ] {
            let student = Student::new(freedom).unwrap();
            assert!(
                (student.critical_value(level) - expected).abs() < 1e-3,
                "{freedom}: {}",
                student.critical_value(level)
            );
            assert!((student.p_value(-expected) - (1.0 - level)).abs() < 1e-4);
        }
    }

    #[test]
    fn holm_keeps_the_order_of_the_p_values() {
        assert_eq!(
            holm(&[0.25, 0.0625, 0.1875, 0.03125], 1),
            [0.375, 0.1875, 0.375, 0.125]
        );
        assert_eq!(holm(&[0.75, 0.0, 0.625], 1), [1.0, 0.0, 1.0]);
        assert_eq!(holm(&[0.25, 0.125], 2), [0.5, 0.25]);
        assert!(holm(&[], 1).is_empty());
    }
}
