//! Notices the end of the tasks of `-p` or `-t`, which ends a run that has no command.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use crate::machine::Tasks;
use crate::plan::Target;
use crate::stream::Tid;
use crate::sys::{Host, Wake};

/// How often procfs is read for a task whose end the kernel cannot report.
const POLLING_PERIOD: Duration = Duration::from_millis(5);

/// The attached tasks that have not ended. All must end, so only the last is watched at a time.
pub(super) struct AttachedTasks(Vec<WatchedTask>);

enum WatchedTask {
    /// A process whose pidfd becomes readable when it ends; see pidfd_open(2).
    Pidfd(OwnedFd),
    PolledProcess(Tid),
    PolledThread(Tid),
}

impl AttachedTasks {
    /// Watches the tasks of `target`, or returns `None` if it names none.
    pub fn watch(host: &dyn Host, target: &Target) -> Option<Self> {
        let watch_process = |&process: &Tid| match host.watch_exit(process) {
            Some(pidfd) => WatchedTask::Pidfd(pidfd),
            None => WatchedTask::PolledProcess(process),
        };
        let watch_thread = |&thread: &Tid| WatchedTask::PolledThread(thread);

        match target {
            Target::Processes(ids) => Some(Self(ids.iter().map(watch_process).collect())),
            Target::Threads(ids) => Some(Self(ids.iter().map(watch_thread).collect())),
            _ => None,
        }
    }

    /// The descriptor to wait on, if the watched task has one.
    pub fn descriptor(&self) -> Option<RawFd> {
        match self.0.last()? {
            WatchedTask::Pidfd(pidfd) => Some(pidfd.as_raw_fd()),
            WatchedTask::PolledProcess(_) | WatchedTask::PolledThread(_) => None,
        }
    }

    /// When to call [`Self::have_all_ended`] again, if there is no descriptor to wait on.
    pub fn deadline(&self, now: Duration) -> Option<Duration> {
        self.descriptor().is_none().then_some(now + POLLING_PERIOD)
    }

    /// Forgets the tasks that have ended, given the latest `wake`, and returns whether all have.
    pub fn have_all_ended(&mut self, tasks: Tasks, wake: Wake) -> bool {
        let has_ended = |task: &mut WatchedTask| match task {
            WatchedTask::Pidfd(pidfd) => wake == Wake::Readable(pidfd.as_raw_fd()),
            WatchedTask::PolledProcess(process) => !tasks.process_is_alive(*process),
            WatchedTask::PolledThread(thread) => !tasks.thread_is_alive(*thread),
        };

        while self.0.pop_if(has_ended).is_some() {}
        self.0.is_empty()
    }
}
