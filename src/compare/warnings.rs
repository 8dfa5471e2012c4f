//! What the reader of a comparison should know before trusting it: one note for each cause.

use super::contender::{Contender, letter};
use super::run_set::{RunSet, RunSummary};
use super::{ComparedMeasure, MIN_RUNS};
use crate::stream::{Note, NoteCode, Provenance};
use crate::text::some_of;

/// The notes on these `measures` of these runs.
pub(super) fn about(run_sets: &[RunSet], measures: &[ComparedMeasure]) -> Vec<Note> {
    let mut notes = Vec::new();
    for (index, set) in run_sets.iter().enumerate() {
        let mut texts = differences(&run_sets[0].contender, &set.contender, &letter(index));
        texts.extend(ignored_failures(set, &letter(index)));
        notes.extend(
            texts
                .iter()
                .map(|text| Note::new(NoteCode::Comparison, text)),
        );
    }

    if run_sets.len() > 1 && run_sets.iter().any(|set| set.runs() < MIN_RUNS) {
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
            !row.is_metric_input
                && contrasts.any(|contrast| contrast.estimate.is_some())
                && row.summaries().any(|summary| summary.is_disturbed)
        },
    );
    notes
}

/// What sets a recording apart from the other side, besides the change that is to be measured.
fn differences(baseline: &Contender, other: &Contender, label: &str) -> Vec<String> {
    let mut texts = Vec::new();
    if !baseline.is_recording {
        return texts;
    }

    if baseline.subject.is_some() && other.subject.is_some() && baseline.subject != other.subject {
        texts.push(format!(
            "the command or target differs between A and {label}"
        ));
    }

    let (Some(from), Some(to)) = (&baseline.provenance, &other.provenance) else {
        return texts;
    };
    let differs = |field: fn(&Provenance) -> &str| {
        let (from, to) = (field(from), field(to));
        (from != to && !from.is_empty() && !to.is_empty()).then(|| format!("{from} against {to}"))
    };

    let mut machine = Vec::new();
    let cpu = differs(Provenance::cpu).or_else(|| differs(|origin| &origin.cpuid));
    machine.extend(cpu.map(|both| format!("CPU {both}")));
    machine.extend(differs(|origin| &origin.kernel_release).map(|both| format!("kernel {both}")));
    machine.extend(differs(|origin| &origin.host).map(|_| "another host".to_owned()));
    if !machine.is_empty() {
        texts.push(format!(
            "the machine differs between A and {label}, which may explain a change: {}",
            machine.join("; ")
        ));
    }

    if let Some(both) = differs(|origin| &origin.tables) {
        texts.push(format!(
            "the event tables differ between A and {label}: {both}"
        ));
    }
    texts
}

fn ignored_failures(set: &RunSet, label: &str) -> Option<String> {
    let failures = &set.ignored_failures;
    let codes: Vec<String> = failures
        .iter()
        .map(|status| status.code().to_string())
        .collect();

    (!failures.is_empty()).then(|| {
        format!(
            "{} of the {} runs of {label} failed with status {}, and are counted like the others",
            failures.len(),
            set.runs(),
            some_of(codes.iter().map(String::as_str))
        )
    })
}
