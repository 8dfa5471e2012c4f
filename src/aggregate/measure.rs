//! Names each figure of a frame in a way that holds across runs, recordings and machines.

use std::collections::HashMap;

use super::{Frame, Key, Measurement};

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
    /// From 1. It tells apart rows of one name, such as a tracepoint under two filters.
    pub occurrence: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MeasureKind {
    /// Known of every run, whatever is counted.
    Run,
    Event,
    Gauge,
    Metric,
}

/// Where a measure's figure is, in every frame of one layout.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Row(usize),
    Metric(usize),
}

impl Measure {
    pub fn new(kind: MeasureKind, name: &str, unit: &str) -> Self {
        let (name, unit) = (name.to_owned(), unit.to_owned());
        Self {
            kind,
            name,
            unit,
            pmu: None,
            place: String::new(),
            cgroup: None,
            occurrence: 1,
        }
    }

    fn at(self, key: &Key) -> Self {
        Self {
            place: key.label.clone(),
            cgroup: key.cgroup.clone(),
            ..self
        }
    }

    /// What is measured, wherever that is.
    pub fn what(&self) -> String {
        let pmu = self.pmu.as_ref().map(|pmu| format!(" [{pmu}]"));
        let occurrence = (self.occurrence > 1).then(|| format!(" #{}", self.occurrence));
        format!(
            "{}{}{}",
            self.name,
            pmu.unwrap_or_default(),
            occurrence.unwrap_or_default()
        )
    }

    /// The place and the cgroup; empty for the whole target.
    pub fn whereabouts(&self) -> String {
        format!(
            "{} {}",
            self.place,
            self.cgroup.as_deref().unwrap_or_default()
        )
        .trim()
        .to_owned()
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.whereabouts(), self.what())
            .trim_start()
            .to_owned()
    }
}

impl Frame {
    /// The events, then the metrics. Comments that only restate a count as a rate are left out.
    pub fn measures(&self) -> Vec<(Measure, Position)> {
        let rows = self
            .rows
            .iter()
            .enumerate()
            .filter(|_| self.pivot.is_none())
            .map(|(index, row)| {
                let kind = if row.gauge {
                    MeasureKind::Gauge
                } else {
                    MeasureKind::Event
                };
                (
                    Measure::new(kind, &row.name, &row.unit).at(&row.key),
                    Position::Row(index),
                )
            });
        let metrics = self
            .metrics
            .iter()
            .enumerate()
            .filter_map(|(index, metric)| {
                let (label, unit) = (
                    &metric.label,
                    metric.label.unit.as_deref().unwrap_or_default(),
                );
                let measure = Measure::new(MeasureKind::Metric, &label.name, unit);
                let measure = Measure {
                    pmu: label.pmu.clone(),
                    ..measure.at(&self.rows[metric.row].key)
                };
                let restates = label.restates_its_row() && self.pivot.is_none();
                (!restates).then_some((measure, Position::Metric(index)))
            });
        let mut seen = HashMap::new();
        let number = |(measure, position): (Measure, Position)| {
            let occurrence = *seen
                .entry(measure.clone())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            (
                Measure {
                    occurrence,
                    ..measure
                },
                position,
            )
        };
        rows.chain(metrics).map(number).collect()
    }

    pub fn figure(&self, position: Position) -> Measurement {
        match position {
            Position::Row(index) => self.rows[index].figure,
            Position::Metric(index) => self.metrics[index].figure,
        }
    }

    pub fn shows(&self, position: Position) -> bool {
        match position {
            Position::Row(index) => !self.rows[index].hidden,
            Position::Metric(index) => {
                self.metrics[index].is_shown() && !self.rows[self.metrics[index].row].hidden
            }
        }
    }
}
