//! Slots that come and go, in intervals, totals, means, regions and recordings.

use std::time::Duration;

use super::*;
use crate::diag::Result;
use crate::stream::recording::{Recorder, Recording};
use crate::stream::{
    Change, Edge, EventId, EventInfo, GapCause, Manifest, Mark, Merging, Outcome, Part, Reading,
    Series, Sink, Slot, SlotId, SlotTable, Snapshot, SnapshotKind, Subject, Tee,
};

/// The cgroup and the value of each row that is shown.
type Rows = Vec<(String, f64)>;

fn rows(frame: &Frame) -> Rows {
    let describe = |row: &Row| {
        let cgroup = row.key.cgroup.clone().unwrap();
        (cgroup, row.measurement.value.or_idle_zero().unwrap())
    };
    frame.shown_rows().map(describe).collect()
}

fn expected(rows: &[(&str, f64)]) -> Rows {
    let owned = |&(cgroup, value): &(&str, f64)| (cgroup.to_owned(), value);
    rows.iter().map(owned).collect()
}

/// A run of one event, in whichever cgroups are added.
struct Producer {
    table: SlotTable,
    seconds: u64,
}

impl Producer {
    fn new() -> Self {
        let mut manifest = Manifest::new(Subject::System);
        manifest.for_each_cgroup = true;
        manifest.events.push(EventInfo {
            pmu: "cpu".to_owned(),
            gauge: None,
            per_package: false,
            ..EventInfo::default()
        });
        manifest.series.push(Series {
            is_metric_input: false,
            name: "ops".to_owned(),
            merging: Merging::Summed,
            parts: vec![Part {
                event: EventId(0),
                label: "ops".to_owned(),
                unit: String::new(),
                scale: 1.0,
                per_core: false,
            }],
        });

        Self {
            table: SlotTable::new(manifest),
            seconds: 0,
        }
    }

    fn add(&mut self, cgroup: &str) -> SlotId {
        self.table.add(Slot {
            event: EventId(0),
            cpu: None,
            thread: None,
            cgroup: Some(cgroup.into()),
            supported: true,
        })
    }

    /// Counts `value` more, with a hardware counter for `percent` of the time.
    fn count_for(&mut self, id: SlotId, value: u64, percent: u64) {
        let reading = self.table.reading_mut(id);
        *reading = reading.plus(Reading {
            value,
            enabled: 100,
            running: percent,
            ..Reading::default()
        });
    }

    fn count(&mut self, id: SlotId, value: u64) {
        self.count_for(id, value, 100);
    }

    fn send(&mut self, kind: SnapshotKind, sink: &mut dyn Sink) {
        self.seconds += 1;
        let time = Duration::from_secs(self.seconds);

        self.table.set_time(kind, time, time);
        self.table.send_snapshot(sink).unwrap();
    }

    fn mark(&mut self, edge: Edge, sink: &mut dyn Sink) {
        let region = "work".to_owned();

        self.table.send_changes(sink).unwrap();
        let thread = None;
        sink.mark(
            &Mark {
                edge,
                region,
                thread,
            },
            self.table.snapshot(),
        )
        .unwrap();
    }
}

/// Keeps the rows of every interval.
#[derive(Default)]
struct Consumer {
    run: Option<(Aggregator, Regions)>,
    intervals: Vec<Rows>,
}

impl Consumer {
    fn aggregator(&mut self) -> &mut Aggregator {
        &mut self.run.as_mut().unwrap().0
    }

    fn regions(&mut self) -> &mut Regions {
        &mut self.run.as_mut().unwrap().1
    }

    fn total(&mut self) -> &Frame {
        self.aggregator().total(Period::Total, &Outcome::default())
    }
}

impl Sink for Consumer {
    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        let view = View::default();
        self.run = Some((
            Aggregator::new(manifest, view),
            Regions::new(manifest, view),
        ));
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        self.aggregator().change(change);
        self.regions().change(change);
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.aggregator().observe(snapshot);
        self.regions().observe(snapshot);

        if snapshot.kind == SnapshotKind::Tick {
            let interval = rows(self.aggregator().interval());
            self.intervals.push(interval);
        }
        Ok(())
    }

    fn mark(&mut self, mark: &Mark, snapshot: &Snapshot) -> Result<()> {
        self.regions().mark(mark, snapshot);
        Ok(())
    }
}

/// `a` ends in the second interval, `b` lives within that, and `c` takes over their id.
fn three_cgroups_on_one_id(sink: &mut dyn Sink) {
    let mut run = Producer::new();
    let a = run.add("a");
    run.table.begin(sink).unwrap();
    run.count(a, 10);
    run.send(SnapshotKind::Tick, sink);

    run.mark(Edge::Begin, sink);
    run.count(a, 5);
    run.table.retire(a);
    let b = run.add("b");
    run.count(b, 7);
    run.table.retire(b);
    let c = run.add("c");
    assert_eq!([b, c], [a, a]);
    run.count(c, 1);
    run.mark(Edge::End, sink);
    run.send(SnapshotKind::Tick, sink);

    run.count(c, 2);
    run.send(SnapshotKind::Tick, sink);
    sink.end(&Outcome::default()).unwrap();
}

#[test]
fn a_retired_slot_is_in_its_last_interval_and_in_the_total() {
    let mut consumer = Consumer::default();
    three_cgroups_on_one_id(&mut consumer);

    let intervals = [
        expected(&[("a", 10.0)]),
        expected(&[("a", 5.0), ("b", 7.0), ("c", 1.0)]),
        expected(&[("c", 2.0)]),
    ];
    assert_eq!(consumer.intervals, intervals);
    assert_eq!(
        rows(consumer.total()),
        expected(&[("a", 15.0), ("b", 7.0), ("c", 3.0)])
    );
}

#[test]
fn a_region_has_the_slots_that_came_and_went_within_it() {
    let mut consumer = Consumer::default();
    three_cgroups_on_one_id(&mut consumer);

    let mut totals = Vec::new();
    let keep = |frame: &Frame| {
        totals.push(rows(frame));
        Ok(())
    };
    consumer
        .regions()
        .totals(Period::Total, &Outcome::default(), keep)
        .unwrap();

    assert_eq!(totals, [expected(&[("a", 5.0), ("b", 7.0), ("c", 1.0)])]);
}

#[test]
fn a_recording_replays_slots_that_came_and_went() {
    let mut file = Vec::new();
    let mut live = Consumer::default();
    let mut recorder = Recorder::new(&mut file, "file".to_owned()).unwrap();
    three_cgroups_on_one_id(&mut Tee(&mut recorder, &mut live));

    let mut replayed = Consumer::default();
    let recording = Recording::open(&file[..], "file").unwrap();
    recording.replay(&mut replayed).unwrap();

    assert_eq!(replayed.intervals, live.intervals);
    assert_eq!(rows(replayed.total()), rows(live.total()));
}

#[test]
fn the_mean_has_the_cgroups_of_every_run() {
    let mut runs = Runs::default();
    let mut consumer = Consumer::default();

    for (cgroup, count) in [("a", 900), ("b", 300), ("c", 30)] {
        let mut run = Producer::new();
        let id = run.add(cgroup);
        run.table.begin(&mut consumer).unwrap();
        run.count(id, count);
        run.send(SnapshotKind::Tick, &mut consumer);
        consumer.aggregator().add_to(&mut runs, &Outcome::default());
    }

    let mut mean = rows(consumer.aggregator().mean(Period::Total, &runs));
    mean.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(mean, expected(&[("a", 300.0), ("b", 100.0), ("c", 10.0)]));
}

#[test]
fn error_bars_outlast_cgroups_that_come_and_go() {
    let bar = |with_others: bool| {
        let mut consumer = Consumer::default();
        let mut run = Producer::new();
        let measured = run.add("measured");
        run.table.begin(&mut consumer).unwrap();

        for slice in 0..20 {
            if with_others {
                let other = run.add(&format!("other-{slice}"));
                run.count(other, 1);
                run.table.retire(other);
            }
            run.count_for(measured, 100 + slice % 7, 50);
            run.send(SnapshotKind::Slice, &mut consumer);
        }

        // The measured cgroup itself is gone two intervals before the end.
        run.table.retire(measured);
        for _ in 0..2 {
            run.send(SnapshotKind::Tick, &mut consumer);
        }
        consumer.total().rows[0].measurement.error
    };

    assert!(matches!(bar(false), ErrorBar::Percent(_)));
    assert_eq!(bar(true), bar(false));
}

#[test]
fn the_total_of_a_run_that_was_cut_off_is_partial() {
    let mut consumer = Consumer::default();
    three_cgroups_on_one_id(&mut consumer);
    let outcome = Outcome {
        cut_off: true,
        ..Outcome::default()
    };

    let total = consumer.aggregator().total(Period::Total, &outcome);
    assert_eq!(total.rows[0].measurement.gaps, GapCause::CutOff.into());
}
