//! Attaches to running threads without missing any.
//!
//! A thread that is born during the attach inherits counters only if its creator already has them,
//! and nothing says afterwards whether it did. So the attach is repeated until no thread is born
//! during it; failing that, the threads in doubt are reported.

use super::Counters;
use super::opener::OpenError;
use super::post::GroupState;
use crate::diag::Diagnostic;
use crate::plan::Target;
use crate::resolve::Generic;
use crate::stream::{Note, NoteCode, Tid};
use crate::sys::{OpenArgs, Start};

const ATTEMPTS: usize = 20;
/// Attempts stop early once they have opened this many threads in all.
const MAX_THREAD_OPENINGS: usize = 20_000;

fn missing(kind: &str, id: Tid) -> OpenError {
    OpenError::Fatal(Diagnostic::new(format!("there is no running {kind} {id}")))
}

impl Counters<'_> {
    pub(super) fn attach(&mut self, start: Start) -> Result<(), OpenError> {
        match &self.plan.target {
            Target::Processes(processes) => {
                // The first counter on any task makes the kernel wait for milliseconds. Paying that
                // before the scan keeps it out of the time in which a thread can be missed.
                let first = self
                    .kernel
                    .open(&OpenArgs::trial(Generic::DUMMY.attr().user_only(), None));
                let attached = self.attach_to_processes(processes, start);
                first
                    .into_iter()
                    .for_each(|counter| self.kernel.close(counter));
                attached
            }
            Target::Threads(threads) => {
                match threads
                    .iter()
                    .find(|&&thread| !self.machine.thread_is_alive(thread))
                {
                    Some(&absent) => Err(missing("thread", absent)),
                    None => self.open_on_threads(threads, start),
                }
            }
            _ => self.open_on_threads(&self.threads_of(&self.machine.processes()), start),
        }
    }

    fn threads_of(&self, processes: &[Tid]) -> Vec<Tid> {
        let mut threads = Vec::from_iter(
            processes
                .iter()
                .flat_map(|&process| self.machine.threads(process)),
        );
        threads.sort_unstable();
        threads.dedup();
        threads
    }

    fn attach_to_processes(&mut self, processes: &[Tid], start: Start) -> Result<(), OpenError> {
        if let Some(&absent) = processes
            .iter()
            .find(|&&process| !self.machine.process_is_alive(process))
        {
            return Err(missing("process", absent));
        }
        let mut openings = 0;
        for attempt in 1.. {
            let newest = self.machine.newest_task();
            let threads = self.threads_of(processes);
            self.open_on_threads(&threads, start)?;
            openings += threads.len();
            let in_doubt = self.threads_not_among(processes, &threads, newest);
            if in_doubt == 0 {
                break;
            }
            if attempt == ATTEMPTS || openings > MAX_THREAD_OPENINGS {
                self.posts
                    .iter_mut()
                    .filter(|post| post.thread.is_some())
                    .for_each(|post| post.health = GroupState::Resumed);
                self.notes.push(Note::new(NoteCode::ThreadsMissed, format!(
                    "threads kept starting during the attach: up to {in_doubt}, and those that they start, may be missing\n\
                     counting the process's cgroup with -a -G has no such gap"
                )));
                break;
            }
            self.close_all();
        }
        Ok(())
    }

    /// An upper bound. A listing can skip threads, so what it lacks of the kernel's count is in doubt too.
    fn threads_not_among(&self, processes: &[Tid], scanned: &[Tid], newest: Option<Tid>) -> usize {
        // Listing thousands of threads is slow, and needless if no task has been born anywhere.
        let count = || {
            processes
                .iter()
                .map(|&process| self.machine.thread_count(process))
                .sum::<usize>()
        };
        if newest.is_some() && newest == self.machine.newest_task() && count() == scanned.len() {
            return 0;
        }
        let in_doubt = |&process: &Tid| {
            let count = self.machine.thread_count(process);
            let listed = self.machine.threads(process);
            count.max(listed.len())
                - listed
                    .iter()
                    .filter(|thread| scanned.binary_search(thread).is_ok())
                    .count()
        };
        processes.iter().map(in_doubt).sum()
    }
}
