//! A Linux event counter that takes `perf stat`'s event specs, flags and output formats.

mod cpus;
mod diag;
mod pack;
mod stats;
mod expr;
mod spec;
mod syntax;
mod tables;
#[cfg(test)]
mod testing;
mod text;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
