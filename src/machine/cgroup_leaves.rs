//! The cgroups that match a choice, kept so that it is quick to tell the innermost.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::path::{Path, PathBuf};

/// A set of directories. Paths sort by their components, so each is followed by those below it.
#[derive(Default)]
pub struct MatchingCgroups(BTreeSet<PathBuf>);

impl MatchingCgroups {
    /// Whether nothing matches.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The directories, parents first and in alphabetical order.
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Adds `path`.
    pub fn insert(&mut self, path: PathBuf) {
        self.0.insert(path);
    }

    /// Takes out `top` and all that is below it, and returns them.
    pub fn remove_tree(&mut self, top: &Path) -> Vec<PathBuf> {
        let from_top = self.0.range::<Path, _>((Included(top), Unbounded));
        let tree = from_top.take_while(|path| path.starts_with(top));
        let removed: Vec<PathBuf> = tree.cloned().collect();

        for path in &removed {
            self.0.remove(path);
        }
        removed
    }

    /// Whether no match lies below `path`.
    pub fn is_leaf(&self, path: &Path) -> bool {
        let mut later = self.0.range::<Path, _>((Excluded(path), Unbounded));
        later.next().is_none_or(|next| !next.starts_with(path))
    }

    /// The nearest match above `path`.
    pub fn parent_of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let mut above = path.ancestors().skip(1);
        above.find(|ancestor| self.0.contains(*ancestor))
    }
}

impl FromIterator<PathBuf> for MatchingCgroups {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(paths: I) -> Self {
        Self(paths.into_iter().collect())
    }
}
