//! Hints for a command that could not be run.
//!
//! Any first word that is no option is taken for a program, so most typing errors end here.

use std::ffi::OsString;
use std::path::Path;

use crate::diag::Diagnostic;
use crate::resolve::Resolver;
use crate::session::{did_not_start, hint_for_local_file};

/// perf's commands that sample or trace, less those that are also common programs.
const PERF_COMMANDS: [&str; 10] = [
    "annotate", "bench", "c2c", "kmem", "kvm", "lock", "mem", "probe", "sched", "trace",
];

/// Adds what `command` may have been meant as, if `error` says that it did not start.
pub fn add(error: Diagnostic, command: &[OsString], resolver: &Resolver) -> Diagnostic {
    let word = match command.first().and_then(|word| word.to_str()) {
        Some(word) if did_not_start(&error) => word,
        _ => return error,
    };

    if is_meant_as_path(Path::new(word)) {
        error.hint_each(hint_for_local_file(word))
    } else if word.contains(char::is_whitespace) {
        error.hint(
            "the command is one word with spaces in it: drop the quotes, or put `sh -c` before it",
        )
    } else if super::named(word).is_some() {
        error.hint(format!("`{word}` goes first: evstat {word} [OPTIONS]"))
    } else if word == "version" {
        error.hint("did you mean --version?")
    } else if PERF_COMMANDS.contains(&word) {
        error.hint(format!(
            "evstat only counts; `perf {word}` needs perf itself"
        ))
    } else if starts_with_event(word, resolver) {
        error.hint("that is an event: give events to -e, joined by commas, and quote any braces")
    } else {
        error.suggest(word, super::top_level().map(|command| command.name))
    }
}

/// Whether it is a file, or the spaces in it belong to the name of a directory that exists.
fn is_meant_as_path(path: &Path) -> bool {
    let has_space = |path: &Path| path.to_string_lossy().contains(char::is_whitespace);

    path.is_file()
        || path
            .ancestors()
            .any(|path| path.is_dir() && has_space(path))
}

fn starts_with_event(list: &str, resolver: &Resolver) -> bool {
    let first = list.split(',').next().unwrap_or(list);
    resolver.lookup(first).is_some()
}
