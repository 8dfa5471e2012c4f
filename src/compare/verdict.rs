//! The word that sums up a change, and which measures are better when they are lower.

use super::run_set::ENTRIES;
use crate::aggregate::{Measure, MeasureKind};
use crate::spec::event_name;

/// The generic events of which less is plainly better, besides misses and stalls.
const COST_EVENTS: [&str; 17] = [
    "task-clock",
    "cpu-clock",
    "duration_time",
    "user_time",
    "system_time",
    "cycles",
    "cpu-cycles",
    "ref-cycles",
    "instructions",
    "page-faults",
    "faults",
    "minor-faults",
    "major-faults",
    "context-switches",
    "cs",
    "cpu-migrations",
    "migrations",
];

/// What a comparison concludes about one measure of one contender.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// A cost fell.
    Better,
    /// A cost rose.
    Worse,
    /// Something that is not plainly a cost rose.
    Higher,
    /// Something that is not plainly a cost fell.
    Lower,
    /// It changed, but by less than `--ignore-below`.
    Negligible,
    /// The interval includes zero.
    Undetected,
    /// One side has fewer than [`MIN_RUNS`](super::MIN_RUNS) values.
    TooFewRuns,
    /// One side's value lacks some events.
    Partial,
    /// The peak memory of one side is that of the largest of its processes, and not of all.
    LargestProcessOnly,
    /// The peak memory of both sides may be that of evstat before the exec.
    AtFloor,
    /// One side has no value.
    NotCounted,
}

impl Verdict {
    /// The verdict as reports print it. Scripts match these words.
    pub fn words(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::Higher => "higher",
            Self::Lower => "lower",
            Self::Negligible => "negligible",
            Self::Undetected => "no detectable change",
            Self::TooFewRuns => "too few runs",
            Self::Partial => "partial counts",
            Self::LargestProcessOnly => "largest process only",
            Self::AtFloor => "too small to measure",
            Self::NotCounted => "not counted",
        }
    }

    /// The verdict on a `change` in `measure` that is known not to be zero.
    pub(super) fn of_change(measure: &Measure, change: f64) -> Self {
        match (is_cost(measure), change > 0.0) {
            (true, true) => Self::Worse,
            (true, false) => Self::Better,
            (false, true) => Self::Higher,
            (false, false) => Self::Lower,
        }
    }
}

/// No metric is a cost: a slower program can have a higher IPC, or a lower miss rate.
fn is_cost(measure: &Measure) -> bool {
    match measure.kind {
        MeasureKind::Run => measure.name != ENTRIES,
        MeasureKind::Gauge | MeasureKind::Metric => false,
        MeasureKind::Event => {
            let name = event_name(&measure.name).to_lowercase();
            COST_EVENTS.contains(&&*name)
                || name.ends_with("-misses")
                || name.starts_with("stalled-cycles-")
                || measure.unit == "Joules"
        }
    }
}

/// Whether the changes of `measure` are given in points. A percentage of a percentage would be misread.
pub fn changes_by_points(measure: &Measure) -> bool {
    measure.unit.starts_with('%')
}
