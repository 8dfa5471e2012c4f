//! Finds what a name stands for: the PMUs of `NAME/TERMS/`, or the PMUs that have an event `NAME`.

use std::rc::Rc;

use super::Resolver;
use super::definition::{BaseEvent, defines, raw_code};
use super::encode::{NameSearch, encode};
use super::event::Event;
use super::generic::{Generic, TOOL_PMU_TYPE};
use super::pmu_pattern::{PmuMatch, PmuPattern};
use super::rejection::{Attempt, Rejection, RejectionCause};
use super::rows::Matches;
use crate::attr::PmuType;
use crate::diag::Result;
use crate::machine::Pmu;
use crate::spec::EventSpec;
use crate::text::Glob;

/// A PMU that has an event, and what the event is there.
pub(super) type Provider = (Rc<Pmu>, BaseEvent);

/// Resolves a spec whose head is `name`. The first reading of the name under which some PMU accepts
/// the terms wins; docs/events.md lists the readings.
pub(super) fn by_name<'a>(
    resolver: &Resolver,
    name: &'a str,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Matches> {
    if spec.terms.is_none() {
        let unknown = || Rejection::new(name, RejectionCause::UnknownEvent);
        return as_event(resolver, name, spec)?.ok_or_else(unknown);
    }

    let mut best_rejection = None;
    let mut try_pmus = |pmus: Vec<Rc<Pmu>>| {
        let events = encode_on_each(resolver, &pmus, spec, &mut best_rejection);
        (!events.is_empty()).then(|| Matches::of_pmus(events))
    };

    if let Some(matches) = try_pmus(pmus_called(resolver, name)) {
        return Ok(matches);
    }
    if let Some(matches) = try_pmus(pmus_matching(resolver, name, PmuMatch::Instances)) {
        return Ok(matches);
    }
    // This step reads a file of every PMU, which `cycles/name=x/` should not pay for.
    if Generic::named(name).is_none()
        && let Some(matches) = try_pmus(pmus_by_alias_file(resolver, name))
    {
        return Ok(matches);
    }

    let event_rejection = match as_event(resolver, name, spec) {
        Ok(Some(matches)) => return Ok(matches),
        Ok(None) => None,
        Err(rejection) => Some(rejection),
    };
    if let Some(matches) = try_pmus(pmus_matching(resolver, name, PmuMatch::Prefix)) {
        return Ok(matches);
    }

    let unknown = || Rejection::new(name, RejectionCause::UnknownPmu);
    Err(event_rejection.or(best_rejection).unwrap_or_else(unknown))
}

/// The PMUs that `name` stands for under each of its readings as a PMU, in the order of [`by_name`].
pub(super) fn pmus_of(resolver: &Resolver, name: &str) -> impl Iterator<Item = Vec<Rc<Pmu>>> {
    let readings: [fn(&Resolver, &str) -> _; 4] = [
        pmus_called,
        |resolver, name| pmus_matching(resolver, name, PmuMatch::Instances),
        pmus_by_alias_file,
        |resolver, name| pmus_matching(resolver, name, PmuMatch::Prefix),
    ];
    readings.into_iter().map(move |read| read(resolver, name))
}

/// The events of those of `pmus` that accept the spec's terms.
fn encode_on_each<'a>(
    resolver: &Resolver,
    pmus: &[Rc<Pmu>],
    spec: &EventSpec<'a>,
    best_rejection: &mut Option<Rejection<'a>>,
) -> Vec<Event> {
    let attempts = |search| {
        pmus.iter()
            .map(move |pmu| encode(resolver, pmu, None, spec, search))
    };

    // If some uncore PMUs have the name as an alias, the others need not look for it in the tables,
    // nor read it as a raw code. Core types do differ in where they get a name from.
    if pmus.len() > 1 && !pmus.iter().any(|pmu| pmu.is_core()) {
        let events = keep_accepted(attempts(NameSearch::Sysfs), &mut None);
        if !events.is_empty() {
            return events;
        }
    }

    keep_accepted(attempts(NameSearch::Everywhere), best_rejection)
}

/// The PMU called exactly `name`, if there is one. Two names are perf's own, and not in sysfs.
fn pmus_called(resolver: &Resolver, name: &str) -> Vec<Rc<Pmu>> {
    match name {
        "tool" => vec![Pmu::built_in(name, TOOL_PMU_TYPE)],
        "default_core" => core_pmus(resolver),
        _ if Glob::is_pattern(name) => Vec::new(),
        _ => resolver.machine.pmu(name).into_iter().collect(),
    }
}

fn pmus_matching(resolver: &Resolver, name: &str, how: PmuMatch) -> Vec<Rc<Pmu>> {
    let machine = resolver.machine;
    let pattern = PmuPattern::new(name, how);

    machine
        .pmu_names()
        .iter()
        .filter(|name| pattern.matches(name))
        .filter_map(|name| machine.pmu(name))
        .filter(|pmu| resolver.passes_filter(pmu))
        .collect()
}

/// The PMUs that answer to `name` as their [other name](Pmu::other_name).
fn pmus_by_alias_file(resolver: &Resolver, name: &str) -> Vec<Rc<Pmu>> {
    let pattern = PmuPattern::new(name, PmuMatch::Instances);

    let mut instances = Vec::new();
    for pmu in resolver.machine.pmus() {
        let Some(alias) = pmu.other_name() else {
            continue;
        };
        if !pattern.matches(&alias) || !resolver.passes_filter(&pmu) {
            continue;
        }

        if alias == name {
            return vec![pmu];
        }
        instances.push(pmu);
    }
    instances
}

/// `name` as an event, on every PMU that has it. `None` if none has.
fn as_event<'a>(
    resolver: &Resolver,
    name: &'a str,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Option<Matches>> {
    let providers = providers(resolver, name).map_err(Rejection::at(name))?;

    let mut best_rejection = None;
    let attempts = providers.into_iter().map(|(pmu, base)| {
        encode(
            resolver,
            &pmu,
            Some((name, base)),
            spec,
            NameSearch::Everywhere,
        )
    });
    let events = keep_accepted(attempts, &mut best_rejection);

    if events.is_empty() {
        return best_rejection.map_or(Ok(None), Err);
    }
    Ok(Some(Matches::of_event_name(events)))
}

/// The PMUs that have an event called `name`.
pub(super) fn providers(resolver: &Resolver, name: &str) -> Result<Vec<Provider>> {
    if let Some(generic) = Generic::named(name) {
        let pmus = match generic {
            Generic::Software(_) => vec![Pmu::built_in("software", PmuType::SOFTWARE)],
            Generic::Tool(_) => vec![Pmu::built_in("tool", TOOL_PMU_TYPE)],
            Generic::Hardware(_) | Generic::Cache(_) => core_pmus(resolver),
        };
        let provide = |pmu| (pmu, BaseEvent::Generic(generic));
        return Ok(pmus.into_iter().map(provide).collect());
    }

    // A raw code without a digit, such as `rface`, could also be a name.
    let code = raw_code(name);
    if code.is_none() || !name.contains(|c: char| c.is_ascii_digit()) {
        let named = named_providers(resolver, name)?;
        if !named.is_empty() {
            return Ok(named);
        }
    }

    Ok(code.map_or_else(Vec::new, |code| raw_providers(resolver, code)))
}

fn core_pmus(resolver: &Resolver) -> Vec<Rc<Pmu>> {
    let mut cores = resolver.machine.cores_or_placeholder();
    cores.retain(|pmu| resolver.passes_filter(pmu));
    cores
}

/// A bare raw code goes to the core PMU of type `PERF_TYPE_RAW`, or else to all core PMUs.
fn raw_providers(resolver: &Resolver, code: u64) -> Vec<Provider> {
    let mut cores = core_pmus(resolver);
    if cores.iter().any(|pmu| pmu.kind == PmuType::RAW) {
        cores.retain(|pmu| pmu.kind == PmuType::RAW);
    }

    let provide = |pmu| (pmu, BaseEvent::Raw(code));
    cores.into_iter().map(provide).collect()
}

/// The PMUs for which a table or sysfs has an event called `name`. The table wins.
fn named_providers(resolver: &Resolver, name: &str) -> Result<Vec<Provider>> {
    let machine = resolver.machine;
    let definitions = if resolver.may_have_table_events()? {
        resolver.definitions(name)?
    } else {
        Rc::default()
    };

    // Some names are the cores' alone, and need no look at hundreds of other PMUs. Drivers put no
    // dot in an alias; and only on Arm, whose aliases have underscores, do caches share the cores'.
    let is_only_in_tables = name.contains('.') && !definitions.is_empty();
    let is_only_on_cores = if name.contains('.') {
        is_only_in_tables && definitions.iter().all(|entry| entry.pmu.is_none())
    } else {
        !name.contains('_') && machine.cores().iter().any(|pmu| pmu.has_alias(name))
    };
    let mut pmus = if is_only_on_cores {
        machine.cores().to_vec()
    } else {
        machine.pmus().collect()
    };
    pmus.retain(|pmu| resolver.passes_filter(pmu));

    let mut providers = Vec::new();
    for pmu in pmus {
        if let Some(definition) = definitions.iter().find(|entry| defines(entry, &pmu)) {
            providers.push((pmu, BaseEvent::Table(definition.clone())));
        } else if !is_only_in_tables && let Some(alias) = pmu.alias(name)? {
            providers.push((pmu, BaseEvent::Alias(alias)));
        }
    }
    Ok(providers)
}

/// The events that were encoded. `best` keeps the first rejection from a PMU that knew the names,
/// or else the first of all.
fn keep_accepted<'a>(
    attempts: impl Iterator<Item = Attempt<'a, Event>>,
    best: &mut Option<Rejection<'a>>,
) -> Vec<Event> {
    let mut events = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(event) => events.push(event),
            Err(rejection) => {
                let says_more =
                    |kept: &Rejection| kept.is_unknown_term() && !rejection.is_unknown_term();
                if best.as_ref().is_none_or(says_more) {
                    *best = Some(rejection);
                }
            }
        }
    }
    events
}
