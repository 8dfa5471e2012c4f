//! Error bars for multiplexed counts. One reading says nothing about variance, so a window is cut
//! into slices, each of which predicts the total; their scatter gives the bar.

use std::time::Duration;

use super::sum::{Sum, change};
use super::{ErrorBar, Measurement};
use crate::stats::{MAX_SLICES, multiplexing_half_width};
use crate::stream::Snapshot;

/// An estimate never looks exact, however it is rounded.
const NARROWEST_PERCENT: f64 = 0.01;

/// What the slots of a sum that ran in a slice saw there.
#[derive(Clone, Copy, Default)]
struct Seen {
    count: f64,
    enabled: f64,
}

impl Seen {
    fn add(&mut self, other: Self) {
        (self.count, self.enabled) = (self.count + other.count, self.enabled + other.enabled);
    }
}

#[derive(Default)]
pub(super) struct Slices {
    /// By sum: a place for each slice.
    cells: Vec<[Seen; MAX_SLICES]>,
    totals: Vec<Total>,
    count: usize,
    /// A slice takes further snapshots until it is this long.
    least_length: Duration,
    last_length: Duration,
    whole_length: Duration,
}

#[derive(Clone, Copy, Default)]
struct Total {
    seen: Seen,
    /// The slices in which it ran.
    slices: usize,
}

impl Slices {
    pub fn clear(&mut self) {
        self.cells.clear();
        self.totals.clear();
        (
            self.count,
            self.least_length,
            self.last_length,
            self.whole_length,
        ) = Default::default();
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// `origins` has, for each sum, the number that it had before.
    pub fn renumber(&mut self, origins: &[Option<usize>]) {
        if self.is_empty() {
            return;
        }
        let blank = ([Seen::default(); MAX_SLICES], Total::default());
        let kept = |origin: &Option<usize>| {
            origin.map_or(blank, |sum| (self.cells[sum], self.totals[sum]))
        };
        (self.cells, self.totals) = origins.iter().map(kept).unzip();
    }

    pub fn add(&mut self, sums: &[Sum], earlier: &Snapshot, later: &Snapshot) {
        self.cells.resize(sums.len(), [Seen::default(); MAX_SLICES]);
        self.totals.resize(sums.len(), Total::default());
        if self.count == 0 || self.last_length >= self.least_length {
            if self.count == MAX_SLICES {
                self.merge_neighbours();
            }
            (self.count, self.last_length) = (self.count + 1, Duration::ZERO);
        }
        let length = later.time.saturating_sub(earlier.time);
        (self.last_length, self.whole_length) = (
            self.last_length.saturating_add(length),
            self.whole_length.saturating_add(length),
        );
        for ((sum, cells), total) in sums.iter().zip(&mut self.cells).zip(&mut self.totals) {
            for &slot in &sum.slots {
                let change = change(slot, &earlier.readings, &later.readings);
                if change.running == 0 {
                    continue;
                }
                // As in the estimate itself, a turn weighs the same in a slice that a tick cut short.
                let so_far = later.readings[slot];
                let factor = so_far.enabled.max(so_far.running) as f64 / so_far.running as f64;
                let seen = Seen {
                    count: change.value as f64 * factor,
                    enabled: change.running as f64 * factor,
                };
                total.slices += usize::from(cells[self.count - 1].enabled == 0.0);
                cells[self.count - 1].add(seen);
                total.seen.add(seen);
            }
        }
    }

    fn merge_neighbours(&mut self) {
        self.count = MAX_SLICES / 2;
        // A little short of the merged length, so that jitter does not make a slice take one snapshot more.
        self.least_length = (self.whole_length / self.count as u32).mul_f64(0.75);
        for (cells, total) in self.cells.iter_mut().zip(&mut self.totals) {
            for slice in 0..self.count {
                let mut pair = std::mem::take(&mut cells[2 * slice]);
                pair.add(std::mem::take(&mut cells[2 * slice + 1]));
                cells[slice] = pair;
            }
            total.slices = cells.iter().filter(|seen| seen.enabled > 0.0).count();
        }
    }

    /// By how much `slice` alone would put the sum's total higher. A slice weighs as much as it was enabled.
    pub fn deviation(&self, sum: usize, slice: usize, whole: &Measurement) -> f64 {
        let (Seen { count, enabled }, Total { seen: all, slices }) =
            (self.cells[sum][slice], self.totals[sum]);
        if enabled == 0.0 {
            return 0.0;
        }
        (count - all.count * enabled / all.enabled) * slices as f64 * whole.enabled as f64
            / all.enabled
    }

    /// The bar of `value`, from its `deviation` in each slice in which `sum` ran.
    pub fn error_bar(
        &self,
        sum: usize,
        value: f64,
        figure: &Measurement,
        mut deviation: impl FnMut(usize) -> f64,
    ) -> Option<ErrorBar> {
        let (mut predictions, mut count) = ([0.0; MAX_SLICES], 0);
        for slice in (0..self.count).filter(|&slice| self.cells[sum][slice].enabled > 0.0) {
            predictions[count] = value + deviation(slice);
            count += 1;
        }
        let half_width = multiplexing_half_width(
            &predictions[..count],
            figure.running as f64 / figure.enabled as f64,
        )?;
        let percent = 100.0 * half_width / value.abs();
        percent
            .is_finite()
            .then(|| ErrorBar::Percent(percent.max(NARROWEST_PERCENT)))
    }
}
