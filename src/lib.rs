//! A Linux event counter that takes `perf stat`'s event specs, flags and output formats.

mod attr;
mod cli;
mod compare;
mod counters;
mod cpus;
mod diag;
mod expr;
#[cfg(fuzzing)]
pub mod fuzzing;
mod kernel;
mod listing;
mod machine;
mod metric;
mod pack;
mod plan;
mod render;
mod resolve;
mod run;
mod sample;
mod spec;
mod stats;
mod syntax;
mod tables;
mod tally;
#[cfg(test)]
mod testing;
mod text;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
