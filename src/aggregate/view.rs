//! The options that say how slots become rows.

use crate::stream::{Level, Manifest, Merging, Requirements, Subject, TopologyDetail};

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
    /// Counts are divided by the time for which they were counted.
    pub rates: bool,
    /// Further rows sum the others for each socket and for the machine.
    pub totals: bool,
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
        self.hide_zeros || (self.level.is_of_tasks() && *subject == Subject::System)
    }

    /// The level of the narrowest rows of a run. Totals begin at the sockets if CPUs are counted, so
    /// that each box of `--no-merge` has a row in each socket.
    pub(super) fn level_in(&self, manifest: &Manifest) -> Level {
        let is_of_cpus = matches!(manifest.subject, Subject::System | Subject::Cpus(_));

        if self.totals && self.level == Level::All && is_of_cpus && !manifest.is_of_tasks() {
            Level::Socket
        } else {
            self.level
        }
    }

    /// What a run must supply for its slots to be grouped in this way.
    pub fn requirements(&self) -> Requirements {
        let topology = match self.level {
            Level::All | Level::Cpu if self.totals => TopologyDetail::Core,
            Level::All
            | Level::Cpu
            | Level::RootPort
            | Level::Thread
            | Level::Process
            | Level::Comm => TopologyDetail::None,
            Level::Socket | Level::Die | Level::Core => TopologyDetail::Core,
            Level::Cluster | Level::Cache(_) | Level::Node => TopologyDetail::Full,
        };

        Requirements {
            topology,
            thread_names: self.level.is_of_tasks(),
            ..Requirements::default()
        }
    }
}
