//! Reading and editing the name of a row, which is a spec unless a `name=` term gave it.

use super::{Head, parse_event};

/// The event in a row's name, without PMU or modifiers: `cycles` for `cpu_core/cycles/u`.
pub fn event_name(label: &str) -> &str {
    let Ok(spec) = parse_event(label) else {
        return label;
    };

    match (&spec.head, &spec.terms) {
        (Head::Name(_), Some(terms)) => terms.text,
        _ => spec.text_without_modifiers(),
    }
}

/// The system and the event, if `spec` names a tracepoint.
pub fn tracepoint_name(spec: &str) -> Option<(&str, &str)> {
    match parse_event(spec).ok()?.head {
        Head::Tracepoint { system, event } => Some((system, event)),
        _ => None,
    }
}

/// `label` with those modifiers of `letters` that it lacks: `cs:u`, `cs:pu`, `msr/tsc/u`.
pub fn with_modifiers(label: &str, letters: &str) -> String {
    let own = parse_event(label).map_or("", |spec| spec.modifier_text);
    let added: String = letters.chars().filter(|&c| !own.contains(c)).collect();

    if own.is_empty() {
        append_modifiers(label, &added)
    } else {
        format!("{label}{added}")
    }
}

/// `spec` with `letters` in place of its own modifiers. Text that is not one event is unchanged.
pub fn replace_modifiers(spec: &str, letters: &str) -> String {
    match parse_event(spec) {
        Ok(event) => append_modifiers(event.text_without_modifiers(), letters),
        Err(_) => spec.to_owned(),
    }
}

/// `event`, which has no modifiers yet, followed by `letters`.
fn append_modifiers(event: &str, letters: &str) -> String {
    if letters.is_empty() || event.ends_with(['/', ':']) {
        format!("{event}{letters}")
    } else {
        format!("{event}:{letters}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_name_lacks_only_its_pmu_and_modifiers() {
        for (label, name) in [
            ("cycles:uX", "cycles"),
            ("cpu_core/cycles/u", "cycles"),
            ("sched:sched_switch", "sched:sched_switch"),
            ("uprobe:/bin/sh:main", "uprobe:/bin/sh:main"),
            ("mem:0x10/8:u", "mem:0x10/8"),
            ("50% of it", "50% of it"),
        ] {
            assert_eq!(event_name(label), name);
        }
    }

    #[test]
    fn modifiers_are_added_or_replaced_as_a_spec_spells_them() {
        for (label, added, replaced) in [
            ("cs", "cs:u", "cs:u"),
            ("cs:p", "cs:pu", "cs:u"),
            ("cs:uk", "cs:uk", "cs:u"),
            ("msr/tsc/", "msr/tsc/u", "msr/tsc/u"),
            ("mem:16:w", "mem:16:w:u", "mem:16:w:u"),
            ("uprobe:/a:he", "uprobe:/a:he:u", "uprobe:/a:he:u"),
        ] {
            assert_eq!(with_modifiers(label, "u"), added);
            assert_eq!(replace_modifiers(label, "u"), replaced);
        }
    }

    #[test]
    fn only_a_tracepoint_has_a_system() {
        assert_eq!(tracepoint_name("a:start/name=x/u"), Some(("a", "start")));
        assert_eq!(tracepoint_name("cs:u"), None);
    }
}
