//! Finds and reads `mapfile.csv`, which maps CPU ids to tables and shows which layout they have.

use std::path::{Path, PathBuf};

use super::loader::TableLoader;
use super::report::{LoadProblem, LoadReport};
use super::{TableLayout, paths};
use crate::tables::index::format::TableScope;
use crate::tables::pattern;

const COLUMNS: &str = "Family-model,Version,Filename,EventType";
const MAX_ROWS: usize = 10_000;
const MAX_QUOTED_LENGTH: usize = 60;

/// One `mapfile.csv`.
pub struct Mapfile {
    /// Where the file is.
    pub path: PathBuf,
    /// Its valid rows, in order.
    pub rows: Vec<MapfileRow>,
}

/// One row of a map file.
pub struct MapfileRow {
    /// The pattern for CPU ids.
    pub pattern: String,
    /// The vendor's version of the table.
    pub version: String,
    /// The kernel's directory or perfmon's file, relative to the map file.
    pub target: PathBuf,
    /// The `EventType` column in lower case, such as `core` or `metrics`.
    pub kind: String,
    /// Perfmon's `Core Role Name` column in lower case, which is set on hybrid CPUs.
    pub core_role: String,
}

impl MapfileRow {
    /// The CPUs that the row applies to, if it is at position `rank`.
    pub fn scope(&self, rank: usize) -> TableScope<'_> {
        TableScope::Model {
            pattern: &self.pattern,
            version: &self.version,
            rank,
        }
    }
}

impl Mapfile {
    /// The directory that holds the map file.
    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn is_perfmon(&self) -> bool {
        self.rows
            .iter()
            .any(|row| paths::is_table_file(&row.target))
    }
}

/// The layout of the files, and their map files: one for perfmon, any number for the kernel.
pub fn find(loader: &mut TableLoader) -> Result<(TableLayout, Vec<Mapfile>), LoadProblem> {
    let files = loader.files;

    let mut mapfiles = Vec::new();
    let mut rows_left = MAX_ROWS;
    for path in files.paths().filter(|path| paths::is_mapfile(path)) {
        let mut rows = Vec::new();
        if let Some(text) = loader.read_text(path)? {
            let parsed = parse_rows(path, &text, rows_left, &mut loader.report);
            rows = loader.ok_or_report(path, parsed).unwrap_or_default();
        }
        rows_left -= rows.len();

        let path = path.to_owned();
        mapfiles.push(Mapfile { path, rows });
    }
    mapfiles.sort_by_key(|mapfile| mapfile.path.components().count());

    if mapfiles.is_empty() && !files.paths().any(paths::is_common) {
        let cause =
            "holds no mapfile.csv; expected the kernel's tools/perf/pmu-events or Intel's perfmon";
        return Err(LoadProblem::new(files.root(), cause));
    }
    let Some(perfmon) = mapfiles.iter().find(|mapfile| mapfile.is_perfmon()) else {
        return Ok((TableLayout::Kernel, mapfiles));
    };

    // Map files below perfmon's own belong to its scripts and tests, and are ignored.
    for other in &mapfiles {
        if !other.path.starts_with(perfmon.directory()) {
            let cause = format!(
                "holds two sets of tables, {} and {}; give one",
                perfmon.directory().display(),
                other.directory().display()
            );
            return Err(LoadProblem::new(files.root(), cause));
        }
    }
    mapfiles.truncate(1);
    Ok((TableLayout::Perfmon, mapfiles))
}

/// The valid rows of the map file at `path`. The others go to `report`.
fn parse_rows(
    path: &Path,
    text: &str,
    max_rows: usize,
    report: &mut LoadReport,
) -> Result<Vec<MapfileRow>, String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());

    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        if !is_data(&record)? {
            continue;
        }
        if rows.len() == max_rows {
            return Err(format!(
                "the mapfiles hold more than the limit of {MAX_ROWS} rows"
            ));
        }

        match parse_row(&record) {
            Ok(row) => rows.push(row),
            Err(cause) => {
                let start: String = record[0].chars().take(MAX_QUOTED_LENGTH).collect();
                let label = format!("the row '{start}'");
                report.add_broken_file(LoadProblem::in_entry(path, label, cause));
            }
        }
    }

    if rows.is_empty() {
        return Err("names no CPU".to_owned());
    }
    Ok(rows)
}

/// Whether a record is neither blank, nor an indented comment, nor the header.
fn is_data(record: &csv::StringRecord) -> Result<bool, String> {
    if record.iter().all(str::is_empty) || record[0].starts_with('#') {
        return Ok(false);
    }

    let is_filename = |field: &str| field.eq_ignore_ascii_case("Filename");
    match record.iter().position(is_filename) {
        None => Ok(true),
        Some(2) => Ok(false),
        Some(_) => Err(format!("the columns must be in this order: {COLUMNS}")),
    }
}

fn parse_row(record: &csv::StringRecord) -> Result<MapfileRow, String> {
    let [pattern, version, target, kind, core_role] =
        [0, 1, 2, 3, 6].map(|column| record.get(column).unwrap_or_default());

    if pattern.is_empty() || target.is_empty() {
        return Err(format!("expected fields separated by commas: {COLUMNS}"));
    }
    pattern::compile(pattern)?;

    Ok(MapfileRow {
        pattern: pattern.to_owned(),
        version: version.to_owned(),
        target: paths::normalize(Path::new(target)),
        kind: kind.to_lowercase(),
        core_role: core_role.to_lowercase(),
    })
}
