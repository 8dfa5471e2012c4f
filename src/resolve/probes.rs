//! Events in users' programs: `uprobe:PATH:FUNCTION` and `sdt:PATH:PROVIDER:NAME`.
//!
//! Each becomes a tracepoint, whose id is known only once the probe is set.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::event::ResolvedSpec;
use super::rejection::{Attempt, Rejection};
use super::rows::{self, Matches};
use super::{Resolver, direct};
use crate::attr::{Attr, PmuType};
use crate::diag::{Diagnostic, Result};
use crate::machine::{
    FunctionTable, Machine, NamedFunction, Pmu, ProbeTarget, ProgramSearch, StaticProbes,
};
use crate::spec::{EventSpec, quote_symbol};
use crate::syntax::span_of;
use crate::text::Glob;

/// The most probes that one glob may set. The kernel takes tens of milliseconds to remove each.
const MAX_MATCHES: usize = 256;
/// How many names of merged functions a row's name holds.
const MAX_MERGED_NAMES: usize = 3;

/// The files that specs name. The symbols of each are read once.
#[derive(Default)]
pub struct ProbedFiles {
    /// Where a name without a slash is looked for.
    pub search: ProgramSearch,
    functions: RefCell<HashMap<PathBuf, Rc<FunctionTable>>>,
}

impl ProbedFiles {
    /// The functions of the program or library that the user calls `typed`.
    pub fn functions(&self, machine: &Machine, typed: &str) -> Result<Rc<FunctionTable>> {
        let path = self.search.locate(machine.tasks(), typed)?;
        if let Some(known) = self.functions.borrow().get(&path) {
            return Ok(known.clone());
        }

        let table = Rc::new(FunctionTable::read(&path)?);
        self.functions.borrow_mut().insert(path, table.clone());
        Ok(table)
    }

    /// The static probes of the program or library that the user calls `typed`.
    pub fn static_probes(&self, machine: &Machine, typed: &str) -> Result<StaticProbes> {
        StaticProbes::read(&self.search.locate(machine.tasks(), typed)?)
    }
}

/// Resolves `uprobe:PATH:SYMBOL`, with a result for each function that a glob matches.
pub(super) fn functions<'a>(
    resolver: &Resolver,
    path: &'a str,
    symbol: &'a str,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Vec<ResolvedSpec>> {
    let table = resolver
        .probed_files
        .functions(resolver.machine, path)
        .map_err(Rejection::at(path))?;
    let in_file = |error: Diagnostic| Rejection::at(symbol)(error.context(path));

    // A name goes first, as `main.(*T).Run` and `f(char*)` are no globs.
    if let Some(target) = table.find(symbol) {
        let target = target.map_err(in_file)?;
        return Ok(vec![probe(resolver, spec, spec.text, target)?]);
    }

    let matches = matching_functions(&table, symbol).map_err(in_file)?;
    each_match(resolver, spec, symbol, matches)
}

/// The functions that `pattern` matches and that can be probed, by the names of their rows. It is
/// an error if there is none.
fn matching_functions(table: &FunctionTable, pattern: &str) -> Result<Vec<(String, ProbeTarget)>> {
    if !Glob::is_pattern(pattern) {
        return Err(table.no_match(pattern));
    }

    let mut matches = Vec::new();
    let mut first_error = None;
    for function in table.matching(pattern) {
        let name = row_name(&function);
        match function.target {
            Ok(target) => matches.push((name, target)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if matches.is_empty() {
        return Err(first_error.unwrap_or_else(|| table.no_match(pattern)));
    }

    matches.sort_by(|a, b| a.0.cmp(&b.0));
    matches.dedup_by(|a, b| a.0 == b.0);
    Ok(matches)
}

/// Resolves `sdt:PATH:PROVIDER:NAME`, where `name` is `PROVIDER:NAME`.
pub(super) fn static_probes<'a>(
    resolver: &Resolver,
    path: &'a str,
    name: &'a str,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Vec<ResolvedSpec>> {
    let probes = resolver
        .probed_files
        .static_probes(resolver.machine, path)
        .map_err(Rejection::at(path))?;

    let mut matches = Vec::new();
    for (own_name, target) in probes.matching(name) {
        let shown = if Glob::is_pattern(name) {
            own_name
        } else {
            name
        };
        matches.push((shown.to_owned(), target));
    }
    if matches.is_empty() {
        return Err(Rejection::at(name)(probes.no_match(name).context(path)));
    }
    each_match(resolver, spec, name, matches)
}

/// The name of a function's row. Functions that were merged have one count, so their row has all
/// their names: `a+b`.
fn row_name(function: &NamedFunction) -> String {
    let mut names: Vec<&str> = function
        .shares_code_with
        .iter()
        .map(String::as_str)
        .collect();
    names.push(&function.name);
    names.sort_unstable();

    let left_out = names.split_off(names.len().min(MAX_MERGED_NAMES)).len();
    let more = if left_out > 0 {
        format!("+{left_out}_more")
    } else {
        String::new()
    };
    quote_symbol(&(names.join("+") + &more))
}

/// A result for each of `matches`, named as if its name had been typed in place of `pattern`.
fn each_match<'a>(
    resolver: &Resolver,
    spec: &EventSpec<'a>,
    pattern: &'a str,
    matches: Vec<(String, ProbeTarget)>,
) -> Attempt<'a, Vec<ResolvedSpec>> {
    let count = matches.len();
    if count > MAX_MATCHES {
        let message =
            format!("`{pattern}` has {count} matches, and a glob may set {MAX_MATCHES} probes");
        let error = Diagnostic::new(message)
            .hint("narrow it; `evstat list` takes the same text, and shows them");
        return Err(Rejection::at(pattern)(error));
    }
    rows::check_given_name(spec, pattern, count)?;

    let span = span_of(spec.text, pattern);
    let before = spec.text[..span.start].trim_end_matches(['\'', '"']);
    let after = spec.text[span.end..].trim_start_matches(['\'', '"']);
    let resolve = |(name, target)| probe(resolver, spec, &format!("{before}{name}{after}"), target);
    matches.into_iter().map(resolve).collect()
}

fn probe<'a>(
    resolver: &Resolver,
    spec: &EventSpec<'a>,
    typed: &str,
    target: ProbeTarget,
) -> Attempt<'a, ResolvedSpec> {
    let pmu = Pmu::built_in("uprobe", PmuType::TRACEPOINT);
    let mut event = direct::with_terms(resolver, &pmu, Attr::new(PmuType::TRACEPOINT, 0), spec)?;
    event.probe = Some(target);

    Ok(rows::name(
        resolver.machine,
        spec,
        typed,
        Matches::of_pmus(vec![event]),
    ))
}
