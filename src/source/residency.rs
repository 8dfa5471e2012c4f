//! How long a task ran on a set of CPUs, such as one type of core.
//!
//! A counter that follows a task but exists on some CPUs only looks multiplexed whenever the task is
//! elsewhere. Scaling that would invent counts, so a software event on each of those CPUs measures
//! the time for which the counter really could have run.

use std::collections::HashMap;

use super::opener::{OpenError, Site};
use crate::attr::Attr;
use crate::cpus::CpuSet;
use crate::resolve::Generic;
use crate::stream::Tid;
use crate::sys::{CounterFd, Errno, Kernel, OpenArgs, PidArg};

#[derive(Default)]
pub(super) struct Clocks {
    list: Vec<Clock>,
    known: HashMap<Watch, usize>,
}

/// What a clock times.
#[derive(PartialEq, Eq, Hash)]
struct Watch {
    thread: Tid,
    cpus: CpuSet,
    inherit: bool,
}

#[derive(Default)]
struct Clock {
    counters: Vec<CounterFd>,
    /// Nanoseconds, as last read.
    time: u64,
    before_run: u64,
}

impl Clocks {
    pub fn open(
        &mut self,
        kernel: &dyn Kernel,
        thread: Tid,
        cpus: &CpuSet,
        inherit: bool,
        site: Site,
    ) -> Result<usize, OpenError> {
        let index = *self
            .known
            .entry(Watch {
                thread,
                cpus: cpus.clone(),
                inherit,
            })
            .or_insert(self.list.len());
        if index < self.list.len() {
            return Ok(index);
        }
        self.list.push(Clock::default());
        let attr = Attr {
            inherit,
            ..Generic::DUMMY.attr().user_only()
        };
        for cpu in cpus.iter() {
            let opening = OpenArgs {
                pid: PidArg::Thread(thread),
                start: site.start,
                ..OpenArgs::trial(attr, Some(cpu))
            };
            match kernel.open(&opening) {
                Ok(counter) => self.list[index].counters.push(counter),
                Err(Errno::MFILE | Errno::NFILE) => return Err(OpenError::OutOfDescriptors),
                // The CPU is offline or the thread has ended, so there is no time to measure.
                Err(_) => {}
            }
        }
        Ok(index)
    }

    pub fn read(&mut self, kernel: &dyn Kernel) {
        let running = |counter: &CounterFd| {
            let mut words = [0; 3];
            kernel.read(counter, &mut words).map_or(0, |_| words[2])
        };
        self.list
            .iter_mut()
            .for_each(|clock| clock.time = clock.counters.iter().map(running).sum());
    }

    pub fn zero(&mut self) {
        self.list
            .iter_mut()
            .for_each(|clock| clock.before_run = clock.time);
    }

    pub fn time(&self, clock: usize) -> u64 {
        self.list[clock]
            .time
            .saturating_sub(self.list[clock].before_run)
    }

    pub fn switch(&self, kernel: &dyn Kernel, on: bool) {
        for counter in self.list.iter().flat_map(|clock| &clock.counters) {
            let _ = kernel.set_enabled(counter, on);
        }
    }

    pub fn close(&mut self, kernel: &dyn Kernel) {
        self.known.clear();
        self.list
            .drain(..)
            .flat_map(|clock| clock.counters)
            .for_each(|counter| kernel.close(counter));
    }
}
