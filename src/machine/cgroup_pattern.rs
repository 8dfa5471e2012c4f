//! The regular expressions that choose cgroups, and which directories they can reach.

use regex_lite::Regex;

use crate::diag::{Diagnostic, Result};

/// Whether `word` is a regular expression, unless a cgroup has exactly that name.
pub(super) fn may_be_pattern(word: &str) -> bool {
    word.contains(['*', '+', '?', '[', '^', '$', '(', '|'])
}

/// A regular expression that is anchored at the start of a cgroup's name.
pub(super) struct CgroupPattern {
    /// The word without a leading `^` or `/`. A cgroup of exactly this name matches too.
    word: String,
    regex: Regex,
    /// What every match starts with. A `.` stands for any character.
    prefix: String,
}

impl CgroupPattern {
    /// Compiles a word of the command line.
    pub fn new(typed: &str) -> Result<Self> {
        let word = typed.trim_start_matches(['^', '/']);

        // perf's basic syntax wants a backslash in front of these operators. Both spellings work.
        let mut extended = word.to_owned();
        for operator in ["(", ")", "|", "+", "?", "{", "}"] {
            extended = extended.replace(&format!("\\{operator}"), operator);
        }

        let regex = Regex::new(&format!("^/?(?:{extended})")).map_err(|error| {
            Diagnostic::new(format!("`{typed}` is not a regular expression: {error}"))
        })?;
        Ok(Self {
            word: word.to_owned(),
            regex,
            prefix: fixed_prefix(&extended),
        })
    }

    /// Whether it matches the cgroup `name`.
    pub fn matches(&self, name: &str) -> bool {
        name == self.word || self.regex.is_match(name)
    }

    /// Whether it could match a cgroup below the one called `directory`.
    pub fn may_match_below(&self, directory: &str) -> bool {
        let start_of_name = directory.chars().chain(['/']);
        let mut pairs = self.prefix.chars().zip(start_of_name);
        pairs.all(|(wanted, found)| wanted == '.' || wanted == found)
    }
}

/// The start of `regex` in which each character matches exactly one character.
fn fixed_prefix(regex: &str) -> String {
    if has_top_level_alternatives(regex) {
        return String::new();
    }

    let mut prefix = String::new();
    let mut characters = regex.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if characters.next_if_eq(&'.').is_some() => prefix.push('.'),
            // These make the character before them optional.
            '*' | '?' | '{' => {
                prefix.pop();
                break;
            }
            '\\' | '+' | '[' | '(' | '^' | '$' => break,
            _ => prefix.push(character),
        }
    }
    prefix
}

/// Whether `regex` may have a `|` outside all parentheses. In doubt, it has.
fn has_top_level_alternatives(regex: &str) -> bool {
    let mut depth = 0;
    let mut previous = ' ';
    for character in regex.chars() {
        match character {
            '|' if depth <= 0 => return true,
            // A parenthesis in a class is literal, and would throw off the depth.
            '[' => return regex.contains('|'),
            '(' if previous != '\\' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
        previous = character;
    }
    false
}
