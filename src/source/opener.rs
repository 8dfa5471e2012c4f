//! Opens one bundle in one place, giving way to the kernel where that keeps the count meaningful.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsRawFd;

use super::bundle::{Bond, GroupSpec};
use super::refusal::Refusal;
use crate::attr::{Attr, Exclude, PmuType};
use crate::cpus::Cpu;
use crate::diag::Diagnostic;
use crate::machine::Probes;
use crate::plan::Plan;
use crate::resolve::{Event, Generic};
use crate::stream::EventId;
use crate::sys::{CounterFd, Errno, Kernel, OpenArgs, PidArg, Start};

/// A group read is limited to 16 KiB.
const LARGEST_GROUP_READ: usize = 2000;

/// Counters that the kernel schedules together.
pub(super) struct KernelGroup {
    /// The leader first.
    pub members: Vec<Member>,
    pub read_as_group: bool,
}

pub(super) struct Member {
    pub counter: CounterFd,
    /// Its event's place in the bundle.
    pub position: usize,
}

#[derive(Default)]
pub(super) struct Opened {
    pub groups: Vec<KernelGroup>,
    /// The positions of the events that the kernel refused.
    pub refused: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub watched: PidArg,
    pub cpu: Option<Cpu>,
    pub start: Start,
}

impl Site {
    /// How the leader of several opens: a group must be complete before it starts.
    fn start_of_group(self) -> Start {
        match (self.watched, self.start) {
            (PidArg::Thread(_), Start::Now) => Start::Disabled,
            (PidArg::Thread(_), start) => start,
            // Arm's driver leaves a leader that is off out of its check of the group, unless it waits
            // for an exec. On a whole CPU no exec starts it.
            _ => Start::OnExec,
        }
    }
}

pub(super) enum OpenError {
    /// The thread has ended, the CPU is offline or the cgroup is removed.
    Gone,
    OutOfDescriptors,
    Fatal(Diagnostic),
}

pub(super) struct Opener<'a> {
    kernel: &'a dyn Kernel,
    plan: &'a Plan,
    /// By event, with the fallbacks that have proved necessary.
    pub attrs: Vec<Attr>,
    /// By event: whether it has opened anywhere. After that its meaning must not change.
    pub settled: Vec<bool>,
    pub refusals: BTreeMap<EventId, Refusal>,
    /// The leaders of the weak groups that had to be opened apart.
    pub fell_apart: BTreeSet<EventId>,
}

/// What to try after `errno`, if anything.
fn fallback(attr: Attr, errno: Errno, event: &Event) -> Option<Attr> {
    let exclude = attr.exclude;
    match errno {
        Errno::ACCESS if !(exclude.user || exclude.kernel || exclude.hypervisor) => {
            Some(attr.user_only())
        }
        Errno::OPNOTSUPP | Errno::INVAL if event.highest_precision && attr.precision > 0 => {
            Some(Attr {
                precision: attr.precision - 1,
                ..attr
            })
        }
        // Some PMUs cannot count while a guest runs, and want that acknowledged.
        Errno::OPNOTSUPP if !(exclude.guest || exclude.host) => Some(Attr {
            exclude: Exclude {
                guest: true,
                ..exclude
            },
            ..attr
        }),
        // Older kernels cannot aim a generic event at one of Arm's core types.
        Errno::NOENT if attr.kind == PmuType::HARDWARE && attr.config[0] >> 32 != 0 => {
            let native = event.clone().into_native().ok()?.attr;
            (native.kind != attr.kind).then_some(Attr {
                kind: native.kind,
                config: native.config,
                ..attr
            })
        }
        _ => None,
    }
}

impl<'a> Opener<'a> {
    pub fn new(kernel: &'a dyn Kernel, plan: &'a Plan, probes: &Probes) -> Self {
        let attr = |event: &Event| {
            let probe = event
                .function
                .as_ref()
                .and_then(|function| probes.id(function));
            probe.map_or(event.attr, |id| Attr {
                config: [id, 0, 0, 0, 0],
                ..event.attr
            })
        };
        let attrs = plan
            .events
            .iter()
            .map(|planned| attr(&planned.event))
            .collect();
        Self {
            kernel,
            plan,
            attrs,
            settled: vec![false; plan.events.len()],
            refusals: BTreeMap::new(),
            fell_apart: BTreeSet::new(),
        }
    }

    pub fn open(&mut self, bundle: &GroupSpec, site: Site) -> Result<Opened, OpenError> {
        let mut opened = Opened::default();
        let anchor = self.anchor(bundle, site);
        let filled = self.fill(&mut opened, bundle, site);
        anchor
            .into_iter()
            .for_each(|counter| self.kernel.close(counter));
        match filled {
            Ok(()) => Ok(opened),
            Err(setback) => {
                close(self.kernel, &mut opened.groups);
                Err(setback)
            }
        }
    }

    /// The kernel swaps the counters of a task and its new child if the child inherited them all, and
    /// then refuses a sibling for a leader that has moved. One counter that is not inherited stops that.
    fn anchor(&self, bundle: &GroupSpec, Site { watched, start, .. }: Site) -> Option<CounterFd> {
        let is_running_task = matches!(watched, PidArg::Thread(_)) && start != Start::OnExec;
        let attr = Attr {
            inherit: false,
            ..Generic::DUMMY.attr().user_only()
        };
        let open = || {
            self.kernel
                .open(&OpenArgs {
                    pid: watched,
                    ..OpenArgs::trial(attr, None)
                })
                .ok()
        };
        (is_running_task && bundle.events.len() > 1)
            .then(open)
            .flatten()
    }

    fn fill(
        &mut self,
        opened: &mut Opened,
        bundle: &GroupSpec,
        site: Site,
    ) -> Result<(), OpenError> {
        let all = Vec::from_iter(0..bundle.events.len());
        if !self.add_group(opened, bundle, &all, site)? && bundle.bond == Bond::Weak {
            opened.refused.clear();
            self.fell_apart.insert(bundle.events[0]);
            for piece in self.plan.split(&bundle.events) {
                self.add_group(opened, bundle, &piece, site)?;
            }
        }
        Ok(())
    }

    /// False if the events cannot be one group; none of them is open then.
    fn add_group(
        &mut self,
        opened: &mut Opened,
        bundle: &GroupSpec,
        positions: &[usize],
        site: Site,
    ) -> Result<bool, OpenError> {
        // While a thread starts or ends, the kernel cannot read an inherited group as a whole.
        let inherited = positions
            .iter()
            .any(|&position| self.attrs[bundle.events[position].0].inherit);
        let read_as_group = !inherited && (2..=LARGEST_GROUP_READ).contains(&positions.len());
        let start = if positions.len() > 1 {
            site.start_of_group()
        } else {
            site.start
        };
        let mut group = KernelGroup {
            members: Vec::with_capacity(positions.len()),
            read_as_group,
        };
        let whole = self.add_members(
            &mut group,
            &mut opened.refused,
            bundle,
            positions,
            Site { start, ..site },
        );
        if !matches!(whole, Ok(true)) {
            close(self.kernel, &mut vec![group]);
        } else if let Some(leader) = group.members.first() {
            if site.start == Start::Now && start != Start::Now {
                let _ = self.kernel.set_enabled(&leader.counter, true);
            }
            opened.groups.push(group);
        }
        whole
    }

    fn add_members(
        &mut self,
        group: &mut KernelGroup,
        refused: &mut Vec<usize>,
        bundle: &GroupSpec,
        positions: &[usize],
        site: Site,
    ) -> Result<bool, OpenError> {
        let mut whole = true;
        for &position in positions {
            let (event, leader) = (
                bundle.events[position],
                group
                    .members
                    .first()
                    .map(|leader| leader.counter.as_raw_fd()),
            );
            let start = if leader.is_some() {
                Start::Now
            } else {
                site.start
            };
            let Site { watched, cpu, .. } = site;
            let opening = OpenArgs {
                attr: self.attrs[event.0],
                pid: watched,
                cpu,
                leader,
                start,
                read_as_group: group.read_as_group,
            };
            let errno = match self.open_event(event, opening)? {
                Ok(counter) => {
                    let filtered = self.set_filter(event, &counter);
                    group.members.push(Member { counter, position });
                    filtered?;
                    continue;
                }
                Err(errno) => errno,
            };
            let alone = OpenArgs {
                leader: None,
                start: Start::Disabled,
                ..opening
            };
            let fits_alone = leader.is_some()
                && self
                    .open_event(event, alone)?
                    .map(|counter| self.kernel.close(counter))
                    .is_ok();
            let is_weak_and_whole =
                bundle.bond == Bond::Weak && positions.len() == bundle.events.len();
            if fits_alone && is_weak_and_whole && self.plan.split(&bundle.events).len() > 1 {
                return Ok(false);
            }
            refused.push(position);
            let breaks_group = bundle.bond == Bond::Strict && positions.len() > 1;
            self.refusals.entry(event).or_insert(Refusal {
                errno,
                watched,
                fits_alone,
                breaks_group,
            });
            whole &= !breaks_group;
        }
        Ok(whole)
    }

    /// The inner error is the kernel's first answer, which names the real cause.
    fn open_event(
        &mut self,
        event: EventId,
        mut opening: OpenArgs,
    ) -> Result<Result<CounterFd, Errno>, OpenError> {
        let mut first_answer = None;
        loop {
            let errno = match self.kernel.open(&opening) {
                Ok(counter) => {
                    (self.attrs[event.0], self.settled[event.0]) = (opening.attr, true);
                    return Ok(Ok(counter));
                }
                Err(errno) => errno,
            };
            if let Some(setback) = setback(errno, &opening, self.settled[event.0]) {
                return Err(setback);
            }
            // Once permission is out of the way, "no such event" is the better answer.
            let cause = if errno == Errno::NOENT {
                errno
            } else {
                *first_answer.get_or_insert(errno)
            };
            match fallback(opening.attr, errno, self.plan.event(event)) {
                Some(attr) if !self.settled[event.0] => opening.attr = attr,
                _ => return Ok(Err(cause)),
            }
        }
    }

    fn set_filter(&self, event: EventId, counter: &CounterFd) -> Result<(), OpenError> {
        let Some(filter) = &self.plan.event(event).filter else {
            return Ok(());
        };
        self.kernel.set_filter(counter, filter).map_err(|_| {
            let name = &self.plan.events[event.0].typed;
            let fields = format!(
                "its fields are listed in /sys/kernel/tracing/events/{}/format",
                name.replacen(':', "/", 1)
            );
            OpenError::Fatal(
                Diagnostic::new(format!(
                    "the kernel rejects the filter `{filter}` for {name}"
                ))
                .hint(fields),
            )
        })
    }
}

fn setback(errno: Errno, opening: &OpenArgs, opened_before: bool) -> Option<OpenError> {
    match (errno, opening.pid) {
        (Errno::MFILE | Errno::NFILE, _) => Some(OpenError::OutOfDescriptors),
        (Errno::SRCH, _) => Some(OpenError::Gone),
        // For a sibling on a thread, this means that the leader's thread has just ended.
        (Errno::NODEV, PidArg::Thread(_)) if opening.leader.is_some() => Some(OpenError::Gone),
        (Errno::NODEV, PidArg::AllTasks | PidArg::Cgroup(_))
        | (Errno::NOENT, PidArg::Cgroup(_))
            if opened_before =>
        {
            Some(OpenError::Gone)
        }
        _ => None,
    }
}

pub(super) fn close(kernel: &dyn Kernel, groups: &mut Vec<KernelGroup>) {
    for group in groups.drain(..) {
        group
            .members
            .into_iter()
            .rev()
            .for_each(|member| kernel.close(member.counter));
    }
}
