//! The manual is true: its `sh` examples run, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::needs;
use crate::support::{EVSTAT, Run};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([root.join("README.md")])
        .collect()
}

#[test]
fn every_example_runs() {
    needs!(tracepoints);
    let path = format!(
        "{}:{}",
        Path::new(EVSTAT).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    for page in pages() {
        // The examples of a page may build on each other.
        let folder = tempfile::tempdir().unwrap();
        for example in fs::read_to_string(&page).unwrap().split("```sh\n").skip(1) {
            let script = example.split("```").next().unwrap();
            let mut shell = Command::new("bash");
            shell
                .args(["-ec", script])
                .current_dir(&folder)
                .stdin(Stdio::null())
                .env("PATH", &path)
                .env("HOME", folder.path());
            let finished = shell.env_remove("XDG_DATA_HOME").finished();
            assert_eq!(
                finished.status,
                0,
                "{}:\n{script}\n{}",
                page.display(),
                finished.stderr
            );
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose = String::from_iter(text.split("```").step_by(2));
        for target in prose
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
        {
            assert!(
                target.starts_with("http")
                    || page.with_file_name(target).exists()
                    || target.is_empty(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
