//! The checks of what this user may count.
//!
//! The kernel is asked wherever it can be, because settings alone do not show a container's seccomp
//! filter or a security module.

use std::os::fd::AsRawFd;

use super::finding::{Finding, Grade};
use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::machine::{Cgroups, Machine};
use crate::resolve::Generic;
use crate::source::permission::{Permission, Privilege, is_denial};
use crate::sys::{Kernel, OpenArgs, PidArg};

/// A deep topdown analysis opens about this many events on each CPU.
const EVENTS_OF_A_LARGE_RUN: u64 = 200;

/// The user's identity, and the settings that limit it.
pub fn privileges(machine: &Machine) -> Finding {
    let user = rustix::process::geteuid().as_raw();
    let paranoid = machine.perf_event_paranoid();
    let has_perfmon = machine.tasks().has_perfmon();
    let in_namespace = machine.tasks().is_in_user_namespace();
    let has_filter = machine.tasks().has_seccomp_filter();

    let summary = format!(
        "user {user}{}, {} CAP_PERFMON, perf_event_paranoid {}, {} seccomp filter",
        if in_namespace {
            " in a user namespace"
        } else {
            ""
        },
        if has_perfmon { "with" } else { "without" },
        paranoid.map_or("unknown".to_owned(), |level| level.to_string()),
        if has_filter { "a" } else { "no" },
    );
    Finding::new(Grade::Ok, summary)
        .fact("user", user)
        .fact("perf_event_paranoid", paranoid)
        .fact("cap_perfmon", has_perfmon)
        .fact("user_namespace", in_namespace)
        .fact("seccomp_filter", has_filter)
}

/// Whether the kernel opens a counter that needs `scope`.
pub fn scope(permission: Permission, scope: Privilege) -> Finding {
    let if_allowed = match scope {
        Privilege::UserMode => "your own processes can be counted",
        Privilege::KernelMode => "their time in the kernel can be counted too",
        Privilege::WholeCpus => "whole CPUs and sockets can be counted (-a, -C)",
    };
    let if_refused = match scope {
        Privilege::UserMode => Grade::Blocked,
        Privilege::KernelMode | Privilege::WholeCpus => Grade::Limited,
    };

    match permission.trial(scope) {
        Ok(()) => Finding::new(Grade::Ok, if_allowed),
        Err(errno) if is_denial(errno) => {
            let error = permission.explain(errno, scope, PidArg::CALLING_THREAD);
            Finding::from_error(if_refused, &error)
        }
        Err(errno) => Finding::new(if_refused, format!("the kernel refuses: {errno}")),
    }
}

/// Whether tracepoints can be looked up.
pub fn tracefs(machine: &Machine) -> Finding {
    match count_tracepoints(machine) {
        Ok(0) => {
            Finding::new(Grade::Limited, "this kernel has no tracepoints").fact("tracepoints", 0)
        }
        Ok(count) => {
            Finding::new(Grade::Ok, format!("{count} tracepoints")).fact("tracepoints", count)
        }
        Err(error) => Finding::from_error(Grade::Limited, &error),
    }
}

fn count_tracepoints(machine: &Machine) -> Result<usize> {
    let tracefs = machine.tracefs()?;
    let names: Vec<_> = tracefs.names().collect();

    // The directories may be open to everyone while the files in them are not.
    let any = names.last().and_then(|name| name.split_once(':'));
    let (system, event) = any.unwrap_or(("sched", "sched_switch"));
    tracefs.id(system, event)?;

    Ok(names.len())
}

/// Whether cgroups can be counted.
pub fn cgroups(permission: Permission) -> Finding {
    let hierarchy = match Cgroups::find(permission.machine) {
        Ok(hierarchy) => hierarchy,
        Err(error) => return Finding::from_error(Grade::Limited, &error),
    };

    let root = hierarchy.root.display().to_string();
    let finding = match open_on_root_cgroup(permission, &hierarchy) {
        Ok(()) => Finding::new(
            Grade::Ok,
            format!("those under {root} can be counted (-G, --for-each-cgroup)"),
        ),
        Err(error) => Finding::from_error(Grade::Limited, &error),
    };
    finding.fact("root", root)
}

fn open_on_root_cgroup(permission: Permission, hierarchy: &Cgroups) -> Result<()> {
    let root = hierarchy.open("/").map_err(|error| {
        Diagnostic::new(format!("cannot open {}: {error}", hierarchy.root.display()))
    })?;

    let pid = PidArg::Cgroup(root.file.as_raw_fd());
    let attr = Generic::CPU_CLOCK.attr().user_only();
    let on_a_cpu = OpenArgs::trial(attr, permission.machine.online()?.first());

    match permission.kernel.try_open(&OpenArgs { pid, ..on_a_cpu }) {
        Ok(()) => Ok(()),
        Err(errno) if is_denial(errno) => Err(permission.explain(errno, Privilege::WholeCpus, pid)),
        Err(errno) => {
            let error = Diagnostic::new(format!("the kernel cannot count cgroups: {errno}"));
            Err(error.hint(
                "it needs CONFIG_CGROUP_PERF, and the perf_event controller in the mounted hierarchy",
            ))
        }
    }
}

/// Whether the limit on open files allows a large run. Each event takes one on each CPU.
pub fn descriptors(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let limit = kernel.descriptor_limit();
    let cpus = machine.online().map_or(1, CpuSet::len).max(1) as u64;
    let wanted = cpus * EVENTS_OF_A_LARGE_RUN;

    let events = limit / cpus;
    let summary = format!("{limit} open files: about {events} events on each of {cpus} CPUs");
    let finding = if limit < wanted {
        let better = (wanted + 1).next_power_of_two();
        Finding::new(Grade::Limited, summary)
            .fix(format!("sudo prlimit --pid $$ --nofile={better}"))
    } else {
        Finding::new(Grade::Ok, summary)
    };
    finding.fact("limit", limit)
}
