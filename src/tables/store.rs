//! Installed tables: one index file for each name, under the user's data folder.
//!
//! evstat often runs as root, so an index is read only if root or the effective user controls it.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::compile::format::{Scope, Totals};
use super::compile::tree::Tree;
use super::compile::{Compiled, Report, compile};
use super::index::{Index, Storage};
use super::layer::{Layer, Origin};
use super::{Sources, check_formula};
use crate::diag::{Diagnostic, Result};

const EXTENSION: &str = "index";
const MAX_NAME_LENGTH: usize = 64;

pub struct Store {
    folder: PathBuf,
}

pub struct Installation {
    pub name: String,
    pub path: PathBuf,
    pub replaced_earlier: bool,
    pub report: Report,
}

/// What an installed index holds.
pub struct Contents {
    pub source: String,
    pub models: usize,
    pub totals: Totals,
}

impl Store {
    pub fn new(sources: &Sources) -> Option<Self> {
        Some(Self {
            folder: sources.data_home.as_ref()?.join("evstat/tables"),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.{EXTENSION}"))
    }

    /// The latest first, which is their precedence.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut found = Vec::new();
        for entry in entries {
            let entry = entry?;
            let file_name = entry.file_name().into_string().unwrap_or_default();
            if let Some((name, EXTENSION)) = file_name
                .rsplit_once('.')
                .filter(|(name, _)| is_valid_name(name))
            {
                found.push((
                    Reverse(entry.metadata().and_then(|file| file.modified()).ok()),
                    name.to_owned(),
                ));
            }
        }
        found.sort();
        Ok(found.into_iter().map(|(_, name)| name).collect())
    }

    /// The installed tables for a CPU, highest first.
    pub(super) fn layers(&self, cpuid: &str) -> Result<Vec<Layer>> {
        let names = match self.names() {
            // A service or container often has a `HOME` that is not its own, or none.
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory
                ) =>
            {
                Vec::new()
            }
            names => names.map_err(|error| failure(&self.folder, error))?,
        };
        let layer = |name: &String| {
            self.read(name, |file| {
                Layer::open(Origin::Installed(name.clone()), file, cpuid)
            })
        };
        names.iter().map(layer).collect()
    }

    /// Checks the whole index.
    pub fn contents(&self, name: &str) -> Result<Contents> {
        self.read(name, |file| {
            let index = Index::open(file)?;
            index.verify()?;
            let directory = index.directory()?;
            let models = directory
                .tables
                .iter()
                .filter(|listing| matches!(listing.scope, Scope::Model { .. }));
            let mut offsets: Vec<_> = models.map(|listing| listing.block.extent.offset).collect();
            offsets.dedup();
            Ok(Contents {
                source: directory.source.to_owned(),
                models: offsets.len(),
                totals: directory.totals,
            })
        })
    }

    fn read<T>(&self, name: &str, read: impl FnOnce(Storage) -> Result<T>) -> Result<T> {
        let path = self.path(name);
        self.check_folder()?;
        // Without the flag, a FIFO of that name would hang every run.
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(&path);
        let file = file.map_err(|error| failure(&path, error))?;
        check_control(&path, file.metadata())?;
        read(Storage::File(file)).map_err(|error| {
            let fix = format!("install these tables again, or run: evstat tables remove {name}");
            error.context(path.display()).hint(fix)
        })
    }

    fn check_folder(&self) -> Result<()> {
        check_control(&self.folder, fs::metadata(&self.folder))
    }

    /// Indexes a folder or an archive. The name is its layout's unless one is given.
    pub fn install(&self, source: &Path, name: Option<&str>) -> Result<Installation> {
        if let Some(name) = name.filter(|name| !is_valid_name(name)) {
            let rule = format!(
                "use up to {MAX_NAME_LENGTH} letters, digits, '.', '-' and '_', starting with a letter or digit"
            );
            return Err(Diagnostic::new(format!("'{name}' cannot name tables")).hint(rule));
        }
        let Compiled {
            index,
            layout,
            report,
        } = compile(&Tree::open(source)?, &mut |_| true, check_formula)?;
        if report.loaded == Totals::default() {
            let error = Diagnostic::new(format!(
                "{}: no event or metric could be loaded",
                source.display()
            ));
            return Err(report
                .problems
                .iter()
                .take(5)
                .fold(error, |error, problem| error.hint(problem.to_string())));
        }
        let name = name.unwrap_or(layout).to_lowercase();
        let path = self.path(&name);
        let replaced_earlier = path.exists();
        self.create_folder()?;
        self.write(&path, &index)
            .map_err(|error| failure(&path, error))?;
        Ok(Installation {
            name,
            path,
            replaced_earlier,
            report,
        })
    }

    fn create_folder(&self) -> Result<()> {
        // Root must not leave folders of its own in a user's home, nor follow that user's links.
        if let Some(nearest) = self.folder.ancestors().find(|folder| folder.exists()) {
            check_owner(
                nearest,
                &fs::metadata(nearest).map_err(|error| failure(nearest, error))?,
            )?;
        }
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(&self.folder);
        created.map_err(|error| failure(&self.folder, error))?;
        self.check_folder()
    }

    fn write(&self, path: &Path, index: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(&self.folder)?;
        file.write_all(index)?;
        // The kernel's own stamp is too coarse to order two quick installs.
        file.as_file().set_modified(std::time::SystemTime::now())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    /// Removes the tables of that name, or all. Returns their names.
    pub fn remove(&self, name: Option<&str>) -> Result<Vec<String>> {
        let installed = self.names().map_err(|error| failure(&self.folder, error))?;
        let is_chosen =
            |candidate: &&String| name.is_none_or(|name| name.eq_ignore_ascii_case(candidate));
        let chosen: Vec<String> = installed.iter().filter(is_chosen).cloned().collect();
        if let Some(name) = name.filter(|_| chosen.is_empty()) {
            let error = Diagnostic::new(format!("no tables are installed as '{name}'"))
                .suggest(name, &installed);
            return Err(error.hint("evstat tables list shows the names"));
        }
        for path in chosen.iter().map(|name| self.path(name)) {
            fs::remove_file(&path).map_err(|error| failure(&path, error))?;
        }
        Ok(chosen)
    }
}

fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

fn failure(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::new(format!("{}: {error}", path.display()))
}

fn check_control(path: &Path, metadata: io::Result<Metadata>) -> Result<()> {
    let metadata = metadata.map_err(|error| failure(path, error))?;
    check_owner(path, &metadata)?;
    if metadata.mode() & 0o002 != 0 {
        let error = Diagnostic::new(format!(
            "{}: any user can change these tables",
            path.display()
        ));
        return Err(error.hint("take that right away with chmod o-w"));
    }
    Ok(())
}

fn check_owner(path: &Path, metadata: &Metadata) -> Result<()> {
    let (owner, user) = (metadata.uid(), rustix::process::geteuid().as_raw());
    if owner == 0 || owner == user {
        return Ok(());
    }
    let cause = format!(
        "{}: belongs to user {owner}, and evstat runs as user {user}",
        path.display()
    );
    Err(Diagnostic::new(cause)
        .hint("installed tables must belong to root or to the user who runs evstat")
        .hint("use sudo -H, or set XDG_DATA_HOME to a folder of that user's own"))
}
