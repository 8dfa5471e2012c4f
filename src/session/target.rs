//! Settles which tasks or CPUs a [`Config`] means.

use std::collections::HashSet;
use std::ffi::OsStr;

use super::comm::processes_named;
use super::config::Config;
use crate::diag::Result;
use crate::machine::{Machine, ProgramSearch};
use crate::plan::Target;
use crate::stream::{Subject, Tid};
use crate::sys::Launch;

/// The target of `config`, with process names looked up.
pub(super) fn choose(config: &Config, machine: &Machine) -> Result<Target> {
    let target = &config.target;

    if target.names_processes() {
        let mut processes = target.processes.clone();
        for name in &target.process_names {
            processes.extend(processes_named(machine, name)?);
        }
        return Ok(Target::Processes(distinct(processes)));
    }
    if !target.threads.is_empty() {
        return Ok(Target::Threads(distinct(target.threads.clone())));
    }
    if let Some(cpus) = &target.cpus {
        return Ok(Target::Cpus(cpus.clone()));
    }

    let is_system_wide =
        target.all_cpus || target.each_cgroup.is_some() || config.command().is_empty();
    Ok(if !is_system_wide {
        Target::Command
    } else if config.level.is_of_tasks() {
        Target::AllThreads
    } else {
        Target::System
    })
}

/// The programs that run in `target`, whose libraries a probe may name.
pub(super) fn programs(config: &Config, target: &Target) -> ProgramSearch {
    let commands = config.jobs.iter().filter_map(|job| job.launch.argv.first());

    ProgramSearch {
        tasks: match target {
            Target::Processes(tasks) | Target::Threads(tasks) => tasks.clone(),
            _ => Vec::new(),
        },
        commands: commands.cloned().collect(),
    }
}

/// The target as a report's title names it.
pub(super) fn subject(target: &Target, launch: &Launch) -> Subject {
    let list = |ids: &[Tid]| {
        let ids: Vec<_> = ids.iter().map(Tid::to_string).collect();
        ids.join(",")
    };

    match target {
        Target::Command => {
            let command = launch.argv.join(OsStr::new(" "));
            Subject::Command(command.to_string_lossy().into_owned())
        }
        Target::System | Target::AllThreads => Subject::System,
        Target::Cpus(cpus) => Subject::Cpus(cpus.to_string()),
        Target::Processes(processes) => Subject::Processes(list(processes)),
        Target::Threads(threads) => Subject::Threads(list(threads)),
    }
}

fn distinct(mut ids: Vec<Tid>) -> Vec<Tid> {
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(*id));
    ids
}
