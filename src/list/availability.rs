//! Whether the kernel would count an event that resolves.

use crate::machine::Machine;
use crate::resolve::{Event, Generic};
use crate::sys::{Errno, Kernel, LinuxKernel, OpenArgs};

/// Why `event` cannot be counted on `machine`, if it cannot.
pub(super) fn why_unavailable(machine: &Machine, event: &Event) -> Option<String> {
    if event.pmu.is_core() && machine.cores().is_empty() {
        return Some("this machine has no hardware PMU".to_owned());
    }

    // Only the running kernel knows which generic events its driver maps to the hardware.
    if !machine.is_local() || !event.generic.is_some_and(Generic::needs_core) {
        return None;
    }

    // Other errors are left out: a user who may not count still wants to know what the hardware has.
    match LinuxKernel::new().try_open(&OpenArgs::trial(event.attr.user_only(), None)) {
        Err(Errno::NOENT | Errno::INVAL | Errno::OPNOTSUPP | Errno::NODEV) => {
            Some(format!("the driver of {} does not have it", event.pmu.name))
        }
        _ => None,
    }
}
