//! A listing as a JSON array with the keys of `perf list --json`.
//!
//! Scripts read perf's array line by line, so braces stand in column 0 and each key has its own line.

use super::entry::{
    EventEntry, EventOrigin, Listing, MetricEntry, MetricGroupEntry, PmuEntry, TracepointEntry,
};
use crate::format::Text;

/// The entries as an array of objects.
pub fn to_json(listing: &Listing) -> Text {
    let mut out = Text::default();

    for pmu in &listing.pmus {
        write_pmu(pmu, &mut out);
    }
    for event in &listing.events {
        // The general forms of spec, such as `rNNN`, are no events.
        if !event.is_template || event.origin == EventOrigin::Driver {
            write_event(event, &mut out);
        }
    }
    for tracepoint in listing.tracepoints.iter() {
        write_tracepoint(tracepoint, &mut out);
    }
    for metric in &listing.metrics {
        write_metric(metric, &mut out);
    }

    // Metrics name their groups themselves.
    if listing.metrics.is_empty() {
        for group in &listing.groups {
            write_group(group, &mut out);
        }
    }

    out.push(if out.mark() == 0 { "[]\n" } else { "\n]\n" });
    out
}

fn write_pmu(pmu: &PmuEntry, out: &mut Text) {
    let fields = [
        ("Unit", &*pmu.name),
        ("BriefDescription", pmu.purpose),
        ("Boxes", &pmu.boxes.join(";")),
        ("Cpus", &pmu.cpus.to_string()),
        ("Counters", &pmu.counters),
        ("Fields", &pmu.fields.join(";")),
    ];
    write_object(&fields, out);
}

fn write_event(event: &EventEntry, out: &mut Text) {
    let label = event.origin.label().or(EventOrigin::Driver.label());

    let fields = [
        ("Unit", &*event.unit),
        ("Topic", &event.topic),
        ("EventName", &event.name),
        ("EventAlias", or_empty(&event.other_name)),
        ("ScaleUnit", &event.scale_unit),
        ("EventType", label.unwrap_or_default()),
        ("Deprecated", if event.deprecated { "1" } else { "" }),
        ("BriefDescription", &event.description),
        ("PublicDescription", &event.long_description),
        ("Encoding", &event.encoding),
        ("NotAvailable", or_empty(&event.unavailable)),
    ];
    write_object(&fields, out);
}

fn write_tracepoint(tracepoint: TracepointEntry, out: &mut Text) {
    let fields = [
        ("Unit", "tracepoint"),
        ("EventName", tracepoint.name),
        ("EventType", TracepointEntry::LABEL),
        ("Encoding", &tracepoint.encoding()),
    ];
    write_object(&fields, out);
}

/// As in perf, a metric comes once for each of its groups.
fn write_metric(entry: &MetricEntry, out: &mut Text) {
    let metric = &entry.definition;
    let scale_unit = metric.scale_unit.as_ref().map(ToString::to_string);

    let mut groups: Vec<&str> = metric.groups.iter().map(String::as_str).collect();
    if groups.is_empty() {
        groups.push("No_group");
    }

    for group in groups {
        let fields = [
            ("MetricGroup", group),
            ("MetricName", &metric.name),
            ("MetricExpr", &metric.formula),
            ("MetricThreshold", or_empty(&metric.threshold)),
            ("ScaleUnit", or_empty(&scale_unit)),
            ("BriefDescription", &metric.description),
            ("PublicDescription", &metric.long_description),
            ("Unit", or_empty(&metric.pmu)),
            ("NotAvailable", or_empty(&entry.unavailable)),
        ];
        write_object(&fields, out);
    }
}

fn write_group(group: &MetricGroupEntry, out: &mut Text) {
    let fields = [
        ("MetricGroup", &*group.name),
        ("BriefDescription", &group.description),
        ("Metrics", &group.members.join(";")),
        ("NotAvailable", or_empty(&group.unavailable)),
    ];
    write_object(&fields, out);
}

/// An empty value leaves its key out.
fn write_object(fields: &[(&str, &str)], out: &mut Text) {
    out.push(if out.mark() == 0 { "[\n{" } else { ",\n{" });

    let mut separator = "";
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        out.push(separator).push("\n\t\"").push(key).push("\": ");
        out.json(value);
        separator = ",";
    }

    out.push("\n}");
}

fn or_empty(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}
