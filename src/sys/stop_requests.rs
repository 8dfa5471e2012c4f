//! The signals that ask evstat to stop. The main loop deals with them, but it may be stuck in a
//! write that nobody reads. So they are caught, not blocked: the handler wakes the loop, and ends
//! the process itself if the loop does not answer.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use super::signals::{Received, die_by};

const PATIENCE_SECONDS: u32 = 3;
/// The signal's own bit, or this many further up if the terminal sent it.
const FROM_TERMINAL: u32 = 16;

/// The requests that the loop has not taken yet. A handler can reach nothing but a static.
static PENDING: AtomicU32 = AtomicU32::new(0);

/// Returns whether `signal` was ignored until now.
pub(super) fn catch(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the handler makes only signal-safe calls.
    unsafe {
        let [mut action, mut before]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = on_request as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &action, &mut before);
        before.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn take() -> Option<Received> {
    let pending = PENDING.load(SeqCst);
    let bit = (pending != 0).then(|| pending.trailing_zeros())?;
    if PENDING.fetch_and(!(1 << bit), SeqCst) == 1 << bit {
        // SAFETY: cancelling a timer is harmless.
        unsafe { libc::alarm(0) };
    }
    Some(Received {
        number: (bit % FROM_TERMINAL) as i32,
        from_terminal: bit >= FROM_TERMINAL,
    })
}

/// Queues `signal`, which is blocked, for the loop.
pub(super) fn wake_with(signal: i32) {
    // SAFETY: signalling ourselves touches no memory.
    unsafe { libc::kill(libc::getpid(), signal) };
}

extern "C" fn on_request(signal: i32, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`, and the calls are signal-safe and cannot fail.
    unsafe {
        let shift = if (*info).si_code == libc::SI_KERNEL {
            FROM_TERMINAL
        } else {
            0
        };
        if PENDING.fetch_or(1 << (signal as u32 + shift), SeqCst) == 0 {
            libc::signal(libc::SIGALRM, on_no_answer as *const () as usize);
            libc::alarm(PATIENCE_SECONDS);
        }
    }
    // The loop ignores a SIGCHLD for which no child has ended.
    wake_with(libc::SIGCHLD);
}

extern "C" fn on_no_answer(_: i32) {
    if let Some(request) = take() {
        die_by(request.number);
    }
}
