//! The events that say where each followed thread's life went, which are those of `-M Waits`.
//!
//! Where each thread has a row, `user_time` and `system_time` come from here too.

mod account;

use std::collections::BTreeMap;

use account::{ThreadLife, ThreadSample};

use super::state::RunState;
use super::task_event::{Task, TaskEvent};
use super::{EnableRequest, ReadRequest, RunContext, Setup, Source, notes};
use crate::machine::SchedulerTimes;
use crate::resolve::Tool;
use crate::stream::{EventId, GapCause, Note, NoteCode, Slot, SlotId, Tid};

/// The source of the threads' times.
pub(super) struct TaskTimes<'a> {
    context: RunContext<'a>,
    events: Vec<(EventId, Tool)>,
    /// Empty if there are no `events`.
    threads: BTreeMap<Tid, TimedThread>,
}

struct TimedThread {
    /// One for each of the `events`.
    slots: Vec<SlotId>,
    /// `None` if it could not be read.
    last: Option<ThreadSample>,
    account: ThreadLife,
}

impl<'a> TaskTimes<'a> {
    /// Opens the events on `tasks`, which is `None` if no task is followed.
    pub fn open(
        context: RunContext<'a>,
        setup: &Setup,
        tasks: Option<&[Task]>,
        state: &mut RunState,
    ) -> Self {
        let mut source = Self {
            context,
            events: Vec::new(),
            threads: BTreeMap::new(),
        };

        source.add_events(&Tool::PARTS_OF_LIFE);
        let ourselves = Tid(std::process::id() as i32);
        if !source.events.is_empty() {
            if tasks.is_none() {
                source.refuse(state, notes::NEEDS_TASKS);
            } else if SchedulerTimes::read(context.machine.tasks(), ourselves).is_none() {
                source.refuse(state, "this kernel was built without CONFIG_SCHED_INFO");
            }
        }
        if setup.per_thread {
            source.add_events(&[Tool::User, Tool::System]);
        }

        if !source.events.is_empty() {
            for task in tasks.unwrap_or_default() {
                source.add(state, task.thread, None);
            }
        }
        source
    }

    fn add_events(&mut self, tools: &[Tool]) {
        for &tool in tools {
            let events = self.context.events_of(tool).map(|event| (event, tool));
            self.events.extend(events);
        }
    }

    fn refuse(&mut self, state: &mut RunState, cause: &str) {
        let events = self.events.drain(..).map(|(event, _)| event);
        state.refuse_events(self.context.plan, events, cause);
    }

    fn add(&mut self, state: &mut RunState, thread: Tid, first: Option<ThreadSample>) {
        let slots = self.events.iter();
        let timed = TimedThread {
            slots: slots
                .map(|&(event, _)| state.add_slot(Slot::of_thread(event, thread)))
                .collect(),
            last: first,
            account: ThreadLife::default(),
        };
        self.threads.insert(thread, timed);
    }

    fn sample(&self, thread: Tid) -> Option<ThreadSample> {
        ThreadSample::read(self.context.machine.tasks(), thread.in_kernel())
    }

    /// Takes a last sample of `thread` if there is one, and retires its slots.
    fn end(&mut self, state: &mut RunState, thread: Tid, last: Option<ThreadSample>) {
        let Some(mut timed) = self.threads.remove(&thread) else {
            return;
        };

        timed.advance(state, last);
        timed.write(state, &self.events);
        for slot in timed.slots {
            state.table.retire(slot);
        }
    }

    fn advance_all(&mut self, state: &mut RunState) {
        for (thread, timed) in &mut self.threads {
            let tasks = self.context.machine.tasks();
            timed.advance(state, ThreadSample::read(tasks, thread.in_kernel()));
        }
    }
}

impl TimedThread {
    /// Counts the time up to `now`, if counting is enabled.
    fn advance(&mut self, state: &mut RunState, now: Option<ThreadSample>) {
        let last = std::mem::replace(&mut self.last, now);
        if !state.is_enabled {
            return;
        }

        if let (Some(last), Some(now)) = (last, now) {
            return self.account.add(&last, &now);
        }
        self.add_gap(state, GapCause::TasksMissed);
        state.note(Note::new(
            NoteCode::TaskTimesMissed,
            "the times lack the last moments of tasks that were gone before they could be read",
        ));
    }

    fn add_gap(&self, state: &mut RunState, cause: GapCause) {
        for &slot in &self.slots {
            state.add_gap(slot, cause);
        }
    }

    fn write(&self, state: &mut RunState, events: &[(EventId, Tool)]) {
        for (&slot, &(_, tool)) in self.slots.iter().zip(events) {
            let value = self.account.part(tool).as_nanos() as u64;
            state.set_value_after(slot, value, self.account.elapsed);
        }
    }
}

impl Source for TaskTimes<'_> {
    fn start(&mut self, _: &mut RunState) {
        for (thread, timed) in &mut self.threads {
            let tasks = self.context.machine.tasks();
            timed.last = ThreadSample::read(tasks, thread.in_kernel());
        }
    }

    fn on_task(&mut self, state: &mut RunState, task: Task, event: TaskEvent) {
        if self.events.is_empty() {
            return;
        }

        let thread = task.thread;
        match event {
            TaskEvent::Started { is_late } => {
                // The first sample is taken now, so run-queue time before the first stop is left out.
                self.add(state, thread, self.sample(thread));
                if is_late && state.is_enabled {
                    self.threads[&thread].add_gap(state, GapCause::OpenedLate);
                }
            }
            TaskEvent::Exec {
                former: Some(former),
                ..
            } => {
                let now = self.sample(thread);
                self.end(state, former.thread, now);
                self.end(state, thread, None);
                self.add(state, thread, now);
            }
            TaskEvent::Exec { former: None, .. } | TaskEvent::Stopped(_) => {}
            TaskEvent::Polled => {
                let now = self.sample(thread);
                if let Some(timed) = self.threads.get_mut(&thread) {
                    timed.advance(state, now);
                }
            }
            TaskEvent::Exiting => self.end(state, thread, self.sample(thread)),
            TaskEvent::Ended => self.end(state, thread, None),
        }
    }

    fn set_enabled(&mut self, state: &mut RunState, _: &EnableRequest) -> bool {
        self.advance_all(state);
        false
    }

    fn read(&mut self, state: &mut RunState, _: &ReadRequest) {
        self.advance_all(state);
        for timed in self.threads.values() {
            timed.write(state, &self.events);
        }
    }
}
