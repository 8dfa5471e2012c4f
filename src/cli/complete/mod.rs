//! `evstat --complete WORDS…`: what the last of these words could become. The scripts in
//! `completions/` ask this, so that they know no option and no event themselves.
//!
//! The answer's first line is `words`, `files`, or `command N` if the workload starts at word N,
//! counted from 1. Each further line is a whole word, a tab and a description.

mod names;

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::{Arg, Command, CommandFactory, ValueHint};

use super::commands::{self, summary};
use super::environment::Environment;
use super::habits::needs_value;
use super::{generate, output};
use crate::format::Text;
use crate::stream::Status;
use names::Names;

/// What the shell should add to our candidates.
enum Besides {
    Nothing,
    Files,
    Command { start: usize },
}

/// The words that begin with what was typed.
struct Candidates<'a> {
    typed: &'a str,
    described: BTreeMap<String, String>,
}

impl Candidates<'_> {
    /// Offers `name` in place of `last`, which is the end of the typed word.
    fn offer(&mut self, last: &str, name: &str, description: &str) {
        // Shells insert the rest as it is, and a table may give an event any name.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.:/=".contains(c);
        let begins = name
            .get(..last.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(last));
        if begins && name[last.len()..].chars().all(is_plain) {
            let word = [&self.typed[..self.typed.len() - last.len()], name].concat();
            self.described
                .entry(word)
                .or_insert_with(|| description.to_owned());
        }
    }
}

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    // Shells hand the words over as typed, often with a quote still open.
    let words = Vec::from_iter(
        words
            .iter()
            .map(|word| word.to_string_lossy().replace(['\'', '"', '\\'], "")),
    );
    let (typed, before) = words
        .split_last()
        .map_or(("", &[][..]), |(last, before)| (last, before));
    let mut candidates = Candidates {
        typed,
        described: BTreeMap::new(),
    };
    let mut out = Text::default();
    match complete(before, &mut candidates, &Names(environment)) {
        Besides::Nothing => writeln!(out, "words"),
        Besides::Files => writeln!(out, "files"),
        Besides::Command { start } => writeln!(out, "command {}", start + 1),
    }
    for (word, description) in &candidates.described {
        out.name(word).push("\t").name(description).push("\n");
    }
    output::print(out.bytes())?;
    Ok(Status::SUCCESS)
}

fn complete(before: &[String], candidates: &mut Candidates, names: &Names) -> Besides {
    let tree = commands::tree().subcommand(generate::Args::command().name("--generate").hide(true));
    let (mut command, mut first, mut at) = (&tree, 0, 0);
    while let Some(word) = before.get(at) {
        let below = command
            .find_subcommand(word)
            .filter(|_| takes_a_subcommand(command, at - first));
        at += 1;
        if let Some(below) = below {
            (command, first) = (below, at);
        } else if let Some((option, None)) = option_with_value(command, word) {
            if at == before.len() {
                return value(option, candidates.typed, candidates, names);
            }
            at += 1;
        } else if runs_a_workload(command) && (word == "--" || !word.starts_with('-')) {
            return Besides::Command {
                start: if word == "--" { at } else { at - 1 },
            };
        }
    }
    let typed = candidates.typed;
    if let Some((option, Some(attached))) = option_with_value(command, typed) {
        return value(option, attached, candidates, names);
    }
    if typed.starts_with('-') {
        offer_options(command, candidates);
        if before.is_empty() {
            candidates.offer(
                typed,
                "--generate",
                "Write man pages or a completion script",
            );
            candidates.offer(typed, "--version", "Print the version");
        }
        return Besides::Nothing;
    }
    let shown = command
        .get_subcommands()
        .filter(|below| !below.is_hide_set());
    for below in shown.filter(|_| takes_a_subcommand(command, at - first)) {
        candidates.offer(typed, below.get_name(), &summary(below.get_about()));
    }
    match command.get_positionals().next() {
        // Every program on the PATH would bury our own commands.
        _ if before.is_empty() && typed.is_empty() => Besides::Nothing,
        _ if runs_a_workload(command) => Besides::Command { start: at },
        Some(operand) if operand.get_id() == "commands" => Besides::Command { start: at },
        Some(operand) => value(operand, typed, candidates, names),
        None => Besides::Nothing,
    }
}

/// As in perf, `record` and `report` may follow options.
fn takes_a_subcommand(command: &Command, words_after_it: usize) -> bool {
    words_after_it == 0 || command.get_name() == "stat"
}

fn runs_a_workload(command: &Command) -> bool {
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
        let (name, attached) = long
            .split_once('=')
            .map_or((long, None), |(name, value)| (name, Some(value)));
        let option = command
            .get_arguments()
            .find(|option| option.get_long() == Some(name))?;
        return (attached.is_some() || needs_value(option)).then_some((option, attached));
    }
    let letters = word.strip_prefix('-')?;
    letters.char_indices().find_map(|(at, letter)| {
        let option = command
            .get_arguments()
            .find(|option| option.get_short() == Some(letter))?;
        let attached = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
        needs_value(option).then_some((option, attached))
    })
}

fn offer_options(command: &Command, candidates: &mut Candidates) {
    let typed = candidates.typed;
    candidates.offer(typed, "--help", "Print help");
    for option in command
        .get_arguments()
        .filter(|option| !option.is_hide_set())
    {
        let long = option.get_long().map(|name| format!("--{name}"));
        let spellings = long
            .into_iter()
            .chain(option.get_short().map(|letter| format!("-{letter}")));
        for spelling in spellings.filter(|spelling| spelling.starts_with(typed)) {
            candidates.offer(typed, &spelling, &summary(option.get_help()));
        }
    }
}

fn value(option: &Arg, typed: &str, candidates: &mut Candidates, names: &Names) -> Besides {
    for choice in option
        .get_possible_values()
        .iter()
        .filter(|choice| !choice.is_hide_set())
    {
        candidates.offer(typed, choice.get_name(), &summary(choice.get_help()));
    }
    match option.get_id().as_str() {
        "event" => names.events(typed, candidates),
        "metrics" => names.metrics(typed, candidates),
        "unit" | "pmu_filter" => names.pmus(typed, "", candidates),
        "comm" => names.process_names(typed, candidates),
        "pid" => names.process_ids(typed, candidates),
        "cputype" => names.core_types(typed, candidates),
        "words" => names.things_to_list(typed, candidates),
        "per_cache" => ["L1", "L2", "L3"]
            .iter()
            .for_each(|level| candidates.offer(typed, level, "")),
        _ if option.get_value_hint() == ValueHint::AnyPath => return Besides::Files,
        _ => {}
    }
    Besides::Nothing
}
