//! Notes on events that were refused, changed by a fallback or never scheduled.

use std::cell::LazyCell;

use super::group_set::GroupSet;
use super::opener::Opener;
use super::permission::{Permission, is_denial};
use super::rusage::RusageEvents;
use crate::attr::PmuType;
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::plan::WATCHDOG_ADVICE;
use crate::resolve::Generic;
use crate::source::{RunContext, RunState};
use crate::spec::{tracepoint_name, with_modifiers};
use crate::stream::{EventId, GapCause, Note, NoteCode};
use crate::text::some_of;

/// Events that were refused for the same cause, and so share a note.
struct RefusedEvents<'a> {
    cause: Diagnostic,
    breaks_group: bool,
    names: Vec<&'a str>,
}

/// Explains the events that the kernel refused. Fails if it denied permission and nothing opened.
pub(super) fn explain_refusals(
    context: RunContext,
    opener: &Opener,
    state: &mut RunState,
) -> Result<()> {
    let permission = Permission {
        machine: context.machine,
        kernel: context.kernel,
    };

    let mut by_cause: Vec<RefusedEvents> = Vec::new();
    for (&event, refusal) in opener.refusals() {
        let planned = &context.plan.events[event.0];
        let cause = refusal.explain(permission, &planned.event);
        if is_denial(refusal.errno) && !opener.has_opened_any() {
            let error = cause.context(format_args!("cannot count {}", planned.name));
            return Err(error.of_kind(FailureKind::Denied));
        }

        let breaks_group = refusal.breaks_group;
        let same_cause = by_cause
            .iter_mut()
            .find(|known| known.cause == cause && known.breaks_group == breaks_group);
        match same_cause {
            Some(known) => known.names.push(&planned.name),
            None => by_cause.push(RefusedEvents {
                cause,
                breaks_group,
                names: vec![&planned.name],
            }),
        }
    }

    for refused in by_cause {
        let mut subject = format!("cannot count {}", some_of(refused.names));
        if refused.breaks_group {
            subject += ", or the rest of the group";
        }
        let text = refused.cause.context(subject);
        state.note(Note::new(NoteCode::EventRefused, text));
    }
    Ok(())
}

/// Adds `:u` to the name of each row that fell back to user mode, as perf does, and says why.
pub(super) fn rename_user_mode_rows(
    context: RunContext,
    opener: &Opener,
    rusage_events: &RusageEvents,
    state: &mut RunState,
) {
    let mut has_renamed = false;
    for series in &mut state.table.manifest_mut().series {
        let mut events = series.parts.iter().map(|part| part.event);
        if !events
            .any(|event| opener.fell_back_to_user_mode(event) && !rusage_events.contains(event))
        {
            continue;
        }

        has_renamed = true;
        series.name = with_modifiers(&series.name, "u");
        for part in &mut series.parts {
            part.label = with_modifiers(&part.label, "u");
        }
    }

    if has_renamed {
        // Below 2, the sysctl allows it, and a security module has refused.
        let text = match context.machine.perf_event_paranoid() {
            Some(level @ 2..) => format!(
                "counting user mode only (:u), because kernel.perf_event_paranoid is {level}; \
                 the clocks still include kernel time\n\
                 to count the kernel too: sudo sysctl kernel.perf_event_paranoid=1"
            ),
            _ => "counting user mode only (:u), because the kernel denies more; \
                  the clocks still include kernel time"
                .to_owned(),
        };
        state.note(Note::new(NoteCode::UserModeOnly, text));
    }
}

/// Flags the events that happen only in the kernel and are counted only in user mode.
pub(super) fn flag_kernel_only_events(
    context: RunContext,
    opener: &Opener,
    rusage_events: &RusageEvents,
    state: &mut RunState,
) {
    let uprobes = LazyCell::new(|| context.machine.tracefs().ok()?.uprobes());
    let manifest = state.table.manifest_mut();

    for (index, planned) in context.plan.events.iter().enumerate() {
        let (id, event) = (EventId(index), &planned.event);
        if !opener.has_opened(id) || !opener.attr(id).exclude.kernel || rusage_events.contains(id) {
            continue;
        }

        // By its code, since `software/config=3/` is `context-switches` too.
        let mut is_kernel_only = event.attr.kind == PmuType::SOFTWARE
            && Generic::Software(event.attr.config[0]).is_kernel_only();
        if event.attr.kind == PmuType::TRACEPOINT
            && event.probe.is_none()
            && let Some((system, name)) = tracepoint_name(&planned.typed)
            && let Some(uprobes) = &*uprobes
        {
            is_kernel_only = uprobes.fires_only_in_kernel(system, name);
        }
        manifest.events[index].kernel_only = is_kernel_only;
    }

    let names: Vec<&str> = manifest
        .series
        .iter()
        .filter(|series| manifest.events[series.parts[0].event.0].kernel_only)
        .map(|series| series.name.as_str())
        .collect();
    if !names.is_empty() {
        let names = some_of(names);
        let text = format!("always 0 in user mode, because only the kernel sees them: {names}");
        state.note(Note::new(NoteCode::KernelOnlyEvent, text));
    }
}

/// Says so if guests are left out of the counts though the user did not ask for that.
pub(super) fn note_excluded_guests(context: RunContext, opener: &Opener, state: &mut RunState) {
    let mut events = (0..context.plan.events.len()).map(EventId);
    let has_excluded_guests = events
        .any(|id| opener.attr(id).exclude.guest && !context.plan.event(id).attr.exclude.guest);

    if has_excluded_guests && context.machine.has_mediated_guest_pmu() {
        state.note(Note::new(
            NoteCode::GuestsExcluded,
            "core events leave out virtual machines, because KVM hands the PMU to its guests",
        ));
    }
}

/// Marks the calls of a function that was inlined in places, as those pass no probe.
pub(super) fn mark_partly_inlined_functions(
    context: RunContext,
    groups: &mut GroupSet,
    state: &mut RunState,
) {
    for (index, planned) in context.plan.events.iter().enumerate() {
        let function = planned.event.probe.as_ref();
        if !function.is_some_and(|function| function.is_partly_inlined) {
            continue;
        }

        groups.set_lasting_gap(EventId(index), GapCause::NotObservable);
        state.note(Note::new(
            NoteCode::EventIncomplete,
            format!(
                "{} misses calls, because the compiler inlined some of them\n\
                 mark the function __attribute__((noinline)) or #[inline(never)]",
                planned.name
            ),
        ));
    }
}

/// Names the events that were enabled but never got a hardware counter.
pub(super) fn note_unscheduled_events(context: RunContext, state: &mut RunState) {
    let plan = context.plan;
    let mut was_enabled = vec![false; plan.events.len()];
    let mut has_run = vec![false; plan.events.len()];
    for (id, slot) in state.table.manifest().slots.iter() {
        let reading = &state.table.snapshot().readings[id.0];
        was_enabled[slot.event.0] |= reading.enabled > 0;
        has_run[slot.event.0] |= reading.running > 0;
    }

    let unscheduled: Vec<_> = (0..plan.events.len())
        .filter(|&index| was_enabled[index] && !has_run[index])
        .map(|index| &plan.events[index])
        .collect();
    if unscheduled.is_empty() {
        return;
    }

    let is_on_core = unscheduled
        .iter()
        .any(|planned| planned.event.pmu.is_core());
    let advice = if is_on_core && context.machine.watchdog_on() {
        WATCHDOG_ADVICE
    } else {
        "run for longer, use smaller groups, or stop whatever else holds counters"
    };
    let names = some_of(unscheduled.iter().map(|planned| planned.name.as_str()));
    let text = format!("never got a counter: {names}\n{advice}");
    state.note(Note::new(NoteCode::NeverScheduled, text));
}
