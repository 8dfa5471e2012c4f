//! Reads an index. Only one CPU's tables are fetched, and a definition is decoded when it is asked
//! for.
//!
//! Whatever can change a count is checked against its checksum on opening, so look-ups cannot fail.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use serde::Deserialize;

use super::format::{
    BodyBlock, ByteRange, Described, IndexContents, IndexHeader, MAGIC, SortedRows, StoredCounters,
    StoredDescription, StoredGroup, TableRef, TableSections, VERSION,
};
use crate::diag::{Diagnostic, Result};
use crate::tables::definitions::{EventDef, MetricDef};
use crate::tables::limits::MAX_INDEX_SIZE;

/// Where the bytes of an index are.
pub enum IndexStorage {
    /// In the program.
    Static(&'static [u8]),
    /// In memory, because the index was made for this run.
    Memory(Vec<u8>),
    /// In an installed file.
    File(File),
}

impl IndexStorage {
    fn length(&self) -> Result<u64> {
        match self {
            Self::Static(bytes) => Ok(bytes.len() as u64),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
            Self::File(file) => match file.metadata() {
                Ok(metadata) => Ok(metadata.len()),
                Err(error) => Err(Diagnostic::new(error.to_string())),
            },
        }
    }

    fn read(&self, offset: u64, length: u32) -> Option<Cow<'static, [u8]>> {
        if offset + u64::from(length) > MAX_INDEX_SIZE {
            return None;
        }

        let range = offset as usize..offset as usize + length as usize;
        match self {
            Self::Static(bytes) => bytes.get(range).map(Cow::Borrowed),
            Self::Memory(bytes) => Some(Cow::Owned(bytes.get(range)?.to_vec())),
            Self::File(file) => {
                let mut bytes = vec![0; range.len()];
                file.read_exact_at(&mut bytes, offset).ok()?;
                Some(Cow::Owned(bytes))
            }
        }
    }

    fn read_checked(&self, offset: u64, length: u32, checksum: u32) -> Result<Cow<'static, [u8]>> {
        let bytes = self.read(offset, length).ok_or_else(damaged)?;

        // A fuzzer would never get past a checksum.
        if !cfg!(fuzzing) && crc32fast::hash(&bytes) != checksum {
            return Err(damaged());
        }
        Ok(bytes)
    }
}

fn damaged() -> Diagnostic {
    Diagnostic::new("the index is damaged")
}

/// An open index whose header and table of contents are intact.
pub struct IndexReader {
    storage: IndexStorage,
    contents: Cow<'static, [u8]>,
    body_start: u64,
}

impl IndexReader {
    /// Reads the header and the table of contents. The tables share the result.
    pub fn open(storage: IndexStorage) -> Result<Rc<Self>> {
        let contents_start = MAGIC.len() + size_of::<IndexHeader>();
        let start = storage.read(0, contents_start as u32).ok_or_else(damaged)?;
        let header = start.strip_prefix(MAGIC).ok_or_else(damaged)?;
        let header: IndexHeader = postcard::from_bytes(header).map_err(|_| damaged())?;

        let version = u32::from_le_bytes(header.version);
        if version != VERSION {
            return Err(Diagnostic::new(format!(
                "the index has format version {version}, and this evstat reads version {VERSION}"
            )));
        }

        let length = u32::from_le_bytes(header.contents_length);
        let checksum = u32::from_le_bytes(header.contents_checksum);
        let contents = storage.read_checked(contents_start as u64, length, checksum)?;

        Ok(Rc::new(Self {
            storage,
            contents,
            body_start: contents_start as u64 + u64::from(length),
        }))
    }

    /// Decodes the table of contents, and checks that the file has the length given there.
    pub fn contents(&self) -> Result<IndexContents<'_>> {
        let contents: IndexContents =
            postcard::from_bytes(&self.contents).map_err(|_| damaged())?;

        if self.storage.length()? != self.body_start + u64::from(contents.body_length) {
            return Err(damaged());
        }
        Ok(contents)
    }

    /// Checks every byte, for all CPUs.
    pub fn verify(&self) -> Result<()> {
        let contents = self.contents()?;

        for table in &contents.tables {
            self.read_block(table.block)?;
        }
        self.read_block(contents.descriptions)?;
        Ok(())
    }

    fn read_block(&self, block: BodyBlock) -> Result<Cow<'static, [u8]>> {
        let offset = self.body_start + u64::from(block.range.offset);
        self.storage
            .read_checked(offset, block.range.length, block.checksum)
    }
}

/// One table of an index. All keys are in lower case.
pub struct IndexedTable {
    index: Rc<IndexReader>,
    descriptions_start: u64,
    bytes: Cow<'static, [u8]>,
}

impl IndexedTable {
    /// Fetches and checks the table that `table` refers to.
    pub fn open(
        index: &Rc<IndexReader>,
        contents: &IndexContents,
        table: &TableRef,
    ) -> Result<Self> {
        let bytes = index.read_block(table.block)?;
        postcard::from_bytes::<TableSections>(&bytes).map_err(|_| damaged())?;

        Ok(Self {
            index: Rc::clone(index),
            descriptions_start: index.body_start + u64::from(contents.descriptions.range.offset),
            bytes,
        })
    }

    /// The name of each event, once for each PMU that has it.
    pub fn event_keys(&self) -> impl Iterator<Item = &str> {
        all_rows(self.sections().events).map(|row| row.key)
    }

    /// The name of each metric, once for each PMU that has it.
    pub fn metric_keys(&self) -> impl Iterator<Item = &str> {
        all_rows(self.sections().metrics).map(|row| row.key)
    }

    /// The events of this name.
    pub fn events(&self, key: &str) -> Vec<EventDef> {
        let rows = rows_with_key(self.sections().events, key);
        rows.filter_map(EncodedRow::decode::<Described<EventDef>>)
            .map(|stored| {
                let description = self.description(stored.description);
                EventDef {
                    name: key.to_owned(),
                    description: description.brief,
                    long_description: description.long,
                    ..stored.definition
                }
            })
            .collect()
    }

    /// The metrics of this name.
    pub fn metrics(&self, key: &str) -> Vec<MetricDef> {
        let rows = rows_with_key(self.sections().metrics, key);
        rows.filter_map(EncodedRow::decode::<Described<MetricDef>>)
            .map(|stored| {
                let description = self.description(stored.description);
                MetricDef {
                    description: description.brief,
                    long_description: description.long,
                    ..stored.definition
                }
            })
            .collect()
    }

    /// The metric group of this name.
    pub fn group(&self, key: &str) -> Option<StoredGroup<'_>> {
        rows_with_key(self.sections().groups, key).find_map(EncodedRow::decode)
    }

    /// Whether the metric group of this name has members. It takes the same time for any number.
    pub fn has_group(&self, key: &str) -> bool {
        // A `StoredGroup` begins with its description and the number of its members.
        rows_with_key(self.sections().groups, key)
            .find_map(EncodedRow::decode::<(&str, usize)>)
            .is_some_and(|(_, members)| members > 0)
    }

    /// The counters of the first PMU that `is_wanted`. The core's name is empty.
    pub fn counters(&self, is_wanted: impl Fn(&str) -> bool) -> Option<StoredCounters> {
        all_rows(self.sections().counters)
            .find(|row| is_wanted(row.key))?
            .decode()
    }

    fn sections(&self) -> TableSections<'_> {
        // `open` has decoded the same bytes.
        postcard::from_bytes(&self.bytes).unwrap_or_default()
    }

    /// Descriptions are read without their checksum, which covers megabytes.
    fn description(&self, range: ByteRange) -> StoredDescription {
        let offset = self.descriptions_start + u64::from(range.offset);
        let bytes = self.index.storage.read(offset, range.length);

        match bytes.as_deref().map(postcard::from_bytes) {
            Some(Ok(description)) => description,
            _ => StoredDescription {
                brief: "(the description is damaged)".to_owned(),
                long: String::new(),
            },
        }
    }
}

/// A row of [`SortedRows`] whose value has not been decoded yet.
struct EncodedRow<'a> {
    key: &'a str,
    /// The value, followed by all later rows.
    value: &'a [u8],
}

impl<'a> EncodedRow<'a> {
    fn at(section: SortedRows<'a>, start: &[u8; 4]) -> Option<Self> {
        let bytes = section.rows.get(u32::from_le_bytes(*start) as usize..)?;
        let (key, value) = postcard::take_from_bytes(bytes).ok()?;
        Some(Self { key, value })
    }

    fn decode<T: Deserialize<'a>>(self) -> Option<T> {
        postcard::from_bytes(self.value).ok()
    }
}

fn all_rows(section: SortedRows<'_>) -> impl Iterator<Item = EncodedRow<'_>> {
    let (starts, _) = section.starts.as_chunks();
    starts
        .iter()
        .filter_map(move |start| EncodedRow::at(section, start))
}

fn rows_with_key<'a>(section: SortedRows<'a>, key: &str) -> impl Iterator<Item = EncodedRow<'a>> {
    let (starts, _) = section.starts.as_chunks();
    let first = starts
        .partition_point(|start| EncodedRow::at(section, start).is_none_or(|row| row.key < key));

    starts[first..]
        .iter()
        .map_while(move |start| EncodedRow::at(section, start))
        .take_while(move |row| row.key == key)
}
