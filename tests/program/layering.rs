//! Data flows one way: a module may use only those that stand before it here.

use std::fs;
use std::path::{Path, PathBuf};

const ORDER: &[&str] = &[
    "text",
    "diag",
    "syntax",
    "cpus",
    "attr",
    "spec",
    "expr",
    "stream",
    "sys",
    "machine",
    "tables",
    "resolve",
    "metric",
    "schedule",
    "plan",
    "source",
    "run",
    "session",
    "merge",
    "stats",
    "aggregate",
    "library",
    "compare",
    "diagnose",
    "format",
    "list",
    "output",
    "report",
    "explain",
    "doctor",
    "compare_runner",
    "live",
    "serve",
    "cli",
];

/// These see only the stream, which is why a recording reports exactly as the live run did.
const CONSUMERS: [&str; 6] = [
    "merge",
    "stats",
    "aggregate",
    "compare",
    "diagnose",
    "format",
];
const PRODUCERS: [&str; 6] = ["machine", "resolve", "plan", "sys", "source", "run"];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries
            .flat_map(|entry| sources(entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path],
    }
}

/// The modules that the file names through `crate::`, outside its tests.
fn used_by(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let paths = text
        .split("#[cfg(test)]\nmod tests {")
        .next()
        .unwrap()
        .split("crate::")
        .skip(1);
    paths
        .map(|path| {
            path.chars()
                .take_while(|c| c.is_alphanumeric() || *c == '_')
                .collect()
        })
        .collect()
}

#[test]
fn modules_use_only_those_before_them() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |module: &str| {
        ORDER
            .iter()
            .position(|known| *known == module)
            .unwrap_or_else(|| panic!("{module} has no place"))
    };
    for file in sources(root.clone()) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap();
        if ["main", "lib", "testing", "fuzzing"].contains(&module)
            || path.iter().any(|part| part == "tests")
        {
            continue;
        }
        for used in used_by(&file).iter().filter(|used| !used.is_empty()) {
            let is_forbidden = CONSUMERS.contains(&module) && PRODUCERS.contains(&used.as_str());
            assert!(
                rank(used) <= rank(module) && !is_forbidden,
                "{} uses {used}",
                file.display()
            );
        }
    }
}
