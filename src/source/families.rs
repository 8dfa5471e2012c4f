//! The CPU time of processes together with the children that they start, from procfs.
//!
//! The kernel books a child's time to its parent only when that reaps it. To book it when it is
//! spent, living descendants are read too, and what they were last seen with is taken off again when
//! it turns up in an ancestor. Time that turns up nowhere, or cannot be told apart, is a gap.

use std::collections::{HashMap, HashSet};

use crate::machine::{CpuTimes, Machine, ProcessTimes};
use crate::stream::{Exit, Tid};

/// What a family has used since the last look.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Growth {
    pub times: CpuTimes,
    /// It may have used more.
    pub has_gap: bool,
}

struct Member {
    id: Tid,
    /// The head of its family. `None` for a child from before the attach, which no counter follows.
    head: Option<Tid>,
    seen: ProcessTimes,
    /// It was asleep at the last look, and had used nothing since the one before.
    is_idle: bool,
    /// Booked already, for children that it reaped just after it was last read.
    owed: CpuTimes,
}

impl Member {
    fn new(id: Tid, head: Option<Tid>, seen: ProcessTimes) -> Self {
        Self {
            id,
            head,
            seen,
            is_idle: seen.is_asleep,
            owed: CpuTimes::default(),
        }
    }

    fn advance(
        &mut self,
        machine: &Machine,
        now: ProcessTimes,
        estate: &Estate,
        growth: &mut Growth,
    ) {
        let nothing = CpuTimes::default();
        let (booked, reaped) = (
            estate.times.plus(self.owed),
            now.reaped.since(self.seen.reaped),
        );
        let (own, unseen, missing) = (
            now.own.since(self.seen.own),
            reaped.since(booked),
            booked.since(reaped),
        );
        // Either it reaped them between its reading and theirs, or it did not wait for them.
        let has_them =
            |later: ProcessTimes| booked.since(later.reaped.since(self.seen.reaped)) == nothing;
        let is_late = missing != nothing && machine.process_times(self.id).is_some_and(has_them);
        growth.times = growth.times.plus(own).plus(unseen);
        growth.has_gap |= estate.is_mixed && unseen != nothing
            || estate.is_open && missing != nothing && !is_late;
        self.owed = if is_late { missing } else { nothing };
        (self.seen, self.is_idle) = (now, now.is_asleep && own == nothing && reaped == nothing);
    }

    /// Whether it may have used more than was seen. A head is what the user asked about, so it
    /// gets no benefit of the doubt.
    fn is_open(&self) -> bool {
        !self.seen.has_ended && (!self.is_idle || self.head == Some(self.id))
    }
}

/// What the members that a process has reaped were last seen with.
#[derive(Default)]
struct Estate {
    times: CpuTimes,
    /// Some may have used more since.
    is_open: bool,
    /// Some of those were not of its family.
    is_mixed: bool,
}

#[derive(Default)]
pub(super) struct Families {
    /// Parents before their children. Read in that order, no time is seen in both.
    members: Vec<Member>,
    /// Our own child, which only we can reap.
    command: Option<Tid>,
    /// The processes whose parent has been looked up.
    listed: HashSet<Tid>,
    /// The newest task at the last two looks: one gets its id a moment before it is listed.
    newest: [Option<Tid>; 2],
}

impl Families {
    /// It is parked, and has no children yet.
    pub fn of_command(machine: &Machine, command: Tid) -> Self {
        Self {
            members: vec![Member::new(command, Some(command), ProcessTimes::default())],
            command: Some(command),
            listed: machine.processes().into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn of_processes(machine: &Machine, heads: &[Tid], command: Option<Tid>) -> Self {
        let heads = HashSet::from_iter(heads.iter().copied());
        let listed: HashSet<Tid> = machine.processes().into_iter().collect();
        let member = |&id: &Tid| {
            let (seen, head) = (machine.process_times(id)?, heads.get(&id).copied());
            (head.is_some() || heads.contains(&seen.parent)).then(|| Member::new(id, head, seen))
        };
        let mut members = Vec::from_iter(listed.union(&heads).filter_map(member));
        members.sort_by_key(|member| (member.seen.started, member.id));
        Self {
            members,
            command,
            listed,
            ..Self::default()
        }
    }

    /// By head. `exit` is the command's, once it is reaped.
    pub fn look(&mut self, machine: &Machine, exit: Option<&Exit>) -> HashMap<Tid, Growth> {
        self.adopt_newborn(machine);
        let now = Vec::from_iter(
            self.members
                .iter()
                .map(|member| self.read(machine, member, exit)),
        );
        self.settle(machine, &now)
    }

    fn read(
        &self,
        machine: &Machine,
        &Member { id, seen, .. }: &Member,
        exit: Option<&Exit>,
    ) -> Option<ProcessTimes> {
        match exit {
            // We have just reaped the command, whose time stays in its own family.
            Some(_) if id.0 == std::process::id() as i32 => {
                machine.process_times(id).map(|now| ProcessTimes {
                    reaped: seen.reaped,
                    ..now
                })
            }
            _ if self.command != Some(id) => machine
                .process_times(id)
                .filter(|now| now.started == seen.started),
            Some(&Exit { user, system, .. }) => Some(ProcessTimes {
                reaped: CpuTimes { user, system }.since(seen.own),
                ..seen
            }),
            None => machine.process_times(id).or(Some(seen)),
        }
    }

    fn adopt_newborn(&mut self, machine: &Machine) {
        if self.members.is_empty() {
            return;
        }
        let newest = machine.newest_task();
        if newest.is_some() && self.newest == [newest; 2] {
            return;
        }
        self.newest = [self.newest[1], newest];
        let before = std::mem::replace(&mut self.listed, machine.processes().into_iter().collect());
        let read = |&id: &Tid| Some((id, machine.process_times(id)?));
        let mut newborn = Vec::from_iter(self.listed.difference(&before).filter_map(read));
        newborn.sort_by_key(|&(id, times)| (times.started, id));
        let mut heads: HashMap<_, _> = self
            .members
            .iter()
            .map(|member| (member.id, member.head))
            .collect();
        for (
            id,
            ProcessTimes {
                parent, started, ..
            },
        ) in newborn
        {
            if let Some(&head @ Some(_)) = heads.get(&parent) {
                heads.insert(id, head);
                self.members.push(Member::new(
                    id,
                    head,
                    ProcessTimes {
                        parent,
                        started,
                        ..Default::default()
                    },
                ));
            }
        }
    }

    /// `now` is by member, and `None` for those that are gone.
    fn settle(&mut self, machine: &Machine, now: &[Option<ProcessTimes>]) -> HashMap<Tid, Growth> {
        let mut growths: HashMap<Option<Tid>, Growth> = HashMap::new();
        let mut estates: HashMap<usize, Estate> = HashMap::new();
        let places: HashMap<Tid, usize> = self
            .members
            .iter()
            .map(|member| member.id)
            .zip(0..)
            .collect();
        for (index, gone) in self
            .members
            .iter()
            .enumerate()
            .filter(|&(at, _)| now[at].is_none())
        {
            let parent = |&at: &usize| {
                places
                    .get(&self.members[at].seen.parent)
                    .copied()
                    .filter(|&up| up < at)
            };
            let heir = std::iter::successors(Some(index), parent).find(|&at| now[at].is_some());
            let leaves_a_doubt =
                gone.is_open() && heir.is_none_or(|heir| self.members[heir].head != gone.head);
            growths.entry(gone.head).or_default().has_gap |= leaves_a_doubt;
            if let Some(estate) = heir.map(|heir| estates.entry(heir).or_default()) {
                estate.times = estate
                    .times
                    .plus(gone.seen.own)
                    .plus(gone.seen.reaped)
                    .plus(gone.owed);
                estate.is_open |= gone.is_open();
                estate.is_mixed |= leaves_a_doubt;
            }
        }
        for (index, (member, now)) in self.members.iter_mut().zip(now).enumerate() {
            if let Some(now) = *now {
                let estate = estates.remove(&index).unwrap_or_default();
                member.advance(
                    machine,
                    now,
                    &estate,
                    growths.entry(member.head).or_default(),
                );
            }
        }
        let mut is_there = now.iter().map(Option::is_some);
        self.members.retain(|_| is_there.next() == Some(true));
        growths
            .into_iter()
            .filter_map(|(head, growth)| Some((head?, growth)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Roots;

    /// A process: its id, its parent's, and the seconds of user time that are its own and that it reaped.
    type Process = (i32, i32, u64, u64);

    /// The seconds that process 10's family gains in each later state of the machine, and whether with a gap.
    fn gains(states: &[&[Process]]) -> Vec<(u64, bool)> {
        let machine_of = |processes: &[Process]| {
            let (root, second) = (
                tempfile::tempdir().unwrap(),
                rustix::param::clock_ticks_per_second(),
            );
            for (id, parent, own, reaped) in processes {
                let (folder, own, reaped) = (
                    root.path().join(id.to_string()),
                    own * second,
                    reaped * second,
                );
                let state = if own == 0 { 'S' } else { 'R' };
                let stat = format!(
                    "{id} (a) {state} {parent} 0 0 0 0 0 0 0 0 0 {own} 0 {reaped} 0 0 0 1 0 {id}"
                );
                std::fs::create_dir(&folder)
                    .and_then(|()| std::fs::write(folder.join("stat"), stat))
                    .unwrap();
            }
            (
                Machine::new(Roots {
                    procfs: root.path().into(),
                    ..Roots::default()
                }),
                root,
            )
        };
        let mut families = Families::of_processes(&machine_of(states[0]).0, &[Tid(10)], None);
        let gain = |state: &&[Process]| {
            let growth = families
                .look(&machine_of(state).0, None)
                .remove(&Tid(10))
                .unwrap_or_default();
            (growth.times.user.as_secs(), growth.has_gap)
        };
        states[1..].iter().map(gain).collect()
    }

    const HEAD: Process = (10, 1, 50, 0);

    #[test]
    fn a_descendants_time_is_booked_once_and_when_it_is_spent() {
        let working = [HEAD, (11, 10, 1, 0), (12, 11, 2, 0), (13, 1, 9, 0)];
        assert_eq!(
            gains(&[&[HEAD], &working, &[(10, 1, 51, 7)]]),
            [(3, false), (5, false)]
        );
    }

    #[test]
    fn an_orphan_is_followed_until_another_reaps_it() {
        let states: [&[_]; 4] = [
            &[HEAD],
            &[HEAD, (11, 10, 0, 0), (12, 11, 2, 0)],
            &[HEAD, (12, 1, 5, 0)],
            &[HEAD],
        ];
        assert_eq!(gains(&states), [(2, false), (3, false), (0, true)]);
    }

    #[test]
    fn a_child_that_nobody_waits_for_leaves_a_gap_and_swallows_no_later_time() {
        let states: [&[_]; 4] = [&[HEAD], &[HEAD, (11, 10, 4, 0)], &[HEAD], &[(10, 1, 51, 0)]];
        assert_eq!(gains(&states), [(4, false), (0, true), (1, false)]);
    }

    #[test]
    fn a_child_from_before_the_attach_is_left_out() {
        let (before, later) = ([HEAD, (11, 10, 30, 0)], [HEAD, (11, 10, 32, 0)]);
        assert_eq!(
            gains(&[&before, &later, &[(10, 1, 51, 32)]]),
            [(0, false), (1, false)]
        );
        assert_eq!(gains(&[&before, &[(10, 1, 51, 33)]]), [(4, true)]);
    }

    #[test]
    fn a_sleeper_costs_no_time_and_leaves_no_gap() {
        let older = [HEAD, (11, 10, 0, 0)];
        assert_eq!(gains(&[&older, &[(10, 1, 50, 5)]]), [(5, false)]);
        assert_eq!(
            gains(&[&[HEAD], &older, &[HEAD, (11, 1, 0, 0)], &[HEAD]]),
            [(0, false); 3]
        );
    }
}
