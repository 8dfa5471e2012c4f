//! Streams a tar archive and keeps its table files in memory.
//!
//! No member is written to disk, so the archive's paths and links cannot reach the file system.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::{FileContent, read_limited};
use crate::tables::limits::{MAX_FILES, MAX_TOTAL_SIZE, MIB, too_large, too_many_files};
use crate::tables::load::paths::{is_table_file, normalize};

/// The size of all members. The kernel's source is under half of this.
const MAX_UNPACKED_SIZE: u64 = 4096 * MIB;
/// The xz decoder's memory. `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY: u64 = 160 * MIB;
/// The headers and padding between two members.
const MAX_HEADER_SIZE: u64 = MIB;
const MAX_PATH_LENGTH: usize = 1024;

/// Reads the archive at `path`. Its members' paths are put below `path`, so messages name both.
pub fn read(path: &Path) -> io::Result<BTreeMap<PathBuf, FileContent>> {
    let bytes_allowed = Cell::new(MAX_HEADER_SIZE);
    let mut archive = tar::Archive::new(LimitedReader {
        inner: decompress(File::open(path)?)?,
        bytes_allowed: &bytes_allowed,
    });
    let mut files = BTreeMap::new();
    let mut unpacked_size = 0u64;
    let mut kept_size = 0;

    for member in archive.entries()? {
        let mut member = match member {
            Ok(member) => member,
            Err(error) if unpacked_size == 0 => return Err(first_header_error(error)),
            Err(error) => return Err(read_error(error)),
        };

        unpacked_size = unpacked_size
            .saturating_add(member.size())
            .saturating_add(size_of::<tar::Header>() as u64);
        if unpacked_size > MAX_UNPACKED_SIZE {
            return Err(too_large("unpacked, the archive is", MAX_UNPACKED_SIZE));
        }

        bytes_allowed.set(member.size());
        let name = normalize(&member.path()?);
        if is_table_file(&name) {
            kept_size += member.size();
            let content = read_member(&mut member, path, &name)
                .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
            if let Some(content) = content {
                files.insert(path.join(name), content);
            }
        }
        if kept_size > MAX_TOTAL_SIZE {
            return Err(too_large("the tables are", MAX_TOTAL_SIZE));
        }
        if files.len() > MAX_FILES {
            return Err(too_many_files());
        }

        io::copy(&mut member, &mut io::sink()).map_err(read_error)?;
        bytes_allowed.set(MAX_HEADER_SIZE);
    }

    // After the last member come the rest of tar's end mark, and a compressed stream's checksum.
    let trailer_size = io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(read_error)?;
    if trailer_size == 0 && unpacked_size > 0 {
        return Err(io::Error::other("the archive is cut short"));
    }
    Ok(files)
}

fn decompress(file: File) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(1 << 16, file);
    let xz_memory_kib = (MAX_XZ_MEMORY / 1024) as u32;

    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new_mem_limit(
            file,
            true,
            xz_memory_kib,
        )),
        _ => Box::new(file),
    })
}

fn first_header_error(error: io::Error) -> io::Error {
    // The tar crate quotes the bytes that it took for a header, which does not help.
    if error.kind() == io::ErrorKind::Other {
        return io::Error::other("is neither a directory nor a tar archive (plain, gz or xz)");
    }
    read_error(error)
}

fn read_error(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => error,
        io::ErrorKind::OutOfMemory => {
            too_large("the memory that unpacking needs is", MAX_XZ_MEMORY)
        }
        _ => io::Error::other(format!("the archive is damaged or cut short: {error}")),
    }
}

/// The content of the member `name`; `None` if it is a directory.
fn read_member(
    member: &mut tar::Entry<impl Read>,
    archive: &Path,
    name: &Path,
) -> io::Result<Option<FileContent>> {
    let target = member.link_name()?.unwrap_or_default().into_owned();
    if name.as_os_str().len().max(target.as_os_str().len()) > MAX_PATH_LENGTH {
        return Err(io::Error::other(format!(
            "the path is longer than the limit of {MAX_PATH_LENGTH} bytes"
        )));
    }

    let link_to = |target: &Path| FileContent::Link(archive.join(normalize(target)));
    let content = match member.header().entry_type() {
        tar::EntryType::Directory => return Ok(None),
        tar::EntryType::Symlink => link_to(&name.with_file_name(target)),
        tar::EntryType::Link => link_to(&target),
        _ => {
            let size = member.size();
            let bytes = read_limited(member).map_err(read_error)?;
            if (bytes.len() as u64) < size {
                return Err(io::Error::other("the archive is cut short"));
            }
            FileContent::InMemory(bytes)
        }
    };
    Ok(Some(content))
}

/// A reader that fails past a number of bytes, which its owner renews for each header and member.
///
/// Without it, the tar crate reads a long-name header of any size into memory.
struct LimitedReader<'a, R> {
    inner: R,
    bytes_allowed: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;

        let Some(left) = self.bytes_allowed.get().checked_sub(count as u64) else {
            return Err(too_large("a header is", MAX_HEADER_SIZE));
        };
        self.bytes_allowed.set(left);
        Ok(count)
    }
}
