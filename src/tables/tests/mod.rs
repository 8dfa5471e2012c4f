//! Tests of one model's tables, mostly on the small ones in `tests/fixtures/tables`.

mod archives;
mod built_in;
mod corrections;
mod installing;
mod kernel_layout;
mod metrics_files;
mod perfmon_layout;
mod precedence;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::stack::TableStack;
use super::*;

const TOY: &str = "ToyVendor-6-F0-1";
const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/tables")
        .join(name)
}

/// The tables of a CPU with `EVSTAT_PMU_EVENTS` set to `directory`.
fn try_open(directory: &Path, cpuid: &str) -> Result<TableStack> {
    let sources = Sources {
        directory: Some(directory.to_owned()),
        ..Sources::default()
    };
    TableStack::open(&sources, cpuid)
}

fn open(directory: &Path, cpuid: &str) -> TableStack {
    try_open(directory, cpuid).unwrap()
}

/// Tables in the kernel's layout that give every Intel and toy CPU the entries of `json`.
fn tables_with(json: &str) -> TempDir {
    tables_mapping("(GenuineIntel|ToyVendor)-6-.*,v1,any,core", json)
}

/// Tables in the kernel's layout with this x86 map file. Each of its directories holds `json`.
fn tables_mapping(mapfile: &str, json: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    let x86 = root.path().join("arch/x86");

    for row in mapfile.lines() {
        let directory = x86.join(row.split(',').nth(2).unwrap());
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("all.json"), json).unwrap();
    }
    fs::write(x86.join("mapfile.csv"), mapfile).unwrap();
    root
}

fn built_in(cpuid: &str) -> TableStack {
    TableStack::open(&Sources::default(), cpuid).unwrap()
}

/// A user's data directory, to install tables in.
struct TestHome {
    directory: TempDir,
    sources: Sources,
    store: TableStore,
}

impl TestHome {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let sources = Sources {
            data_home: Some(directory.path().join("data")),
            ..Sources::default()
        };

        Self {
            directory,
            store: TableStore::new(&sources).unwrap(),
            sources,
        }
    }

    /// A home with the toy's tables installed, and the path of their index.
    fn with_toy() -> (Self, PathBuf) {
        let home = Self::new();
        let index = home.store.install(&fixture("kernel"), None).unwrap().path;
        (home, index)
    }

    /// A home with [`tables_mapping`] installed.
    fn with_installed(mapfile: &str, json: &str) -> Self {
        let home = Self::new();
        let directory = tables_mapping(mapfile, json);
        home.store.install(directory.path(), None).unwrap();
        home
    }

    fn open(&self, cpuid: &str) -> TableStack {
        TableStack::open(&self.sources, cpuid).unwrap()
    }

    fn open_error(&self) -> String {
        error_text(TableStack::open(&self.sources, TOY))
    }
}

fn error_text<T>(result: Result<T>) -> String {
    result.err().expect("an error").to_string()
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in: {text}");
}

fn terms(tables: &TableStack, name: &str) -> Vec<String> {
    let events = tables.events_named(name);
    events.into_iter().map(|event| event.terms).collect()
}

fn event(tables: &TableStack, name: &str) -> EventDef {
    tables.events_named(name).into_iter().next().expect(name)
}

fn metric(tables: &TableStack, name: &str) -> MetricDef {
    tables.metrics_named(name).into_iter().next().expect(name)
}

fn members(tables: &TableStack, group: &str) -> Vec<String> {
    let metrics = tables.metrics_in_group(group);
    metrics.into_iter().map(|metric| metric.name).collect()
}

fn counts(general: u8, fixed: u8) -> Option<CounterCounts> {
    Some(CounterCounts { general, fixed })
}

fn scaled(scale: f64, unit: &str) -> Option<ScaleUnit> {
    let unit = unit.to_owned();
    Some(ScaleUnit { scale, unit })
}

/// Checks every field of each kind of definition against `tests/fixtures/tables/kernel`.
fn assert_has_toy_tables(tables: &TableStack) {
    let miss = EventDef {
        name: "toy.miss".into(),
        terms: "event=0xb7,umask=0x1,offcore_rsp=0x10001".into(),
        counters: Some(AllowedCounters::General {
            mask: 0b111,
            mask_without_smt: Some(0b1111),
        }),
        shared_register: Some(0x1a6),
        retirement_latency: Some(7.5),
        deprecated: true,
        topic: "last level".into(),
        description: "Brief".into(),
        long_description: "Long".into(),
        ..EventDef::default()
    };
    assert_eq!(tables.events_named("Toy.Miss"), [miss]);

    let uncore = tables.events_named("unc_toy.reads").remove(1);
    assert_eq!(uncore.pmu.as_deref(), Some("uncore_imc"));
    assert!(uncore.per_package);
    assert_eq!(uncore.scale_unit, scaled(64.0, "Bytes"));

    let fixed = event(tables, "inst_retired.any");
    assert_eq!(fixed.counters, Some(AllowedCounters::Fixed(0)));
    assert_eq!(tables.counters("cpu", true), counts(6, 2));

    let ratio = MetricDef {
        name: "Toy_Ratio".into(),
        formula: "TOY.MISS / TOY.STALLS".into(),
        threshold: Some("Toy_Ratio > 0.5".into()),
        scale_unit: scaled(100.0, "%"),
        groups: vec!["Toy".into(), "Ratios".into()],
        constraint: Some(GroupConstraint::WithWatchdog),
        ungrouped_in: vec!["Toy".into()],
        expansion: Some(Expansion::PerChip),
        description: "A ratio".into(),
        ..MetricDef::default()
    };
    assert_eq!(tables.metrics_named("toy_ratio"), [ratio]);

    let group = MetricGroupDef {
        name: "Toy".into(),
        description: "Metrics of the toy".into(),
    };
    assert!(tables.metric_groups().contains(&group));
    assert_eq!(members(tables, "TOY"), ["Toy_Ratio", "toy_shared"]);
}
