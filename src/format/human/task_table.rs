//! The report of tasks for people: a line for each task or name, and a column for each event with
//! its share of the whole.

use std::collections::HashMap;

use super::shared_columns::{add_error_bars, label_headings, labels, number};
use super::table::{Table, TableCell, TableLine, ValueColumn};
use super::{Style, marks};
use crate::aggregate::{ErrorBar, Frame, Key, Level, MetricRow, Row, Value};
use crate::format::Text;
use crate::stream::Subject;
use crate::text::some_of;

const NANOSECONDS_PER_MILLISECOND: f64 = 1e6;

/// Whether `frame` is printed in this form. The rows that perf also has keep perf's.
pub(super) fn applies_to(frame: &Frame) -> bool {
    match frame.level {
        Level::Process | Level::Comm => true,
        Level::Thread => matches!(frame.subject, Subject::Command(_)),
        _ => false,
    }
}

/// The rows of one task.
struct TaskLine<'f> {
    /// For each event, in the order of the columns.
    rows: Vec<Option<&'f Row>>,
    first: &'f Row,
    is_shown: bool,
}

impl TaskLine<'_> {
    fn widest_error_bar(&self) -> ErrorBar {
        let rows = self.rows.iter().flatten();
        marks::widest_of(rows.map(|row| row.measurement.error))
    }
}

/// The table of `frame`.
pub(super) fn table(frame: &Frame, style: &Style) -> Table {
    let mut lines = lines_of(frame);
    lines.retain(|line| line.is_shown);

    let mut table = Table {
        labels: label_headings(frame, false),
        keeps_headings_whole: true,
        ..Table::default()
    };
    for line in &lines {
        table.lines.push(TableLine {
            labels: labels(frame, line.first, None, style),
            cells: Vec::new(),
        });
    }

    let events = lines.first().map_or(0, |line| line.rows.len());
    let columns =
        (0..events).map(|event| Vec::from_iter(lines.iter().map(|line| line.rows[event])));
    let columns: Vec<Vec<Option<&Row>>> = columns.collect();
    for rows in &columns {
        add_event(&mut table, frame, rows, style);
    }
    for rows in &columns {
        add_metrics(&mut table, frame, rows, style);
    }
    add_error_bars(
        &mut table,
        lines.iter().map(TaskLine::widest_error_bar),
        style,
    );
    table
}

/// Names the events that have no column, because they are not supported for any task.
pub(super) fn write_unsupported(frame: &Frame, out: &mut Text) {
    let mut is_supported: HashMap<&str, bool> = HashMap::new();
    for row in &frame.rows {
        *is_supported.entry(&row.name).or_default() |= row.measurement.value != Value::NotSupported;
    }

    let names = frame.rows.iter().map(|row| row.name.as_str());
    let names = some_of(names.filter(|name| !is_supported[name]));
    if !names.is_empty() {
        out.push("\n <not supported>: ").name(&names).push("\n");
    }
}

/// Unless they were ranked, the tasks with most of the first event come first.
fn lines_of(frame: &Frame) -> Vec<TaskLine<'_>> {
    let mut lines = Vec::new();
    let mut line_indexes: HashMap<&Key, usize> = HashMap::new();
    let mut column_indexes = HashMap::new();
    // Two events may have one name, as a tracepoint under two filters does.
    let mut namesakes: HashMap<(&Key, &str), usize> = HashMap::new();

    for row in frame
        .rows
        .iter()
        .filter(|row| row.measurement.value != Value::NotSupported)
    {
        let occurrence = namesakes.entry((&row.key, &row.name)).or_default();
        *occurrence += 1;
        let next_column = column_indexes.len();
        let column = *column_indexes
            .entry((&row.name, *occurrence))
            .or_insert(next_column);

        let index = *line_indexes.entry(&row.key).or_insert(lines.len());
        if index == lines.len() {
            lines.push(TaskLine {
                rows: Vec::new(),
                first: row,
                is_shown: false,
            });
        }

        let line = &mut lines[index];
        line.rows.resize(line.rows.len().max(column + 1), None);
        line.rows[column] = Some(row);
        line.is_shown |= !row.hidden;
    }
    for line in &mut lines {
        line.rows.resize(column_indexes.len(), None);
    }

    if !frame.is_ranked {
        let size = |line: &TaskLine| line.rows[0].and_then(count_of).unwrap_or(0.0);
        lines.sort_by(|a, b| size(b).total_cmp(&size(a)));
    }
    lines.sort_by_key(|line| line.first.key.level != frame.level);
    lines
}

fn count_of(row: &Row) -> Option<f64> {
    row.measurement.value.or_idle_zero()
}

/// Adds the columns of one event, which has `rows` in the table's lines.
fn add_event(table: &mut Table, frame: &Frame, rows: &[Option<&Row>], style: &Style) {
    let present = || rows.iter().flatten();
    let Some(first) = present().next() else {
        return;
    };

    let is_nanoseconds = first.unit == "ns";
    let unit = if is_nanoseconds { "msec" } else { &first.unit };
    let counts = cells(rows, |row| Some(count_cell(row, is_nanoseconds, style)));
    table.add_column(ValueColumn::new(&first.name, unit), counts);

    let tasks = present().filter(|row| row.key.level == frame.level);
    let total: f64 = tasks.filter_map(|row| count_of(row)).sum();
    // Two percentages of one event would be easy to confuse.
    let has_own_share = frame.metrics[first.metrics.clone()]
        .iter()
        .any(|metric| !metric.label.comment && metric.label.is_share());
    if first.adds_up && !has_own_share && total > 0.0 {
        let share = |row: &Row| Some(percent_cell(100.0 * count_of(row)? / total, 1, style));
        table.add_column(ValueColumn::new("share", ""), cells(rows, share));
    }

    if present().any(|row| row.spread.is_some_and(|spread| spread > 0.0)) {
        let spread = |row: &Row| Some(percent_cell(row.spread?, 2, style));
        table.add_column(ValueColumn::new("+-", ""), cells(rows, spread));
    }
}

/// A cell for each of `rows`. It is empty where there is no row, or `cell` gives none.
fn cells(
    rows: &[Option<&Row>],
    cell: impl Fn(&Row) -> Option<TableCell>,
) -> impl Iterator<Item = TableCell> {
    rows.iter()
        .map(move |row| row.and_then(&cell).unwrap_or_default())
}

fn percent_cell(percent: f64, decimals: usize, style: &Style) -> TableCell {
    TableCell::plain(number(style, |out| out.fixed(percent, decimals)) + "%")
}

fn count_cell(row: &Row, as_milliseconds: bool, style: &Style) -> TableCell {
    let text = match (row.measurement.value, count_of(row)) {
        (_, Some(count)) if as_milliseconds => number(style, |out| {
            out.fixed(count / NANOSECONDS_PER_MILLISECOND, 2)
        }),
        (Value::Idle, _) => "0".to_owned(),
        _ => style
            .count(row, 0, &mut Text::default())
            .as_str()
            .to_owned(),
    };

    TableCell {
        text,
        is_doubtful: row.measurement.is_partial() || row.measurement.value == Value::KernelOnly,
        colour: "",
    }
}

/// Adds a column for each metric beside `rows`. Of the comments, only ratios of events are kept: a
/// rate over the whole run says little of a task that lived for a part of it.
fn add_metrics(table: &mut Table, frame: &Frame, rows: &[Option<&Row>], style: &Style) {
    let metrics_of = |row: &Row| &frame.metrics[row.metrics.clone()];
    let is_wanted = |metric: &&MetricRow| {
        let label = &metric.label;
        let is_rate = label.restates_its_row() || label.unit.as_deref() == Some("CPUs");
        metric.is_shown() && !(label.comment && is_rate)
    };

    let metrics = rows.iter().flatten().flat_map(|row| metrics_of(row));
    let mut columns: Vec<_> = metrics
        .filter(is_wanted)
        .map(|metric| &metric.label)
        .collect();
    columns.sort_by_key(|label| label.number);
    columns.dedup_by_key(|label| label.number);

    for label in columns {
        let cell = |row: &Row| {
            let metric = metrics_of(row)
                .iter()
                .find(|own| own.label.number == label.number)?;
            let text = match metric.measurement.value.number() {
                Some(value) => number(style, |out| {
                    out.fixed(value, if label.is_share() { 1 } else { 2 })
                }),
                None => "-".to_owned(),
            };
            Some(TableCell {
                text,
                is_doubtful: metric.is_out_of_range() || metric.measurement.is_partial(),
                colour: style.colour_of(metric),
            })
        };

        let heading = match &label.pmu {
            Some(pmu) => format!("{} [{pmu}]", label.name),
            None => label.name.clone(),
        };
        let unit = if label.is_share() {
            Some("%")
        } else {
            label.unit.as_deref()
        };
        let column = ValueColumn::new(&heading, unit.unwrap_or_default());
        table.add_column(column, cells(rows, cell));
    }
}
