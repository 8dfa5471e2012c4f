//! The last close of each tracepoint waits for the kernel's grace periods, 50 ms or more. So one
//! descriptor of each is kept between runs, and at exit an io_uring takes them over: the kernel
//! tears that down in the background, and no process stays behind.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use super::perf::{self, checked};

const IORING_REGISTER_FILES: u32 = 2;
/// The size of `io_uring_params`, in words.
const PARAMETER_WORDS: usize = 15;

#[derive(Default)]
pub(super) struct Tracepoints {
    /// The tracepoint behind each open descriptor that has one.
    open: HashMap<RawFd, u64>,
    kept: BTreeMap<u64, OwnedFd>,
}

impl Tracepoints {
    pub fn opened(&mut self, descriptor: RawFd, tracepoint: u64) {
        self.open.insert(descriptor, tracepoint);
    }

    pub fn close(&mut self, descriptor: OwnedFd) {
        if let Some(tracepoint) = self.open.remove(&descriptor.as_raw_fd()) {
            self.kept.entry(tracepoint).or_insert_with(|| {
                let _ = perf::switch(descriptor.as_raw_fd(), false);
                descriptor
            });
        }
    }

    pub fn close_in_background(&mut self) {
        close_in_background(std::mem::take(&mut self.kept).into_values().collect());
    }
}

/// Where io_uring is missing or forbidden, this waits for the closes instead.
pub fn close_in_background(kept: Vec<OwnedFd>) {
    let descriptors = Vec::from_iter(kept.iter().map(AsRawFd::as_raw_fd));
    let ring = (!descriptors.is_empty()).then(|| ring_holding(&descriptors));
    // Ours go first, so that the ring's references are the last.
    drop(kept);
    drop(ring);
}

fn ring_holding(descriptors: &[RawFd]) -> Option<OwnedFd> {
    let mut parameters = [0_u64; PARAMETER_WORDS];
    // SAFETY: `parameters` is a zeroed `io_uring_params`, the new descriptor is ours, and the
    // kernel reads as many descriptors as it is told.
    unsafe {
        let ring = checked(libc::syscall(
            libc::SYS_io_uring_setup,
            1,
            parameters.as_mut_ptr(),
        ))
        .ok()?;
        libc::syscall(
            libc::SYS_io_uring_register,
            ring,
            IORING_REGISTER_FILES,
            descriptors.as_ptr(),
            descriptors.len(),
        );
        Some(OwnedFd::from_raw_fd(ring as RawFd))
    }
}
