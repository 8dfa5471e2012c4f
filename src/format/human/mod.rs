//! The report for people, in perf's columns. Scripts read it too, so what evstat adds to a row comes
//! after those columns.

mod diagnosis;
mod event_rows;
mod footer;
mod marks;
mod metric_table;
mod per_entry;
mod prefix;
mod shared_columns;
mod style;
mod table;
mod table_writer;
mod task_table;
mod terminal_metrics;
mod tree;
mod wrap;

pub use diagnosis::HumanDiagnosis;
pub use style::Style;
use table::Table;
use table_writer::TableWriter;

use super::spelling::write_entries;
use super::{Format, Text};
use crate::aggregate::{Frame, Level, Period, Pivot, Region};
use crate::stream::{Manifest, Subject};

/// As in perf, the column headings are repeated after this many intervals.
const INTERVALS_PER_HEADING: usize = 26;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// The default format.
pub struct Human {
    style: Style,
    /// How many intervals have been printed.
    intervals: usize,
    /// How many recordings the run sums, if they are merged.
    recordings: usize,
    tables: TableWriter,
}

impl Format for Human {
    fn begin_run(&mut self, manifest: &Manifest) {
        self.recordings = manifest.recordings.len();
    }

    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        self.write_title(frame, out);
        let has_headings = self.begin_headings(frame, out);

        let replaces_table = tree::replaces_table(frame);
        match &frame.pivot {
            Some(_) if replaces_table => tree::write_in_place_of_table(frame, &self.style, out),
            Some(pivot) => self.write_metrics(frame, pivot, has_headings, out),
            None if task_table::applies_to(frame) => self.write_tasks(frame, has_headings, out),
            None => event_rows::write(frame, has_headings, &self.style, out),
        }

        if let Some(times) = &frame.times {
            if self.style.terminal && !replaces_table {
                tree::write_below_rows(frame, &self.style, out);
            }
            if frame.pivot.is_none() {
                per_entry::write(frame, &self.style, out);
            }
            footer::write(frame, times, &self.style, out);
        }
    }
}

impl Human {
    /// The format in this `style`.
    pub fn new(style: Style) -> Self {
        Self {
            style,
            intervals: 0,
            recordings: 0,
            tables: TableWriter::default(),
        }
    }

    /// A terminal gets a table that fits it. Scripts get perf's columns.
    fn write_metrics(&mut self, frame: &Frame, pivot: &Pivot, has_headings: bool, out: &mut Text) {
        let Some(width) = self.style.width else {
            return metric_table::write(frame, pivot, has_headings, &self.style, out);
        };

        let table = terminal_metrics::table(frame, pivot, &self.style);
        self.write_table(frame, &table, width, has_headings, out);
    }

    fn write_tasks(&mut self, frame: &Frame, has_headings: bool, out: &mut Text) {
        let table = task_table::table(frame, &self.style);
        let width = self.style.width.unwrap_or(usize::MAX);
        let is_total = frame.period == Period::Total;

        if !table.lines.is_empty() {
            self.write_table(frame, &table, width, has_headings || is_total, out);
        }
        if frame.period != Period::Interval || self.intervals == 1 {
            task_table::write_unsupported(frame, out);
        }
    }

    fn write_table(
        &mut self,
        frame: &Frame,
        table: &Table,
        width: usize,
        has_headings: bool,
        out: &mut Text,
    ) {
        // An interval of several lines is a table of its own.
        let is_apart = match frame.period {
            Period::Interval => table.lines.len() > 1 && frame.region().is_none(),
            Period::Summary | Period::Total => false,
        };
        let is_summary = frame.period == Period::Summary && frame.level != Level::Recording;
        let follows_intervals = is_summary && frame.region().is_none();

        out.push_if(is_apart || follows_intervals, "\n");
        let wants_headings = has_headings || is_apart || is_summary;
        self.tables.write(table, width, wants_headings, out);
    }

    /// Only the total of a run, and the total or summary of a region, have a title.
    fn write_title(&self, frame: &Frame, out: &mut Text) {
        match (frame.period, frame.region()) {
            (Period::Interval, _) | (Period::Summary, None) => return,
            (Period::Total, None) => {
                out.push("\n Performance counter stats for ");
                write_subject(&frame.subject, self.style.subject, out);
            }
            (_, Some(region)) => self.write_region(region, out),
        }

        if frame.runs() > 1 {
            write!(out, " ({} runs)", frame.runs());
        }
        if self.recordings > 1 {
            write!(out, " ({} recordings)", self.recordings);
        }
        out.push(":\n\n");
    }

    fn write_region(&self, region: &Region, out: &mut Text) {
        out.push(" Region '").name(&region.name).push("', ");
        self.style
            .number(0, out, |out| write_entries(region.entries, out));

        let is_one = region.entries == 1.0;
        out.push(if is_one { " entry" } else { " entries" });
    }

    /// Decides whether this frame has column headings, and clears the screen if that was asked for.
    fn begin_headings(&mut self, frame: &Frame, out: &mut Text) -> bool {
        match (frame.period, frame.region()) {
            // These continue the table of the frame before.
            (Period::Interval, Some(_)) | (Period::Summary, None) => false,
            (Period::Interval, None) => {
                let is_due = self.intervals.is_multiple_of(INTERVALS_PER_HEADING);
                self.intervals += 1;
                out.push_if(self.style.clear_screen, CLEAR_SCREEN);
                is_due || self.style.clear_screen
            }
            _ => frame.pivot.is_some(),
        }
    }
}

/// Writes what was counted, or `title` in its place.
fn write_subject(subject: &Subject, title: Option<&str>, out: &mut Text) {
    let (before, name) = match (title, subject) {
        (Some(title), _) => ("'", title),
        (_, Subject::Command(command)) => ("'", &**command),
        (_, Subject::System) => ("'", "system wide"),
        (_, Subject::Cpus(cpus)) => ("'CPU(s) ", &**cpus),
        (_, Subject::Processes(ids)) => ("process id '", &**ids),
        (_, Subject::Threads(ids)) => ("thread id '", &**ids),
    };
    out.push(before).name(name).push("'");
}
