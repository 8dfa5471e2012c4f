//! The running totals that are served.
//!
//! A cumulative count that is scaled for multiplexing can fall, and a Prometheus counter must not. So
//! each interval is scaled by itself, and the results are added up.

use std::collections::HashMap;

use super::labels::{SeriesKind, SeriesName, SeriesNamer};
use super::prometheus::{self, SeriesSample, lacks_events};
use crate::aggregate::{Aggregator, LayoutId, Measurement, Value, View};
use crate::format::Text;
use crate::stream::{Change, Manifest, Snapshot};

/// The state of every series of one run.
pub struct Totals {
    aggregator: Aggregator,
    hide_zeros: bool,
    metrics_only: bool,
    /// The layout whose rows and metrics `events` and `metrics` follow, in the same order.
    layout: LayoutId,
    events: Vec<ExportedSeries>,
    metrics: Vec<ExportedSeries>,
}

/// One row or metric.
struct ExportedSeries {
    name: SeriesName,
    /// False if the options leave it out.
    is_wanted: bool,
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
    /// Its cgroup or task has ended, or it is a metric whose row is hidden.
    is_hidden: bool,
}

impl Totals {
    /// Totals of zero, for the run that `manifest` begins.
    pub fn new(manifest: &Manifest, view: View) -> Self {
        // A counter that stands still for an interval must stay, so zeros are hidden by their totals.
        let with_zeros = View {
            hide_zeros: false,
            ..view
        };

        Self {
            aggregator: Aggregator::for_intervals(manifest, with_zeros),
            hide_zeros: view.hides_zeros_of(&manifest.subject),
            metrics_only: view.metrics_only,
            layout: LayoutId::default(),
            events: Vec::new(),
            metrics: Vec::new(),
        }
    }

    /// Takes in a change of the run's slots.
    pub fn change(&mut self, change: &Change) {
        self.aggregator.change(change);
    }

    /// Adds the interval that ends at `tick` to the totals.
    pub fn close_interval(&mut self, tick: &Snapshot) {
        self.aggregator.observe(tick);
        self.follow_layout();

        let frame = self.aggregator.interval();
        for (series, row) in self.events.iter_mut().zip(&frame.rows) {
            series.state.add(row.figure, row.is_over);
        }
        // A metric is a gauge, so unlike a total it may be absent while its thread sleeps.
        for (series, metric) in self.metrics.iter_mut().zip(&frame.metrics) {
            let is_hidden = frame.rows[metric.row].hidden;
            series.state.add(metric.figure, is_hidden);
        }
    }

    /// Writes the exposition as of `now`, a snapshot that is no older than the latest tick.
    pub fn write_exposition(&mut self, now: &Snapshot, out: &mut Text) {
        self.follow_layout();

        let since_tick = self.aggregator.since_tick(now);
        let events: Vec<_> = (self.events.iter_mut().zip(since_tick))
            .filter(|(series, _)| series.is_listed())
            .map(|(series, open_interval)| series.event_sample(open_interval))
            .filter(|sample| !(self.hide_zeros && sample.value == Some(0.0)))
            .collect();
        let metrics: Vec<_> = (self.metrics.iter())
            .filter(|series| series.is_listed())
            .filter_map(ExportedSeries::metric_sample)
            .collect();

        prometheus::write_exposition(&events, &metrics, out);
    }

    /// Makes a series for each row and metric, if the layout has changed. Those that stay keep their
    /// state.
    fn follow_layout(&mut self) {
        let frame = self.aggregator.interval();
        if self.layout == frame.edition {
            return;
        }
        self.layout = frame.edition;

        let mut states: HashMap<_, _> = (self.events.drain(..).chain(self.metrics.drain(..)))
            .map(|series| (series.name.labels, series.state))
            .collect();
        let mut series = |name: SeriesName, is_wanted: bool, is_hidden: bool| {
            let mut state = states.remove(&name.labels).unwrap_or(SeriesState {
                is_hidden,
                ..SeriesState::default()
            });
            state.is_hidden &= is_hidden;
            ExportedSeries {
                name,
                is_wanted,
                state,
            }
        };

        let mut namer = SeriesNamer::default();
        for row in &frame.rows {
            let name = namer.event(row);
            self.events
                .push(series(name, !self.metrics_only, row.is_over));
        }
        for metric in &frame.metrics {
            let row = &frame.rows[metric.row];
            // Comments are for people. A program gets the metrics that it asked for.
            let is_wanted = self.metrics_only || !metric.label.comment;
            let name = namer.metric(metric, &row.key);
            self.metrics.push(series(name, is_wanted, row.hidden));
        }
    }
}

impl SeriesState {
    fn add(&mut self, interval: Measurement, is_hidden: bool) {
        if let Some(amount) = interval.value.or_idle_zero() {
            self.total += amount;
            self.served.get_or_insert(0.0);
        }
        if lacks_events(&interval) && !is_hidden {
            self.partial_intervals += 1;
        }

        self.last_interval = Some(interval);
        self.is_hidden = is_hidden;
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
}

impl ExportedSeries {
    fn is_listed(&self) -> bool {
        self.is_wanted && !self.state.is_hidden
    }

    fn event_sample(&mut self, open_interval: Measurement) -> SeriesSample<'_> {
        let measurement = self.state.last_interval.unwrap_or(open_interval);

        // Just after a tick, an event that never gets a counter looks idle too.
        let open_value = match (open_interval.value, measurement.value) {
            (Value::Idle, Value::NotCounted) => Value::NotCounted,
            (value, _) => value,
        };
        let value = match self.name.family.kind {
            SeriesKind::Count => self.state.total_with(open_value),
            _ => open_value.number().or(measurement.value.number()),
        };

        SeriesSample {
            name: &self.name,
            value,
            measurement,
            partial_intervals: self.state.partial_intervals,
        }
    }

    fn metric_sample(&self) -> Option<SeriesSample<'_>> {
        let measurement = self.state.last_interval?;
        Some(SeriesSample {
            name: &self.name,
            value: measurement.value.or_idle_zero(),
            measurement,
            partial_intervals: 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aggregate::Level;
    use crate::stream::{
        self, EventId, Gauge, Merging, Part, Reading, Series, Slot, SlotId, Subject,
    };

    const TOTAL: &str = "evstat_events_total";
    const COVERAGE: &str = "evstat_event_coverage_ratio";

    fn slot(cgroup: &str) -> Slot {
        Slot {
            event: EventId(0),
            cpu: None,
            thread: None,
            cgroup: Some(cgroup.into()),
            supported: true,
        }
    }

    /// One event in one cgroup.
    fn manifest() -> Manifest {
        let part = Part {
            event: EventId(0),
            label: "e".into(),
            unit: String::new(),
            scale: 1.0,
            per_core: false,
        };

        Manifest {
            series: vec![Series {
                name: "e".into(),
                merging: Merging::Summed,
                parts: vec![part],
            }],
            events: vec![stream::Event {
                pmu: "cpu".into(),
                gauge: None,
                per_package: false,
                kernel_only: false,
            }],
            slots: [slot("a")].into_iter().collect(),
            for_each_cgroup: true,
            ..Manifest::new(Subject::System)
        }
    }

    fn snapshot(value: u64, enabled: u64, running: u64) -> Snapshot {
        Snapshot {
            readings: vec![Reading {
                value,
                enabled,
                running,
                ..Reading::default()
            }],
            ..Snapshot::default()
        }
    }

    /// The value of the first series of `family`, in a scrape at `now`.
    fn scrape(totals: &mut Totals, now: &Snapshot, family: &str) -> Option<f64> {
        let mut text = Text::default();
        totals.write_exposition(now, &mut text);

        let prefix = format!("{family}{{");
        let line = text
            .as_str()
            .lines()
            .find(|line| line.starts_with(&prefix))?;
        line.rsplit(' ').next()?.parse().ok()
    }

    #[test]
    fn a_total_never_falls_and_an_overestimate_does_not_last() {
        let totals = &mut Totals::new(&manifest(), View::default());
        assert_eq!(scrape(totals, &snapshot(100, 50, 5), TOTAL), Some(1000.0));

        let tick = snapshot(100, 100, 50);
        totals.close_interval(&tick);
        assert_eq!(scrape(totals, &tick, TOTAL), Some(1000.0));
        assert_eq!(scrape(totals, &tick, COVERAGE), Some(0.5));

        let later = snapshot(1100, 150, 100);
        assert_eq!(scrape(totals, &later, TOTAL), Some(1200.0));
    }

    #[test]
    fn an_event_that_never_got_a_counter_is_not_served_as_zero() {
        let totals = &mut Totals::new(&manifest(), View::default());
        let tick = snapshot(0, 100, 0);
        let later = snapshot(0, 150, 0);

        totals.close_interval(&tick);

        assert_eq!(scrape(totals, &tick, TOTAL), None);
        assert_eq!(scrape(totals, &later, TOTAL), None);
        assert_eq!(scrape(totals, &later, COVERAGE), Some(0.0));
        let partial_intervals = scrape(totals, &later, "evstat_event_partial_intervals_total");
        assert_eq!(partial_intervals, Some(1.0));
    }

    #[test]
    fn a_thread_that_has_counted_is_still_served_while_it_sleeps() {
        let by_thread = View {
            level: Level::Thread,
            ..View::default()
        };
        let totals = &mut Totals::new(&manifest(), by_thread);

        for (count, expected) in [(0, None), (7, Some(7.0)), (7, Some(7.0))] {
            let tick = snapshot(count, count, count);
            totals.close_interval(&tick);
            assert_eq!(scrape(totals, &tick, TOTAL), expected);
        }
    }

    #[test]
    fn a_level_may_fall() {
        let mut manifest = manifest();
        manifest.events[0].gauge = Some(Gauge::Sum);
        let totals = &mut Totals::new(&manifest, View::default());

        totals.close_interval(&snapshot(70, 100, 100));

        let later = snapshot(60, 150, 150);
        assert_eq!(scrape(totals, &later, "evstat_level"), Some(60.0));
    }

    #[test]
    fn a_cgroup_that_takes_over_a_slot_starts_from_zero() {
        let totals = &mut Totals::new(&manifest(), View::default());
        let tick = snapshot(500, 100, 100);
        totals.close_interval(&tick);

        let id = SlotId(0);
        let last = tick.readings[0];
        totals.change(&Change::RetireSlot { id, last });
        let slot = slot("b");
        totals.change(&Change::AddSlot { id, slot });
        let tick = snapshot(7, 50, 50);
        totals.close_interval(&tick);

        assert_eq!(scrape(totals, &tick, TOTAL), Some(7.0));
    }
}
