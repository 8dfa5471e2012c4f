//! `evstat tables`: installs, lists and removes vendor tables.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::environment::Environment;
use crate::diag::Diagnostic;
use crate::stream::Status;
use crate::tables::{Store, Totals};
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
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Index the kernel's pmu-events or Intel's perfmon, and use it from now on
    Install {
        /// A folder or a tar archive (plain, gz or xz); a whole kernel source tree will do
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

pub fn main(words: &[OsString], environment: &Environment) -> anyhow::Result<Status> {
    let args = <Args as clap::Parser>::try_parse_from(words)?;
    let store = Store::new(&environment.sources)
        .context("there is no folder for tables: set HOME or XDG_DATA_HOME")?;
    let (out, err) = (&mut io::stdout().lock(), &mut io::stderr().lock());
    match args.action {
        Action::Install { path, name } => install(&store, &path, name.as_deref(), out, err),
        Action::List => list(&store, out, err),
        Action::Remove { name } => remove(&store, name.as_deref(), out),
    }?;
    Ok(Status::SUCCESS)
}

fn install(
    store: &Store,
    source: &Path,
    name: Option<&str>,
    out: &mut impl Write,
    err: &mut impl Write,
) -> anyhow::Result<()> {
    let installed = store.install(source, name)?;
    let report = &installed.report;
    for problem in report.problems.iter().take(MAX_PROBLEMS_SHOWN) {
        writeln!(err, "skipped {}", Diagnostic::from(problem.clone()))?;
    }
    if report.problem_count > MAX_PROBLEMS_SHOWN {
        writeln!(
            err,
            "and {} more",
            report.problem_count - MAX_PROBLEMS_SHOWN
        )?;
    }
    let verb = if installed.replaced_earlier {
        "Replaced"
    } else {
        "Installed"
    };
    writeln!(
        out,
        "{verb} '{}': {}",
        installed.name,
        shown(&installed.path)
    )?;
    writeln!(out, "  loaded:  {}", totals(report.loaded))?;
    write!(out, "  skipped: {}", totals(report.skipped))?;
    match report.problem_count - report.skipped.events - report.skipped.metrics {
        0 => writeln!(out)?,
        others => writeln!(out, ", {others} unreadable files or other entries")?,
    }
    Ok(())
}

fn totals(Totals { events, metrics }: Totals) -> String {
    format!("{events} events, {metrics} metrics")
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

fn list(store: &Store, out: &mut impl Write, err: &mut impl Write) -> anyhow::Result<()> {
    let names = store.names().with_context(|| shown(store.folder()))?;
    if names.is_empty() {
        writeln!(out, "No tables are installed in {}.", shown(store.folder()))?;
        return Ok(writeln!(
            out,
            "To add some, run: evstat tables install PATH"
        )?);
    }
    let width = names.iter().map(String::len).fold("NAME".len(), usize::max);
    writeln!(out, "{:width$}  MODELS   EVENTS  METRICS  SOURCE", "NAME")?;
    let mut unusable = Vec::new();
    for name in &names {
        match store.contents(name) {
            Ok(contents) => {
                let (models, Totals { events, metrics }) = (contents.models, contents.totals);
                writeln!(
                    out,
                    "{name:width$}  {models:6}  {events:7}  {metrics:7}  {}",
                    printable(&contents.source)
                )?;
            }
            Err(error) => {
                writeln!(err, "{error}")?;
                unusable.push(name.as_str());
            }
        }
    }
    if !unusable.is_empty() {
        bail!("these tables cannot be used: {}", unusable.join(", "));
    }
    Ok(())
}

fn remove(store: &Store, name: Option<&str>, out: &mut impl Write) -> anyhow::Result<()> {
    let removed = store.remove(name)?;
    if removed.is_empty() {
        writeln!(out, "No tables are installed in {}.", shown(store.folder()))?;
    }
    Ok(removed
        .iter()
        .try_for_each(|name| writeln!(out, "Removed '{name}'"))?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::Sources;

    #[test]
    fn install_list_and_remove_say_what_they_did() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::new(&Sources {
            directory: None,
            data_home: Some(home.path().to_owned()),
        })
        .unwrap();
        let perfmon = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tables/perfmon");
        let (mut out, mut err) = (Vec::new(), Vec::new());
        install(&store, &perfmon, None, &mut out, &mut err).unwrap();
        list(&store, &mut out, &mut err).unwrap();
        remove(&store, None, &mut out).unwrap();
        let expected = [
            "Installed 'perfmon': DATA/perfmon.index",
            "  loaded:  9 events, 6 metrics",
            "  skipped: 1 events, 0 metrics",
            "NAME     MODELS   EVENTS  METRICS  SOURCE",
            "perfmon       2        9        6  perfmon",
            "Removed 'perfmon'",
        ];
        let out = String::from_utf8(out)
            .unwrap()
            .replace(&shown(store.folder()), "DATA");
        assert_eq!(out.lines().collect::<Vec<_>>(), expected);
        assert!(
            String::from_utf8(err)
                .unwrap()
                .contains("uncore.json: entry 4 (UNC_TOY.FREE): perfmon gives no code")
        );
    }
}
