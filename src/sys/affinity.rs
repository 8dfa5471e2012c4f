//! Moving this thread between CPUs. The C library's CPU set stops at 1,024, so the mask is our own.

use std::ffi::c_ulong;

use crate::cpus::Cpu;

const BITS: usize = c_ulong::BITS as usize;
const MAX_CPUS: usize = 8192;

type Mask = [c_ulong; MAX_CPUS / BITS];

/// The CPUs on which this thread was allowed to run.
pub(super) struct Affinity(Mask);

impl Affinity {
    pub fn current() -> Self {
        let mut mask: Mask = [0; _];
        // SAFETY: the kernel writes at most the given size. On failure the mask stays empty.
        unsafe {
            libc::syscall(
                libc::SYS_sched_getaffinity,
                0,
                size_of::<Mask>(),
                mask.as_mut_ptr(),
            )
        };
        Self(mask)
    }

    /// Does nothing for a CPU that we were told to keep off.
    pub fn narrow_to(&self, Cpu(cpu): Cpu) {
        let (word, bit) = (cpu as usize / BITS, 1 << (cpu as usize % BITS));
        if self.0.get(word).is_some_and(|allowed| allowed & bit != 0) {
            let mut mask: Mask = [0; _];
            mask[word] = bit;
            set(&mask);
        }
    }

    pub fn restore(&self) {
        set(&self.0);
    }
}

/// A refusal only means that counters are read from afar.
fn set(mask: &Mask) {
    // SAFETY: the kernel reads at most the given size.
    unsafe {
        libc::syscall(
            libc::SYS_sched_setaffinity,
            0,
            size_of::<Mask>(),
            mask.as_ptr(),
        )
    };
}
