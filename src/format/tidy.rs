//! `--format csv` and `--format jsonl`: a record for each event and metric, with the same columns
//! whatever the options.

use std::time::UNIX_EPOCH;

use super::spelling::spelling;
use super::{Format, Text};
use crate::aggregate::{ErrorBar, Frame, Key, Level, Measurement, Period, Row, Value};

const COLUMNS: [&str; 20] = [
    "time",
    "elapsed",
    "duration",
    "period",
    "level",
    "place",
    "cgroup",
    "pmu",
    "kind",
    "name",
    "value",
    "unit",
    "status",
    "running_percent",
    "accuracy",
    "error_percent",
    "runs",
    "spread_percent",
    "region",
    "entries",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Csv,
    JsonLines,
}

/// One value of a record.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    Integer(u64),
    Real(f64),
}

impl<'a> From<Option<&'a str>> for Cell<'a> {
    fn from(text: Option<&'a str>) -> Self {
        text.filter(|text| !text.is_empty())
            .map_or(Self::Empty, Self::Text)
    }
}

impl From<Option<f64>> for Cell<'_> {
    fn from(value: Option<f64>) -> Self {
        value
            .filter(|value| value.is_finite())
            .map_or(Self::Empty, Self::Real)
    }
}

/// Writes records with fixed columns, and the header where the syntax has one.
pub struct Table {
    syntax: Syntax,
    columns: &'static [&'static str],
    headed: bool,
}

impl Table {
    /// `headed`: the destination has its header already.
    pub fn new(syntax: Syntax, columns: &'static [&'static str], headed: bool) -> Self {
        Self {
            syntax,
            columns,
            headed,
        }
    }

    pub fn header(&mut self, out: &mut Text) {
        if self.syntax == Syntax::Csv && !std::mem::replace(&mut self.headed, true) {
            out.push(&self.columns.join(",")).push("\r\n");
        }
    }

    pub fn record(&self, cells: &[Cell], out: &mut Text) {
        let is_json = self.syntax == Syntax::JsonLines;
        out.push_if(is_json, "{");
        for (index, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            out.push_if(index > 0, ",");
            if is_json {
                out.json(column).push(":");
            }
            match *cell {
                Cell::Empty => _ = out.push_if(is_json, "null"),
                Cell::Text(text) if is_json => _ = out.json(text),
                Cell::Text(text) => csv_text(text, out),
                Cell::Integer(value) => _ = out.integer(value),
                Cell::Real(value) if is_json => write!(out, "{value}"),
                // With its point: a loader that guesses a column's type from `100` rounds a later `49.98`.
                Cell::Real(value) => write!(out, "{value:?}"),
            }
        }
        out.push(if is_json { "}\n" } else { "\r\n" });
    }
}

/// RFC 4180. An apostrophe keeps a spreadsheet from running the text as a formula.
fn csv_text(text: &str, out: &mut Text) {
    let quote = if text.contains([',', '"']) { "\"" } else { "" };
    out.push(quote)
        .push_if(text.trim_start().starts_with(['=', '+', '-', '@']), "'");
    for (index, piece) in text.split('"').enumerate() {
        out.push_if(index > 0, "\"\"").name(piece);
    }
    out.push(quote);
}

pub struct Tidy {
    table: Table,
    time: Text,
}

/// What differs between an event's record and a metric's.
struct Measure<'a> {
    kind: &'static str,
    name: &'a str,
    unit: Option<&'a str>,
    pmu: Option<&'a str>,
    figure: Measurement,
    out_of_range: bool,
    spread: Option<f64>,
}

impl Tidy {
    pub fn new(syntax: Syntax, headed: bool) -> Self {
        Self {
            table: Table::new(syntax, &COLUMNS, headed),
            time: Text::default(),
        }
    }

    fn record(&self, frame: &Frame, key: &Key, measure: &Measure, out: &mut Text) {
        let Measure { figure, .. } = measure;
        let has_value = figure.value.number().is_some();
        let (accuracy, error) = match figure.error {
            ErrorBar::Exact => ("exact", None),
            ErrorBar::Percent(percent) => ("estimate", Some(percent)),
            ErrorBar::Unknown => ("unknown", None),
        };
        let cells: [Cell; COLUMNS.len()] = [
            Cell::Text(self.time.as_str()),
            Cell::Real(frame.window.end.as_nanos() as f64 / 1e9),
            Cell::Real(frame.window.counting.as_nanos() as f64 / 1e9),
            Cell::Text(if frame.period == Period::Interval {
                "interval"
            } else {
                "total"
            }),
            Cell::Text(if key.level == Level::All {
                "all"
            } else {
                spelling(key.level).name
            }),
            Some(&*key.label).into(),
            key.cgroup.as_deref().into(),
            measure.pmu.into(),
            Cell::Text(measure.kind),
            Cell::Text(measure.name),
            if let Value::Count(count) = figure.value {
                Cell::Integer(count)
            } else {
                figure.value.or_idle_zero().into()
            },
            measure.unit.into(),
            Cell::Text(if measure.out_of_range && !figure.is_partial() {
                "out of range"
            } else {
                status(figure)
            }),
            has_value.then(|| figure.coverage() as f64 / 100.0).into(),
            has_value.then_some(accuracy).into(),
            error.into(),
            Cell::Integer(frame.runs() as u64),
            measure
                .spread
                .filter(|_| has_value && frame.period != Period::Interval)
                .into(),
            frame.region().map(|region| &*region.name).into(),
            frame.region().map(|region| region.entries).into(),
        ];
        self.table.record(&cells, out);
    }

    fn row(&self, frame: &Frame, row: &Row, out: &mut Text) {
        if frame.pivot.is_none() {
            let Row {
                name,
                unit,
                pmu,
                figure,
                spread,
                ..
            } = row;
            let event = Measure {
                kind: "event",
                name,
                unit: Some(unit),
                pmu: pmu.as_deref(),
                figure: *figure,
                out_of_range: false,
                spread: *spread,
            };
            self.record(frame, &row.key, &event, out);
        }
        // Comments are for readers. A program gets the metrics that it asked for.
        for metric in frame
            .metrics_of(row)
            .filter(|metric| !metric.label.comment || frame.pivot.is_some())
        {
            let label = &metric.label;
            let measure = Measure {
                kind: "metric",
                name: &label.name,
                unit: label.unit.as_deref(),
                pmu: label.pmu.as_deref(),
                figure: metric.figure,
                out_of_range: metric.is_out_of_range(),
                spread: None,
            };
            self.record(frame, &row.key, &measure, out);
        }
    }
}

pub fn status(figure: &Measurement) -> &'static str {
    match figure.value {
        Value::Count(_) | Value::Real(_) if figure.is_partial() => "partial",
        Value::Count(_) | Value::Real(_) => "counted",
        Value::Idle => "idle",
        Value::NotCounted | Value::KernelOnly => "not counted",
        Value::NotSupported => "not supported",
        Value::Undefined => "undefined",
    }
}

impl Format for Tidy {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        self.table.header(out);
        self.time.clear();
        write!(
            self.time,
            "{}",
            humantime::format_rfc3339_micros(frame.window.wall_clock.max(UNIX_EPOCH))
        );
        frame.shown_rows().for_each(|row| self.row(frame, row, out));
    }
}
