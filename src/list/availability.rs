//! Whether the kernel would count an event that resolves.

use crate::machine::Machine;
use crate::resolve::{Event, Generic};
use crate::sys::{Errno, Kernel, LinuxKernel, OpenArgs};

/// Why `event` cannot be counted on `machine`, if it cannot.
pub(super) fn why_unavailable(machine: &Machine, event: &Event) -> Option<String> {
    if event.pmu.is_core() && machine.cores().is_empty() {
        return Some("this machine has no hardware PMU".to_owned());
    }

    let generic = event.generic.filter(|generic| generic.needs_core())?;
    let is_missing =
        is_never_mapped(&event.pmu.name, generic) || (machine.is_local() && is_refused(event));
    is_missing.then(|| format!("the driver of {} does not have it", event.pmu.name))
}

/// What is known without asking the kernel, which a copy of another machine's sysfs does not allow.
fn is_never_mapped(pmu: &str, generic: Generic) -> bool {
    // s390's `cpumf_generic_events_basic` has only cycles and instructions.
    if pmu == "cpum_cf" {
        return !matches!(generic, Generic::Hardware(0 | 1));
    }
    // Apple's `m1_pmu_perf_map` has those, branches and branch misses.
    pmu.starts_with("apple_") && !matches!(generic, Generic::Hardware(0 | 1 | 4 | 5))
}

/// Whether the kernel says that it has no such event.
fn is_refused(event: &Event) -> bool {
    // Other errors are left out: a user who may not count still wants to know what the hardware has.
    let outcome = LinuxKernel::new().try_open(&OpenArgs::trial(event.attr.user_only(), None));
    matches!(
        outcome,
        Err(Errno::NOENT | Errno::INVAL | Errno::OPNOTSUPP | Errno::NODEV)
    )
}
