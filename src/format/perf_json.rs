//! perf's `-j` format: one object on each line, with perf's spacing and key order, and with values
//! in strings. Its readers reject unknown keys, so only `--regions` adds any.

use super::spelling::{
    ALL, metric_decimals, metric_value, missing, spelling, write_entries, write_running_percent,
};
use super::{Format, Text};
use crate::aggregate::{Frame, Level, MetricRow, Period, Pivot, Row, Value};

/// The decimals of `counter-value` and `metric-value`.
const DECIMALS: usize = 6;

/// The format of `-j`.
pub struct PerfJson;

impl Format for PerfJson {
    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        if let Some(pivot) = &frame.pivot {
            write_metric_table(frame, pivot, out);
            return;
        }

        for row in frame.shown_rows() {
            write_row(frame, row, out);
        }
    }
}

fn write_row(frame: &Frame, row: &Row, out: &mut Text) {
    let mut object = JsonObject::open(frame, row, out);
    let count = match row.measurement.value {
        // Scripts expect the 0 that perf prints. The running percentage marks it.
        Value::KernelOnly => Value::Count(0),
        value => value,
    };
    object.quoted_value("counter-value", count, DECIMALS);
    object.key("unit").json(&row.unit);
    object.key("event").json(&row.name);
    if frame.has_cgroups {
        let cgroup = row.key.cgroup.as_deref().unwrap_or_default();
        object.key("cgroup").json(cgroup);
    }
    if let Some(spread) = row.spread {
        object.key("variance").fixed(spread, 2);
    }
    object.key("event-runtime").integer(row.measurement.running);
    write_running_percent(&row.measurement, object.key("pcnt-running"));
    if let Some(in_region) = row.in_region {
        let means = [
            ("per-entry", in_region.per_entry),
            ("empty-region", in_region.empty_region),
        ];
        for (key, mean) in means {
            if let Some(mean) = mean {
                object.key(key).fixed(mean, DECIMALS);
            }
        }
    }

    let mut metrics = frame.metrics_of(row);
    if let Some(first) = metrics.next() {
        object.metric(first, metric_value(first, Some(&row.measurement)));
    }
    object.close();

    // Each further metric gets an object without the event's keys.
    for metric in metrics {
        let mut object = JsonObject::open(frame, row, out);
        object.cgroup_of(row);
        object.metric(metric, metric_value(metric, None));
        object.close();
    }
}

/// `--metric-only`: an object for each place, with a key for each metric.
fn write_metric_table(frame: &Frame, pivot: &Pivot, out: &mut Text) {
    for line in frame.shown_lines(pivot) {
        let row = &frame.rows[line.row];
        let mut object = JsonObject::open(frame, row, out);
        if pivot.has_pmus {
            object.key("pmu").json(line.pmu.as_deref().unwrap_or(ALL));
        }
        object.cgroup_of(row);

        for &index in line.cells.iter().flatten() {
            let metric = &frame.metrics[index];
            let number = metric_value(metric, None).number();
            let value = number.map_or(Value::Undefined, Value::Real);
            object.quoted_value(&metric.label.title, value, metric_decimals(metric));
        }
        object.close();
    }
}

/// An object that is being written.
struct JsonObject<'t> {
    out: &'t mut Text,
    has_keys: bool,
}

impl<'t> JsonObject<'t> {
    /// Begins an object with the keys that say when and where `row` was counted.
    fn open(frame: &Frame, row: &Row, out: &'t mut Text) -> Self {
        let mut object = Self {
            out: out.push("{"),
            has_keys: false,
        };

        if frame.period == Period::Interval {
            object.key("interval").seconds(frame.window.end);
        }
        if let Some(region) = frame.region() {
            object.key("region").json(&*region.name);
            write_entries(row.entries(), object.key("entries"));
        }

        let (level, place) = match row.key.level {
            Level::All => (frame.level, ALL),
            Level::Cpu => (Level::Cpu, row.key.label.trim_start_matches("CPU")),
            level => (level, &*row.key.label),
        };
        if level != Level::All {
            object.key(spelling(level).name).json(place);
        }
        if frame.level.is_topology() {
            object.key("counters").integer(row.places as u64);
        }
        if let Some(processes) = row.processes {
            object.key("processes").integer(processes as u64);
        }
        object
    }

    /// Writes a key, and returns the buffer for its value.
    fn key(&mut self, key: &str) -> &mut Text {
        self.out.push_if(self.has_keys, ", ");
        self.has_keys = true;
        self.out.json(key).push(" : ")
    }

    fn cgroup_of(&mut self, row: &Row) {
        if let Some(cgroup) = &row.key.cgroup {
            self.key("cgroup").json(cgroup);
        }
    }

    fn quoted_value(&mut self, key: &str, value: Value, decimals: usize) {
        let out = self.key(key).push("\"");
        match value {
            Value::Count(count) => out.integer(count).push(".000000"),
            Value::Real(value) => out.fixed(value, decimals),
            Value::Undefined => out.push("none"),
            other => out.push(missing(other)),
        };
        out.push("\"");
    }

    fn metric(&mut self, metric: &MetricRow, value: Value) {
        self.quoted_value("metric-value", value, DECIMALS);
        self.key("metric-unit").json(&metric.label.title);

        if let Some(is_over_threshold) = metric.over_threshold
            && !metric.measurement.is_partial()
        {
            let rating = if is_over_threshold { "bad" } else { "good" };
            self.key("metric-threshold").json(rating);
        }
    }

    fn close(self) {
        self.out.push("}\n");
    }
}
