//! An estimate of the memory that a recording's report takes.
//!
//! There is a row for each series in each place, so a small file could otherwise ask for any
//! amount.

use crate::stream::{Manifest, Slot};

const ALLOWANCE: u128 = 256 << 20;
const ALLOWANCE_PER_SLOT: u128 = 4 << 10;
/// The rough size in bytes of a row without its text.
const ROW_SIZE: usize = 256;
/// The rough size in bytes of a reference to a slot or a sum.
const LINK_SIZE: usize = 16;

/// The size of a run's report so far, in the view that keeps the most rows apart.
pub(super) struct Footprint {
    /// For each event, what one more slot of it costs.
    slot_costs: Vec<SlotCost>,
    total: SlotCost,
    slots: u128,
    /// The length of the longest name of a cgroup or a thread. Each row may print it.
    max_label_length: usize,
}

#[derive(Clone, Copy, Default)]
struct SlotCost {
    rows: u128,
    bytes: u128,
}

impl SlotCost {
    fn add_row(&mut self, extra_bytes: usize) {
        self.rows += 1;
        self.bytes += (ROW_SIZE + extra_bytes) as u128;
    }
}

impl Footprint {
    /// The footprint of `manifest`, whose ids must be in range.
    pub fn new(manifest: &Manifest) -> Self {
        let mut footprint = Self {
            slot_costs: slot_costs(manifest),
            total: SlotCost::default(),
            slots: 0,
            max_label_length: 0,
        };

        for (_, slot) in manifest.slots.iter() {
            footprint.add_slot(slot);
        }
        for name in manifest.thread_names.values() {
            footprint.add_label(name);
        }
        footprint
    }

    /// Takes in a slot. A retired slot is never taken out, because the total still has its rows.
    pub fn add_slot(&mut self, slot: &Slot) {
        let cost = self.slot_costs[slot.event.0];
        self.total.rows += cost.rows;
        self.total.bytes += cost.bytes;
        self.slots += 1;

        if let Some(cgroup) = &slot.cgroup {
            self.add_label(cgroup);
        }
    }

    /// Takes in the name of a thread or a cgroup.
    pub fn add_label(&mut self, label: &str) {
        self.max_label_length = self.max_label_length.max(label.len());
    }

    /// Whether the report is far larger than any run with this many slots gives.
    pub fn is_out_of_proportion(&self) -> bool {
        let bytes = self.total.bytes + self.total.rows * self.max_label_length as u128;
        bytes > ALLOWANCE + ALLOWANCE_PER_SLOT * self.slots
    }
}

fn slot_costs(manifest: &Manifest) -> Vec<SlotCost> {
    let mut costs = vec![SlotCost::default(); manifest.events.len()];

    // What the metrics beside one row of each series cost.
    let mut metric_costs = vec![SlotCost::default(); manifest.series.len()];
    for metric in &manifest.metrics {
        let text = metric.name.len() + metric.unit.as_ref().map_or(0, String::len);
        metric_costs[metric.anchor.0].add_row(text + LINK_SIZE * metric.inputs.len());

        for event in metric.inputs.iter().flatten() {
            costs[event.0].bytes += LINK_SIZE as u128;
        }
    }

    for (series, metrics) in manifest.series.iter().zip(metric_costs) {
        for part in &series.parts {
            let pmu = &manifest.events[part.event.0].pmu;
            let cost = &mut costs[part.event.0];

            cost.add_row(series.name.len() + part.label.len() + part.unit.len() + pmu.len());
            cost.rows += metrics.rows;
            cost.bytes += metrics.bytes;
        }
    }

    costs
}
