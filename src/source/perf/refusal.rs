//! Turns the errno of a failed perf_event_open(2) into the cause, and the command that fixes it.

use super::permission::{Permission, Privilege, is_denial};
use crate::attr::{Exclude, PmuType};
use crate::diag::Diagnostic;
use crate::machine::{Machine, PmuScope};
use crate::resolve::{Event, Generic};
use crate::sys::{Errno, PidArg};

/// An errno of the kernel's own, which `uprobe_init_insn` lets out. It is not `ENOTSUP`.
pub(super) const ENOTSUPP: Errno = Errno::from_raw_os_error(524);

/// The kernel's refusal of one event.
#[derive(Clone, Copy, Debug)]
pub(super) struct OpenRefusal {
    pub errno: Errno,
    pub pid: PidArg,
    /// The kernel accepts the event, but not in its group.
    pub fits_alone: bool,
    /// The other members of its group were closed because of it.
    pub breaks_group: bool,
}

impl OpenRefusal {
    /// The cause. It names no event, so that events with the same cause can share one message.
    pub fn explain(&self, permission: Permission, event: &Event) -> Diagnostic {
        if is_denial(self.errno) {
            return permission.explain(self.errno, self.needed_privilege(event), self.pid);
        }

        self.explain_lack_of_room(event)
            .or_else(|| explain_missing_pmu(permission.machine, event))
            .unwrap_or_else(|| self.explain_errno(event))
    }

    /// The smallest privilege that lets `event` count.
    fn needed_privilege(&self, event: &Event) -> Privilege {
        let exclude = event.attr.exclude;
        let can_fall_back = event.takes_exclude_bits() && !exclude.user && !exclude.hypervisor;

        match self.pid {
            PidArg::Thread(_) if exclude.kernel || can_fall_back => Privilege::UserMode,
            PidArg::Thread(_) => Privilege::KernelMode,
            PidArg::AllTasks | PidArg::Cgroup(_) => Privilege::WholeCpus,
        }
    }

    /// The explanation if the event is valid but cannot be counted beside the others.
    fn explain_lack_of_room(&self, event: &Event) -> Option<Diagnostic> {
        let attr = &event.attr;

        let explanation = if self.fits_alone && (attr.pinned || attr.exclusive) {
            Diagnostic::new("only a group's leader can be pinned or exclusive")
        } else if self.errno == Errno::NOSPC && attr.kind == PmuType::BREAKPOINT {
            Diagnostic::new(
                "no hardware breakpoint slot is left (x86 has four, shared with debuggers)",
            )
            .hint("watch fewer addresses at a time")
        } else if self.fits_alone {
            Diagnostic::new("it does not fit the counters beside the rest of its group")
                .hint("split the group, or make it a weak group with {…}:W")
        } else {
            return None;
        };
        Some(explanation)
    }

    fn explain_errno(&self, event: &Event) -> Diagnostic {
        let Event { attr, pmu, .. } = event;
        let name = pmu.base_name();
        let in_cgroup = matches!(self.pid, PidArg::Cgroup(_));
        let no_such_event = || Diagnostic::new(format!("the PMU {name} has no such event"));

        let every_kernel_has_it = attr.kind == PmuType::TRACEPOINT
            || event.generic.is_some_and(Generic::is_in_every_kernel);
        let errno_for_exclude_bits = if pmu.is_core() {
            Errno::OPNOTSUPP
        } else {
            Errno::INVAL
        };

        match self.errno {
            // The event exists, so the ENOENT is that of `perf_cgroup_connect`.
            Errno::NOENT if in_cgroup && every_kernel_has_it => no_cgroup_controller(),
            Errno::NOENT | Errno::NODEV | Errno::NXIO => no_such_event(),
            Errno::INVAL | Errno::OPNOTSUPP if attr.precision > 0 => {
                Diagnostic::new("the PMU does not offer that precision").hint("drop the p modifier")
            }
            Errno::INVAL if attr.kind == PmuType::BREAKPOINT => {
                Diagnostic::new("the CPU cannot set such a breakpoint").hint(
                    "the length is 1, 2, 4 or 8 and divides the address; \
                     x86 cannot watch reads alone (use :rw)",
                )
            }
            Errno::INVAL if pmu.is_uncore() && in_cgroup => {
                Diagnostic::new(format!("{name} cannot tell cgroups apart"))
            }
            errno if attr.exclude.idle && errno == errno_for_exclude_bits => {
                Diagnostic::new(format!("{name} cannot leave idle time out"))
                    .hint("drop the I modifier")
            }
            // x86 refuses the cache events that a CPU lacks with either errno (`set_ext_hw_attr`).
            Errno::INVAL if attr.kind == PmuType::CACHE => no_such_event(),
            Errno::INVAL if attr.exclude != Exclude::default() && !pmu.is_core() => {
                Diagnostic::new(format!("{name} cannot tell user mode from the kernel"))
                    .hint("drop the modifiers, --all-user and --all-kernel")
            }
            Errno::INVAL | Errno::OPNOTSUPP => {
                Diagnostic::new(format!("the driver of {name} rejects the encoding"))
                    .hint("`evstat explain` shows it")
            }
            ENOTSUPP if event.probe.is_some() => {
                Diagnostic::new("the kernel cannot probe the function's first instruction")
                    .hint("count a function that calls it instead")
            }
            Errno::TOOBIG => Diagnostic::new("this kernel is too old for config3 and config4"),
            Errno::BUSY => Diagnostic::new("another program holds the PMU exclusively"),
            errno => Diagnostic::new(format!("the kernel refuses: {errno}")),
        }
    }
}

/// The explanation if the event's core PMU does not exist or has no CPU.
fn explain_missing_pmu(machine: &Machine, event: &Event) -> Option<Diagnostic> {
    let pmu = &event.pmu;
    if pmu.is_core() && machine.cores().is_empty() {
        return Some(no_hardware_pmu(machine));
    }

    // x86 keeps the PMU of a core type whose CPUs are all offline, and `x86_pmu_event_init`
    // refuses its events.
    let has_no_cpu = matches!(pmu.scope(), Ok(PmuScope::Core(Some(cpus))) if cpus.is_empty());
    has_no_cpu.then(|| Diagnostic::new(format!("{} has no CPU online", pmu.name)))
}

fn no_cgroup_controller() -> Diagnostic {
    Diagnostic::new("the cgroup has no perf_event controller")
        .hint("if /proc/cgroups gives perf_event a hierarchy other than 0, mount that one")
        .hint(
            "otherwise enable any controller in the root's cgroup.subtree_control, \
             as older kernels need",
        )
}

/// The explanation for a machine without a core PMU.
pub fn no_hardware_pmu(machine: &Machine) -> Diagnostic {
    if machine.is_virtual() {
        Diagnostic::new("this virtual machine has no hardware PMU").hint(
            "its host must pass one through (QEMU: -cpu host,pmu=on); \
             software events and tracepoints work without",
        )
    } else {
        Diagnostic::new("the kernel found no hardware PMU")
            .hint("`sudo dmesg | grep -i 'perf\\|pmu'` says why")
    }
}

/// The explanation for `EMFILE`, when `counters` descriptors are wanted and `limit` are allowed.
pub(super) fn out_of_descriptors(counters: usize, limit: u64) -> Diagnostic {
    /// Room for the standard streams and our own files.
    const OTHER_DESCRIPTORS: usize = 32;

    let needed = counters + OTHER_DESCRIPTORS;
    Diagnostic::new(format!(
        "these counters need about {needed} file descriptors, and the limit on open files is {limit}"
    ))
    .hint(format!(
        "raise it for this shell: sudo prlimit --pid $$ --nofile={needed}; or count fewer events or CPUs"
    ))
}
