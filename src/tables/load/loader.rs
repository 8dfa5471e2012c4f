//! The state of one load, which both layouts share: the files, the index so far and the report.

use std::path::Path;

use super::files::TableFiles;
use super::json::{self, JsonEntry};
use super::metric;
use super::report::{LoadProblem, LoadReport};
use crate::tables::definitions::MetricDef;
use crate::tables::index::format::TableScope;
use crate::tables::index::writer::IndexWriter;
use crate::tables::limits::{MAX_TOTAL_SIZE, too_large};
use crate::tables::table::LoadedTable;

/// Which total of the report an entry counts towards.
#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    Event,
    Metric,
    Other,
}

/// An entry with its place, for messages.
pub struct FileEntry<'a> {
    /// The file that holds the entry.
    pub file: &'a Path,
    /// The entry's position in the file's array, from 0.
    pub position: usize,
    /// The entry's fields.
    pub json: JsonEntry,
}

/// Reads table files, reports their problems and writes the finished tables to an index.
pub struct TableLoader<'a> {
    /// The files to load from.
    pub files: &'a TableFiles,
    /// What has been loaded and skipped so far.
    pub report: LoadReport,
    writer: IndexWriter,
    bytes_read: u64,
}

impl<'a> TableLoader<'a> {
    /// Starts a load of `files`.
    pub fn new(files: &'a TableFiles) -> Self {
        Self {
            files,
            report: LoadReport::default(),
            writer: IndexWriter::default(),
            bytes_read: 0,
        }
    }

    /// How many bytes of table files have been read so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The text of a file; `None` if it is unreadable, which is reported.
    pub fn read_text(&mut self, file: &Path) -> Result<Option<String>, LoadProblem> {
        let bytes = self.files.read(file).map_err(|error| error.to_string());
        let Some(bytes) = self.ok_or_report(file, bytes) else {
            return Ok(None);
        };

        // Many rows or links can name one file, so the reads are limited and not the files.
        self.bytes_read += bytes.len() as u64;
        if self.bytes_read > MAX_TOTAL_SIZE {
            let cause = too_large("the tables are", MAX_TOTAL_SIZE);
            return Err(LoadProblem::new(self.files.root(), cause));
        }

        let text = self.ok_or_report(file, json::decode(&bytes));
        Ok(text.map(String::from))
    }

    /// The value of `result`; an error is reported as a problem with the whole of `file`.
    pub fn ok_or_report<T>(&mut self, file: &Path, result: Result<T, String>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(cause) => {
                self.report.add_broken_file(LoadProblem::new(file, cause));
                None
            }
        }
    }

    /// Calls `visit` for each object in the array of `file`, which perfmon puts under `key`.
    pub fn visit_entries(
        &mut self,
        file: &Path,
        key: &str,
        mut visit: impl FnMut(&mut Self, FileEntry) -> Result<(), LoadProblem>,
    ) -> Result<(), LoadProblem> {
        let Some(text) = self.read_text(file)? else {
            return Ok(());
        };
        let Some(entries) = self.ok_or_report(file, json::split_entries(&text, key)) else {
            return Ok(());
        };

        for (position, raw) in entries.into_iter().enumerate() {
            let placed = |json| FileEntry {
                file,
                position,
                json,
            };
            match JsonEntry::parse(raw.get()) {
                Ok(json) => visit(self, placed(json))?,
                Err(cause) => {
                    self.record(&placed(JsonEntry::default()), EntryKind::Other, Err(cause));
                }
            }
        }
        Ok(())
    }

    /// Counts an entry as loaded, or as skipped for the cause in `outcome`.
    pub fn record(&mut self, entry: &FileEntry, kind: EntryKind, outcome: Result<(), String>) {
        let report = &mut self.report;
        let Err(cause) = outcome else {
            match kind {
                EntryKind::Event => report.loaded.events += 1,
                EntryKind::Metric => report.loaded.metrics += 1,
                EntryKind::Other => {}
            }
            return;
        };

        let label = entry.json.label(entry.position);
        report.add_problem(LoadProblem::in_entry(entry.file, label, cause));

        let name = entry.json.defined_name().map(|name| name.to_lowercase());
        match kind {
            EntryKind::Event => {
                report.skipped.events += 1;
                report.skipped_events.extend(name);
            }
            EntryKind::Metric => {
                report.skipped.metrics += 1;
                report.skipped_metrics.extend(name);
            }
            EntryKind::Other => {}
        }
    }

    /// Adds the metric that was read from `entry` to `table`, if its formulas parse.
    pub fn add_metric(
        &mut self,
        table: &mut LoadedTable,
        entry: &FileEntry,
        metric: Result<MetricDef, String>,
    ) {
        let outcome = metric.and_then(|metric| {
            metric::check_formulas(&metric).map_err(|error| error.message().to_owned())?;
            table.add_metric(metric)
        });
        self.record(entry, EntryKind::Metric, outcome);
    }

    /// Writes a finished table to the index.
    pub fn add_table(
        &mut self,
        name: &str,
        table: LoadedTable,
        scopes: &[TableScope],
    ) -> Result<(), LoadProblem> {
        self.writer
            .add(name, table, scopes)
            .map_err(|error| LoadProblem::new(self.files.root(), error))
    }

    /// Ends the load, and returns the bytes of the index with the report.
    pub fn finish(self) -> Result<(Vec<u8>, LoadReport), LoadProblem> {
        let root = self.files.root();

        // The name alone, so that an index does not depend on where it was made.
        let source = root.file_name().unwrap_or_default().to_string_lossy();
        match self.writer.finish(&source, self.report.loaded) {
            Ok(index) => Ok((index, self.report)),
            Err(error) => Err(LoadProblem::new(root, error)),
        }
    }
}

/// Fails, naming `file`, if `table` has outgrown its limit.
pub fn check_table_size(table: &LoadedTable, file: &Path) -> Result<(), LoadProblem> {
    table
        .check_size()
        .map_err(|error| LoadProblem::new(file, error))
}
