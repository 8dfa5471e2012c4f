//! The events that are built in: the facts of every CPU in the kernel's tables, with evstat's own
//! descriptions.
//!
//! `build.rs` cuts each table into blocks of rows, sorted by name, and deflates each block on its
//! own. Looking up a name inflates one block of this CPU's table, and nothing is inflated before.

pub(super) mod rows;

use std::cell::OnceCell;
use std::io;

use flate2::bufread::DeflateDecoder;

use super::definitions::{CounterCounts, EventDef};
use super::layer::TableVersion;
use super::matching::{architecture, cpuid_matches};
use rows::{columns, first_column, parse_counters, parse_event, rows};

/// The deflated blocks of all tables.
static PACKED_BLOCKS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/events.deflate"));
/// A row for each block: its table, its first name, and its start and end in [`PACKED_BLOCKS`].
static BLOCK_LIST: &str = include_str!(concat!(env!("OUT_DIR"), "/blocks.tsv"));

static MODELS: &str = include_str!("../../../pmu-events/events/models.tsv");
static IMPORTED_COUNTERS: &str = include_str!("../../../pmu-events/events/counters.tsv");
static OWN_COUNTERS: &str = include_str!("../../../pmu-events/counters.tsv");
static X86_DESCRIPTIONS: &str = include_str!("../../../pmu-events/descriptions/x86.tsv");
static ARM64_DESCRIPTIONS: &str = include_str!("../../../pmu-events/descriptions/arm64.tsv");

/// A row of `models.tsv`: some CPUs and their table.
#[derive(Clone, Copy)]
pub struct BuiltInModel {
    /// The table's path below the kernel's `arch`, such as `arm64/arm/neoverse-v1`.
    pub table: &'static str,
    /// The vendor's version of the table.
    pub version: &'static str,
    /// The pattern for CPU ids.
    pub pattern: &'static str,
}

impl BuiltInModel {
    /// Every row. Of the rows that match a CPU, the first wins.
    pub fn all() -> impl Iterator<Item = Self> {
        let valid_rows = rows(MODELS).flat_map(columns);
        valid_rows.map(|[table, version, pattern]| Self {
            table,
            version,
            pattern,
        })
    }

    /// The row for a CPU, if the kernel's tables know it.
    pub fn of(cpuid: &str) -> Option<Self> {
        let architecture = architecture(cpuid);
        Self::all().find(|model| {
            model.table.starts_with(architecture) && cpuid_matches(model.pattern, cpuid)
        })
    }

    /// The table's directory as the kernel's map file gives it, such as `arm/neoverse-v1`.
    pub fn name(self) -> &'static str {
        self.table.split_once('/').map_or("", |(_, name)| name)
    }

    /// The table's name and version.
    pub fn table_version(self) -> TableVersion {
        TableVersion {
            name: self.name().to_owned(),
            version: self.version.to_owned(),
        }
    }
}

/// The built-in events of one CPU model, and of its architecture's system PMUs.
#[derive(Default)]
pub struct BuiltInEvents {
    /// The CPU's model, if the kernel's tables know it.
    pub model: Option<BuiltInModel>,
    architecture: &'static str,
    /// The model's table and the system PMUs', in order of precedence.
    tables: OnceCell<Vec<PackedTable>>,
    /// Names and descriptions, sorted by name.
    descriptions: OnceCell<Vec<[&'static str; 2]>>,
}

impl BuiltInEvents {
    /// Finds the CPU's model. No event is unpacked yet.
    pub fn new(cpuid: &str) -> Self {
        Self {
            model: BuiltInModel::of(cpuid),
            architecture: architecture(cpuid),
            ..Self::default()
        }
    }

    /// The events whose name is `key`, which is in lower case.
    pub fn events(&self, key: &str) -> Vec<EventDef> {
        let mut by_table = self.tables().iter().map(|table| table.events(key));
        let mut events = by_table.find(|found| !found.is_empty()).unwrap_or_default();

        for event in &mut events {
            event.description = self.description(key).to_owned();
        }
        events
    }

    /// The name of each event, once for each PMU that has it. This unpacks the CPU's whole table.
    pub fn event_keys(&self) -> impl Iterator<Item = &str> {
        let blocks = self.tables().iter().flat_map(|table| &table.blocks);
        blocks
            .flat_map(PackedBlock::rows)
            .map(|row| first_column(row))
    }

    /// The numbers of counters by PMU, where `None` is the core. An earlier row wins.
    pub fn counters(&self) -> impl Iterator<Item = (Option<&'static str>, CounterCounts)> {
        let own_table = self.model.map(|model| model.table);

        rows(OWN_COUNTERS)
            .chain(rows(IMPORTED_COUNTERS))
            .filter(move |row| Some(first_column(row)) == own_table)
            .flat_map(parse_counters)
            .map(|(_, pmu, counts)| (pmu, counts))
    }

    /// How many blocks have been inflated so far.
    #[cfg(test)]
    pub fn unpacked_blocks(&self) -> usize {
        let blocks = self.tables().iter().flat_map(|table| &table.blocks);
        blocks.filter(|block| block.rows.get().is_some()).count()
    }

    fn tables(&self) -> &[PackedTable] {
        self.tables.get_or_init(|| {
            let system_table = format!("{}/sys", self.architecture);
            let model_table = self.model.map(|model| model.table);
            let names = model_table.into_iter().chain([system_table.as_str()]);
            names.map(PackedTable::named).collect()
        })
    }

    fn description(&self, key: &str) -> &'static str {
        let descriptions = self.descriptions.get_or_init(|| {
            let file = match self.architecture {
                "x86" => X86_DESCRIPTIONS,
                "arm64" => ARM64_DESCRIPTIONS,
                _ => "",
            };
            rows(file).flat_map(columns).collect()
        });

        match descriptions.binary_search_by_key(&key, |[name, _]| name) {
            Ok(position) => descriptions[position][1],
            Err(_) => "",
        }
    }
}

/// One file of `pmu-events/events`. All rows of one name are in the same block.
struct PackedTable {
    blocks: Vec<PackedBlock>,
}

impl PackedTable {
    /// The table of this name, which is empty if there is none.
    fn named(name: &str) -> Self {
        let own_rows = rows(BLOCK_LIST).filter(|row| first_column(row) == name);
        Self {
            blocks: own_rows.filter_map(PackedBlock::from_row).collect(),
        }
    }

    fn events(&self, key: &str) -> Vec<EventDef> {
        let Some(block) = self.blocks.iter().rfind(|block| block.first_name <= key) else {
            return Vec::new();
        };

        let rows = block.rows();
        let first = rows.partition_point(|row| first_column(row) < key);
        rows[first..]
            .iter()
            .take_while(|row| first_column(row) == key)
            .flat_map(|row| parse_event(row))
            .collect()
    }
}

struct PackedBlock {
    first_name: &'static str,
    deflated: &'static [u8],
    rows: OnceCell<Vec<String>>,
}

impl PackedBlock {
    fn from_row(row: &'static str) -> Option<Self> {
        let [_, first_name, start, end] = columns(row).ok()?;

        Some(Self {
            first_name,
            deflated: PACKED_BLOCKS.get(start.parse().ok()?..end.parse().ok()?)?,
            rows: OnceCell::new(),
        })
    }

    fn rows(&self) -> &[String] {
        self.rows.get_or_init(|| {
            let text = io::read_to_string(DeflateDecoder::new(self.deflated));
            let text = text.expect("build.rs deflated this text");
            text.lines().map(str::to_owned).collect()
        })
    }
}
