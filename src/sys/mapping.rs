//! Memory mappings; see mmap(2).

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::path::Path;

/// A mapping, which is unmapped when this is dropped.
pub struct Mapping {
    address: *mut c_void,
    length: usize,
}

impl Mapping {
    /// Maps a whole file privately, as the loader maps a program's code. Nothing is read from it.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let length = file.metadata()?.len() as usize;
        Self::new(file.as_raw_fd(), length, libc::PROT_READ, libc::MAP_PRIVATE)
    }

    pub(super) fn new(fd: RawFd, length: usize, protection: i32, flags: i32) -> io::Result<Self> {
        // SAFETY: the kernel chooses the address, so no memory of ours is replaced.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), length, protection, flags, fd, 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { address, length })
    }

    pub(super) fn address(&self) -> *mut u8 {
        self.address.cast()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this value owns the mapping, and no reference into it outlives a call.
        unsafe { libc::munmap(self.address, self.length) };
    }
}
