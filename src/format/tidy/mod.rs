//! `--format csv` and `--format jsonl`: a record for each event and metric, with the same columns
//! however they are grouped. Only `--per-run`, `--regions`, tags and a sum of recordings add columns,
//! at the end.

mod record;

use std::time::{Duration, UNIX_EPOCH};

use record::TidyRecord;

pub use super::records::Syntax;
use super::records::{Datum, RecordWriter};
use super::spelling::spelling;
use super::{Format, Text};
use crate::aggregate::{ErrorBar, Extremes, Frame, Key, Level, Period, Value};
use crate::diagnose::{Diagnoser, Diagnosis};
use crate::stream::{Manifest, Tags};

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

impl Format for Tidy {
    fn begin_run(&mut self, manifest: &Manifest) {
        self.runs_begun += 1;
        if self.runs_begun == 1 {
            self.add_columns(manifest);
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

    /// Adds the columns that the first run calls for.
    fn add_columns(&mut self, manifest: &Manifest) {
        if manifest.regions {
            self.has_regions = true;
            self.writer.add_column("per_entry");
            self.writer.add_column("empty_region");
        }

        if let Some(provenance) = &manifest.provenance {
            self.tags.clone_from(&provenance.tags);
            for key in self.tags.keys() {
                self.writer.add_column(format!("tag_{key}"));
            }
        }

        if manifest.recordings.len() > 1 {
            self.is_merged = true;
            for column in ["min", "min_recording", "max", "max_recording"] {
                self.writer.add_column(column);
            }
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

        let added = self.added_columns(frame, record);
        self.writer.record(data.into_iter().chain(added), out);
    }

    /// The data that follow [`COLUMNS`], in the order in which their columns were added.
    fn added_columns<'a>(
        &'a self,
        frame: &Frame,
        record: &TidyRecord<'a>,
    ) -> impl Iterator<Item = Datum<'a>> + use<'a> {
        let status = match frame.times.as_ref().and_then(|times| times.usage) {
            Some(exit) => Datum::Integer(exit.status.code().into()),
            None => Datum::Empty,
        };
        let run = [Datum::Integer(self.runs_begun), status];
        let means = [
            record.in_region.and_then(|row| row.per_entry).into(),
            record.in_region.and_then(|row| row.empty_region).into(),
        ];

        data_if(self.per_run, run)
            .chain(data_if(self.has_regions, means))
            .chain(self.tags.values().map(|value| Datum::Text(value)))
            .chain(data_if(self.is_merged, extremes(record.extremes)))
    }
}

/// `data` if the records have columns for it, and otherwise nothing.
fn data_if<const N: usize>(
    has_columns: bool,
    data: [Datum<'_>; N],
) -> impl Iterator<Item = Datum<'_>> {
    has_columns.then_some(data).into_iter().flatten()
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
