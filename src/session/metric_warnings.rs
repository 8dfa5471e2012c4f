//! Warns of metrics whose formula is about more CPUs than a row covers.

use crate::plan::{Plan, Target};
use crate::stream::{Level, Metric, Note, NoteCode};
use crate::text::some_of;

/// The warnings for the metrics of `plan`, if its rows are grouped at `level`.
pub(super) fn for_level(plan: &Plan, level: Level) -> Vec<Note> {
    let on_some_cpus = matches!(plan.target, Target::Cpus(_));
    let mut notes = Vec::new();
    let mut warn = |reason: &str, names: String| {
        if !names.is_empty() {
            let text = format!("these metrics {reason}: {names}");
            notes.push(Note::new(NoteCode::MetricScope, text));
        }
    };

    if on_some_cpus || !matches!(level, Level::All | Level::Thread) {
        warn(
            "hold only for the whole machine, whose size their formula uses",
            some_of(plan.sized_by_machine.iter().map(String::as_str)),
        );
    }

    let splits_sockets = matches!(
        level,
        Level::Cpu | Level::Core | Level::Cluster | Level::Cache(_)
    );
    if on_some_cpus || splits_sockets {
        let mixed = plan
            .metrics
            .iter()
            .filter(|metric| mixes_uncore_and_cpus(plan, metric));
        warn(
            "hold only for whole sockets, because they combine a socket's uncore counts with its CPUs' counts",
            some_of(mixed.map(|metric| &*metric.name)),
        );
    }
    notes
}

/// `cstate_core` does not count as uncore here: only the threads of one core share it.
fn mixes_uncore_and_cpus(plan: &Plan, metric: &Metric) -> bool {
    let events = || metric.events().map(|&id| plan.event(id));

    events().any(|event| event.pmu.is_uncore() && !event.pmu.name.ends_with("_core"))
        && events().any(|event| !event.pmu.is_uncore() && event.tool().is_none())
}
