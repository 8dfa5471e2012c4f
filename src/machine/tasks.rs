//! Processes, threads and their CPU times, from procfs. The files are described in proc(5).

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::files::{read_attribute, visit_directory};
use super::tracefs::PrivateMount;
use super::{Roots, read_number, read_text};
use crate::cpus::Cpu;
use crate::diag::{Diagnostic, Result};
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
    BlockIoDelay = 42,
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

/// A procfs in which tasks have the ids that system calls take from us.
///
/// `/proc` shows the PID namespace of whoever mounted it. After `unshare --pid` that is an outer one,
/// where the same id is another task; see pid_namespaces(7).
pub(super) struct TaskProcfs {
    root: PathBuf,
    _private_mount: Option<PrivateMount>,
    is_of_our_namespace: bool,
}

impl TaskProcfs {
    /// Takes `usual` if that will do, and otherwise mounts a procfs of our own if it may.
    pub fn find(usual: &Path, may_mount: bool) -> Self {
        let mut procfs = Self {
            root: usual.to_owned(),
            _private_mount: None,
            is_of_our_namespace: true,
        };
        if usual != Roots::default().procfs {
            return procfs;
        }

        // `NSpid` has our id in each namespace from that of the procfs inwards.
        let is_foreign = match procfs.tasks().status("self", "NSpid") {
            Some(ids) => ids.contains(char::is_whitespace),
            None => !usual.join("self").exists(),
        };
        if is_foreign {
            match may_mount.then(|| PrivateMount::new("proc")) {
                Some(Ok(mount)) => {
                    procfs.root = mount.root.clone();
                    procfs._private_mount = Some(mount);
                }
                _ => procfs.is_of_our_namespace = false,
            }
        }
        procfs
    }

    pub fn tasks(&self) -> Tasks<'_> {
        Tasks {
            procfs: &self.root,
            is_of_our_namespace: self.is_of_our_namespace,
        }
    }
}

/// The machine's tasks. Nothing is cached: every call reads procfs.
#[derive(Clone, Copy)]
pub struct Tasks<'a> {
    procfs: &'a Path,
    is_of_our_namespace: bool,
}

impl Tasks<'_> {
    /// Fails if the ids in procfs are not those that system calls take.
    pub fn require_our_namespace(self) -> Result<()> {
        if self.is_of_our_namespace {
            return Ok(());
        }
        Err(Diagnostic::new(
            "/proc is not that of evstat's PID namespace, so tasks cannot be found",
        )
        .hint("mount a new one there, as `unshare --pid --fork --mount-proc` does"))
    }

    /// Every process.
    pub fn processes(self) -> Vec<Tid> {
        ids_in(self.procfs)
    }

    /// The threads of `process`. The listing can skip some while others end (`first_tid`).
    pub fn threads(self, process: Tid) -> Vec<Tid> {
        ids_in(&self.file(process, "task"))
    }

    /// The children of any of `parents`, sorted.
    pub fn children(self, parents: &HashSet<Tid>) -> Vec<Tid> {
        /// Reading this many files costs less than listing the processes.
        const FEW_THREADS: usize = 16;

        let processes = LazyCell::new(|| self.possible_children(parents));
        let threads: usize = parents.iter().map(|&id| self.thread_count(id)).sum();

        // Each thread lists its own children, and each process names its parent.
        let has_fewer_threads = threads <= FEW_THREADS || threads < processes.len();
        let listed = has_fewer_threads.then(|| self.listed_children(parents));
        let mut children = listed.flatten().unwrap_or_else(|| {
            let is_child = |&process: &Tid| {
                let parent = self.parent_of(process);
                parent.is_some_and(|parent| parents.contains(&parent))
            };
            processes.iter().copied().filter(is_child).collect()
        });
        children.sort_unstable();
        children
    }

    /// Every process but the kernel's own threads, which are most of them on many machines.
    ///
    /// Those are the children of `kthreadd`. In another PID namespace its id is any process's, but
    /// that one's children are no other's either.
    fn possible_children(self, parents: &HashSet<Tid>) -> Vec<Tid> {
        const KTHREADD: Tid = Tid(2);

        let mut processes = self.processes();
        if !parents.contains(&KTHREADD)
            && let Some(mut others) = self.listed_children(&HashSet::from([KTHREADD]))
        {
            others.sort_unstable();
            processes.retain(|process| others.binary_search(process).is_err());
        }
        processes
    }

    /// Returns `None` if the kernel lacks `CONFIG_PROC_CHILDREN`, or a thread has just ended.
    fn listed_children(self, parents: &HashSet<Tid>) -> Option<Vec<Tid>> {
        let mut children = Vec::new();
        for &parent in parents {
            for thread in self.threads(parent) {
                let list =
                    read_text(&self.file(parent, &format!("task/{thread}/children"))).ok()?;
                children.extend(list.split_whitespace().flat_map(str::parse).map(Tid));
            }
        }
        Some(children)
    }

    /// The parent of `process`.
    pub fn parent_of(self, process: Tid) -> Option<Tid> {
        self.thread_stat(process)?.get(StatField::Parent).map(Tid)
    }

    /// Whether `process` has set `signal` to `SIG_IGN`.
    pub fn ignores_signal(self, process: Tid, signal: i32) -> bool {
        self.mask(process, "SigIgn") & 1 << (signal - 1) != 0
    }

    /// Whether the program of `task` is a 32-bit ELF file; see `EI_CLASS` in elf(5).
    pub fn runs_32_bit_program(self, task: Tid) -> bool {
        let mut start = [0; 5];
        let read = std::fs::File::open(self.file(task, "exe"))
            .and_then(|mut program| program.read_exact(&mut start));
        read.is_ok() && start == *b"\x7fELF\x01"
    }

    /// A path for each mapping of `task` whose file's name `is_wanted`. It leads to the mapped file
    /// even if that is in another mount namespace, or has been replaced by an upgrade.
    pub fn mapped_files(self, task: Tid, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let maps = read_text(&self.file(task, "maps")).unwrap_or_default();

        let file_of = |line: &str| {
            let path = &line[line.find('/')?..];
            let name = path.trim_end_matches(" (deleted)").rsplit('/').next()?;
            if !is_wanted(name) {
                return None;
            }

            // Following `map_files` needs privileges, and its names have no leading zeros.
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|address| address.trim_start_matches('0'));
            let mapping = self.file(task, &format!("map_files/{start}-{end}"));
            let by_name = self.file(task, &format!("root{path}"));
            Some(if by_name.is_file() { by_name } else { mapping })
        };
        maps.lines().filter_map(file_of).collect()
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

    /// The thread of `process` that has the id `own_id` in its own PID namespace.
    pub fn thread_known_as(self, process: Tid, own_id: Tid) -> Option<Tid> {
        // `NSpid` ends with the id in the innermost namespace. It is missing without namespaces.
        let is_known_so = |&thread: &Tid| {
            let task = format!("{process}/task/{thread}");
            let ids = self
                .status(&task, "NSpid")
                .or_else(|| self.status(&task, "Pid"));
            ids.is_some_and(|ids| ids.split_whitespace().last() == Some(&own_id.to_string()))
        };

        if !self.is_of_our_namespace {
            None
        } else if is_known_so(&own_id) {
            Some(own_id)
        } else {
            self.threads(process).into_iter().find(is_known_so)
        }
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

    /// The times of `thread` alone, and how long it has waited for block I/O.
    pub fn thread_and_disk_times(self, thread: Tid) -> Option<(CpuTimes, Duration)> {
        let stat = self.thread_stat(thread)?;
        Some((stat.own_times(), stat.time(StatField::BlockIoDelay)))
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

        self.mask("self", "CapEff") & (CAP_SYS_ADMIN | CAP_PERFMON) != 0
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

    pub(super) fn file(self, task: impl Display, name: &str) -> PathBuf {
        self.procfs.join(format!("{task}/{name}"))
    }

    fn stat(self, task: Tid, name: &str) -> Option<StatLine> {
        let line = read_attribute(&self.file(task, name)).ok()?;
        let (_, fields) = line.rsplit_once(") ")?;
        Some(StatLine(fields.to_owned()))
    }

    /// Unlike `/proc/TID/stat`, this file does not add up the times of the whole process.
    fn thread_stat(self, thread: Tid) -> Option<StatLine> {
        self.stat(thread, &format!("task/{thread}/stat"))
    }

    /// A hexadecimal line of a task's `status`, or 0.
    fn mask(self, task: impl Display, key: &str) -> u64 {
        let digits = self.status(task, key).unwrap_or_default();
        u64::from_str_radix(&digits, 16).unwrap_or(0)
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
    let mut ids = Vec::new();
    let _ = visit_directory(directory, |name, _| ids.extend(name.parse().map(Tid)));
    ids
}

/// Parses `cpuN user nice system …`.
fn parse_cpu_line(line: &str) -> Option<(Cpu, CpuTimes)> {
    let (cpu, columns) = line.strip_prefix("cpu")?.split_once(' ')?;
    let mut ticks = columns.split_whitespace().flat_map(str::parse::<u64>);
    let (user, nice, system) = (ticks.next()?, ticks.next()?, ticks.next()?);

    let times = CpuTimes {
        user: from_clock_ticks(u64::saturating_add(user, nice)),
        system: from_clock_ticks(system),
    };
    Some((Cpu(cpu.parse().ok()?), times))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_ticks_of_a_cpu_do_not_overflow() {
        let line = format!("cpu0 {} 1 0 0 0 0 0 0 0 0", u64::MAX);
        let (_, times) = parse_cpu_line(&line).unwrap();

        assert_eq!(times.user, from_clock_ticks(u64::MAX));
    }

    #[test]
    fn children_are_found_however_many_threads_the_parent_has() {
        let procfs = tempfile::tempdir().unwrap();
        for (id, parent, threads, children) in [
            (2, 0, 1, "3 4"),
            (3, 2, 1, ""),
            (4, 2, 1, ""),
            // Its child is in the list of another of its threads.
            (10, 1, 1000, ""),
            (11, 10, 1, "12"),
            (12, 11, 1, ""),
        ] {
            let task = procfs.path().join(format!("{id}/task/{id}"));
            let stat = format!("{id} (a) S {parent} {}{threads}", "0 ".repeat(15));
            fs::create_dir_all(&task).unwrap();
            fs::write(task.join("stat"), stat).unwrap();
            fs::write(task.join("children"), children).unwrap();
        }
        let tasks = Tasks {
            procfs: procfs.path(),
            is_of_our_namespace: true,
        };

        for (parents, children) in [
            (&[Tid(11)][..], &[Tid(12)][..]),
            (&[Tid(10)], &[Tid(11)]),
            (&[Tid(2), Tid(10)], &[Tid(3), Tid(4), Tid(11)]),
        ] {
            let parents = parents.iter().copied().collect();
            assert_eq!(tasks.children(&parents), children);
        }
    }
}
