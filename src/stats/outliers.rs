//! Finds runs that lie far from the rest, by the modified z-score: the distance from the median in
//! units of a spread that the outliers themselves cannot inflate.

use statrs::statistics::{Data, Median, Statistics};

/// Iglewicz and Hoaglin's cut-off.
const HIGHEST_SCORE: f64 = 3.5;
/// For normal data, these turn the median and the mean distance into a standard deviation.
const PER_MEDIAN_DISTANCE: f64 = 1.4826;
const PER_MEAN_DISTANCE: f64 = 1.2533;
/// Counts can be so steady that a few events more would score high. Within this share of the median
/// a run harms no result.
const HARMLESS: f64 = 0.01;

/// The indexes of the outliers among `values`.
pub fn outliers(values: &[f64]) -> Vec<usize> {
    let centre = median(values);
    let distances: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
    let typical = median(&distances);
    // Where most values are equal, the median distance is 0 and says nothing.
    let spread = if typical > 0.0 {
        PER_MEDIAN_DISTANCE * typical
    } else {
        PER_MEAN_DISTANCE * distances.iter().mean()
    };
    let farthest = (HIGHEST_SCORE * spread).max(HARMLESS * centre.abs());
    (0..values.len())
        .filter(|&index| distances[index] > farthest)
        .collect()
}

fn median(values: &[f64]) -> f64 {
    Data::new(
        values
            .iter()
            .copied()
            .filter(|value| value.is_finite())
            .collect::<Vec<_>>(),
    )
    .median()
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
