//! The table files of a folder or an archive, by path. Nothing else is read or kept.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{MIB, Problem, archive};

const LARGEST_FILE: u64 = 16 * MIB;
pub const LARGEST_TOTAL: u64 = 256 * MIB;
pub const MAX_FILES: usize = 50_000;
const DEEPEST_FOLDER: usize = 10;
const MAX_LINKS: usize = 8;

pub enum Content {
    OnDisk,
    InMemory(Vec<u8>),
    /// Another member of the same archive.
    Link(PathBuf),
}

pub struct Tree {
    root: PathBuf,
    files: BTreeMap<PathBuf, Content>,
    bytes_read: Cell<u64>,
}

impl Tree {
    /// Lists a folder, or reads a tar archive to its end.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        let open = || -> io::Result<Self> {
            if !path.metadata()?.is_dir() {
                return Ok(Self::new(path.to_owned(), archive::read(path)?));
            }
            // The folder's own name may be that of the architecture.
            let root = path.canonicalize()?;
            Ok(Self::new(root.clone(), walk(&root)?))
        };
        open().map_err(|error| Problem::new(path, error))
    }

    pub fn new(root: PathBuf, files: BTreeMap<PathBuf, Content>) -> Self {
        Self {
            root,
            files,
            bytes_read: Cell::new(0),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The JSON files in and below `folder`.
    pub fn json_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let later = self
            .files
            .range(folder.to_owned()..)
            .map(|(path, _)| path.as_path());
        later
            .take_while(move |path| path.starts_with(folder))
            .filter(|path| !is_mapfile(path))
    }

    /// The JSON files directly in `folder`.
    pub fn json_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.json_below(folder)
            .filter(move |path| path.parent() == Some(folder))
    }

    pub fn read(&self, path: &Path) -> io::Result<Cow<'_, [u8]>> {
        let bytes = self.follow(path, MAX_LINKS)?;
        self.bytes_read
            .set(self.bytes_read.get() + bytes.len() as u64);
        Ok(bytes)
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.get()
    }

    /// Fails once more was read than any real set of tables holds.
    pub fn check_total(&self) -> Result<(), Problem> {
        if self.bytes_read.get() > LARGEST_TOTAL {
            return Err(Problem::new(
                &self.root,
                too_large("the tables are", LARGEST_TOTAL),
            ));
        }
        Ok(())
    }

    fn follow(&self, path: &Path, links_left: usize) -> io::Result<Cow<'_, [u8]>> {
        match self.files.get(path) {
            Some(Content::OnDisk) => read_file(path).map(Cow::Owned),
            Some(Content::InMemory(bytes)) => Ok(Cow::Borrowed(bytes)),
            Some(Content::Link(target)) if links_left > 0 => self.follow(target, links_left - 1),
            _ => Err(io::Error::other("is a link to no file in the archive")),
        }
    }
}

fn walk(root: &Path) -> io::Result<BTreeMap<PathBuf, Content>> {
    let in_kernel_source = root.join("tools/perf/pmu-events");
    let start = if in_kernel_source.is_dir() {
        &in_kernel_source
    } else {
        root
    };
    let entries = walkdir::WalkDir::new(start)
        .follow_links(true)
        .max_depth(DEEPEST_FOLDER)
        .into_iter();
    let mut files = BTreeMap::new();
    for (seen, entry) in entries
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()))
        .enumerate()
    {
        if seen == MAX_FILES {
            return Err(too_many_files());
        }
        let path = match entry {
            Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
            Err(error) if error.depth() == 0 => return Err(error.into()),
            // A broken link is reported if it is ever read.
            Err(error) => error.path().map(Path::to_owned),
        };
        files.extend(
            path.filter(|path| is_table_file(path))
                .map(|path| (path, Content::OnDisk)),
        );
    }
    Ok(files)
}

/// Editors' lock files and the `._*` that macOS adds to archives look like tables but are none.
fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn is_mapfile(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("mapfile.csv"))
}

pub fn is_table_file(path: &Path) -> bool {
    let is_json = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    !is_hidden(path) && (is_json || is_mapfile(path))
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_limited(File::open(path)?)
}

pub fn read_limited(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
        return Err(too_large("the file is", LARGEST_FILE));
    }
    bytes.shrink_to_fit();
    Ok(bytes)
}

pub fn too_large(subject: &str, limit: u64) -> io::Error {
    io::Error::new(
        io::ErrorKind::FileTooLarge,
        format!("{subject} larger than the limit of {} MiB", limit / MIB),
    )
}

pub fn too_many_files() -> io::Error {
    io::Error::other(format!(
        "holds more than the limit of {MAX_FILES} files; give the folder of the tables alone"
    ))
}
