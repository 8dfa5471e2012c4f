//! Events whose syntax says which PMU they belong to: tracepoints, breakpoints and `TYPE:CONFIG`.

use std::rc::Rc;

use super::Resolver;
use super::definition::BaseEvent;
use super::encode::{NameSearch, encode};
use super::event::{Event, ResolvedSpec};
use super::rejection::{Attempt, Rejection, RejectionCause};
use super::rows::{self, Matches};
use crate::attr::{Attr, PMU_TYPE_SHIFT, PmuType};
use crate::diag::Result;
use crate::machine::{Machine, Pmu, Tracefs};
use crate::spec::{BreakpointAccess, EventSpec};
use crate::syntax::span_of;
use crate::text::Glob;

/// perf's defaults for a breakpoint: reads and writes of four bytes.
const DEFAULT_ACCESS: BreakpointAccess = BreakpointAccess {
    read: true,
    write: true,
    execute: false,
};
const DEFAULT_DATA_LENGTH: u64 = 4;

/// The only length that `arch_build_bp_info` takes for an execute breakpoint: that of an instruction
/// on arm64, and of a `long` on x86.
const EXECUTE_LENGTH: u64 = if cfg!(target_arch = "aarch64") {
    4
} else {
    size_of::<usize>() as u64
};

/// The tracepoints whose names start so add a time to the count, and not 1: see `__perf_count` in
/// `include/trace/events/sched.h`.
const TIME_TRACEPOINTS: &str = "sched:sched_stat_";

/// Resolves `TYPE:CONFIG`.
pub(super) fn numeric<'a>(
    resolver: &Resolver,
    kind: u32,
    config: u64,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Event> {
    let attr = Attr::new(PmuType(kind), config);
    with_terms(resolver, &pmu_of(resolver.machine, &attr), attr, spec)
}

/// Resolves `mem:ADDRESS[/LENGTH][:ACCESS]`.
pub(super) fn breakpoint<'a>(
    resolver: &Resolver,
    address: u64,
    length: Option<u64>,
    access: Option<BreakpointAccess>,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Event> {
    let access = access.unwrap_or(DEFAULT_ACCESS);
    let default_length = if access.execute {
        EXECUTE_LENGTH
    } else {
        DEFAULT_DATA_LENGTH
    };

    let mut attr = Attr::new(PmuType::BREAKPOINT, 0);
    attr.config[1] = address;
    attr.config[2] = length.unwrap_or(default_length);
    // `HW_BREAKPOINT_R`, `_W` and `_X`.
    attr.breakpoint_access =
        u32::from(access.read) | u32::from(access.write) << 1 | u32::from(access.execute) << 2;

    let pmu = Pmu::built_in("breakpoint", PmuType::BREAKPOINT);
    with_terms(resolver, &pmu, attr, spec)
}

/// Resolves `SYSTEM:EVENT`, with a result for each tracepoint that matches.
pub(super) fn tracepoints<'a>(
    resolver: &Resolver,
    system: &'a str,
    event: &'a str,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Vec<ResolvedSpec>> {
    let unknown = |error| Rejection::new(spec.text, RejectionCause::UnknownTracepoint(error));
    let found = resolver
        .machine
        .tracefs()
        .and_then(|tracefs| find_tracepoints(tracefs, system, event))
        .map_err(|error| unknown(Some(error)))?;
    if found.is_empty() {
        return Err(unknown(None));
    }

    let pmu = Pmu::built_in("tracepoint", PmuType::TRACEPOINT);
    let terms_and_modifiers = &spec.text[span_of(spec.text, event).end..];

    let mut resolved = Vec::new();
    for (name, id) in found {
        let attr = Attr::new(PmuType::TRACEPOINT, id);
        let mut tracepoint = with_terms(resolver, &pmu, attr, spec)?;
        if name.starts_with(TIME_TRACEPOINTS) {
            tracepoint.quantity.unit = "ns".to_owned();
        }

        let typed = name + terms_and_modifiers;
        let matches = Matches::of_pmus(vec![tracepoint]);
        resolved.push(rows::name(resolver.machine, spec, &typed, matches));
    }
    Ok(resolved)
}

/// The event `attr` of `pmu`, with the spec's terms added.
pub(super) fn with_terms<'a>(
    resolver: &Resolver,
    pmu: &Rc<Pmu>,
    attr: Attr,
    spec: &EventSpec<'a>,
) -> Attempt<'a, Event> {
    let base = (spec.text, BaseEvent::Fixed(attr));
    encode(resolver, pmu, Some(base), spec, NameSearch::Everywhere)
}

/// The PMU to which `perf_init_event` would hand `attr`.
fn pmu_of(machine: &Machine, attr: &Attr) -> Rc<Pmu> {
    let is_generic = attr.kind == PmuType::HARDWARE || attr.kind == PmuType::CACHE;
    let wanted = if is_generic {
        PmuType((attr.config[0] >> PMU_TYPE_SHIFT) as u32)
    } else {
        attr.kind
    };

    if let Some(pmu) = machine.pmus().find(|pmu| pmu.kind == wanted) {
        return pmu;
    }
    if !is_generic && attr.kind != PmuType::RAW {
        return Pmu::built_in("unknown", attr.kind);
    }

    let cores = machine.cores_or_placeholder();
    let main = cores.iter().find(|pmu| pmu.kind == PmuType::RAW);
    main.unwrap_or(&cores[0]).clone()
}

/// The full name and the id of each tracepoint that matches, in any letter case.
fn find_tracepoints(tracefs: &Tracefs, system: &str, event: &str) -> Result<Vec<(String, u64)>> {
    let is_exact = !Glob::is_pattern(system) && !Glob::is_pattern(event);
    if is_exact && let Some(id) = tracefs.id(system, event)? {
        return Ok(vec![(format!("{system}:{event}"), id)]);
    }

    let mut found = Vec::new();
    for system in matching(system, tracefs.systems()) {
        for event in matching(event, tracefs.events(&system)) {
            if let Some(id) = tracefs.id(&system, &event)? {
                found.push((format!("{system}:{event}"), id));
            }
        }
    }
    Ok(found)
}

fn matching(pattern: &str, mut names: Vec<String>) -> Vec<String> {
    let glob = Glob::new(&pattern.to_lowercase());
    names.retain(|name| glob.matches(&name.to_lowercase()));
    names
}
