//! `evstat stat report`: prints a recording as if it were being counted now.

use std::ffi::OsString;
use std::io::stdin;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Command, CommandFactory, Parser};
use rustix::fs::{FileType, fstat};

use super::DEFAULT_RECORDING;
use crate::cli::args::{self, Operands, OutputArgs, PERF, ViewArgs};
use crate::cli::environment::Environment;
use crate::diag::Diagnostic;
use crate::output::OutputGuard;
use crate::report::{Page, Query, ReportFormat};
use crate::session::RecordingInput;
use crate::stream::{Status, Tee};

const INTRODUCTION: &str = "\
Print a recording made by `evstat stat record`, grouped and formatted anew.

Examples:
  evstat stat report run.rec --per-socket                  as it was printed, but by socket
  evstat stat report run.rec --format csv --log-fd 1       tidy records on standard output
  evstat stat report run.rec -I 1000 -e cycles             one event, in longer intervals
  evstat stat report run.rec --html run.html               a page of charts";

#[derive(Parser)]
#[command(name = "evstat stat report", about = INTRODUCTION)]
#[command(override_usage = "evstat stat report [OPTIONS] [FILE]")]
struct ReportArgs {
    /// The recording; - for standard input [default: perf.data, or without one a pipe on standard input]
    #[arg(short, long, value_name = "FILE", group = PERF)]
    input: Vec<PathBuf>,
    /// The recording, as with -i
    #[arg(help_heading = None)]
    file: Vec<PathBuf>,
    /// Print only these of the recorded events and metrics; patterns are allowed
    #[arg(short, long, value_name = "NAMES", help_heading = "What to print")]
    event: Vec<String>,
    /// Compute a metric from the recorded events, as in 'ipc=instructions/cycles'
    #[arg(long, value_name = "NAME=FORMULA", help_heading = "What to print")]
    formula: Vec<String>,
    /// Join the recorded intervals into ones of this many milliseconds
    #[arg(short = 'I', long, value_name = "MS", help_heading = "What to print")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    interval_print: Option<u32>,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    output: OutputArgs,
}

/// The options and help of `stat report`.
pub fn definition() -> Command {
    ReportArgs::command()
}

/// Runs `stat report`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let mut args: ReportArgs = args::parse(words, Operands::Separate)?;
    args.output.fill_template(environment)?;
    args.output.check()?;
    let view = args.view.view();
    args.output.check_view(view)?;
    let query = Query {
        rows: args.event,
        formulas: args.formula,
        interval: args
            .interval_print
            .map(|ms| Duration::from_millis(ms.into())),
        tags: args.output.tags(false)?,
        level: view.level,
    };

    let path = match &[args.input, args.file].concat()[..] {
        [] => default_input(),
        [path] => path.clone(),
        [..] => {
            let error = Diagnostic::usage("stat report reads one recording, and several are named");
            return Err(error
                .hint("report each of them, or compare them: evstat compare -i FILE -i FILE")
                .into());
        }
    };
    let input = RecordingInput::open(&path)?;

    let mut guard = OutputGuard::until_started();
    guard.protect(RecordingInput::location(&path));
    let title = args.output.title.as_deref();
    let mut options = args.output.report_options(view, environment);
    let page = Page::open(args.output.html.as_deref(), title, &options, &mut guard)?;
    // perf's piped recordings lack the command, and the kernel's tests look for this title.
    if let ReportFormat::Human(human) = &mut options.format
        && environment.is_perf
        && path == Path::new("-")
    {
        human.subject = Some("pipe");
    }
    let mut report = args.output.open_report(&options, &mut guard)?;

    // What came before a damaged line is still reported.
    let replayed = Page::beside(page, &mut report, |sink| {
        let consumers = &mut Tee(&mut guard, sink);
        query.apply(consumers, |sink| input.replay(view.level, sink))
    });
    let finished = report.finish();
    replayed.and(finished)?;
    Ok(Status::SUCCESS)
}

fn default_input() -> PathBuf {
    let is_piped =
        fstat(stdin()).is_ok_and(|input| FileType::from_raw_mode(input.st_mode).is_fifo());

    if is_piped && !Path::new(DEFAULT_RECORDING).exists() {
        "-".into()
    } else {
        DEFAULT_RECORDING.into()
    }
}
