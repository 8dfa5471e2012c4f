//! What the sections of a page of counts are drawn from.

use std::collections::HashSet;
use std::hash::Hash;
use std::time::{Duration, SystemTime};

use super::regions::RegionSection;
use crate::aggregate::{Frame, Measure, MeasureKind, Timeline, Track};
use crate::diagnose::Diagnosis;
use crate::format::group_by_key;
use crate::stream::Provenance;

/// All that a page of counts shows.
pub struct PageData<'a> {
    /// The user's `--title`.
    pub title: Option<&'a str>,
    /// Where the first run was made.
    pub provenance: Option<&'a Provenance>,
    /// The total, or the mean of the runs.
    pub total: &'a Frame,
    /// What `--diagnose` made of the total.
    pub diagnosis: Option<Diagnosis>,
    /// The time between readings, with `-I`.
    pub interval: Option<Duration>,
    /// The intervals, grouped as the report is.
    pub timeline: &'a Timeline,
    /// The intervals of each CPU. It is empty unless several CPUs were counted.
    pub by_cpu: &'a Timeline,
    /// When the first run began.
    pub started: SystemTime,
    /// The timelines hold more than one run, so their times are not times of day.
    pub has_several_runs: bool,
    /// What went wrong with the runs. It is shown first.
    pub failures: &'a [String],
    /// The totals of the regions.
    pub regions: &'a RegionSection,
    /// The texts of the notes.
    pub notes: &'a [String],
}

impl PageData<'_> {
    /// The time of day at which the timelines begin, if their times follow the clock.
    pub fn origin(&self) -> Option<SystemTime> {
        (!self.has_several_runs).then_some(self.started)
    }

    /// The tracks of `timeline` that are worth a chart, grouped by `key`. Metrics come first, so that
    /// a limit on the number of charts cuts their inputs and not them.
    pub fn charts<'t, K: Eq + Hash>(
        &self,
        timeline: &'t Timeline,
        key: impl Fn(&Measure) -> K,
    ) -> Vec<Vec<&'t Track>> {
        // An event is drawn per second, so a comment that divides it by the elapsed time, as
        // `CPUs_utilized` does with the clock, would be the same chart again.
        let labels = self.total.metrics.iter().map(|metric| &metric.label);
        let redundant: HashSet<&str> = labels
            .filter(|label| label.comment && label.unit.as_deref() == Some("CPUs"))
            .map(|label| &*label.name)
            .collect();
        let has_events = self.total.pivot.is_none();
        let is_redundant = |measure: &Measure| {
            has_events && measure.kind == MeasureKind::Metric && redundant.contains(&*measure.name)
        };

        let tracks = timeline.tracks.iter();
        let tracks = tracks.filter(|track| !is_redundant(&track.measure));
        let mut charts = group_by_key(tracks, |track| key(&track.measure));
        charts.sort_by_key(|tracks| tracks[0].measure.kind != MeasureKind::Metric);
        charts
    }
}
