//! Statistics: means and spreads, error bars for multiplexed counts, and comparisons of samples.

mod difference;
mod interval;
mod moments;
mod multiplexing;
mod outliers;
mod sign_flip;
mod significance;

pub use difference::Difference;
pub use interval::Interval;
pub use moments::Moments;
pub use multiplexing::{MAX_SLICES, multiplexing_half_width};
pub use outliers::outliers;
pub use significance::holm;
