//! A listing and its entries.
//!
//! An entry's `unavailable` field says why it cannot be counted on this machine. Only `--all` keeps
//! such entries.

use std::collections::HashSet;

use super::query::ListQuery;
use crate::cpus::CpuSet;
use crate::diag::Diagnostic;
use crate::tables::MetricDef;
use crate::text::StringList;

/// The answer to a [`ListQuery`].
#[derive(Default)]
pub struct Listing {
    pub pmus: Vec<PmuEntry>,
    pub events: Vec<EventEntry>,
    pub tracepoints: TracepointList,
    pub metrics: Vec<MetricEntry>,
    pub groups: Vec<MetricGroupEntry>,
    /// Why a part of the list, or all of it, is missing.
    pub notes: Vec<Diagnostic>,
}

/// A PMU, or all the instances of one.
pub struct PmuEntry {
    /// What stands in front of `/…/`.
    pub name: String,
    pub purpose: &'static str,
    /// The names of its instances.
    pub boxes: Vec<String>,
    /// The CPUs on which it is opened; empty if any will do.
    pub cpus: CpuSet,
    /// How many events it counts at once, in words.
    pub counters: String,
    /// The fields of its encoding, with their ranges.
    pub fields: Vec<String>,
}

/// One event, or one way of writing events.
#[derive(Clone, Default)]
pub struct EventEntry {
    pub origin: EventOrigin,
    pub name: String,
    pub other_name: Option<String>,
    /// The user must fill something in before this is a spec.
    pub is_template: bool,
    /// A PMU, or the base name of its instances.
    pub unit: String,
    pub topic: String,
    pub description: String,
    pub long_description: String,
    pub encoding: String,
    pub scale_unit: String,
    pub deprecated: bool,
    pub unavailable: Option<String>,
}

/// Where an event's name comes from.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum EventOrigin {
    Hardware,
    Software,
    Tool,
    Cache,
    /// A PMU's `events/` directory.
    Driver,
    #[default]
    Table,
    Raw,
    Breakpoint,
    Function,
    StaticProbe,
}

/// Tracepoints, of which there are thousands.
#[derive(Default)]
pub struct TracepointList {
    names: StringList,
    /// Empty unless the query asks for them.
    ids: Vec<u64>,
}

/// One of a [`TracepointList`].
pub(super) struct TracepointEntry<'a> {
    /// `system:event`
    pub name: &'a str,
    pub id: Option<u64>,
}

/// A metric.
pub struct MetricEntry {
    pub definition: MetricDef,
    pub unavailable: Option<String>,
}

/// A group of metrics.
pub struct MetricGroupEntry {
    pub name: String,
    pub description: String,
    /// The names of its available metrics.
    pub members: Vec<String>,
    /// Set only if none of its metrics is available.
    pub unavailable: Option<String>,
}

impl Listing {
    /// The number of entries.
    pub fn len(&self) -> usize {
        let events = self.events.len() + self.tracepoints.iter().len();
        self.pmus.len() + events + self.metrics.len() + self.groups.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every word that `-e` or `-M` takes as it stands, each once.
    pub fn names(&self) -> Vec<&str> {
        let events = self.events.iter().filter(|event| !event.is_template);
        let mut names: Vec<&str> = events.flat_map(EventEntry::names).collect();
        names.extend(self.tracepoints.iter().map(|entry| entry.name));
        names.extend(self.metrics.iter().map(|entry| &*entry.definition.name));
        names.extend(self.groups.iter().map(|entry| &*entry.name));

        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(*name));
        names
    }

    pub(super) fn keep_available(&mut self) {
        self.events.retain(|event| event.unavailable.is_none());
        self.metrics.retain(|metric| metric.unavailable.is_none());
        self.groups.retain(|group| group.unavailable.is_none());
    }
}

impl EventEntry {
    /// Its one or two names.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.other_name.as_deref())
    }

    pub(super) fn matches(&self, query: &ListQuery) -> bool {
        let names: Vec<&str> = self.names().collect();
        let descriptions = [&*self.topic, &self.description, &self.long_description];
        query.matches_on(&self.unit, &names, &descriptions)
    }
}

impl EventOrigin {
    /// perf's words for it, by which scripts select rows. perf has none for the events of tables.
    pub(super) fn label(self) -> Option<&'static str> {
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
            Self::StaticProbe => "SDT event",
        })
    }
}

impl TracepointList {
    /// Adds a tracepoint. Either all have an `id`, or none.
    pub(super) fn push(&mut self, name: &str, id: Option<u64>) {
        self.names.push(&[name]);
        self.ids.extend(id);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.iter().len() == 0
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = TracepointEntry<'_>> {
        let names = self.names.iter().enumerate();
        names.map(|(index, name)| TracepointEntry {
            name,
            id: self.ids.get(index).copied(),
        })
    }
}

impl TracepointEntry<'_> {
    /// perf's words for a tracepoint.
    pub(super) const LABEL: &'static str = "Tracepoint event";

    /// Empty if the id was not read.
    pub(super) fn encoding(&self) -> String {
        match self.id {
            Some(id) => format!("tracepoint/config={id:#x}/"),
            None => String::new(),
        }
    }
}
