//! The one error type below the command line: a cause, the place in the user's text, and what to try.

use std::ops::Range;
use std::{fmt, io};

use crate::text::printable;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Byte offsets into the text that was parsed.
pub type Span = Range<usize>;

/// How many characters of a long input are quoted on each side of the caret.
const CONTEXT: usize = 60;
const MAX_LINE_LENGTH: usize = 600;
const MAX_SUGGESTIONS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    message: String,
    place: Option<Box<Place>>,
    hints: Vec<String>,
    kind: FailureKind,
}

/// The failures that end the program in a way of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    Other,
    /// The options make no sense.
    Usage,
    /// Whoever read our output has gone.
    ClosedPipe,
    /// The kernel permits none of the counters.
    Denied,
    CommandMissing,
    CommandUnusable,
}

#[derive(Clone, Debug, PartialEq)]
struct Place {
    before: String,
    marked: String,
    after: String,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            hints: Vec::new(),
            kind: FailureKind::Other,
        }
    }

    pub fn failed_write(destination: &str, error: &io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe {
            FailureKind::ClosedPipe
        } else {
            FailureKind::Other
        };
        Self::new(format!("cannot write to {destination}: {error}")).of_kind(kind)
    }

    pub fn of_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn kind(&self) -> FailureKind {
        self.kind
    }

    /// Puts a caret under `span` of `source`.
    pub fn at(mut self, source: &str, span: Span) -> Self {
        let before = &source[..span.start];
        let skipped = before.chars().count().saturating_sub(CONTEXT);
        let ellipsis = if skipped > 0 { "…" } else { "" };
        self.place = Some(Box::new(Place {
            before: ellipsis
                .chars()
                .chain(before.chars().skip(skipped))
                .collect(),
            marked: clip(&source[span.clone()], CONTEXT),
            after: clip(&source[span.end..], CONTEXT),
        }));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        let new = Some(hint.into()).filter(|hint| !self.hints.contains(hint));
        self.hints.extend(new);
        self
    }

    pub fn hint_each(self, hints: impl IntoIterator<Item = String>) -> Self {
        hints.into_iter().fold(self, Self::hint)
    }

    /// Says what was being done, in front of the cause.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// Adds the candidates nearest to `typed`, if any is near.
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

    pub fn has_hints(&self) -> bool {
        !self.hints.is_empty()
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn hints(&self) -> &[String] {
        &self.hints
    }
}

fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Shortens a line in its middle, so that a huge name leaves room for the cause after it.
fn abridge(line: &str) -> String {
    match line.char_indices().nth_back(MAX_LINE_LENGTH / 2) {
        Some((tail, _)) if tail > MAX_LINE_LENGTH => {
            clip(line, MAX_LINE_LENGTH / 2) + &line[tail..]
        }
        _ => line.to_owned(),
    }
}

fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Vec<String> {
    let typed = typed.to_lowercase();
    let reach = typed.len().div_ceil(4).min(4);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let edits = (name.len().abs_diff(typed.len()) <= reach)
            .then(|| strsim::osa_distance(&typed, &name));
        let completes = typed.len() > 2 && name.starts_with(&typed);
        edits
            .filter(|&edits| edits <= reach)
            .or(completes.then_some(reach + 1))
    };
    let mut near: Vec<_> = candidates
        .into_iter()
        .filter_map(|name| Some((distance(name.as_ref())?, name.as_ref().to_owned())))
        .collect();
    near.sort();
    near.dedup();
    let best = near.first().map(|(distance, _)| *distance);
    let equally_near = near
        .into_iter()
        .take_while(|(distance, _)| Some(*distance) == best);
    equally_near
        .take(MAX_SUGGESTIONS)
        .map(|(_, name)| name)
        .collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&abridge(&self.message)))?;
        if let Some(place) = &self.place {
            let [before, marked, after] = [&place.before, &place.marked, &place.after]
                .map(|part| printable(&part.replace(char::is_whitespace, " ")).into_owned());
            let indent = " ".repeat(before.chars().count());
            let carets = "^".repeat(marked.chars().count().max(1));
            write!(f, "\n    {before}{marked}{after}\n    {indent}{carets}")?;
        }
        self.hints
            .iter()
            .try_for_each(|hint| write!(f, "\n  {}", printable(&abridge(hint))))
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caret_stands_under_the_span() {
        let error = Diagnostic::new("unknown event").at("cs,task-clok", 3..12);
        let shown = error
            .suggest("task-clok", ["task-clock", "cpu-clock"])
            .to_string();
        assert_eq!(
            shown,
            "unknown event\n    cs,task-clok\n       ^^^^^^^^^\n  did you mean task-clock?"
        );
    }

    #[test]
    fn huge_input_is_abridged_and_keeps_the_cause() {
        let name = "é".repeat(100_000);
        let shown = Diagnostic::new(format!("{name} is unknown"))
            .at(&name, 2000..4000)
            .to_string();
        assert!(
            shown.len() < 3000 && shown.contains("is unknown"),
            "{shown}"
        );
    }

    #[test]
    fn distant_names_are_not_suggested() {
        assert!(nearest("zzz", ["cs", "cycles"]).is_empty());
        assert_eq!(
            nearest("inst_retired", ["inst_retired.any", "cs"]),
            ["inst_retired.any"]
        );
    }
}
