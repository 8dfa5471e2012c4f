//! The command's standard streams while the view has the terminal. The command gets no keys, and
//! what it would have printed is held until the view ends, or until there is too much to hold.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

const MAX_HELD_BYTES: usize = 16 << 20;
/// How much is printed at once to make room. Keys and signals wait for that long.
const OVERFLOW_BYTES: usize = 256 << 10;
/// The most that a process without privileges can make a pipe hold: `fs.pipe-max-size`.
const MAX_PIPE_BYTES: usize = 1 << 20;
/// The default capacity of a pipe: see pipe(7).
const MAX_BYTES_PER_READ: usize = 64 << 10;
/// More than one line of the view can show.
const MAX_LINE_BYTES: usize = 1024;

/// A pipe that takes the command's output, and the bytes that have come through it.
pub struct ChildOutput {
    reader: PipeReader,
    /// `None` once the view has ended.
    writer: Option<PipeWriter>,
    null: File,
    held: VecDeque<u8>,
}

impl ChildOutput {
    /// Makes the pipe.
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;

        Ok(Self {
            reader,
            writer: Some(writer),
            null: File::open("/dev/null")?,
            held: VecDeque::new(),
        })
    }

    /// The command's standard input, output and error. A stream that the user redirected is `None`.
    pub fn streams(&self) -> [Option<RawFd>; 3] {
        let pipe = self.writer.as_ref().map(AsRawFd::as_raw_fd);
        let replace = |is_terminal: bool, replacement| if is_terminal { replacement } else { None };

        [
            replace(io::stdin().is_terminal(), Some(self.null.as_raw_fd())),
            replace(io::stdout().is_terminal(), pipe),
            replace(io::stderr().is_terminal(), pipe),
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

    /// Returns whether it came to the end of the pipe, which then has no writer left.
    fn read_at_most(&mut self, limit: usize) -> bool {
        // The copy ends with `WouldBlock` when the pipe is empty but still open.
        let copied = io::copy(&mut (&self.reader).take(limit as u64), &mut self.held);
        copied.is_ok_and(|length| length < limit as u64)
    }

    /// Takes the oldest lines if too much is held. The caller must print them.
    pub fn take_overflow(&mut self) -> Option<Vec<u8>> {
        if self.held.len() <= MAX_HELD_BYTES {
            return None;
        }

        let mut oldest = self.held.range(..OVERFLOW_BYTES);
        let length = match oldest.rposition(|&byte| byte == b'\n') {
            Some(newline) if newline >= MAX_BYTES_PER_READ => newline + 1,
            _ => OVERFLOW_BYTES,
        };
        Some(self.held.drain(..length).collect())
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

    /// Passes all that is left to `print`. Later calls do nothing.
    pub fn finish(&mut self, print: impl FnOnce(&[u8])) {
        if self.writer.take().is_none() {
            return;
        }

        let has_ended = self.read_at_most(MAX_PIPE_BYTES + 1);
        print(self.held.make_contiguous());

        if !has_ended {
            // If this fails, there is no terminal left to write to.
            let _ = self.forward_to_terminal();
        }
    }

    /// Leaves a `cat` behind for processes that outlive the view. Without a reader, their next write
    /// would end them with SIGPIPE.
    fn forward_to_terminal(&self) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&self.reader, false)?;

        Command::new("cat")
            .stdin(self.reader.try_clone()?)
            .stdout(File::options().write(true).open("/dev/tty")?)
            .stderr(Stdio::null())
            // Ctrl-C is for the command, which may have more to say after it.
            .process_group(0)
            .spawn()
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn output_past_the_limit_comes_out_early_in_whole_lines_and_none_is_lost() {
        let mut output = ChildOutput::open().unwrap();
        let mut written: Vec<u8> = Vec::new();
        let mut printed: Vec<u8> = Vec::new();

        for number in 0..400 {
            let lines = format!("{number:049}\n").repeat(1000);
            output
                .writer
                .as_ref()
                .unwrap()
                .write_all(lines.as_bytes())
                .unwrap();
            written.extend(lines.as_bytes());

            output.read();
            if let Some(overflow) = output.take_overflow() {
                assert!(overflow.ends_with(b"\n"));
                printed.extend(overflow);
            }
            assert!(output.held.len() <= MAX_HELD_BYTES);
        }
        output.finish(|rest| printed.extend(rest));

        assert!(printed == written);
    }
}
