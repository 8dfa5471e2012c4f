//! The calls that open and read counters, as a trait and on the real kernel.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::os::fd::AsRawFd;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::affinity::Affinity;
use super::deferred_close::close_in_background;
use super::perf::{CounterFd, OpenArgs};
use super::task_records::{RecordArgs, RecordBuffer};
use crate::cpus::Cpu;

/// How many descriptors counters leave free, so that sysfs and procfs can still be read.
const SPARE_DESCRIPTORS: u64 = 3;

/// The kernel's interface to counters: perf_event_open(2) and the calls on its descriptors.
pub trait Kernel {
    /// Opens a counter.
    fn open(&self, args: &OpenArgs) -> Result<CounterFd, Errno>;

    /// Sets a tracepoint's filter (`PERF_EVENT_IOC_SET_FILTER`).
    fn set_filter(&self, counter: &CounterFd, filter: &str) -> Result<(), Errno>;

    /// Enables or disables a group through its leader (`PERF_EVENT_IOC_ENABLE` and `_DISABLE`).
    fn set_enabled(&self, leader: &CounterFd, enabled: bool) -> Result<(), Errno>;

    /// Reads a counter into `words`, and returns how many of them it filled.
    ///
    /// They are `value, time_enabled, time_running`, or for a group `nr, time_enabled,
    /// time_running, values…`. A pinned event that lost its counter fills none (`__perf_read`).
    fn read(&self, counter: &CounterFd, words: &mut [u64]) -> Result<usize, Errno>;

    /// Closes a counter.
    fn close(&self, counter: CounterFd);

    /// Moves the calling thread to `cpu`, or with `None` gives it back its original affinity.
    ///
    /// Reading a counter from another CPU interrupts the one that it is on (`perf_event_read`).
    fn set_affinity(&self, cpu: Option<Cpu>);

    /// The most descriptors that the process may have open (`RLIMIT_NOFILE`).
    fn descriptor_limit(&self) -> u64;

    /// `CLOCK_MONOTONIC_RAW` in nanoseconds, which keeps pace with the times of counters.
    fn raw_time(&self) -> u64;

    /// Opens a ring buffer for the forks, execs and exits of a task, if this kernel can.
    fn open_records(&self, _args: &RecordArgs) -> Option<RecordBuffer> {
        None
    }

    /// Opens a counter and closes it again, to see whether the kernel accepts it.
    fn try_open(&self, args: &OpenArgs) -> Result<(), Errno> {
        let counter = self.open(args)?;
        self.close(counter);
        Ok(())
    }
}

/// The real [`Kernel`]. Creating one changes nothing in the process.
#[derive(Default)]
pub struct LinuxKernel {
    hard_descriptor_limit: OnceCell<u64>,
    original_affinity: OnceCell<Affinity>,
    /// One disabled counter for each tracepoint that was counted, by the tracepoint's id.
    ///
    /// Closing the last counter of a tracepoint waits 50 ms or more for RCU grace periods
    /// (`perf_trace_event_unreg`). Keeping one spares every run of a repeat that wait.
    kept_tracepoints: RefCell<BTreeMap<u64, CounterFd>>,
}

impl LinuxKernel {
    /// A handle on the running kernel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Closes the kept tracepoints without the wait that dropping `self` would have.
    pub fn close_in_background(&self) {
        close_in_background(self.kept_tracepoints.take().into_values().collect());
    }

    /// A new descriptor gets the lowest free number, so all below `newest` are in use.
    fn leaves_spare_descriptors(&self, newest: &impl AsRawFd) -> bool {
        let limit = self
            .hard_descriptor_limit
            .get_or_init(|| getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX));
        newest.as_raw_fd() as u64 + SPARE_DESCRIPTORS < *limit
    }
}

impl Kernel for LinuxKernel {
    fn open(&self, args: &OpenArgs) -> Result<CounterFd, Errno> {
        let counter = CounterFd::open(args)?;
        if !self.leaves_spare_descriptors(&counter) {
            return Err(Errno::MFILE);
        }
        Ok(counter)
    }

    fn open_records(&self, args: &RecordArgs) -> Option<RecordBuffer> {
        let buffer = RecordBuffer::open(args).ok()?;
        self.leaves_spare_descriptors(&buffer).then_some(buffer)
    }

    fn set_filter(&self, counter: &CounterFd, filter: &str) -> Result<(), Errno> {
        counter.set_filter(filter)
    }

    fn set_enabled(&self, leader: &CounterFd, enabled: bool) -> Result<(), Errno> {
        leader.set_enabled(enabled)
    }

    fn read(&self, counter: &CounterFd, words: &mut [u64]) -> Result<usize, Errno> {
        counter.read(words)
    }

    fn close(&self, counter: CounterFd) {
        if let Some(tracepoint) = counter.tracepoint() {
            let mut kept = self.kept_tracepoints.borrow_mut();
            kept.entry(tracepoint).or_insert_with(|| {
                let _ = counter.set_enabled(false);
                counter
            });
        }
    }

    fn set_affinity(&self, cpu: Option<Cpu>) {
        let original = self.original_affinity.get_or_init(Affinity::current);
        match cpu {
            Some(cpu) => original.narrow_to(cpu),
            None => original.restore(),
        }
    }

    fn descriptor_limit(&self) -> u64 {
        getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
    }

    fn raw_time(&self) -> u64 {
        let time = clock_gettime(ClockId::MonotonicRaw);
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
}
