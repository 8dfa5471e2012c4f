//! Writes an index one table at a time, so that only one table is ever in memory as definitions.

use std::collections::BTreeMap;
use std::io;
use std::mem::take;

use serde::Serialize;

use super::format::{
    BodyBlock, ByteRange, Described, EntryTotals, IndexContents, IndexHeader, MAGIC, SortedRows,
    StoredCounters, StoredDescription, StoredGroup, TableRef, TableScope, TableSections, VERSION,
};
use crate::tables::limits::{MAX_INDEX_SIZE, too_large};
use crate::tables::table::LoadedTable;

/// An index under construction.
#[derive(Default)]
pub struct IndexWriter {
    body: Vec<u8>,
    descriptions: Vec<u8>,
    /// Where each description was written. Most recur in several models, and are stored once.
    written_descriptions: BTreeMap<StoredDescription, ByteRange>,
    /// An encoded [`TableRef`] each, so that the writer borrows nothing from the map files.
    table_refs: Vec<Vec<u8>>,
}

impl IndexWriter {
    /// Appends a table that applies to each of `scopes`.
    pub fn add(&mut self, name: &str, table: LoadedTable, scopes: &[TableScope]) -> io::Result<()> {
        let sections = self.encode_table(table)?;
        let block = append_block(&mut self.body, &sections);

        for &scope in scopes {
            let table_ref = encode(&TableRef { scope, name, block })?;
            self.table_refs.push(table_ref);
        }
        check_size(self.body.len() + self.descriptions.len())
    }

    /// Returns the bytes of the index. `source` names what was indexed, for `tables list`.
    pub fn finish(mut self, source: &str, totals: EntryTotals) -> io::Result<Vec<u8>> {
        self.written_descriptions.clear();
        let descriptions = append_block(&mut self.body, &take(&mut self.descriptions));

        let mut tables = Vec::new();
        for table_ref in &self.table_refs {
            tables.push(postcard::from_bytes(table_ref).map_err(io::Error::other)?);
        }
        let contents = encode(&IndexContents {
            source,
            totals,
            body_length: self.body.len() as u32,
            descriptions,
            tables,
        })?;
        let header = encode(&IndexHeader {
            version: VERSION.to_le_bytes(),
            contents_length: (contents.len() as u32).to_le_bytes(),
            contents_checksum: crc32fast::hash(&contents).to_le_bytes(),
        })?;

        let index = [MAGIC.as_slice(), &header, &contents, &self.body].concat();
        check_size(index.len())?;
        Ok(index)
    }

    fn encode_table(&mut self, table: LoadedTable) -> io::Result<Vec<u8>> {
        let mut groups = RowWriter::default();
        for (key, group) in groups_of(&table) {
            groups.push(&key, &group)?;
        }

        let mut counters = RowWriter::default();
        for (pmu, stored) in counters_of(&table) {
            counters.push(&pmu.unwrap_or_default(), &stored)?;
        }

        let mut events = RowWriter::default();
        for (key, mut event) in table.events {
            event.name.clear();
            let description =
                self.move_description(&mut event.description, &mut event.long_description)?;
            let stored = Described {
                definition: event,
                description,
            };
            events.push(&key.name, &stored)?;
        }

        let mut metrics = RowWriter::default();
        for (key, mut metric) in table.metrics {
            let description =
                self.move_description(&mut metric.description, &mut metric.long_description)?;
            let stored = Described {
                definition: metric,
                description,
            };
            metrics.push(&key.name, &stored)?;
        }

        encode(&TableSections {
            events: events.rows(),
            metrics: metrics.rows(),
            groups: groups.rows(),
            counters: counters.rows(),
        })
    }

    /// Moves a definition's descriptions to the block of descriptions, and returns where they are.
    fn move_description(&mut self, brief: &mut String, long: &mut String) -> io::Result<ByteRange> {
        let description = StoredDescription {
            brief: take(brief),
            long: take(long),
        };
        if let Some(&range) = self.written_descriptions.get(&description) {
            return Ok(range);
        }

        let range = append(&mut self.descriptions, &encode(&description)?);
        self.written_descriptions.insert(description, range);
        Ok(range)
    }
}

fn groups_of(table: &LoadedTable) -> BTreeMap<String, StoredGroup<'_>> {
    let mut groups: BTreeMap<String, StoredGroup> = BTreeMap::new();

    for (key, metric) in &table.metrics {
        for name in &metric.groups {
            // Metrics of one name are neighbours, and count as one member.
            let group = groups.entry(name.to_lowercase()).or_default();
            if group.members.last() != Some(&key.name.as_str()) {
                group.members.push(&key.name);
            }
        }
    }

    for described in &table.group_descriptions {
        let group = groups.entry(described.name.to_lowercase()).or_default();
        group.description = &described.description;
    }
    groups
}

/// For each PMU, the declared numbers of counters, or else the implied ones.
fn counters_of(table: &LoadedTable) -> BTreeMap<Option<String>, StoredCounters> {
    let implied = table.implied_counters();
    let mut by_pmu = BTreeMap::new();

    for (source, is_declared) in [(&implied, false), (&table.declared_counters, true)] {
        for (pmu, &counts) in source {
            let stored = StoredCounters {
                counts,
                is_declared,
            };
            by_pmu.insert(pmu.clone(), stored);
        }
    }
    by_pmu
}

fn check_size(size: usize) -> io::Result<()> {
    if size as u64 > MAX_INDEX_SIZE {
        return Err(too_large("the index is", MAX_INDEX_SIZE));
    }
    Ok(())
}

fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> ByteRange {
    let range = ByteRange {
        offset: buffer.len() as u32,
        length: bytes.len() as u32,
    };
    buffer.extend_from_slice(bytes);
    range
}

fn append_block(body: &mut Vec<u8>, bytes: &[u8]) -> BodyBlock {
    BodyBlock {
        range: append(body, bytes),
        checksum: crc32fast::hash(bytes),
    }
}

/// [`SortedRows`] under construction. Rows must be pushed in the order of their keys.
#[derive(Default)]
struct RowWriter {
    starts: Vec<u8>,
    rows: Vec<u8>,
}

impl RowWriter {
    fn push(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        let row = append(&mut self.rows, &encode(&(key, value))?);
        self.starts.extend(row.offset.to_le_bytes());
        Ok(())
    }

    fn rows(&self) -> SortedRows<'_> {
        SortedRows {
            starts: &self.starts,
            rows: &self.rows,
        }
    }
}
