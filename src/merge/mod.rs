//! Merges the recordings of a parallel job, such as one for each MPI rank.
//!
//! The result is again a stream: that of one run with the slots of all recordings. So every view
//! and format works on it, and metrics come from the sums.

mod hosts;
mod matching;
mod sum;
mod total;

use std::collections::HashMap;

pub use sum::sum_of;
pub use total::{RecordedTotal, TotalCollector};

use crate::diag::{Diagnostic, Result};
use crate::stream::{Level, Note, NoteCode, NoteKind, Status};
use crate::text::some_of;

/// The totals of several recordings that count the same, in the order in which they were named.
pub struct Merge {
    totals: Vec<RecordedTotal>,
    notes: Vec<Note>,
}

impl Merge {
    /// Refuses recordings that do not match, and leaves each count of a host in only one of them.
    ///
    /// `totals` is not empty.
    pub fn new(mut totals: Vec<RecordedTotal>) -> Result<Self> {
        matching::check(&totals)?;

        let mut notes = notes_on(&totals);
        notes.extend(hosts::drop_repeated_slots(&mut totals));

        if totals.len() > 1 {
            let slowest = sum::slowest_of(&Vec::from_iter(&totals));
            let host = slowest.host().map(|host| format!(", on {host}"));
            let text = format!(
                "the slowest is {}{}",
                slowest.name(),
                host.unwrap_or_default()
            );
            notes.push(Note::new(NoteCode::Merged, text));
        }
        Ok(Self { totals, notes })
    }

    /// Each recording's total.
    pub fn totals(&self) -> &[RecordedTotal] {
        &self.totals
    }

    /// What the recordings' own notes say, and what there is to say of the merge.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Fails if rows of `level` would mix the CPUs or tasks of different hosts.
    pub fn check_level(&self, level: Level) -> Result<()> {
        let first = &self.totals[0];
        let other = self
            .totals
            .iter()
            .find(|total| total.host() != first.host());

        match other {
            Some(other) if !matches!(level, Level::All | Level::Recording) => {
                let (first, other) = (first.name(), other.name());
                Err(Diagnostic::usage(format!(
                    "{first} and {other} are of different hosts, whose CPUs and tasks cannot share rows"
                ))
                .hint("merge the recordings of one host, or use --per-recording"))
            }
            _ => Ok(()),
        }
    }
}

fn notes_on(totals: &[RecordedTotal]) -> Vec<Note> {
    let mut notes = Vec::new();

    for total in totals {
        for note in &total.notes {
            let mut note = note.clone();
            if note.kind != NoteKind::Advice && note.code != NoteCode::RecordingCutOff {
                note.text = format!("{}: {}", total.name(), note.text);
            }
            notes.push(note);
        }
    }

    let names_where = |holds: fn(&RecordedTotal) -> bool| {
        some_of(
            totals
                .iter()
                .filter(|total| holds(total))
                .map(RecordedTotal::name),
        )
    };
    let failed = names_where(|total| {
        total.outcome.status() != Status::SUCCESS || total.outcome.interrupt.is_some()
    });
    if !failed.is_empty() {
        let text = format!("the run failed or was interrupted in {failed}");
        notes.push(Note::new(NoteCode::RunFailed, text));
    }

    let mut starts = HashMap::new();
    for total in totals.iter().filter(|total| total.host().is_some()) {
        let run = (total.host(), total.manifest.started, total.outcome.elapsed);
        if let Some(first) = starts.insert(run, total.name()) {
            let text = format!(
                "{} is a copy of {first}, so that run is added twice",
                total.name()
            );
            notes.push(Note::new(NoteCode::MaybeCountedTwice, text));
        }
    }

    let divided = names_where(|total| total.was_divided);
    if !divided.is_empty() {
        let text = format!("only totals are merged, and not the intervals or regions of {divided}");
        notes.push(Note::new(NoteCode::Merged, text));
    }
    notes
}
