//! Retirement latencies to assume where a CPU's table has none.
//!
//! Intel's formulas multiply some counts by `EVENT:R`, the cycles for which such an instruction
//! held up retirement. perf samples that, or takes the mean from the table, or else uses 0. Only
//! Granite Rapids' table has the means.

/// Granite Rapids' means, in cycles, from the `RetirementLatencyMean` fields of the kernel's table.
const TYPICAL: [(&str, f64); 17] = [
    ("FRONTEND_RETIRED.ANY_DSB_MISS", 2.46),
    ("FRONTEND_RETIRED.ITLB_MISS", 41.96),
    ("FRONTEND_RETIRED.L1I_MISS", 9.83),
    ("FRONTEND_RETIRED.L2_MISS", 137.41),
    ("FRONTEND_RETIRED.MS_FLOWS", 77.14),
    ("FRONTEND_RETIRED.STLB_MISS", 206.85),
    ("FRONTEND_RETIRED.UNKNOWN_BRANCH", 3.85),
    ("MEM_INST_RETIRED.LOCK_LOADS", 63.76),
    ("MEM_INST_RETIRED.SPLIT_LOADS", 3.97),
    ("MEM_INST_RETIRED.SPLIT_STORES", 19.0),
    ("MEM_INST_RETIRED.STLB_HIT_LOADS", 1.57),
    ("MEM_INST_RETIRED.STLB_HIT_STORES", 5.24),
    ("MEM_LOAD_L3_HIT_RETIRED.XSNP_FWD", 353.04),
    ("MEM_LOAD_L3_HIT_RETIRED.XSNP_MISS", 125.27),
    ("MEM_LOAD_L3_HIT_RETIRED.XSNP_NO_FWD", 289.9),
    ("MEM_LOAD_RETIRED.L2_HIT", 5.71),
    ("MEM_LOAD_RETIRED.L3_HIT", 57.64),
];

/// The guess for any other event. Most formulas cap a latency with `min`, at less than this.
const DEFAULT: f64 = 100.0;

/// The latency to assume for the event spec `text`, in cycles.
pub fn assumed(text: &str) -> f64 {
    let name = text
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(text);
    TYPICAL
        .iter()
        .find(|(event, _)| event.eq_ignore_ascii_case(name))
        .map_or(DEFAULT, |(_, cycles)| *cycles)
}
