//! The mean and spread of a stream of values.

/// The running count, mean and variance of a sample.
///
/// It uses Welford's method, which keeps its precision when large counts differ only in their last
/// digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    sum_of_squares: f64,
}

impl Moments {
    /// Adds a value to the sample.
    pub fn push(&mut self, value: f64) {
        self.count += 1;
        let distance = value - self.mean;
        self.mean += distance / self.count as f64;
        self.sum_of_squares += distance * (value - self.mean);
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The arithmetic mean; 0 when there are no values.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The sample standard deviation; 0 for fewer than two values.
    pub fn deviation(&self) -> f64 {
        if self.count < 2 {
            return 0.0;
        }
        (self.sum_of_squares / (self.count - 1) as f64).sqrt()
    }

    /// The standard error of the mean; 0 for fewer than two values.
    pub fn standard_error(&self) -> f64 {
        self.deviation() / (self.count.max(1) as f64).sqrt()
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        for value in values {
            moments.push(value);
        }
        moments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moments(values: &[f64]) -> Moments {
        values.iter().copied().collect()
    }

    #[test]
    fn a_small_spread_survives_a_large_mean() {
        for base in [0.0, 1e15] {
            let sample = moments(&[base + 2.0, base + 6.0, base + 10.0]);

            assert_eq!(sample.count(), 3);
            assert_eq!(sample.mean(), base + 6.0);
            assert_eq!(sample.deviation(), 4.0);
            assert_eq!(sample.standard_error(), 4.0 / 3_f64.sqrt());
        }
    }

    #[test]
    fn the_spread_is_zero_without_two_different_values() {
        for values in [&[][..], &[7.0], &[0.1; 50]] {
            assert_eq!(moments(values).deviation(), 0.0);
            assert_eq!(moments(values).standard_error(), 0.0);
        }
        assert_eq!(moments(&[1.0, 3.0]).standard_error(), 1.0);
    }
}
