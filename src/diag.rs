//! The one error type below the command line: a cause, its place in the user's text, and hints.

use std::ops::Range;
use std::{fmt, io};

use crate::text::printable;

/// A result whose error is a [`Diagnostic`] unless another is given.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Byte offsets into the text that was parsed.
pub type Span = Range<usize>;

/// How many characters of a long input are quoted on each side of the caret.
const EXCERPT_CONTEXT: usize = 60;
const MAX_LINE_LENGTH: usize = 600;
const MAX_SUGGESTIONS: usize = 3;
const MAX_TYPOS: usize = 4;

/// An error for the user: what failed, where, and what to try.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    message: String,
    excerpt: Option<Box<Excerpt>>,
    hints: Vec<String>,
    kind: FailureKind,
}

/// The failures that end the program in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Other,
    /// The options are invalid or clash.
    Usage,
    /// The reader of the output has gone.
    ClosedPipe,
    /// The kernel permits none of the counters.
    Denied,
    /// The command to count was not found.
    CommandMissing,
    /// The command to count was found, but could not be executed.
    CommandUnusable,
}

/// The user's text around an error, split at the caret.
#[derive(Clone, Debug, PartialEq)]
struct Excerpt {
    before: String,
    marked: String,
    after: String,
}

impl Diagnostic {
    /// An error with this cause, and no place or hints yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            excerpt: None,
            hints: Vec::new(),
            kind: FailureKind::Other,
        }
    }

    /// An error in the options.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).of_kind(FailureKind::Usage)
    }

    /// The error of a failed write. A closed pipe gets its own kind, as it ends the program quietly.
    pub fn failed_write(destination: &str, error: &io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::BrokenPipe => FailureKind::ClosedPipe,
            _ => FailureKind::Other,
        };
        Self::new(format!("cannot write to {destination}: {error}")).of_kind(kind)
    }

    /// Sets the kind of failure.
    pub fn of_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    /// Puts a caret under `span` of `source`.
    pub fn at(mut self, source: &str, span: Span) -> Self {
        self.excerpt = Some(Box::new(Excerpt {
            before: keep_end(&source[..span.start], EXCERPT_CONTEXT),
            marked: keep_start(&source[span.clone()], EXCERPT_CONTEXT),
            after: keep_start(&source[span.end..], EXCERPT_CONTEXT),
        }));
        self
    }

    /// Adds a line of advice, unless the error has it already.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        let hint = hint.into();
        if !self.hints.contains(&hint) {
            self.hints.push(hint);
        }
        self
    }

    /// Adds each of `hints`.
    pub fn hint_each(self, hints: impl IntoIterator<Item = String>) -> Self {
        hints.into_iter().fold(self, Self::hint)
    }

    /// Says what was being done, in front of the cause.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// Adds a hint with the candidates nearest to `typed`, if any is near.
    pub fn suggest<S: AsRef<str>>(
        self,
        typed: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        match nearest(typed, candidates).as_slice() {
            [] => self,
            names => self.hint(format!("did you mean {}?", names.join(" or "))),
        }
    }

    /// The kind of failure.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// The cause, without the excerpt and the hints.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The lines of advice, in the order in which they were added.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }

    /// Whether there is any advice.
    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&shorten_middle(&self.message)))?;

        if let Some(excerpt) = &self.excerpt {
            let [before, marked, after] = [&excerpt.before, &excerpt.marked, &excerpt.after]
                .map(|part| printable(&part.replace(char::is_whitespace, " ")).into_owned());
            let indent = " ".repeat(before.chars().count());
            let carets = "^".repeat(marked.chars().count().max(1));
            write!(f, "\n    {before}{marked}{after}\n    {indent}{carets}")?;
        }

        for hint in &self.hints {
            write!(f, "\n  {}", printable(&shorten_middle(hint)))?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// The first `count` characters of `text`, with an ellipsis if there are more.
fn keep_start(text: &str, count: usize) -> String {
    match text.char_indices().nth(count) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last `count` characters of `text`, with an ellipsis if there are more.
fn keep_end(text: &str, count: usize) -> String {
    match text.char_indices().nth_back(count) {
        Some((start, dropped)) => format!("…{}", &text[start + dropped.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// Cuts a long line in its middle, so that a huge name leaves room for the cause after it.
fn shorten_middle(line: &str) -> String {
    match line.char_indices().nth_back(MAX_LINE_LENGTH / 2) {
        Some((tail, _)) if tail > MAX_LINE_LENGTH => {
            keep_start(line, MAX_LINE_LENGTH / 2) + &line[tail..]
        }
        _ => line.to_owned(),
    }
}

/// The few candidates that are equally and least distant from `typed`, in any letter case.
fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Vec<String> {
    let typed = typed.to_lowercase();

    let mut near = Vec::new();
    for candidate in candidates {
        let name = candidate.as_ref();
        if let Some(distance) = distance(&typed, &name.to_lowercase()) {
            near.push((distance, name.to_owned()));
        }
    }
    near.sort();
    near.dedup();

    let least = near.first().map(|(distance, _)| *distance);
    near.into_iter()
        .take_while(|(distance, _)| Some(*distance) == least)
        .take(MAX_SUGGESTIONS)
        .map(|(_, name)| name)
        .collect()
}

/// The number of typos between the two, if few. A name that merely starts with `typed` comes last.
fn distance(typed: &str, name: &str) -> Option<usize> {
    let max_typos = typed.len().div_ceil(4).min(MAX_TYPOS);

    if name.len().abs_diff(typed.len()) <= max_typos {
        let typos = strsim::osa_distance(typed, name);
        if typos <= max_typos {
            return Some(typos);
        }
    }

    let is_prefix = typed.len() > 2 && name.starts_with(typed);
    is_prefix.then_some(max_typos + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stands_under_the_span() {
        let error = Diagnostic::new("unknown event")
            .at("cs,task-clok", 3..12)
            .suggest("task-clok", ["task-clock", "cpu-clock"]);

        assert_eq!(
            error.to_string(),
            "unknown event\n    cs,task-clok\n       ^^^^^^^^^\n  did you mean task-clock?"
        );
    }

    #[test]
    fn huge_input_is_shortened_and_keeps_the_cause() {
        let name = "é".repeat(100_000);
        let error = Diagnostic::new(format!("{name} is unknown")).at(&name, 2000..4000);

        let shown = error.to_string();
        assert!(shown.len() < 3000, "{shown}");
        assert!(shown.contains("is unknown"), "{shown}");
    }

    #[test]
    fn only_near_names_and_completions_are_suggested() {
        assert!(nearest("zzz", ["cs", "cycles"]).is_empty());
        assert_eq!(
            nearest("inst_retired", ["inst_retired.any", "cs"]),
            ["inst_retired.any"]
        );
    }
}
