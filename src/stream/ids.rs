//! The numbers by which the parts of the stream refer to one another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An index into the events of a plan or a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId(pub usize);

/// An index into the series of a plan or a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SeriesId(pub usize);

/// An index into a snapshot's readings. Like a file descriptor, it is given out again once its
/// slot is retired, so a long run needs no more of them than are in use at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlotId(pub usize);

/// The id of a thread, or of the process that it leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tid(pub i32);

impl Tid {
    /// The kernel's ids are below `PID_MAX_LIMIT`.
    const LIMIT: i32 = 1 << 22;

    /// The id of the next task in a run to which the kernel gives the same number. The bits above
    /// that number count its uses, so that each task has rows of its own.
    pub fn reused(self) -> Self {
        Self(self.0.wrapping_add(Self::LIMIT) & i32::MAX)
    }

    /// The number that the kernel knows the task by.
    pub fn in_kernel(self) -> Self {
        Self(self.0 % Self::LIMIT)
    }
}

impl fmt::Display for Tid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
