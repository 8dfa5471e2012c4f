//! What a child had used by the time of its exec.
//!
//! wait4(2) reports a process from its fork on. Until the exec it runs evstat's code and waits for
//! its counters, and those faults and context switches are not the command's.

use std::io;

use super::mapping::Mapping;
use crate::stream::UsageCounts;

/// A `rusage` in memory that a forked child shares with us. It is zero until the child writes it.
pub(super) struct UsageAtExec(Mapping);

impl UsageAtExec {
    /// Maps the memory. It must be called before the fork.
    pub fn new() -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;

        Mapping::new(-1, size_of::<libc::rusage>(), protection, flags).map(Self)
    }

    /// For the child, just before its exec. It is async-signal-safe.
    pub fn record(&self) {
        // SAFETY: the mapping is aligned to a page, and holds a `rusage`. The first write takes the
        // page's own fault, so that the usage includes it.
        unsafe {
            self.0.address().write_volatile(0);
            libc::getrusage(libc::RUSAGE_SELF, self.0.address().cast());
        }
    }

    /// The part of the reaped child's `total` that came after its exec.
    pub fn counts_since(&self, total: &libc::rusage) -> UsageCounts {
        // SAFETY: any bytes are a valid `rusage`, and the child that wrote them has ended.
        let before = unsafe { self.0.address().cast::<libc::rusage>().read() };
        let switches = |usage: &libc::rusage| usage.ru_nvcsw + usage.ru_nivcsw;

        UsageCounts {
            context_switches: (switches(total) - switches(&before)) as u64,
            minor_faults: (total.ru_minflt - before.ru_minflt) as u64,
            major_faults: (total.ru_majflt - before.ru_majflt) as u64,
        }
    }
}
