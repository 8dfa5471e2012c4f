//! `evstat --generate`: man pages from the definitions behind `--help`, and the completion scripts.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Command, CommandFactory, Parser};
use clap_mangen::Man;

use crate::cli::VERSION;
use crate::output;
use crate::stream::Status;
use crate::text::printable;

/// Write the man pages, or print a shell's completion script
#[derive(Parser)]
#[command(bin_name = "evstat --generate")]
#[command(no_binary_name = true, disable_help_subcommand = true)]
enum GenerateArgs {
    /// Write a man page for each command
    Man {
        /// Where to put them, as in ~/.local/share/man/man1
        directory: PathBuf,
    },
    /// Print the completion script for bash
    Bash,
    /// Print the completion script for zsh
    Zsh,
    /// Print the completion script for fish
    Fish,
}

/// The options and help of `--generate`.
pub fn definition() -> Command {
    GenerateArgs::command()
}

/// Runs `--generate`.
pub fn main(words: &[OsString]) -> anyhow::Result<Status> {
    match GenerateArgs::try_parse_from(words)? {
        GenerateArgs::Man { directory } => {
            fs::create_dir_all(&directory).with_context(|| cannot_write(&directory))?;
            write_pages(for_manual(super::tree(), "evstat"), &directory)?;
        }
        GenerateArgs::Bash => output::print(include_bytes!("../../../completions/evstat.bash"))?,
        GenerateArgs::Zsh => output::print(include_bytes!("../../../completions/_evstat"))?,
        GenerateArgs::Fish => output::print(include_bytes!("../../../completions/evstat.fish"))?,
    }
    Ok(Status::SUCCESS)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {}", printable(&path.to_string_lossy()))
}

/// Writes the page of `command` and those of the commands below it.
fn write_pages(command: Command, directory: &Path) -> anyhow::Result<()> {
    for below in command.get_subcommands() {
        write_pages(below.clone(), directory)?;
    }

    let has_examples = command
        .get_long_about()
        .is_some_and(|text| text.to_string().contains("\n  "));
    let page = Man::new(command).source(format!("evstat {VERSION}"));
    let mut roff = Vec::new();
    page.render(&mut roff)?;

    // `.nf` keeps the columns of the examples, which man would fill like prose.
    let mut roff = String::from_utf8(roff)?.replace(".SH EXTRA\n", ".SH NOTES\n.nf\n");
    if has_examples {
        roff = roff.replace(".SH DESCRIPTION\n", ".SH DESCRIPTION\n.nf\n");
    }

    let path = directory.join(page.get_filename());
    fs::write(&path, roff).with_context(|| cannot_write(&path))
}

/// A page's NAME has room for one line, so the whole introduction becomes its DESCRIPTION.
fn for_manual(command: Command, typed: &str) -> Command {
    let introduction = command.get_long_about().or(command.get_about());
    let introduction = introduction.cloned().unwrap_or_default();

    command
        .about(super::first_line(Some(&introduction)))
        .long_about(introduction)
        .bin_name(typed)
        .display_name(typed.replace(' ', "-"))
        .disable_help_subcommand(true)
        .mut_subcommands(|below| {
            let typed = format!("{typed} {}", below.get_name());
            for_manual(below, &typed)
        })
}
