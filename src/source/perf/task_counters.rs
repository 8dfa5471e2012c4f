//! Gives each followed thread counters of its own, from its birth to its end.

use super::group::GroupState;
use super::group_set::GroupSet;
use crate::resolve::Generic;
use crate::source::{RunState, Task, TaskEvent};
use crate::stream::{GapCause, Note, NoteCode, Tid};
use crate::sys::{Kernel, Start};

/// Opens and retires the groups of threads as those come and go.
pub(super) struct TaskCounters<'a> {
    pub kernel: &'a dyn Kernel,
    /// By planned group, whether it is enabled, and so starts enabled on a new thread.
    pub is_enabled: Vec<bool>,
}

impl TaskCounters<'_> {
    pub fn on_task(
        &self,
        groups: &mut GroupSet,
        state: &mut RunState,
        task: Task,
        event: TaskEvent,
    ) {
        match event {
            TaskEvent::Started { is_late } => self.open(groups, state, task.thread, is_late),
            // The counters that were under this id are dead. The new ones add to the same rows.
            TaskEvent::Exec {
                former,
                lost_counters,
            } if former.is_some() || lost_counters => {
                self.retire(groups, state, task.thread);
                self.open(groups, state, task.thread, false);
            }
            TaskEvent::Ended => self.retire(groups, state, task.thread),
            TaskEvent::Exec { .. }
            | TaskEvent::Stopped(_)
            | TaskEvent::Polled
            | TaskEvent::Exiting => {}
        }
    }

    fn open(&self, groups: &mut GroupSet, state: &mut RunState, thread: Tid, is_late: bool) {
        for (planned, &is_enabled) in self.is_enabled.iter().enumerate() {
            // With an `inherit` term the kernel has given it this event, and with `no-inherit` it
            // is not to have it.
            if groups.events(planned).any(|event| event.inherit.is_some()) {
                continue;
            }

            let start = if is_enabled {
                Start::Now
            } else {
                Start::Disabled
            };
            if let Err(error) = groups.open_on_new_thread(planned, thread, start) {
                let text = groups.explain(error).context("some tasks are not counted");
                state.note(Note::new(NoteCode::LateOpenFailed, text));
            }
        }

        for key in groups.add_slots(state) {
            if is_late {
                groups.open[&key].add_gap(state, GapCause::OpenedLate);
                state.note(Note::new(
                    NoteCode::ThreadsMissed,
                    "some tasks were running before evstat saw them, so their counts are short",
                ));
            }
        }
    }

    /// Reads the groups of `thread` one last time, closes them, and retires their slots.
    fn retire(&self, groups: &mut GroupSet, state: &mut RunState, thread: Tid) {
        groups.clocks.read_thread(self.kernel, thread);

        for planned in 0..groups.planned_groups.len() {
            for key in groups.places_on_thread(planned, thread) {
                let Some(group) = groups.open.get_mut(&key) else {
                    continue;
                };

                let status = group.read(self.kernel, &mut groups.buffer);
                let time_on_cpus = group.clock.map(|clock| groups.clocks.nanoseconds(clock));
                let has_lagged = time_on_cpus.is_some_and(|time| group.has_fallen_behind(time));
                if has_lagged && !groups.was_switched_by_name {
                    group.add_gap(state, GapCause::Evicted);
                }
                group.write_totals(state, time_on_cpus);
                group.end_window(state, status);

                group.replace_state(self.kernel, GroupState::Removed);
                groups.retire(state, key);
            }
        }
        groups.clocks.close_thread(self.kernel, thread);
    }
}

/// Takes the stops of a traced thread out of `context-switches`, as they are our doing.
///
/// With `root`, the thread has inherited the counters of that one.
pub(super) fn discount_stops(groups: &mut GroupSet, thread: Tid, root: Option<Tid>, stops: u32) {
    for planned in 0..groups.planned_groups.len() {
        let members = &groups.planned_groups[planned].members;
        let counts_switches = |&position: &usize| {
            let event = groups.events(planned).nth(position);
            event.is_some_and(|event| event.generic == Some(Generic::CONTEXT_SWITCHES))
                && !groups.opener.attr(members[position]).exclude.kernel
        };
        let positions: Vec<usize> = (0..members.len()).filter(counts_switches).collect();
        let is_inherited = groups.opener.attr(members[0]).inherit;
        let root = if is_inherited { root } else { None };

        // A counter on some CPUs only has seen an unknown part of them.
        for position in positions {
            if let [key] = groups.places_on_thread(planned, root.unwrap_or(thread))[..]
                && key.cpu.is_none()
                && let Some(group) = groups.open.get_mut(&key)
            {
                group.discount(position, stops.into());
            }
        }
    }
}
