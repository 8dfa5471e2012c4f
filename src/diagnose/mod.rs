//! `--diagnose`: follows the total of a run from its wall time down to one cause.
//!
//! `time` divides the wall time, which needs no PMU. If most of it is computing, `pipeline` follows
//! topdown. Either stops where the numbers do not support a further step, and says why. `advice` has
//! what each cause means and the command to run next.

mod advice;
mod findings;
mod pipeline;
mod time;

use std::borrow::Cow;
use std::ffi::OsString;

pub use findings::{Diagnosis, Share};

use crate::aggregate::Frame;
use crate::stream::{Status, Subject};

/// The events that a diagnosis reads, beside those of [`METRICS`].
pub const EVENTS: &str = "user_time,system_time,page-faults";
/// The metrics that divide the tasks' lives.
pub const METRICS: [&str; 3] = ["time_on_cpu", "time_runnable", "time_asleep"];
/// The metrics and groups that a diagnosis reads if the kernel and the CPU have them.
pub const OPTIONAL_METRICS: [&str; 3] = ["time_on_disk", "TopdownL1", "TopdownL2"];

/// The request for a diagnosis.
#[derive(Clone, Debug)]
pub struct Diagnoser {
    /// The counted command as a shell takes it, for the commands that are advised.
    command: String,
}

impl Diagnoser {
    /// A diagnoser for a run of the command with these `words`.
    pub fn of_command(words: &[OsString]) -> Self {
        let is_printable = |word: &&str| !word.contains(char::is_control);
        let printable = words.iter().map(|word| word.to_str().filter(is_printable));
        let words: Option<Vec<_>> = printable.map(|word| quoted(word?)).collect();

        match words {
            Some(words) => Self {
                command: words.join(" "),
            },
            None => Self::without_command(),
        }
    }

    /// A diagnoser for a command that cannot be printed as a shell takes it. A recording, for one,
    /// does not keep its words apart.
    pub fn without_command() -> Self {
        Self {
            command: "COMMAND".to_owned(),
        }
    }

    /// The diagnosis of `total`, which has one row for each event.
    pub fn diagnose(&self, total: &Frame) -> Diagnosis {
        let mut diagnosis = Diagnosis::default();
        time::follow(total, &mut diagnosis);

        let mut deeper_group = None;
        if diagnosis.cause() == Some(time::COMPUTING) {
            deeper_group = pipeline::follow(total, &mut diagnosis);
        }

        if diagnosis.shares.iter().any(|share| share.is_partial) {
            diagnosis.remark("The values marked [partial] lack some of the work.");
        }
        let usage = total.times.as_ref().and_then(|times| times.usage);
        if let Some(exit) = usage.filter(|exit| exit.status != Status::SUCCESS) {
            let status = exit.status.code();
            diagnosis.remark(format!(
                "The command ended with status {status}, so it may not have done its usual work."
            ));
        }

        advice::add(&mut diagnosis, deeper_group, &self.target(&total.subject));
        diagnosis
    }

    /// The end of a command line that counts or samples `subject` again, for evstat and for perf.
    fn target(&self, subject: &Subject) -> String {
        match subject {
            Subject::Processes(ids) => format!("-p {ids} -- sleep 10"),
            Subject::Threads(ids) => format!("-t {ids} -- sleep 10"),
            _ => format!("-- {}", self.command),
        }
    }
}

/// `word` as a shell takes it after a command's name, where `=` and its like need no quotes.
fn quoted(word: &str) -> Option<Cow<'_, str>> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "=,:@%+/._-".contains(letter);

    // zsh expands a word that starts with `=`.
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        return Some(word.into());
    }
    shlex::try_quote(word).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_need_quotes_have_them() {
        let words = ["dd", "if=/dev/zero", "a,b", "a b", "$x", "", "=ls"].map(OsString::from);
        let command = Diagnoser::of_command(&words).command;

        assert_eq!(command, "dd if=/dev/zero a,b 'a b' '$x' '' '=ls'");
    }
}
