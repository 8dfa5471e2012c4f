//! Joins the results of the passes into one manifest and its readings.
//!
//! The joined manifest has a copy of every event for each pass. A row shows the first pass that
//! counted its event, and a metric reads the pass that has most of its events. A pass that was never
//! made has its copies too, so that the ids stay the same over the runs of `-r`.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::recorder::PassResult;
use crate::plan::{Pass, Passes};
use crate::stream::{EventId, Manifest, Metric, Reading, Slot, Subject, TaskMatcher};

/// Joins `results`, which are those of the first passes. There is at least one.
pub(super) fn join(passes: &Passes, results: &[PassResult]) -> (Manifest, Vec<Reading>) {
    let copies = EventCopies::new(passes, results);
    let first = &results[0].manifest;

    let mut manifest = first.clone();
    manifest.events.clear();
    let mut slots = Vec::new();
    let mut tasks = TaskMatcher::default();

    for (index, pass) in passes.list.iter().enumerate() {
        let pass_slots = match results.get(index) {
            Some(result) => {
                let mut own = result.manifest.clone();
                let new_ids = tasks.translate(&mut own);
                merge_descriptions(&mut manifest, &own, passes);
                for event in &mut manifest.events[index * copies.events_per_pass..] {
                    event.pass_length = Some(result.last_tick.counting);
                }

                let mut slots = result.slots.clone();
                for thread in slots
                    .iter_mut()
                    .filter_map(|(slot, _)| slot.thread.as_mut())
                {
                    *thread = new_ids.get(thread).copied().unwrap_or(*thread);
                }
                slots
            }
            None => {
                manifest.events.extend_from_slice(&first.events);
                uncounted_slots(pass)
            }
        };

        for (mut slot, reading) in pass_slots {
            slot.event = copies.copy_of(slot.event, index);
            slots.push((slot, reading));
        }
    }

    // The command is a new process in each pass, and one process in the report.
    if matches!(manifest.subject, Subject::Command(_)) && !manifest.per_thread {
        let mut threads = slots
            .iter_mut()
            .filter_map(|(slot, _)| slot.thread.as_mut());
        if let Some(&mut command) = threads.next() {
            for thread in threads {
                *thread = command;
            }
        }
    }

    for part in manifest.series.iter_mut().flat_map(|row| &mut row.parts) {
        part.event = copies.copy_of(part.event, 0);
    }
    for metric in &mut manifest.metrics {
        let pass = copies.best_pass(metric);
        for event in metric.inputs.iter_mut().flatten() {
            *event = copies.copy_of(*event, pass);
        }
        metric.pass_length = results.get(pass).map(|result| result.last_tick.counting);
    }

    let readings = slots.iter().map(|&(_, reading)| reading).collect();
    manifest.slots = slots.into_iter().map(|(slot, _)| slot).collect();
    (manifest, readings)
}

/// Adds what one pass learned about its events, CPUs and threads to the joined manifest.
fn merge_descriptions(joined: &mut Manifest, pass: &Manifest, passes: &Passes) {
    // A fallback to user mode renames a series only in the pass that counts it.
    for (index, series) in pass.series.iter().enumerate() {
        if *series != passes.whole.series[index] {
            joined.series[index] = series.clone();
        }
    }

    joined.events.extend_from_slice(&pass.events);
    joined.locations.extend(pass.locations.clone());
    joined.thread_names.extend(pass.thread_names.clone());
    joined.thread_origins.extend(pass.thread_origins.clone());
}

/// Slots for a pass that was never made, so that its events have rows that say "not counted".
fn uncounted_slots(pass: &Pass) -> Vec<(Slot, Reading)> {
    let paused = Reading {
        pauses: 1,
        ..Reading::default()
    };

    let mut slots = Vec::new();
    for group in &pass.groups {
        let cpus = match group.placement.cpus() {
            Some(cpus) => cpus.iter().map(Some).collect(),
            None => vec![None],
        };
        for &event in &group.members {
            for &cpu in &cpus {
                let slot = Slot {
                    event,
                    cpu,
                    thread: None,
                    cgroup: None,
                    supported: true,
                };
                slots.push((slot, paused));
            }
        }
    }
    slots
}

/// The numbering of the copies of the plan's events.
struct EventCopies {
    /// By pass, the events that it counted or would have.
    by_pass: Vec<HashSet<EventId>>,
    events_per_pass: usize,
}

impl EventCopies {
    fn new(passes: &Passes, results: &[PassResult]) -> Self {
        let mut by_pass = Vec::new();
        for result in results {
            by_pass.push(result.slots.iter().map(|(slot, _)| slot.event).collect());
        }
        for pass in &passes.list[results.len()..] {
            let members = pass.groups.iter().flat_map(|group| &group.members);
            by_pass.push(members.copied().collect());
        }

        Self {
            by_pass,
            events_per_pass: passes.whole.events.len(),
        }
    }

    /// The copy of `event` in the `preferred` pass, or else in the first that counted it.
    fn copy_of(&self, event: EventId, preferred: usize) -> EventId {
        let mut candidates = [preferred].into_iter().chain(0..self.by_pass.len());
        let pass = candidates.find(|&pass| self.by_pass[pass].contains(&event));
        EventId(pass.unwrap_or(0) * self.events_per_pass + event.0)
    }

    /// The first of the passes that have most of the events of `metric`.
    fn best_pass(&self, metric: &Metric) -> usize {
        let events_in = |pass: usize| {
            let events = metric.events();
            events
                .filter(|event| self.by_pass[pass].contains(event))
                .count()
        };

        let passes = 0..self.by_pass.len();
        passes
            .min_by_key(|&pass| Reverse(events_in(pass)))
            .unwrap_or(0)
    }
}
