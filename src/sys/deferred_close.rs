//! Closing descriptors without waiting for the kernel to release them.
//!
//! The last close of a tracepoint's counter or of an inotify descriptor waits for RCU grace periods,
//! often longer than the whole run took. An io_uring that has them as registered files holds the
//! last reference, and the kernel frees a ring on a workqueue (`io_ring_exit_work`), so no process
//! has to stay behind.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::io::Errno;
use rustix::io_uring::{IoringRegisterOp, io_uring_params, io_uring_register, io_uring_setup};

/// Closes `descriptors` and returns at once. Where io_uring is missing or forbidden, it waits.
pub fn close_in_background<T: AsRawFd>(descriptors: Vec<T>) {
    if descriptors.is_empty() {
        return;
    }

    let numbers: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let ring = ring_with_files(&numbers);

    // In this order, the ring's references are the last ones.
    drop(descriptors);
    drop(ring);
}

fn ring_with_files(numbers: &[RawFd]) -> Result<OwnedFd, Errno> {
    let mut params = io_uring_params::default();
    // SAFETY: the parameters set no flag, so the kernel takes no descriptor from them.
    let ring = unsafe { io_uring_setup(1, &mut params) }?;

    let operation = IoringRegisterOp::RegisterFiles;
    let count = numbers.len() as u32;
    // SAFETY: the kernel reads `count` descriptor numbers from the slice.
    unsafe { io_uring_register(&ring, operation, numbers.as_ptr().cast(), count) }?;
    Ok(ring)
}
