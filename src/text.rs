//! Names and other text from users and the machine: keeping many, matching them as globs, and
//! printing them without letting them control a terminal.

use std::borrow::Cow;
use std::collections::HashSet;

/// `text` with its control characters escaped, as in `\n` and `\u{1b}`.
#[inline]
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_printable_ascii = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if is_printable_ascii {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(escape_controls(text))
    }
}

fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A list of the first few distinct `names` for a message, as in `a, b and 3 more`.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_SHOWN: usize = 6;

    let mut seen = HashSet::new();
    let distinct: Vec<&str> = names
        .into_iter()
        .filter(|name| seen.insert(*name))
        .collect();
    if distinct.len() <= MAX_SHOWN {
        return distinct.join(", ");
    }

    let (shown, rest) = distinct.split_at(MAX_SHOWN);
    format!("{} and {} more", shown.join(", "), rest.len())
}

/// Many short strings, side by side in one allocation. Thousands of `String`s cost more to make, and
/// to find in memory, than to print.
#[derive(Default)]
pub struct StringList {
    text: String,
    /// Where each string ends in `text`.
    ends: Vec<usize>,
}

impl StringList {
    /// Adds one string, which is all of `parts` in turn.
    pub fn push(&mut self, parts: &[&str]) {
        for part in parts {
            self.text.push_str(part);
        }
        self.ends.push(self.text.len());
    }

    /// The string that was added as number `index`, from 0.
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    /// The strings, in the order in which they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len()).map(|index| self.get(index))
    }
}

/// The punctuation of numbers in the user's locale.
#[derive(Clone, Debug)]
pub struct Digits {
    /// `RADIXCHAR` of nl_langinfo(3).
    pub decimal_point: String,
    /// `THOUSEP` of nl_langinfo(3); it may be empty.
    pub thousands_separator: String,
}

/// A shell pattern that matches whole names.
pub struct Glob(glob::Pattern);

impl Glob {
    /// Compiles `pattern`. Text that is not a valid pattern matches only itself.
    pub fn new(pattern: &str) -> Self {
        let compiled = glob::Pattern::new(&single_stars(pattern))
            .or_else(|_| glob::Pattern::new(&glob::Pattern::escape(pattern)));
        Self(compiled.unwrap_or_default())
    }

    /// Whether `text` holds a wildcard.
    pub fn is_pattern(text: &str) -> bool {
        text.contains(['*', '?', '['])
    }

    /// Whether the pattern matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}

/// `pattern` with each run of `*` cut to one. The glob crate gives `**` a meaning of its own; the
/// shell and perf do not.
pub fn single_stars(pattern: &str) -> String {
    let mut chars: Vec<char> = pattern.chars().collect();
    chars.dedup_by(|a, b| *a == '*' && *b == '*');
    chars.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_follow_the_shell() {
        for (pattern, name, matches) in [
            ("imc_[!0]", "imc_1", true),
            ("imc_[!0]", "imc_0", false),
            ("ms**", "msr", true),
            ("a[", "a[", true),
            ("*", "msr/tsc/", true),
        ] {
            assert_eq!(
                Glob::new(pattern).matches(name),
                matches,
                "{pattern} on {name}"
            );
        }
    }

    #[test]
    fn a_pattern_that_defeats_backtracking_finishes() {
        assert!(!Glob::new(&format!("{}#", "*?".repeat(40))).matches(&"a".repeat(200)));
    }

    #[test]
    fn a_list_gives_back_its_strings() {
        let mut list = StringList::default();
        list.push(&["sched", ":", "é"]);
        list.push(&[]);
        list.push(&["last"]);

        assert!(list.iter().eq(["sched:é", "", "last"]));
    }

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\x1b[2J\né"), "a\\u{1b}[2J\\né");
        assert_eq!(printable("\x7f\u{9b}"), "\\u{7f}\\u{9b}");
    }
}
