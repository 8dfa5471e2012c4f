//! How much memory a manifest's report can take. Rows are series times places, so a small file
//! could otherwise ask for any amount.

use std::collections::HashSet;

use super::{EventId, Manifest};

const ALLOWANCE: u128 = 256 << 20;
const ALLOWANCE_PER_SLOT: u128 = 4 << 10;
/// Rough sizes in bytes: of a row without its text, and of a reference to a slot or a sum.
const ROW: usize = 256;
const LINK: usize = 16;

impl Manifest {
    /// Its ids must be in range.
    pub(super) fn is_out_of_proportion(&self) -> bool {
        self.footprint() > ALLOWANCE + ALLOWANCE_PER_SLOT * self.slots.len() as u128
    }

    /// In the view that keeps the most apart.
    fn footprint(&self) -> u128 {
        let mut slots = vec![0_u128; self.events.len()];
        self.slots.iter().for_each(|slot| slots[slot.event.0] += 1);
        let slots_of = |event: &EventId| slots[event.0];
        let labels = self
            .cgroups
            .iter()
            .map(|cgroup| &cgroup.name)
            .chain(self.thread_names.values());
        let row = ROW + labels.map(String::len).max().unwrap_or(0);
        let places: HashSet<_> = self
            .slots
            .iter()
            .map(|slot| (slot.cpu, slot.thread, slot.cgroup))
            .collect();
        let (mut bytes, mut rows) = (0, Vec::new());
        for series in &self.series {
            rows.push(
                series
                    .parts
                    .iter()
                    .map(|part| slots_of(&part.event))
                    .sum::<u128>(),
            );
            for part in &series.parts {
                let texts = [
                    &series.name,
                    &part.label,
                    &part.unit,
                    &self.events[part.event.0].pmu,
                ];
                bytes += slots_of(&part.event)
                    * (row + texts.map(String::len).iter().sum::<usize>()) as u128;
            }
        }
        for metric in &self.metrics {
            let text = metric.name.len() + metric.unit.as_ref().map_or(0, String::len);
            let shown = rows[metric.anchor.0].min(places.len() as u128);
            let links =
                metric.inputs.iter().flatten().map(slots_of).sum::<u128>() + places.len() as u128;
            bytes +=
                shown * (row + text + LINK * metric.inputs.len()) as u128 + links * LINK as u128;
        }
        bytes
    }
}
