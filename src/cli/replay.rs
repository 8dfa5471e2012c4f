//! `evstat stat report`: prints a recording as if it were being counted now.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, stdin};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use clap::Parser;
use rustix::fs::{FileType, fstat};

use super::environment::Environment;
use super::habits::{self, usage};
use super::options::{Aggregation, Printing};
use super::page::Page;
use super::report::Report;
use super::stat::DEFAULT_RECORDING;
use crate::diag::{Diagnostic, Result};
use crate::sample::{Manifest, Sink, Status, Subject, Tee, recording};
use crate::tally::Level;

/// Print a recording made by `evstat stat record`, grouped and formatted anew
#[derive(Parser)]
#[command(name = "evstat stat report", bin_name = "evstat stat report")]
pub struct Args {
    /// The recording; - for standard input [default: perf.data, or without one a pipe on standard input]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    aggregation: Aggregation,
    #[command(flatten)]
    printing: Printing,
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: Args = habits::parse(words, false)?;
    let is_piped =
        || fstat(stdin().as_fd()).is_ok_and(|input| FileType::from_raw_mode(input.st_mode) == FileType::Fifo);
    let input = args.input.unwrap_or_else(|| {
        if is_piped() && !Path::new(DEFAULT_RECORDING).exists() { "-" } else { DEFAULT_RECORDING }.into()
    });
    let canonical = |path: &PathBuf| path.canonicalize().ok();
    if args
        .printing
        .output
        .as_ref()
        .and_then(canonical)
        .is_some_and(|output| Some(output) == canonical(&input))
    {
        return Err(usage("-o names the recording itself, which would be lost").into());
    }
    // Before the output is opened, which empties it.
    if input != Path::new("-") {
        input.metadata().map_err(|error| unreadable(&input, &error))?;
    }
    let view = args.aggregation.view();
    let page = Page::open(&args.printing, view, Some(&input))?;
    let mut report = Report::new(&args.printing, view, environment)?;
    let replayed =
        Page::beside(page, &mut report, |sink| replay(&input, &mut Tee(&mut Suits(view.level), sink)));
    let finished = report.finish();
    replayed.and(finished)?;
    Ok(Status::SUCCESS)
}

/// `-` is standard input.
pub fn replay(path: &Path, sink: &mut dyn Sink) -> Result<()> {
    if path == Path::new("-") {
        return recording::replay(stdin().lock(), "standard input", sink);
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    recording::replay(BufReader::new(file), &name, sink)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {error}", path.display()))
}

/// Refuses a recording that cannot be grouped at this level.
pub struct Suits(pub Level);

impl Sink for Suits {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        let of_tasks = manifest.is_of_tasks();
        match self.0 {
            Level::Thread if !of_tasks => {
                Err(usage("this recording is of CPUs, so it has no threads to tell apart"))
            }
            Level::Thread if matches!(manifest.subject, Subject::Command(_)) => {
                Err(usage("this recording is of a command, whose threads were counted together")
                    .hint("record with -p, -t or --comm"))
            }
            Level::All | Level::Thread => Ok(()),
            _ if of_tasks => Err(usage("this recording is of tasks, so it has no CPUs to tell apart")
                .hint("record with -a or -C")),
            _ => Ok(()),
        }
    }
}
