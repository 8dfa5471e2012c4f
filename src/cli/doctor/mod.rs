//! `evstat doctor`: what this host can count, why not the rest, and how to fix it. It only reads
//! files and opens counters of its own, so it changes nothing.

mod access;
mod accuracy;
mod finding;
mod hardware;

use std::ffi::OsString;

use clap::Parser;
use finding::{Check, Grade};

use super::environment::Environment;
use super::habits::{self, Operands};
use super::output;
use crate::format::Text;
use crate::source::permission::{Permission, Scope};
use crate::stream::Status;
use crate::sys::{LinuxHost, LinuxKernel};

const NOTHING_COUNTS: Status = Status::Code(2);
const FALSE_COUNTS: Status = Status::Code(3);

const INTRODUCTION: &str = "\
Say what this host can count, why not the rest, and how to fix it. Nothing is changed.

Examples:
  evstat doctor                                     as the user who is going to count
  evstat doctor --json | jq .checks.cpu_wide        one check, for a script

Exit status: 0 if counting works, perhaps within limits; 2 if nothing can be counted;
3 if counters give false counts.";

#[derive(Parser, Debug)]
#[command(name = "evstat doctor", bin_name = "evstat doctor", about = INTRODUCTION)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args: Args = habits::parse(words, Operands::Separate)?;
    // It raises the descriptor limit as a run does.
    let _host = LinuxHost::new()?;
    let machine = environment.machine();
    let checks = examine(
        Permission {
            machine: &machine,
            kernel: &LinuxKernel::new(),
        },
        environment,
    );
    let mut text = Text::default();
    match args.json {
        true => finding::write_json(&checks, &mut text),
        false => finding::write_table(&checks, &mut text),
    }
    output::print(text.bytes())?;
    Ok(match finding::worst(&checks) {
        Grade::Blocked => NOTHING_COUNTS,
        Grade::Wrong => FALSE_COUNTS,
        Grade::Ok | Grade::Skipped | Grade::Limited => Status::SUCCESS,
    })
}

fn examine(permission: Permission, environment: &Environment) -> Vec<Check> {
    let Permission { machine, kernel } = permission;
    let findings = [
        ("kernel", hardware::kernel(machine)),
        ("virtualisation", hardware::virtualisation(machine)),
        ("privileges", access::privileges(machine)),
        ("user_mode", access::scope(permission, Scope::UserMode)),
        ("kernel_mode", access::scope(permission, Scope::KernelMode)),
        ("cpu_wide", access::scope(permission, Scope::WholeCpus)),
        ("pmus", hardware::pmus(machine)),
        ("drivers", hardware::drivers(machine)),
        ("counters", hardware::counters(machine, kernel)),
        ("watchdog", hardware::watchdog(machine)),
        ("software_counts", accuracy::software(kernel)),
        ("hardware_counts", accuracy::hardware(machine, kernel)),
        ("tables", hardware::tables(machine, &environment.sources)),
        ("tracefs", access::tracefs(machine)),
        ("cgroups", access::cgroups(permission)),
        ("descriptors", access::descriptors(machine, kernel)),
    ];
    findings
        .map(|(name, finding)| Check { name, finding })
        .into()
}
