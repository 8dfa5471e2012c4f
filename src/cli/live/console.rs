//! All that the live view listens to, behind the one descriptor that a run's loop waits on: keys,
//! the signals of job control, and the command's output.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::event::epoll;

use super::chatter::Chatter;
use crate::diag::{Diagnostic, Result};
use crate::format::live::Size;
use crate::sys::{Claim, Terminal};

const WITHOUT_A_TERMINAL: &str = "-I 1000 prints the counts every second, anywhere";

pub struct Console {
    pub terminal: Terminal,
    pub chatter: Chatter,
    pub is_blank: bool,
    inputs: OwnedFd,
    presence: Presence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Shown,
    /// In the background, where the keys are the shell's.
    Hidden,
    Gone,
}

fn watch(inputs: &OwnedFd, source: BorrowedFd) -> io::Result<()> {
    Ok(epoll::add(
        inputs,
        source,
        epoll::EventData::new_u64(0),
        epoll::EventFlags::IN,
    )?)
}

impl Console {
    pub fn open(is_dumb: bool) -> Result<Self> {
        let refusal = |cause: String| {
            Diagnostic::usage(format!("--live needs a terminal, {cause}")).hint(WITHOUT_A_TERMINAL)
        };
        let terminal = Terminal::open()
            .map_err(|error| refusal(format!("and /dev/tty cannot be opened: {error}")))?;
        if is_dumb {
            return Err(refusal(
                "and with TERM=dumb this one cannot move its cursor".to_owned(),
            ));
        }
        if !terminal.is_in_foreground().unwrap_or(false) {
            return Err(refusal("and was started in the background".to_owned()));
        }
        Self::around(terminal)
            .map_err(|error| Diagnostic::new(format!("cannot set up --live: {error}")))
    }

    fn around(terminal: Terminal) -> io::Result<Self> {
        let (chatter, inputs) = (
            Chatter::open()?,
            epoll::create(epoll::CreateFlags::CLOEXEC)?,
        );
        watch(&inputs, chatter.descriptor())?;
        Ok(Self {
            terminal,
            chatter,
            is_blank: true,
            inputs,
            presence: Presence::Hidden,
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.inputs.as_fd().as_raw_fd()
    }

    /// Takes the screen whenever it can be had, and listens to the keys only then.
    pub fn claim(&mut self) -> Presence {
        let claim = self.terminal.claim();
        self.is_blank |= matches!(claim, Ok(Claim::Taken));
        let presence = match claim {
            Ok(Claim::Taken | Claim::Held) => Presence::Shown,
            Ok(Claim::Background) => Presence::Hidden,
            Err(_) => Presence::Gone,
        };
        if presence != std::mem::replace(&mut self.presence, presence) {
            let _ = match presence {
                Presence::Shown => watch(&self.inputs, self.terminal.keyboard()),
                _ => epoll::delete(&self.inputs, self.terminal.keyboard()).map_err(io::Error::from),
            };
        }
        presence
    }

    pub fn size(&self) -> Size {
        let (columns, lines) = self.terminal.size();
        Size {
            columns: columns.into(),
            lines: lines.into(),
        }
    }

    /// Gives the terminal back, and prints there what the command wrote meanwhile.
    pub fn close(&mut self) {
        self.terminal.release();
        let _ = self.terminal.print(&self.chatter.finish());
    }
}
