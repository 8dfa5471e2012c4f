//! The command's standard streams while the view has the terminal. The command gets no keys, and
//! what it would have printed is held until the view ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

const MAX_HELD_BYTES: usize = 1 << 20;
/// The default capacity of a pipe: see pipe(7).
const MAX_BYTES_PER_READ: usize = 64 << 10;
/// More than one line of the view can show.
const MAX_LINE_BYTES: usize = 1024;

/// A pipe that takes the command's output, and the bytes that have come through it.
pub struct ChildOutput {
    reader: PipeReader,
    writer: PipeWriter,
    null: File,
    held: VecDeque<u8>,
    dropped: u64,
}

impl ChildOutput {
    /// Makes the pipe.
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;

        Ok(Self {
            reader,
            writer,
            null: File::open("/dev/null")?,
            held: VecDeque::new(),
            dropped: 0,
        })
    }

    /// The command's standard input, output and error. A stream that the user redirected is `None`.
    pub fn streams(&self) -> [Option<RawFd>; 3] {
        [
            io::stdin().is_terminal().then(|| self.null.as_raw_fd()),
            io::stdout().is_terminal().then(|| self.writer.as_raw_fd()),
            io::stderr().is_terminal().then(|| self.writer.as_raw_fd()),
        ]
    }

    /// A descriptor that is readable when the command has written something.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    /// Reads some of what the command has written, without waiting.
    pub fn read(&mut self) {
        self.read_at_most(MAX_BYTES_PER_READ);
    }

    fn read_at_most(&mut self, limit: usize) {
        // The copy ends with `WouldBlock` when the pipe is empty.
        let _ = io::copy(&mut (&self.reader).take(limit as u64), &mut self.held);

        let excess = self.held.len().saturating_sub(MAX_HELD_BYTES);
        self.held.drain(..excess);
        self.dropped += excess as u64;
    }

    /// The last line that is not blank. A carriage return ends a line too, as progress bars use it.
    pub fn last_line(&self) -> Option<String> {
        let start = self.held.len().saturating_sub(MAX_LINE_BYTES);
        let end: Vec<u8> = self.held.range(start..).copied().collect();

        String::from_utf8_lossy(&end)
            .rsplit(['\n', '\r'])
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(str::to_owned)
    }

    /// Takes all that is left to print.
    pub fn finish(&mut self) -> Vec<u8> {
        self.read_at_most(MAX_HELD_BYTES);

        let heading = match std::mem::take(&mut self.dropped) {
            0 => String::new(),
            dropped => format!(
                "# the first {dropped} bytes of the command's output were not kept; \
                 redirect it to keep all\n"
            ),
        };
        heading.bytes().chain(self.held.drain(..)).collect()
    }
}
