//! perf's tool events `duration_time`, `user_time` and `system_time`, from the clock and procfs,
//! and its constants.

mod constants;
mod process_tree;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use process_tree::{ProcessTree, TimeUsed};

use super::state::RunState;
use super::ticker::Ticker;
use super::{EnableRequest, ReadReason, ReadRequest, RunContext, RunStart, Setup, Source, notes};
use crate::cpus::Cpu;
use crate::diag::Result;
use crate::machine::{CpuTimes, Tasks};
use crate::plan::Target;
use crate::resolve::Tool;
use crate::stream::{EventId, GapCause, Note, NoteCode, Slot, SlotId, Tid};
use crate::sys::own_thread_times;

/// How often the times of tasks are read at first. They vanish when a task is reaped.
const TASK_POLLING_PERIOD: Duration = Duration::from_millis(50);
/// By how much procfs and wait4(2) may differ: a few of the kernel's clock ticks.
const ROUNDING: Duration = Duration::from_millis(30);

/// The source of the three time events and of the constants.
pub(super) struct ToolSource<'a> {
    context: RunContext<'a>,
    duration_slots: Vec<SlotId>,
    constants: Vec<(EventId, Option<u64>)>,
    constant_slots: Vec<(SlotId, u64)>,
    /// The `user_time` and `system_time` events.
    cpu_time_events: Vec<(EventId, Tool)>,
    /// Empty if there are no such events.
    accounts: BTreeMap<TimeOwner, TimeAccount>,
    tree: ProcessTree,
    polling: Option<Ticker>,
    /// The accounts were updated for the coming read already.
    is_up_to_date: bool,
}

/// Whose CPU time an account holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TimeOwner {
    /// A process with the children that it starts.
    Process(Tid),
    Thread(Tid),
    /// The thread that reads, as in the library.
    Caller(Tid),
    Cpu(Cpu),
}

struct TimeAccount {
    /// One for each of the `cpu_time_events`.
    slots: Vec<SlotId>,
    /// A thread's or a CPU's times at the last update, if it was there.
    last: Option<CpuTimes>,
    /// What was used while counting was enabled.
    total: CpuTimes,
}

impl TimeOwner {
    fn of_thread(thread: Tid) -> Self {
        if thread.0 == rustix::thread::gettid().as_raw_pid() {
            Self::Caller(thread)
        } else {
            Self::Thread(thread)
        }
    }

    fn slot(self, event: EventId) -> Slot {
        let (cpu, thread) = match self {
            Self::Cpu(cpu) => (Some(cpu), None),
            Self::Process(task) | Self::Thread(task) | Self::Caller(task) => (None, Some(task)),
        };
        Slot {
            event,
            cpu,
            thread,
            cgroup: None,
            supported: true,
        }
    }

    /// Why some of its time can be missing.
    fn gap(self) -> (GapCause, Note) {
        if let Self::Cpu(cpu) = self {
            return (GapCause::CpuOffline, notes::cpu_went_offline(cpu));
        }

        let text = "user_time and system_time lack the last moments of tasks that were gone before \
                    they could be read\ntask-clock has no such gap";
        let note = Note::new(NoteCode::TaskTimesMissed, text);
        (GapCause::TasksMissed, note)
    }
}

impl TimeAccount {
    fn advance(&mut self, now: Option<CpuTimes>) -> TimeUsed {
        let last = std::mem::replace(&mut self.last, now);
        TimeUsed {
            times: now
                .zip(last)
                .map_or(CpuTimes::ZERO, |(now, last)| now.since(last)),
            has_gap: now.is_some() != last.is_some(),
        }
    }

    fn add_gap(&self, state: &mut RunState, cause: GapCause) {
        for &slot in &self.slots {
            state.add_gap(slot, cause);
        }
    }
}

impl<'a> ToolSource<'a> {
    pub fn open(context: RunContext<'a>, setup: &Setup, state: &mut RunState) -> Result<Self> {
        let mut source = Self {
            context,
            duration_slots: Vec::new(),
            constants: constants::read(context)?,
            constant_slots: Vec::new(),
            cpu_time_events: Vec::new(),
            accounts: BTreeMap::new(),
            tree: ProcessTree::default(),
            polling: None,
            is_up_to_date: false,
        };
        // The times of single threads are `TaskTimes`' to read.
        if !setup.per_thread {
            for tool in [Tool::User, Tool::System] {
                let events = context.events_of(tool).map(|event| (event, tool));
                source.cpu_time_events.extend(events);
            }
        }
        if source.cpu_time_events.is_empty()
            && source.constants.is_empty()
            && context.events_of(Tool::Duration).next().is_none()
        {
            return Ok(source);
        }

        let is_on_cpus = matches!(context.plan.target, Target::System | Target::Cpus(_));
        if !is_on_cpus && !source.cpu_time_events.is_empty() {
            source.tasks().require_our_namespace()?;
        }

        match &context.plan.target {
            // Its process id comes with `on_spawn`.
            Target::Command => {}
            Target::Processes(roots) => {
                source.add_processes(state, &context.processes(roots, setup.children));
            }
            Target::AllThreads => source.add_processes(state, &source.tasks().processes()),
            Target::Threads(threads) => {
                source.add_owners(state, threads.iter().copied().map(TimeOwner::of_thread));
            }
            target @ (Target::System | Target::Cpus(_)) => {
                let cpus = target.cpus(context.machine)?.unwrap_or_default();
                source.add_owners(state, cpus.iter().map(TimeOwner::Cpu));
            }
        }
        Ok(source)
    }

    fn tasks(&self) -> Tasks<'a> {
        self.context.machine.tasks()
    }

    fn add_processes(&mut self, state: &mut RunState, processes: &[Tid]) {
        self.add_owners(state, processes.iter().copied().map(TimeOwner::Process));
        if !self.accounts.is_empty() {
            self.tree = ProcessTree::of_processes(self.tasks(), processes);
        }
    }

    fn add_owners(&mut self, state: &mut RunState, owners: impl IntoIterator<Item = TimeOwner>) {
        let mut owners = owners.into_iter().peekable();

        // There is one wall clock and one of each constant, and perf prints them with the first CPU or thread.
        if let Some(first) = owners.peek() {
            for event in self.context.events_of(Tool::Duration) {
                self.duration_slots.push(state.add_slot(first.slot(event)));
            }
            for &(event, value) in &self.constants {
                let slot = state.add_slot(Slot {
                    supported: value.is_some(),
                    ..first.slot(event)
                });
                self.constant_slots.extend(value.map(|value| (slot, value)));
            }
        }

        if !self.cpu_time_events.is_empty() {
            for owner in owners {
                self.add_account(state, owner);
            }
        }
    }

    fn add_account(&mut self, state: &mut RunState, owner: TimeOwner) -> &mut TimeAccount {
        let events = self.cpu_time_events.iter();
        let account = TimeAccount {
            slots: events
                .map(|&(event, _)| state.add_slot(owner.slot(event)))
                .collect(),
            last: None,
            total: CpuTimes::ZERO,
        };
        self.accounts.entry(owner).or_insert(account)
    }

    /// Gives an account to each CPU that has come online for the first time.
    fn add_new_cpus(&mut self, state: &mut RunState, by_cpu: &BTreeMap<Cpu, CpuTimes>) {
        for (&cpu, &times) in by_cpu {
            if !self.context.targets_cpu(cpu) || self.accounts.contains_key(&TimeOwner::Cpu(cpu)) {
                continue;
            }

            let account = self.add_account(state, TimeOwner::Cpu(cpu));
            account.last = Some(times);
            if state.is_enabled {
                account.add_gap(state, GapCause::OpenedLate);
            }
            state.note(notes::cpus_came_online());
        }
    }

    /// Takes in the time since the last update, and adds it to the totals if `is_counted`.
    fn update(&mut self, state: &mut RunState, is_counted: bool) {
        if self.accounts.is_empty() {
            return;
        }

        let tasks = self.tasks();
        let target = &self.context.plan.target;
        let (by_process, by_cpu) = match target {
            Target::System | Target::Cpus(_) => (HashMap::new(), tasks.cpu_times()),
            Target::Threads(_) => (HashMap::new(), BTreeMap::new()),
            _ => (
                self.tree.update(tasks, state.exit.as_ref()),
                BTreeMap::new(),
            ),
        };
        self.add_new_cpus(state, &by_cpu);

        for (&owner, account) in &mut self.accounts {
            let used = match owner {
                TimeOwner::Process(pid) => by_process.get(&pid).copied().unwrap_or_default(),
                TimeOwner::Thread(thread) => account.advance(tasks.thread_times(thread)),
                TimeOwner::Caller(_) => {
                    let (user, system) = own_thread_times();
                    account.advance(Some(CpuTimes { user, system }))
                }
                TimeOwner::Cpu(cpu) => match by_cpu.get(&cpu) {
                    Some(&now) => account.advance(Some(now)),
                    // An offline CPU is not listed, and keeps its times for when it is back.
                    None => TimeUsed {
                        times: CpuTimes::ZERO,
                        has_gap: true,
                    },
                },
            };
            if !is_counted {
                continue;
            }

            account.total = account.total.plus(used.times);
            if used.has_gap {
                let (cause, note) = owner.gap();
                account.add_gap(state, cause);
                state.note(note);
            }
        }
    }

    /// Whether a row holds more than the report's footer, which is from wait4(2).
    fn exceeds(&self, footer: CpuTimes) -> bool {
        self.accounts.values().any(|account| {
            let mut tools = self.cpu_time_events.iter();
            tools.any(|&(_, tool)| select(account.total, tool) > select(footer, tool) + ROUNDING)
        })
    }
}

fn select(times: CpuTimes, tool: Tool) -> Duration {
    if tool == Tool::User {
        times.user
    } else {
        times.system
    }
}

impl Source for ToolSource<'_> {
    fn on_spawn(&mut self, state: &mut RunState, pid: Tid) {
        if self.context.plan.target == Target::Command {
            self.add_owners(state, [TimeOwner::Process(pid)]);
            if !self.accounts.is_empty() {
                self.tree = ProcessTree::of_new_process(self.tasks(), pid);
            }
        }
        self.tree.set_command(pid);
    }

    fn start(&mut self, state: &mut RunState) {
        // A command is counted from its fork, like the times in the footer.
        let target = &self.context.plan.target;
        self.update(state, state.is_enabled && *target == Target::Command);
    }

    fn set_timers(&mut self, start: &RunStart) {
        let follows_tasks = matches!(
            self.context.plan.target,
            Target::Command | Target::Processes(_) | Target::Threads(_)
        );
        let has_short_intervals = start
            .interval
            .is_some_and(|interval| interval <= 2 * TASK_POLLING_PERIOD);
        if follows_tasks && !has_short_intervals && !self.accounts.is_empty() {
            self.polling = Some(Ticker::new(start.now, TASK_POLLING_PERIOD));
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.polling.as_ref().map(Ticker::deadline)
    }

    fn on_time(&mut self, state: &mut RunState, now: Duration) {
        if let Some(polling) = &mut self.polling
            && polling.take_due(now)
        {
            polling.back_off();
            self.update(state, state.is_enabled);
        }
    }

    fn set_enabled(&mut self, state: &mut RunState, _: &EnableRequest) -> bool {
        self.update(state, state.is_enabled);
        false
    }

    /// Reading a large process tree is slow, and must not fall into the region that begins.
    fn prepare_read(&mut self, state: &mut RunState, reason: ReadReason, _: Duration) {
        if reason == ReadReason::RegionBegin {
            self.update(state, state.is_enabled);
            self.is_up_to_date = true;
        }
    }

    fn read(&mut self, state: &mut RunState, request: &ReadRequest) {
        if !std::mem::take(&mut self.is_up_to_date) {
            self.update(state, state.is_enabled);
        }

        for &slot in &self.duration_slots {
            state.set_value(slot, request.time_enabled.as_nanos() as u64, request);
        }
        for &(slot, value) in &self.constant_slots {
            state.set_value(slot, value, request);
        }
        for account in self.accounts.values() {
            for (&slot, &(_, tool)) in account.slots.iter().zip(&self.cpu_time_events) {
                let nanoseconds = select(account.total, tool).as_nanos() as u64;
                state.set_value(slot, nanoseconds, request);
            }
        }
    }

    fn finish(&mut self, state: &mut RunState) {
        let Some(exit) = state.exit else { return };
        let footer = CpuTimes {
            user: exit.user,
            system: exit.system,
        };

        if self.context.plan.target == Target::Command && self.exceeds(footer) {
            state.note(Note::new(
                NoteCode::UnreapedChildren,
                "user_time and system_time include children that nobody waited for; \
                 the seconds of user and sys do not",
            ));
        }
    }
}
