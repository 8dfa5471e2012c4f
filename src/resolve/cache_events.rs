//! The names of the generic cache events, such as `LLC-load-misses`, in all of perf's spellings.
//!
//! Their config is `cache | operation << 8 | result << 16`; see `PERF_TYPE_HW_CACHE` in
//! perf_event_open(2). In each table below, an entry's index is its number.

/// The words for one cache, operation or result. The first is the usual one.
type Spellings = &'static [&'static str];

const CACHES: [Spellings; 7] = [
    &["L1-dcache", "l1-d", "l1d", "L1-data"],
    &["L1-icache", "l1-i", "l1i", "L1-instruction"],
    &["LLC", "L2"],
    &["dTLB", "d-tlb", "Data-TLB"],
    &["iTLB", "i-tlb", "Instruction-TLB"],
    &["branch", "branches", "bpu", "btb", "bpc"],
    &["node"],
];

/// The singular comes first, then the plural.
const OPERATIONS: [Spellings; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &[
        "prefetch",
        "prefetches",
        "speculative-read",
        "speculative-load",
    ],
];

const RESULTS: [Spellings; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// Whether perf has a name for this operation on this cache.
fn has_operation(cache: usize, operation: usize) -> bool {
    match (CACHES[cache][0], OPERATIONS[operation][0]) {
        ("L1-icache", operation) => operation != "store",
        ("iTLB" | "branch", operation) => operation == "load",
        _ => true,
    }
}

/// The config of `CACHE[-OPERATION][-RESULT]`, in any letter case. The last two may change places.
pub(super) fn cache_event_config(name: &str) -> Option<u64> {
    let mut rest = name;
    let cache = take_word(&mut rest, &CACHES)?;

    let operation = take_next_word(&mut rest, &OPERATIONS);
    let result = take_next_word(&mut rest, &RESULTS).unwrap_or(0);
    let operation = operation
        .or_else(|| take_next_word(&mut rest, &OPERATIONS))
        .unwrap_or(0);

    let config = cache | operation << 8 | result << 16;
    (rest.is_empty() && has_operation(cache, operation)).then_some(config as u64)
}

/// The usual name of every cache event.
pub fn cache_event_names() -> Vec<String> {
    let mut names = Vec::new();
    for (cache, cache_words) in CACHES.iter().enumerate() {
        for (operation, operation_words) in OPERATIONS.iter().enumerate() {
            if has_operation(cache, operation) {
                names.push(format!("{}-{}", cache_words[0], operation_words[1]));
                names.push(format!("{}-{}-misses", cache_words[0], operation_words[0]));
            }
        }
    }
    names
}

/// Takes one of `choices` from the start of `text`, up to a dash or the end, and gives its index.
fn take_word(text: &mut &str, choices: &[Spellings]) -> Option<usize> {
    for (index, spellings) in choices.iter().enumerate() {
        for word in *spellings {
            if let Some((start, rest)) = text.split_at_checked(word.len())
                && start.eq_ignore_ascii_case(word)
                && (rest.is_empty() || rest.starts_with('-'))
            {
                *text = rest;
                return Some(index);
            }
        }
    }
    None
}

/// Like [`take_word`], after a dash.
fn take_next_word(text: &mut &str, choices: &[Spellings]) -> Option<usize> {
    let mut rest = text.strip_prefix('-')?;
    let index = take_word(&mut rest, choices)?;
    *text = rest;
    Some(index)
}
