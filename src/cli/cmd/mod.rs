//! The commands, and the one table of them from which dispatch, help, completion and the man pages
//! all work.

mod compare;
mod doctor;
mod exec_hints;
mod explain;
pub mod generate;
mod list;
mod report;
mod serve;
pub mod stat;
mod tables;

use std::ffi::OsString;

use clap::Command;
use clap::builder::StyledStr;

use super::environment::Environment;
use crate::stream::Status;

/// perf's name for a recording, so that scripts that record and then report need no change.
const DEFAULT_RECORDING: &str = "perf.data";

/// A command of evstat's.
pub struct Subcommand {
    /// As it is typed. A name of two words is below the command of the first.
    name: &'static str,
    /// Its line in `evstat --help`.
    summary: &'static str,
    /// Built only when needed, because a definition costs start-up time.
    definition: fn() -> Command,
    /// Takes the words after the name.
    pub main: fn(&[OsString], &Environment) -> anyhow::Result<Status>,
}

/// The default command comes first.
const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand {
        name: "stat",
        summary: "count; the name may be left out",
        definition: stat::definition,
        main: stat::main,
    },
    Subcommand {
        name: "list",
        summary: "the events and metrics of this machine",
        definition: list::definition,
        main: list::main,
    },
    Subcommand {
        name: "explain",
        summary: "what these options would open, without counting",
        definition: explain::definition,
        main: explain::main,
    },
    Subcommand {
        name: "doctor",
        summary: "what this host can count, and how to fix the rest",
        definition: doctor::definition,
        main: doctor::main,
    },
    Subcommand {
        name: "serve",
        summary: "count, and serve the counts to Prometheus",
        definition: serve::definition,
        main: serve::main,
    },
    Subcommand {
        name: "compare",
        summary: "how two or more commands differ, with intervals and verdicts",
        definition: compare::definition,
        main: compare::main,
    },
    Subcommand {
        name: "stat record",
        summary: "count, and keep the readings in a file",
        definition: stat::record_definition,
        main: stat::record_main,
    },
    Subcommand {
        name: "stat report",
        summary: "print a recording, grouped and formatted anew",
        definition: report::definition,
        main: report::main,
    },
    Subcommand {
        name: "tables",
        summary: "install vendors' tables of events and metrics",
        definition: tables::definition,
        main: tables::main,
    },
];

/// The command whose name is the one word `name`.
pub fn named(name: &str) -> Option<&'static Subcommand> {
    top_level().find(|command| command.name == name)
}

fn top_level() -> impl Iterator<Item = &'static Subcommand> {
    SUBCOMMANDS
        .iter()
        .filter(|command| !command.name.contains(' '))
}

/// The commands directly below `parent`, each with the last word of its name.
fn below(parent: &str) -> impl Iterator<Item = (&'static str, &'static Subcommand)> {
    SUBCOMMANDS.iter().filter_map(move |command| {
        let (first, last) = command.name.split_once(' ')?;
        (first == parent).then_some((last, command))
    })
}

/// A line of help for each command but the default one.
fn overview() -> String {
    const NAME_WIDTH: usize = 15;
    let mut lines = String::new();

    for command in &SUBCOMMANDS[1..] {
        lines += &format!("  {:NAME_WIDTH$}{}\n", command.name, command.summary);
    }
    lines
}

/// Whether `words` are nothing but the name of a command, such as `stat record`.
pub fn is_help_topic(words: &[OsString]) -> bool {
    words
        .iter()
        .try_fold(&tree(), |command, word| command.find_subcommand(word))
        .is_some()
}

/// The whole program as one definition, to read from. Nothing is parsed with it.
pub fn tree() -> Command {
    let mut tree = stat::definition();

    for command in top_level() {
        let verbs = below(command.name).map(|(name, verb)| (verb.definition)().name(name));
        tree = tree.subcommand((command.definition)().name(command.name).subcommands(verbs));
    }
    tree
}

/// The first line of a command's or an option's help.
pub fn first_line(help: Option<&StyledStr>) -> String {
    let help = help.map(ToString::to_string).unwrap_or_default();
    let line = help.lines().next().unwrap_or_default();

    line.trim_end_matches('.').to_owned()
}
