//! `evstat tables`: installs, lists and removes vendor tables.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::{Command, CommandFactory, Parser};

use crate::cli::environment::Environment;
use crate::output;
use crate::stream::Status;
use crate::tables::{EntryTotals, Installation, TableStore, default_tables_url};
use crate::text::printable;

const MAX_PROBLEMS_SHOWN: usize = 50;

/// Install, list and remove vendors' tables of events and metrics
#[derive(Parser)]
#[command(
    name = "evstat tables",
    bin_name = "evstat tables",
    no_binary_name = true
)]
struct TablesArgs {
    #[command(subcommand)]
    action: TablesAction,
}

#[derive(clap::Subcommand)]
enum TablesAction {
    /// Add the vendors' descriptions and metrics, from the kernel's pmu-events or Intel's perfmon
    Install {
        /// A directory or a tar archive (plain, gz or xz); a whole kernel source tree will do
        #[arg(required_unless_present = "download")]
        path: Option<PathBuf>,
        /// Fetch this CPU's tables from the kernel's repository, or EVSTAT_TABLES_MIRROR, with curl
        #[arg(long, conflicts_with = "path")]
        download: bool,
        /// Download for this CPU instead, such as GenuineIntel-6-8F-8
        #[arg(long, value_name = "ID", conflicts_with = "path")]
        cpu: Option<String>,
        /// What to call these tables; they replace any of that name [default: linux, perfmon or
        /// linux-MODEL]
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

/// The options and help of `tables`.
pub fn definition() -> Command {
    TablesArgs::command()
}

/// Runs `tables`.
pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args = TablesArgs::try_parse_from(words)?;
    let store = TableStore::new(&environment.sources)
        .context("there is no directory for tables: set HOME or XDG_DATA_HOME")?;

    match args.action {
        TablesAction::Install {
            path: Some(path),
            name,
            ..
        } => {
            print_installation(&store.install(&path, name.as_deref())?)?;
        }
        TablesAction::Install { cpu, name, .. } => {
            download(&store, cpu, name.as_deref(), environment)?
        }
        TablesAction::List => list(&store, &TableStore::system(&environment.sources))?,
        TablesAction::Remove { name } => remove(&store, name.as_deref())?,
    }
    Ok(Status::SUCCESS)
}

fn download(
    store: &TableStore,
    cpuid: Option<String>,
    name: Option<&str>,
    environment: &Environment,
) -> anyhow::Result<()> {
    let cpuids = match cpuid {
        Some(cpuid) => vec![cpuid],
        None => {
            let models = environment.machine().models().into_iter();
            TableStore::distinct_models(models.map(|model| model.cpuid).collect())
        }
    };
    if name.is_some() && cpuids.len() > 1 {
        bail!(
            "--name needs --cpu here, because each has its own table: {}",
            cpuids.join(", ")
        );
    }

    let url = environment
        .tables_mirror()
        .unwrap_or_else(default_tables_url);
    for cpuid in cpuids {
        print_installation(&store.download(&url, &cpuid, name)?)?;
    }
    Ok(())
}

fn print_installation(installation: &Installation) -> anyhow::Result<()> {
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

    let mut text = format!(
        "{verb} '{}': {}\n",
        installation.name,
        display(&installation.path)
    );
    text += &format!("  loaded:  {}\n", describe(report.loaded));
    text += &format!("  skipped: {skipped}\n");
    Ok(output::print(text.as_bytes())?)
}

fn list(own_store: &TableStore, system_stores: &[TableStore]) -> anyhow::Result<()> {
    let mut installed = Vec::new();
    for store in std::iter::once(own_store).chain(system_stores) {
        installed.extend(store.names()?.into_iter().map(|name| (store, name)));
    }
    if installed.is_empty() {
        let text =
            none_installed(own_store) + "To add some, run: evstat tables install --download\n";
        return Ok(output::print(text.as_bytes())?);
    }

    let lengths = installed.iter().map(|(_, name)| name.len());
    let width = lengths.fold("NAME".len(), usize::max);
    let mut text = format!("{:width$}  MODELS   EVENTS  METRICS  SOURCE\n", "NAME");
    let mut unusable = Vec::new();

    for (store, name) in &installed {
        let summary = match store.summary(name) {
            Ok(summary) => summary,
            Err(error) => {
                writeln!(io::stderr(), "{error}")?;
                unusable.push(name.as_str());
                continue;
            }
        };

        let mut source = printable(&summary.source).into_owned();
        if store.directory() != own_store.directory() {
            source += &format!(" (in {})", display(store.directory()));
        }
        let (models, EntryTotals { events, metrics }) = (summary.models, summary.totals);
        text += &format!("{name:width$}  {models:6}  {events:7}  {metrics:7}  {source}\n");
    }

    output::print(text.as_bytes())?;
    if !unusable.is_empty() {
        bail!("these tables cannot be used: {}", unusable.join(", "));
    }
    Ok(())
}

fn remove(store: &TableStore, name: Option<&str>) -> anyhow::Result<()> {
    let removed = store.remove(name)?;

    let mut text = String::new();
    if removed.is_empty() {
        text = none_installed(store);
    }
    for name in removed {
        text += &format!("Removed '{name}'\n");
    }
    Ok(output::print(text.as_bytes())?)
}

fn none_installed(store: &TableStore) -> String {
    format!(
        "No tables are installed in {}.\n",
        display(store.directory())
    )
}

fn describe(totals: EntryTotals) -> String {
    format!("{} events, {} metrics", totals.events, totals.metrics)
}

fn display(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
