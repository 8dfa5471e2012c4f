//! Loads Intel's perfmon layout, in which a CPU has several rows in the mapfile, one for each file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::def::EventDef;
use super::format::Scope;
use super::json::{self, Entry};
use super::mapfile::{Layout, Mapfile, Row};
use super::perfmon_metric::Translator;
use super::table::{Kind, Loader, Table};
use super::writer::Writer;
use super::{Problem, event};

/// In the order of loading: a metric looks at the events that it uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holds {
    Events,
    Latencies,
    Metrics,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct File {
    holds: Holds,
    path: PathBuf,
    /// Set on hybrid CPUs only.
    core_pmu: Option<&'static str>,
}

impl File {
    /// `None` for the kinds of file that only explain others.
    fn of(row: &Row, folder: &Path) -> Option<Self> {
        let holds = match row.kind.as_str() {
            "core" | "hybridcore" | "uncore" | "uncore experimental" => Holds::Events,
            "retire latency" => Holds::Latencies,
            "metrics" => Holds::Metrics,
            _ => return None,
        };
        let core_pmu = match row.role.as_str() {
            "core" => Some("cpu_core"),
            "atom" => Some("cpu_atom"),
            "lowpower_atom" => Some("cpu_lowpower"),
            _ => None,
        };
        Some(Self {
            holds,
            path: folder.join(&row.target),
            core_pmu,
        })
    }
}

pub fn load(
    mapfile: &Mapfile,
    wanted: &mut dyn FnMut(&Scope) -> bool,
    loader: &mut Loader,
    writer: &mut Writer,
) -> Result<(), Problem> {
    for (files, mut scopes) in models(mapfile) {
        // A partial copy of perfmon keeps the whole mapfile.
        if !files.iter().any(|file| loader.tree.contains(&file.path)) {
            continue;
        }
        scopes.retain(&mut *wanted);
        if !scopes.is_empty() {
            let model = files[0]
                .path
                .strip_prefix(mapfile.folder())
                .ok()
                .and_then(|path| path.iter().next());
            writer.add(
                &model.unwrap_or_default().to_string_lossy(),
                load_table(&files, loader)?,
                &scopes,
            )?;
        }
    }
    Ok(())
}

/// Each distinct set of files, with the CPUs that it serves.
fn models(mapfile: &Mapfile) -> BTreeMap<Vec<File>, Vec<Scope<'_>>> {
    let mut cpus: BTreeMap<&str, (Scope, Vec<File>)> = BTreeMap::new();
    for (rank, row) in mapfile.rows.iter().enumerate() {
        let scope = Scope::Model {
            pattern: &row.pattern,
            version: &row.version,
            rank,
        };
        cpus.entry(&row.pattern)
            .or_insert((scope, Vec::new()))
            .1
            .extend(File::of(row, mapfile.folder()));
    }
    let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (scope, mut files) in cpus.into_values() {
        files.sort();
        models.entry(files).or_default().push(scope);
    }
    models
}

fn load_table(files: &[File], loader: &mut Loader) -> Result<Table, Problem> {
    let mut table = Table::default();
    for file in files {
        match file.holds {
            _ if !loader.tree.contains(&file.path) => {
                loader.complain(Problem::new(
                    &file.path,
                    "is named in mapfile.csv but missing",
                ));
            }
            Holds::Events => load_events(file, &mut table, loader)?,
            Holds::Latencies => {
                loader.read(&file.path, |_, bytes| set_latencies(bytes, &mut table))?;
            }
            Holds::Metrics => load_metrics(file, &mut table, loader)?,
        }
    }
    Ok(table)
}

fn load_events(file: &File, table: &mut Table, loader: &mut Loader) -> Result<(), Problem> {
    loader.each_entry(&file.path, "Events", |loader, placed| {
        let topic = if placed.entry.has("Unit") {
            "uncore"
        } else {
            "core"
        };
        let added = event::read(&placed.entry, Layout::Perfmon, topic).and_then(|event| {
            let pmu = event.pmu.clone().or(file.core_pmu.map(str::to_owned));
            table.add_event(EventDef { pmu, ..event })
        });
        loader.account(&placed, Kind::Event, added);
        table.check_size(&file.path)
    })
}

fn set_latencies(bytes: &[u8], table: &mut Table) -> Result<(), String> {
    let latencies = Entry::parse(json::decode(bytes)?)?.object("Data")?;
    for event in table.events.values_mut() {
        event.retirement_latency = latencies
            .object(&event.name)?
            .real("MEAN")?
            .or(event.retirement_latency);
    }
    Ok(())
}

fn load_metrics(file: &File, table: &mut Table, loader: &mut Loader) -> Result<(), Problem> {
    // The second reading reports what is wrong with the file.
    let bytes = loader.tree.read(&file.path).unwrap_or_default();
    let translator = Translator::new(
        file.core_pmu,
        &json::entries(&bytes, "Metrics").unwrap_or_default(),
    );
    loader.each_entry(&file.path, "Metrics", |loader, placed| {
        let metric = translator.read(&placed.entry, table);
        loader.add_metric(table, &placed, metric);
        table.check_size(&file.path)
    })
}
