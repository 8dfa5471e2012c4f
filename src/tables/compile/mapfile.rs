//! Finds and reads `mapfile.csv`, which says what serves each CPU and so which layout a tree has.

use std::path::{Path, PathBuf};

use super::table::Loader;
use super::{Problem, archive, json, pattern, tree};

const COLUMNS: &str = "Family-model,Version,Filename,EventType";
const MAX_ROWS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// The kernel's `pmu-events`: a mapfile for each architecture, whose rows name folders.
    Kernel,
    /// Intel's perfmon: one mapfile, whose rows name files.
    Perfmon,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Layout::Kernel => "linux",
            Layout::Perfmon => "perfmon",
        }
    }
}

pub struct Mapfile {
    pub path: PathBuf,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub pattern: String,
    pub version: String,
    /// Below the mapfile's folder.
    pub target: PathBuf,
    /// In lower case, as `core` or `metrics`.
    pub kind: String,
    /// Which kind of core of a hybrid CPU, in lower case.
    pub role: String,
}

impl Mapfile {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn is_perfmon(&self) -> bool {
        self.rows.iter().any(|row| tree::is_table_file(&row.target))
    }
}

/// The layout of the tree and its mapfiles: one for perfmon, any number for the kernel's.
pub fn find(loader: &mut Loader) -> Result<(Layout, Vec<Mapfile>), Problem> {
    let tree = loader.tree;
    let mut mapfiles = Vec::new();
    let mut rows_left = MAX_ROWS;
    for path in tree.paths().filter(|path| tree::is_mapfile(path)) {
        let rows = loader
            .read(path, |loader, bytes| rows(loader, path, bytes, rows_left))?
            .unwrap_or_default();
        rows_left -= rows.len();
        mapfiles.push(Mapfile {
            path: path.to_owned(),
            rows,
        });
    }
    mapfiles.sort_by_key(|mapfile| mapfile.path.components().count());
    if mapfiles.is_empty() && !tree.paths().any(is_common) {
        let cause =
            "holds no mapfile.csv; expected the kernel's tools/perf/pmu-events or Intel's perfmon";
        return Err(Problem::new(tree.root(), cause));
    }
    let Some(perfmon) = mapfiles.iter().find(|mapfile| mapfile.is_perfmon()) else {
        return Ok((Layout::Kernel, mapfiles));
    };
    // Deeper ones are what perfmon's own scripts and tests leave behind.
    if let Some(other) = mapfiles
        .iter()
        .find(|other| !other.path.starts_with(perfmon.folder()))
    {
        let (one, other) = (perfmon.folder().display(), other.folder().display());
        return Err(Problem::new(
            tree.root(),
            format!("holds two sets of tables, {one} and {other}; give one"),
        ));
    }
    mapfiles.truncate(1);
    Ok((Layout::Perfmon, mapfiles))
}

/// Whether `file` is in the kernel's `common/common`, which serves every CPU.
pub fn is_common(file: &Path) -> bool {
    file.parent()
        .is_some_and(|folder| folder.ends_with("common/common"))
}

fn rows(loader: &mut Loader, path: &Path, bytes: &[u8], most: usize) -> Result<Vec<Row>, String> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .trim(csv::Trim::All);
    let mut rows = Vec::new();
    for record in builder
        .from_reader(json::decode(bytes)?.as_bytes())
        .records()
    {
        let record = record.map_err(|error| error.to_string())?;
        let [pattern, version, target, kind, role] =
            [0, 1, 2, 3, 6].map(|at| record.get(at).unwrap_or_default());
        if record.iter().all(str::is_empty) || pattern.starts_with('#') {
            continue;
        }
        match record
            .iter()
            .position(|field| field.eq_ignore_ascii_case("Filename"))
        {
            Some(2) => continue,
            Some(_) => return Err(format!("the columns must be in this order: {COLUMNS}")),
            None => {}
        }
        if let Err(cause) = check_row(pattern, target) {
            let entry = Some(format!(
                "the row '{}'",
                pattern.chars().take(60).collect::<String>()
            ));
            loader.complain(Problem {
                entry,
                ..Problem::new(path, cause)
            });
            continue;
        }
        if rows.len() == most {
            return Err(format!(
                "the mapfiles hold more than the limit of {MAX_ROWS} rows"
            ));
        }
        rows.push(Row {
            pattern: pattern.to_owned(),
            version: version.to_owned(),
            target: archive::confine(Path::new(target)),
            kind: kind.to_lowercase(),
            role: role.to_lowercase(),
        });
    }
    if rows.is_empty() {
        return Err("names no CPU".to_owned());
    }
    Ok(rows)
}

fn check_row(pattern: &str, target: &str) -> Result<(), String> {
    if pattern.is_empty() || target.is_empty() {
        return Err(format!("expected fields separated by commas: {COLUMNS}"));
    }
    pattern::compile(pattern).map(drop)
}
