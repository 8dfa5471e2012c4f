//! One group of the plan in one place: its descriptors, its slots, and how it is read.

use std::os::fd::AsRawFd;
use std::time::Duration;

use smallvec::SmallVec;

use super::accumulator::{Accumulator, RawCount};
use super::cgroup_times::{Stopwatch, TimeCheck};
use super::kernel_group::{KernelGroup, KernelGroups, OpenCounter};
use super::task_clocks::TaskClockId;
use crate::source::plain_read::{PlainRead, read_layout};
use crate::source::{RunState, notes};
use crate::stream::{GapCause, SlotId};
use crate::sys::{Kernel, PidArg};

/// A group of the plan on one CPU, thread or cgroup. Its slots outlast its descriptors.
pub(super) struct OpenGroup {
    /// Whose events it counts. A cgroup's descriptor is valid unless the state is `Removed`.
    pub pid: PidArg,
    /// The clock of the time for which its task ran where it can count, if it needs one.
    pub clock: Option<TaskClockId>,
    /// For a pinned group on a task: by how many nanoseconds it is known to lag behind its clock.
    pub time_evicted: Option<u64>,
    state: GroupState,
    enabling: Enabling,
    /// One for each member of the plan's group.
    slots: SmallVec<[CounterSlot; 1]>,
}

/// Whether a group has descriptors, and why not.
pub(super) enum GroupState {
    /// It is open, in several parts if it is a weak group, and in none if the kernel refused it.
    Open(KernelGroups),
    /// It is open and pinned, and had lost its counters at the last read. What it counted before
    /// that shows up in the next.
    Evicted(KernelGroups),
    /// It should be counting, but is closed for this reason. It is opened again when it can be.
    Lost(GapCause),
    /// Its cgroup is removed, so there is nothing to miss.
    Removed,
}

/// Whether a group is enabled, and whether that has changed since the last read.
#[derive(Clone, Copy, PartialEq)]
enum Enabling {
    Enabled,
    Disabled,
    NewlyEnabled,
    NewlyDisabled,
}

struct CounterSlot {
    id: SlotId,
    is_gauge: bool,
    time_check: TimeCheck,
    totals: Accumulator,
    /// Why the last read failed, if it did.
    failure: Option<GapCause>,
    /// Why it misses events for as long as it counts, if it does.
    lasting_gap: Option<GapCause>,
}

/// How the reads of a group's descriptors went.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReadStatus {
    Complete,
    /// A pinned group is in `PERF_EVENT_STATE_ERROR`, where `__perf_read` returns nothing.
    Evicted,
    /// Members are missing, as after `__perf_event_exit_context` for a CPU that went offline.
    Dissolved,
}

impl GroupState {
    fn kernel_groups(&self) -> &[KernelGroup] {
        match self {
            Self::Open(groups) | Self::Evicted(groups) => groups,
            Self::Lost(_) | Self::Removed => &[],
        }
    }

    fn take_kernel_groups(&mut self) -> KernelGroups {
        match self {
            Self::Open(groups) | Self::Evicted(groups) => std::mem::take(groups),
            Self::Lost(_) | Self::Removed => KernelGroups::new(),
        }
    }
}

impl OpenGroup {
    /// A group that has no slots yet.
    pub fn new(pid: PidArg, clock: Option<TaskClockId>, state: GroupState, enabled: bool) -> Self {
        let enabling = if enabled {
            Enabling::NewlyEnabled
        } else {
            Enabling::Disabled
        };
        Self {
            pid,
            clock,
            time_evicted: None,
            state,
            enabling,
            slots: SmallVec::new(),
        }
    }

    /// Gives the next member its slot.
    pub fn push_slot(&mut self, id: SlotId, is_gauge: bool, time_check: TimeCheck) {
        self.slots.push(CounterSlot {
            id,
            is_gauge,
            time_check,
            totals: Accumulator::default(),
            failure: None,
            lasting_gap: None,
        });
    }

    /// The slots, in the order of the members.
    pub fn slots(&self) -> impl Iterator<Item = SlotId> {
        self.slots.iter().map(|slot| slot.id)
    }

    pub fn has_descriptors(&self) -> bool {
        !self.state.kernel_groups().is_empty()
    }

    /// Why it is closed though it should be counting, if it is.
    pub fn cause_of_loss(&self) -> Option<GapCause> {
        match self.state {
            GroupState::Lost(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.cause_of_loss().is_some()
    }

    pub fn is_enabled(&self) -> bool {
        matches!(self.enabling, Enabling::Enabled | Enabling::NewlyEnabled)
    }

    /// Whether its `time_enabled` advances with the wall clock. That of a task or a cgroup advances
    /// only while it runs.
    pub fn follows_wall_clock(&self) -> bool {
        self.pid == PidArg::AllTasks && self.is_enabled() && self.has_descriptors()
    }

    /// Whether it has been enabled all the time since the last read.
    pub fn stayed_enabled(&self) -> bool {
        self.enabling == Enabling::Enabled
    }

    /// The `time_enabled` of its first leader at the last read.
    pub fn time_enabled(&self) -> Duration {
        let Some(first) = self.state.kernel_groups().first() else {
            return Duration::ZERO;
        };
        let leader = &self.slots[first.leader().position];
        Duration::from_nanos(leader.totals.raw.time_enabled)
    }

    /// The leader of its first part, if it is open.
    pub fn leader(&self) -> Option<&OpenCounter> {
        Some(self.state.kernel_groups().first()?.leader())
    }

    /// How many system calls a read takes.
    pub fn read_cost(&self) -> usize {
        let groups = self.state.kernel_groups().iter();
        groups.map(|group| group.reads().len()).sum()
    }

    /// Adds its reads, unless it needs a clock, misses events, or is on a CPU that may go offline.
    pub fn plain_reads(&self, reads: &mut Vec<PlainRead>) {
        let has_gaps = self.slots.iter().any(|slot| slot.lasting_gap.is_some());
        if has_gaps || self.clock.is_some() || !matches!(self.pid, PidArg::Thread(_)) {
            return;
        }

        for group in self.state.kernel_groups() {
            for members in group.reads() {
                let slots = members.iter().map(|member| self.slots[member.position].id);
                let leader = members[0].fd.as_raw_fd();
                reads.push(PlainRead::new(leader, slots.collect(), group.read_as_group));
            }
        }
    }

    pub fn set_enabled(&mut self, kernel: &dyn Kernel, enabled: bool) {
        if enabled == self.is_enabled() {
            return;
        }

        for group in self.state.kernel_groups() {
            // It fails only for a counter that is gone, which the next read finds out.
            let _ = kernel.set_enabled(&group.leader().fd, enabled);
        }
        self.enabling = if enabled {
            Enabling::NewlyEnabled
        } else {
            Enabling::NewlyDisabled
        };
    }

    /// Starts a new window, in which it has been enabled or disabled throughout so far.
    pub fn begin_window(&mut self) {
        self.enabling = if self.is_enabled() {
            Enabling::Enabled
        } else {
            Enabling::Disabled
        };
    }

    /// Reads its descriptors, and enables an evicted group again. `buffer` holds the largest group.
    pub fn read(&mut self, kernel: &dyn Kernel, buffer: &mut [u64]) -> ReadStatus {
        let mut overall = ReadStatus::Complete;

        for group in self.state.kernel_groups() {
            let status = read_kernel_group(kernel, group, &mut self.slots, buffer);
            let cause = match status {
                ReadStatus::Complete => continue,
                ReadStatus::Evicted => GapCause::Evicted,
                ReadStatus::Dissolved => GapCause::CpuOffline,
            };

            overall = status;
            for member in &group.members {
                self.slots[member.position].failure = Some(cause);
            }
            if status == ReadStatus::Evicted && self.is_enabled() {
                let _ = kernel.set_enabled(&group.leader().fd, true);
            }
        }
        overall
    }

    /// Whether a pinned group has fallen further behind its clock, which shows `time_on_cpus`.
    ///
    /// A read does not always report an eviction. `perf_event_exit_event` clears the error state
    /// when the task ends, and `__perf_read` never looks at that of an inherited copy.
    pub fn has_fallen_behind(&mut self, time_on_cpus: u64) -> bool {
        /// Nanoseconds by which a clock and a counter that were started together may differ.
        const TOLERANCE: u64 = 10_000;

        let (Some(known), Some(first)) = (self.time_evicted, self.leader()) else {
            return false;
        };
        let time_running = self.slots[first.position].totals.total().time_running;
        let lag = time_on_cpus.saturating_sub(time_running);
        if lag <= known + TOLERANCE {
            return false;
        }

        self.time_evicted = Some(lag);
        true
    }

    /// Leaves out `count` events of the member at `position`, if it was enabled to count them.
    pub fn discount(&mut self, position: usize, count: u64) {
        if self.is_enabled() {
            self.slots[position].totals.discount(count);
        }
    }

    /// Leaves out everything that it has counted so far.
    pub fn reset(&mut self, kernel: &dyn Kernel, buffer: &mut [u64]) {
        self.read(kernel, buffer);
        for slot in &mut self.slots {
            slot.totals.reset();
            slot.failure = None;
        }
    }

    /// Finds out whether its cgroup's clock runs free, if its counts are scaled by that clock.
    /// It must have just been enabled for the first time, as what it has counted is left out.
    pub fn check_cgroup_clock(
        &mut self,
        stopwatch: &mut Stopwatch,
        kernel: &dyn Kernel,
        buffer: &mut [u64],
    ) {
        if self.slots[0].time_check != TimeCheck::MayWait {
            return;
        }

        self.reset(kernel, buffer);
        for slot in &mut self.slots {
            slot.time_check
                .check_start(slot.totals.raw, stopwatch, kernel);
        }
    }

    /// Corrects the times of the last read if it is in a cgroup. It must precede the next write.
    pub fn correct_times(
        &mut self,
        state: &mut RunState,
        stopwatch: &mut Stopwatch,
        kernel: &dyn Kernel,
    ) {
        if self.slots[0].time_check == TimeCheck::Unneeded {
            return;
        }

        let written =
            |state: &RunState, id: SlotId| RawCount::of(&state.table.snapshot().readings[id.0]);
        let mut slots = self.slots.iter().filter(|slot| !slot.is_gauge);
        let has_counted = slots.any(|slot| slot.totals.since(written(state, slot.id)).value > 0);
        let is_one_group = self.state.kernel_groups().len() == 1;

        for slot in &mut self.slots {
            let before = written(state, slot.id);
            let window = slot.totals.since(before);
            let has_counted = has_counted && (is_one_group || window.value > 0);
            let times = slot
                .time_check
                .correct(before, window, has_counted, stopwatch, kernel);

            slot.totals.set_times(
                before.time_enabled + times.enabled,
                before.time_running + times.running,
            );
            if times.is_doubtful {
                state.add_gap(slot.id, GapCause::WrongTimes);
                state.note(notes::wrong_cgroup_times());
            }
        }
    }

    /// Writes the totals of the last read to its slots, with a gap for each read that failed.
    pub fn write_totals(&mut self, state: &mut RunState, time_on_cpus: Option<u64>) {
        for slot in &mut self.slots {
            let reading = state.table.reading_mut(slot.id);
            slot.totals.write(reading, time_on_cpus, slot.is_gauge);
            if let Some(cause) = slot.failure.take() {
                reading.add_gap(cause);
            }
        }
    }

    /// Records what it missed in the window that a read with `status` has ended.
    pub fn end_window(&mut self, state: &mut RunState, status: ReadStatus) {
        let was_enabled = self.enabling != Enabling::Disabled;
        let (gap, is_paused) = match &self.state {
            GroupState::Open(groups) => (None, groups.is_empty()),
            GroupState::Evicted(_) => (Some(GapCause::Evicted), false),
            GroupState::Lost(cause) => (Some(*cause), false),
            GroupState::Removed => (None, true),
        };

        for slot in &self.slots {
            let reading = state.table.reading_mut(slot.id);
            if is_paused || !was_enabled {
                reading.pauses += 1;
            } else if let Some(cause) = gap.or(slot.lasting_gap) {
                reading.add_gap(cause);
            }
        }

        match (&self.state, status) {
            (GroupState::Open(_), ReadStatus::Evicted) => {
                self.state = GroupState::Evicted(self.state.take_kernel_groups());
            }
            (GroupState::Evicted(_), ReadStatus::Complete) => {
                self.state = GroupState::Open(self.state.take_kernel_groups());
            }
            _ => {}
        }
        self.begin_window();
    }

    /// Marks the present window as short, unless the group has been disabled throughout.
    pub fn add_gap(&self, state: &mut RunState, cause: GapCause) {
        if self.enabling != Enabling::Disabled {
            for slot in &self.slots {
                state.add_gap(slot.id, cause);
            }
        }
    }

    /// Marks the member at `position` as short in every window in which it counts.
    pub fn set_lasting_gap(&mut self, position: usize, cause: GapCause) {
        self.slots[position].lasting_gap = Some(cause);
    }

    /// Closes its descriptors, keeps their totals, and goes on in `state`.
    pub fn replace_state(&mut self, kernel: &dyn Kernel, state: GroupState) {
        for group in self.state.take_kernel_groups() {
            group.close(kernel);
        }
        for slot in &mut self.slots {
            slot.totals.carry_over();
        }

        self.state = state;
        if self.is_enabled() {
            self.enabling = Enabling::NewlyEnabled;
        }
    }
}

fn read_kernel_group(
    kernel: &dyn Kernel,
    group: &KernelGroup,
    slots: &mut [CounterSlot],
    buffer: &mut [u64],
) -> ReadStatus {
    for members in group.reads() {
        let (values_at, length) = read_layout(members.len(), group.read_as_group);
        let words = &mut buffer[..length];
        match kernel.read(&members[0].fd, words) {
            Ok(0) => return ReadStatus::Evicted,
            Ok(filled) if filled == length => {}
            _ => return ReadStatus::Dissolved,
        }

        for (member, &value) in members.iter().zip(&words[values_at..]) {
            slots[member.position].totals.raw = RawCount {
                value,
                time_enabled: words[1],
                time_running: words[2],
            };
        }
    }
    ReadStatus::Complete
}
