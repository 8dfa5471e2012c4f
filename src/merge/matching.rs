//! Decides whether recordings count the same things, so that their sums mean something.

use super::total::RecordedTotal;
use crate::diag::{Diagnostic, Result};
use crate::stream::{EventInfo, Manifest, Metric, Subject};
use crate::text::some_of;

/// Fails, with the names of both, if any of `totals` does not match the first.
pub(super) fn check(totals: &[RecordedTotal]) -> Result<()> {
    let first = &totals[0];

    for other in &totals[1..] {
        if let Some((aspect, [own, others])) = difference(&first.manifest, &other.manifest) {
            let (first, other) = (first.name(), other.name());
            let mut error = Diagnostic::new(format!(
                "{other} cannot be merged with {first}: they differ in {aspect}"
            ));

            if own != others {
                error = error.hint(format!("{first}: {own}"));
                error = error.hint(format!("{other}: {others}"));
            }
            return Err(error);
        }
    }
    Ok(())
}

/// What two runs differ in, and how each can be described in that respect.
fn difference(a: &Manifest, b: &Manifest) -> Option<(&'static str, [String; 2])> {
    let event_names = |run: &Manifest| -> Vec<String> {
        run.series
            .iter()
            .map(|series| series.name.clone())
            .collect()
    };
    let pmus = |run: &Manifest| some_of(run.events.iter().map(|event| &*event.pmu));
    let metric_names = |run: &Manifest| {
        let metrics = run.metrics.iter().filter(|metric| !metric.comment);
        some_of(metrics.map(|metric| &*metric.name))
    };

    if target(a) != target(b) {
        return Some((
            "what they watched",
            [a, b].map(|run| target(run).to_owned()),
        ));
    }
    if event_names(a) != event_names(b) {
        return Some((
            "their events",
            [a, b].map(|run| event_names(run).join(", ")),
        ));
    }
    if a.series != b.series
        || a.root_ports != b.root_ports
        || !all_pairs(&a.events, &b.events, is_same_event)
    {
        return Some(("the PMUs or units of their events", [a, b].map(pmus)));
    }
    if !all_pairs(&a.metrics, &b.metrics, is_same_metric) {
        return Some((
            "their metrics, or the constants in those",
            [a, b].map(metric_names),
        ));
    }
    None
}

/// The kind of target that `run` counted.
///
/// Only the kind must match: ranks may run different commands, with other process ids and CPUs.
fn target(run: &Manifest) -> &'static str {
    match run.subject {
        _ if run.for_each_cgroup => "cgroups",
        Subject::System | Subject::Cpus(_) => "whole CPUs",
        Subject::Command(_) | Subject::Processes(_) | Subject::Threads(_) => "tasks",
    }
}

fn is_same_event(a: &EventInfo, b: &EventInfo) -> bool {
    (&a.pmu, a.gauge, a.per_package) == (&b.pmu, b.gauge, b.per_package)
}

fn is_same_metric(a: &Metric, b: &Metric) -> bool {
    (&a.name, &a.formula, &a.inputs, a.scale) == (&b.name, &b.formula, &b.inputs, b.scale)
        && a.scope.is_some() == b.scope.is_some()
}

fn all_pairs<T>(a: &[T], b: &[T], are_same: fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| are_same(a, b))
}
