//! Gives every run of a command the same standard input.
//!
//! A file is rewound. A pipe or a socket cannot be, so a thread passes it on through a new pipe
//! for each run, and keeps a copy in a temporary file for the runs that follow.
//!
//! Most commands never read their input, and it may be a pipe that never ends, or one that feeds
//! the `while read` loop around evstat. So nothing is taken from it until the command has read.

use std::fs::File;
use std::io::{self, Write, stdin};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::mpsc::channel;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, OFlags, SeekFrom, fcntl_setfl, fstat, seek, tell};
use rustix::io::{Errno, read, write};
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, tee};
use rustix::stdio::dup2_stdin;

use crate::diag::{Diagnostic, Result};
use crate::sys::spawn_thread;

/// `PIPE_BUF`, which fits in the one buffer of the smallest pipe.
const PEEK_LENGTH: usize = 4096;
/// The default capacity of a pipe, by pipe(7).
const CHUNK_LENGTH: usize = 64 << 10;
const MAX_SPOOL_LENGTH: u64 = 1 << 30;

/// How standard input is put back before a run.
pub(super) enum RepeatedStdin {
    /// There is one run, or the input is a terminal or another device.
    Unchanged,
    /// The offset in a file at which every run begins.
    Rewind(u64),
    /// A pipe or a socket. The spool is with the thread during a run.
    Relay(Option<Spool>),
}

impl RepeatedStdin {
    /// For our standard input as it stands now.
    pub fn new() -> Result<Self> {
        let Ok(status) = fstat(stdin()) else {
            return Ok(Self::Unchanged);
        };

        Ok(match FileType::from_raw_mode(status.st_mode) {
            FileType::RegularFile | FileType::BlockDevice => {
                tell(stdin()).map_or(Self::Unchanged, Self::Rewind)
            }
            kind @ (FileType::Fifo | FileType::Socket) => Self::Relay(Some(Spool {
                source: stdin().as_fd().try_clone_to_owned().map_err(failure)?,
                is_socket: kind == FileType::Socket,
                copy: None,
                copy_error: None,
                length: 0,
                is_complete: false,
            })),
            _ => Self::Unchanged,
        })
    }

    /// Calls `run` with standard input at its beginning.
    pub fn during<T>(&mut self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Self::Unchanged => run(),
            Self::Rewind(offset) => {
                seek(stdin(), SeekFrom::Start(*offset)).map_err(failure)?;
                run()
            }
            Self::Relay(slot) => match slot.take() {
                Some(Spool {
                    copy_error: Some(error),
                    ..
                }) => Err(failure(error)),
                Some(spool) if !(spool.is_complete && spool.length == 0) => {
                    let (result, spool) = relay(spool, run).map_err(failure)?;
                    *slot = Some(spool);
                    result
                }
                // An input that was empty stays so.
                _ => run(),
            },
        }
    }
}

fn failure(error: impl Into<io::Error>) -> Diagnostic {
    let error = error.into();

    Diagnostic::new(format!(
        "cannot give each run the same standard input: {error}"
    ))
    .hint("save the input in a file, and redirect from that: < FILE")
}

/// Calls `run` while our standard input, which commands inherit, is a pipe that `spool` feeds.
fn relay<T>(mut spool: Spool, run: impl FnOnce() -> T) -> io::Result<(T, Spool)> {
    let original = spool.source.try_clone()?;
    let (read_end, write_end) = pipe_with(PipeFlags::CLOEXEC)?;
    let (stop, keep_going) = pipe_with(PipeFlags::CLOEXEC)?;
    fcntl_setfl(&write_end, OFlags::NONBLOCK)?;

    let (sender, receiver) = channel();
    spawn_thread("stdin", move || {
        let pipe = RelayPipe { write_end, stop };
        let fed = match spool.feed(&pipe) {
            Ok(()) | Err(FeedEnd::RunEnded) => Ok(spool),
            Err(FeedEnd::Failed(error)) => Err(error),
        };
        drop(pipe);
        let _ = sender.send(fed);
    })?;

    dup2_stdin(&read_end)?;
    let result = run();
    dup2_stdin(&original)?;

    drop(keep_going);
    let spool = receiver.recv().map_err(io::Error::other)??;
    Ok((result, spool))
}

/// The real input, and a copy of as much as has been taken from it.
pub(super) struct Spool {
    source: OwnedFd,
    is_socket: bool,
    /// `None` until the command has read something.
    copy: Option<File>,
    /// Why the copy lacks some of what was taken.
    copy_error: Option<io::Error>,
    /// How much has been taken.
    length: u64,
    /// The source has ended.
    is_complete: bool,
}

/// Why feeding stopped before the end of the input.
enum FeedEnd {
    RunEnded,
    Failed(io::Error),
}

impl<E: Into<io::Error>> From<E> for FeedEnd {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Spool {
    /// Writes the whole input to `pipe`: first the copy, then whatever more the source has.
    fn feed(&mut self, pipe: &RelayPipe) -> Result<(), FeedEnd> {
        let mut buffer = vec![0; CHUNK_LENGTH];
        let mut offset = 0;

        if self.copy.is_none() {
            let length = self.await_first_read(pipe, &mut buffer[..PEEK_LENGTH])?;
            offset = self.take_from_source(&mut buffer[..length])? as u64;
        }

        loop {
            let length = match &self.copy {
                Some(copy) if offset < self.length => copy.read_at(&mut buffer, offset)?,
                _ if self.is_complete => return Ok(()),
                _ => {
                    pipe.wait_for(self.source.as_fd(), PollFlags::IN)?;
                    self.take_from_source(&mut buffer)?
                }
            };

            pipe.write_all(&buffer[..length])?;
            offset += length as u64;
        }
    }

    /// Offers the command the start of the input without consuming it, and waits until the command
    /// has read that. Returns its length, which is 0 for an empty input.
    fn await_first_read(&self, pipe: &RelayPipe, buffer: &mut [u8]) -> Result<usize, FeedEnd> {
        // A pipe is writable while it has a free buffer (`pipe_poll` in fs/pipe.c). With only one
        // buffer, that means that it is empty.
        fcntl_setpipe_size(&pipe.write_end, PEEK_LENGTH)?;
        pipe.wait_for(self.source.as_fd(), PollFlags::IN)?;

        let length = if self.is_socket {
            let (length, _) = recv(&self.source, &mut *buffer, RecvFlags::PEEK)?;
            pipe.write_all(&buffer[..length])?;
            length
        } else {
            tee(
                &self.source,
                &pipe.write_end,
                buffer.len(),
                SpliceFlags::empty(),
            )?
        };
        pipe.wait_for(pipe.write_end.as_fd(), PollFlags::OUT)?;

        // Past the user's limit on pipe memory this fails, and the relay is only slower.
        let _ = fcntl_setpipe_size(&pipe.write_end, CHUNK_LENGTH);
        Ok(length)
    }

    /// Reads into `buffer` from a source that is readable, and adds that to the copy.
    fn take_from_source(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = read(&self.source, &mut *buffer)?;
        if length == 0 {
            self.is_complete = true;
            return Ok(0);
        }

        // This run still gets all of its input. It is the next that cannot be made.
        self.length += length as u64;
        if self.copy_error.is_none() {
            self.copy_error = self.add_to_copy(&buffer[..length]).err();
        }
        Ok(length)
    }

    fn add_to_copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.length > MAX_SPOOL_LENGTH {
            let gibibytes = MAX_SPOOL_LENGTH >> 30;
            return Err(io::Error::other(format!(
                "it is longer than {gibibytes} GiB"
            )));
        }

        let written = match &mut self.copy {
            Some(copy) => copy.write_all(bytes),
            None => tempfile::tempfile().and_then(|copy| self.copy.insert(copy).write_all(bytes)),
        };
        written.map_err(|error| {
            let directory = std::env::temp_dir();
            io::Error::other(format!(
                "no copy can be kept in {}: {error}",
                directory.display()
            ))
        })
    }
}

/// The thread's end of one run's pipe.
struct RelayPipe {
    /// Non-blocking.
    write_end: OwnedFd,
    /// Becomes readable when the run has ended.
    stop: OwnedFd,
}

impl RelayPipe {
    fn wait_for(&self, descriptor: BorrowedFd, event: PollFlags) -> Result<(), FeedEnd> {
        let mut polled = [
            PollFd::new(&self.stop, PollFlags::IN),
            PollFd::new(&descriptor, event),
        ];
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;

        if polled[0].revents().is_empty() {
            Ok(())
        } else {
            Err(FeedEnd::RunEnded)
        }
    }

    fn write_all(&self, mut bytes: &[u8]) -> Result<(), FeedEnd> {
        while !bytes.is_empty() {
            match write(&self.write_end, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::AGAIN) => self.wait_for(self.write_end.as_fd(), PollFlags::OUT)?,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }
}
