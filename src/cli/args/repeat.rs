//! The options that say how often the command runs, and what runs around it.

use std::ffi::OsString;

use clap::Args;

use super::perf_args::PERF;
use crate::session::Job;

/// Repeats, warm-ups and hooks.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Running the command")]
pub struct RepeatArgs {
    /// Run it N times and print the mean; 0 repeats until interrupted
    #[arg(short, long, value_name = "N", group = PERF)]
    pub repeat: Option<u32>,
    /// First run it N times without counting
    #[arg(long, value_name = "N")]
    pub warmup: Option<u32>,
    /// A shell command to run before each run, uncounted
    #[arg(long, value_name = "COMMAND", group = PERF)]
    pub pre: Option<OsString>,
    /// A shell command to run after each run that succeeds, uncounted
    #[arg(long, value_name = "COMMAND", group = PERF)]
    pub post: Option<OsString>,
    /// Flush the file systems before each run
    #[arg(short = 'S', long, group = PERF)]
    pub sync: bool,
}

impl RepeatArgs {
    /// The job that runs `argv` between the hooks.
    pub fn job(&self, argv: Vec<OsString>) -> Job {
        Job {
            pre: self.pre.clone(),
            post: self.post.clone(),
            ..Job::new(argv)
        }
    }
}
