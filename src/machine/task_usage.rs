//! What the kernel has accounted to one task: its time with the scheduler, its memory, and the
//! rights that it runs with. Any user may read these of their own tasks.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::read_text;
use super::tasks::Tasks;
use crate::stream::Tid;

/// A task's `status` file at one moment; see proc_pid_status(5).
pub struct TaskStatus(String);

impl TaskStatus {
    /// The status of `thread`, or `None` if it is gone.
    pub fn read(tasks: Tasks, thread: Tid) -> Option<Self> {
        read_text(&tasks.file(thread, "status")).ok().map(Self)
    }

    /// The thread that traces it.
    pub fn tracer(&self) -> Option<Tid> {
        self.number("TracerPid", 0).filter(|&id| id != 0).map(Tid)
    }

    /// The parent of its process.
    pub fn parent(&self) -> Option<Tid> {
        self.number("PPid", 0).map(Tid)
    }

    /// Whether it is on a CPU or waiting for one.
    pub fn is_running(&self) -> bool {
        self.number("State", 0) == Some('R')
    }

    /// How often it has gone to sleep.
    pub fn sleeps(&self) -> Option<u64> {
        self.number("voluntary_ctxt_switches", 0)
    }

    /// The bytes that its process has resident. `None` for a zombie or a kernel thread.
    pub fn resident_bytes(&self) -> Option<u64> {
        Some(self.number::<u64>("VmRSS", 0)? << 10)
    }

    /// The most that it has had resident since its last exec.
    pub fn peak_bytes(&self) -> Option<u64> {
        Some(self.number::<u64>("VmHWM", 0)? << 10)
    }

    /// Its real and its effective id, for the `key` `Uid` or `Gid`.
    fn ids(&self, key: &str) -> Option<(u32, u32)> {
        self.number(key, 0).zip(self.number(key, 1))
    }

    fn number<T: std::str::FromStr>(&self, key: &str, column: usize) -> Option<T> {
        value_in(&self.0, key, column)
    }
}

/// One column of the line `key: …` of `text`.
fn value_in<T: std::str::FromStr>(text: &str, key: &str, column: usize) -> Option<T> {
    let mut lines = text.lines();
    let values = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    values.split_whitespace().nth(column)?.parse().ok()
}

/// The scheduler's totals for one thread, from `proc_pid_schedstat`.
#[derive(Clone, Copy, Default)]
pub struct SchedulerTimes {
    /// For a thread that is on a CPU, it is up to a scheduler tick behind.
    pub on_cpu: Duration,
    /// A wait is added only when it is over (`sched_info_arrive`).
    pub runnable: Duration,
}

impl SchedulerTimes {
    /// The times of `thread`, or `None` if it is gone or the kernel lacks `CONFIG_SCHED_INFO`.
    pub fn read(tasks: Tasks, thread: Tid) -> Option<Self> {
        let text = read_text(&tasks.file(thread, "schedstat")).ok()?;
        let mut times = text
            .split(' ')
            .flat_map(str::parse)
            .map(Duration::from_nanos);

        Some(Self {
            on_cpu: times.next()?,
            runnable: times.next()?,
        })
    }
}

/// The resident bytes of `process`, with each shared page divided among those who map it. The
/// kernel walks the page tables for this, so it is slow.
pub fn proportional_bytes(tasks: Tasks, process: Tid) -> Option<u64> {
    let rollup = read_text(&tasks.file(process, "smaps_rollup")).ok()?;
    Some(value_in::<u64>(&rollup, "Pss", 0)? << 10)
}

/// What an exec did to the rights of a task.
#[derive(Clone, Copy, PartialEq)]
pub enum ExecRights {
    Unchanged,
    /// It is no longer dumpable, so `begin_new_exec` has taken its counters away.
    Raised,
    /// The program is set-uid or set-gid, and was denied that because of its tracer
    /// (`cap_bprm_creds_from_file`).
    Withheld,
}

impl ExecRights {
    /// For a traced `thread` that has just completed an exec.
    pub fn of(tasks: Tasks, thread: Tid) -> Option<Self> {
        const SET_UID: u32 = 0o4000;
        /// Without the right of the group to execute, the bit means nothing.
        const SET_GID: u32 = 0o2010;

        let status = TaskStatus::read(tasks, thread)?;
        let (user, effective_user) = status.ids("Uid")?;
        let (group, effective_group) = status.ids("Gid")?;

        // Root owns the files of a task that is not dumpable (`task_dump_owner`).
        let owner = tasks.file(thread, "status").metadata().ok()?.uid();
        if user != effective_user || group != effective_group || owner != user {
            return Some(Self::Raised);
        }

        let program = tasks.file(thread, "exe").metadata().ok()?;
        let has = |bits| program.mode() & bits == bits;
        let is_withheld =
            (has(SET_UID) && program.uid() != user) || (has(SET_GID) && program.gid() != group);
        Some(if is_withheld {
            Self::Withheld
        } else {
            Self::Unchanged
        })
    }
}
