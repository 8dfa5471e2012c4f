//! Measures how long a task ran on a set of CPUs, such as those of one core type.
//!
//! A counter that follows a task but exists on some CPUs only has `time_running < time_enabled`
//! whenever the task is elsewhere (`event_filter_match`), as if it were multiplexed. Scaling that
//! would invent counts. So a `dummy` event on each of those CPUs gives the time for which the
//! counter really could have run.
//!
//! A pinned group has a clock too, which shows the time for which it had lost its counters.

use std::collections::HashMap;

use super::opener::{OpenError, OpenTarget};
use crate::cpus::CpuSet;
use crate::stream::Tid;
use crate::sys::{CounterFd, Errno, Kernel, PidArg, Start};

/// What one clock measures.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClockSpec {
    pub thread: Tid,
    /// `None` for all CPUs.
    pub cpus: Option<CpuSet>,
    pub inherit: bool,
}

/// The index of a clock in [`TaskClocks`].
#[derive(Clone, Copy)]
pub(super) struct TaskClockId(usize);

#[derive(Default)]
struct TaskClock {
    counters: Vec<CounterFd>,
    /// The sum of their `time_running` at the last read.
    nanoseconds: u64,
    /// How much of that passed before the run began.
    baseline: u64,
}

/// All the clocks of a run. Groups that need the same clock share it.
#[derive(Default)]
pub(super) struct TaskClocks {
    clocks: Vec<TaskClock>,
    ids: HashMap<ClockSpec, TaskClockId>,
}

impl TaskClocks {
    /// Returns the clock for `spec`, and opens it if it is new.
    pub fn open(
        &mut self,
        kernel: &dyn Kernel,
        spec: ClockSpec,
        start: Start,
    ) -> Result<TaskClockId, OpenError> {
        if let Some(&id) = self.ids.get(&spec) {
            return Ok(id);
        }

        let id = TaskClockId(self.clocks.len());
        self.clocks.push(TaskClock::default());
        let cpus = match &spec.cpus {
            Some(cpus) => cpus.iter().map(Some).collect(),
            None => vec![None],
        };
        for cpu in cpus {
            let target = OpenTarget {
                pid: PidArg::Thread(spec.thread),
                cpu,
                start,
            };
            match kernel.open(&target.dummy(spec.inherit)) {
                Ok(counter) => self.clocks[id.0].counters.push(counter),
                Err(Errno::MFILE | Errno::NFILE) => return Err(OpenError::OutOfDescriptors),
                // The CPU is offline or the thread has ended, so there is no time to measure.
                Err(_) => {}
            }
        }

        self.ids.insert(spec, id);
        Ok(id)
    }

    /// Reads every clock, for [`Self::nanoseconds`].
    pub fn read(&mut self, kernel: &dyn Kernel) {
        for clock in &mut self.clocks {
            clock.nanoseconds = 0;
            for counter in &clock.counters {
                let mut words = [0; 3];
                if kernel.read(counter, &mut words).is_ok() {
                    let [_value, _enabled, running] = words;
                    clock.nanoseconds += running;
                }
            }
        }
    }

    /// Sets every clock to zero.
    pub fn reset(&mut self, kernel: &dyn Kernel) {
        self.read(kernel);
        for clock in &mut self.clocks {
            clock.baseline = clock.nanoseconds;
        }
    }

    /// What a clock showed at the last read.
    pub fn nanoseconds(&self, id: TaskClockId) -> u64 {
        let clock = &self.clocks[id.0];
        clock.nanoseconds.saturating_sub(clock.baseline)
    }

    pub fn set_enabled(&self, kernel: &dyn Kernel, enabled: bool) {
        for counter in self.clocks.iter().flat_map(|clock| &clock.counters) {
            let _ = kernel.set_enabled(counter, enabled);
        }
    }

    pub fn close(&mut self, kernel: &dyn Kernel) {
        self.ids.clear();
        for counter in self.clocks.drain(..).flat_map(|clock| clock.counters) {
            kernel.close(counter);
        }
    }
}
