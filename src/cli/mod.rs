//! The command line: picks the command by its first word, and turns its result into an exit status.

mod commands;
mod compare;
mod complete;
mod doctor;
mod environment;
mod explain;
mod generate;
mod habits;
mod list;
mod live;
mod metrics;
mod misfire;
mod options;
mod output;
mod overwrite;
mod page;
mod passes;
mod picks;
mod progress;
mod repeat;
mod replay;
mod report;
mod request;
mod scope;
mod serve;
mod session;
mod stat;
mod tables;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub use environment::Environment;
use habits::usage;
#[cfg(test)]
pub use {habits::Operands, habits::parse, report::Report, stat::Args as StatArgs};

use crate::diag::{Diagnostic, FailureKind};
use crate::stream::Status;
use crate::sys::die_by;

/// The perf whose behaviour evstat follows. Clients read this number to decide which options to use.
const PERF_VERSION: &str = "7.3.8";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// perf's status for a command line that it cannot use.
const BAD_USAGE: u8 = 129;

pub fn main() -> ExitCode {
    let mut words = std::env::args_os();
    let is_perf = words
        .next()
        .is_some_and(|name| Path::new(&name).file_name().is_some_and(names_perf));
    match dispatch(&Vec::from_iter(words), is_perf, &Environment::read())
        .unwrap_or_else(|error| complain(&error))
    {
        Status::Code(code) => code.into(),
        Status::Signal(signal) => die_by(signal),
    }
}

/// Distributions also install perf as `perf_6.1`.
fn names_perf(name: &OsStr) -> bool {
    let version = name.to_str().and_then(|name| name.strip_prefix("perf"));
    version.is_some_and(|version| {
        version
            .chars()
            .all(|c| c.is_ascii_digit() || "_-.".contains(c))
    })
}

fn dispatch(
    words: &[OsString],
    is_perf: bool,
    environment: &Environment,
) -> anyhow::Result<Status> {
    let Some((first, rest)) = words.split_first() else {
        return stat::main(&["--help".into()], environment);
    };
    let first = first.to_str().unwrap_or_default();
    if let Some(command) = commands::named(first) {
        return (command.main)(rest, environment);
    }
    match (first, rest) {
        ("--version", _) | ("-v" | "-V", []) => version(is_perf),
        ("version", _) if is_perf => version(is_perf),
        // evstat never starts a pager.
        ("--no-pager", _) if is_perf => dispatch(rest, is_perf, environment),
        ("--complete", _) => complete::main(rest, environment),
        ("--generate", _) => generate::main(rest),
        ("-h" | "--help" | "help", []) if is_perf => stat::main(&["--help".into()], environment),
        ("help", topic) if !is_perf && commands::is_topic(topic) => {
            dispatch(&[topic, &["--help".into()]].concat(), is_perf, environment)
        }
        (other, _) if is_perf => {
            let refusal = usage(format!(
                "`perf {other}` is not available: this perf is evstat, which has `perf stat` and `perf list`"
            ));
            Err(refusal
                .hint("for the other commands, install perf itself (Debian: linux-perf)")
                .into())
        }
        _ => stat::main(words, environment),
    }
}

fn version(is_perf: bool) -> anyhow::Result<Status> {
    let line = if is_perf {
        format!("perf version {PERF_VERSION}\n")
    } else {
        format!("evstat version {VERSION}\n")
    };
    output::print(line.as_bytes())?;
    Ok(Status::SUCCESS)
}

fn complain(error: &anyhow::Error) -> Status {
    if let Some(parsing) = error.downcast_ref::<clap::Error>() {
        return match parsing.print() {
            _ if parsing.use_stderr() => Status::Code(BAD_USAGE),
            Ok(()) => Status::SUCCESS,
            Err(failure) => complain(&Diagnostic::failed_write("standard output", &failure).into()),
        };
    }
    let is_closed_pipe = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    let code = match error
        .downcast_ref::<Diagnostic>()
        .map_or(FailureKind::Other, Diagnostic::kind)
    {
        FailureKind::ClosedPipe => return Status::Signal(libc::SIGPIPE),
        _ if is_closed_pipe => return Status::Signal(libc::SIGPIPE),
        FailureKind::Usage => BAD_USAGE,
        FailureKind::CommandMissing => 127,
        FailureKind::CommandUnusable => 126,
        FailureKind::Denied | FailureKind::Other => 1,
    };
    // If this cannot be written either, the status is all that is left.
    let _ = io::stderr().write_all(format!("evstat: {error:#}\n").as_bytes());
    Status::Code(code)
}
