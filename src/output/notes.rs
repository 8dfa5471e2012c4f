//! Prints notes on standard error.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use super::destination::write_all;
use crate::format::Text;
use crate::stream::{Note, NoteKind};

/// After this many different notes, repeats are no longer recognised. It keeps memory flat.
const MAX_REMEMBERED: usize = 1000;

/// Prints each note once, with a `#` that makes parsers skip it.
pub struct NotePrinter {
    quiet: bool,
    seen: HashSet<String>,
    /// The notes that wait for [`Self::flush`].
    pending: Text,
}

impl NotePrinter {
    /// A printer, which prints nothing if it is `quiet`.
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            seen: HashSet::new(),
            pending: Text::default(),
        }
    }

    /// Prints `note` at once or, if it follows the report, at the next [`Self::flush`].
    pub fn add(&mut self, note: &Note) {
        if self.quiet || (note.kind == NoteKind::Status && !io::stderr().is_terminal()) {
            return;
        }

        let mut text = Text::default();
        if note.kind == NoteKind::Switch {
            // These are perf's own lines, which scripts wait for.
            text.name(&note.text).push("\n");
        } else if !self.is_new(note) {
            return;
        } else if note.follows_report() {
            write_comment(note, &mut self.pending);
        } else {
            write_comment(note, &mut text);
        }
        emit(&mut text);
    }

    /// Prints the notes that were held back.
    pub fn flush(&mut self) {
        emit(&mut self.pending);
    }

    fn is_new(&mut self, note: &Note) -> bool {
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(note.text.clone())
    }
}

impl Drop for NotePrinter {
    fn drop(&mut self) {
        self.flush();
    }
}

fn write_comment(note: &Note, out: &mut Text) {
    for (index, line) in note.text.lines().enumerate() {
        out.push(if index == 0 { "# " } else { "#   " });
        out.name(line.trim_start()).push("\n");
    }
}

fn emit(text: &mut Text) {
    // A note that cannot be written has nowhere else to go.
    let _ = write_all(rustix::stdio::stderr(), text.bytes());
    text.clear();
}
