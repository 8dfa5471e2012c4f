//! Decides which event rows a view has, and in what order.

use std::collections::{BTreeMap, HashSet};

use super::grouping::{Bucket, SumBuilder};
use super::view::View;
use crate::stream::{EventId, Level, Manifest, Merging, Part, Series};

/// An event row before it is given its labels.
pub(super) struct RowPlan<'m> {
    /// The index of its series.
    pub series: usize,
    /// The parts of the series that it sums.
    pub parts: &'m [Part],
    /// It has the name of its series, and not the label of a part.
    pub is_merged: bool,
    /// It shows one of several uncore boxes or sensor chips, as with `--no-merge`.
    pub is_one_box: bool,
    pub shown_in: Bucket,
    /// Differs from `shown_in` when each thread of a core shows the core's total.
    pub summed_in: Bucket,
    /// The index of its sum.
    pub sum: usize,
    /// The index of its first part in the series.
    pub first_part: usize,
}

/// How much of the machine a row sums. Narrower rows come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Breadth {
    Detail,
    Socket,
    Machine,
}

impl Breadth {
    /// Only `--totals` tells breadths apart.
    pub fn of(view: View, bucket: Bucket, is_one_box: bool) -> Self {
        match bucket.place.level {
            _ if !view.totals || is_one_box => Self::Detail,
            Level::All => Self::Machine,
            Level::Socket => Self::Socket,
            _ => Self::Detail,
        }
    }
}

impl RowPlan<'_> {
    pub fn breadth(&self, view: View) -> Breadth {
        Breadth::of(view, self.shown_in, self.is_one_box)
    }

    /// Two rows with the same identity would have the same value.
    fn identity(&self) -> (usize, usize, usize, Bucket) {
        (
            self.series,
            self.first_part,
            self.parts.len(),
            self.shown_in,
        )
    }
}

/// The rows of `view`, in perf's order, with the totals after what they sum.
pub(super) fn plan_rows<'m>(
    manifest: &'m Manifest,
    view: View,
    sums: &mut SumBuilder,
) -> Vec<RowPlan<'m>> {
    let mut rows = rows_of(manifest, view, sums);
    if view.totals {
        add_totals(manifest, view, sums, &mut rows);
    }

    let cgroup = |row: &RowPlan| {
        if manifest.for_each_cgroup {
            row.shown_in.cgroup
        } else {
            None
        }
    };
    if view.level.is_topology() {
        rows.sort_by_key(|row| {
            let place = (row.breadth(view), row.shown_in.place);
            (cgroup(row), place, row.series, row.first_part)
        });
    } else {
        rows.sort_by_key(|row| {
            let event = (row.series, row.breadth(view), row.first_part);
            (cgroup(row), event, row.shown_in.place)
        });
    }
    rows
}

/// Adds a row for each socket and one for the machine, where `rows` does not have them already.
fn add_totals<'m>(
    manifest: &'m Manifest,
    view: View,
    sums: &mut SumBuilder,
    rows: &mut Vec<RowPlan<'m>>,
) {
    let has_sockets = view.level == Level::Cpu || view.level.is_topology();
    let levels = [Level::Socket, Level::All];
    let mut present: HashSet<_> = rows.iter().map(RowPlan::identity).collect();

    for &level in &levels[usize::from(!has_sockets)..] {
        let summed = View {
            level,
            split_pmus: false,
            ..view
        };
        for row in rows_of(manifest, summed, sums) {
            if present.insert(row.identity()) {
                rows.push(row);
            }
        }
    }
}

/// The rows of `view` without totals, in no particular order.
fn rows_of<'m>(manifest: &'m Manifest, view: View, sums: &mut SumBuilder) -> Vec<RowPlan<'m>> {
    let mut rows = Vec::new();

    for (index, series) in manifest.series.iter().enumerate() {
        let view = View {
            level: level_of(series, view.level, sums),
            ..view
        };
        let is_merged = view.merges(series.merging);
        let parts_in_a_row = if is_merged { series.parts.len() } else { 1 };
        let is_one_box =
            series.merging != Merging::ByCoreType && parts_in_a_row < series.parts.len();

        for (first_part, parts) in series.parts.chunks(parts_in_a_row).enumerate() {
            for (shown_in, (summed_in, sum)) in buckets(parts, view, sums) {
                rows.push(RowPlan {
                    series: index,
                    parts,
                    is_merged,
                    is_one_box,
                    shown_in,
                    summed_in,
                    sum,
                    first_part,
                });
            }
        }
    }
    rows
}

/// The level of the rows of `series`. A count of a whole socket is not booked to its first node.
fn level_of(series: &Series, wanted: Level, sums: &SumBuilder) -> Level {
    if wanted != Level::Node {
        return wanted;
    }

    let events: Vec<EventId> = series.parts.iter().map(|part| part.event).collect();
    if sums.spans_nodes(&events) {
        Level::Socket
    } else {
        Level::Node
    }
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
