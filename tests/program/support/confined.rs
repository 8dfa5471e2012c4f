//! evstat with fewer rights than the tests have. No setting of the host is changed.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{EVSTAT, Run};

/// A copy of evstat where any user can run it.
pub struct Confined(TempDir);

impl Confined {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        // A file that this process had open for writing could be busy in another test's fork.
        Command::new("install")
            .args(["-m755", EVSTAT])
            .arg(folder.path())
            .succeeds();
        Self(folder)
    }

    fn under(&self, mut wrapper: Command, options: &str) -> Command {
        wrapper
            .arg(self.0.path().join("evstat"))
            .args(options.split_whitespace());
        wrapper
            .stdin(Stdio::null())
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        wrapper
    }

    fn as_nobody(&self, capabilities: &str, options: &str) -> Command {
        let mut setpriv = Command::new("setpriv");
        setpriv.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        setpriv.args(["--inh-caps", capabilities, "--ambient-caps", capabilities]);
        self.under(setpriv, options)
    }

    pub fn as_user(&self, options: &str) -> Command {
        self.as_nobody("-all", options)
    }

    pub fn with_perfmon(&self, options: &str) -> Command {
        self.as_nobody("+perfmon", options)
    }

    fn refused(&self, calls: &str, options: &str) -> Command {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/program/support/refuse.c");
        let program = self.0.path().join("refuse");
        Command::new("cc")
            .arg("-o")
            .arg(&program)
            .arg(source)
            .succeeds();
        let mut wrapper = Command::new(program);
        wrapper.arg(calls);
        self.under(wrapper, options)
    }

    pub fn under_seccomp(&self, options: &str) -> Command {
        self.refused("perf", options)
    }

    /// With only the system calls of Linux 3.14.
    pub fn on_the_oldest_kernel(&self, options: &str) -> Command {
        self.refused("newer", options)
    }
}
