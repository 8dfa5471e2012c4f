//! Marks the counts of tasks when the kernel's counters did not see all their work.
//!
//! Counters read as complete in each of these cases, so this source, which has no slots of its own,
//! watches the tasks' forks, execs and exits:
//!
//! - A task runs a set-uid program, and `begin_new_exec` takes its counters away.
//! - A task runs a 32-bit program, whose system calls `trace_get_syscall_nr` hides from `syscalls:*`.
//! - The command, or the process of `-p`, ends while tasks that it started are still running.
//!
//! Where each thread is traced and has counters of its own, the follower handles the first and the
//! last of these, and reports the execs.

mod cpu_time;
mod exec_tracker;
mod missed_births;
mod record_buffers;

use std::collections::BTreeSet;
use std::os::fd::RawFd;
use std::time::Duration;

use exec_tracker::{MissedEvents, UnseenTask};
use missed_births::MissedBirths;
use record_buffers::TaskRecordBuffers;

use super::state::RunState;
use super::{
    EnableRequest, ReadReason, ReadRequest, RunContext, Setup, Source, Task, TaskEvent, notes,
};
use crate::plan::{PlannedEvent, Target};
use crate::resolve::Tool;
use crate::spec::tracepoint_name;
use crate::stream::{GapCause, Note, NoteCode, Slot, SlotId, Tid};

/// The source that watches the counted tasks.
pub(super) struct TaskWatch<'a> {
    context: RunContext<'a>,
    /// `None` if no task is counted.
    records: Option<TaskRecordBuffers>,
    /// The tasks that were alive at the last update, and whose work the counters do not see.
    unseen: Vec<UnseenTask>,
    counts_system_calls: bool,
    rows_are_threads: bool,
    /// The command's time and memory are wanted, so survivors matter even if no event is counted.
    needs_command_usage: bool,
    /// The follower reports every exec, so no records are needed.
    follower_reports_execs: bool,
    /// Only if rows are sums of tasks that are not all traced.
    missed_births: Option<MissedBirths>,
    /// The rows may later be grouped by thread, as those of a recording may.
    may_group_by_thread: bool,
    /// The newest task on the machine before counting began.
    newest_task: Option<Tid>,
    /// Counting has been enabled since the run began, and was read at its end.
    saw_whole_run: bool,
    was_read_at_end: bool,
    /// The command has ended, and tasks that it started have not.
    has_survivors: bool,
    /// The run lasts as long as a command, whether or not that is what is counted.
    has_command: bool,
}

impl<'a> TaskWatch<'a> {
    /// Watches the tasks that have slots, so it is opened after the sources that add those.
    pub fn open(context: RunContext<'a>, setup: &Setup, is_traced: bool, state: &RunState) -> Self {
        let mut watch = Self {
            context,
            records: None,
            unseen: Vec::new(),
            counts_system_calls: context.plan.events.iter().any(is_system_call),
            rows_are_threads: setup.per_thread,
            needs_command_usage: setup.command_usage,
            follower_reports_execs: setup.per_thread && is_traced,
            missed_births: (setup.sums_tasks && setup.inherit && !is_traced)
                .then(|| MissedBirths::new(context.machine.tasks())),
            may_group_by_thread: setup.thread_names,
            newest_task: None,
            saw_whole_run: state.is_enabled,
            was_read_at_end: false,
            has_survivors: false,
            has_command: false,
        };

        if context.plan.target != Target::Command {
            watch.open_records(state);
            watch.find_running_32_bit_programs(state);
        }
        if watch.rows_are_threads {
            watch.newest_task = context.machine.tasks().newest();
        }
        watch
    }

    /// The slots that count a task's work, each with its event.
    fn task_slots<'s>(
        &self,
        state: &'s RunState,
    ) -> impl Iterator<Item = (SlotId, &'s Slot, &'a PlannedEvent)> + use<'a, 's> {
        let events = &self.context.plan.events;
        let slots = state.table.manifest().slots.iter();
        slots
            .map(|(id, slot)| (id, slot, &events[slot.event.0]))
            .filter(|(_, slot, _)| slot.thread.is_some() && slot.supported)
            .filter(|(_, _, planned)| {
                !planned
                    .event
                    .tool()
                    .is_some_and(Tool::is_same_for_all_tasks)
            })
    }

    fn open_records(&mut self, state: &RunState) {
        let mut threads = Vec::new();
        let mut inherits = false;
        for (_, slot, planned) in self.task_slots(state) {
            threads.extend(slot.thread);
            inherits |= planned.event.attr.inherit;
        }
        threads.sort_unstable();
        threads.dedup();

        if !threads.is_empty() && !self.follower_reports_execs {
            self.records = Some(TaskRecordBuffers::open(self.context, &threads, inherits));
        }
    }

    fn find_running_32_bit_programs(&mut self, state: &RunState) {
        if !self.counts_system_calls {
            return;
        }

        let threads: BTreeSet<Tid> = self
            .task_slots(state)
            .filter_map(|(_, slot, _)| slot.thread)
            .collect();
        for thread in threads {
            self.check_word_size(thread);
        }
    }

    fn check_word_size(&mut self, thread: Tid) {
        let tasks = self.context.machine.tasks();
        if cfg!(target_pointer_width = "64") && tasks.runs_32_bit_program(thread.in_kernel()) {
            self.unseen.push(UnseenTask {
                root: thread,
                task: thread,
                missed: MissedEvents::SystemCalls,
            });
        }
    }

    /// Takes in new records, and marks the present window for each task that went unseen in it.
    fn update(&mut self, state: &mut RunState) {
        if let Some(records) = &mut self.records {
            records.update(&mut self.unseen);
        }
        if !self.counts_system_calls {
            self.unseen
                .retain(|task| task.missed != MissedEvents::SystemCalls);
        }
        if self.unseen.is_empty() {
            return;
        }

        if state.is_enabled {
            self.mark_unseen_tasks(state);
        }
        let tasks = self.context.machine.tasks();
        self.unseen
            .retain(|unseen| tasks.process_is_alive(unseen.task.in_kernel()));
    }

    fn mark_unseen_tasks(&self, state: &mut RunState) {
        // A slot's thread, and whether the task is a descendant, which only inherited events count.
        let unseen: BTreeSet<(MissedEvents, Tid, bool)> = self
            .unseen
            .iter()
            .map(|unseen| (unseen.missed, unseen.root, unseen.task != unseen.root))
            .collect();

        let mut gaps = Vec::new();
        for (id, slot, planned) in self.task_slots(state) {
            let misses = |missed| {
                slot.thread.is_some_and(|thread| {
                    unseen.contains(&(missed, thread, false))
                        || (planned.event.attr.inherit && unseen.contains(&(missed, thread, true)))
                })
            };

            // Tool events come from procfs, which shows every task.
            if planned.event.tool().is_none() && misses(MissedEvents::Everything) {
                gaps.push((id, MissedEvents::Everything));
            } else if is_system_call(planned) && misses(MissedEvents::SystemCalls) {
                gaps.push((id, MissedEvents::SystemCalls));
            }
        }

        for (slot, missed) in gaps {
            let (cause, note) = explain(missed);
            state.add_gap(slot, cause);
            state.note(note);
        }
    }

    fn mark_survivors(&self, state: &mut RunState) {
        let slots: Vec<SlotId> = self
            .task_slots(state)
            .filter(|(_, _, planned)| planned.event.attr.inherit)
            .map(|(id, _, _)| id)
            .collect();
        for slot in slots {
            state.add_gap(slot, GapCause::OutlivedCommand);
        }

        state.note(notes::command_outlived());
    }

    /// If the run ends because the processes of `-p` have, marks what their survivors will add to.
    fn mark_survivors_of_processes(&self, state: &mut RunState) {
        let Target::Processes(processes) = &self.context.plan.target else {
            return;
        };
        let tasks = self.context.machine.tasks();
        if self.has_command || processes.iter().any(|&id| tasks.process_is_alive(id)) {
            return;
        }

        let records = self.records.as_ref();
        let has_descendants = records.is_some_and(TaskRecordBuffers::has_live_descendants);
        let is_alive = |thread: Tid| tasks.thread_is_alive(thread.in_kernel());

        let slots: Vec<SlotId> = self
            .task_slots(state)
            .filter(|(_, slot, planned)| {
                (has_descendants && planned.event.attr.inherit) || slot.thread.is_some_and(is_alive)
            })
            .map(|(id, _, _)| id)
            .collect();

        for slot in slots {
            state.add_gap(slot, GapCause::OutlivedCommand);
            state.note(Note::new(
                NoteCode::CommandOutlived,
                "processes that the target started were still running when it ended, and their \
                 later work is missing\ncount for longer by adding a command, as in -- sleep 60",
            ));
        }
    }

    /// A row for a thread holds either that thread alone, or also the tasks that it starts.
    fn note_later_tasks(&self, state: &mut RunState, records: &TaskRecordBuffers) {
        let forks = records.forks();

        if self.rows_are_threads {
            let newest = self.context.machine.tasks().newest();
            let which = match forks {
                Some(0) => return,
                Some(count) => format!("the {count} threads and children"),
                None if newest.is_some() && newest == self.newest_task => return,
                None => "any threads and children".to_owned(),
            };
            state.note(Note::new(
                NoteCode::ChildrenNotCounted,
                format!(
                    "{which} that started during the run may have no row\n\
                     without rows for tasks, they are part of the total"
                ),
            ));
        } else if self.may_group_by_thread
            && let Some(count @ 1..) = forks
            && records.is_inherited()
        {
            state.note(Note::new(
                NoteCode::ChildrenIncluded,
                format!(
                    "{count} threads and children started during the run; \
                     --per-thread adds their counts to the thread that started them"
                ),
            ));
        }
    }
}

impl Source for TaskWatch<'_> {
    fn on_spawn(&mut self, state: &mut RunState, command: Tid) {
        self.has_command = true;
        if self.context.plan.target != Target::Command {
            return;
        }

        self.open_records(state);
        if self.records.is_none() && self.needs_command_usage {
            self.records = Some(TaskRecordBuffers::open(self.context, &[command], true));
        }
    }

    fn descriptors(&self, descriptors: &mut Vec<RawFd>) {
        if let Some(records) = &self.records {
            descriptors.extend(records.descriptors());
        }
    }

    fn on_readable(&mut self, state: &mut RunState, descriptor: RawFd) {
        if let Some(records) = &mut self.records
            && records.on_readable(descriptor)
        {
            self.update(state);
        }
    }

    fn on_task(&mut self, state: &mut RunState, task: Task, event: TaskEvent) {
        if let (Some(missed_births), TaskEvent::Ended) = (&self.missed_births, event) {
            missed_births.mark_ended(self.context.machine.tasks(), state, task.thread);
        }
        if !self.follower_reports_execs || !self.counts_system_calls {
            return;
        }

        match event {
            TaskEvent::Started { .. } | TaskEvent::Exec { .. } => self.check_word_size(task.thread),
            TaskEvent::Ended => self.update(state),
            TaskEvent::Stopped(_) | TaskEvent::Polled | TaskEvent::Exiting => {}
        }
    }

    fn set_enabled(&mut self, state: &mut RunState, request: &EnableRequest) -> bool {
        self.saw_whole_run &= request.enabled;
        self.update(state);
        false
    }

    /// A task that ends between the check and the read is then reported, and not missed.
    fn prepare_read(&mut self, state: &mut RunState, reason: ReadReason, _: Duration) {
        let has_command_ended = self.context.plan.target == Target::Command && state.exit.is_some();
        if reason == ReadReason::End
            && has_command_ended
            && let Some(records) = &self.records
        {
            self.has_survivors = records.has_live_descendants();
        }

        if reason == ReadReason::End && state.is_enabled {
            self.mark_survivors_of_processes(state);
        }
    }

    fn read(&mut self, state: &mut RunState, request: &ReadRequest) {
        self.was_read_at_end = request.reason == ReadReason::End;
        self.update(state);

        let forks = self.records.as_ref().and_then(TaskRecordBuffers::forks);
        if let Some(missed_births) = &mut self.missed_births
            && forks != Some(0)
        {
            missed_births.mark(self.context.machine.tasks(), state);
        }
    }

    fn finish(&mut self, state: &mut RunState) {
        let Some(records) = &self.records else {
            return;
        };
        if self.context.plan.target != Target::Command {
            return self.note_later_tasks(state, records);
        }

        if self.has_survivors {
            if state.is_enabled {
                self.mark_survivors(state);
            }
            if let Some(exit) = &mut state.exit {
                exit.had_children = Some(true);
            }
        }

        if !records.is_complete()
            && self.saw_whole_run
            && self.was_read_at_end
            && cpu_time::most_went_unseen(self.context, state)
        {
            let perf_events = self.task_slots(state);
            let slots: Vec<SlotId> = perf_events
                .filter(|(_, _, planned)| planned.event.tool().is_none())
                .map(|(id, _, _)| id)
                .collect();
            let (cause, note) = explain(MissedEvents::Everything);
            for slot in slots {
                state.add_gap(slot, cause);
            }
            state.note(note);
        }
    }
}

fn is_system_call(planned: &PlannedEvent) -> bool {
    tracepoint_name(&planned.typed).is_some_and(|(system, _)| system == "syscalls")
}

fn explain(missed: MissedEvents) -> (GapCause, Note) {
    match missed {
        MissedEvents::Everything => (
            GapCause::Detached,
            Note::new(
                NoteCode::CountersDetached,
                "the counters missed a program: the kernel detached them, as it does from one that \
                 is set-uid\nrun evstat as the program's owner, or count whole CPUs with -a",
            ),
        ),
        MissedEvents::SystemCalls => (
            GapCause::NotObservable,
            Note::new(
                NoteCode::EventIncomplete,
                "a 32-bit program ran, and the tracepoints of single system calls do not see those\n\
                 the tracepoints in raw_syscalls do, with the 32-bit numbers",
            ),
        ),
    }
}
