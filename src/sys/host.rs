//! Time, signals and the child process, as a trait and on the real system.

use std::cell::RefCell;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

use super::child::{Child, Launch};
use super::errno::checked;
use super::group_watcher::{GroupWatcher, WATCHED_SIGNALS};
use super::sigmask::SignalSet;
use super::signals::{Received, Signals};
use crate::diag::{Diagnostic, Result};
use crate::stream::{Exit, Tid};

/// Why [`Host::wait`] returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wake {
    /// The deadline has passed.
    Deadline,
    /// This descriptor is readable, or its other end has closed.
    Readable(RawFd),
    /// The child has ended, and has been reaped.
    ChildEnded(Exit),
    /// A signal asks for the run to end.
    Signal {
        number: i32,
        /// Whether the child got it too, because it was sent to the whole process group.
        reached_child: bool,
    },
    /// The terminal was resized, or the process was stopped and continued.
    TerminalChanged,
}

/// What a run needs of the system besides counters: time, signals, and one child at a time.
pub trait Host {
    /// The time on `CLOCK_MONOTONIC`.
    fn now(&self) -> Duration;

    /// The time of day.
    fn wall_clock(&self) -> SystemTime;

    /// Forks a child that waits for [`Self::release`] before it execs the command.
    fn park(&self, launch: &Launch) -> Result<Tid>;

    /// Lets the parked child exec, and returns once it has. After an error the child is gone.
    fn release(&self) -> Result<()>;

    /// Kills and reaps a child that was never released.
    fn abandon(&self);

    /// Sends a signal to the child, if there is one.
    fn signal_child(&self, signal: i32);

    /// A descriptor that becomes readable when `process` ends, if the kernel has pidfd_open(2).
    fn watch_exit(&self, process: Tid) -> Option<OwnedFd>;

    /// Sleeps until a signal arrives, one of `descriptors` is readable, or `deadline` passes.
    ///
    /// If several have happened, it reports the first in that order.
    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake>;
}

/// The real [`Host`].
pub struct LinuxHost {
    signals: &'static Signals,
    /// A timerfd, because the timeout of poll(2) has slack (`select_estimate_accuracy`).
    timer: OwnedFd,
    inherited_descriptor_limit: Rlimit,
    child: RefCell<Option<Child>>,
    /// It is started with the first child.
    group_watcher: RefCell<Option<GroupWatcher>>,
    /// Kept between calls, so that waiting does not allocate.
    poll_fds: RefCell<Vec<libc::pollfd>>,
}

impl LinuxHost {
    /// Takes over the process's signals and raises its descriptor limit. A child inherits neither.
    ///
    /// From here on, a request to stop is held until [`Host::wait`] reports it.
    pub fn new() -> Result<Self> {
        let inherited = getrlimit(Resource::Nofile);
        let raised = Rlimit {
            current: inherited.maximum,
            ..inherited
        };
        // If this fails, running out of descriptors is reported when it happens.
        let _ = setrlimit(Resource::Nofile, raised);

        Ok(Self {
            signals: Signals::take_over().map_err(cannot("listen for signals"))?,
            timer: time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)
                .map_err(cannot("make a timer"))?,
            inherited_descriptor_limit: inherited,
            child: RefCell::default(),
            group_watcher: RefCell::default(),
            poll_fds: RefCell::default(),
        })
    }

    fn set_timer(&self, deadline: Duration) -> Result<(), Errno> {
        // A time of zero would disarm the timer.
        let deadline = deadline.max(Duration::from_nanos(1));
        let once = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec::try_from(deadline).map_err(|_| Errno::INVAL)?,
        };
        time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &once).map(drop)
    }

    /// Returns the first of `descriptors` that is ready, or `None` if a signal interrupts the wait.
    fn poll(&self, descriptors: impl Iterator<Item = RawFd>) -> Result<Option<RawFd>, Errno> {
        let mut poll_fds = self.poll_fds.borrow_mut();
        poll_fds.clear();
        poll_fds.extend(descriptors.map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        }));

        // SAFETY: the pointer and the length are those of the vector.
        match checked(unsafe { libc::poll(poll_fds.as_mut_ptr(), poll_fds.len() as _, -1) }) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }

        let ready = poll_fds.iter().find(|entry| entry.revents != 0);
        Ok(ready.map(|entry| entry.fd))
    }

    /// Whether the child has received the signal that we just have.
    fn has_reached_child(&self, signal: i32, from_terminal: bool) -> bool {
        // A terminal sends the signals of its keys to the group, but a hang-up to the session leader.
        let mut was_for_group = from_terminal && signal != libc::SIGHUP;
        if WATCHED_SIGNALS.contains(&signal)
            && let Some(watcher) = self.group_watcher.take()
        {
            was_for_group |= watcher.has_received(signal);
            self.group_watcher.replace(GroupWatcher::start());
        }

        let child = self.child.borrow();
        was_for_group && child.as_ref().is_some_and(Child::shares_our_group)
    }

    /// Takes pending signals until one of them concerns the caller.
    fn take_signal(&self) -> Option<Wake> {
        loop {
            match self.signals.next()? {
                Received::StopRequest {
                    number,
                    from_terminal,
                } => {
                    return Some(Wake::Signal {
                        number,
                        reached_child: self.has_reached_child(number, from_terminal),
                    });
                }
                Received::TerminalChanged => return Some(Wake::TerminalChanged),
                Received::ChildChanged => {
                    let mut child = self.child.borrow_mut();
                    if let Some(exit) = child.as_ref().and_then(Child::try_reap) {
                        *child = None;
                        return Some(Wake::ChildEnded(exit));
                    }
                }
            }
        }
    }
}

fn cannot(action: &str) -> impl Fn(Errno) -> Diagnostic {
    move |errno| Diagnostic::new(format!("cannot {action}: {errno}"))
}

impl Host for LinuxHost {
    fn now(&self) -> Duration {
        let mut now = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // The C library has already found the vDSO; rustix would parse it again at start-up.
        // SAFETY: the pointer is to a local.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::now()
    }

    fn park(&self, launch: &Launch) -> Result<Tid> {
        let restore_inherited = || {
            self.signals.restore_inherited();
            let _ = setrlimit(Resource::Nofile, self.inherited_descriptor_limit);
        };
        // SAFETY: `restore_inherited` makes only async-signal-safe calls.
        let fork = || unsafe { Child::park(launch, restore_inherited) };

        // The child starts with all signals blocked, so our handler never runs in it.
        let child = SignalSet::all()
            .blocked_during(fork)
            .map_err(|error| Diagnostic::new(format!("cannot start a process: {error}")))?;

        if self.group_watcher.borrow().is_none() {
            self.group_watcher.replace(GroupWatcher::start());
        }
        Ok(self.child.borrow_mut().insert(child).pid)
    }

    fn release(&self) -> Result<()> {
        let released = match self.child.borrow_mut().as_mut() {
            Some(child) => child.release(),
            None => Ok(()),
        };
        if released.is_err() {
            self.abandon();
        }
        released
    }

    fn abandon(&self) {
        if let Some(child) = self.child.take() {
            child.kill();
        }
    }

    fn signal_child(&self, signal: i32) {
        if let Some(child) = self.child.borrow().as_ref() {
            child.signal(signal);
        }
    }

    fn watch_exit(&self, process: Tid) -> Option<OwnedFd> {
        pidfd_open(Pid::from_raw(process.0)?, PidfdFlags::empty()).ok()
    }

    fn wait(&self, deadline: Option<Duration>, descriptors: &[RawFd]) -> Result<Wake> {
        let mut timer = None;
        if let Some(deadline) = deadline {
            self.set_timer(deadline).map_err(cannot("set a timer"))?;
            timer = Some(self.timer.as_raw_fd());
        }
        let wakeup = self.signals.wakeup().as_raw_fd();

        loop {
            if let Some(wake) = self.take_signal() {
                return Ok(wake);
            }

            let all = [wakeup]
                .into_iter()
                .chain(descriptors.iter().copied())
                .chain(timer);
            match self.poll(all).map_err(cannot("wait"))? {
                None => {}
                Some(ready) if ready == wakeup => self.signals.clear_wakeup(),
                Some(ready) if Some(ready) == timer => return Ok(Wake::Deadline),
                Some(ready) => return Ok(Wake::Readable(ready)),
            }
        }
    }
}
