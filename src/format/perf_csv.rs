//! perf's `-x` format. Its readers split lines at the separator and count the fields, so nothing is
//! quoted and only `--regions` adds fields.
//!
//! ```text
//! [time,][region,entries,][place,[count,]]value,unit,event,[cgroup,][spread,]run-time,running%,metric-value,metric-unit
//! ```

use std::ops::Range;

use super::spelling::{
    ALL, metric_decimals, metric_value, missing, place_label, spelling, write_count, write_entries,
    write_running_percent,
};
use super::{Format, Text};
use crate::aggregate::{Frame, LayoutId, Level, MetricRow, Period, Pivot, Row, Scope, Value};
use crate::text::{StringList, printable};

/// The fields from `value` to `running%`, without the optional ones.
const EVENT_FIELDS: usize = 5;

/// The format of `-x`.
pub struct PerfCsv {
    separator: String,
    /// Rows of the total start with the word `summary`: as in perf, even if there were no intervals.
    marks_summary: bool,
    /// The heading of `--metric-only` has been written.
    has_heading: bool,
    labels: CachedLabels,
}

/// The text of the rows that is the same at every tick, with its separators.
#[derive(Default)]
struct CachedLabels {
    layout: LayoutId,
    /// For each row, its place.
    places: StringList,
    /// For each row, the fields between its value and its spread.
    events: StringList,
    /// For each metric, the rest of the line after its value.
    metrics: StringList,
}

impl CachedLabels {
    fn new(frame: &Frame, separator: &str) -> Self {
        let mut labels = Self {
            layout: frame.layout_id,
            ..Self::default()
        };

        for row in &frame.rows {
            let mut place = String::new();
            if frame.level != Level::All {
                place = place_field(row, separator) + separator;
            }
            if let Some(processes) = row.processes {
                place += &format!("{processes}{separator}");
            }
            labels.places.push(&[&place]);

            let fields = ["", &printable(&row.unit), &printable(&row.name), ""];
            let mut event = fields.join(separator);
            if frame.has_cgroups {
                event += &cgroup_field(row, separator);
                event += separator;
            }
            labels.events.push(&[&event]);
        }

        for metric in &frame.metrics {
            let title = printable(&metric.label.title);
            labels.metrics.push(&[separator, &title, "\n"]);
        }
        labels
    }
}

impl Format for PerfCsv {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        if self.labels.layout != frame.layout_id {
            self.labels = CachedLabels::new(frame, &self.separator);
        }

        match &frame.pivot {
            Some(pivot) => self.write_metric_table(frame, pivot, out),
            None => self.write_rows(frame, out),
        }
    }
}

impl PerfCsv {
    /// The format with this `separator`, in which `\t` stands for a tab as it does in perf.
    /// `marks_summary` starts the rows of a total with the word `summary`.
    pub fn new(separator: &str, marks_summary: bool) -> Self {
        let separator = if separator == r"\t" { "\t" } else { separator };
        Self {
            separator: separator.to_owned(),
            marks_summary,
            has_heading: false,
            labels: CachedLabels::default(),
        }
    }

    fn write_rows(&self, frame: &Frame, out: &mut Text) {
        // The time is formatted for the first row, and copied for the others.
        let mut time_fields: Option<Range<usize>> = None;

        for (index, row) in frame.rows.iter().enumerate() {
            if row.hidden {
                continue;
            }

            let start = out.mark();
            if let Some(written) = &time_fields
                && row.in_region.is_none()
            {
                out.repeat(written.clone());
            } else {
                self.write_time_and_region(frame, row, out);
                time_fields = Some(start..out.mark());
            }
            self.write_place(frame, index, out);
            let prefix = start..out.mark();

            self.write_event(row, self.labels.events.get(index), out);
            self.write_metrics(frame, row, prefix, out);
        }
    }

    fn write_time_and_region(&self, frame: &Frame, row: &Row, out: &mut Text) {
        let separator = &*self.separator;

        if frame.period == Period::Interval {
            out.seconds(frame.window.end).push(separator);
        } else if self.marks_summary && frame.pivot.is_none() {
            out.push("summary").push(separator);
        }

        match &frame.scope {
            Scope::Unmarked => {}
            Scope::WholeRun => {
                out.push(separator).push(separator);
            }
            Scope::Region(region) => {
                write_field(&region.name, separator, out);
                write_entries(row.entries(), out.push(separator)).push(separator);
            }
        }
    }

    #[inline(always)]
    fn write_place(&self, frame: &Frame, row: usize, out: &mut Text) {
        out.push(self.labels.places.get(row));
        if frame.level.is_topology() {
            let counters = frame.rows[row].places as u64;
            out.integer(counters).push(&self.separator);
        }
    }

    fn write_event(&self, row: &Row, label: &str, out: &mut Text) {
        let separator = &*self.separator;

        write_count(row, out).push(label);
        if let Some(spread) = row.spread {
            out.fixed(spread, 2).push("%").push(separator);
        }
        out.integer(row.measurement.running).push(separator);
        write_running_percent(&row.measurement, out).push(separator);
    }

    /// Ends the row with its first metric. Each further one gets a line that repeats `prefix` and
    /// leaves the event's fields empty.
    fn write_metrics(&self, frame: &Frame, row: &Row, prefix: Range<usize>, out: &mut Text) {
        let mut is_first = true;

        for index in row.metrics.clone() {
            let metric = &frame.metrics[index];
            if !metric.is_shown() {
                continue;
            }

            if !is_first {
                out.repeat(prefix.clone());
                let optional = usize::from(frame.has_cgroups) + usize::from(row.spread.is_some());
                for _ in 0..EVENT_FIELDS + optional {
                    out.push(&self.separator);
                }
            }
            let event = is_first.then_some(&row.measurement);
            write_metric_value(metric, metric_value(metric, event), out);
            out.push(self.labels.metrics.get(index));
            is_first = false;
        }

        if is_first {
            out.push(&self.separator).push("\n");
        }
    }

    /// `--metric-only`: a heading, then a line for each place. Every field ends with the separator.
    fn write_metric_table(&mut self, frame: &Frame, pivot: &Pivot, out: &mut Text) {
        if !self.has_heading && !pivot.columns.is_empty() {
            self.write_heading(frame, pivot, out);
            self.has_heading = true;
        }

        for line in frame.shown_lines(pivot) {
            self.write_time_and_region(frame, &frame.rows[line.row], out);
            self.write_place(frame, line.row, out);
            if pivot.has_pmus {
                write_field(line.pmu.as_deref().unwrap_or(ALL), &self.separator, out);
                out.push(&self.separator);
            }
            if frame.has_cgroups {
                out.push(&cgroup_field(&frame.rows[line.row], &self.separator));
                out.push(&self.separator);
            }

            for cell in &line.cells {
                if let Some(metric) = cell.map(|index| &frame.metrics[index])
                    && metric.is_shown()
                {
                    write_metric_value(metric, metric_value(metric, None), out);
                }
                out.push(&self.separator);
            }
            out.push("\n");
        }
    }

    fn write_heading(&self, frame: &Frame, pivot: &Pivot, out: &mut Text) {
        let leading_columns = [
            (frame.period == Period::Interval, "time"),
            (frame.scope != Scope::Unmarked, "region"),
            (frame.scope != Scope::Unmarked, "entries"),
            (frame.level != Level::All, spelling(frame.level).name),
            (frame.level.is_topology(), "ctrs"),
            (frame.level == Level::Comm, "processes"),
            (pivot.has_pmus, "pmu"),
            (frame.has_cgroups, "cgroup"),
        ];
        for (is_present, heading) in leading_columns {
            if is_present {
                out.push(heading).push(&self.separator);
            }
        }

        for column in &pivot.columns {
            out.name(&column.title).push(&self.separator);
        }
        out.push("\n");
    }
}

/// As in perf, the field is empty for a division by zero and for a share below zero.
fn write_metric_value(metric: &MetricRow, value: Value, out: &mut Text) {
    match value {
        Value::Real(number) if number < 0.0 && metric.is_out_of_range() => out,
        Value::Real(number) => out.fixed(number, metric_decimals(metric)),
        Value::Undefined => out,
        other => out.push(missing(other)),
    };
}

fn place_field(row: &Row, separator: &str) -> String {
    if !row.key.level.is_of_tasks() && row.key.level != Level::Recording {
        return place_label(row).to_owned();
    }

    let mut field = Text::default();
    write_field(&row.key.label, separator, &mut field);
    field.as_str().to_owned()
}

fn cgroup_field(row: &Row, separator: &str) -> String {
    let mut field = Text::default();
    let cgroup = row.key.cgroup.as_deref().unwrap_or_default();
    write_field(cgroup, separator, &mut field);
    field.as_str().to_owned()
}

/// Writes a name that the counted programs chose. The format has no quotes, so a character is
/// escaped, as in `\u{2c}`, if it would split the field, hide the line as a comment or start a
/// spreadsheet's formula.
fn write_field(name: &str, separator: &str, out: &mut Text) {
    let first_visible = name.len() - name.trim_start().len();

    for (at, c) in name.char_indices() {
        let splits_field = separator.contains(c) || c == '"';
        let changes_meaning = at == first_visible && "#=+-@".contains(c);

        if splits_field || changes_meaning {
            write!(out, "{}", c.escape_unicode());
        } else {
            out.name(c.encode_utf8(&mut [0; 4]));
        }
    }
}
