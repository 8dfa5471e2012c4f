//! Tells a thread that is blocked for good from one that is only slow.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::rusage::{duration, thread_usage};

/// Far more CPU time than a signal handler and a restarted system call take.
const MAX_IDLE_MICROSECONDS: u64 = 50_000;

static PREVIOUS_SLEEPS: AtomicU64 = AtomicU64::new(0);
static PREVIOUS_MICROSECONDS: AtomicU64 = AtomicU64::new(0);

/// Whether the calling thread has spent the time since the previous call asleep in one system call.
///
/// A write to a slow reader wakes many times, and one that nobody reads never does. This is
/// async-signal-safe.
pub(super) fn has_only_slept() -> bool {
    let usage = thread_usage();
    let growth = |previous: &AtomicU64, now: u64| now.saturating_sub(previous.swap(now, SeqCst));

    let sleeps = growth(&PREVIOUS_SLEEPS, usage.ru_nvcsw as u64);
    let cpu_time = duration(usage.ru_utime) + duration(usage.ru_stime);
    let busy = growth(&PREVIOUS_MICROSECONDS, cpu_time.as_micros() as u64);

    sleeps == 1 && busy < MAX_IDLE_MICROSECONDS
}
