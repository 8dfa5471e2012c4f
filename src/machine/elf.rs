//! Finds where a function starts in an ELF program or library, so that a uprobe can be set there.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile, FileHeader, Sym};
use object::{
    Endianness, Object, ObjectSegment, ObjectSymbol, ReadCache, ReadRef, SymbolKind, elf,
};

use super::unreadable;
use crate::diag::{Diagnostic, Result};

/// The suffixes with which GCC and LLVM name a whole copy of a function, as in `f.constprop.0`.
const CLONE_SUFFIXES: [&str; 5] = ["constprop", "isra", "specialized", "argelim", "llvm"];
/// GCC's suffix for the rest of a function whose beginning it inlines (`-fpartial-inlining`).
const PART_SUFFIX: &str = "part";

/// A function in a file. Offsets count from the start of the file, as `uprobe_events` wants them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// The program or library.
    pub path: PathBuf,
    /// Where the function starts.
    pub offset: u64,
    /// Where the compiler's specialised copies start. A call of one is a call of the function.
    pub clone_offsets: Vec<u64>,
    /// Whether the compiler has inlined its beginning into callers, whose calls pass no probe.
    pub is_partly_inlined: bool,
    /// Whether the file has the same word size as this program.
    pub has_our_word_size: bool,
}

impl Function {
    /// Looks up `symbol` as `nm` prints it: with or without `@VERSION` or `@@VERSION`.
    pub fn find(path: &Path, symbol: &str) -> Result<Self> {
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

        let found = if let Ok(file) = ElfFile::<elf::FileHeader64<Endianness>, _>::parse(&data) {
            find_in(&file, path, symbol)
        } else if let Ok(file) = ElfFile::<elf::FileHeader32<Endianness>, _>::parse(&data) {
            find_in(&file, path, symbol)
        } else {
            return Err(not_elf());
        };
        found.map_err(|error| error.context(path.display()))
    }

    /// The offsets of the function and of its clones.
    pub fn offsets(&self) -> impl Iterator<Item = u64> {
        [self.offset].into_iter().chain(self.clone_offsets.clone())
    }
}

/// A function that a file defines.
struct FunctionSymbol<'a> {
    name: &'a str,
    version: Option<&'a [u8]>,
    /// A library keeps superseded versions of a function under the same name.
    is_superseded: bool,
    /// `STT_GNU_IFUNC`: the code at the address only chooses an implementation.
    is_resolver: bool,
    address: u64,
}

impl FunctionSymbol<'_> {
    fn is_called(&self, wanted: &str) -> bool {
        if self.name == wanted {
            return !self.is_superseded;
        }

        let version = wanted
            .strip_prefix(self.name)
            .and_then(|rest| rest.strip_prefix("@@").or(rest.strip_prefix('@')));
        version.is_some_and(|version| self.version == Some(version.as_bytes()))
    }

    /// The words after `original` in its name, without their numbers: `isra` for `f.isra.0`.
    fn suffixes(&self, original: &str) -> Vec<&str> {
        let Some(rest) = self.name.strip_prefix(original) else {
            return Vec::new();
        };
        let words = rest.strip_prefix('.').unwrap_or_default().split('.');
        words
            .filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()))
            .collect()
    }

    fn is_clone_of(&self, original: &str) -> bool {
        let suffixes = self.suffixes(original);
        !suffixes.is_empty() && suffixes.iter().all(|word| CLONE_SUFFIXES.contains(word))
    }
}

fn find_in<'a, H: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, H, R>,
    path: &Path,
    name: &str,
) -> Result<Function> {
    let functions = function_symbols(file);

    let mut addresses = Vec::new();
    for function in functions.iter().filter(|function| function.is_called(name)) {
        if function.is_resolver {
            return Err(Diagnostic::new(format!(
                "`{name}` only chooses an implementation when the program loads"
            ))
            .hint("name the implementation that runs on this CPU instead"));
        }
        if addresses.is_empty() {
            addresses.push(function.address);
        } else if addresses[0] != function.address {
            return Err(Diagnostic::new(format!(
                "several functions are called `{name}`"
            )));
        }
    }
    for function in &functions {
        if function.is_clone_of(name) && !addresses.contains(&function.address) {
            addresses.push(function.address);
        }
    }

    let offsets = addresses
        .into_iter()
        .map(|address| file_offset(file, address))
        .collect::<Option<Vec<u64>>>()
        .ok_or_else(|| Diagnostic::new(format!("`{name}` has no code in this file")))?;
    let Some((&offset, clone_offsets)) = offsets.split_first() else {
        return Err(Diagnostic::new(format!("no function is called `{name}`"))
            .suggest(name, functions.iter().map(|function| function.name))
            .hint("name the file that defines it, and spell it as `nm` does"));
    };

    let is_part = |function: &FunctionSymbol| function.suffixes(name).contains(&PART_SUFFIX);
    Ok(Function {
        path: path.to_owned(),
        offset,
        clone_offsets: clone_offsets.to_vec(),
        is_partly_inlined: functions.iter().any(is_part),
        has_our_word_size: file.is_64() == cfg!(target_pointer_width = "64"),
    })
}

/// The functions in the dynamic symbol table, then those in the full one.
fn function_symbols<'a, H: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, H, R>,
) -> Vec<FunctionSymbol<'a>> {
    let endian = file.endian();
    let versions = file.elf_section_table().versions(endian, file.data());
    let versions = versions.ok().flatten();
    let dynamic = file
        .dynamic_symbols()
        .map(|symbol| (symbol, versions.as_ref()));
    let others = file.symbols().map(|symbol| (symbol, None));

    let mut functions = Vec::new();
    for (symbol, versions) in dynamic.chain(others) {
        if symbol.is_undefined() || symbol.kind() != SymbolKind::Text {
            continue;
        }
        let Ok(name) = symbol.name() else { continue };

        let mut function = FunctionSymbol {
            name,
            version: None,
            is_superseded: false,
            is_resolver: symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC,
            address: symbol.address(),
        };
        if let Some(versions) = versions {
            let index = versions.version_index(endian, symbol.index());
            let version = versions.version(index.index()).ok().flatten();
            function.version = version.map(|version| version.name());
            function.is_superseded = index.is_hidden();
        }
        functions.push(function);
    }
    functions
}

fn file_offset<'a, H: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, H, R>,
    address: u64,
) -> Option<u64> {
    file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        let within = address.checked_sub(segment.address())?;
        if within >= size {
            return None;
        }
        start.checked_add(within)
    })
}
