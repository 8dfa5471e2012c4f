//! Error bars for multiplexed counts.
//!
//! One reading says nothing about variance. So a window is cut into slices, each slice predicts
//! the window's total, and the scatter of those predictions gives the bar.

use std::collections::HashMap;
use std::time::Duration;

use super::grouping::SumName;
use super::measurement::{ErrorBar, Measurement};
use super::readings::Readings;
use super::sum::Sum;
use crate::stats::{MAX_SLICES, multiplexing_half_width};
use crate::stream::Snapshot;

/// The narrowest bar, so that an estimate never looks exact once it is rounded.
const MIN_PERCENT: f64 = 0.01;

/// A turn of the kernel's rotation, in nanoseconds. It lasts one tick (`PERF_CPU_HRTIMER`), which
/// the stream does not record; this is the tick of the default `CONFIG_HZ`, 250.
const TURN: f64 = 4e6;

/// The scaled count of a sum over some time.
#[derive(Clone, Copy, Default)]
struct ScaledCount {
    count: f64,
    /// The enabled time that the count stands for, in nanoseconds.
    enabled: f64,
}

impl ScaledCount {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.enabled += other.enabled;
    }
}

/// The slices of one sum.
#[derive(Clone)]
struct SumSlices {
    slices: [ScaledCount; MAX_SLICES],
    total: ScaledCount,
    /// The number of slices in which the sum ran.
    used: usize,
}

impl Default for SumSlices {
    fn default() -> Self {
        Self {
            slices: [ScaledCount::default(); MAX_SLICES],
            total: ScaledCount::default(),
            used: 0,
        }
    }
}

impl SumSlices {
    fn add(&mut self, slice: usize, counted: ScaledCount) {
        if self.slices[slice].enabled == 0.0 {
            self.used += 1;
        }
        self.slices[slice].add(counted);
        self.total.add(counted);
    }

    fn merge_pairs(&mut self) {
        for slice in 0..MAX_SLICES / 2 {
            let mut pair = std::mem::take(&mut self.slices[2 * slice]);
            pair.add(std::mem::take(&mut self.slices[2 * slice + 1]));
            self.slices[slice] = pair;
        }

        let ran = self.slices.iter().filter(|slice| slice.enabled > 0.0);
        self.used = ran.count();
    }
}

/// The slices of one window, for every sum.
#[derive(Default)]
pub(super) struct Slices {
    /// In the order of the layout's sums. Empty until the first slice.
    by_sum: Vec<SumSlices>,
    /// The sums of earlier layouts that the present one lacks. The total still has them.
    absent: HashMap<SumName, SumSlices>,
    count: usize,
    /// A slice takes in further snapshots until it is this long.
    min_length: Duration,
    last_length: Duration,
    total_length: Duration,
}

impl Slices {
    /// Begins a new window, without giving memory back.
    pub fn clear(&mut self) {
        self.by_sum.clear();
        self.absent.clear();
        self.count = 0;
        self.min_length = Duration::ZERO;
        self.last_length = Duration::ZERO;
        self.total_length = Duration::ZERO;
    }

    /// Whether the window has no slice yet.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Follows the sums from a layout with the `old` names to one with the `new`, so that a CPU or
    /// a cgroup that comes or goes costs no error bar.
    pub fn follow(&mut self, old: &[SumName], new: &[SumName]) {
        if self.is_empty() {
            return;
        }

        for (name, slices) in old.iter().zip(self.by_sum.drain(..)) {
            if slices.used > 0 {
                self.absent.insert(name.clone(), slices);
            }
        }
        for name in new {
            let slices = self.absent.remove(name).unwrap_or_default();
            self.by_sum.push(slices);
        }
    }

    /// Takes in the time from the latest snapshot of `readings` to `snapshot`.
    pub fn add(&mut self, sums: &[Sum], readings: &Readings, snapshot: &Snapshot) {
        self.by_sum.resize(sums.len(), SumSlices::default());

        if self.count == 0 || self.last_length >= self.min_length {
            if self.count == MAX_SLICES {
                self.merge_pairs();
            }
            self.count += 1;
            self.last_length = Duration::ZERO;
        }

        let length = snapshot.time.saturating_sub(readings.latest);
        self.last_length = self.last_length.saturating_add(length);
        self.total_length = self.total_length.saturating_add(length);

        for (sum, slices) in sums.iter().zip(&mut self.by_sum) {
            for &slot in &sum.slots {
                let step = readings.step_to(slot, snapshot);
                if step.running == 0 {
                    continue;
                }

                // Scaling by the coverage so far gives each rotation the weight that it has in the
                // estimate itself, also in a slice that a tick cut short.
                let so_far = readings.reading_in(slot, snapshot);
                let factor = so_far.enabled.max(so_far.running) as f64 / so_far.running as f64;
                let counted = ScaledCount {
                    count: step.value as f64 * factor,
                    enabled: step.running as f64 * factor,
                };
                slices.add(self.count - 1, counted);
            }
        }
    }

    fn merge_pairs(&mut self) {
        self.count = MAX_SLICES / 2;
        // A little short of the merged length, so that jitter does not add a snapshot to a slice.
        self.min_length = (self.total_length / self.count as u32).mul_f64(0.75);

        for slices in self.by_sum.iter_mut().chain(self.absent.values_mut()) {
            slices.merge_pairs();
        }
    }

    /// By how much `slice` alone would put the total of `sum` above `whole`. A slice weighs as much
    /// as it was enabled.
    pub fn deviation(&self, sum: usize, slice: usize, whole: &Measurement) -> f64 {
        let SumSlices {
            slices,
            total,
            used,
        } = &self.by_sum[sum];
        let ScaledCount { count, enabled } = slices[slice];
        if enabled == 0.0 {
            return 0.0;
        }

        let excess = count - total.count * enabled / total.enabled;
        excess * *used as f64 * whole.enabled as f64 / total.enabled
    }

    /// The error bar of `value`, from its `deviation` in each slice in which `sum` ran. `None` if
    /// the slices cannot give one.
    pub fn error_bar(
        &self,
        sum: usize,
        value: f64,
        measurement: &Measurement,
        mut deviation: impl FnMut(usize) -> f64,
    ) -> Option<ErrorBar> {
        let slices = &self.by_sum.get(sum)?.slices[..self.count];
        let mut predictions = [0.0; MAX_SLICES];
        let mut count = 0;

        for (number, slice) in slices.iter().enumerate() {
            if slice.enabled > 0.0 {
                predictions[count] = value + deviation(number);
                count += 1;
            }
        }

        let coverage = measurement.running as f64 / measurement.enabled as f64;
        let one_turn = value * TURN / measurement.enabled as f64;
        let half_width = multiplexing_half_width(&predictions[..count], coverage, one_turn)?;
        let percent = 100.0 * half_width / value.abs();

        percent
            .is_finite()
            .then(|| ErrorBar::Percent(percent.max(MIN_PERCENT)))
    }
}
