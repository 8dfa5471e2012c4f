//! Opens one group of the plan with perf_event_open(2).
//!
//! If the kernel refuses, the opener retries with a fallback that keeps the count meaningful, such
//! as user mode only, and splits a weak group. It remembers what it did, for the warnings.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsRawFd;

use smallvec::SmallVec;

use super::fallback::{can_probe, fallback};
use super::kernel_group::{KernelGroup, KernelGroups, OpenCounter};
use super::refusal::{ENOTSUPP, OpenRefusal};
use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::diag::Diagnostic;
use crate::plan::{Group, Plan};
use crate::resolve::Generic;
use crate::source::RunContext;
use crate::stream::EventId;
use crate::sys::{CounterFd, Errno, Kernel, OpenArgs, PidArg, Start};

/// The most members for `PERF_FORMAT_GROUP`: `perf_event_validate_size` limits a read to 16 KiB.
const MAX_GROUP_READ: usize = 2000;

/// Where a group is opened, and when it starts.
#[derive(Clone, Copy)]
pub(super) struct OpenTarget {
    pub pid: PidArg,
    pub cpu: Option<Cpu>,
    pub start: Start,
}

impl OpenTarget {
    /// The arguments for a `dummy` event here, which counts nothing but has times.
    pub fn dummy(self, inherit: bool) -> OpenArgs {
        let attr = Attr {
            inherit,
            ..Generic::DUMMY.attr().user_only()
        };
        self.args(attr)
    }

    fn args(self, attr: Attr) -> OpenArgs {
        OpenArgs {
            pid: self.pid,
            start: self.start,
            ..OpenArgs::trial(attr, self.cpu)
        }
    }

    /// How to open a leader that will get siblings. A sibling that joins a running leader may
    /// never count, so the leader is enabled last.
    fn leader_start(self) -> Start {
        match (self.pid, self.start) {
            (PidArg::Thread(_), Start::Now) => Start::Disabled,
            (PidArg::Thread(_), start) => start,
            // Arm's `validate_event` leaves a disabled leader out of the group's check unless it has
            // `enable_on_exec`. That bit does nothing else for an event on a CPU.
            (PidArg::AllTasks | PidArg::Cgroup(_), _) => Start::OnExec,
        }
    }
}

/// What became of one group of the plan.
#[derive(Default)]
pub(super) struct Opened {
    /// One, or several if a weak group was split, or none if it was refused.
    pub groups: KernelGroups,
    /// The positions of the events that the kernel refused.
    pub refused: Vec<usize>,
}

/// A failure to open that is not the fault of one event.
pub(super) enum OpenError {
    /// The thread has ended, the CPU is offline or the cgroup is removed.
    Gone,
    OutOfDescriptors,
    Fatal(Diagnostic),
}

impl From<Diagnostic> for OpenError {
    fn from(error: Diagnostic) -> Self {
        Self::Fatal(error)
    }
}

/// Opens groups, and keeps each event's meaning the same wherever it is opened.
pub(super) struct Opener<'a> {
    kernel: &'a dyn Kernel,
    plan: &'a Plan,
    /// By event, with the fallbacks that have proved necessary.
    attrs: Vec<Attr>,
    /// The functions whose first instruction the kernel cannot probe.
    unprobeable: BTreeSet<EventId>,
    /// By event, whether it has opened anywhere. From then on it gets no more fallbacks.
    has_opened: Vec<bool>,
    /// The first refusal of each event.
    refusals: BTreeMap<EventId, OpenRefusal>,
    /// The leaders of the weak groups that had to be split.
    split_groups: BTreeSet<EventId>,
}

impl<'a> Opener<'a> {
    pub fn new(context: RunContext<'a>) -> Self {
        let RunContext { plan, kernel, .. } = context;
        let has_mediated_pmu = LazyCell::new(|| context.machine.has_mediated_guest_pmu());
        let mut attrs = Vec::with_capacity(plan.events.len());
        let mut unprobeable = BTreeSet::new();

        for (index, planned) in plan.events.iter().enumerate() {
            let mut attr = planned.event.attr;
            if let Some(target) = &planned.event.probe
                && let Some(tracepoint) = context.probes.id(target)
            {
                attr.config = [tracepoint, 0, 0, 0, 0];
                if !can_probe(kernel, target, attr) {
                    unprobeable.insert(EventId(index));
                }
            }

            // While an event without `exclude_guest` is open, `perf_create_mediated_pmu` fails, and
            // no guest can start. A user who asks for the guests alone gets the kernel's answer.
            if planned.event.pmu.is_core() && !attr.exclude.host && *has_mediated_pmu {
                attr.exclude.guest = true;
            }
            attrs.push(attr);
        }

        Self {
            kernel,
            plan,
            attrs,
            unprobeable,
            has_opened: vec![false; plan.events.len()],
            refusals: BTreeMap::new(),
            split_groups: BTreeSet::new(),
        }
    }

    /// The attributes with which `event` is opened, after any fallback.
    pub fn attr(&self, event: EventId) -> &Attr {
        &self.attrs[event.0]
    }

    pub fn has_opened(&self, event: EventId) -> bool {
        self.has_opened[event.0]
    }

    pub fn has_opened_any(&self) -> bool {
        self.has_opened.contains(&true)
    }

    /// Whether `event` counts in user mode only because the kernel denied it more.
    pub fn fell_back_to_user_mode(&self, event: EventId) -> bool {
        self.attr(event).exclude.kernel && !self.plan.event(event).attr.exclude.kernel
    }

    pub fn refusals(&self) -> &BTreeMap<EventId, OpenRefusal> {
        &self.refusals
    }

    pub fn was_split(&self, group: &Group) -> bool {
        self.split_groups.contains(&group.members[0])
    }

    /// Opens as much of `group` as the kernel accepts. After an error, nothing of it is open.
    pub fn open(&mut self, group: &Group, target: OpenTarget) -> Result<Opened, OpenError> {
        let guard = self.prevent_context_swap(group, target);
        let mut opened = Opened::default();
        let result = self.open_whole_or_split(group, target, &mut opened);
        if let Some(guard) = guard {
            self.kernel.close(guard);
        }

        if let Err(error) = result {
            for kernel_group in opened.groups {
                kernel_group.close(self.kernel);
            }
            return Err(error);
        }
        Ok(opened)
    }

    /// Opens a counter that is not inherited, to be held while a group opens on a running task.
    ///
    /// If a child has inherited all its parent's counters, `perf_event_context_sched_out` may swap
    /// the two contexts, and perf_event_open(2) then refuses a sibling for the leader that moved.
    fn prevent_context_swap(&self, group: &Group, target: OpenTarget) -> Option<CounterFd> {
        let is_running = matches!(target.pid, PidArg::Thread(_)) && target.start != Start::OnExec;
        if !is_running || group.members.len() == 1 {
            return None;
        }

        let anywhere = OpenTarget {
            pid: target.pid,
            cpu: None,
            start: Start::Disabled,
        };
        self.kernel.open(&anywhere.dummy(false)).ok()
    }

    fn open_whole_or_split(
        &mut self,
        group: &Group,
        target: OpenTarget,
        opened: &mut Opened,
    ) -> Result<(), OpenError> {
        let all: SmallVec<[usize; 1]> = (0..group.members.len()).collect();
        if self.open_kernel_group(group, &all, target, opened)? || !group.weak {
            return Ok(());
        }

        opened.refused.clear();
        self.split_groups.insert(group.members[0]);
        for positions in self.plan.split(&group.members) {
            self.open_kernel_group(group, &positions, target, opened)?;
        }
        Ok(())
    }

    /// Opens the members at `positions` as one group, and adds it to `opened`.
    ///
    /// Returns false, with none of them open, if they cannot be one group.
    fn open_kernel_group(
        &mut self,
        group: &Group,
        positions: &[usize],
        target: OpenTarget,
        opened: &mut Opened,
    ) -> Result<bool, OpenError> {
        // A group read of inherited counters fails with ECHILD while a thread starts or ends
        // (`__perf_read_group_add`).
        let is_inherited = positions
            .iter()
            .any(|&position| self.attr(group.members[position]).inherit);
        let mut kernel_group = KernelGroup {
            members: SmallVec::with_capacity(positions.len()),
            read_as_group: !is_inherited && (2..=MAX_GROUP_READ).contains(&positions.len()),
        };

        let mut leader_target = target;
        if positions.len() > 1 {
            leader_target.start = target.leader_start();
        }
        let is_usable = self.open_members(
            group,
            positions,
            leader_target,
            &mut kernel_group,
            &mut opened.refused,
        );

        if !matches!(is_usable, Ok(true)) {
            kernel_group.close(self.kernel);
        } else if let Some(leader) = kernel_group.members.first() {
            if target.start == Start::Now && leader_target.start != Start::Now {
                let _ = self.kernel.set_enabled(&leader.fd, true);
            }
            opened.groups.push(kernel_group);
        }
        is_usable
    }

    /// Fills `kernel_group`, and returns whether it may be used despite any members in `refused`.
    fn open_members(
        &mut self,
        group: &Group,
        positions: &[usize],
        target: OpenTarget,
        kernel_group: &mut KernelGroup,
        refused: &mut Vec<usize>,
    ) -> Result<bool, OpenError> {
        let breaks_group = !group.weak && positions.len() > 1;
        let is_whole_weak_group = group.weak && positions.len() == group.members.len();
        let mut is_usable = true;

        for &position in positions {
            let event = group.members[position];
            let mut args = target.args(*self.attr(event));
            args.read_as_group = kernel_group.read_as_group;
            if let Some(leader) = kernel_group.members.first() {
                args.leader = Some(leader.fd.as_raw_fd());
                args.start = Start::Now;
            }

            let errno = match self.open_with_fallbacks(event, args)? {
                Ok(fd) => {
                    let filtered = self.set_filter(event, &fd);
                    kernel_group.members.push(OpenCounter { fd, position });
                    filtered?;
                    continue;
                }
                Err(errno) => errno,
            };

            let fits_alone = args.leader.is_some() && self.opens_alone(event, args)?;
            if fits_alone && is_whole_weak_group && self.plan.split(&group.members).len() > 1 {
                return Ok(false);
            }

            // The rest is still tried, so that each refused member gets its own explanation.
            refused.push(position);
            is_usable &= !breaks_group;
            self.refusals.entry(event).or_insert(OpenRefusal {
                errno,
                pid: target.pid,
                fits_alone,
                breaks_group,
            });
        }
        Ok(is_usable)
    }

    fn opens_alone(&mut self, event: EventId, mut args: OpenArgs) -> Result<bool, OpenError> {
        args.leader = None;
        args.start = Start::Disabled;

        let Ok(fd) = self.open_with_fallbacks(event, args)? else {
            return Ok(false);
        };
        self.kernel.close(fd);
        Ok(true)
    }

    /// Opens one event. The inner error is the errno that best names the cause of its refusal.
    fn open_with_fallbacks(
        &mut self,
        event: EventId,
        mut args: OpenArgs,
    ) -> Result<Result<CounterFd, Errno>, OpenError> {
        if self.unprobeable.contains(&event) {
            return Ok(Err(ENOTSUPP));
        }

        let mut first_errno = None;
        loop {
            let errno = match self.kernel.open(&args) {
                Ok(fd) => {
                    self.attrs[event.0] = args.attr;
                    self.has_opened[event.0] = true;
                    return Ok(Ok(fd));
                }
                Err(errno) => errno,
            };
            if let Some(error) = open_error(errno, &args, self.has_opened(event)) {
                return Err(error);
            }

            // "No such event" is a better answer than the lack of permission that came before it.
            let cause = match errno {
                Errno::NOENT => errno,
                _ => *first_errno.get_or_insert(errno),
            };
            match fallback(args.attr, errno, self.plan.event(event)) {
                Some(attr) if !self.has_opened(event) => args.attr = attr,
                _ => return Ok(Err(cause)),
            }
        }
    }

    fn set_filter(&self, event: EventId, fd: &CounterFd) -> Result<(), Diagnostic> {
        let planned = &self.plan.events[event.0];
        let Some(filter) = &planned.event.filter else {
            return Ok(());
        };

        self.kernel.set_filter(fd, filter).map_err(|_| {
            let name = &planned.typed;
            Diagnostic::new(format!(
                "the kernel rejects the filter `{filter}` for {name}"
            ))
            .hint(format!(
                "its fields are listed in /sys/kernel/tracing/events/{}/format",
                name.replacen(':', "/", 1)
            ))
        })
    }
}

/// What `errno` means if it is about the target or the process, and not about the event.
fn open_error(errno: Errno, args: &OpenArgs, has_opened_elsewhere: bool) -> Option<OpenError> {
    let is_gone = match (errno, args.pid) {
        (Errno::MFILE | Errno::NFILE, _) => return Some(OpenError::OutOfDescriptors),
        (Errno::SRCH, _) => true,
        // The leader's thread has just ended, and perf_event_open(2) finds the leader dead.
        (Errno::NODEV, PidArg::Thread(_)) => args.leader.is_some(),
        // The CPU is offline, or `perf_cgroup_connect` finds the cgroup removed.
        (Errno::NODEV, _) | (Errno::NOENT, PidArg::Cgroup(_)) => has_opened_elsewhere,
        _ => false,
    };
    is_gone.then_some(OpenError::Gone)
}
