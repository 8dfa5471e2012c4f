//! Work whose cost no compiler can change, against which counters can be checked.

use std::ptr;

/// Runs `rounds` rounds of two instructions, one of them a branch.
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

#[cfg(not(any(
    target_arch = "x86_64",
    target_arch = "aarch64",
    target_arch = "riscv64"
)))]
pub const COUNT_DOWN: Option<fn(rounds: std::num::NonZeroU64)> = None;

/// Causes one page fault in user mode for each of `pages`.
pub fn touch_pages(pages: usize) -> std::io::Result<()> {
    let (page, access) = (
        rustix::param::page_size(),
        libc::PROT_READ | libc::PROT_WRITE,
    );
    // SAFETY: the mapping is new and private, and every write lies within it and before its removal.
    unsafe {
        let memory = libc::mmap(
            ptr::null_mut(),
            pages * page,
            access,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if memory == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        // It fails only on a kernel that has no huge pages.
        libc::madvise(memory, pages * page, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|index| memory.cast::<u8>().add(index * page).write_volatile(1));
        libc::munmap(memory, pages * page);
    }
    Ok(())
}
