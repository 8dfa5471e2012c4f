//! Metrics whose formula speaks of more CPUs than the rows that were asked for.

use crate::aggregate::Level;
use crate::plan::{Plan, Target};
use crate::stream::{Metric, Note, NoteCode};
use crate::text::some_of;

pub fn doubts(plan: &Plan, level: Level) -> impl Iterator<Item = Note> {
    let on_some_cpus = matches!(plan.target, Target::Cpus(_));
    let is_whole_machine = !on_some_cpus && matches!(level, Level::All | Level::Thread);
    let may_split_sockets = on_some_cpus
        || matches!(
            level,
            Level::Cpu | Level::Core | Level::Cluster | Level::Cache(_)
        );
    let sized = plan
        .sized_by_machine
        .iter()
        .filter(|_| !is_whole_machine)
        .map(String::as_str);
    let mixed = plan
        .metrics
        .iter()
        .filter(|metric| may_split_sockets && mixes_reaches(plan, metric));
    let doubts = [
        (
            "hold only for the whole machine, whose size their formula uses",
            some_of(sized),
        ),
        (
            "hold only for whole sockets, as they set a shared PMU's count against those of CPUs",
            some_of(mixed.map(|metric| &*metric.name)),
        ),
    ];
    let named = doubts.into_iter().filter(|(_, names)| !names.is_empty());
    named.map(|(doubt, names)| {
        Note::new(
            NoteCode::MetricScope,
            format!("these metrics {doubt}: {names}"),
        )
    })
}

/// A core's own residency in an idle state is shared too, but only among its threads.
fn mixes_reaches(plan: &Plan, metric: &Metric) -> bool {
    let events = || metric.events().map(|&id| plan.event(id));
    events().any(|event| event.pmu.is_uncore() && !event.pmu.name.ends_with("_core"))
        && events().any(|event| !event.pmu.is_uncore() && event.tool().is_none())
}
