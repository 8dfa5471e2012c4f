//! Checks page faults, and the memory controllers' count of the bytes read.

use std::ops::RangeInclusive;

use super::counting::{CountRequest, Counting};
use super::verdict::{against_arithmetic, judged, whole_number, with_retries};
use super::workload::Workload;
use crate::diag::{Diagnostic, Result};
use crate::doctor::finding::Finding;
use crate::machine::{Machine, read_text};

const PAGES: usize = 2000;

const KIB: usize = 1 << 10;
const MIN_BUFFER: usize = 128 << 20;
/// A buffer of this many times the largest cache is nearly all read from memory.
const BUFFER_PER_CACHE: usize = 8;
/// How much is read in all, so that the traffic stands out from that of filling the buffer.
const MIN_BYTES_READ: usize = 1 << 30;
const IDLE_MILLISECONDS: u64 = 200;

/// Counted bytes over bytes read. Caches keep a part of the buffer and prefetchers add to it, so
/// this finds a wrong scale or a missing half of the controllers, and nothing finer.
const PLAUSIBLE: RangeInclusive<f64> = 0.7..=1.4;
/// The share of the expected traffic beyond which that of other programs hides it.
const MAX_BACKGROUND: f64 = 0.25;

/// The metrics of memory traffic, the best first. Some CPUs count reads and writes only together,
/// and the passes write nothing.
const METRICS: [&str; 2] = ["memory_bandwidth_read", "memory_bandwidth_total"];

/// The traffic of all memory controllers during one run.
struct Traffic {
    bytes: f64,
    seconds: f64,
}

/// Checks the count of page faults, less those of starting the process.
pub(super) fn page_faults(counting: &dyn Counting) -> Finding {
    let request = CountRequest {
        events: Some("page-faults"),
        ..CountRequest::default()
    };
    let faults = |pages| {
        let run = counting.count(request, Workload::Faults(pages))?;
        whole_number(run.events.first())
    };

    with_retries(|| {
        Ok(against_arithmetic(
            faults(PAGES)? - faults(0)?,
            PAGES as f64,
        ))
    })
}

/// The size of a buffer that no cache holds; `None` if it would take over half of the free memory.
pub(super) fn buffer_size(machine: &Machine) -> Option<usize> {
    let cache_size = |index| {
        let path = format!("devices/system/cpu/cpu0/cache/index{index}/size");
        let text = read_text(&machine.sys(path)).ok()?;
        text.strip_suffix('K')?.parse::<usize>().ok()
    };
    let largest_cache = (0..8).filter_map(cache_size).max().unwrap_or(0);
    let size = largest_cache
        .saturating_mul(KIB * BUFFER_PER_CACHE)
        .max(MIN_BUFFER);

    let meminfo = read_text(&machine.proc("meminfo")).ok()?;
    let (_, rest) = meminfo.split_once("MemAvailable:")?;
    let available: usize = rest.split_whitespace().next()?.parse().ok()?;
    (size / KIB <= available / 2).then_some(size)
}

/// Checks the traffic of passes over a buffer of `size` bytes.
pub(super) fn traffic(counting: &dyn Counting, size: Option<usize>) -> Finding {
    with_retries(|| {
        let sleep = Workload::Sleep(IDLE_MILLISECONDS);
        let measure_idle = |metric| Ok((metric, measure(counting, metric, sleep)?));
        let (metric, idle) = measure_idle(METRICS[0])
            .or_else(|error: Diagnostic| measure_idle(METRICS[1]).map_err(|_| error))?;
        let bytes = size.ok_or_else(|| Diagnostic::new("too little memory is free"))?;

        let passes = MIN_BYTES_READ.div_ceil(bytes).max(2);
        let filling = measure(counting, metric, Workload::Read { bytes, passes: 0 })?;
        let reading = measure(counting, metric, Workload::Read { bytes, passes })?;

        let background = idle.bytes / idle.seconds * (reading.seconds - filling.seconds);
        let expected = bytes as f64 * passes as f64;
        judge(reading.bytes - filling.bytes, background, expected)
    })
}

fn measure(counting: &dyn Counting, metric: &str, workload: Workload) -> Result<Traffic> {
    let request = CountRequest {
        metric: Some(metric),
        all_cpus: true,
        ..CountRequest::default()
    };
    let run = counting.count(request, workload)?;
    let megabytes_per_second = whole_number(run.metrics.first().map(|(_, rate)| rate))?;

    Ok(Traffic {
        bytes: megabytes_per_second * 1e6 * run.seconds,
        seconds: run.seconds,
    })
}

/// Compares the `counted` bytes, less the `background` of other programs, with those `expected`.
///
/// Other programs can only add to the traffic, so too low a count is wrong on a busy machine too.
fn judge(counted: f64, background: f64, expected: f64) -> Result<Finding> {
    if background > MAX_BACKGROUND * expected && counted >= PLAUSIBLE.start() * expected {
        return Err(Diagnostic::new(
            "other programs use too much memory bandwidth",
        ));
    }

    let own = (counted - background).max(0.0);
    let summary = format!("{:.0} MB for {:.0} MB read", own / 1e6, expected / 1e6);
    Ok(judged(PLAUSIBLE.contains(&(own / expected)), summary)
        .fact("counted", own)
        .fact("expected", expected))
}
