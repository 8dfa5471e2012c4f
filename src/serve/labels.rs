//! The Prometheus name and labels of each row and metric.
//!
//! The names are a fixed set, and events are told apart by labels. So no name that a user or a table
//! chooses can make an exposition invalid.

use std::collections::HashMap;
use std::rc::Rc;

use super::base_unit::{BaseUnit, conversion};
use crate::aggregate::{Key, Level, MetricRow, Row};
use crate::format::Text;
use crate::text::printable;

/// What a series' value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SeriesKind {
    Count,
    /// An event that is a level, such as a temperature.
    Level,
    Metric,
}

/// The series that share a name: a metric family, in Prometheus's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MetricFamily {
    pub kind: SeriesKind,
    pub unit: Option<BaseUnit>,
}

/// What a row or a metric is called in the exposition.
#[derive(Debug)]
pub struct SeriesName {
    pub family: MetricFamily,
    /// With their braces. No other series of the same [`SeriesNamer`] has them.
    pub labels: String,
    /// What a value is multiplied by to give the family's unit.
    pub factor: f64,
    /// The place and the cgroup that its labels give.
    pub key: Rc<Key>,
}

/// Gives each row labels of its own: the second `cycles` of a place becomes `cycles#2`.
#[derive(Default)]
pub struct SeriesNamer {
    /// How often each set of labels has been asked for.
    uses: HashMap<String, usize>,
}

impl SeriesNamer {
    /// Names an event's row.
    pub fn event(&mut self, row: &Row) -> SeriesName {
        let kind = if row.gauge {
            SeriesKind::Level
        } else {
            SeriesKind::Count
        };
        self.name(kind, &row.name, &row.unit, row.pmu.as_deref(), &row.key)
    }

    /// Names a metric in the place that `key` gives.
    pub fn metric(&mut self, metric: &MetricRow, key: &Rc<Key>) -> SeriesName {
        let label = &metric.label;
        let unit = label.unit.as_deref().unwrap_or_default();
        let pmu = label.pmu.as_deref();
        self.name(SeriesKind::Metric, &label.name, unit, pmu, key)
    }

    fn name(
        &mut self,
        kind: SeriesKind,
        name: &str,
        unit: &str,
        pmu: Option<&str>,
        key: &Rc<Key>,
    ) -> SeriesName {
        let conversion = conversion(unit);

        let mut others = Text::default();
        if conversion.is_none() {
            write_label("unit", unit, &mut others);
        }
        write_label("pmu", pmu.unwrap_or_default(), &mut others);
        let cgroup = key.cgroup.as_deref().unwrap_or_default();
        write_label("cgroup", cgroup, &mut others);
        write_place_labels(key, &mut others);

        let first_label = match kind {
            SeriesKind::Count | SeriesKind::Level => "event",
            SeriesKind::Metric => "metric",
        };
        let mut name = escaped(name);
        let labels = loop {
            let labels = format!("{{{first_label}=\"{name}\"{}}}", others.as_str());
            let uses = self.uses.entry(labels.clone()).or_default();
            *uses += 1;
            if *uses == 1 {
                break labels;
            }
            name = format!("{name}#{uses}");
        };

        SeriesName {
            family: MetricFamily {
                kind,
                unit: conversion.map(|conversion| conversion.base),
            },
            labels,
            factor: conversion.map_or(1.0, |conversion| conversion.factor),
            key: key.clone(),
        }
    }
}

/// These names and values as a series' labels, with their braces.
pub fn label_set(labels: &[(&str, &str)]) -> String {
    let mut out = Text::default();
    for (name, value) in labels {
        write_label(name, value, &mut out);
    }
    format!("{{{}}}", out.as_str().trim_start_matches(','))
}

/// Writes a label for each number of a place, so that queries can sum by any of them.
fn write_place_labels(key: &Key, out: &mut Text) {
    let names: &[&str] = match key.level {
        Level::All | Level::Recording | Level::Comm => &[],
        Level::Thread => &["tid"],
        Level::Process => &["pid"],
        Level::Cpu => &["cpu"],
        Level::Socket => &["socket"],
        Level::Die => &["socket", "die"],
        Level::Cluster => &["socket", "die", "cpu_cluster"],
        Level::Cache(_) => &["socket", "die", "cache_level", "cache"],
        Level::Core => &["socket", "die", "core"],
        Level::RootPort => &["pci_domain", "pci_bus"],
        Level::Node => &["numa_node"],
    };

    if let Some(comm) = &key.thread_name {
        write_label("comm", comm, out);
    }
    for (name, id) in names.iter().zip(key.ids) {
        write!(out, ",{name}=\"{id}\"");
    }
}

/// Writes a label that follows another. To Prometheus an empty label is no label, so it is left out.
fn write_label(name: &str, value: &str, out: &mut Text) {
    if !value.is_empty() {
        write!(out, ",{name}=\"{}\"", escaped(value));
    }
}

fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn key(level: Level, ids: [u32; 4]) -> Key {
        Key {
            level,
            ids,
            label: String::new(),
            thread_name: None,
            cgroup: None,
        }
    }

    fn labels(namer: &mut SeriesNamer, name: &str, key: Key) -> String {
        namer
            .name(SeriesKind::Count, name, "", None, &Rc::new(key))
            .labels
    }

    #[test]
    fn places_become_numbered_labels() {
        let thread = Key {
            thread_name: Some("a-\"b\\\n".into()),
            ..key(Level::Thread, [77, 0, 0, 0])
        };
        let cases = [
            (key(Level::All, [0; 4]), r#"{event="e"}"#),
            (key(Level::Cpu, [12, 0, 0, 0]), r#"{event="e",cpu="12"}"#),
            (
                key(Level::Cache(None), [1, 0, 3, 8]),
                r#"{event="e",socket="1",die="0",cache_level="3",cache="8"}"#,
            ),
            (thread, r#"{event="e",comm="a-\"b\\\\n",tid="77"}"#),
        ];

        for (key, expected) in cases {
            assert_eq!(labels(&mut SeriesNamer::default(), "e", key), expected);
        }
    }

    #[test]
    fn no_two_rows_share_their_labels() {
        let mut namer = SeriesNamer::default();
        let names = ["cs", "cs#2", "cs", "cs", "cs#3", "a\n", "a\\n"];

        let all = names.map(|name| labels(&mut namer, name, key(Level::All, [0; 4])));

        assert_eq!(BTreeSet::from(all.clone()).len(), names.len(), "{all:?}");
    }
}
