//! Writes a plan back as an event spec that needs no tables, and that perf accepts too.

use crate::attr::{Attr, CONFIG_WORDS};
use crate::plan::{Plan, PlannedEvent};
use crate::resolve::Generic;
use crate::spec;

/// The argument of `-e` that opens the same groups as `plan`.
pub(super) fn of_plan(plan: &Plan) -> String {
    let mut items = Vec::new();

    for group in &plan.groups {
        let members = group.members.iter();
        let members: Vec<_> = members.map(|id| of_event(&plan.events[id.0])).collect();
        let list = members.join(",");

        items.push(match members.len() {
            1 => list,
            _ if group.weak => format!("{{{list}}}:W"),
            _ => format!("{{{list}}}"),
        });
    }
    items.join(",")
}

fn of_event(planned: &PlannedEvent) -> String {
    let event = &planned.event;
    let attr = &event.attr;
    let generic_name = if event.pmu.is_core() {
        Generic::of(attr).and_then(Generic::name)
    } else {
        None
    };

    if event.tool().is_some() && event.sensor().is_none() {
        return planned.typed.clone();
    }
    // Software events, tracepoints and breakpoints are the same everywhere, and have no raw form.
    // Their group or an option may have added modifiers.
    if event.pmu.is_built_in() || (generic_name.is_none() && attr.kind != event.pmu.kind) {
        return spec::replace_modifiers(&planned.typed, &modifiers(attr));
    }

    let mut terms = vec![match generic_name {
        Some(name) => name.to_string(),
        None => format!("{}={:#x}", CONFIG_WORDS[0], attr.config[0]),
    }];
    for (word, value) in CONFIG_WORDS.iter().zip(attr.config).skip(1) {
        if value != 0 {
            terms.push(format!("{word}={value:#x}"));
        }
    }
    if let Some(cpus) = &event.cpus {
        terms.extend(cpus.iter().map(|cpu| format!("cpu={cpu}")));
    }
    if let Some(inherit) = event.inherit {
        terms.push(if inherit { "inherit" } else { "no-inherit" }.to_owned());
    }
    if event.quantity.per_core {
        terms.push("percore".to_owned());
    }
    terms.push(format!("metric-id={}", metric_id(&planned.name)));

    format!("{}/{}/{}", event.pmu.name, terms.join(","), modifiers(attr))
}

/// `name` as a value that perf's lexer takes for a name, and not for a number or a keyword.
fn metric_id(name: &str) -> String {
    let id = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");

    if id.contains('.') && id.starts_with(char::is_alphabetic) {
        id
    } else {
        format!("_{id}")
    }
}

/// The letters that give `attr` its exclusions, pinning and precision.
fn modifiers(attr: &Attr) -> String {
    let exclude = attr.exclude;
    let excludes_a_ring = exclude.user || exclude.kernel || exclude.hypervisor;
    let flags = [
        (excludes_a_ring && !exclude.user, 'u'),
        (excludes_a_ring && !exclude.kernel, 'k'),
        (excludes_a_ring && !exclude.hypervisor, 'h'),
        (exclude.idle, 'I'),
        (exclude.host, 'G'),
        (exclude.guest, 'H'),
        (attr.pinned, 'D'),
        (attr.exclusive, 'e'),
    ];

    let mut letters = String::new();
    for (is_set, letter) in flags {
        if is_set {
            letters.push(letter);
        }
    }
    letters + &"p".repeat(attr.precision.into())
}
