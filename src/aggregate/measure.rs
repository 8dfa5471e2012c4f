//! Names each value of a frame in a way that holds across runs, recordings and machines.

use std::collections::HashMap;

use super::frame::{Frame, Key};
use super::measurement::Measurement;

/// The name of an event or a metric in one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Measure {
    pub kind: MeasureKind,
    pub name: String,
    pub unit: String,
    /// The core type that a metric describes.
    pub pmu: Option<String>,
    /// Empty for the whole target.
    pub place: String,
    pub cgroup: Option<String>,
    /// `None` for the whole run.
    pub region: Option<String>,
    /// Counts from 1. It tells apart rows of one name, such as a tracepoint under two filters.
    pub occurrence: usize,
}

/// What a [`Measure`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MeasureKind {
    /// Something that is known of every run, whatever is counted, such as its wall time.
    Run,
    Event,
    Gauge,
    Metric,
}

/// Where a measure's value is, in every frame of one layout.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Row(usize),
    Metric(usize),
}

impl Measure {
    /// A measure of the whole target.
    pub fn new(kind: MeasureKind, name: &str, unit: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            unit: unit.to_owned(),
            pmu: None,
            place: String::new(),
            cgroup: None,
            region: None,
            occurrence: 1,
        }
    }

    /// The measures of `frame`: its events, then its metrics. Comments that only restate a count
    /// as a rate are left out.
    pub fn all_of(frame: &Frame) -> Vec<(Self, Position)> {
        let shows_events = frame.pivot.is_none();
        let mut measures = Vec::new();

        if shows_events {
            for (index, row) in frame.rows.iter().enumerate() {
                let kind = if row.gauge {
                    MeasureKind::Gauge
                } else {
                    MeasureKind::Event
                };
                let measure = Self::new(kind, &row.name, &row.unit).at(&row.key);
                measures.push((measure, Position::Row(index)));
            }
        }

        for (index, metric) in frame.metrics.iter().enumerate() {
            let label = &metric.label;
            if shows_events && label.restates_its_row() {
                continue;
            }

            let unit = label.unit.as_deref().unwrap_or_default();
            let mut measure = Self::new(MeasureKind::Metric, &label.name, unit);
            measure.pmu.clone_from(&label.pmu);
            measures.push((
                measure.at(&frame.rows[metric.row].key),
                Position::Metric(index),
            ));
        }

        // Beside the rows that it sums, the machine needs a name too.
        for (measure, _) in &mut measures {
            if frame.has_totals && measure.place.is_empty() {
                measure.place = "all".to_owned();
            }
        }

        let mut occurrences = HashMap::new();
        for (measure, _) in &mut measures {
            let count = occurrences.entry(measure.clone()).or_insert(0);
            *count += 1;
            measure.occurrence = *count;
            measure.region = frame.region().map(|region| region.name.to_string());
        }
        measures
    }

    fn at(self, key: &Key) -> Self {
        Self {
            place: key.label.clone(),
            cgroup: key.cgroup.clone(),
            ..self
        }
    }

    /// What is measured, without its place.
    pub fn what(&self) -> String {
        let mut what = self.name.clone();

        if let Some(pmu) = &self.pmu {
            what += &format!(" [{pmu}]");
        }
        if self.occurrence > 1 {
            what += &format!(" #{}", self.occurrence);
        }
        what
    }

    /// Its place and its cgroup. Empty for the whole target.
    pub fn place_and_cgroup(&self) -> String {
        let cgroup = self.cgroup.as_deref().unwrap_or_default();
        format!("{} {cgroup}", self.place).trim().to_owned()
    }

    /// Its region, its place, its cgroup and what is measured.
    pub fn title(&self) -> String {
        let title = format!("{} {}", self.place_and_cgroup(), self.what());
        match &self.region {
            Some(region) => format!("{region}: {}", title.trim_start()),
            None => title.trim_start().to_owned(),
        }
    }
}

impl Position {
    /// The value at this position of `frame`.
    pub fn measurement(self, frame: &Frame) -> Measurement {
        match self {
            Self::Row(index) => frame.rows[index].measurement,
            Self::Metric(index) => frame.metrics[index].measurement,
        }
    }

    /// Whether a report of `frame` prints the value at this position.
    pub fn is_shown(self, frame: &Frame) -> bool {
        match self {
            Self::Row(index) => !frame.rows[index].hidden,
            Self::Metric(index) => {
                let metric = &frame.metrics[index];
                metric.is_shown() && !frame.rows[metric.row].hidden
            }
        }
    }
}
