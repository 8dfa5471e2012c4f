//! The controlling terminal, held as a full screen. It is given back as it was found: on request,
//! on drop, on a panic, and before a signal stops or ends this process.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex};

use libc::{SIGALRM, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::signals::Deferred;

const DEVICE: &str = "/dev/tty";
/// The alternate screen, no cursor, and no wrapping of long lines.
const TAKE: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
const GIVE_BACK: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// For a serial line, which reports none.
const USUAL_SIZE: (u16, u16) = (80, 24);

pub struct Terminal {
    screen: Arc<Screen>,
    /// Opened apart and never blocks, since another process may take a key first.
    keyboard: File,
    /// Those that the run's loop does not see to.
    signals: Deferred,
}

/// What the panic hook shares.
struct Screen {
    file: File,
    /// While it is held, the modes to put back.
    found: Mutex<Option<Termios>>,
}

impl Screen {
    fn guarded(file: File) -> Arc<Self> {
        let screen = Arc::new(Self {
            file,
            found: Mutex::default(),
        });
        // A release build aborts on a panic, so no destructor would run.
        let (guarded, report) = (screen.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |panic| {
            guarded.give_back();
            report(panic);
        }));
        screen
    }

    fn is_held(&self) -> bool {
        self.found.try_lock().is_ok_and(|found| found.is_some())
    }

    /// Keys come at once and unseen. Ctrl-C and Ctrl-Z stay signals; Ctrl-S would stall the run.
    fn take(&self) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.file)?;
        if let Ok(mut found) = self.found.try_lock() {
            found.get_or_insert_with(|| modes.clone());
        }
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.input_modes -= InputModes::IXON;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(&self.file, OptionalActions::Now, &modes)?;
        (&self.file).write_all(TAKE)
    }

    fn give_back(&self) {
        if let Some(found) = self
            .found
            .try_lock()
            .ok()
            .and_then(|mut found| found.take())
        {
            // These fail only if the terminal is gone.
            let _ = termios::tcsetattr(&self.file, OptionalActions::Now, &found);
            let _ = (&self.file).write_all(GIVE_BACK);
        }
    }
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        Ok(Self {
            keyboard: File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(DEVICE)?,
            screen: Screen::guarded(File::options().write(true).open(DEVICE)?),
            signals: Deferred::new([
                SIGTSTP, SIGCONT, SIGTTIN, SIGTTOU, SIGALRM, SIGUSR1, SIGUSR2,
            ])?,
        })
    }

    /// An error means that the terminal is gone.
    pub fn is_in_foreground(&self) -> io::Result<bool> {
        Ok(termios::tcgetpgrp(&self.keyboard)? == rustix::process::getpgrp())
    }

    /// Takes the screen if it is ours to take, and says whether it is held. In the background it is not.
    pub fn claim(&self) -> io::Result<bool> {
        let is_ours = self.is_in_foreground()?;
        match (is_ours, self.screen.is_held()) {
            (true, false) => {
                self.signals.defer();
                self.screen.take()?;
            }
            (false, true) => self.screen.give_back(),
            _ => {}
        }
        Ok(is_ours)
    }

    pub fn release(&self) {
        self.screen.give_back();
        self.signals.admit();
    }

    /// Readable when [`Self::obey_signals`] has work.
    pub fn signals(&self) -> BorrowedFd<'_> {
        self.signals.as_fd()
    }

    /// Lets each signal have its usual effect, with the screen given back. True if there was any.
    pub fn obey_signals(&self) -> bool {
        let mut any = false;
        while let Some(signal) = self.signals.next() {
            // After SIGSTOP, which cannot be put off, the shell has set modes of its own.
            self.screen.give_back();
            self.signals.suffer(signal);
            any = true;
        }
        any
    }

    pub fn keyboard(&self) -> BorrowedFd<'_> {
        self.keyboard.as_fd()
    }

    pub fn typed<'b>(&self, buffer: &'b mut [u8]) -> &'b [u8] {
        let length = (&self.keyboard).read(buffer).unwrap_or(0);
        &buffer[..length]
    }

    /// Columns and lines.
    pub fn size(&self) -> (u16, u16) {
        let size = termios::tcgetwinsize(&self.keyboard).map(|size| (size.ws_col, size.ws_row));
        size.ok()
            .filter(|&(columns, lines)| columns > 0 && lines > 0)
            .unwrap_or(USUAL_SIZE)
    }

    /// A terminal that is gone shows in [`Self::claim`].
    pub fn write(&self, bytes: &[u8]) {
        let _ = (&self.screen.file).write_all(bytes);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_gives_the_terminal_back_without_unwinding_through_it() {
        let screen = Screen::guarded(
            File::options()
                .read(true)
                .write(true)
                .open("/dev/ptmx")
                .unwrap(),
        );
        let echoes = || {
            termios::tcgetattr(&screen.file)
                .unwrap()
                .local_modes
                .contains(LocalModes::ECHO)
        };
        assert!(echoes());
        screen.take().unwrap();
        assert!(!echoes());
        assert!(std::panic::catch_unwind(|| panic!("on purpose")).is_err());
        assert!(echoes());
    }
}
