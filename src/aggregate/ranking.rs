//! `--sort` and `--limit`: makes a frame whose rows are in order of size, from one that has them all.
//!
//! What is ranked is the places. If there is only one, it is the uncore boxes, and failing those
//! the events. Totals stay as they are, after what they sum.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::frame::{Frame, Key, LayoutId, MetricRow, Pivot, PivotLine, Row};
use super::remainder::{OTHER, Ranked, WholeFrame};
use super::view::Ranking;
use crate::stream::Level;

/// One of the things that are ranked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Candidate<'f> {
    Place(&'f Key),
    Box(&'f str),
    Event(usize),
}

/// Where a row goes among those that it is printed with.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Ranked(usize),
    /// It is one of those that `--limit` leaves out, or their sum.
    Other,
    /// It is a total, or an event that is not being ranked.
    Apart,
}

/// A row of the ranked frame, with its metrics.
struct PlacedRow {
    standing: Standing,
    /// The index of the row that it is, or of the first that it sums.
    source: usize,
    row: Row,
    metrics: Vec<MetricRow>,
}

/// The frame of `whole`, in the order and with the limit of `ranking`.
pub(super) fn rank(whole: &WholeFrame, ranking: Ranking) -> Frame {
    let frame = whole.frame;
    let ranked = what_is_ranked(frame);
    let standings = standings(whole, ranked, ranking);

    let mut placed = Vec::new();
    let mut left_out: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, (row, &standing)) in frame.rows.iter().zip(&standings).enumerate() {
        let bound = &whole.layout.rows[index];
        let summed_with = match ranked {
            Ranked::Places => (bound.series, bound.first_part),
            Ranked::Boxes => (bound.series, 0),
            Ranked::Events => (0, 0),
        };

        if standing == Standing::Other {
            left_out.entry(summed_with).or_default().push(index);
        } else {
            placed.push(PlacedRow {
                standing,
                source: index,
                row: row.clone(),
                metrics: frame.metrics[row.metrics.clone()].to_vec(),
            });
        }
    }

    let other = Rc::new(other_key(frame, ranked));
    for rows in left_out.values() {
        let (row, metrics) = whole.sum_rows(rows, &other, ranked);
        placed.push(PlacedRow {
            standing: Standing::Other,
            source: rows[0],
            row,
            metrics,
        });
    }

    // As in perf, the rows of CPUs, tasks and boxes go event by event.
    let goes_by_place = match ranked {
        Ranked::Places => frame.level.is_topology() || frame.level == Level::All,
        Ranked::Boxes => false,
        Ranked::Events => true,
    };
    placed.sort_by_key(|placed| {
        let series = whole.layout.rows[placed.source].series;
        let series = (!goes_by_place).then_some(series);
        (series, placed.standing, placed.source)
    });
    assemble(frame, placed)
}

fn what_is_ranked(frame: &Frame) -> Ranked {
    let has_boxes = frame.rows.iter().any(|row| row.is_one_box);

    if frame.level != Level::All || frame.has_cgroups {
        Ranked::Places
    } else if has_boxes {
        Ranked::Boxes
    } else {
        Ranked::Events
    }
}

/// The standing of each row of the frame.
fn standings(whole: &WholeFrame, ranked: Ranked, ranking: Ranking) -> Vec<Standing> {
    let frame = whole.frame;
    let sizes = sizes(whole, ranked, ranking);
    let candidate = |index: usize| {
        let row = &frame.rows[index];
        match ranked {
            _ if !whole.layout.rows[index].is_detail => None,
            Ranked::Places => Some(Candidate::Place(&row.key)),
            Ranked::Boxes if row.is_one_box => row.pmu.as_deref().map(Candidate::Box),
            Ranked::Boxes => None,
            Ranked::Events => sizes[index].map(|_| Candidate::Event(index)),
        }
    };

    // Each candidate, in the order of its first row: whether any of its rows is shown, and its size.
    let mut indexes = HashMap::new();
    let mut candidates: Vec<(Candidate, bool, Option<f64>)> = Vec::new();
    for (index, row) in frame.rows.iter().enumerate() {
        let Some(candidate) = candidate(index) else {
            continue;
        };
        let position = *indexes.entry(candidate).or_insert(candidates.len());
        if position == candidates.len() {
            candidates.push((candidate, false, None));
        }

        let (_, is_shown, total) = &mut candidates[position];
        *is_shown |= !row.hidden;
        if let Some(size) = sizes[index].flatten() {
            *total = Some(total.unwrap_or(0.0) + size);
        }
    }

    let size = |total: Option<f64>| total.unwrap_or(f64::NEG_INFINITY);
    candidates.sort_by(|a, b| size(b.2).total_cmp(&size(a.2)));
    candidates.sort_by_key(|&(_, is_shown, _)| Reverse(is_shown));
    for (rank, (candidate, ..)) in candidates.into_iter().enumerate() {
        indexes.insert(candidate, rank);
    }

    let standing = |index| match candidate(index).map(|candidate| indexes[&candidate]) {
        None => Standing::Apart,
        Some(rank) if ranking.limit.is_some_and(|limit| rank >= limit) => Standing::Other,
        Some(rank) => Standing::Ranked(rank),
    };
    (0..frame.rows.len()).map(standing).collect()
}

/// For each row that has the event or metric to rank by: its value, if it has one.
///
/// Without `--sort`, that is the first event, or in a table of metrics the first metric.
fn sizes(whole: &WholeFrame, ranked: Ranked, ranking: Ranking) -> Vec<Option<Option<f64>>> {
    let (frame, series) = (whole.frame, &whole.manifest.series);
    let first_metric = frame.pivot.as_ref().and_then(|pivot| pivot.columns.first());
    let first_event = frame
        .rows
        .iter()
        .position(|row| row.measurement.value.or_idle_zero().is_some());
    let is_key = ranking.matcher();

    let size = |(index, row): (usize, &Row)| {
        let bound = &whole.layout.rows[index];
        let metrics = &frame.metrics[row.metrics.clone()];
        let value_of = |metric: &MetricRow| metric.measurement.value.or_idle_zero();

        let is_by_count = match (ranking.key, first_metric, first_event) {
            (Some(_), ..) => is_key(&row.name) || is_key(&series[bound.series].name),
            (None, Some(first), _) => {
                return metrics
                    .iter()
                    .find(|own| own.label.name == first.name)
                    .map(value_of);
            }
            (None, None, Some(first)) if ranked == Ranked::Events => {
                row.unit == frame.rows[first].unit
            }
            (None, None, first) => {
                first.is_some_and(|first| whole.layout.rows[first].series == bound.series)
            }
        };

        if is_by_count {
            return Some(row.measurement.value.or_idle_zero());
        }
        metrics
            .iter()
            .find(|metric| is_key(&metric.label.name))
            .map(value_of)
    };
    frame.rows.iter().enumerate().map(size).collect()
}

fn other_key(frame: &Frame, ranked: Ranked) -> Key {
    let has_places = frame.level != Level::All;
    let has_cgroups = ranked == Ranked::Places && frame.has_cgroups;

    Key {
        level: frame.level,
        ids: [u32::MAX; 4],
        label: if has_places { OTHER } else { "" }.to_owned(),
        thread_name: None,
        cgroup: has_cgroups.then(|| OTHER.to_owned()),
    }
}

/// A frame like `whole`, with these rows.
fn assemble(whole: &Frame, placed: Vec<PlacedRow>) -> Frame {
    let mut frame = Frame {
        layout_id: LayoutId::unique(),
        subject: whole.subject.clone(),
        scope: whole.scope.clone(),
        is_ranked: true,
        rows: Vec::new(),
        metrics: Vec::new(),
        pivot: None,
        times: whole.times.clone(),
        ..*whole
    };

    let mut standings = Vec::new();
    for mut placed in placed {
        let first = frame.metrics.len();
        for metric in &mut placed.metrics {
            metric.row = frame.rows.len();
        }
        frame.metrics.append(&mut placed.metrics);

        placed.row.metrics = first..frame.metrics.len();
        frame.rows.push(placed.row);
        standings.push(placed.standing);
    }

    if let Some(pivot) = &whole.pivot {
        frame.pivot = Some(ranked_pivot(&frame, pivot, &standings));
    }
    frame
}

/// The table of `frame`'s metrics, with the columns of `whole`.
fn ranked_pivot(frame: &Frame, whole: &Pivot, standings: &[Standing]) -> Pivot {
    let columns = whole.columns.iter().map(|label| label.number);
    let columns: HashMap<usize, usize> = columns.zip(0..).collect();
    let mut indexes = HashMap::new();
    let mut lines = Vec::new();

    for (index, metric) in frame.metrics.iter().enumerate() {
        let label = &metric.label;
        let pmu = label.own_box();
        let line = *indexes
            .entry((&frame.rows[metric.row].key, pmu))
            .or_insert(lines.len());
        if line == lines.len() {
            lines.push(PivotLine {
                row: metric.row,
                pmu: pmu.cloned(),
                cells: vec![None; columns.len()],
            });
        }
        lines[line].cells[columns[&label.number]] = Some(index);
    }
    lines.sort_by_key(|line| standings[line.row]);

    Pivot {
        columns: whole.columns.clone(),
        lines,
        has_pmus: whole.has_pmus,
    }
}
