//! The command line: picks the command by its first word, and turns its result into an exit status.
//!
//! [`args`] turns options into plain configuration, [`cmd`] has one file for each command, and
//! [`complete`] answers the shells. The work is done by the modules below this one.

pub mod args;
mod cmd;
mod complete;
pub mod environment;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use environment::Environment;

use crate::diag::{Diagnostic, FailureKind};
use crate::output::{self, Output};
use crate::stream::Status;
use crate::sys::die_by;

/// The perf whose behaviour evstat follows. Clients read this number to decide which options to use.
const PERF_VERSION: &str = "7.3.8";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// perf's status for a command line that it cannot use.
const BAD_USAGE: u8 = 129;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let result = dispatch(&words, &Environment::read());

    match result.unwrap_or_else(|error| report_error(&error)) {
        Status::Code(code) => code.into(),
        Status::Signal(signal) => die_by(signal),
    }
}

fn dispatch(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let is_perf = environment.is_perf;
    let help = || cmd::stat::main(&["--help".into()], environment);
    let Some((first, rest)) = words.split_first() else {
        return help();
    };

    let first = first.to_str().unwrap_or_default();
    if let Some(command) = cmd::named(first) {
        return (command.main)(rest, environment);
    }

    match (first, rest) {
        ("--version", _) | ("-v" | "-V", []) => print_version(is_perf),
        ("--complete", _) => complete::main(rest, environment),
        ("--generate", _) => cmd::generate::main(rest),
        ("help", topic) if !is_perf && cmd::is_help_topic(topic) => {
            dispatch(&[topic, &["--help".into()]].concat(), environment)
        }
        _ if !is_perf => cmd::stat::default_main(words, environment),

        ("version", _) => print_version(is_perf),
        ("-h" | "--help" | "help", []) => help(),
        // evstat never starts a pager.
        ("--no-pager", _) => dispatch(rest, environment),
        _ => {
            let error = Diagnostic::usage(format!(
                "`perf {first}` is not available: this perf is evstat, which has `perf stat` and `perf list`"
            ));
            let hint = "for the other commands, install perf itself (Debian: linux-perf)";
            Err(error.hint(hint).into())
        }
    }
}

fn print_version(is_perf: bool) -> anyhow::Result<Status> {
    let line = if is_perf {
        format!("perf version {PERF_VERSION}\n")
    } else {
        format!("evstat version {VERSION}\n")
    };

    output::print(line.as_bytes())?;
    Ok(Status::SUCCESS)
}

/// Prints `error` with its context, and returns the status that it calls for.
fn report_error(error: &anyhow::Error) -> Status {
    // clap also returns the text of `--help` as an error.
    if let Some(parsing) = error.downcast_ref::<clap::Error>() {
        return match parsing.print() {
            _ if parsing.use_stderr() => Status::Code(BAD_USAGE),
            Ok(()) => match Output::stdout().check_open() {
                Ok(()) => Status::SUCCESS,
                Err(closed) => report_error(&closed.into()),
            },
            Err(failure) => {
                report_error(&Diagnostic::failed_write("standard output", &failure).into())
            }
        };
    }

    let code = match failure_kind(error) {
        FailureKind::ClosedPipe => return Status::Signal(libc::SIGPIPE),
        FailureKind::Usage => BAD_USAGE,
        FailureKind::CommandMissing => 127,
        FailureKind::CommandUnusable => 126,
        FailureKind::Denied | FailureKind::Other => 1,
    };

    // If this cannot be written either, the status is all that is left.
    let _ = Output::stderr().write(format!("evstat: {error:#}\n").as_bytes());
    Status::Code(code)
}

fn failure_kind(error: &anyhow::Error) -> FailureKind {
    if let Some(diagnostic) = error.downcast_ref::<Diagnostic>() {
        return diagnostic.kind();
    }

    match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => FailureKind::ClosedPipe,
        _ => FailureKind::Other,
    }
}
