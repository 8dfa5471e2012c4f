//! Counts work of known size. Some hypervisors offer counters that open and then read zero or
//! something else, and nothing but a known answer shows that.

use std::num::NonZeroU64;

use serde_json::json;

use super::finding::{Finding, Grade};
use crate::attr::Attr;
use crate::machine::{Machine, Pmu, PmuScope};
use crate::resolve::Generic;
use crate::source::permission::is_denial;
use crate::sys::known_work::{COUNT_DOWN, touch_pages};
use crate::sys::{Errno, Kernel, OpenArgs};

const ROUNDS: NonZeroU64 = NonZeroU64::new(2_000_000).unwrap();
const PAGES: usize = 1000;
/// Switching the counter, and interrupts, add far less than this.
const TOLERANCE_PERCENT: u64 = 2;
/// A count is false only if it is false every time.
const ATTEMPTS: usize = 3;

const INSTRUCTIONS: Generic = Generic::Hardware(1);
const BRANCHES: Generic = Generic::Hardware(4);
const PAGE_FAULTS: Generic = Generic::Software(2);

struct Test {
    event: String,
    expected: u64,
    result: Result<u64, Miss>,
}

enum Miss {
    Refused(Errno),
    /// It did not have a counter for the whole of the work.
    Crowded,
    NoMemory,
}

impl Test {
    fn run(
        kernel: &dyn Kernel,
        event: String,
        attr: Attr,
        expected: u64,
        work: &dyn Fn() -> bool,
    ) -> Self {
        let mut test = Self {
            event,
            expected,
            result: count(kernel, attr, work),
        };
        for _ in 1..ATTEMPTS {
            if test.grade() != Grade::Ok {
                test.result = count(kernel, attr, work).or(test.result);
            }
        }
        test
    }

    fn grade(&self) -> Grade {
        match self.result {
            Ok(counted)
                if counted.abs_diff(self.expected) <= self.expected * TOLERANCE_PERCENT / 100 =>
            {
                Grade::Ok
            }
            Ok(_) => Grade::Wrong,
            Err(Miss::Refused(errno)) if is_denial(errno) => Grade::Skipped,
            Err(Miss::NoMemory) => Grade::Skipped,
            Err(Miss::Refused(_) | Miss::Crowded) => Grade::Limited,
        }
    }

    fn describe(&self) -> String {
        let Self {
            event,
            expected,
            result,
        } = self;
        match result {
            Ok(counted) => format!("{event}: {counted} for {expected}"),
            Err(Miss::Refused(errno)) => format!("{event}: does not open: {errno}"),
            Err(Miss::Crowded) => format!("{event}: opens, but got no counter of its own"),
            Err(Miss::NoMemory) => format!("{event}: no memory for the test"),
        }
    }
}

/// `work` says whether it could be done.
fn count(kernel: &dyn Kernel, attr: Attr, work: &dyn Fn() -> bool) -> Result<u64, Miss> {
    let counter = kernel
        .open(&OpenArgs::trial(attr, None))
        .map_err(Miss::Refused)?;
    let mut words = [0; 3];
    let done = kernel.set_enabled(&counter, true).and_then(|()| {
        let done = work();
        kernel.set_enabled(&counter, false)?;
        kernel.read(&counter, &mut words).map(|_| done)
    });
    kernel.close(counter);
    match (done.map_err(Miss::Refused)?, words) {
        (false, _) => Err(Miss::NoMemory),
        (true, [value, enabled, running]) if running > 0 && running >= enabled => Ok(value),
        _ => Err(Miss::Crowded),
    }
}

fn judge(tests: &[Test]) -> Finding {
    let grade = tests
        .iter()
        .map(Test::grade)
        .max()
        .unwrap_or(Grade::Skipped);
    let facts = tests.iter().map(
        |test| json!({"event": test.event, "expected": test.expected, "counted": test.result.as_ref().ok()}),
    );
    Finding::new(
        grade,
        Vec::from_iter(tests.iter().map(Test::describe)).join("; "),
    )
    .fact("tests", Vec::from_iter(facts))
}

pub fn software(kernel: &dyn Kernel) -> Finding {
    let (attr, work) = (PAGE_FAULTS.attr().user_only(), || {
        touch_pages(PAGES).is_ok()
    });
    judge(&[Test::run(
        kernel,
        "page-faults".to_owned(),
        attr,
        PAGES as u64,
        &work,
    )])
}

pub fn hardware(machine: &Machine, kernel: &dyn Kernel) -> Finding {
    let Some(count_down) = COUNT_DOWN else {
        return Finding::new(
            Grade::Skipped,
            "there is no loop of known size for this architecture",
        );
    };
    let work = || {
        count_down(ROUNDS);
        true
    };
    let mut tests = Vec::new();
    for pmu in machine.cores() {
        move_to_its_cores(pmu, kernel);
        for (event, name, per_round) in
            [(INSTRUCTIONS, "instructions", 2), (BRANCHES, "branches", 1)]
        {
            let name = if machine.is_hybrid() {
                format!("{}/{name}/", pmu.name)
            } else {
                name.to_owned()
            };
            tests.push(Test::run(
                kernel,
                name,
                event.probe_attr(machine, pmu),
                per_round * ROUNDS.get(),
                &work,
            ));
        }
        kernel.set_affinity(None);
    }
    if tests.is_empty() {
        return Finding::new(Grade::Skipped, "there is no hardware PMU to test");
    }
    let finding = judge(&tests);
    if finding.grade == Grade::Wrong {
        finding.fix("a hypervisor or emulator may imitate the PMU: pass the real one through (QEMU: -cpu host,pmu=on)")
    } else if tests
        .iter()
        .any(|test| matches!(test.result, Err(Miss::Crowded)))
    {
        finding.fix("stop whatever else holds counters, and let evstat run on every type of core")
    } else {
        finding
    }
}

/// A move to a CPU that we must keep off does nothing, so this ends on the last that is allowed.
fn move_to_its_cores(pmu: &Pmu, kernel: &dyn Kernel) {
    if let Ok(PmuScope::Core(Some(cpus))) = pmu.scope() {
        cpus.iter().for_each(|cpu| kernel.set_affinity(Some(cpu)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_wrong_beyond_the_tolerance_on_either_side() {
        let grade = |counted| {
            Test {
                event: String::new(),
                expected: 1000,
                result: Ok(counted),
            }
            .grade()
        };
        assert_eq!([0, 979, 1021, u64::MAX].map(grade), [Grade::Wrong; 4]);
        assert_eq!([980, 1000, 1020].map(grade), [Grade::Ok; 3]);
    }
}
