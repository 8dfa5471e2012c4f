//! The user's own metrics, from `--formula 'NAME=FORMULA'`.

use regex_lite::{Captures, Regex};

use crate::diag::{Diagnostic, Result};
use crate::expr;
use crate::resolve::Resolver;
use crate::tables::MetricDef;

pub fn from_formula(resolver: &Resolver, assignment: &str) -> Result<MetricDef> {
    let is_name = |name: &str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
    };
    let Some((name, formula)) = assignment
        .split_once('=')
        .filter(|(name, _)| is_name(name.trim()))
    else {
        return Err(
            Diagnostic::new(format!("`{assignment}` does not start with a name and `=`"))
                .hint("a name has letters, digits and `_`: --formula 'ipc=instructions/cycles'"),
        );
    };
    let formula = protect_hyphens(resolver, formula.trim());
    expr::parse(&formula)
        .map_err(|error| error.context(format_args!("the formula of {}", name.trim())))?;
    Ok(MetricDef {
        name: name.trim().to_owned(),
        formula,
        ..MetricDef::default()
    })
}

/// Tables write `page\-faults`, and people write `page-faults`. Read as a subtraction, a name like
/// `branch-instructions` would even give a number, so the longest run of words that is an event wins.
pub fn protect_hyphens(resolver: &Resolver, formula: &str) -> String {
    let hyphenated = Regex::new(r"[\w.:@\\]+(-[\w.:@\\]+)+").expect("the pattern is valid");
    let protect = |found: &Captures| {
        let (mut words, mut names) = (Vec::from_iter(found[0].split('-')), Vec::new());
        while !words.is_empty() {
            let is_event = |count: &usize| resolver.lookup(&words[..*count].join("-")).is_some();
            let count = (2..=words.len().min(MAX_WORDS))
                .rev()
                .find(is_event)
                .unwrap_or(1);
            names.push(Vec::from_iter(words.drain(..count)).join(r"\-"));
        }
        names.join("-")
    };
    hyphenated.replace_all(formula, protect).into_owned()
}

/// As in `L1-dcache-speculative-read-misses`.
const MAX_WORDS: usize = 5;
