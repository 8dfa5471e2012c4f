//! The options that say which tasks, CPUs or cgroups to count on.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::notes_on_ignored;
use super::perf_args::PERF;
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::CgroupFilter;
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
    /// With -p or --comm, also their descendants that are running already
    #[arg(long)]
    children: bool,
    /// Each of these cgroups: names or regular expressions
    #[arg(long, value_name = "CGROUPS", group = PERF)]
    for_each_cgroup: Vec<String>,
    /// Of those, only the innermost, so that a sum counts nothing twice (the default of serve)
    #[arg(long)]
    cgroup_leaves: bool,
    /// Of those, also the ones that hold others
    #[arg(long)]
    pub no_cgroup_leaves: bool,
    /// Leave these out: names, each with all below it, or regular expressions
    #[arg(long, value_name = "PATTERN")]
    exclude_cgroup: Vec<String>,
    /// Name cgroups from this directory of a cgroup tree, such as the host's tree in a container
    #[arg(long, value_name = "DIR")]
    cgroup_root: Option<PathBuf>,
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
            children: self.children,
            threads: self.tid.clone(),
            cpus: self.cpu.clone(),
            all_cpus: self.all_cpus,
            each_cgroup: self.each_cgroup(),
            cgroup_filter: CgroupFilter {
                leaves_only: self.cgroup_leaves,
                excluded: self.exclude_cgroup.clone(),
                may_be_empty: false,
            },
            cgroup_root: self.cgroup_root.clone(),
            no_inherit: self.no_inherit,
            no_affinity: self.no_affinity,
        }
    }

    /// The lists of every `--for-each-cgroup` as one.
    fn each_cgroup(&self) -> Option<String> {
        (!self.for_each_cgroup.is_empty()).then(|| self.for_each_cgroup.join(","))
    }

    /// Refuses the options on cgroups that would have no effect. `has_named` says that `-G` is given.
    pub(super) fn check_cgroups(&self, has_named: bool) -> Result<()> {
        let narrows =
            self.cgroup_leaves || self.no_cgroup_leaves || !self.exclude_cgroup.is_empty();

        let cause = match self.each_cgroup() {
            Some(_) if has_named => "-G and --for-each-cgroup do not go together",
            None if narrows => "--cgroup-leaves and --exclude-cgroup need --for-each-cgroup",
            None if self.cgroup_root.is_some() && !has_named => {
                "--cgroup-root needs -G or --for-each-cgroup; for all below it, add --for-each-cgroup '.*'"
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::usage(cause))
    }

    /// Notes on the options that have no effect.
    pub(super) fn notes(&self) -> Vec<Note> {
        let on_processes = !self.pid.is_empty() || !self.comm.is_empty();
        let on_tasks = on_processes || !self.tid.is_empty();

        notes_on_ignored(&[
            (
                self.children && !on_processes,
                "--children has no effect without -p or --comm",
            ),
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
