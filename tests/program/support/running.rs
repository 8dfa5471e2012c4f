//! Processes that a test steers by handshakes, so that nothing depends on how long a step takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Finished, WORK, count};

/// A process with all three streams piped. It is killed if the test ends first.
pub struct Running(Child, Heard);

/// What [`Running::hear`] has taken from standard error.
type Heard = String;

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
            Heard::new(),
        )
    }

    /// The workload, once it has done `setup`. It does `steps` when released, and then idles.
    pub fn service(setup: &str, steps: &str) -> Self {
        let steps = format!("{setup} say ready wait {steps} say done wait");
        let mut service = Self::start(Command::new(&*WORK).args(steps.split_whitespace()));
        service.says("ready");
        service
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    #[track_caller]
    pub fn says(&mut self, word: &str) {
        assert_eq!(self.said(), word);
    }

    /// The next line of standard output.
    pub fn said(&mut self) -> String {
        line_of(self.0.stdout.as_mut().unwrap())
    }

    /// Reads standard error up to a line that holds `text`, and keeps it for [`Self::finish`].
    pub fn hear(&mut self, text: &str) {
        const MAX_LINES: usize = 5000;
        for _ in 0..MAX_LINES {
            let line = self.reports() + "\n";
            self.1 += &line;
            if line.contains(text) {
                return;
            }
        }
        panic!("no `{text}` in {MAX_LINES} lines");
    }

    /// The next line of standard error.
    pub fn reports(&mut self) -> String {
        line_of(self.0.stderr.as_mut().unwrap())
    }

    /// Lets the workload past one `wait` step.
    pub fn proceed(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    /// Has a service do its steps.
    pub fn release(&mut self) {
        self.proceed();
        self.says("done");
    }

    /// Lets the workload past every `wait` step, and collects what is left of the output.
    pub fn finish(mut self) -> Finished {
        drop(self.0.stdin.take());
        let (mut stdout, mut stderr) = (Vec::new(), std::mem::take(&mut self.1).into_bytes());
        self.0
            .stderr
            .take()
            .unwrap()
            .read_to_end(&mut stderr)
            .unwrap();
        self.0
            .stdout
            .take()
            .unwrap()
            .read_to_end(&mut stdout)
            .unwrap();
        std::process::Output {
            status: self.0.wait().unwrap(),
            stdout,
            stderr,
        }
        .into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Reads no further than the line's end.
fn line_of(stream: impl Read) -> String {
    let mut line = String::new();
    assert!(
        BufReader::with_capacity(1, stream)
            .read_line(&mut line)
            .unwrap()
            > 0,
        "the output ended"
    );
    line.trim_end().to_owned()
}

/// Counts with `options` while the services do their steps. evstat's own command marks the window.
#[track_caller]
pub fn watch(options: &str, services: &mut [Running]) -> Finished {
    let mut counting = Running::start(&mut count(options, "say counting wait"));
    counting.says("counting");
    services.iter_mut().for_each(Running::release);
    let finished = counting.finish();
    assert_eq!(finished.status, 0, "{finished:?}");
    finished
}

/// The root of the hierarchy that perf events follow.
pub fn cgroup_root() -> Option<PathBuf> {
    let mounts = std::fs::read_to_string("/proc/mounts").ok()?;
    let mounts = Vec::from_iter(mounts.lines().map(|line| Vec::from_iter(line.split(' '))));
    let first = mounts
        .iter()
        .find(|mount| mount[2] == "cgroup" && mount[3].contains("perf_event"));
    first
        .or(mounts.iter().find(|mount| mount[2] == "cgroup2"))
        .map(|mount| mount[1].into())
}

/// A cgroup of the test's own. Declare it before the processes that join it, so that it outlives them.
pub struct Cgroup(TempDir);

impl Cgroup {
    pub fn new() -> Self {
        let mut builder = tempfile::Builder::new();
        Self(
            builder
                .prefix("evstat_test_")
                .disable_cleanup(true)
                .tempdir_in(cgroup_root().unwrap())
                .unwrap(),
        )
    }

    pub fn name(&self) -> &str {
        self.0.path().file_name().unwrap().to_str().unwrap()
    }

    /// The workload's steps that move it here. The sleep makes sure of a context switch.
    pub fn join(&self) -> String {
        format!("append {}/cgroup.procs 0 sleep 1", self.0.path().display())
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(self.0.path());
    }
}

/// The CPUs that the tests may run on.
pub fn usable_cpus() -> Vec<u32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let list = status
        .lines()
        .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
        .unwrap();
    let online = super::machine::cpus(
        std::fs::read_to_string("/sys/devices/system/cpu/online")
            .unwrap()
            .trim(),
    );
    super::machine::cpus(list.trim())
        .into_iter()
        .filter(|cpu| online.contains(cpu))
        .collect()
}
