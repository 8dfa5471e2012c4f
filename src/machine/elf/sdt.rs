//! Statically defined tracing: the probes that a program's authors put in with `<sys/sdt.h>`.
//!
//! Each site is a `nop` with an ELF note, which SystemTap's page "UserSpaceProbeImplementation"
//! describes. A probe may have several sites.

use std::collections::BTreeMap;
use std::path::Path;

use object::read::elf::{ElfFile, FileHeader, SectionHeader};
use object::{Endian, Object, ObjectSection, ReadRef};

use super::file::{Elf, LoadMap, read_elf};
use super::target::{ProbeSite, ProbeTarget};
use crate::diag::{Diagnostic, Result};
use crate::text::Glob;

const NOTE_SECTION: &str = ".note.stapsdt";
const BASE_SECTION: &str = ".stapsdt.base";

/// The static probes of a program or library.
pub struct StaticProbes {
    map: LoadMap,
    /// By `PROVIDER:NAME`.
    sites: BTreeMap<String, Vec<ProbeSite>>,
}

/// One note, with the addresses that the linker wrote.
struct SdtNote {
    /// `PROVIDER:NAME`
    name: String,
    address: u64,
    base: u64,
    /// 0 if there is none.
    semaphore: u64,
}

impl StaticProbes {
    /// Reads the notes of the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        read_elf(path, |elf| {
            let map = LoadMap::new(path, elf);
            let base = elf
                .section_by_name(BASE_SECTION)
                .map(|section| section.address());

            let mut sites: BTreeMap<String, Vec<ProbeSite>> = BTreeMap::new();
            for note in notes(elf).unwrap_or_default() {
                if let Some(site) = note.site(&map, base) {
                    let known = sites.entry(note.name).or_default();
                    if !known.contains(&site) {
                        known.push(site);
                    }
                }
            }
            Self { map, sites }
        })
    }

    /// The probes whose `PROVIDER:NAME` the glob `pattern` matches, sorted.
    ///
    /// Manuals write a probe's `__` as `-`, as DTrace does, so that is taken too.
    pub fn matching(&self, pattern: &str) -> Vec<(&str, ProbeTarget)> {
        let glob = Glob::new(pattern);
        let is_match = |name: &str| glob.matches(name) || glob.matches(&name.replace("__", "-"));

        let matches = self.sites.iter().filter(|(name, _)| is_match(name));
        matches
            .map(|(name, sites)| (name.as_str(), self.map.target(sites.clone())))
            .collect()
    }

    /// The error for a `pattern` that matches none.
    pub fn no_match(&self, pattern: &str) -> Diagnostic {
        let path = self.map.path.display();
        if self.sites.is_empty() {
            return Diagnostic::new("the file has no static probes").hint(format!(
                "`evstat list uprobe:{path}` shows its functions, whose calls can be counted"
            ));
        }

        Diagnostic::new(format!("no static probe matches `{pattern}`"))
            .suggest(pattern, self.sites.keys())
            .hint(format!("`evstat list sdt:{path}` shows its probes"))
    }
}

impl SdtNote {
    /// The description of a note: three addresses, and then the provider, the name and the
    /// arguments, each ended by a NUL.
    fn parse(description: &[u8], is_64_bit: bool, is_big_endian: bool) -> Option<Self> {
        let word_size = if is_64_bit { 8 } else { 4 };
        let (words, texts) = description.split_at_checked(3 * word_size)?;

        let mut addresses = words.chunks(word_size).map(|word| {
            let add_byte = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
            if is_big_endian {
                word.iter().fold(0, add_byte)
            } else {
                word.iter().rev().fold(0, add_byte)
            }
        });
        let mut texts = texts.split(|&byte| byte == 0).map(String::from_utf8_lossy);

        Some(Self {
            name: format!("{}:{}", texts.next()?, texts.next()?),
            address: addresses.next()?,
            base: addresses.next()?,
            semaphore: addresses.next()?,
        })
    }

    /// `None` if the linker has dropped the code. `base` is where the base section is now: a tool
    /// that moves a file's addresses leaves the notes as they were.
    fn site(&self, map: &LoadMap, base: Option<u64>) -> Option<ProbeSite> {
        let shift = match base {
            Some(base) if self.base != 0 => base.wrapping_sub(self.base),
            _ => 0,
        };
        let offset_of = |address: u64| map.offset_of(address.wrapping_add(shift));
        if self.address == 0 {
            return None;
        }

        // Without its semaphore the probe would count 0, so a site whose semaphore is lost is none.
        let semaphore = match self.semaphore {
            0 => None,
            address => Some(offset_of(address)?),
        };
        Some(ProbeSite {
            offset: offset_of(self.address)?,
            semaphore,
        })
    }
}

fn notes(elf: &Elf) -> Option<Vec<SdtNote>> {
    match elf {
        Elf::Elf32(file) => notes_of(file),
        Elf::Elf64(file) => notes_of(file),
        _ => None,
    }
}

fn notes_of<'a, H: FileHeader, R: ReadRef<'a>>(file: &ElfFile<'a, H, R>) -> Option<Vec<SdtNote>> {
    let endian = file.endian();
    let header = file.section_by_name(NOTE_SECTION)?.elf_section_header();
    let mut all = header.notes(endian, file.data()).ok()??;

    let mut notes = Vec::new();
    while let Ok(Some(note)) = all.next() {
        if note.name() == b"stapsdt" {
            notes.extend(SdtNote::parse(
                note.desc(),
                file.is_64(),
                endian.is_big_endian(),
            ));
        }
    }
    Some(notes)
}
