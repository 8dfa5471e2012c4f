//! Counts hardware and software events in a piece of your own program, on Linux.
//!
//! It takes the event specs of `perf stat`, knows the vendors' event names and metrics, sums the
//! core types of a hybrid CPU, and says of each value whether it is exact, estimated or partial.
//!
//! ```
//! let counters = evstat::Counters::open("instructions,page-faults")?;
//! let (_pages, counts) = counters.measure(|| vec![1_u8; 1 << 20])?;
//!
//! // `None` if it was not counted, as in a virtual machine without a PMU.
//! let instructions: Option<f64> = counts.value("instructions");
//! # Ok::<(), evstat::Error>(())
//! ```
//!
//! [`region`] marks a part of the program for `evstat --regions`, thread by thread.
//!
//! The library touches no signal, limit or mount, prints nothing and starts no thread, and a
//! reading allocates nothing.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | the `evstat` program. Turn it off in a dependency |
//! | `criterion` | `EventMeasurement`, with which criterion measures an event |

// Without `cli`, nothing calls the parts of the engine that only the program needs: hundreds of
// items, in nearly every module. The default build compiles them all and allows no dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]
// The unit tests drive the engine through the program, so there are none without it.
#![cfg_attr(all(test, not(feature = "cli")), cfg(false))]

mod aggregate;
mod attr;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod compare;
#[cfg(feature = "cli")]
mod compare_runner;
mod cpus;
mod diag;
#[cfg(feature = "cli")]
mod diagnose;
#[cfg(feature = "cli")]
mod doctor;
#[cfg(feature = "cli")]
mod explain;
mod expr;
#[cfg(feature = "cli")]
mod format;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
// All of it is in use with any features.
#[warn(dead_code, unused_imports)]
mod library;
#[cfg(feature = "cli")]
mod list;
#[cfg(feature = "cli")]
mod live;
mod machine;
#[cfg(feature = "cli")]
mod merge;
mod metric;
#[cfg(feature = "cli")]
mod output;
mod plan;
#[cfg(feature = "cli")]
mod report;
mod resolve;
mod run;
mod schedule;
#[cfg(feature = "cli")]
mod serve;
mod session;
mod source;
mod spec;
mod stats;
mod stream;
mod syntax;
mod sys;
mod tables;
#[cfg(test)]
mod testing;
mod text;

#[cfg(feature = "criterion")]
pub use library::EventMeasurement;
pub use library::{
    Count, CountStatus, CounterReading, Counters, CountersBuilder, Counts, Error, RegionGuard,
    region,
};

/// Runs the command line of this process. It is for `main.rs`, and no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    cli::main()
}

/// Makes the manual's examples doctests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
#[doc = include_str!("../docs/regions.md")]
struct ManualPages;
