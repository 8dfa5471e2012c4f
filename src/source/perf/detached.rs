//! Notices from their times that the kernel has taken the counters off a command.
//!
//! `begin_new_exec` does that to a process that gains privileges, and the counters then read as if
//! they were complete.

use std::time::Duration;

use super::group_set::GroupSet;
use crate::source::RunState;
use crate::stream::{Exit, GapCause, Note, NoteCode};

/// CPU time that counters may fail to see in any run, such as that of the exec and the exit.
const USUAL_UNSEEN_TIME: Duration = Duration::from_millis(20);

/// Marks the command's rows if its counters saw far less CPU time than wait4(2) reports. They must
/// have been enabled for all its life.
pub(super) fn check_cpu_time(groups: &GroupSet, state: &mut RunState, exit: &Exit) {
    let readings = &state.table.snapshot().readings;
    let follow_all_tasks = groups.open.iter().filter(|(key, group)| {
        let leader = groups.specs[key.spec].members[0];
        key.thread.is_some()
            && group.clock.is_none()
            && group.has_descriptors()
            && groups.opener.attr(leader).inherit
    });
    let slots = follow_all_tasks.flat_map(|(_, group)| group.slots());
    let Some(seen) = slots.map(|slot| readings[slot.0].enabled).max() else {
        return;
    };

    let seen = Duration::from_nanos(seen);
    let used = exit.user + exit.system;
    if seen >= used / 4 || used - seen <= USUAL_UNSEEN_TIME {
        return;
    }

    for (key, group) in &groups.open {
        if key.thread.is_some() {
            group.add_gap(state, GapCause::Detached);
        }
    }
    state.note(Note::new(
        NoteCode::CountersDetached,
        format!(
            "the counters saw {seen:.2?} of the command's {used:.2?} of CPU time: the kernel \
             detached them, as it does from a set-uid program\n\
             run evstat as the program's owner, or count whole CPUs with -a"
        ),
    ));
}
