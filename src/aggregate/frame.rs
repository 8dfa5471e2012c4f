//! The finished rows for one window of time. Formats print these and compute nothing.

use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use super::measurement::{Measurement, Value};
use crate::stream::{Exit, Level, Subject, Topdown};

/// The name of the comment that gives a row's count by the second of wall time.
pub(super) const RATE_COMMENT: &str = "per_wall_second";

/// All that is printed for one interval or one total.
#[derive(Debug)]
pub struct Frame {
    /// Frames with the same id have the same rows, so a format may keep what it made of their labels.
    pub layout_id: LayoutId,
    pub subject: Subject,
    pub scope: Scope,
    pub period: Period,
    pub window: Window,
    /// The level that was asked for. `percore` rows may have another.
    pub level: Level,
    pub has_cgroups: bool,
    /// `--totals` was given, so rows may also be of sockets and of the machine.
    pub has_totals: bool,
    /// `--sort` or `--limit` has put the rows in order.
    pub is_ranked: bool,
    pub rows: Vec<Row>,
    pub metrics: Vec<MetricRow>,
    /// The metrics as a table, if only they are wanted.
    pub pivot: Option<Pivot>,
    /// The footer of a total or a summary.
    pub times: Option<Times>,
}

impl Frame {
    /// The region that it covers, if it covers one.
    pub fn region(&self) -> Option<&Region> {
        match &self.scope {
            Scope::Region(region) => Some(region),
            Scope::Unmarked | Scope::WholeRun => None,
        }
    }

    /// How many runs it is the mean of.
    pub fn runs(&self) -> usize {
        self.times.as_ref().map_or(1, |times| times.elapsed.len())
    }

    /// The rows that are not hidden.
    pub fn shown_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| !row.hidden)
    }

    /// The lines of `pivot` that have a metric whose row is shown.
    pub fn shown_lines<'f>(&'f self, pivot: &'f Pivot) -> impl Iterator<Item = &'f PivotLine> {
        let is_shown = |&metric: &usize| !self.rows[self.metrics[metric].row].hidden;
        let lines = pivot.lines.iter();

        lines.filter(move |line| line.cells.iter().flatten().any(is_shown))
    }

    /// The metrics that are printed beside `row`.
    pub fn metrics_of(&self, row: &Row) -> impl Iterator<Item = &MetricRow> {
        let metrics = &self.metrics[row.metrics.clone()];
        metrics.iter().filter(|metric| metric.is_shown())
    }
}

/// The identity of one set of rows. The default is that of no frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LayoutId(u64);

impl LayoutId {
    /// An id that no other layout has. One format prints the frames of several aggregators.
    pub(super) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);

        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The part of the run that a frame covers.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// All of a run without `--regions`.
    Unmarked,
    /// All of a run with `--regions`.
    WholeRun,
    Region(Region),
}

/// A part of a run that the command marked.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub name: Rc<str>,
    /// How often it was begun within the window. Over several runs, this is the mean.
    pub entries: f64,
}

/// The kind of window that a frame covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Interval,
    /// A whole run, or the mean of several.
    Total,
    /// The total that follows a run's intervals.
    Summary,
}

/// The time that a frame covers.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The time from the run's beginning to the window's end.
    pub end: Duration,
    /// The time of day at its end.
    pub wall_clock: SystemTime,
    /// For how long the events were enabled within it.
    pub counting: Duration,
}

/// The elapsed times behind a total.
#[derive(Clone, Debug, Default)]
pub struct Times {
    /// One for each run.
    pub elapsed: Vec<Duration>,
    /// In seconds.
    pub mean: f64,
    pub standard_error: f64,
    /// The command's own accounting, for a single run of a command.
    pub usage: Option<Exit>,
    /// In a sum of recordings: the fastest and the slowest, in seconds.
    pub extremes: Option<Extremes>,
}

/// The least and the most that any one of several merged recordings has.
#[derive(Clone, Debug)]
pub struct Extremes {
    pub min: Extreme,
    pub max: Extreme,
}

/// A number, and the name of the recording that it is from.
#[derive(Clone, Debug)]
pub struct Extreme {
    pub value: Value,
    pub recording: Rc<str>,
}

/// What sets a row apart from the other rows of the same event.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub level: Level,
    /// The numbers in the label, from the widest to the narrowest. A core has its socket, die and
    /// core; unused numbers are zero.
    pub ids: [u32; 4],
    /// The place as perf writes it: `CPU3`, `S0-D0-C1`, `sleep-123`. Empty for the whole target.
    pub label: String,
    /// The name in the label, if the place is a task or a name.
    pub thread_name: Option<String>,
    pub cgroup: Option<String>,
}

/// One event in one place.
#[derive(Clone, Debug)]
pub struct Row {
    pub key: Rc<Key>,
    /// How many counters it sums: one for each CPU or thread, and as in perf, for each PMU there.
    pub places: usize,
    /// With `--per-comm`: how many processes have its name.
    pub processes: Option<usize>,
    pub name: String,
    pub unit: String,
    /// The PMU, unless the row sums several.
    pub pmu: Option<String>,
    /// Its scale has a fraction, so its values have too.
    pub fractional: bool,
    /// Its value is a level or a rate, and not a count that adds up over time.
    pub gauge: bool,
    /// Its values in several places add up to a total, as counts and their rates do.
    pub adds_up: bool,
    /// It shows one of several uncore boxes or sensor chips.
    pub is_one_box: bool,
    /// It happens only in the kernel and is counted only in user mode, so a zero says nothing.
    pub kernel_only: bool,
    pub measurement: Measurement,
    /// The standard error of the mean of several runs, in percent of that mean.
    pub spread: Option<f64>,
    /// Set in a sum of recordings, if several have the row.
    pub extremes: Option<Box<Extremes>>,
    /// Set in the frame of a region.
    pub in_region: Option<RowInRegion>,
    /// Its cgroup or task ended without having run in this interval. It is hidden, and the next
    /// interval no longer has it.
    pub is_over: bool,
    pub hidden: bool,
    /// The indexes of the frame's metrics that are printed beside it.
    pub metrics: Range<usize>,
}

impl Row {
    /// How often its region was entered; 0 in a frame of the whole run.
    pub fn entries(&self) -> f64 {
        self.in_region.map_or(0.0, |in_region| in_region.entries)
    }
}

/// What a row of a region has beyond its count.
#[derive(Clone, Copy, Debug)]
pub struct RowInRegion {
    /// How often the region was entered; for a task's row, by that task.
    pub entries: f64,
    /// The mean for each entry. Intervals and gauges have none.
    pub per_entry: Option<f64>,
    /// What a region with nothing in it counts, if that was measured.
    pub empty_region: Option<f64>,
}

/// One metric in one place.
#[derive(Clone, Debug)]
pub struct MetricRow {
    /// The index of the row that it is printed beside.
    pub row: usize,
    pub label: Rc<MetricLabel>,
    /// [`MetricLabel::is_share`], kept here so that a tick need not read the label.
    pub(super) is_share: bool,
    /// Whether its label has a unit, kept here for the same reason.
    pub has_unit: bool,
    pub measurement: Measurement,
    /// Whether it is over its threshold. `None` if it has none, or if that has no value.
    pub over_threshold: Option<bool>,
    /// Set in a sum of recordings, if several have the metric.
    pub extremes: Option<Box<Extremes>>,
}

impl MetricRow {
    /// Whether it is printed. A comment is left out while it has no number.
    pub fn is_shown(&self) -> bool {
        self.measurement.value.number().is_some() || !self.label.comment
    }

    /// Whether it is a percentage that lies outside 0 to 100, so that its formula cannot hold for
    /// these counts.
    pub fn is_out_of_range(&self) -> bool {
        const ROUNDING: f64 = 0.05;
        let is_outside = |value| !(-ROUNDING..=100.0 + ROUNDING).contains(&value);

        self.is_share && self.measurement.value.number().is_some_and(is_outside)
    }
}

/// What all the rows of one metric are called.
#[derive(Clone, Debug)]
pub struct MetricLabel {
    /// Its position among the metrics that were asked for.
    pub number: usize,
    pub name: String,
    pub unit: Option<String>,
    /// As perf prints it: the unit, two spaces and the name.
    pub title: String,
    /// The core type that it describes on a hybrid CPU, or its one uncore box.
    pub pmu: Option<String>,
    /// `pmu` is an uncore box, and other rows have the same metric for other boxes.
    pub is_of_one_box: bool,
    pub topdown: Option<Topdown>,
    /// It is a `#` comment that nobody asked for.
    pub comment: bool,
}

impl MetricLabel {
    /// Whether it is one of perf's rates, which for a task or a cgroup are per second of CPU time.
    pub fn is_rate_of_perf(&self) -> bool {
        matches!(
            &*self.name,
            "cs_per_second"
                | "migrations_per_second"
                | "page_faults_per_second"
                | "branch_frequency"
        )
    }

    /// Whether it takes the clock of a task or a cgroup for the time in which that ran.
    pub(super) fn needs_cpu_time(&self) -> bool {
        self.is_rate_of_perf() || matches!(&*self.name, "CPUs_utilized" | "per_cpu_second")
    }

    /// The uncore box that it is of, if it is of only one.
    pub(super) fn own_box(&self) -> Option<&String> {
        if self.is_of_one_box {
            self.pmu.as_ref()
        } else {
            None
        }
    }

    /// Whether the metric is a percentage of a whole.
    pub fn is_share(&self) -> bool {
        let unit = self.unit.as_deref();
        unit.is_some_and(|unit| unit.starts_with('%'))
    }

    /// Whether it is a comment that only gives its row's count by the second.
    pub fn restates_its_row(&self) -> bool {
        let unit = self.unit.as_deref();
        let is_rate = self.name == RATE_COMMENT || unit.is_some_and(|unit| unit.ends_with("/sec"));
        self.comment && is_rate
    }
}

/// The table of `--metric-only`: a column for each metric and a line for each key.
#[derive(Debug, Default)]
pub struct Pivot {
    pub columns: Vec<Rc<MetricLabel>>,
    pub lines: Vec<PivotLine>,
    /// Some lines are of one uncore box.
    pub has_pmus: bool,
}

/// One line of a [`Pivot`].
#[derive(Debug)]
pub struct PivotLine {
    /// The index of a row that has the line's key.
    pub row: usize,
    /// The uncore box that it is of, if it is of one.
    pub pmu: Option<String>,
    /// For each column, an index into the frame's metrics.
    pub cells: Vec<Option<usize>>,
}
