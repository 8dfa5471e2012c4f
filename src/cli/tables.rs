//! `evstat tables`: installs, lists and removes vendor tables.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::environment::Environment;
use crate::stream::Status;
use crate::tables::{EntryTotals, Installation, TableStore};
use crate::text::printable;

const MAX_PROBLEMS_SHOWN: usize = 50;

/// Install, list and remove vendors' tables of events and metrics
#[derive(clap::Parser)]
#[command(
    name = "evstat tables",
    bin_name = "evstat tables",
    no_binary_name = true
)]
pub struct Args {
    #[command(subcommand)]
    action: TablesAction,
}

#[derive(clap::Subcommand)]
enum TablesAction {
    /// Index the kernel's pmu-events or Intel's perfmon, and use it from now on
    Install {
        /// A directory or a tar archive (plain, gz or xz); a whole kernel source tree will do
        path: PathBuf,
        /// What to call these tables; they replace any of that name [default: linux or perfmon]
        #[arg(long)]
        name: Option<String>,
    },
    /// Show the installed tables, those that take precedence first
    List,
    /// Remove installed tables
    Remove {
        /// As `list` shows it [default: all]
        name: Option<String>,
    },
}

/// Runs the command.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args = <Args as clap::Parser>::try_parse_from(words)?;
    let store = TableStore::new(&environment.sources)
        .context("there is no directory for tables: set HOME or XDG_DATA_HOME")?;

    match args.action {
        TablesAction::Install { path, name } => {
            print_installation(&store.install(&path, name.as_deref())?)?;
        }
        TablesAction::List => list(&store)?,
        TablesAction::Remove { name } => remove(&store, name.as_deref())?,
    }
    Ok(Status::SUCCESS)
}

fn print_installation(installation: &Installation) -> io::Result<()> {
    let report = &installation.report;

    let mut err = io::stderr();
    for problem in report.problems.iter().take(MAX_PROBLEMS_SHOWN) {
        writeln!(err, "skipped {}", printable(&problem.to_string()))?;
    }
    if report.problem_count > MAX_PROBLEMS_SHOWN {
        let more = report.problem_count - MAX_PROBLEMS_SHOWN;
        writeln!(err, "and {more} more")?;
    }

    let verb = if installation.replaced_earlier {
        "Replaced"
    } else {
        "Installed"
    };
    let mut skipped = describe(report.skipped);
    if let others @ 1.. = report.other_problem_count() {
        skipped += &format!(", {others} unreadable files or other entries");
    }

    let mut out = io::stdout();
    let path = display(&installation.path);
    writeln!(out, "{verb} '{}': {path}", installation.name)?;
    writeln!(out, "  loaded:  {}", describe(report.loaded))?;
    writeln!(out, "  skipped: {skipped}")
}

fn list(store: &TableStore) -> anyhow::Result<()> {
    let mut out = io::stdout();
    let names = store.names()?;
    if names.is_empty() {
        writeln!(out, "{}", none_installed(store))?;
        writeln!(out, "To add some, run: evstat tables install PATH")?;
        return Ok(());
    }

    let width = names.iter().map(String::len).fold("NAME".len(), usize::max);
    writeln!(out, "{:width$}  MODELS   EVENTS  METRICS  SOURCE", "NAME")?;

    let mut unusable = Vec::new();
    for name in &names {
        match store.summary(name) {
            Ok(summary) => writeln!(
                out,
                "{name:width$}  {:6}  {:7}  {:7}  {}",
                summary.models,
                summary.totals.events,
                summary.totals.metrics,
                printable(&summary.source)
            )?,
            Err(error) => {
                writeln!(io::stderr(), "{error}")?;
                unusable.push(name.as_str());
            }
        }
    }

    if !unusable.is_empty() {
        bail!("these tables cannot be used: {}", unusable.join(", "));
    }
    Ok(())
}

fn remove(store: &TableStore, name: Option<&str>) -> anyhow::Result<()> {
    let mut out = io::stdout();
    let removed = store.remove(name)?;

    if removed.is_empty() {
        writeln!(out, "{}", none_installed(store))?;
    }
    for name in removed {
        writeln!(out, "Removed '{name}'")?;
    }
    Ok(())
}

fn none_installed(store: &TableStore) -> String {
    format!("No tables are installed in {}.", display(store.directory()))
}

fn describe(totals: EntryTotals) -> String {
    format!("{} events, {} metrics", totals.events, totals.metrics)
}

fn display(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
