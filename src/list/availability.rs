//! Whether the kernel would count an event that resolves.

use crate::machine::Machine;
use crate::resolve::Event;
use crate::sys::{Errno, Kernel, LinuxKernel, OpenArgs};

/// Why `event` cannot be counted on `machine`, if it cannot.
pub(super) fn why_unavailable(machine: &Machine, event: &Event) -> Option<String> {
    if event.pmu.is_core() && machine.cores().is_empty() {
        return Some("this machine has no hardware PMU".to_owned());
    }

    let generic = event.generic.filter(|generic| generic.needs_core())?;
    let is_missing =
        generic.is_never_mapped_by(&event.pmu) || (machine.is_local() && is_refused(event));
    is_missing.then(|| format!("the driver of {} does not have it", event.pmu.name))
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
