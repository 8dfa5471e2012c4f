//! The table files of a directory or an archive, by path. No other file is read or kept.

mod archive;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::paths::{is_hidden, is_mapfile, is_table_file};
use super::report::LoadProblem;
use crate::tables::limits::{MAX_FILE_SIZE, MAX_FILES, too_large, too_many_files};

const MAX_DIRECTORY_DEPTH: usize = 10;
const MAX_LINK_DEPTH: usize = 8;

/// Where the bytes of one table file are.
pub enum FileContent {
    /// At the file's path.
    OnDisk,
    /// Here, because the file is a member of an archive.
    InMemory(Vec<u8>),
    /// In another member of the same archive.
    Link(PathBuf),
}

/// The JSON files and map files of one directory or archive.
pub struct TableFiles {
    root: PathBuf,
    files: BTreeMap<PathBuf, FileContent>,
}

impl TableFiles {
    /// Lists a directory, or reads a tar archive to its end.
    pub fn open(path: &Path) -> Result<Self, LoadProblem> {
        Self::list(path).map_err(|error| LoadProblem::new(path, error))
    }

    fn list(path: &Path) -> io::Result<Self> {
        if !path.metadata()?.is_dir() {
            return Ok(Self::new(path.to_owned(), archive::read(path)?));
        }

        // Even `.` needs its real name, which may be that of the architecture.
        let root = path.canonicalize()?;
        let files = walk(&root)?;
        Ok(Self::new(root, files))
    }

    /// A set of files whose paths all start with `root`.
    pub fn new(root: PathBuf, files: BTreeMap<PathBuf, FileContent>) -> Self {
        Self { root, files }
    }

    /// The directory or archive.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The path of every file, in order.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Whether there is a file at `path`.
    pub fn contains(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    /// The JSON files in `directory` and its subdirectories.
    pub fn json_below<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.files
            .range(directory.to_owned()..)
            .map(|(path, _)| path.as_path())
            .take_while(move |path| path.starts_with(directory))
            .filter(|path| !is_mapfile(path))
    }

    /// The JSON files directly in `directory`.
    pub fn json_in<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.json_below(directory)
            .filter(move |path| path.parent() == Some(directory))
    }

    /// The bytes of a file.
    pub fn read<'a>(&'a self, mut path: &'a Path) -> io::Result<Cow<'a, [u8]>> {
        for _ in 0..=MAX_LINK_DEPTH {
            match self.files.get(path) {
                Some(FileContent::OnDisk) => return read_file(path).map(Cow::Owned),
                Some(FileContent::InMemory(bytes)) => return Ok(Cow::Borrowed(bytes)),
                Some(FileContent::Link(target)) => path = target,
                None => break,
            }
        }
        Err(io::Error::other("is a link to no file in the archive"))
    }
}

fn walk(root: &Path) -> io::Result<BTreeMap<PathBuf, FileContent>> {
    let in_kernel_source = root.join("tools/perf/pmu-events");
    let start = if in_kernel_source.is_dir() {
        &in_kernel_source
    } else {
        root
    };
    let entries = walkdir::WalkDir::new(start)
        .follow_links(true)
        .max_depth(MAX_DIRECTORY_DEPTH)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()));

    let mut files = BTreeMap::new();
    for (seen, entry) in entries.enumerate() {
        if seen == MAX_FILES {
            return Err(too_many_files());
        }

        let path = match entry {
            Ok(entry) if entry.file_type().is_file() => entry.into_path(),
            Ok(_) => continue,
            Err(error) if error.depth() == 0 => return Err(error.into()),
            // A broken link is reported if it is ever read.
            Err(error) => error.path().map(Path::to_owned).unwrap_or_default(),
        };
        if is_table_file(&path) {
            files.insert(path, FileContent::OnDisk);
        }
    }
    Ok(files)
}

/// Reads a table file from disk, up to the limit on its size.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read_limited(File::open(path)?)
}

/// Reads a table file to its end, up to the limit on its size.
pub fn read_limited(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(too_large("the file is", MAX_FILE_SIZE));
    }

    bytes.shrink_to_fit();
    Ok(bytes)
}
