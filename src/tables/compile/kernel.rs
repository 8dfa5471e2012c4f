//! Loads the kernel's `pmu-events` layout: a folder for each model, `sys` folders, `common/common`,
//! and the shared entries that `ArchStdEvent` refers to.

use std::collections::BTreeMap;
use std::path::Path;

use super::def::{CounterCounts, MetricGroupDef};
use super::format::Scope;
use super::json::{self, Entry};
use super::mapfile::{self, Layout, Mapfile};
use super::table::{Kind, Loader, Placed, Table};
use super::writer::Writer;
use super::{MIB, Problem, event, metric, tree};

/// These entries stay in memory as parsed JSON, at many times their size.
const LARGEST_SHARED: u64 = 2 * MIB;

/// The entries directly in an architecture's folder, by name in lower case.
type Shared = BTreeMap<String, Entry>;

pub fn load(
    mapfiles: &[Mapfile],
    wanted: &mut dyn FnMut(&Scope) -> bool,
    loader: &mut Loader,
    writer: &mut Writer,
) -> Result<(), Problem> {
    for mapfile in mapfiles {
        load_architecture(mapfile, wanted, loader, writer)?;
    }
    let common: Vec<_> = loader
        .tree
        .paths()
        .filter(|path| mapfile::is_common(path))
        .collect();
    if !common.is_empty() {
        writer.add(
            "common",
            load_table(&common, &Shared::new(), loader)?,
            &[Scope::Common],
        )?;
    }
    Ok(())
}

fn load_architecture(
    mapfile: &Mapfile,
    wanted: &mut dyn FnMut(&Scope) -> bool,
    loader: &mut Loader,
    writer: &mut Writer,
) -> Result<(), Problem> {
    let (tree, folder) = (loader.tree, mapfile.folder());
    let architecture = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut models: BTreeMap<&Path, Vec<Scope>> = BTreeMap::new();
    for (rank, row) in mapfile.rows.iter().enumerate() {
        let scope = Scope::Model {
            pattern: &row.pattern,
            version: &row.version,
            rank,
        };
        if wanted(&scope) {
            models.entry(&row.target).or_default().push(scope);
        }
    }
    let system_scope = Scope::System {
        architecture: &architecture,
    };
    let is_system = |file: &&Path| file.parent().is_some_and(|folder| folder.ends_with("sys"));
    let system: Vec<_> = if wanted(&system_scope) {
        tree.json_below(folder).filter(is_system).collect()
    } else {
        Vec::new()
    };
    if models.is_empty() && system.is_empty() {
        return Ok(());
    }
    let shared = load_shared(folder, loader)?;
    for (model, scopes) in models {
        let model_folder = folder.join(model);
        let files: Vec<_> = tree.json_in(&model_folder).collect();
        if files.is_empty() {
            let cause = format!(
                "names the folder {}, which holds no JSON file",
                model.display()
            );
            loader.complain(Problem::new(&mapfile.path, cause));
            continue;
        }
        writer.add(
            &model.to_string_lossy(),
            load_table(&files, &shared, loader)?,
            &scopes,
        )?;
    }
    if !system.is_empty() {
        writer.add(
            "sys",
            load_table(&system, &shared, loader)?,
            &[system_scope],
        )?;
    }
    Ok(())
}

fn load_shared(folder: &Path, loader: &mut Loader) -> Result<Shared, Problem> {
    let mut shared = Shared::new();
    let read_before = loader.tree.bytes_read();
    for file in loader.tree.json_in(folder) {
        loader.each_entry(file, "Events", |loader, placed| {
            match placed.entry.name(if placed.entry.has("MetricName") {
                "MetricName"
            } else {
                "EventName"
            }) {
                Ok(name) => drop(shared.insert(name.to_lowercase(), placed.entry)),
                Err(cause) => loader.account(&placed, Kind::Other, Err(cause)),
            }
            if loader.tree.bytes_read() - read_before > LARGEST_SHARED {
                return Err(Problem::new(
                    folder,
                    tree::too_large("the files beside the mapfile are", LARGEST_SHARED),
                ));
            }
            Ok(())
        })?;
    }
    Ok(shared)
}

fn load_table(files: &[&Path], shared: &Shared, loader: &mut Loader) -> Result<Table, Problem> {
    let mut table = Table::default();
    for &file in files {
        let stem = file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let topic = stem.replace('-', " ");
        match stem.as_str() {
            "metricgroups" => {
                let descriptions = loader.read(file, |_, bytes| group_descriptions(bytes))?;
                table.describe_groups(descriptions.unwrap_or_default());
                table.check_size(file)?;
            }
            "counter" => loader.each_entry(file, "Counters", |loader, placed| {
                loader.account(
                    &placed,
                    Kind::Other,
                    declare_counters(&placed.entry, &mut table),
                );
                Ok(())
            })?,
            _ => loader.each_entry(file, "Events", |loader, mut placed| {
                match resolve_reference(&mut placed.entry, shared) {
                    Ok(()) => add_entry(&placed, &topic, &mut table, loader),
                    Err(cause) => loader.account(&placed, Kind::Event, Err(cause)),
                }
                table.check_size(file)
            })?,
        }
    }
    Ok(table)
}

/// An entry is an event, a metric, or both.
fn add_entry(placed: &Placed, topic: &str, table: &mut Table, loader: &mut Loader) {
    let entry = &placed.entry;
    let is_metric = entry.has("MetricName") || entry.has("MetricExpr");
    if is_metric {
        loader.add_metric(table, placed, metric::read(entry));
    }
    if !is_metric || entry.has("EventName") {
        let event = event::read(entry, Layout::Kernel, topic);
        let added = event.and_then(|event| {
            if event::is_native(entry) {
                Ok(())
            } else {
                table.add_event(event)
            }
        });
        loader.account(placed, Kind::Event, added);
    }
}

/// Local fields win, but the encoding is the shared entry's if that has one.
fn resolve_reference(entry: &mut Entry, shared: &Shared) -> Result<(), String> {
    let Some(name) = entry.text("ArchStdEvent")? else {
        return Ok(());
    };
    let unknown = || format!("ArchStdEvent '{name}' is in no JSON file beside the mapfile");
    let original = shared.get(&name.to_lowercase()).ok_or_else(unknown)?;
    if event::encoding_fields().any(|field| original.has(field)) {
        event::encoding_fields().for_each(|field| entry.remove(field));
    }
    entry.inherit(original);
    Ok(())
}

fn group_descriptions(bytes: &[u8]) -> Result<Vec<MetricGroupDef>, String> {
    let groups = Entry::parse(json::decode(bytes)?)?;
    let describe = |name: &str| {
        Ok(MetricGroupDef {
            name: name.to_owned(),
            description: groups.text(name)?.unwrap_or_default(),
        })
    };
    groups.keys().map(describe).collect()
}

fn declare_counters(entry: &Entry, table: &mut Table) -> Result<(), String> {
    entry.required("CountersNumGeneric")?;
    let count = |key| u8::try_from(entry.integer(key)?).map_err(|_| format!("{key} is above 255"));
    let counts = CounterCounts {
        general: count("CountersNumGeneric")?,
        fixed: count("CountersNumFixed")?,
    };
    table.declared_counters.insert(event::unit(entry)?, counts);
    Ok(())
}
