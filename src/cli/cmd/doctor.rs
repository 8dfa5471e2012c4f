//! `evstat doctor`: prints what this host can count, and exits with a status that says so.

use std::ffi::OsString;

use clap::{Command, CommandFactory, Parser};

use crate::cli::args::{self, Operands, PERF};
use crate::cli::environment::Environment;
use crate::doctor::{Checkup, Grade, SessionCounting, Workload};
use crate::output;
use crate::session::{Linux, System};
use crate::stream::Status;

const NOTHING_COUNTS: Status = Status::Code(2);
const FALSE_COUNTS: Status = Status::Code(3);

const INTRODUCTION: &str = "\
Say what this host can count, why not the rest, and how to fix it. Nothing is changed.

Examples:
  evstat doctor                                     as the user who is going to count
  evstat doctor --json | jq .checks.cpu_wide        one check, for a script
  evstat doctor --self-test                         are this machine's counts right?

Exit status: 0 if counting works, perhaps within limits; 2 if nothing can be counted;
3 if counters give false counts.";

#[derive(Parser)]
#[command(name = "evstat doctor", bin_name = "evstat doctor", about = INTRODUCTION)]
struct DoctorArgs {
    /// Print one JSON object
    #[arg(long, group = PERF)]
    json: bool,
    /// Count loops of known cost for a few seconds, and print a report fit for a bug
    #[arg(long)]
    self_test: bool,
    /// Do the work that the self-test counts
    #[arg(long, hide = true, conflicts_with_all = ["json", "self_test"])]
    workload: Option<Workload>,
}

/// The options and help of `doctor`.
pub fn definition() -> Command {
    DoctorArgs::command()
}

/// Runs `doctor`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: DoctorArgs = args::parse(words, Operands::Separate)?;

    if let Some(workload) = args.workload {
        workload.run()?;
        return Ok(Status::SUCCESS);
    }

    // This raises the limit on open files as a run would, so that the same limit is checked.
    let linux = Linux::new()?;
    let machine = environment.machine();
    let checkup = if args.self_test {
        let counting = SessionCounting::new(&machine, &environment.sources, &linux);
        let checkup = Checkup::self_test(&machine, linux.kernel(), &counting);
        if let Some(signal) = counting.interrupt() {
            return Ok(Status::Signal(signal));
        }
        checkup
    } else {
        Checkup::run(&machine, linux.kernel(), &environment.sources)
    };

    let text = if args.json {
        checkup.to_json()
    } else {
        checkup.to_text()
    };
    output::print(text.bytes())?;

    Ok(match checkup.grade() {
        Grade::Blocked => NOTHING_COUNTS,
        Grade::Wrong => FALSE_COUNTS,
        Grade::Ok | Grade::Skipped | Grade::Limited => Status::SUCCESS,
    })
}
