//! The processes whose end is the end of a run: our command, or those that we attached to.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use crate::diag::Result;
use crate::machine::Machine;
use crate::plan::Target;
use crate::stream::{Exit, Outcome, Tid};
use crate::sys::{Host, Launch, Wake};

/// How long a command has to end after SIGTERM or SIGHUP before it is killed.
pub(super) const GRACE: Duration = Duration::from_secs(3);
/// How often a task is looked at where the kernel cannot report its end.
const POLLING_GAP: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Attached(Vec<Task>);

enum Task {
    Notifying(OwnedFd),
    Process(Tid),
    Thread(Tid),
}

impl Attached {
    pub fn watch(host: &dyn Host, target: &Target) -> Option<Self> {
        let process = |&process: &Tid| {
            host.watch_exit(process)
                .map_or(Task::Process(process), Task::Notifying)
        };
        match target {
            Target::Processes(processes) => Some(Self(processes.iter().map(process).collect())),
            Target::Threads(threads) => {
                Some(Self(threads.iter().copied().map(Task::Thread).collect()))
            }
            _ => None,
        }
    }

    /// All must end, so it is enough to watch them one after another.
    pub fn descriptor(&self) -> Option<RawFd> {
        match self.0.last()? {
            Task::Notifying(descriptor) => Some(descriptor.as_raw_fd()),
            _ => None,
        }
    }

    pub fn next_look(&self, now: Duration) -> Option<Duration> {
        self.descriptor().is_none().then_some(now + POLLING_GAP)
    }

    pub fn have_ended(&mut self, machine: &Machine, wake: Wake) -> bool {
        let has_ended = |task: &mut Task| match *task {
            Task::Notifying(ref descriptor) => wake == Wake::Readable(descriptor.as_raw_fd()),
            Task::Process(process) => !machine.process_is_alive(process),
            Task::Thread(thread) => !machine.thread_is_alive(thread),
        };
        while self.0.pop_if(has_ended).is_some() {}
        self.0.is_empty()
    }
}

/// Passes a signal on to the command, unless the terminal has done so. Returns when to kill the
/// command if it is still there; a program may well outlive an interrupt.
pub(super) fn relay(host: &dyn Host, signal: i32, from_terminal: bool) -> Option<Duration> {
    let is_final = signal == libc::SIGTERM || signal == libc::SIGHUP;
    if is_final || !from_terminal {
        host.signal_child(signal);
    }
    is_final.then(|| {
        // A stopped process would never act on it.
        host.signal_child(libc::SIGCONT);
        host.now() + GRACE
    })
}

/// Waits for the running command, passing signals on. It is killed at `kill_at`.
pub(super) fn await_exit(host: &dyn Host, mut kill_at: Option<Duration>) -> Result<Outcome> {
    let mut interrupt = None;
    loop {
        match host.wait(kill_at, &[])? {
            Wake::ChildEnded(exit) => {
                return Ok(Outcome {
                    exit: Some(exit),
                    interrupt,
                    ..Outcome::default()
                });
            }
            Wake::Signal {
                number,
                from_terminal,
            } => {
                interrupt = Some(number);
                kill_at = kill_at.or(relay(host, number, from_terminal));
            }
            Wake::Deadline => {
                host.signal_child(libc::SIGKILL);
                kill_at = None;
            }
            Wake::Readable(_) | Wake::TerminalChanged => {}
        }
    }
}

/// Runs a command to its end without counting anything.
pub fn uncounted(host: &dyn Host, launch: &Launch) -> Result<Outcome> {
    host.park(launch)?;
    host.release()?;
    await_exit(host, None)
}

/// What the kernel calls a task that has just begun to run `launch`.
pub(super) fn task_name(launch: &Launch) -> String {
    const LONGEST: usize = 15;
    let file = std::path::Path::new(&launch.argv[0])
        .file_name()
        .unwrap_or_default()
        .as_encoded_bytes();
    String::from_utf8_lossy(&file[..file.len().min(LONGEST)]).into_owned()
}

/// Whether the program that `launch` names takes on another user or group.
pub(super) fn is_set_id(launch: &Launch) -> bool {
    const SET_ID_BITS: u32 = 0o6000;
    let Some(program) = launch.argv.first().map(std::path::Path::new) else {
        return false;
    };
    let folders = std::env::var_os("PATH")
        .filter(|_| program.components().count() == 1)
        .unwrap_or_default();
    let found =
        std::env::split_paths(&folders).find_map(|folder| folder.join(program).metadata().ok());
    found.is_some_and(|file| file.permissions().mode() & SET_ID_BITS != 0)
}

/// The state of our own command.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Command {
    Absent,
    Parked,
    Running,
    Ended(Exit),
}
