//! Loads Intel's perfmon layout, in which a CPU has one row in the map file for each of its files.

mod metric;
mod operand;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::json::{self, JsonEntry};
use super::loader::{EntryKind, TableLoader, check_table_size};
use super::mapfile::{Mapfile, MapfileRow};
use super::report::LoadProblem;
use super::{ScopeFilter, TableLayout, event};
use crate::tables::index::format::TableScope;
use crate::tables::table::LoadedTable;
pub use metric::MetricTranslator;

/// What a file holds. This is also the order of loading, since metrics look up their events.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PerfmonFileKind {
    Events,
    Latencies,
    Metrics,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PerfmonFile {
    kind: PerfmonFileKind,
    path: PathBuf,
    /// The core type that the file is for, on a hybrid CPU.
    core_pmu: Option<&'static str>,
}

impl PerfmonFile {
    /// The file that a row names; `None` for the kinds that only document other files.
    fn from_row(row: &MapfileRow, directory: &Path) -> Option<Self> {
        let kind = match row.kind.as_str() {
            "core" | "hybridcore" | "uncore" | "uncore experimental" => PerfmonFileKind::Events,
            "retire latency" => PerfmonFileKind::Latencies,
            "metrics" => PerfmonFileKind::Metrics,
            _ => return None,
        };
        let core_pmu = match row.core_role.as_str() {
            "core" => Some("cpu_core"),
            "atom" => Some("cpu_atom"),
            "lowpower_atom" => Some("cpu_lowpower"),
            _ => None,
        };

        Some(Self {
            kind,
            path: directory.join(&row.target),
            core_pmu,
        })
    }
}

/// Loads the table of each wanted CPU.
pub fn load(
    mapfile: &Mapfile,
    is_wanted: ScopeFilter,
    loader: &mut TableLoader,
) -> Result<(), LoadProblem> {
    for (files, mut scopes) in models(mapfile) {
        // A partial copy of perfmon still has the whole map file.
        if !files.iter().any(|file| loader.files.contains(&file.path)) {
            continue;
        }
        scopes.retain(&mut *is_wanted);
        if scopes.is_empty() {
            continue;
        }

        // The model is named after the first directory, such as `SPR`.
        let relative_path = files[0].path.strip_prefix(mapfile.directory()).ok();
        let name = relative_path.and_then(|path| path.iter().next());

        let table = load_table(&files, loader)?;
        loader.add_table(&name.unwrap_or_default().to_string_lossy(), table, &scopes)?;
    }
    Ok(())
}

/// Each distinct set of files, with the CPUs that it applies to.
fn models(mapfile: &Mapfile) -> BTreeMap<Vec<PerfmonFile>, Vec<TableScope<'_>>> {
    let mut by_pattern: BTreeMap<&str, (TableScope, Vec<PerfmonFile>)> = BTreeMap::new();
    for (rank, row) in mapfile.rows.iter().enumerate() {
        let (_, files) = by_pattern
            .entry(&row.pattern)
            .or_insert((row.scope(rank), Vec::new()));
        files.extend(PerfmonFile::from_row(row, mapfile.directory()));
    }

    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (scope, mut files) in by_pattern.into_values() {
        files.sort();
        models.entry(files).or_default().push(scope);
    }
    models
}

fn load_table(files: &[PerfmonFile], loader: &mut TableLoader) -> Result<LoadedTable, LoadProblem> {
    let mut table = LoadedTable::default();

    for file in files {
        if !loader.files.contains(&file.path) {
            let problem = LoadProblem::new(&file.path, "is named in mapfile.csv but missing");
            loader.report.add_problem(problem);
            continue;
        }

        match file.kind {
            PerfmonFileKind::Events => load_events(file, &mut table, loader)?,
            PerfmonFileKind::Metrics => load_metrics(file, &mut table, loader)?,
            PerfmonFileKind::Latencies => {
                if let Some(text) = loader.read_text(&file.path)? {
                    loader.ok_or_report(&file.path, set_latencies(&text, &mut table));
                }
            }
        }
    }
    Ok(table)
}

fn load_events(
    file: &PerfmonFile,
    table: &mut LoadedTable,
    loader: &mut TableLoader,
) -> Result<(), LoadProblem> {
    loader.visit_entries(&file.path, "Events", |loader, entry| {
        let is_uncore = entry.json.has("Unit");
        let topic = if is_uncore { "uncore" } else { "core" };

        let outcome =
            event::read(&entry.json, TableLayout::Perfmon, topic).and_then(|mut event| {
                event.pmu = event.pmu.or(file.core_pmu.map(str::to_owned));
                table.add_event(event)
            });
        loader.record(&entry, EntryKind::Event, outcome);

        check_table_size(table, &file.path)
    })
}

fn set_latencies(text: &str, table: &mut LoadedTable) -> Result<(), String> {
    let latencies = JsonEntry::parse(text)?.object("Data")?;

    for event in table.events.values_mut() {
        if let Some(mean) = latencies.object(&event.name)?.real("MEAN")? {
            event.retirement_latency = Some(mean);
        }
    }
    Ok(())
}

fn load_metrics(
    file: &PerfmonFile,
    table: &mut LoadedTable,
    loader: &mut TableLoader,
) -> Result<(), LoadProblem> {
    // The translator needs all names first. If the file is bad, the second pass reports it.
    let bytes = loader.files.read(&file.path).unwrap_or_default();
    let text = json::decode(&bytes).unwrap_or_default();
    let entries = json::split_entries(&text, "Metrics").unwrap_or_default();
    let translator = MetricTranslator::new(file.core_pmu, &entries);

    loader.visit_entries(&file.path, "Metrics", |loader, entry| {
        let metric = translator.read(&entry.json, table);
        loader.add_metric(table, &entry, metric);
        check_table_size(table, &file.path)
    })
}
