//! A descriptor that the command inherits, and the environment that tells it the number.

use std::ffi::{CString, c_char};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

const VARIABLE: &str = "EVSTAT_FD";
/// `sh` can name only one digit, and scripts like to take 3, 4 and 9 for themselves.
const NUMBERS: [RawFd; 7] = [8, 7, 6, 5, 9, 4, 3];

pub(super) struct Bequest {
    descriptor: RawFd,
    number: RawFd,
    /// Points into `_entries`, and ends with a null.
    environment: Vec<*const c_char>,
    _entries: Vec<CString>,
}

impl Bequest {
    /// `spared` is needed until the exec, so its number is not taken.
    pub fn new(descriptor: RawFd, spared: RawFd) -> io::Result<Self> {
        // SAFETY: asking for the flags of any number is harmless. A closed one gives -1.
        let is_inherited = |number| unsafe { libc::fcntl(number, libc::F_GETFD) } == 0;
        let number = NUMBERS
            .into_iter()
            .find(|&number| number != spared && !is_inherited(number));
        let number = number.unwrap_or(descriptor);
        let entries = std::env::vars_os()
            .filter(|(name, _)| name != VARIABLE)
            .chain([(VARIABLE.into(), number.to_string().into())])
            .map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()))
            .collect::<Result<Vec<_>, _>>()?;
        let environment = entries
            .iter()
            .map(|entry| entry.as_ptr())
            .chain([std::ptr::null()])
            .collect();
        Ok(Self {
            descriptor,
            number,
            environment,
            _entries: entries,
        })
    }

    /// Puts the descriptor in place, and returns the environment for the exec.
    ///
    /// # Safety
    /// Only for a child that is about to exec: it closes what had the number.
    pub unsafe fn hand_over(&self) -> *const *const c_char {
        // SAFETY: both calls are safe after a fork, and the exec would have closed that descriptor.
        unsafe {
            libc::dup2(self.descriptor, self.number);
            libc::fcntl(self.number, libc::F_SETFD, 0);
        }
        self.environment.as_ptr()
    }
}
