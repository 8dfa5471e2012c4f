//! A thread that traces tasks, and holds each at its birth, its execs and its exit until the event
//! loop has seen it.
//!
//! It is a thread of its own for two reasons. Signals reach the tasks even while the loop is blocked
//! in a write. And when it ends, `exit_ptrace` lets go of every task without interrupting any, which
//! `PTRACE_DETACH` cannot do.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use super::ptrace::{self, TraceeReport};
use super::sigmask::SignalSet;
use super::signals::{INTERRUPTION, catch_interruption};
use super::thread::spawn_thread;
use crate::stream::Tid;

/// How long a task waits for the event loop. After that, none waits until the loop is back.
const MAX_HOLD: Duration = Duration::from_secs(2);

/// What has happened to a traced thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceeEvent {
    /// It has not run yet.
    Start,
    /// It has completed execve(2). `former` is its id until then, if that was another.
    Exec { former: Option<Tid> },
    /// It is about to end. procfs still describes it.
    Exit,
    /// It has ended, and its id may be given out again.
    Reaped,
    /// It has stopped for the tracer this many more times, each of which is a context switch.
    Stops(u32),
}

/// What the tracer has seen.
#[derive(Clone, Copy, Debug)]
pub struct TraceeNotice {
    pub thread: Tid,
    pub event: TraceeEvent,
    /// Whether the thread is still waiting at that point.
    pub is_held: bool,
}

impl TraceeNotice {
    fn of_stops(thread: Tid, count: u32) -> Self {
        Self {
            thread,
            event: TraceeEvent::Stops(count),
            is_held: false,
        }
    }
}

/// What becomes of a thread that is held.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Release {
    #[default]
    Traced,
    Untraced,
}

/// The event loop's side of the tracer. Dropping it lets go of every task.
pub struct Tracer {
    shared: Arc<SharedState>,
    thread: Tid,
    /// Until [`Self::begin`]: takes the threads to seize.
    requests: Option<Sender<Tid>>,
    /// Gives the result of each request.
    results: Receiver<Result<(), Errno>>,
}

struct SharedState {
    mailbox: Mutex<Mailbox>,
    /// Notified when the loop has emptied the mailbox, or is closing it.
    changed: Condvar,
    /// An eventfd that is readable while there are notices.
    wakeup: OwnedFd,
}

#[derive(Default)]
struct Mailbox {
    notices: VecDeque<TraceeNotice>,
    /// The stops of each thread that are not among them yet. These do not wake the loop.
    stops: HashMap<Tid, u32>,
    /// The answer to the last of them.
    release: Release,
    is_loop_overdue: bool,
    is_closing: bool,
}

impl SharedState {
    fn lock(&self) -> MutexGuard<'_, Mailbox> {
        self.mailbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tracer {
    /// Starts the thread. With `births`, all that a seized task starts is traced too. `command` is
    /// our own child, if that is to be traced: the host reaps it, and its end is the tracer's.
    pub fn start(births: bool, command: Option<Tid>) -> io::Result<Self> {
        let shared = Arc::new(SharedState {
            mailbox: Mutex::default(),
            changed: Condvar::new(),
            wakeup: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        });
        let (id_sender, id) = channel();
        let (requests, request_receiver) = channel();
        let (result_sender, results) = channel();

        let mut thread = TracerThread {
            shared: shared.clone(),
            command,
            is_command_parked: command.is_some(),
            alive: HashSet::new(),
            exiting: HashSet::new(),
        };
        catch_interruption();
        spawn_thread("tracer", move || {
            // SAFETY: the call touches no memory.
            let _ = id_sender.send(Tid(unsafe { libc::gettid() }));
            for tracee in request_receiver {
                let result = ptrace::seize(tracee, births);
                if result.is_ok() {
                    thread.alive.insert(tracee);
                }
                let _ = result_sender.send(result);
            }
            thread.run();
        })?;

        Ok(Self {
            shared,
            thread: id.recv().map_err(io::Error::other)?,
            requests: Some(requests),
            results,
        })
    }

    /// The id that procfs shows as `TracerPid`.
    pub fn id(&self) -> Tid {
        self.thread
    }

    /// Traces a running thread. It must be called before [`Self::begin`].
    pub fn seize(&self, thread: Tid) -> Result<(), Errno> {
        let requests = self.requests.as_ref().ok_or(Errno::INVAL)?;
        requests.send(thread).map_err(|_| Errno::INVAL)?;
        self.results.recv().map_err(|_| Errno::INVAL)?
    }

    /// Begins to serve the threads. Until now they have waited wherever they had to report.
    pub fn begin(&mut self) {
        self.requests = None;
    }

    /// A descriptor that is readable when [`Self::drain`] has something to do.
    pub fn descriptor(&self) -> RawFd {
        self.shared.wakeup.as_raw_fd()
    }

    /// Passes each notice to `handle`, oldest first, and then lets the held thread go on.
    pub fn drain(&self, mut handle: impl FnMut(TraceeNotice) -> Release) {
        let mut mailbox = self.shared.lock();
        let _ = rustix::io::read(&self.shared.wakeup, &mut [0; 8]);

        while let Some(notice) = mailbox.notices.pop_front() {
            mailbox.release = handle(notice);
        }
        for (thread, count) in mailbox.stops.drain() {
            handle(TraceeNotice::of_stops(thread, count));
        }
        mailbox.is_loop_overdue = false;

        drop(mailbox);
        self.shared.changed.notify_one();
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.begin();
        self.shared.lock().is_closing = true;
        self.shared.changed.notify_one();

        // A signal that comes just before the thread's wait does not end that wait. And unlike a
        // join, this lasts until the kernel has let go of the tasks, so they can be seized again.
        let process = std::process::id();
        // SAFETY: the call touches no memory.
        while unsafe { libc::syscall(libc::SYS_tgkill, process, self.thread.0, INTERRUPTION) } == 0
        {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

/// The thread's own state.
struct TracerThread {
    shared: Arc<SharedState>,
    command: Option<Tid>,
    /// The command has not got past its exec. If that fails, the loop is waiting for its end.
    is_command_parked: bool,
    /// The threads that were seized, or whose birth was reported.
    alive: HashSet<Tid>,
    /// Those of them whose exit was reported.
    exiting: HashSet<Tid>,
}

impl TracerThread {
    fn run(&mut self) {
        SignalSet::of(&[INTERRUPTION]).unblock();

        while !self.shared.lock().is_closing {
            match ptrace::next_report() {
                Ok((thread, TraceeReport::Zombie)) if self.command == Some(thread) => return,
                Ok((thread, report)) => self.handle_report(thread, report),
                Err(Errno::INTR) => {}
                // No task is left.
                Err(_) => return,
            }
        }
    }

    fn handle_report(&mut self, thread: Tid, report: TraceeReport) {
        self.is_command_parked &= report != TraceeReport::Exec;

        // A new thread may report before the one that started it does.
        if self.alive.insert(thread) {
            self.notify_loop(thread, TraceeEvent::Start);
        } else if !matches!(report, TraceeReport::GroupStop | TraceeReport::Zombie)
            && !self.is_command_parked
        {
            *self.shared.lock().stops.entry(thread).or_default() += 1;
        }

        match report {
            TraceeReport::Exec => {
                let former = ptrace::id_before_exec(thread);
                if let Some(former) = former {
                    self.alive.remove(&former);
                }
                self.exiting.remove(&thread);

                if self.notify_loop(thread, TraceeEvent::Exec { former }) == Release::Untraced {
                    self.alive.remove(&thread);
                    return ptrace::detach(thread);
                }
            }
            TraceeReport::Exit => {
                self.exiting.insert(thread);
                self.notify_loop(thread, TraceeEvent::Exit);
            }
            TraceeReport::Zombie => {
                // A thread that is killed while it exits does not stop for its tracer.
                if !self.exiting.remove(&thread) {
                    self.notify_loop(thread, TraceeEvent::Exit);
                }
                self.alive.remove(&thread);
                self.notify_loop(thread, TraceeEvent::Reaped);
            }
            TraceeReport::Signal(_) | TraceeReport::GroupStop | TraceeReport::Other => {}
        }
        ptrace::resume(thread, report);
    }

    /// Tells the event loop, and waits for its answer if there is anything left to see.
    fn notify_loop(&self, thread: Tid, event: TraceeEvent) -> Release {
        let mut mailbox = self.shared.lock();
        let is_held =
            event != TraceeEvent::Reaped && !mailbox.is_loop_overdue && !self.is_command_parked;

        if let Some(count) = mailbox.stops.remove(&thread) {
            mailbox
                .notices
                .push_back(TraceeNotice::of_stops(thread, count));
        }
        mailbox.notices.push_back(TraceeNotice {
            thread,
            event,
            is_held,
        });
        // The loop would wake only to wait for the lock.
        drop(mailbox);
        let _ = rustix::io::write(&self.shared.wakeup, &1_u64.to_ne_bytes());
        if !is_held {
            return Release::Traced;
        }

        let is_unanswered =
            |mailbox: &mut Mailbox| !mailbox.notices.is_empty() && !mailbox.is_closing;
        let changed = &self.shared.changed;
        let (mut mailbox, _) = changed
            .wait_timeout_while(self.shared.lock(), MAX_HOLD, is_unanswered)
            .unwrap_or_else(PoisonError::into_inner);

        let Some(unanswered) = mailbox.notices.back_mut() else {
            return mailbox.release;
        };
        unanswered.is_held = false;
        mailbox.is_loop_overdue = true;
        Release::Traced
    }
}
