//! Opens the groups on running threads without missing any.
//!
//! A thread that starts during the attach inherits counters only if its creator already has them
//! (`perf_event_init_task`), and nothing says afterwards whether it did. So the attach is repeated
//! until no thread starts during it. Failing that, the rows are marked.

use std::collections::HashSet;

use super::group_set::GroupSet;
use super::opener::{OpenError, OpenTarget};
use crate::diag::Diagnostic;
use crate::machine::Tasks;
use crate::plan::Target;
use crate::source::{RunContext, RunState, Task};
use crate::stream::{GapCause, Note, NoteCode, Tid};
use crate::sys::{PidArg, Start};
use crate::text::some_of;

const MAX_ATTEMPTS: usize = 20;
/// The attempts stop early once they have opened this many threads in all.
const MAX_THREADS_OPENED: usize = 20_000;

/// Which threads an attach is to.
#[derive(Clone, Copy)]
pub(super) struct AttachOptions<'a> {
    /// The target's threads, if the follower has listed them and reports all later ones.
    pub followed: Option<&'a [Task]>,
    /// The descendants that are running already are counted too.
    pub with_children: bool,
}

/// Opens the groups that follow tasks on every thread of the target, if that is running tasks.
pub(super) fn attach(
    context: RunContext,
    options: AttachOptions,
    groups: &mut GroupSet,
    state: &mut RunState,
) -> Result<(), OpenError> {
    if matches!(
        context.plan.target,
        Target::Command | Target::System | Target::Cpus(_)
    ) {
        return Ok(());
    }
    let tasks = context.machine.tasks();
    tasks.require_our_namespace()?;

    // Enabling the counters later could miss a thread that is just starting.
    let start = if state.is_enabled {
        Start::Now
    } else {
        Start::Disabled
    };

    match &context.plan.target {
        Target::Threads(threads) => {
            require_alive("thread", threads, |id| tasks.thread_is_alive(id))?
        }
        Target::Processes(processes) => {
            require_alive("process", processes, |id| tasks.process_is_alive(id))?;
            if !options.with_children {
                note_running_children(tasks, processes, state);
            }
        }
        _ => {}
    }
    if let Some(followed) = options.followed {
        let threads: Vec<Tid> = followed.iter().map(|task| task.thread).collect();
        return groups.open_on_threads(&threads, start);
    }

    match &context.plan.target {
        Target::Threads(threads) => groups.open_on_threads(threads, start),
        Target::AllThreads => groups.open_on_threads(&threads_of(tasks, &tasks.processes()), start),
        Target::Processes(processes) => {
            // The first counter on any task waits milliseconds for RCU (`account_event`). Paying for
            // that before the scan keeps it out of the time in which a thread can be missed.
            let ourselves = OpenTarget {
                pid: PidArg::CALLING_THREAD,
                cpu: None,
                start: Start::Disabled,
            };
            let first_counter = context.kernel.open(&ourselves.dummy(false));
            let list = || context.processes(processes, options.with_children);
            let missed = attach_to_processes(tasks, groups, list, start);
            if let Ok(counter) = first_counter {
                context.kernel.close(counter);
            }

            if let missed @ 1.. = missed? {
                mark_missed_threads(groups, state, missed);
            }
            Ok(())
        }
        Target::Command | Target::System | Target::Cpus(_) => Ok(()),
    }
}

fn require_alive(
    kind: &str,
    ids: &[Tid],
    is_alive: impl Fn(Tid) -> bool,
) -> Result<(), Diagnostic> {
    match ids.iter().find(|&&id| !is_alive(id)) {
        Some(id) => Err(Diagnostic::new(format!("there is no running {kind} {id}"))),
        None => Ok(()),
    }
}

/// Children that start later inherit the counters, so it is easy to think that all are counted.
fn note_running_children(tasks: Tasks, processes: &[Tid], state: &mut RunState) {
    let counted: HashSet<Tid> = processes.iter().copied().collect();
    let mut children = tasks.children(&counted);
    children.retain(|child| !counted.contains(child) && child.0 as u32 != std::process::id());
    children.retain(|&child| tasks.process_is_alive(child));
    if children.is_empty() {
        return;
    }

    let ids: Vec<String> = children.iter().map(Tid::to_string).collect();
    state.note(Note::new(
        NoteCode::ChildrenNotCounted,
        format!(
            "children that were already running are not counted: {}\n\
             add --children, or count their cgroup with -a -G",
            some_of(ids.iter().map(String::as_str))
        ),
    ));
}

/// The threads of `processes`, sorted.
fn threads_of(tasks: Tasks, processes: &[Tid]) -> Vec<Tid> {
    let mut threads: Vec<Tid> = processes
        .iter()
        .flat_map(|&process| tasks.threads(process))
        .collect();
    threads.sort_unstable();
    threads.dedup();
    threads
}

/// `list` gives the processes as they are now. Returns how many threads may have been missed.
fn attach_to_processes(
    tasks: Tasks,
    groups: &mut GroupSet,
    list: impl Fn() -> Vec<Tid>,
    start: Start,
) -> Result<usize, OpenError> {
    let mut attempts = 0;
    let mut threads_opened = 0;
    loop {
        let newest = tasks.newest();
        let threads = threads_of(tasks, &list());
        groups.open_on_threads(&threads, start)?;
        attempts += 1;
        threads_opened += threads.len();

        let missed = count_other_threads(tasks, &list(), &threads, newest);
        if missed == 0 || attempts == MAX_ATTEMPTS || threads_opened > MAX_THREADS_OPENED {
            return Ok(missed);
        }
        groups.close_all();
    }
}

/// An upper bound on the threads of `processes` that are not among the sorted `opened` ones.
/// `newest` is the newest task from before those were listed.
fn count_other_threads(
    tasks: Tasks,
    processes: &[Tid],
    opened: &[Tid],
    newest: Option<Tid>,
) -> usize {
    // Listing thousands of threads is slow, and needless if no task has started anywhere.
    if newest.is_some() && newest == tasks.newest() {
        let counts = processes.iter().map(|&process| tasks.thread_count(process));
        if counts.sum::<usize>() == opened.len() {
            return 0;
        }
    }

    let mut others = 0;
    for &process in processes {
        // readdir(3) of /proc/PID/task can skip threads, so those that it lacks of the kernel's
        // count are taken as missed too.
        let count = tasks.thread_count(process);
        let listed = tasks.threads(process);
        let is_opened = |thread: &&Tid| opened.binary_search(thread).is_ok();
        others += count.max(listed.len()) - listed.iter().filter(is_opened).count();
    }
    others
}

fn mark_missed_threads(groups: &mut GroupSet, state: &mut RunState, missed: usize) {
    groups.add_slots(state);
    for (key, group) in &mut groups.open {
        for position in 0..groups.planned_groups[key.planned].members.len() {
            group.set_lasting_gap(position, GapCause::TasksMissed);
        }
    }

    state.note(Note::new(
        NoteCode::ThreadsMissed,
        format!(
            "threads kept starting during the attach: up to {missed}, and those that they start, \
             may be missing\ncounting the process's cgroup with -a -G has no such gap"
        ),
    ));
}
