//! Writes tables in the index's format, one at a time, so that only one is ever held as records.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::format::*;
use super::table::Table;
use super::{Problem, tree};

pub struct Writer {
    source: PathBuf,
    body: Vec<u8>,
    descriptions: Vec<u8>,
    /// Most descriptions recur in several models.
    known_descriptions: BTreeMap<Description, Extent>,
    /// Each an encoded `Listing`.
    listings: Vec<Vec<u8>>,
}

impl Writer {
    pub fn new(source: &Path) -> Self {
        let (body, descriptions, listings) = Default::default();
        Self {
            source: source.to_owned(),
            body,
            descriptions,
            known_descriptions: BTreeMap::new(),
            listings,
        }
    }

    pub fn add(&mut self, name: &str, table: Table, scopes: &[Scope]) -> Result<(), Problem> {
        let block = self
            .encode(table)
            .map_err(|error| Problem::new(&self.source, error))?;
        for &scope in scopes {
            let listing = postcard::to_stdvec(&Listing { scope, name, block });
            self.listings
                .push(listing.map_err(|error| Problem::new(&self.source, error))?);
        }
        self.check_size(self.body.len() + self.descriptions.len())
    }

    fn check_size(&self, size: usize) -> Result<(), Problem> {
        if size as u64 > LARGEST_INDEX {
            return Err(Problem::new(
                &self.source,
                tree::too_large("the index is", LARGEST_INDEX),
            ));
        }
        Ok(())
    }

    fn encode(&mut self, table: Table) -> postcard::Result<Block> {
        let [mut events, mut metrics, mut groups, mut counters]: [Rows; 4] = Default::default();
        for (key, group) in collect_groups(&table) {
            groups.push(&key, &group)?;
        }
        for (pmu, counts) in table.counters() {
            counters.push(&pmu.unwrap_or_default(), &counts)?;
        }
        for mut record in table.events.into_values() {
            let description =
                self.describe(&mut record.description, &mut record.long_description)?;
            events.push(
                &take(&mut record.name),
                &Described {
                    record,
                    description,
                },
            )?;
        }
        for (identity, mut record) in table.metrics {
            let description =
                self.describe(&mut record.description, &mut record.long_description)?;
            metrics.push(
                &identity.name,
                &Described {
                    record,
                    description,
                },
            )?;
        }
        let [events, metrics, groups, counters] =
            [&events, &metrics, &groups, &counters].map(Rows::section);
        let sections = postcard::to_stdvec(&Sections {
            events,
            metrics,
            groups,
            counters,
        })?;
        Ok(append_block(&mut self.body, &sections))
    }

    /// Moves a record's descriptions to their own block.
    fn describe(&mut self, brief: &mut String, long: &mut String) -> postcard::Result<Extent> {
        let description = Description {
            brief: take(brief),
            long: take(long),
        };
        if let Some(&extent) = self.known_descriptions.get(&description) {
            return Ok(extent);
        }
        let extent = append(&mut self.descriptions, &postcard::to_stdvec(&description)?);
        self.known_descriptions.insert(description, extent);
        Ok(extent)
    }

    pub fn finish(mut self, totals: Totals) -> Result<Vec<u8>, Problem> {
        self.known_descriptions.clear();
        let descriptions = append_block(&mut self.body, &take(&mut self.descriptions));
        let front = self
            .front(totals, descriptions)
            .map_err(|error| Problem::new(&self.source, error))?;
        self.check_size(front.len() + self.body.len())?;
        Ok([front, self.body].concat())
    }

    /// All that stands before the body.
    fn front(&self, totals: Totals, descriptions: Block) -> postcard::Result<Vec<u8>> {
        let tables = self
            .listings
            .iter()
            .map(|listing| postcard::from_bytes(listing))
            .collect::<Result<_, _>>()?;
        // The name alone: the built-in index must not depend on where it was built.
        let source = &self
            .source
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let body_length = self.body.len() as u32;
        let directory = postcard::to_stdvec(&Directory {
            source,
            totals,
            body_length,
            descriptions,
            tables,
        })?;
        let header = postcard::to_stdvec(&Header {
            version: VERSION.to_le_bytes(),
            directory_length: (directory.len() as u32).to_le_bytes(),
            directory_checksum: crc32fast::hash(&directory).to_le_bytes(),
        })?;
        Ok([MAGIC.as_slice(), &header, &directory].concat())
    }
}

fn collect_groups(table: &Table) -> BTreeMap<String, Group<'_>> {
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    for (identity, metric) in &table.metrics {
        for name in &metric.groups {
            let group = groups.entry(name.to_lowercase()).or_default();
            if group.members.last() != Some(&identity.name.as_str()) {
                group.members.push(&identity.name);
            }
        }
    }
    for group in &table.described_groups {
        groups
            .entry(group.name.to_lowercase())
            .or_default()
            .description = &group.description;
    }
    groups
}

fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Extent {
    let extent = Extent {
        offset: buffer.len() as u32,
        length: bytes.len() as u32,
    };
    buffer.extend_from_slice(bytes);
    extent
}

fn append_block(body: &mut Vec<u8>, bytes: &[u8]) -> Block {
    Block {
        extent: append(body, bytes),
        checksum: crc32fast::hash(bytes),
    }
}

/// A section being written. Rows must come in the order of their keys.
#[derive(Default)]
struct Rows {
    starts: Vec<u8>,
    rows: Vec<u8>,
}

impl Rows {
    fn push(&mut self, key: &str, value: &impl Serialize) -> postcard::Result<()> {
        let row = append(&mut self.rows, &postcard::to_stdvec(&(key, value))?);
        self.starts.extend(row.offset.to_le_bytes());
        Ok(())
    }

    fn section(&self) -> Section<'_> {
        Section {
            starts: &self.starts,
            rows: &self.rows,
        }
    }
}
