//! A Linux event counter that takes `perf stat`'s event specs, flags and output formats.

mod attr;
mod cpus;
mod diag;
mod expr;
mod machine;
mod metric;
mod pack;
mod plan;
mod resolve;
mod sample;
mod spec;
mod stats;
mod syntax;
mod tables;
#[cfg(test)]
mod testing;
mod text;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
