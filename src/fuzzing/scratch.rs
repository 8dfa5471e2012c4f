//! The made-up machine on which the targets run, and which holds the files that they write.

#[cfg(not(test))]
#[allow(dead_code)]
#[path = "../../tests/program/support/machine.rs"]
mod machine;

use std::fs;
use std::path::PathBuf;

use machine::FakeMachine;

use crate::machine::{Machine, Roots};
#[cfg(test)]
use crate::testing::machine;

thread_local! {
    static FAKE: FakeMachine =
        FakeMachine::described(include_str!("../../tests/machines/seed.txt"));
}

/// The machine as its files now are.
pub fn machine() -> Machine {
    Machine::without_mounting(Roots {
        sysfs: path("sys"),
        procfs: path("proc"),
        cpuid: Some(FAKE.with(|fake| fake.cpuid.clone())),
    })
}

/// Adds or replaces a file, and returns its whole path.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

fn path(name: &str) -> PathBuf {
    FAKE.with(|fake| fake.root.path().join(name))
}
