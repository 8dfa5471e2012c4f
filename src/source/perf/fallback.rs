//! What to try when the kernel refuses an event, and a refusal that it would not report.

use super::refusal::ENOTSUPP;
use crate::attr::{Attr, PmuType};
use crate::machine::ProbeTarget;
use crate::resolve::Event;
use crate::sys::{Errno, Kernel, Mapping, OpenArgs};

/// Whether the kernel can set the breakpoints of the uprobe that `attr` counts.
///
/// It cannot single-step some instructions, such as x86's with a `lock` prefix. `uprobe_mmap` drops
/// that error, so the count would be 0. But an open reports it if the task has the file mapped.
pub(super) fn can_probe(kernel: &dyn Kernel, target: &ProbeTarget, attr: Attr) -> bool {
    // The kernel would decode the instruction in our mode, and keep the result.
    if !target.has_our_word_size {
        return true;
    }
    let Ok(_mapping) = Mapping::of_file(&target.path) else {
        return true;
    };

    kernel.try_open(&OpenArgs::trial(attr, None)) != Err(ENOTSUPP)
}

/// The attributes to try after `attr` was refused with `errno`, if there are any.
pub(super) fn fallback(mut attr: Attr, errno: Errno, event: &Event) -> Option<Attr> {
    let exclude = attr.exclude;
    match errno {
        // `perf_allow_kernel` has refused, and the user chose no privilege level.
        Errno::ACCESS if !(exclude.user || exclude.kernel || exclude.hypervisor) => {
            attr = attr.user_only();
        }
        // The `P` modifier asks for the highest `precise_ip` that works.
        Errno::OPNOTSUPP | Errno::INVAL if event.highest_precision && attr.precision > 0 => {
            attr.precision -= 1;
        }
        // Some PMUs cannot count in a guest (`m1_pmu_set_event_filter`, `mediated_pmu_account_event`).
        Errno::OPNOTSUPP if !(exclude.guest || exclude.host) => attr.exclude.guest = true,
        // Where Arm's driver lacks `PERF_PMU_CAP_EXTENDED_HW_TYPE`, a generic event cannot name a
        // core type, so the PMU's own code for it is used.
        Errno::NOENT if attr.kind == PmuType::HARDWARE && attr.config[0] >> 32 != 0 => {
            let native = event.clone().into_native().ok()?.attr;
            if native.kind == attr.kind {
                return None;
            }
            attr.kind = native.kind;
            attr.config = native.config;
        }
        _ => return None,
    }
    Some(attr)
}
