//! Prometheus's text format. The metric names are a fixed set, and events are told apart by labels,
//! so no name that a user or a table chooses can make a page invalid.

use std::collections::{BTreeSet, HashMap};

use super::Text;
use super::base_unit::{BaseUnit, conversion};
use crate::aggregate::{Key, Level, Measurement, MetricRow, Row, Value};
use crate::text::printable;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Count,
    /// An event that is a level, such as a temperature.
    Level,
    Metric,
}

/// The series that share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Family {
    kind: Kind,
    unit: Option<BaseUnit>,
}

/// What a row or a metric is called on the page.
#[derive(Debug)]
pub struct Identity {
    /// With their braces. No other series of the same [`Namer`] has them.
    pub labels: String,
    family: Family,
    /// Turns a value into the family's unit.
    factor: f64,
}

/// All that the page says of a row or a metric.
pub struct Sample<'a> {
    pub identity: &'a Identity,
    /// In the row's own unit; `None` if there is no number to give.
    pub value: Option<f64>,
    /// The window that coverage refers to.
    pub figure: Measurement,
    /// How many intervals have lacked a part of the count.
    pub partial_intervals: u64,
}

/// Gives each row labels of its own: the second `cycles` of a place becomes `cycles#2`.
#[derive(Default)]
pub struct Namer {
    uses: HashMap<String, usize>,
}

impl Namer {
    pub fn event(&mut self, row: &Row) -> Identity {
        let kind = if row.gauge { Kind::Level } else { Kind::Count };
        self.identify(kind, &row.name, &row.unit, row.pmu.as_deref(), &row.key)
    }

    pub fn metric(&mut self, MetricRow { label, .. }: &MetricRow, key: &Key) -> Identity {
        let unit = label.unit.as_deref().unwrap_or_default();
        self.identify(Kind::Metric, &label.name, unit, label.pmu.as_deref(), key)
    }

    fn identify(
        &mut self,
        kind: Kind,
        name: &str,
        unit: &str,
        pmu: Option<&str>,
        key: &Key,
    ) -> Identity {
        let converted = conversion(unit);
        let mut others = Text::default();
        let optional = [
            ("unit", converted.is_none().then_some(unit)),
            ("pmu", pmu),
            ("cgroup", key.cgroup.as_deref()),
        ];
        let present = optional
            .into_iter()
            .filter_map(|(label, value)| Some((label, value?)));
        // To Prometheus, an empty label is no label.
        for (label, value) in present
            .chain(place_labels(key))
            .filter(|(_, value)| !value.is_empty())
        {
            write!(others, ",{label}=\"{}\"", escaped(value));
        }
        let subject = if kind == Kind::Metric {
            "metric"
        } else {
            "event"
        };
        let spell = |name: &str| format!("{{{subject}=\"{name}\"{}}}", others.as_str());
        let mut name = escaped(name);
        loop {
            let uses = self.uses.entry(spell(&name)).or_default();
            *uses += 1;
            match *uses {
                1 => break,
                copy => name = format!("{name}#{copy}"),
            }
        }
        Identity {
            labels: spell(&name),
            family: Family {
                kind,
                unit: converted.map(|converted| converted.base),
            },
            factor: converted.map_or(1.0, |converted| converted.factor),
        }
    }
}

fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}

/// A label for each number of a place such as `S0-D0-C1`, so that queries can sum by any of them.
fn place_labels(key: &Key) -> Vec<(&'static str, &str)> {
    let names: &[&str] = match key.level {
        Level::All => &[],
        Level::Thread => {
            let (comm, tid) = key.label.rsplit_once('-').unwrap_or_default();
            return vec![("comm", comm), ("tid", tid)];
        }
        Level::Cpu => &["cpu"],
        Level::Socket => &["socket"],
        Level::Die => &["socket", "die"],
        Level::Cluster => &["socket", "die", "cpu_cluster"],
        Level::Cache(_) => &["socket", "die", "cache_level", "cache"],
        Level::Core => &["socket", "die", "core"],
        Level::Node => &["numa_node"],
    };
    let numbers = key
        .label
        .split('-')
        .map(|part| part.trim_start_matches(char::is_alphabetic));
    names.iter().copied().zip(numbers).collect()
}

impl Identity {
    pub fn kind(&self) -> Kind {
        self.family.kind
    }
}

struct Heading<'a> {
    name: &'a str,
    help: &'a str,
}

impl Family {
    fn write(self, samples: &[Sample], out: &mut Text) {
        let suffix = self.unit.map_or("", BaseUnit::suffix);
        let (name, help) = match self.kind {
            Kind::Count if self.unit.is_none() => (
                "evstat_events_total".to_owned(),
                "Events counted, scaled up for multiplexing.",
            ),
            Kind::Count => (
                format!("evstat_event{suffix}_total"),
                "Amount counted, scaled up for multiplexing.",
            ),
            Kind::Level => (
                format!("evstat_level{suffix}"),
                "Reading of an event that is a level.",
            ),
            Kind::Metric => (
                format!("evstat_metric{suffix}"),
                "Value of a metric over the last interval.",
            ),
        };
        let value = |sample: &Sample| {
            Some(sample.value.filter(|_| sample.identity.family == self)? * sample.identity.factor)
        };
        write_series(&Heading { name: &name, help }, samples, value, out);
    }
}

/// A family without a series is left out.
fn write_series(
    Heading { name, help }: &Heading,
    samples: &[Sample],
    value: impl Fn(&Sample) -> Option<f64>,
    out: &mut Text,
) {
    let series = samples
        .iter()
        .filter_map(|sample| Some((sample, value(sample)?)));
    for (index, (sample, value)) in series.enumerate() {
        if index == 0 {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}");
        }
        writeln!(out, "{name}{} {value}", sample.identity.labels);
    }
}

impl Sample<'_> {
    fn is_supported(&self) -> bool {
        self.figure.value != Value::NotSupported
    }

    fn coverage(&self) -> Option<f64> {
        match self.figure.value {
            Value::NotSupported | Value::KernelOnly | Value::Undefined => None,
            Value::NotCounted => Some(0.0),
            _ => Some(self.figure.coverage() as f64 / 10_000.0),
        }
    }
}

/// The series that say how far to trust the values. `subject` is `event` or `metric`.
fn write_quality(subject: &str, samples: &[Sample], out: &mut Text) {
    let mut write = |ending: &str, help: &str, value: fn(&Sample) -> Option<f64>| {
        write_series(
            &Heading {
                name: &format!("evstat_{subject}_{ending}"),
                help,
            },
            samples,
            value,
            out,
        );
    };
    write(
        "supported",
        "0 if the kernel refused it, so that it has no value.",
        |sample| Some(sample.is_supported().into()),
    );
    write(
        "coverage_ratio",
        "Share of the last interval for which it had a counter.",
        |sample| sample.coverage(),
    );
    write(
        "partial",
        "1 if a counter behind it failed, stopped or never ran in the last interval.",
        |sample| {
            sample
                .is_supported()
                .then_some(is_partial(&sample.figure).into())
        },
    );
    write(
        "partial_intervals_total",
        "Intervals in which some or all of the count was missed.",
        |sample| {
            let is_count = sample.is_supported() && sample.identity.kind() == Kind::Count;
            is_count.then_some(sample.partial_intervals as f64)
        },
    );
}

/// A running total lacks what was not counted at all, too.
pub fn is_partial(figure: &Measurement) -> bool {
    figure.is_partial() || figure.value == Value::NotCounted
}

pub fn write_page(events: &[Sample], metrics: &[Sample], out: &mut Text) {
    for (subject, samples) in [("event", events), ("metric", metrics)] {
        let families = BTreeSet::from_iter(samples.iter().map(|sample| sample.identity.family));
        families
            .into_iter()
            .for_each(|family| family.write(samples, out));
        write_quality(subject, samples, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(namer: &mut Namer, name: &str, level: Level, place: &str) -> String {
        let key = Key {
            level,
            ids: [0; 4],
            label: place.to_owned(),
            thread_name: None,
            cgroup: None,
        };
        namer.identify(Kind::Count, name, "", None, &key).labels
    }

    #[test]
    fn places_become_numbered_labels() {
        let cases = [
            (Level::All, "", r#"{event="e"}"#),
            (Level::Cpu, "CPU12", r#"{event="e",cpu="12"}"#),
            (
                Level::Cache(None),
                "S1-D0-L3-ID8",
                r#"{event="e",socket="1",die="0",cache_level="3",cache="8"}"#,
            ),
            (
                Level::Thread,
                "a-\"b\\\n-77",
                r#"{event="e",comm="a-\"b\\\\n",tid="77"}"#,
            ),
        ];
        for (level, place, expected) in cases {
            assert_eq!(labels(&mut Namer::default(), "e", level, place), expected);
        }
    }

    #[test]
    fn no_two_rows_share_their_labels() {
        let mut namer = Namer::default();
        let names = ["cs", "cs#2", "cs", "cs", "cs#3", "a\n", "a\\n"];
        let distinct = BTreeSet::from(names.map(|name| labels(&mut namer, name, Level::All, "")));
        assert_eq!(distinct.len(), names.len(), "{distinct:?}");
    }
}
