//! Writes a plan back as an event spec that needs no tables, and that perf accepts too.

use crate::attr::{Attr, CONFIG_WORDS};
use crate::format::Text;
use crate::plan::{Plan, PlannedEvent};
use crate::resolve::{Event, Generic};
use crate::spec::{self, Item};

pub(super) fn spec(plan: &Plan) -> String {
    let mut out = Text::default();
    for (index, group) in plan.groups.iter().enumerate() {
        let braced = group.members.len() > 1;
        out.push_if(index > 0, ",").push_if(braced, "{");
        for (index, id) in group.members.iter().enumerate() {
            event(&plan.events[id.0], out.push_if(index > 0, ","));
        }
        out.push_if(braced, "}").push_if(braced && group.weak, ":W");
    }
    out.as_str().to_owned()
}

fn event(
    PlannedEvent {
        event, name, typed, ..
    }: &PlannedEvent,
    out: &mut Text,
) {
    let (attr, pmu) = (&event.attr, &event.pmu);
    let generic = Generic::of(attr)
        .filter(|_| pmu.is_core())
        .and_then(Generic::name);
    if pmu.is_built_in() || (generic.is_none() && attr.kind != pmu.kind) {
        // Software events, tracepoints and breakpoints are the same everywhere, and have no shorter form.
        out.push(&as_typed(typed, event));
        return;
    }
    out.push(&pmu.name).push("/");
    generic
        .iter()
        .for_each(|generic| _ = out.push(generic).push(","));
    let words = CONFIG_WORDS.iter().zip(attr.config).enumerate();
    for (_, (word, value)) in words.filter(|&(index, (_, value))| {
        if index == 0 {
            generic.is_none()
        } else {
            value != 0
        }
    }) {
        write!(out, "{word}={value:#x},");
    }
    event
        .cpus
        .iter()
        .flat_map(|cpus| cpus.iter())
        .for_each(|cpu| write!(out, "cpu={cpu},"));
    // perf reads an id that starts with a digit, or is a keyword, as something else.
    let id = String::from_iter(name.chars().map(|c| {
        if c.is_ascii_alphanumeric() || c == '.' {
            c
        } else {
            '_'
        }
    }));
    let is_safe = id.contains('.') && id.starts_with(char::is_alphabetic);
    out.push("metric-id=")
        .push_if(!is_safe, "_")
        .push(&id)
        .push("/");
    out.push(&modifiers(attr));
}

/// With the modifiers that it ends up with, of which its group or an option may have given some.
fn as_typed(typed: &str, event: &Event) -> String {
    let own = match spec::parse(typed).as_deref() {
        Ok([Item::Event(spec)]) if event.tool().is_none() => spec.modifier_text,
        _ => return typed.to_owned(),
    };
    let bare =
        typed[..typed.len() - own.len()].trim_end_matches(|c: char| c == ':' || c.is_whitespace());
    let letters = modifiers(&event.attr);
    let colon = if letters.is_empty() || bare.ends_with('/') {
        ""
    } else {
        ":"
    };
    format!("{bare}{colon}{letters}")
}

fn modifiers(attr: &Attr) -> String {
    let exclude = attr.exclude;
    let any_ring = exclude.user || exclude.kernel || exclude.hypervisor;
    let letters = [
        (any_ring && !exclude.user, "u"),
        (any_ring && !exclude.kernel, "k"),
        (any_ring && !exclude.hypervisor, "h"),
        (exclude.idle, "I"),
        (exclude.host, "G"),
        (exclude.guest, "H"),
        (attr.pinned, "D"),
        (attr.exclusive, "e"),
    ];
    let given = letters
        .into_iter()
        .filter_map(|(is_set, letter)| is_set.then_some(letter));
    String::from_iter(given) + &"p".repeat(attr.precision.into())
}
