//! The options that say which tasks, CPUs or cgroups to count on.

use std::ffi::OsString;

use clap::Args;

use super::notes_on_ignored;
use super::perf_args::PERF;
use crate::cpus::CpuSet;
use crate::session::TargetConfig;
use crate::stream::{Note, Tid};

/// The target. Without any of these options, it is the command.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "What to watch")]
pub struct TargetArgs {
    /// Everything on all CPUs
    #[arg(short, long, group = PERF)]
    all_cpus: bool,
    /// Everything on these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "CPUS", value_parser = cpu_list, group = PERF)]
    cpu: Option<CpuSet>,
    /// Running processes, with all their threads
    #[arg(short, long, value_name = "PIDS", value_delimiter = ',', value_parser = task_id, group = PERF)]
    pid: Vec<Tid>,
    /// Running threads
    #[arg(short, long, value_name = "TIDS", value_delimiter = ',', value_parser = task_id, group = PERF)]
    tid: Vec<Tid>,
    /// The running processes of this name
    #[arg(long, value_name = "NAME")]
    comm: Vec<OsString>,
    /// Each of these cgroups: names or regular expressions
    #[arg(long, value_name = "CGROUPS", group = PERF)]
    for_each_cgroup: Option<String>,
    /// Leave out the children and threads that are started later
    #[arg(short = 'i', long, group = PERF)]
    no_inherit: bool,
    /// Never move to another CPU to read its counters
    #[arg(long, group = PERF)]
    no_affinity: bool,
}

impl TargetArgs {
    /// The target that the options name.
    pub(super) fn config(&self) -> TargetConfig {
        TargetConfig {
            processes: self.pid.clone(),
            process_names: self.comm.clone(),
            threads: self.tid.clone(),
            cpus: self.cpu.clone(),
            all_cpus: self.all_cpus,
            each_cgroup: self.for_each_cgroup.clone(),
            no_inherit: self.no_inherit,
            no_affinity: self.no_affinity,
        }
    }

    /// Notes on the options that have no effect.
    pub(super) fn notes(&self) -> Vec<Note> {
        let on_processes = !self.pid.is_empty() || !self.comm.is_empty();
        let on_tasks = on_processes || !self.tid.is_empty();

        notes_on_ignored(&[
            (
                on_tasks && self.all_cpus,
                "-a has no effect beside -p, -t or --comm",
            ),
            (
                on_tasks && self.cpu.is_some(),
                "-C has no effect beside -p, -t or --comm; the term cpu= counts a task on some CPUs only",
            ),
            (
                on_processes && !self.tid.is_empty(),
                "-t has no effect beside -p or --comm",
            ),
        ])
    }
}

fn cpu_list(text: &str) -> Result<CpuSet, String> {
    let cpus = text.parse::<CpuSet>().map_err(|error| error.to_string())?;

    if cpus.is_empty() {
        return Err("it names no CPU".to_owned());
    }
    Ok(cpus)
}

fn task_id(text: &str) -> Result<Tid, &'static str> {
    match text.trim().parse() {
        Ok(id @ 1..) => Ok(Tid(id)),
        _ => Err("expected a process or thread id; --comm takes a name"),
    }
}
