//! An open destination: a standard stream, an inherited descriptor or a file.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, RawFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::Errno;

use crate::diag::{Diagnostic, Result};
use crate::sys::inherited_file;

/// A destination that takes whole, unbuffered writes.
pub struct Output {
    handle: Handle,
    /// For messages.
    name: String,
}

enum Handle {
    Stdout,
    Stderr,
    File(File),
}

impl Output {
    /// Standard output.
    pub fn stdout() -> Self {
        Self {
            handle: Handle::Stdout,
            name: "standard output".to_owned(),
        }
    }

    /// Standard error.
    pub fn stderr() -> Self {
        Self {
            handle: Handle::Stderr,
            name: "standard error".to_owned(),
        }
    }

    /// A descriptor that the caller has opened for us.
    pub fn descriptor(number: RawFd) -> Result<Self> {
        Self::file(inherited_file(number), format!("descriptor {number}"))
    }

    /// Standard output for our use alone. What commands print there goes to standard error instead.
    pub fn exclusive_stdout() -> Result<Self> {
        let file = inherited_file(libc::STDOUT_FILENO).and_then(|file| {
            rustix::stdio::dup2_stdout(io::stderr())?;
            Ok(file)
        });

        Self::file(file, "standard output".to_owned())
    }

    /// A file that has just been opened, or the failure to open it.
    pub(super) fn file(opened: io::Result<File>, name: String) -> Result<Self> {
        match opened {
            Ok(file) => Ok(Self {
                handle: Handle::File(file),
                name,
            }),
            Err(error) => Err(Diagnostic::failed_write(&name, &error)),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        self.as_fd().is_terminal()
    }

    /// Whether it was opened as a regular file that holds something.
    pub fn has_content(&self) -> bool {
        matches!(self.handle, Handle::File(_))
            && fstat(self).is_ok_and(|status| {
                FileType::from_raw_mode(status.st_mode).is_file() && status.st_size > 0
            })
    }

    /// Writes all of `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        write_all(self.as_fd(), bytes).map_err(|error| Diagnostic::failed_write(&self.name, &error))
    }
}

impl AsFd for Output {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.handle {
            Handle::Stdout => rustix::stdio::stdout(),
            Handle::Stderr => rustix::stdio::stderr(),
            Handle::File(file) => file.as_fd(),
        }
    }
}

/// For a writer that words its own errors, as the recorder does.
impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_all(self.as_fd(), bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes all of `bytes`, even if another process has made the shared descriptor non-blocking.
pub(super) fn write_all(descriptor: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(descriptor, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            // If the wait fails, the next write says why.
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
