//! Prints notes on standard error, each of them once.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use super::write::write_all;
use crate::format::Text;
use crate::stream::{Note, NoteKind};

/// After this many different notes, repeats are no longer recognised. It keeps memory flat.
const MAX_REMEMBERED: usize = 1000;

/// Recognises the notes that have been given before.
#[derive(Default)]
pub struct SeenNotes {
    of_this_run: HashSet<String>,
    /// Without their figures, which differ from run to run.
    of_earlier_runs: HashSet<String>,
}

impl SeenNotes {
    /// Remembers `note`, and says whether it is new.
    pub fn insert(&mut self, note: &Note) -> bool {
        if self.of_this_run.len() + self.of_earlier_runs.len() >= MAX_REMEMBERED {
            *self = Self::default();
        }

        !self.of_earlier_runs.contains(&without_figures(&note.text))
            && self.of_this_run.insert(note.text.clone())
    }

    /// From here on, a note that differs from an earlier one only in its figures is not new.
    pub fn end_run(&mut self) {
        for text in self.of_this_run.drain() {
            self.of_earlier_runs.insert(without_figures(&text));
        }
    }
}

/// `text` without its words that begin with a digit. Digits within a name stay.
fn without_figures(text: &str) -> String {
    let is_figure = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());

    text.split_inclusive([' ', '('])
        .filter(|word| !is_figure(word))
        .collect()
}

/// Prints each note once, with a `#` that makes parsers skip it.
pub struct NotePrinter {
    quiet: bool,
    seen: SeenNotes,
    /// The notes that wait for [`Self::flush`].
    pending: Text,
}

impl NotePrinter {
    /// A printer, which prints nothing if it is `quiet`.
    pub fn new(quiet: bool) -> Self {
        Self {
            quiet,
            seen: SeenNotes::default(),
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
        } else if !self.seen.insert(note) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stream::NoteCode;

    #[test]
    fn a_note_with_other_figures_is_new_only_within_its_run() {
        let note = |text| Note::new(NoteCode::PassesDiffer, text);
        let mut seen = SeenNotes::default();

        assert!(seen.insert(&note("r1 lost 2.5 ms")));
        assert!(seen.insert(&note("r1 lost 7 ms")));
        assert!(!seen.insert(&note("r1 lost 7 ms")));

        seen.end_run();
        assert!(!seen.insert(&note("r1 lost 10.1 ms")));
        assert!(seen.insert(&note("r2 lost 7 ms")));
    }
}
