//! Keeps a run's stream, and aggregates it in any view.

use crate::aggregate::{Aggregator, Frame, Measurement, Period, Value};
use crate::diag::Result;
use crate::stream::{Change, Manifest, Note, Outcome, Sink, Snapshot, SnapshotKind};

#[derive(Default)]
pub struct Capture {
    manifest: Option<Manifest>,
    /// Each with the number of snapshots before it.
    changes: Vec<(usize, Change)>,
    pub snapshots: Vec<Snapshot>,
    pub notes: Vec<String>,
    pub outcome: Outcome,
}

/// The measurements of one frame.
#[derive(Debug)]
pub struct CapturedFrame {
    pub rows: Vec<Entry>,
    pub metrics: Vec<Entry>,
}

#[derive(Debug)]
pub struct Entry {
    pub name: String,
    pub measurement: Measurement,
}

impl Capture {
    fn aggregator(&self, options: &str) -> Aggregator {
        Aggregator::new(
            self.manifest.as_ref().unwrap(),
            super::scenario::view(options),
        )
    }

    /// Passes on the snapshot with this index, and the changes just before it.
    fn replay(&self, index: usize, aggregator: &mut Aggregator) {
        for (_, change) in self.changes.iter().filter(|(at, _)| *at == index) {
            aggregator.change(change);
        }
        aggregator.observe(&self.snapshots[index]);
    }

    /// `options` are those that say how counts are added up.
    pub fn total(&self, options: &str) -> CapturedFrame {
        let mut aggregator = self.aggregator(options);
        for index in 0..self.snapshots.len() {
            self.replay(index, &mut aggregator);
        }
        CapturedFrame::of(aggregator.total(Period::Total, &self.outcome))
    }

    pub fn intervals(&self, options: &str) -> Vec<CapturedFrame> {
        let mut aggregator = self.aggregator(options);
        let interval = |(index, snapshot): (usize, &Snapshot)| {
            self.replay(index, &mut aggregator);
            (snapshot.kind == SnapshotKind::Tick).then(|| CapturedFrame::of(aggregator.interval()))
        };
        self.snapshots
            .iter()
            .enumerate()
            .filter_map(interval)
            .collect()
    }

    pub fn slices(&self) -> usize {
        self.snapshots
            .iter()
            .filter(|snapshot| snapshot.kind == SnapshotKind::Slice)
            .count()
    }

    #[track_caller]
    pub fn has_noted(&self, text: &str) {
        assert!(
            self.notes.iter().any(|note| note.contains(text)),
            "no `{text}` in {:?}",
            self.notes
        );
    }
}

impl CapturedFrame {
    fn of(frame: &Frame) -> Self {
        let entry = |name: &String, measurement| Entry {
            name: name.clone(),
            measurement,
        };
        Self {
            rows: frame
                .rows
                .iter()
                .map(|row| entry(&row.name, row.measurement))
                .collect(),
            metrics: frame
                .metrics
                .iter()
                .map(|metric| entry(&metric.label.name, metric.measurement))
                .collect(),
        }
    }

    pub fn each<T>(&self, part: impl Fn(&Measurement) -> T) -> Vec<T> {
        self.rows.iter().map(|row| part(&row.measurement)).collect()
    }

    pub fn values(&self) -> Vec<Value> {
        self.each(|measurement| measurement.value)
    }

    #[track_caller]
    pub fn counts(&self) -> Vec<u64> {
        self.each(|measurement| {
            measurement
                .value
                .or_idle_zero()
                .unwrap_or_else(|| panic!("{self:?}")) as u64
        })
    }

    #[track_caller]
    pub fn metric(&self, name: &str) -> Measurement {
        self.metrics
            .iter()
            .find(|metric| metric.name == name)
            .unwrap()
            .measurement
    }
}

impl Sink for Capture {
    fn change(&mut self, change: &Change) -> Result<()> {
        self.changes.push((self.snapshots.len(), change.clone()));
        Ok(())
    }

    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.manifest = Some(manifest.clone());
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.snapshots.push(Snapshot {
            readings: snapshot.readings.clone(),
            ..*snapshot
        });
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.notes.push(note.text.clone());
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.outcome = *outcome;
        Ok(())
    }
}
