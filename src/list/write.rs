//! A listing as text, as JSON or as bare names, in the shapes that readers of `perf list` expect.

use super::{Entry, EventOrigin, Group, Listing, Metric, Tracepoint};
use crate::format::Text;

const NAME_WIDTH: usize = 50;

#[derive(Clone, Copy)]
pub struct Detail {
    pub descriptions: bool,
    pub long_descriptions: bool,
    /// Encodings, formulas and the members of groups.
    pub definitions: bool,
}

pub fn names(listing: &Listing) -> Text {
    let mut out = Text::default();
    for (index, name) in listing.names().enumerate() {
        out.push_if(index > 0, " ").name(name);
    }
    out.push_if(out.mark() > 0, "\n");
    out
}

pub fn human(listing: &Listing, detail: Detail) -> Text {
    let mut page = Page {
        out: Text::default(),
        heading: "",
        detail,
    };
    listing.events.iter().for_each(|event| page.event(event));
    listing
        .tracepoints
        .iter()
        .for_each(|tracepoint| page.tracepoint(tracepoint));
    listing
        .metrics
        .iter()
        .for_each(|metric| page.metric(metric));
    listing.groups.iter().for_each(|group| page.group(group));
    page.out
}

struct Page<'a> {
    out: Text,
    heading: &'a str,
    detail: Detail,
}

impl<'a> Page<'a> {
    fn event(&mut self, event: &'a Entry) {
        self.under(&event.topic);
        let both = event
            .other_name
            .as_ref()
            .map(|other| format!("{} OR {other}", event.name));
        let label = event
            .origin
            .label()
            .or(event.deprecated.then_some("Deprecated"));
        self.row(
            both.as_ref().unwrap_or(&event.name),
            label.unwrap_or_default(),
        );
        let unit = (event.origin == EventOrigin::Table).then_some(event.unit.as_str());
        self.description(&event.description, &event.long_description, unit);
        self.definition("", &event.encoding);
        self.lack(event.lack.as_deref());
    }

    fn tracepoint(&mut self, tracepoint: &Tracepoint) {
        self.under("");
        self.row(&tracepoint.name, Tracepoint::LABEL);
        self.definition("", &tracepoint.encoding());
    }

    fn metric(&mut self, Metric { definition, lack }: &Metric) {
        self.under("Metrics (for -M)");
        self.row(&definition.name, &definition.groups.join(", "));
        self.description(
            &definition.description,
            &definition.long_description,
            definition.pmu.as_deref(),
        );
        self.definition("", &definition.formula);
        self.definition(
            "threshold: ",
            definition.threshold.as_deref().unwrap_or_default(),
        );
        self.lack(lack.as_deref());
    }

    fn group(&mut self, group: &Group) {
        self.under("Metric groups (for -M)");
        self.row(&group.name, "");
        self.description(&group.description, "", None);
        self.definition("", &group.members.join(", "));
        self.lack(group.lack.as_deref());
    }

    fn under(&mut self, heading: &'a str) {
        if std::mem::replace(&mut self.heading, heading) == heading {
            return;
        }
        self.out.push_if(self.out.mark() > 0, "\n");
        if !heading.is_empty() {
            self.out.name(heading).push(":\n");
        }
    }

    fn row(&mut self, name: &str, label: &str) {
        match label {
            "" => self.out.push("  ").name(name).push("\n"),
            _ => self
                .out
                .push("  ")
                .left(NAME_WIDTH, name)
                .push(" [")
                .name(label)
                .push("]\n"),
        };
    }

    fn description(&mut self, brief: &str, long: &str, unit: Option<&str>) {
        let text = if self.detail.long_descriptions && !long.is_empty() {
            long
        } else {
            brief
        };
        if !self.detail.descriptions || (text.is_empty() && unit.is_none()) {
            return;
        }
        let text =
            Vec::from_iter(text.trim_end().trim_end_matches('.').split_whitespace()).join(" ");
        self.out.push("       [").name(&text);
        if let Some(unit) = unit {
            self.out
                .push(if text.is_empty() {
                    "Unit: "
                } else {
                    ". Unit: "
                })
                .name(unit);
        }
        self.out.push("]\n");
    }

    fn definition(&mut self, label: &str, text: &str) {
        if self.detail.definitions && !text.is_empty() {
            self.out.push("        ").push(label).name(text).push("\n");
        }
    }

    fn lack(&mut self, lack: Option<&str>) {
        if let Some(lack) = lack {
            self.out
                .push("        not available: ")
                .name(lack)
                .push("\n");
        }
    }
}

/// Clients read this line by line: braces stand in column 0, and each key has a line of its own.
pub fn json(listing: &Listing) -> Text {
    let mut array = Array::default();
    listing
        .events
        .iter()
        .filter(|event| !event.is_template || event.origin == EventOrigin::Driver)
        .for_each(|event| array.event(event));
    listing
        .tracepoints
        .iter()
        .for_each(|tracepoint| array.tracepoint(tracepoint));
    listing
        .metrics
        .iter()
        .for_each(|metric| array.metric(metric));
    // Metrics name their groups themselves.
    if listing.metrics.is_empty() {
        listing.groups.iter().for_each(|group| array.group(group));
    }
    let mut out = array.0;
    out.push(if out.mark() == 0 { "[]\n" } else { "\n]\n" });
    out
}

#[derive(Default)]
struct Array(Text);

impl Array {
    fn event(&mut self, event: &Entry) {
        self.object(&[
            ("Unit", &event.unit),
            ("Topic", &event.topic),
            ("EventName", &event.name),
            (
                "EventAlias",
                event.other_name.as_deref().unwrap_or_default(),
            ),
            ("ScaleUnit", &event.scale_unit),
            (
                "EventType",
                event.origin.label().unwrap_or("Kernel PMU event"),
            ),
            ("Deprecated", if event.deprecated { "1" } else { "" }),
            ("BriefDescription", &event.description),
            ("PublicDescription", &event.long_description),
            ("Encoding", &event.encoding),
            ("NotAvailable", event.lack.as_deref().unwrap_or_default()),
        ]);
    }

    fn tracepoint(&mut self, tracepoint: &Tracepoint) {
        self.object(&[
            ("Unit", "tracepoint"),
            ("EventName", &tracepoint.name),
            ("EventType", Tracepoint::LABEL),
            ("Encoding", &tracepoint.encoding()),
        ]);
    }

    /// As in perf, a metric comes once for each of its groups.
    fn metric(&mut self, Metric { definition, lack }: &Metric) {
        let groups = definition.groups.iter().map(String::as_str);
        for group in groups.chain(definition.groups.is_empty().then_some("No_group")) {
            self.object(&[
                ("MetricGroup", group),
                ("MetricName", &definition.name),
                ("MetricExpr", &definition.formula),
                (
                    "MetricThreshold",
                    definition.threshold.as_deref().unwrap_or_default(),
                ),
                (
                    "ScaleUnit",
                    &definition
                        .scale_unit
                        .as_ref()
                        .map(ToString::to_string)
                        .unwrap_or_default(),
                ),
                ("BriefDescription", &definition.description),
                ("PublicDescription", &definition.long_description),
                ("Unit", definition.pmu.as_deref().unwrap_or_default()),
                ("NotAvailable", lack.as_deref().unwrap_or_default()),
            ]);
        }
    }

    fn group(&mut self, group: &Group) {
        self.object(&[
            ("MetricGroup", &group.name),
            ("BriefDescription", &group.description),
            ("Metrics", &group.members.join(";")),
            ("NotAvailable", group.lack.as_deref().unwrap_or_default()),
        ]);
    }

    /// An empty value leaves its key out.
    fn object(&mut self, fields: &[(&str, &str)]) {
        self.0
            .push(if self.0.mark() == 0 { "[\n{" } else { ",\n{" });
        for (index, (key, value)) in fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .enumerate()
        {
            self.0
                .push(if index == 0 { "\n\t\"" } else { ",\n\t\"" })
                .push(key)
                .push("\": ")
                .json(value);
        }
        self.0.push("\n}");
    }
}
