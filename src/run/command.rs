//! The command that a run starts: its state, and the signals that it is sent.

use std::time::Duration;

use crate::diag::Result;
use crate::stream::{Exit, Outcome, Tid};
use crate::sys::{Host, Launch, Wake};

/// How long a command has to end after SIGTERM or SIGHUP before it is killed.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(3);

/// The command of a run, if it has one. The child process never outlives this value.
pub(super) struct ChildCommand<'a> {
    host: &'a dyn Host,
    state: CommandState,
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
    Ended(Exit),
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
            kill_at: None,
        })
    }

    /// Its process id, until it is reaped.
    pub fn pid(&self) -> Option<Tid> {
        match self.state {
            CommandState::Parked(pid) | CommandState::Running(pid) => Some(pid),
            CommandState::Absent | CommandState::Ended(_) => None,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, CommandState::Running(_))
    }

    /// How it ended, once it has.
    pub fn exit(&self) -> Option<Exit> {
        match self.state {
            CommandState::Ended(exit) => Some(exit),
            _ => None,
        }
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
    pub fn on_exit(&mut self, exit: Exit) {
        self.state = CommandState::Ended(exit);
        self.kill_at = None;
    }

    /// Passes on a signal that we received, unless the terminal has sent it to the command too.
    ///
    /// A program may well outlive SIGINT, but SIGTERM and SIGHUP start the grace period.
    pub fn forward_signal(&mut self, signal: i32, from_terminal: bool) {
        if !self.is_running() {
            return;
        }

        if signal == libc::SIGTERM || signal == libc::SIGHUP {
            self.host.signal_child(signal);
            // A stopped process would never act on it.
            self.host.signal_child(libc::SIGCONT);
            self.kill_at.get_or_insert(self.host.now() + GRACE_PERIOD);
        } else if !from_terminal {
            self.host.signal_child(signal);
        }
    }

    /// Asks it to end, and has it killed after the grace period.
    pub fn terminate(&mut self) {
        self.forward_signal(libc::SIGTERM, false);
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

    /// Waits for it to end, passing signals on. Returns the last signal that we received.
    fn wait(&mut self) -> Result<Option<i32>> {
        let mut interrupt = None;
        while self.is_running() {
            match self.host.wait(self.deadline(), &[])? {
                Wake::ChildEnded(exit) => self.on_exit(exit),
                Wake::Signal {
                    number,
                    from_terminal,
                } => {
                    interrupt = Some(number);
                    self.forward_signal(number, from_terminal);
                }
                Wake::Deadline => {
                    self.kill_if_overdue(self.host.now());
                }
                Wake::Readable(_) | Wake::TerminalChanged => {}
            }
        }
        Ok(interrupt)
    }
}

impl Drop for ChildCommand<'_> {
    fn drop(&mut self) {
        match self.state {
            CommandState::Parked(_) => self.host.abandon(),
            CommandState::Running(_) => {
                self.terminate();
                let _ = self.wait();
            }
            CommandState::Absent | CommandState::Ended(_) => {}
        }
    }
}

/// Runs a command to its end without counting anything.
pub fn uncounted(host: &dyn Host, launch: &Launch) -> Result<Outcome> {
    let mut command = ChildCommand::park(host, launch)?;
    command.release()?;
    let interrupt = command.wait()?;

    Ok(Outcome {
        exit: command.exit(),
        interrupt,
        ..Outcome::default()
    })
}
