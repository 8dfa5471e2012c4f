//! getrusage(2) for the calling thread, which unlike procfs takes no allocation to read.

use std::time::Duration;

/// The calling thread's time in user mode and in the kernel.
pub fn own_thread_times() -> (Duration, Duration) {
    let usage = thread_usage();
    (duration(usage.ru_utime), duration(usage.ru_stime))
}

/// `RUSAGE_THREAD`. This is async-signal-safe.
pub(super) fn thread_usage() -> libc::rusage {
    // SAFETY: all zeros is a valid `rusage`, and the pointer is to a local.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    }
}

pub(super) fn duration(time: libc::timeval) -> Duration {
    Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000)
}
