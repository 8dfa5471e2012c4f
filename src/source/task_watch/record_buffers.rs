//! The ring buffers through which the counted tasks are watched.
//!
//! Watching a thread's descendants takes an inherited event on every CPU, and each of those makes
//! every fork in the workload slower. So beyond a budget, only the threads themselves are watched.

use std::os::fd::{AsRawFd, RawFd};

use super::exec_tracker::{ExecTracker, UnseenTask};
use crate::cpus::Cpu;
use crate::plan::Target;
use crate::source::RunContext;
use crate::stream::Tid;
use crate::sys::{RecordArgs, RecordBuffer, Start};

const MAX_BUFFERS: usize = 16;

/// The records of the counted threads and, within the budget, of all that they start.
pub(super) struct TaskRecordBuffers {
    buffers: Vec<RootBuffer>,
    /// For a command whose descendants are not watched: an inherited event without records.
    descendants: Option<RecordBuffer>,
    /// The counters are inherited.
    inherits: bool,
    /// The buffers get the records of every task that has counters.
    covers_all: bool,
    tracker: ExecTracker,
}

struct RootBuffer {
    /// The counted thread on which it was opened.
    root: Tid,
    buffer: RecordBuffer,
    /// It would be readable for ever, so it is no longer waited for.
    has_hung_up: bool,
}

impl TaskRecordBuffers {
    /// Watches `threads`, and with `inherits` their descendants, as far as it can.
    pub fn open(context: RunContext, threads: &[Tid], inherits: bool) -> Self {
        let mut records = Self {
            buffers: Vec::new(),
            descendants: None,
            inherits,
            covers_all: false,
            tracker: ExecTracker::default(),
        };

        let mut cpus = Vec::new();
        if inherits && let Ok(online) = context.machine.online() {
            cpus.extend(online.iter().map(Some));
            records.covers_all = records.open_buffers(context, threads, &cpus);
        }
        if records.covers_all {
            return records;
        }

        if records.open_buffers(context, threads, &[None]) {
            records.covers_all = !inherits;
        } else if let Target::Processes(processes) = &context.plan.target {
            records.open_buffers(context, processes, &[None]);
        }

        if context.plan.target == Target::Command
            && let (Some(&command), Some(&cpu)) = (threads.first(), cpus.first())
        {
            records.descendants = context.kernel.open_records(&RecordArgs {
                with_records: false,
                ..record_args(context, command, cpu)
            });
        }
        records
    }

    /// Opens a buffer for each thread on each of `cpus`, or none at all. Returns which it was.
    fn open_buffers(&mut self, context: RunContext, threads: &[Tid], cpus: &[Option<Cpu>]) -> bool {
        if threads.len() * cpus.len() > MAX_BUFFERS {
            return false;
        }

        for &root in threads {
            for &cpu in cpus {
                let args = record_args(context, root, cpu);
                let Some(buffer) = context.kernel.open_records(&args) else {
                    self.buffers.clear();
                    return false;
                };
                self.buffers.push(RootBuffer {
                    root,
                    buffer,
                    has_hung_up: false,
                });
            }
        }
        true
    }

    pub fn is_inherited(&self) -> bool {
        self.inherits
    }

    /// Whether every record of every task with counters has been seen.
    pub fn is_complete(&self) -> bool {
        self.covers_all && !self.tracker.has_lost_records()
    }

    /// How many threads and processes the watched tasks have started, if that is known.
    pub fn forks(&self) -> Option<u64> {
        self.is_complete().then(|| self.tracker.forks())
    }

    /// For threads that have ended: whether any task that they started still has its counters.
    pub fn has_live_descendants(&self) -> bool {
        let is_live = |buffer: &RecordBuffer| !buffer.has_hung_up();

        if self.inherits && self.covers_all {
            // The buffers of one thread hang up together.
            let mut by_root = self.buffers.chunk_by(|one, other| one.root == other.root);
            return by_root.any(|entries| is_live(&entries[0].buffer));
        }
        self.descendants.as_ref().is_some_and(is_live)
    }

    /// The descriptors that become readable before a buffer is full.
    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        let live = self.buffers.iter().filter(|entry| !entry.has_hung_up);
        live.map(|entry| entry.buffer.as_raw_fd())
    }

    /// Returns whether `descriptor` is one of ours.
    pub fn on_readable(&mut self, descriptor: RawFd) -> bool {
        let mut buffers = self.buffers.iter();
        let Some(ready) = buffers.find(|entry| entry.buffer.as_raw_fd() == descriptor) else {
            return false;
        };

        // The buffers of one thread hang up together.
        if ready.buffer.has_hung_up() {
            let root = ready.root;
            for entry in &mut self.buffers {
                entry.has_hung_up |= entry.root == root;
            }
        }
        true
    }

    /// Reads the new records, and adds the tasks that they show to be unseen. It makes no system call.
    pub fn update(&mut self, unseen: &mut Vec<UnseenTask>) {
        // A task's earlier records may be in a buffer that was read just before they were written.
        // So the exits of one pass are examined after the next.
        self.drain(unseen);
        let exits = self.tracker.take_exits();
        self.drain(unseen);
        self.tracker.find_detached(exits, unseen);
    }

    fn drain(&mut self, unseen: &mut Vec<UnseenTask>) {
        for RootBuffer { root, buffer, .. } in &mut self.buffers {
            buffer.drain(|record| self.tracker.add(*root, record, unseen));
        }
    }
}

fn record_args(context: RunContext, thread: Tid, cpu: Option<Cpu>) -> RecordArgs {
    let start = match context.plan.target {
        Target::Command => Start::OnExec,
        _ => Start::Now,
    };
    RecordArgs {
        thread,
        cpu,
        start,
        with_records: true,
    }
}
