//! What runs uncounted around a command: `--setup`, `--sync`, `--pre` and `--post`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsRawFd;

use super::config::{Config, Job};
use crate::diag::{Diagnostic, Result};
use crate::run;
use crate::stream::{Outcome, Status};
use crate::sys::Host;

/// Runs `body` between a job's hooks. A signal during a hook counts as one during the run.
pub(super) fn around(
    config: &Config,
    job: usize,
    host: &dyn Host,
    body: impl FnOnce() -> Result<Outcome>,
) -> Result<Outcome> {
    let Job {
        pre,
        post,
        may_fail,
        ..
    } = &config.jobs[job];

    if config.sync {
        rustix::fs::sync();
    }
    if let Some(signal) = run_hook(config, host, "--pre", pre.as_deref())? {
        return Ok(Outcome {
            interrupt: Some(signal),
            ..Outcome::default()
        });
    }

    let mut outcome = body()?;

    if outcome.interrupt.is_none() && (*may_fail || outcome.status() == Status::SUCCESS) {
        outcome.interrupt = run_hook(config, host, "--post", post.as_deref())?;
    }
    Ok(outcome)
}

/// Runs a shell command uncounted. Returns the signal that interrupted it, if one did.
pub(super) fn run_hook(
    config: &Config,
    host: &dyn Host,
    name: &str,
    script: Option<&OsStr>,
) -> Result<Option<i32>> {
    let Some(script) = script else {
        return Ok(None);
    };

    let mut shell = Job::new(vec!["/bin/sh".into(), "-c".into(), script.into()]);

    // What a hook reads of a file or a pipe, the command would lack.
    let null;
    if config.jobs.iter().any(Job::inherits_stdin) && !io::stdin().is_terminal() {
        null = File::open("/dev/null")
            .map_err(|error| Diagnostic::new(format!("cannot open /dev/null: {error}")))?;
        shell.launch.streams[0] = Some(null.as_raw_fd());
    }
    let outcome = run::uncounted(host, &shell.launch)?;

    if outcome.interrupt.is_none() && outcome.status() != Status::SUCCESS {
        return Err(Diagnostic::new(format!(
            "the {name} command failed with status {}: {}",
            outcome.status().code(),
            script.display()
        )));
    }
    Ok(outcome.interrupt)
}
