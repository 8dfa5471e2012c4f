//! `duration_time`, `user_time` and `system_time`, which come from clocks and procfs and not from counters.

use std::time::Duration;

use super::Counters;
use super::families::{Families, Growth};
use super::post::Track;
use super::upkeep::went_offline;
use crate::cpus::Cpu;
use crate::machine::CpuTimes;
use crate::plan::{Plan, Target};
use crate::resolve::Tool;
use crate::stream::{EventId, Exit, GapCause, Note, NoteCode, Reading, Slot, Tid};

const UNSEEN_END: &str = "user_time and system_time lack the last moments of tasks that were gone before they could be read\n\
                          task-clock has no such gap";
const UNWAITED: &str = "user_time and system_time include children that nobody waited for; the seconds of user and sys do not";
/// A few of the kernel's clock ticks.
const ROUNDING: Duration = Duration::from_millis(30);

#[derive(Clone, Copy)]
enum Source {
    /// With the children that it starts.
    Process(Tid),
    Thread(Tid),
    Cpu(Cpu),
}

struct ToolSlot {
    slot: usize,
    tool: Tool,
    source: Source,
    /// A thread's or a CPU's times, if the last look found them.
    seen: Option<CpuTimes>,
    /// Only what passed while counting was on.
    total: Duration,
    /// Since it was last published.
    has_gap: bool,
}

#[derive(Default)]
pub(super) struct Tools {
    slots: Vec<ToolSlot>,
    families: Families,
    /// They were read ahead for the next sweep.
    pub(super) are_fresh: bool,
}

impl ToolSlot {
    fn advance_to(&mut self, now: Option<CpuTimes>) -> Growth {
        match (std::mem::replace(&mut self.seen, now), now) {
            (Some(seen), Some(now)) => Growth {
                times: now.since(seen),
                has_gap: false,
            },
            (seen, now) => Growth {
                has_gap: seen != now,
                ..Growth::default()
            },
        }
    }
}

impl Tools {
    pub fn publish(&mut self, readings: &mut [Reading], counting: Duration) {
        let enabled = counting.as_nanos() as u64;
        for tool in &self.slots {
            let reading = &mut readings[tool.slot];
            reading.pauses += u32::from(reading.enabled == enabled);
            let value = if tool.tool == Tool::Duration {
                enabled
            } else {
                tool.total.as_nanos() as u64
            };
            *reading = Reading {
                value,
                enabled,
                running: enabled,
                ..*reading
            };
        }
        self.publish_gaps(readings);
    }

    pub fn publish_gaps(&mut self, readings: &mut [Reading]) {
        for tool in &mut self.slots {
            if std::mem::take(&mut tool.has_gap) {
                readings[tool.slot].add_gap(GapCause::TasksMissed);
            }
        }
    }

    fn exceed(&self, exit: &Exit) -> bool {
        self.slots.iter().any(|slot| match slot.tool {
            Tool::User => slot.total > exit.user + ROUNDING,
            Tool::System => slot.total > exit.system + ROUNDING,
            Tool::Duration => false,
        })
    }

    fn has_cpu_times(&self) -> bool {
        self.slots.iter().any(|slot| slot.tool != Tool::Duration)
    }
}

fn tools_of(plan: &Plan) -> impl Iterator<Item = (EventId, Tool)> {
    plan.events
        .iter()
        .enumerate()
        .filter_map(|(index, planned)| Some((EventId(index), planned.event.tool()?)))
}

impl Counters<'_> {
    pub(super) fn add_tools(&mut self, command: Option<Tid>) {
        if tools_of(self.plan).next().is_none() {
            return;
        }
        let processes = match &self.plan.target {
            Target::Command => command.into_iter().collect(),
            Target::Processes(processes) => processes.clone(),
            Target::AllThreads => self.machine.processes(),
            _ => Vec::new(),
        };
        let sources: Vec<Source> = match &self.plan.target {
            Target::System | Target::Cpus(_) => self.known_cpus.iter().map(Source::Cpu).collect(),
            Target::Threads(threads) => threads.iter().copied().map(Source::Thread).collect(),
            _ => processes.iter().copied().map(Source::Process).collect(),
        };
        for (event, tool) in tools_of(self.plan) {
            // There is one wall clock, and perf prints it with the first CPU or thread.
            for &source in sources.iter().take(if tool == Tool::Duration {
                1
            } else {
                usize::MAX
            }) {
                self.add_tool(event, tool, source, false);
            }
        }
        self.tools.families = match processes[..] {
            _ if processes.is_empty() || !self.tools.has_cpu_times() => Families::default(),
            [command] if self.plan.target == Target::Command => {
                Families::of_command(self.machine, command)
            }
            _ => Families::of_processes(self.machine, &processes, command),
        };
    }

    pub(super) fn add_late_tools(&mut self, cpu: Cpu) {
        for (event, tool) in tools_of(self.plan).filter(|&(_, tool)| tool != Tool::Duration) {
            self.add_tool(event, tool, Source::Cpu(cpu), true);
        }
    }

    fn add_tool(&mut self, event: EventId, tool: Tool, source: Source, is_late: bool) {
        let (cpu, thread) = match source {
            Source::Cpu(cpu) => (Some(cpu), None),
            Source::Process(task) | Source::Thread(task) => (None, Some(task)),
        };
        let seen = cpu
            .filter(|_| is_late)
            .and_then(|cpu| self.machine.cpu_times().remove(&cpu));
        let (slot, has_gap) = (self.tracks.len(), is_late && self.on);
        self.tools.slots.push(ToolSlot {
            slot,
            tool,
            source,
            seen,
            total: Duration::ZERO,
            has_gap,
        });
        self.table.add(Slot {
            event,
            cpu,
            thread,
            cgroup: None,
            supported: true,
        });
        self.tracks.push(Track::default());
    }

    /// Whether there are times that would be lost with their task unless they are looked at now and then.
    pub fn follows_task_times(&self) -> bool {
        self.tools.has_cpu_times()
            && matches!(
                self.plan.target,
                Target::Command | Target::Processes(_) | Target::Threads(_)
            )
    }

    pub fn look_at_times(&mut self) {
        self.update_tools(None, self.on);
    }

    /// A large family is slow to read, which must not fall into the window that the next sweep opens.
    pub fn read_times_ahead(&mut self) {
        self.look_at_times();
        self.tools.are_fresh = true;
    }

    /// Takes in the time since the last call, and keeps it if counting `was_on`.
    pub(super) fn update_tools(&mut self, exit: Option<&Exit>, was_on: bool) {
        if !self.tools.has_cpu_times() {
            return;
        }
        let (by_head, mut by_cpu) = (self.tools.families.look(self.machine, exit), None);
        let mut causes = Vec::new();
        for tool in self
            .tools
            .slots
            .iter_mut()
            .filter(|tool| tool.tool != Tool::Duration)
        {
            let Growth { times, has_gap } = match tool.source {
                Source::Process(process) => by_head.get(&process).copied().unwrap_or_default(),
                Source::Thread(thread) => tool.advance_to(self.machine.thread_times(thread)),
                // An offline CPU is not listed, and keeps its times for when it is back.
                Source::Cpu(cpu) => match by_cpu
                    .get_or_insert_with(|| self.machine.cpu_times())
                    .get(&cpu)
                {
                    Some(&now) => tool.advance_to(Some(now)),
                    None => Growth {
                        has_gap: true,
                        ..Growth::default()
                    },
                },
            };
            if was_on {
                tool.total += if tool.tool == Tool::User {
                    times.user
                } else {
                    times.system
                };
                tool.has_gap |= has_gap;
                causes.extend(has_gap.then(|| match tool.source {
                    Source::Cpu(cpu) => went_offline(cpu),
                    _ => Note::new(NoteCode::TaskTimesMissed, UNSEEN_END),
                }));
            }
        }
        let exit = exit.filter(|_| self.plan.target == Target::Command);
        causes.extend(
            exit.is_some_and(|exit| self.tools.exceed(exit))
                .then(|| Note::new(NoteCode::UnreapedChildren, UNWAITED)),
        );
        causes.into_iter().for_each(|note| self.remark_once(note));
    }
}
