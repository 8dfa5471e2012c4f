//! perf's `-j` format: an object a line, with its spacing, its key order and its numbers in strings.

use super::spelling::{coverage, metric_decimals, missing, spelling};
use super::{Format, Text, region};
use crate::aggregate::{Frame, Level, MetricRow, Period, Pivot, Row, Value};

pub struct Json;

struct Object<'t> {
    out: &'t mut Text,
    is_empty: bool,
}

impl<'t> Object<'t> {
    /// Starts with the keys that say when and where.
    fn open(frame: &Frame, row: &Row, out: &'t mut Text) -> Self {
        let mut object = Self {
            out: out.push("{"),
            is_empty: true,
        };
        if frame.period == Period::Interval {
            object.key("interval").seconds(frame.window.end);
        }
        if let Some(region) = frame.region() {
            object.key("region").json(&*region.name);
            region::entries(object.key("entries"), region);
        }
        let (level, label) = (row.key.level, &row.key.label);
        if level != Level::All {
            object
                .key(spelling(level).name)
                .json(if level == Level::Cpu {
                    label.trim_start_matches("CPU")
                } else {
                    label
                });
        }
        if frame.level.is_topology() {
            object.key("counters").integer(row.places as u64);
        }
        object
    }

    fn key(&mut self, key: &str) -> &mut Text {
        if !std::mem::take(&mut self.is_empty) {
            self.out.push(", ");
        }
        self.out.json(key).push(" : ")
    }

    fn quoted_value(&mut self, key: &str, value: Value, decimals: usize) {
        let out = self.key(key).push("\"");
        match value {
            Value::Count(count) => out.integer(count).push(".000000"),
            Value::Real(value) => out.fixed(value, decimals),
            Value::KernelOnly => out.push("0.000000"),
            Value::Undefined => out.push("none"),
            other => out.push(missing(other)),
        };
        out.push("\"");
    }

    fn metric(&mut self, metric: &MetricRow) {
        self.quoted_value("metric-value", metric.figure.value, 6);
        self.key("metric-unit").json(&metric.label.title);
        if let Some(concern) = metric.concern {
            self.key("metric-threshold")
                .json(if concern { "bad" } else { "good" });
        }
    }

    fn close(self) {
        self.out.push("}\n");
    }
}

impl Format for Json {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        match &frame.pivot {
            Some(pivot) => write_pivot(frame, pivot, out),
            None => frame
                .shown_rows()
                .for_each(|row| write_row(frame, row, out)),
        }
    }
}

fn write_row(frame: &Frame, row: &Row, out: &mut Text) {
    let mut object = Object::open(frame, row, out);
    object.quoted_value("counter-value", row.figure.value, 6);
    object.key("unit").json(&row.unit);
    object.key("event").json(&row.name);
    if frame.has_cgroups {
        object
            .key("cgroup")
            .json(row.key.cgroup.as_deref().unwrap_or_default());
    }
    if let Some(spread) = row.spread {
        object.key("variance").fixed(spread, 2);
    }
    object.key("event-runtime").integer(row.figure.running);
    coverage(object.key("pcnt-running"), &row.figure);
    for (index, metric) in frame.metrics_of(row).enumerate() {
        if index > 0 {
            object.close();
            object = Object::open(frame, row, out);
            if let Some(cgroup) = &row.key.cgroup {
                object.key("cgroup").json(cgroup);
            }
        }
        object.metric(metric);
    }
    object.close();
}

fn write_pivot(frame: &Frame, pivot: &Pivot, out: &mut Text) {
    for line in frame.shown_lines(pivot) {
        let row = &frame.rows[line.row];
        let mut object = Object::open(frame, row, out);
        if let Some(cgroup) = &row.key.cgroup {
            object.key("cgroup").json(cgroup);
        }
        for metric in line
            .cells
            .iter()
            .flatten()
            .map(|&index| &frame.metrics[index])
        {
            let value = metric
                .figure
                .value
                .number()
                .map_or(Value::Undefined, Value::Real);
            object.quoted_value(&metric.label.title, value, metric_decimals(metric));
        }
        object.close();
    }
}
