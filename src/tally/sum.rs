//! Adds slots up. Each is scaled by its own coverage first: 100 counted all the time plus 100
//! counted for a tenth of it is 1100.

use smallvec::SmallVec;

use super::{ErrorBar, Figure, Value};
use crate::sample::Reading;

/// The slots behind one figure.
#[derive(Debug, Default)]
pub(super) struct Sum {
    /// Those that the kernel accepted. A tick waits mostly for memory, so a few are kept in place.
    pub slots: SmallVec<[usize; 4]>,
    pub refused: bool,
    pub gauge: bool,
    /// How many CPUs or threads, and how many PMUs, it spans.
    pub places: usize,
    pub sources: usize,
}

/// Slots that were added during the run have no earlier reading, and began at zero.
#[inline]
pub(super) fn change(slot: usize, earlier: &[Reading], later: &[Reading]) -> Reading {
    match (earlier.get(slot), later.get(slot)) {
        (Some(earlier), Some(later)) => later.since(*earlier),
        (_, later) => later.copied().unwrap_or_default(),
    }
}

/// What the counter would have read had it run all the time. `running` is not zero.
pub(super) fn scaled(Reading { value, enabled, running, .. }: Reading) -> u64 {
    if running >= enabled {
        return value;
    }
    // At 3 GHz the product leaves 64 bits within three seconds.
    let estimate = (u128::from(value) * u128::from(enabled) + u128::from(running / 2)) / u128::from(running);
    estimate.try_into().unwrap_or(u64::MAX)
}

impl Sum {
    #[inline]
    pub fn measure(&self, earlier: &[Reading], later: &[Reading], scale: bool) -> Figure {
        let (mut count, mut enabled, mut running) = (0_u64, 0_u64, 0_u64);
        let (mut missed, mut paused) = (false, false);
        for &slot in &self.slots {
            let change = change(slot, earlier, later);
            let share = match change.running {
                0 => 0,
                _ if self.gauge => later[slot].value,
                _ if scale => scaled(change),
                _ => change.value,
            };
            count = count.saturating_add(share);
            (enabled, running) =
                (enabled.saturating_add(change.enabled), running.saturating_add(change.running));
            missed |= change.gaps > 0 || (change.enabled > 0 && change.running == 0);
            paused |= change.pauses > 0;
        }
        let value = match running {
            1.. => Value::Count(count),
            0 if self.slots.is_empty() && self.refused => Value::NotSupported,
            0 if missed || paused || self.refused => Value::NotCounted,
            0 => Value::Idle,
        };
        let is_estimate = running > 0 && running < enabled && !self.gauge;
        let error = if is_estimate { ErrorBar::Unknown } else { ErrorBar::Exact };
        Figure { value, enabled, running, partial: running > 0 && (missed || self.refused), error }
    }
}
