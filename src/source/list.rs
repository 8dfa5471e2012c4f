//! The sources of a run, driven as one. This is the only file that names each kind of source.

use std::os::fd::RawFd;
use std::time::Duration;

use super::follower::Follower;
use super::peak_memory::PeakMemory;
use super::perf::PerfSource;
use super::sensors::SensorSource;
use super::state::RunState;
use super::task_event::{Task, TaskEvent};
use super::task_times::TaskTimes;
use super::task_watch::TaskWatch;
use super::tool::ToolSource;
use super::{
    EnableRequest, OpenRequest, PlainRead, ReadReason, ReadRequest, RunContext, RunStart, Setup,
    Source,
};
use crate::diag::Result;
use crate::stream::{Note, NoteCode, Sink, Subject, TopologyDetail};

/// The open sources of a run, and the state that they share. Dropping it closes them.
pub struct SourceList<'a> {
    /// It is dropped first, so that no task waits while the counters close.
    follower: Option<Follower<'a>>,
    /// The most precise first. It is read and disabled first and enabled last, so that it does not
    /// count the work of the others.
    sources: Vec<Box<dyn Source + 'a>>,
    /// The slots, readings and notes.
    pub state: RunState<'a>,
}

impl<'a> SourceList<'a> {
    /// Opens every event of the plan.
    pub fn open(context: RunContext<'a>, setup: &Setup, request: OpenRequest) -> Result<Self> {
        let mut state = RunState::new(context, setup, request.enabled);
        let follower = Follower::open(context, setup, request, &mut state)?;
        let tasks = follower.as_ref().map(Follower::tasks);
        let is_traced = follower.as_ref().is_some_and(Follower::traces_all);

        let mut sources = open_sources(context, setup, request, tasks.as_deref(), &mut state)?;
        // This one comes last: it watches the tasks for which the others have slots.
        sources.push(Box::new(TaskWatch::open(context, setup, is_traced, &state)));

        if let Some(pid) = request.command {
            for source in &mut sources {
                source.on_spawn(&mut state, pid);
            }
        }
        Ok(Self {
            follower,
            sources,
            state,
        })
    }

    /// Opens every event of the plan for a caller that only reads, and so watches no task.
    pub(super) fn open_without_loop(context: RunContext<'a>, enabled: bool) -> Result<Self> {
        let setup = Setup {
            subject: Subject::Threads(String::new()),
            provenance: None,
            repeated: false,
            detail: TopologyDetail::None,
            thread_names: false,
            per_thread: false,
            sums_tasks: false,
            inherit: false,
            children: false,
            command_usage: false,
            switchable: false,
            may_move: false,
        };
        let request = OpenRequest {
            command: None,
            enabled,
            is_one_window: false,
        };

        let mut state = RunState::new(context, &setup, enabled);
        let tasks = Follower::fixed_tasks(context);
        let sources = open_sources(context, &setup, request, tasks.as_deref(), &mut state)?;
        Ok(Self {
            follower: None,
            sources,
            state,
        })
    }

    /// See [`Source::start`].
    pub fn start(&mut self) {
        for source in self.sources.iter_mut().rev() {
            source.start(&mut self.state);
        }
    }

    /// See [`Source::set_timers`].
    pub fn set_timers(&mut self, start: &RunStart) {
        for source in &mut self.sources {
            source.set_timers(start);
        }
    }

    /// See [`Source::descriptors`].
    pub fn descriptors(&self, descriptors: &mut Vec<RawFd>) {
        if let Some(follower) = &self.follower {
            follower.descriptors(descriptors);
        }
        for source in &self.sources {
            source.descriptors(descriptors);
        }
    }

    /// See [`Source::on_readable`].
    pub fn on_readable(&mut self, descriptor: RawFd) {
        if let Some(follower) = &mut self.follower {
            follower.on_readable(&mut self.state, descriptor, &mut to_all(&mut self.sources));
        }
        for source in &mut self.sources {
            source.on_readable(&mut self.state, descriptor);
        }
    }

    /// The earliest [`Source::deadline`].
    pub fn deadline(&self) -> Option<Duration> {
        let deadlines = self.sources.iter().filter_map(|source| source.deadline());
        deadlines
            .chain(self.follower.as_ref().and_then(Follower::deadline))
            .min()
    }

    /// See [`Source::on_time`].
    pub fn on_time(&mut self, now: Duration) {
        if let Some(follower) = &mut self.follower {
            follower.on_time(&mut self.state, now, &mut to_all(&mut self.sources));
        }
        for source in &mut self.sources {
            source.on_time(&mut self.state, now);
        }
    }

    /// Enables or disables all events, or those of one name.
    pub fn set_enabled(&mut self, request: &EnableRequest) {
        let mut is_known = false;
        let mut set = |source: &mut Box<dyn Source + 'a>| {
            is_known |= source.set_enabled(&mut self.state, request);
        };
        if request.enabled {
            for source in self.sources.iter_mut().rev() {
                set(source);
            }
        } else {
            for source in &mut self.sources {
                set(source);
            }
        }

        let Some(name) = request.event else {
            self.state.is_enabled = request.enabled;
            return self.state.note(Note::switch(request.enabled));
        };
        let mut sources = self.sources.iter();
        self.state.is_enabled = sources.any(|source| source.has_enabled_events());
        if !is_known {
            let text = format!(
                "--control: `{name}` is not an event that can be enabled or disabled by name"
            );
            self.state.note(Note::new(NoteCode::ControlError, text));
        }
    }

    /// See [`Source::prepare_read`].
    pub fn prepare_read(&mut self, reason: ReadReason, now: Duration) {
        if let Some(follower) = &mut self.follower {
            follower.prepare_read(&mut self.state, reason, &mut to_all(&mut self.sources));
        }
        for source in &mut self.sources {
            source.prepare_read(&mut self.state, reason, now);
        }
    }

    /// See [`Source::read`].
    pub fn read(&mut self, request: &ReadRequest) {
        for source in &mut self.sources {
            source.read(&mut self.state, request);
        }
    }

    /// The [`Source::plain_reads`], if they cover every slot that counts.
    pub(super) fn plain_reads(&self) -> Option<Vec<PlainRead>> {
        let mut reads = Vec::new();
        for source in &self.sources {
            source.plain_reads(&mut reads);
        }

        let covered: usize = reads.iter().map(|read| read.slots().len()).sum();
        let slots = self.state.table.manifest().slots.iter();
        (covered == slots.filter(|(_, slot)| slot.supported).count()).then_some(reads)
    }

    /// The longest [`Source::rotation_cycle`].
    pub fn rotation_cycle(&self) -> Option<Duration> {
        let sources = self.sources.iter();
        sources
            .filter_map(|source| source.rotation_cycle(&self.state))
            .max()
    }

    /// Lets go of the tasks that are followed, once nothing more will be read.
    pub fn release_tasks(&mut self) {
        self.follower = None;
    }

    /// See [`Source::finish`].
    pub fn finish(&mut self) {
        self.release_tasks();
        for source in &mut self.sources {
            source.finish(&mut self.state);
        }
    }

    /// Sends `sink` the queued notes for which `is_wanted` holds.
    pub fn send_notes(&mut self, sink: &mut dyn Sink, is_wanted: fn(&Note) -> bool) -> Result<()> {
        for note in self.state.notes.take_if(is_wanted) {
            sink.note(&note)?;
        }
        Ok(())
    }
}

/// The sources that add slots. `tasks` are those that are followed, if any are.
fn open_sources<'a>(
    context: RunContext<'a>,
    setup: &Setup,
    request: OpenRequest,
    tasks: Option<&[Task]>,
    state: &mut RunState,
) -> Result<Vec<Box<dyn Source + 'a>>> {
    Ok(vec![
        Box::new(PerfSource::open(context, setup, request, tasks, state)?),
        Box::new(ToolSource::open(context, setup, state)?),
        Box::new(TaskTimes::open(context, setup, tasks, state)),
        Box::new(PeakMemory::open(context, tasks, state)),
        Box::new(SensorSource::open(context, state)),
    ])
}

/// A function that passes what has happened to a task on to `sources`. The last, which marks the
/// slots of the others, is called before those are retired.
fn to_all<'s>(
    sources: &'s mut [Box<dyn Source + '_>],
) -> impl FnMut(&mut RunState, Task, TaskEvent) {
    |state, task, event| {
        for source in sources.iter_mut().rev() {
            source.on_task(state, task, event);
        }
    }
}
