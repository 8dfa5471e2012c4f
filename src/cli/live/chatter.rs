//! Keeps the command off the terminal while the view has it: the command gets no keys, and what it
//! would have printed there is held until the view ends.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};

const BYTES_KEPT: usize = 1 << 20;
/// All that a pipe usually holds.
const BYTES_AT_ONCE: usize = 64 << 10;
/// More than a line of the view can show.
const BYTES_SHOWN: usize = 1024;

pub struct Chatter {
    reader: PipeReader,
    writer: PipeWriter,
    nothing: File,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Chatter {
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok(Self {
            reader,
            writer,
            nothing: File::open("/dev/null")?,
            tail: VecDeque::new(),
            dropped: 0,
        })
    }

    /// For the command. A stream that the user has redirected is left alone.
    pub fn streams(&self) -> [Option<RawFd>; 3] {
        [
            io::stdin().is_terminal().then(|| self.nothing.as_raw_fd()),
            io::stdout().is_terminal().then(|| self.writer.as_raw_fd()),
            io::stderr().is_terminal().then(|| self.writer.as_raw_fd()),
        ]
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    pub fn listen(&mut self) {
        self.take_in(BYTES_AT_ONCE);
    }

    fn take_in(&mut self, most: usize) {
        // It ends in an error when the pipe is empty.
        let _ = io::copy(&mut (&self.reader).take(most as u64), &mut self.tail);
        self.dropped += self
            .tail
            .drain(..self.tail.len().saturating_sub(BYTES_KEPT))
            .len() as u64;
    }

    pub fn last_line(&self) -> Option<String> {
        let end = Vec::from_iter(
            self.tail
                .range(self.tail.len().saturating_sub(BYTES_SHOWN)..)
                .copied(),
        );
        let text = String::from_utf8_lossy(&end);
        text.rsplit(['\n', '\r'])
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(str::to_owned)
    }

    /// What is left to print.
    pub fn finish(&mut self) -> Vec<u8> {
        self.take_in(BYTES_KEPT);
        let heading = match std::mem::take(&mut self.dropped) {
            0 => String::new(),
            dropped => format!(
                "# the first {dropped} bytes of the command's output were not kept; redirect it to keep all\n"
            ),
        };
        heading.bytes().chain(self.tail.drain(..)).collect()
    }
}
