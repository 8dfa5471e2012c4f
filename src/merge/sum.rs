//! Makes one run of several, by putting their slots side by side.

use std::collections::HashMap;
use std::time::Duration;

use super::hosts::HostOffset;
use super::total::RecordedTotal;
use crate::stream::Exit;

/// `totals`, of which there is at least one, as one run that lasts as long as the slowest.
pub fn sum_of(totals: &[&RecordedTotal]) -> RecordedTotal {
    let slowest = slowest_of(totals);
    let mut sum = slowest.without_slots();
    let mut offsets = HashMap::from([(slowest.host(), HostOffset::of_host(0))]);

    for &total in totals {
        let next_offset = HostOffset::of_host(offsets.len());
        let offset = *offsets.entry(total.host()).or_insert(next_offset);
        offset.add_topology(&total.manifest, &mut sum.manifest);
        let names = total.manifest.thread_names.clone();
        sum.manifest.thread_names.extend(names);
        let origins = total.manifest.thread_origins.clone();
        sum.manifest.thread_origins.extend(origins);

        for (slot, reading) in &total.slots {
            // The runs were side by side, so their lengths do not add up.
            if std::ptr::eq(total, slowest) || !total.manifest.events[slot.event.0].duration {
                let mut slot = slot.clone();
                slot.cpu = slot.cpu.map(|cpu| offset.cpu(cpu));
                sum.slots.push((slot, *reading));
            }
        }

        let flags = sum.manifest.events.iter_mut().zip(&total.manifest.events);
        for (summed, own) in flags {
            summed.kernel_only &= own.kernel_only;
        }
        if let (Some(summed), Some(own)) =
            (&mut sum.manifest.provenance, &total.manifest.provenance)
        {
            summed
                .tags
                .retain(|key, value| own.tags.get(key) == Some(value));
        }
    }

    let names = totals.iter().map(|total| total.name().to_owned());
    sum.manifest.recordings = names.collect();
    sum.outcome.exit = summed_usage(totals);
    sum
}

/// The commands' user and system times, added up.
///
/// `None` unless every recording has its command's own accounting.
fn summed_usage(totals: &[&RecordedTotal]) -> Option<Exit> {
    let mut sum = Exit {
        user: Duration::ZERO,
        system: Duration::ZERO,
        ..slowest_of(totals).outcome.exit?
    };

    for &total in totals {
        if total.outcome.outlasted {
            return None;
        }

        let exit = total.outcome.exit?;
        sum.user = sum.user.saturating_add(exit.user);
        sum.system = sum.system.saturating_add(exit.system);
    }
    Some(sum)
}

/// The first of `totals` that took longest. There is at least one.
pub(super) fn slowest_of<'t>(totals: &[&'t RecordedTotal]) -> &'t RecordedTotal {
    let slowest = totals
        .iter()
        .rev()
        .max_by_key(|total| total.outcome.elapsed);
    slowest.unwrap_or(&totals[0])
}
