//! Finds out how many counters a PMU really has, by growing a group until the driver refuses it.

use std::os::fd::AsRawFd;

use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::plan::CounterProbe;
use crate::sys::{Errno, Kernel, OpenArgs, Start};

/// A driver that accepts a larger group than this does not check groups at all.
const MAX_COUNTERS: usize = 32;

/// A [`CounterProbe`] that asks the kernel. The counters that it opens never count.
pub struct TrialOpens<'a>(pub &'a dyn Kernel);

impl CounterProbe for TrialOpens<'_> {
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8> {
        let kernel = self.0;

        // Drivers check only the members that are enabled or wait for an exec (x86's
        // `collect_events`, Arm's `validate_event`). No exec comes, so the group never starts.
        let leader_args = OpenArgs {
            start: Start::OnExec,
            ..OpenArgs::trial(*attr, cpu)
        };
        let leader = kernel.open(&leader_args).ok()?;
        let sibling_args = OpenArgs {
            leader: Some(leader.as_raw_fd()),
            start: Start::Now,
            ..leader_args
        };

        let mut group = vec![leader];
        let mut refusal = None;
        while refusal.is_none() && group.len() <= MAX_COUNTERS {
            match kernel.open(&sibling_args) {
                Ok(sibling) => group.push(sibling),
                Err(errno) => refusal = Some(errno),
            }
        }

        let accepted = group.len() as u8;
        for counter in group.into_iter().rev() {
            kernel.close(counter);
        }
        matches!(refusal, Some(Errno::INVAL | Errno::NOSPC)).then_some(accepted)
    }
}
