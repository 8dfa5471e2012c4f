//! Processes, threads and their CPU times, from procfs. The files are described in proc(5).

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::{dir_entries, read_number, read_text};
use crate::cpus::Cpu;
use crate::stream::Tid;

/// CPU time, split by privilege level.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTimes {
    /// Time in user mode.
    pub user: Duration,
    /// Time in the kernel.
    pub system: Duration,
}

impl CpuTimes {
    /// No time at either level.
    pub const ZERO: Self = Self {
        user: Duration::ZERO,
        system: Duration::ZERO,
    };

    /// The sum at each level.
    pub fn plus(self, more: Self) -> Self {
        Self {
            user: self.user + more.user,
            system: self.system + more.system,
        }
    }

    /// The increase at each level, which is never negative.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
        }
    }
}

/// What `/proc/PID/stat` says about the CPU time of a process.
#[derive(Clone, Copy)]
pub struct ProcessTimes {
    /// The process that would reap it now.
    pub parent: Tid,
    /// When it started, since boot. This tells it from a later process with the same id.
    pub started: Duration,
    /// Whether it is a zombie with no thread left, so that its times are final.
    pub has_ended: bool,
    /// Whether its main thread is in an interruptible sleep.
    pub is_asleep: bool,
    /// The time of its own threads.
    pub own: CpuTimes,
    /// The time of the children that it has waited for.
    pub reaped: CpuTimes,
}

impl ProcessTimes {
    /// The times of a process at the moment at which it starts.
    pub fn at_start(parent: Tid, started: Duration) -> Self {
        Self {
            parent,
            started,
            has_ended: false,
            is_asleep: false,
            own: CpuTimes::ZERO,
            reaped: CpuTimes::ZERO,
        }
    }
}

/// The fields of a task's `stat` file, numbered as in proc_pid_stat(5).
#[derive(Clone, Copy)]
enum StatField {
    State = 3,
    Parent = 4,
    UserTime = 14,
    SystemTime = 15,
    ChildrenUserTime = 16,
    ChildrenSystemTime = 17,
    Threads = 20,
    StartTime = 22,
}

/// A task's `stat` file from the state on. The name before it may hold spaces and parentheses.
struct StatLine(String);

impl StatLine {
    fn get<T: FromStr>(&self, field: StatField) -> Option<T> {
        let index = field as usize - StatField::State as usize;
        self.0.split_whitespace().nth(index)?.parse().ok()
    }

    fn state(&self) -> Option<char> {
        self.get(StatField::State)
    }

    fn time(&self, field: StatField) -> Duration {
        from_clock_ticks(self.get(field).unwrap_or(0))
    }

    fn own_times(&self) -> CpuTimes {
        CpuTimes {
            user: self.time(StatField::UserTime),
            system: self.time(StatField::SystemTime),
        }
    }
}

fn from_clock_ticks(ticks: u64) -> Duration {
    Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
}

/// The machine's tasks. Nothing is cached: every call reads procfs.
#[derive(Clone, Copy)]
pub struct Tasks<'a> {
    procfs: &'a Path,
}

impl<'a> Tasks<'a> {
    pub(super) fn new(procfs: &'a Path) -> Self {
        Self { procfs }
    }

    /// Every process.
    pub fn processes(self) -> Vec<Tid> {
        ids_in(self.procfs)
    }

    /// The threads of `process`. The listing can skip some while others end (`first_tid`).
    pub fn threads(self, process: Tid) -> Vec<Tid> {
        ids_in(&self.file(process, "task"))
    }

    /// How many threads `process` has at one instant, or 0 if it is gone.
    pub fn thread_count(self, process: Tid) -> usize {
        self.thread_stat(process)
            .and_then(|stat| stat.get(StatField::Threads))
            .unwrap_or(0)
    }

    /// The task id that the kernel gave out last. It changes whenever any task starts.
    pub fn newest(self) -> Option<Tid> {
        read_number(&self.procfs.join("sys/kernel/ns_last_pid")).map(Tid)
    }

    /// The name (`comm`) of a task.
    pub fn name(self, task: Tid) -> Option<String> {
        read_text(&self.file(task, "comm")).ok()
    }

    /// The process that `thread` belongs to.
    pub fn process_of(self, thread: Tid) -> Option<Tid> {
        self.status(thread, "Tgid")?.parse().ok().map(Tid)
    }

    /// Whether `thread` exists and is not a zombie.
    pub fn thread_is_alive(self, thread: Tid) -> bool {
        self.thread_stat(thread)
            .is_some_and(|stat| !matches!(stat.state(), Some('Z' | 'X')))
    }

    /// Whether any thread of `process` is alive. The main thread may end before the others.
    pub fn process_is_alive(self, process: Tid) -> bool {
        self.thread_is_alive(process) || self.thread_count(process) > 1
    }

    /// Whether `task` runs as a user other than ours.
    pub fn belongs_to_another_user(self, task: Tid) -> bool {
        let our_uid = rustix::process::getuid().as_raw();
        let directory = self.file(task, "").metadata();
        directory.is_ok_and(|directory| directory.uid() != our_uid)
    }

    /// The times of `process`, or `None` from the moment at which it is being reaped.
    pub fn process_times(self, process: Tid) -> Option<ProcessTimes> {
        let stat = self.stat(process, "stat")?;
        let state = stat.state()?;
        if state == 'X' {
            return None;
        }

        Some(ProcessTimes {
            parent: Tid(stat.get(StatField::Parent)?),
            started: stat.time(StatField::StartTime),
            has_ended: state == 'Z' && stat.get(StatField::Threads) == Some(1),
            is_asleep: state == 'S',
            own: stat.own_times(),
            reaped: CpuTimes {
                user: stat.time(StatField::ChildrenUserTime),
                system: stat.time(StatField::ChildrenSystemTime),
            },
        })
    }

    /// The times of `thread` alone, or `None` if it is gone.
    pub fn thread_times(self, thread: Tid) -> Option<CpuTimes> {
        Some(self.thread_stat(thread)?.own_times())
    }

    /// The time that all tasks have spent on each online CPU, from proc_stat(5).
    pub fn cpu_times(self) -> BTreeMap<Cpu, CpuTimes> {
        let stat = read_text(&self.procfs.join("stat")).unwrap_or_default();
        stat.lines().filter_map(parse_cpu_line).collect()
    }

    /// Whether this process has a capability that lifts `perf_event_paranoid` (`perfmon_capable`).
    pub fn has_perfmon(self) -> bool {
        const CAP_SYS_ADMIN: u64 = 1 << 21;
        const CAP_PERFMON: u64 = 1 << 38;

        self.status("self", "CapEff")
            .and_then(|mask| u64::from_str_radix(&mask, 16).ok())
            .is_some_and(|mask| mask & (CAP_SYS_ADMIN | CAP_PERFMON) != 0)
    }

    /// Whether this process runs under a seccomp filter.
    pub fn has_seccomp_filter(self) -> bool {
        self.status("self", "Seccomp")
            .is_some_and(|mode| mode == "2")
    }

    /// Whether this process is in a user namespace other than the initial one.
    ///
    /// Only the initial one maps every user id to itself; see user_namespaces(7).
    pub fn is_in_user_namespace(self) -> bool {
        read_text(&self.file("self", "uid_map"))
            .is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
    }

    fn file(self, task: impl Display, name: &str) -> PathBuf {
        self.procfs.join(format!("{task}/{name}"))
    }

    fn stat(self, task: Tid, name: &str) -> Option<StatLine> {
        let line = read_text(&self.file(task, name)).ok()?;
        let (_, fields) = line.rsplit_once(") ")?;
        Some(StatLine(fields.to_owned()))
    }

    /// Unlike `/proc/TID/stat`, this file does not add up the times of the whole process.
    fn thread_stat(self, thread: Tid) -> Option<StatLine> {
        self.stat(thread, &format!("task/{thread}/stat"))
    }

    fn status(self, task: impl Display, key: &str) -> Option<String> {
        let status = read_text(&self.file(task, "status")).ok()?;
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim().to_owned())
    }
}

fn ids_in(directory: &Path) -> Vec<Tid> {
    let names = dir_entries(directory).unwrap_or_default();
    names
        .iter()
        .filter_map(|name| name.parse().ok().map(Tid))
        .collect()
}

/// Parses `cpuN user nice system …`.
fn parse_cpu_line(line: &str) -> Option<(Cpu, CpuTimes)> {
    let (cpu, columns) = line.strip_prefix("cpu")?.split_once(' ')?;
    let mut ticks = columns.split_whitespace().flat_map(str::parse::<u64>);
    let (user, nice, system) = (ticks.next()?, ticks.next()?, ticks.next()?);

    let times = CpuTimes {
        user: from_clock_ticks(user + nice),
        system: from_clock_ticks(system),
    };
    Some((Cpu(cpu.parse().ok()?), times))
}
