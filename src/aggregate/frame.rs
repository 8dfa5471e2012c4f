//! The finished figures for one window of time. Formats print these and compute nothing.

use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use super::Level;
use crate::stream::{Exit, Subject, Topdown};

#[derive(Debug)]
pub struct Frame {
    /// Frames with the same one have the same rows, so a format may keep what it made of their labels.
    pub edition: LayoutId,
    pub subject: Subject,
    pub scope: Scope,
    pub period: Period,
    pub window: Window,
    /// The level that was asked for; `percore` rows may have another.
    pub level: Level,
    pub has_cgroups: bool,
    pub rows: Vec<Row>,
    pub metrics: Vec<MetricRow>,
    /// The metrics as a table, if only they are wanted.
    pub pivot: Option<Pivot>,
    /// For a total or a summary.
    pub times: Option<Times>,
}

/// The part of the run that a frame covers.
#[derive(Debug, PartialEq)]
pub enum Scope {
    /// All of a run without `--regions`.
    Unmarked,
    WholeRun,
    Region(Region),
}

#[derive(Debug, PartialEq)]
pub struct Region {
    pub name: Rc<str>,
    /// How often it was begun within the window; over several runs, the mean.
    pub entries: f64,
}

/// Equal only to its own clones.
#[derive(Clone, Debug, Default)]
pub struct LayoutId(Rc<()>);

impl PartialEq for LayoutId {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Interval,
    /// A whole run, or the mean of several.
    Total,
    /// The total that follows a run's intervals.
    Summary,
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// From the run's beginning to the window's end.
    pub end: Duration,
    pub wall_clock: SystemTime,
    /// For how long counting was on within it.
    pub counting: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Times {
    /// One for each run.
    pub elapsed: Vec<Duration>,
    pub mean: f64,
    pub standard_error: f64,
    /// For a single run of a command.
    pub usage: Option<Exit>,
}

/// What sets a row apart from others of the same event.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub level: Level,
    /// As perf writes it: `CPU3`, `S0-D0-C1`, `sleep-123`; empty for the whole target.
    pub label: String,
    pub cgroup: Option<String>,
}

#[derive(Debug)]
pub struct Row {
    pub key: Rc<Key>,
    /// How many CPUs or threads it sums.
    pub places: usize,
    pub name: String,
    pub unit: String,
    /// The PMU, unless the row sums several.
    pub pmu: Option<String>,
    /// Its scale has a fraction, so its values have too.
    pub fractional: bool,
    pub gauge: bool,
    pub figure: Measurement,
    /// The standard error of the mean of several runs, in percent of that mean.
    pub spread: Option<f64>,
    /// Its cgroup was removed before this interval.
    pub is_over: bool,
    pub hidden: bool,
    /// The metrics that are printed beside it.
    pub metrics: Range<usize>,
}

#[derive(Debug)]
pub struct MetricRow {
    /// The row that it is printed beside.
    pub row: usize,
    pub label: Rc<MetricLabel>,
    /// From the label, which a tick need not visit.
    pub(super) is_share: bool,
    pub figure: Measurement,
    /// Whether its threshold says that it deserves a look.
    pub concern: Option<bool>,
}

#[derive(Debug)]
pub struct MetricLabel {
    pub name: String,
    pub unit: Option<String>,
    /// As perf prints it: the unit, two spaces and the name.
    pub title: String,
    pub pmu: Option<String>,
    pub topdown: Option<Topdown>,
    pub comment: bool,
}

/// A value, and how far to trust it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Measurement {
    pub value: Value,
    /// Nanoseconds, summed over its counters. A metric has those of its least covered input.
    pub enabled: u64,
    pub running: u64,
    /// Some counter behind it failed, stopped or never ran.
    pub partial: bool,
    pub error: ErrorBar,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    Count(u64),
    Real(f64),
    /// What was watched did not run: a true zero, which perf prints as not counted.
    Idle,
    #[default]
    NotCounted,
    NotSupported,
    /// A metric whose inputs were counted, but that divides by zero.
    Undefined,
}

/// The uncertainty that multiplexing adds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ErrorBar {
    #[default]
    Exact,
    /// Half the width of the 95% interval, in percent of the value.
    Percent(f64),
    Unknown,
}

#[derive(Debug, Default)]
pub struct Pivot {
    pub columns: Vec<Rc<MetricLabel>>,
    pub lines: Vec<PivotLine>,
}

#[derive(Debug)]
pub struct PivotLine {
    /// A row with the line's key.
    pub row: usize,
    /// For each column, an index into the frame's metrics.
    pub cells: Vec<Option<usize>>,
}

impl Value {
    /// `None` for all that perf prints without a number.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Count(count) => Some(count as f64),
            Self::Real(value) => Some(value),
            _ => None,
        }
    }

    /// Like [`Self::number`], but a target that did not run has counted zero.
    pub fn or_idle_zero(self) -> Option<f64> {
        if self == Self::Idle {
            Some(0.0)
        } else {
            self.number()
        }
    }
}

impl ErrorBar {
    /// In the unit of `value`, squared, which is how independent bars add up; NaN if it is unknown.
    pub(super) fn squared_half_width(self, value: f64) -> f64 {
        match self {
            Self::Exact => 0.0,
            Self::Percent(percent) => (value * percent / 100.0).powi(2),
            Self::Unknown => f64::NAN,
        }
    }

    /// Whether the two read the same once rounded.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Percent(a), Self::Percent(b)) => (a - b).abs() < 0.01,
            _ => self == other,
        }
    }
}

impl Measurement {
    /// The share of the time for which it was counted, in hundredths of a percent, never rounded up.
    pub fn coverage(&self) -> u64 {
        match self.running >= self.enabled {
            true => 10_000,
            false => (u128::from(self.running) * 10_000 / u128::from(self.enabled)) as u64,
        }
    }

    /// It was counted for some of the time, but not for all.
    pub fn is_multiplexed(&self) -> bool {
        self.running > 0 && self.running < self.enabled
    }
}

impl MetricLabel {
    pub fn is_share(&self) -> bool {
        self.unit
            .as_deref()
            .is_some_and(|unit| unit.starts_with('%'))
    }

    /// A comment that only gives its row's count by the second.
    pub(super) fn restates_its_row(&self) -> bool {
        self.comment
            && self
                .unit
                .as_deref()
                .is_some_and(|unit| unit.ends_with("/sec"))
    }
}

impl MetricRow {
    /// A comment is there only while it has something to say.
    pub fn is_shown(&self) -> bool {
        self.figure.value.number().is_some() || !self.label.comment
    }

    /// A share of the pipeline or of a whole cannot lie outside 0 to 100%.
    pub fn is_out_of_range(&self) -> bool {
        const ROUNDING: f64 = 0.05;
        let is_outside = |value| !(-ROUNDING..=100.0 + ROUNDING).contains(&value);
        self.is_share && self.figure.value.number().is_some_and(is_outside)
    }
}

impl Frame {
    pub fn region(&self) -> Option<&Region> {
        if let Scope::Region(region) = &self.scope {
            Some(region)
        } else {
            None
        }
    }

    /// How many runs it is the mean of.
    pub fn runs(&self) -> usize {
        self.times.as_ref().map_or(1, |times| times.elapsed.len())
    }

    pub fn shown_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| !row.hidden)
    }

    /// Those with a metric whose row is shown.
    pub fn shown_lines<'f>(&'f self, pivot: &'f Pivot) -> impl Iterator<Item = &'f PivotLine> {
        let is_shown = |&metric: &usize| !self.rows[self.metrics[metric].row].hidden;
        pivot
            .lines
            .iter()
            .filter(move |line| line.cells.iter().flatten().any(is_shown))
    }

    pub fn metrics_of(&self, row: &Row) -> impl Iterator<Item = &MetricRow> {
        self.metrics[row.metrics.clone()]
            .iter()
            .filter(|metric| metric.is_shown())
    }
}
