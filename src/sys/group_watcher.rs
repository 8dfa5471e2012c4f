//! Tells a signal that was sent to our whole process group from one that was sent to us alone.
//!
//! The command has received the first kind already, and must not get it twice. But the `siginfo_t`
//! of the two is the same. So a small process sleeps in our group, where only a signal to the group
//! reaches it, and dies of it. `__kill_pgrp_info` signals the newest member first, so that has
//! happened by the time our own handler runs.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use rustix::io::retry_on_intr;
use rustix::process::{Signal, getppid, set_parent_process_death_signal};

use super::errno::checked;
use super::sigmask::SignalSet;

/// The signals that it reports. SIGQUIT is left out, as it would dump a core.
pub(super) const WATCHED_SIGNALS: [i32; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

#[repr(align(16))]
struct WatcherStack(#[expect(dead_code, reason = "only its address is used")] [u8; 32 << 10]);

/// The sleeping process. It shares our memory, so it costs about as much as a thread.
pub(super) struct GroupWatcher {
    /// `None` once it is reaped.
    pid: Option<libc::pid_t>,
    _stack: Box<MaybeUninit<WatcherStack>>,
}

impl GroupWatcher {
    /// Starts the process, or returns `None` if the kernel lacks what it needs.
    pub fn start() -> Option<Self> {
        // It must close its copies of our descriptors, and must not fail: it shares our `errno`.
        // SAFETY: no descriptor has this number.
        checked(unsafe { close_from(u32::MAX) }).ok()?;

        let mut stack = Box::<WatcherStack>::new_uninit();
        let parent = std::process::id() as usize as *mut c_void;
        // Without an exit signal, its end causes no SIGCHLD.
        // SAFETY: the stack outlives the process, which touches no other memory of ours. It starts
        // with all signals blocked, so none of our handlers runs in it.
        let pid = SignalSet::all().blocked_during(|| unsafe {
            let top = stack.as_mut_ptr().add(1).cast();
            libc::clone(sleep_until_signaled, top, libc::CLONE_VM, parent)
        });

        Some(Self {
            pid: Some(checked(pid).ok()?),
            _stack: stack,
        })
    }

    /// Ends the process, and returns whether `signal` had reached it.
    pub fn has_received(mut self, signal: i32) -> bool {
        self.kill_and_reap() == Some(signal)
    }

    /// Returns the signal that it died of, which is the first fatal one sent (`complete_signal`).
    fn kill_and_reap(&mut self) -> Option<i32> {
        let pid = self.pid.take()?;
        let mut status = 0;

        // SAFETY: the process is not reaped, so the pid is its own. The pointer is to a local.
        unsafe {
            libc::kill(pid, libc::SIGKILL);
            retry_on_intr(|| checked(libc::waitpid(pid, &mut status, libc::__WCLONE))).ok()?;
        }
        libc::WIFSIGNALED(status).then(|| libc::WTERMSIG(status))
    }
}

impl Drop for GroupWatcher {
    fn drop(&mut self) {
        self.kill_and_reap();
    }
}

/// Closes every descriptor from `first` on, with close_range(2).
///
/// # Safety
/// Nothing may use those descriptors afterwards.
unsafe fn close_from(first: u32) -> libc::c_long {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) }
}

extern "C" fn sleep_until_signaled(parent: *mut c_void) -> c_int {
    for signal in WATCHED_SIGNALS {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    SignalSet::of(&WATCHED_SIGNALS).unblock();

    // SAFETY: the name is a terminated string, and this process has a descriptor table of its own.
    unsafe {
        // Under our name, `pkill evstat` would look like a signal to the group.
        libc::prctl(libc::PR_SET_NAME, c"group-watcher".as_ptr());
        close_from(0);
    }

    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    while getppid().is_some_and(|pid| pid.as_raw_nonzero().get() as usize == parent as usize) {
        rustix::event::pause();
    }
    0
}
