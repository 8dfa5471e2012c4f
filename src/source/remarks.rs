//! What the user should know about how the counters opened, and about how they fared.

use std::cell::LazyCell;
use std::time::Duration;

use super::Counters;
use super::permission::Permission;
use super::post::OpenGroup;
use crate::attr::PmuType;
use crate::diag::{Diagnostic, FailureKind, Result};
use crate::machine::Tracefs;
use crate::plan::{Placement, PlannedEvent, WATCHDOG_ADVICE};
use crate::resolve::Generic;
use crate::spec::with_modifiers;
use crate::stream::{EventId, Exit, GapCause, Note, NoteCode, Reading, Series, Switches};
use crate::text::some_of;

/// CPU time that the counters may fail to see without that being suspicious.
const UNSEEN_TIME: Duration = Duration::from_millis(20);

/// Events that were refused alike, and so share a note.
struct Refused<'a> {
    cause: Diagnostic,
    breaks_group: bool,
    names: Vec<&'a str>,
}

impl Refused<'_> {
    fn into_note(self) -> Note {
        let group = if self.breaks_group {
            ", or the rest of the group"
        } else {
            ""
        };
        Note::new(
            NoteCode::EventRefused,
            self.cause
                .context(format_args!("cannot count {}{group}", some_of(self.names))),
        )
    }
}

impl Counters<'_> {
    pub(super) fn remark_once(&mut self, note: Note) {
        if self.remarked.insert(note.text.clone()) && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Fails if nothing opened and permission is the reason.
    pub(super) fn remark_on_opening(&mut self) -> Result<()> {
        let mut refused: Vec<Refused> = Vec::new();
        let nothing_opened = !self.opener.settled.contains(&true);
        for (&event, refusal) in &self.opener.refusals {
            let PlannedEvent { event, name, .. } = &self.plan.events[event.0];
            let cause = refusal.explain(
                Permission {
                    machine: self.machine,
                    kernel: self.kernel,
                },
                event,
            );
            if nothing_opened && refusal.is_about_permission() {
                return Err(cause
                    .context(format_args!("cannot count {name}"))
                    .of_kind(FailureKind::Denied));
            }
            let breaks_group = refusal.breaks_group;
            match refused
                .iter_mut()
                .find(|known| known.cause == cause && known.breaks_group == breaks_group)
            {
                Some(known) => known.names.push(name),
                None => refused.push(Refused {
                    cause,
                    breaks_group,
                    names: vec![name],
                }),
            }
        }
        self.notes
            .extend(refused.into_iter().map(Refused::into_note));
        self.remark_on_user_mode();
        self.remark_on_blind_events();
        Ok(())
    }

    fn fell_back(&self, id: EventId) -> bool {
        self.opener.attrs[id.0].exclude.kernel && !self.plan.event(id).attr.exclude.kernel
    }

    fn remark_on_user_mode(&mut self) {
        let fell_back =
            |series: &Series| series.parts.iter().any(|part| self.fell_back(part.event));
        let renamed = Vec::from_iter(self.table.manifest().series.iter().map(fell_back));
        for (series, _) in self
            .table
            .manifest_mut()
            .series
            .iter_mut()
            .zip(&renamed)
            .filter(|(_, renamed)| **renamed)
        {
            series.name = with_modifiers(&series.name, "u");
            series
                .parts
                .iter_mut()
                .for_each(|part| part.label = with_modifiers(&part.label, "u"));
        }
        if renamed.contains(&true) {
            let level = self.machine.perf_event_paranoid().unwrap_or(2);
            self.notes.push(Note::new(NoteCode::UserModeOnly, format!(
                "counting user mode only (:u), because kernel.perf_event_paranoid is {level}; the clocks still include kernel time\n\
                 to count the kernel too: sudo sysctl kernel.perf_event_paranoid=1"
            )));
        }
    }

    fn remark_on_blind_events(&mut self) {
        let probes = LazyCell::new(|| self.machine.tracefs().ok().map(Tracefs::program_probes));
        for (index, PlannedEvent { event, typed, .. }) in self.plan.events.iter().enumerate() {
            let fires_in_kernel = || {
                event.attr.kind == PmuType::TRACEPOINT
                    && event.function.is_none()
                    && probes
                        .as_ref()
                        .is_some_and(|probes| probes.fires_only_in_kernel(typed))
            };
            self.table.manifest_mut().events[index].kernel_only = self.opener.settled[index]
                && self.opener.attrs[index].exclude.kernel
                && (event.generic.is_some_and(Generic::is_kernel_only) || fires_in_kernel());
        }
        let blind = Vec::from_iter(
            self.table
                .manifest()
                .series
                .iter()
                .filter(|series| self.table.manifest().events[series.parts[0].event.0].kernel_only)
                .map(|series| &*series.name),
        );
        if !blind.is_empty() {
            self.notes.push(Note::new(
                NoteCode::KernelOnlyEvent,
                format!(
                    "always 0 in user mode, because only the kernel sees them: {}",
                    some_of(blind)
                ),
            ));
        }
    }

    /// Gives the figure that a row of context switches cannot have if the kernel made it `:u`.
    pub fn remark_on_switches(&mut self, Switches { waits, preemptions }: Switches) {
        let is_blind = |id: EventId| {
            let event = self.plan.event(id);
            // The accounting takes in the command's children.
            event.generic == Some(Generic::CONTEXT_SWITCHES)
                && event.attr.inherit
                && self.fell_back(id)
        };
        if !self.table.manifest().repeated && (0..self.plan.events.len()).map(EventId).any(is_blind)
        {
            self.notes.push(Note::new(NoteCode::ContextSwitches, format!(
                "the command's context switches, by the kernel's own accounting: {waits} to wait, {preemptions} by preemption"
            )));
        }
    }

    pub fn remark_on_run(&mut self, readings: &[Reading]) {
        let mut ran = vec![None; self.plan.events.len()];
        for (slot, reading) in self
            .table
            .manifest()
            .slots
            .iter()
            .map(|(_, slot)| slot)
            .zip(readings)
            .filter(|(_, reading)| reading.enabled > 0)
        {
            *ran[slot.event.0].get_or_insert(false) |= reading.running > 0;
        }
        let starved = Vec::from_iter(
            self.plan
                .events
                .iter()
                .zip(ran)
                .filter(|(_, ran)| *ran == Some(false))
                .map(|(planned, _)| planned),
        );
        if starved.is_empty() {
            return;
        }
        let advice = match starved.iter().any(|planned| planned.event.pmu.is_core())
            && self.machine.watchdog_on()
        {
            true => WATCHDOG_ADVICE,
            false => "run for longer, use smaller groups, or stop whatever else holds counters",
        };
        self.notes.push(Note::new(
            NoteCode::NeverScheduled,
            format!(
                "never got a counter: {}\n{advice}",
                some_of(starved.iter().map(|planned| &*planned.name))
            ),
        ));
    }

    /// The kernel takes its counters off a process that gains privileges, and they then read as
    /// complete. They give themselves away by having seen far less time than the command used.
    pub fn mark_if_detached(
        &mut self,
        readings: &mut [Reading],
        exit: &Exit,
        is_set_id: impl FnOnce() -> bool,
    ) {
        let on_command = |post: &&OpenGroup| {
            let bundle = &self.bundles[post.bundle];
            bundle.placement == Placement::Task
                && post.clock.is_none()
                && self.opener.attrs[bundle.events[0].0].inherit
        };
        let slots = self
            .posts
            .iter()
            .filter(on_command)
            .filter(|post| !post.groups.is_empty())
            .flat_map(|post| post.slots.clone());
        let Some(seen) = slots
            .map(|slot| Duration::from_nanos(readings[slot].enabled))
            .max()
        else {
            return;
        };
        let used = exit.user + exit.system;
        if seen < used / 4 && (used - seen > UNSEEN_TIME || is_set_id()) {
            let followed = self.posts.iter().filter(|post| post.thread.is_some());
            followed
                .flat_map(|post| post.slots.clone())
                .for_each(|slot| readings[slot].add_gap(GapCause::Detached));
            self.notes.push(Note::new(NoteCode::CountersDetached, format!(
                "the counters saw {seen:.2?} of the command's {used:.2?} of CPU time: the kernel detached them, as it does \
                 from a set-uid program\nrun evstat as the program's owner, or count whole CPUs with -a"
            )));
        }
    }
}
