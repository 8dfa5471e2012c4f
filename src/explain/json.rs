//! The plan as one JSON object. Programs read it, so its fields are declared here and nowhere else.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::Explanation;
use crate::attr::Attr;
use crate::format::Text;
use crate::stream::EventId;

#[derive(Serialize)]
struct PlanJson<'a> {
    groups: Vec<GroupJson<'a>>,
    metrics: Vec<MetricJson<'a>>,
    /// The indexes of each pass's groups.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    passes: &'a [Vec<usize>],
    spec: &'a str,
    notes: Vec<&'a str>,
}

#[derive(Serialize)]
struct GroupJson<'a> {
    cpus: Option<String>,
    cgroup: Option<&'a str>,
    weak: bool,
    share: f64,
    events: Vec<EventJson<'a>>,
}

#[derive(Serialize)]
struct EventJson<'a> {
    name: &'a str,
    pmu: &'a str,
    unit: &'a str,
    scale: f64,
    counter: Option<String>,
    attr: AttrJson,
}

#[derive(Serialize)]
struct MetricJson<'a> {
    name: &'a str,
    pmu: Option<&'a str>,
    /// Each as its group's index and its own index there.
    events: Vec<[usize; 2]>,
}

/// The fields of `perf_event_attr`. Those that are zero are left out, but for `type` and `config`.
struct AttrJson(Attr);

impl Serialize for AttrJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let attr = &self.0;
        let mut map = serializer.serialize_map(None)?;

        map.serialize_entry("type", &attr.kind.0)?;
        for (name, value) in attr.words() {
            match name {
                "bp_len" | "bp_type" | "precise_ip" => map.serialize_entry(name, &value)?,
                _ => map.serialize_entry(name, &format_args!("{value:#x}"))?,
            }
        }
        for flag in attr.flags() {
            map.serialize_entry(flag, &true)?;
        }
        map.end()
    }
}

/// The whole document, with its line end.
pub(super) fn write(explanation: &Explanation) -> Text {
    let document = PlanJson {
        groups: groups(explanation),
        metrics: metrics(explanation),
        passes: &explanation.passes,
        spec: &explanation.spec,
        notes: explanation.notes.iter().map(|note| &*note.text).collect(),
    };

    let mut text = Text::default();
    text.json(&document).push("\n");
    text
}

fn groups<'a>(explanation: &'a Explanation) -> Vec<GroupJson<'a>> {
    let groups = explanation.plan.groups.iter();

    groups
        .zip(&explanation.forecast.shares)
        .map(|(group, &share)| GroupJson {
            cpus: group.placement.cpus().map(ToString::to_string),
            cgroup: group.cgroup.as_deref(),
            weak: group.weak,
            share,
            events: group
                .members
                .iter()
                .map(|&id| event(explanation, id))
                .collect(),
        })
        .collect()
}

fn event<'a>(explanation: &'a Explanation, id: EventId) -> EventJson<'a> {
    let event = explanation.plan.event(id);

    EventJson {
        name: explanation.label(id),
        pmu: &event.pmu.name,
        unit: &event.quantity.unit,
        scale: event.quantity.scale,
        counter: explanation.forecast.counters[id.0].map(|counter| counter.to_string()),
        attr: AttrJson(event.attr),
    }
}

fn metrics<'a>(explanation: &'a Explanation) -> Vec<MetricJson<'a>> {
    let positions = explanation.positions();
    let metrics = explanation.plan.metrics.iter();

    metrics
        .map(|metric| {
            let inputs = metric.inputs.iter().flatten();
            MetricJson {
                name: &metric.name,
                pmu: metric.pmu.as_deref(),
                events: inputs.map(|event| positions[event.0]).collect(),
            }
        })
        .collect()
}
