//! The errors for a name that fits no function, several, or one whose calls cannot be counted.

use std::path::Path;

use super::symbols::SourceFunction;
use crate::diag::Diagnostic;
use crate::text::{Glob, some_of};

const MAX_CANDIDATES: usize = 20;
const NO_INLINING: &str = "mark it __attribute__((noinline)) or #[inline(never)], and build again";

/// The error for a name or a pattern that fits none of the `names` in the file at `path`.
pub(super) fn unknown_function<'a>(
    typed: &str,
    names: impl Iterator<Item = &'a str>,
    path: &Path,
    is_stripped: bool,
) -> Diagnostic {
    let mut message = if Glob::is_pattern(typed) {
        format!("no function matches `{typed}`")
    } else {
        format!("no function is called `{typed}`")
    };

    let fix = if is_stripped {
        message += ": the file is stripped, so only the functions that it exports have names";
        "use a build that is not stripped, or install the package of its debug symbols".to_owned()
    } else {
        format!("if the compiler has inlined it, {NO_INLINING}")
    };
    let listing = format!(
        "`evstat list uprobe:{}` shows this file's functions, and not those of its libraries",
        path.display()
    );

    Diagnostic::new(message)
        .suggest(typed, names)
        .hint(fix)
        .hint(listing)
}

/// The error for a name that fits several functions. `candidates` has a line for each.
pub(super) fn ambiguous(typed: &str, mut candidates: Vec<String>) -> Diagnostic {
    candidates.sort();
    if candidates.len() > MAX_CANDIDATES {
        let more = candidates.split_off(MAX_CANDIDATES).len();
        candidates.push(format!("and {more} more"));
    }

    let message = format!("`{typed}` is ambiguous: several functions are called so");
    Diagnostic::new(message)
        .hint_each(candidates)
        .hint("name one of these; a glob gives a row for each function that it matches")
}

/// The error for a function that has no code of its own.
pub(super) fn inlined_everywhere(name: &str) -> Diagnostic {
    let message =
        format!("`{name}` is inlined wherever it is called, so there is no place to count it");
    Diagnostic::new(message).hint(NO_INLINING)
}

/// The error for a symbol of type `STT_GNU_IFUNC`.
pub(super) fn indirect_function(name: &str) -> Diagnostic {
    let message = format!("`{name}` only chooses an implementation when the program loads");
    Diagnostic::new(message).hint(format!(
        "name the implementation that runs on this CPU; with debug symbols, '__{name}_*' counts each"
    ))
}

/// The error for a `function` that starts at the same address as the `others`.
pub(super) fn shared_code(
    typed: &str,
    function: &SourceFunction,
    others: &[&SourceFunction],
) -> Diagnostic {
    let names = some_of(others.iter().map(|other| &*other.name.signature));
    let message = format!(
        "`{typed}` was merged with {names}, whose code is the same, so their calls cannot be told \
         apart"
    );

    let symbol = &function.symbol;
    Diagnostic::new(message).hint(format!(
        "a glob counts them together, in one row: '{symbol}*'"
    ))
}
