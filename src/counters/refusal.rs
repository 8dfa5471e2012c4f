//! Turns the kernel's errno into the cause, and the command that fixes it.

use crate::attr::PmuType;
use crate::diag::Diagnostic;
use crate::kernel::{Errno, Watched};
use crate::machine::Machine;
use crate::resolve::Event;

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub errno: Errno,
    pub watched: Watched,
    /// The kernel takes the event, but not in its group.
    pub fits_alone: bool,
    /// The other members of its group were closed with it.
    pub breaks_group: bool,
}

impl Refusal {
    pub fn is_about_permission(&self) -> bool {
        matches!(self.errno, Errno::ACCESS | Errno::PERM | Errno::NOSYS)
    }

    /// Names no event, so that events with the same cause can share one message.
    pub fn explain(&self, machine: &Machine, event: &Event) -> Diagnostic {
        let (attr, pmu, exclude) = (&event.attr, &event.pmu, event.attr.exclude);
        let cause = Diagnostic::new;
        let is_restricted = exclude != Default::default();
        match self.errno {
            _ if self.is_about_permission() => self.forbidden(machine, exclude.kernel),
            _ if self.fits_alone && (attr.pinned || attr.exclusive) => {
                cause("only a group's leader can be pinned or exclusive".into())
            }
            Errno::NOSPC if attr.kind == PmuType::BREAKPOINT => {
                cause("no hardware breakpoint slot is left (x86 has four, shared with debuggers)".into())
                    .hint("watch fewer addresses at a time")
            }
            _ if self.fits_alone => cause("it does not fit the counters beside the rest of its group".into())
                .hint("split the group, or let it fall apart with {…}:W"),
            _ if pmu.is_core() && machine.cores().is_empty() => no_hardware_pmu(machine),
            Errno::NOENT | Errno::NODEV | Errno::NXIO => {
                cause(format!("the PMU {} has no such event", pmu.family()))
            }
            Errno::INVAL | Errno::OPNOTSUPP if attr.precision > 0 => {
                cause("the PMU does not offer that precision".into()).hint("drop the p modifier")
            }
            Errno::INVAL if attr.kind == PmuType::BREAKPOINT => cause(
                "the CPU cannot set such a breakpoint".into(),
            )
            .hint(
                "the length is 1, 2, 4 or 8 and divides the address; x86 cannot watch reads alone (use :rw)",
            ),
            Errno::INVAL if pmu.is_shared() && matches!(self.watched, Watched::Cgroup(_)) => {
                cause(format!("{} cannot tell cgroups apart", pmu.family()))
            }
            Errno::INVAL if is_restricted && !pmu.is_core() => {
                cause(format!("{} cannot tell user mode from the kernel", pmu.family()))
                    .hint("drop the modifiers, --all-user and --all-kernel")
            }
            Errno::INVAL | Errno::OPNOTSUPP => {
                cause(format!("the driver of {} rejects the encoding", pmu.family()))
                    .hint("`evstat explain` shows it")
            }
            Errno::TOOBIG => cause("this kernel is too old for config3 and config4".into()),
            Errno::BUSY => cause("another program holds the PMU exclusively".into()),
            errno => cause(format!("the kernel refuses: {errno}")),
        }
    }

    pub fn forbidden(&self, machine: &Machine, is_user_only: bool) -> Diagnostic {
        let is_filtered = machine.own_status("Seccomp").is_some_and(|mode| mode == "2");
        if self.errno != Errno::ACCESS && is_filtered {
            return Diagnostic::new("a seccomp filter blocks perf_event_open, as containers do by default")
                .hint("start the container with --cap-add PERFMON (Docker 23 or later), or with --security-opt seccomp=unconfined");
        }
        if self.errno == Errno::NOSYS {
            return Diagnostic::new("this kernel has no perf events (CONFIG_PERF_EVENTS)");
        }
        let (needed, what) = match self.watched {
            Watched::Thread(_) if is_user_only => (2, "counting"),
            Watched::Thread(_) => (1, "counting in the kernel"),
            _ => (0, "counting whole CPUs or cgroups"),
        };
        let grant = format!("or let evstat alone past it: sudo setcap cap_perfmon+ep {}", own_path());
        match (machine.paranoia(), self.watched) {
            (_, Watched::Thread(thread)) if !machine.has_perfmon() && machine.is_another_users(thread) => {
                Diagnostic::new(format!("process {thread} belongs to another user"))
                    .hint("run evstat as that user or with sudo")
            }
            (Some(level), _) if level > needed && !machine.has_perfmon() => Diagnostic::new(format!(
                "kernel.perf_event_paranoid is {level}, and {what} needs {needed} or CAP_PERFMON"
            ))
            .hint(format!("sudo sysctl kernel.perf_event_paranoid={needed}"))
            .hint(grant),
            _ if self.errno == Errno::PERM => {
                Diagnostic::new("the kernel reserves this event for CAP_SYS_ADMIN, or for sampling")
                    .hint("try it with sudo")
            }
            _ => Diagnostic::new(
                "a security module or a user namespace denies it; capabilities count only on the host",
            )
            .hint("try it with sudo outside any container, and look in `sudo dmesg` for a denial"),
        }
    }
}

fn own_path() -> String {
    std::env::current_exe().map_or("evstat".to_owned(), |path| path.display().to_string())
}

pub fn no_hardware_pmu(machine: &Machine) -> Diagnostic {
    match machine.is_virtual() {
        true => Diagnostic::new("this virtual machine has no hardware PMU")
            .hint("its host must pass one through (QEMU: -cpu host,pmu=on); software events and tracepoints work without"),
        false => Diagnostic::new("the kernel found no hardware PMU").hint("`sudo dmesg | grep -i 'perf\\|pmu'` says why"),
    }
}

pub(super) fn out_of_descriptors(needed: usize, limit: u64) -> Diagnostic {
    // Room for the standard streams and our own files.
    let needed = needed + 32;
    Diagnostic::new(format!(
        "these counters need about {needed} file descriptors, and the limit on open files is {limit}"
    ))
    .hint(format!(
        "raise it for this shell: sudo prlimit --pid $$ --nofile={needed}; or count fewer events or CPUs"
    ))
}
