//! An open destination: a standard stream, an inherited descriptor or a file.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::rc::Rc;

use rustix::fs::fstat;
use rustix::io::Errno;
use rustix::stdio;
use rustix::termios::tcgetwinsize;

use super::file::OutputFile;
use super::write::{other_header, write_all, write_header_once};
use crate::diag::{Diagnostic, Result};
use crate::sys::{inherited_file, was_closed_at_start};

/// A destination that takes whole, unbuffered writes.
pub struct Output {
    handle: Handle,
    /// For messages.
    name: String,
}

enum Handle {
    Stdout,
    Stderr,
    /// A standard stream that was closed, as by `>&-`. Rust's runtime has opened `/dev/null` in
    /// its place, where a report would vanish without an error.
    Closed,
    Descriptor(File),
    /// Shared with the guard that opened it.
    File(Rc<RefCell<OutputFile>>),
}

impl Output {
    /// Standard output.
    pub fn stdout() -> Self {
        Self::standard_stream(libc::STDOUT_FILENO, Handle::Stdout, "standard output")
    }

    /// Standard error.
    pub fn stderr() -> Self {
        Self::standard_stream(libc::STDERR_FILENO, Handle::Stderr, "standard error")
    }

    /// A descriptor that the caller has opened for us.
    pub fn descriptor(number: RawFd) -> Result<Self> {
        Self::duplicate(number, format!("descriptor {number}"))
    }

    /// Standard output for our use alone. What commands print there goes to standard error instead.
    pub fn exclusive_stdout() -> Result<Self> {
        let output = Self::duplicate(libc::STDOUT_FILENO, "standard output".to_owned())?;

        stdio::dup2_stdout(io::stderr()).map_err(|errno| output.failure(&errno.into()))?;
        Ok(output)
    }

    /// A file that a guard has opened.
    pub(super) fn file(file: Rc<RefCell<OutputFile>>, name: String) -> Self {
        Self {
            handle: Handle::File(file),
            name,
        }
    }

    fn standard_stream(number: RawFd, handle: Handle, name: &str) -> Self {
        Self {
            handle: if was_closed_at_start(number) {
                Handle::Closed
            } else {
                handle
            },
            name: name.to_owned(),
        }
    }

    fn duplicate(number: RawFd, name: String) -> Result<Self> {
        let duplicated = if was_closed_at_start(number) {
            Err(Errno::BADF.into())
        } else {
            inherited_file(number)
        };

        match duplicated {
            Ok(file) => Ok(Self {
                handle: Handle::Descriptor(file),
                name,
            }),
            Err(error) => Err(Diagnostic::failed_write(&name, &error)),
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Fails if it is closed, so that no measurement is made for nothing.
    pub fn check_open(&self) -> Result<()> {
        match self.handle {
            Handle::Closed => Err(self.failure(&Errno::BADF.into())),
            _ => Ok(()),
        }
    }

    /// Whether it is a terminal.
    pub fn is_terminal(&self) -> bool {
        self.inspect(|descriptor| descriptor.is_terminal())
    }

    /// How many columns it has, if it is a terminal. One that does not say has 80.
    pub fn terminal_width(&self) -> Option<usize> {
        let size = self.inspect(|descriptor| tcgetwinsize(descriptor).ok())?;
        Some(if size.ws_col == 0 {
            80
        } else {
            size.ws_col.into()
        })
    }

    /// Whether it is standard error, or the same file, pipe or terminal as that.
    pub fn is_shared_with_stderr(&self) -> bool {
        let is_same_as_stderr = |own: BorrowedFd| match (fstat(own), fstat(stdio::stderr())) {
            (Ok(own), Ok(other)) => (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino),
            _ => false,
        };

        matches!(self.handle, Handle::Stderr) || self.inspect(is_same_as_stderr)
    }

    /// Writes all of `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_using(bytes, write_all)
            .map_err(|error| self.failure(&error))
    }

    /// Writes `bytes`, whose first line is a header, without that line if the file has it already.
    pub fn write_with_header(&mut self, bytes: &[u8]) -> Result<()> {
        match self.handle {
            // Standard error is a log, in which each run's table stands alone.
            Handle::Stderr => self.write(bytes),
            _ => self
                .write_using(bytes, write_header_once)
                .map_err(|error| self.failure(&error)),
        }
    }

    /// Fails if it is a file of records whose columns are not those of `header`.
    pub fn check_header(&self, header: &str) -> Result<()> {
        let Some(other) = self.inspect(|file| other_header(file, header.as_bytes())) else {
            return Ok(());
        };

        let message = format!("cannot append to {}, which has another header", self.name);
        Err(Diagnostic::usage(message)
            .hint(format!("it has:   {other}"))
            .hint(format!("this has: {}", header.trim_end()))
            .hint("each key of --tag adds a column, as does --per-run; give the same, or another file"))
    }

    fn write_using(
        &self,
        bytes: &[u8],
        write: fn(BorrowedFd, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        match &self.handle {
            Handle::Stdout => write(stdio::stdout(), bytes),
            Handle::Stderr => write(stdio::stderr(), bytes),
            Handle::Closed => Err(Errno::BADF.into()),
            Handle::Descriptor(file) => write(file.as_fd(), bytes),
            Handle::File(file) => {
                let mut file = file.borrow_mut();
                if file.hold(bytes) {
                    return Ok(());
                }
                write(file.commit()?.as_fd(), bytes)
            }
        }
    }

    /// Applies `test` to the descriptor. Without one, the answer is false or `None`.
    fn inspect<T: Default>(&self, test: impl Fn(BorrowedFd) -> T) -> T {
        match &self.handle {
            Handle::Stdout => test(stdio::stdout()),
            Handle::Stderr => test(stdio::stderr()),
            Handle::Closed => T::default(),
            Handle::Descriptor(file) => test(file.as_fd()),
            Handle::File(file) => {
                let answer = file.borrow().file().map(|file| test(file.as_fd()));
                answer.unwrap_or_default()
            }
        }
    }

    fn failure(&self, error: &io::Error) -> Diagnostic {
        Diagnostic::failed_write(&self.name, error)
    }
}

/// For a writer that words its own errors, as the recorder does.
impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_using(bytes, write_all)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
