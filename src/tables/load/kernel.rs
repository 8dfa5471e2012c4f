//! Loads the kernel's `pmu-events` layout: a directory for each model, `sys` directories,
//! `common/common`, and the standard entries that `ArchStdEvent` refers to.

use std::collections::BTreeMap;
use std::path::Path;

use super::json::JsonEntry;
use super::loader::{EntryKind, FileEntry, TableLoader, check_table_size};
use super::mapfile::Mapfile;
use super::report::LoadProblem;
use super::{ScopeFilter, TableLayout, event, fields, metric, paths};
use crate::tables::definitions::{CounterCounts, MetricGroupDef};
use crate::tables::index::format::TableScope;
use crate::tables::limits::{MIB, too_large};
use crate::tables::table::LoadedTable;

/// The files of standard entries. They stay in memory as parsed JSON, at many times their size.
const MAX_STANDARD_SIZE: u64 = 2 * MIB;

/// The entries directly in an architecture's directory, by name in lower case.
type StandardEntries = BTreeMap<String, JsonEntry>;

/// Loads the wanted tables of every architecture, and the common one.
pub fn load(
    mapfiles: &[Mapfile],
    is_wanted: ScopeFilter,
    loader: &mut TableLoader,
) -> Result<(), LoadProblem> {
    for mapfile in mapfiles {
        load_architecture(mapfile, is_wanted, loader)?;
    }

    let all_files = loader.files.paths();
    let common_files: Vec<_> = all_files.filter(|path| paths::is_common(path)).collect();
    if !common_files.is_empty() {
        let table = load_table(&common_files, &StandardEntries::new(), loader)?;
        loader.add_table("common", table, &[TableScope::Common])?;
    }
    Ok(())
}

fn load_architecture(
    mapfile: &Mapfile,
    is_wanted: ScopeFilter,
    loader: &mut TableLoader,
) -> Result<(), LoadProblem> {
    let files = loader.files;
    let directory = mapfile.directory();

    let mut models: BTreeMap<&Path, Vec<TableScope>> = BTreeMap::new();
    for (rank, row) in mapfile.rows.iter().enumerate() {
        let scope = row.scope(rank);
        if is_wanted(&scope) {
            models.entry(&row.target).or_default().push(scope);
        }
    }

    let architecture = &directory.file_name().unwrap_or_default().to_string_lossy();
    let system_scope = TableScope::System { architecture };
    let mut system_files = Vec::new();
    if is_wanted(&system_scope) {
        system_files.extend(files.json_below(directory).filter(|f| paths::is_system(f)));
    }

    if models.is_empty() && system_files.is_empty() {
        return Ok(());
    }
    let standard = load_standard_entries(directory, loader)?;

    for (model, scopes) in models {
        let name = model.to_string_lossy();
        let model_directory = directory.join(model);
        let model_files: Vec<_> = files.json_in(&model_directory).collect();
        if model_files.is_empty() {
            let cause = format!("names the directory {name}, which holds no JSON file");
            let problem = LoadProblem::new(&mapfile.path, cause);
            loader.report.add_broken_file(problem);
            continue;
        }

        let table = load_table(&model_files, &standard, loader)?;
        loader.add_table(&name, table, &scopes)?;
    }

    if !system_files.is_empty() {
        let table = load_table(&system_files, &standard, loader)?;
        loader.add_table("sys", table, &[system_scope])?;
    }
    Ok(())
}

fn load_standard_entries(
    directory: &Path,
    loader: &mut TableLoader,
) -> Result<StandardEntries, LoadProblem> {
    let mut standard = StandardEntries::new();
    let read_before = loader.bytes_read();

    for file in loader.files.json_in(directory) {
        loader.visit_entries(file, "Events", |loader, entry| {
            if loader.bytes_read() - read_before > MAX_STANDARD_SIZE {
                let cause = too_large("the files beside the mapfile are", MAX_STANDARD_SIZE);
                return Err(LoadProblem::new(directory, cause));
            }

            let key = if entry.json.has("MetricName") {
                "MetricName"
            } else {
                "EventName"
            };
            match entry.json.name(key) {
                Ok(name) => {
                    standard.insert(name.to_lowercase(), entry.json);
                }
                Err(cause) => loader.record(&entry, EntryKind::Other, Err(cause)),
            }
            Ok(())
        })?;
    }
    Ok(standard)
}

fn load_table(
    files: &[&Path],
    standard: &StandardEntries,
    loader: &mut TableLoader,
) -> Result<LoadedTable, LoadProblem> {
    let mut table = LoadedTable::default();

    for &file in files {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let topic = stem.to_lowercase().replace('-', " ");

        match topic.as_str() {
            "metricgroups" => {
                if let Some(text) = loader.read_text(file)? {
                    let groups = loader.ok_or_report(file, parse_group_descriptions(&text));
                    table.describe_groups(groups.unwrap_or_default());
                }
                check_table_size(&table, file)?;
            }
            "counter" => loader.visit_entries(file, "Counters", |loader, entry| {
                let outcome = declare_counters(&entry.json, &mut table);
                loader.record(&entry, EntryKind::Other, outcome);
                Ok(())
            })?,
            _ => loader.visit_entries(file, "Events", |loader, mut entry| {
                match inherit_standard_entry(&mut entry.json, standard) {
                    Ok(()) => add_entry(&entry, &topic, &mut table, loader),
                    Err(cause) => loader.record(&entry, EntryKind::Event, Err(cause)),
                }
                check_table_size(&table, file)
            })?,
        }
    }
    Ok(table)
}

/// Adds an entry, which may define an event, a metric or both.
fn add_entry(entry: &FileEntry, topic: &str, table: &mut LoadedTable, loader: &mut TableLoader) {
    let json = &entry.json;

    let is_metric = json.has("MetricName") || json.has("MetricExpr");
    if is_metric {
        loader.add_metric(table, entry, metric::read(json));
    }

    if !is_metric || json.has("EventName") {
        let outcome = match event::read(json, TableLayout::Kernel, topic) {
            Ok(_) if event::is_generic(json) => Ok(()),
            Ok(event) => table.add_event(event),
            Err(cause) => Err(cause),
        };
        loader.record(entry, EntryKind::Event, outcome);
    }
}

/// Fills in the fields of the entry that `ArchStdEvent` names.
///
/// As in perf, the entry's own fields win, except that a standard encoding replaces its own.
fn inherit_standard_entry(entry: &mut JsonEntry, standard: &StandardEntries) -> Result<(), String> {
    let Some(name) = entry.text("ArchStdEvent")? else {
        return Ok(());
    };
    let Some(original) = standard.get(&name.to_lowercase()) else {
        return Err(format!(
            "ArchStdEvent '{name}' is in no JSON file beside the mapfile"
        ));
    };

    if event::encoding_fields().any(|field| original.has(field)) {
        for field in event::encoding_fields() {
            entry.remove(field);
        }
    }
    entry.inherit(original);
    Ok(())
}

fn parse_group_descriptions(text: &str) -> Result<Vec<MetricGroupDef>, String> {
    let object = JsonEntry::parse(text)?;

    let mut groups = Vec::new();
    for name in object.keys() {
        groups.push(MetricGroupDef {
            name: name.to_owned(),
            description: object.text(name)?.unwrap_or_default(),
        });
    }
    Ok(groups)
}

fn declare_counters(entry: &JsonEntry, table: &mut LoadedTable) -> Result<(), String> {
    entry.required("CountersNumGeneric")?;

    let count = |key| u8::try_from(entry.integer(key)?).map_err(|_| format!("{key} is above 255"));
    let counts = CounterCounts {
        general: count("CountersNumGeneric")?,
        fixed: count("CountersNumFixed")?,
    };
    table.declared_counters.insert(fields::pmu(entry)?, counts);
    Ok(())
}
