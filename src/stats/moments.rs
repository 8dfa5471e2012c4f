//! The mean and spread of a stream of values, by Welford's method, which keeps its precision when
//! large counts differ only in their last digits.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Moments {
    pub fn push(&mut self, value: f64) {
        self.count += 1;
        let distance = value - self.mean;
        self.mean += distance / self.count as f64;
        self.squares += distance * (value - self.mean);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// 0 when there are no values.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The sample standard deviation; 0 for fewer than two values.
    pub fn deviation(&self) -> f64 {
        if self.count < 2 {
            0.0
        } else {
            (self.squares / (self.count - 1) as f64).sqrt()
        }
    }

    /// The standard deviation of the mean; 0 for fewer than two values.
    pub fn standard_error(&self) -> f64 {
        self.deviation() / (self.count.max(1) as f64).sqrt()
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.push(value));
        moments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_spread_survives_a_large_mean() {
        for base in [0.0, 1e15] {
            let moments: Moments = [2.0, 6.0, 10.0]
                .into_iter()
                .map(|value| base + value)
                .collect();
            assert_eq!(
                (moments.count(), moments.mean(), moments.deviation()),
                (3, base + 6.0, 4.0)
            );
            assert_eq!(moments.standard_error(), 4.0 / 3_f64.sqrt());
        }
    }

    #[test]
    fn spread_takes_two_different_values() {
        for values in [&[][..], &[7.0], &[0.1; 50]] {
            let moments: Moments = values.iter().copied().collect();
            assert_eq!((moments.deviation(), moments.standard_error()), (0.0, 0.0));
        }
        assert_eq!(Moments::from_iter([1.0, 3.0]).standard_error(), 1.0);
    }
}
