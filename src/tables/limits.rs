//! The size limits on table files and indexes, far above anything that a vendor publishes.
//!
//! `docs/tables.md` lists them.

use std::io;

/// One mebibyte.
pub const MIB: u64 = 1 << 20;

/// The size of one JSON or CSV file.
pub const MAX_FILE_SIZE: u64 = 16 * MIB;
/// The size of all table files of a directory or an archive.
pub const MAX_TOTAL_SIZE: u64 = 256 * MIB;
/// The memory that the definitions of one table take.
pub const MAX_TABLE_SIZE: u64 = 64 * MIB;
/// The size of an index file.
pub const MAX_INDEX_SIZE: u64 = 128 * MIB;
/// The number of files in a directory, or of table files in an archive.
pub const MAX_FILES: usize = 50_000;

/// The error for something over `limit` bytes. `subject` includes its verb: "the file is".
pub fn too_large(subject: &str, limit: u64) -> io::Error {
    let message = format!("{subject} larger than the limit of {} MiB", limit / MIB);
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// The error for more than [`MAX_FILES`] files.
pub fn too_many_files() -> io::Error {
    io::Error::other(format!(
        "holds more than the limit of {MAX_FILES} files; give the directory of the tables alone"
    ))
}
