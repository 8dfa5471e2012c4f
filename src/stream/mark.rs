//! Marks: where the regions of a run begin and end, and which thread is inside.

use serde::{Deserialize, Serialize};

use super::ids::Tid;
use super::reading::Reading;
use super::slots::Slot;

/// The name of the region that holds nothing, and so shows what marks cost.
pub const EMPTY_REGION: &str = "(empty)";

/// An entry into a region or an exit from it, or an update on the regions that are open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub edge: Edge,
    /// Empty unless the edge is `Begin` or `End`.
    pub region: String,
    /// The thread that it is about. A mark without one covers all that the run counts.
    #[serde(skip)]
    pub thread: Option<ThreadReadings>,
}

/// The kind of a [`Mark`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    Begin,
    End,
    /// The thread is still in its regions. The mark has its readings for the snapshot that follows.
    Within,
    /// The command has ended, so the regions that are open will never be complete.
    Exit,
}

/// The readings of the counters that were opened on one thread for the sake of its regions.
///
/// An inherited counter cannot be read for one thread, so these count beside the run's slots, and
/// are no part of its totals. Any event that they lack is taken from the run's slots.
#[derive(Clone, Debug, PartialEq)]
pub struct ThreadReadings {
    pub id: Tid,
    pub name: String,
    /// They may start again from zero while the thread is in no region.
    pub slots: Vec<(Slot, Reading)>,
}
