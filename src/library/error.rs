//! The library's error type, and the engine's messages reworded for a caller with no command line.

use std::fmt;

use crate::diag::Diagnostic;

/// Why counters could not be opened or read.
///
/// Its `Display` gives the cause and then, on further lines, what to try. The wording may change.
///
/// ```
/// let error = evstat::Counters::open("page-fautls").unwrap_err();
/// assert!(error.to_string().contains("did you mean page-faults?"));
/// ```
#[derive(Clone)]
pub struct Error(String);

impl Error {
    pub(super) fn new(diagnostic: Diagnostic) -> Self {
        Self(without_flags(&diagnostic.to_string()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, because this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The engine's advice that names a flag, each with its counterpart for the library.
const REWORDINGS: [(&str, &str); 6] = [
    ("use -M ", "use CountersBuilder::metrics for "),
    ("use -e ", "use CountersBuilder::events for "),
    ("evstat -a -M ", "the metric "),
    ("evstat -a -e ", "the event "),
    ("--formula ", ""),
    (", --all-user and --all-kernel", ""),
];

/// A message of the engine, in which advice that names a flag is reworded or left out.
///
/// The first line is the cause. A line that is indented by four quotes the caller's own text.
pub(super) fn without_flags(message: &str) -> String {
    let mut lines = message.lines();
    let cause = lines.next().unwrap_or_default();
    let mut text = clauses_without_flags(cause).unwrap_or_else(|| cause.to_owned());

    for line in lines {
        let kept = if line.starts_with("    ") {
            Some(line.to_owned())
        } else {
            clauses_without_flags(line)
        };
        if let Some(kept) = kept {
            text += "\n";
            text += &kept;
        }
    }
    text
}

/// The clauses of `line` before the first that names a flag; `None` if there are none.
fn clauses_without_flags(line: &str) -> Option<String> {
    let mut line = line.to_owned();
    for (advice, counterpart) in REWORDINGS {
        line = line.replace(advice, counterpart);
    }

    let clauses = line.split("; ").take_while(|clause| !names_flag(clause));
    let kept: Vec<&str> = clauses.collect();
    (!kept.is_empty()).then(|| kept.join("; "))
}

fn names_flag(text: &str) -> bool {
    text.split_whitespace().any(|word| {
        let name = word.trim_start_matches('-');
        name.len() < word.len() && name.starts_with(char::is_alphabetic)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_that_names_a_flag_is_reworded_or_left_out() {
        let diagnostic = Diagnostic::new("unknown event; `evstat list --all` has more")
            .at("cs, -x", 4..6)
            .hint("it is a metric: use -M ipc")
            .hint("--cputype may have left it out")
            .hint("did you mean page-faults?");

        assert_eq!(
            Error::new(diagnostic).to_string(),
            "unknown event\n    cs, -x\n        ^^\n  \
             it is a metric: use CountersBuilder::metrics for ipc\n  did you mean page-faults?"
        );
    }
}
