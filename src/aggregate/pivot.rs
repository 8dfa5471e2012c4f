//! Lays metrics out as the table of `--metric-only`.

use std::collections::HashMap;

use super::frame::{MetricRow, Pivot, PivotLine};
use super::rows::{Breadth, RowPlan};
use super::view::View;

/// A column for each metric, in the order in which they first appear, and a line for each place.
/// A metric of one uncore box has a line for that box. `plans` are those of the frame's rows.
pub(super) fn pivot(view: View, plans: &[RowPlan], metrics: &[MetricRow]) -> Pivot {
    let mut pivot = Pivot::default();
    let mut columns = HashMap::new();
    let mut lines = HashMap::new();

    for (index, metric) in metrics.iter().enumerate() {
        let label = &metric.label;
        let column = *columns.entry(label.number).or_insert_with(|| {
            pivot.columns.push(label.clone());
            pivot.columns.len() - 1
        });

        let pmu = label.own_box();
        let place = (plans[metric.row].shown_in, pmu);
        let line = *lines.entry(place).or_insert_with(|| {
            pivot.lines.push(PivotLine {
                row: metric.row,
                pmu: pmu.cloned(),
                cells: Vec::new(),
            });
            pivot.lines.len() - 1
        });

        let cells = &mut pivot.lines[line].cells;
        cells.resize(cells.len().max(column + 1), None);
        cells[column] = Some(index);
    }

    for line in &mut pivot.lines {
        line.cells.resize(pivot.columns.len(), None);
    }
    pivot.has_pmus = pivot.lines.iter().any(|line| line.pmu.is_some());

    // Rows that go event by event begin with the CPUs of the first event, which may be only some.
    pivot.lines.sort_by_key(|line| {
        let bucket = plans[line.row].shown_in;
        let breadth = Breadth::of(view, bucket, line.pmu.is_some());
        (bucket.cgroup, breadth, bucket.place)
    });
    pivot
}
