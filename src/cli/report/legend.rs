//! Tells someone at a terminal, once each, what the report's less obvious marks mean.

use crate::aggregate::{ErrorBar, Frame, Measurement, Value};
use crate::cli::output::Notes;
use crate::stream::{Note, NoteCode};

struct Entry {
    applies: fn(&Frame) -> bool,
    meaning: &'static str,
}

const ENTRIES: [Entry; 3] = [
    Entry {
        applies: |frame| shows(frame, Value::Idle) && !shows(frame, Value::NotCounted),
        meaning: "the <not counted> just above is a true 0: what is watched did not run",
    },
    Entry {
        applies: |frame| shows(frame, Value::NotCounted),
        meaning: "the <not counted> just above may hide a count: there was no turn on a counter, or counting was off\n\
                  --format csv tells that from a target that did not run",
    },
    Entry {
        applies: |frame| {
            let metrics = frame.metrics.iter().filter(|metric| !metric.label.comment);
            let mut figures = rows(frame).chain(metrics.map(|metric| &metric.figure));
            figures.any(|figure| figure.error == ErrorBar::Unknown)
        },
        meaning: "±unknown: an estimate, from too few or too even turns on the counters to say how good\n\
                  count for longer or with fewer events, or use --no-multiplex",
    },
];

fn rows(frame: &Frame) -> impl Iterator<Item = &Measurement> {
    frame
        .rows
        .iter()
        .filter(|row| !row.hidden)
        .map(|row| &row.figure)
}

fn shows(frame: &Frame, value: Value) -> bool {
    rows(frame).any(|figure| figure.value == value)
}

pub struct Legend {
    untold: Vec<Entry>,
}

impl Legend {
    pub fn new() -> Self {
        Self {
            untold: ENTRIES.into(),
        }
    }

    pub fn note(&mut self, frame: &Frame, notes: &mut Notes) {
        let due = self.untold.extract_if(.., |entry| (entry.applies)(frame));
        due.for_each(|entry| notes.add(&Note::new(NoteCode::Legend, entry.meaning)));
    }
}
