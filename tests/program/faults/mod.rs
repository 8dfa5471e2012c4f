//! What evstat does when things go wrong, on the real kernel. The tests wait for what a process
//! says or does, and for a time only where that time is what they test.

mod cgroups;
mod endings;
mod function_names;
mod functions;
mod inheritance;
mod names;
mod namespaces;
mod refusals;
mod signals;
mod targets;
mod times;
mod tracing;
mod unseen_work;

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::running::Running;
use crate::support::{EVSTAT, Finished, WORK, evstat};

/// The workload alone, with its `steps` split at spaces.
fn work(steps: &str) -> Running {
    Running::start(Command::new(&*WORK).args(steps.split(' ')))
}

fn end_by(process: Running, signal: Signal) -> Finished {
    send(process.id(), signal);
    process.finish()
}

fn send(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

fn wait_until(holds: impl Fn() -> bool) {
    while !holds() {
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// Stops `process`, and returns once it has stopped.
fn pause(process: &Running) {
    send(process.id(), Signal::STOP);
    wait_until(|| state(process.id()) == Some('T'));
}

/// The letter that `ps` shows, or `None` once the process is reaped.
fn state(process: u32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    String::from_utf8_lossy(&stat)
        .rsplit_once(") ")?
        .1
        .chars()
        .next()
}

/// evstat with `options`, once it is counting. Its command waits for `proceed` or `finish`.
fn counting(options: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Running {
    let mut live = Running::start(evstat(options).args(["--", &WORK, "say", "on", "wait"]));
    live.said();
    live
}

/// A bash script, in which `$E` is evstat and `$W` the workload.
fn shell(script: &str) -> Command {
    let mut command = Command::new("bash");
    command
        .args(["-c", script])
        .env("E", EVSTAT)
        .env("W", &*WORK)
        .env("LC_ALL", "C")
        .stdin(Stdio::null());
    command
}

/// Another process copies the file: one that we had open for writing could not be run at once.
fn install(from: &str, to: &Path, mode: &str) {
    assert!(
        Command::new("install")
            .args(["-m", mode, from])
            .arg(to)
            .status()
            .unwrap()
            .success()
    );
}

/// A copy of evstat that `nobody` can reach and runs in `directory`.
fn as_nobody(directory: &Path, options: &str) -> Command {
    std::fs::set_permissions(
        directory,
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    install(EVSTAT, &directory.join("evstat"), "755");
    let mut command = Command::new(directory.join("evstat"));
    command
        .args(options.split(' '))
        .current_dir(directory)
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    command.uid(65534).gid(65534);
    command
}

/// The sum of one field of `-x,`, in which an interval without a count adds nothing.
fn total(finished: &Finished, column: usize) -> u64 {
    finished
        .column(column)
        .iter()
        .filter_map(|value| value.parse::<u64>().ok())
        .sum()
}
