//! A short way to read counters that need nothing but read(2).
//!
//! The usual way also follows clocks, evictions and CPUs, which for one small group costs a third
//! as much again as the system call. The library's callers pay that within what they measure.

use std::os::fd::RawFd;

use crate::stream::{Reading, SlotId};
use crate::sys::{Errno, read_counter};

/// The words of a read before a group's values: `nr`, `time_enabled` and `time_running`.
pub(super) const HEADER_WORDS: usize = 3;

/// The word at which the values begin in a read of `members` counters, and the number of words.
pub(super) fn read_layout(members: usize, read_as_group: bool) -> (usize, usize) {
    if read_as_group {
        (HEADER_WORDS, HEADER_WORDS + members)
    } else {
        // A single counter's value comes where a group has its `nr`.
        (0, HEADER_WORDS)
    }
}

/// One call of read(2), which gives the readings of some slots. It is valid while their source is open.
pub struct PlainRead {
    descriptor: RawFd,
    slots: Vec<SlotId>,
    /// Where the values begin.
    values_at: usize,
    words: Vec<u64>,
}

impl PlainRead {
    pub(super) fn new(descriptor: RawFd, slots: Vec<SlotId>, read_as_group: bool) -> Self {
        let (values_at, length) = read_layout(slots.len(), read_as_group);
        Self {
            descriptor,
            slots,
            values_at,
            words: vec![0; length],
        }
    }

    pub(super) fn slots(&self) -> &[SlotId] {
        &self.slots
    }

    /// Writes the totals since the counters were opened into `readings`, which go by slot id.
    #[inline]
    pub fn read(&mut self, readings: &mut [Reading]) -> Result<(), Errno> {
        if read_counter(self.descriptor, &mut self.words)? < self.words.len() {
            return Err(Errno::NODATA);
        }

        for (slot, &value) in self.slots.iter().zip(&self.words[self.values_at..]) {
            let reading = &mut readings[slot.0];
            reading.value = value;
            reading.enabled = self.words[1];
            reading.running = self.words[2];
        }
        Ok(())
    }
}
