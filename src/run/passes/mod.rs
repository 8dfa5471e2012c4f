//! Runs the passes of `--no-multiplex`, and reports them as the stream of a single run.

mod join;
mod recorder;

use recorder::{PassResult, PassSink};

use crate::diag::Result;
use crate::plan::{Passes, Plan};
use crate::stream::{GapCause, Note, NoteCode, Outcome, Sink, Snapshot, Status};

/// Passes disagree if one takes this many percent more instructions than another.
const MAX_DISAGREEMENT_PERCENT: f64 = 2.0;

/// Calls `count_pass` for each pass, and sends the joined result to `sink`.
///
/// Whatever was counted is reported, also if a later pass fails.
pub fn in_passes(
    passes: &Passes,
    sink: &mut dyn Sink,
    mut count_pass: impl FnMut(&Plan, &mut dyn Sink) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut results: Vec<PassResult> = Vec::new();
    let mut overall = Ok(Outcome::default());

    for pass in &passes.list {
        let mut pass_sink = PassSink::new(sink);
        let outcome = count_pass(&passes.plan_of(pass), &mut pass_sink);
        results.extend(pass_sink.into_result());

        if outcome.as_ref().map_or(true, was_cut_short) {
            overall = outcome;
            break;
        }
        // The first failure decides the status.
        if matches!(&overall, Ok(earlier) if earlier.status() == Status::SUCCESS) {
            overall = outcome;
        }
    }

    mark_broken_passes(&mut results);
    if let Some(first) = results.first() {
        let (manifest, readings) = join::join(passes, &results);
        sink.begin(&manifest)?;
        sink.snapshot(&Snapshot {
            readings,
            ..first.last_tick
        })?;
        for text in doubts(passes, &results) {
            sink.note(&Note::new(NoteCode::PassesDiffer, text))?;
        }
        sink.end(&joined_outcome(
            first.outcome,
            &results,
            overall.as_ref().ok(),
        ))?;
    }
    overall
}

/// Whether a signal ended a pass. That of `--timeout` does not count, as every pass gets it.
fn was_cut_short(outcome: &Outcome) -> bool {
    let was_killed = matches!(outcome.status(), Status::Signal(_)) && !outcome.timed_out;
    outcome.interrupt.is_some() || was_killed
}

/// Marks the counts of each pass that did not do the work of the others.
fn mark_broken_passes(results: &mut [PassResult]) {
    let succeeded = |result: &PassResult| {
        result.outcome.status() == Status::SUCCESS && !result.outcome.timed_out
    };
    let has_any_succeeded = results.iter().any(succeeded);

    for result in results {
        if was_cut_short(&result.outcome) || (has_any_succeeded && !succeeded(result)) {
            for (_, reading) in &mut result.slots {
                reading.add_gap(GapCause::CutOff);
            }
        }
    }
}

/// The outcome of the run: the times of its `first` pass, and the ending of its worst.
///
/// `overall` is that worst pass, or `None` if a pass could not be made.
fn joined_outcome(first: Outcome, results: &[PassResult], overall: Option<&Outcome>) -> Outcome {
    let mut joined = first;
    for PassResult { outcome, .. } in results {
        joined.stopped |= outcome.stopped;
        joined.timed_out |= outcome.timed_out;
    }

    if let Some(overall) = overall {
        joined.interrupt = overall.interrupt;
        if let (Some(joined), Some(worst)) = (&mut joined.exit, overall.exit) {
            joined.status = worst.status;
        }
    }
    joined
}

/// The reasons why the counts of the passes may not belong together.
fn doubts(passes: &Passes, results: &[PassResult]) -> Vec<String> {
    let mut doubts = Vec::new();

    let (made, planned) = (results.len(), passes.list.len());
    if made < planned {
        doubts.push(format!(
            "only {made} of {planned} passes were made; the events of the others are not counted"
        ));
    }

    let outcomes = || (1..).zip(results.iter().map(|result| &result.outcome));
    if planned > 1
        && let Some((number, _)) = outcomes().find(|(_, outcome)| was_cut_short(outcome))
    {
        doubts.push(format!(
            "pass {number} was cut short, and its counts with it"
        ));
    }

    doubts.extend(disagreement(passes, results));

    let first = results[0].outcome.status().code();
    let mut statuses = outcomes().map(|(number, outcome)| (number, outcome.status().code()));
    if let Some((number, other)) = statuses.find(|&(_, status)| status != first) {
        doubts.push(format!(
            "the command's status was {first} in pass 1 and {other} in pass {number}"
        ));
    }

    let mut slots = results.iter().flat_map(|result| &result.slots);
    if slots.any(|(_, reading)| reading.running < reading.enabled) {
        doubts.push(
            "some events had to wait for a counter even so: something else is holding counters"
                .to_owned(),
        );
    }
    doubts
}

/// Says so if the passes did different amounts of work, as told by their reference events.
fn disagreement(passes: &Passes, results: &[PassResult]) -> Option<String> {
    let instructions: Vec<u64> = results
        .iter()
        .zip(&passes.list)
        .filter_map(|(result, pass)| result.exact_count(&pass.reference_events))
        .collect();
    let fewest = *instructions.iter().min()?;
    let most = *instructions.iter().max()?;

    let percent = 100.0 * (most - fewest) as f64 / fewest as f64;
    (percent > MAX_DISAGREEMENT_PERCENT).then(|| {
        format!(
            "the passes disagree by {percent:.1}%: they took from {fewest} to {most} instructions\n\
             counts from different passes are no more comparable than that; \
             --warmup or --pre may even them out"
        )
    })
}
