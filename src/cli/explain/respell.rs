//! Writes a plan back as an event spec that needs no tables, and that perf accepts too.

use crate::attr::{Attr, CONFIG_WORDS};
use crate::plan::{Plan, Planned};
use crate::render::Text;
use crate::resolve::Generic;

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

fn event(Planned { event, name, typed, .. }: &Planned, out: &mut Text) {
    let (attr, pmu) = (&event.attr, &event.pmu);
    let generic = Generic::of(attr).filter(|_| pmu.is_core()).and_then(Generic::name);
    if pmu.is_built_in() || (generic.is_none() && attr.kind != pmu.kind) {
        // Software events, tracepoints and breakpoints are the same everywhere, and have no shorter form.
        out.push(typed);
        return;
    }
    out.push(&pmu.name).push("/");
    generic.iter().for_each(|generic| _ = out.push(generic).push(","));
    let words = CONFIG_WORDS.iter().zip(attr.config).enumerate();
    for (_, (word, value)) in
        words.filter(|&(index, (_, value))| if index == 0 { generic.is_none() } else { value != 0 })
    {
        write!(out, "{word}={value:#x},");
    }
    event.cpus.iter().flat_map(|cpus| cpus.iter()).for_each(|cpu| write!(out, "cpu={cpu},"));
    // perf reads an id that starts with a digit, or is a keyword, as something else.
    let id =
        String::from_iter(name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '_' }));
    let is_safe = id.contains('.') && id.starts_with(char::is_alphabetic);
    out.push("metric-id=").push_if(!is_safe, "_").push(&id).push("/");
    modifiers(attr, out);
}

fn modifiers(attr: &Attr, out: &mut Text) {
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
    letters.into_iter().filter(|(set, _)| *set).for_each(|(_, letter)| _ = out.push(letter));
    out.push(&"p".repeat(attr.precision.into()));
}
