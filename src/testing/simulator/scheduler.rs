//! The simulated perf core: it checks groups, puts them on counters, rotates them and counts.
//!
//! Each CPU and each task has a queue for each PMU, like the kernel's `perf_event_pmu_context`.
//! Unlike in the kernel, a task's queue does not compete with that of the CPU that it runs on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::fd::RawFd;
use std::time::Duration;

use super::counters::{self, Claimant};
use super::world::{CYCLES, Moment, Pmu, World};
use crate::attr::{Exclude, PmuType};
use crate::cpus::Cpu;
use crate::stream::Tid;
use crate::sys::{Errno, OpenArgs, PidArg, Start};

const NANOSECONDS_PER_MILLISECOND: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Scheduler {
    /// By descriptor. A number is never used again.
    events: Vec<SimulatedEvent>,
    groups: Vec<SimulatedGroup>,
    queues: BTreeMap<QueueKey, Queue>,
    pub open_counters: usize,
    pub offline: BTreeSet<Cpu>,
    /// How many general counters other programs hold on each CPU.
    pub held: BTreeMap<Cpu, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    context: EventContext,
    /// `None` for software events, which need no counter.
    pmu: Option<usize>,
}

/// What an event is attached to, like the kernel's `perf_event_context`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EventContext {
    Cpu(Cpu),
    Thread(Tid),
}

/// Groups, by index, in the order in which they get counters.
#[derive(Default)]
struct Queue {
    pinned: Vec<usize>,
    flexible: VecDeque<usize>,
    /// A flexible group found no room in the last step.
    needs_rotation: bool,
}

struct SimulatedEvent {
    group: usize,
    rate: EventRate,
    config1: u64,
    /// In millionths of an event.
    count: u128,
    is_open: bool,
}

#[derive(Clone, Copy)]
enum EventRate {
    /// What the world says for this hardware code.
    Hardware(u64),
    /// This many per millisecond.
    Software(u64),
}

struct SimulatedGroup {
    leader_args: OpenArgs,
    queue: QueueKey,
    members: Vec<usize>,
    state: EventState,
    time_enabled: u64,
    time_running: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum EventState {
    Disabled,
    Enabled,
    /// It is pinned and found no counter: `PERF_EVENT_STATE_ERROR`.
    Error,
    /// Its CPU went offline.
    Dead,
}

impl SimulatedGroup {
    fn claimants(&self, pmu: &Pmu, events: &[SimulatedEvent]) -> impl Iterator<Item = Claimant> {
        self.members
            .iter()
            .filter_map(|&member| match events[member].rate {
                EventRate::Hardware(code) => Some(Claimant::new(pmu, code, events[member].config1)),
                EventRate::Software(_) => None,
            })
    }

    fn count(&mut self, events: &mut [SimulatedEvent], length: u64, rate_of: impl Fn(u64) -> u64) {
        self.time_running += length;
        for &member in &self.members {
            let rate = match events[member].rate {
                EventRate::Hardware(code) => rate_of(code),
                EventRate::Software(rate) => rate,
            };
            events[member].count += u128::from(rate) * u128::from(length);
        }
    }
}

impl Scheduler {
    pub fn open(&mut self, world: &World, args: &OpenArgs) -> Result<RawFd, Errno> {
        let (queue, rate) = self.check_event(world, args)?;
        let group = match args.leader {
            Some(leader) => self.join_group(world, self.event(leader).group, args, queue, rate)?,
            None => self.new_group(args, queue),
        };

        let descriptor = self.events.len();
        self.groups[group].members.push(descriptor);
        self.events.push(SimulatedEvent {
            group,
            rate,
            config1: args.attr.config[1],
            count: 0,
            is_open: true,
        });
        self.open_counters += 1;
        Ok(descriptor as RawFd)
    }

    fn check_event(&self, world: &World, args: &OpenArgs) -> Result<(QueueKey, EventRate), Errno> {
        let context = match (args.pid, args.cpu) {
            (PidArg::Thread(thread), _) => EventContext::Thread(thread),
            (_, Some(cpu)) if self.offline.contains(&cpu) => return Err(Errno::NODEV),
            (_, Some(cpu)) => EventContext::Cpu(cpu),
            (_, None) => return Err(Errno::INVAL),
        };

        if args.attr.kind == PmuType::SOFTWARE {
            let rate = match args.attr.config[0] {
                // The two clocks, and `dummy`.
                0 | 1 => NANOSECONDS_PER_MILLISECOND,
                9 => 0,
                // Context switches and migrations happen in the kernel.
                3 | 4 | 11 if args.attr.exclude.kernel => 0,
                2..=11 => 1,
                _ => return Err(Errno::NOENT),
            };
            return Ok((QueueKey { context, pmu: None }, EventRate::Software(rate)));
        }

        let (index, code) = world.decode(&args.attr).ok_or(Errno::NOENT)?;
        let pmu = &world.pmus[index];
        if args.cpu.is_some_and(|cpu| !pmu.exists_on(cpu)) {
            return Err(Errno::NOENT);
        }
        let needs_core =
            matches!(context, EventContext::Thread(_)) || args.attr.exclude != Exclude::default();
        if needs_core && !pmu.is_core() {
            return Err(Errno::INVAL);
        }

        let pmu = Some(index);
        Ok((QueueKey { context, pmu }, EventRate::Hardware(code)))
    }

    fn new_group(&mut self, args: &OpenArgs, queue: QueueKey) -> usize {
        let state = match args.start {
            Start::Now => EventState::Enabled,
            Start::Disabled | Start::OnExec => EventState::Disabled,
        };

        let index = self.groups.len();
        self.groups.push(SimulatedGroup {
            leader_args: *args,
            queue,
            members: Vec::new(),
            state,
            time_enabled: 0,
            time_running: 0,
        });
        self.enqueue(index);
        index
    }

    /// Checks a new sibling. Like x86's `validate_group`, it assumes a PMU with nothing else on it.
    fn join_group(
        &mut self,
        world: &World,
        index: usize,
        sibling: &OpenArgs,
        queue: QueueKey,
        rate: EventRate,
    ) -> Result<usize, Errno> {
        let group = &self.groups[index];
        let leader = &group.leader_args;
        let is_like_leader = queue.context == group.queue.context
            && sibling.cpu == leader.cpu
            && sibling.attr.inherit == leader.attr.inherit;
        if !is_like_leader || sibling.attr.pinned || sibling.attr.exclusive {
            return Err(Errno::INVAL);
        }

        let (Some(pmu_index), EventRate::Hardware(code)) = (queue.pmu, rate) else {
            return Ok(index);
        };
        let pmu = &world.pmus[pmu_index];
        let skips_leader = pmu.overlooks_leader && leader.start == Start::Disabled;
        let mut members: Vec<_> = group
            .claimants(pmu, &self.events)
            .skip(skips_leader.into())
            .collect();
        members.push(Claimant::new(pmu, code, sibling.attr.config[1]));
        let fits = !pmu.checks_groups || counters::validate(pmu, &members);
        if !fits || group.queue.pmu.is_some_and(|own| own != pmu_index) {
            return Err(Errno::INVAL);
        }

        // A software leader moves to the PMU of its first hardware sibling.
        if group.queue != queue {
            self.dequeue(index);
            self.groups[index].queue = queue;
            self.enqueue(index);
        }
        Ok(index)
    }

    fn enqueue(&mut self, group: usize) {
        let queue = self.queues.entry(self.groups[group].queue).or_default();
        if self.groups[group].leader_args.attr.pinned {
            queue.pinned.push(group);
        } else {
            queue.flexible.push_back(group);
        }
    }

    fn dequeue(&mut self, group: usize) {
        let queue = self.queues.entry(self.groups[group].queue).or_default();
        queue.pinned.retain(|&other| other != group);
        queue.flexible.retain(|&other| other != group);
    }

    fn event(&self, counter: RawFd) -> &SimulatedEvent {
        let event = &self.events[counter as usize];
        assert!(event.is_open, "{counter} is used after it was closed");
        event
    }

    pub fn cpu_of(&self, counter: RawFd) -> Option<Cpu> {
        self.groups[self.event(counter).group].leader_args.cpu
    }

    pub fn close(&mut self, counter: RawFd) {
        let group = self.event(counter).group;
        self.events[counter as usize].is_open = false;
        self.open_counters -= 1;

        let members = &mut self.groups[group].members;
        members.retain(|&member| member != counter as usize);
        if members.is_empty() {
            self.dequeue(group);
        }
    }

    pub fn set_enabled(&mut self, leader: RawFd, enabled: bool) {
        let index = self.event(leader).group;
        let group = &mut self.groups[index];
        group.state = match group.state {
            EventState::Dead => EventState::Dead,
            _ if enabled => EventState::Enabled,
            _ => EventState::Disabled,
        };
    }

    /// Reads a counter. Two real reads of a counter of a CPU or of the reader never show the same time, so
    /// `skew` nanoseconds are added to the times of such a one.
    pub fn read(
        &self,
        world: &World,
        counter: RawFd,
        words: &mut [u64],
        skew: u64,
    ) -> Result<usize, Errno> {
        let group = &self.groups[self.event(counter).group];
        let value = |member: usize| {
            (self.events[member].count / u128::from(NANOSECONDS_PER_MILLISECOND)) as u64
        };

        let members = match group.state {
            EventState::Error => return Ok(0),
            _ if !group.leader_args.read_as_group => &[],
            EventState::Dead => &group.members[..1],
            EventState::Enabled | EventState::Disabled => &group.members[..],
        };
        let words = words.get_mut(..3 + members.len()).ok_or(Errno::NOSPC)?;

        let skew = match (group.state, group.queue.context) {
            (EventState::Enabled, EventContext::Cpu(_) | EventContext::Thread(Tid(0))) => skew,
            _ => 0,
        };
        words[0] = match members.len() {
            0 => value(counter as usize),
            count => count as u64,
        };
        words[1] = group.time_enabled + skew;
        words[2] = group.time_running + if self.can_run(world, group) { skew } else { 0 };
        if matches!(group.leader_args.pid, PidArg::Cgroup(_)) {
            [words[1], words[2]] = (world.cgroup_times)([words[1], words[2]]);
        }
        for (word, &member) in words[3..].iter_mut().zip(members) {
            *word = value(member);
        }
        Ok(words.len())
    }

    /// Whether `group` fits beside what other programs have pinned.
    fn can_run(&self, world: &World, group: &SimulatedGroup) -> bool {
        let Some(pmu) = group.queue.pmu.map(|index| &world.pmus[index]) else {
            return true;
        };

        let cpu = group.leader_args.cpu.unwrap_or(Cpu(0));
        let mut running = pinned_by_others(world, &self.held, Some(pmu), cpu);
        pmu.exists_on(cpu)
            && counters::try_add(pmu, &mut running, group.claimants(pmu, &self.events))
    }

    /// Enables the groups of `thread` that have `enable_on_exec`.
    pub fn exec(&mut self, thread: Tid) {
        for group in self.groups_in(EventContext::Thread(thread)) {
            if group.leader_args.start == Start::OnExec {
                group.state = EventState::Enabled;
            }
        }
    }

    /// Ends the groups of `thread`. As in `perf_event_exit_event`, that clears an error state.
    pub fn exit(&mut self, thread: Tid) {
        for group in self.groups_in(EventContext::Thread(thread)) {
            group.state = EventState::Disabled;
        }
    }

    /// Stops and dissolves the groups of `cpu` for good, as `__perf_event_exit_context` does.
    pub fn take_offline(&mut self, cpu: Cpu) {
        self.offline.insert(cpu);
        for group in self.groups_in(EventContext::Cpu(cpu)) {
            group.state = EventState::Dead;
        }
    }

    fn groups_in(&mut self, context: EventContext) -> impl Iterator<Item = &mut SimulatedGroup> {
        let groups = self.groups.iter_mut();
        groups.filter(move |group| group.queue.context == context)
    }

    /// Counts for `length` nanoseconds from `time`, during which nothing changes.
    pub fn run(
        &mut self,
        world: &World,
        time: Duration,
        length: u64,
        cpu_of_thread: impl Fn(Tid) -> Option<Cpu>,
    ) {
        for (key, queue) in &mut self.queues {
            queue.needs_rotation = false;
            let cpu = match key.context {
                EventContext::Cpu(cpu) => Some(cpu),
                EventContext::Thread(thread) => cpu_of_thread(thread),
            };
            let Some(cpu) = cpu else { continue };

            let pmu = key.pmu.map(|index| &world.pmus[index]);
            let mut running = pinned_by_others(world, &self.held, pmu, cpu);

            for &index in queue.pinned.iter().chain(&queue.flexible) {
                let group = &mut self.groups[index];
                if group.state != EventState::Enabled {
                    continue;
                }
                group.time_enabled += length;

                let can_run_here = group.leader_args.cpu.is_none_or(|own| own == cpu)
                    && pmu.is_none_or(|pmu| pmu.exists_on(cpu));
                if queue.needs_rotation || !can_run_here {
                    continue;
                }

                let fits = pmu.is_none_or(|pmu| {
                    counters::try_add(pmu, &mut running, group.claimants(pmu, &self.events))
                });
                if fits {
                    let rate_of = |code| (world.rate)(Moment { code, cpu, time });
                    group.count(&mut self.events, length, rate_of);
                } else if group.leader_args.attr.pinned {
                    group.state = EventState::Error;
                    group.time_enabled -= length;
                } else {
                    queue.needs_rotation = true;
                }
            }
        }
    }

    /// Sends the first flexible group to the back, wherever one had to wait (`perf_rotate_context`).
    pub fn rotate(&mut self) {
        for queue in self.queues.values_mut() {
            if queue.needs_rotation {
                queue.flexible.rotate_left(1);
            }
        }
    }
}

/// The events that are on `pmu` before any of evstat's: other programs' and the NMI watchdog.
fn pinned_by_others(
    world: &World,
    held: &BTreeMap<Cpu, usize>,
    pmu: Option<&Pmu>,
    cpu: Cpu,
) -> Vec<Claimant> {
    let mut pinned = Vec::new();
    if let Some(core) = pmu.filter(|pmu| pmu.is_core()) {
        let count = held.get(&cpu).copied().unwrap_or(0);
        pinned.resize(count.min(core.general), Claimant::ANY_GENERAL);
        if world.watchdog {
            counters::try_add(core, &mut pinned, [Claimant::new(core, CYCLES, 0)]);
        }
    }
    pinned
}
