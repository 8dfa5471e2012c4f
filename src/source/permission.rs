//! Why the kernel says "not permitted", and the least that makes it say yes. One errno has many
//! causes, so they are told apart by opening counters that ask for less.

use crate::cpus::Cpu;
use crate::diag::Diagnostic;
use crate::machine::Machine;
use crate::resolve::Generic;
use crate::sys::{Errno, Kernel, OpenArgs, PidArg};

/// How much a counter sees. Each step needs a lower `perf_event_paranoid`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    UserMode,
    KernelMode,
    /// In either mode; cgroups and shared PMUs too.
    WholeCpus,
}

impl Scope {
    fn highest_paranoia(self) -> i32 {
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

#[derive(Clone, Copy)]
pub struct Permission<'a> {
    pub machine: &'a Machine,
    pub kernel: &'a dyn Kernel,
}

pub fn is_denial(errno: Errno) -> bool {
    matches!(errno, Errno::ACCESS | Errno::PERM | Errno::NOSYS)
}

impl Permission<'_> {
    /// Opens a counter that needs `scope` and nothing else.
    pub fn trial(self, scope: Scope) -> Result<(), Errno> {
        let attr = Generic::CPU_CLOCK.attr();
        let opening = match scope {
            Scope::UserMode => OpenArgs::trial(attr.user_only(), None),
            Scope::KernelMode => OpenArgs::trial(attr, None),
            Scope::WholeCpus => {
                let cpu = self.machine.online().ok().and_then(|online| online.first());
                OpenArgs::trial(attr.user_only(), Some(cpu.unwrap_or(Cpu(0))))
            }
        };
        self.kernel.try_open(&opening)
    }

    /// `errno` is the answer to a counter on `watched` that needs `scope`.
    pub fn explain(self, errno: Errno, scope: Scope, watched: PidArg) -> Diagnostic {
        let least = self.trial(Scope::UserMode);
        let stranger = match watched {
            PidArg::Thread(task) if watched != PidArg::CALLING_THREAD && !self.has_capability() => {
                self.machine
                    .is_another_users(task)
                    .then(|| self.machine.process_of(task).unwrap_or(task))
            }
            _ => None,
        };
        match (least, stranger) {
            (Err(Errno::PERM | Errno::NOSYS), _) if self.machine.has_seccomp_filter() => seccomp(),
            (Err(Errno::NOSYS), _) => Diagnostic::new("this kernel has no perf events")
                .hint("boot one that is built with CONFIG_PERF_EVENTS; sandboxes such as gVisor have none"),
            (_, Some(task)) => Diagnostic::new(format!("process {task} belongs to another user"))
                .hint("run evstat with sudo, or as that user"),
            _ => self
                .paranoia(scope, least.is_err())
                .unwrap_or_else(|| self.other_cause(errno, scope, watched)),
        }
    }

    /// A capability counts only outside user namespaces.
    fn has_capability(self) -> bool {
        self.machine.has_perfmon() && !self.machine.is_in_user_namespace()
    }

    fn paranoia(self, scope: Scope, all_is_refused: bool) -> Option<Diagnostic> {
        let (level, needed, activity) = (
            self.machine.perf_event_paranoid()?,
            scope.highest_paranoia(),
            scope.activity(),
        );
        let lower = |level: i32| format!("sudo sysctl kernel.perf_event_paranoid={level}");
        let cause =
            |rest: &str| Diagnostic::new(format!("kernel.perf_event_paranoid is {level}, {rest}"));
        // Debian's and Ubuntu's kernels add levels at which CAP_PERFMON may not be enough.
        let is_locked = all_is_refused && level > Scope::UserMode.highest_paranoia();
        Some(match self.has_capability() {
            true if is_locked => cause("at which this kernel does not accept CAP_PERFMON")
                .hint(lower(Scope::UserMode.highest_paranoia())),
            capable if capable || level <= needed => return None,
            _ if self.machine.is_in_user_namespace() => cause(&format!(
                "and {activity} needs {needed}; capabilities do not count in a user namespace"
            ))
            .hint(format!("on the host: {}", lower(needed))),
            _ if is_locked => cause(&format!("and {activity} needs {needed}")).hint(lower(needed)),
            _ => cause(&format!("and {activity} needs {needed} or CAP_PERFMON"))
                .hint(lower(needed))
                .hint(grant()),
        })
    }

    fn other_cause(self, errno: Errno, scope: Scope, watched: PidArg) -> Diagnostic {
        match (self.trial(scope), errno, watched) {
            (Ok(()), Errno::ACCESS, PidArg::Thread(task)) if self.is_off_limits(watched) => {
                Diagnostic::new(format!(
                    "process {task} has privileges, or does not let itself be inspected"
                ))
                .hint("run evstat with sudo")
            }
            (Ok(()), ..) => {
                Diagnostic::new("the kernel reserves this event for CAP_SYS_ADMIN, or for sampling")
                    .hint("try it with sudo")
            }
            _ => Diagnostic::new("a security module such as SELinux, or a sandbox, denies it")
                .hint("look for the denial: sudo dmesg | grep -i 'denied\\|audit'"),
        }
    }

    fn is_off_limits(self, watched: PidArg) -> bool {
        let least = OpenArgs {
            pid: watched,
            ..OpenArgs::trial(Generic::CPU_CLOCK.attr().user_only(), None)
        };
        self.kernel.try_open(&least) == Err(Errno::ACCESS)
    }
}

fn seccomp() -> Diagnostic {
    Diagnostic::new("a seccomp filter blocks perf_event_open, as containers do by default")
        .hint("start the container with --cap-add PERFMON (Docker 23 or later), or with --security-opt seccomp=unconfined")
        .hint("in a systemd unit, add SystemCallFilter=perf_event_open")
}

fn grant() -> String {
    let path =
        std::env::current_exe().map_or("evstat".to_owned(), |path| path.display().to_string());
    let word = shlex::try_quote(&path).unwrap_or("evstat".into());
    format!("or let evstat alone past it: sudo setcap cap_perfmon+ep {word}")
}
