//! The CPU time of processes together with the children that they start, from procfs.
//!
//! The kernel adds a child's time to its parent's `cutime` and `cstime` only when the parent reaps it
//! (`wait_task_zombie`). To report time in the interval in which it is spent, living descendants are
//! read too. When one is reaped, what was already reported for it is subtracted from the increase of
//! its reaper. Time that appears nowhere, or that cannot be attributed, is a gap.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::machine::{CpuTimes, ProcessTimes, Tasks};
use crate::source::newest_task::NewestTask;
use crate::stream::{Exit, Tid};

/// CPU time that was used since the last update.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct TimeUsed {
    pub times: CpuTimes,
    /// Whether more may have been used.
    pub has_gap: bool,
}

/// A process whose times are read at each update.
struct TrackedProcess {
    pid: Tid,
    /// The counted process that it descends from, or is. `None` for a child that was started before
    /// the attach: it is not counted, but its time must be told apart when it is reaped.
    root: Option<Tid>,
    /// Its times at the last update.
    last: ProcessTimes,
    /// It was asleep at the last update, and had used no time since the one before.
    is_idle: bool,
    /// Time that is already reported for children which it reaped just after it was last read.
    reported_early: CpuTimes,
}

/// What is known of the tracked processes that one process has reaped since the last update.
#[derive(Default)]
struct ReapedTime {
    /// Their times when they were last read, which are already reported.
    reported: CpuTimes,
    /// Some may have used more time after they were last read.
    may_be_short: bool,
    /// Some of those had another root than their reaper.
    has_foreign_time: bool,
}

impl TrackedProcess {
    fn new(pid: Tid, root: Option<Tid>, last: ProcessTimes) -> Self {
        Self {
            pid,
            root,
            last,
            is_idle: last.is_asleep,
            reported_early: CpuTimes::ZERO,
        }
    }

    /// Whether it may have used time since it was last read. A root is always assumed to have
    /// run, even if it was idle.
    fn may_have_run(&self) -> bool {
        !self.last.has_ended && (!self.is_idle || self.root == Some(self.pid))
    }

    /// Moves on to the times `now`, and adds what it used and reaped meanwhile to `used`.
    fn advance(
        &mut self,
        tasks: Tasks,
        now: ProcessTimes,
        children: &ReapedTime,
        used: &mut TimeUsed,
    ) {
        let own = now.own.since(self.last.own);
        let reaped = now.reaped.since(self.last.reaped);
        let reported = children.reported.plus(self.reported_early);
        let unreported = reaped.since(reported);
        used.times = used.times.plus(own).plus(unreported);
        used.has_gap |= children.has_foreign_time && unreported != CpuTimes::ZERO;

        // If its `cutime` lacks time that the children had, then either it reaped them after we read
        // it, which a second read shows, or it did not wait for them.
        let missing = reported.since(reaped);
        self.reported_early = CpuTimes::ZERO;
        if missing != CpuTimes::ZERO {
            let has_arrived = tasks.process_times(self.pid).is_some_and(|later| {
                reported.since(later.reaped.since(self.last.reaped)) == CpuTimes::ZERO
            });
            if has_arrived {
                self.reported_early = missing;
            } else {
                used.has_gap |= children.may_be_short;
            }
        }

        self.is_idle = now.is_asleep && own == CpuTimes::ZERO && reaped == CpuTimes::ZERO;
        self.last = now;
    }
}

/// The counted processes, called roots, and their descendants.
#[derive(Default)]
pub(super) struct ProcessTree {
    /// Parents before their children. Read in that order, no time is seen in both.
    processes: Vec<TrackedProcess>,
    /// Our own child, which only we can reap.
    command: Option<Tid>,
    /// All the machine's processes at the last scan, whose parents need no second look.
    known: HashSet<Tid>,
    newest: NewestTask,
}

impl ProcessTree {
    /// The tree of a process that has just been forked. All its time is counted.
    pub fn of_new_process(tasks: Tasks, pid: Tid) -> Self {
        let times = ProcessTimes::at_start(Tid(0), Duration::ZERO);
        Self {
            processes: vec![TrackedProcess::new(pid, Some(pid), times)],
            command: None,
            known: tasks.processes().into_iter().collect(),
            newest: NewestTask::default(),
        }
    }

    /// The trees of running processes. Their time is counted from now.
    pub fn of_processes(tasks: Tasks, roots: &[Tid]) -> Self {
        let roots: HashSet<Tid> = roots.iter().copied().collect();
        let known: HashSet<Tid> = tasks.processes().into_iter().collect();

        let mut processes = Vec::new();
        for &pid in known.union(&roots) {
            let Some(times) = tasks.process_times(pid) else {
                continue;
            };
            let root = roots.get(&pid).copied();
            if root.is_some() || roots.contains(&times.parent) {
                processes.push(TrackedProcess::new(pid, root, times));
            }
        }
        processes.sort_by_key(|process| (process.last.started, process.pid));

        Self {
            processes,
            command: None,
            known,
            newest: NewestTask::default(),
        }
    }

    /// Says which process is our own child, whose last times come from wait4(2).
    pub fn set_command(&mut self, pid: Tid) {
        self.command = Some(pid);
    }

    /// Returns the time used since the last update, by root. `exit` is the command's, once reaped.
    pub fn update(&mut self, tasks: Tasks, exit: Option<&Exit>) -> HashMap<Tid, TimeUsed> {
        self.track_new_descendants(tasks);

        let current: Vec<Option<ProcessTimes>> = self
            .processes
            .iter()
            .map(|process| self.read(tasks, process, exit))
            .collect();

        let mut used = HashMap::new();
        let mut reaped = self.attribute_to_reapers(&current, &mut used);

        let tracked = std::mem::take(&mut self.processes);
        for (index, mut process) in tracked.into_iter().enumerate() {
            if let Some(now) = current[index] {
                let children = reaped.remove(&index).unwrap_or_default();
                process.advance(tasks, now, &children, used.entry(process.root).or_default());
                self.processes.push(process);
            }
        }

        used.into_iter()
            .filter_map(|(root, used)| Some((root?, used)))
            .collect()
    }

    /// The times of `process` now, or `None` if it is gone.
    fn read(
        &self,
        tasks: Tasks,
        process: &TrackedProcess,
        exit: Option<&Exit>,
    ) -> Option<ProcessTimes> {
        let TrackedProcess { pid, last, .. } = *process;

        if self.command == Some(pid) {
            let Some(&Exit { user, system, .. }) = exit else {
                return tasks.process_times(pid).or(Some(last));
            };
            // wait4(2) gives one figure for the command and the children that it reaped.
            let reaped = CpuTimes { user, system }.since(last.own);
            return Some(ProcessTimes { reaped, ..last });
        }

        let mut now = tasks.process_times(pid)?;
        if exit.is_some() && pid.0 as u32 == std::process::id() {
            // We have just reaped the command, whose time stays in its own tree.
            now.reaped = last.reaped;
        }
        (now.started == last.started).then_some(now)
    }

    fn track_new_descendants(&mut self, tasks: Tasks) {
        if self.processes.is_empty() {
            return;
        }
        if !self.newest.needs_scan(tasks) {
            return;
        }

        let listed: HashSet<Tid> = tasks.processes().into_iter().collect();
        let mut new: Vec<(Tid, ProcessTimes)> = listed
            .difference(&self.known)
            .filter_map(|&pid| Some((pid, tasks.process_times(pid)?)))
            .collect();
        new.sort_by_key(|&(pid, times)| (times.started, pid));
        self.known = listed;

        let mut roots: HashMap<Tid, Tid> = self
            .processes
            .iter()
            .filter_map(|process| Some((process.pid, process.root?)))
            .collect();
        for (pid, times) in new {
            if let Some(&root) = roots.get(&times.parent) {
                roots.insert(pid, root);
                let at_start = ProcessTimes::at_start(times.parent, times.started);
                let process = TrackedProcess::new(pid, Some(root), at_start);
                self.processes.push(process);
            }
        }
    }

    /// Books each process that is gone to its nearest living ancestor, and returns the sums by the
    /// ancestor's index. `current` is by index too. Gaps are recorded in `used`.
    fn attribute_to_reapers(
        &self,
        current: &[Option<ProcessTimes>],
        used: &mut HashMap<Option<Tid>, TimeUsed>,
    ) -> HashMap<usize, ReapedTime> {
        let pids = self.processes.iter().map(|process| process.pid);
        let indexes: HashMap<Tid, usize> = pids.zip(0..).collect();
        let parent_of = |&child: &usize| {
            let parent = *indexes.get(&self.processes[child].last.parent)?;
            (parent < child).then_some(parent)
        };

        let mut reaped: HashMap<usize, ReapedTime> = HashMap::new();
        for (index, gone) in self.processes.iter().enumerate() {
            if current[index].is_some() {
                continue;
            }

            let reaper = std::iter::successors(Some(index), parent_of)
                .find(|&ancestor| current[ancestor].is_some());
            let left_its_tree =
                reaper.is_none_or(|reaper| self.processes[reaper].root != gone.root);
            let is_time_lost = gone.may_have_run() && left_its_tree;
            used.entry(gone.root).or_default().has_gap |= is_time_lost;

            if let Some(reaper) = reaper {
                let reported = gone.last.own.plus(gone.last.reaped);
                let sum = reaped.entry(reaper).or_default();
                sum.reported = sum.reported.plus(reported).plus(gone.reported_early);
                sum.may_be_short |= gone.may_have_run();
                sum.has_foreign_time |= is_time_lost;
            }
        }
        reaped
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::machine::{Machine, Roots};

    /// A process: its id, its parent's id, and its own and its reaped seconds of user time.
    type FakeProcess = (i32, i32, u64, u64);

    const ROOT: FakeProcess = (10, 1, 50, 0);

    /// A machine with these processes. One that has used no time is asleep.
    fn machine_with(processes: &[FakeProcess]) -> (Machine, TempDir) {
        let procfs = tempfile::tempdir().unwrap();
        let ticks_per_second = rustix::param::clock_ticks_per_second();

        for (pid, parent, own, reaped) in processes {
            let (own, reaped) = (own * ticks_per_second, reaped * ticks_per_second);
            let state = if own == 0 { 'S' } else { 'R' };
            let stat = format!(
                "{pid} (a) {state} {parent} 0 0 0 0 0 0 0 0 0 {own} 0 {reaped} 0 0 0 1 0 {pid}"
            );

            let directory = procfs.path().join(pid.to_string());
            std::fs::create_dir(&directory).unwrap();
            std::fs::write(directory.join("stat"), stat).unwrap();
        }

        let roots = Roots {
            procfs: procfs.path().into(),
            ..Roots::default()
        };
        (Machine::new(roots), procfs)
    }

    /// For each state after the first: the seconds that [`ROOT`]'s tree used, and whether with a gap.
    fn used(states: &[&[FakeProcess]]) -> Vec<(u64, bool)> {
        let root = Tid(ROOT.0);
        let (machine, _procfs) = machine_with(states[0]);
        let mut tree = ProcessTree::of_processes(machine.tasks(), &[root]);

        let mut results = Vec::new();
        for state in &states[1..] {
            let (machine, _procfs) = machine_with(state);
            let mut by_root = tree.update(machine.tasks(), None);
            let used = by_root.remove(&root).unwrap_or_default();
            results.push((used.times.user.as_secs(), used.has_gap));
        }
        results
    }

    #[test]
    fn a_descendants_time_is_reported_once_and_when_it_is_spent() {
        let working = [ROOT, (11, 10, 1, 0), (12, 11, 2, 0), (13, 1, 9, 0)];
        let all_reaped = [(10, 1, 51, 7)];

        assert_eq!(
            used(&[&[ROOT], &working, &all_reaped]),
            [(3, false), (5, false)]
        );
    }

    #[test]
    fn an_orphan_is_followed_until_another_process_reaps_it() {
        let with_parent = [ROOT, (11, 10, 0, 0), (12, 11, 2, 0)];
        let orphaned = [ROOT, (12, 1, 5, 0)];

        assert_eq!(
            used(&[&[ROOT], &with_parent, &orphaned, &[ROOT]]),
            [(2, false), (3, false), (0, true)]
        );
    }

    #[test]
    fn a_child_that_nobody_waits_for_leaves_a_gap_and_hides_no_later_time() {
        let with_child = [ROOT, (11, 10, 4, 0)];

        assert_eq!(
            used(&[&[ROOT], &with_child, &[ROOT], &[(10, 1, 51, 0)]]),
            [(4, false), (0, true), (1, false)]
        );
    }

    #[test]
    fn a_child_from_before_the_attach_is_left_out() {
        let before = [ROOT, (11, 10, 30, 0)];
        let later = [ROOT, (11, 10, 32, 0)];

        assert_eq!(
            used(&[&before, &later, &[(10, 1, 51, 32)]]),
            [(0, false), (1, false)]
        );
        assert_eq!(used(&[&before, &[(10, 1, 51, 33)]]), [(4, true)]);
    }

    #[test]
    fn a_sleeping_child_that_goes_leaves_no_gap() {
        let with_sleeper = [ROOT, (11, 10, 0, 0)];
        let orphaned = [ROOT, (11, 1, 0, 0)];

        assert_eq!(used(&[&with_sleeper, &[(10, 1, 50, 5)]]), [(5, false)]);
        assert_eq!(
            used(&[&[ROOT], &with_sleeper, &orphaned, &[ROOT]]),
            [(0, false); 3]
        );
    }
}
