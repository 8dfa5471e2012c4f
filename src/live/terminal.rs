//! The terminal of the live view, with the command's output.
//!
//! Keys and output share one epoll descriptor, since the run's loop waits on one for each consumer.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, CellDiffOption};
use ratatui::layout::{Rect, Size};
use ratatui::widgets::Widget;
use rustix::event::epoll;

use super::child_output::ChildOutput;
use crate::diag::{Diagnostic, Result};
use crate::sys::{Claim, Terminal};

/// The terminal that `--live` draws on. It is opened before the run, so that a refusal comes early.
pub struct LiveTerminal {
    terminal: Terminal,
    output: ChildOutput,
    inputs: OwnedFd,
    visibility: Visibility,
    /// The size of what was last drawn; `None` if the screen does not show it.
    drawn: Option<Size>,
}

/// Whether the view can be seen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Shown,
    /// The process is in the background, where the screen and the keys are the shell's.
    Background,
    HungUp,
}

impl LiveTerminal {
    /// Opens the controlling terminal, or says why the view cannot use it.
    pub fn open(is_dumb: bool) -> Result<Self> {
        let refusal = |cause: &str| {
            Diagnostic::usage(format!("--live needs a terminal, and {cause}"))
                .hint("-I 1000 prints the counts every second, anywhere")
        };

        let terminal = Terminal::open()
            .map_err(|error| refusal(&format!("/dev/tty cannot be opened: {error}")))?;
        if is_dumb {
            return Err(refusal("with TERM=dumb this one cannot move its cursor"));
        }
        if !terminal.is_in_foreground().unwrap_or(false) {
            return Err(refusal("was started in the background"));
        }

        Self::new(terminal)
            .map_err(|error| Diagnostic::new(format!("cannot set up --live: {error}")))
    }

    fn new(terminal: Terminal) -> io::Result<Self> {
        let output = ChildOutput::open()?;
        let inputs = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        watch(&inputs, output.descriptor())?;

        Ok(Self {
            terminal,
            output,
            inputs,
            visibility: Visibility::Background,
            drawn: None,
        })
    }

    /// The standard streams that keep the command off the terminal.
    pub fn streams(&self) -> [Option<RawFd>; 3] {
        self.output.streams()
    }

    /// A descriptor that is readable when a key was typed or the command wrote something.
    pub(super) fn descriptor(&self) -> RawFd {
        self.inputs.as_raw_fd()
    }

    /// Takes the screen if it can be had. Keys are waited for only while it is held.
    pub(super) fn claim(&mut self) -> Visibility {
        let claim = self.terminal.claim();
        if !matches!(claim, Ok(Claim::Held)) {
            self.drawn = None;
        }

        let visibility = match claim {
            Ok(Claim::Taken | Claim::Held) => Visibility::Shown,
            Ok(Claim::Background) => Visibility::Background,
            Err(_) => Visibility::HungUp,
        };
        if visibility != self.visibility {
            let keyboard = self.terminal.keyboard();
            let _ = match visibility {
                Visibility::Shown => watch(&self.inputs, keyboard),
                _ => epoll::delete(&self.inputs, keyboard),
            };
            self.visibility = visibility;
        }
        visibility
    }

    pub(super) fn size(&self) -> Size {
        self.terminal.size().into()
    }

    /// Whether the screen was resized or cleared since the last [`Self::draw`].
    pub(super) fn needs_redraw(&self) -> bool {
        self.drawn != Some(self.size())
    }

    /// Draws `widget` on the whole screen, which has this `size`.
    pub(super) fn draw(&mut self, size: Size, widget: impl Widget) {
        let area = Rect::from(size);
        let mut buffer = Buffer::empty(area);
        widget.render(area, &mut buffer);

        // Every cell is written each time, to wipe out whatever else was written to the terminal.
        for cell in &mut buffer.content {
            cell.set_diff_option(CellDiffOption::AlwaysUpdate);
        }
        let mut bytes = Vec::new();
        let _ = CrosstermBackend::new(&mut bytes).draw(buffer.diff(&buffer).into_iter());

        // If the terminal has hung up, the next claim says so.
        let _ = self.terminal.draw(&bytes);
        self.drawn = Some(size);
    }

    pub(super) fn read_keys<'b>(&self, buffer: &'b mut [u8]) -> &'b [u8] {
        self.terminal.read_keys(buffer)
    }

    /// Takes in what the command has written. What cannot be held goes to the ordinary screen.
    pub(super) fn read_output(&mut self) {
        self.output.read();

        if let Some(overflow) = self.output.take_overflow() {
            // The next claim brings the view back.
            self.terminal.release();
            let _ = self.terminal.print(&overflow);
        }
    }

    pub(super) fn last_output_line(&self) -> Option<String> {
        self.output.last_line()
    }

    /// Restores the terminal, and prints there what the command wrote meanwhile.
    pub(super) fn close(&mut self) {
        self.terminal.release();
        self.output.finish(|rest| _ = self.terminal.print(rest));
    }
}

fn watch(inputs: &OwnedFd, source: BorrowedFd) -> rustix::io::Result<()> {
    let data = epoll::EventData::new_u64(0);
    epoll::add(inputs, source, data, epoll::EventFlags::IN)
}
