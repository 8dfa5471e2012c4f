//! The tables that one index has for one CPU: the model's, the system PMUs' and the common one.
//! A name in an earlier one of these hides the same name in a later one; groups add up.

use std::fmt;

use super::compile::format::{Group, Listing, Scope};
use super::def::{EventDef, MetricDef};
use super::index::{Index, Part, Storage};
use super::matching::{architecture, cpuid_matches};
use crate::diag::Result;

/// Where a layer comes from.
pub enum Origin {
    Folder(String),
    Installed(String),
    Embedded,
    BuiltIn,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Folder(path) => write!(f, "from {path}"),
            Origin::Installed(name) => write!(f, "installed as '{name}'"),
            Origin::Embedded => f.write_str("embedded"),
            Origin::BuiltIn => f.write_str("built in"),
        }
    }
}

pub struct Layer {
    pub origin: Origin,
    /// The name and version of the table for this CPU's model, if there is one.
    pub model: Option<String>,
    pub parts: Vec<Part>,
}

/// Whether a table of this scope can serve the CPU.
pub fn serves(scope: &Scope, cpuid: &str) -> bool {
    match *scope {
        Scope::Model { pattern, .. } => cpuid_matches(pattern, cpuid),
        Scope::System { architecture: name } => name == architecture(cpuid),
        Scope::Common => true,
    }
}

impl Layer {
    pub fn open(origin: Origin, storage: Storage, cpuid: &str) -> Result<Self> {
        let index = Index::open(storage)?;
        let directory = index.directory()?;
        let (models, others): (Vec<&Listing>, Vec<_>) = directory
            .tables
            .iter()
            .filter(|listing| serves(&listing.scope, cpuid))
            .partition(|listing| matches!(listing.scope, Scope::Model { .. }));
        let ranked = models
            .into_iter()
            .filter_map(|listing| match listing.scope {
                Scope::Model { rank, version, .. } => Some((rank, listing, version)),
                _ => None,
            });
        let model = ranked.min_by_key(|(rank, ..)| *rank);
        // One table for the system PMUs and one common table are all that a real index has.
        let listings = model
            .iter()
            .map(|(_, listing, _)| *listing)
            .chain(others.into_iter().take(2));
        Ok(Self {
            origin,
            model: model.map(|(_, listing, version)| format!("{} {version}", listing.name)),
            parts: listings
                .map(|listing| Part::open(&index, &directory, listing))
                .collect::<Result<_>>()?,
        })
    }

    pub fn events(&self, key: &str) -> Option<Vec<EventDef>> {
        self.parts
            .iter()
            .map(|part| part.events(key))
            .find(|events| !events.is_empty())
    }

    pub fn metrics(&self, key: &str) -> Option<Vec<MetricDef>> {
        self.parts
            .iter()
            .map(|part| part.metrics(key))
            .find(|metrics| !metrics.is_empty())
    }

    /// What each table says of the group; some give only a description.
    pub fn group<'a>(&'a self, key: &str) -> impl Iterator<Item = Group<'a>> {
        self.parts.iter().filter_map(move |part| part.group(key))
    }

    pub fn has_group(&self, key: &str) -> bool {
        self.group(key).any(|group| !group.members.is_empty())
    }
}
