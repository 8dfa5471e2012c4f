//! Opens output files, and refuses a path that would cost the user a file.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};

use super::destination::Output;
use crate::diag::{Diagnostic, Result};

/// What becomes of a file that exists already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// Its content is replaced.
    Replace,
    /// Its content is added to.
    Append,
    /// It is kept as `FILE.old`, as perf keeps an earlier `perf.data`.
    Recording,
}

/// Knows the files that a command uses, and opens its outputs.
#[derive(Default)]
pub struct OutputGuard {
    in_use: Vec<PathBuf>,
    has_no_command: bool,
}

impl OutputGuard {
    /// Keeps outputs away from a file that is read.
    pub fn protect(&mut self, path: &Path) {
        self.in_use.push(path.to_owned());
    }

    /// Takes note of the command to be run.
    pub fn protect_command(&mut self, argv: &[OsString]) {
        self.has_no_command = argv.is_empty();
    }

    /// Opens `path`, which was given to `option`. No later output may be the same file.
    pub fn open(&mut self, option: &str, path: &Path, mode: WriteMode) -> Result<Output> {
        self.check(option, path)?;
        self.protect(path);

        if mode == WriteMode::Recording {
            keep_as_old(path)?;
        }
        let opened = File::options()
            .write(true)
            .create(true)
            .append(mode == WriteMode::Append)
            .truncate(mode != WriteMode::Append)
            .open(path);
        Output::file(opened, path.display().to_string())
    }

    fn check(&self, option: &str, path: &Path) -> Result<()> {
        let name = path.display();

        // In `evstat -o ./app`, the program has become the name of the output.
        if self.has_no_command && is_program(path) {
            let hint =
                format!("{option} takes the name of a file to write: {option} FILE -- {name}");
            return Err(
                Diagnostic::usage(format!("{option} would overwrite the program {name}"))
                    .hint(hint),
            );
        }
        if self.in_use.iter().any(|other| is_same_file(path, other)) {
            return Err(Diagnostic::usage(format!(
                "{option} names {name}, which is also in use and would be lost"
            )));
        }
        Ok(())
    }
}

fn keep_as_old(path: &Path) -> Result<()> {
    let has_content = path
        .symlink_metadata()
        .is_ok_and(|file| file.is_file() && file.len() > 0);
    if !has_content {
        return Ok(());
    }

    let mut old = path.as_os_str().to_owned();
    old.push(".old");
    std::fs::rename(path, &old)
        .map_err(|error| Diagnostic::failed_write(&old.to_string_lossy(), &error))
}

/// Files that do not exist yet can only be compared by their paths.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let full = |path: &Path| path.canonicalize().or_else(|_| absolute(path)).ok();

    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) if a.is_file() => (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => full(a) == full(b),
    }
}

fn is_program(path: &Path) -> bool {
    // Reading a pipe would take what is in it, or wait.
    if !path.is_file() {
        return false;
    }

    let mut start = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && (start.starts_with(b"\x7fELF") || start.starts_with(b"#!"))
}
