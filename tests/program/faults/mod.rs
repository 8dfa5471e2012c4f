//! What evstat does when things go wrong, on the real kernel. The tests wait for what a process
//! says or does, and never for a time.

mod cgroups;
mod endings;
mod functions;
mod inheritance;
mod names;
mod refusals;
mod targets;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{EVSTAT, Finished, WORK, evstat};

/// A running process that the test talks to. It is killed if the test fails.
struct Live {
    child: Child,
    stdout: BufReader<ChildStdout>,
    stderr: BufReader<ChildStderr>,
    heard: String,
}

impl Live {
    fn start(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self { child, stdout: BufReader::new(stdout), stderr: BufReader::new(stderr), heard: String::new() }
    }

    /// The workload alone, with its `steps` split at spaces.
    fn work(steps: &str) -> Self {
        Self::start(Command::new(&*WORK).args(steps.split(' ')))
    }

    fn id(&self) -> u32 {
        self.child.id()
    }

    /// The next line of its standard output.
    fn said(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stdout.read_line(&mut line).unwrap() > 0, "it ended: {:?}", self.finish());
        line.trim_end().to_owned()
    }

    /// Reads its standard error up to a line that holds `text`.
    fn hear(&mut self, text: &str) {
        loop {
            let start = self.heard.len();
            assert!(self.stderr.read_line(&mut self.heard).unwrap() > 0, "no `{text}` in: {}", self.heard);
            if self.heard[start..].contains(text) {
                return;
            }
        }
    }

    /// Lets the workload past a `wait` step.
    fn nudge(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    fn finish(&mut self) -> Finished {
        let (mut stdout, mut stderr) = (Vec::new(), std::mem::take(&mut self.heard).into_bytes());
        self.stderr.read_to_end(&mut stderr).unwrap();
        self.stdout.read_to_end(&mut stdout).unwrap();
        std::process::Output { status: self.child.wait().unwrap(), stdout, stderr }.into()
    }

    fn end_by(&mut self, signal: Signal) -> Finished {
        send(self.id(), signal);
        self.finish()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn send(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

fn await_that(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// The letter that `ps` shows, or `None` once the process is reaped.
fn state(process: u32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.chars().next()
}

/// evstat with `options`, once it is counting. Its command stands by until it is nudged.
fn counting(options: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Live {
    let mut live = Live::start(evstat(options).args(["--", &WORK, "say", "on", "wait"]));
    live.said();
    live
}

/// A bash script, in which `$E` is evstat and `$W` the workload.
fn shell(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]).env("E", EVSTAT).env("W", &*WORK).env("LC_ALL", "C").stdin(Stdio::null());
    command
}

/// Another process copies the file: one that we had open for writing could not be run at once.
fn install(from: &str, to: &Path, mode: &str) {
    assert!(Command::new("install").args(["-m", mode, from]).arg(to).status().unwrap().success());
}

/// A copy of evstat that `nobody` can reach and runs in `folder`.
fn as_nobody(folder: &Path, options: &str) -> Command {
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    install(EVSTAT, &folder.join("evstat"), "755");
    let mut command = Command::new(folder.join("evstat"));
    command.args(options.split(' ')).current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin");
    command.uid(65534).gid(65534);
    command
}

/// The sum of one field of `-x,`, in which an interval without a count adds nothing.
fn total(finished: &Finished, column: usize) -> u64 {
    finished.column(column).iter().filter_map(|value| value.parse::<u64>().ok()).sum()
}
