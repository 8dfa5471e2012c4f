//! The record of a load: how much was loaded, and what was skipped and why.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::diag::Diagnostic;
use crate::tables::index::format::EntryTotals;

const MAX_PROBLEMS: usize = 500;
const MAX_CAUSE_LENGTH: usize = 500;

/// What is wrong with a table file, or with one entry of it.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadProblem {
    /// The file, or the directory or archive.
    pub file: PathBuf,
    /// The entry or row, as in `entry 4 (NAME)`; `None` if the whole file is meant.
    pub entry: Option<String>,
    /// What is wrong.
    pub cause: String,
}

impl LoadProblem {
    /// A problem with a whole file.
    pub fn new(file: &Path, cause: impl fmt::Display) -> Self {
        Self {
            file: file.to_owned(),
            entry: None,
            cause: cause.to_string(),
        }
    }

    /// A problem with one entry or row of a file.
    pub fn in_entry(file: &Path, entry: String, cause: String) -> Self {
        Self {
            entry: Some(entry),
            ..Self::new(file, cause)
        }
    }
}

impl fmt::Display for LoadProblem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: ", self.file.display())?;
        if let Some(entry) = &self.entry {
            write!(out, "{entry}: ")?;
        }
        out.write_str(&self.cause)
    }
}

impl From<LoadProblem> for Diagnostic {
    fn from(problem: LoadProblem) -> Self {
        Diagnostic::new(problem.to_string())
    }
}

/// What a load took in, and what it left out.
#[derive(Debug, Default)]
pub struct LoadReport {
    /// The entries that were loaded.
    pub loaded: EntryTotals,
    /// The entries that were skipped.
    pub skipped: EntryTotals,
    /// The first few hundred problems.
    pub problems: Vec<LoadProblem>,
    /// The number of all problems.
    pub problem_count: usize,
    /// The first problem after which it is unknown what was lost: an unreadable file, or a bad
    /// row of a map file.
    pub broken_file: Option<LoadProblem>,
    /// The names of the skipped events, in lower case.
    pub skipped_events: BTreeSet<String>,
    /// The names of the skipped metrics, in lower case.
    pub skipped_metrics: BTreeSet<String>,
}

impl LoadReport {
    /// Records a problem, in bounded memory.
    pub fn add_problem(&mut self, mut problem: LoadProblem) {
        self.problem_count += 1;

        if self.problems.len() < MAX_PROBLEMS {
            problem.cause = problem.cause.chars().take(MAX_CAUSE_LENGTH).collect();
            self.problems.push(problem);
        }
    }

    /// Records a problem that may have cost any number of entries.
    pub fn add_broken_file(&mut self, problem: LoadProblem) {
        self.broken_file.get_or_insert_with(|| problem.clone());
        self.add_problem(problem);
    }

    /// The number of problems that are not a skipped event or metric, such as unreadable files.
    pub fn other_problem_count(&self) -> usize {
        self.problem_count - self.skipped.events - self.skipped.metrics
    }
}
