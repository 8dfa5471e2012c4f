//! Notes on the rows that cannot be trusted, for perf's formats, which have no field to say so.

use super::notes::ReportNotes;
use crate::aggregate::{Frame, MetricRow};
use crate::stream::{Note, NoteCode};
use crate::text::some_of;

/// Remembers which rows were marked, so that a note is made only when that changes.
#[derive(Default)]
pub(super) struct Caveats {
    /// For each row and then each metric: whether it was marked in the frame before.
    marked: Vec<bool>,
}

impl Caveats {
    /// Adds the notes for `frame`. It allocates nothing while the same rows are marked.
    pub fn add_notes(&mut self, frame: &Frame, notes: &mut ReportNotes) {
        let rows = frame.rows.iter().map(|row| row.measurement.is_partial());
        let marked = rows.chain(frame.metrics.iter().map(is_out_of_range));
        if marked.clone().eq(self.marked.iter().copied()) {
            return;
        }
        self.marked.clear();
        self.marked.extend(marked);

        let partial = frame.rows.iter().filter(|row| row.measurement.is_partial());
        let names = some_of(partial.map(|row| &*row.name));
        if !names.is_empty() {
            let text = format!("partial, because some events were missed: {names}");
            notes.add(&Note::new(NoteCode::PartialValue, text));
        }

        let out_of_range = frame.metrics.iter().filter(|row| is_out_of_range(row));
        let names = some_of(out_of_range.map(|metric| &*metric.label.name));
        if !names.is_empty() {
            let text =
                format!("outside 0-100%, so the formula does not hold for these counts: {names}");
            notes.add(&Note::new(NoteCode::OutOfRange, text));
        }
    }
}

/// Only metrics that were asked for are worth a note.
fn is_out_of_range(metric: &MetricRow) -> bool {
    metric.is_out_of_range() && !metric.label.comment
}
