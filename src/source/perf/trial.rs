//! Finds out how many counters a PMU really has, by growing a group until the driver refuses it
//! or it stops running.

use std::os::fd::AsRawFd;

use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::plan::CounterProbe;
use crate::sys::{CounterFd, Errno, Kernel, OpenArgs, Start};

/// A driver that accepts a larger group than this does not check groups at all.
const MAX_COUNTERS: usize = 32;

/// A [`CounterProbe`] that asks the kernel. It closes its counters before it returns.
pub struct TrialOpens<'a>(pub &'a dyn Kernel);

impl CounterProbe for TrialOpens<'_> {
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8> {
        // Drivers check only the members that are enabled or wait for an exec (x86's
        // `collect_events`, Arm's `validate_event`). No exec comes, so the group never starts.
        let leader_args = OpenArgs {
            start: Start::OnExec,
            ..OpenArgs::trial(*attr, cpu)
        };
        self.grow_group(&leader_args, |_| true)
    }

    fn running_counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8> {
        let leader_args = OpenArgs {
            start: Start::Now,
            ..OpenArgs::trial(*attr, cpu)
        };
        self.grow_group(&leader_args, |leader| self.is_running(leader))
    }
}

impl TrialOpens<'_> {
    /// The largest size at which the kernel accepts a group of copies and `works` holds for it.
    fn grow_group(&self, leader_args: &OpenArgs, works: impl Fn(&CounterFd) -> bool) -> Option<u8> {
        let kernel = self.0;
        let leader = kernel.open(leader_args).ok()?;
        let sibling_args = OpenArgs {
            leader: Some(leader.as_raw_fd()),
            start: Start::Now,
            ..*leader_args
        };

        let mut group = vec![leader];
        let largest = loop {
            if !works(&group[0]) {
                break group.len() - 1;
            }
            if group.len() > MAX_COUNTERS {
                break 0;
            }
            match kernel.open(&sibling_args) {
                Ok(sibling) => group.push(sibling),
                Err(Errno::INVAL | Errno::NOSPC) => break group.len(),
                Err(_) => break 0,
            }
        };

        for counter in group.into_iter().rev() {
            kernel.close(counter);
        }
        (largest > 0).then_some(largest as u8)
    }

    /// Whether the group is on its PMU: its `time_running` advances between two reads. Adding a
    /// sibling reschedules the group at once (`__perf_install_in_context`).
    fn is_running(&self, leader: &CounterFd) -> bool {
        let time_running = || {
            let mut words = [0; 3];
            self.0.read(leader, &mut words).map(|_| words[2])
        };
        matches!((time_running(), time_running()), (Ok(first), Ok(second)) if second > first)
    }
}
