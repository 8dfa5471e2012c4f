//! What this machine can count: its PMUs, events, metrics and metric groups.
//!
//! A name is offered only if the resolver or the metric compiler accepts it, so whatever is listed
//! can be typed.

mod availability;
mod entry;
mod generic;
mod json;
mod metrics;
mod pmu_events;
mod pmus;
mod probes;
mod purposes;
mod query;
mod subjects;
mod text;
mod tracepoints;

use std::thread;

pub use entry::{EventOrigin, Listing};
pub use json::to_json;
pub use pmu_events::units;
pub use query::{Category, ListQuery};
pub use text::{TextDetail, to_names, to_text};

use crate::diag::{Diagnostic, Result};
use crate::machine::Machine;
use crate::resolve::Resolver;
use crate::sys::leave_this_cpu;
use crate::tables::Sources;

/// Lists what `machine` has that `query` asks for.
pub fn collect(machine: &Machine, sources: &Sources, query: &ListQuery) -> Result<Listing> {
    let resolver = Resolver::new(machine, sources);

    let mut listing = if query.wants(Category::Tracepoint) && query.wants_unit("tracepoint") {
        with_tracepoints(&resolver, query)?
    } else {
        without_tracepoints(&resolver, query)?
    };

    if listing.is_empty() {
        listing.notes.push(no_match(&resolver, query)?);
    }
    Ok(listing)
}

/// Reading tracefs takes as long as all the rest, so the two overlap where a thread can be had.
fn with_tracepoints(resolver: &Resolver, query: &ListQuery) -> Result<Listing> {
    let tracefs = resolver.machine.tracefs();
    let read_tracepoints = || tracepoints::matching(tracefs.clone()?, query);

    let (listing, from_thread) = thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, read_tracepoints);
        leave_this_cpu();

        let listing = without_tracepoints(resolver, query);
        (listing, reader.ok().and_then(|reader| reader.join().ok()))
    });

    let mut listing = listing?;
    match from_thread.unwrap_or_else(read_tracepoints) {
        Ok(tracepoints) => listing.tracepoints = tracepoints,
        Err(error) => {
            let may_have_been_meant = listing.is_empty() && !query.is_about_metrics();
            if query.is_about_tracepoints() || may_have_been_meant {
                let note = error.context("tracepoints are not listed");
                listing.notes.push(note);
            }
        }
    }
    Ok(listing)
}

fn without_tracepoints(resolver: &Resolver, query: &ListQuery) -> Result<Listing> {
    let mut listing = Listing {
        events: generic::events(resolver, query),
        ..Listing::default()
    };

    if query.wants(Category::Pmu) {
        let units = units(resolver.machine, query);
        listing
            .events
            .extend(pmu_events::events(resolver, query, &units)?);
        if query.describes_pmus {
            listing.pmus = pmus::entries(resolver, query, &units);
        }
    }
    if query.kinds.is_empty() {
        let templates = generic::templates(resolver.machine, query);
        listing.events.extend(templates);
    }
    if query.wants(Category::Metric) || query.wants(Category::MetricGroup) {
        metrics::add(resolver, query, &mut listing)?;
    }

    for file in &query.files {
        probes::add(resolver, query, file, &mut listing)?;
    }

    if !query.unavailable {
        listing.keep_available();
    }
    listing.notes.extend(resolver.table_problems());
    Ok(listing)
}

/// The note for a query that found nothing.
fn no_match(resolver: &Resolver, query: &ListQuery) -> Result<Diagnostic> {
    let note = Diagnostic::new(format!(
        "nothing that this machine can count matches `{query}`"
    ));

    if let Some(unit) = &query.unit
        && units(resolver.machine, query).is_empty()
    {
        let all = units(resolver.machine, &ListQuery::default());
        let names: Vec<&str> = all.iter().map(|unit| unit.name.as_str()).collect();
        return Ok(note.hint(format!(
            "no PMU is called {unit}; there are: {}",
            names.join(", ")
        )));
    }

    let with_unavailable = ListQuery {
        unavailable: true,
        ..query.clone()
    };
    let count = without_tracepoints(resolver, &with_unavailable)?.len();
    if count > 0 {
        return Ok(note.hint(format!("--all shows the {count} that it cannot, and why")));
    }

    if query.wants(Category::Metric) || query.wants(Category::MetricGroup) {
        return Ok(resolver.with_table_advice(note));
    }
    Ok(note)
}
