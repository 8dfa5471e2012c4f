//! The options that say how slots become rows.

use glob::{MatchOptions, Pattern};

use super::frame::Frame;
use super::modifiers::split_modifiers;
use crate::diag::{Diagnostic, Result};
use crate::stream::{Level, Manifest, Merging, Requirements, Subject, TopologyDetail};
use crate::text::some_of;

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
    pub ranking: Ranking,
}

/// `--sort` and `--limit`. The default leaves the rows as they are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ranking {
    /// The event or metric to sort by, largest first. It may be a glob.
    pub key: Option<&'static str>,
    /// How many places keep rows of their own.
    pub limit: Option<usize>,
}

impl Ranking {
    /// Whether either option is given.
    pub fn is_wanted(self) -> bool {
        self != Self::default()
    }

    /// A test of whether a name is the key. An event matches with or without its modifiers, as it
    /// may have been given `:u` unasked.
    pub(super) fn matcher(self) -> impl Fn(&str) -> bool {
        let key = self.key.map(str::trim);
        let pattern = key.and_then(|key| Pattern::new(key).ok());
        let any_case = MatchOptions {
            case_sensitive: false,
            ..MatchOptions::new()
        };
        let is_key = move |name: &str| {
            key.is_some_and(|key| key.eq_ignore_ascii_case(name))
                || pattern
                    .as_ref()
                    .is_some_and(|key| key.matches_with(name, any_case))
        };
        let wanted_modifiers = key.map_or("", |key| split_modifiers(key).1);

        move |name| {
            let (bare, modifiers) = split_modifiers(name);
            (wanted_modifiers.is_empty() || wanted_modifiers == modifiers)
                && (is_key(name) || is_key(bare))
        }
    }

    /// What a whole frame is ranked by: its events or else its metrics that the key names, or
    /// without a key its first event. `None` if those have no value.
    pub fn size_of(self, frame: &Frame) -> Option<f64> {
        let matches = self.matcher();
        let first = &frame.rows.first()?.name;
        let is_key = |name: &String| {
            if self.key.is_some() {
                matches(name)
            } else {
                name == first
            }
        };

        let events = frame.rows.iter().filter(|row| is_key(&row.name));
        let metrics = frame
            .metrics
            .iter()
            .filter(|metric| is_key(&metric.label.name));
        let of_events = events.filter_map(|row| row.measurement.value.or_idle_zero());
        let of_metrics = metrics.filter_map(|metric| metric.measurement.value.or_idle_zero());
        of_events
            .reduce(|a, b| a + b)
            .or(of_metrics.reduce(|a, b| a + b))
    }

    /// Fails if the run of `manifest` has nothing to sort by.
    pub fn check(self, manifest: &Manifest) -> Result<()> {
        let Some(key) = self.key else {
            return Ok(());
        };

        let series = manifest.series.iter();
        let events = series.clone().map(|series| &*series.name);
        let metrics = manifest.metrics.iter().map(|metric| &*metric.name);
        let parts = series
            .flat_map(|series| &series.parts)
            .map(|part| &*part.label);
        let names = events.chain(metrics);
        if names.clone().chain(parts).any(self.matcher()) {
            return Ok(());
        }

        let error = Diagnostic::usage(format!(
            "--sort: no event or metric of this run is called `{key}`"
        ));
        let known = format!("it has {}", some_of(names.clone()));
        Err(error.suggest(key, names).hint(known))
    }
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
            | Level::Recording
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
