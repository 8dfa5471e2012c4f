//! Named events and metrics for one CPU, from the built-in, installed and user's tables.

mod def;

pub use def::*;
