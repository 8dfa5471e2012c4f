//! A coarse test for detached counters, for a command whose execs could not all be watched.

use std::time::Duration;

use crate::source::{RunContext, RunState};

/// CPU time that counters may fail to see in any run, such as that of the exec and the exit.
const USUAL_UNSEEN_TIME: Duration = Duration::from_millis(20);

/// Whether the command's counters saw under a quarter of the CPU time that wait4(2) reports.
///
/// The bar is that low because `do_exit` frees a process's memory after its counters have stopped.
/// The counters must have been enabled for all the command's life.
pub(super) fn most_went_unseen(context: RunContext, state: &RunState) -> bool {
    let Some(exit) = state.exit else {
        return false;
    };

    let mut seen = None;
    for (id, slot) in state.table.manifest().slots.iter() {
        let event = context.plan.event(slot.event);
        let is_on_some_cpus =
            slot.cpu.is_some() || (event.pmu.is_core() && context.machine.is_hybrid());
        let reading = &state.table.snapshot().readings[id.0];

        let sees_all_time = event.tool().is_none() && event.attr.inherit && !is_on_some_cpus;
        if sees_all_time && reading.pauses == 0 && reading.gaps == 0 {
            seen = seen.max(Some(Duration::from_nanos(reading.enabled)));
        }
    }

    let used = exit.user + exit.system;
    seen.is_some_and(|seen| seen < used / 4 && used - seen > USUAL_UNSEEN_TIME)
}
