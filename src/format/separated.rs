//! perf's `-x` format. Programs count its fields, so nothing is quoted and nothing is added.

use std::ops::Range;

use super::spelling::{count, coverage, metric_decimals, missing, spelling};
use super::{Format, Text, region};
use crate::aggregate::{Frame, LayoutId, Level, MetricRow, Period, Pivot, Row, Scope, Value};
use crate::text::printable;

pub struct Separated {
    separator: String,
    /// Rows of the total start with the word `summary`: as in perf, even if there were no intervals.
    marks_summary: bool,
    headed: bool,
    labels: Labels,
}

/// The parts of the rows that are the same at every tick.
#[derive(Default)]
struct Labels {
    edition: LayoutId,
    /// By row: what stands between its value and its run time.
    events: Vec<String>,
    /// By metric: what follows its value.
    metrics: Vec<String>,
}

impl Labels {
    fn of(frame: &Frame, separator: &str) -> Self {
        let event = |row: &Row| {
            let cgroup = frame
                .has_cgroups
                .then(|| row.key.cgroup.as_deref().unwrap_or_default());
            let fields = ["", &row.unit, &row.name].into_iter().chain(cgroup);
            fields
                .map(|field| printable(field).into_owned() + separator)
                .collect()
        };
        let metric =
            |metric: &MetricRow| format!("{separator}{}\n", printable(&metric.label.title));
        Self {
            edition: frame.edition,
            events: frame.rows.iter().map(event).collect(),
            metrics: frame.metrics.iter().map(metric).collect(),
        }
    }
}

impl Format for Separated {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        if let Some(pivot) = &frame.pivot {
            return self.pivot(frame, pivot, out);
        }
        if self.labels.edition != frame.edition {
            self.labels = Labels::of(frame, &self.separator);
        }
        let mut stamp = None;
        for (row, label) in frame
            .rows
            .iter()
            .zip(&self.labels.events)
            .filter(|(row, _)| !row.hidden)
        {
            let start = out.mark();
            match stamp.clone() {
                Some(written) => _ = out.repeat(written),
                None => stamp = Some(start..self.stamp(frame, out).mark()),
            }
            let prefix = start..self.place(frame, row, out).mark();
            self.row(frame, row, label, prefix, out);
        }
    }
}

impl Separated {
    pub fn new(separator: &str, marks_summary: bool) -> Self {
        Self {
            separator: if separator == r"\t" { "\t" } else { separator }.to_owned(),
            marks_summary,
            headed: false,
            labels: Labels::default(),
        }
    }

    fn stamp<'t>(&self, frame: &Frame, out: &'t mut Text) -> &'t mut Text {
        match frame.period {
            Period::Interval => out.seconds(frame.window.end).push(&self.separator),
            _ if self.marks_summary && frame.pivot.is_none() => {
                out.push("summary").push(&self.separator)
            }
            _ => out,
        };
        region::fields(&frame.scope, &self.separator, out)
    }

    fn place<'t>(&self, frame: &Frame, row: &Row, out: &'t mut Text) -> &'t mut Text {
        if frame.level != Level::All {
            out.name(&row.key.label).push(&self.separator);
        }
        if frame.level.is_topology() {
            out.integer(row.places as u64).push(&self.separator);
        }
        out
    }

    fn row(&self, frame: &Frame, row: &Row, label: &str, prefix: Range<usize>, out: &mut Text) {
        let separator = &*self.separator;
        count(out, row).push(label);
        if let Some(spread) = row.spread {
            out.fixed(spread, 2).push("%").push(separator);
        }
        coverage(out.integer(row.figure.running).push(separator), &row.figure).push(separator);
        let titles = &self.labels.metrics[row.metrics.clone()];
        let mut metrics = frame.metrics[row.metrics.clone()]
            .iter()
            .zip(titles)
            .filter(|(metric, _)| metric.is_shown());
        match metrics.next() {
            Some((first, title)) => value(out, first).push(title),
            None => out.push(separator).push("\n"),
        };
        for (metric, title) in metrics {
            let event_fields =
                5 + usize::from(frame.has_cgroups) + usize::from(row.spread.is_some());
            out.repeat(prefix.clone());
            (0..event_fields).for_each(|_| _ = out.push(separator));
            value(out, metric).push(title);
        }
    }

    fn pivot(&mut self, frame: &Frame, pivot: &Pivot, out: &mut Text) {
        if !pivot.columns.is_empty() && !std::mem::replace(&mut self.headed, true) {
            let leading = [
                (frame.period == Period::Interval, "time"),
                (frame.scope != Scope::Unmarked, "region"),
                (frame.scope != Scope::Unmarked, "entries"),
                (frame.level != Level::All, spelling(frame.level).name),
                (frame.level.is_topology(), "ctrs"),
                (frame.has_cgroups, "cgroup"),
            ];
            let leading = leading
                .into_iter()
                .filter(|(present, _)| *present)
                .map(|(_, heading)| heading);
            for heading in leading.chain(pivot.columns.iter().map(|column| &*column.title)) {
                out.name(heading).push(&self.separator);
            }
            out.push("\n");
        }
        for line in frame.shown_lines(pivot) {
            let row = &frame.rows[line.row];
            self.place(frame, row, self.stamp(frame, out));
            if frame.has_cgroups {
                out.name(row.key.cgroup.as_deref().unwrap_or_default())
                    .push(&self.separator);
            }
            for cell in &line.cells {
                if let Some(metric) = cell
                    .map(|index| &frame.metrics[index])
                    .filter(|metric| metric.is_shown())
                {
                    value(out, metric);
                }
                out.push(&self.separator);
            }
            out.push("\n");
        }
    }
}

/// As in perf, the field is empty for a division by zero and for a share below zero.
fn value<'t>(out: &'t mut Text, metric: &MetricRow) -> &'t mut Text {
    match metric.figure.value {
        Value::Real(value) if value < 0.0 && metric.is_out_of_range() => out,
        Value::Real(value) => out.fixed(value, metric_decimals(metric)),
        Value::Undefined => out,
        other => out.push(missing(other)),
    }
}
