//! The module `stats` in a build without the feature `cli`: only what aggregation needs to compile.
//!
//! The library reads no slices, so it has no error bars and needs no statistics crate.

mod moments;

pub use moments::Moments;

pub const MAX_SLICES: usize = 64;

pub fn multiplexing_half_width(_predictions: &[f64], _running_share: f64) -> Option<f64> {
    None
}
