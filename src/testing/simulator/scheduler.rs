//! The simulated perf core: it checks groups, puts them on counters, rotates them and counts.
//!
//! Each CPU and the task have a queue for each PMU. Unlike the real kernel's, the task's queue does
//! not compete with that of the CPU that it runs on, and any general counter takes any event.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::fd::RawFd;
use std::time::Duration;

use super::world::{CYCLES, Moment, Taken, World};
use crate::attr::{Exclude, PmuType};
use crate::cpus::Cpu;
use crate::stream::Tid;
use crate::sys::{Errno, OpenArgs, PidArg, Start};

const NANOSECONDS_IN_A_MILLISECOND: u64 = 1_000_000;

#[derive(Default)]
pub(super) struct Scheduler {
    /// By descriptor, which is never used again.
    events: Vec<Event>,
    groups: Vec<Group>,
    queues: BTreeMap<Seat, Queue>,
    pub open: usize,
    pub offline: BTreeSet<Cpu>,
    pub held: BTreeMap<Cpu, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Seat {
    owner: Owner,
    /// `None` for software events, which need no counter.
    pmu: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Cpu(Cpu),
    Thread(Tid),
}

#[derive(Default)]
struct Queue {
    pinned: Vec<usize>,
    flexible: VecDeque<usize>,
    is_crowded: bool,
}

struct Event {
    group: usize,
    source: Source,
    /// In millionths.
    count: u128,
    is_open: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Hardware(u64),
    /// With its rate.
    Software(u64),
}

struct Group {
    opening: OpenArgs,
    seat: Seat,
    members: Vec<usize>,
    state: State,
    enabled: u64,
    running: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Off,
    On,
    /// Pinned, and it found no counter.
    Evicted,
    /// Its CPU went offline.
    Dead,
}

impl Group {
    fn codes<'a>(&'a self, events: &'a [Event]) -> impl Iterator<Item = u64> + 'a {
        self.members
            .iter()
            .filter_map(|&member| match events[member].source {
                Source::Hardware(code) => Some(code),
                Source::Software(_) => None,
            })
    }
}

impl Scheduler {
    pub fn open(&mut self, world: &World, opening: &OpenArgs) -> Result<RawFd, Errno> {
        let (seat, source) = self.check_event(world, opening)?;
        let group = match opening.leader {
            Some(leader) => self.join(world, self.event(leader).group, opening, seat, source)?,
            None => {
                let state = if opening.start == Start::Now {
                    State::On
                } else {
                    State::Off
                };
                let members = Vec::new();
                self.groups.push(Group {
                    opening: *opening,
                    seat,
                    members,
                    state,
                    enabled: 0,
                    running: 0,
                });
                self.enqueue(self.groups.len() - 1);
                self.groups.len() - 1
            }
        };
        self.groups[group].members.push(self.events.len());
        self.events.push(Event {
            group,
            source,
            count: 0,
            is_open: true,
        });
        self.open += 1;
        Ok(self.events.len() as i32 - 1)
    }

    fn check_event(&self, world: &World, opening: &OpenArgs) -> Result<(Seat, Source), Errno> {
        let owner = match (opening.pid, opening.cpu) {
            (PidArg::Thread(thread), _) => Owner::Thread(thread),
            (_, Some(cpu)) if self.offline.contains(&cpu) => return Err(Errno::NODEV),
            (_, Some(cpu)) => Owner::Cpu(cpu),
            (_, None) => return Err(Errno::INVAL),
        };
        if opening.attr.kind == PmuType::SOFTWARE {
            let rate = match opening.attr.config[0] {
                0 | 1 => NANOSECONDS_IN_A_MILLISECOND,
                9 => 0,
                2..=11 => 1,
                _ => return Err(Errno::NOENT),
            };
            return Ok((Seat { owner, pmu: None }, Source::Software(rate)));
        }
        let (index, code) = world.decode(&opening.attr).ok_or(Errno::NOENT)?;
        let pmu = &world.pmus[index];
        let is_narrowed =
            matches!(owner, Owner::Thread(_)) || opening.attr.exclude != Exclude::default();
        match opening.cpu {
            Some(cpu) if !pmu.exists_on(cpu) => Err(Errno::NOENT),
            _ if pmu.cpus.is_none() && is_narrowed => Err(Errno::INVAL),
            _ => Ok((
                Seat {
                    owner,
                    pmu: Some(index),
                },
                Source::Hardware(code),
            )),
        }
    }

    /// A group is checked against an empty PMU, whatever else is on it.
    fn join(
        &mut self,
        world: &World,
        index: usize,
        sibling: &OpenArgs,
        seat: Seat,
        source: Source,
    ) -> Result<usize, Errno> {
        let group = &self.groups[index];
        let is_alike = (seat.owner, sibling.cpu, sibling.attr.inherit)
            == (
                group.seat.owner,
                group.opening.cpu,
                group.opening.attr.inherit,
            );
        if !is_alike || sibling.attr.pinned || sibling.attr.exclusive {
            return Err(Errno::INVAL);
        }
        if let (Some(pmu), Source::Hardware(code)) = (seat.pmu, source) {
            let is_overlooked =
                world.pmus[pmu].overlooks_leader && group.opening.start == Start::Disabled;
            let codes = group
                .codes(&self.events)
                .chain([code])
                .skip(is_overlooked.into());
            let room = Taken::default().with(&world.pmus[pmu], codes);
            if room.is_none() || group.seat.pmu.is_some_and(|own| own != pmu) {
                return Err(Errno::INVAL);
            }
            if group.seat != seat {
                self.dequeue(index);
                self.groups[index].seat = seat;
                self.enqueue(index);
            }
        }
        Ok(index)
    }

    fn enqueue(&mut self, group: usize) {
        let queue = self.queues.entry(self.groups[group].seat).or_default();
        match self.groups[group].opening.attr.pinned {
            true => queue.pinned.push(group),
            false => queue.flexible.push_back(group),
        }
    }

    fn dequeue(&mut self, group: usize) {
        let queue = self.queues.entry(self.groups[group].seat).or_default();
        queue.pinned.retain(|&other| other != group);
        queue.flexible.retain(|&other| other != group);
    }

    fn event(&self, counter: RawFd) -> &Event {
        let event = &self.events[counter as usize];
        assert!(event.is_open, "{counter:?} is used after it was closed");
        event
    }

    pub fn cpu_of(&self, counter: RawFd) -> Option<Cpu> {
        self.groups[self.event(counter).group].opening.cpu
    }

    pub fn close(&mut self, counter: RawFd) {
        let group = self.event(counter).group;
        self.groups[group]
            .members
            .retain(|&member| member != counter as usize);
        if self.groups[group].members.is_empty() {
            self.dequeue(group);
        }
        self.events[counter as usize].is_open = false;
        self.open -= 1;
    }

    pub fn switch(&mut self, leader: RawFd, on: bool) {
        let group = self.event(leader).group;
        if self.groups[group].state != State::Dead {
            self.groups[group].state = if on { State::On } else { State::Off };
        }
    }

    /// No two reads of a running counter show the same time, so `late` nanoseconds are added to it.
    pub fn read(&self, counter: RawFd, words: &mut [u64], late: u64) -> Result<usize, Errno> {
        let group = &self.groups[self.event(counter).group];
        let value = |member: usize| {
            (self.events[member].count / u128::from(NANOSECONDS_IN_A_MILLISECOND)) as u64
        };
        let members = match group.state {
            State::Evicted => return Ok(0),
            _ if !group.opening.read_as_group => &[],
            State::Dead => &group.members[..1],
            State::On | State::Off => &group.members[..],
        };
        let words = words.get_mut(..3 + members.len()).ok_or(Errno::NOSPC)?;
        let first = if members.is_empty() {
            value(counter as usize)
        } else {
            members.len() as u64
        };
        let late = if matches!((&group.state, group.seat.owner), (State::On, Owner::Cpu(_))) {
            late
        } else {
            0
        };
        words[..3].copy_from_slice(&[first, group.enabled + late, group.running + late]);
        words[3..]
            .iter_mut()
            .zip(members)
            .for_each(|(word, &member)| *word = value(member));
        Ok(words.len())
    }

    pub fn exec(&mut self, thread: Tid) {
        let waiting = |group: &&mut Group| {
            group.opening.start == Start::OnExec && group.seat.owner == Owner::Thread(thread)
        };
        self.groups
            .iter_mut()
            .filter(waiting)
            .for_each(|group| group.state = State::On);
    }

    /// Its groups come apart and stay off, also when it is back.
    pub fn take_offline(&mut self, cpu: Cpu) {
        self.offline.insert(cpu);
        let on_it = self
            .groups
            .iter_mut()
            .filter(|group| group.seat.owner == Owner::Cpu(cpu));
        on_it.for_each(|group| group.state = State::Dead);
    }

    /// Counts from `time` on for `length`, in which nothing changes. `place` says where a thread runs.
    pub fn run(
        &mut self,
        world: &World,
        time: Duration,
        length: u64,
        place: impl Fn(Tid) -> Option<Cpu>,
    ) {
        for (seat, queue) in &mut self.queues {
            let cpu = match seat.owner {
                Owner::Cpu(cpu) => Some(cpu),
                Owner::Thread(thread) => place(thread),
            };
            queue.is_crowded = false;
            let Some(cpu) = cpu else { continue };
            let pmu = seat.pmu.map(|index| &world.pmus[index]);
            let mut taken = Taken::default();
            if let Some(core) = pmu.filter(|pmu| pmu.cpus.is_some()) {
                taken.general = self.held.get(&cpu).copied().unwrap_or(0);
                taken = taken
                    .with(core, world.watchdog.then_some(CYCLES))
                    .unwrap_or(taken);
            }
            for &index in queue.pinned.iter().chain(&queue.flexible) {
                let group = &mut self.groups[index];
                if group.state != State::On {
                    continue;
                }
                group.enabled += length;
                let is_here = group.opening.cpu.is_none_or(|own| own == cpu);
                if queue.is_crowded || !is_here || pmu.is_some_and(|pmu| !pmu.exists_on(cpu)) {
                    continue;
                }
                match pmu.map_or(Some(taken), |pmu| {
                    taken.with(pmu, group.codes(&self.events))
                }) {
                    Some(more) => {
                        taken = more;
                        count(group, &mut self.events, length, |code| {
                            (world.rate)(Moment { code, cpu, time })
                        });
                    }
                    None if group.opening.attr.pinned => {
                        (group.state, group.enabled) = (State::Evicted, group.enabled - length)
                    }
                    None => queue.is_crowded = true,
                }
            }
        }
    }

    /// Wherever a group had to wait, the first in line goes to the back.
    pub fn rotate(&mut self) {
        self.queues
            .values_mut()
            .filter(|queue| queue.is_crowded)
            .for_each(|queue| queue.flexible.rotate_left(1));
    }
}

fn count(group: &mut Group, events: &mut [Event], length: u64, rate_of: impl Fn(u64) -> u64) {
    group.running += length;
    for &member in &group.members {
        let rate = match events[member].source {
            Source::Hardware(code) => rate_of(code),
            Source::Software(rate) => rate,
        };
        events[member].count += u128::from(rate) * u128::from(length);
    }
}
