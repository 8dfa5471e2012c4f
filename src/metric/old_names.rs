//! Today's names for the metrics of older perf.
//!
//! In Linux 6.1, Intel's metrics have names such as `CoreIPC` and `GFLOPs`. Later versions add the
//! prefix `tma_` or `tma_info_`, and then a category: `tma_info_core_coreipc`.

/// What may stand before an old name today.
const PREFIXES: [&str; 19] = [
    "tma_",
    "tma_bottleneck_",
    "tma_info_",
    "tma_info_thread_",
    "tma_info_core_",
    "tma_info_system_",
    "tma_info_inst_mix_",
    "tma_info_pipeline_",
    "tma_info_frontend_",
    "tma_info_bad_spec_",
    "tma_info_branches_",
    "tma_info_bottleneck_",
    "tma_info_botlnk_l0_",
    "tma_info_botlnk_l2_",
    "tma_info_memory_",
    "tma_info_memory_tlb_",
    "tma_info_memory_mix_",
    "tma_info_memory_latency_",
    "tma_info_memory_core_",
];

/// Names that changed in more than their prefix, and kept their meaning.
const RENAMED: [(&str, &str); 6] = [
    ("average_frequency", "core_frequency"),
    ("memory_bandwidth", "bottleneck_data_cache_memory_bandwidth"),
    ("memory_latency", "bottleneck_data_cache_memory_latency"),
    ("upi", "uoppi"),
    ("pmm_read_bw", "cxl_mem_read_bw"),
    ("pmm_write_bw", "cxl_mem_write_bw"),
];

/// The names that the metric or group `name` may have in other versions of the tables, likeliest
/// first.
pub fn candidates(name: &str) -> Vec<String> {
    let name = name.to_lowercase();

    // The `_SMT` variants were merged into the plain metrics, which now test `#smt_on`.
    let name = name.strip_suffix("_smt").unwrap_or(&name);
    let stem = PREFIXES
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix))
        .min_by_key(|stem| stem.len())
        .unwrap_or(name);

    let mut stems = vec![stem];
    stems.extend(
        RENAMED
            .iter()
            .find(|(old, _)| *old == stem)
            .map(|(_, new)| *new),
    );

    // A node of the topdown tree never became a `tma_info_` metric.
    let is_node = name.starts_with("tma_") && !name.starts_with("tma_info_");
    let mut candidates = vec![name.to_owned()];
    for stem in stems {
        for prefix in PREFIXES {
            if !is_node || !prefix.starts_with("tma_info_") {
                candidates.push(format!("{prefix}{stem}"));
            }
        }
    }
    candidates
}
