//! The calling thread's CPU affinity.
//!
//! The C library's `cpu_set_t` stops at 1,024 CPUs, so this calls sched_setaffinity(2) directly.

use std::ffi::c_ulong;

use crate::cpus::Cpu;

const WORD_BITS: usize = c_ulong::BITS as usize;
/// The largest `CONFIG_NR_CPUS` of any architecture.
const MAX_CPUS: usize = 8192;

type Mask = [c_ulong; MAX_CPUS / WORD_BITS];

/// The CPUs on which the thread was allowed to run when this value was made.
pub(super) struct Affinity(Mask);

impl Affinity {
    /// Reads the calling thread's affinity. If that fails it is empty, and the thread never moves.
    pub fn current() -> Self {
        let mut mask: Mask = [0; _];
        let size = size_of::<Mask>();
        // SAFETY: the kernel writes at most `size` bytes.
        unsafe { libc::syscall(libc::SYS_sched_getaffinity, 0, size, mask.as_mut_ptr()) };
        Self(mask)
    }

    /// Moves the thread to `cpu`, unless the user excluded that CPU, as with `taskset`.
    pub fn narrow_to(&self, Cpu(cpu): Cpu) {
        let word = cpu as usize / WORD_BITS;
        let bit = 1 << (cpu as usize % WORD_BITS);

        if self.0.get(word).is_some_and(|allowed| allowed & bit != 0) {
            let mut mask: Mask = [0; _];
            mask[word] = bit;
            set_affinity(&mask);
        }
    }

    /// Lets the thread run on all of these CPUs again.
    pub fn restore(&self) {
        set_affinity(&self.0);
    }
}

/// Moves the calling thread to another of its CPUs, if it has one, and leaves it free to move on.
///
/// A scheduler that packs tasks on few CPUs queues a new thread behind the one that started it.
/// This lets the two run side by side.
pub fn leave_this_cpu() {
    let allowed = Affinity::current();
    let cpu = rustix::thread::sched_getcpu();

    let mut others = allowed.0;
    if let Some(word) = others.get_mut(cpu / WORD_BITS) {
        *word &= !(1 << (cpu % WORD_BITS));
    }
    set_affinity(&others);
    allowed.restore();
}

/// Ignores a failure: every move is only for speed.
fn set_affinity(mask: &Mask) {
    let size = size_of::<Mask>();
    // SAFETY: the kernel reads at most `size` bytes.
    unsafe { libc::syscall(libc::SYS_sched_setaffinity, 0, size, mask.as_ptr()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_a_cpu_keeps_the_affinity() {
        let allowed = Affinity::current();
        leave_this_cpu();
        assert_eq!(Affinity::current().0, allowed.0);

        allowed.narrow_to(Cpu(rustix::thread::sched_getcpu() as u32));
        let only_one = Affinity::current();
        leave_this_cpu();
        assert_eq!(Affinity::current().0, only_one.0);
    }
}
