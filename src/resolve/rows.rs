//! Names the events that a spec matched, and decides whether they may be summed into one row.

use super::event::{Event, ResolvedSpec};
use super::rejection::{Attempt, Rejection};
use crate::machine::Machine;
use crate::spec::{EventSpec, Head};
use crate::stream::Merging;

/// The events that a spec matched: at least one.
pub(super) struct Matches {
    events: Vec<Event>,
    /// The spec's head named an event, and not a PMU.
    by_event_name: bool,
}

impl Matches {
    /// The events of the PMUs that the spec's head named.
    pub fn of_pmus(events: Vec<Event>) -> Self {
        Self {
            events,
            by_event_name: false,
        }
    }

    /// The events that have the name in the spec's head.
    pub fn of_event_name(events: Vec<Event>) -> Self {
        Self {
            events,
            by_event_name: true,
        }
    }
}

/// Like [`name`], but with a result for each kind of PMU that a pattern matched: the residencies of
/// cores and of packages, say, have no meaningful sum.
pub(super) fn name_each_kind(
    machine: &Machine,
    spec: &EventSpec,
    matches: Matches,
) -> Vec<ResolvedSpec> {
    if matches.by_event_name || matches.events.len() == 1 {
        return vec![name(machine, spec, spec.text, matches)];
    }

    // The core types of a hybrid CPU are one kind, which has no base name.
    let mut kinds: Vec<(Option<String>, Vec<Event>)> = Vec::new();
    for event in matches.events {
        let kind = (!event.pmu.is_core()).then(|| event.pmu.base_name());
        match kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, events)) => events.push(event),
            None => kinds.push((kind, vec![event])),
        }
    }

    let is_one_kind = kinds.len() == 1;
    let name_kind = |(base_name, events): (Option<String>, Vec<Event>)| {
        let typed = match (&events[..], base_name) {
            _ if is_one_kind => spec.text.to_owned(),
            ([only], _) => label_on(&only.pmu.name, spec, false),
            (_, base_name) => label_on(base_name.as_deref().unwrap_or("cpu"), spec, false),
        };
        name(machine, spec, &typed, Matches::of_pmus(events))
    };
    kinds.into_iter().map(name_kind).collect()
}

/// Applies the spec's modifiers to `matches`, and labels them as perf does. `typed` is the spec, or
/// what one match of a pattern would be typed as.
pub(super) fn name(
    machine: &Machine,
    spec: &EventSpec,
    typed: &str,
    matches: Matches,
) -> ResolvedSpec {
    let Matches {
        mut events,
        by_event_name,
    } = matches;

    let on_core_types = events.iter().all(|event| event.pmu.is_core()) && machine.is_hybrid();
    let merging = if on_core_types {
        Merging::ByCoreType
    } else if are_summable(&events, by_event_name) {
        Merging::Summed
    } else {
        Merging::Never
    };

    let given_name = given_name(spec);
    let name = given_name.unwrap_or(typed).to_owned();
    let needs_pmu = events.len() > 1 || (on_core_types && by_event_name);
    for event in &mut events {
        event.apply_modifiers(&spec.modifiers);
        event.label = if needs_pmu && given_name.is_none() {
            label_on(&event.pmu.name, spec, by_event_name)
        } else {
            name.clone()
        };
    }

    ResolvedSpec {
        name,
        typed: typed.to_owned(),
        events,
        merging,
        keep_group: spec.modifiers.keep_group,
    }
}

/// The value of the last `name=` term.
pub(super) fn given_name<'a>(spec: &EventSpec<'a>) -> Option<&'a str> {
    let mut terms = spec.term_list().iter();
    terms.rfind(|term| term.key == "name")?.value
}

/// Fails if `spec` has a `name=` term although its `pattern` gives several rows.
pub(super) fn check_given_name<'a>(
    spec: &EventSpec,
    pattern: &'a str,
    rows: usize,
) -> Attempt<'a, ()> {
    if rows > 1 && given_name(spec).is_some() {
        let message = format!("`name=` names one row, and `{pattern}` matches {rows} events");
        return Err(Rejection::invalid(pattern, message));
    }
    Ok(())
}

/// `PMU/EVENT,TERMS/MODIFIERS`: the spec as it would be typed for one PMU.
fn label_on(pmu: &str, spec: &EventSpec, by_event_name: bool) -> String {
    let terms = spec.terms.as_ref().map_or("", |terms| terms.text);
    let modifiers = spec.modifier_text;

    match spec.head {
        Head::Name(event) if by_event_name && terms.is_empty() => {
            format!("{pmu}/{event}/{modifiers}")
        }
        Head::Name(event) if by_event_name => format!("{pmu}/{event},{terms}/{modifiers}"),
        _ => format!("{pmu}/{terms}/{modifiers}"),
    }
}

/// Whether `events` count the same thing, so that they may share a row.
///
/// Sensors never may: `temp1` of two chips may be a CPU's and a disk's.
fn are_summable(events: &[Event], by_event_name: bool) -> bool {
    events.windows(2).all(|pair| {
        let (a, b) = (&pair[0], &pair[1]);
        a.pmu.sensor_chip().is_none()
            && a.quantity.unit == b.quantity.unit
            && a.quantity.scale == b.quantity.scale
            && (!by_event_name || a.pmu.base_name() == b.pmu.base_name())
    })
}
