//! `evstat --generate`: man pages from the definitions behind `--help`, and the completion scripts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Command, Parser};
use clap_mangen::Man;

use super::{VERSION, commands, output};
use crate::diag::{Diagnostic, Result};
use crate::stream::Status;

/// Write the man pages, or print a shell's completion script
#[derive(Parser)]
#[command(
    bin_name = "evstat --generate",
    no_binary_name = true,
    disable_help_subcommand = true
)]
pub enum Args {
    /// Write a man page for each command
    Man {
        /// Where to put them, as in ~/.local/share/man/man1
        folder: PathBuf,
    },
    /// Print the completion script for bash
    Bash,
    /// Print the completion script for zsh
    Zsh,
    /// Print the completion script for fish
    Fish,
}

pub fn main(words: &[OsString]) -> anyhow::Result<Status> {
    match Args::try_parse_from(words)? {
        Args::Man { folder } => write_pages(&folder),
        Args::Bash => output::print(include_bytes!("../../completions/evstat.bash")),
        Args::Zsh => output::print(include_bytes!("../../completions/_evstat")),
        Args::Fish => output::print(include_bytes!("../../completions/evstat.fish")),
    }?;
    Ok(Status::SUCCESS)
}

fn write_pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| write_page(titled(commands::tree(), "evstat"), folder))
        .map_err(|error| Diagnostic::failed_write(&folder.display().to_string(), &error))
}

fn write_page(command: Command, folder: &Path) -> std::io::Result<()> {
    command
        .get_subcommands()
        .try_for_each(|below| write_page(below.clone(), folder))?;
    let has_examples = command
        .get_long_about()
        .is_some_and(|text| text.to_string().contains("\n  "));
    let (page, mut roff) = (
        Man::new(command).source(format!("evstat {VERSION}")),
        Vec::new(),
    );
    page.render(&mut roff)?;
    // `.nf` keeps the columns of the examples, which man would fill like prose.
    let heading = ".SH DESCRIPTION\n";
    let unfilled = [heading, if has_examples { ".nf\n" } else { "" }].concat();
    std::fs::write(
        folder.join(page.get_filename()),
        String::from_utf8_lossy(&roff)
            .replace(heading, &unfilled)
            .replace(".SH EXTRA\n", ".SH NOTES\n.nf\n"),
    )
}

/// A page's NAME has room for one line; the rest of the introduction becomes its DESCRIPTION.
fn titled(command: Command, typed: &str) -> Command {
    let introduction = command
        .get_long_about()
        .or(command.get_about())
        .cloned()
        .unwrap_or_default();
    command
        .about(commands::summary(Some(&introduction)))
        .long_about(introduction)
        .bin_name(typed)
        .display_name(typed.replace(' ', "-"))
        .disable_help_subcommand(true)
        .mut_subcommands(|below| {
            let typed = format!("{typed} {}", below.get_name());
            titled(below, &typed)
        })
}
