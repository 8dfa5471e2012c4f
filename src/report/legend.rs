//! Tells someone at a terminal, once each, what the report's less obvious marks mean.

use super::notes::ReportNotes;
use crate::aggregate::{ErrorBar, Frame, Measurement, Value};
use crate::stream::{Note, NoteCode, Subject};

/// One mark: how to find it in a frame, and what it means.
struct LegendEntry {
    appears_in: fn(&Frame) -> bool,
    meaning: &'static str,
}

const ENTRIES: [LegendEntry; 5] = [
    LegendEntry {
        appears_in: shows_rate_per_cpu_second,
        meaning: "/sec: for a task or a cgroup, per second of its CPU time and not of wall time",
    },
    LegendEntry {
        appears_in: shows_metric_without_value,
        meaning: "-: the metric has no value there; without --metric-only, its events show why",
    },
    LegendEntry {
        appears_in: |frame| shows(frame, Value::Idle) && !shows(frame, Value::NotCounted),
        meaning: "the <not counted> just above is a true 0: the target did not run",
    },
    LegendEntry {
        appears_in: |frame| shows(frame, Value::NotCounted),
        meaning: "the <not counted> just above may hide a count: the event never got a counter, or counting was off\n\
                  --format csv tells that from a target that did not run",
    },
    LegendEntry {
        appears_in: shows_unknown_error_bar,
        meaning: "±unknown: a scaled estimate, with too few different samples of its rate to give an error bar\n\
                  count for longer or with fewer events, or use --no-multiplex",
    },
];

/// The marks that have not been explained yet.
pub(super) struct Legend {
    unexplained: Vec<LegendEntry>,
}

impl Legend {
    /// A legend that has explained nothing.
    pub fn new() -> Self {
        Self {
            unexplained: ENTRIES.into(),
        }
    }

    /// Explains the marks that appear in `frame` for the first time.
    pub fn add_notes(&mut self, frame: &Frame, notes: &mut ReportNotes) {
        let new = self
            .unexplained
            .extract_if(.., |entry| (entry.appears_in)(frame));

        for entry in new {
            notes.add(&Note::new(NoteCode::Legend, entry.meaning));
        }
    }
}

fn shown_counts(frame: &Frame) -> impl Iterator<Item = &Measurement> {
    let shown = frame.rows.iter().filter(|row| !row.hidden);
    shown.map(|row| &row.measurement)
}

fn shows(frame: &Frame, value: Value) -> bool {
    frame.pivot.is_none() && shown_counts(frame).any(|count| count.value == value)
}

fn shows_metric_without_value(frame: &Frame) -> bool {
    let mut metrics = frame.shown_rows().flat_map(|row| frame.metrics_of(row));
    frame.pivot.is_some() && metrics.any(|metric| metric.measurement.value.number().is_none())
}

fn shows_rate_per_cpu_second(frame: &Frame) -> bool {
    let is_of_tasks = !matches!(frame.subject, Subject::System | Subject::Cpus(_));
    let rows = frame
        .shown_rows()
        .filter(|row| is_of_tasks || row.key.cgroup.is_some());

    rows.flat_map(|row| frame.metrics_of(row))
        .any(|metric| metric.label.is_rate_of_perf() && metric.measurement.value.number().is_some())
}

fn shows_unknown_error_bar(frame: &Frame) -> bool {
    let metrics = frame.metrics.iter().filter(|metric| !metric.label.comment);

    shown_counts(frame)
        .chain(metrics.map(|metric| &metric.measurement))
        .any(|measurement| measurement.error == ErrorBar::Unknown)
}
