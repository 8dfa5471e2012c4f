//! A Linux event counter that takes `perf stat`'s event specs, flags and output formats.

mod aggregate;
mod attr;
mod benchmark;
mod cli;
mod compare;
mod cpus;
mod diag;
mod doctor;
mod explain;
mod expr;
mod format;
#[cfg(fuzzing)]
pub mod fuzzing;
mod list;
mod live;
mod machine;
mod metric;
mod output;
mod plan;
mod report;
mod resolve;
mod run;
mod schedule;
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

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
