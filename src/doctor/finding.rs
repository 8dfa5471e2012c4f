//! The result of one check.

use serde_json::{Map, Value};

use crate::diag::Diagnostic;

/// How well a check went, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// Nothing is in the way.
    Ok,
    /// An earlier finding makes the check impossible.
    Skipped,
    /// Some things cannot be counted.
    Limited,
    /// Nothing can be counted.
    Blocked,
    /// Counters open, and their counts are false.
    Wrong,
}

impl Grade {
    /// Its name in the table and in JSON.
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::Limited => "limited",
            Self::Blocked => "blocked",
            Self::Wrong => "wrong",
        }
    }
}

/// What one check found.
pub(super) struct Finding {
    /// How well it went.
    pub grade: Grade,
    /// One line for people.
    pub summary: String,
    /// Alternatives, the best first.
    pub fixes: Vec<String>,
    /// Values for scripts.
    pub facts: Map<String, Value>,
}

impl Finding {
    /// A finding with no fixes and no facts.
    pub fn new(grade: Grade, summary: impl Into<String>) -> Self {
        Self {
            grade,
            summary: summary.into(),
            fixes: Vec::new(),
            facts: Map::new(),
        }
    }

    /// A finding whose summary and fixes are the message and the hints of an error.
    pub fn from_error(grade: Grade, error: &Diagnostic) -> Self {
        Self {
            fixes: error.hints().to_vec(),
            ..Self::new(grade, error.message())
        }
    }

    /// Adds a way to fix it.
    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fixes.push(fix.into());
        self
    }

    /// Adds a value for scripts.
    pub fn fact(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.facts.insert(key.to_owned(), value.into());
        self
    }
}
