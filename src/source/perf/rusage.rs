//! Takes a command's context switches and page faults from wait4(2) if they cannot be counted.
//!
//! An ordinary user may count in user mode only, where no context switch happens and where the
//! faults of a read(2) into fresh memory are missing. But the kernel's own accounting has them all.

use super::opener::Opener;
use crate::plan::{Plan, Target};
use crate::resolve::Generic;
use crate::source::RunState;
use crate::stream::{EventId, GapCause, Note, NoteCode, UsageCounts};

/// The events whose totals are replaced at the end of a run.
#[derive(Default)]
pub(super) struct RusageEvents {
    events: Vec<EventId>,
    /// How often tasks have stopped for the tracer. The accounting has each as a context switch.
    tracer_stops: u64,
}

impl RusageEvents {
    /// Chooses among the events that fell back to user mode. The run must have one window only.
    ///
    /// Scripts expect perf's `page-faults:u`, so faults are replaced only `with_faults`.
    pub fn choose(plan: &Plan, opener: &Opener, with_faults: bool) -> Self {
        let mut events = Vec::new();
        if plan.target != Target::Command {
            return Self::default();
        }

        for (index, planned) in plan.events.iter().enumerate() {
            let event = &planned.event;
            let is_wanted = match event.generic {
                Some(Generic::CONTEXT_SWITCHES) => true,
                Some(Generic::PAGE_FAULTS | Generic::MINOR_FAULTS | Generic::MAJOR_FAULTS) => {
                    with_faults
                }
                _ => false,
            };
            let covers_whole_command = event.attr.inherit && event.cpus.is_none();
            if is_wanted && covers_whole_command && opener.fell_back_to_user_mode(EventId(index)) {
                events.push(EventId(index));
            }
        }
        Self {
            events,
            tracer_stops: 0,
        }
    }

    pub fn contains(&self, event: EventId) -> bool {
        self.events.binary_search(&event).is_ok()
    }

    /// Leaves `stops` context switches out, as they are our doing.
    pub fn discount_stops(&mut self, stops: u32) {
        self.tracer_stops += u64::from(stops);
    }

    /// Writes the totals over those of the last read.
    pub fn write(&self, plan: &Plan, state: &mut RunState) {
        if self.events.is_empty() {
            return;
        }

        let slots = state.table.manifest().slots.iter();
        let slots: Vec<_> = slots
            .filter(|(_, slot)| self.contains(slot.event))
            .map(|(id, slot)| (id, plan.event(slot.event).generic))
            .collect();

        for (slot, event) in slots {
            let reading = state.table.reading_mut(slot);
            match state
                .exit
                .map(|exit| select(exit.counts, event, self.tracer_stops))
            {
                Some(total) if total >= reading.value => reading.value = total,
                // The accounting lacks children that nobody waited for.
                _ => reading.add_gap(GapCause::TasksMissed),
            }
        }

        state.note(Note::new(
            NoteCode::CountsFromRusage,
            "the kernel's share of some events may not be counted, so their totals are from the \
             kernel's own accounting, as those of time(1) are",
        ));
    }
}

fn select(counts: UsageCounts, event: Option<Generic>, tracer_stops: u64) -> u64 {
    match event {
        Some(Generic::PAGE_FAULTS) => counts.minor_faults + counts.major_faults,
        Some(Generic::MINOR_FAULTS) => counts.minor_faults,
        Some(Generic::MAJOR_FAULTS) => counts.major_faults,
        _ => counts.context_switches.saturating_sub(tracer_stops),
    }
}
