//! Replaces an index file in one step, and leaves nothing behind if evstat is killed meanwhile.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, linkat};

/// The start of a temporary file's name.
const TEMPORARY_PREFIX: &str = ".tmp";
const FILE_MODE: u32 = 0o644;

/// Makes `content` the content of `path`, which is in `directory`.
pub fn replace_file(directory: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let _lock = lock_and_clean(directory)?;
    let temporary = directory.join(TEMPORARY_PREFIX);

    // Some file systems, such as NFS, lack O_TMPFILE. There the next install or removal cleans up.
    let written = write_unnamed_then_link(directory, &temporary, content).or_else(|_| {
        let mut options = File::options();
        options.write(true).create_new(true).mode(FILE_MODE);
        write_durably(&options.open(&temporary)?, content)
    });

    let result = written.and_then(|()| fs::rename(&temporary, path));
    if result.is_err() {
        // The first error is the one to report.
        _ = fs::remove_file(&temporary);
    }
    result
}

/// Waits for other installs to end, and removes the temporary files of any that were killed.
///
/// The lock lasts until the returned file is dropped.
pub fn lock_and_clean(directory: &Path) -> io::Result<File> {
    let lock = File::open(directory)?;

    // NFS cannot lock a directory, which is no reason to refuse an install.
    _ = lock.lock();

    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_string_lossy().starts_with(TEMPORARY_PREFIX) && entry.file_type()?.is_file() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(lock)
}

/// Writes a file that has no name until it is complete: see `O_TMPFILE` in open(2).
fn write_unnamed_then_link(directory: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let file = File::options()
        .write(true)
        .custom_flags(libc::O_TMPFILE)
        .mode(FILE_MODE)
        .open(directory)?;
    write_durably(&file, content)?;

    let by_descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    linkat(CWD, by_descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?;
    Ok(())
}

fn write_durably(mut file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all(content)?;

    // The kernel's own timestamp is too coarse to order two quick installs.
    file.set_modified(SystemTime::now())?;
    file.sync_all()
}
