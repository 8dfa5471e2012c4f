//! The options that say how often the command runs, and what runs around it.

use std::ffi::OsString;

use clap::Args;

use super::perf_args::PERF;
use crate::diag::{Diagnostic, Result};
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
    pre: Vec<OsString>,
    /// A shell command to run after each run that succeeds, uncounted
    #[arg(long, value_name = "COMMAND", group = PERF)]
    post: Vec<OsString>,
    /// Flush the file systems before each run
    #[arg(short = 'S', long, group = PERF)]
    pub sync: bool,
}

impl RepeatArgs {
    /// The job that runs `argv` between the hooks.
    pub fn job(&self, argv: Vec<OsString>) -> Result<Job> {
        Ok(Job {
            pre: only_hook("--pre", &self.pre)?,
            post: only_hook("--post", &self.post)?,
            ..Job::new(argv)
        })
    }
}

/// The script of `option`. A second is refused, where perf drops the first without a word.
fn only_hook(option: &str, scripts: &[OsString]) -> Result<Option<OsString>> {
    if scripts.len() > 1 {
        let error = Diagnostic::usage(format!("{option} is given more than once"));
        return Err(error.hint(format!("join the commands: {option} 'first && second'")));
    }
    Ok(scripts.first().cloned())
}
