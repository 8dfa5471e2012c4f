//! Which cgroups to count: the names and regular expressions of `--for-each-cgroup`, and the options
//! that narrow them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::cgroup_leaves::MatchingCgroups;
use super::cgroup_pattern::{CgroupPattern, may_be_pattern};
use super::cgroups::{Cgroups, walk};
use crate::diag::{Diagnostic, Result};

/// The words that choose cgroups, as they were typed.
#[derive(Clone, Debug, Default)]
pub struct CgroupChoice {
    names: Vec<String>,
    /// The words that may be regular expressions.
    patterns: Vec<String>,
    /// What narrows the matches.
    pub filter: CgroupFilter,
}

/// What narrows the matches of `--for-each-cgroup`.
#[derive(Clone, Debug, Default)]
pub struct CgroupFilter {
    /// A match is left out if there is another below it, whose events it would count again.
    pub leaves_only: bool,
    /// The lists of `--exclude-cgroup`. They apply last, so that excluding a cgroup never makes a
    /// leaf of its parent, which would count it after all.
    pub excluded: Vec<String>,
    /// The run may begin before the cgroups exist.
    pub may_be_empty: bool,
}

impl CgroupChoice {
    /// Parses the comma-separated list of `--for-each-cgroup`.
    pub fn parse(list: &str, filter: CgroupFilter) -> Result<Self> {
        let (patterns, names): (Vec<_>, Vec<_>) = words_of(list)
            .map(str::to_owned)
            .partition(|word| may_be_pattern(word));

        if names.is_empty() && patterns.is_empty() {
            return Err(Diagnostic::new("--for-each-cgroup names no cgroup"));
        }
        if (filter.excluded.iter()).any(|list| words_of(list).next().is_none()) {
            return Err(Diagnostic::new("--exclude-cgroup names no cgroup"));
        }
        Ok(Self {
            names,
            patterns,
            filter,
        })
    }

    /// Exactly these cgroups, whatever characters their names hold.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Fails if a pattern is invalid, or if the cgroups must exist and do not.
    ///
    /// Returns why the run will begin without some of them, if it will.
    pub fn check(&self, hierarchy: &Cgroups) -> Result<Option<Diagnostic>> {
        let matcher = self.matcher(hierarchy)?;

        match self.require_existing(&matcher) {
            Ok(()) => Ok(None),
            Err(absence) if self.filter.may_be_empty => Ok(Some(absence)),
            Err(absence) => Err(absence),
        }
    }

    fn require_existing(&self, matcher: &CgroupMatcher) -> Result<()> {
        let hierarchy = &matcher.hierarchy;
        for name in &self.names {
            hierarchy.require(name)?;
        }

        let matching = matcher.find_matches(|_| {});
        if !matcher.chosen_among(&matching).is_empty() {
            return Ok(());
        }

        let root = hierarchy.root.display();
        Err(Diagnostic::new(match self.patterns.first() {
            Some(pattern) if matching.is_empty() => {
                format!("no cgroup under {root} matches `{pattern}`")
            }
            _ => format!("--exclude-cgroup leaves out every cgroup under {root} that matches"),
        }))
    }

    /// Decides which words are names in `hierarchy`, and compiles the others.
    pub fn matcher(&self, hierarchy: &Cgroups) -> Result<CgroupMatcher> {
        let mut matcher = CgroupMatcher {
            hierarchy: hierarchy.clone(),
            names: Vec::new(),
            names_by_path: HashMap::new(),
            above_names: HashSet::new(),
            patterns: Vec::new(),
            leaves_only: self.filter.leaves_only,
            excluded_trees: Vec::new(),
            excluded_patterns: Vec::new(),
        };
        let is_name = |word: &str| !may_be_pattern(word) || hierarchy.inode(word).is_some();

        for name in &self.names {
            matcher.add_name(name);
        }
        for word in &self.patterns {
            if is_name(word) {
                matcher.add_name(word);
            } else {
                matcher.patterns.push(CgroupPattern::new(word)?);
            }
        }

        for word in self.filter.excluded.iter().flat_map(|list| words_of(list)) {
            if is_name(word) {
                matcher.excluded_trees.push(hierarchy.path(word));
            } else {
                matcher.excluded_patterns.push(CgroupPattern::new(word)?);
            }
        }
        Ok(matcher)
    }
}

fn words_of(list: &str) -> impl Iterator<Item = &str> {
    let words = list.split(',').map(str::trim);
    words.filter(|word| !word.is_empty())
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
    leaves_only: bool,
    /// The directories that are excluded by name, each with all that is below it.
    excluded_trees: Vec<PathBuf>,
    excluded_patterns: Vec<CgroupPattern>,
}

impl CgroupMatcher {
    fn add_name(&mut self, name: &str) {
        let path = self.hierarchy.path(name);
        self.above_names
            .extend(path.ancestors().skip(1).map(Path::to_owned));

        let spellings = self.names_by_path.entry(path).or_default();
        let is_repeat = |known: &String| self.leaves_only || known == name;
        if !spellings.iter().any(is_repeat) {
            spellings.push(name.to_owned());
            self.names.push(name.to_owned());
        }
    }

    /// The hierarchy that it looks in.
    pub fn hierarchy(&self) -> &Cgroups {
        &self.hierarchy
    }

    /// Whether only the innermost matches are chosen.
    pub fn takes_only_leaves(&self) -> bool {
        self.leaves_only
    }

    /// Whether a name or a pattern matches the cgroup at `path`, be it excluded or not.
    pub fn matches(&self, path: &Path) -> bool {
        let name = self.hierarchy.name(path);
        let mut patterns = self.patterns.iter();
        self.names_by_path.contains_key(path) || patterns.any(|pattern| pattern.matches(&name))
    }

    /// The names of the rows of a match. There are none if it is excluded.
    pub fn names_at(&self, path: &Path) -> Vec<String> {
        let name = self.hierarchy.name(path);
        let is_excluded = (self.excluded_trees.iter()).any(|tree| path.starts_with(tree))
            || (self.excluded_patterns.iter()).any(|pattern| pattern.matches(&name));

        match self.names_by_path.get(path) {
            _ if is_excluded => Vec::new(),
            Some(names) => names.clone(),
            None => vec![name],
        }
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

    /// The matches that exist now.
    ///
    /// `before_reading` is called for each directory that could hold one, before that is listed.
    pub fn find_matches(&self, before_reading: impl FnMut(&Path)) -> MatchingCgroups {
        let paths = self.find_matches_from(&self.hierarchy.root, before_reading);
        paths.into_iter().collect()
    }

    /// The matches among `top` and the directories below it, parents first.
    pub fn find_matches_from(
        &self,
        top: &Path,
        mut before_reading: impl FnMut(&Path),
    ) -> Vec<PathBuf> {
        let mut paths = walk(top, |directory| {
            let is_relevant = self.may_match_below(directory);
            if is_relevant {
                before_reading(directory);
            }
            is_relevant
        });

        paths.retain(|path| self.matches(path));
        paths
    }

    /// The names of the matches that are counted: the named ones, then each pattern's.
    pub fn chosen_among(&self, matching: &MatchingCgroups) -> Vec<String> {
        let mut chosen: Vec<String> = matching
            .iter()
            .filter(|path| !self.leaves_only || matching.is_leaf(path))
            .flat_map(|path| self.names_at(path))
            .collect();

        let positions: HashMap<&String, usize> = self.names.iter().zip(0..).collect();
        chosen.sort_by_cached_key(|name| match positions.get(name) {
            Some(&position) => (None, position),
            None => {
                let mut patterns = self.patterns.iter();
                (patterns.position(|pattern| pattern.matches(name)), 0)
            }
        });
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cgroups that `list` chooses among `directories`, and the directories that were read.
    fn choose(list: &str, directories: &[&str]) -> (Vec<String>, Vec<String>) {
        choose_with(CgroupFilter::default(), list, directories)
    }

    fn choose_with(
        filter: CgroupFilter,
        list: &str,
        directories: &[&str],
    ) -> (Vec<String>, Vec<String>) {
        let root = tempfile::tempdir().unwrap();
        for directory in directories {
            std::fs::create_dir_all(root.path().join(directory)).unwrap();
        }
        let hierarchy = Cgroups {
            root: root.path().into(),
        };

        let choice = CgroupChoice::parse(list, filter).unwrap();
        let matcher = choice.matcher(&hierarchy).unwrap();
        let mut read = Vec::new();
        let matching = matcher.find_matches(|directory| read.push(hierarchy.name(directory)));
        (matcher.chosen_among(&matching), read)
    }

    #[test]
    fn leaves_are_the_innermost_matches_and_exclusion_makes_no_new_one() {
        let directories = ["k/p/a/x", "k/p/b", "k/p-q", "k/r/c"];

        for (list, excluded, expected) in [
            ("k.*", None, &["k/p/a/x", "k/p/b", "k/p-q", "k/r/c"][..]),
            ("k/[^/]*$", None, &["k/p", "k/p-q", "k/r"]),
            ("/,k/r,/k/r,k/p/b,k/p", None, &["k/r", "k/p/b"]),
            ("k.*", Some("k/p"), &["k/p-q", "k/r/c"]),
            ("k.*", Some(".*/[cx]$, k/p-q"), &["k/p/b"]),
        ] {
            let filter = CgroupFilter {
                leaves_only: true,
                excluded: excluded.map(String::from).into_iter().collect(),
                may_be_empty: false,
            };
            assert_eq!(
                choose_with(filter, list, &directories).0,
                expected,
                "{list}"
            );
        }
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
