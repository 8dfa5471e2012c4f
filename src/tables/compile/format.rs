//! The index, version 1. Installed tables outlive the program that wrote them, so any change here or
//! to the fields of the record types needs a new version, and a reader for the old one.
//!
//! A file is `MAGIC`, a `Header`, a `Directory` and a body, all in postcard's encoding. The body holds
//! each table as `Sections`, and then the descriptions, which are most of the text and seldom read.

use serde::{Deserialize, Serialize};

use super::MIB;
use super::def::CounterCounts;

pub const MAGIC: &[u8; 8] = b"evstatIX";
pub const VERSION: u32 = 1;
pub const LARGEST_INDEX: u64 = 128 * MIB;

/// Three little-endian `u32`, so that every version can read the first.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: [u8; 4],
    pub directory_length: [u8; 4],
    pub directory_checksum: [u8; 4],
}

#[derive(Serialize, Deserialize)]
pub struct Directory<'a> {
    /// The folder or archive that was indexed.
    pub source: &'a str,
    pub totals: Totals,
    pub body_length: u32,
    pub descriptions: Block,
    pub tables: Vec<Listing<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub events: usize,
    pub metrics: usize,
}

/// One use of a table.
#[derive(Serialize, Deserialize)]
pub struct Listing<'a> {
    pub scope: Scope<'a>,
    pub name: &'a str,
    pub block: Block,
}

/// The CPUs that a table serves.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Scope<'a> {
    /// Of the rows that match a CPU, the one of lowest rank serves it.
    Model {
        pattern: &'a str,
        version: &'a str,
        rank: usize,
    },
    System {
        architecture: &'a str,
    },
    Common,
}

/// Bytes of the body.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Block {
    pub extent: Extent,
    pub checksum: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u32,
    pub length: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Sections<'a> {
    /// `Described<EventDef>`, without the name, which is the key.
    #[serde(borrow)]
    pub events: Section<'a>,
    /// `Described<MetricDef>`.
    pub metrics: Section<'a>,
    /// `Group`.
    pub groups: Section<'a>,
    /// `Counters`, by PMU; the core's key is empty.
    pub counters: Section<'a>,
}

/// Rows of a lower-case key and a value, sorted by key.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Section<'a> {
    /// Where each row begins, as little-endian `u32`.
    pub starts: &'a [u8],
    pub rows: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub struct Described<T> {
    pub record: T,
    /// Of a `Description`, within the descriptions.
    pub description: Extent,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Description {
    pub brief: String,
    pub long: String,
}

/// A group may have a description in one table and its members in another.
#[derive(Default, Serialize, Deserialize)]
pub struct Group<'a> {
    pub description: &'a str,
    /// Keys of metrics.
    pub members: Vec<&'a str>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Counters {
    pub counts: CounterCounts,
    /// From `counter.json`, and not inferred from the events.
    pub is_declared: bool,
}
