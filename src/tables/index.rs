//! Reads an index. Only the tables of one CPU are fetched, and a record is decoded when it is asked for.
//!
//! Whatever can change a count is checked against its checksum on opening; look-ups then cannot fail.

use std::borrow::Cow;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use serde::Deserialize;

use super::compile::format::*;
use super::def::{EventDef, MetricDef};
use crate::diag::{Diagnostic, Result};

pub enum Storage {
    Static(&'static [u8]),
    Memory(Vec<u8>),
    File(File),
}

impl Storage {
    fn length(&self) -> Result<u64> {
        match self {
            Storage::Static(bytes) => Ok(bytes.len() as u64),
            Storage::Memory(bytes) => Ok(bytes.len() as u64),
            Storage::File(file) => Ok(file
                .metadata()
                .map_err(|error| Diagnostic::new(error.to_string()))?
                .len()),
        }
    }

    fn read(&self, offset: u64, length: u32) -> Option<Cow<'static, [u8]>> {
        if offset + u64::from(length) > LARGEST_INDEX {
            return None;
        }
        let range = offset as usize..offset as usize + length as usize;
        match self {
            Storage::Static(bytes) => bytes.get(range).map(Cow::Borrowed),
            Storage::Memory(bytes) => Some(Cow::Owned(bytes.get(range)?.to_vec())),
            Storage::File(file) => {
                let mut bytes = vec![0; range.len()];
                file.read_exact_at(&mut bytes, offset)
                    .ok()
                    .map(|()| Cow::Owned(bytes))
            }
        }
    }

    fn read_checked(&self, offset: u64, length: u32, checksum: u32) -> Result<Cow<'static, [u8]>> {
        // A fuzzer would never get past a checksum.
        let is_intact = |bytes: &Cow<[u8]>| cfg!(fuzzing) || crc32fast::hash(bytes) == checksum;
        self.read(offset, length)
            .filter(is_intact)
            .ok_or_else(damaged)
    }
}

fn damaged() -> Diagnostic {
    Diagnostic::new("the index is damaged")
}

pub struct Index {
    storage: Storage,
    directory: Cow<'static, [u8]>,
    body_start: u64,
}

impl Index {
    pub fn open(storage: Storage) -> Result<Rc<Self>> {
        let directory_start = MAGIC.len() + size_of::<Header>();
        let front = storage
            .read(0, directory_start as u32)
            .ok_or_else(damaged)?;
        let header = front
            .strip_prefix(MAGIC)
            .and_then(|header| postcard::from_bytes::<Header>(header).ok());
        let header = header.ok_or_else(damaged)?;
        let [version, length, checksum] = [
            header.version,
            header.directory_length,
            header.directory_checksum,
        ]
        .map(u32::from_le_bytes);
        if version != VERSION {
            let cause = format!(
                "the index has format version {version}, and this evstat reads version {VERSION}"
            );
            return Err(Diagnostic::new(cause));
        }
        let directory = storage.read_checked(directory_start as u64, length, checksum)?;
        Ok(Rc::new(Self {
            storage,
            directory,
            body_start: directory_start as u64 + u64::from(length),
        }))
    }

    pub fn directory(&self) -> Result<Directory<'_>> {
        let directory: Directory = postcard::from_bytes(&self.directory).map_err(|_| damaged())?;
        let is_whole = self.storage.length()? == self.body_start + u64::from(directory.body_length);
        is_whole.then_some(directory).ok_or_else(damaged)
    }

    fn read_block(&self, Block { extent, checksum }: Block) -> Result<Cow<'static, [u8]>> {
        self.storage.read_checked(
            self.body_start + u64::from(extent.offset),
            extent.length,
            checksum,
        )
    }

    /// Checks every byte, for all CPUs.
    pub fn verify(&self) -> Result<()> {
        let directory = self.directory()?;
        let blocks = directory.tables.iter().map(|listing| listing.block);
        blocks
            .chain([directory.descriptions])
            .try_for_each(|block| self.read_block(block).map(drop))
    }
}

/// One table of an index. Keys are in lower case.
pub struct Part {
    index: Rc<Index>,
    descriptions_start: u64,
    bytes: Cow<'static, [u8]>,
}

impl Part {
    pub fn open(index: &Rc<Index>, directory: &Directory, listing: &Listing) -> Result<Self> {
        let descriptions_start = index.body_start + u64::from(directory.descriptions.extent.offset);
        let part = Self {
            index: index.clone(),
            descriptions_start,
            bytes: index.read_block(listing.block)?,
        };
        part.sections().ok_or_else(damaged)?;
        Ok(part)
    }

    fn sections(&self) -> Option<Sections<'_>> {
        postcard::from_bytes(&self.bytes).ok()
    }

    /// The rows of a section that have `key`, or all of them.
    fn rows<'a>(
        &'a self,
        pick: fn(Sections<'a>) -> Section<'a>,
        key: Option<&str>,
    ) -> impl Iterator<Item = Row<'a>> + use<'a> {
        let section = self.sections().map_or(
            Section {
                starts: &[],
                rows: &[],
            },
            pick,
        );
        let row = move |start: &[u8; 4]| {
            let (key, value) =
                postcard::take_from_bytes(section.rows.get(u32::from_le_bytes(*start) as usize..)?)
                    .ok()?;
            Some(Row { key, value })
        };
        let mut starts = section.starts.as_chunks().0;
        if key.is_some() {
            let key_at = |start: &[u8; 4]| row(start).map(|row| row.key);
            starts = &starts[starts.partition_point(|start| key_at(start) < key)..];
            starts = &starts[..starts
                .iter()
                .take_while(|start| key_at(start) == key)
                .count()];
        }
        starts.iter().filter_map(row)
    }

    fn description(&self, extent: Extent) -> Description {
        let bytes = self.index.storage.read(
            self.descriptions_start + u64::from(extent.offset),
            extent.length,
        );
        let unreadable = || Description {
            brief: "(the description is damaged)".to_owned(),
            long: String::new(),
        };
        bytes
            .and_then(|bytes| postcard::from_bytes(&bytes).ok())
            .unwrap_or_else(unreadable)
    }

    pub fn event_keys(&self) -> impl Iterator<Item = &str> {
        self.rows(|all| all.events, None).map(|row| row.key)
    }

    pub fn metric_keys(&self) -> impl Iterator<Item = &str> {
        self.rows(|all| all.metrics, None).map(|row| row.key)
    }

    pub fn events(&self, key: &str) -> Vec<EventDef> {
        let complete = |Described {
                            record,
                            description,
                        }| {
            let Description { brief, long } = self.description(description);
            EventDef {
                name: key.to_owned(),
                description: brief,
                long_description: long,
                ..record
            }
        };
        self.rows(|all| all.events, Some(key))
            .filter_map(Row::decode)
            .map(complete)
            .collect()
    }

    pub fn metrics(&self, key: &str) -> Vec<MetricDef> {
        let complete = |Described {
                            record,
                            description,
                        }| {
            let Description { brief, long } = self.description(description);
            MetricDef {
                description: brief,
                long_description: long,
                ..record
            }
        };
        self.rows(|all| all.metrics, Some(key))
            .filter_map(Row::decode)
            .map(complete)
            .collect()
    }

    pub fn group(&self, key: &str) -> Option<Group<'_>> {
        self.rows(|all| all.groups, Some(key)).find_map(Row::decode)
    }

    /// The counters of the first PMU that `is_wanted`; the core's name is empty.
    pub fn counters(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Counters> {
        self.rows(|all| all.counters, None)
            .find(|row| is_wanted(row.key))?
            .decode()
    }
}

struct Row<'a> {
    key: &'a str,
    /// Runs on into the rows that follow.
    value: &'a [u8],
}

impl<'a> Row<'a> {
    fn decode<T: Deserialize<'a>>(self) -> Option<T> {
        postcard::from_bytes(self.value).ok()
    }
}
