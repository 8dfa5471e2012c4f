//! The recent values of every row and metric, for the live view's sparklines.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::aggregator::Aggregator;
use super::frame::{Frame, Key, LayoutId, Window};
use super::history::{History, HistoryEntry, MAX_INTERVALS};
use super::measurement::Measurement;
use super::view::View;
use crate::stream::{Change, Snapshot, SnapshotKind};

/// An event or a metric in one place, over the latest intervals.
pub struct Trend {
    pub key: Rc<Key>,
    pub name: String,
    pub unit: String,
    pub kind: TrendKind,
    /// Of the latest interval.
    pub measurement: Measurement,
    /// Whether a metric is over its threshold.
    pub over_threshold: Option<bool>,
    /// A percentage lies outside 0 to 100.
    pub out_of_range: bool,
    /// One for each interval, oldest first.
    pub points: VecDeque<TrendPoint>,
    /// For how many more intervals a row keeps its line while it is hidden as a zero.
    pub intervals_to_keep: usize,
}

/// One interval of a [`Trend`].
#[derive(Clone, Copy)]
pub struct TrendPoint {
    /// `None` for an interval without a number.
    pub value: Option<f64>,
    /// The number lacks some events.
    pub is_partial: bool,
}

/// What the values of a [`Trend`] are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TrendKind {
    /// A count, by the second.
    Rate,
    Gauge,
    Metric,
}

impl Trend {
    fn new(key: &Rc<Key>, name: String, unit: &str, kind: TrendKind) -> Self {
        Self {
            key: key.clone(),
            name,
            unit: unit.to_owned(),
            kind,
            measurement: Measurement::default(),
            over_threshold: None,
            out_of_range: false,
            points: VecDeque::new(),
            intervals_to_keep: 0,
        }
    }

    /// The value of the latest interval.
    pub fn latest(&self) -> Option<f64> {
        self.points.back()?.value
    }

    fn add(&mut self, measurement: Measurement, window: &Window) {
        let value = match self.kind {
            TrendKind::Rate => {
                let count = measurement.value.or_idle_zero();
                count.map(|count| count / window.counting.as_secs_f64())
            }
            TrendKind::Gauge | TrendKind::Metric => measurement.value.number(),
        };

        if self.points.len() == MAX_INTERVALS {
            self.points.pop_front();
        }
        self.points.push_back(TrendPoint {
            value: value.filter(|value| value.is_finite()),
            is_partial: measurement.is_partial(),
        });
        self.measurement = measurement;
    }
}

/// The trends of one run under one view.
pub struct Trends {
    aggregator: Aggregator,
    /// Each row of the frames of `layout`, followed by its metrics.
    all: Vec<Trend>,
    layout: LayoutId,
    /// The indexes of the trends that are shown.
    shown: Vec<usize>,
    /// The latest interval; `None` until one has ended.
    pub window: Option<Window>,
}

impl Trends {
    /// The trends of `history` under `view`.
    pub fn new(history: &History, view: View) -> Self {
        let mut trends = Self {
            aggregator: Aggregator::for_intervals(&history.manifest, view),
            all: Vec::new(),
            layout: LayoutId::default(),
            shown: Vec::new(),
            window: None,
        };

        trends.aggregator.observe(&history.baseline);
        for entry in history.entries() {
            match entry {
                HistoryEntry::Change(change) => trends.change(change),
                HistoryEntry::Snapshot(snapshot) => trends.observe(snapshot),
            }
        }
        trends
    }

    /// Takes in a change, which shows at the next tick.
    pub fn change(&mut self, change: &Change) {
        self.aggregator.change(change);
    }

    /// Takes in a snapshot. A tick adds a value to every trend.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.aggregator.observe(snapshot);
        if snapshot.kind == SnapshotKind::Slice {
            return;
        }

        let frame = self.aggregator.interval();
        if self.layout != frame.layout_id {
            self.layout = frame.layout_id;
            self.all = trends_of(frame, std::mem::take(&mut self.all));
        }
        self.window = Some(frame.window);
        self.shown.clear();

        let shows_events = frame.pivot.is_none();
        let mut index = 0;
        for row in &frame.rows {
            let trend = &mut self.all[index];
            trend.add(row.measurement, &frame.window);

            // A row that is hidden as a zero keeps its line for as long as its history shows more.
            trend.intervals_to_keep = if row.hidden {
                trend.intervals_to_keep.saturating_sub(1)
            } else {
                MAX_INTERVALS
            };
            let is_shown = !row.hidden || (!row.is_over && trend.intervals_to_keep > 0);
            if is_shown && shows_events {
                self.shown.push(index);
            }
            index += 1;

            for metric in &frame.metrics[row.metrics.clone()] {
                let trend = &mut self.all[index];
                trend.add(metric.measurement, &frame.window);
                trend.over_threshold = metric.over_threshold;
                trend.out_of_range = metric.is_out_of_range();

                // A comment that has once had a value keeps its line, so the others stay in place.
                let is_worth_a_line = !metric.label.comment
                    || (trend.points.iter().any(|point| point.value.is_some())
                        && !(shows_events && metric.label.restates_its_row()));
                if is_shown && is_worth_a_line {
                    self.shown.push(index);
                }
                index += 1;
            }
        }
    }

    /// The trends that have a line, in the order of the report.
    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Trend> {
        self.shown.iter().map(|&index| &self.all[index])
    }
}

/// A trend for each row and metric of `frame`. Those that are among `earlier` keep their values.
fn trends_of(frame: &Frame, earlier: Vec<Trend>) -> Vec<Trend> {
    let mut trends = Vec::new();
    for row in &frame.rows {
        let kind = if row.gauge {
            TrendKind::Gauge
        } else {
            TrendKind::Rate
        };
        trends.push(Trend::new(&row.key, row.name.clone(), &row.unit, kind));

        for metric in &frame.metrics[row.metrics.clone()] {
            let label = &metric.label;
            let name = match &label.pmu {
                Some(pmu) => format!("{} [{pmu}]", label.name),
                None => label.name.clone(),
            };
            let unit = label.unit.as_deref().unwrap_or_default();
            trends.push(Trend::new(&row.key, name, unit, TrendKind::Metric));
        }
    }

    // Rows may share a name, as a tracepoint under two filters does. They keep their order.
    let mut earlier_values: HashMap<_, VecDeque<_>> = HashMap::new();
    for trend in earlier {
        let namesakes = earlier_values.entry((trend.key, trend.name, trend.kind));
        namesakes
            .or_default()
            .push_back((trend.points, trend.intervals_to_keep));
    }
    for trend in &mut trends {
        let identity = (trend.key.clone(), trend.name.clone(), trend.kind);
        if let Some(namesakes) = earlier_values.get_mut(&identity) {
            (trend.points, trend.intervals_to_keep) = namesakes.pop_front().unwrap_or_default();
        }
    }
    trends
}
