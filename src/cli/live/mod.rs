//! `--live`: a consumer that shows each interval on a full screen. The report behind it gets the
//! same stream as if there were no intervals, and so prints the total once the screen is given back.

mod board;
mod chatter;
mod console;
mod keys;

use std::os::fd::RawFd;

use board::Board;
use console::{Console, Presence};
use keys::Action;

use super::environment::Environment;
use crate::aggregate::View;
use crate::diag::Result;
use crate::format::Text;
use crate::format::live::Size;
use crate::stream::{
    Change, InputResponse, Interactive, Manifest, Mark, Note, NoteKind, Outcome, Sink, Snapshot,
    SnapshotKind,
};

const NOTES_KEPT: usize = 1000;

/// The terminal, before there is anything to show on it.
pub struct Stage {
    console: Console,
    colour: bool,
}

impl Stage {
    /// The streams that keep the command off the terminal.
    pub fn streams(&self) -> [Option<RawFd>; 3] {
        self.console.chatter.streams()
    }

    pub fn open(environment: &Environment) -> Result<Self> {
        let console = Console::open(environment.is_dumb_terminal)?;
        Ok(Self {
            console,
            colour: environment.colour_allowed,
        })
    }

    pub fn before(self, report: &mut dyn Sink, view: View) -> Live<'_> {
        let Self { console, colour } = self;
        Live {
            console,
            colour,
            view,
            report,
            board: None,
            notes: Vec::new(),
            drawn: None,
            text: Text::default(),
        }
    }
}

pub struct Live<'a> {
    console: Console,
    colour: bool,
    view: View,
    report: &'a mut dyn Sink,
    /// From the run's beginning to its end.
    board: Option<Board>,
    /// They wait for the ordinary screen.
    notes: Vec<Note>,
    /// The size of the picture on the screen.
    drawn: Option<Size>,
    text: Text,
}

impl Live<'_> {
    fn draw(&mut self) {
        let Some(board) = &mut self.board else { return };
        self.drawn = (self.console.claim() == Presence::Shown).then(|| self.console.size());
        let Some(size) = self.drawn else { return };
        let note = self
            .notes
            .last()
            .and_then(|note| Some((note.kind, format!("# {}", note.text.lines().next()?))));
        let message = match (note, self.console.chatter.last_line()) {
            (
                None | Some((NoteKind::Warning | NoteKind::Advice | NoteKind::Switch, _)),
                Some(output),
            ) => {
                format!("> {output}")
            }
            (note, _) => note.map(|(_, text)| text).unwrap_or_default(),
        };
        self.text.clear();
        board.draw(size, &message, &mut self.text);
        let _ = self.console.terminal.draw(self.text.bytes());
    }

    fn leave(&mut self) -> Result<()> {
        self.board = None;
        self.console.close();
        let mut lasting = self
            .notes
            .drain(..)
            .filter(|note| note.kind != NoteKind::Status);
        lasting.try_for_each(|note| self.report.note(&note))
    }
}

impl Sink for Live<'_> {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.report.begin(&Manifest {
            interval: None,
            ..manifest.clone()
        })?;
        self.board = Some(Board::new(manifest, self.view, self.colour));
        self.draw();
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(board) = &mut self.board {
            board.change(change);
        }
        self.report.change(change)
    }

    fn started(&mut self) -> Result<()> {
        self.report.started()
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.board
            .iter_mut()
            .for_each(|board| board.observe(snapshot));
        if snapshot.kind == SnapshotKind::Tick {
            self.draw();
        }
        self.report.snapshot(snapshot)
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.report.mark(mark, snapshot)
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        if self.board.is_none() {
            return self.report.note(note);
        }
        self.notes.retain(|earlier| earlier != note);
        self.notes.truncate(NOTES_KEPT - 1);
        self.notes.push(note.clone());
        self.draw();
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.leave()?;
        self.report.end(outcome)
    }

    fn interactive(&mut self) -> Option<&mut dyn Interactive> {
        Some(self)
    }
}

impl Interactive for Live<'_> {
    fn descriptor(&self) -> RawFd {
        self.console.descriptor()
    }

    fn on_input(&mut self) -> Result<InputResponse> {
        self.console.chatter.listen();
        match self.console.claim() {
            Presence::Shown => {}
            Presence::Hidden => return Ok(InputResponse::Continue),
            Presence::Gone => return Ok(InputResponse::Stop),
        }
        let size = self.console.size();
        let actions = Vec::from_iter(keys::actions(
            self.console.terminal.read_keys(&mut [0; 256]),
        ));
        if let Some(board) = &mut self.board {
            actions.iter().for_each(|&action| board.act(action, size));
        }
        // The command's output waits for the next tick, however fast it comes.
        if std::mem::take(&mut self.console.is_blank)
            || !actions.is_empty()
            || self.drawn != Some(size)
        {
            self.draw();
        }
        Ok(if actions.contains(&Action::Quit) {
            InputResponse::Stop
        } else {
            InputResponse::Continue
        })
    }
}

/// For a run that ends in an error.
impl Drop for Live<'_> {
    fn drop(&mut self) {
        let _ = self.leave();
    }
}
