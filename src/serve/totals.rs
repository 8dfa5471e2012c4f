//! The running total of each event's row.
//!
//! A cumulative count that is scaled for multiplexing can fall, and a Prometheus counter must not. So
//! each interval is scaled by itself, and the results are added up. Intervals are numbered from 1.

use std::collections::{BTreeMap, HashMap};

use super::labels::{SeriesKind, SeriesName, SeriesNamer};
use super::prometheus::{SeriesSample, gaps_of};
use crate::aggregate::{Aggregator, Frame, LayoutId, Measurement, Value, View};
use crate::stream::{Change, GapCause, GapCauses, Manifest, Snapshot};

/// The series of a run's events.
pub struct Totals {
    aggregator: Aggregator,
    hide_zeros: bool,
    metrics_only: bool,
    /// How many intervals have ended.
    intervals: u64,
    /// The layout whose rows `series` follows, in the same order.
    layout: LayoutId,
    series: Vec<EventSeries>,
    /// By their labels, the series whose rows are gone, until every scraper has had their last value.
    ended: BTreeMap<String, EventSeries>,
}

/// One event in one place.
struct EventSeries {
    name: SeriesName,
    kernel_only: bool,
    state: SeriesState,
}

/// What a series keeps when the layout changes.
#[derive(Default)]
struct SeriesState {
    /// The sum over the intervals that have ended.
    total: f64,
    /// The highest total that has been served; `None` until there has been a number to serve.
    served: Option<f64>,
    last_interval: Option<Measurement>,
    partial_intervals: u64,
    /// The number of the latest interval that lacked events, and why it did.
    last_gap: Option<(u64, GapCauses)>,
    /// The number of the latest interval that was its first, added to the total or lacked events.
    last_change: u64,
    /// Its cgroup or task ended before the last interval.
    is_over: bool,
}

impl Totals {
    /// Totals of zero, for the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        Self {
            aggregator: Aggregator::for_intervals(manifest, view),
            hide_zeros: view.hides_zeros_of(&manifest.subject),
            metrics_only: view.metrics_only,
            intervals: 0,
            layout: LayoutId::default(),
            series: Vec::new(),
            ended: BTreeMap::new(),
        }
    }

    /// How many intervals have ended.
    pub fn intervals(&self) -> u64 {
        self.intervals
    }

    /// The frame of the last interval that has ended.
    pub fn last_interval(&mut self) -> &Frame {
        self.aggregator.interval()
    }

    /// Takes in a change of the run's slots.
    pub fn change(&mut self, change: &Change) {
        self.aggregator.change(change);
    }

    /// Adds the interval that ends at `tick` to the totals.
    ///
    /// `seen_by_all` is how many intervals every scraper has seen; `None` if there is no scraper.
    pub fn close_interval(&mut self, tick: &Snapshot, seen_by_all: Option<u64>) {
        self.aggregator.observe(tick);
        self.intervals += 1;
        self.follow_layout();

        let frame = self.aggregator.interval();
        for (series, row) in self.series.iter_mut().zip(&frame.rows) {
            series.state.is_over = row.is_over;
            if !row.is_over {
                series.state.add(self.intervals, row.measurement);
            }
        }

        let seen = seen_by_all.unwrap_or(self.intervals);
        self.ended
            .retain(|_, series| series.state.last_change > seen);
    }

    /// The samples as of `now`, for a scraper that has seen the first `seen` intervals.
    pub fn samples(&mut self, now: &Snapshot, seen: u64) -> Vec<SeriesSample<'_>> {
        if self.metrics_only {
            return Vec::new();
        }
        self.follow_layout();

        let live = self.series.iter_mut().zip(self.aggregator.since_tick(now));
        let nothing = Measurement {
            value: Value::Idle,
            ..Measurement::default()
        };
        let ended = self.ended.values_mut().map(|series| (series, None));
        // A gap in the last interval is marked until the next ends, however often it is scraped.
        let first_marked = self.intervals.min(seen + 1);

        let mut samples = Vec::new();
        for (series, open_interval) in live.chain(ended) {
            let is_over = series.state.is_over || open_interval.is_none();
            if is_over && series.state.last_change <= seen {
                continue;
            }

            // A counter that stands still for an interval must stay, so a zero is that of its total.
            let sample = series.sample(open_interval.unwrap_or(nothing), first_marked);
            let is_whole_zero = sample.value == Some(0.0) && sample.gaps.is_none();
            if !(self.hide_zeros && is_whole_zero) {
                samples.push(sample);
            }
        }
        samples
    }

    /// Makes a series for each row, if the layout has changed. Rows that stay keep their state.
    fn follow_layout(&mut self) {
        let frame = self.aggregator.interval();
        if self.layout == frame.layout_id {
            return;
        }
        self.layout = frame.layout_id;

        let mut previous: HashMap<_, _> = (self.series.drain(..))
            .map(|series| (series.name.labels.clone(), series))
            .collect();
        let mut namer = SeriesNamer::default();
        for row in &frame.rows {
            let name = namer.event(row);
            let earlier = previous
                .remove(&name.labels)
                .or_else(|| self.ended.remove(&name.labels));

            let mut state = earlier.map(|series| series.state).unwrap_or_default();
            // A cgroup may be created again under its old name.
            state.is_over &= row.is_over;
            self.series.push(EventSeries {
                name,
                kernel_only: row.kernel_only,
                state,
            });
        }

        for (labels, mut series) in previous {
            series.state.is_over = true;
            self.ended.insert(labels, series);
        }
    }
}

impl SeriesState {
    fn add(&mut self, number: u64, interval: Measurement) {
        if self.last_interval.replace(interval).is_none() {
            self.last_change = number;
        }

        if let Some(amount) = interval.value.or_idle_zero() {
            self.total += amount;
            self.served.get_or_insert(0.0);
            if amount != 0.0 {
                self.last_change = number;
            }
        }

        if let Some(causes) = gaps_of(&interval) {
            self.partial_intervals += 1;
            self.last_gap = Some((number, causes));
            self.last_change = number;
        }
    }

    /// The total to serve, with the count of the interval that is under way.
    ///
    /// That count is an estimate, which the interval's end may lower. The served total then stands
    /// still until the true one has caught up, so that the error does not last.
    fn total_with(&mut self, open_interval: Value) -> Option<f64> {
        let amount = open_interval.or_idle_zero();
        if amount.is_some() || self.served.is_some() {
            let total = self.total + amount.unwrap_or(0.0);
            self.served = Some(total.max(self.served.unwrap_or(0.0)));
        }
        self.served
    }

    /// Why events were missed from interval `first` on; `None` if none were.
    fn gaps_since(&self, first: u64, open_interval: &Measurement) -> Option<GapCauses> {
        if self.last_interval.is_none() {
            return gaps_of(open_interval);
        }

        let ended = self.last_gap.filter(|&(number, _)| number >= first);
        let ended = ended.map(|(_, causes)| causes);

        // A multiplexed event may yet get its turn before the interval ends.
        let mut open = open_interval.gaps.iter();
        if open.any(|cause| cause != GapCause::NeverScheduled) {
            return Some(open_interval.gaps.union(ended.unwrap_or_default()));
        }
        ended
    }
}

impl EventSeries {
    fn sample(&mut self, open_interval: Measurement, first_marked: u64) -> SeriesSample<'_> {
        let mut measurement = self.state.last_interval.unwrap_or(open_interval);

        // Just after a tick, an event that never gets a counter looks idle too.
        let open_value = match (open_interval.value, measurement.value) {
            (Value::Idle, Value::NotCounted) => Value::NotCounted,
            (value, _) => value,
        };
        let mut value = match self.name.family.kind {
            SeriesKind::Count => self.state.total_with(open_value),
            _ => open_value.number().or(measurement.value.number()),
        };

        // The intervals in which the target slept read zero, which must not start a series.
        if self.kernel_only && value.is_none_or(|total| total == 0.0) {
            measurement.value = Value::KernelOnly;
            value = None;
        }

        SeriesSample {
            name: &self.name,
            value,
            measurement,
            gaps: self.state.gaps_since(first_marked, &open_interval),
            partial_intervals: self.state.partial_intervals,
        }
    }
}
