//! `duration_time`, `user_time` and `system_time`, which come from clocks and procfs and not from counters.

use std::time::Duration;

use crate::cpus::Cpu;
use crate::machine::{CpuTimes, Machine};
use crate::resolve::Tool;
use crate::sample::{Exit, Reading, Tid};

#[derive(Clone, Copy)]
pub(super) enum Source {
    Command(Tid),
    Process(Tid),
    Thread(Tid),
    Cpu(Cpu),
}

struct ToolSlot {
    slot: usize,
    tool: Tool,
    source: Source,
    seen: Duration,
    /// Only what passed while counting was on.
    total: Duration,
}

#[derive(Default)]
pub(super) struct Tools(Vec<ToolSlot>);

impl Tools {
    pub fn add(&mut self, slot: usize, tool: Tool, source: Source) {
        self.0.push(ToolSlot { slot, tool, source, seen: Duration::ZERO, total: Duration::ZERO });
    }

    /// Takes in the time since the last call, and keeps it if counting `was_on`.
    pub fn update(&mut self, machine: &Machine, exit: Option<&Exit>, was_on: bool) {
        let mut by_cpu = None;
        for tool in self.0.iter_mut().filter(|tool| tool.tool != Tool::Duration) {
            let times = match (tool.source, exit) {
                (Source::Command(_), Some(exit)) => Some(CpuTimes { user: exit.user, system: exit.system }),
                (Source::Command(process) | Source::Process(process), _) => machine.process_times(process),
                (Source::Thread(thread), _) => machine.thread_times(thread),
                (Source::Cpu(cpu), _) => by_cpu.get_or_insert_with(|| machine.cpu_times()).get(&cpu).copied(),
            };
            let now = times
                .map_or(tool.seen, |times| if tool.tool == Tool::User { times.user } else { times.system });
            if was_on {
                tool.total += now.saturating_sub(tool.seen);
            }
            tool.seen = tool.seen.max(now);
        }
    }

    pub fn publish(&self, readings: &mut [Reading], counting: Duration) {
        let enabled = counting.as_nanos() as u64;
        for tool in &self.0 {
            let reading = &mut readings[tool.slot];
            reading.pauses += u32::from(reading.enabled == enabled);
            let value = if tool.tool == Tool::Duration { enabled } else { tool.total.as_nanos() as u64 };
            *reading = Reading { value, enabled, running: enabled, ..*reading };
        }
    }
}
