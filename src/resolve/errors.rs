//! The messages for specs that do not resolve. Only this path lists every name on the machine.

use super::cache_events::cache_event_names;
use super::definition::{applies_to, defines};
use super::encode::BUILT_IN_TERMS;
use super::generic::NAMED;
use super::rejection::{Rejection, RejectionCause};
use super::{Resolver, memory_events, search};
use crate::diag::Diagnostic;
use crate::machine::{Driver, Machine, Pmu};
use crate::spec::{EventSpec, Head, MODIFIER_LIST, Term};
use crate::syntax::span_of;
use crate::tables::{EventDef, Tables};
use crate::text::Glob;

/// The usual reason why a hardware event is unknown or not supported.
pub const NO_HARDWARE_PMU: &str =
    "this machine has no hardware PMU, as is usual in a virtual machine";

/// After an event's name, a word of up to this many letters was meant as modifiers.
const MAX_MISTYPED_MODIFIERS: usize = 4;

const MAX_SKIPPED_ENTRIES: usize = 3;

/// The message for `rejection`, with a caret in `source`.
pub(super) fn explain(
    resolver: &Resolver,
    source: &str,
    spec: &EventSpec,
    rejection: Rejection,
) -> Diagnostic {
    let culprit = rejection.culprit;

    if !matches!(rejection.cause, RejectionCause::Invalid(_)) {
        let equivalents = memory_events::equivalent_commands(resolver, spec);
        if !equivalents.is_empty() {
            return Diagnostic::new(
                "this machine has no memory controller with Intel's CAS counts",
            )
            .hint_each(equivalents)
            .at(source, span_of(source, spec.text));
        }
    }

    let error = match rejection.cause {
        RejectionCause::UnknownTerm(pmu) => unknown_term(resolver, &pmu, culprit, spec.term_list()),
        RejectionCause::UnknownEvent => unknown_event(resolver, culprit),
        RejectionCause::UnknownPmu => unknown_pmu(resolver, culprit, spec.term_list()),
        RejectionCause::UnknownTracepoint(tracefs_error) => {
            if let Head::Tracepoint { system, event } = spec.head {
                if let Some(error) = libpfm_name(resolver, system, event) {
                    return error.at(source, span_of(source, culprit));
                }
                // The grammar has to take `cycles:z` for a tracepoint.
                if event.len() <= MAX_MISTYPED_MODIFIERS && is_event(resolver, system) {
                    let message = format!("unknown modifiers `{event}`; there are {MODIFIER_LIST}");
                    return Diagnostic::new(message).at(source, span_of(source, event));
                }
            }
            unknown_tracepoint(resolver, spec, tracefs_error)
        }
        RejectionCause::Invalid(error) => error,
    };

    error.at(source, span_of(source, culprit))
}

/// Adds why a hardware name may be unknown: there is no PMU, or only the built-in tables.
pub(super) fn add_table_advice(resolver: &Resolver, error: Diagnostic) -> Diagnostic {
    if resolver.machine.cores().is_empty() {
        return error.hint(NO_HARDWARE_PMU);
    }
    match resolver.tables().ok().and_then(Tables::install_hint) {
        Some(hint) => error.hint(hint),
        None => error,
    }
}

fn unknown_term(resolver: &Resolver, pmu: &Pmu, name: &str, terms: &[Term]) -> Diagnostic {
    let pmu_name = &pmu.name;
    let fields = pmu.field_names();
    let may_be_event = !terms
        .iter()
        .any(|term| term.key == name && term.value.is_some());

    let mut candidates = fields.clone();
    candidates.extend(BUILT_IN_TERMS.map(str::to_owned));
    if may_be_event {
        candidates.extend(event_names_on(resolver, pmu));
    }

    let mut error = Diagnostic::new(format!("{pmu_name} has no field or event called `{name}`"))
        .suggest(name, candidates)
        .hint(if fields.is_empty() {
            format!("every event takes: {}", BUILT_IN_TERMS.join(", "))
        } else {
            format!("the fields of {pmu_name} are: {}", fields.join(", "))
        });
    if may_be_event {
        error = error.hint(format!("`evstat list --unit {pmu_name}` shows its events"));
    }
    error
}

fn unknown_event(resolver: &Resolver, name: &str) -> Diagnostic {
    let machine = resolver.machine;

    if let Ok(definitions) = resolver.definitions(name)
        && let Some(definition) = definitions.first()
    {
        let pmu = definition.pmu.as_deref().unwrap_or("cpu");
        let mut instances = machine
            .pmus()
            .filter(|own| applies_to(Some(pmu), None, own));
        if definition.compat.is_some()
            && let Some(instance) = instances.next()
        {
            let identifier = instance.attribute("identifier").unwrap_or_default();
            return Diagnostic::new(format!("`{name}` is an event of another model of the PMU {pmu}; this one's identifier is `{identifier}`"))
                .hint(format!("`evstat list --unit {}` shows its events", instance.name));
        }

        let message = format!("`{name}` is an event of the PMU {pmu}, which is not available");
        return add_why_absent(resolver, pmu, Diagnostic::new(message));
    }

    if machine.pmu(name).is_some() {
        return Diagnostic::new(format!("`{name}` is a PMU, not an event"))
            .hint(format!("write {name}/EVENT/"));
    }

    let error = Diagnostic::new(format!("unknown event `{name}`"));
    if let Some(tracepoint) = tracepoint_called(machine, name) {
        return error.hint(format!("did you mean {tracepoint}?"));
    }

    let error = error
        .suggest(name, all_event_names(resolver))
        .hint_each(skipped_entries(resolver));

    // A near miss of a name that exists needs no word about missing hardware.
    if error.has_hints() && machine.cores().is_empty() {
        return error;
    }
    let error = error.hint("`evstat list` shows the events of this machine");

    // The built-in tables have all the events of a CPU that they know.
    let is_complete = !machine.cores().is_empty() && resolver.tables().is_ok_and(Tables::knows_cpu);
    if is_complete {
        error
    } else {
        add_table_advice(resolver, error)
    }
}

fn unknown_pmu(resolver: &Resolver, name: &str, terms: &[Term]) -> Diagnostic {
    let machine = resolver.machine;

    // If no term names an event, as in `cyles/name=x/`, the name may have been meant as one.
    let names_no_event = |term: &Term| term.key != "event" && term.value.is_some();
    let may_be_event = terms.iter().all(names_no_event) && !Glob::is_pattern(name);

    let mut candidates = machine.pmu_names().to_vec();
    let error = if may_be_event {
        unknown_event(resolver, name).context("no such PMU")
    } else {
        for pmu in machine.pmus() {
            candidates.push(pmu.base_name().trim_start_matches("uncore_").to_owned());
        }
        Diagnostic::new(format!("no PMU matches `{name}`"))
    };

    add_why_absent(resolver, name, error.suggest(name, candidates))
}

/// Adds why the machine may lack the PMU called `pmu`.
fn add_why_absent(resolver: &Resolver, pmu: &str, error: Diagnostic) -> Diagnostic {
    if resolver.pmu_filter.is_some() {
        return error.hint("--cputype or --pmu-filter may have left it out");
    }

    let driver = Driver::of_pmu(pmu);
    let is_hardware = driver.is_some() || pmu.starts_with("cpu");
    if is_hardware && resolver.machine.cores().is_empty() {
        return error.hint(NO_HARDWARE_PMU);
    }

    let cpuid = resolver.machine.cpuid();
    match driver {
        Some(driver) if !driver.may_run_on(&cpuid) => error.hint(format!(
            "it comes from the driver {}, which is for other CPUs; `evstat doctor` lists this machine's PMUs",
            driver.module
        )),
        Some(Driver { module, .. }) => error.hint(format!(
            "if the hardware has it, load its driver: sudo modprobe {module}"
        )),
        None => error,
    }
}

/// The error for libpfm's `EVENT:UMASK`, if that is what the supposed tracepoint is.
fn libpfm_name(resolver: &Resolver, event: &str, umask: &str) -> Option<Diagnostic> {
    let dotted = format!("{event}.{umask}").to_lowercase();
    let is_known = resolver
        .definitions(&dotted)
        .is_ok_and(|found| !found.is_empty());

    // No system of tracepoints is spelled in capitals, as libpfm's events are.
    let is_in_capitals = event.contains('_') && !event.contains(char::is_lowercase);
    let message = format!("`{event}:{umask}` is libpfm's notation: write {dotted}");
    if is_known {
        Some(Diagnostic::new(message))
    } else if is_in_capitals {
        let error = unknown_event(resolver, &dotted);
        let hints = [error.message().to_owned()]
            .into_iter()
            .chain(error.hints().to_vec());
        Some(Diagnostic::new(message).hint_each(hints))
    } else {
        None
    }
}

fn unknown_tracepoint(
    resolver: &Resolver,
    spec: &EventSpec,
    tracefs_error: Option<Diagnostic>,
) -> Diagnostic {
    let name = match spec.head {
        Head::Tracepoint { system, event } => format!("{system}:{event}"),
        _ => spec.text.to_owned(),
    };

    tracefs_error.unwrap_or_else(|| {
        let tracefs = resolver.machine.tracefs().into_iter();
        let known = tracefs.flat_map(|tracefs| tracefs.names());
        Diagnostic::new(format!("no tracepoint matches `{name}`")).suggest(&name, known)
    })
}

fn is_event(resolver: &Resolver, name: &str) -> bool {
    search::providers(resolver, name).is_ok_and(|providers| !providers.is_empty())
}

/// The full name of a tracepoint whose own name, after the colon, is `name`.
fn tracepoint_called(machine: &Machine, name: &str) -> Option<String> {
    let ending = format!(":{name}");
    let mut names = machine.tracefs().ok()?.names();
    names.find(|tracepoint| tracepoint.ends_with(&ending))
}

/// Hints that name the skipped entries of the user's own tables, as one of them may be what was meant.
fn skipped_entries(resolver: &Resolver) -> impl Iterator<Item = String> {
    let problems = resolver
        .table_problems()
        .into_iter()
        .take(MAX_SKIPPED_ENTRIES);
    problems.map(|problem| format!("an entry of the tables was skipped: {}", problem.message()))
}

fn table_events(resolver: &Resolver) -> Vec<EventDef> {
    resolver.tables().map(Tables::events).unwrap_or_default()
}

fn event_names_on(resolver: &Resolver, pmu: &Pmu) -> Vec<String> {
    let mut names: Vec<String> = pmu.alias_names().map(str::to_owned).collect();
    for definition in table_events(resolver) {
        if defines(&definition, pmu) {
            names.push(definition.name);
        }
    }
    names
}

fn all_event_names(resolver: &Resolver) -> Vec<String> {
    let mut names = cache_event_names();
    for generic in NAMED {
        names.extend(generic.names.iter().map(|&name| name.to_owned()));
    }
    for pmu in resolver.machine.pmus() {
        names.extend(pmu.alias_names().map(str::to_owned));
    }
    names.extend(table_events(resolver).into_iter().map(|event| event.name));
    names
}
