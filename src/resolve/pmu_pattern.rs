//! Which PMUs a name in front of `/…/` stands for. A leading `uncore_` is ignored on both sides.

use crate::text::Glob;

/// The ways in which a typed name can match, in the order in which they are tried.
#[derive(Clone, Copy, PartialEq)]
pub enum PmuMatch {
    /// The whole name as a glob, or the name plus an instance number.
    Instances,
    /// The start of the PMU's name.
    Prefix,
}

/// A typed name of PMUs, ready for matching.
pub struct PmuPattern<'a> {
    /// What was typed, without `uncore_`.
    stem: &'a str,
    glob: Option<Glob>,
}

impl<'a> PmuPattern<'a> {
    /// The pattern for `typed`, which matches in the way `how`.
    pub fn new(typed: &'a str, how: PmuMatch) -> Self {
        let stem = without_uncore(typed);
        let glob = match how {
            PmuMatch::Prefix => Some(Glob::new(&format!("{stem}*"))),
            PmuMatch::Instances => Glob::is_pattern(stem).then(|| Glob::new(stem)),
        };
        Self { stem, glob }
    }

    /// Whether the PMU called `pmu_name` is meant.
    pub fn matches(&self, pmu_name: &str) -> bool {
        let name = without_uncore(pmu_name);
        match &self.glob {
            Some(glob) => glob.matches(name) || glob.matches(pmu_name),
            None => name.strip_prefix(self.stem).is_some_and(is_instance_suffix),
        }
    }
}

fn without_uncore(name: &str) -> &str {
    name.strip_prefix("uncore_").unwrap_or(name)
}

/// An optional `_`, then decimal digits or at least three hexadecimal ones.
fn is_instance_suffix(suffix: &str) -> bool {
    let number = suffix.strip_prefix('_').unwrap_or(suffix);
    number.bytes().all(|b| b.is_ascii_digit())
        || (number.len() >= 3 && number.bytes().all(|b| b.is_ascii_hexdigit()))
}
