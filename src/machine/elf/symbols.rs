//! Reads the function symbols of a file, and gathers those that belong to one function.

use std::collections::HashMap;
use std::path::PathBuf;

use object::read::elf::{ElfFile, FileHeader, Sym};
use object::{Architecture, Object, ObjectSymbol, ReadRef, SymbolKind, elf};

use super::file::{Elf, read_elf};
use super::names::{FunctionName, Mangling, is_mangled};
use crate::spec::parse_number;

/// Where distributions put the symbols that they strip from a file.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

/// The words that GCC and LLVM append to a symbol, as in `f.constprop.0`, with what they mean.
const SUFFIXES: [(&str, SymbolRole); 10] = [
    ("llvm", SymbolRole::Original),
    ("lto_priv", SymbolRole::Original),
    ("__uniq", SymbolRole::Original),
    ("localalias", SymbolRole::Original),
    ("constprop", SymbolRole::Copy),
    ("isra", SymbolRole::Copy),
    ("specialized", SymbolRole::Copy),
    ("argelim", SymbolRole::Copy),
    ("part", SymbolRole::Rest),
    ("cold", SymbolRole::Cold),
];

/// What a symbol is to its function. Of several suffixes, the one that comes last here holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SymbolRole {
    /// The function itself, perhaps renamed for link-time optimisation.
    Original,
    /// A specialised copy. A call of it is a call of the function.
    Copy,
    /// The rest of a function whose beginning GCC inlines (`-fpartial-inlining`).
    Rest,
    /// Its unlikely branches.
    Cold,
}

/// A symbol of a function that the file defines.
pub(super) struct FunctionSymbol {
    /// Without its version.
    pub name: String,
    pub version: Option<String>,
    pub address: u64,
    /// How many bytes after `address` the first instruction is that every call runs.
    entry_offset: u64,
    /// A library keeps superseded versions of a function under the same name.
    pub is_superseded: bool,
    /// `STT_GNU_IFUNC`: the code at the address only chooses an implementation.
    pub is_resolver: bool,
    is_local: bool,
}

/// The function symbols of a file.
pub(super) struct SymbolList {
    /// Those of the dynamic symbol table, then those of the full one.
    symbols: Vec<FunctionSymbol>,
    /// By address, the offsets of the symbols' entry points that are not 0.
    entry_offsets: HashMap<u64, u64>,
    /// There is no full symbol table, so only exported functions have names.
    pub is_stripped: bool,
}

/// A function of the source.
pub(super) struct SourceFunction {
    /// Its symbol without any suffix.
    pub symbol: String,
    pub name: FunctionName,
    /// Where it and its copies start; empty if only the rest of it is left.
    pub addresses: Vec<u64>,
    /// One version of it, if the library has versions.
    pub version: Option<String>,
    pub is_superseded: bool,
    pub is_resolver: bool,
    pub is_local: bool,
    /// The compiler has inlined its beginning.
    pub is_split: bool,
}

impl SymbolList {
    /// The symbols of `elf`. If it is stripped, its separate debug file may have the others.
    pub fn read(elf: &Elf) -> Self {
        let mut symbols = function_symbols(elf);
        let mut is_stripped = elf.symbol_table().is_none();

        if is_stripped
            && let Some(path) = debug_file(elf)
            && let Ok(more) = read_elf(&path, function_symbols)
        {
            is_stripped = more.is_empty();
            symbols.extend(more);
        }

        let entry_offsets = symbols
            .iter()
            .filter(|symbol| symbol.entry_offset != 0)
            .map(|symbol| (symbol.address, symbol.entry_offset))
            .collect();
        Self {
            symbols,
            entry_offsets,
            is_stripped,
        }
    }

    /// The symbol that `typed` spells as `nm` does, with or without its version, or by its address.
    ///
    /// Only the address of a symbol is safe: a breakpoint inside an instruction would corrupt it.
    pub fn find(&self, typed: &str) -> Option<&FunctionSymbol> {
        self.symbols
            .iter()
            .find(|symbol| match typed.split_once('@') {
                Some((name, version)) => {
                    symbol.name == name
                        && symbol.version.as_deref() == Some(version.trim_start_matches('@'))
                }
                None if typed.starts_with("0x") => parse_number(typed) == Some(symbol.address),
                None => symbol.name == typed && !symbol.is_superseded,
            })
    }

    /// Where to probe the function that starts at `address`, so that every call is counted.
    pub fn entry_point(&self, address: u64) -> u64 {
        let offset = self.entry_offsets.get(&address).copied();
        address.saturating_add(offset.unwrap_or(0))
    }

    /// The functions that the symbols belong to.
    pub fn functions(&self) -> Vec<SourceFunction> {
        let mut by_role: Vec<_> = self
            .symbols
            .iter()
            .map(|symbol| (split_suffixes(&symbol.name), symbol))
            .collect();
        by_role.sort_by_key(|((_, role), _)| *role);

        let mut functions: Vec<SourceFunction> = Vec::new();
        let mut indexes_by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for ((base, role), symbol) in by_role {
            if role == SymbolRole::Cold {
                continue;
            }

            // The instances of a generic Rust function differ only in their hash.
            let name = FunctionName::of_symbol(base);
            let may_be_instance = name.mangling == Mangling::Rust && !name.is_closure();
            let key = if may_be_instance { &name.path } else { base };
            let namesakes = indexes_by_key.entry(key.to_owned()).or_default();

            let is_owner = |index: &usize| match role {
                _ if may_be_instance => true,
                SymbolRole::Original => functions[*index].addresses.contains(&symbol.address),
                _ => !functions[*index].is_superseded,
            };
            let mut owners: Vec<usize> = namesakes.iter().copied().filter(is_owner).collect();

            // Of several static functions of one name, nothing tells which a copy belongs to.
            if owners.is_empty() || (owners.len() > 1 && role == SymbolRole::Copy) {
                owners = vec![functions.len()];
                namesakes.push(functions.len());
                functions.push(SourceFunction::new(base, name, symbol));
            }
            for owner in owners {
                functions[owner].add(role, symbol);
            }
        }
        functions
    }
}

impl SourceFunction {
    fn new(base: &str, name: FunctionName, symbol: &FunctionSymbol) -> Self {
        Self {
            symbol: base.to_owned(),
            name,
            addresses: Vec::new(),
            version: symbol.version.clone(),
            is_superseded: symbol.is_superseded,
            is_resolver: symbol.is_resolver,
            is_local: symbol.is_local,
            is_split: false,
        }
    }

    fn add(&mut self, role: SymbolRole, symbol: &FunctionSymbol) {
        if role == SymbolRole::Rest {
            self.is_split = true;
        } else if !self.addresses.contains(&symbol.address) {
            self.addresses.push(symbol.address);
        }

        // One address may serve both an old version and the current one.
        if symbol.version.is_some() && !symbol.is_superseded {
            self.is_superseded = false;
        }
    }
}

/// A symbol without the compiler's suffixes, and what they make of it.
fn split_suffixes(symbol: &str) -> (&str, SymbolRole) {
    let mut found = (symbol, SymbolRole::Original);
    let mut rest = symbol;

    while let Some((before, word)) = rest.rsplit_once('.') {
        if let Some((_, role)) = SUFFIXES.iter().find(|(suffix, _)| *suffix == word) {
            found = (before, found.1.max(*role));
        } else if word.is_empty() || !word.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        } else if is_mangled(symbol) {
            // In C and Go, a number alone is part of the name.
            found.0 = before;
        }
        rest = before;
    }
    found
}

/// The distance from a function's symbol to its local entry point, which only 64-bit POWER has.
///
/// There a call from the same file skips the instructions that set up the table of contents, so a
/// probe at the symbol would miss it. The ELFv2 ABI keeps the distance in the top three bits of
/// `st_other`; see `PPC64_LOCAL_ENTRY_OFFSET` in the kernel's arch/powerpc/kernel/module_64.c.
fn entry_offset(architecture: Architecture, st_other: elf::SymbolOther) -> u64 {
    match (architecture, st_other.ppc64_local()) {
        (Architecture::PowerPc64, log2 @ 2..=6) => 1 << log2,
        _ => 0,
    }
}

fn debug_file(elf: &Elf) -> Option<PathBuf> {
    let (first, rest) = elf.build_id().ok()??.split_first()?;
    let name: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_FILES}/{first:02x}/{name}.debug").into())
}

fn function_symbols(elf: &Elf) -> Vec<FunctionSymbol> {
    match elf {
        Elf::Elf32(file) => function_symbols_of(file),
        Elf::Elf64(file) => function_symbols_of(file),
        _ => Vec::new(),
    }
}

fn function_symbols_of<'a, H: FileHeader, R: ReadRef<'a>>(
    file: &ElfFile<'a, H, R>,
) -> Vec<FunctionSymbol> {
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

        // The full table spells a version out: `f@V1`, or `f@@V2` for the current one.
        let (name, mut version, mut is_superseded) = match name.split_once('@') {
            Some((name, rest)) => (
                name,
                Some(rest.trim_start_matches('@')),
                !rest.starts_with('@'),
            ),
            None => (name, None, false),
        };
        if let Some(versions) = versions {
            let index = versions.version_index(endian, symbol.index());
            let known = versions.version(index.index()).ok().flatten();
            version = known.and_then(|version| str::from_utf8(version.name()).ok());
            is_superseded = index.is_hidden();
        }

        functions.push(FunctionSymbol {
            name: name.to_owned(),
            version: version.map(str::to_owned),
            address: symbol.address(),
            entry_offset: entry_offset(file.architecture(), symbol.elf_symbol().st_other()),
            is_superseded,
            is_resolver: symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC,
            is_local: symbol.is_local(),
        });
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_power_has_local_entry_points() {
        for (architecture, st_other, offset) in [
            (Architecture::PowerPc64, 0x60, 8),
            (Architecture::PowerPc64, 0x62, 8),
            (Architecture::PowerPc64, 0x20, 0),
            (Architecture::PowerPc64, 0x00, 0),
            // `STO_AARCH64_VARIANT_PCS`
            (Architecture::Aarch64, 0x80, 0),
        ] {
            assert_eq!(
                entry_offset(architecture, elf::SymbolOther(st_other)),
                offset
            );
        }
    }
}
