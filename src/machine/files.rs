//! Reading the small files and large directories of sysfs, procfs and tracefs with few system calls.

use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::path::Path;
use std::str::FromStr;

use rustix::fs::{FileType, Mode, OFlags, RawDir};

use crate::cpus::CpuSet;
use crate::diag::{Diagnostic, Result};
use crate::text::StringList;

const MAX_FILE_SIZE: u64 = 16 << 20;

/// Reads a file's text, trimmed. Kernel files report a false size, so none is asked for.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(256);
    File::open(path)?
        .take(MAX_FILE_SIZE)
        .read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Reads a sysfs attribute, trimmed. One `read` gives it whole, unless it is longer than a page.
pub(super) fn read_attribute(path: &Path) -> io::Result<String> {
    let mut page = [0; 4096];
    let length = File::open(path)?.read(&mut page)?;

    if length >= page.len() - 1 {
        return read_text(path);
    }

    // `events_hybrid_sysfs_show` reports the length of every core type's text, and so pads with NULs.
    let text = page[..length]
        .split(|&byte| byte == 0)
        .next()
        .unwrap_or_default();
    Ok(String::from_utf8_lossy(text).trim().to_owned())
}

/// Reads a file that holds one number. `None` if it is missing or holds anything else.
pub(super) fn read_number<T: FromStr>(path: &Path) -> Option<T> {
    read_attribute(path).ok()?.parse().ok()
}

/// Reads a file that holds a list of CPUs, such as `0-3,8`.
pub(super) fn read_cpu_list(path: &Path) -> Result<CpuSet> {
    let list = read_attribute(path).map_err(|error| unreadable(path, &error))?;
    list.parse::<CpuSet>()
        .map_err(|error| error.context(path.display()))
}

/// The error for a file that could not be read.
pub(super) fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {error}", path.display()))
}

/// The names in a directory, unsorted.
pub(super) fn dir_entries(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    visit_directory(directory, |name, _| names.push(name.to_owned()))?;
    Ok(names)
}

/// The names of a directory's subdirectories, sorted.
pub(super) fn subdirectories(directory: &Path) -> io::Result<Vec<String>> {
    let unsorted = unsorted_subdirectories(directory)?;
    let mut names: Vec<String> = unsorted.iter().map(str::to_owned).collect();
    names.sort_unstable();
    Ok(names)
}

/// The same names in no order, and without an allocation for each.
pub(super) fn unsorted_subdirectories(directory: &Path) -> io::Result<StringList> {
    let mut names = StringList::default();
    visit_directory(directory, |name, kind| {
        if kind.is_dir() {
            names.push(&[name]);
        }
    })?;
    Ok(names)
}

/// Passes the name and the type of each entry of a directory to `visit`.
///
/// There may be ten thousand threads or tracepoints, and `std::fs::read_dir` allocates three times
/// for each.
pub(super) fn visit_directory(
    path: &Path,
    mut visit: impl FnMut(&str, FileType),
) -> io::Result<()> {
    let directory = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut reader = RawDir::new(directory, &mut buffer);

    while let Some(entry) = reader.next().transpose()? {
        let name = entry.file_name();
        if name != c"." && name != c".." {
            visit(&name.to_string_lossy(), entry.file_type());
        }
    }
    Ok(())
}
