//! Lays metrics out as the table of `--metric-only`.

use std::collections::HashMap;
use std::rc::Rc;

use super::frame::{MetricRow, Pivot, PivotLine, Row};

/// A line for each key and a column for each metric, in the order in which they first appear.
pub(super) fn pivot(rows: &[Row], metrics: &[MetricRow]) -> Pivot {
    let mut pivot = Pivot::default();
    let mut columns = HashMap::new();
    let mut lines = HashMap::new();

    for (index, metric) in metrics.iter().enumerate() {
        let column = *columns.entry(Rc::as_ptr(&metric.label)).or_insert_with(|| {
            pivot.columns.push(metric.label.clone());
            pivot.columns.len() - 1
        });
        let line = *lines.entry(&rows[metric.row].key).or_insert_with(|| {
            pivot.lines.push(PivotLine {
                row: metric.row,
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
    pivot
}
