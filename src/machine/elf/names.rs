//! The names by which people know a function whose symbol is mangled.

use cpp_demangle::DemangleOptions;

/// The language of a symbol's mangling.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mangling {
    /// C, Go and assembly: the symbol is the name.
    None,
    Rust,
    Cpp,
}

/// A function's name, from its most exact form to its plainest.
#[derive(Clone, Debug)]
pub(super) struct FunctionName {
    pub mangling: Mangling,
    /// As `nm -C` prints it, but without a return type or Rust's hash: `ns::Stack<int>::push(int)`.
    pub signature: String,
    /// Without parameters: `ns::Stack<int>::push`.
    pub path: String,
    /// Without generic arguments and traits too: `ns::Stack::push`.
    pub plain: String,
}

impl FunctionName {
    pub fn of_symbol(symbol: &str) -> Self {
        let (mangling, signature, path) = demangle(symbol)
            .unwrap_or_else(|| (Mangling::None, symbol.to_owned(), symbol.to_owned()));
        let plain = match mangling {
            Mangling::None => path.clone(),
            _ => without_arguments(&path),
        };

        Self {
            mangling,
            signature,
            path,
            plain,
        }
    }

    /// Its forms, the most exact first. C++'s `const` after the parameters may be left out.
    pub fn forms(&self) -> [&str; 4] {
        let unqualified = self.signature.trim_end_matches(" const");
        [&self.signature, unqualified, &self.path, &self.plain]
    }

    /// Whether `typed` is its signature after a return type, as `nm -C` prints that of a template.
    fn follows_return_type(&self, typed: &str) -> bool {
        let return_type = typed.strip_suffix(&self.signature);
        self.path.ends_with('>') && return_type.is_some_and(|text| text.ends_with(' '))
    }

    /// The name without any scope: `push`.
    pub fn last_part(&self) -> &str {
        self.plain.rsplit("::").next().unwrap_or(&self.plain)
    }

    /// Whether it is one of Rust's closures, whose names need not differ.
    pub fn is_closure(&self) -> bool {
        self.path.contains("{closure")
    }
}

/// `name`, and then what is left of it without each of its scopes: `a::b::c`, `b::c`, `c`.
pub(super) fn without_scopes(name: &str) -> impl Iterator<Item = &str> {
    let inner = name.match_indices("::").map(|(at, _)| &name[at + 2..]);
    std::iter::once(name).chain(inner)
}

/// The `items` whose name `typed` fits best: whole before without scopes, and exact before plain.
pub(super) fn best_matches<'a, T>(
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

/// Whether `symbol` starts as those of C++ and Rust do.
pub(super) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z") || symbol.starts_with("_R")
}

/// Whether two names differ in nothing but spaces.
fn is_same_name(a: &str, b: &str) -> bool {
    let is_significant = |byte: &u8| *byte != b' ';
    a.bytes()
        .filter(is_significant)
        .eq(b.bytes().filter(is_significant))
}

/// The language, the signature and the path.
fn demangle(symbol: &str) -> Option<(Mangling, String, String)> {
    if !is_mangled(symbol) {
        return None;
    }

    // Rust's older mangling is a subset of C++'s, so Rust is asked first.
    if let Ok(name) = rustc_demangle::try_demangle(symbol) {
        let path = format!("{name:#}");
        return Some((Mangling::Rust, path.clone(), path));
    }

    let name = cpp_demangle::Symbol::new(symbol).ok()?;
    let options = DemangleOptions::new().no_return_type();
    let signature = name.demangle_with_options(&options).ok()?;
    let path = name.demangle_with_options(&options.no_params()).ok()?;
    Some((Mangling::Cpp, signature, path))
}

/// Removes what stands in `<…>`, and ABI tags. A method goes by its type: Rust's `<T as Trait>::f`
/// and `module::<impl Trait for T>::f` become `T::f`.
fn without_arguments(path: &str) -> String {
    let mut plain = String::new();
    let mut rest = path;

    while let Some(start) = rest.find(['<', '[']) {
        plain += &rest[..start];
        rest = &rest[start..];
        if plain.ends_with("operator") {
            break;
        }
        let Some((inside, after)) = split_brackets(rest) else {
            break;
        };

        let implemented = inside.strip_prefix("impl ");
        let own_type = match implemented {
            Some(header) => header
                .split_once(" for ")
                .map(|(_, own)| own)
                .or(implemented),
            None if plain.is_empty() => inside.split(" as ").next(),
            None => None,
        };
        match own_type {
            // Rust's slices and arrays have no other name.
            _ if rest.starts_with('[') && !inside.starts_with("abi:") => {
                plain += &rest[..rest.len() - after.len()];
            }
            Some(own_type) => plain = without_arguments(own_type),
            None => plain.truncate(plain.trim_end_matches(':').len()),
        }
        rest = after;
    }
    plain + rest
}

/// What stands between the bracket that opens `text` and its partner, and what follows.
fn split_brackets(text: &str) -> Option<(&str, &str)> {
    const MAX_DEPTH: usize = 256;

    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' | b'[' if depth == MAX_DEPTH => return None,
            b'<' | b'[' => depth += 1,
            b'>' if text[..at].ends_with('-') => {}
            b'>' | b']' if depth == 1 => return Some((&text[1..at], &text[at + 1..])),
            b'>' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_name_has_the_type_and_no_arguments() {
        for (path, plain) in [
            ("ns::Stack<std::pair<int, int> >::push", "ns::Stack::push"),
            ("name[abi:cxx11]", "name"),
            ("Vec<int>::operator<<", "Vec::operator<<"),
            ("Vec::operator[]", "Vec::operator[]"),
            (
                "<app::Token<T> as core::fmt::Debug>::fmt",
                "app::Token::fmt",
            ),
            ("<app::Token>::new", "app::Token::new"),
            (
                "app::m::<impl core::Add<u8> for app::N>::add",
                "app::N::add",
            ),
            ("core::slice::<impl [T]>::sort", "[T]::sort"),
            ("app::run::<fn() -> u8>", "app::run"),
        ] {
            assert_eq!(without_arguments(path), plain);
        }
    }
}
