//! The crate's public API: counters and regions for the calling program.
//!
//! It is one more consumer of the engine: the program's plan, sources and aggregation, without its
//! event loop. So it owns no signal, child or thread. All that is public here is a promise.

mod buffer;
mod counters;
mod counts;
#[cfg(feature = "criterion")]
mod criterion;
mod error;
mod labels;
mod meter;
mod probes;
mod region;

pub use counters::{CounterReading, Counters, CountersBuilder};
pub use counts::{Count, CountStatus, Counts};
#[cfg(feature = "criterion")]
pub use criterion::EventMeasurement;
pub use error::Error;
pub use region::{RegionGuard, region};
