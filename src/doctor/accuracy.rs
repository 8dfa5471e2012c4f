//! Counts work of known size.
//!
//! Some hypervisors offer counters that open and then read zero or something else. Nothing but a
//! known answer shows that.

use std::num::NonZeroU64;

use serde_json::json;

use super::finding::{Finding, Grade};
use crate::attr::Attr;
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::Generic;
use crate::source::permission::is_denial;
use crate::sys::known_work::{COUNT_DOWN, touch_pages};
use crate::sys::{CounterFd, Errno, Kernel, OpenArgs};

const LOOP_ITERATIONS: NonZeroU64 = NonZeroU64::new(2_000_000).unwrap();
const PAGES: usize = 1000;
/// Enabling the counter, and interrupts, add far less than this.
const TOLERANCE_PERCENT: u64 = 2;
/// A count is false only if it is false every time.
const MAX_ATTEMPTS: usize = 3;

/// Does work of known size.
type Work<'a> = &'a dyn Fn() -> Result<(), NoCount>;

/// One event, counted over work that should cause it `expected` times.
struct CountTest {
    event: String,
    expected: u64,
    counted: Result<u64, NoCount>,
}

/// Why a test gave no count.
enum NoCount {
    Refused(Errno),
    /// The event did not have a counter for the whole of the work.
    Multiplexed,
    NoMemory,
}

impl CountTest {
    fn run(kernel: &dyn Kernel, event: String, attr: Attr, expected: u64, work: Work) -> Self {
        let mut test = Self {
            event,
            expected,
            counted: count(kernel, attr, work),
        };

        for _ in 1..MAX_ATTEMPTS {
            if test.grade() != Grade::Ok {
                test.counted = count(kernel, attr, work).or(test.counted);
            }
        }
        test
    }

    fn grade(&self) -> Grade {
        let tolerance = self.expected * TOLERANCE_PERCENT / 100;

        match self.counted {
            Ok(counted) if counted.abs_diff(self.expected) <= tolerance => Grade::Ok,
            Ok(_) => Grade::Wrong,
            Err(NoCount::Refused(errno)) if is_denial(errno) => Grade::Skipped,
            Err(NoCount::NoMemory) => Grade::Skipped,
            Err(NoCount::Refused(_) | NoCount::Multiplexed) => Grade::Limited,
        }
    }

    fn describe(&self) -> String {
        let event = &self.event;

        match self.counted {
            Ok(counted) => format!("{event}: {counted} for {}", self.expected),
            Err(NoCount::Refused(errno)) => format!("{event}: does not open: {errno}"),
            Err(NoCount::Multiplexed) => format!("{event}: opens, but got no counter of its own"),
            Err(NoCount::NoMemory) => format!("{event}: no memory for the test"),
        }
    }
}

/// Counts `attr` on this thread while it does `work`.
fn count(kernel: &dyn Kernel, attr: Attr, work: Work) -> Result<u64, NoCount> {
    let args = OpenArgs::trial(attr, None);
    let counter = kernel.open(&args).map_err(NoCount::Refused)?;

    let counted = count_on(kernel, &counter, work);
    kernel.close(counter);
    counted
}

fn count_on(kernel: &dyn Kernel, counter: &CounterFd, work: Work) -> Result<u64, NoCount> {
    kernel
        .set_enabled(counter, true)
        .map_err(NoCount::Refused)?;
    work()?;
    kernel
        .set_enabled(counter, false)
        .map_err(NoCount::Refused)?;

    let mut reading = [0; 3];
    kernel
        .read(counter, &mut reading)
        .map_err(NoCount::Refused)?;

    let [value, enabled, running] = reading;
    if running == 0 || running < enabled {
        return Err(NoCount::Multiplexed);
    }
    Ok(value)
}

/// One finding for all of `tests`, with the worst of their grades.
fn summarise(tests: &[CountTest]) -> Finding {
    let grade = tests.iter().map(CountTest::grade).max();
    let descriptions: Vec<_> = tests.iter().map(CountTest::describe).collect();
    let facts: Vec<_> = tests
        .iter()
        .map(|test| {
            let counted = test.counted.as_ref().ok();
            json!({"event": test.event, "expected": test.expected, "counted": counted})
        })
        .collect();

    Finding::new(grade.unwrap_or(Grade::Skipped), descriptions.join("; ")).fact("tests", facts)
}

/// Whether page faults are counted right.
pub fn software(kernel: &dyn Kernel) -> Finding {
    let attr = Generic::PAGE_FAULTS.attr().user_only();
    let work = || touch_pages(PAGES).map_err(|_| NoCount::NoMemory);

    let test = CountTest::run(kernel, "page-faults".to_owned(), attr, PAGES as u64, &work);
    summarise(&[test])
}

/// Whether instructions and branches are counted right, on each type of core.
pub fn hardware(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let Some(count_down) = COUNT_DOWN else {
        let summary = "there is no loop of known size for this architecture";
        return Finding::new(Grade::Skipped, summary);
    };
    if machine.cores().is_empty() {
        return Finding::new(Grade::Skipped, "there is no hardware PMU to test");
    }

    let work = || {
        count_down(LOOP_ITERATIONS);
        Ok(())
    };
    let per_iteration = [
        (Generic::INSTRUCTIONS, "instructions", 2),
        (Generic::BRANCHES, "branches", 1),
    ];

    let mut tests = Vec::new();
    for pmu in machine.cores() {
        move_to_cores_of(pmu, kernel);
        for (event, name, times) in per_iteration {
            let name = if machine.is_hybrid() {
                format!("{}/{name}/", pmu.name)
            } else {
                name.to_owned()
            };
            let attr = event.probe_attr(machine, pmu);
            let expected = times * LOOP_ITERATIONS.get();
            tests.push(CountTest::run(kernel, name, attr, expected, &work));
        }
        kernel.set_affinity(None);
    }

    let finding = summarise(&tests);
    let was_multiplexed = |test: &CountTest| matches!(test.counted, Err(NoCount::Multiplexed));
    if finding.grade == Grade::Wrong {
        finding.fix("a hypervisor or emulator may imitate the PMU: pass the real one through (QEMU: -cpu host,pmu=on)")
    } else if tests.iter().any(was_multiplexed) {
        finding.fix("stop whatever else holds counters, and let evstat run on every type of core")
    } else {
        finding
    }
}

/// Moves this thread to a CPU of the core PMU `pmu`.
///
/// A move to a CPU outside our affinity mask does nothing, so this ends on the last one inside it.
pub(super) fn move_to_cores_of(pmu: &Pmu, kernel: &dyn Kernel) {
    if let Ok(PmuScope::Core(Some(cpus))) = pmu.scope() {
        for cpu in cpus.iter() {
            kernel.set_affinity(Some(cpu));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_wrong_beyond_the_tolerance_on_either_side() {
        let grade = |counted| {
            let test = CountTest {
                event: String::new(),
                expected: 1000,
                counted: Ok(counted),
            };
            test.grade()
        };

        assert_eq!([0, 979, 1021, u64::MAX].map(grade), [Grade::Wrong; 4]);
        assert_eq!([980, 1000, 1020].map(grade), [Grade::Ok; 3]);
    }
}
