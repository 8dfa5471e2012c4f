//! Gives each row of a region its entries, its mean for each entry, and the cost of an empty region.

use std::collections::HashMap;

use super::run::Marker;
use crate::aggregate::frame::{Frame, Period, RowInRegion};
use crate::aggregate::measure::{Measure, Position};
use crate::aggregate::place::Place;
use crate::stream::{EventId, Manifest, Slot};

/// What one empty region counts, for each event in each place but a task.
pub(super) type EmptyCosts = HashMap<Measure, f64>;

/// Fills in [`Row::in_region`](crate::aggregate::Row::in_region) for a region with these `entries`.
pub(super) fn fill_rows(
    frame: &mut Frame,
    entries: &HashMap<Marker, f64>,
    empty_costs: Option<&EmptyCosts>,
    manifest: &Manifest,
) {
    let of_all = entries.values().fold(0.0, |sum, count| sum + count);
    let of_command = entries.get(&None).copied().unwrap_or(0.0);

    let mut by_place: HashMap<[u32; 4], f64> = HashMap::new();
    if frame.level.is_of_tasks() {
        for (marker, count) in entries {
            let Some(thread) = *marker else {
                continue;
            };
            let slot = Slot::of_thread(EventId(0), thread);
            let place = Place::of(&slot, frame.level, manifest);
            *by_place.entry(place.ids).or_default() += count;
        }
    }

    // `--limit` sums the tasks that it leaves out into a row that is of none of them.
    let mut without_rows = by_place.clone();
    for row in &frame.rows {
        without_rows.remove(&row.key.ids);
    }
    let of_others = without_rows.values().fold(0.0, |sum, count| sum + count);

    // An interval's counts are not those of the entries that were made in it.
    let has_means = frame.period != Period::Interval;
    for row in &mut frame.rows {
        let entries = if row.key.level.is_of_tasks() {
            of_command + by_place.get(&row.key.ids).unwrap_or(&of_others)
        } else {
            of_all
        };

        let has_mean = has_means && entries > 0.0 && !row.gauge;
        let total = if has_mean {
            row.measurement.value.or_idle_zero()
        } else {
            None
        };
        row.in_region = Some(RowInRegion {
            entries,
            per_entry: total.map(|total| total / entries),
            empty_region: None,
        });
    }

    if let Some(costs) = empty_costs {
        for (measure, index) in event_measures(frame) {
            if let Some(in_region) = &mut frame.rows[index].in_region {
                in_region.empty_region = in_region.per_entry.and(costs.get(&measure).copied());
            }
        }
    }
}

/// The costs that the filled `frame` of the empty region shows.
pub(super) fn empty_costs(frame: &Frame) -> EmptyCosts {
    let cost = |(measure, index): (Measure, usize)| {
        let row = &frame.rows[index];
        let cost = row.in_region?.per_entry?;
        (!row.measurement.is_partial()).then_some((measure, cost))
    };
    event_measures(frame).into_iter().filter_map(cost).collect()
}

/// The measure of each event row, without its place if that is a task, and the row's index.
fn event_measures(frame: &Frame) -> Vec<(Measure, usize)> {
    let mut measures = Vec::new();

    for (mut measure, position) in Measure::all_of(frame) {
        if let Position::Row(index) = position {
            if frame.level.is_of_tasks() {
                measure.place.clear();
            }
            measure.region = None;
            measures.push((measure, index));
        }
    }
    measures
}
