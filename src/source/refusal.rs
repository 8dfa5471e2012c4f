//! Turns the kernel's errno into the cause, and the command that fixes it.

use super::permission::{Permission, Scope, is_denial};
use crate::attr::PmuType;
use crate::diag::Diagnostic;
use crate::machine::{Machine, PmuScope};
use crate::resolve::{Event, Generic};
use crate::sys::{Errno, PidArg};

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub errno: Errno,
    pub watched: PidArg,
    /// The kernel takes the event, but not in its group.
    pub fits_alone: bool,
    /// The other members of its group were closed with it.
    pub breaks_group: bool,
}

impl Refusal {
    pub fn is_about_permission(&self) -> bool {
        is_denial(self.errno)
    }

    /// Names no event, so that events with the same cause can share one message.
    pub fn explain(&self, permission: Permission, event: &Event) -> Diagnostic {
        let machine = permission.machine;
        let (attr, pmu, exclude) = (&event.attr, &event.pmu, event.attr.exclude);
        let cause = Diagnostic::new;
        let is_restricted = exclude != Default::default();
        let refuses_modifiers = if pmu.is_core() {
            Errno::OPNOTSUPP
        } else {
            Errno::INVAL
        };
        let is_always_known = attr.kind == PmuType::TRACEPOINT
            || matches!(event.generic, Some(Generic::Software(..=8)));
        let no_such_event = || cause(format!("the PMU {} has no such event", pmu.base_name()));
        match self.errno {
            _ if self.is_about_permission() => {
                permission.explain(self.errno, self.scope(event), self.watched)
            }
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
            // x86 keeps the PMU of a core type that is absent or offline, and refuses its events.
            _ if matches!(pmu.scope(), Ok(PmuScope::Core(Some(cpus))) if cpus.is_empty()) => {
                cause(format!("{} has no CPU online", pmu.name))
            }
            // Every kernel has these events, so what it misses is the cgroup's controller.
            Errno::NOENT if matches!(self.watched, PidArg::Cgroup(_)) && is_always_known => cause(
                "the cgroup has no perf_event controller".into(),
            )
            .hint("if /proc/cgroups gives perf_event a hierarchy other than 0, mount that one")
            .hint(
                "otherwise enable any controller in the root's cgroup.subtree_control, as older kernels need",
            ),
            Errno::NOENT | Errno::NODEV | Errno::NXIO => no_such_event(),
            Errno::INVAL | Errno::OPNOTSUPP if attr.precision > 0 => {
                cause("the PMU does not offer that precision".into()).hint("drop the p modifier")
            }
            Errno::INVAL if attr.kind == PmuType::BREAKPOINT => cause(
                "the CPU cannot set such a breakpoint".into(),
            )
            .hint(
                "the length is 1, 2, 4 or 8 and divides the address; x86 cannot watch reads alone (use :rw)",
            ),
            Errno::INVAL if pmu.is_uncore() && matches!(self.watched, PidArg::Cgroup(_)) => {
                cause(format!("{} cannot tell cgroups apart", pmu.base_name()))
            }
            errno if exclude.idle && errno == refuses_modifiers => {
                cause(format!("{} cannot leave idle time out", pmu.base_name())).hint("drop the I modifier")
            }
            // x86 marks the cache events that a CPU lacks with either errno.
            Errno::INVAL if attr.kind == PmuType::CACHE => no_such_event(),
            Errno::INVAL if is_restricted && !pmu.is_core() => {
                cause(format!("{} cannot tell user mode from the kernel", pmu.base_name()))
                    .hint("drop the modifiers, --all-user and --all-kernel")
            }
            Errno::INVAL | Errno::OPNOTSUPP => {
                cause(format!("the driver of {} rejects the encoding", pmu.base_name()))
                    .hint("`evstat explain` shows it")
            }
            Errno::TOOBIG => cause("this kernel is too old for config3 and config4".into()),
            Errno::BUSY => cause("another program holds the PMU exclusively".into()),
            errno => cause(format!("the kernel refuses: {errno}")),
        }
    }

    /// The least that lets `event` count.
    fn scope(&self, event: &Event) -> Scope {
        let exclude = event.attr.exclude;
        // `msr` and its like cannot leave the kernel out, so the fallback to user mode is not for them.
        let can_fall_back = !(exclude.user || exclude.hypervisor)
            && (event.pmu.is_core() || event.attr.kind <= PmuType::BREAKPOINT);
        match self.watched {
            PidArg::Thread(_) if exclude.kernel || can_fall_back => Scope::UserMode,
            PidArg::Thread(_) => Scope::KernelMode,
            PidArg::AllTasks | PidArg::Cgroup(_) => Scope::WholeCpus,
        }
    }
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
