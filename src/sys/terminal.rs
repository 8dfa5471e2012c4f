//! The controlling terminal, used as a full screen.
//!
//! While the screen is held, the undo list has an entry that restores it. So the terminal is left as
//! it was found on release, on a panic, and before a signal stops or ends the process.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex};

use super::cleanup::Cleanup;
use super::sigmask::SignalSet;
use super::signals::{JOB_CONTROL, catch_terminal_signals};
use super::undo_list::Undo;

/// Switches to the alternate screen, hides the cursor, and turns line wrapping off.
const ENTER_FULL_SCREEN: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
/// Resets the colours, and reverses [`ENTER_FULL_SCREEN`].
const LEAVE_FULL_SCREEN: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// The columns and lines of a terminal that reports none, such as a serial line.
const DEFAULT_SIZE: (u16, u16) = (80, 24);

/// The process's controlling terminal.
pub struct Terminal {
    /// Non-blocking: another process may take a key first, and nobody may be reading the output.
    file: Arc<File>,
    /// Restores the terminal. Job control runs it early.
    restore: Option<Cleanup>,
}

/// The result of [`Terminal::claim`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    /// The screen has just been taken, and shows nothing yet.
    Taken,
    /// The screen was already held, and shows what was last drawn.
    Held,
    /// The process is in the background, where the screen and the keys are the shell's.
    Background,
}

impl Terminal {
    /// Opens `/dev/tty`, and catches the signals of job control. It changes nothing on the terminal.
    pub fn open() -> io::Result<Self> {
        let terminal = Self::open_device("/dev/tty")?;
        catch_terminal_signals();
        Ok(terminal)
    }

    fn open_device(path: &str) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        Ok(Self {
            file: Arc::new(file),
            restore: None,
        })
    }

    /// Whether the process is in the foreground process group. It fails if the terminal has hung up.
    pub fn is_in_foreground(&self) -> io::Result<bool> {
        Ok(termios::tcgetpgrp(&self.file)? == rustix::process::getpgrp())
    }

    /// Takes the screen if the process is in the foreground. It fails if the terminal has hung up.
    pub fn claim(&mut self) -> io::Result<Claim> {
        if !self.is_in_foreground()? {
            self.release();
            return Ok(Claim::Background);
        }
        if self.is_held() {
            return Ok(Claim::Held);
        }

        self.enter_full_screen()?;
        Ok(Claim::Taken)
    }

    /// Restores the screen and the modes that the terminal had.
    pub fn release(&mut self) {
        self.restore = None;
    }

    fn is_held(&self) -> bool {
        self.restore.as_ref().is_some_and(Cleanup::is_pending)
    }

    fn enter_full_screen(&mut self) -> io::Result<()> {
        SignalSet::of(&JOB_CONTROL).blocked_during(|| {
            let mut modes = termios::tcgetattr(&self.file)?;
            self.restore = Some(Cleanup::new(Undo::Terminal {
                file: self.file.clone(),
                modes: modes.clone(),
                escapes: LEAVE_FULL_SCREEN,
            }));

            // Keys arrive at once and are not echoed. Ctrl-C and Ctrl-Z still send signals, but
            // Ctrl-S no longer stops the output, which would stall the run.
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            modes.input_modes -= InputModes::IXON;
            modes.special_codes[SpecialCodeIndex::VMIN] = 1;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            termios::tcsetattr(&self.file, OptionalActions::Now, &modes)
        })?;

        self.draw(ENTER_FULL_SCREEN)
    }

    /// Writes to the full screen. If job control releases the screen meanwhile, the rest is dropped.
    pub fn draw(&self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes, |rest| {
            SignalSet::of(&JOB_CONTROL).blocked_during(|| {
                if !self.is_held() {
                    return Ok(rest.len());
                }
                (&*self.file).write(rest)
            })
        })
    }

    /// Writes to the ordinary screen.
    pub fn print(&self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes, |rest| (&*self.file).write(rest))
    }

    /// Calls `write` until all is written, and waits for room with no signal blocked.
    fn write_all(
        &self,
        mut bytes: &[u8],
        write: impl Fn(&[u8]) -> io::Result<usize>,
    ) -> io::Result<()> {
        while !bytes.is_empty() {
            match write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], None);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A descriptor that is readable when a key has been typed.
    pub fn keyboard(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// Reads the bytes that have been typed, if any, without waiting.
    pub fn read_keys<'b>(&self, buffer: &'b mut [u8]) -> &'b [u8] {
        let length = (&*self.file).read(buffer).unwrap_or(0);
        &buffer[..length]
    }

    /// The number of columns and lines.
    pub fn size(&self) -> (u16, u16) {
        match termios::tcgetwinsize(&self.file) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => (size.ws_col, size.ws_row),
            _ => DEFAULT_SIZE,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_restores_the_terminal_without_unwinding_through_it() {
        let mut terminal = Terminal::open_device("/dev/ptmx").unwrap();
        let file = terminal.file.clone();
        let echoes = || {
            let modes = termios::tcgetattr(&file).unwrap();
            modes.local_modes.contains(LocalModes::ECHO)
        };
        assert!(echoes());

        terminal.enter_full_screen().unwrap();
        assert!(!echoes());

        assert!(std::panic::catch_unwind(|| panic!("on purpose")).is_err());
        assert!(echoes());
    }
}
