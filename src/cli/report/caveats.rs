//! Notes on the rows that cannot be trusted, for perf's formats, which have no field to say so.

use crate::aggregate::{Frame, MetricRow};
use crate::cli::output::Notes;
use crate::stream::{Note, NoteCode};
use crate::text::some_of;

#[derive(Default)]
pub struct Caveats {
    /// By row, then by metric: whether it had a caveat in the frame before.
    flagged: Vec<bool>,
}

impl Caveats {
    /// Allocates nothing while the same rows have caveats.
    pub fn note(&mut self, frame: &Frame, notes: &mut Notes) {
        let flags = frame
            .rows
            .iter()
            .map(|row| row.figure.is_partial())
            .chain(frame.metrics.iter().map(is_suspect));
        if flags.clone().eq(self.flagged.iter().copied()) {
            return;
        }
        self.flagged.clear();
        self.flagged.extend(flags);
        let partial = frame
            .rows
            .iter()
            .filter(|row| row.figure.is_partial())
            .map(|row| &*row.name);
        let suspect = frame
            .metrics
            .iter()
            .filter(|metric| is_suspect(metric))
            .map(|metric| &*metric.label.name);
        for (caveat, names) in [
            (
                "partial, because some of their counters failed, stopped or never ran",
                some_of(partial),
            ),
            (
                "outside 0-100%, so the formula does not hold for these counts",
                some_of(suspect),
            ),
        ] {
            if !names.is_empty() {
                notes.add(&Note::new(
                    NoteCode::PartialValue,
                    format!("{caveat}: {names}"),
                ));
            }
        }
    }
}

fn is_suspect(metric: &MetricRow) -> bool {
    metric.is_out_of_range() && !metric.label.comment
}
