//! A glob in the place of an event's name: `imc/cas_count_*/`, or `mem_load_retired.*`.
//!
//! The glob is replaced by each name that it matches, and that text is resolved as if it had been
//! typed. So each event gets the row, the name and the PMUs that it would get alone.

use std::rc::Rc;

use super::cache_events::cache_event_names;
use super::definition::defines;
use super::event::ResolvedSpec;
use super::generic::{Generic, NAMED};
use super::rejection::{Attempt, Rejection, RejectionCause};
use super::{Resolver, errors, rows, search};
use crate::diag::{Diagnostic, Result};
use crate::machine::Pmu;
use crate::spec::{self, EventSpec, Head};
use crate::syntax::span_of;
use crate::text::Glob;

/// The glob in a spec. Both texts are slices of the spec's.
#[derive(Clone, Copy)]
pub(super) struct EventPattern<'a> {
    glob: &'a str,
    /// What stands in front of the slashes, if the glob is between them.
    pmu: Option<&'a str>,
}

impl<'a> EventPattern<'a> {
    /// The glob that stands for the event of `spec`, if there is one.
    pub fn of(resolver: &Resolver, spec: &EventSpec<'a>) -> Option<Self> {
        let Head::Name(head) = spec.head else {
            return None;
        };

        let mut names = spec.term_list().iter().filter_map(|term| match term.value {
            None => Some(term.key),
            // `event=?` is how `list` shows a value that the user must give.
            Some(name) => (term.key == "event" && name != "?").then_some(name),
        });
        if let Some(glob) = names.find(|name| Glob::is_pattern(name)) {
            let pmu = Some(head);
            return Some(Self { glob, pmu });
        }
        if !Glob::is_pattern(head) {
            return None;
        }

        // In front of slashes, a glob stands for PMUs, unless it matches only events.
        let pattern = Self {
            glob: head,
            pmu: None,
        };
        let has_events = || pattern.names(resolver).is_ok_and(|names| !names.is_empty());
        let is_for_events = spec.terms.is_none() || (!names_a_pmu(resolver, head) && has_events());
        is_for_events.then_some(pattern)
    }

    /// Resolves `spec` once for each event that matches. Like `list`, this leaves out the events
    /// that the driver cannot encode.
    pub fn expand(
        self,
        resolver: &Resolver,
        spec: &EventSpec<'a>,
    ) -> Attempt<'a, Vec<ResolvedSpec>> {
        let glob = self.glob;
        if let Some(pmu) = self.pmu.filter(|pmu| !names_a_pmu(resolver, pmu)) {
            return Err(Rejection::new(pmu, RejectionCause::UnknownPmu));
        }

        let names = self.names(resolver).map_err(Rejection::at(glob))?;
        rows::check_given_name(spec, glob, names.len())?;

        let span = span_of(spec.text, glob);
        let (before, after) = (&spec.text[..span.start], &spec.text[span.end..]);
        let mut resolved = Vec::new();
        let mut first_error = None;

        for name in names {
            let text = format!("{before}{name}{after}");
            let Ok(mut one) = spec::parse_event(&text) else {
                continue;
            };
            one.modifiers = spec.modifiers;

            match resolver.attempt(&one) {
                Ok(specs) => resolved.extend(specs),
                Err(rejection) if first_error.is_none() => {
                    let error = errors::explain(resolver, &text, &one, rejection);
                    first_error = Some(error.context(name));
                }
                Err(_) => {}
            }
        }

        if resolved.is_empty() {
            let error = first_error.unwrap_or_else(|| self.no_match(resolver));
            return Err(Rejection::at(glob)(error));
        }
        Ok(resolved)
    }

    /// The names that match, under the first reading of the PMU's name that has any.
    fn names(self, resolver: &Resolver) -> Result<Vec<String>> {
        let glob = Glob::new(&self.glob.to_lowercase());
        let machine = resolver.machine;

        let Some(pmu_name) = self.pmu else {
            let mut pmus: Vec<_> = machine.pmus().collect();
            pmus.retain(|pmu| resolver.passes_filter(pmu));
            let has_generic =
                |generic: Generic| !generic.needs_core() || !machine.cores().is_empty();
            return names_on(resolver, &pmus, &glob, has_generic);
        };

        for pmus in search::pmus_of(resolver, pmu_name).filter(|pmus| !pmus.is_empty()) {
            let has_generic = |generic: Generic| pmus.iter().any(|pmu| generic.belongs_to(pmu));
            let names = names_on(resolver, &pmus, &glob, has_generic)?;
            if !names.is_empty() {
                return Ok(names);
            }
        }
        Ok(Vec::new())
    }

    fn no_match(self, resolver: &Resolver) -> Diagnostic {
        let glob = self.glob;
        if let Some(pmu) = self.pmu {
            return Diagnostic::new(format!("no event of `{pmu}` matches `{glob}`"))
                .hint(format!("`evstat list --unit '{pmu}'` shows its events"));
        }

        let error = Diagnostic::new(format!("no event matches `{glob}`"));
        let in_any_system = Glob::new(&format!("*:{glob}"));
        let tracefs = resolver.machine.tracefs();
        if tracefs.is_ok_and(|tracefs| tracefs.names().any(|name| in_any_system.matches(&name))) {
            return error.hint(format!("for tracepoints, write '*:{glob}'"));
        }
        error.hint("`evstat list` shows the events of this machine")
    }
}

fn names_a_pmu(resolver: &Resolver, name: &str) -> bool {
    search::pmus_of(resolver, name).any(|pmus| !pmus.is_empty())
}

/// The events of `pmus` that match `glob`, sorted, each under one name. Deprecated ones are left
/// out, as they repeat others.
fn names_on(
    resolver: &Resolver,
    pmus: &[Rc<Pmu>],
    glob: &Glob,
    has_generic: impl Fn(Generic) -> bool,
) -> Result<Vec<String>> {
    let matches = |name: &str| glob.matches(&name.to_lowercase());

    let mut names = cache_event_names();
    for known in NAMED {
        let spelling = known.names.iter().find(|name| matches(name));
        names.extend(spelling.map(|&name| name.to_owned()));
    }
    names.retain(|name| matches(name) && Generic::named(name).is_some_and(&has_generic));

    let is_own = |name: &str| matches(name) && !Glob::is_pattern(name);
    for pmu in pmus {
        let aliases = pmu.alias_names().filter(|name| is_own(name));
        let not_generic = aliases
            .filter(|name| !Generic::named(name).is_some_and(|generic| generic.belongs_to(pmu)));
        names.extend(not_generic.map(str::to_owned));
    }
    for definition in resolver.tables()?.events() {
        let is_wanted = !definition.deprecated && is_own(&definition.name);
        if is_wanted && pmus.iter().any(|pmu| defines(&definition, pmu)) {
            names.push(definition.name);
        }
    }

    names.sort_by_cached_key(|name| numeric_order(name));
    names.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
    Ok(names)
}

/// A sort key that ignores letter case, and puts `port2` before `port10`.
fn numeric_order(name: &str) -> (String, usize, String) {
    let name = name.to_lowercase();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem.to_owned(), name.len(), name)
}
