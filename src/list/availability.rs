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
        generic.is_never_mapped_by(&event.pmu) || (machine.is_local() && is_refused(event));
    is_missing.then(|| format!("the driver of {} does not have it", event.pmu.name))
}

/// Whether `formula` plainly needs a generic hardware event, or one of a vendor's `EVENT.UMASK`.
/// This is much quicker than compiling it. False means that it may.
pub(super) fn plainly_needs_hardware(formula: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.@#-\\=".contains(c);
    let names = || {
        formula
            .split(|c| !is_in_name(c))
            .filter(|name| name.starts_with(char::is_alphabetic))
    };

    let is_hardware = |name: &str| {
        let name = name.replace('\\', "");
        (name.contains('.') && !name.contains('@'))
            || name.starts_with("topdown-")
            || Generic::named(&name).is_some_and(Generic::needs_core)
    };
    !names().any(|name| matches!(name, "if" | "has_event")) && names().any(is_hardware)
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
