//! Users' text: matching it as a glob, and showing it without letting it drive a terminal.

use std::borrow::Cow;

/// `text` with its control characters spelled out, as in `\n` and `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if is_plain(text) || !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    Cow::Owned(text.chars().map(spell).collect())
}

/// Whether `text` is all printable ASCII. Every name passes here at every tick, so it goes by words.
#[inline]
pub fn is_plain(text: &str) -> bool {
    const ONES: u64 = u64::MAX / 0xff;
    // A byte below the space borrows into its top bit, and one above `~` carries into it or has it.
    let is_plain_word = |bytes: &[u8; 8]| {
        let word = u64::from_ne_bytes(*bytes);
        (word | word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES)) & (ONES * 0x80) == 0
    };
    let bytes = text.as_bytes();
    match bytes.last_chunk() {
        Some(last) => is_plain_word(last) && bytes.as_chunks().0.iter().all(is_plain_word),
        None => bytes.iter().all(|byte| (b' '..=b'~').contains(byte)),
    }
}

/// The first few of `names`, each once, for a message.
pub fn some_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 6;
    let mut seen = std::collections::HashSet::new();
    let names = Vec::from_iter(names.into_iter().filter(|name| seen.insert(*name)));
    match names.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// How the user's locale writes a number.
#[derive(Clone, Debug)]
pub struct Digits {
    pub decimal_point: String,
    pub thousands_separator: String,
}

/// A shell pattern for whole names. Text that is no valid pattern matches itself.
pub struct Glob(glob::Pattern);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        // The glob crate gives `**` a meaning of its own; the shell and perf do not.
        let mut chars: Vec<char> = pattern.chars().collect();
        chars.dedup_by(|a, b| *a == '*' && *b == '*');
        let literal = |_| glob::Pattern::new(&glob::Pattern::escape(pattern));
        Self(
            glob::Pattern::new(&String::from_iter(chars))
                .or_else(literal)
                .unwrap_or_default(),
        )
    }

    pub fn is_pattern(text: &str) -> bool {
        text.contains(['*', '?', '['])
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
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
    fn plain_text_is_recognised_at_any_length_and_place() {
        for (length, odd) in
            (0..20).flat_map(|length| ['\0', '\x1f', '\x7f', 'é'].map(|odd| (length, odd)))
        {
            let plain = String::from_iter(" ~".chars().cycle().take(length));
            assert!(is_plain(&plain));
            assert!((0..=length).all(|at| !is_plain(&format!(
                "{}{odd}{}",
                &plain[..at],
                &plain[at..]
            ))));
        }
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\né"), "a\\u{1b}[2J\\né");
    }
}
