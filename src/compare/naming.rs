//! What a measure's name says: which event it is, and whether less of it is plainly better.

use crate::aggregate::{Measure, MeasureKind};
use crate::spec::MODIFIER_LETTERS;

const COSTS: &str = "task-clock cpu-clock duration_time user_time system_time cycles cpu-cycles ref-cycles \
    instructions page-faults faults minor-faults major-faults context-switches cs cpu-migrations migrations";

/// `cycles` for `cycles:u` and `cpu_core/cycles/u`.
pub(super) fn bare(name: &str) -> &str {
    let is_modifiers = |letters: &str| {
        letters
            .chars()
            .all(|letter| MODIFIER_LETTERS.contains(letter))
    };
    match (name.split_once('/'), name.rsplit_once(':')) {
        // The slashes of `uprobe:/bin/sh:main` follow no PMU.
        (Some((pmu, terms)), _) if !pmu.contains(':') => {
            terms.split_once('/').map_or(terms, |(event, _)| event)
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_lacks_only_its_pmu_and_modifiers() {
        for (name, expected) in [
            ("cycles:uX", "cycles"),
            ("cpu_core/cycles/u", "cycles"),
            ("sched:sched_switch", "sched:sched_switch"),
            ("uprobe:/bin/sh:main", "uprobe:/bin/sh:main"),
            ("mem:0x10/8:u", "mem:0x10/8"),
        ] {
            assert_eq!(bare(name), expected);
        }
    }
}
