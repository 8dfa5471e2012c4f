//! A listing as text or as bare names, in the shapes that the readers of `perf list` expect.

use super::entry::{
    EventEntry, EventOrigin, Listing, MetricEntry, MetricGroupEntry, PmuEntry, TracepointEntry,
};
use crate::format::Text;

const NAME_WIDTH: usize = 50;

/// What is printed below each name.
#[derive(Clone, Copy)]
pub struct TextDetail {
    pub descriptions: bool,
    /// The long description replaces the brief one.
    pub long_descriptions: bool,
    /// Encodings, formulas and the members of groups.
    pub definitions: bool,
}

/// The names on one line, for `--raw-dump`.
pub fn to_names(listing: &Listing) -> Text {
    let mut out = Text::default();
    for (index, name) in listing.names().into_iter().enumerate() {
        out.push_if(index > 0, " ").name(name);
    }

    out.push_if(out.mark() > 0, "\n");
    out
}

/// The entries under their headings.
pub fn to_text(listing: &Listing, detail: TextDetail) -> Text {
    let mut writer = ListWriter {
        out: Text::default(),
        heading: "",
        detail,
    };

    for pmu in &listing.pmus {
        writer.pmu(pmu);
    }
    for event in &listing.events {
        writer.event(event);
    }
    for tracepoint in listing.tracepoints.iter() {
        writer.tracepoint(tracepoint);
    }
    for metric in &listing.metrics {
        writer.metric(metric);
    }
    for group in &listing.groups {
        writer.group(group);
    }

    writer.out
}

struct ListWriter<'a> {
    out: Text,
    /// The heading of the last entry.
    heading: &'a str,
    detail: TextDetail,
}

impl<'a> ListWriter<'a> {
    /// The name has the form and the label of perf's line for a PMU's fields, which parsers skip.
    fn pmu(&mut self, pmu: &PmuEntry) {
        self.heading("PMUs");
        let label = EventOrigin::Raw.label().unwrap_or_default();
        self.name(&format!("{}/<fields>/", pmu.name), label);
        self.description(pmu.purpose, "", None);

        let mut boxes = match &pmu.boxes[..] {
            [first, .., last] => format!("Boxes: {}, {first} to {last}", pmu.boxes.len()),
            _ => "Boxes: 1".to_owned(),
        };
        if !pmu.cpus.is_empty() {
            boxes += &format!(", on CPUs {}", pmu.cpus);
        }
        self.description(&boxes, "", None);

        self.description(&format!("Counters: {}", pmu.counters), "", None);
        if !pmu.fields.is_empty() {
            self.description(&format!("Fields: {}", pmu.fields.join(", ")), "", None);
        }
    }

    fn event(&mut self, event: &'a EventEntry) {
        self.heading(&event.topic);

        let deprecated = event.deprecated.then_some("Deprecated");
        let label = event.origin.label().or(deprecated).unwrap_or_default();
        match &event.other_name {
            Some(other) => self.name(&format!("{} OR {other}", event.name), label),
            None => self.name(&event.name, label),
        }

        let unit = (event.origin == EventOrigin::Table).then_some(event.unit.as_str());

        // Most built-in events have no description. Their encoding at least tells them apart.
        let shows_encoding =
            event.description.is_empty() && unit.is_some() && !self.detail.definitions;
        let brief = if shows_encoding {
            &event.encoding
        } else {
            &event.description
        };
        self.description(brief, &event.long_description, unit);
        self.definition("", &event.encoding);
        self.unavailable(event.unavailable.as_deref());
    }

    fn tracepoint(&mut self, tracepoint: TracepointEntry) {
        self.heading("");

        // There are thousands, so the label is not escaped and measured for each.
        self.out.push("  ").left(NAME_WIDTH, tracepoint.name);
        self.out.push(" [").push(TracepointEntry::LABEL).push("]\n");
        self.definition("", &tracepoint.encoding());
    }

    fn metric(&mut self, entry: &MetricEntry) {
        let metric = &entry.definition;
        let threshold = metric.threshold.as_deref().unwrap_or_default();
        let unit = metric.pmu.as_deref();

        self.heading("Metrics");
        self.name(&metric.name, &metric.groups.join(", "));
        self.description(&metric.description, &metric.long_description, unit);
        self.definition("", &metric.formula);
        self.definition("threshold: ", threshold);
        self.unavailable(entry.unavailable.as_deref());
    }

    fn group(&mut self, group: &MetricGroupEntry) {
        self.heading("Metric Groups");
        self.name(&group.name, "");
        self.description(&group.description, "", None);
        self.definition("", &group.members.join(", "));
        self.unavailable(group.unavailable.as_deref());
    }

    /// Starts a section, unless the last entry had the same heading.
    fn heading(&mut self, heading: &'a str) {
        if heading == self.heading {
            return;
        }
        self.heading = heading;

        self.out.push_if(self.out.mark() > 0, "\n");
        if !heading.is_empty() {
            // Parsers of perf's list know a heading as plain words and a colon.
            let words = heading.replace(|c: char| !c.is_alphanumeric(), " ");
            self.out.name(&words).push(":\n");
        }
    }

    fn name(&mut self, name: &str, label: &str) {
        self.out.push("  ");
        if label.is_empty() {
            self.out.name(name).push("\n");
        } else {
            self.out.left(NAME_WIDTH, name);
            self.out.push(" [").name(label).push("]\n");
        }
    }

    fn description(&mut self, brief: &str, long: &str, unit: Option<&str>) {
        let is_long = self.detail.long_descriptions && !long.is_empty();
        let text = if is_long { long } else { brief };
        if !self.detail.descriptions || (text.is_empty() && unit.is_none()) {
            return;
        }

        self.out.push("       [");
        let words = text.trim_end().trim_end_matches('.').split_whitespace();
        for (index, word) in words.enumerate() {
            self.out.push_if(index > 0, " ").name(word);
        }

        if let Some(unit) = unit {
            self.out.push_if(!text.is_empty(), ". ");
            self.out.push("Unit: ").name(unit);
        }
        self.out.push("]\n");
    }

    fn definition(&mut self, label: &str, text: &str) {
        if self.detail.definitions && !text.is_empty() {
            self.out.push("        ").push(label).name(text).push("\n");
        }
    }

    fn unavailable(&mut self, reason: Option<&str>) {
        if let Some(reason) = reason {
            self.out.push("        not available: ");
            self.out.name(reason).push("\n");
        }
    }
}
