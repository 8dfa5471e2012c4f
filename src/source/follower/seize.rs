//! Finds the tasks that are there when a run opens, and has the tracer seize them.

use std::collections::HashSet;

use super::registry::TaskRegistry;
use crate::diag::{Diagnostic, Result};
use crate::machine::{TaskStatus, Tasks};
use crate::plan::Target;
use crate::source::{RunContext, RunState};
use crate::stream::{Note, NoteCode, Tid};
use crate::sys::{Errno, Tracer};

/// Seizes the parked command, and fails if ptrace(2) is denied.
pub(super) fn command(
    context: RunContext,
    state: &mut RunState,
    registry: &mut TaskRegistry,
    tracer: &Tracer,
    command: Tid,
) -> Result<()> {
    if let Err(errno) = tracer.seize(command) {
        let cause = why_denied(context, command, errno);
        return Err(
            Diagnostic::new(format!("cannot follow the command's tasks: {cause}")).hint(
                "rows for tasks, -M Waits and peak_memory need ptrace(2); the totals of other \
                 events do not",
            ),
        );
    }

    registry.add_new(state, command, true);
    Ok(())
}

/// Adds the threads of a target that is running. Those that `tracer` cannot seize are polled.
pub(super) fn running_tasks(
    context: RunContext,
    state: &mut RunState,
    registry: &mut TaskRegistry,
    tracer: Option<&Tracer>,
    with_children: bool,
) {
    let tasks = context.machine.tasks();
    let mut seen = HashSet::new();
    let mut denial = None;

    // A thread may start another just before it is seized. Once seized, it starts no unseen ones.
    loop {
        let mut has_seized_any = false;
        let mut threads = threads_of_target(context, with_children);
        threads.retain(|&thread| seen.insert(thread) && tasks.thread_is_alive(thread));

        for thread in threads {
            let result = tracer.map(|tracer| tracer.seize(thread));
            if let Some(Err(errno)) = result {
                let is_newborn = tracer_of(tasks, thread) == tracer.map(Tracer::id);
                if is_newborn || !tasks.thread_is_alive(thread) {
                    continue;
                }
                denial.get_or_insert((thread, errno));
            }

            let is_traced = result == Some(Ok(()));
            has_seized_any |= is_traced;
            registry.add_running(state, thread, is_traced);
        }
        if !has_seized_any {
            break;
        }
    }

    if let Some((thread, errno)) = denial {
        let cause = why_denied(context, thread, errno);
        state.note(Note::new(
            NoteCode::TracingDenied,
            format!(
                "cannot follow task {thread}: {cause}\n\
                 tasks are polled instead, so later ones are partial and short ones are missed"
            ),
        ));
    }
}

fn threads_of_target(context: RunContext, with_children: bool) -> Vec<Tid> {
    let tasks = context.machine.tasks();
    let processes = match &context.plan.target {
        Target::Threads(threads) => return threads.clone(),
        Target::Processes(roots) => context.processes(roots, with_children),
        _ => tasks.processes(),
    };

    let threads = processes.iter().flat_map(|&process| tasks.threads(process));
    threads.collect()
}

fn tracer_of(tasks: Tasks, thread: Tid) -> Option<Tid> {
    TaskStatus::read(tasks, thread)?.tracer()
}

/// The likeliest reason for which `thread` could not be seized, with the way out.
fn why_denied(context: RunContext, thread: Tid, errno: Errno) -> String {
    let tasks = context.machine.tasks();

    if let Some(tracer) = tracer_of(tasks, thread) {
        let name = tasks.name(tracer).unwrap_or_default();
        return format!(
            "{name} ({tracer}) traces it, and ptrace(2) allows one tracer; do without that debugger"
        );
    }
    if tasks.belongs_to_another_user(thread) {
        return "ptrace(2) is denied for another user's task; run evstat as that user".to_owned();
    }

    let needed_scope = u8::from(context.plan.target == Target::Command);
    match context.machine.ptrace_scope() {
        Some(scope) if scope > needed_scope => format!(
            "kernel.yama.ptrace_scope is {scope}; run evstat as root, or set that to {needed_scope}"
        ),
        _ if tasks.has_seccomp_filter() => {
            "a seccomp filter denies ptrace(2); give the container CAP_SYS_PTRACE".to_owned()
        }
        _ => format!("ptrace(2) failed: {errno}"),
    }
}
