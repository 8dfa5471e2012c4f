//! All that a tally remembers of the stream: its last two ticks, and the slices behind error bars.

use std::collections::HashMap;

use super::Period;
use super::layout::SumName;
use super::slices::Slices;
use super::sum::Sum;
use crate::stream::{Snapshot, SnapshotKind};

#[derive(Default)]
pub(super) struct Memory {
    /// Stays empty: a run begins with every figure at zero.
    beginning: Snapshot,
    previous_tick: Snapshot,
    pub tick: Snapshot,
    /// The latest snapshot, if that was a slice.
    slice: Snapshot,
    interval_slices: Slices,
    total_slices: Slices,
}

impl Memory {
    pub fn observe(&mut self, sums: &[Sum], snapshot: &Snapshot) {
        let after_slice = self.slice.kind == SnapshotKind::Slice;
        if !after_slice {
            self.interval_slices.clear();
        }
        if after_slice || snapshot.kind == SnapshotKind::Slice || !self.total_slices.is_empty() {
            let latest = if after_slice { &self.slice } else { &self.tick };
            self.interval_slices.add(sums, latest, snapshot);
            self.total_slices.add(sums, latest, snapshot);
        }
        match snapshot.kind {
            SnapshotKind::Slice => self.slice.copy_from(snapshot),
            SnapshotKind::Tick => {
                std::mem::swap(&mut self.previous_tick, &mut self.tick);
                self.tick.copy_from(snapshot);
                self.slice.kind = SnapshotKind::Tick;
            }
        }
    }

    /// Every period ends at the latest tick.
    pub fn start_of(&self, period: Period) -> &Snapshot {
        if period == Period::Interval {
            &self.previous_tick
        } else {
            &self.beginning
        }
    }

    pub fn slices_of(&self, period: Period) -> &Slices {
        if period == Period::Interval {
            &self.interval_slices
        } else {
            &self.total_slices
        }
    }

    /// Follows the sums from one layout to the next, so that a revision costs no error bar.
    pub fn renumber(&mut self, old: &[SumName], new: &[SumName]) {
        let numbers: HashMap<&SumName, usize> = old.iter().zip(0..).collect();
        let origins = Vec::from_iter(new.iter().map(|name| numbers.get(name).copied()));
        self.interval_slices.renumber(&origins);
        self.total_slices.renumber(&origins);
    }
}
