//! Fisher's randomization test for a few pairs, and the interval that goes with it.
//!
//! If two commands are the same and their order in each round was drawn at random, each round's
//! difference was as likely to have the opposite sign. That holds whatever the values are, whereas
//! the t-test needs them to be roughly normal: a count that takes only two values passes the t-test
//! far too often when there are few rounds.
//!
//! Flipping the signs of a subset of the differences raises their total exactly when the subset's
//! sum is negative. So the p-value comes from counting subsets, and the interval's ends are order
//! statistics of the subsets' means (Hartigan's typical values).

use super::interval::Interval;

/// With more pairs the subsets are too many to list, and the t-test alone is close enough.
const MAX_PAIRS: usize = 12;

/// The test for one measure.
#[derive(Clone, Debug)]
pub(super) struct SignFlipTest {
    /// For each pair, the baseline's value and the candidate's minus it.
    pairs: Vec<(f64, f64)>,
}

impl SignFlipTest {
    /// The test for pairs of a baseline's and a candidate's value; `None` if there are too many.
    pub fn new(pairs: &[(f64, f64)]) -> Option<Self> {
        if pairs.len() > MAX_PAIRS {
            return None;
        }
        let pairs = pairs.iter().map(|&(from, to)| (from, to - from)).collect();
        Some(Self { pairs })
    }

    /// The two-sided p-value.
    ///
    /// When all differences have one sign, the p-value is the smallest that this many pairs
    /// can give, and may still exceed the level. The result is then 0, which leaves the decision to the t-test.
    pub fn p_value(&self) -> f64 {
        let means = self.subset_ratios(|_| 1.0);
        let at_most_zero = means.iter().filter(|&&mean| mean <= 0.0).count();
        let at_least_zero = means.iter().filter(|&&mean| mean >= 0.0).count();

        match at_most_zero.min(at_least_zero) {
            0 => 0.0,
            // The empty subset, which is the outcome that was observed, counts too.
            contrary => (2.0 * (contrary + 1) as f64 / (means.len() + 1) as f64).min(1.0),
        }
    }

    /// The interval of the mean difference.
    pub fn absolute_interval(&self, confidence: f64) -> Interval {
        central_interval(self.subset_ratios(|_| 1.0), confidence)
    }

    /// The interval of the difference as a share of the baseline; `None` unless the baseline is
    /// always positive.
    pub fn relative_interval(&self, confidence: f64) -> Option<Interval> {
        if self.pairs.iter().any(|&(baseline, _)| baseline <= 0.0) {
            return None;
        }
        let shares = self.subset_ratios(|baseline| baseline);
        Some(central_interval(shares, confidence))
    }

    /// For each subset but the empty one, the sum of its differences over the sum of its weights.
    fn subset_ratios(&self, weight: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0)];
        for &(baseline, difference) in &self.pairs {
            for index in 0..sums.len() {
                let (differences, weights) = sums[index];
                sums.push((differences + difference, weights + weight(baseline)));
            }
        }

        sums[1..]
            .iter()
            .map(|(differences, weights)| differences / weights)
            .collect()
    }
}

/// The subsets' statistics cut the line into pieces that are equally likely to hold the true value.
/// This leaves out as many pieces at each end as `confidence` allows, but at least the outermost.
fn central_interval(mut statistics: Vec<f64>, confidence: f64) -> Interval {
    statistics.sort_by(f64::total_cmp);

    let pieces = (statistics.len() + 1) as f64;
    let left_out = ((1.0 - confidence) / 2.0 * pieces).ceil() - 1.0;
    let rank = left_out.max(1.0) as usize;
    Interval {
        low: statistics[rank - 1],
        high: statistics[statistics.len() - rank],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn test_of(differences: &[f64]) -> SignFlipTest {
        let pairs: Vec<_> = differences.iter().map(|d| (10.0, 10.0 + d)).collect();
        SignFlipTest::new(&pairs).unwrap()
    }

    #[test]
    fn equal_sizes_give_the_binomial_probability() {
        // Six or seven heads in seven tosses, or as many tails: 2 × (7 + 1) / 128.
        assert_eq!(test_of(&[1., 1., 1., 1., 1., 1., -1.]).p_value(), 0.125);
        assert_eq!(test_of(&[1., 1., 1., 1., 0., 0., 0.]).p_value(), 0.125);
        assert_eq!(test_of(&[0.0; 7]).p_value(), 1.0);
    }

    #[test]
    fn with_few_pairs_the_interval_is_their_range() {
        let test = test_of(&[1.0, 5.0, 2.0, 3.0, 4.0]);

        assert_eq!(test.p_value(), 0.0);
        let Interval { low, high } = test.absolute_interval(0.99);
        assert_eq!([low, high], [1.0, 5.0]);
        let Interval { low, high } = test.relative_interval(0.99).unwrap();
        assert_eq!([low, high], [0.1, 0.5]);
    }
}
