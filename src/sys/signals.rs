//! Signals as readable events, and what a child needs to start with the state that we inherited.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;

use libc::{
    SIG_DFL, SIG_IGN, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGWINCH, SIGXFSZ,
    sigset_t,
};

use super::perf::checked;
use super::{Errno, stop_requests};

const STOP_REQUESTS: [i32; 4] = [SIGINT, SIGTERM, SIGQUIT, SIGHUP];

pub(super) struct Signals {
    queue: OwnedFd,
    inherited_mask: sigset_t,
    children_were_ignored: bool,
    /// By stop request.
    were_ignored: [bool; STOP_REQUESTS.len()],
}

pub(super) struct Received {
    pub number: i32,
    pub from_terminal: bool,
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
    }
}

fn next_in(queue: &OwnedFd) -> Option<i32> {
    // SAFETY: all zeros is a valid `signalfd_siginfo`, and the read stays within it.
    let (read, info) = unsafe {
        let mut info: libc::signalfd_siginfo = std::mem::zeroed();
        (
            libc::read(
                queue.as_raw_fd(),
                (&raw mut info).cast(),
                size_of_val(&info),
            ),
            info,
        )
    };
    (read > 0).then_some(info.ssi_signo as i32)
}

impl Signals {
    pub fn take_over() -> Result<Self, Errno> {
        // Blocking SIGXFSZ turns a file that grows past its limit into a failed write.
        let wanted = set_of([SIGCHLD, SIGWINCH, SIGXFSZ]);
        let mut inherited_mask = set_of([]);
        // SAFETY: the sets are initialised, and the new descriptor is ours.
        unsafe {
            // While SIGCHLD is ignored, the kernel discards a child's status.
            let children_were_ignored = libc::signal(SIGCHLD, SIG_DFL) == SIG_IGN;
            checked(libc::sigprocmask(
                libc::SIG_BLOCK,
                &wanted,
                &mut inherited_mask,
            ))?;
            // `nohup` asks for a hang-up to be ignored. A shell also ignores SIGINT for a background
            // job, but scripts stop a background perf with it.
            let were_ignored = STOP_REQUESTS.map(|signal| {
                (signal == SIGHUP && is_ignored(signal)) || stop_requests::catch(signal)
            });
            libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(STOP_REQUESTS), ptr::null_mut());
            let queue = OwnedFd::from_raw_fd(checked(libc::signalfd(
                -1,
                &wanted,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))?);
            Ok(Self {
                queue,
                inherited_mask,
                children_were_ignored,
                were_ignored,
            })
        }
    }

    pub fn descriptor(&self) -> RawFd {
        self.queue.as_raw_fd()
    }

    pub fn next(&self) -> Option<Received> {
        let queued = next_in(&self.queue);
        let Some(request) = stop_requests::take() else {
            return queued.map(|number| Received {
                number,
                from_terminal: false,
            });
        };
        // The request goes first: Ctrl-C also ends the child, and that ends the run.
        stop_requests::wake_with(queued.unwrap_or(SIGCHLD));
        Some(request)
    }

    /// A child that `fork` makes keeps its stop requests waiting until [`Self::restore`].
    pub fn holding_requests<T>(&self, fork: impl FnOnce() -> T) -> T {
        // SAFETY: the set is initialised.
        let change =
            |how| unsafe { libc::sigprocmask(how, &set_of(STOP_REQUESTS), ptr::null_mut()) };
        change(libc::SIG_BLOCK);
        let forked = fork();
        change(libc::SIG_UNBLOCK);
        forked
    }

    /// For a child that is about to exec. Makes only calls that are safe after a fork.
    pub fn restore(&self) {
        // SAFETY: no handler is installed, and the mask is initialised.
        unsafe {
            // Rust's runtime ignores SIGPIPE, and an ignored signal stays ignored across exec.
            libc::signal(SIGPIPE, SIG_DFL);
            for (signal, was_ignored) in STOP_REQUESTS.into_iter().zip(self.were_ignored) {
                libc::signal(signal, if was_ignored { SIG_IGN } else { SIG_DFL });
            }
            if self.children_were_ignored {
                libc::signal(SIGCHLD, SIG_IGN);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.inherited_mask, ptr::null_mut());
        }
    }
}

/// Signals that keep their usual effect, but can be made to wait until we are ready for it.
pub(super) struct Deferred {
    set: sigset_t,
    queue: OwnedFd,
}

impl Deferred {
    pub fn new(signals: impl IntoIterator<Item = i32>) -> Result<Self, Errno> {
        let set = set_of(signals);
        // SAFETY: the set is initialised, and the new descriptor is ours.
        let queue = unsafe {
            OwnedFd::from_raw_fd(checked(libc::signalfd(
                -1,
                &set,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))?)
        };
        Ok(Self { set, queue })
    }

    pub fn defer(&self) {
        // SAFETY: the set is initialised.
        unsafe { libc::sigprocmask(libc::SIG_BLOCK, &self.set, ptr::null_mut()) };
    }

    pub fn admit(&self) {
        // SAFETY: the set is initialised.
        unsafe { libc::sigprocmask(libc::SIG_UNBLOCK, &self.set, ptr::null_mut()) };
    }

    pub fn next(&self) -> Option<i32> {
        next_in(&self.queue)
    }

    /// Returns once `signal` has had its effect, if the process survives that.
    pub fn suffer(&self, signal: i32) {
        self.admit();
        // SAFETY: no handler is installed.
        unsafe { libc::raise(signal) };
        self.defer();
    }
}

impl AsFd for Deferred {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}

/// Ends the process by `signal`, so that the parent sees how it was stopped.
pub fn die_by(signal: i32) -> ! {
    // SAFETY: no handler is installed, and the set is initialised.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container is immune to its own signals.
    std::process::exit(128 + signal)
}

/// As a shell gives it: "Killed", "Segmentation fault".
pub fn signal_name(signal: i32) -> String {
    // SAFETY: `strsignal` returns a terminated string for any number, which is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }
        .to_string_lossy()
        .into_owned()
}
