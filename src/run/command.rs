//! The command that a run starts: its state, and the signals that it is sent.
//!
//! The command may be the user's real work. So it is killed only at `--timeout`, or when the user
//! repeats a request to end, and an error of ours never ends it.

use std::path::Path;
use std::time::Duration;

use crate::diag::Result;
use crate::stream::{Outcome, Tid};
use crate::sys::{Host, Launch, Wake};

/// How long a command has to end, once it is to be killed.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// A signal that comes again sooner than this is the same request: timeout(1) signals both its child
/// and its process group, and a terminal that hangs up does so along with its shell.
const MIN_REPEAT_DELAY: Duration = Duration::from_millis(100);

/// The command of a run, if it has one. Dropping this waits for a running command to end.
pub(super) struct ChildCommand<'a> {
    host: &'a dyn Host,
    state: CommandState,
    /// The latest signal that asked it to end, and when that was first sent.
    end_request: Option<(i32, Duration)>,
    /// When to send SIGKILL.
    kill_at: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
enum CommandState {
    /// The run has no command, or the command could not be started.
    Absent,
    /// Forked, and waiting to exec.
    Parked(Tid),
    Running(Tid),
    Ended,
}

impl<'a> ChildCommand<'a> {
    /// Forks the command that `launch` names, if it names one. It execs at [`Self::release`].
    pub fn park(host: &'a dyn Host, launch: &Launch) -> Result<Self> {
        let state = if launch.argv.is_empty() {
            CommandState::Absent
        } else {
            CommandState::Parked(host.park(launch)?)
        };

        Ok(Self {
            host,
            state,
            end_request: None,
            kill_at: None,
        })
    }

    /// Its process id, until it is reaped.
    pub fn pid(&self) -> Option<Tid> {
        match self.state {
            CommandState::Parked(pid) | CommandState::Running(pid) => Some(pid),
            CommandState::Absent | CommandState::Ended => None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, CommandState::Running(_))
    }

    /// Lets it exec, and returns once it has.
    pub fn release(&mut self) -> Result<()> {
        if let CommandState::Parked(pid) = self.state {
            self.state = CommandState::Absent;
            self.host.release()?;
            self.state = CommandState::Running(pid);
        }
        Ok(())
    }

    /// Records that the host has reaped it.
    pub fn on_exit(&mut self) {
        self.state = CommandState::Ended;
        self.kill_at = None;
    }

    /// Passes on a signal that we received, unless it has `reached_child` already.
    ///
    /// Repeating SIGTERM or SIGHUP starts the grace period. Repeating SIGINT does not, because an
    /// interactive program may be interrupted any number of times.
    pub fn forward_signal(&mut self, signal: i32, reached_child: bool) {
        if !self.is_running() {
            return;
        }
        if !reached_child {
            self.host.signal_child(signal);
        }
        if signal != libc::SIGTERM && signal != libc::SIGHUP {
            return;
        }

        // A stopped process would never act on it.
        self.host.signal_child(libc::SIGCONT);

        let now = self.host.now();
        match self.end_request {
            Some((earlier, at)) if earlier == signal => {
                if now >= at + MIN_REPEAT_DELAY {
                    self.start_grace_period();
                }
            }
            _ => self.end_request = Some((signal, now)),
        }
    }

    /// Sends it SIGTERM, as if we had received that.
    pub fn ask_to_end(&mut self) {
        self.forward_signal(libc::SIGTERM, false);
    }

    /// Has it killed unless it ends within [`GRACE_PERIOD`].
    pub fn start_grace_period(&mut self) {
        if self.is_running() {
            self.kill_at.get_or_insert(self.host.now() + GRACE_PERIOD);
        }
    }

    /// When [`Self::kill_if_overdue`] has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        self.kill_at
    }

    /// Sends SIGKILL if the grace period is over, and returns whether it did.
    pub fn kill_if_overdue(&mut self, now: Duration) -> bool {
        let is_overdue = self.kill_at.take_if(|at| *at <= now).is_some();
        if is_overdue {
            self.host.signal_child(libc::SIGKILL);
        }
        is_overdue
    }

    /// Waits for it to end, passing signals on.
    fn wait(&mut self) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        while self.is_running() {
            match self.host.wait(self.deadline(), &[])? {
                Wake::ChildEnded(exit) => {
                    self.on_exit();
                    outcome.exit = Some(exit);
                }
                Wake::Signal {
                    number,
                    reached_child,
                } => {
                    outcome.interrupt = Some(number);
                    self.forward_signal(number, reached_child);
                }
                Wake::Deadline => {
                    self.kill_if_overdue(self.host.now());
                }
                Wake::Readable(_) | Wake::TerminalChanged => {}
            }
        }
        Ok(outcome)
    }
}

impl Drop for ChildCommand<'_> {
    fn drop(&mut self) {
        if let CommandState::Parked(_) = self.state {
            self.host.abandon();
        } else {
            let _ = self.wait();
        }
    }
}

/// Runs a command to its end without counting anything.
pub fn uncounted(host: &dyn Host, launch: &Launch) -> Result<Outcome> {
    let mut command = ChildCommand::park(host, launch)?;
    command.release()?;
    command.wait()
}

/// The name that `begin_new_exec` gives a task: the start of its program's file name.
pub(super) fn name_after_exec(launch: &Launch) -> String {
    /// `TASK_COMM_LEN`, less the terminating NUL.
    const MAX_NAME_LENGTH: usize = 15;

    let file_name = Path::new(&launch.argv[0]).file_name().unwrap_or_default();
    let bytes = file_name.as_encoded_bytes();
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NAME_LENGTH)]).into_owned()
}
