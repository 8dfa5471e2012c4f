//! The index file, version 1.
//!
//! Installed tables outlive the program that wrote them. Any change here, or to the fields of the
//! definitions, needs a new version and a reader for the old one.
//!
//! A file is [`MAGIC`], an [`IndexHeader`], an [`IndexContents`] and a body, all in postcard's
//! encoding. The body holds each table as [`TableSections`], and then the descriptions, which are
//! most of the text and seldom read.

use serde::{Deserialize, Serialize};

use crate::tables::definitions::CounterCounts;

/// The first bytes of every index.
pub const MAGIC: &[u8; 8] = b"evstatIX";
/// The format version that this program reads and writes.
pub const VERSION: u32 = 1;

/// The fixed-size start of an index: three little-endian `u32`.
#[derive(Serialize, Deserialize)]
pub struct IndexHeader {
    /// The format version. It comes first, so that every program can read it.
    pub version: [u8; 4],
    /// The length of the [`IndexContents`] that follow.
    pub contents_length: [u8; 4],
    /// Their CRC-32.
    pub contents_checksum: [u8; 4],
}

/// An index's table of contents.
#[derive(Serialize, Deserialize)]
pub struct IndexContents<'a> {
    /// The name of the directory or archive that was indexed.
    pub source: &'a str,
    /// How many entries were loaded from it.
    pub totals: EntryTotals,
    /// The length of the body, by which a truncated file is recognised.
    pub body_length: u32,
    /// Where the descriptions are.
    pub descriptions: BodyBlock,
    /// The tables. One that applies to several map file rows is listed for each.
    pub tables: Vec<TableRef<'a>>,
}

/// A number of events and a number of metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EntryTotals {
    /// The number of events.
    pub events: usize,
    /// The number of metrics.
    pub metrics: usize,
}

/// One line of the table of contents.
#[derive(Serialize, Deserialize)]
pub struct TableRef<'a> {
    /// The CPUs that the table applies to.
    pub scope: TableScope<'a>,
    /// The directory that the table came from, such as `sapphirerapids`.
    pub name: &'a str,
    /// Where the table's [`TableSections`] are.
    pub block: BodyBlock,
}

/// The CPUs that a table applies to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum TableScope<'a> {
    /// The CPUs that a map file row matches. Of several matching rows, the lowest rank wins.
    Model {
        pattern: &'a str,
        version: &'a str,
        rank: usize,
    },
    /// All CPUs of an architecture: the table is for system PMUs, which `Compat` selects.
    System { architecture: &'a str },
    /// All CPUs.
    Common,
}

/// A part of the body with a checksum.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct BodyBlock {
    /// The bytes, counted from the start of the body.
    pub range: ByteRange,
    /// Their CRC-32.
    pub checksum: u32,
}

/// A range of bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ByteRange {
    /// The position of the first byte.
    pub offset: u32,
    /// The number of bytes.
    pub length: u32,
}

/// One table.
#[derive(Default, Serialize, Deserialize)]
pub struct TableSections<'a> {
    /// Values of `Described<EventDef>`. The name is left empty, because it is the key.
    #[serde(borrow)]
    pub events: SortedRows<'a>,
    /// Values of `Described<MetricDef>`.
    pub metrics: SortedRows<'a>,
    /// Values of [`StoredGroup`].
    pub groups: SortedRows<'a>,
    /// Values of [`StoredCounters`], by PMU. The core's key is empty.
    pub counters: SortedRows<'a>,
}

/// Rows of a lower-case key and a value, sorted by key for binary search.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SortedRows<'a> {
    /// Where each row begins, as little-endian `u32`.
    pub starts: &'a [u8],
    /// The rows, one after another.
    pub rows: &'a [u8],
}

/// A definition whose descriptions are stored apart from it.
#[derive(Serialize, Deserialize)]
pub struct Described<T> {
    /// The definition, with empty descriptions.
    pub definition: T,
    /// Where its [`StoredDescription`] is within the descriptions.
    pub description: ByteRange,
}

/// The two descriptions of an event or a metric.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredDescription {
    /// `BriefDescription`.
    pub brief: String,
    /// `PublicDescription`, if it differs.
    pub long: String,
}

/// A metric group. It may have its description in one table and its members in another.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredGroup<'a> {
    /// What `metricgroups.json` says.
    pub description: &'a str,
    /// The names of the metrics, in lower case.
    pub members: Vec<&'a str>,
}

/// The counters of one kind of PMU.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StoredCounters {
    /// How many there are.
    pub counts: CounterCounts,
    /// Whether `counter.json` gives the numbers; otherwise the events imply them.
    pub is_declared: bool,
}
