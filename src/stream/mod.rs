//! The one stream that every consumer reads. It comes from live sources or from a recording.
//!
//! Each run is a [`Manifest`], then any number of [`Change`]s, [`Snapshot`]s, [`Mark`]s and
//! [`Note`]s, then an [`Outcome`]. Readings are raw and cumulative, because a sum or a scaled
//! count cannot be undone.
//!
//! Recordings hold these types under their field names. A rename needs a `serde(rename)` and a new
//! field a `serde(default)`; the fixtures of the released versions fail otherwise.

mod ids;
mod level;
mod manifest;
mod mark;
mod metric_scope;
mod note;
mod outcome;
mod provenance;
mod reading;
pub mod recording;
mod requirements;
mod root_port;
mod sink;
mod slot_table;
mod slots;
mod task_matching;

pub use ids::{EventId, SeriesId, SlotId, Tid};
pub use level::Level;
pub use manifest::{EventInfo, Gauge, Manifest, Merging, Metric, Part, Series, Subject, Topdown};
pub use mark::{EMPTY_REGION, Edge, Mark, ThreadReadings};
pub use metric_scope::{MetricScope, UncoreInput};
pub use note::{Note, NoteCode, NoteKind};
pub use outcome::{Exit, Outcome, Status, UsageCounts};
pub use provenance::{Provenance, Tags};
pub use reading::{GapCause, GapCauses, Reading, Snapshot, SnapshotKind};
pub use requirements::{Requirements, TopologyDetail};
pub use root_port::{PciBus, RootPort};
pub use sink::{Discard, InputResponse, Interactive, Sink, Tee};
pub use slot_table::SlotTable;
pub use slots::{Change, Origin, Slot, Slots};
pub use task_matching::TaskMatcher;
