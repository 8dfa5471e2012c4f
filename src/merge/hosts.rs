//! What belongs to a host and not to a rank: the counts of its uncore and its CPUs, and the numbers
//! of those CPUs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::total::RecordedTotal;
use crate::cpus::{Cpu, Location};
use crate::stream::{EventId, EventInfo, Manifest, Note, NoteCode, Slot};
use crate::text::some_of;

/// A counter that gives the same count to whoever opens it on that host.
#[derive(PartialEq, Eq, Hash)]
struct HostCounter {
    host: String,
    event: EventId,
    cpu: Option<Cpu>,
    cgroup: Option<Arc<str>>,
}

/// Takes out the slots that count what a longer recording of the same host has counted too.
///
/// An uncore event or a sensor is kept once for each host. So is an event on whole CPUs, but only among runs
/// that overlap in time.
pub(super) fn drop_repeated_slots(totals: &mut [RecordedTotal]) -> Vec<Note> {
    let mut longest_first: Vec<&mut RecordedTotal> = totals.iter_mut().collect();
    longest_first.sort_by_key(|total| Reverse(total.outcome.elapsed));

    let mut counted: HashMap<HostCounter, Vec<Range<SystemTime>>> = HashMap::new();
    let mut repeated_events = BTreeSet::new();

    for total in &mut longest_first {
        let started = total.manifest.started;
        let window = started
            ..started
                .checked_add(total.outcome.elapsed)
                .unwrap_or(started);
        let overlaps =
            |other: &Range<SystemTime>| other.start <= window.end && window.start <= other.end;

        let mut kept = Vec::new();
        let mut counters = Vec::new();
        for (slot, reading) in std::mem::take(&mut total.slots) {
            let counter = host_counter(total, &slot);
            let is_uncore = is_of_machine(&total.manifest.events[slot.event.0]);
            let windows = counter.as_ref().and_then(|counter| counted.get(counter));

            if windows.is_some_and(|windows| is_uncore || windows.iter().any(overlaps)) {
                repeated_events.insert(slot.event);
            } else {
                counters.extend(counter);
                kept.push((slot, reading));
            }
        }

        total.slots = kept;
        for counter in counters {
            counted.entry(counter).or_default().push(window.clone());
        }
    }

    let series = totals[0].manifest.series.iter();
    let repeated = series.filter(|series| {
        series
            .parts
            .iter()
            .any(|part| repeated_events.contains(&part.event))
    });
    let names = some_of(repeated.map(|series| &*series.name));

    let mut notes = Vec::from_iter(note_on_unknown_hosts(totals));
    if !names.is_empty() {
        let text = format!("taken once for each host, from its longest recording: {names}");
        notes.push(Note::new(NoteCode::Merged, text));
    }
    notes
}

fn note_on_unknown_hosts(totals: &[RecordedTotal]) -> Option<Note> {
    let is_in_doubt = |total: &&RecordedTotal| {
        total.host().is_none() && total.slots.iter().any(|(slot, _)| is_on_whole_cpu(slot))
    };
    let names = some_of(totals.iter().filter(is_in_doubt).map(RecordedTotal::name));

    let text = format!(
        "these count whole CPUs and name no host, so each is taken for another host's: {names}"
    );
    (totals.len() > 1 && !names.is_empty()).then(|| Note::new(NoteCode::MaybeCountedTwice, text))
}

fn is_of_machine(event: &EventInfo) -> bool {
    event.uncore || event.pmu.starts_with("hwmon_")
}

fn is_on_whole_cpu(slot: &Slot) -> bool {
    slot.cpu.is_some() && slot.thread.is_none()
}

/// `None` if `slot` counts only what its own run did, or if its host is unknown.
fn host_counter(total: &RecordedTotal, slot: &Slot) -> Option<HostCounter> {
    let event = &total.manifest.events[slot.event.0];
    if event.duration || !(is_of_machine(event) || is_on_whole_cpu(slot)) {
        return None;
    }

    Some(HostCounter {
        host: total.host()?.to_owned(),
        event: slot.event,
        cpu: slot
            .cpu
            .map(|cpu| *event.cpumask_cpus.get(&cpu).unwrap_or(&cpu)),
        cgroup: slot.cgroup.clone(),
    })
}

/// What is added to the numbers of one host's CPUs and sockets. The sum is then like one large
/// machine, whose `#num_packages` and the like are those of all hosts together.
#[derive(Clone, Copy)]
pub(super) struct HostOffset(u32);

impl HostOffset {
    /// The offset of the host with this index. The first keeps its numbers.
    pub fn of_host(index: usize) -> Self {
        const NUMBERS_PER_HOST: u32 = 1 << 16;
        Self((index as u32).wrapping_mul(NUMBERS_PER_HOST))
    }

    /// The number of the host's `cpu` in the sum.
    pub fn cpu(self, cpu: Cpu) -> Cpu {
        Cpu(cpu.0.wrapping_add(self.0))
    }

    /// Adds to `sum` what `run` says of the host's CPUs.
    pub fn add_topology(self, run: &Manifest, sum: &mut Manifest) {
        self.add_locations(&run.locations, &mut sum.locations);

        for (own, summed) in run.metrics.iter().zip(&mut sum.metrics) {
            let (Some(own), Some(summed)) = (&own.scope, &mut summed.scope) else {
                continue;
            };
            self.add_locations(&own.locations, &mut summed.locations);

            if let (Some(own), Some(summed)) = (&own.uncore, &mut summed.uncore) {
                for (&cpu, domain) in &own.domains {
                    summed
                        .domains
                        .insert(self.cpu(cpu), domain.wrapping_add(self.0));
                }
            }
        }
    }

    fn add_locations(self, own: &BTreeMap<Cpu, Location>, summed: &mut BTreeMap<Cpu, Location>) {
        for (&cpu, location) in own {
            let socket = location.socket.wrapping_add(self.0);
            summed.insert(
                self.cpu(cpu),
                Location {
                    socket,
                    ..location.clone()
                },
            );
        }
    }
}
