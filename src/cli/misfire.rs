//! What a command that could not be run may have been meant as. Any first word that is no option
//! is taken for a program, so most slips on the command line end here.

use std::ffi::OsString;
use std::path::Path;

use super::commands;
use crate::diag::{Diagnostic, FailureKind};
use crate::resolve::Resolver;

/// perf's commands that sample or trace, less those that are also common programs.
const PERF_COMMANDS: &str = "annotate bench c2c kmem kvm lock mem probe sched trace";

pub fn did_not_start(error: &Diagnostic) -> bool {
    matches!(
        error.kind(),
        FailureKind::CommandMissing | FailureKind::CommandUnusable
    )
}

/// A name without a slash is looked for on the `PATH` alone.
pub fn file_here(word: &str) -> Option<String> {
    (!word.contains('/') && Path::new(word).is_file())
        .then(|| format!("for the file here, write ./{word}"))
}

/// Other errors pass unchanged.
pub fn explain(error: Diagnostic, command: &[OsString], resolver: &Resolver) -> Diagnostic {
    let Some(word) = command
        .first()
        .and_then(|word| word.to_str())
        .filter(|_| did_not_start(&error))
    else {
        return error;
    };
    let is_event = || {
        word.split(',')
            .next()
            .is_some_and(|first| resolver.lookup(first).is_some())
    };
    let has_the_space =
        |path: &Path| path.is_dir() && path.to_string_lossy().contains(char::is_whitespace);
    if Path::new(word).is_file() || Path::new(word).ancestors().any(has_the_space) {
        error.hint_each(file_here(word))
    } else if word.contains(char::is_whitespace) {
        error.hint(
            "the command is one word with spaces in it: drop the quotes, or put `sh -c` before it",
        )
    } else if commands::named(word).is_some() {
        error.hint(format!("`{word}` goes first: evstat {word} [OPTIONS]"))
    } else if word == "version" {
        error.hint("did you mean --version?")
    } else if PERF_COMMANDS.split(' ').any(|name| name == word) {
        error.hint(format!(
            "evstat only counts; `perf {word}` needs perf itself"
        ))
    } else if is_event() {
        error.hint("that is an event: give events to -e, joined by commas, and quote any braces")
    } else {
        error.suggest(word, commands::names())
    }
}
