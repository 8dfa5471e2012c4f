//! The fuzzer's way in: the same bytes as every kind of table file, and as an index.

use std::path::Path;

use super::compile::tree::{Content, Tree};
use super::index::Storage;
use super::layer::{Layer, Origin};
use super::{Stack, metrics_file};

const CPUID: &str = "ToyVendor-6-F0-1";
const KERNEL_MAPFILE: &[u8] = b"ToyVendor-6-F0,v1,toy,core";
const PERFMON_MAPFILE: &[u8] = b"ToyVendor-6-F0,v1,a.json,core\nToyVendor-6-F0,v1,a.json,metrics\n\
    ToyVendor-6-F0,v1,a.json,retire latency";

pub fn fuzz(bytes: &[u8]) {
    let mut tables = Stack::default();
    tables.add_metrics(metrics_file::parse(Path::new("metrics.json"), bytes).unwrap_or_default());
    let root = Path::new("x86");
    for mapfile in [KERNEL_MAPFILE, PERFMON_MAPFILE, bytes] {
        let json = [
            "a.json",
            "toy/a.json",
            "toy/counter.json",
            "toy/metricgroups.json",
        ]
        .map(|name| (name, bytes));
        let files = json.into_iter().chain([("mapfile.csv", mapfile)]);
        let files = files.map(|(name, bytes)| (root.join(name), Content::InMemory(bytes.to_vec())));
        // An error is as good an outcome as any.
        let _ = tables.push_tree(root, &Tree::new(root.to_owned(), files.collect()), CPUID);
    }
    tables.layers.extend(Layer::open(
        Origin::Embedded,
        Storage::Memory(bytes.to_vec()),
        CPUID,
    ));
    for group in tables.metric_groups() {
        tables.metrics_in_group(&group.name);
    }
    std::hint::black_box((
        tables.events(),
        tables.counters("cpu", true),
        tables.origin(),
        tables.problems(),
    ));
}
