//! The checks of what this user may count. The kernel is asked wherever it can be: settings alone
//! do not show a container's filter or a security module.

use std::os::fd::AsRawFd;

use super::finding::{Finding, Grade};
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Cgroups, Machine};
use crate::resolve::Generic;
use crate::source::permission::{Permission, Scope, is_denial};
use crate::sys::{Kernel, OpenArgs, PidArg};

/// A deep topdown analysis opens about this many events on each CPU.
const EVENTS_OF_A_LARGE_RUN: u64 = 200;

pub fn privileges(machine: &Machine) -> Finding {
    let (user, level) = (
        rustix::process::geteuid().as_raw(),
        machine.perf_event_paranoid(),
    );
    let (capable, confined) = (machine.has_perfmon(), machine.is_in_user_namespace());
    let filtered = machine.has_seccomp_filter();
    let summary = format!(
        "user {user}{}, {} CAP_PERFMON, perf_event_paranoid {}, {} seccomp filter",
        if confined { " in a user namespace" } else { "" },
        if capable { "with" } else { "without" },
        level.map_or("unknown".to_owned(), |level| level.to_string()),
        if filtered { "a" } else { "no" },
    );
    Finding::new(Grade::Ok, summary)
        .fact("user", user)
        .fact("perf_event_paranoid", level)
        .fact("cap_perfmon", capable)
        .fact("user_namespace", confined)
        .fact("seccomp_filter", filtered)
}

pub fn scope(permission: Permission, scope: Scope) -> Finding {
    let (if_allowed, if_refused) = match scope {
        Scope::UserMode => ("your own processes can be counted", Grade::Blocked),
        Scope::KernelMode => (
            "their time in the kernel can be counted too",
            Grade::Limited,
        ),
        Scope::WholeCpus => (
            "whole CPUs and sockets can be counted (-a, -C)",
            Grade::Limited,
        ),
    };
    match permission.trial(scope) {
        Ok(()) => Finding::new(Grade::Ok, if_allowed),
        Err(errno) if is_denial(errno) => Finding::because(
            if_refused,
            &permission.explain(errno, scope, PidArg::CALLING_THREAD),
        ),
        Err(errno) => Finding::new(if_refused, format!("the kernel refuses: {errno}")),
    }
}

pub fn tracefs(machine: &Machine) -> Finding {
    let count = || {
        let tracefs = machine.tracefs()?;
        let names = Vec::from_iter(tracefs.names());
        // The folders may be open to everyone while the files in them are not.
        let (system, event) = names
            .last()
            .and_then(|name| name.split_once(':'))
            .unwrap_or(("sched", "sched_switch"));
        tracefs.id(system, event).map(|_| names.len())
    };
    match count() {
        Ok(0) => {
            Finding::new(Grade::Limited, "this kernel has no tracepoints").fact("tracepoints", 0)
        }
        Ok(count) => {
            Finding::new(Grade::Ok, format!("{count} tracepoints")).fact("tracepoints", count)
        }
        Err(cause) => Finding::because(Grade::Limited, &cause),
    }
}

pub fn cgroups(permission: Permission) -> Finding {
    let hierarchy = match Cgroups::find(permission.machine) {
        Ok(hierarchy) => hierarchy,
        Err(cause) => return Finding::because(Grade::Limited, &cause),
    };
    let root = hierarchy.root.display().to_string();
    let finding = match count_cgroup(permission, &hierarchy) {
        Ok(()) => Finding::new(
            Grade::Ok,
            format!("those under {root} can be counted (-G, --for-each-cgroup)"),
        ),
        Err(cause) => Finding::because(Grade::Limited, &cause),
    };
    finding.fact("root", root)
}

fn count_cgroup(permission: Permission, hierarchy: &Cgroups) -> Result<()> {
    let Permission { machine, kernel } = permission;
    let root = hierarchy.open("/").map_err(|error| {
        Diagnostic::new(format!("cannot open {}: {error}", hierarchy.root.display()))
    })?;
    let watched = PidArg::Cgroup(root.folder.as_raw_fd());
    let on_a_cpu = OpenArgs::trial(
        Generic::CPU_CLOCK.attr().user_only(),
        machine.online()?.first(),
    );
    kernel.try_open(&OpenArgs { pid: watched, ..on_a_cpu }).map_err(|errno| match is_denial(errno) {
        true => permission.explain(errno, Scope::WholeCpus, watched),
        false => Diagnostic::new(format!("the kernel cannot count cgroups: {errno}"))
            .hint("it needs CONFIG_CGROUP_PERF, and the perf_event controller in the mounted hierarchy"),
    })
}

pub fn descriptors(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let (limit, cpus) = (
        kernel.descriptor_limit(),
        machine.online().map_or(1, CpuSet::len).max(1) as u64,
    );
    let summary = format!(
        "{limit} open files: about {} events on each of {cpus} CPUs",
        limit / cpus
    );
    let finding = match cpus * EVENTS_OF_A_LARGE_RUN {
        wanted if limit < wanted => Finding::new(Grade::Limited, summary).fix(format!(
            "sudo prlimit --pid $$ --nofile={}",
            (wanted + 1).next_power_of_two()
        )),
        _ => Finding::new(Grade::Ok, summary),
    };
    finding.fact("limit", limit)
}
