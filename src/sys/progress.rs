//! Tells a thread that is blocked for good from one that is only slow.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// Far more CPU time than a signal handler and a restarted system call take.
const MAX_IDLE_MICROSECONDS: u64 = 50_000;

static PREVIOUS_SLEEPS: AtomicU64 = AtomicU64::new(0);
static PREVIOUS_MICROSECONDS: AtomicU64 = AtomicU64::new(0);

/// Whether the calling thread has spent the time since the previous call asleep in one system call.
///
/// A write to a slow reader wakes many times, and one that nobody reads never does. This is
/// async-signal-safe.
pub(super) fn has_only_slept() -> bool {
    // SAFETY: all zeros is a valid `rusage`, and the pointer is to a local.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    let microseconds = |time: libc::timeval| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64;
    let growth = |previous: &AtomicU64, now: u64| now.saturating_sub(previous.swap(now, SeqCst));

    let sleeps = growth(&PREVIOUS_SLEEPS, usage.ru_nvcsw as u64);
    let cpu_time = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
    let busy = growth(&PREVIOUS_MICROSECONDS, cpu_time);

    sleeps == 1 && busy < MAX_IDLE_MICROSECONDS
}
