//! `evstat compare`: prints how commands or recordings differ, and exits as the limits say.

use std::ffi::OsString;

use clap::{Command, CommandFactory};

use crate::cli::args::{self, CompareArgs, Operands};
use crate::cli::environment::Environment;
use crate::compare::{Comparison, LimitResult};
use crate::compare_runner::{CompareOutputs, CompareRunner, compare_recordings};
use crate::output::{OutputGuard, WriteMode};
use crate::resolve::Resolver;
use crate::session::{RecordingInput, interrupted_by};
use crate::stream::recording::Recorder;
use crate::stream::{Discard, Status, Tee};

const INTRODUCTION: &str = "\
Run commands in turn, and say how each differs from the first.

Examples:
  evstat compare './old input' './new input'             the default events
  evstat compare -e cycles -M ipc -r 30 ./old ./new      chosen measures, 30 runs of each
  evstat compare -L jobs 1,2,4 './app -j {jobs}'         a command for each value
  evstat compare --save main.rec ./app                   keep the runs for later
  evstat compare --baseline main.rec --fail-above instructions=1 ./app
                                                         status 3 if they rose by over 1%
  evstat compare -i old.data -i new.data                 recordings of `stat record -r N`";

const USAGE: &str = "evstat compare [OPTIONS] COMMAND...
       evstat compare [OPTIONS] -i FILE [-i FILE]...";

/// The options and help of `compare`.
pub fn definition() -> Command {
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
    let args: CompareArgs = args::parse_with(definition(), words, Operands::Separate)?;
    args.check()?;
    let output_config = args.output_config(environment)?;
    let mut guard = OutputGuard::default();

    if !args.input.is_empty() {
        let criteria = args.criteria();
        let mut comparison = compare_recordings(&args.input, &args.command_name, &criteria)?;
        comparison.add_notes(args.view_notes());
        for input in &args.input {
            guard.protect(RecordingInput::location(input));
        }
        CompareOutputs::open(output_config, &mut guard)?.write(&comparison)?;
        return Ok(status_of(&comparison));
    }

    let machine = environment.machine();
    let mut resolver = Resolver::new(&machine, &environment.sources);
    let runner = CompareRunner::open(args.runner_config()?, args.session_config()?, &mut resolver)?;

    // The outputs are opened first, so that a bad path costs no measurement.
    runner.protect_inputs(&mut guard);
    for path in args.events.files() {
        guard.protect(path);
    }
    let outputs = CompareOutputs::open(output_config, &mut guard)?;

    let result = match args.save() {
        Some(path) => {
            guard.hold_further_outputs();
            let file = guard.open("--save", path, WriteMode::Recording)?;
            let mut recorder = Recorder::new(file, path.display().to_string())?;
            runner.run(&mut Tee(&mut guard, &mut recorder))
        }
        None => runner.run(&mut Discard),
    };

    match result {
        Ok((mut comparison, interrupt)) => {
            comparison.add_notes(args.view_notes());
            outputs.write(&comparison)?;
            Ok(interrupt.map_or(status_of(&comparison), interrupted_by))
        }
        Err(error) => {
            if !args.criteria().limits.is_empty() {
                outputs.write_failure(&error);
            }
            Err(error.into())
        }
    }
}

fn status_of(comparison: &Comparison) -> Status {
    match comparison.limit_result() {
        None | Some(LimitResult::Held | LimitResult::Undecided) => Status::SUCCESS,
        Some(LimitResult::Exceeded) => Status::Code(3),
        Some(LimitResult::Unchecked) => Status::Code(1),
    }
}
