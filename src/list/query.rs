//! Which entries a listing should hold: the kinds, patterns and words that the user gave.

use std::fmt;
use std::sync::Arc;

use super::subjects::SearchSubject;
use crate::resolve::{PmuMatch, PmuPattern};
use crate::spec::ProbeListing;
use crate::text::Glob;

/// A kind of entry that can be asked for by name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    Hardware,
    Software,
    Tool,
    Cache,
    Pmu,
    Tracepoint,
    Metric,
    MetricGroup,
    /// The contents of the query's `files`. It has no name.
    Probe,
}

impl Category {
    /// Each category's spellings, the usual one first.
    pub const SPELLINGS: [(Self, &[&str]); 8] = [
        (Self::Hardware, &["hw", "hardware"]),
        (Self::Software, &["sw", "software"]),
        (Self::Tool, &["tool"]),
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
            .map(|&(category, _)| category)
    }
}

/// What to list. The default is everything that can be counted.
#[derive(Clone, Default)]
pub struct ListQuery {
    /// The operands as typed.
    pub words: Vec<String>,
    /// Empty for all categories.
    pub kinds: Vec<Category>,
    /// The programs and libraries whose functions or static probes are asked for.
    pub files: Vec<ProbeListing>,
    /// An entry must match one of them, if there are any.
    pub filters: Vec<EntryFilter>,
    /// Only the events of this PMU or of its instances, and the metrics that read them.
    pub unit: Option<String>,
    /// Also the events that their vendor has deprecated.
    pub deprecated: bool,
    /// Also what cannot be counted on this machine.
    pub unavailable: bool,
    /// The instances of a PMU stay apart.
    pub instances: bool,
    /// The PMUs get entries of their own, beside those of their events.
    pub describes_pmus: bool,
    /// Tracepoints get their encodings, at the cost of a file read for each.
    pub tracepoint_ids: bool,
}

/// An operand that is no category, in lower case.
#[derive(Clone)]
pub enum EntryFilter {
    Pattern(Arc<Glob>),
    /// Each must match.
    Words(Vec<SearchWord>),
}

/// A word that matches a part of a name, the start of a word of a description, or by its subject.
#[derive(Clone)]
pub struct SearchWord {
    text: String,
    subject: Option<&'static SearchSubject>,
}

impl ListQuery {
    /// The query for the operands of `evstat list`.
    pub fn of_words(words: &[String]) -> Self {
        let mut query = Self {
            words: words.to_vec(),
            ..Self::default()
        };

        for word in words {
            if let Some(file) = ProbeListing::parse(word.trim()) {
                query.kinds.push(Category::Probe);
                query.files.push(file);
                continue;
            }
            let word = word.trim().to_lowercase();

            // `list metric cache` asks for the metrics about caches.
            let follows_metric = matches!(
                query.kinds.last(),
                Some(Category::Metric | Category::MetricGroup)
            );
            match Category::named(&word) {
                Some(category) if !(follows_metric && word == "cache") => {
                    query.kinds.push(category)
                }
                _ => query.filters.push(EntryFilter::new(&word)),
            }
        }
        query
    }

    /// Whether entries of `category` are asked for.
    pub fn wants(&self, category: Category) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&category)
    }

    /// Whether the operands look like a request for tracepoints, or for everything.
    pub(super) fn is_about_tracepoints(&self) -> bool {
        self.kinds.contains(&Category::Tracepoint)
            || self.filters.is_empty()
            || self.words.iter().any(|word| word.contains(':'))
    }

    /// Whether an operand is spelled as only metrics are: `TopdownL3`, `tma_retiring`.
    pub(super) fn is_about_metrics(&self) -> bool {
        let is_metric_name = |word: &String| {
            let mut pairs = word.as_bytes().windows(2);
            let is_camel_case =
                pairs.any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
            let word = word.to_lowercase();
            is_camel_case || word.starts_with("tma_") || word.starts_with("topdown")
        };

        self.kinds
            .iter()
            .any(|kind| matches!(kind, Category::Metric | Category::MetricGroup))
            || self.words.iter().any(is_metric_name)
    }

    /// Whether the events of the PMU called `pmu` are asked for.
    pub fn wants_unit(&self, pmu: &str) -> bool {
        self.unit
            .as_ref()
            .is_none_or(|unit| PmuPattern::new(unit, PmuMatch::Instances).matches(pmu))
    }

    /// Whether an entry with these names and descriptions passes the filters.
    pub fn matches(&self, names: &[&str], descriptions: &[&str]) -> bool {
        self.matches_on("", names, descriptions)
    }

    /// The same for an entry that belongs to the PMU called `pmu`.
    pub fn matches_on(&self, pmu: &str, names: &[&str], descriptions: &[&str]) -> bool {
        if self.filters.is_empty() {
            return true;
        }

        let names: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
        self.filters
            .iter()
            .any(|filter| filter.matches(pmu, &names, descriptions))
    }
}

/// As it was typed.
impl fmt::Display for ListQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = self.unit.iter().map(|unit| format!("--unit {unit}"));
        let words: Vec<String> = unit.chain(self.words.iter().cloned()).collect();
        f.write_str(&words.join(" "))
    }
}

impl EntryFilter {
    fn new(text: &str) -> Self {
        if !Glob::is_pattern(text) {
            // Some subjects are two words, such as `idle states`.
            return Self::Words(match SearchSubject::named(text) {
                Some(_) => vec![SearchWord::new(text)],
                None => text.split_whitespace().map(SearchWord::new).collect(),
            });
        }

        // As in perf, only a pattern for tracepoints must match the whole name.
        Self::Pattern(Arc::new(if text.contains(':') {
            Glob::new(text)
        } else {
            Glob::new(&format!("*{text}*"))
        }))
    }

    /// `names` are in lower case.
    fn matches(&self, pmu: &str, names: &[String], descriptions: &[&str]) -> bool {
        match self {
            Self::Pattern(pattern) => names.iter().any(|name| pattern.matches(name)),
            Self::Words(words) => words
                .iter()
                .all(|word| word.matches(pmu, names, descriptions)),
        }
    }
}

impl SearchWord {
    fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            subject: SearchSubject::named(text),
        }
    }

    fn matches(&self, pmu: &str, names: &[String], descriptions: &[&str]) -> bool {
        let is_about = |subject: &SearchSubject| {
            subject.covers_pmu(pmu) || names.iter().any(|name| subject.covers_name(name))
        };

        names.iter().any(|name| contains_word(name, &self.text))
            || descriptions
                .iter()
                .any(|text| begins_a_word(&self.text, text))
            || self.subject.is_some_and(is_about)
    }
}

/// Whether `word` is part of `name`, where `-`, `_` and `.` stand for each other: vendors differ in
/// which they write.
fn contains_word(name: &str, word: &str) -> bool {
    let is_separator = |byte: &u8| b"-_.".contains(byte);
    if !word.as_bytes().iter().any(is_separator) {
        return name.contains(word);
    }

    let is_same = |(a, b): (&u8, &u8)| a == b || (is_separator(a) && is_separator(b));
    let mut parts = name.as_bytes().windows(word.len());
    parts.any(|part| part.iter().zip(word.as_bytes()).all(is_same))
}

/// Whether a word of `text`, in any letter case, begins with `start`.
fn begins_a_word(start: &str, text: &str) -> bool {
    let text = text.to_lowercase();
    text.match_indices(start)
        .any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
}
