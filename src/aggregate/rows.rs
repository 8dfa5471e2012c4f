//! Decides which event rows a view has, and in what order.

use std::collections::BTreeMap;

use super::grouping::{Bucket, SumBuilder};
use super::view::View;
use crate::stream::{EventId, Level, Manifest, Part};

/// An event row before it is given its labels.
pub(super) struct RowPlan<'m> {
    /// The index of its series.
    pub series: usize,
    /// The parts of the series that it sums.
    pub parts: &'m [Part],
    pub shown_in: Bucket,
    /// Differs from `shown_in` when each thread of a core shows the core's total.
    pub summed_in: Bucket,
    /// The index of its sum.
    pub sum: usize,
    /// Its position among the rows of one place.
    position: usize,
}

/// The rows of `view`, in perf's order.
pub(super) fn plan_rows<'m>(
    manifest: &'m Manifest,
    view: View,
    sums: &mut SumBuilder,
) -> Vec<RowPlan<'m>> {
    let mut rows = Vec::new();
    let mut position = 0;

    for (index, series) in manifest.series.iter().enumerate() {
        let parts_in_a_row = if view.merges(series.merging) {
            series.parts.len()
        } else {
            1
        };

        for parts in series.parts.chunks(parts_in_a_row) {
            for (shown_in, (summed_in, sum)) in buckets(parts, view, sums) {
                rows.push(RowPlan {
                    series: index,
                    parts,
                    shown_in,
                    summed_in,
                    sum,
                    position,
                });
            }
            position += 1;
        }
    }

    let cgroup = |row: &RowPlan| {
        if manifest.for_each_cgroup {
            row.shown_in.cgroup
        } else {
            None
        }
    };
    if view.level.is_topology() {
        rows.sort_by_key(|row| (cgroup(row), row.shown_in.place, row.position));
    } else {
        rows.sort_by_key(|row| (cgroup(row), row.position, row.shown_in.place));
    }
    rows
}

/// For each bucket in which `parts` have a row, the bucket and the index of the sum that it shows.
fn buckets(parts: &[Part], view: View, sums: &mut SumBuilder) -> BTreeMap<Bucket, (Bucket, usize)> {
    let events: Vec<EventId> = parts.iter().map(|part| part.event).collect();
    let level = if view.level == Level::Cpu && parts[0].per_core {
        Level::Core
    } else {
        view.level
    };
    let by_bucket = sums.sums_of(&events, level);

    if level == view.level || !view.show_core_threads {
        let shown_where_summed = |(&bucket, &sum)| (bucket, (bucket, sum));
        return by_bucket.iter().map(shown_where_summed).collect();
    }

    let with_core_total = |slot| {
        let core = sums.bucket(slot, level);
        (sums.bucket(slot, view.level), (core, by_bucket[&core]))
    };
    sums.slots_of(&events).map(with_core_total).collect()
}
