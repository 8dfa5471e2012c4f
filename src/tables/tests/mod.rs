//! Tests of one model's stack, on the small tables in `tests/fixtures/tables`.

mod installed;
mod layers;
mod layouts;
mod metrics_files;

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::compile::tree::Tree;
use super::index::Storage;
use super::layer::{Layer, Origin};
use super::stack::BUILT_IN;
use super::*;

const TOY: &str = "ToyVendor-6-F0-1";
const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/tables")
        .join(name)
}

fn open_folder(folder: &Path, cpuid: &str) -> Stack {
    Stack::open(
        &Sources {
            directory: Some(folder.to_owned()),
            data_home: None,
        },
        cpuid,
    )
    .unwrap()
}

/// Tables in the kernel's layout that give every Intel and toy CPU the entries of `json`.
fn vendor_folder(json: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    let x86 = root.path().join("arch/x86");
    fs::create_dir_all(x86.join("any")).unwrap();
    fs::write(
        x86.join("mapfile.csv"),
        "(GenuineIntel|ToyVendor)-6-.*,v1,any,core\n",
    )
    .unwrap();
    fs::write(x86.join("any/all.json"), json).unwrap();
    root
}

fn terms(tables: &Stack, name: &str) -> Vec<String> {
    tables
        .events_named(name)
        .into_iter()
        .map(|event| event.terms)
        .collect()
}

fn formula(tables: &Stack, name: &str) -> String {
    tables.metrics_named(name).remove(0).formula
}

fn members(tables: &Stack, group: &str) -> Vec<String> {
    tables
        .metrics_in_group(group)
        .into_iter()
        .map(|metric| metric.name)
        .collect()
}

/// Every field of a record of each kind, as `tests/fixtures/tables/kernel` has them.
fn assert_holds_the_toy(tables: &Stack) {
    let event = EventDef {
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
    assert_eq!(tables.events_named("Toy.Miss"), [event]);
    let uncore = tables.events_named("unc_toy.reads").remove(1);
    assert_eq!(
        (uncore.pmu.as_deref(), uncore.per_package),
        (Some("uncore_imc"), true)
    );
    assert_eq!(
        uncore.scale_unit,
        Some(ScaleUnit {
            scale: 64.0,
            unit: "Bytes".into()
        })
    );
    assert_eq!(
        tables.events_named("inst_retired.any")[0].counters,
        Some(AllowedCounters::Fixed(0))
    );
    let metric = MetricDef {
        name: "Toy_Ratio".into(),
        formula: "TOY.MISS / TOY.STALLS".into(),
        threshold: Some("Toy_Ratio > 0.5".into()),
        scale_unit: Some(ScaleUnit {
            scale: 100.0,
            unit: "%".into(),
        }),
        groups: vec!["Toy".into(), "Ratios".into()],
        constraint: Some(GroupConstraint::WithWatchdog),
        ungrouped_in: vec!["Toy".into()],
        expansion: Some(Expansion::PerChip),
        description: "A ratio".into(),
        ..MetricDef::default()
    };
    assert_eq!(tables.metrics_named("toy_ratio"), [metric]);
    assert_eq!(members(tables, "TOY"), ["Toy_Ratio", "toy_shared"]);
    let group = MetricGroupDef {
        name: "Toy".into(),
        description: "Metrics of the toy".into(),
    };
    assert!(tables.metric_groups().contains(&group));
    assert_eq!(
        tables.counters("cpu", true),
        Some(CounterCounts {
            general: 6,
            fixed: 2
        })
    );
}
