//! The regular expressions in `mapfile.csv` and `Compat`.

use regex_lite::{Regex, RegexBuilder};

const MAX_COMPILED_SIZE: usize = 1 << 16;

/// Compiles `pattern` so that it matches a whole text, in any letter case.
pub fn compile(pattern: &str) -> Result<Regex, String> {
    RegexBuilder::new(&format!("^(?:{pattern})$"))
        .case_insensitive(true)
        .size_limit(MAX_COMPILED_SIZE)
        .build()
        .map_err(|error| format!("the pattern is no regular expression: {error}"))
}

/// Whether `pattern` matches all of `text`, in any letter case. An invalid pattern matches nothing.
pub fn matches_whole(pattern: &str, text: &str) -> bool {
    match match_without_regex(pattern, text) {
        Some(matches) => matches,
        None => compile(pattern).is_ok_and(|regex| regex.is_match(text)),
    }
}

/// Decides the common patterns without compiling them, since a map file has dozens to try.
///
/// These are `prefix`, `prefix(A|B)`, and any pattern with a literal prefix that `text` lacks.
fn match_without_regex(pattern: &str, text: &str) -> Option<bool> {
    let is_literal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let prefix_length = pattern.find(|c| !is_literal(c)).unwrap_or(pattern.len());
    let (prefix, tail) = pattern.split_at(prefix_length);

    let alternatives = match tail {
        "" => Some(""),
        _ => tail.strip_prefix('(').and_then(|t| t.strip_suffix(')')),
    };

    let rest = match text.split_at_checked(prefix_length) {
        Some((start, rest)) if start.eq_ignore_ascii_case(prefix) => rest,
        _ => {
            // A `|` outside parentheses, or a quantifier, could make the prefix optional.
            let prefix_is_required = match alternatives {
                Some(alternatives) => !alternatives.contains(')'),
                None => tail.starts_with('[') && !tail.contains('|'),
            };
            return prefix_is_required.then_some(false);
        }
    };

    let alternatives = alternatives?;
    if !alternatives.chars().all(|c| is_literal(c) || c == '|') {
        return None;
    }
    let mut alternatives = alternatives.split('|');
    Some(alternatives.any(|alternative| alternative.eq_ignore_ascii_case(rest)))
}
