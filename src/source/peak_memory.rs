//! `peak_memory`: the most that each followed process had resident, and that all had at one time.
//!
//! The kernel keeps the peak of each process (`VmHWM`), which is read at its exit. Nothing keeps that
//! of several, so their sum is sampled: before each exit, and on a timer. The sum has a slot of its
//! own, without a thread, and the row of the whole target is the largest of all the slots.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::state::RunState;
use super::task_event::{Task, TaskEvent};
use super::ticker::Ticker;
use super::{EnableRequest, ReadRequest, RunContext, RunStart, Source, notes};
use crate::machine::{TaskStatus, Tasks, proportional_bytes};
use crate::plan::Target;
use crate::resolve::Tool;
use crate::stream::{EventId, GapCause, Note, NoteCode, Slot, SlotId, Tid};
use crate::sys::share_memory;

const SAMPLING_PERIOD: Duration = Duration::from_millis(20);
/// Sampling may take this share of the time, and [`SAMPLING_ALLOWANCE`] more.
const MAX_SAMPLING_SHARE: f64 = 0.02;
const SAMPLING_ALLOWANCE: Duration = Duration::from_millis(200);

/// The source of `peak_memory`.
pub(super) struct PeakMemory<'a> {
    context: RunContext<'a>,
    events: Vec<EventId>,
    processes: BTreeMap<Tid, MeasuredProcess>,
    /// The slots of all processes together, and the most that they were seen to hold.
    sum_slots: Vec<SlotId>,
    largest_sum: u64,
    sampling: Option<Ticker>,
    time_sampling: Duration,
    opened: Instant,
    /// The command's process, while it is the only one that there has been.
    lone_command: Option<Tid>,
}

#[derive(Default)]
struct MeasuredProcess {
    /// One for each of the `events`.
    slots: Vec<SlotId>,
    peak: u64,
    /// How many programs it has run. Before the first, it has a copy of its parent's memory.
    execs: u32,
    /// A thread that is about to end has read the peak, and nothing has been seen to run since.
    is_final: bool,
}

impl<'a> PeakMemory<'a> {
    /// Opens the event on the processes of `tasks`, which is `None` if no task is followed.
    pub fn open(context: RunContext<'a>, tasks: Option<&[Task]>, state: &mut RunState) -> Self {
        let mut source = Self {
            context,
            events: context.events_of(Tool::PeakMemory).collect(),
            processes: BTreeMap::new(),
            sum_slots: Vec::new(),
            largest_sum: 0,
            sampling: None,
            time_sampling: Duration::ZERO,
            opened: Instant::now(),
            lone_command: None,
        };
        if source.events.is_empty() {
            return source;
        }
        let Some(tasks) = tasks else {
            state.refuse_events(context.plan, source.events.drain(..), notes::NEEDS_TASKS);
            return source;
        };

        let is_command = context.plan.target == Target::Command;
        for task in tasks {
            source.add(state, task.process).execs = u32::from(!is_command);
            source.lone_command = is_command.then_some(task.process);
        }
        for &event in &source.events {
            source.sum_slots.push(state.add_slot(Slot::of_run(event)));
        }
        source
    }

    fn tasks(&self) -> Tasks<'a> {
        self.context.machine.tasks()
    }

    fn add(&mut self, state: &mut RunState, process: Tid) -> &mut MeasuredProcess {
        self.processes.entry(process).or_insert_with(|| {
            let slots = self.events.iter();
            MeasuredProcess {
                slots: slots
                    .map(|&event| state.add_slot(Slot::of_thread(event, process)))
                    .collect(),
                ..MeasuredProcess::default()
            }
        })
    }

    /// Reads the peak of a process through its thread `task`, which may be the only one left.
    fn update(&mut self, task: Task, is_exiting: bool) {
        let tasks = self.tasks();
        if let Some(process) = self.processes.get_mut(&task.process)
            && process.update(tasks, task.thread)
        {
            process.is_final = is_exiting;
        }
    }

    fn end(&mut self, state: &mut RunState, id: Tid) {
        let Some(process) = self.processes.remove(&id) else {
            return;
        };

        self.largest_sum = self.largest_sum.max(process.peak);
        for slot in process.slots {
            state.set_value_after(slot, process.peak, self.opened.elapsed());
            if !process.is_final {
                state.add_gap(slot, GapCause::TasksMissed);
                state.note(Note::new(
                    NoteCode::EventIncomplete,
                    "some processes were gone before the last of their memory could be read",
                ));
            }
            state.table.retire(slot);
        }
    }

    /// Adds up what the processes have resident now, unless that has been taking too long.
    fn sample_sum(&mut self) {
        let start = Instant::now();
        let budget = (start - self.opened).mul_f64(MAX_SAMPLING_SHARE) + SAMPLING_ALLOWANCE;
        if self.processes.len() < 2 || self.time_sampling > budget {
            return;
        }

        let tasks = self.tasks();
        let mut sizes = Vec::new();
        for (id, process) in &self.processes {
            let id = id.in_kernel();
            if let Some(status) = TaskStatus::read(tasks, id)
                && let Some(bytes) = status.resident_bytes()
                && (process.execs > 0 || !status.parent().is_some_and(|to| share_memory(id, to)))
            {
                sizes.push((id, bytes));
            }
        }

        // The plain sum counts a shared page once for each process, so it is only an upper bound.
        if sizes.iter().map(|&(_, bytes)| bytes).sum::<u64>() > self.largest_sum {
            let shares = sizes.iter().map(|&(id, _)| proportional_bytes(tasks, id));
            self.largest_sum = self.largest_sum.max(shares.flatten().sum());
        }
        self.time_sampling += start.elapsed();
    }
}

impl MeasuredProcess {
    /// Returns whether the peak could be read.
    fn update(&mut self, tasks: Tasks, thread: Tid) -> bool {
        let status = TaskStatus::read(tasks, thread.in_kernel());
        let peak = status.and_then(|status| status.peak_bytes());

        self.peak = self.peak.max(peak.unwrap_or(0));
        peak.is_some()
    }
}

impl Source for PeakMemory<'_> {
    fn set_timers(&mut self, start: &RunStart) {
        if !self.events.is_empty() {
            self.sampling = Some(Ticker::new(start.now, SAMPLING_PERIOD));
        }
    }

    fn deadline(&self) -> Option<Duration> {
        if self.processes.len() <= 1 {
            return None;
        }
        self.sampling.as_ref().map(Ticker::deadline)
    }

    fn on_time(&mut self, _: &mut RunState, now: Duration) {
        if let Some(sampling) = &mut self.sampling
            && sampling.take_due(now)
        {
            self.sample_sum();
        }
    }

    fn on_task(&mut self, state: &mut RunState, task: Task, event: TaskEvent) {
        if self.events.is_empty() {
            return;
        }

        match event {
            TaskEvent::Started { .. } if task.is_leader() => {
                self.add(state, task.process);
                self.lone_command = None;
            }
            TaskEvent::Exec { .. } => {
                let process = self.add(state, task.process);
                if process.execs == 0 {
                    process.peak = 0;
                }
                process.execs += 1;
                process.is_final = false;
            }
            TaskEvent::Polled => self.update(task, false),
            TaskEvent::Exiting => {
                self.update(task, true);
                if task.is_leader() {
                    self.sample_sum();
                }
            }
            TaskEvent::Ended if task.is_leader() => self.end(state, task.process),
            TaskEvent::Started { .. } | TaskEvent::Stopped(_) | TaskEvent::Ended => {}
        }
    }

    /// The kernel's peaks cannot be paused.
    fn set_enabled(&mut self, state: &mut RunState, _: &EnableRequest) -> bool {
        if !self.events.is_empty() {
            state.note(Note::new(
                NoteCode::OptionWithoutEffect,
                "the peak of memory is that of a process's whole life, whenever counting is enabled",
            ));
        }
        false
    }

    fn read(&mut self, state: &mut RunState, _: &ReadRequest) {
        if self.events.is_empty() {
            return;
        }
        self.sample_sum();

        let (tasks, elapsed) = (self.tasks(), self.opened.elapsed());
        for (&id, process) in &mut self.processes {
            if !process.is_final || state.exit.is_none() {
                process.update(tasks, id);
            }
            // An exec starts a new `VmHWM`. wait4(2) knows the earlier ones, but mixes in children.
            if let Some(exit) = state.exit
                && self.lone_command == Some(id)
                && process.execs > 1
            {
                process.peak = process.peak.max(exit.peak_bytes);
            }

            for &slot in &process.slots {
                state.set_value_after(slot, process.peak, elapsed);
            }
        }
        for &slot in &self.sum_slots {
            state.set_value_after(slot, self.largest_sum, elapsed);
        }
    }
}
