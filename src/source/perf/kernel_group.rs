//! The open descriptors of counters that the kernel schedules together.

use smallvec::SmallVec;

use crate::sys::{CounterFd, Kernel};

/// The parts in which a group of the plan is open. Nearly always there is one.
pub(super) type KernelGroups = SmallVec<[KernelGroup; 1]>;

/// Counters that the kernel schedules together.
pub(super) struct KernelGroup {
    /// The leader first. On threads, of which there may be thousands, it is mostly alone.
    pub members: SmallVec<[OpenCounter; 1]>,
    /// Whether one read of the leader returns all members.
    pub read_as_group: bool,
}

impl KernelGroup {
    pub fn leader(&self) -> &OpenCounter {
        &self.members[0]
    }

    /// The members that each call of read(2) returns.
    pub fn reads(&self) -> std::slice::Chunks<'_, OpenCounter> {
        let per_read = if self.read_as_group {
            self.members.len()
        } else {
            1
        };
        self.members.chunks(per_read)
    }

    /// Closes the leader last, as closing it first would turn each sibling into a group of its own
    /// (`perf_group_detach`).
    pub fn close(self, kernel: &dyn Kernel) {
        for member in self.members.into_iter().rev() {
            kernel.close(member.fd);
        }
    }
}

/// One member of a [`KernelGroup`].
pub(super) struct OpenCounter {
    pub fd: CounterFd,
    /// The index of its event among the members of the plan's group.
    pub position: usize,
}
