//! Streams a tar archive and keeps its table files in memory. No member ever reaches the disk, so
//! its paths and links can lead nowhere.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use super::MIB;
use super::tree::{self, Content, LARGEST_TOTAL, MAX_FILES};

/// The kernel's source is under half of this.
const LARGEST_UNPACKED: u64 = 4096 * MIB;
/// `xz -9` needs 65 MiB.
const XZ_MEMORY: u64 = 160 * MIB;
/// Headers and padding between two members.
const LARGEST_GAP: u64 = MIB;
const MAX_PATH_LENGTH: usize = 1024;

/// The members' paths are put below `path`, so that messages name both.
pub fn read(path: &Path) -> io::Result<BTreeMap<PathBuf, Content>> {
    let allowance = Cell::new(LARGEST_GAP);
    let mut archive = tar::Archive::new(Rationed {
        inner: decompress(File::open(path)?)?,
        allowance: &allowance,
    });
    let mut files = BTreeMap::new();
    let (mut unpacked, mut kept) = (0u64, 0);
    for member in archive.entries()? {
        let mut member = member.map_err(|error| unreadable(error, unpacked > 0))?;
        unpacked = unpacked
            .saturating_add(member.size())
            .saturating_add(size_of::<tar::Header>() as u64);
        if unpacked > LARGEST_UNPACKED {
            return Err(tree::too_large(
                "unpacked, the archive is",
                LARGEST_UNPACKED,
            ));
        }
        allowance.set(member.size());
        let name = confine(&member.path()?);
        if tree::is_table_file(&name) {
            kept += member.size();
            let content = content(&mut member, path, &name);
            let content = content
                .map_err(|error| io::Error::other(format!("{}: {error}", name.display())))?;
            files.extend(content.map(|content| (path.join(name), content)));
        }
        if kept > LARGEST_TOTAL {
            return Err(tree::too_large("the tables are", LARGEST_TOTAL));
        }
        if files.len() > MAX_FILES {
            return Err(tree::too_many_files());
        }
        io::copy(&mut member, &mut io::sink()).map_err(|error| unreadable(error, true))?;
        allowance.set(LARGEST_GAP);
    }
    // After the last member come the rest of tar's end mark, and a compressed stream's checksum.
    let end = io::copy(&mut archive.into_inner(), &mut io::sink())
        .map_err(|error| unreadable(error, true))?;
    if end == 0 && unpacked > 0 {
        return Err(io::Error::other("the archive is cut short"));
    }
    Ok(files)
}

fn decompress(file: File) -> io::Result<Box<dyn Read>> {
    let mut file = BufReader::with_capacity(1 << 16, file);
    Ok(match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new_mem_limit(
            file,
            true,
            (XZ_MEMORY / 1024) as u32,
        )),
        _ => Box::new(file),
    })
}

fn unreadable(error: io::Error, began_well: bool) -> io::Error {
    match error.kind() {
        io::ErrorKind::FileTooLarge => error,
        io::ErrorKind::OutOfMemory => {
            tree::too_large("the memory that unpacking needs is", XZ_MEMORY)
        }
        // The tar crate quotes the bytes that it took for a header, which helps nobody.
        io::ErrorKind::Other if !began_well => {
            io::Error::other("is neither a folder nor a tar archive (plain, gz or xz)")
        }
        _ => io::Error::other(format!("the archive is damaged or cut short: {error}")),
    }
}

fn content(
    member: &mut tar::Entry<impl Read>,
    archive: &Path,
    name: &Path,
) -> io::Result<Option<Content>> {
    let target = member.link_name()?.unwrap_or_default().into_owned();
    if name.as_os_str().len().max(target.as_os_str().len()) > MAX_PATH_LENGTH {
        return Err(io::Error::other(format!(
            "the path is longer than the limit of {MAX_PATH_LENGTH} bytes"
        )));
    }
    let link = |target: &Path| Some(Content::Link(archive.join(confine(target))));
    Ok(match member.header().entry_type() {
        tar::EntryType::Symlink => link(&name.with_file_name(target)),
        tar::EntryType::Link => link(&target),
        tar::EntryType::Directory => None,
        _ => {
            let size = member.size();
            let bytes = tree::read_limited(member).map_err(|error| unreadable(error, true))?;
            if (bytes.len() as u64) < size {
                return Err(io::Error::other("the archive is cut short"));
            }
            Some(Content::InMemory(bytes))
        }
    })
}

/// `path` without `.`, `..` and a leading `/`.
pub fn confine(path: &Path) -> PathBuf {
    let mut confined = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => confined.push(name),
            Component::ParentDir => drop(confined.pop()),
            _ => {}
        }
    }
    confined
}

/// Stops the tar crate from reading a long-name header of any size into memory.
struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| tree::too_large("a header is", LARGEST_GAP))?);
        Ok(count)
    }
}
