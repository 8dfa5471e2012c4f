//! What the follower tells the sources about the tasks that they count.

use crate::stream::Tid;

/// A thread that is followed. Its ids are those of its slots; see [`Tid::in_kernel`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    pub thread: Tid,
    pub process: Tid,
}

impl Task {
    /// Whether it is the first thread of its process, which is the last to be reaped.
    pub fn is_leader(self) -> bool {
        self.thread == self.process
    }
}

/// What has happened to a [`Task`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskEvent {
    /// It is new.
    Started {
        /// It has been running for a while already.
        is_late: bool,
    },
    /// It has begun another program.
    Exec {
        /// Another thread made the exec, and has taken this one's place. That thread's
        /// [`Self::Ended`] follows.
        former: Option<Task>,
        /// The kernel has taken its counters away, as it does from a set-uid program.
        lost_counters: bool,
    },
    /// It has stopped for the tracer this many more times since its birth.
    Stopped(u32),
    /// It is not traced, and may end at any time without an [`Self::Exiting`].
    Polled,
    /// It is about to end. This is the last moment at which procfs describes it.
    Exiting,
    /// It is gone, and its counts are final.
    Ended,
}
