//! The notes of a run on their way to the sink. This is the only place that drops duplicates.

use std::collections::HashSet;

use crate::cpus::Cpu;
use crate::stream::{Note, NoteCode, NoteKind};

/// How many texts are remembered. A run that follows passing cgroups for months must not grow.
const MAX_REMEMBERED: usize = 4096;

/// Notes that have not been sent yet. Each is sent once in a run, however often its cause recurs.
#[derive(Default)]
pub struct NoteQueue {
    pending: Vec<Note>,
    seen: HashSet<String>,
}

impl NoteQueue {
    /// Queues `note`, unless it repeats an earlier one. perf's `Events enabled` lines may repeat.
    pub fn push(&mut self, note: Note) {
        if note.kind != NoteKind::Switch {
            if self.seen.contains(&note.text) {
                return;
            }
            if self.seen.len() == MAX_REMEMBERED {
                self.seen.clear();
            }
            self.seen.insert(note.text.clone());
        }

        self.pending.push(note);
    }

    /// Takes the queued notes for which `is_wanted` holds, oldest first.
    pub fn take_if(&mut self, is_wanted: fn(&Note) -> bool) -> impl Iterator<Item = Note> {
        self.pending.extract_if(.., move |note| is_wanted(note))
    }
}

/// Why an event that is read from each task cannot be had of CPUs.
pub(super) const NEEDS_TASKS: &str =
    "CPUs and cgroups have no such figure; name a command, or a process with -p";

/// The note for a command that has left tasks running.
pub(super) fn command_outlived() -> Note {
    Note::new(
        NoteCode::CommandOutlived,
        "processes that the command started were still running when it ended, \
         and their later work is missing\n\
         have the command wait for them, or count their cgroup with -a -G",
    )
}

/// The note for a CPU that has gone offline. All sources use it, so that it is said once.
pub(super) fn cpu_went_offline(cpu: Cpu) -> Note {
    let text = format!("CPU {cpu} went offline; it is counted again once it is back");
    Note::new(NoteCode::CpuOffline, text)
}

/// The note for CPUs that were offline when the run began.
pub(super) fn cpus_came_online() -> Note {
    Note::new(
        NoteCode::CpuOnline,
        "CPUs came online since the start; what they did before they were noticed is missing",
    )
}

/// The note for a count that has the gap `WrongTimes`.
pub(super) fn wrong_cgroup_times() -> Note {
    Note::new(
        NoteCode::CgroupTimesWrong,
        "the kernel gave impossible times for a cgroup, so some counts may be scaled wrongly\n\
         pinned events (:D) need no scaling",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_is_sent_once_but_every_switch_is_announced() {
        let offline = cpu_went_offline(Cpu(1));
        let mut queue = NoteQueue::default();
        let mut sent = Vec::new();

        for _ in 0..2 {
            queue.push(offline.clone());
            queue.push(Note::switch(true));
            sent.extend(queue.take_if(|_| true));
        }

        assert_eq!(sent, [offline, Note::switch(true), Note::switch(true)]);
    }
}
