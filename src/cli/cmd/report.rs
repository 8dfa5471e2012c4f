//! `evstat stat report`: prints a recording as if it were being counted now.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::stdin;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Command, CommandFactory, Parser};
use rustix::fs::{FileType, fstat};

use super::DEFAULT_RECORDING;
use crate::aggregate::View;
use crate::cli::args::{self, Operands, OutputArgs, PERF, ViewArgs, forbid};
use crate::cli::environment::Environment;
use crate::diag::{Diagnostic, Result};
use crate::merge::{Merge, TotalCollector};
use crate::output::OutputGuard;
use crate::report::{Page, Query, Report, ReportFormat, ReportOptions};
use crate::session::RecordingInput;
use crate::stream::{Level, Sink, Status, Tee};

const INTRODUCTION: &str = "\
Print a recording made by `evstat stat record`, grouped and formatted anew.

Examples:
  evstat stat report run.rec --per-socket                  as it was printed, but by socket
  evstat stat report run.rec --format csv --log-fd 1       tidy records on standard output
  evstat stat report run.rec -I 1000 -e cycles             one event, in longer intervals
  evstat stat report rank.*.rec                            the sum of a parallel job's ranks
  evstat stat report run.rec --html run.html               a page of charts";

#[derive(Parser)]
#[command(name = "evstat stat report", about = INTRODUCTION)]
#[command(override_usage = "evstat stat report [OPTIONS] [FILE]...")]
struct ReportArgs {
    /// The recording; - for standard input [default: perf.data, or without one a pipe on standard input]
    #[arg(short, long, value_name = "FILE", group = PERF)]
    input: Vec<PathBuf>,
    /// The recording, as with -i; several are merged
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
    /// A row for each recording, and not their sum
    #[arg(long, help_heading = "How to add counts up")]
    per_recording: bool,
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
    let mut view = args.view.view();
    args.output.check_view(view)?;
    let query = Query {
        rows: args.event.clone(),
        formulas: args.formula.clone(),
        interval: args
            .interval_print
            .map(|ms| Duration::from_millis(ms.into())),
        tags: args.output.tags(false)?,
        level: view.level,
    };

    let mut paths = [&args.input[..], &args.file].concat();
    if paths.is_empty() {
        paths.push(default_input());
    }
    if paths.len() > 1 || args.per_recording {
        check_merge(&args, view)?;
        if args.per_recording {
            view.level = Level::Recording;
        }
        report_merged(&args, &paths, &query, view, environment)?;
        return Ok(Status::SUCCESS);
    }

    let path = paths.remove(0);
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
    let mut report = open_report(&args, &options, &mut guard)?;

    // What came before a damaged line is still reported.
    let replayed = Page::beside(page, &mut report, |sink| {
        let consumers = &mut Tee(&mut guard, sink);
        query.apply(consumers, |sink| input.replay(view.level, sink))
    });
    let finished = report.finish();
    replayed.and(finished)?;
    Ok(Status::SUCCESS)
}

/// Refuses the options that do not apply to merged recordings.
fn check_merge(args: &ReportArgs, view: View) -> Result<()> {
    let refuse = |is_given, option, reason| forbid("merging recordings", is_given, option, reason);
    let output = &args.output;

    refuse(output.diagnose, "--diagnose", "it explains one run")?;
    refuse(
        args.interval_print.is_some(),
        "-I",
        "only totals are merged",
    )?;
    refuse(
        output.html.is_some(),
        "--html",
        "a page is of one recording",
    )?;
    refuse(
        output.per_run,
        "--per-run",
        "--per-recording gives a row for each",
    )?;
    forbid(
        "--per-recording",
        args.per_recording && (view.level != Level::All || view.totals),
        "-A, --totals or another --per-* option",
        "its rows are whole recordings",
    )
}

fn report_merged(
    args: &ReportArgs,
    paths: &[PathBuf],
    query: &Query,
    view: View,
    environment: &Environment,
) -> Result<()> {
    let mut guard = OutputGuard::default();
    let mut files = HashSet::new();
    let mut totals = Vec::new();

    for path in paths {
        let input = RecordingInput::open(path)?;
        let location = RecordingInput::location(path);
        guard.protect(location);
        if let Ok(file) = location.metadata()
            && !files.insert((file.dev(), file.ino()))
        {
            let cause = format!(
                "{} is named twice, and would be added twice",
                path.display()
            );
            return Err(Diagnostic::usage(cause));
        }

        let name = path.display().to_string();
        let mut collector = TotalCollector::new(name.clone());
        query
            .apply(&mut collector, |sink| input.replay(view.level, sink))
            .map_err(|error| {
                if error.message().contains(&name) {
                    error
                } else {
                    error.context(&name)
                }
            })?;
        totals.push(collector.finish()?);
    }

    let merge = Merge::new(totals)?;
    merge.check_level(if view.totals {
        Level::Socket
    } else {
        view.level
    })?;

    let mut options = args.output.report_options(view, environment);
    if let ReportFormat::Separated { label_summary, .. } = &mut options.format {
        // A merged report has no interval rows, so its totals need no `summary` label.
        *label_summary = false;
    }
    let mut report = open_report(args, &options, &mut guard)?;
    report.print_merge(&merge)?;
    report.finish()
}

fn open_report(
    args: &ReportArgs,
    options: &ReportOptions,
    guard: &mut OutputGuard,
) -> Result<Report> {
    let mut report = args.output.open_report(options, guard)?;
    for note in args.view.notes() {
        report.note(&note)?;
    }
    Ok(report)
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
