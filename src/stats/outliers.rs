//! Finds runs that lie far from the rest, by the modified z-score: the distance from the median in
//! units of a spread that the outliers themselves cannot inflate.

use statrs::statistics::{Data, Median, Statistics};

/// Iglewicz and Hoaglin's cut-off for the modified z-score.
const MAX_SCORE: f64 = 3.5;
/// For normal data, the standard deviation is this multiple of the median absolute deviation.
const SIGMA_PER_MEDIAN_DEVIATION: f64 = 1.4826;
/// For normal data, the standard deviation is this multiple of the mean absolute deviation.
const SIGMA_PER_MEAN_DEVIATION: f64 = 1.2533;
/// The least distance of an outlier, as a share of the median. Counts can be so steady that a few
/// more events would otherwise score as an outlier.
const MIN_RELATIVE_DISTANCE: f64 = 0.01;

/// The indexes of the outliers among `values`, in rising order.
pub fn outliers(values: &[f64]) -> Vec<usize> {
    let centre = median(values);
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();

    // Where most values are equal, the median distance is 0 and cannot serve as a scale.
    let median_distance = median(&distances);
    let sigma = if median_distance > 0.0 {
        SIGMA_PER_MEDIAN_DEVIATION * median_distance
    } else {
        SIGMA_PER_MEAN_DEVIATION * distances.iter().mean()
    };

    let max_distance = (MAX_SCORE * sigma).max(MIN_RELATIVE_DISTANCE * centre.abs());
    (0..values.len())
        .filter(|&index| distances[index] > max_distance)
        .collect()
}

fn median(values: &[f64]) -> f64 {
    let finite: Vec<f64> = values.iter().copied().filter(|v| v.is_finite()).collect();
    Data::new(finite).median()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn far_values_are_found_on_both_sides() {
        // The median is 100 and the median distance 2, so the cut-off is 10.4 away.
        assert_eq!(
            outliers(&[89.0, 98.0, 99.0, 100.0, 100.0, 101.0, 102.0, 110.0, 111.0]),
            [0, 8]
        );
    }

    #[test]
    fn among_equal_values_only_a_sizeable_departure_counts() {
        assert_eq!(outliers(&[500.0, 500.0, 510.0, 500.0, 500.0]), [2]);
        assert!(outliers(&[500.0, 500.0, 505.0, 500.0, 500.0]).is_empty());
        assert!(outliers(&[0.0, 0.0, 9.0, 0.0]).is_empty());
    }

    #[test]
    fn too_little_data_has_no_outliers() {
        for values in [
            &[][..],
            &[1.0],
            &[1.0, 900.0],
            &[0.0; 9],
            &[f64::NAN, 1.0, 2.0],
        ] {
            assert!(outliers(values).is_empty(), "{values:?}");
        }
    }
}
