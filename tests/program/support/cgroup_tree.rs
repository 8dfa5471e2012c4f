//! A tree of cgroups that belongs to one test.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::running::{Cgroup, cgroup_root};
use super::{Run, WORK};

/// Cgroups below one of the test's own. They are removed on drop.
pub struct CgroupTree(Cgroup);

impl CgroupTree {
    pub fn new() -> Self {
        Self(Cgroup::new())
    }

    /// The options that count each of them, under its name within the tree.
    pub fn options(&self) -> String {
        format!(
            "--cgroup-root {} --for-each-cgroup [^/]",
            self.path("").display()
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        cgroup_root().unwrap().join(self.0.name()).join(name)
    }

    /// Creates `name`, with any parents that it lacks.
    pub fn create(&self, name: &str) {
        std::fs::create_dir_all(self.path(name)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        std::fs::remove_dir(self.path(name)).unwrap();
    }

    pub fn remove_all(&self) {
        remove_below(&self.path(""));
    }

    /// Runs the workload's `steps` in the cgroup `name`.
    pub fn run_in(&self, name: &str, steps: &str) {
        Command::new(&*WORK)
            .arg("append")
            .arg(self.path(name).join("cgroup.procs"))
            .args(["0", "sleep", "1"])
            .args(steps.split(' '))
            .succeeds();
    }
}

impl Drop for CgroupTree {
    fn drop(&mut self) {
        self.remove_all();
    }
}

fn remove_below(directory: &Path) {
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        remove_below(&entry.path());
        let _ = std::fs::remove_dir(entry.path());
    }
}
