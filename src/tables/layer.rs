//! The tables that one index has for one machine: each model's, the system PMUs' and the common one.
//! A name in an earlier one of these hides the same name in a later one; groups add up.

use std::fmt;

use super::compile::format::{Group, Scope};
use super::def::{EventDef, MetricDef};
use super::index::{Index, Part, Storage};
use super::matching::{architecture, cpuid_matches};
use crate::cpus::Model;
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
    /// The name and version of each table for a model of this machine.
    pub model_names: Vec<String>,
    of_models: Vec<Part>,
    of_all: Vec<Part>,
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
    pub fn open(origin: Origin, storage: Storage, models: &[Model]) -> Result<Self> {
        let index = Index::open(storage)?;
        let directory = index.directory()?;
        let mut layer = Self { origin, model_names: Vec::new(), of_models: Vec::new(), of_all: Vec::new() };
        for Model { cpuid, pmu } in models {
            let ranked = directory.tables.iter().filter_map(|listing| match listing.scope {
                Scope::Model { rank, version, .. } if serves(&listing.scope, cpuid) => {
                    Some((rank, listing, version))
                }
                _ => None,
            });
            if let Some((_, listing, version)) = ranked.min_by_key(|(rank, ..)| *rank) {
                layer.model_names.push(format!("{} {version}", listing.name));
                layer.of_models.push(Part::open(&index, &directory, listing, pmu.clone())?);
            }
        }
        layer.model_names.dedup();
        let others = directory.tables.iter().filter(|listing| !matches!(listing.scope, Scope::Model { .. }));
        let serving =
            others.filter(|listing| models.iter().any(|model| serves(&listing.scope, &model.cpuid)));
        // One table for the system PMUs and one common table are all that a real index has.
        for listing in serving.take(2) {
            layer.of_all.push(Part::open(&index, &directory, listing, None)?);
        }
        Ok(layer)
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.of_models.iter().chain(&self.of_all)
    }

    /// What the models' tables hold together, or else the first other table that holds anything.
    fn find<T: PartialEq>(&self, held: impl Fn(&Part) -> Vec<T>) -> Option<Vec<T>> {
        let mut of_models = Vec::from_iter(self.of_models.iter().flat_map(&held));
        // Two core PMUs of one model both bring its uncore entries.
        of_models.dedup();
        [of_models].into_iter().chain(self.of_all.iter().map(held)).find(|found| !found.is_empty())
    }

    pub fn events(&self, key: &str) -> Option<Vec<EventDef>> {
        self.find(|part| part.events(key))
    }

    pub fn metrics(&self, key: &str) -> Option<Vec<MetricDef>> {
        self.find(|part| part.metrics(key))
    }

    /// What each table says of the group; some give only a description.
    pub fn group<'a>(&'a self, key: &str) -> impl Iterator<Item = Group<'a>> {
        self.parts().filter_map(move |part| part.group(key))
    }

    pub fn has_group(&self, key: &str) -> bool {
        self.group(key).any(|group| !group.members.is_empty())
    }
}
