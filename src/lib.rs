//! A Linux event counter that takes `perf stat`'s event specs, flags and output formats.

mod diag;
mod pack;
mod stats;
mod tables;
mod text;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
