//! `--live`: a consumer that shows each interval on a full screen.
//!
//! The report behind it gets the same stream as if there were no intervals, and so prints the total
//! once the terminal is restored.

mod child_output;
mod filter;
mod keys;
mod screen;
mod state;
mod terminal;

use std::os::fd::RawFd;

use state::ViewState;
pub use terminal::LiveTerminal;
use terminal::Visibility;

use crate::aggregate::View;
use crate::diag::Result;
use crate::stream::{
    Change, InputResponse, Interactive, Manifest, Mark, Note, NoteKind, Outcome, Sink, Snapshot,
    SnapshotKind,
};

const MAX_HELD_NOTES: usize = 1000;

/// The consumer that draws the view, and passes the stream on to the report.
pub struct LiveView<'a> {
    terminal: LiveTerminal,
    initial_view: View,
    use_colour: bool,
    report: &'a mut dyn Sink,
    /// Present from the run's beginning to its end.
    state: Option<ViewState>,
    /// The notes that came during the run. The report gets them once the terminal is restored.
    held_notes: Vec<Note>,
}

impl<'a> LiveView<'a> {
    /// A view that starts with the rows of `view`, in front of `report`.
    pub fn new(
        terminal: LiveTerminal,
        view: View,
        use_colour: bool,
        report: &'a mut dyn Sink,
    ) -> Self {
        Self {
            terminal,
            // The screen divides counts by the time itself.
            initial_view: View {
                rates: false,
                ..view
            },
            use_colour,
            report,
            state: None,
            held_notes: Vec::new(),
        }
    }

    fn draw(&mut self) {
        let message = self.message();
        if let Some(state) = &mut self.state
            && self.terminal.claim() == Visibility::Shown
        {
            let size = self.terminal.size();
            let screen = state.screen(size, message, self.use_colour);
            self.terminal.draw(size, &screen);
        }
    }

    /// The line above the keys: the run's status, or the command's last line, or the latest note.
    fn message(&self) -> Option<String> {
        let note = self.held_notes.last();
        let is_status = note.is_some_and(|note| note.kind == NoteKind::Status);
        if !is_status && let Some(line) = self.terminal.last_output_line() {
            return Some(format!("> {line}"));
        }

        Some(format!("# {}", note?.text.lines().next()?))
    }

    fn close(&mut self) -> Result<()> {
        self.state = None;
        self.terminal.close();

        for note in self.held_notes.drain(..) {
            if note.kind != NoteKind::Status {
                self.report.note(&note)?;
            }
        }
        Ok(())
    }
}

impl Sink for LiveView<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.report.begin(&Manifest {
            interval: None,
            ..manifest.clone()
        })?;

        self.state = Some(ViewState::new(manifest, self.initial_view));
        self.draw();
        Ok(())
    }

    fn started(&mut self) -> Result<()> {
        self.report.started()
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(state) = &mut self.state {
            state.change(change);
        }
        self.report.change(change)
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(state) = &mut self.state {
            state.observe(snapshot);
        }
        if snapshot.kind == SnapshotKind::Tick {
            self.draw();
        }
        self.report.snapshot(snapshot)
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.report.mark(mark, snapshot)
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if self.state.is_none() {
            return self.report.note(note);
        }

        self.held_notes.retain(|earlier| earlier != note);
        self.held_notes.truncate(MAX_HELD_NOTES - 1);
        self.held_notes.push(note.clone());
        self.draw();
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.close()?;
        self.report.end(outcome)
    }

    fn interactive(&mut self) -> Option<&mut dyn Interactive> {
        Some(self)
    }
}

impl Interactive for LiveView<'_> {
    fn descriptor(&self) -> RawFd {
        self.terminal.descriptor()
    }

    fn on_input(&mut self) -> Result<InputResponse> {
        let Some(state) = &mut self.state else {
            return Ok(InputResponse::Continue);
        };

        self.terminal.read_output();
        match self.terminal.claim() {
            Visibility::Shown => {}
            Visibility::Background => return Ok(InputResponse::Continue),
            Visibility::HungUp => return Ok(InputResponse::Stop),
        }

        let mut response = InputResponse::Continue;
        let mut buffer = [0; 256];
        let typed = self.terminal.read_keys(&mut buffer);
        for key in keys::split(typed) {
            if state.press(key, self.terminal.size()).is_break() {
                response = InputResponse::Stop;
            }
        }

        // The command's output is shown at the next tick, however fast it comes.
        if !typed.is_empty() || self.terminal.needs_redraw() {
            self.draw();
        }
        Ok(response)
    }
}

impl Drop for LiveView<'_> {
    /// Closes the view of a run that ends in an error.
    fn drop(&mut self) {
        let _ = self.close();
    }
}
