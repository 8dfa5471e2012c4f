//! The whole pipeline on the simulated kernel, where the right answer to everything is known.

mod cgroup_times;
mod contract;
mod cost;
mod drivers;
mod error_bars;
mod faults;
mod metric_rows;
mod metrics;
mod passes;
mod scaling;
mod stream;
mod windows;

use std::ops::RangeInclusive;
use std::time::Duration;

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Raw events as a list for `-e`. In the default world each counts a thousand times its code.
fn raw(codes: RangeInclusive<u64>) -> String {
    Vec::from_iter(codes.map(|code| format!("r{code:x}"))).join(",")
}
