//! What a measure's name says: which event it is, and whether less of it is plainly better.

use crate::tally::{Measure, MeasureKind};

const COSTS: &str = "task-clock cpu-clock duration_time user_time system_time cycles cpu-cycles ref-cycles \
    instructions page-faults faults minor-faults major-faults context-switches cs cpu-migrations migrations";

/// `cycles` for `cycles:u` and `cpu_core/cycles/u`.
pub(super) fn bare(name: &str) -> &str {
    let is_modifiers = |letters: &str| letters.chars().all(|letter| "ukhpPGHISDWe".contains(letter));
    match (name.split('/').nth(1), name.rsplit_once(':')) {
        (Some(event), _) => event,
        (_, Some((event, letters))) if is_modifiers(letters) => event,
        _ => name,
    }
}

/// Metrics never are: a slower program can have a higher IPC, or a lower miss rate.
pub(super) fn is_cost(measure: &Measure) -> bool {
    let name = bare(&measure.name).to_lowercase();
    match measure.kind {
        MeasureKind::Run => true,
        MeasureKind::Event => {
            COSTS.split_whitespace().any(|cost| cost == name)
                || name.ends_with("-misses")
                || name.starts_with("stalled-cycles-")
                || measure.unit == "Joules"
        }
        MeasureKind::Gauge | MeasureKind::Metric => false,
    }
}
