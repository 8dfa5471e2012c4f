//! Follows the counted tasks one by one, and tells the sources when each starts, execs and ends.
//!
//! Counters that tasks inherit add them all up, and procfs forgets a task when it is reaped. So rows
//! for tasks, their waits and their memory need each task held at its birth and at its exit, which
//! only ptrace(2) can do. A task that cannot be traced is polled, and what that misses is marked.

mod polling;
mod registry;
mod seize;

use std::io;
use std::os::fd::RawFd;
use std::time::Duration;

use polling::BirthScanner;
use registry::TaskRegistry;

use super::state::RunState;
use super::task_event::{Task, TaskEvent};
use super::ticker::Ticker;
use super::{OpenRequest, ReadReason, RunContext, Setup, notes};
use crate::diag::{Diagnostic, Result};
use crate::machine::ExecRights;
use crate::plan::Target;
use crate::resolve::Tool;
use crate::stream::{GapCause, Note, NoteCode, SlotId, Tid};
use crate::sys::{DeferredStop, Release, TraceeEvent, TraceeNotice, Tracer};

/// How often tasks that are not traced are polled at first.
const POLLING_PERIOD: Duration = Duration::from_millis(20);
/// How long the command has to act on Ctrl-Z before evstat stops too.
const STOP_DELAY: Duration = Duration::from_millis(100);
/// Programs that trace their own children, which they cannot do while we trace those.
const DEBUGGERS: [&str; 10] = [
    "dlv",
    "gdb",
    "gdb-multiarch",
    "gdbserver",
    "lldb",
    "lldb-server",
    "ltrace",
    "proot",
    "rr",
    "strace",
];

/// Passes an event to every source.
pub(super) type Dispatch<'d> = &'d mut dyn FnMut(&mut RunState, Task, TaskEvent);

/// The follower of a run.
pub(super) struct Follower<'a> {
    context: RunContext<'a>,
    registry: TaskRegistry<'a>,
    /// The command, if it is what is counted.
    command: Option<Tid>,
    // These two drop in this order, so no task waits for a tracer that has stopped.
    tracer: Option<Tracer>,
    deferred_stop: Option<DeferredStop>,
    /// Ctrl-Z was typed, and `stop_at` is yet to be set.
    is_stop_pending: bool,
    stop_at: Option<Duration>,
    /// Only if tasks that start later are counted.
    scanner: Option<BirthScanner>,
    /// Only while some task is not traced.
    polling: Option<Ticker>,
    has_untraced: bool,
}

impl<'a> Follower<'a> {
    /// Begins to follow the target's tasks, if the run needs that.
    pub fn open(
        context: RunContext<'a>,
        setup: &Setup,
        request: OpenRequest,
        state: &mut RunState,
    ) -> Result<Option<Self>> {
        let target = &context.plan.target;
        // As in perf, the rows of all the machine's threads are of those that are there at the start.
        let is_of_machine = *target == Target::AllThreads;
        let births = setup.inherit && (!is_of_machine || setup.sums_tasks);
        let reads_tasks = context.tools().any(|tool| {
            tool.is_read_from_each_task()
                || (setup.per_thread && matches!(tool, Tool::User | Tool::System))
        });

        let is_on_cpus = matches!(target, Target::System | Target::Cpus(_));
        if is_on_cpus || !(reads_tasks || (setup.per_thread && births)) {
            return Ok(None);
        }
        let tasks = context.machine.tasks();
        tasks.require_our_namespace()?;

        let command = request.counted_command(target);
        let needs_tracer = (births && !is_of_machine) || command.is_some();
        let started = needs_tracer
            .then(|| start_tracer(births, command))
            .transpose();
        let (mut tracer, deferred_stop) = started
            .map_err(|error| Diagnostic::new(format!("cannot follow tasks: {error}")))?
            .unzip();

        let mut registry = TaskRegistry::new(tasks, setup.thread_names);
        match (command, &tracer) {
            (Some(command), Some(tracer)) => {
                seize::command(context, state, &mut registry, tracer, command)?;
            }
            (_, tracer) => {
                let tracer = tracer.as_ref();
                seize::running_tasks(context, state, &mut registry, tracer, setup.children);
            }
        }
        if let Some(tracer) = &mut tracer {
            tracer.begin();
        }

        let may_scan = births && !matches!(target, Target::Threads(_));
        let has_untraced = registry.untraced().next().is_some();
        Ok(Some(Self {
            context,
            command,
            deferred_stop,
            tracer,
            is_stop_pending: false,
            stop_at: None,
            scanner: may_scan.then(|| BirthScanner::new(tasks, &registry)),
            polling: None,
            has_untraced,
            registry,
        }))
    }

    /// For a run that follows nothing: the target's threads, if events are read from each of them.
    pub fn fixed_tasks(context: RunContext) -> Option<Vec<Task>> {
        let Target::Threads(threads) = &context.plan.target else {
            return None;
        };
        if !context.tools().any(Tool::is_read_from_each_task) {
            return None;
        }

        let task = |&thread| {
            let process = context.machine.tasks().process_of(thread)?;
            Some(Task { thread, process })
        };
        threads.iter().map(task).collect()
    }

    /// The tasks that are alive.
    pub fn tasks(&self) -> Vec<Task> {
        self.registry.live.values().map(|live| live.task).collect()
    }

    /// Whether every birth, exec and exit is seen.
    pub fn traces_all(&self) -> bool {
        !self.has_untraced
    }

    pub fn descriptors(&self, descriptors: &mut Vec<RawFd>) {
        if self.stop_at.is_none() {
            descriptors.extend(self.deferred_stop.as_ref().map(DeferredStop::descriptor));
        }
        descriptors.extend(self.tracer.as_ref().map(Tracer::descriptor));
    }

    pub fn on_readable(&mut self, state: &mut RunState, descriptor: RawFd, dispatch: Dispatch) {
        if self.tracer.as_ref().map(Tracer::descriptor) == Some(descriptor) {
            self.serve_tracer(state, dispatch);
        } else if self.deferred_stop.as_ref().map(DeferredStop::descriptor) == Some(descriptor) {
            self.is_stop_pending = true;
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        let polling = match &self.polling {
            Some(ticker) => Some(ticker.deadline()),
            None => self.needs_polling().then_some(Duration::ZERO),
        };
        polling.into_iter().chain(self.stop_at).min()
    }

    /// All the machine's threads are too many to look at between reads, but births must be found.
    fn needs_polling(&self) -> bool {
        self.has_untraced && (!self.is_of_machine() || self.scanner.is_some())
    }

    fn is_of_machine(&self) -> bool {
        self.context.plan.target == Target::AllThreads
    }

    pub fn on_time(&mut self, state: &mut RunState, now: Duration, dispatch: Dispatch) {
        if std::mem::take(&mut self.is_stop_pending) {
            self.stop_at = Some(now + STOP_DELAY);
        }
        if self.stop_at.take_if(|at| *at <= now).is_some() {
            self.stop(state, dispatch);
        }

        if self.needs_polling() {
            let ticker = self
                .polling
                .get_or_insert_with(|| Ticker::new(now, POLLING_PERIOD));
            if ticker.take_due(now) {
                ticker.back_off();
                self.poll(state, !self.is_of_machine(), dispatch);
            }
        }
    }

    /// Stops evstat, as Ctrl-Z has asked. A command stops with it, but other tasks must not.
    fn stop(&mut self, state: &mut RunState, dispatch: Dispatch) {
        if self.command.is_some() {
            if let Some(stop) = &self.deferred_stop {
                stop.allow();
            }
            return;
        }

        self.serve_tracer(state, dispatch);
        self.tracer = None;
        for live in self.registry.live.values_mut() {
            live.is_traced = false;
        }
        self.has_untraced = true;
        if let Some(scanner) = &mut self.scanner {
            *scanner = BirthScanner::new(self.context.machine.tasks(), &self.registry);
        }
        state.note(Note::new(
            NoteCode::TracingDenied,
            "evstat detached from the tasks when it was stopped, so that they could keep running\n\
             tasks are polled instead, so later ones are partial and short ones are missed",
        ));
        self.deferred_stop = None;
    }

    /// Brings the sources up to date before they are read.
    pub fn prepare_read(&mut self, state: &mut RunState, reason: ReadReason, dispatch: Dispatch) {
        self.serve_tracer(state, dispatch);
        if !matches!(
            reason,
            ReadReason::Tick | ReadReason::LastTick | ReadReason::End
        ) {
            return;
        }

        if self.has_untraced {
            self.poll(state, true, dispatch);
        }
        if reason == ReadReason::End && state.exit.is_some() {
            self.mark_survivors(state);
        }
        self.registry.rename_all(state);
    }

    fn poll(&mut self, state: &mut RunState, with_deaths: bool, dispatch: Dispatch) {
        let tasks = self.context.machine.tasks();
        if with_deaths {
            polling::check_tasks(tasks, state, &mut self.registry, dispatch);
        }
        if let Some(scanner) = &mut self.scanner {
            scanner.scan(tasks, state, &mut self.registry, dispatch);
        }
    }

    fn serve_tracer(&mut self, state: &mut RunState, dispatch: Dispatch) {
        if let Some(tracer) = self.tracer.take() {
            tracer.drain(|notice| self.on_notice(state, notice, dispatch));
            self.tracer = Some(tracer);
        }
    }

    fn on_notice(
        &mut self,
        state: &mut RunState,
        notice: TraceeNotice,
        dispatch: Dispatch,
    ) -> Release {
        let thread = notice.thread;
        if notice.event == TraceeEvent::Start {
            let task = self.registry.add_new(state, thread, true);
            let is_late = !notice.is_held;
            dispatch(state, task, TaskEvent::Started { is_late });
            return Release::Traced;
        }
        let Some(live) = self.registry.live.get_mut(&thread) else {
            return Release::Traced;
        };

        let task = live.task;
        match notice.event {
            TraceeEvent::Exec { former } => {
                live.is_exiting = false;
                let name = self.on_exec(state, task, former, dispatch);
                if notice.is_held && DEBUGGERS.contains(&name.as_str()) {
                    self.leave_to_debugger(state, thread, &name);
                    return Release::Untraced;
                }
            }
            TraceeEvent::Stops(count) => dispatch(state, task, TaskEvent::Stopped(count)),
            TraceeEvent::Exit => {
                live.is_exiting = true;
                self.registry.rename(state, task);
                dispatch(state, task, TaskEvent::Exiting);
            }
            TraceeEvent::Reaped => {
                dispatch(state, task, TaskEvent::Ended);
                self.registry.remove(state, thread);
            }
            TraceeEvent::Start => {}
        }
        Release::Traced
    }

    /// Returns the name of the new program.
    fn on_exec(
        &mut self,
        state: &mut RunState,
        task: Task,
        former: Option<Tid>,
        dispatch: Dispatch,
    ) -> String {
        let name = self.registry.rename(state, task).unwrap_or_default();
        let rights = ExecRights::of(self.context.machine.tasks(), task.thread.in_kernel());
        if rights == Some(ExecRights::Withheld) {
            state.note(Note::new(
                NoteCode::PrivilegesWithheld,
                format!(
                    "{name} is set-uid or set-gid, and runs without those rights because evstat \
                     follows it with ptrace(2)\n\
                     run evstat as root, or without rows for tasks, -M Waits and peak_memory"
                ),
            ));
        }

        let former = former.and_then(|id| Some(self.registry.live.get(&id)?.task));
        let event = TaskEvent::Exec {
            former,
            lost_counters: rights == Some(ExecRights::Raised),
        };
        dispatch(state, task, event);

        if let Some(former) = former {
            dispatch(state, former, TaskEvent::Ended);
            self.registry.remove(state, former.thread.in_kernel());
        }
        name
    }

    fn leave_to_debugger(&mut self, state: &mut RunState, thread: Tid, name: &str) {
        if let Some(live) = self.registry.live.get_mut(&thread) {
            live.is_traced = false;
        }
        self.has_untraced = true;

        state.note(Note::new(
            NoteCode::TracingDenied,
            format!(
                "{name} is a debugger and needs ptrace(2) for itself, so its tasks are polled: they \
                 are partial, and short ones are missed\n\
                 run the program without it, or count the total alone"
            ),
        ));
    }

    /// Marks the slots of the tasks that the command has left running.
    fn mark_survivors(&self, state: &mut RunState) {
        let Some(command) = self.command else {
            return;
        };
        let has_survived = |thread: Tid| {
            let live = self.registry.live.get(&thread.in_kernel());
            live.is_some_and(|live| !live.is_exiting && live.task.process != command)
        };

        let slots = state.table.manifest().slots.iter();
        let slots: Vec<SlotId> = slots
            .filter(|(_, slot)| slot.thread.is_some_and(has_survived))
            .map(|(id, _)| id)
            .collect();
        if slots.is_empty() || !state.is_enabled {
            return;
        }

        for slot in slots {
            state.add_gap(slot, GapCause::OutlivedCommand);
        }
        state.note(notes::command_outlived());
    }
}

fn start_tracer(births: bool, command: Option<Tid>) -> io::Result<(Tracer, DeferredStop)> {
    let started = (Tracer::start(births, command)?, DeferredStop::new()?);

    // Without a descriptor to spare, procfs would seem to have no tasks.
    rustix::event::eventfd(0, rustix::event::EventfdFlags::CLOEXEC)?;
    Ok(started)
}
