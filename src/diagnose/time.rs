//! Divides a run's wall time into waiting, other tasks, the kernel and computing.
//!
//! The shares of `-M Waits` are of all tasks' lives, in which a shell that waits for its busy child
//! is asleep. Here a run waits only for as long as its tasks, taken together, wanted no CPU.

use super::findings::{Diagnosis, Share};
use crate::aggregate::Frame;
use crate::spec::event_name;
use crate::stream::Subject;

pub(super) const WAITING: &str = "waiting";
pub(super) const ASLEEP: &str = "asleep";
pub(super) const ON_DISK: &str = "on_disk";
pub(super) const STARVED: &str = "starved_of_cpu";
pub(super) const OFF_CPU: &str = "off_cpu";
pub(super) const KERNEL: &str = "kernel";
pub(super) const PAGE_FAULTS: &str = "page_faults";
pub(super) const SYSTEM_CALLS: &str = "system_calls";
pub(super) const COMPUTING: &str = "computing";

/// A shorter run is mostly the start of its process.
const MIN_SECONDS: f64 = 0.05;
/// The share of the wall time that makes waiting, or running, the cause.
const MAJORITY: f64 = 0.5;
/// The share that makes other tasks the cause. One rival on its CPU takes half, or a little less.
const STARVED_SHARE: f64 = 0.4;
/// The share of the CPU time that makes the kernel the cause. A loop that does nothing but system
/// calls still spends up to half of its time in user mode.
const KERNEL_SHARE: f64 = 0.4;
/// A share besides the cause that is worth a remark.
const NOTABLE_SHARE: f64 = 0.25;
/// The kernel tells user from system time by a sample at each tick (`account_process_tick`). This is
/// the longest tick, at `CONFIG_HZ=100`.
const TICK_SECONDS: f64 = 0.01;

/// The most time that a fault of a small page takes, with a hypervisor's part in it.
const SLOW_FAULT_SECONDS: f64 = 15e-6;
/// The same for a transparent huge page, which the kernel must clear.
const SLOW_HUGE_FAULT_SECONDS: f64 = 0.5e-3;
/// The same if the huge page is new to the machine, so that a hypervisor must fault it in too.
const SLOW_NEW_HUGE_FAULT_SECONDS: f64 = 2e-3;
const HUGE_PAGE_BYTES: f64 = 2.0 * 1024.0 * 1024.0;
/// A fault that maps more than this is of a huge page: `fault_around_bytes` is 64 KiB.
const MAX_SMALL_FAULT_BYTES: f64 = 128.0 * 1024.0;
/// Faults are ruled out only if slow ones would explain less than this share of the kernel's time.
const MINOR_SHARE: f64 = 1.0 / 3.0;

/// An event's total: a count, or seconds.
#[derive(Clone, Copy, Default)]
struct EventTotal {
    value: f64,
    is_partial: bool,
}

/// The seconds that the tasks of a run spent in each state, added up.
struct TimeSpent {
    wall: f64,
    user: EventTotal,
    system: EventTotal,
    on_cpu: f64,
    /// Zero if it is not known.
    runnable: EventTotal,
    /// `None` on a kernel without `CONFIG_SCHED_INFO`, which also lacks `runnable`.
    asleep: Option<EventTotal>,
    /// `None` if the kernel does not account for it, in which case it is part of `asleep`.
    on_disk: Option<EventTotal>,
}

/// Adds the shares of the wall time to `diagnosis`, and the causes that they support.
pub(super) fn follow(total: &Frame, diagnosis: &mut Diagnosis) {
    let Some(spent) = TimeSpent::of(total) else {
        return diagnosis
            .remark("The run has no times of tasks: it needs a command or -p, and --diagnose.");
    };
    diagnosis.busy_cpus = Some(spent.on_cpu / spent.wall);
    diagnosis.add_parts(spent.shares());

    if spent.wall < MIN_SECONDS {
        return diagnosis.remark("The run is too short to tell: give it a second or more of work.");
    }

    if spent.waiting() / spent.whole() >= MAJORITY {
        follow_waiting(&spent, diagnosis);
    } else if spent.runnable.value / spent.whole() >= STARVED_SHARE {
        diagnosis.descend(STARVED);
    } else if spent.on_cpu / spent.whole() >= MAJORITY {
        follow_cpu_time(total, &spent, diagnosis);
    } else {
        diagnosis.remark("No one cause takes most of the time.");
    }

    let mut others = diagnosis.shares.iter().filter(|share| share.depth == 0);
    let runner_up = others.find(|share| !diagnosis.is_on_path(share));
    if let Some(Share { percent, .. }) = runner_up
        && *percent >= 100.0 * NOTABLE_SHARE
        && !diagnosis.path.is_empty()
    {
        diagnosis.remark(format!(
            "It is not the only cause: the second largest has {percent:.0}% of the time."
        ));
    }
}

fn follow_waiting(spent: &TimeSpent, diagnosis: &mut Diagnosis) {
    let Some(asleep) = spent.asleep else {
        diagnosis.descend(OFF_CPU);
        return diagnosis.remark("This kernel keeps no times that tell the two apart.");
    };

    diagnosis.descend(WAITING);
    let Some(on_disk) = spent.on_disk else {
        return;
    };

    // While one task waits for the disk, the others may well be waiting for that task.
    let disk_seconds = on_disk.value.min(spent.waiting());
    let sleep_seconds = spent.waiting() - disk_seconds;
    diagnosis.add_parts(vec![
        spent.share(ASLEEP, sleep_seconds, asleep),
        spent.share(ON_DISK, disk_seconds, on_disk),
    ]);
    diagnosis.descend(if disk_seconds > sleep_seconds {
        ON_DISK
    } else {
        ASLEEP
    });
}

fn follow_cpu_time(total: &Frame, spent: &TimeSpent, diagnosis: &mut Diagnosis) {
    let (kernel, error) = spent.kernel_share();

    if kernel >= KERNEL_SHARE && kernel - error > NOTABLE_SHARE {
        diagnosis.descend(KERNEL);
        follow_kernel(total, kernel * spent.on_cpu, diagnosis);
    } else if kernel < KERNEL_SHARE && kernel + error < MAJORITY {
        diagnosis.descend(COMPUTING);
    } else {
        diagnosis.remark(
            "It runs most of the time, but too briefly to tell the kernel from its own code: \
             give it more work.",
        );
    }
}

/// Nothing measures the time in page faults. But their number bounds it, and the rest of a task's
/// time in the kernel is that of its system calls.
fn follow_kernel(total: &Frame, seconds: f64, diagnosis: &mut Diagnosis) {
    let Some(EventTotal {
        value: faults,
        is_partial,
    }) = event_total(total, "page-faults")
    else {
        return diagnosis.remark("Page faults were not counted.");
    };

    let usage = total.times.as_ref().and_then(|times| times.usage);
    let peak_bytes = usage.map(|exit| exit.peak_bytes as f64);
    let are_huge = peak_bytes.is_some_and(|peak| peak > faults * MAX_SMALL_FAULT_BYTES);
    let (kind, slow_fault) = if are_huge {
        ("page faults, many of huge pages,", SLOW_HUGE_FAULT_SECONDS)
    } else {
        ("page faults", SLOW_FAULT_SECONDS)
    };

    let evidence = format!(
        "{faults:.0} {kind} in {:.0} ms of kernel time",
        seconds * 1e3
    );
    if faults * slow_fault >= seconds {
        diagnosis.descend(PAGE_FAULTS);
        let each = seconds / faults * 1e6;
        diagnosis.remark(format!(
            "{evidence} are enough to explain it, at {each:.1} µs each."
        ));
    } else if is_partial {
        diagnosis.remark("Some page faults were not counted, so they cannot be ruled out.");
    } else if most_seconds_in(faults, peak_bytes) < MINOR_SHARE * seconds {
        diagnosis.descend(SYSTEM_CALLS);
        diagnosis.remark(format!("{evidence} are too few to explain it."));
    } else {
        diagnosis.remark(format!(
            "{evidence} neither explain it nor can be ruled out: faults of huge pages take up to \
             2 ms each."
        ));
    }
}

/// The most time that `faults` can take. All may be of huge pages, however low the peak of memory:
/// a program can map and unmap the same few over and over. The peak bounds only how many are new.
fn most_seconds_in(faults: f64, peak_bytes: Option<f64>) -> f64 {
    let new = peak_bytes.map_or(faults, |peak| faults.min(peak / HUGE_PAGE_BYTES));
    new * SLOW_NEW_HUGE_FAULT_SECONDS + (faults - new) * SLOW_HUGE_FAULT_SECONDS
}

impl TimeSpent {
    fn of(total: &Frame) -> Option<Self> {
        let seconds = |name| {
            let nanoseconds = event_total(total, name)?;
            Some(EventTotal {
                value: nanoseconds.value / 1e9,
                ..nanoseconds
            })
        };
        if matches!(total.subject, Subject::System | Subject::Cpus(_)) {
            return None;
        }
        let (user, system) = (seconds("user_time")?, seconds("system_time")?);

        let spent = Self {
            wall: total.window.counting.as_secs_f64(),
            user,
            system,
            // The second also has the time of tasks that could not be followed, and of their exits.
            on_cpu: seconds("on_cpu_time")
                .unwrap_or_default()
                .value
                .max(user.value + system.value),
            runnable: seconds("runnable_time").unwrap_or_default(),
            on_disk: seconds("on_disk_time"),
            asleep: seconds("asleep_time"),
        };
        (spent.wall > 0.0).then_some(spent)
    }

    /// What the shares are of: the wall time, or more if several tasks wanted a CPU at once.
    fn whole(&self) -> f64 {
        self.wall.max(self.on_cpu + self.runnable.value)
    }

    /// The wall time in which no task wanted a CPU. It is no more than they were seen to wait.
    fn waiting(&self) -> f64 {
        let unwanted = (self.whole() - self.on_cpu - self.runnable.value).max(0.0);

        match self.asleep {
            Some(asleep) => unwanted.min(asleep.value + self.on_disk.unwrap_or_default().value),
            None => unwanted,
        }
    }

    /// The kernel's share of the CPU time, and half the width of its 95% interval (Agresti-Coull).
    fn kernel_share(&self) -> (f64, f64) {
        let both = self.user.value + self.system.value;
        if both == 0.0 {
            return (0.0, 1.0);
        }

        let samples = both / TICK_SECONDS + 4.0;
        let centre = (self.system.value / TICK_SECONDS + 2.0) / samples;
        let error = 1.96 * (centre * (1.0 - centre) / samples).sqrt();
        (self.system.value / both, error)
    }

    fn shares(&self) -> Vec<Share> {
        let (kernel, error) = self.kernel_share();
        let of_cpu_time = |name, share: f64, event| Share {
            error: Some(100.0 * error * self.on_cpu / self.whole()),
            ..self.share(name, share * self.on_cpu, event)
        };

        let mut shares = vec![
            of_cpu_time(KERNEL, kernel, self.system),
            of_cpu_time(COMPUTING, 1.0 - kernel, self.user),
        ];
        if let Some(asleep) = self.asleep {
            shares.push(self.share(WAITING, self.waiting(), asleep));
            shares.push(self.share(STARVED, self.runnable.value, self.runnable));
        } else {
            shares.push(self.share(OFF_CPU, self.waiting(), self.user));
        }
        shares
    }

    /// The share that `seconds` are, which were derived from `event`.
    fn share(&self, name: &str, seconds: f64, event: EventTotal) -> Share {
        Share {
            name: name.to_owned(),
            depth: 0,
            percent: 100.0 * seconds / self.whole(),
            error: Some(0.0),
            is_of_slots: false,
            is_partial: event.is_partial,
        }
    }
}

/// The total of the event called `name`, with any modifiers, if it has one.
fn event_total(total: &Frame, name: &str) -> Option<EventTotal> {
    let row = total
        .rows
        .iter()
        .find(|row| event_name(&row.name) == name)?;

    Some(EventTotal {
        value: row.measurement.value.or_idle_zero()?,
        is_partial: row.measurement.is_partial(),
    })
}
