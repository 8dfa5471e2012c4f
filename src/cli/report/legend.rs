//! Tells someone at a terminal, once each, what the report's less obvious marks mean.

use crate::cli::output::Notes;
use crate::sample::Note;
use crate::tally::{ErrorBar, Figure, Frame, Value};

struct Entry {
    is_marked: fn(&Figure) -> bool,
    meaning: &'static str,
}

const ENTRIES: [Entry; 2] = [
    Entry {
        is_marked: |figure| figure.value == Value::Idle,
        meaning: "<not counted> with no other note is a true 0: what is watched did not run",
    },
    Entry {
        is_marked: |figure| figure.error == ErrorBar::Unknown,
        meaning: "±unknown: an estimate, from too few or too even turns on the counters to say how good\n\
                  count for longer or with fewer events, or use --no-multiplex",
    },
];

pub struct Legend {
    untold: Vec<Entry>,
}

impl Legend {
    pub fn new() -> Self {
        Self { untold: ENTRIES.into() }
    }

    pub fn note(&mut self, frame: &Frame, notes: &mut Notes) {
        let rows = frame.rows.iter().filter(|row| !row.hidden).map(|row| &row.figure);
        let metrics =
            frame.metrics.iter().filter(|metric| !metric.label.comment).map(|metric| &metric.figure);
        let is_shown = |entry: &mut Entry| rows.clone().chain(metrics.clone()).any(entry.is_marked);
        self.untold.extract_if(.., is_shown).for_each(|entry| notes.add(&Note::new(entry.meaning)));
    }
}
