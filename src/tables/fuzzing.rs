//! The fuzzer's entry points: bytes as every kind of table file and as an index, and an archive.

use std::hint::black_box;
use std::path::Path;

use super::builtin::rows::{parse_counters, parse_event, rows};
use super::index::reader::IndexStorage;
use super::layer::{LayerOrigin, TableLayer};
use super::load::files::{FileContent, TableFiles};
use super::load::metrics_file::parse_metrics;
use super::stack::TableStack;

const CPUID: &str = "ToyVendor-6-F0-1";
const KERNEL_MAPFILE: &[u8] = b"ToyVendor-6-F0,v1,toy,core";
const PERFMON_MAPFILE: &[u8] = b"ToyVendor-6-F0,v1,a.json,core\n\
    ToyVendor-6-F0,v1,a.json,metrics\n\
    ToyVendor-6-F0,v1,a.json,retire latency";
const JSON_FILES: [&str; 4] = [
    "a.json",
    "toy/a.json",
    "toy/counter.json",
    "toy/metricgroups.json",
];

/// Loads `bytes` in every way, and looks up all that they define. Any error is a fine outcome.
pub fn fuzz(bytes: &[u8]) {
    for row in rows(&String::from_utf8_lossy(bytes)) {
        black_box((parse_event(row).ok(), parse_counters(row).ok()));
    }

    let mut stack = TableStack::default();
    if let Ok(metrics) = parse_metrics(Path::new("metrics.json"), bytes) {
        stack.user_metrics.add(&metrics);
    }
    for mapfile in [KERNEL_MAPFILE, PERFMON_MAPFILE, bytes] {
        let files = table_files(mapfile, bytes);
        if let Ok((layer, _)) = TableLayer::load(LayerOrigin::Embedded, &files, CPUID) {
            stack.layers.push(layer);
        }
    }
    let index = IndexStorage::Memory(bytes.to_vec());
    if let Ok(layer) = TableLayer::open(LayerOrigin::Embedded, index, CPUID) {
        stack.layers.push(layer);
    }
    look_up_all(&stack);
}

/// Loads the tar archive at `path`, and looks up all that it defines.
pub fn fuzz_archive(path: &Path) {
    if let Ok(files) = TableFiles::open(path)
        && let Ok((layer, _)) = TableLayer::load(LayerOrigin::Embedded, &files, CPUID)
    {
        let mut stack = TableStack::default();
        stack.layers.push(layer);
        look_up_all(&stack);
    }
}

fn look_up_all(stack: &TableStack) {
    for group in stack.metric_groups() {
        black_box(stack.metrics_in_group(&group.name));
    }
    black_box((stack.events(), stack.counters("cpu", true), stack.origin()));
}

fn table_files(mapfile: &[u8], json: &[u8]) -> TableFiles {
    let root = Path::new("x86");
    let files = JSON_FILES
        .into_iter()
        .map(|name| (name, json))
        .chain([("mapfile.csv", mapfile)])
        .map(|(name, bytes)| (root.join(name), FileContent::InMemory(bytes.to_vec())));

    TableFiles::new(root.to_owned(), files.collect())
}
