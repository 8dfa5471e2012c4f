//! Opens an ELF file, and turns its addresses into offsets.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSegment, ReadCache};

use super::target::{ProbeSite, ProbeTarget};
use crate::diag::{Diagnostic, Result};
use crate::machine::files::unreadable;

/// An ELF file of either word size, whose parts are read when they are asked for.
pub(super) type Elf<'a> = object::File<'a, &'a ReadCache<File>>;

/// Opens the ELF file at `path`, and returns what `read` takes from it.
pub(super) fn read_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> T) -> Result<T> {
    let not_elf = || {
        let path = path.display();
        Diagnostic::new(format!("{path} is not an ELF program or library"))
    };

    // Opening a FIFO would block.
    let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
    if !metadata.is_file() {
        return Err(not_elf());
    }

    let data = ReadCache::new(File::open(path).map_err(|error| unreadable(path, &error))?);
    let elf = Elf::parse(&data).map_err(|_| not_elf())?;
    Ok(read(&elf))
}

/// Which part of a file is loaded at which address.
pub(super) struct LoadMap {
    pub path: PathBuf,
    segments: Vec<LoadSegment>,
    is_64_bit: bool,
}

struct LoadSegment {
    address: u64,
    offset: u64,
    size: u64,
}

impl LoadMap {
    pub fn new(path: &Path, elf: &Elf) -> Self {
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            LoadSegment {
                address: segment.address(),
                offset,
                size,
            }
        });

        Self {
            path: path.to_owned(),
            segments: segments.collect(),
            is_64_bit: elf.is_64(),
        }
    }

    /// `None` if no byte of the file is loaded at `address`.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let within = address.checked_sub(segment.address)?;
            if within >= segment.size {
                return None;
            }
            segment.offset.checked_add(within)
        })
    }

    /// The target that has these `sites` of this file.
    pub fn target(&self, sites: Vec<ProbeSite>) -> ProbeTarget {
        ProbeTarget {
            path: self.path.clone(),
            sites,
            is_partly_inlined: false,
            has_our_word_size: self.is_64_bit == cfg!(target_pointer_width = "64"),
        }
    }
}
