//! The words that the one being typed could become.

use std::collections::BTreeMap;

use crate::format::Text;

/// Whole words that begin with what was typed, each with a description.
pub struct Candidates<'a> {
    /// The word being completed.
    pub typed: &'a str,
    described: BTreeMap<String, String>,
}

impl<'a> Candidates<'a> {
    /// No candidates yet for the word `typed`.
    pub fn new(typed: &'a str) -> Self {
        Self {
            typed,
            described: BTreeMap::new(),
        }
    }

    /// Offers `name` in place of `suffix`, the end of the typed word, if it begins with that.
    pub fn offer(&mut self, suffix: &str, name: &str, description: &str) {
        let Some((start, rest)) = name.split_at_checked(suffix.len()) else {
            return;
        };

        // Shells insert the rest unquoted, and a table may give an event any name.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:/=".contains(c);
        if start.eq_ignore_ascii_case(suffix) && rest.chars().all(is_plain) {
            let kept = &self.typed[..self.typed.len() - suffix.len()];
            self.described
                .entry([kept, name].concat())
                .or_insert_with(|| description.to_owned());
        }
    }

    /// Writes a line for each: the word, a tab and the description.
    pub fn write(&self, out: &mut Text) {
        for (word, description) in &self.described {
            out.name(word).push("\t").name(description).push("\n");
        }
    }
}
