//! Marks the rows of processes and names where births are found only by polling.
//!
//! A task that came and went between two polls may have belonged to any of them.

use std::collections::HashMap;

use crate::machine::Tasks;
use crate::source::RunState;
use crate::stream::{GapCause, SlotId, Tid};

/// What the previous read saw.
pub(super) struct MissedBirths {
    /// The newest task on the machine.
    newest: Option<Tid>,
    /// The `time_running` of each slot.
    running: HashMap<SlotId, u64>,
}

impl MissedBirths {
    pub fn new(tasks: Tasks) -> Self {
        Self {
            newest: tasks.newest(),
            running: HashMap::new(),
        }
    }

    /// Marks the slots of `thread`, which has ended, if any task has started since the last read.
    pub fn mark_ended(&self, tasks: Tasks, state: &mut RunState, thread: Tid) {
        if self.newest.is_some() && self.newest == tasks.newest() {
            return;
        }

        let slots = state.table.manifest().slots.iter();
        let slots = slots.filter(|(_, slot)| slot.thread == Some(thread));
        for slot in Vec::from_iter(slots.map(|(id, _)| id)) {
            state.add_gap(slot, GapCause::TasksMissed);
        }
    }

    /// Marks the window that has just been read, if any task has started in it. The slots of tasks
    /// that did not run are left alone: those have started nothing.
    pub fn mark(&mut self, tasks: Tasks, state: &mut RunState) {
        let before = std::mem::replace(&mut self.newest, tasks.newest());
        let has_births = before.is_none() || before != self.newest;

        let mut running = HashMap::new();
        for (id, slot) in state.table.manifest().slots.iter() {
            if slot.thread.is_some() {
                running.insert(id, state.table.snapshot().readings[id.0].running);
            }
        }

        for (&slot, &time) in &running {
            if has_births && time != self.running.get(&slot).copied().unwrap_or(0) {
                state.add_gap(slot, GapCause::TasksMissed);
            }
        }
        self.running = running;
    }
}
