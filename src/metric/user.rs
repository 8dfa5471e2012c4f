//! The user's own metrics, from `--formula 'NAME=FORMULA'` and `--metrics-file`.

use std::path::Path;

use regex_lite::{Captures, Regex};

use crate::diag::{Diagnostic, Result};
use crate::expr;
use crate::resolve::Resolver;
use crate::tables::{MetricDef, read_metrics_file};

/// The most hyphenated words in an event's name, as in `L1-dcache-speculative-read-misses`.
const MAX_WORDS: usize = 5;

/// Says whether an event has this name.
type IsEvent<'a> = &'a dyn Fn(&str) -> bool;

/// The metric that `NAME=FORMULA` defines.
pub fn from_formula(resolver: &Resolver, assignment: &str) -> Result<MetricDef> {
    let (name, formula) = parse_assignment(assignment, &|name| resolver.lookup(name).is_some())?;

    Ok(MetricDef {
        name,
        formula,
        ..MetricDef::default()
    })
}

/// The metrics that the file at `path` defines.
pub fn from_file(resolver: &Resolver, path: &Path) -> Result<Vec<MetricDef>> {
    let mut metrics = read_metrics_file(path)?;
    for metric in &mut metrics {
        metric.formula = escape_hyphens(&metric.formula, &|name| resolver.lookup(name).is_some());
    }
    Ok(metrics)
}

/// The name and the checked formula of `NAME=FORMULA`, with the hyphens of events escaped.
pub fn parse_assignment(assignment: &str, is_event: IsEvent) -> Result<(String, String)> {
    let (name, formula) = assignment.split_once('=').unwrap_or_default();
    let name = name.trim();
    if !is_metric_name(name) {
        return Err(
            Diagnostic::new(format!("`{assignment}` does not start with a name and `=`"))
                .hint("a name has letters, digits and `_`: --formula 'ipc=instructions/cycles'"),
        );
    }

    let formula = escape_hyphens(formula.trim(), is_event);
    expr::parse(&formula).map_err(|error| error.context(format_args!("the formula of {name}")))?;
    Ok((name.to_owned(), formula))
}

fn is_metric_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
    !name.is_empty() && name.chars().all(is_allowed)
}

/// Escapes the hyphens of `formula` that are part of an event's name.
///
/// Tables write `page\-faults`, and people write `page-faults`. Read as a subtraction,
/// `branch-instructions` would even give a number, so the longest run of words that names an event
/// is taken as that event.
fn escape_hyphens(formula: &str, is_event: IsEvent) -> String {
    let hyphenated = Regex::new(r"[\w.:@\\]+(-[\w.:@\\]+)+").expect("the pattern is valid");
    let escape = |found: &Captures| escape_event_names(&found[0], is_event);
    hyphenated.replace_all(formula, escape).into_owned()
}

fn escape_event_names(hyphenated: &str, is_event: IsEvent) -> String {
    let words: Vec<&str> = hyphenated.split('-').collect();
    let mut rest = &words[..];
    let mut operands = Vec::new();

    while !rest.is_empty() {
        let length = (2..=rest.len().min(MAX_WORDS))
            .rev()
            .find(|&length| is_event(&rest[..length].join("-")))
            .unwrap_or(1);
        operands.push(rest[..length].join(r"\-"));
        rest = &rest[length..];
    }
    operands.join("-")
}
