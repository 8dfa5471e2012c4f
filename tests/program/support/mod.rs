//! Starting evstat and a workload of known cost, and reading what evstat prints.

pub mod cgroup_tree;
pub mod confined;
mod machine;
pub mod made_up;
pub mod needs;
pub mod plans;
pub mod prometheus;
pub mod running;
pub mod server;
pub mod shell;
pub mod tmux;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

pub use machine::FakeMachine;

/// The system calls of the workload's steps `a` and `b`, which nothing else makes.
pub const CALL_A: &str = "syscalls:sys_enter_sched_rr_get_interval";
pub const CALL_B: &str = "syscalls:sys_enter_sched_get_priority_min";

pub const EVSTAT: &str = env!("CARGO_BIN_EXE_evstat");

/// The path of `work.c`, compiled.
pub static WORK: LazyLock<String> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/program/support/work.c");
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let (building, built) = (
        folder.join(format!("work-{}", std::process::id())),
        folder.join("work"),
    );
    let compiled = Command::new("cc")
        .args(["-O1", "-no-pie", "-pthread", "-o"])
        .arg(&building)
        .arg(source)
        .status();
    assert!(compiled.expect("the tests need a C compiler").success());
    std::fs::rename(building, &built).unwrap();
    built.display().to_string()
});

/// evstat, untouched by the locale and the tables of whoever runs the tests.
pub fn evstat<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(EVSTAT);
    command
        .args(args)
        .stdin(Stdio::null())
        .env("LC_ALL", "C")
        .env("XDG_DATA_HOME", "/nonexistent");
    for name in [
        "EVSTAT_PMU_EVENTS",
        "SYSFS_PATH",
        "PROCFS_PATH",
        "PERF_CPUID",
        "NO_COLOR",
    ] {
        command.env_remove(name);
    }
    command
}

/// evstat with `options`, counting the workload's `steps`. Both are split at spaces.
pub fn count(options: &str, steps: &str) -> Command {
    evstat(
        options
            .split_whitespace()
            .chain(["--", &WORK])
            .chain(steps.split_whitespace()),
    )
}

impl FakeMachine {
    pub fn evstat<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        let (mut command, root) = (evstat(args), self.root.path());
        command
            .env("SYSFS_PATH", root.join("sys"))
            .env("PROCFS_PATH", root.join("proc"))
            .env("PERF_CPUID", &self.cpuid);
        if root.join("tables").exists() {
            command.env("EVSTAT_PMU_EVENTS", root.join("tables"));
        }
        command
    }

    /// Gives its CPU a table of these events and metrics, above the built-in one.
    pub fn with_table(self, json: &str) -> Self {
        self.write(
            "tables/arch/x86/mapfile.csv",
            "Family-model,Version,Filename,EventType\n.*,v1,toy,core",
        );
        self.write("tables/arch/x86/toy/entries.json", json);
        self
    }

    /// What `explain --json` prints for `options`, which are split at spaces.
    #[track_caller]
    pub fn plan(&self, options: &str) -> serde_json::Value {
        let finished = self
            .evstat(
                ["explain", "--json"]
                    .into_iter()
                    .chain(options.split_whitespace()),
            )
            .succeeds();
        serde_json::from_str(&finished.stdout).unwrap()
    }
}

#[derive(Debug)]
pub struct Finished {
    /// As a shell reports it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        use std::os::unix::process::ExitStatusExt;
        let text = |bytes| String::from_utf8(bytes).expect("evstat writes UTF-8");
        let status = output
            .status
            .code()
            .unwrap_or_else(|| 128 + output.status.signal().unwrap());
        Self {
            status,
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub trait Run {
    fn finished(&mut self) -> Finished;

    #[track_caller]
    fn succeeds(&mut self) -> Finished {
        let finished = self.finished();
        assert_eq!(finished.status, 0, "{finished:?}");
        finished
    }

    /// Fails with a message that holds `cause`, and prints nothing else.
    #[track_caller]
    fn is_refused(&mut self, cause: &str) -> Finished {
        let finished = self.finished();
        let is_clean_failure =
            ![0, 101, 134, 139].contains(&finished.status) && finished.stdout.is_empty();
        assert!(
            is_clean_failure && finished.stderr.contains(cause),
            "wanted `{cause}`: {finished:?}"
        );
        finished
    }
}

impl Run for Command {
    fn finished(&mut self) -> Finished {
        self.output().unwrap().into()
    }
}

impl Finished {
    /// With the report of `--log-fd 1` put in front of the notes, as a terminal would show them.
    /// Advice is left out where the two share a pipe.
    pub fn merged(mut self) -> Self {
        self.stderr.insert_str(0, &self.stdout);
        self
    }

    /// The rows of `-x,` on standard error.
    pub fn rows(&self) -> Vec<Vec<&str>> {
        let lines = self
            .stderr
            .lines()
            .filter(|line| !line.starts_with('#') && line.contains(','));
        lines.map(|line| line.split(',').collect()).collect()
    }

    /// One field of each row of `-x,`.
    pub fn column(&self, index: usize) -> Vec<&str> {
        self.rows().iter().map(|row| row[index]).collect()
    }

    /// The objects of `-j` or `--format jsonl` on standard error.
    pub fn objects(&self) -> Vec<serde_json::Value> {
        let lines = self.stderr.lines().filter(|line| line.starts_with('{'));
        lines
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }
}
