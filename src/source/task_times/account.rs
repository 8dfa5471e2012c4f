//! Divides the life of one thread into time on a CPU, runnable, waiting for a disk and asleep.
//!
//! The kernel keeps totals of the first three. Sleep is what is left of the time that has passed.

use std::time::{Duration, Instant};

use crate::machine::{CpuTimes, SchedulerTimes, TaskStatus, Tasks};
use crate::resolve::Tool;
use crate::stream::Tid;

/// What procfs says of a thread at one moment.
#[derive(Clone, Copy)]
pub(super) struct ThreadSample {
    at: Instant,
    scheduler: SchedulerTimes,
    /// In clock ticks, and so good only for their ratio.
    modes: CpuTimes,
    on_disk: Duration,
    is_running: bool,
    sleeps: Option<u64>,
}

impl ThreadSample {
    /// Reads `thread`, or returns `None` if it is gone.
    pub fn read(tasks: Tasks, thread: Tid) -> Option<Self> {
        let scheduler = SchedulerTimes::read(tasks, thread);
        let status = TaskStatus::read(tasks, thread)?;
        let (modes, on_disk) = tasks.thread_and_disk_times(thread)?;

        // Without `CONFIG_SCHED_INFO`, only the time on a CPU is asked for.
        let in_ticks = SchedulerTimes {
            on_cpu: modes.user + modes.system,
            runnable: Duration::ZERO,
        };
        Some(Self {
            scheduler: scheduler.unwrap_or(in_ticks),
            at: Instant::now(),
            modes,
            on_disk,
            is_running: status.is_running(),
            sleeps: status.sleeps(),
        })
    }
}

/// The parts of a thread's life. None of them ever falls.
#[derive(Clone, Copy, Default)]
pub(super) struct ThreadLife {
    /// For how long it was counted.
    pub elapsed: Duration,
    on_cpu: Duration,
    /// The part of `on_cpu` that was spent in the kernel.
    in_kernel: Duration,
    runnable: Duration,
    on_disk: Duration,
    asleep: Duration,
    /// The kernel's own total, which lacks the wait that is going on.
    finished_waits: Duration,
}

impl ThreadLife {
    /// Adds the time between two samples.
    pub fn add(&mut self, earlier: &ThreadSample, later: &ThreadSample) {
        let (before, after) = (earlier.scheduler, later.scheduler);
        let on_cpu = after.on_cpu.saturating_sub(before.on_cpu);

        self.elapsed += later.at - earlier.at;
        self.on_cpu += on_cpu;
        self.in_kernel += on_cpu.mul_f64(kernel_share(earlier.modes, later.modes));
        self.on_disk += later.on_disk.saturating_sub(earlier.on_disk);
        self.finished_waits += after.runnable.saturating_sub(before.runnable);
        self.runnable = self.runnable.max(self.finished_waits);

        // A starved thread may be in one wait for a whole interval, and must not seem to sleep.
        let unexplained = self.elapsed.saturating_sub(self.total());
        if earlier.is_running && earlier.sleeps == later.sleeps {
            self.runnable += unexplained;
        } else {
            self.asleep += unexplained;
        }
    }

    fn total(&self) -> Duration {
        self.on_cpu + self.runnable + self.on_disk + self.asleep
    }

    /// The part that `tool` stands for.
    pub fn part(&self, tool: Tool) -> Duration {
        match tool {
            Tool::OnCpu => self.on_cpu,
            Tool::User => self.on_cpu.saturating_sub(self.in_kernel),
            Tool::System => self.in_kernel,
            Tool::Runnable => self.runnable,
            Tool::OnDisk => self.on_disk,
            Tool::Asleep => self.asleep,
            _ => self.total(),
        }
    }
}

/// The share of the kernel in the CPU time between two samples. If not a tick has passed, it is
/// that of the whole life, and failing that none, as in `cputime_adjust`.
fn kernel_share(earlier: CpuTimes, later: CpuTimes) -> f64 {
    for times in [later.since(earlier), later] {
        if times != CpuTimes::ZERO {
            return times.system.div_duration_f64(times.user + times.system);
        }
    }
    0.0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Milliseconds passed, on a CPU and in finished waits, and how often the thread has slept.
    type Totals = (u64, u64, u64, u64);

    /// The milliseconds on a CPU, runnable and asleep of a thread that is running at each sample.
    fn parts(samples: &[Totals]) -> [u128; 3] {
        let start = Instant::now();
        let sample = |&(passed, on_cpu, runnable, sleeps): &Totals| ThreadSample {
            at: start + Duration::from_millis(passed),
            scheduler: SchedulerTimes {
                on_cpu: Duration::from_millis(on_cpu),
                runnable: Duration::from_millis(runnable),
            },
            modes: CpuTimes::ZERO,
            on_disk: Duration::ZERO,
            is_running: true,
            sleeps: Some(sleeps),
        };

        let mut account = ThreadLife::default();
        for pair in samples.windows(2) {
            account.add(&sample(&pair[0]), &sample(&pair[1]));
        }
        [Tool::OnCpu, Tool::Runnable, Tool::Asleep].map(|tool| account.part(tool).as_millis())
    }

    #[test]
    fn sleep_is_what_the_kernel_does_not_account_for() {
        assert_eq!(parts(&[(0, 5, 5, 0), (100, 35, 15, 1)]), [30, 10, 60]);
    }

    #[test]
    fn a_wait_that_spans_a_sample_is_counted_once_and_not_as_sleep() {
        let waiting = [(0, 0, 0, 0), (100, 0, 0, 0), (200, 10, 150, 1)];

        assert_eq!(parts(&waiting[..2]), [0, 100, 0]);
        assert_eq!(parts(&waiting), [10, 150, 40]);
    }
}
