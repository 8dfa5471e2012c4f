//! Statistics: means and spreads, error bars for multiplexed counts, and comparisons of samples.

#[cfg(feature = "cli")]
mod difference;
#[cfg(feature = "cli")]
mod interval;
mod moments;
mod multiplexing;
#[cfg(feature = "cli")]
mod outliers;
#[cfg(feature = "cli")]
mod sign_flip;
#[cfg(feature = "cli")]
mod significance;

#[cfg(feature = "cli")]
pub use difference::Difference;
#[cfg(feature = "cli")]
pub use interval::Interval;
pub use moments::Moments;
pub use multiplexing::{MAX_SLICES, multiplexing_half_width};
#[cfg(feature = "cli")]
pub use outliers::outliers;
#[cfg(feature = "cli")]
pub use significance::holm;
