//! The recent past of every row, for the live view. Raw snapshots are kept, so the same past can be
//! tallied again under any view.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Aggregator, Frame, Key, Measurement, View, Window};
use crate::stream::{Manifest, Reading, Snapshot, SnapshotKind};

/// More than a wide window has columns for.
const MAX_INTERVALS: usize = 240;
const MAX_BYTES: usize = 32 << 20;

/// A copy shares its snapshots.
#[derive(Clone)]
pub struct History {
    /// The first is only what the second is measured from.
    ticks: VecDeque<Rc<Snapshot>>,
    /// Those of the latest interval and of the one under way: older error bars are not shown.
    slices: [Vec<Rc<Snapshot>>; 2],
}

impl Default for History {
    fn default() -> Self {
        Self {
            ticks: [Rc::default()].into(),
            slices: Default::default(),
        }
    }
}

impl History {
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let mut copy = Snapshot::default();
        copy.copy_from(snapshot);
        let [latest, under_way] = &mut self.slices;
        if snapshot.kind == SnapshotKind::Slice {
            return under_way.push(Rc::new(copy));
        }
        *latest = std::mem::take(under_way);
        self.ticks.push_back(Rc::new(copy));
        let affordable = MAX_BYTES / (snapshot.readings.len() * size_of::<Reading>()).max(1);
        self.ticks.drain(
            ..self
                .ticks
                .len()
                .saturating_sub(affordable.clamp(1, MAX_INTERVALS) + 1),
        );
    }

    fn in_order(&self) -> impl Iterator<Item = &Snapshot> {
        let last = self.ticks.len() - 1;
        let [latest, under_way] = &self.slices;
        self.ticks
            .range(..last)
            .chain(latest)
            .chain(self.ticks.range(last..))
            .chain(under_way)
            .map(Rc::as_ref)
    }
}

/// An event or a metric in one place.
pub struct Trend {
    pub key: Rc<Key>,
    pub name: String,
    pub unit: String,
    pub kind: TrendKind,
    /// Of the latest interval.
    pub figure: Measurement,
    pub concern: Option<bool>,
    pub out_of_range: bool,
    /// Oldest first; `None` for an interval without a number.
    pub values: VecDeque<Option<f64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TrendKind {
    /// A count, by the second.
    Rate,
    Gauge,
    Metric,
}

impl Trend {
    pub fn latest(&self) -> Option<f64> {
        self.values.back().copied().flatten()
    }

    fn add(&mut self, figure: Measurement, window: &Window) {
        let value = match self.kind {
            TrendKind::Rate => figure
                .value
                .or_idle_zero()
                .map(|count| count / window.counting.as_secs_f64()),
            TrendKind::Gauge | TrendKind::Metric => figure.value.number(),
        };
        if self.values.len() == MAX_INTERVALS {
            self.values.pop_front();
        }
        self.values
            .push_back(value.filter(|value| value.is_finite()));
        self.figure = figure;
    }
}

pub struct Trends {
    tally: Aggregator,
    /// Each row of the frame, followed by its metrics.
    all: Vec<Trend>,
    shown: Vec<usize>,
    /// `None` until an interval has ended.
    pub window: Option<Window>,
}

impl Trends {
    pub fn new(manifest: &Manifest, view: View, history: &History) -> Self {
        let mut tally = Aggregator::new(manifest, view);
        let mut past = history.in_order();
        past.next().inspect(|baseline| tally.observe(baseline));
        let mut trends = Self {
            all: blank_trends(&tally.frame),
            tally,
            shown: Vec::new(),
            window: None,
        };
        past.for_each(|snapshot| trends.observe(snapshot));
        trends
    }

    pub fn observe(&mut self, snapshot: &Snapshot) {
        self.tally.observe(snapshot);
        if snapshot.kind == SnapshotKind::Slice {
            return;
        }
        let frame = self.tally.interval();
        self.window = Some(frame.window);
        self.shown.clear();
        let mut trends = self.all.iter_mut().enumerate();
        for row in &frame.rows {
            let Some((index, trend)) = trends.next() else {
                break;
            };
            trend.add(row.figure, &frame.window);
            self.shown
                .extend((!row.hidden && frame.pivot.is_none()).then_some(index));
            for (metric, (index, trend)) in
                frame.metrics[row.metrics.clone()].iter().zip(&mut trends)
            {
                trend.add(metric.figure, &frame.window);
                (trend.concern, trend.out_of_range) = (metric.concern, metric.is_out_of_range());
                // A comment that has once had a value keeps its line, so that the others stay in place.
                let is_worth_a_line = !metric.label.comment
                    || (trend.values.iter().any(Option::is_some)
                        && (frame.pivot.is_some() || !metric.label.restates_its_row()));
                self.shown
                    .extend((!row.hidden && is_worth_a_line).then_some(index));
            }
        }
    }

    pub fn shown(&self) -> impl ExactSizeIterator<Item = &Trend> {
        self.shown.iter().map(|&index| &self.all[index])
    }
}

fn blank_trends(frame: &Frame) -> Vec<Trend> {
    let mut trends = Vec::new();
    for row in &frame.rows {
        let blank = |name: String, unit: &str, kind| Trend {
            key: row.key.clone(),
            name,
            unit: unit.to_owned(),
            kind,
            figure: Measurement::default(),
            concern: None,
            out_of_range: false,
            values: VecDeque::new(),
        };
        trends.push(blank(
            row.name.clone(),
            &row.unit,
            if row.gauge {
                TrendKind::Gauge
            } else {
                TrendKind::Rate
            },
        ));
        trends.extend(frame.metrics[row.metrics.clone()].iter().map(|metric| {
            let label = &metric.label;
            let name = label
                .pmu
                .as_ref()
                .map_or(label.name.clone(), |pmu| format!("{} [{pmu}]", label.name));
            blank(
                name,
                label.unit.as_deref().unwrap_or_default(),
                TrendKind::Metric,
            )
        }));
    }
    trends
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn snapshot(kind: SnapshotKind, second: u64, slots: usize) -> Snapshot {
        let time = Duration::from_secs(second);
        Snapshot {
            kind,
            time,
            counting: time,
            readings: vec![Reading::default(); slots],
        }
    }

    fn seconds(history: &History) -> Vec<u64> {
        history
            .in_order()
            .map(|snapshot| snapshot.time.as_secs())
            .collect()
    }

    #[test]
    fn only_recent_slices_are_kept() {
        let mut history = History::default();
        assert_eq!(seconds(&history), [0]);
        for second in 1..=7 {
            let kind = if second % 3 == 0 {
                SnapshotKind::Tick
            } else {
                SnapshotKind::Slice
            };
            history.observe(&snapshot(kind, second, 1));
        }
        assert_eq!(seconds(&history), [0, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn history_is_bounded_in_length_and_in_bytes() {
        for (slots, ticks, oldest) in [
            (1, 1000, 760),
            (MAX_BYTES / size_of::<Reading>() / 8, 12, 4),
        ] {
            let mut history = History::default();
            (1..=ticks)
                .for_each(|second| history.observe(&snapshot(SnapshotKind::Tick, second, slots)));
            assert_eq!(seconds(&history), Vec::from_iter(oldest..=ticks));
        }
    }
}
