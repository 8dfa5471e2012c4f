//! Workloads with a known number of instructions, branches or page faults, to check counters by.

use super::mapping::Mapping;

/// A loop of `rounds` iterations of two instructions, one of them a branch.
///
/// It is written in assembly, so that no compiler can change its cost.
#[cfg(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_arch = "riscv64"
))]
pub const COUNT_DOWN: Option<fn(rounds: std::num::NonZeroU64)> = Some(|rounds| {
    use std::arch::asm;
    // SAFETY: each loop changes one register and the flags, and touches no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("2:", "dec {0}", "jnz 2b", inout(reg) rounds.get() => _, options(nomem, nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("2:", "subs {0}, {0}, #1", "b.ne 2b", inout(reg) rounds.get() => _, options(nomem, nostack));
        #[cfg(target_arch = "riscv64")]
        asm!("2:", "addi {0}, {0}, -1", "bnez {0}, 2b", inout(reg) rounds.get() => _, options(nomem, nostack));
    }
});

/// The loop is not written for this architecture.
#[cfg(not(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_arch = "riscv64"
)))]
pub const COUNT_DOWN: Option<fn(rounds: std::num::NonZeroU64)> = None;

/// Causes exactly `pages` page faults in user mode, by writing to new anonymous memory.
pub fn touch_pages(pages: usize) -> std::io::Result<()> {
    let page_size = rustix::param::page_size();
    let length = pages.saturating_mul(page_size);
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let mapping = Mapping::new(-1, length, protection, flags)?;
    let memory = mapping.address();

    // SAFETY: the mapping is private, and every write lies within it.
    unsafe {
        // A huge page would take one fault for many pages. This fails only if there are none.
        libc::madvise(memory.cast(), length, libc::MADV_NOHUGEPAGE);
        for page in 0..pages {
            memory.add(page * page_size).write_volatile(1);
        }
    }
    Ok(())
}
