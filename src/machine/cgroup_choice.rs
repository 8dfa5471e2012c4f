//! Which cgroups to count: the names and regular expressions of `--for-each-cgroup`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use super::cgroups::{Cgroups, walk};
use crate::diag::{Diagnostic, Result};

/// A word with one of these is a regular expression, unless a cgroup has exactly that name.
const PATTERN_CHARACTERS: [char; 8] = ['*', '+', '?', '[', '^', '$', '(', '|'];

/// The words that choose cgroups, as they were typed.
#[derive(Clone, Debug, Default)]
pub struct CgroupChoice {
    names: Vec<String>,
    /// The words that may be regular expressions.
    patterns: Vec<String>,
}

impl CgroupChoice {
    /// Parses the comma-separated list of `--for-each-cgroup`.
    pub fn parse(list: &str) -> Result<Self> {
        let words = list.split(',').map(str::trim);
        let (patterns, names): (Vec<_>, Vec<_>) = words
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .partition(|word| word.contains(PATTERN_CHARACTERS));

        if names.is_empty() && patterns.is_empty() {
            return Err(Diagnostic::new("--for-each-cgroup names no cgroup"));
        }
        Ok(Self { names, patterns })
    }

    /// Exactly these cgroups, whatever characters their names hold.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            patterns: Vec::new(),
        }
    }

    /// Fails if a name is missing, a pattern is invalid, or nothing at all matches.
    pub fn check(&self, hierarchy: &Cgroups) -> Result<()> {
        for name in &self.names {
            hierarchy.require(name)?;
        }

        let matcher = self.matcher(hierarchy)?;
        if matcher.names.is_empty()
            && let Some(pattern) = self.patterns.first()
            && matcher.existing(|_| {}).is_empty()
        {
            let root = hierarchy.root.display();
            return Err(Diagnostic::new(format!(
                "no cgroup under {root} matches `{pattern}`"
            )));
        }
        Ok(())
    }

    /// Decides which words are names in `hierarchy`, and compiles the others.
    pub fn matcher(&self, hierarchy: &Cgroups) -> Result<CgroupMatcher> {
        let mut matcher = CgroupMatcher {
            hierarchy: hierarchy.clone(),
            names: Vec::new(),
            names_by_path: HashMap::new(),
            above_names: HashSet::new(),
            patterns: Vec::new(),
        };

        for name in &self.names {
            matcher.add_name(name);
        }
        for word in &self.patterns {
            if hierarchy.inode(word).is_some() {
                matcher.add_name(word);
            } else {
                matcher.patterns.push(CgroupPattern::new(word)?);
            }
        }
        Ok(matcher)
    }
}

/// A [`CgroupChoice`] in one hierarchy. It knows which directories can hold chosen cgroups, so that
/// the others are never read.
pub struct CgroupMatcher {
    hierarchy: Cgroups,
    names: Vec<String>,
    /// One directory may be named in several ways, such as `a` and `/a`.
    names_by_path: HashMap<PathBuf, Vec<String>>,
    /// Every directory above one that is named.
    above_names: HashSet<PathBuf>,
    patterns: Vec<CgroupPattern>,
}

impl CgroupMatcher {
    fn add_name(&mut self, name: &str) {
        let path = self.hierarchy.path(name);
        self.above_names
            .extend(path.ancestors().skip(1).map(Path::to_owned));

        let spellings = self.names_by_path.entry(path).or_default();
        if !spellings.iter().any(|known| known == name) {
            spellings.push(name.to_owned());
            self.names.push(name.to_owned());
        }
    }

    /// The hierarchy that it looks in.
    pub fn hierarchy(&self) -> &Cgroups {
        &self.hierarchy
    }

    /// The names under which the cgroup at `path` is chosen. There are none if it is not.
    pub fn names_at(&self, path: &Path) -> Vec<String> {
        if let Some(names) = self.names_by_path.get(path) {
            return names.clone();
        }

        let name = self.hierarchy.name(path);
        if self.patterns.iter().any(|pattern| pattern.matches(&name)) {
            return vec![name];
        }
        Vec::new()
    }

    /// Whether a chosen cgroup could be somewhere below `directory`.
    pub fn may_match_below(&self, directory: &Path) -> bool {
        if directory == self.hierarchy.root || self.above_names.contains(directory) {
            return true;
        }

        let name = self.hierarchy.name(directory);
        let mut patterns = self.patterns.iter();
        patterns.any(|pattern| pattern.may_match_below(&name))
    }

    /// The chosen cgroups that exist now: the named ones, then each pattern's.
    ///
    /// `before_reading` is called for each directory that could hold one, before that is listed.
    pub fn existing(&self, mut before_reading: impl FnMut(&Path)) -> Vec<String> {
        let paths = walk(&self.hierarchy.root, |directory| {
            let is_relevant = self.may_match_below(directory);
            if is_relevant {
                before_reading(directory);
            }
            is_relevant
        });
        let mut unclaimed: Vec<String> = paths
            .iter()
            .filter(|path| !self.names_by_path.contains_key(*path))
            .map(|path| self.hierarchy.name(path))
            .collect();

        let mut existing = self.names.clone();
        existing.retain(|name| self.hierarchy.inode(name).is_some());
        for pattern in &self.patterns {
            existing.extend(unclaimed.extract_if(.., |name| pattern.matches(name)));
        }
        existing
    }
}

/// A regular expression that is anchored at the start of a cgroup's name.
struct CgroupPattern {
    /// The word without a leading `^` or `/`. A cgroup of exactly this name matches too.
    word: String,
    regex: Regex,
    /// What every match starts with. A `.` stands for any character.
    prefix: String,
}

impl CgroupPattern {
    fn new(typed: &str) -> Result<Self> {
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

    fn matches(&self, name: &str) -> bool {
        name == self.word || self.regex.is_match(name)
    }

    fn may_match_below(&self, directory: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The cgroups that `list` chooses among `directories`, and the directories that were read.
    fn choose(list: &str, directories: &[&str]) -> (Vec<String>, Vec<String>) {
        let root = tempfile::tempdir().unwrap();
        for directory in directories {
            std::fs::create_dir_all(root.path().join(directory)).unwrap();
        }
        let hierarchy = Cgroups {
            root: root.path().into(),
        };

        let choice = CgroupChoice::parse(list).unwrap();
        let matcher = choice.matcher(&hierarchy).unwrap();
        let mut read = Vec::new();
        let chosen = matcher.existing(|directory| read.push(hierarchy.name(directory)));
        (chosen, read)
    }

    #[test]
    fn a_word_that_names_a_cgroup_is_no_pattern() {
        let directories = ["p/a+b", "p/aab", "p/k1", "p/x(y"];

        assert_eq!(choose("p/a+b,p/k.*", &directories).0, ["p/a+b", "p/k1"]);
        assert_eq!(choose("p/x(y", &directories).0, ["p/x(y"]);
        assert_eq!(choose("p/a+", &directories).0, ["p/a+b", "p/aab"]);
    }

    #[test]
    fn only_directories_that_can_hold_a_match_are_read() {
        let directories = ["a.slice/x/y", "a.slice/z", "b/x/y", "c"];

        for list in ["a.slice/x.+", r"^/a\.slice/x/(y|w)", "a.slice/x/y"] {
            let (chosen, read) = choose(list, &directories);
            assert_eq!(chosen, ["a.slice/x/y"], "{list}");
            assert_eq!(read[..3], ["/", "a.slice", "a.slice/x"], "{list}");
            assert!(read.len() <= 4, "{list}: {read:?}");
        }
    }

    #[test]
    fn skipping_directories_loses_no_match() {
        let directories = ["a/x", "ab/x", "b/x"];

        for (list, expected) in [
            ("a/x|b/x", &["a/x", "b/x"][..]),
            (r"a/x\|b/x", &["a/x", "b/x"]),
            ("a/[(]|b/x", &["b/x"]),
            ("ab?/x", &["a/x", "ab/x"]),
            ("ab*/x", &["a/x", "ab/x"]),
            (".*/x", &["a/x", "ab/x", "b/x"]),
            ("a.x$", &["a/x"]),
        ] {
            assert_eq!(choose(list, &directories).0, expected, "{list}");
        }
    }
}
