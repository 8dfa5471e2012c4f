//! The names and patterns of `--for-each-cgroup`.

use std::collections::HashSet;

use regex_lite::Regex;

use crate::diag::{Diagnostic, Result};
use crate::machine::Cgroups;

/// A word with one of these characters is a regular expression.
const PATTERN_CHARACTERS: [char; 8] = ['*', '+', '?', '[', '^', '$', '(', '|'];

/// What [`compile`] puts in front of a pattern to anchor it at the start of the path.
const ANCHOR: &str = "^/?(?:";

/// The cgroups in each of which all events are counted.
#[derive(Clone, Debug, Default)]
pub struct CgroupChoice {
    names: Vec<String>,
    patterns: Vec<Regex>,
}

impl CgroupChoice {
    /// Parses a comma-separated list of cgroup names and regular expressions.
    pub fn parse(list: &str) -> Result<Self> {
        let mut choice = Self::default();
        for word in list.split(',').map(str::trim) {
            if word.contains(PATTERN_CHARACTERS) {
                choice.patterns.push(compile(word)?);
            } else if !word.is_empty() {
                choice.names.push(word.to_owned());
            }
        }

        if choice.names.is_empty() && choice.patterns.is_empty() {
            return Err(Diagnostic::new("--for-each-cgroup names no cgroup"));
        }
        Ok(choice)
    }

    /// The choice of one cgroup, whatever characters its name has.
    pub(super) fn named(name: &str) -> Self {
        Self {
            names: vec![name.to_owned()],
            patterns: Vec::new(),
        }
    }

    /// Fails if a named cgroup does not exist, or if nothing at all is chosen.
    pub(super) fn check(&self, cgroups: &Cgroups) -> Result<()> {
        for name in &self.names {
            cgroups.require(name)?;
        }

        match self.patterns.first() {
            Some(pattern) if self.present(cgroups).is_empty() => {
                let typed = pattern.as_str().trim_start_matches(ANCHOR);
                let typed = typed.strip_suffix(')').unwrap_or_default();
                let root = cgroups.root.display();
                Err(Diagnostic::new(format!(
                    "no cgroup under {root} matches `{typed}`"
                )))
            }
            _ => Ok(()),
        }
    }

    /// The chosen cgroups that exist now, each once.
    pub fn present(&self, cgroups: &Cgroups) -> Vec<String> {
        let mut present = self.names.clone();
        present.retain(|name| cgroups.inode(name).is_some());
        for pattern in &self.patterns {
            present.extend(cgroups.matching(pattern));
        }

        let mut seen = HashSet::new();
        present.retain(|name| seen.insert(name.clone()));
        present
    }
}

/// Compiles a pattern that is anchored at the start of a cgroup's path.
fn compile(word: &str) -> Result<Regex> {
    // perf takes POSIX basic expressions, in which these operators have a backslash in front.
    let mut extended = word.to_owned();
    for operator in ["(", ")", "|", "+", "?", "{", "}"] {
        extended = extended.replace(&format!("\\{operator}"), operator);
    }

    let relative = extended.trim_start_matches(['^', '/']);
    Regex::new(&format!("{ANCHOR}{relative})"))
        .map_err(|error| Diagnostic::new(format!("`{word}` is not a regular expression: {error}")))
}
