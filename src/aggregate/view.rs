//! The options that say how slots become rows.

use crate::stream::{Level, Merging, Requirements, Subject, TopologyDetail};

/// A way to group the same readings. A recording can be reported under any.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub level: Level,
    /// A row for each box of an uncore PMU.
    pub split_pmus: bool,
    /// One row for all types of core.
    pub merge_core_types: bool,
    /// With `percore`, each thread of a core has a row with the core's total.
    pub show_core_threads: bool,
    /// Counts stay as they were read, however long they were multiplexed.
    pub unscaled: bool,
    pub hide_zeros: bool,
    /// The metrics form a table, and the events are not shown.
    pub metrics_only: bool,
}

impl View {
    /// Whether the parts of a series share a row.
    pub fn merges(&self, merging: Merging) -> bool {
        match merging {
            Merging::Summed => !self.split_pmus,
            Merging::ByCoreType => self.merge_core_types,
            Merging::Never => false,
        }
    }

    /// Whether rows of zero are hidden. As in perf, those of a whole machine's threads are hidden
    /// unasked, because most threads sleep.
    pub fn hides_zeros_of(&self, subject: &Subject) -> bool {
        self.hide_zeros || (self.level == Level::Thread && *subject == Subject::System)
    }

    /// What a run must supply for its slots to be grouped in this way.
    pub fn requirements(&self) -> Requirements {
        let topology = match self.level {
            Level::All | Level::Cpu | Level::Thread => TopologyDetail::None,
            Level::Socket | Level::Die | Level::Core => TopologyDetail::Core,
            Level::Cluster | Level::Cache(_) | Level::Node => TopologyDetail::Full,
        };

        Requirements {
            topology,
            thread_names: self.level == Level::Thread,
            ..Requirements::default()
        }
    }
}
