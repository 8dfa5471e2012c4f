//! Finds, in the records of execs and exits, the tasks whose work counters do not see.
//!
//! An ordinary exec is reported as `PERF_RECORD_COMM` and then `PERF_RECORD_MMAP` for the program's
//! code. If the program is set-uid, `begin_new_exec` calls `perf_event_exit_task` between the two, so
//! the task seems to exit without having mapped anything.

use std::collections::HashMap;

use crate::stream::Tid;
use crate::sys::TaskRecord;

/// What counters do not see of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MissedEvents {
    /// The kernel has detached them.
    Everything,
    /// It runs a 32-bit program.
    SystemCalls,
}

/// A task whose work is missing from the counts for as long as it lives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct UnseenTask {
    /// The counted thread that it is, or descends from.
    pub root: Tid,
    pub task: Tid,
    pub missed: MissedEvents,
}

/// A task that has lost its counters, by an exit or otherwise.
pub(super) struct TaskExit {
    root: Tid,
    task: Tid,
}

/// The times of a task's latest records. They may arrive in any order, from different CPUs.
#[derive(Default)]
struct LatestRecords {
    exec: u64,
    map: u64,
}

/// What the records have shown so far.
#[derive(Default)]
pub(super) struct ExecTracker {
    latest: HashMap<Tid, LatestRecords>,
    exits: Vec<TaskExit>,
    forks: u64,
    has_lost_records: bool,
    /// For how many more calls of [`Self::find_detached`] an exec may lack its map because that was lost.
    doubtful_rounds: u8,
}

impl ExecTracker {
    /// Takes in a record from a buffer of the thread `root`.
    pub fn add(&mut self, root: Tid, record: TaskRecord, unseen: &mut Vec<UnseenTask>) {
        match record {
            TaskRecord::Fork => self.forks += 1,
            TaskRecord::Exec { thread, time } => {
                let latest = self.latest.entry(thread).or_default();
                latest.exec = latest.exec.max(time);
            }
            TaskRecord::Map {
                thread,
                time,
                address,
                is_vdso,
            } => {
                let latest = self.latest.entry(thread).or_default();
                latest.map = latest.map.max(time);

                // A 64-bit program has its vDSO near the top of its address space.
                if is_vdso && address <= u32::MAX.into() && cfg!(target_pointer_width = "64") {
                    unseen.push(UnseenTask {
                        root,
                        task: thread,
                        missed: MissedEvents::SystemCalls,
                    });
                }
            }
            TaskRecord::Exit { thread } => self.exits.push(TaskExit { root, task: thread }),
            TaskRecord::Lost => {
                self.has_lost_records = true;
                self.doubtful_rounds = 2;
            }
        }
    }

    /// The exits since the last call.
    pub fn take_exits(&mut self) -> Vec<TaskExit> {
        std::mem::take(&mut self.exits)
    }

    /// Adds those of `exits` that followed an exec at once. All their records must have been added.
    pub fn find_detached(&mut self, exits: Vec<TaskExit>, unseen: &mut Vec<UnseenTask>) {
        if self.doubtful_rounds > 0 {
            self.doubtful_rounds -= 1;
            self.latest.clear();
        }

        for TaskExit { root, task } in exits {
            let latest = self.latest.remove(&task).unwrap_or_default();
            if latest.exec > latest.map {
                unseen.push(UnseenTask {
                    root,
                    task,
                    missed: MissedEvents::Everything,
                });
            }
        }
    }

    pub fn forks(&self) -> u64 {
        self.forks
    }

    pub fn has_lost_records(&self) -> bool {
        self.has_lost_records
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: Tid = Tid(7);
    const EXIT: TaskRecord = TaskRecord::Exit { thread: TASK };

    fn exec(time: u64) -> TaskRecord {
        TaskRecord::Exec { thread: TASK, time }
    }

    fn map(time: u64) -> TaskRecord {
        TaskRecord::Map {
            thread: TASK,
            time,
            address: 0x40_0000,
            is_vdso: false,
        }
    }

    fn is_detached(records: &[TaskRecord]) -> bool {
        let mut tracker = ExecTracker::default();
        let mut unseen = Vec::new();
        for &record in records {
            tracker.add(Tid(1), record, &mut unseen);
        }

        let exits = tracker.take_exits();
        tracker.find_detached(exits, &mut unseen);
        !unseen.is_empty()
    }

    #[test]
    fn only_an_exit_straight_after_an_exec_is_a_detach() {
        assert!(is_detached(&[exec(1), EXIT]));
        assert!(is_detached(&[exec(1), map(2), exec(3), EXIT]));
        assert!(!is_detached(&[EXIT]));
        assert!(!is_detached(&[exec(1), map(2), EXIT]));
    }

    #[test]
    fn records_from_different_cpus_are_ordered_by_time() {
        assert!(!is_detached(&[exec(1), EXIT, map(2)]));
        assert!(is_detached(&[exec(3), EXIT, exec(1), map(2)]));
    }

    #[test]
    fn a_map_that_may_have_been_lost_is_no_evidence() {
        assert!(!is_detached(&[exec(1), TaskRecord::Lost, EXIT]));
    }
}
