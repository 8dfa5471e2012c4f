//! Counts function calls through the `uprobe` PMU, whose probes live and die with their descriptors.
//!
//! The program defines probes in tracefs, for the whole machine, which a library must not do. The
//! PMU's events cannot be inherited: `perf_uprobe_init` would read the path again from each child.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;

use crate::diag::{Diagnostic, Result};
use crate::machine::Machine;
use crate::plan::{Group, Plan};
use crate::stream::{EventId, Part};

/// Where the PMU's `config` has the offset of a semaphore (`PERF_UPROBE_REF_CTR_OFFSET_SHIFT`).
const SEMAPHORE_SHIFT: u32 = 32;

/// Encodes each probe of `plan` for the PMU, with an event for each of its sites.
///
/// Returns the paths that the encodings point to, which must live until the events are open.
pub(super) fn encode_probes(plan: &mut Plan, machine: &Machine) -> Result<Vec<CString>> {
    let mut paths = Vec::new();

    for id in (0..plan.events.len()).map(EventId) {
        let planned = &plan.events[id.0];
        let Some(target) = planned.event.probe.clone() else {
            continue;
        };

        let cannot = |cause: &str| Diagnostic::new(format!("cannot count {}{cause}", planned.name));
        if planned.event.attr.inherit {
            return Err(cannot(" in child threads").hint("open counters in each thread"));
        }
        let pmu = machine.pmu("uprobe");
        let pmu = pmu.ok_or_else(|| cannot(": this kernel has no CONFIG_UPROBE_EVENTS"))?;
        let path = CString::new(target.path.as_os_str().as_bytes())
            .map_err(|_| cannot(": its path holds a NUL"))?;

        for (index, site) in target.sites.iter().enumerate() {
            let id = if index == 0 { id } else { add_copy(plan, id) };
            let semaphore = site.semaphore.unwrap_or(0) << SEMAPHORE_SHIFT;

            let attr = &mut plan.events[id.0].event.attr;
            attr.kind = pmu.kind;
            attr.config = [semaphore, path.as_ptr() as u64, site.offset, 0, 0];
        }
        paths.push(path);
    }
    Ok(paths)
}

/// Adds a copy of the event `original`, which is summed with it in every row and metric.
fn add_copy(plan: &mut Plan, original: EventId) -> EventId {
    let copy = EventId(plan.events.len());
    plan.events.push(plan.events[original.0].clone());

    let mut groups = plan.groups.iter();
    if let Some(group) = groups.find(|group| group.members.contains(&original)) {
        plan.groups.push(Group {
            members: vec![copy],
            ..group.clone()
        });
    }

    for series in &mut plan.series {
        if let Some(part) = series.parts.iter().find(|part| part.event == original) {
            series.parts.push(Part {
                event: copy,
                ..part.clone()
            });
        }
    }
    for input in plan
        .metrics
        .iter_mut()
        .flat_map(|metric| &mut metric.inputs)
    {
        if input.contains(&original) {
            input.push(copy);
        }
    }
    copy
}
