//! Finds a recording's events and metrics by the names that a user types.

use std::collections::HashSet;

use crate::aggregate::modifiers_agree;
use crate::diag::Diagnostic;
use crate::resolve::Generic;
use crate::spec::event_name;
use crate::stream::{Manifest, Part};

/// An error lists this many of the recorded names at the most.
const MAX_LISTED: usize = 100;

/// A recorded series, or the one part of it that was named.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RecordedEvent {
    pub series: usize,
    pub part: Option<usize>,
}

impl RecordedEvent {
    /// The parts that it stands for.
    pub fn parts(self, manifest: &Manifest) -> &[Part] {
        let parts = &manifest.series[self.series].parts;
        self.part.map_or(parts, |part| &parts[part..=part])
    }
}

/// The events called `name`. If there are none, those that differ only in their modifiers, their
/// PMU or their spelling, as `context-switches:u` does from `cs`.
pub(super) fn find_events(manifest: &Manifest, name: &str) -> Vec<RecordedEvent> {
    let exact = events_where(manifest, |recorded| is_same_name(name, recorded));
    if !exact.is_empty() {
        return exact;
    }

    let generic = Generic::named(name);
    events_where(manifest, |recorded| {
        let bare = event_name(recorded);
        bare.eq_ignore_ascii_case(name) || (generic.is_some() && Generic::named(bare) == generic)
    })
}

/// Whether two names differ in letter case at most, and not in that of their modifiers.
pub(super) fn is_same_name(typed: &str, recorded: &str) -> bool {
    typed.eq_ignore_ascii_case(recorded) && modifiers_agree(typed, recorded)
}

/// The series whose name is wanted, and of the others, the parts whose label is.
pub(super) fn events_where(
    manifest: &Manifest,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<RecordedEvent> {
    let mut found = Vec::new();

    for (series, recorded) in manifest.series.iter().enumerate() {
        if is_wanted(&recorded.name) {
            found.push(RecordedEvent { series, part: None });
            continue;
        }
        for (index, part) in recorded.parts.iter().enumerate() {
            if is_wanted(&part.label) {
                let part = Some(index);
                found.push(RecordedEvent { series, part });
            }
        }
    }
    found
}

/// The error for a `name` that the recording lacks. It lists what the recording has.
pub(super) fn not_recorded(manifest: &Manifest, name: &str) -> Diagnostic {
    let events = manifest.series.iter().map(|series| &*series.name);
    let metrics = manifest.metrics.iter().map(|metric| &*metric.name);

    let mut error = Diagnostic::new(format!("the recording has no `{name}`"))
        .suggest(name, events.clone().chain(metrics.clone()))
        .hint(format!("its events: {}", list(events)));
    if !manifest.metrics.is_empty() {
        error = error.hint(format!("its metrics: {}", list(metrics)));
    }
    error
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let names: Vec<&str> = names.filter(|name| seen.insert(*name)).collect();

    match names.len() {
        0 => "none".to_owned(),
        1..=MAX_LISTED => names.join(", "),
        all => {
            let shown = names[..MAX_LISTED].join(", ");
            format!("{shown} and {} more", all - MAX_LISTED)
        }
    }
}
