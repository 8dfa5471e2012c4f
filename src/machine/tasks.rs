//! Processes and threads, from procfs.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::{Machine, dir_entries, read_number, read_text};
use crate::cpus::Cpu;
use crate::stream::Tid;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CpuTimes {
    pub user: Duration,
    pub system: Duration,
}

impl CpuTimes {
    pub fn plus(self, more: Self) -> Self {
        Self {
            user: self.user + more.user,
            system: self.system + more.system,
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ProcessTimes {
    pub parent: Tid,
    /// Since boot. It tells a process from a later one with its id.
    pub started: Duration,
    /// It only waits to be reaped, so its times are final.
    pub has_ended: bool,
    pub is_asleep: bool,
    pub own: CpuTimes,
    /// Of the children that it has waited for.
    pub reaped: CpuTimes,
}

impl Default for ProcessTimes {
    fn default() -> Self {
        let (started, has_ended, is_asleep, own, reaped) = Default::default();
        Self {
            parent: Tid(0),
            started,
            has_ended,
            is_asleep,
            own,
            reaped,
        }
    }
}

/// The sum of the given columns of a line of clock ticks.
fn ticks(line: &str, columns: &[usize]) -> Duration {
    let chosen = line
        .split_whitespace()
        .enumerate()
        .filter(|(column, _)| columns.contains(column));
    let ticks: u64 = chosen
        .filter_map(|(_, ticks)| ticks.parse::<u64>().ok())
        .sum();
    Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
}

impl Machine {
    fn ids_in(&self, folder: &str) -> Vec<Tid> {
        let names = dir_entries(&self.proc(folder)).unwrap_or_default();
        names
            .iter()
            .filter_map(|name| name.parse().ok().map(Tid))
            .collect()
    }

    pub fn processes(&self) -> Vec<Tid> {
        self.ids_in("")
    }

    pub fn threads(&self, process: Tid) -> Vec<Tid> {
        self.ids_in(&format!("{process}/task"))
    }

    /// The id that the kernel gave out last.
    pub fn newest_task(&self) -> Option<Tid> {
        read_number(&self.proc("sys/kernel/ns_last_pid")).map(Tid)
    }

    pub fn task_name(&self, task: Tid) -> Option<String> {
        read_text(&self.proc(format!("{task}/comm"))).ok()
    }

    /// Its first thread may have ended before the others.
    pub fn process_is_alive(&self, process: Tid) -> bool {
        self.thread_is_alive(process) || self.thread_count(process) > 1
    }

    /// At one instant, unlike [`Self::threads`], which skips threads while others end.
    pub fn thread_count(&self, process: Tid) -> usize {
        let columns = self
            .task_columns(format!("{process}/task/{process}/stat"))
            .unwrap_or_default();
        columns
            .split_whitespace()
            .nth(17)
            .and_then(|count| count.parse().ok())
            .unwrap_or(0)
    }

    pub fn is_another_users(&self, task: Tid) -> bool {
        let owner = self
            .proc(task.to_string())
            .metadata()
            .map(|folder| folder.uid());
        owner.is_ok_and(|owner| owner != rustix::process::getuid().as_raw())
    }

    /// Whether we hold a capability that lifts `perf_event_paranoid`.
    pub fn has_perfmon(&self) -> bool {
        const SYS_ADMIN_OR_PERFMON: u64 = 1 << 21 | 1 << 38;
        let held = self
            .own_status("CapEff")
            .and_then(|mask| u64::from_str_radix(&mask, 16).ok());
        held.is_some_and(|held| held & SYS_ADMIN_OR_PERFMON != 0)
    }

    pub fn has_seccomp_filter(&self) -> bool {
        self.own_status("Seccomp").is_some_and(|mode| mode == "2")
    }

    /// Only the first namespace maps every user id to itself.
    pub fn is_in_user_namespace(&self) -> bool {
        read_text(&self.proc("self/uid_map"))
            .is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
    }

    /// The columns of a `stat` file from the state on; the name before it may hold anything.
    fn task_columns(&self, path: String) -> Option<String> {
        Some(
            read_text(&self.proc(path))
                .ok()?
                .rsplit_once(") ")?
                .1
                .to_owned(),
        )
    }

    pub fn thread_is_alive(&self, thread: Tid) -> bool {
        self.task_columns(format!("{thread}/task/{thread}/stat"))
            .is_some_and(|state| !state.starts_with(['Z', 'X']))
    }

    /// `None` from the moment at which it is being reaped.
    pub fn process_times(&self, process: Tid) -> Option<ProcessTimes> {
        let line = self
            .task_columns(format!("{process}/stat"))
            .filter(|line| !line.starts_with('X'))?;
        let column = |index| line.split_whitespace().nth(index);
        Some(ProcessTimes {
            parent: Tid(column(1)?.parse().ok()?),
            started: ticks(&line, &[19]),
            has_ended: line.starts_with('Z') && column(17) == Some("1"),
            is_asleep: line.starts_with('S'),
            own: CpuTimes {
                user: ticks(&line, &[11]),
                system: ticks(&line, &[12]),
            },
            reaped: CpuTimes {
                user: ticks(&line, &[13]),
                system: ticks(&line, &[14]),
            },
        })
    }

    pub fn thread_times(&self, thread: Tid) -> Option<CpuTimes> {
        let line = self.task_columns(format!("{thread}/task/{thread}/stat"))?;
        Some(CpuTimes {
            user: ticks(&line, &[11]),
            system: ticks(&line, &[12]),
        })
    }

    pub fn cpu_times(&self) -> BTreeMap<Cpu, CpuTimes> {
        let stat = read_text(&self.proc("stat")).unwrap_or_default();
        let times = stat.lines().filter_map(|line| {
            let (cpu, line) = line.strip_prefix("cpu")?.split_once(' ')?;
            Some((
                Cpu(cpu.parse().ok()?),
                CpuTimes {
                    user: ticks(line, &[0, 1]),
                    system: ticks(line, &[2]),
                },
            ))
        });
        times.collect()
    }

    /// A line of our own `status` file, such as `CapEff`.
    pub fn own_status(&self, key: &str) -> Option<String> {
        self.status("self", key)
    }

    pub fn process_of(&self, thread: Tid) -> Option<Tid> {
        self.status(thread, "Tgid")?.parse().ok().map(Tid)
    }

    fn status(&self, task: impl std::fmt::Display, key: &str) -> Option<String> {
        let status = read_text(&self.proc(format!("{task}/status"))).ok()?;
        status
            .lines()
            .find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim().to_owned()))
    }
}
