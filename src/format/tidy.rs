//! `--format csv` and `--format jsonl`: a record for each event and metric, with the same columns
//! however they are grouped. Only `--per-run`, `--regions`, tags and a sum of recordings add columns,
//! at the end.

use std::time::{Duration, UNIX_EPOCH};

pub use super::records::Syntax;
use super::records::{Datum, RecordWriter};
use super::spelling::spelling;
use super::{Format, Text};
use crate::aggregate::{
    ErrorBar, Extremes, Frame, Key, Level, Measurement, MetricRow, Period, Row, RowInRegion, Value,
};
use crate::diagnose::{Diagnoser, Diagnosis, Share};
use crate::stream::{GapCause, Manifest, Tags};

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

/// The format of `--format csv` and `--format jsonl`.
pub struct Tidy {
    writer: RecordWriter,
    /// The `time` column of the current frame.
    time: Text,
    is_header_written: bool,
    /// Each record says which run it is of, and how that ended.
    per_run: bool,
    runs_begun: u64,
    /// The first run has regions, so there are columns for their means.
    has_regions: bool,
    /// Those of the first run. Each has a column.
    tags: Tags,
    diagnoser: Option<Diagnoser>,
    /// The records are sums of recordings, and have the columns of their extremes.
    is_merged: bool,
}

/// The columns that differ between the records of one frame.
struct TidyRecord<'a> {
    key: &'a Key,
    kind: &'static str,
    name: &'a str,
    unit: Option<&'a str>,
    pmu: Option<&'a str>,
    measurement: Measurement,
    status: &'static str,
    is_idle: bool,
    /// It is of one of several uncore boxes.
    is_one_box: bool,
    spread: Option<f64>,
    extremes: Option<&'a Extremes>,
    in_region: Option<RowInRegion>,
    processes: Option<usize>,
}

impl<'a> TidyRecord<'a> {
    fn of_event(row: &'a Row) -> Self {
        // A column of counts stays one of integers.
        let mut measurement = row.measurement;
        if measurement.value == Value::Idle && !row.fractional {
            measurement.value = Value::Count(0);
        }

        Self {
            key: &row.key,
            kind: "event",
            name: &row.name,
            unit: Some(&row.unit),
            pmu: row.pmu.as_deref(),
            measurement,
            status: status(&row.measurement),
            is_one_box: row.is_one_box,
            is_idle: row.measurement.value == Value::Idle,
            spread: row.spread,
            extremes: row.extremes.as_deref(),
            in_region: row.in_region,
            processes: row.processes,
        }
    }

    fn of_metric(row: &'a Row, metric: &'a MetricRow) -> Self {
        Self {
            key: &row.key,
            kind: "metric",
            name: &metric.label.name,
            unit: metric.label.unit.as_deref(),
            pmu: metric.label.pmu.as_deref(),
            measurement: metric.measurement,
            status: metric_status(metric),
            is_one_box: metric.label.is_of_one_box,
            is_idle: metric.measurement.value == Value::Idle,
            spread: None,
            extremes: metric.extremes.as_deref(),
            in_region: row.in_region.map(|in_region| RowInRegion {
                per_entry: None,
                empty_region: None,
                ..in_region
            }),
            processes: row.processes,
        }
    }

    /// A record of `--diagnose` that has only text, in the column `name`.
    fn of_text(key: &'a Key, kind: &'static str, text: &'a str) -> Self {
        Self {
            key,
            kind,
            name: text,
            unit: None,
            pmu: None,
            measurement: Measurement::default(),
            status: "",
            spread: None,
            extremes: None,
            in_region: None,
            processes: None,
            is_one_box: false,
            is_idle: false,
        }
    }

    fn of_share(key: &'a Key, share: &'a Share) -> Self {
        let mut measurement = Measurement {
            value: Value::Real(share.percent),
            error: match share.error {
                Some(0.0) => ErrorBar::Exact,
                Some(points) if share.percent > 0.0 => {
                    ErrorBar::Percent(100.0 * points / share.percent)
                }
                _ => ErrorBar::Unknown,
            },
            ..Measurement::default()
        };
        if share.is_partial {
            measurement.gaps = GapCause::Unknown.into();
        }

        Self {
            unit: Some(if share.is_of_slots {
                "% of slots"
            } else {
                "% of time"
            }),
            measurement,
            status: status(&measurement),
            ..Self::of_text(key, "share", &share.name)
        }
    }
}

impl Format for Tidy {
    fn begin_run(&mut self, manifest: &Manifest) {
        self.runs_begun += 1;

        if self.runs_begun == 1 && manifest.regions {
            self.has_regions = true;
            self.writer.add_column("per_entry");
            self.writer.add_column("empty_region");
        }
        if self.runs_begun == 1
            && let Some(provenance) = &manifest.provenance
        {
            self.tags.clone_from(&provenance.tags);
            for key in self.tags.keys() {
                self.writer.add_column(format!("tag_{key}"));
            }
        }
        if self.runs_begun == 1 && manifest.recordings.len() > 1 {
            self.is_merged = true;
            for column in ["min", "min_recording", "max", "max_recording"] {
                self.writer.add_column(column);
            }
        }

        // With `--per-recording`, each has values of its own.
        let own_tags = manifest
            .provenance
            .as_ref()
            .map(|provenance| &provenance.tags);
        for (key, value) in &mut self.tags {
            *value = own_tags
                .and_then(|tags| tags.get(key))
                .cloned()
                .unwrap_or_default();
        }
    }

    fn header(&self) -> Option<String> {
        self.writer.header()
    }

    fn frame(&mut self, frame: &Frame, out: &mut Text) {
        if !self.is_header_written {
            out.push(&self.writer.header().unwrap_or_default());
            self.is_header_written = true;
        }

        let wall_clock = frame.window.wall_clock.max(UNIX_EPOCH);
        self.time.clear();
        write!(
            self.time,
            "{}",
            humantime::format_rfc3339_micros(wall_clock)
        );

        let is_metric_only = frame.pivot.is_some();
        for row in frame.shown_rows() {
            if !is_metric_only {
                self.write_record(frame, &TidyRecord::of_event(row), out);
            }

            // The `#` comments are for people. A program gets the metrics that it asked for.
            for metric in frame.metrics_of(row) {
                if is_metric_only || !metric.label.comment {
                    self.write_record(frame, &TidyRecord::of_metric(row, metric), out);
                }
            }
        }

        if let Some(diagnoser) = &self.diagnoser
            && let Some(row) = frame.rows.first()
        {
            self.write_diagnosis(frame, &row.key, &diagnoser.diagnose(frame), out);
        }
    }
}

impl Tidy {
    /// The format in `syntax`. With `per_run`, its frames are of single runs, which it numbers.
    pub fn new(syntax: Syntax, per_run: bool, diagnoser: Option<Diagnoser>) -> Self {
        let mut writer = RecordWriter::new(syntax, &COLUMNS);
        if per_run {
            writer.add_column("run");
            writer.add_column("exit_status");
        }

        Self {
            writer,
            time: Text::default(),
            is_header_written: false,
            per_run,
            runs_begun: 0,
            has_regions: false,
            tags: Tags::new(),
            diagnoser,
            is_merged: false,
        }
    }

    fn write_diagnosis(&self, frame: &Frame, key: &Key, diagnosis: &Diagnosis, out: &mut Text) {
        for share in &diagnosis.shares {
            self.write_record(frame, &TidyRecord::of_share(key, share), out);
        }

        let mut write_text = |kind, text: &str| {
            self.write_record(frame, &TidyRecord::of_text(key, kind, text), out);
        };
        for step in &diagnosis.path {
            write_text("path", step);
        }
        write_text("cause", diagnosis.cause().unwrap_or("none"));
        if let Some(meaning) = diagnosis.meaning {
            write_text("meaning", meaning);
        }
        for remark in &diagnosis.remarks {
            write_text("remark", remark);
        }
        for command in &diagnosis.next {
            write_text("next", command);
        }
    }

    fn write_record(&self, frame: &Frame, record: &TidyRecord, out: &mut Text) {
        let (key, measurement) = (record.key, &record.measurement);
        let is_interval = frame.period == Period::Interval;
        let period = if is_interval { "interval" } else { "total" };
        let level = match key.level {
            // The totals have these two levels to themselves.
            Level::All | Level::Socket if frame.has_totals && record.is_one_box => "pmu",
            Level::All => "all",
            level => spelling(level).name,
        };

        let (accuracy, error_percent) = match measurement.error {
            _ if measurement.is_partial() => ("unknown", None),
            ErrorBar::Exact => ("exact", None),
            ErrorBar::Percent(percent) => ("estimate", Some(percent)),
            ErrorBar::Unknown => ("unknown", None),
        };
        let has_number = measurement.value.number().is_some() && !record.is_idle;
        let running_percent = measurement.coverage() as f64 / 100.0;
        let spread = if has_number && !is_interval {
            record.spread
        } else {
            None
        };

        let entries = match (frame.region(), record.processes) {
            (None, Some(processes)) => Datum::Integer(processes as u64),
            (region, _) => {
                let own = record.in_region.map(|in_region| in_region.entries);
                own.or(region.map(|region| region.entries)).into()
            }
        };

        let data: [Datum; COLUMNS.len()] = [
            Datum::Text(self.time.as_str()),
            seconds(frame.window.end),
            seconds(frame.window.counting),
            Datum::Text(period),
            Datum::Text(level),
            Some(&*key.label).into(),
            key.cgroup.as_deref().into(),
            record.pmu.into(),
            Datum::Text(record.kind),
            Datum::Text(record.name),
            number(measurement.value),
            record.unit.into(),
            Some(record.status).into(),
            has_number.then_some(running_percent).into(),
            has_number.then_some(accuracy).into(),
            error_percent.into(),
            Datum::Integer(frame.runs() as u64),
            spread.into(),
            frame.region().map(|region| &*region.name).into(),
            entries,
        ];

        let exit = frame.times.as_ref().and_then(|times| times.usage);
        let run = self.per_run.then_some([
            Datum::Integer(self.runs_begun),
            exit.map_or(Datum::Empty, |exit| {
                Datum::Integer(exit.status.code().into())
            }),
        ]);
        let means = self.has_regions.then(|| {
            let row = record.in_region;
            [
                row.and_then(|row| row.per_entry),
                row.and_then(|row| row.empty_region),
            ]
            .map(Datum::from)
        });
        let tags = self.tags.values().map(|value| Datum::Text(value));
        let data = data.into_iter().chain(run.into_iter().flatten());
        let data = data.chain(means.into_iter().flatten());
        let extremes = self.is_merged.then(|| extremes(record.extremes));
        self.writer
            .record(data.chain(tags).chain(extremes.into_iter().flatten()), out);
    }
}

fn number(value: Value) -> Datum<'static> {
    match value {
        Value::Count(count) => Datum::Integer(count),
        other => other.or_idle_zero().into(),
    }
}

fn extremes(extremes: Option<&Extremes>) -> [Datum<'_>; 4] {
    let Some(Extremes { min, max }) = extremes else {
        return [const { Datum::Empty }; 4];
    };

    [
        number(min.value),
        Datum::Text(&min.recording),
        number(max.value),
        Datum::Text(&max.recording),
    ]
}

/// Dividing the nanoseconds gives the shortest decimal, which `Duration::as_secs_f64` may miss.
fn seconds(time: Duration) -> Datum<'static> {
    Datum::Real(time.as_nanos() as f64 / 1e9)
}

/// The `status` column of an event.
pub(super) fn status(measurement: &Measurement) -> &'static str {
    match measurement.value {
        _ if measurement.is_partial() => "partial",
        Value::Count(_) | Value::Real(_) => "counted",
        Value::Idle => "idle",
        Value::NotCounted | Value::KernelOnly => "not counted",
        Value::NotSupported => "not supported",
        Value::Undefined => "undefined",
    }
}

/// The `status` column of a metric.
pub(super) fn metric_status(metric: &MetricRow) -> &'static str {
    if metric.is_out_of_range() && !metric.measurement.is_partial() {
        "out of range"
    } else {
        status(&metric.measurement)
    }
}
