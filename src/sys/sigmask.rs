//! The calling thread's signal mask. Everything here is async-signal-safe.

use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;

use rustix::io::Errno;

use super::errno::checked;

/// A set of signals: a `sigset_t`.
#[derive(Clone, Copy)]
pub(super) struct SignalSet(libc::sigset_t);

impl SignalSet {
    /// The set that holds just `signals`.
    pub fn of(signals: &[i32]) -> Self {
        let mut set = MaybeUninit::zeroed();
        // SAFETY: `sigemptyset` initialises the set before anything reads it.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for &signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// The set of all signals.
    pub fn all() -> Self {
        let mut set = Self::of(&[]);
        // SAFETY: the pointer is to a local.
        unsafe { libc::sigfillset(&mut set.0) };
        set
    }

    /// Blocks these signals, and returns the mask as it was.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// A signalfd(2) that is readable while one of these signals is pending.
    pub fn descriptor(&self) -> Result<OwnedFd, Errno> {
        // SAFETY: the set is initialised. The descriptor is new, so nothing else owns it.
        unsafe {
            let number = checked(libc::signalfd(-1, &self.0, libc::SFD_CLOEXEC))?;
            Ok(OwnedFd::from_raw_fd(number))
        }
    }

    /// Unblocks these signals, and returns the mask as it was.
    pub fn unblock(&self) -> Self {
        self.change_mask(libc::SIG_UNBLOCK)
    }

    /// Makes this set the mask.
    pub fn set_as_mask(&self) {
        // SAFETY: the set is initialised.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }

    /// Runs `body` with these signals blocked.
    pub fn blocked_during<T>(&self, body: impl FnOnce() -> T) -> T {
        let previous = self.block();
        let result = body();
        previous.set_as_mask();
        result
    }

    fn change_mask(&self, how: i32) -> Self {
        let mut previous = Self::of(&[]);
        // SAFETY: both sets are initialised.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut previous.0) };
        previous
    }
}
