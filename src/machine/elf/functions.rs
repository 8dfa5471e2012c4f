//! Finds the functions of one file by what people type for them.
//!
//! A name never counts the calls of another function: one that fits several is an error, with a
//! name for each that fits it alone.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use super::file::{LoadMap, read_elf};
use super::inlining::InlinedFunctions;
use super::names::{FunctionName, Mangling, is_same_name, without_scopes};
use super::symbols::{FunctionSymbol, SourceFunction, SymbolList};
use super::target::{ProbeSite, ProbeTarget};
use crate::diag::{Diagnostic, Result};
use crate::spec::{parse_number, quote_symbol};
use crate::text::{Glob, some_of};

const MAX_CANDIDATES: usize = 20;
const NO_INLINING: &str = "mark it __attribute__((noinline)) or #[inline(never)], and build again";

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
        let current = || {
            self.functions
                .iter()
                .filter(|function| !function.is_superseded)
        };

        let by_symbol: Vec<_> = current()
            .filter(|function| function.symbol == typed)
            .collect();
        if !by_symbol.is_empty() {
            return Some(self.only_one(typed, &by_symbol));
        }
        if let Some(symbol) = self
            .symbols
            .symbols
            .iter()
            .find(|symbol| is_spelled(symbol, typed))
        {
            return Some(self.target_of_symbol(typed, symbol));
        }

        let by_name = best_matches(current(), |function| &function.name, typed);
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
        let is_mangled_pattern = pattern.starts_with("_Z") || pattern.starts_with("_R");

        let mut found = Vec::new();
        for function in self
            .functions
            .iter()
            .filter(|function| !function.is_superseded)
        {
            if is_match(&function.name) || (is_mangled_pattern && glob.matches(&function.symbol)) {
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
                    target: Err(inlined_everywhere(&name.signature)),
                });
            }
        }

        found.sort_by(|a, b| a.name.cmp(&b.name));
        found
    }

    /// The error for a name or a pattern that fits no function.
    pub fn no_match(&self, typed: &str) -> Diagnostic {
        if let Some(name) = best_matches(self.inlined.names.iter(), |name| name, typed).first() {
            return inlined_everywhere(&name.signature);
        }

        let message = if Glob::is_pattern(typed) {
            format!("no function matches `{typed}`")
        } else {
            format!("no function is called `{typed}`")
        };
        let (error, hint) = if self.is_stripped() {
            let cause = "the file is stripped, so only the functions that it exports have names";
            let hint =
                "use a build that is not stripped, or install the package of its debug symbols";
            (
                Diagnostic::new(format!("{message}: {cause}")),
                hint.to_owned(),
            )
        } else {
            let hint = format!("if the compiler has inlined it, {NO_INLINING}");
            (Diagnostic::new(message), hint)
        };

        let names = self
            .functions
            .iter()
            .flat_map(|function| without_scopes(&function.name.plain));
        let path = self.map.path.display();
        error
            .suggest(typed, names)
            .hint(hint)
            .hint(format!("`evstat list uprobe:{path}` shows this file's functions, and not those of its libraries"))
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

        let mut names: Vec<_> = candidates
            .iter()
            .map(|function| self.candidate_line(function))
            .collect();
        names.sort();
        if names.len() > MAX_CANDIDATES {
            let more = names.split_off(MAX_CANDIDATES).len();
            names.push(format!("and {more} more"));
        }
        Err(Diagnostic::new(format!(
            "`{typed}` is ambiguous: several functions are called so"
        ))
        .hint_each(names)
        .hint("name one of these; a glob gives a row for each function that it matches"))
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
                return Err(shared_code(typed, function, &others));
            }
        }
        self.target(typed, functions)
    }

    /// The one target of all `functions`.
    fn target(&self, typed: &str, functions: &[&SourceFunction]) -> Result<ProbeTarget> {
        if functions.iter().any(|function| function.is_resolver) {
            return Err(chooses_an_implementation(typed));
        }

        let mut addresses: Vec<u64> = functions
            .iter()
            .flat_map(|function| function.addresses.clone())
            .collect();
        addresses.sort_unstable();
        addresses.dedup();
        if addresses.is_empty() {
            return Err(inlined_everywhere(typed));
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
            return Err(chooses_an_implementation(typed));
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
            let offset = self.map.offset_of(address)?;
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
            for function in self
                .functions
                .iter()
                .filter(|function| !function.is_superseded)
            {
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

/// Whether `typed` is `symbol` as `nm` prints it, with or without its version, or its address.
///
/// Only the address of a symbol is safe: a breakpoint inside an instruction would corrupt it.
fn is_spelled(symbol: &FunctionSymbol, typed: &str) -> bool {
    match typed.split_once('@') {
        Some((name, version)) => {
            symbol.name == name
                && symbol.version.as_deref() == Some(version.trim_start_matches('@'))
        }
        None if typed.starts_with("0x") => parse_number(typed) == Some(symbol.address),
        None => symbol.name == typed && !symbol.is_superseded,
    }
}

/// The `items` whose name `typed` fits best: whole before without scopes, and exact before plain.
fn best_matches<'a, T>(
    items: impl Iterator<Item = &'a T>,
    name_of: impl Fn(&'a T) -> &'a FunctionName,
    typed: &str,
) -> Vec<&'a T> {
    let rank = |name: &FunctionName| {
        let forms = name.forms();
        let whole = forms.iter().position(|form| is_same_name(form, typed));
        let is_inner = |form: &&str| without_scopes(form).any(|rest| is_same_name(rest, typed));

        match whole {
            // `f()` means `f() const` only if there is no `f()`.
            Some(position) => Some(if typed.contains('(') {
                position.min(1)
            } else {
                0
            }),
            None if name.follows_return_type(typed) => Some(0),
            None => forms.iter().any(is_inner).then_some(2),
        }
    };

    let ranked: Vec<_> = items
        .filter_map(|item| Some((rank(name_of(item))?, item)))
        .collect();
    let best = ranked.iter().map(|(rank, _)| *rank).min();
    let with_best = ranked.into_iter().filter(|(rank, _)| Some(*rank) == best);
    with_best.map(|(_, item)| item).collect()
}

fn inlined_everywhere(name: &str) -> Diagnostic {
    Diagnostic::new(format!(
        "`{name}` is inlined wherever it is called, so there is no place to count it"
    ))
    .hint(NO_INLINING)
}

fn chooses_an_implementation(name: &str) -> Diagnostic {
    Diagnostic::new(format!(
        "`{name}` only chooses an implementation when the program loads"
    ))
    .hint(format!(
        "name the implementation that runs on this CPU; with debug symbols, '__{name}_*' counts each"
    ))
}

fn shared_code(typed: &str, function: &SourceFunction, others: &[&SourceFunction]) -> Diagnostic {
    let names = some_of(others.iter().map(|other| &*other.name.signature));
    Diagnostic::new(format!("`{typed}` was merged with {names}, whose code is the same, so their calls cannot be told apart"))
        .hint(format!("a glob counts them together, in one row: '{}*'", function.symbol))
}
