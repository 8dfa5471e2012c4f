//! The one owner of the process's signals. One handler catches all that evstat cares about.
//!
//! | Signals | Caught from | What the handler does |
//! |---|---|---|
//! | SIGCHLD | the start of a run | wakes the event loop |
//! | SIGINT, SIGTERM, SIGQUIT, SIGHUP | the start of a run | wakes the loop, and sets a watchdog |
//! | SIGXFSZ | the start of a run | nothing, so that the write fails with an error |
//! | SIGURG | the start of a tracer | nothing, so that the tracer's wait is interrupted |
//! | SIGWINCH, SIGCONT | the live view's start | wakes the loop |
//! | SIGTSTP, SIGTTIN, SIGTTOU | the live view's start | restores the terminal, and stops |
//! | all others that end a process | the first change to undo | undoes the changes, and ends |
//!
//! The loop may be blocked in a write that nobody reads. If it does not take a request to stop in
//! time, the watchdog's SIGALRM ends the process. That is why this is a handler and not a signalfd.
//! After SIGTERM or SIGHUP the watchdog stays on, since the last report may block as well.

use std::ffi::{CStr, c_void};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use libc::{
    SIG_DFL, SIG_IGN, SIGABRT, SIGALRM, SIGBUS, SIGCHLD, SIGCONT, SIGFPE, SIGHUP, SIGILL, SIGINT,
    SIGIO, SIGPIPE, SIGPROF, SIGPWR, SIGQUIT, SIGSEGV, SIGSTKFLT, SIGSYS, SIGTERM, SIGTRAP,
    SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH, SIGXCPU, SIGXFSZ,
};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use super::progress::has_only_slept;
use super::sigmask::SignalSet;
use super::undo_list;

/// The signals that ask evstat to end the run and report.
const STOP_REQUESTS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/// The signals whose handler restores the terminal while the process lives on.
pub(super) const JOB_CONTROL: [i32; 4] = [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT];
/// The other standard signals that end a process by default, from signal(7).
const FATAL: [i32; 17] = [
    SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGALRM, SIGSTKFLT,
    SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGSYS,
];
/// The signal that ends the wait of the tracer's thread. By default it is ignored.
pub(super) const INTERRUPTION: i32 = libc::SIGURG;
/// The highest signal number that [`AtomicSignalSet`] holds.
const MAX_SIGNAL: i32 = 64;
/// How long the event loop has to take a request to stop.
const WATCHDOG_SECONDS: u32 = 3;
/// How often the watchdog looks for progress once the loop has taken SIGTERM or SIGHUP.
const PROGRESS_CHECK_SECONDS: u32 = 2;

// A handler can reach nothing but statics.
static SIGNALS: OnceLock<Signals> = OnceLock::new();
/// The signals that have our handler.
static CAUGHT: AtomicSignalSet = AtomicSignalSet::new();
/// The caught signals that were ignored when the process started.
static INHERITED_IGNORED: AtomicSignalSet = AtomicSignalSet::new();
/// The signals that the event loop has yet to take.
static PENDING: AtomicSignalSet = AtomicSignalSet::new();
/// The pending signals that the terminal sent.
static FROM_TERMINAL: AtomicSignalSet = AtomicSignalSet::new();

/// SIGTERM or SIGHUP, once the event loop has taken it; otherwise 0.
static TERMINATING: AtomicI32 = AtomicI32::new(0);
/// Whether the event loop has run since the watchdog last looked.
static LOOP_HAS_RUN: AtomicBool = AtomicBool::new(false);

/// A set of signals that a handler may change.
struct AtomicSignalSet(AtomicU64);

impl AtomicSignalSet {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn bit(signal: i32) -> u64 {
        1 << (signal - 1)
    }

    fn insert(&self, signal: i32) {
        self.0.fetch_or(Self::bit(signal), SeqCst);
    }

    /// Returns whether `signal` was in the set.
    fn remove(&self, signal: i32) -> bool {
        self.0.fetch_and(!Self::bit(signal), SeqCst) & Self::bit(signal) != 0
    }

    fn contains(&self, signal: i32) -> bool {
        self.0.load(SeqCst) & Self::bit(signal) != 0
    }
}

/// What a signal asks of the event loop.
pub(super) enum Received {
    /// End the run.
    StopRequest { number: i32, from_terminal: bool },
    /// A child or a traced task has ended.
    ChildChanged,
    /// The terminal was resized, or the process was stopped and continued.
    TerminalChanged,
}

/// The event loop's side of the signals.
pub(super) struct Signals {
    /// An eventfd that the handler writes to.
    wakeup: OwnedFd,
    inherited_mask: SignalSet,
}

impl Signals {
    /// Catches the signals that every run needs, for the rest of the process's life.
    pub fn take_over() -> Result<&'static Self, Errno> {
        if let Some(signals) = SIGNALS.get() {
            return Ok(signals);
        }

        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let needed = SignalSet::of(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGALRM]);
        let signals = SIGNALS.get_or_init(|| Self {
            wakeup,
            inherited_mask: needed.unblock(),
        });

        // `nohup` asks for SIGHUP to be ignored. A shell also ignores SIGINT in a background job,
        // but scripts stop a background perf with it. While SIGCHLD is ignored, the kernel discards
        // a child's exit status.
        catch_unless_ignored(SIGHUP);
        for signal in [SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGXFSZ] {
            catch(signal);
        }
        Ok(signals)
    }

    /// A descriptor that becomes readable when a signal arrives, until [`Self::clear_wakeup`].
    pub fn wakeup(&self) -> BorrowedFd<'_> {
        self.wakeup.as_fd()
    }

    /// Resets [`Self::wakeup`]. Call [`Self::next`] afterwards, or a signal may be missed.
    pub fn clear_wakeup(&self) {
        let _ = rustix::io::read(&self.wakeup, &mut [0; 8]);
    }

    /// Takes the most urgent pending signal. If there is none, it makes no system call.
    pub fn next(&self) -> Option<Received> {
        LOOP_HAS_RUN.store(true, SeqCst);

        // Requests come first: Ctrl-C also ends the child, and that would end the run unmarked.
        if let Some(number) = pending_stop_request() {
            return Some(
                SignalSet::of(&STOP_REQUESTS).blocked_during(|| take_stop_request(number)),
            );
        }
        if PENDING.remove(SIGCHLD) {
            return Some(Received::ChildChanged);
        }
        PENDING
            .remove(SIGWINCH)
            .then_some(Received::TerminalChanged)
    }

    /// Puts back the dispositions and the mask that the process started with.
    ///
    /// It is for a child between fork and exec, and is async-signal-safe.
    pub fn restore_inherited(&self) {
        // Rust's runtime ignores SIGPIPE, and an ignored signal stays ignored across an exec.
        set_disposition(SIGPIPE, SIG_DFL);

        for signal in 1..=MAX_SIGNAL {
            if INHERITED_IGNORED.contains(signal) {
                set_disposition(signal, SIG_IGN);
            } else if CAUGHT.contains(signal) {
                set_disposition(signal, SIG_DFL);
            }
        }
        self.inherited_mask.set_as_mask();
    }
}

fn pending_stop_request() -> Option<i32> {
    STOP_REQUESTS
        .into_iter()
        .find(|&signal| PENDING.contains(signal))
}

fn take_stop_request(number: i32) -> Received {
    PENDING.remove(number);

    // After Ctrl-C the report may rightly wait, for a pager.
    if matches!(number, SIGTERM | SIGHUP) {
        TERMINATING.store(number, SeqCst);
    }
    if pending_stop_request().is_none() {
        set_alarm(match TERMINATING.load(SeqCst) {
            0 => 0,
            _ => PROGRESS_CHECK_SECONDS,
        });
    }

    Received::StopRequest {
        number,
        from_terminal: FROM_TERMINAL.remove(number),
    }
}

/// Catches the signals that concern a full-screen program.
pub(super) fn catch_terminal_signals() {
    catch(SIGWINCH);
    catch(SIGCONT);
    for signal in [SIGTSTP, SIGTTIN, SIGTTOU] {
        catch_unless_ignored(signal);
    }
}

/// Catches [`INTERRUPTION`].
pub(super) fn catch_interruption() {
    catch(INTERRUPTION);
}

/// Catches every signal that would end the process, so that the undo list runs first.
pub(super) fn catch_fatal() {
    let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX().min(MAX_SIGNAL);
    let standard = STOP_REQUESTS.into_iter().chain(FATAL);
    for signal in standard.chain(real_time) {
        catch_unless_ignored(signal);
    }
}

fn catch_unless_ignored(signal: i32) {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    let current = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current);
        current.sa_sigaction
    };
    if current != SIG_IGN {
        catch(signal);
    }
}

fn catch(signal: i32) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler is async-signal-safe.
    let previous = unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        // Every stop of a traced task would otherwise wake the loop.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_NOCLDSTOP;
        if signal != INTERRUPTION {
            action.sa_flags |= libc::SA_RESTART;
        }
        if signal == SIGSEGV {
            // After a stack overflow, only the alternate stack of Rust's runtime has room.
            action.sa_flags |= libc::SA_ONSTACK;
        }
        libc::sigaction(signal, &action, &mut previous);
        previous.sa_sigaction
    };

    CAUGHT.insert(signal);
    if previous == SIG_IGN {
        INHERITED_IGNORED.insert(signal);
    }
}

/// `disposition` is `SIG_DFL` or `SIG_IGN`.
fn set_disposition(signal: i32, disposition: libc::sighandler_t) {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, disposition) };
}

/// The handler of every caught signal. All that it calls is async-signal-safe.
extern "C" fn handle(signal: i32, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and the C library a valid place of `errno`.
    let (code, errno) = unsafe { ((*info).si_code, *libc::__errno_location()) };

    match signal {
        SIGXFSZ | INTERRUPTION => {}
        SIGCHLD | SIGWINCH => wake_loop(signal),
        SIGTSTP | SIGTTIN | SIGTTOU => {
            undo_list::restore_terminal();
            raise_with_default_action(signal);
            catch(signal);
            // In an orphaned process group the kernel discards the stop, and no SIGCONT follows.
            wake_loop(SIGWINCH);
        }
        SIGCONT => {
            // After SIGSTOP, which cannot be caught, the shell has set modes of its own.
            undo_list::restore_terminal();
            wake_loop(SIGWINCH);
        }
        SIGHUP | SIGINT | SIGQUIT | SIGTERM if SIGNALS.get().is_some() => {
            request_stop(signal, code == libc::SI_KERNEL);
        }
        SIGALRM => on_alarm(),
        _ => die_by(signal),
    }

    // SAFETY: as above. The interrupted code may be about to read `errno`.
    unsafe { *libc::__errno_location() = errno };
}

fn request_stop(signal: i32, from_terminal: bool) {
    if pending_stop_request().is_none() {
        catch(SIGALRM);
        set_alarm(WATCHDOG_SECONDS);
    }
    if from_terminal {
        FROM_TERMINAL.insert(signal);
    }
    wake_loop(signal);
}

/// The watchdog. While it is off, SIGALRM has the effect that it would have without us.
fn on_alarm() {
    if let Some(unanswered) = pending_stop_request() {
        die_by(unanswered);
    }

    match TERMINATING.load(SeqCst) {
        0 if INHERITED_IGNORED.contains(SIGALRM) => {}
        0 => die_by(SIGALRM),
        signal => {
            // The loop may wait for as long as the command takes to end.
            let loop_has_run = LOOP_HAS_RUN.swap(false, SeqCst);
            if has_only_slept() && !loop_has_run {
                die_by(signal);
            }
            set_alarm(PROGRESS_CHECK_SECONDS);
        }
    }
}

/// Replaces the process's alarm. Zero seconds cancel it.
fn set_alarm(seconds: u32) {
    // SAFETY: alarm(2) touches no memory.
    unsafe { libc::alarm(seconds) };
}

fn wake_loop(signal: i32) {
    PENDING.insert(signal);
    if let Some(signals) = SIGNALS.get() {
        let _ = rustix::io::write(&signals.wakeup, &1_u64.to_ne_bytes());
    }
}

/// Returns if the process survives `signal`.
fn raise_with_default_action(signal: i32) {
    set_disposition(signal, SIG_DFL);
    let mask = SignalSet::of(&[signal]).unblock();
    // SAFETY: with the default action, the signal runs no code of ours.
    unsafe { libc::raise(signal) };
    mask.set_as_mask();
}

/// Undoes what is left to undo, and ends the process by `signal`, so that the parent sees the cause.
pub fn die_by(signal: i32) -> ! {
    // SAFETY: the process ends below, and uses no counter until then.
    unsafe { undo_list::undo_all() };
    raise_with_default_action(signal);

    // Process 1 of a PID namespace is immune to its own signals: see pid_namespaces(7).
    // SAFETY: unlike exit(3), this is async-signal-safe.
    unsafe { libc::_exit(128 + signal) }
}

/// A signal's description, as a shell prints it: "Killed", "Segmentation fault".
pub fn signal_name(signal: i32) -> String {
    // SAFETY: `strsignal` returns a terminated string for any number, which is copied at once.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) };
    name.to_string_lossy().into_owned()
}
