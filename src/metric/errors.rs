//! The errors for a word of `-M` that selects nothing, and for a metric's name after `-e`.

use super::catalog::Catalog;
use super::old_names;
use crate::diag::Diagnostic;
use crate::expr::{Expr, NameFunction};
use crate::resolve::{Generic, Resolver};

/// The error for a word of `-M` that is neither a metric nor a group here.
pub(super) fn unknown_word(resolver: &Resolver, catalog: &Catalog, word: &str) -> Diagnostic {
    let name = word.split(':').next().unwrap_or(word).trim();

    let is_one_way_bandwidth = ["memory_bandwidth_read", "memory_bandwidth_write"]
        .contains(&catalog.canonical_name(name).as_str());
    if is_one_way_bandwidth && is_defined(catalog, "memory_bandwidth_total") {
        return Diagnostic::new(format!(
            "cannot compute {name}: this CPU counts memory reads and writes only together"
        ))
        .hint("use -M memory_bandwidth_total");
    }

    let error = if catalog.is_built_in_anywhere(name) {
        Diagnostic::new(format!(
            "cannot compute {name}: this machine lacks the PMU or the events that evstat knows for it"
        ))
    } else {
        let all = catalog.all().into_iter();
        let names = all.flat_map(|metric| metric.groups.into_iter().chain([metric.name]));
        Diagnostic::new(format!("unknown metric or metric group `{name}`")).suggest(name, names)
    };

    let nearest = old_names::nearest(name).filter(|nearest| is_defined(catalog, nearest));
    let error = error
        .hint_each(nearest.map(|nearest| format!("the nearest here is -M {nearest}")))
        .hint_each(skipped_entries(resolver, name))
        .hint("`evstat list metric` shows those of this machine");

    match Generic::named(word) {
        Some(_) => error.hint(format!("it is an event: use -e {word}")),
        None => resolver.with_table_advice(error),
    }
}

/// Adds a hint to `error`, which is about the event `name`, if that is a metric or a group.
pub fn with_metric_hint(resolver: &Resolver, name: &str, error: Diagnostic) -> Diagnostic {
    if Catalog::new(resolver).is_ok_and(|catalog| is_defined(&catalog, name)) {
        return error.hint(format!("it is a metric: use -M {name}"));
    }
    error
}

fn is_defined(catalog: &Catalog, name: &str) -> bool {
    !catalog.named(name).is_empty() || !catalog.in_group(name).is_empty()
}

/// Why the entries of `EVSTAT_PMU_EVENTS` that are called `name` had to be skipped.
fn skipped_entries(resolver: &Resolver, name: &str) -> Vec<String> {
    let mut hints = Vec::new();

    if let Ok(tables) = resolver.tables()
        && tables.is_override_metric(name)
    {
        for problem in tables.problems() {
            let message = problem.message();
            if message.to_lowercase().contains(&name.to_lowercase()) {
                hints.push(format!("skipped {message}"));
            }
        }
    }
    hints
}

/// The error for a `function` of an event that is given the metric `name`.
pub fn not_an_event(function: NameFunction, name: &str) -> Diagnostic {
    let call = Expr::Call(function, name.to_owned());
    Diagnostic::new(format!("{call} needs an event, and `{name}` is a metric"))
}
