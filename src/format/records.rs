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
    columns: &'static [&'static str],
    has_header: bool,
}

impl RecordWriter {
    /// A writer of these `columns`. `has_header` says that the destination has its header already.
    pub fn new(syntax: Syntax, columns: &'static [&'static str], has_header: bool) -> Self {
        Self {
            syntax,
            columns,
            has_header,
        }
    }

    /// Writes the header, if the syntax has one and it is still missing.
    pub fn header(&mut self, out: &mut Text) {
        if self.syntax == Syntax::Csv && !self.has_header {
            out.push(&self.columns.join(",")).push("\r\n");
            self.has_header = true;
        }
    }

    /// Writes a record, which has a datum for each column.
    pub fn record(&self, data: &[Datum], out: &mut Text) {
        match self.syntax {
            Syntax::Csv => self.csv_record(data, out),
            Syntax::JsonLines => self.json_record(data, out),
        }
    }

    fn json_record(&self, data: &[Datum], out: &mut Text) {
        out.push("{");
        for (index, (column, datum)) in self.columns.iter().zip(data).enumerate() {
            out.push_if(index > 0, ",").json(column).push(":");
            match *datum {
                Datum::Empty => out.push("null"),
                Datum::Text(text) => out.json(text),
                Datum::Integer(value) => out.integer(value),
                Datum::Real(value) => write_real(value, out),
            };
        }
        out.push("}\n");
    }

    fn csv_record(&self, data: &[Datum], out: &mut Text) {
        for (index, datum) in data.iter().enumerate() {
            out.push_if(index > 0, ",");
            match *datum {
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
        out.push(&escaped.replace('"', "\"\""));
        out.push_if(needs_quotes, "\"")
    }
}

/// A whole number keeps its point: a loader that guesses a column's type from `100` would round a
/// later `49.98`.
fn write_real(value: f64, out: &mut Text) -> &mut Text {
    write!(out, "{value:?}");
    out
}
