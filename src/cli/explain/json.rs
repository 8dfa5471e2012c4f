//! The plan as one JSON object. Programs read it, so its fields are declared here and nowhere else.

use serde::Serialize;

use super::{Explained, respell};
use crate::attr::Attr;
use crate::format::Text;
use crate::stream::EventId;

#[derive(Serialize)]
struct Document<'a> {
    groups: Vec<Group<'a>>,
    metrics: Vec<Metric<'a>>,
    /// With `--no-multiplex`: the indexes of each pass's groups.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    passes: &'a [Vec<usize>],
    spec: String,
    notes: Vec<&'a str>,
}

#[derive(Serialize)]
struct Group<'a> {
    cpus: Option<String>,
    cgroup: Option<&'a str>,
    weak: bool,
    share: f64,
    events: Vec<Event<'a>>,
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    pmu: &'a str,
    unit: &'a str,
    scale: f64,
    counter: Option<String>,
    attr: Fields,
}

#[derive(Serialize)]
struct Metric<'a> {
    name: &'a str,
    pmu: Option<&'a str>,
    /// Each as its group's index and its own index there.
    events: Vec<[usize; 2]>,
}

/// Under the kernel's names. Those that are zero are left out, but for the first two.
struct Fields(Attr);

impl Serialize for Fields {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let (attr, mut map) = (&self.0, serializer.serialize_map(None)?);
        map.serialize_entry("type", &attr.kind.0)?;
        for (name, value) in attr.words() {
            match name {
                "bp_len" | "bp_type" | "precise_ip" => map.serialize_entry(name, &value)?,
                _ => map.serialize_entry(name, &format_args!("{value:#x}"))?,
            }
        }
        attr.flags()
            .try_for_each(|name| map.serialize_entry(name, &true))?;
        map.end()
    }
}

pub(super) fn write(explained: &Explained) -> Text {
    let (plan, mut places) = (explained.plan, vec![[0; 2]; explained.plan.events.len()]);
    for (index, group) in plan.groups.iter().enumerate() {
        group
            .members
            .iter()
            .enumerate()
            .for_each(|(member, event)| places[event.0] = [index, member]);
    }
    let event = |&id: &EventId| {
        let event = plan.event(id);
        let counter = explained.counters[id.0].map(|counter| counter.to_string());
        Event {
            name: explained.label(id),
            pmu: &event.pmu.name,
            unit: &event.quantity.unit,
            scale: event.quantity.scale,
            counter,
            attr: Fields(event.attr),
        }
    };
    let groups = plan
        .groups
        .iter()
        .zip(&explained.shares)
        .map(|(group, &share)| Group {
            cpus: group.placement.cpus().map(ToString::to_string),
            cgroup: group.cgroup.as_deref(),
            weak: group.weak,
            share,
            events: group.members.iter().map(event).collect(),
        });
    let metrics = plan.metrics.iter().map(|metric| Metric {
        name: &metric.name,
        pmu: metric.pmu.as_deref(),
        events: metric
            .inputs
            .iter()
            .flatten()
            .map(|event| places[event.0])
            .collect(),
    });
    let notes = plan.notes.iter().map(|note| &*note.text).collect();
    let document = Document {
        groups: groups.collect(),
        metrics: metrics.collect(),
        passes: &explained.passes,
        spec: respell::spec(plan),
        notes,
    };
    let mut text = Text::default();
    text.json(&document).push("\n");
    text
}
