//! `evstat stat report`: prints a recording as if it were being counted now.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, stdin};
use std::path::{Path, PathBuf};

use clap::Parser;
use rustix::fs::{FileType, fstat};

use super::environment::Environment;
use super::habits::{self, Operands, usage};
use super::options::{Aggregation, Printing};
use super::output::check_distinct;
use super::page::Page;
use super::report::Report;
use super::stat::DEFAULT_RECORDING;
use crate::aggregate::Level;
use crate::diag::{Diagnostic, Result};
use crate::stream::recording::Recording;
use crate::stream::{Manifest, Sink, Status, Subject, Tee};

const INTRODUCTION: &str = "\
Print a recording made by `evstat stat record`, grouped and formatted anew.

Examples:
  evstat stat report run.rec --per-socket                  as it was printed, but by socket
  evstat stat report run.rec --format csv --log-fd 1       tidy records on standard output
  evstat stat report run.rec --html run.html               a page of charts";

#[derive(Parser)]
#[command(name = "evstat stat report", about = INTRODUCTION, override_usage = "evstat stat report [OPTIONS] [FILE]")]
pub struct Args {
    /// The recording; - for standard input [default: perf.data, or without one a pipe on standard input]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The recording, as with -i
    #[arg(conflicts_with = "input", help_heading = None)]
    file: Option<PathBuf>,
    #[command(flatten)]
    aggregation: Aggregation,
    #[command(flatten)]
    printing: Printing,
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: Args = habits::parse(words, Operands::Separate)?;
    let path = args.input.or(args.file).unwrap_or_else(default_input);
    args.printing
        .output
        .iter()
        .try_for_each(|output| check_distinct("-o", output, [location(&path)]))?;
    // Before the outputs are opened, which empties them.
    let (input, view) = (Input::open(&path)?, args.aggregation.view());
    let page = Page::open(&args.printing, view, Some(location(&path)))?;
    let mut report = Report::new(&args.printing, view, environment)?;
    let replayed = Page::beside(page, &mut report, |sink| input.replay(view.level, sink));
    let finished = report.finish();
    replayed.and(finished)?;
    Ok(Status::SUCCESS)
}

fn default_input() -> PathBuf {
    let is_piped =
        fstat(stdin()).is_ok_and(|input| FileType::from_raw_mode(input.st_mode) == FileType::Fifo);
    if is_piped && !Path::new(DEFAULT_RECORDING).exists() {
        "-"
    } else {
        DEFAULT_RECORDING
    }
    .into()
}

/// The file behind an input's name.
pub fn location(input: &Path) -> &Path {
    if input == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        input
    }
}

/// A recording that the user has named.
pub struct Input(Recording<Box<dyn BufRead>>);

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self(Recording::open(
                Box::new(stdin().lock()) as _,
                "standard input",
            )?));
        }
        let name = path.display().to_string();
        let file = File::open(path)
            .map_err(|error| Diagnostic::new(format!("cannot read {name}: {error}")))?;
        Ok(Self(Recording::open(
            Box::new(BufReader::new(file)) as _,
            &name,
        )?))
    }

    pub fn replay(self, level: Level, sink: &mut dyn Sink) -> Result<()> {
        self.0.replay(&mut Tee(&mut Suits(level), sink))
    }
}

/// Refuses a recording that cannot be grouped at this level.
struct Suits(Level);

impl Sink for Suits {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        let of_tasks = manifest.is_of_tasks();
        match self.0 {
            Level::Thread if !of_tasks => Err(usage(
                "this recording is of CPUs, so it has no threads to tell apart",
            )),
            Level::Thread if matches!(manifest.subject, Subject::Command(_)) => Err(usage(
                "this recording is of a command, whose threads were counted together",
            )
            .hint("record with -p, -t or --comm")),
            Level::All | Level::Thread => Ok(()),
            _ if of_tasks => Err(usage(
                "this recording is of tasks, so it has no CPUs to tell apart",
            )
            .hint("record with -a or -C")),
            _ => Ok(()),
        }
    }
}
