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
const RENAMED: &[(&str, &str)] = &[
    ("average_frequency", "core_frequency"),
    ("memory_bandwidth", "bottleneck_data_cache_memory_bandwidth"),
    ("memory_latency", "bottleneck_data_cache_memory_latency"),
    ("upi", "uoppi"),
    ("pmm_read_bw", "cxl_mem_read_bw"),
    ("pmm_write_bw", "cxl_mem_write_bw"),
    ("pmm_bound", "cxl_mem_bound"),
    ("local_dram", "local_mem"),
    ("remote_dram", "remote_mem"),
    ("l1d_cache_fill_bw_1t", "l1d_cache_fill_bw"),
    ("l2_cache_fill_bw_1t", "l2_cache_fill_bw"),
    ("l3_cache_fill_bw_1t", "l3_cache_fill_bw"),
    ("l3_cache_access_bw_1t", "l3_cache_access_bw"),
    ("dram_parallel_reads", "mem_parallel_reads"),
    ("ipl", "ipload"),
    ("ips", "ipstore"),
    ("ipb", "ipbranch"),
    ("bptb", "bptkbranch"),
    ("frontend_latency", "fetch_latency"),
    ("frontend_bandwidth", "fetch_bandwidth"),
    ("icache", "icache_misses"),
    ("itlb", "itlb_misses"),
    ("alloc_restriction", "allocation_restriction"),
    // A write to a disk is a read of memory by the device.
    ("io_bandwidth_disk_or_network_writes", "io_bandwidth_read"),
    ("io_bandwidth_disk_or_network_reads", "io_bandwidth_write"),
    // Groups.
    ("bigfoot", "bigfootprint"),
    ("cache_misses", "cachemisses"),
    ("branch_mispredicts", "brmispredicts"),
    ("ports_utilization", "portsutil"),
    ("frontend_latency_group", "ifetch_latency_group"),
    ("frontend_bandwidth_group", "ifetch_bandwidth_group"),
];

/// For names that may select nothing, the metric or group that answers the same question in
/// another way. It is named in the error, and never computed in their place.
const NEAREST: &[(&str, &str)] = &[
    ("average_frequency", "awake_frequency"),
    ("core_frequency", "awake_frequency"),
    ("cpu_operating_frequency", "awake_frequency"),
    ("turbo_utilization", "awake_frequency"),
    ("cpu_utilization", "awake_share"),
    ("power", "package_power"),
    ("ipmispredict", "branch_mpki"),
    ("ipbranch", "branch_share"),
    ("page_walks_utilization", "dtlb_walk_share"),
    ("mem_request_latency", "llc_miss_latency"),
    ("mem_dram_read_latency", "dram_read_latency"),
    (
        "mem_parallel_requests",
        "tma_info_system_mem_parallel_reads",
    ),
    ("io_read_bw", "io_bandwidth_read"),
    ("io_write_bw", "io_bandwidth_write"),
    ("backend_bound_aux", "backend_bound"),
    ("load_store_bound", "resource_bound"),
    ("base", "light_operations"),
    ("ms_uops", "heavy_operations"),
    ("shuffles", "tma_shuffles_256b"),
    ("memory_bw", "MemoryBW"),
    ("memorybandwidth", "MemoryBW"),
    ("memory_bandwidth", "MemoryBW"),
    ("memory_controller", "MemoryBW"),
    ("data_fabric", "Interconnect"),
    ("iobw", "IO"),
    ("cachemisses", "Cache"),
    ("cache_misses", "Cache"),
    ("l2_cache", "Cache"),
    ("l3_cache", "Cache"),
    ("branches", "Branch"),
    ("brmispredicts", "Branch"),
    ("branch_prediction", "Branch"),
    ("memorytlb", "TLB"),
    ("topdown", "TopdownL1"),
    ("pipeline", "TopdownL1"),
];

/// The name without the prefixes of [`PREFIXES`]. It must be in lower case.
fn stem(name: &str) -> &str {
    let stems = PREFIXES
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix));
    stems.min_by_key(|stem| stem.len()).unwrap_or(name)
}

fn look_up(table: &[(&str, &'static str)], stem: &str) -> Option<&'static str> {
    let found = table.iter().find(|(old, _)| *old == stem);
    found.map(|(_, new)| *new)
}

/// The metric or group that comes nearest to `name`, whose meaning it does not quite have.
pub fn nearest(name: &str) -> Option<&'static str> {
    look_up(NEAREST, stem(&name.to_lowercase()))
}

/// The names that the metric or group `name` may have in other versions of the tables, likeliest
/// first.
pub fn candidates(name: &str) -> Vec<String> {
    let name = name.to_lowercase();

    // The `_SMT` variants were merged into the plain metrics, which now test `#smt_on`.
    let name = name.strip_suffix("_smt").unwrap_or(&name);
    let stem = stem(name);
    let renamed = look_up(RENAMED, stem);

    // A node of the topdown tree never became a `tma_info_` metric.
    let is_node = name.starts_with("tma_") && !name.starts_with("tma_info_");
    let mut candidates = vec![name.to_owned()];
    candidates.extend(renamed.map(str::to_owned));
    for stem in [stem].into_iter().chain(renamed) {
        for prefix in PREFIXES {
            if !is_node || !prefix.starts_with("tma_info_") {
                candidates.push(format!("{prefix}{stem}"));
            }
        }
    }
    candidates
}
