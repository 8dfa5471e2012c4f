//! Which entries a listing should hold: the kinds, patterns and words that the user gave.

use crate::resolve::{PmuMatch, PmuPattern};
use crate::text::Glob;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    Hardware,
    Software,
    Cache,
    Pmu,
    Tracepoint,
    Metric,
    MetricGroup,
}

impl Category {
    /// Each kind's spellings, the usual one first.
    pub const SPELLINGS: [(Self, &[&str]); 7] = [
        (Self::Hardware, &["hw", "hardware"]),
        (Self::Software, &["sw", "software"]),
        (Self::Cache, &["cache", "hwcache"]),
        (Self::Pmu, &["pmu"]),
        (Self::Tracepoint, &["tracepoint", "tracepoints"]),
        (Self::Metric, &["metric", "metrics"]),
        (Self::MetricGroup, &["metricgroup", "metricgroups"]),
    ];

    fn named(word: &str) -> Option<Self> {
        Self::SPELLINGS
            .iter()
            .find(|(_, spellings)| spellings.contains(&word))
            .map(|&(kind, _)| kind)
    }
}

#[derive(Default)]
pub struct ListQuery {
    /// Empty for all kinds.
    pub kinds: Vec<Category>,
    /// An entry must match one of them, if there are any.
    pub filters: Vec<Filter>,
    pub unit: Option<String>,
    pub deprecated: bool,
    pub uncountable: bool,
    /// The instances of a PMU family stay apart.
    pub instances: bool,
    /// Tracepoints get their encodings, at the cost of a file read for each.
    pub tracepoint_ids: bool,
}

/// In lower case.
pub enum Filter {
    Pattern(Glob),
    /// Each must be part of a name, or begin a word of a description.
    Words(Vec<String>),
}

impl ListQuery {
    pub fn of_words(words: &[String]) -> Self {
        let mut query = Self::default();
        for word in words.iter().map(|word| word.trim().to_lowercase()) {
            let follows_metric = matches!(
                query.kinds.last(),
                Some(Category::Metric | Category::MetricGroup)
            );
            match Category::named(&word) {
                // `list metric cache` asks for the metrics about caches.
                Some(kind) if !(follows_metric && word == "cache") => query.kinds.push(kind),
                _ => query.filters.push(Filter::new(&word)),
            }
        }
        query
    }

    pub fn wants(&self, kind: Category) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    pub fn wants_unit(&self, pmu: &str) -> bool {
        self.unit
            .as_ref()
            .is_none_or(|unit| PmuPattern::new(unit, PmuMatch::Instances).matches(pmu))
    }

    pub fn matches(&self, names: &[&str], descriptions: &[&str]) -> bool {
        self.filters.is_empty()
            || self
                .filters
                .iter()
                .any(|filter| filter.matches(names, descriptions))
    }
}

impl Filter {
    fn new(text: &str) -> Self {
        match Glob::is_pattern(text) {
            // As in perf, only a pattern for tracepoints must match the whole name.
            true if text.contains(':') => Self::Pattern(Glob::new(text)),
            true => Self::Pattern(Glob::new(&format!("*{text}*"))),
            false => Self::Words(text.split_whitespace().map(str::to_owned).collect()),
        }
    }

    fn matches(&self, names: &[&str], descriptions: &[&str]) -> bool {
        let names = || names.iter().map(|name| name.to_lowercase());
        match self {
            Self::Pattern(pattern) => names().any(|name| pattern.matches(&name)),
            Self::Words(words) => words.iter().all(|word| {
                names().any(|name| name.contains(word))
                    || descriptions
                        .iter()
                        .any(|text| begins_a_word(word, &text.to_lowercase()))
            }),
        }
    }
}

fn begins_a_word(start: &str, text: &str) -> bool {
    text.match_indices(start)
        .any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
}
