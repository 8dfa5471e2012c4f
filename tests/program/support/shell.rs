//! Shell scripts that call evstat, for the tests of pipes, redirections and files.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use super::{EVSTAT, Finished, Run, evstat};

/// A temporary directory in which scripts run, with evstat on the `PATH`.
pub struct Shell(TempDir);

impl Shell {
    /// An empty directory.
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `sh -c script`, in the environment that [`evstat`] has.
    pub fn command(&self, script: &str) -> Command {
        let mut path = OsString::from(Path::new(EVSTAT).parent().unwrap());
        path.push(":");
        path.push(env::var_os("PATH").unwrap());

        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.0);
        command.env("PATH", path).stdin(Stdio::null());
        for (name, value) in evstat([""]).get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Runs `script` to its end.
    pub fn run(&self, script: &str) -> Finished {
        self.command(script).finished()
    }

    /// Runs `script`, which must succeed.
    #[track_caller]
    pub fn succeeds(&self, script: &str) -> Finished {
        self.command(script).succeeds()
    }

    /// The path of a file in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The text of a file in the directory.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The name of each file, with a checksum of its content.
    pub fn files(&self) -> BTreeMap<OsString, u32> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);

        entries
            .map(|entry| {
                (
                    entry.file_name(),
                    crc32fast::hash(&fs::read(entry.path()).unwrap()),
                )
            })
            .collect()
    }
}
