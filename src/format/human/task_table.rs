//! The report of tasks for people: a line for each task or name, and a column for each event with
//! its share of the whole.

use std::collections::HashMap;

use super::table::{Table, TableCell, TableLine, ValueColumn};
use super::terminal_metrics::{label_headings, labels, number};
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
    add_error_bars(&mut table, &lines, style);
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

fn add_column(
    table: &mut Table,
    heading: &str,
    unit: &str,
    cells: impl Iterator<Item = TableCell>,
) {
    table.columns.push(ValueColumn {
        heading: heading.to_owned(),
        short_heading: heading.to_owned(),
        unit: unit.to_owned(),
    });
    for (line, cell) in table.lines.iter_mut().zip(cells) {
        line.cells.push(cell);
    }
}

fn plain_cell(text: String) -> TableCell {
    TableCell {
        text,
        ..TableCell::default()
    }
}

/// Adds the columns of one event, which has `rows` in the table's lines.
fn add_event(table: &mut Table, frame: &Frame, rows: &[Option<&Row>], style: &Style) {
    let Some(first) = rows.iter().flatten().next() else {
        return;
    };

    let is_nanoseconds = first.unit == "ns";
    let unit = if is_nanoseconds { "msec" } else { &first.unit };
    let cell = |row: &Option<&Row>| row.map(|row| count_cell(row, is_nanoseconds, style));
    add_column(
        table,
        &first.name,
        unit,
        rows.iter().map(|row| cell(row).unwrap_or_default()),
    );

    // Two percentages of one event would be easy to confuse.
    let tasks = rows
        .iter()
        .flatten()
        .filter(|row| row.key.level == frame.level);
    let total: f64 = tasks.filter_map(|row| count_of(row)).sum();
    let has_own_metric = frame.metrics[first.metrics.clone()]
        .iter()
        .any(|metric| !metric.label.comment && metric.label.is_share());
    if first.adds_up && !has_own_metric && total > 0.0 {
        let share = |row: &Option<&Row>| {
            let percent = 100.0 * count_of((*row)?)? / total;
            Some(number(style, |out| out.fixed(percent, 1)) + "%")
        };
        add_column(
            table,
            "share",
            "",
            rows.iter()
                .map(|row| plain_cell(share(row).unwrap_or_default())),
        );
    }

    if rows
        .iter()
        .flatten()
        .any(|row| row.spread.is_some_and(|spread| spread > 0.0))
    {
        let spread = |row: &Option<&Row>| {
            let percent = (*row)?.spread?;
            Some(number(style, |out| out.fixed(percent, 2)) + "%")
        };
        add_column(
            table,
            "+-",
            "",
            rows.iter()
                .map(|row| plain_cell(spread(row).unwrap_or_default())),
        );
    }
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
    let metrics_of = |row: &Option<&Row>| match row {
        Some(row) => &frame.metrics[row.metrics.clone()],
        None => &[],
    };
    let is_wanted = |metric: &&MetricRow| {
        let label = &metric.label;
        let is_rate = label.restates_its_row() || label.unit.as_deref() == Some("CPUs");
        metric.is_shown() && !(label.comment && is_rate)
    };

    let mut columns = Vec::from_iter(
        rows.iter()
            .flat_map(metrics_of)
            .filter(is_wanted)
            .map(|metric| &metric.label),
    );
    columns.sort_by_key(|label| label.number);
    columns.dedup_by_key(|label| label.number);

    for label in columns {
        let cell = |row| {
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
        add_column(
            table,
            &heading,
            unit.unwrap_or_default(),
            rows.iter().map(|row| cell(row).unwrap_or_default()),
        );
    }
}

/// Adds a column with the widest error bar of each line, if any count is an estimate.
fn add_error_bars(table: &mut Table, lines: &[TaskLine], style: &Style) {
    let widest = |line: &TaskLine| {
        let measurements = line.rows.iter().flatten().map(|row| &row.measurement);
        marks::widest_of(measurements.map(|measurement| measurement.error))
    };
    if lines.iter().all(|line| widest(line) == ErrorBar::Exact) {
        return;
    }

    let cell = |line| {
        let mut text = Text::default();
        marks::write_error_bar("", widest(line), style, &mut text);
        plain_cell(text.as_str().trim_start().to_owned())
    };
    add_column(table, "widest error", "", lines.iter().map(cell));
}
