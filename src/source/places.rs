//! Opens each bundle in every place that the target has, and gives each counter its slot.

use super::CgroupId;
use super::Counters;
use super::bundle::GroupSpec;
use super::opener::{OpenError, Opened, Site};
use super::post::{GroupState, OpenGroup, Track};
use super::refusal;
use crate::cpus::{Cpu, CpuSet};
use crate::diag::Diagnostic;
use crate::machine::{PmuScope, TopologyDetail};
use crate::plan::{Placement, Target};
use crate::stream::{Slot, Tid};
use crate::sys::{PidArg, Start};

#[derive(Clone, Copy)]
pub(super) struct Where {
    pub cpu: Option<Cpu>,
    pub thread: Option<Tid>,
    pub cgroup: Option<CgroupId>,
}

impl Counters<'_> {
    pub(super) fn open_all(&mut self, command: Option<Tid>, paused: bool) -> Result<(), OpenError> {
        let unless_paused = |start| if paused { Start::Disabled } else { start };
        match (&self.plan.target, command) {
            (Target::Command, Some(command)) => {
                self.open_on_threads(&[command], unless_paused(Start::OnExec))?
            }
            // Switching on later could miss a thread that is just being born.
            (Target::Processes(_) | Target::Threads(_) | Target::AllThreads, _) => {
                self.attach(unless_paused(Start::Now))?
            }
            _ => {}
        }
        self.open_chosen_cgroups()?;
        for bundle in 0..self.bundles.len() {
            let Placement::Cpus(cpus) = self.bundles[bundle].placement.clone() else {
                continue;
            };
            for cgroup in self.cgroups_of(bundle)? {
                cpus.iter().try_for_each(|cpu| {
                    self.add_post(
                        bundle,
                        Where {
                            cpu: Some(cpu),
                            thread: None,
                            cgroup,
                        },
                        Start::Disabled,
                    )
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn open_on_threads(
        &mut self,
        threads: &[Tid],
        start: Start,
    ) -> Result<(), OpenError> {
        self.threads = threads.len();
        for &thread in threads {
            for bundle in 0..self.bundles.len() {
                let place = Where {
                    cpu: None,
                    thread: Some(thread),
                    cgroup: None,
                };
                match self.bundles[bundle].placement.clone() {
                    Placement::Task => self.add_post(bundle, place, start)?,
                    Placement::TaskOn(cpus) => cpus.iter().try_for_each(|cpu| {
                        self.add_post(
                            bundle,
                            Where {
                                cpu: Some(cpu),
                                ..place
                            },
                            start,
                        )
                    })?,
                    Placement::Cpus(_) => {}
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_post(
        &mut self,
        bundle: usize,
        place: Where,
        start: Start,
    ) -> Result<(), OpenError> {
        let Where {
            cpu,
            thread,
            cgroup,
        } = place;
        let watched = match cgroup {
            Some(cgroup) => self.cgroup_site(cgroup),
            None => Some(thread.map_or(PidArg::AllTasks, PidArg::Thread)),
        };
        let site = watched
            .map(|watched| Site {
                watched,
                cpu,
                start,
            })
            .ok_or(OpenError::Gone);
        let attempt = site.and_then(|site| {
            Ok((
                self.clock_for(bundle, site)?,
                self.opener.open(&self.bundles[bundle], site)?,
            ))
        });
        match attempt {
            Ok((clock, opened)) => self.push_post(bundle, place, start, clock, Some(opened)),
            Err(OpenError::Gone) if thread.is_some() => {}
            Err(OpenError::Gone) => self.push_post(bundle, place, start, None, None),
            Err(setback) => return Err(setback),
        }
        Ok(())
    }

    /// Without `opened`, the post is lost until upkeep can open it.
    pub(super) fn push_post(
        &mut self,
        bundle: usize,
        place: Where,
        start: Start,
        clock: Option<usize>,
        opened: Option<Opened>,
    ) {
        let Where {
            cpu,
            thread,
            cgroup,
        } = place;
        let health = if opened.is_some() {
            GroupState::Sound
        } else {
            GroupState::Lost
        };
        let opened = opened.unwrap_or_default();
        let first = self.table.manifest().slots.end().0;
        for (position, &event) in self.bundles[bundle].events.iter().enumerate() {
            self.table.add(Slot {
                event,
                cpu,
                thread,
                cgroup: cgroup.map(|id| self.cgroups[id.0].name.as_str().into()),
                supported: !opened.refused.contains(&position),
            });
        }
        self.tracks
            .resize(self.table.manifest().slots.end().0, Track::default());
        let (slots, on) = (first..self.tracks.len(), start != Start::Disabled);
        self.posts.push(OpenGroup {
            bundle,
            cpu,
            thread,
            cgroup,
            slots,
            groups: opened.groups,
            clock,
            on,
            was_on: on,
            stayed_on: false,
            has_gap: false,
            health,
        });
    }

    fn clock_for(&mut self, bundle: usize, site: Site) -> Result<Option<usize>, OpenError> {
        let PidArg::Thread(thread) = site.watched else {
            return Ok(None);
        };
        let events = self.bundles[bundle]
            .events
            .iter()
            .map(|&id| self.plan.event(id));
        let core_type = events
            .filter(|event| event.pmu.is_core() && self.machine.is_hybrid())
            .find_map(|event| match event.pmu.scope() {
                Ok(PmuScope::Core(cpus)) => cpus.clone(),
                _ => None,
            });
        let inherit = self.plan.event(self.bundles[bundle].events[0]).attr.inherit;
        let cpus = site.cpu.map(|cpu| CpuSet::from_iter([cpu])).or(core_type);
        cpus.map(|cpus| self.clocks.open(self.kernel, thread, &cpus, inherit, site))
            .transpose()
    }

    /// Brings what depends on the set of slots up to date.
    pub(super) fn describe_places(&mut self) {
        self.order = (0..self.posts.len()).collect();
        self.order.sort_by_key(|&index| self.posts[index].cpu);
        let places: Vec<_> = self
            .table
            .manifest()
            .slots
            .iter()
            .map(|(_, slot)| (slot.cpu, slot.thread))
            .collect();
        for (cpu, thread) in places {
            if let Some(cpu) = cpu
                && self.detail > TopologyDetail::None
                && !self.table.manifest().locations.contains_key(&cpu)
            {
                self.table
                    .locate_cpu(cpu, self.machine.topology().location(cpu, self.detail));
            }
            if let Some(thread) = thread
                && self.thread_names
                && !self.table.manifest().thread_names.contains_key(&thread)
            {
                self.table
                    .name_thread(thread, self.machine.task_name(thread).unwrap_or_default());
            }
        }
    }

    pub(super) fn explain(&self, setback: OpenError) -> Diagnostic {
        match setback {
            OpenError::Fatal(error) => error,
            OpenError::Gone => Diagnostic::new("what was to be counted has gone"),
            OpenError::OutOfDescriptors => {
                let cgroups = if self.plan.each_cgroup.is_some() {
                    self.folders.len()
                } else {
                    1
                };
                let places = |bundle: &GroupSpec| match &bundle.placement {
                    Placement::Task => self.threads,
                    Placement::TaskOn(cpus) => self.threads * (cpus.len() + 1),
                    Placement::Cpus(cpus) => cgroups * cpus.len(),
                };
                let clocks = if self.machine.is_hybrid() {
                    self.threads * self.machine.online().map_or(0, CpuSet::len)
                } else {
                    0
                };
                let counters: usize = self
                    .bundles
                    .iter()
                    .map(|bundle| bundle.events.len() * places(bundle))
                    .sum();
                refusal::out_of_descriptors(
                    counters + clocks + self.folders.len(),
                    self.kernel.descriptor_limit(),
                )
            }
        }
    }
}
