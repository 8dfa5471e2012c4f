//! The one table of commands, from which dispatch, completion and the man pages all work.

use std::ffi::OsString;

use clap::{Command, CommandFactory};

use super::environment::Environment;
use super::{compare, doctor, explain, list, replay, serve, stat, tables};
use crate::stream::Status;

pub struct Subcommand {
    pub name: &'static str,
    /// Built only when needed: a definition costs start-up time.
    definition: fn() -> Command,
    /// Takes the words after the name.
    pub main: fn(&[OsString], &Environment) -> anyhow::Result<Status>,
}

const SUBCOMMANDS: &[Subcommand] = &[
    Subcommand {
        name: "stat",
        definition: stat_with_verbs,
        main: stat::main,
    },
    Subcommand {
        name: "list",
        definition: list::Args::command,
        main: list::main,
    },
    Subcommand {
        name: "explain",
        definition: explain::command,
        main: explain::main,
    },
    Subcommand {
        name: "compare",
        definition: compare::command,
        main: compare::main,
    },
    Subcommand {
        name: "serve",
        definition: serve::Args::command,
        main: serve::main,
    },
    Subcommand {
        name: "doctor",
        definition: doctor::Args::command,
        main: doctor::main,
    },
    Subcommand {
        name: "tables",
        definition: tables::Args::command,
        main: tables::main,
    },
];

pub fn named(name: &str) -> Option<&'static Subcommand> {
    SUBCOMMANDS.iter().find(|command| command.name == name)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    SUBCOMMANDS.iter().map(|command| command.name)
}

/// Whether `words` are nothing but the name of a command, such as `stat record`.
pub fn is_topic(words: &[OsString]) -> bool {
    words
        .iter()
        .try_fold(&tree(), |command, word| command.find_subcommand(word))
        .is_some()
}

/// The whole program as one definition, to read from. Nothing is parsed with it.
pub fn tree() -> Command {
    stat::Args::command().subcommands(
        SUBCOMMANDS
            .iter()
            .map(|command| (command.definition)().name(command.name)),
    )
}

fn stat_with_verbs() -> Command {
    let record = stat::for_recording(stat::Args::command()).name("record");
    stat::Args::command().subcommands([record, replay::Args::command().name("report")])
}

/// The first line of a command's or an option's help.
pub fn summary(help: Option<&clap::builder::StyledStr>) -> String {
    let help = help.map(ToString::to_string).unwrap_or_default();
    help.lines()
        .next()
        .unwrap_or_default()
        .trim_end_matches('.')
        .to_owned()
}
