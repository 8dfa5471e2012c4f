//! How much of a result chance could explain: Student's t, and the allowance for testing many measures.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Student's t distribution, two-sided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Student(StudentsT);

impl Student {
    /// `None` unless the degrees of freedom are positive.
    pub fn new(freedom: f64) -> Option<Self> {
        StudentsT::new(0.0, 1.0, freedom).ok().map(Self)
    }

    /// The standard errors to each side that cover the share `level` of outcomes.
    pub fn reach(&self, level: f64) -> f64 {
        self.0.inverse_cdf(0.5 + level / 2.0)
    }

    /// The chance of an outcome this many standard errors away, or more.
    pub fn p_value(&self, distance: f64) -> f64 {
        2.0 * self.0.sf(distance.abs())
    }
}

/// Holm's adjusted p-values, in the order given. Where nothing differs, the chance that any of them
/// is below a level is at most that level, however the measures depend on one another.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut rising: Vec<usize> = (0..p_values.len()).collect();
    rising.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![1.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, index) in rising.into_iter().enumerate() {
        highest = highest.max((p_values[index] * (p_values.len() - rank) as f64).min(1.0));
        adjusted[index] = highest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_matches_the_printed_tables() {
        for (freedom, level, reach) in [
            (1.0, 0.95, 12.706),
            (9.0, 0.95, 2.262),
            (30.0, 0.99, 2.750),
            (1e5, 0.95, 1.960),
        ] {
            let student = Student::new(freedom).unwrap();
            assert!(
                (student.reach(level) - reach).abs() < 1e-3,
                "{freedom}: {}",
                student.reach(level)
            );
            assert!((student.p_value(-reach) - (1.0 - level)).abs() < 1e-4);
        }
    }

    #[test]
    fn holm_keeps_the_order_of_the_evidence() {
        assert_eq!(
            holm(&[0.25, 0.0625, 0.1875, 0.03125]),
            [0.375, 0.1875, 0.375, 0.125]
        );
        assert_eq!(holm(&[0.75, 0.0, 0.625]), [1.0, 0.0, 1.0]);
        assert!(holm(&[]).is_empty());
    }
}
