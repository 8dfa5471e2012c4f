//! `dummy` events that stay enabled, at most one on each CPU.

use std::collections::BTreeMap;

use super::opener::OpenTarget;
use crate::cpus::Cpu;
use crate::sys::{CounterFd, Kernel, PidArg, Start};

/// The open events, by CPU.
#[derive(Default)]
pub(super) struct CpuDummies(BTreeMap<Cpu, CounterFd>);

impl CpuDummies {
    /// Opens one for `pid` on `cpu`, unless that CPU has one. If this fails, it still has none.
    pub fn open(&mut self, kernel: &dyn Kernel, pid: PidArg, cpu: Cpu) {
        if self.0.contains_key(&cpu) {
            return;
        }

        let target = OpenTarget {
            pid,
            cpu: Some(cpu),
            start: Start::Now,
        };
        if let Ok(counter) = kernel.open(&target.dummy(false)) {
            self.0.insert(cpu, counter);
        }
    }

    /// Each event, with its CPU.
    pub fn iter(&self) -> impl Iterator<Item = (Cpu, &CounterFd)> {
        self.0.iter().map(|(&cpu, counter)| (cpu, counter))
    }

    /// Closes that of a CPU that went offline, where the kernel has stopped it.
    pub fn close_on(&mut self, kernel: &dyn Kernel, cpu: Cpu) {
        if let Some(counter) = self.0.remove(&cpu) {
            kernel.close(counter);
        }
    }

    /// Closes them all.
    pub fn close(&mut self, kernel: &dyn Kernel) {
        for counter in std::mem::take(&mut self.0).into_values() {
            kernel.close(counter);
        }
    }
}
