//! `evstat --complete WORDS…`: what the last of these words could become. The scripts in
//! `completions/` ask this, so that they know no option and no event themselves.
//!
//! The answer's first line is `words`, `files`, or `command N` if the command to be counted starts
//! at word N, counted from 1. Each further line is a whole word, a tab and a description.

mod candidates;
mod names;

use std::ffi::OsString;

use candidates::Candidates;
use clap::{Arg, Command, ValueHint};
use names::MachineNames;

use super::args::needs_value;
use super::cmd::{self, first_line};
use super::environment::Environment;
use crate::format::Text;
use crate::output;
use crate::stream::Status;

/// What the shell should add to our candidates.
enum ShellCompletion {
    Nothing,
    Files,
    /// Its own completion of the command line that begins at the word with this index.
    Command(usize),
}

/// Runs `--complete`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    // Shells hand the words over as typed, often with a quote still open.
    let mut words: Vec<_> = words
        .iter()
        .map(|word| word.to_string_lossy().replace(['\'', '"', '\\'], ""))
        .collect();
    let typed = words.pop().unwrap_or_default();

    let mut candidates = Candidates::new(&typed);
    let mut out = Text::default();
    match complete(&words, &mut candidates, &MachineNames::new(environment)) {
        ShellCompletion::Nothing => writeln!(out, "words"),
        ShellCompletion::Files => writeln!(out, "files"),
        ShellCompletion::Command(start) => writeln!(out, "command {}", start + 1),
    }
    candidates.write(&mut out);

    output::print(out.bytes())?;
    Ok(Status::SUCCESS)
}

/// Follows the words `before` the typed one to the command or option that it belongs to.
fn complete(
    before: &[String],
    candidates: &mut Candidates,
    names: &MachineNames,
) -> ShellCompletion {
    let generate = cmd::generate::definition().name("--generate").hide(true);
    let tree = cmd::tree().subcommand(generate);

    let mut command = &tree;
    let mut takes_subcommand = true;
    let mut words = before.iter().enumerate();
    while let Some((index, word)) = words.next() {
        if takes_subcommand && let Some(below) = command.find_subcommand(word) {
            command = below;
            continue;
        }
        // As in perf, `record` and `report` may follow options.
        takes_subcommand = command.get_name() == "stat";

        if let Some((option, None)) = option_with_value(command, word) {
            if words.next().is_none() {
                return complete_value(option, candidates.typed, candidates, names);
            }
        } else if runs_a_command(command) && word == "--" {
            return ShellCompletion::Command(index + 1);
        } else if runs_a_command(command) && !word.starts_with('-') {
            return ShellCompletion::Command(index);
        }
    }

    let typed = candidates.typed;
    if let Some((option, Some(attached))) = option_with_value(command, typed) {
        return complete_value(option, attached, candidates, names);
    }
    if typed.starts_with('-') {
        offer_options(command, before.is_empty(), candidates);
        return ShellCompletion::Nothing;
    }

    for below in command.get_subcommands() {
        if takes_subcommand && !below.is_hide_set() {
            candidates.offer(typed, below.get_name(), &first_line(below.get_about()));
        }
    }
    match command.get_positionals().next() {
        // Every program on the PATH would bury our own commands.
        _ if before.is_empty() && typed.is_empty() => ShellCompletion::Nothing,
        Some(operand) if matches!(operand.get_id().as_str(), "command" | "commands") => {
            ShellCompletion::Command(before.len())
        }
        Some(operand) => complete_value(operand, typed, candidates, names),
        None => ShellCompletion::Nothing,
    }
}

/// Whether the first operand and all words after it are a command to run.
fn runs_a_command(command: &Command) -> bool {
    command
        .get_positionals()
        .any(|operand| operand.get_id() == "command")
}

/// The option in `word` that takes a value, and the value if it is attached, as in `-aecs`.
fn option_with_value<'c, 'w>(
    command: &'c Command,
    word: &'w str,
) -> Option<(&'c Arg, Option<&'w str>)> {
    if let Some(long) = word.strip_prefix("--") {
        let (name, attached) = match long.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (long, None),
        };
        let mut options = command.get_arguments();
        let option = options.find(|option| option.get_long() == Some(name))?;
        return (attached.is_some() || needs_value(option)).then_some((option, attached));
    }

    let letters = word.strip_prefix('-')?;
    letters.char_indices().find_map(|(index, letter)| {
        let mut options = command.get_arguments();
        let option = options.find(|option| option.get_short() == Some(letter))?;
        let rest = &letters[index + letter.len_utf8()..];
        needs_value(option).then_some((option, (!rest.is_empty()).then_some(rest)))
    })
}

fn offer_options(command: &Command, is_first_word: bool, candidates: &mut Candidates) {
    let typed = candidates.typed;

    candidates.offer(typed, "--help", "Print help");
    if is_first_word {
        candidates.offer(
            typed,
            "--generate",
            "Write man pages or a completion script",
        );
        candidates.offer(typed, "--version", "Print the version");
    }

    let options = command.get_arguments();
    for option in options.filter(|option| !option.is_hide_set()) {
        let long = option.get_long().map(|name| format!("--{name}"));
        let short = option.get_short().map(|letter| format!("-{letter}"));

        // Unlike names, options differ by case.
        for spelling in [long, short].into_iter().flatten() {
            if spelling.starts_with(typed) {
                candidates.offer(typed, &spelling, &first_line(option.get_help()));
            }
        }
    }
}

fn complete_value(
    option: &Arg,
    typed: &str,
    candidates: &mut Candidates,
    names: &MachineNames,
) -> ShellCompletion {
    for choice in option.get_possible_values() {
        if !choice.is_hide_set() {
            candidates.offer(typed, choice.get_name(), &first_line(choice.get_help()));
        }
    }

    match option.get_id().as_str() {
        "event" => names.events(typed, candidates),
        "metrics" => names.metrics(typed, candidates),
        "unit" | "pmu_filter" => names.pmus(typed, "", candidates),
        "comm" => names.process_names(typed, candidates),
        "pid" => names.process_ids(typed, candidates),
        "cputype" => names.core_types(typed, candidates),
        "words" => names.things_to_list(typed, candidates),
        "per_cache" => {
            for level in ["L1", "L2", "L3"] {
                candidates.offer(typed, level, "");
            }
        }
        _ if option.get_value_hint() == ValueHint::AnyPath => return ShellCompletion::Files,
        _ => {}
    }
    ShellCompletion::Nothing
}
