//! Runs the passes of `--no-multiplex` and joins them into the stream of a single run.
//!
//! The joined manifest has a copy of every event for each pass. A row shows the first pass that
//! counted its event, and a metric reads the pass that has most of its events. Times are the first's.
//! A pass that was never made has its copies too, so that the ids hold across the runs of `-r`.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::diag::Result;
use crate::plan::{Pass, Passes, Plan};
use crate::stream::{
    Change, EventId, Manifest, Metric, Note, NoteCode, Outcome, Reading, Sink, Slot, Snapshot,
    SnapshotKind, Status, Subject,
};

/// Passes disagree if one takes this many percent more instructions than another.
const TOLERANCE_PERCENT: f64 = 2.0;

/// `run` counts one pass. Whatever was counted is reported, also if a later pass fails.
pub fn in_passes(
    passes: &Passes,
    sink: &mut dyn Sink,
    mut run: impl FnMut(&Plan, &mut dyn Sink) -> Result<Outcome>,
) -> Result<Outcome> {
    let (mut results, mut ending) = (Vec::new(), Ok(Outcome::default()));
    for pass in &passes.list {
        let mut collector = Collector {
            notes_to: &mut *sink,
            manifest: None,
            total: Snapshot::default(),
            retired: Vec::new(),
            outcome: None,
        };
        let outcome = run(&passes.plan_of(pass), &mut collector);
        if let Collector {
            manifest: Some(manifest),
            total,
            retired,
            outcome: Some(outcome),
            ..
        } = collector
        {
            results.push(Counted {
                pass,
                manifest,
                total,
                retired,
                outcome,
            });
        }
        let is_last = outcome.as_ref().map_or(true, was_cut_short);
        // The first failure decides the status.
        if is_last
            || ending
                .as_ref()
                .is_ok_and(|earlier| earlier.status() == Status::SUCCESS)
        {
            ending = outcome;
        }
        if is_last {
            break;
        }
    }
    if let Some(first) = results.first() {
        let (manifest, readings) = Joiner::new(passes, &results).join();
        sink.begin(&manifest)?;
        sink.snapshot(&Snapshot {
            readings,
            ..first.total
        })?;
        remarks(passes, &results)
            .into_iter()
            .try_for_each(|remark| sink.note(&Note::new(NoteCode::PassesDiffer, remark)))?;
        sink.end(&first.outcome)?;
    }
    ending
}

fn was_cut_short(outcome: &Outcome) -> bool {
    outcome.interrupt.is_some() || matches!(outcome.status(), Status::Signal(_))
}

struct Counted<'a> {
    pass: &'a Pass,
    manifest: Manifest,
    total: Snapshot,
    retired: Vec<(Slot, Reading)>,
    outcome: Outcome,
}

impl Counted<'_> {
    fn slots(&self) -> impl Iterator<Item = (&Slot, &Reading)> {
        let live = self
            .manifest
            .slots
            .iter()
            .map(|(id, slot)| (slot, &self.total.readings[id.0]));
        self.retired
            .iter()
            .map(|(slot, last)| (slot, last))
            .chain(live)
    }

    fn instructions(&self) -> Option<u64> {
        let witnessed = || {
            self.slots()
                .filter(|(slot, _)| self.pass.reference_events.contains(&slot.event))
        };
        let is_exact = witnessed().all(|(_, reading)| reading.running >= reading.enabled);
        Some(witnessed().map(|(_, reading)| reading.value).sum())
            .filter(|&count| is_exact && count > 0)
    }
}

fn remarks(passes: &Passes, results: &[Counted]) -> Vec<String> {
    let (mut remarks, made, planned) = (Vec::new(), results.len(), passes.list.len());
    if made < planned {
        remarks.push(format!(
            "only {made} of {planned} passes were made; the events of the others are not counted"
        ));
    }
    if let Some(cut) = results
        .iter()
        .position(|counted| was_cut_short(&counted.outcome))
        .filter(|_| planned > 1)
    {
        remarks.push(format!(
            "pass {} was cut short, and its counts with it",
            cut + 1
        ));
    }
    let instructions = || results.iter().filter_map(Counted::instructions);
    if let (Some(fewest), Some(most)) = (instructions().min(), instructions().max()) {
        let percent = 100.0 * (most - fewest) as f64 / fewest as f64;
        remarks.extend((percent > TOLERANCE_PERCENT).then(|| {
            format!(
                "the passes disagree by {percent:.1}%: they took from {fewest} to {most} instructions\n\
                 counts from different passes are no more comparable than that; --warmup or --pre may even them out"
            )
        }));
    }
    let status = |counted: &Counted| counted.outcome.status().code();
    if let Some(other) = results
        .iter()
        .position(|counted| status(counted) != status(&results[0]))
    {
        let (first, later) = (status(&results[0]), status(&results[other]));
        remarks.push(format!(
            "the command's status was {first} in pass 1 and {later} in pass {}",
            other + 1
        ));
    }
    if results
        .iter()
        .flat_map(Counted::slots)
        .any(|(_, reading)| reading.running < reading.enabled)
    {
        remarks.push(
            "some events had to wait for a counter even so: something else is holding counters"
                .to_owned(),
        );
    }
    remarks
}

struct Joiner<'a> {
    passes: &'a Passes,
    results: &'a [Counted<'a>],
    /// By pass, made or not.
    counted: Vec<HashSet<EventId>>,
    manifest: Manifest,
    slots: Vec<Slot>,
    readings: Vec<Reading>,
}

impl<'a> Joiner<'a> {
    fn new(passes: &'a Passes, results: &'a [Counted]) -> Self {
        let made = |counted: &Counted| counted.slots().map(|(slot, _)| slot.event).collect();
        let planned = |pass: &Pass| {
            pass.groups
                .iter()
                .flat_map(|group| &group.members)
                .copied()
                .collect()
        };
        let unmade = &passes.list[results.len()..];
        Self {
            passes,
            results,
            counted: results
                .iter()
                .map(made)
                .chain(unmade.iter().map(planned))
                .collect(),
            manifest: Manifest {
                events: Vec::new(),
                ..results[0].manifest.clone()
            },
            slots: Vec::new(),
            readings: Vec::new(),
        }
    }

    fn join(mut self) -> (Manifest, Vec<Reading>) {
        (0..self.results.len()).for_each(|pass| self.add_pass(pass));
        (self.results.len()..self.passes.list.len()).for_each(|pass| self.add_unmade_pass(pass));
        let mut series = std::mem::take(&mut self.manifest.series);
        let parts = series.iter_mut().flat_map(|series| &mut series.parts);
        parts.for_each(|part| part.event = self.copy(0, part.event));
        self.manifest.metrics = self
            .manifest
            .metrics
            .iter()
            .map(|metric| self.bound(metric))
            .collect();
        (
            Manifest {
                series,
                slots: self.slots.into_iter().collect(),
                ..self.manifest
            },
            self.readings,
        )
    }

    fn add_pass(&mut self, pass: usize) {
        let counted = &self.results[pass];
        let Manifest {
            events,
            series,
            locations,
            thread_names,
            ..
        } = &counted.manifest;
        // The command is a new process in each pass, and one process in the report.
        let is_command = matches!(self.manifest.subject, Subject::Command(_));
        let command = self.results[0]
            .slots()
            .find_map(|(slot, _)| slot.thread)
            .filter(|_| is_command);
        for (slot, reading) in counted.slots() {
            let thread = slot.thread.map(|own| command.unwrap_or(own));
            self.slots.push(Slot {
                event: self.copy(pass, slot.event),
                thread,
                ..slot.clone()
            });
            self.readings.push(*reading);
        }
        // A fallback to user mode renames a series in the pass that counts it.
        for (index, own) in series
            .iter()
            .enumerate()
            .filter(|&(index, own)| *own != self.passes.whole.series[index])
        {
            self.manifest.series[index] = own.clone();
        }
        self.manifest.events.extend_from_slice(events);
        self.manifest.locations.extend(locations.clone());
        self.manifest.thread_names.extend(thread_names.clone());
    }

    /// Its events still get their rows, as not counted.
    fn add_unmade_pass(&mut self, pass: usize) {
        for group in &self.passes.list[pass].groups {
            let cpus = group
                .placement
                .cpus()
                .map_or(vec![None], |cpus| cpus.iter().map(Some).collect());
            for &member in &group.members {
                let event = self.copy(pass, member);
                let slot = |&cpu| Slot {
                    event,
                    cpu,
                    thread: None,
                    cgroup: None,
                    supported: true,
                };
                self.slots.extend(cpus.iter().map(slot));
            }
        }
        self.manifest
            .events
            .extend_from_slice(&self.results[0].manifest.events);
        self.readings.resize(
            self.slots.len(),
            Reading {
                pauses: 1,
                ..Reading::default()
            },
        );
    }

    /// The copy of `event` in the `preferred` pass, or else in the first that counted it.
    fn copy(&self, preferred: usize, event: EventId) -> EventId {
        let mut candidates = [preferred].into_iter().chain(0..self.counted.len());
        let pass = candidates
            .find(|&pass| self.counted[pass].contains(&event))
            .unwrap_or(0);
        EventId(pass * self.passes.whole.events.len() + event.0)
    }

    fn bound(&self, metric: &Metric) -> Metric {
        let needed = Vec::from_iter(metric.events());
        let held = |&pass: &usize| {
            Reverse(
                needed
                    .iter()
                    .filter(|event| self.counted[pass].contains(event))
                    .count(),
            )
        };
        let (home, mut metric) = (
            (0..self.counted.len()).min_by_key(held).unwrap_or(0),
            metric.clone(),
        );
        metric
            .inputs
            .iter_mut()
            .flatten()
            .for_each(|event| *event = self.copy(home, *event));
        metric.pass_length = self.results.get(home).map(|counted| counted.total.counting);
        metric
    }
}

/// Keeps the total of one pass.
struct Collector<'a> {
    notes_to: &'a mut dyn Sink,
    manifest: Option<Manifest>,
    total: Snapshot,
    retired: Vec<(Slot, Reading)>,
    outcome: Option<Outcome>,
}

impl Sink for Collector<'_> {
    fn change(&mut self, change: &Change) -> Result<()> {
        if let Some(manifest) = &mut self.manifest {
            if let &Change::RetireSlot { id, last } = change
                && let Some(slot) = manifest.slots.get(id)
            {
                self.retired.push((slot.clone(), last));
            }
            manifest.apply(change);
        }
        Ok(())
    }

    fn started(&mut self) -> Result<()> {
        self.notes_to.started()
    }

    fn begin(&mut self, manifest: &Manifest) -> Result<()> {
        self.manifest = Some(manifest.clone());
        Ok(())
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        if snapshot.kind == SnapshotKind::Tick {
            self.total.copy_from(snapshot);
        }
        Ok(())
    }

    fn note(&mut self, note: &Note) -> Result<()> {
        self.notes_to.note(note)
    }

    fn end(&mut self, outcome: &Outcome) -> Result<()> {
        self.outcome = Some(*outcome);
        Ok(())
    }
}
