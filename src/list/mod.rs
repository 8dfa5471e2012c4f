//! What this machine can count: its events, metrics and metric groups. A name is offered only if
//! the resolver or the metric compiler accepts it, so whatever is listed can be typed.

mod generic;
mod metrics;
mod published;
mod query;
mod tracepoints;
pub mod write;

use std::thread;

pub use published::units;
pub use query::{Category, ListQuery};
use tracepoints::Tracepoint;

use crate::diag::{Diagnostic, Result};
use crate::resolve::{Event, Resolver};
use crate::sys::{Errno, OpenArgs};
use crate::tables::MetricDef;

/// Asks the kernel whether it would open a counter.
pub type Probe = fn(&OpenArgs) -> Result<(), Errno>;

#[derive(Default)]
pub struct Listing {
    pub events: Vec<Entry>,
    pub tracepoints: Vec<Tracepoint>,
    pub metrics: Vec<Metric>,
    pub groups: Vec<Group>,
    /// Why a part of the list is missing.
    pub problems: Vec<Diagnostic>,
    /// How many matches were left out because they cannot be counted here.
    pub left_out: usize,
}

/// One event, or one way of writing events.
#[derive(Clone, Default)]
pub struct Entry {
    pub origin: EventOrigin,
    pub name: String,
    pub other_name: Option<String>,
    /// The user must fill something in before this is a spec.
    pub is_template: bool,
    /// A PMU or a family of them.
    pub unit: String,
    pub topic: String,
    pub description: String,
    pub long_description: String,
    pub encoding: String,
    pub scale_unit: String,
    pub deprecated: bool,
    /// Why it cannot be counted here.
    pub lack: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum EventOrigin {
    Hardware,
    Software,
    Tool,
    Cache,
    Driver,
    #[default]
    Table,
    Raw,
    Breakpoint,
    Function,
}

pub struct Metric {
    pub definition: MetricDef,
    pub lack: Option<String>,
}

pub struct Group {
    pub name: String,
    pub description: String,
    pub members: Vec<String>,
    pub lack: Option<String>,
}

/// Lists what `machine` has that `query` asks for.
pub fn collect(
    machine: &crate::machine::Machine,
    sources: &crate::tables::Sources,
    query: &ListQuery,
) -> Result<Listing> {
    Survey {
        resolver: &Resolver::new(machine, sources),
        query,
        probe: machine.is_local().then_some(crate::sys::probe as Probe),
    }
    .list()
}

/// One look at one machine.
pub struct Survey<'a> {
    pub resolver: &'a Resolver<'a>,
    pub query: &'a ListQuery,
    /// `None` when the machine's files are not those of the running kernel.
    pub probe: Option<Probe>,
}

impl Survey<'_> {
    pub fn list(&self) -> Result<Listing> {
        let query = self.query;
        if !query.wants(Category::Tracepoint) || !query.wants_unit("tracepoint") {
            return self.without_tracepoints();
        }
        let tracefs = self.resolver.machine.tracefs();
        let read = || tracepoints::matching(tracefs.clone()?, query);
        // Reading tracefs takes as long as all the rest, so the two overlap where a thread can be had.
        let (listing, found) = thread::scope(|scope| {
            let reader = thread::Builder::new().spawn_scoped(scope, read);
            (
                self.without_tracepoints(),
                reader.ok().and_then(|reader| reader.join().ok()),
            )
        });
        let mut listing = listing?;
        match found.unwrap_or_else(read) {
            Ok(found) => listing.tracepoints = found,
            Err(error) => listing
                .problems
                .push(error.context("tracepoints are not listed")),
        }
        Ok(listing)
    }

    fn without_tracepoints(&self) -> Result<Listing> {
        let (mut listing, query) = (
            Listing {
                events: self.generic_events(),
                ..Listing::default()
            },
            self.query,
        );
        if query.wants(Category::Pmu) {
            listing.events.extend(self.published_events()?);
        }
        if query.kinds.is_empty() {
            listing.events.extend(self.templates());
        }
        if query.wants(Category::Metric) || query.wants(Category::MetricGroup) {
            self.add_metrics(&mut listing)?;
        }
        listing.problems = self.resolver.table_problems();
        if !query.uncountable {
            listing.keep_countable();
        }
        Ok(listing)
    }

    /// Why the kernel would not count an event that resolves.
    fn lack(&self, event: &Event) -> Option<String> {
        if event.pmu.is_core() && self.resolver.machine.cores().is_empty() {
            return Some("this machine has no hardware PMU".to_owned());
        }
        let probe = self
            .probe
            .filter(|_| event.generic.is_some_and(|generic| generic.needs_core()))?;
        // A user who may not count at all still wants to know what the hardware has.
        let refusal = probe(&OpenArgs::trial(event.attr.user_only(), None)).err();
        matches!(
            refusal?,
            Errno::NOENT | Errno::INVAL | Errno::OPNOTSUPP | Errno::NODEV
        )
        .then(|| format!("the driver of {} does not have it", event.pmu.name))
    }
}

impl Listing {
    fn len(&self) -> usize {
        self.events.len() + self.tracepoints.len() + self.metrics.len() + self.groups.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn keep_countable(&mut self) {
        let before = self.len();
        self.events.retain(|event| event.lack.is_none());
        self.metrics.retain(|metric| metric.lack.is_none());
        self.groups.retain(|group| group.lack.is_none());
        self.left_out = before - self.len();
    }

    /// Every word that `-e` or `-M` takes as it stands, each once.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let events = self
            .events
            .iter()
            .filter(|event| !event.is_template)
            .flat_map(Entry::names);
        let tracepoints = self
            .tracepoints
            .iter()
            .map(|tracepoint| tracepoint.name.as_str());
        let metrics = self
            .metrics
            .iter()
            .map(|metric| metric.definition.name.as_str());
        let groups = self.groups.iter().map(|group| group.name.as_str());
        let mut seen = std::collections::HashSet::new();
        events
            .chain(tracepoints)
            .chain(metrics)
            .chain(groups)
            .filter(move |name| seen.insert(*name))
    }
}

impl Entry {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()]
            .into_iter()
            .chain(self.other_name.as_deref())
    }

    fn matches(&self, query: &ListQuery) -> bool {
        let names = Vec::from_iter(self.names());
        query.matches(
            &names,
            &[&self.topic, &self.description, &self.long_description],
        )
    }
}

impl EventOrigin {
    /// perf's words, by which scripts select rows.
    fn label(self) -> Option<&'static str> {
        Some(match self {
            Self::Hardware => "Hardware event",
            Self::Software => "Software event",
            Self::Tool => "Tool event",
            Self::Cache => "Hardware cache event",
            Self::Driver => "Kernel PMU event",
            Self::Table => return None,
            Self::Raw => "Raw event descriptor",
            Self::Breakpoint => "Hardware breakpoint",
            Self::Function => "Function calls",
        })
    }
}
