//! `evstat compare`: prints how commands or recordings differ, and exits as the limits say.

use std::ffi::OsString;

use clap::{Command, CommandFactory};

use crate::benchmark::{Benchmark, compare_recordings};
use crate::cli::args::{self, CompareArgs, CompareFormat, Operands};
use crate::cli::environment::Environment;
use crate::cli::page::open_page_file;
use crate::compare::{Comparison, LimitResult};
use crate::diag::Result;
use crate::format::comparison::wording::limit_sentence;
use crate::format::comparison::{write_markdown, write_records, write_table};
use crate::format::tidy::Syntax;
use crate::format::{Text, html};
use crate::output::{NotePrinter, Output, OutputGuard, WriteMode, named_file};
use crate::resolve::Resolver;
use crate::session::{RecordingInput, interrupted_by};
use crate::stream::{Note, NoteCode, Status};

const INTRODUCTION: &str = "\
Run commands in turn, and say how each differs from the first.

Examples:
  evstat compare './old input' './new input'             the default events
  evstat compare -e cycles -M ipc -r 30 ./old ./new      chosen measures, 30 runs of each
  evstat compare --fail-above instructions=1 ./old ./new status 3 if they rose by over 1%
  evstat compare -i old.data -i new.data                 recordings of `stat record -r N`";

const USAGE: &str = "evstat compare [OPTIONS] COMMAND COMMAND...
       evstat compare [OPTIONS] -i FILE -i FILE...";

/// The options and help of `compare`.
pub fn command() -> Command {
    let command = CompareArgs::command()
        .name("evstat compare")
        .bin_name("evstat compare")
        .about(INTRODUCTION)
        .override_usage(USAGE);

    // A recording has settled what is counted and how it ran.
    let settled: Vec<_> = command
        .get_arguments()
        .filter(|option| {
            matches!(
                option.get_help_heading(),
                Some("What to count" | "Running the command")
            )
        })
        .map(|option| option.get_id().clone())
        .collect();
    command.mut_arg("input", |input| input.conflicts_with_all(settled))
}

/// Runs `compare`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: CompareArgs = args::parse_with(command(), words, Operands::Separate)?;
    args.check()?;
    let mut guard = OutputGuard::default();

    if !args.input.is_empty() {
        let comparison = compare_recordings(&args.input, args.view(), &args.limits())?;
        for input in &args.input {
            guard.protect(RecordingInput::location(input));
        }
        CompareOutputs::open(&args, &mut guard)?.write(&comparison, &args, environment)?;
        return Ok(status_of(&comparison));
    }

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let benchmark = Benchmark::open(
        args.benchmark_config()?,
        args.session_config()?,
        &mut resolver,
    )?;

    // The outputs are opened first, so that a bad path costs no measurement.
    benchmark.protect_commands(&mut guard);
    for path in args.events.files() {
        guard.protect(path);
    }
    let outputs = CompareOutputs::open(&args, &mut guard)?;
    let (comparison, interrupt) = benchmark.run()?;
    outputs.write(&comparison, &args, environment)?;

    Ok(interrupt.map_or(status_of(&comparison), interrupted_by))
}

fn status_of(comparison: &Comparison) -> Status {
    match comparison.limit_result() {
        None | Some(LimitResult::Held | LimitResult::Undecided) => Status::SUCCESS,
        Some(LimitResult::Exceeded) => Status::Code(3),
        Some(LimitResult::Unchecked) => Status::Code(1),
    }
}

/// Where the result goes.
struct CompareOutputs {
    result: Output,
    page: Option<Output>,
}

impl CompareOutputs {
    fn open(args: &CompareArgs, guard: &mut OutputGuard) -> Result<Self> {
        let page = args.html.as_deref().map(|path| open_page_file(path, guard));
        let page = page.transpose()?;

        let result = match named_file(args.output.as_deref()) {
            Some(path) => guard.open("-o", path, WriteMode::Replace)?,
            None => Output::stdout(),
        };
        Ok(Self { result, page })
    }

    fn write(
        mut self,
        comparison: &Comparison,
        args: &CompareArgs,
        environment: &Environment,
    ) -> Result<()> {
        let is_on_terminal = self.result.is_terminal();
        let mut text = Text::default();
        match args.format {
            None => write_table(
                comparison,
                is_on_terminal && environment.colour_allowed,
                &mut text,
            ),
            Some(CompareFormat::Markdown) => write_markdown(comparison, &mut text),
            Some(CompareFormat::Csv) => write_records(comparison, Syntax::Csv, &mut text),
            Some(CompareFormat::Jsonl) => write_records(comparison, Syntax::JsonLines, &mut text),
        }

        // Each is written even if the other cannot be.
        let page_written = match &mut self.page {
            Some(page) => {
                page.write(html::comparison_page(comparison, args.title.as_deref()).bytes())
            }
            None => Ok(()),
        };
        self.result.write(text.bytes())?;

        let shows_limits =
            args.format.is_none() && is_on_terminal && Output::stderr().is_terminal();
        print_notes(comparison, !shows_limits);
        page_written
    }
}

fn print_notes(comparison: &Comparison, with_limits: bool) {
    let mut printer = NotePrinter::new(false);
    for note in &comparison.notes {
        printer.add(note);
    }
    printer.flush();

    if !with_limits {
        return;
    }
    for check in comparison.limit_checks() {
        let code = match check.result {
            LimitResult::Held => continue,
            LimitResult::Exceeded => NoteCode::LimitExceeded,
            LimitResult::Undecided | LimitResult::Unchecked => NoteCode::Comparison,
        };
        printer.add(&Note::new(code, limit_sentence(check)));
    }
}
