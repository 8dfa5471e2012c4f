//! The recent past of a run's stream, for the live view. It is kept raw, so that the same past can
//! be aggregated again under any view.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::stream::{Change, Manifest, Reading, Snapshot, SnapshotKind};

/// More than a wide window has columns for.
pub(super) const MAX_INTERVALS: usize = 240;
const MAX_BYTES: usize = 32 << 20;

/// The latest intervals of a run. A clone shares their snapshots.
#[derive(Clone)]
pub struct History {
    /// The manifest as it stood at `baseline`.
    pub(super) manifest: Manifest,
    /// The tick that the oldest interval is measured from.
    pub(super) baseline: Rc<Snapshot>,
    /// The intervals that have ended, each up to its tick.
    intervals: VecDeque<Vec<HistoryEntry>>,
    /// The interval that is under way.
    open_interval: Vec<HistoryEntry>,
}

/// One record of the stream.
#[derive(Clone)]
pub(super) enum HistoryEntry {
    Change(Rc<Change>),
    Snapshot(Rc<Snapshot>),
}

impl History {
    /// The history of the run that `manifest` begins.
    pub fn new(manifest: &Manifest) -> Self {
        Self {
            manifest: manifest.clone(),
            baseline: Rc::default(),
            intervals: VecDeque::new(),
            open_interval: Vec::new(),
        }
    }

    /// Takes in a change.
    pub fn change(&mut self, change: &Change) {
        let entry = HistoryEntry::Change(Rc::new(change.clone()));
        self.open_interval.push(entry);
    }

    /// Takes in a snapshot, and forgets the oldest intervals if there are too many.
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let entry = HistoryEntry::Snapshot(Rc::new(snapshot.clone()));
        self.open_interval.push(entry);
        if snapshot.kind == SnapshotKind::Slice {
            return;
        }

        // Only the latest interval is shown with error bars, so the others need no slices.
        if let Some(previous) = self.intervals.back_mut() {
            previous.retain(|entry| match entry {
                HistoryEntry::Snapshot(snapshot) => snapshot.kind == SnapshotKind::Tick,
                HistoryEntry::Change(_) => true,
            });
        }
        self.intervals
            .push_back(std::mem::take(&mut self.open_interval));

        let tick_size = (snapshot.readings.len() * size_of::<Reading>()).max(1);
        while self.intervals.len() > (MAX_BYTES / tick_size).clamp(1, MAX_INTERVALS) {
            self.forget_oldest_interval();
        }
    }

    fn forget_oldest_interval(&mut self) {
        for entry in self.intervals.pop_front().unwrap_or_default() {
            match entry {
                HistoryEntry::Change(change) => self.manifest.apply(&change),
                HistoryEntry::Snapshot(snapshot) => self.baseline = snapshot,
            }
        }
    }

    /// The records after the baseline, oldest first.
    pub(super) fn entries(&self) -> impl Iterator<Item = &HistoryEntry> {
        self.intervals.iter().flatten().chain(&self.open_interval)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::stream::Subject;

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
        let mut seconds = vec![history.baseline.time.as_secs()];
        for entry in history.entries() {
            if let HistoryEntry::Snapshot(snapshot) = entry {
                seconds.push(snapshot.time.as_secs());
            }
        }
        seconds
    }

    #[test]
    fn only_recent_slices_are_kept() {
        let mut history = History::new(&Manifest::new(Subject::System));
        assert_eq!(seconds(&history), [0]);

        for second in 1..=7 {
            let kind = match second % 3 {
                0 => SnapshotKind::Tick,
                _ => SnapshotKind::Slice,
            };
            history.observe(&snapshot(kind, second, 1));
        }
        assert_eq!(seconds(&history), [0, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn history_is_bounded_in_length_and_in_bytes() {
        let an_eighth = MAX_BYTES / size_of::<Reading>() / 8;

        for (slots, ticks, oldest) in [(1, 1000, 760), (an_eighth, 12, 4)] {
            let mut history = History::new(&Manifest::new(Subject::System));
            for second in 1..=ticks {
                history.observe(&snapshot(SnapshotKind::Tick, second, slots));
            }

            assert_eq!(seconds(&history), (oldest..=ticks).collect::<Vec<_>>());
        }
    }
}
