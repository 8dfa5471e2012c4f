//! The tables that one index has for one CPU: the model's, the system PMUs' and the common one.
//!
//! A name in an earlier one of these hides the same name in a later one. Their groups add up.

use std::fmt;
use std::rc::Rc;

use super::definitions::{EventDef, MetricDef};
use super::index::format::{StoredGroup, TableScope};
use super::index::reader::{IndexReader, IndexStorage, IndexedTable};
use super::load::files::TableFiles;
use super::load::report::LoadReport;
use super::load::{LoadedIndex, build_index};
use super::matching::{architecture, cpuid_matches};
use crate::diag::Result;

/// Where a layer comes from.
pub enum LayerOrigin {
    /// `EVSTAT_PMU_EVENTS`, with its path.
    Directory(String),
    /// `tables install`, with the name of the tables.
    Installed(String),
    /// `EVSTAT_EMBED_TABLES`, at build time.
    Embedded,
}

impl fmt::Display for LayerOrigin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Directory(path) => write!(out, "from {path}"),
            Self::Installed(name) => write!(out, "installed as '{name}'"),
            Self::Embedded => out.write_str("embedded"),
        }
    }
}

/// The table that a map file row gives a CPU.
pub struct TableVersion {
    /// The table's directory, such as `sapphirerapids` or `arm/neoverse-v1`.
    pub name: String,
    /// The vendor's version of it.
    pub version: String,
}

impl TableVersion {
    /// The numbers in the version, for comparing: `v1.40` gives 1 and 40.
    pub fn version_numbers(&self) -> Vec<u32> {
        let parts = self.version.split(|c: char| !c.is_ascii_digit());
        parts.flat_map(str::parse).collect()
    }
}

impl fmt::Display for TableVersion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.name, self.version)
    }
}

/// One index's tables for one CPU. All keys are in lower case.
pub struct TableLayer {
    /// Where the index comes from.
    pub origin: LayerOrigin,
    /// The table for this CPU's model, if the index has one. It is the first of `tables`.
    pub model: Option<TableVersion>,
    /// The tables, in order of precedence.
    pub tables: Vec<IndexedTable>,
    index: Rc<IndexReader>,
}

fn applies_to(scope: &TableScope, cpuid: &str) -> bool {
    match *scope {
        TableScope::Model { pattern, .. } => cpuid_matches(pattern, cpuid),
        TableScope::System { architecture: name } => name == architecture(cpuid),
        TableScope::Common => true,
    }
}

/// Makes an index of one CPU's tables in `files`.
///
/// A broken file is an error. Without it, a name that it defines would be unknown, or would mean
/// what another layer says.
pub fn build_index_for(files: &TableFiles, cpuid: &str) -> Result<LoadedIndex> {
    let mut has_model = false;
    let loaded = build_index(files, &mut |scope| {
        // Only the first matching row counts, so the other models need not be read.
        let is_model = matches!(scope, TableScope::Model { .. });
        if (is_model && has_model) || !applies_to(scope, cpuid) {
            return false;
        }
        has_model |= is_model;
        true
    })?;

    match loaded.report.broken_file {
        Some(problem) => Err(problem.into()),
        None => Ok(loaded),
    }
}

impl TableLayer {
    /// Reads this CPU's tables from an index.
    pub fn open(origin: LayerOrigin, storage: IndexStorage, cpuid: &str) -> Result<Self> {
        let index = IndexReader::open(storage)?;
        let contents = index.contents()?;

        let mut models = Vec::new();
        let mut system = None;
        let mut common = None;
        for table in &contents.tables {
            match table.scope {
                _ if !applies_to(&table.scope, cpuid) => {}
                TableScope::Model { rank, version, .. } => models.push((rank, table, version)),
                TableScope::System { .. } => system = Some(table),
                TableScope::Common => common = Some(table),
            }
        }
        let model = models.into_iter().min_by_key(|(rank, ..)| *rank);

        let mut tables = Vec::new();
        let model_table = model.map(|(_, table, _)| table);
        for table in [model_table, system, common].into_iter().flatten() {
            tables.push(IndexedTable::open(&index, &contents, table)?);
        }

        let model = model.map(|(_, table, version)| TableVersion {
            name: table.name.to_owned(),
            version: version.to_owned(),
        });
        Ok(Self {
            origin,
            model,
            tables,
            index: Rc::clone(&index),
        })
    }

    /// Loads this CPU's tables from JSON files. Also returns which entries had to be skipped.
    pub fn load(
        origin: LayerOrigin,
        files: &TableFiles,
        cpuid: &str,
    ) -> Result<(Self, LoadReport)> {
        let loaded = build_index_for(files, cpuid)?;
        let layer = Self::open(origin, IndexStorage::Memory(loaded.index), cpuid)?;
        Ok((layer, loaded.report))
    }

    /// Whether the index has a table of this name, for any CPU.
    pub fn has_table_named(&self, name: &str) -> bool {
        let contents = self.index.contents();
        contents.is_ok_and(|contents| contents.tables.iter().any(|table| table.name == name))
    }

    /// Leaves out the table for this CPU's model, and keeps the others.
    pub fn remove_model(&mut self) {
        if self.model.take().is_some() {
            self.tables.remove(0);
        }
    }

    /// The events of this name, if the layer has any.
    pub fn events(&self, key: &str) -> Option<Vec<EventDef>> {
        self.tables
            .iter()
            .map(|table| table.events(key))
            .find(|events| !events.is_empty())
    }

    /// The metrics of this name, if the layer has any.
    pub fn metrics(&self, key: &str) -> Option<Vec<MetricDef>> {
        self.tables
            .iter()
            .map(|table| table.metrics(key))
            .find(|metrics| !metrics.is_empty())
    }

    /// What each table says of a metric group. Some give only a description.
    pub fn group<'a>(&'a self, key: &str) -> impl Iterator<Item = StoredGroup<'a>> {
        self.tables.iter().filter_map(move |table| table.group(key))
    }

    /// Whether the layer puts a metric in this group.
    pub fn has_group(&self, key: &str) -> bool {
        self.tables.iter().any(|table| table.has_group(key))
    }
}
