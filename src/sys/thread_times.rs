//! The CPU time of the calling thread, which unlike procfs takes no allocation to read.

use std::time::Duration;

/// The calling thread's time in user mode and in the kernel; see `RUSAGE_THREAD` in getrusage(2).
pub fn own_thread_times() -> (Duration, Duration) {
    // SAFETY: the struct holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a local. With valid arguments the call cannot fail.
    unsafe { libc::getrusage(libc::RUSAGE_THREAD, &mut usage) };

    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}
