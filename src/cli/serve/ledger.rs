//! The running totals behind the page. A cumulative count that is scaled for multiplexing can fall,
//! and a Prometheus counter must not, so each interval is scaled by itself and the results add up.

use std::collections::HashMap;

use crate::aggregate::{Aggregator, Frame, LayoutId, Measurement, Value, View};
use crate::format::Text;
use crate::format::prometheus::{self, Identity, Kind, Namer, Sample};
use crate::stream::{Change, Manifest, Snapshot};

pub struct Ledger {
    view: View,
    tally: Aggregator,
    layout: LayoutId,
    /// In the order of the tally's rows and metrics.
    events: Vec<Account>,
    metrics: Vec<Account>,
}

struct Account {
    identity: Identity,
    /// The options leave it off the page.
    unwanted: bool,
    history: History,
}

/// What outlasts a change of the manifest.
#[derive(Default)]
struct History {
    /// Over the intervals that have ended.
    total: f64,
    /// The most that a page has shown; `None` until there has been a number to show.
    shown: Option<f64>,
    last_interval: Option<Measurement>,
    partial_intervals: u64,
    /// Its cgroup is removed, and its last counts have been added.
    gone: bool,
}

impl Ledger {
    pub fn new(manifest: &Manifest, view: View) -> Self {
        // A counter that stands still for an interval must stay, so zeros are hidden by their totals.
        let tally = Aggregator::for_intervals(
            manifest,
            View {
                hide_zeros: false,
                ..view
            },
        );
        let view = View {
            hide_zeros: view.hides_zeros_of(&manifest.subject),
            ..view
        };
        let mut ledger = Self {
            view,
            tally,
            layout: LayoutId::default(),
            events: Vec::new(),
            metrics: Vec::new(),
        };
        ledger.open_accounts();
        ledger
    }

    pub fn change(&mut self, change: &Change) {
        self.tally.change(change);
    }

    /// Rows that stay keep their history, and the others' is dropped.
    fn open_accounts(&mut self) {
        let layout = self.tally.interval().edition;
        if std::mem::replace(&mut self.layout, layout) == layout {
            return;
        }
        let old = self.events.drain(..).chain(self.metrics.drain(..));
        let mut histories: HashMap<_, _> =
            old.map(|old| (old.identity.labels, old.history)).collect();
        let mut open = |identity: Identity, unwanted: bool, gone: bool| {
            let mut history = histories.remove(&identity.labels).unwrap_or(History {
                gone,
                ..History::default()
            });
            history.gone &= gone;
            Account {
                identity,
                unwanted,
                history,
            }
        };
        let (frame, mut namer, only_metrics) = (
            self.tally.interval(),
            Namer::default(),
            self.view.metrics_only,
        );
        self.events.extend(
            frame
                .rows
                .iter()
                .map(|row| open(namer.event(row), only_metrics, row.is_over)),
        );
        self.metrics.extend(frame.metrics.iter().map(|metric| {
            let row = &frame.rows[metric.row];
            // Comments are for readers. A program gets the metrics that it asked for.
            open(
                namer.metric(metric, &row.key),
                metric.label.comment && !only_metrics,
                row.hidden,
            )
        }));
    }

    pub fn close_interval(&mut self, tick: &Snapshot) {
        self.tally.observe(tick);
        self.open_accounts();
        let Frame { rows, metrics, .. } = self.tally.interval();
        for (account, row) in self.events.iter_mut().zip(rows) {
            account.history.add(row.figure, row.is_over);
        }
        // A metric is a gauge, so unlike a total it may leave the page while its thread sleeps.
        for (account, metric) in self.metrics.iter_mut().zip(metrics) {
            account.history.add(metric.figure, rows[metric.row].hidden);
        }
    }

    /// The page as of `now`, a reading that is no older than the latest tick.
    pub fn write_page(&mut self, now: &Snapshot, out: &mut Text) {
        self.open_accounts();
        let hide_zeros = self.view.hide_zeros;
        let events = self.events.iter_mut().zip(self.tally.since_tick(now));
        let events = events
            .filter(|(account, _)| account.is_listed())
            .map(|(account, open)| account.event(open));
        let events =
            Vec::from_iter(events.filter(|sample| !(hide_zeros && sample.value == Some(0.0))));
        let metrics = self.metrics.iter().filter(|account| account.is_listed());
        prometheus::write_page(
            &events,
            &Vec::from_iter(metrics.filter_map(Account::metric)),
            out,
        );
    }
}

impl History {
    fn add(&mut self, interval: Measurement, gone: bool) {
        if let Some(amount) = interval.value.or_idle_zero() {
            self.total += amount;
            self.shown.get_or_insert(0.0);
        }
        self.partial_intervals += u64::from(prometheus::is_partial(&interval) && !gone);
        (self.last_interval, self.gone) = (Some(interval), gone);
    }

    /// The open interval's share is an estimate that its end may lower. The total then waits
    /// until it has caught up, so that the error does not last.
    fn total_with(&mut self, open: Value) -> Option<f64> {
        let open = open.or_idle_zero().or(self.shown.map(|_| 0.0))?;
        self.shown = Some((self.total + open).max(self.shown.unwrap_or(0.0)));
        self.shown
    }
}

impl Account {
    fn is_listed(&self) -> bool {
        !self.unwanted && !self.history.gone
    }

    /// `open` is the figure since the latest tick.
    fn event(&mut self, open: Measurement) -> Sample<'_> {
        let figure = self.history.last_interval.unwrap_or(open);
        let value = match self.identity.kind() {
            // Just after a tick, an event that is starved of counters looks idle too.
            Kind::Count if open.value == Value::Idle && figure.value == Value::NotCounted => {
                self.history.total_with(Value::NotCounted)
            }
            Kind::Count => self.history.total_with(open.value),
            _ => open.value.number().or(figure.value.number()),
        };
        Sample {
            identity: &self.identity,
            value,
            figure,
            partial_intervals: self.history.partial_intervals,
        }
    }

    fn metric(&self) -> Option<Sample<'_>> {
        let figure = self.history.last_interval?;
        Some(Sample {
            identity: &self.identity,
            value: figure.value.or_idle_zero(),
            figure,
            partial_intervals: 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::aggregate::Level;
    use crate::stream::{self, EventId, Merging, Part, Reading, Series, Slot, Subject};

    const TOTAL: &str = "evstat_events_total";

    /// One event, in each of `cgroups`.
    fn manifest(cgroups: &[&str], gauge: bool) -> Manifest {
        let event = EventId(0);
        let part = Part {
            event,
            label: "e".into(),
            unit: String::new(),
            scale: 1.0,
            per_core: false,
        };
        let slot = |&name: &&str| Slot {
            event,
            cpu: None,
            thread: None,
            cgroup: Some(name.into()),
            supported: true,
        };
        Manifest {
            subject: Subject::System,
            started: SystemTime::UNIX_EPOCH,
            interval: None,
            repeated: false,
            series: vec![Series {
                name: "e".into(),
                merging: Merging::Summed,
                parts: vec![part],
            }],
            events: vec![stream::Event {
                pmu: "cpu".into(),
                gauge: gauge.then_some(stream::Gauge::Sum),
                per_package: false,
                kernel_only: false,
            }],
            metrics: Vec::new(),
            slots: cgroups.iter().map(slot).collect(),
            locations: Default::default(),
            thread_names: Default::default(),
            for_each_cgroup: true,
            regions: false,
        }
    }

    fn reading(value: u64, enabled: u64, running: u64) -> Snapshot {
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

    fn value(ledger: &mut Ledger, now: &Snapshot, name: &str) -> Option<f64> {
        let mut page = Text::default();
        ledger.write_page(now, &mut page);
        let line = page
            .as_str()
            .lines()
            .find(|line| line.starts_with(&format!("{name}{{")))?;
        line.rsplit(' ').next()?.parse().ok()
    }

    #[test]
    fn a_total_never_falls_and_an_overestimate_does_not_last() {
        let mut ledger = Ledger::new(&manifest(&["a"], false), View::default());
        assert_eq!(
            value(&mut ledger, &reading(100, 50, 5), TOTAL),
            Some(1000.0)
        );
        ledger.close_interval(&reading(100, 100, 50));
        assert_eq!(
            value(&mut ledger, &reading(100, 100, 50), TOTAL),
            Some(1000.0)
        );
        assert_eq!(
            value(
                &mut ledger,
                &reading(100, 100, 50),
                "evstat_event_coverage_ratio"
            ),
            Some(0.5)
        );
        assert_eq!(
            value(&mut ledger, &reading(1100, 150, 100), TOTAL),
            Some(1200.0)
        );
    }

    #[test]
    fn an_event_that_never_got_a_counter_is_no_zero() {
        let (mut ledger, starved) = (
            Ledger::new(&manifest(&["a"], false), View::default()),
            reading(0, 100, 0),
        );
        ledger.close_interval(&starved);
        let later = reading(0, 150, 0);
        assert_eq!(value(&mut ledger, &later, TOTAL), None);
        assert_eq!(value(&mut ledger, &starved, TOTAL), None);
        assert_eq!(
            value(&mut ledger, &later, "evstat_event_coverage_ratio"),
            Some(0.0)
        );
        assert_eq!(
            value(&mut ledger, &later, "evstat_event_partial_intervals_total"),
            Some(1.0)
        );
    }

    #[test]
    fn a_thread_that_has_counted_stays_on_the_page_while_it_sleeps() {
        let by_thread = View {
            level: Level::Thread,
            ..View::default()
        };
        let mut ledger = Ledger::new(&manifest(&["a"], false), by_thread);
        for (tick, total) in [(0, None), (7, Some(7.0)), (7, Some(7.0))] {
            let tick = reading(tick, tick, tick);
            ledger.close_interval(&tick);
            assert_eq!(value(&mut ledger, &tick, TOTAL), total);
        }
    }

    #[test]
    fn a_level_may_fall() {
        let mut ledger = Ledger::new(&manifest(&["a"], true), View::default());
        ledger.close_interval(&reading(70, 100, 100));
        assert_eq!(
            value(&mut ledger, &reading(60, 150, 150), "evstat_level"),
            Some(60.0)
        );
    }

    #[test]
    fn a_cgroup_that_takes_over_a_slot_starts_from_zero() {
        let mut ledger = Ledger::new(&manifest(&["old"], false), View::default());
        ledger.close_interval(&reading(500, 100, 100));
        let id = stream::SlotId(0);
        let last = reading(500, 100, 100).readings[0];
        let slot = manifest(&["new"], false).slots.get(id).unwrap().clone();
        ledger.change(&Change::RetireSlot { id, last });
        ledger.change(&Change::AddSlot { id, slot });
        ledger.close_interval(&reading(7, 50, 50));
        assert_eq!(value(&mut ledger, &reading(7, 50, 50), TOTAL), Some(7.0));
    }
}
