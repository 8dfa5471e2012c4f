//! Finds the functions of one file by what people type for them.
//!
//! A name never counts the calls of another function: one that fits several is an error, with a
//! name for each that fits it alone.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use super::errors;
use super::file::{LoadMap, read_elf};
use super::inlining::InlinedFunctions;
use super::names::{FunctionName, Mangling, best_matches, is_mangled, without_scopes};
use super::symbols::{FunctionSymbol, SourceFunction, SymbolList};
use super::target::{ProbeSite, ProbeTarget};
use crate::diag::{Diagnostic, Result};
use crate::spec::quote_symbol;
use crate::text::Glob;

/// The functions of a program or library.
pub struct FunctionTable {
    map: LoadMap,
    symbols: SymbolList,
    functions: Vec<SourceFunction>,
    inlined: InlinedFunctions,
    /// The functions that start at each address.
    starting_at: HashMap<u64, Vec<usize>>,
    /// For each form of a name, how many functions have it.
    name_counts: OnceCell<HashMap<String, usize>>,
}

/// A function that a pattern matched.
pub struct NamedFunction {
    /// The plainest name that fits no other function.
    pub name: String,
    /// Its demangled name with parameters.
    pub signature: String,
    /// The other functions that have the same code, and whose calls are counted with its own.
    pub shares_code_with: Vec<String>,
    /// Where to probe it, or why that is impossible.
    pub target: Result<ProbeTarget>,
}

impl FunctionTable {
    /// Reads the symbols of the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let (map, symbols, inlined) = read_elf(path, |elf| {
            (
                LoadMap::new(path, elf),
                SymbolList::read(elf),
                InlinedFunctions::read(elf),
            )
        })?;
        let functions = symbols.functions();

        let mut starting_at: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, function) in functions.iter().enumerate() {
            for &address in &function.addresses {
                starting_at.entry(address).or_default().push(index);
            }
        }

        Ok(Self {
            map,
            symbols,
            functions,
            inlined,
            starting_at,
            name_counts: OnceCell::new(),
        })
    }

    /// Whether only its exported functions have names.
    pub fn is_stripped(&self) -> bool {
        self.symbols.is_stripped
    }

    /// The function that `typed` names: by its symbol, its demangled name or its address.
    /// `None` if there is none.
    pub fn find(&self, typed: &str) -> Option<Result<ProbeTarget>> {
        let by_symbol: Vec<_> = self
            .current()
            .filter(|function| function.symbol == typed)
            .collect();
        if !by_symbol.is_empty() {
            return Some(self.only_one(typed, &by_symbol));
        }
        if let Some(symbol) = self.symbols.find(typed) {
            return Some(self.target_of_symbol(typed, symbol));
        }

        let by_name = best_matches(self.current(), |function| &function.name, typed);
        (!by_name.is_empty()).then(|| self.only_one(typed, &by_name))
    }

    /// The functions that the glob `pattern` matches, with or without their scopes, sorted by name.
    /// Those that are inlined everywhere come with an error.
    pub fn matching(&self, pattern: &str) -> Vec<NamedFunction> {
        let glob = Glob::new(pattern);
        let is_match = |name: &FunctionName| {
            let has_arguments = pattern.contains(['(', '<']);
            let forms = if has_arguments {
                [&name.signature, &name.path]
            } else {
                [&name.plain; 2]
            };
            forms
                .into_iter()
                .flat_map(|form| without_scopes(form))
                .any(|form| glob.matches(form))
        };

        let mut found = Vec::new();
        for function in self.current() {
            if is_match(&function.name) || (is_mangled(pattern) && glob.matches(&function.symbol)) {
                let name = self.unique_name(function);
                let others = self.sharing_code(function);
                found.push(NamedFunction {
                    target: self.target(&name, &[function]),
                    name,
                    signature: function.name.signature.clone(),
                    shares_code_with: others.iter().map(|other| self.unique_name(other)).collect(),
                });
            }
        }

        for name in &self.inlined.names {
            if is_match(name) && !self.name_counts().contains_key(&name.signature) {
                found.push(NamedFunction {
                    name: name.signature.clone(),
                    signature: name.signature.clone(),
                    shares_code_with: Vec::new(),
                    target: Err(errors::inlined_everywhere(&name.signature)),
                });
            }
        }

        found.sort_by(|a, b| a.name.cmp(&b.name));
        found
    }

    /// The error for a name or a pattern that fits no function.
    pub fn no_match(&self, typed: &str) -> Diagnostic {
        if let Some(name) = best_matches(self.inlined.names.iter(), |name| name, typed).first() {
            return errors::inlined_everywhere(&name.signature);
        }

        let functions = self.functions.iter();
        let names = functions.flat_map(|function| without_scopes(&function.name.plain));
        errors::unknown_function(typed, names, &self.map.path, self.is_stripped())
    }

    /// The functions, without the old versions that a library keeps of some.
    fn current(&self) -> impl Iterator<Item = &SourceFunction> {
        let functions = self.functions.iter();
        functions.filter(|function| !function.is_superseded)
    }

    /// The target of `candidates` if they are one function, or the instances of a generic one in Rust.
    fn only_one(&self, typed: &str, candidates: &[&SourceFunction]) -> Result<ProbeTarget> {
        let first = candidates[0];
        let is_instance = |function: &&SourceFunction| {
            let name = &function.name;
            name.mangling == Mangling::Rust
                && name.plain == first.name.plain
                && name.path != name.plain
                && !name.is_closure()
                && !name.path.contains(" as ")
                && !name.path.contains("<impl ")
        };
        let is_alias = |function: &&SourceFunction| function.addresses == first.addresses;
        if candidates.iter().all(is_instance) || candidates.iter().all(is_alias) {
            return self.unshared_target(typed, candidates);
        }

        let lines = candidates
            .iter()
            .map(|function| self.candidate_line(function));
        Err(errors::ambiguous(typed, lines.collect()))
    }

    fn candidate_line(&self, function: &SourceFunction) -> String {
        let name = self.unique_name(function);
        let signature = &function.name.signature;

        if name == *signature {
            quote_symbol(&name)
        } else {
            format!("{}, which is {signature}", quote_symbol(&name))
        }
    }

    /// The one target of all `functions`, unless it would count the calls of another too.
    fn unshared_target(&self, typed: &str, functions: &[&SourceFunction]) -> Result<ProbeTarget> {
        for function in functions {
            let others = self.sharing_code(function);
            if !others.is_empty() {
                return Err(errors::shared_code(typed, function, &others));
            }
        }
        self.target(typed, functions)
    }

    /// The one target of all `functions`.
    fn target(&self, typed: &str, functions: &[&SourceFunction]) -> Result<ProbeTarget> {
        if functions.iter().any(|function| function.is_resolver) {
            return Err(errors::indirect_function(typed));
        }

        let mut addresses: Vec<u64> = functions
            .iter()
            .flat_map(|function| function.addresses.clone())
            .collect();
        addresses.sort_unstable();
        addresses.dedup();
        if addresses.is_empty() {
            return Err(errors::inlined_everywhere(typed));
        }

        let is_inlined =
            |function: &&SourceFunction| function.is_split || self.inlined.contains(function);
        Ok(ProbeTarget {
            is_partly_inlined: functions.iter().any(is_inlined),
            ..self.target_at(typed, &addresses)?
        })
    }

    fn target_of_symbol(&self, typed: &str, symbol: &FunctionSymbol) -> Result<ProbeTarget> {
        if symbol.is_resolver {
            return Err(errors::indirect_function(typed));
        }

        // A version or an address stands for the function that starts there, with its copies.
        let starts_there = |function: &&SourceFunction| {
            function.symbol == symbol.name && function.addresses.first() == Some(&symbol.address)
        };
        match self.functions.iter().find(starts_there) {
            Some(function) if typed.starts_with("0x") => self.target(typed, &[function]),
            Some(function) => self.unshared_target(typed, &[function]),
            None => self.target_at(typed, &[symbol.address]),
        }
    }

    fn target_at(&self, typed: &str, addresses: &[u64]) -> Result<ProbeTarget> {
        let site = |&address| {
            let offset = self.map.offset_of(self.symbols.entry_point(address))?;
            Some(ProbeSite {
                offset,
                semaphore: None,
            })
        };

        match addresses.iter().map(site).collect() {
            Some(sites) => Ok(self.map.target(sites)),
            None => Err(Diagnostic::new(format!(
                "`{typed}` has no code in this file"
            ))),
        }
    }

    /// The other functions that the compiler or the linker has merged with `function`, because
    /// their code is the same. C's symbols cannot tell that from an alias.
    fn sharing_code(&self, function: &SourceFunction) -> Vec<&SourceFunction> {
        let is_merged = |other: &SourceFunction| match [function.name.mangling, other.name.mangling]
        {
            // Rust has no aliases.
            [Mangling::Rust, _] | [_, Mangling::Rust] | [Mangling::Cpp, Mangling::Cpp] => true,
            _ => false,
        };

        let at_its_addresses = function
            .addresses
            .iter()
            .flat_map(|address| &self.starting_at[address]);
        let mut indexes: Vec<usize> = at_its_addresses.copied().collect();
        indexes.sort_unstable();
        indexes.dedup();

        let others = indexes.into_iter().map(|index| &self.functions[index]);
        others
            .filter(|other| is_merged(other))
            .filter(|other| other.name.plain != function.name.plain && !other.is_superseded)
            .collect()
    }

    /// The plainest text for which [`Self::find`] gives `function`.
    fn unique_name(&self, function: &SourceFunction) -> String {
        let name = &function.name;
        let forms = [&name.plain, &name.path, &name.signature, &function.symbol];
        if let Some(form) = forms
            .into_iter()
            .find(|form| self.name_counts().get(*form) == Some(&1))
        {
            return form.clone();
        }

        match (&function.version, function.addresses.first()) {
            (Some(version), _) => format!("{}@{version}", function.symbol),
            (None, Some(address)) => format!("{address:#x}"),
            (None, None) => function.symbol.clone(),
        }
    }

    fn name_counts(&self) -> &HashMap<String, usize> {
        self.name_counts.get_or_init(|| {
            // A C++ constructor has several symbols, which mostly are one function.
            let mut distinct = Vec::new();
            for function in self.current() {
                let forms = function.name.forms().into_iter().chain([&*function.symbol]);
                distinct.extend(forms.map(|form| (form, function.addresses.first())));
            }
            distinct.sort_unstable();
            distinct.dedup();

            let same_forms = distinct.chunk_by(|a, b| a.0 == b.0);
            same_forms
                .map(|same| (same[0].0.to_owned(), same.len()))
                .collect()
        })
    }
}
