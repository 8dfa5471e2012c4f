//! Where readings come from. Each kind of event has a [`Source`], and a run has a list of them.
//!
//! A source takes the events of the plan that are its own, adds a slot for each of them in each
//! place, and writes their readings when asked. It never changes the plan: what the kernel made it
//! do differently goes into the manifest and into notes. Sources see no [`Host`](crate::sys::Host),
//! so they can count without owning the process's signals or children.

mod follower;
mod list;
mod newest_task;
mod notes;
mod one_thread;
mod peak_memory;
mod perf;
mod plain_read;
mod sensors;
mod state;
mod task_event;
mod task_times;
mod task_watch;
mod ticker;
mod tool;

use std::collections::HashSet;
use std::os::fd::RawFd;
use std::time::Duration;

pub use list::SourceList;
pub use one_thread::{ContextOwner, ThreadSources};
pub use perf::{TrialOpens, permission, refusal};
pub use plain_read::PlainRead;
pub use state::RunState;
use task_event::{Task, TaskEvent};
pub use ticker::Ticker;

use crate::cpus::Cpu;
use crate::machine::{Machine, Probes};
use crate::plan::{Plan, Target};
use crate::resolve::Tool;
use crate::stream::{EventId, Provenance, Subject, Tid, TopologyDetail};
use crate::sys::Kernel;

/// A supplier of readings. Only [`Self::read`] is required.
///
/// The methods are listed in the order in which a run first calls them. Points in time are on the
/// host's monotonic clock.
pub trait Source {
    /// The command has been forked as `pid`, and waits to exec.
    fn on_spawn(&mut self, _state: &mut RunState, _pid: Tid) {}

    /// The run is about to begin. Counting starts now if [`RunState::is_enabled`] is set.
    fn start(&mut self, _state: &mut RunState) {}

    /// All sources have started, and the run's clock with them.
    fn set_timers(&mut self, _start: &RunStart) {}

    /// Adds the descriptors for which [`Self::on_readable`] is to be called.
    fn descriptors(&self, _descriptors: &mut Vec<RawFd>) {}

    /// A descriptor is readable. It may be another source's.
    fn on_readable(&mut self, _state: &mut RunState, _descriptor: RawFd) {}

    /// Something has happened to a task that is followed. A traced task waits until this returns.
    fn on_task(&mut self, _state: &mut RunState, _task: Task, _event: TaskEvent) {}

    /// When [`Self::on_time`] next has work to do.
    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// Time has passed. It is called after every wake-up, so it must cost nothing until its deadline.
    fn on_time(&mut self, _state: &mut RunState, _now: Duration) {}

    /// Enables or disables counting, and returns whether the source has an event of the given name.
    /// [`RunState::is_enabled`] still has its old value.
    fn set_enabled(&mut self, _state: &mut RunState, _request: &EnableRequest) -> bool {
        false
    }

    /// Whether any of its events that can be enabled by name is enabled.
    fn has_enabled_events(&self) -> bool {
        false
    }

    /// Does the slow work for a read, before any source is read and before the read's time is taken.
    fn prepare_read(&mut self, _state: &mut RunState, _reason: ReadReason, _now: Duration) {}

    /// Writes the reading of each of its slots. A steady run must not allocate here.
    fn read(&mut self, state: &mut RunState, request: &ReadRequest);

    /// Adds a read for each of its counters that takes no more than read(2) to read.
    fn plain_reads(&self, _reads: &mut Vec<PlainRead>) {}

    /// The time in which each of its multiplexed events gets a turn, while any may be multiplexed.
    fn rotation_cycle(&self, _state: &RunState) -> Option<Duration> {
        None
    }

    /// The last read has been made. It is the last chance to add gaps and notes.
    fn finish(&mut self, _state: &mut RunState) {}
}

/// What stays the same over all the runs of a command line.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    /// What to count.
    pub plan: &'a Plan,
    /// sysfs and procfs.
    pub machine: &'a Machine,
    /// The uprobes for the plan's functions.
    pub probes: &'a Probes,
    /// perf_event_open(2) and the calls on its descriptors.
    pub kernel: &'a dyn Kernel,
}

impl RunContext<'_> {
    /// The events of the plan that ask for `tool`.
    pub fn events_of(&self, tool: Tool) -> impl Iterator<Item = EventId> {
        let all = (0..self.plan.events.len()).map(EventId);
        all.filter(move |&event| self.plan.event(event).tool() == Some(tool))
    }

    /// The tools that the plan's events ask for.
    pub fn tools(&self) -> impl Iterator<Item = Tool> {
        self.plan
            .events
            .iter()
            .filter_map(|planned| planned.event.tool())
    }

    /// The processes `roots` and, `with_children`, all that descend from them, other than ours.
    pub fn processes(&self, roots: &[Tid], with_children: bool) -> Vec<Tid> {
        let mut processes = roots.to_vec();
        let mut seen: HashSet<Tid> = roots.iter().copied().collect();
        let mut parents = seen.clone();
        seen.insert(Tid(std::process::id() as i32));

        while with_children && !parents.is_empty() {
            let mut children = self.machine.tasks().children(&parents);
            children.retain(|&child| seen.insert(child));
            parents = children.iter().copied().collect();
            processes.extend(children);
        }
        processes
    }

    /// Whether everything on `cpu` is to be counted while it is online.
    pub fn targets_cpu(&self, cpu: Cpu) -> bool {
        match &self.plan.target {
            Target::System => true,
            Target::Cpus(cpus) => cpus.contains(cpu),
            _ => false,
        }
    }
}

/// The options of a run that concern its sources and its manifest.
#[derive(Clone, Debug)]
pub struct Setup {
    /// What the report's title says is counted.
    pub subject: Subject,
    /// Where the run is made, if its numbers are kept.
    pub provenance: Option<Provenance>,
    /// The run is one of several, whose mean is wanted.
    pub repeated: bool,
    /// How much the consumers need to know of each CPU's place.
    pub detail: TopologyDetail,
    /// The consumers need the names of threads.
    pub thread_names: bool,
    /// Each thread has counters of its own, as rows for threads, processes or names need.
    pub per_thread: bool,
    /// A row sums several tasks, so it is short if any is missed.
    pub sums_tasks: bool,
    /// The threads and children that start later are counted too.
    pub inherit: bool,
    /// So are the descendants of the target's processes that are running already.
    pub children: bool,
    /// A command's page faults are wanted whole, from wait4(2) if need be.
    pub command_usage: bool,
    /// Events may be enabled and disabled by name.
    pub switchable: bool,
    /// The calling thread may move to a CPU to read its counters.
    pub may_move: bool,
}

/// What sources need to know of one run before they open.
#[derive(Clone, Copy)]
pub struct OpenRequest {
    /// The child that waits to exec, if there is one.
    pub command: Option<Tid>,
    /// Whether counting begins with the run: at [`Source::start`], or for a command at its exec.
    pub enabled: bool,
    /// Whether only the total of the whole run is wanted: no intervals, regions or pauses.
    pub is_one_window: bool,
}

impl OpenRequest {
    /// The command, if it is what `target` counts. With other targets it only times the run.
    fn counted_command(&self, target: &Target) -> Option<Tid> {
        match target {
            Target::Command => self.command,
            _ => None,
        }
    }
}

/// The times from which sources derive their deadlines.
pub struct RunStart {
    /// When the run begins.
    pub now: Duration,
    /// When its first interval begins, which `-D` may put off.
    pub origin: Duration,
    /// The length of an interval, if there are intervals.
    pub interval: Option<Duration>,
}

/// A request from `-D` or `--control`.
pub struct EnableRequest<'a> {
    /// Whether to enable or to disable.
    pub enabled: bool,
    /// The name of the events that it is for, or `None` for all.
    pub event: Option<&'a str>,
}

/// Why the sources are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadReason {
    /// For error bars, or for a consumer that wants fresh numbers.
    Slice,
    /// An interval ends.
    Tick,
    /// The last interval that `--interval-count` allows ends.
    LastTick,
    /// The command enters a region.
    RegionBegin,
    /// The command leaves a region.
    RegionEnd,
    /// The run ends.
    End,
}

/// What a source needs to know for a read.
pub struct ReadRequest {
    /// Why it is read.
    pub reason: ReadReason,
    /// The time from the end of the previous read to the beginning of this one.
    pub since_last_read: Duration,
    /// For how long counting has been enabled in this run.
    pub time_enabled: Duration,
}
