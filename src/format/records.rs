//! Records with fixed columns, as CSV or as lines of JSON.

use super::Text;
use crate::text::printable;

/// The notation of records.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// RFC 4180, with one header.
    Csv,
    /// One JSON object on each line.
    JsonLines,
}

/// One value of a record.
#[derive(Clone, Copy)]
pub(super) enum Datum<'a> {
    /// An empty field, or `null`.
    Empty,
    Text(&'a str),
    Integer(u64),
    Real(f64),
}

impl<'a> From<Option<&'a str>> for Datum<'a> {
    fn from(text: Option<&'a str>) -> Self {
        match text {
            None | Some("") => Self::Empty,
            Some(text) => Self::Text(text),
        }
    }
}

impl From<Option<f64>> for Datum<'_> {
    fn from(value: Option<f64>) -> Self {
        match value {
            Some(value) if value.is_finite() => Self::Real(value),
            _ => Self::Empty,
        }
    }
}

/// A writer of records that all have the same columns.
pub(super) struct RecordWriter {
    syntax: Syntax,
    columns: Vec<String>,
}

impl RecordWriter {
    /// A writer of these `columns`.
    pub fn new(syntax: Syntax, columns: &[&str]) -> Self {
        let columns = columns.iter().map(|&column| column.to_owned()).collect();
        Self { syntax, columns }
    }

    /// Adds a column at the end. It must come before the first record.
    pub fn add_column(&mut self, name: impl Into<String>) {
        self.columns.push(name.into());
    }

    /// The first line, if the syntax has one.
    pub fn header(&self) -> Option<String> {
        if self.syntax != Syntax::Csv {
            return None;
        }

        let mut line = Text::default();
        let names = self.columns.iter().map(|name| Datum::Text(name));
        self.csv_record(names, &mut line);
        Some(line.as_str().to_owned())
    }

    /// Writes a record, which has a datum for each column.
    pub fn record<'a>(&self, data: impl IntoIterator<Item = Datum<'a>>, out: &mut Text) {
        match self.syntax {
            Syntax::Csv => self.csv_record(data.into_iter(), out),
            Syntax::JsonLines => self.json_record(data.into_iter(), out),
        }
    }

    fn json_record<'a>(&self, data: impl Iterator<Item = Datum<'a>>, out: &mut Text) {
        out.push("{");
        for (index, (column, datum)) in self.columns.iter().zip(data).enumerate() {
            out.push_if(index > 0, ",").json(column).push(":");
            match datum {
                Datum::Empty => out.push("null"),
                Datum::Text(text) => out.json(text),
                Datum::Integer(value) => out.integer(value),
                Datum::Real(value) => write_real(value, out),
            };
        }
        out.push("}\n");
    }

    fn csv_record<'a>(&self, data: impl Iterator<Item = Datum<'a>>, out: &mut Text) {
        for (index, datum) in data.enumerate() {
            out.push_if(index > 0, ",");
            match datum {
                Datum::Empty => continue,
                Datum::Text(text) => self.csv_text(text, out),
                Datum::Integer(value) => out.integer(value),
                Datum::Real(value) => write_real(value, out),
            };
        }
        out.push("\r\n");
    }

    fn csv_text<'t>(&self, text: &str, out: &'t mut Text) -> &'t mut Text {
        let escaped = printable(text);
        let needs_quotes = escaped.contains([',', '"']);

        out.push_if(needs_quotes, "\"");
        // An apostrophe keeps a spreadsheet from running the text as a formula.
        out.push_if(text.trim_start().starts_with(['=', '+', '-', '@']), "'");
        for (index, piece) in escaped.split('"').enumerate() {
            out.push_if(index > 0, "\"\"").push(piece);
        }
        out.push_if(needs_quotes, "\"")
    }
}

/// A whole number keeps its point: a loader that guesses a column's type from `100` would round a
/// later `49.98`.
fn write_real(value: f64, out: &mut Text) -> &mut Text {
    write!(out, "{value:?}");
    out
}
