//! Finds out how many counters a PMU really has by asking for ever more.

use std::os::fd::AsRawFd;

use crate::attr::Attr;
use crate::cpus::Cpu;
use crate::plan::CounterProbe;
use crate::sys::{Errno, Kernel, OpenArgs, Start};

/// A driver that accepts this many does not check groups at all.
const MORE_THAN_ANY_PMU: usize = 33;

pub struct TrialOpens<'a>(pub &'a dyn Kernel);

impl CounterProbe for TrialOpens<'_> {
    fn counters(&self, attr: &Attr, cpu: Option<Cpu>) -> Option<u8> {
        // Drivers check only the members that are on or wait for an exec. None comes, so nothing counts.
        let leader = self
            .0
            .open(&OpenArgs {
                start: Start::OnExec,
                ..OpenArgs::trial(*attr, cpu)
            })
            .ok()?;
        let sibling = OpenArgs {
            leader: Some(leader.as_raw_fd()),
            start: Start::Now,
            ..OpenArgs::trial(*attr, cpu)
        };
        let mut opened = vec![leader];
        let refusal = (1..MORE_THAN_ANY_PMU).find_map(|_| {
            self.0
                .open(&sibling)
                .map(|counter| opened.push(counter))
                .err()
        });
        let count = opened.len();
        opened
            .into_iter()
            .rev()
            .for_each(|counter| self.0.close(counter));
        matches!(refusal, Some(Errno::INVAL | Errno::NOSPC)).then_some(count as u8)
    }
}
