//! Installed tables: one index file for each name, in the user's or the system's data directory.
//!
//! evstat often runs as root, so an index is read only if root or the effective user controls it.

mod download;
mod replace;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::Sources;
use super::builtin::BuiltInModel;
use super::index::format::{EntryTotals, TableScope};
use super::index::reader::{IndexReader, IndexStorage};
use super::layer::{LayerOrigin, TableLayer, build_index_for};
use super::load::files::TableFiles;
use super::load::report::LoadReport;
use super::load::{LoadedIndex, build_index};
use crate::diag::{Diagnostic, Result};
pub use download::default_tables_url;
use replace::{lock_and_clean, replace_file};

const SUBDIRECTORY: &str = "evstat/tables";
const EXTENSION: &str = ".index";
const MAX_NAME_LENGTH: usize = 64;
const MAX_PROBLEM_HINTS: usize = 5;

/// A directory of installed indexes.
pub struct TableStore {
    directory: PathBuf,
}

/// What an install did.
pub struct Installation {
    /// The name that the tables now have.
    pub name: String,
    /// The index file.
    pub path: PathBuf,
    /// Whether tables of that name were installed before.
    pub replaced_earlier: bool,
    /// What was loaded and what was skipped.
    pub report: LoadReport,
}

/// What an installed index holds.
pub struct IndexSummary {
    /// The name of the directory or archive that it was made from.
    pub source: String,
    /// The number of CPU models.
    pub models: usize,
    /// The numbers of events and metrics, over all models.
    pub totals: EntryTotals,
}

impl TableStore {
    /// The user's store; `None` if the user has no data directory.
    pub fn new(sources: &Sources) -> Option<Self> {
        let directory = sources.data_home.as_ref()?.join(SUBDIRECTORY);
        Some(Self { directory })
    }

    /// The stores that packages install into, in order of precedence.
    pub fn system(sources: &Sources) -> Vec<Self> {
        let mut stores: Vec<Self> = Vec::new();

        for data_dir in std::env::split_paths(&sources.data_dirs) {
            // The XDG specification says to ignore a relative path.
            let directory = data_dir.join(SUBDIRECTORY);
            let is_repeat = Some(&data_dir) == sources.data_home.as_ref()
                || stores.iter().any(|store| store.directory == directory);
            if data_dir.is_absolute() && !is_repeat && directory.is_dir() {
                stores.push(Self { directory });
            }
        }
        stores
    }

    /// The user's store and then the system's.
    pub(super) fn all(sources: &Sources) -> impl Iterator<Item = Self> {
        Self::new(sources).into_iter().chain(Self::system(sources))
    }

    /// The directory, which need not exist yet.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn index_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}{EXTENSION}"))
    }

    /// The names of the installed tables in order of precedence, which is the latest first.
    pub fn names(&self) -> Result<Vec<String>> {
        self.read_names()
            .map_err(|error| file_error(&self.directory, error))
    }

    fn read_names(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };

        let mut found = Vec::new();
        for entry in entries {
            let entry = entry?;
            let file_name = entry.file_name().into_string().unwrap_or_default();
            if let Some(name) = file_name.strip_suffix(EXTENSION)
                && is_valid_name(name)
            {
                let modified = entry.metadata().and_then(|file| file.modified()).ok();
                found.push((Reverse(modified), name.to_owned()));
            }
        }

        found.sort();
        Ok(found.into_iter().map(|(_, name)| name).collect())
    }

    /// The installed tables for a CPU, highest first.
    pub(super) fn layers(&self, cpuid: &str) -> Result<Vec<TableLayer>> {
        let names = match self.read_names() {
            Ok(names) => names,
            Err(error) => match error.kind() {
                // A service or a container often has a `HOME` that is not its own, or `/dev/null`.
                ErrorKind::PermissionDenied | ErrorKind::NotADirectory => Vec::new(),
                _ => return Err(file_error(&self.directory, error)),
            },
        };

        let mut layers = Vec::new();
        for name in names {
            let origin = LayerOrigin::Installed(name.clone());
            layers.push(self.read(&name, |file| TableLayer::open(origin, file, cpuid))?);
        }
        Ok(layers)
    }

    /// Checks a whole index, and says what it holds.
    pub fn summary(&self, name: &str) -> Result<IndexSummary> {
        self.read(name, |file| {
            let index = IndexReader::open(file)?;
            index.verify()?;
            let contents = index.contents()?;

            // A model is listed once for each of its map file rows.
            let model_offsets: BTreeSet<u32> = (contents.tables.iter())
                .filter(|table| matches!(table.scope, TableScope::Model { .. }))
                .map(|table| table.block.range.offset)
                .collect();

            Ok(IndexSummary {
                source: contents.source.to_owned(),
                models: model_offsets.len(),
                totals: contents.totals,
            })
        })
    }

    /// Opens an index that may be trusted, and adds its path and the fix to any error of `read`.
    fn read<T>(&self, name: &str, read: impl FnOnce(IndexStorage) -> Result<T>) -> Result<T> {
        check_trusted(&self.directory, fs::metadata(&self.directory))?;

        // Without O_NONBLOCK, open(2) of a FIFO of that name would hang every run.
        let path = self.index_path(name);
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(&path)
            .map_err(|error| file_error(&path, error))?;
        check_trusted(&path, file.metadata())?;

        read(IndexStorage::File(file)).map_err(|error| {
            let fix = format!("install these tables again, or run: evstat tables remove {name}");
            error.context(path.display()).hint(fix)
        })
    }

    /// Indexes a directory or an archive. The default `name` is that of its layout.
    pub fn install(&self, source: &Path, name: Option<&str>) -> Result<Installation> {
        if let Some(name) = name {
            check_name(name)?;
        }

        let loaded = build_index(&TableFiles::open(source)?, &mut |_| true)?;
        let name = name.unwrap_or(loaded.layout.name());
        self.save(name, loaded, source)
    }

    /// Fetches and indexes one CPU's tables from the copy of `pmu-events` at `url`.
    ///
    /// The default `name` is that of the model, so the tables of several CPUs can share a home.
    pub fn download(&self, url: &str, cpuid: &str, name: Option<&str>) -> Result<Installation> {
        if let Some(name) = name {
            check_name(name)?;
        }
        let cpuid = cpuid.trim();
        let Some(model) = BuiltInModel::of(cpuid) else {
            return Err(Diagnostic::new(format!(
                "there is no table to download for the CPU '{cpuid}'"
            ))
            .hint("a newer Linux source archive may have one: evstat tables install PATH"));
        };
        self.check_may_create()?;

        let files = download::fetch(url, model, cpuid)?;
        let loaded = build_index_for(&files, cpuid)?;
        let default_name = format!("linux-{}", model.name().replace('/', "-"));
        self.save(name.unwrap_or(&default_name), loaded, files.root())
    }

    /// The CPU ids of `cpuids` that need a download each, because their tables differ.
    pub fn distinct_models(mut cpuids: Vec<String>) -> Vec<String> {
        let table = |cpuid: &String| BuiltInModel::of(cpuid.trim()).map(|model| model.table);
        cpuids.sort_by_key(table);
        cpuids.dedup_by_key(|cpuid| table(cpuid));

        // One unknown core type does not keep the others from their tables.
        if cpuids.len() > 1 && table(&cpuids[0]).is_none() {
            cpuids.remove(0);
        }
        cpuids
    }

    fn save(&self, name: &str, loaded: LoadedIndex, source: &Path) -> Result<Installation> {
        if loaded.report.loaded == EntryTotals::default() {
            let cause = format!("{}: no event or metric could be loaded", source.display());
            let problems = loaded.report.problems.iter().take(MAX_PROBLEM_HINTS);
            return Err(Diagnostic::new(cause).hint_each(problems.map(ToString::to_string)));
        }

        let name = name.to_lowercase();
        let path = self.index_path(&name);
        let replaced_earlier = path.exists();
        self.create_directory()?;
        replace_file(&self.directory, &path, &loaded.index)
            .map_err(|error| file_error(&path, error))?;

        Ok(Installation {
            name,
            path,
            replaced_earlier,
            report: loaded.report,
        })
    }

    /// Root must not leave directories of its own in a user's home, nor follow that user's links.
    fn check_may_create(&self) -> Result<()> {
        let Some(nearest) = self.directory.ancestors().find(|path| path.exists()) else {
            return Ok(());
        };
        let metadata = fs::metadata(nearest).map_err(|error| file_error(nearest, error))?;
        check_owner(nearest, &metadata)
    }

    fn create_directory(&self) -> Result<()> {
        self.check_may_create()?;

        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(&self.directory)
            .map_err(|error| file_error(&self.directory, error))?;
        check_trusted(&self.directory, fs::metadata(&self.directory))
    }

    /// Removes the tables of that name, or all of them. Returns the names that were removed.
    pub fn remove(&self, name: Option<&str>) -> Result<Vec<String>> {
        let mut names = self.names()?;

        if let Some(name) = name {
            if !names.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                return Err(
                    Diagnostic::new(format!("no tables are installed as '{name}'"))
                        .suggest(name, &names)
                        .hint("evstat tables list shows the names"),
                );
            }
            names.retain(|other| other.eq_ignore_ascii_case(name));
        }

        if self.directory.exists() {
            lock_and_clean(&self.directory).map_err(|error| file_error(&self.directory, error))?;
        }
        for name in &names {
            let path = self.index_path(name);
            fs::remove_file(&path).map_err(|error| file_error(&path, error))?;
        }
        Ok(names)
    }
}

fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);

    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_allowed)
}

fn check_name(name: &str) -> Result<()> {
    if is_valid_name(name) {
        return Ok(());
    }

    let rule = format!(
        "use up to {MAX_NAME_LENGTH} letters, digits, '.', '-' and '_', starting with a letter or \
         digit"
    );
    Err(Diagnostic::new(format!("'{name}' cannot name tables")).hint(rule))
}

fn file_error(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("{}: {error}", path.display()))
}

/// Fails unless the file belongs to root or the effective user, and is not writable by everyone.
fn check_trusted(path: &Path, metadata: io::Result<Metadata>) -> Result<()> {
    let metadata = metadata.map_err(|error| file_error(path, error))?;
    check_owner(path, &metadata)?;

    if metadata.mode() & libc::S_IWOTH != 0 {
        let cause = format!("{}: any user can change these tables", path.display());
        return Err(Diagnostic::new(cause).hint("take that right away with chmod o-w"));
    }
    Ok(())
}

fn check_owner(path: &Path, metadata: &Metadata) -> Result<()> {
    let owner = metadata.uid();
    let user = rustix::process::geteuid().as_raw();
    if owner == 0 || owner == user {
        return Ok(());
    }

    let cause = format!(
        "{}: belongs to user {owner}, and evstat runs as user {user}",
        path.display()
    );
    Err(Diagnostic::new(cause)
        .hint("installed tables must belong to root or to the user who runs evstat")
        .hint("use sudo -H, or set XDG_DATA_HOME to a directory of that user's own"))
}
