//! Explains why the kernel denies a counter, and names the smallest change that would allow it.
//!
//! `EACCES` and `EPERM` have many causes (see ERRORS in perf_event_open(2)). They are told apart by
//! opening counters that ask for less.

use crate::cpus::Cpu;
use crate::diag::Diagnostic;
use crate::machine::Machine;
use crate::resolve::Generic;
use crate::stream::Tid;
use crate::sys::{Errno, Kernel, OpenArgs, PidArg};

/// How much a counter sees. Each step needs a lower `perf_event_paranoid`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Privilege {
    /// Our own tasks in user mode.
    UserMode,
    /// Our own tasks in the kernel too (`perf_allow_kernel`).
    KernelMode,
    /// Whole CPUs, cgroups and uncore PMUs, in either mode (`perf_allow_cpu`).
    WholeCpus,
}

impl Privilege {
    /// The highest `perf_event_paranoid` that allows it without a capability.
    fn max_paranoid(self) -> i32 {
        match self {
            Self::UserMode => 2,
            Self::KernelMode => 1,
            Self::WholeCpus => 0,
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::UserMode => "counting",
            Self::KernelMode => "counting in the kernel",
            Self::WholeCpus => "counting whole CPUs or cgroups",
        }
    }
}

/// Finds out what this process may count.
#[derive(Clone, Copy)]
pub struct Permission<'a> {
    /// Gives the kernel's settings and our credentials.
    pub machine: &'a Machine,
    /// Opens the trial counters.
    pub kernel: &'a dyn Kernel,
}

/// Whether `errno` denies the caller rather than the event. Sandboxes answer with `ENOSYS`.
pub fn is_denial(errno: Errno) -> bool {
    matches!(errno, Errno::ACCESS | Errno::PERM | Errno::NOSYS)
}

impl Permission<'_> {
    /// Opens and closes a counter that needs `privilege` and nothing else.
    pub fn trial(self, privilege: Privilege) -> Result<(), Errno> {
        let attr = Generic::CPU_CLOCK.attr();
        let args = match privilege {
            Privilege::UserMode => OpenArgs::trial(attr.user_only(), None),
            Privilege::KernelMode => OpenArgs::trial(attr, None),
            Privilege::WholeCpus => {
                let cpu = self.machine.online().ok().and_then(|online| online.first());
                OpenArgs::trial(attr.user_only(), Some(cpu.unwrap_or(Cpu(0))))
            }
        };
        self.kernel.try_open(&args)
    }

    /// The cause of `errno`, which was the answer to a counter on `pid` that needs `privilege`.
    pub fn explain(self, errno: Errno, privilege: Privilege, pid: PidArg) -> Diagnostic {
        let least_demanding = self.trial(Privilege::UserMode);
        let is_filtered = matches!(least_demanding, Err(Errno::PERM | Errno::NOSYS))
            && self.machine.tasks().has_seccomp_filter();
        if is_filtered {
            return blocked_by_seccomp();
        }

        if least_demanding == Err(Errno::NOSYS) {
            return Diagnostic::new("this kernel has no perf events").hint(
                "boot one that is built with CONFIG_PERF_EVENTS; sandboxes such as gVisor have none",
            );
        }

        if let Some(process) = self.process_of_another_user(pid) {
            return Diagnostic::new(format!("process {process} belongs to another user"))
                .hint("run evstat with sudo, or as that user");
        }

        self.explain_paranoid(privilege, least_demanding.is_err())
            .unwrap_or_else(|| self.explain_other(errno, privilege, pid))
    }

    /// `perfmon_capable` asks about the initial user namespace, so capabilities in others are void.
    fn has_capability(self) -> bool {
        let tasks = self.machine.tasks();
        tasks.has_perfmon() && !tasks.is_in_user_namespace()
    }

    /// The process behind `pid`, if its owner keeps us out (`perf_check_permission`).
    fn process_of_another_user(self, pid: PidArg) -> Option<Tid> {
        let tasks = self.machine.tasks();
        let PidArg::Thread(thread) = pid else {
            return None;
        };

        let is_ours = pid == PidArg::CALLING_THREAD || !tasks.belongs_to_another_user(thread);
        if is_ours || self.has_capability() {
            return None;
        }
        Some(tasks.process_of(thread).unwrap_or(thread))
    }

    /// The explanation if `perf_event_paranoid` is the cause.
    fn explain_paranoid(
        self,
        privilege: Privilege,
        everything_is_denied: bool,
    ) -> Option<Diagnostic> {
        let level = self.machine.perf_event_paranoid()?;
        let needed = privilege.max_paranoid();
        let cause =
            |rest: &str| Diagnostic::new(format!("kernel.perf_event_paranoid is {level}, {rest}"));
        let lower_to = |level: i32| format!("sudo sysctl kernel.perf_event_paranoid={level}");

        // Debian's and Ubuntu's kernels add levels above 2, at which CAP_PERFMON may not be enough.
        let usual = Privilege::UserMode.max_paranoid();
        let is_locked_down = everything_is_denied && level > usual;

        if self.has_capability() {
            return is_locked_down.then(|| {
                cause("at which this kernel does not accept CAP_PERFMON").hint(lower_to(usual))
            });
        }
        if level <= needed {
            return None;
        }

        let need = format!("and {} needs {needed}", privilege.activity());
        let explanation = if self.machine.tasks().is_in_user_namespace() {
            cause(&format!(
                "{need}; capabilities do not count in a user namespace"
            ))
            .hint(format!("on the host: {}", lower_to(needed)))
        } else if is_locked_down {
            cause(&need).hint(lower_to(needed))
        } else {
            cause(&format!("{need} or CAP_PERFMON"))
                .hint(lower_to(needed))
                .hint(setcap_hint())
        };
        Some(explanation)
    }

    fn explain_other(self, errno: Errno, privilege: Privilege, pid: PidArg) -> Diagnostic {
        if self.trial(privilege).is_err() {
            return Diagnostic::new("a security module such as SELinux, or a sandbox, denies it")
                .hint("look for the denial: sudo dmesg | grep -i 'denied\\|audit'");
        }

        match pid {
            PidArg::Thread(task) if errno == Errno::ACCESS && self.is_task_denied(pid) => {
                Diagnostic::new(format!(
                    "process {task} has privileges, or does not let itself be inspected"
                ))
                .hint("run evstat with sudo")
            }
            _ => {
                Diagnostic::new("the kernel reserves this event for CAP_SYS_ADMIN, or for sampling")
                    .hint("try it with sudo")
            }
        }
    }

    /// Whether even the least demanding counter is denied on `pid` (`ptrace_may_access`).
    fn is_task_denied(self, pid: PidArg) -> bool {
        let args = OpenArgs {
            pid,
            ..OpenArgs::trial(Generic::CPU_CLOCK.attr().user_only(), None)
        };
        self.kernel.try_open(&args) == Err(Errno::ACCESS)
    }
}

fn blocked_by_seccomp() -> Diagnostic {
    Diagnostic::new("a seccomp filter blocks perf_event_open, as containers do by default")
        .hint(
            "start the container with --cap-add PERFMON (Docker 23 or later), \
             or with --security-opt seccomp=unconfined",
        )
        .hint("in a systemd unit, add SystemCallFilter=perf_event_open")
}

fn setcap_hint() -> String {
    let path = match std::env::current_exe() {
        Ok(path) => path.display().to_string(),
        Err(_) => "evstat".to_owned(),
    };
    let quoted = shlex::try_quote(&path).unwrap_or("evstat".into());
    format!("or give only evstat the capability: sudo setcap cap_perfmon+ep {quoted}")
}
