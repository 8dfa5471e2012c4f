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

/// Whether `formula` plainly needs an event that `machine` lacks, given that it has no hardware PMU
/// and no table has events for it. This is much quicker than compiling it. False means that it may.
pub(super) fn plainly_lacks_an_event(machine: &Machine, formula: &str) -> bool {
    let formula = formula.replace('\\', "");
    let is_in_name =
        |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '@' | '#' | '-' | '=');

    let mut lacks_one = false;
    for name in formula.split(|c| !is_in_name(c)) {
        if matches!(name, "if" | "has_event") {
            return false;
        }
        lacks_one = lacks_one || (name.starts_with(char::is_alphabetic) && lacks(machine, name));
    }
    lacks_one
}

/// Whether `name` is a generic hardware event, a vendor's `EVENT.UMASK`, or a `PMU@ALIAS@` that no
/// PMU has.
fn lacks(machine: &Machine, name: &str) -> bool {
    if let Some((_, terms)) = name.split_once('@') {
        let alias = terms.strip_suffix('@').filter(|terms| !terms.contains('='));
        return alias.is_some_and(|alias| !machine.pmus().any(|pmu| pmu.has_alias(alias)));
    }

    name.contains('.')
        || name.starts_with("topdown-")
        || Generic::named(name).is_some_and(Generic::needs_core)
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
