//! Finds where a function starts in a program or library file.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile, FileHeader};
use object::{Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache, ReadRef, elf};

use super::unreadable;
use crate::diag::{Diagnostic, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub path: PathBuf,
    /// From the start of the file.
    pub offset: u64,
}

impl Function {
    pub fn find(path: &Path, symbol: &str) -> Result<Self> {
        let not_elf = || {
            Diagnostic::new(format!(
                "{} is not an ELF program or library",
                path.display()
            ))
        };
        if !path
            .metadata()
            .map_err(|error| unreadable(path, &error))?
            .is_file()
        {
            return Err(not_elf());
        }
        let data = ReadCache::new(File::open(path).map_err(|error| unreadable(path, &error))?);
        let offset = match ElfFile::<elf::FileHeader64<Endianness>, _>::parse(&data) {
            Ok(file) => offset_in(&file, symbol),
            Err(_) => offset_in(
                &ElfFile::<elf::FileHeader32<Endianness>, _>::parse(&data)
                    .map_err(|_| not_elf())?,
                symbol,
            ),
        };
        Ok(Self {
            path: path.to_owned(),
            offset: offset.map_err(|error| error.context(path.display()))?,
        })
    }
}

fn offset_in<'a, H: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, H, R>,
    name: &str,
) -> Result<u64> {
    use object::read::elf::Sym;

    let endian = file.endian();
    let versions = file
        .elf_section_table()
        .versions(endian, file.data())
        .ok()
        .flatten();
    // A library keeps superseded versions of a function under the same name, marked hidden.
    let is_current = |index| {
        versions
            .as_ref()
            .is_none_or(|table| !table.version_index(endian, index).is_hidden())
    };
    let defined = || {
        let exported = file
            .dynamic_symbols()
            .filter(|symbol| is_current(symbol.index()));
        exported
            .chain(file.symbols())
            .filter(|s| !s.is_undefined() && s.kind() == object::SymbolKind::Text)
    };
    let matches = Vec::from_iter(defined().filter(|symbol| symbol.name() == Ok(name)));
    let Some(found) = matches.first() else {
        let error = Diagnostic::new(format!("no function is called `{name}`"));
        let error = error.suggest(name, defined().filter_map(|symbol| symbol.name().ok()));
        return Err(error.hint("name the file that defines it, and spell it as `nm` does"));
    };
    if matches
        .iter()
        .any(|other| other.address() != found.address())
    {
        return Err(Diagnostic::new(format!(
            "several functions are called `{name}`"
        )));
    }
    if found.elf_symbol().st_type() == elf::STT_GNU_IFUNC {
        return Err(Diagnostic::new(format!(
            "`{name}` only chooses an implementation when the program loads"
        ))
        .hint("name the implementation that runs on this CPU instead"));
    }
    let within = |segment: object::read::elf::ElfSegment<'a, '_, H, R>| {
        let (start, size) = segment.file_range();
        start.checked_add(
            found
                .address()
                .checked_sub(segment.address())
                .filter(|&inside| inside < size)?,
        )
    };
    file.segments()
        .find_map(within)
        .ok_or_else(|| Diagnostic::new(format!("`{name}` has no code in this file")))
}
