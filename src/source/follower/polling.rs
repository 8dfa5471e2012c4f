//! Finds the births and deaths among tasks that cannot be traced, by looking at procfs now and then.

use std::collections::HashSet;

use super::Dispatch;
use super::registry::TaskRegistry;
use crate::machine::Tasks;
use crate::source::newest_task::NewestTask;
use crate::source::{RunState, Task, TaskEvent};
use crate::stream::Tid;

/// Looks for new threads and children of the untraced processes.
pub(super) struct BirthScanner {
    /// The children that are not to be counted, because they were running before.
    older_children: HashSet<Tid>,
    newest: NewestTask,
}

impl BirthScanner {
    /// A scanner for what the untraced tasks of `registry` start from now on.
    pub fn new(tasks: Tasks, registry: &TaskRegistry) -> Self {
        let processes = untraced_processes(registry);
        let mut older_children = HashSet::new();
        if !processes.is_empty() {
            older_children.extend(tasks.children(&processes));
        }

        Self {
            older_children,
            newest: NewestTask::default(),
        }
    }

    /// Adds the tasks that have appeared.
    pub fn scan(
        &mut self,
        tasks: Tasks,
        state: &mut RunState,
        registry: &mut TaskRegistry,
        dispatch: Dispatch,
    ) {
        if !self.newest.needs_scan(tasks) {
            return;
        }

        let mut processes = untraced_processes(registry);
        while !processes.is_empty() {
            for &process in &processes {
                for thread in tasks.threads(process) {
                    if !registry.live.contains_key(&thread) && tasks.thread_is_alive(thread) {
                        let task = registry.add_new(state, thread, false);
                        dispatch(state, task, TaskEvent::Started { is_late: true });
                    }
                }
            }

            let children = tasks.children(&processes).into_iter();
            let is_new = |child: &Tid| {
                !registry.live.contains_key(child) && !self.older_children.contains(child)
            };
            processes = children.filter(is_new).collect();
        }
    }
}

fn untraced_processes(registry: &TaskRegistry) -> HashSet<Tid> {
    let untraced = registry.untraced();
    untraced.map(|task| task.process.in_kernel()).collect()
}

/// Tells the sources of each untraced task that it is still there, or that it has ended.
pub(super) fn check_tasks(
    tasks: Tasks,
    state: &mut RunState,
    registry: &mut TaskRegistry,
    dispatch: Dispatch,
) {
    let untraced: Vec<Task> = registry.untraced().collect();

    for task in untraced {
        let thread = task.thread.in_kernel();
        if tasks.thread_is_alive(thread) {
            dispatch(state, task, TaskEvent::Polled);
            continue;
        }

        // A zombie still has its times.
        if tasks.name(thread).is_some() {
            dispatch(state, task, TaskEvent::Exiting);
        }
        dispatch(state, task, TaskEvent::Ended);
        registry.remove(state, thread);
    }
}
