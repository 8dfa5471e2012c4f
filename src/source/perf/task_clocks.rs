//! Measures how long a task ran on a set of CPUs, such as those of one core type.
//!
//! A counter that follows a task but exists on some CPUs only has `time_running < time_enabled`
//! whenever the task is elsewhere (`event_filter_match`), as if it were multiplexed. Scaling that
//! would invent counts. So a `dummy` event on each of those CPUs gives the time for which the
//! counter really could have run.
//!
//! A pinned group has a clock too, which shows the time for which it had lost its counters.

use std::collections::BTreeMap;

use super::opener::{OpenError, OpenTarget};
use super::permission::is_denial;
use crate::cpus::CpuSet;
use crate::diag::Diagnostic;
use crate::stream::Tid;
use crate::sys::{CounterFd, Errno, Kernel, PidArg, Start};

/// What one clock measures.
#[derive(Clone, PartialEq)]
pub(super) struct ClockSpec {
    pub thread: Tid,
    /// `None` for all CPUs.
    pub cpus: Option<CpuSet>,
    pub inherit: bool,
}

/// A clock's thread, and its index among the clocks of that.
#[derive(Clone, Copy)]
pub(super) struct TaskClockId(Tid, usize);

struct TaskClock {
    spec: ClockSpec,
    counters: Vec<CounterFd>,
    /// The sum of their `time_running` at the last read.
    nanoseconds: u64,
    /// How much of that passed before the run began.
    baseline: u64,
}

impl TaskClock {
    fn read(&mut self, kernel: &dyn Kernel) {
        self.nanoseconds = 0;
        for counter in &self.counters {
            let mut words = [0; 3];
            if kernel.read(counter, &mut words).is_ok() {
                let [_value, _enabled, running] = words;
                self.nanoseconds += running;
            }
        }
    }
}

/// All the clocks of a run. Groups that need the same clock share it.
#[derive(Default)]
pub(super) struct TaskClocks {
    clocks: BTreeMap<Tid, Vec<TaskClock>>,
}

impl TaskClocks {
    /// Returns the clock for `spec`, and opens it if it is new.
    pub fn open(
        &mut self,
        kernel: &dyn Kernel,
        spec: ClockSpec,
        start: Start,
    ) -> Result<TaskClockId, OpenError> {
        let clocks = self.clocks.entry(spec.thread).or_default();
        if let Some(index) = clocks.iter().position(|clock| clock.spec == spec) {
            return Ok(TaskClockId(spec.thread, index));
        }

        let mut counters = Vec::new();
        let cpus = match &spec.cpus {
            Some(cpus) => cpus.iter().map(Some).collect(),
            None => vec![None],
        };
        for cpu in cpus {
            let target = OpenTarget {
                pid: PidArg::Thread(spec.thread.in_kernel()),
                cpu,
                start,
            };
            match kernel.open(&target.dummy(spec.inherit)) {
                Ok(counter) => counters.push(counter),
                // The CPU is offline or absent, or the thread has ended, so there is no time to measure.
                Err(Errno::NODEV | Errno::INVAL | Errno::SRCH) => {}
                // The open of the event itself reports this.
                Err(errno) if is_denial(errno) => {}
                // A clock that read zero would make a multiplexed count look whole.
                Err(errno) => {
                    for counter in counters {
                        kernel.close(counter);
                    }
                    return Err(match errno {
                        Errno::MFILE | Errno::NFILE => OpenError::OutOfDescriptors,
                        _ => Diagnostic::new(format!("cannot open a task clock: {errno}")).into(),
                    });
                }
            }
        }

        let id = TaskClockId(spec.thread, clocks.len());
        clocks.push(TaskClock {
            spec,
            counters,
            nanoseconds: 0,
            baseline: 0,
        });
        Ok(id)
    }

    /// Reads every clock, for [`Self::nanoseconds`].
    pub fn read(&mut self, kernel: &dyn Kernel) {
        for clock in self.clocks.values_mut().flatten() {
            clock.read(kernel);
        }
    }

    /// Reads the clocks of `thread` alone.
    pub fn read_thread(&mut self, kernel: &dyn Kernel, thread: Tid) {
        for clock in self.clocks.get_mut(&thread).into_iter().flatten() {
            clock.read(kernel);
        }
    }

    /// Sets every clock to zero.
    pub fn reset(&mut self, kernel: &dyn Kernel) {
        self.read(kernel);
        for clock in self.clocks.values_mut().flatten() {
            clock.baseline = clock.nanoseconds;
        }
    }

    /// What a clock showed at the last read.
    pub fn nanoseconds(&self, id: TaskClockId) -> u64 {
        let clock = &self.clocks[&id.0][id.1];
        clock.nanoseconds.saturating_sub(clock.baseline)
    }

    pub fn set_enabled(&self, kernel: &dyn Kernel, enabled: bool) {
        for counter in self
            .clocks
            .values()
            .flatten()
            .flat_map(|clock| &clock.counters)
        {
            let _ = kernel.set_enabled(counter, enabled);
        }
    }

    pub fn close(&mut self, kernel: &dyn Kernel) {
        while let Some(&thread) = self.clocks.keys().next() {
            self.close_thread(kernel, thread);
        }
    }

    /// Closes the clocks of `thread`, whose groups must be gone.
    pub fn close_thread(&mut self, kernel: &dyn Kernel, thread: Tid) {
        let clocks = self.clocks.remove(&thread).unwrap_or_default();
        for counter in clocks.into_iter().flat_map(|clock| clock.counters) {
            kernel.close(counter);
        }
    }
}
