//! Ends `cargo test` by saying which tests were skipped, and why.
//!
//! Rust's test harness has no notion of a skip, so a skipped test passes and logs itself (see
//! `program/support/needs.rs`). Cargo runs test targets in the order of their names, so this one
//! comes after `program`.

use std::collections::BTreeMap;
use std::path::Path;

fn main() {
    // Test runners ask every target for its tests, and this one has none.
    if std::env::args().any(|argument| argument == "--list") {
        return;
    }

    let cargo = std::os::unix::process::parent_id();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("skipped-{cargo}"));
    let log = std::fs::read_to_string(&path).unwrap_or_default();
    let _ = std::fs::remove_file(&path);

    let mut tests_by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (reason, test) in log.lines().filter_map(|line| line.split_once('\t')) {
        tests_by_reason.entry(reason).or_default().push(test);
    }

    for (reason, tests) in &mut tests_by_reason {
        tests.sort_unstable();
        println!("skipped, because {reason}:");
        for test in tests {
            println!("    {test}");
        }
    }

    match log.lines().count() {
        0 => println!("No test was skipped."),
        count => println!("Skipped, though counted as passed above: {count}."),
    }
}
