//! Defers SIGTSTP. A stopped tracer forwards no signals, so its tracees must be stopped or detached
//! first.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::io::Errno;

use super::sigmask::SignalSet;

/// While it exists, SIGTSTP stays pending. A SIGCONT that comes meanwhile cancels it
/// (`prepare_signal`), so a quick `fg` is not lost.
pub struct DeferredStop {
    /// A signalfd that is never read.
    pending: OwnedFd,
    previous_mask: SignalSet,
}

impl DeferredStop {
    /// Blocks SIGTSTP.
    pub fn new() -> Result<Self, Errno> {
        let stop = SignalSet::of(&[libc::SIGTSTP]);
        Ok(Self {
            pending: stop.descriptor()?,
            previous_mask: stop.block(),
        })
    }

    /// A descriptor that is readable while a stop is pending.
    pub fn descriptor(&self) -> RawFd {
        self.pending.as_raw_fd()
    }

    /// Lets a pending stop happen, and returns once the process is continued.
    pub fn allow(&self) {
        self.previous_mask.set_as_mask();
        SignalSet::of(&[libc::SIGTSTP]).block();
    }
}

impl Drop for DeferredStop {
    fn drop(&mut self) {
        self.previous_mask.set_as_mask();
    }
}
