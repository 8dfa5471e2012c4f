//! What only the C library or an inherited descriptor can tell.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, RawFd};
use std::time::SystemTime;

use super::perf::checked;
use crate::text::Digits;

/// Our own copy of a descriptor that the caller opened for us. The workload does not inherit the copy.
pub fn inherited_file(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: duplicating any number is harmless, and the copy is ours alone.
    unsafe {
        Ok(File::from_raw_fd(checked(libc::fcntl(
            descriptor,
            libc::F_DUPFD_CLOEXEC,
            3,
        ))?))
    }
}

/// As in `Fri Dec 25 11:25:52 2026`.
pub fn local_time(time: SystemTime) -> String {
    let seconds = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs() as _;
    let mut text = [0_u8; 64];
    // SAFETY: `ctime_r` writes at most 26 bytes.
    unsafe { libc::ctime_r(&seconds, text.as_mut_ptr().cast()) };
    CStr::from_bytes_until_nul(&text)
        .unwrap_or_default()
        .to_string_lossy()
        .trim_end()
        .to_owned()
}

pub fn locale_digits() -> Digits {
    // SAFETY: no other thread exists yet, the strings are copied at once, and the C locale is put back.
    unsafe {
        libc::setlocale(libc::LC_NUMERIC, c"".as_ptr());
        let text = |item| {
            CStr::from_ptr(libc::nl_langinfo(item))
                .to_string_lossy()
                .into_owned()
        };
        let digits = Digits {
            decimal_point: text(libc::RADIXCHAR),
            thousands_separator: text(libc::THOUSEP),
        };
        libc::setlocale(libc::LC_NUMERIC, c"C".as_ptr());
        digits
    }
}
