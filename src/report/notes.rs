//! Decides where a report's notes go, so that none of them breaks a script that reads the report.
//!
//! Notes are comments on standard error. Scripts often read the report from there too, and search
//! it for an event's name. So where the two share a stream that is no terminal, advice is left out
//! and warnings do not repeat the names. JSON lines carry their notes inside a record.

use std::io::{IsTerminal, stderr};

use serde::Serialize;

use crate::format::Text;
use crate::output::{NotePrinter, SeenNotes};
use crate::spec::event_name;
use crate::stream::{Manifest, Note, NoteCode, NoteKind};

/// Stands for a name that a warning does not repeat.
const NAME_LEFT_OUT: &str = "<name>";
/// A shorter name, such as `cs`, is left out only as a whole word, since many words contain it.
const MIN_SUBSTRING_LENGTH: usize = 4;

/// Routes the notes of one report.
pub(super) struct ReportNotes {
    printer: NotePrinter,
    seen: SeenNotes,
    /// The report is written to the same place as standard error.
    shares_stderr: bool,
    is_json_lines: bool,
    /// The names of the rows.
    names: Vec<String>,
    /// The notes that wait for the next frame.
    pending: Vec<Note>,
}

/// A note as JSON lines have it.
#[derive(Serialize)]
struct NoteJson<'a> {
    code: NoteCode,
    kind: &'static str,
    text: &'a str,
}

impl ReportNotes {
    /// Routes notes for a report that does or does not share a stream with standard error.
    pub fn new(quiet: bool, shares_stderr: bool, is_json_lines: bool) -> Self {
        Self {
            printer: NotePrinter::new(quiet),
            seen: SeenNotes::default(),
            shares_stderr,
            is_json_lines,
            names: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Learns the names that a script may search the report for.
    pub fn begin_run(&mut self, manifest: &Manifest) {
        if self.shares_stderr && self.names.is_empty() {
            let events = manifest.series.iter().map(|series| &series.name);
            let metrics = manifest.metrics.iter().filter(|metric| !metric.comment);
            self.names = events
                .chain(metrics.map(|metric| &metric.name))
                .cloned()
                .collect();
        }
    }

    /// From here on, a note is not repeated just because its figures are those of another run.
    pub fn end_run(&mut self) {
        self.seen.end_run();
    }

    /// Prints `note`, keeps it for the next frame, or leaves it out.
    pub fn add(&mut self, note: &Note) {
        // The plan was asked for, and perf prints the switches too.
        if !note.is_lasting() || note.code == NoteCode::Plan {
            return self.printer.add(note);
        }
        if !self.seen.insert(note) || (note.kind == NoteKind::Advice && self.is_read_by_script()) {
            return;
        }

        if note.follows_report() || (self.is_json_lines && self.shares_stderr) {
            self.pending.push(note.clone());
            return;
        }
        self.print(note);
        if self.is_json_lines {
            self.pending.push(note.clone());
        }
    }

    /// In JSON lines, moves the waiting notes into the first record of `frame`, under `notes`.
    pub fn add_to_record(&mut self, frame: &mut Text) {
        if !self.is_json_lines || self.pending.is_empty() {
            return;
        }
        let records = frame.as_str().to_owned();
        let Some((first, rest)) = records.split_once("}\n") else {
            return;
        };

        let notes: Vec<_> = self.pending.iter().map(NoteJson::new).collect();
        frame.clear();
        frame.push(first).push(",\"notes\":").json(&notes);
        frame.push("}\n").push(rest);

        if self.shares_stderr {
            self.pending.clear();
        }
    }

    /// Prints the notes that are waiting.
    pub fn flush(&mut self) {
        for note in std::mem::take(&mut self.pending) {
            self.print(&note);
        }
        self.printer.flush();
    }

    fn is_read_by_script(&self) -> bool {
        self.shares_stderr && !stderr().is_terminal()
    }

    fn print(&mut self, note: &Note) {
        let mut note = note.clone();

        if self.is_json_lines {
            let code = serde_json::to_value(note.code).unwrap_or_default();
            note.text = format!("[{}] {}", code.as_str().unwrap_or_default(), note.text);
        } else if self.is_read_by_script() {
            note.text = without_names(&note.text, &self.names);
        }
        self.printer.add(&note);
    }
}

impl<'a> NoteJson<'a> {
    fn new(note: &'a Note) -> Self {
        let is_advice = note.kind == NoteKind::Advice;

        Self {
            code: note.code,
            kind: if is_advice { "advice" } else { "warning" },
            text: &note.text,
        }
    }
}

/// `text` with a placeholder for each word that a search for one of `names` would find.
fn without_names(text: &str, names: &[String]) -> String {
    let bare_names: Vec<_> = names.iter().map(|name| event_name(name)).collect();
    let has_name = |word: &str| {
        let is_whole = |name: &str| word.split([':', '/']).any(|part| part == name);
        names.iter().any(|name| name == word)
            || bare_names.iter().any(|&name| {
                is_whole(name) || (name.len() >= MIN_SUBSTRING_LENGTH && word.contains(name))
            })
    };

    let mut result = String::new();
    for piece in text.split_inclusive(char::is_whitespace) {
        let word = piece.trim_matches(|c: char| c.is_whitespace() || ",;:.`'()".contains(c));
        if !word.is_empty() && has_name(word) {
            result += &piece.replacen(word, NAME_LEFT_OUT, 1);
        } else {
            result += piece;
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_name_is_left_out_and_other_words_stay() {
        let names = ["cs:u", "cpu_core/cycles/", "sched:sched_switch"].map(String::from);
        let text = "metrics of `cs`, cs:u and cpu_atom/cycles/u:\nsched:sched_switch stopped";

        assert_eq!(
            without_names(text, &names),
            "metrics of `<name>`, <name> and <name>:\n<name> stopped"
        );
    }
}
