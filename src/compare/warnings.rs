//! What the reader of a comparison should know before trusting it: one note for each cause.

use super::run_set::{RunSet, RunSummary};
use super::{ComparedMeasure, MIN_RUNS};
use crate::stream::{Note, NoteCode};
use crate::text::some_of;

/// The notes on these `measures` of these runs.
pub(super) fn about(run_sets: &[RunSet], measures: &[ComparedMeasure]) -> Vec<Note> {
    let mut notes = Vec::new();
    if run_sets.iter().any(|set| set.runs() < MIN_RUNS) {
        let text = format!("an interval and a verdict need {MIN_RUNS} runs of each command (-r)");
        notes.push(Note::new(NoteCode::Comparison, text));
    }

    let mut warn = |text: &str, applies: &dyn Fn(&ComparedMeasure) -> bool| {
        let affected = measures.iter().filter(|row| applies(row));
        let names = some_of(affected.map(|row| &*row.measure.name));
        if !names.is_empty() {
            notes.push(Note::new(NoteCode::Comparison, format!("{text}: {names}")));
        }
    };
    let has_no_value = |summary: &RunSummary| summary.mean().is_none();

    // The run's own note names what is not supported, and says why.
    warn("left out, because no run has a value", &|row| {
        row.summaries().all(has_no_value) && !row.baseline.is_unsupported
    });
    warn("compared over only the runs that have a value", &|row| {
        let mut sides = row.summaries().zip(run_sets);
        sides.any(|(summary, set)| (1..set.runs()).contains(&summary.runs()))
    });
    warn("not judged, because one side has no value", &|row| {
        row.summaries().any(has_no_value) && !row.summaries().all(has_no_value)
    });
    warn("not judged, because some events were missed", &|row| {
        row.summaries().any(|summary| summary.is_partial)
    });
    warn(
        "multiplexed, so estimated; fewer events at a time give exact counts",
        &|row| {
            let mut summaries = row.summaries();
            summaries.any(|summary| summary.runs() > 0 && summary.coverage < 100.0)
        },
    );
    warn(
        "outliers widen these intervals; more runs or a quieter machine would help",
        &|row| {
            let mut contrasts = row.contrasts.iter();
            contrasts.any(|contrast| contrast.estimate.is_some())
                && row.summaries().any(|summary| summary.is_disturbed)
        },
    );
    notes
}
