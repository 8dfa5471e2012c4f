//! Prints merged recordings: their sum with its extremes, or each of them.

use super::printer::Printer;
use crate::aggregate::{Aggregator, ExtremesByMeasure, Level, Period, Ranking, View};
use crate::diag::Result;
use crate::merge::{Merge, RecordedTotal, sum_of};

/// The name of the sum of the recordings that `--limit` leaves out.
const OTHER: &str = "other";

/// Prints `merge` as `view` asks.
pub(super) fn print(merge: &Merge, view: View, printer: &mut Printer) -> Result<()> {
    let totals: Vec<&RecordedTotal> = merge.totals().iter().collect();
    view.ranking.check(&totals[0].manifest())?;

    if view.level == Level::Recording {
        print_each(totals, view, printer)
    } else {
        print_sum(&totals, view, printer)
    }
}

fn print_sum(totals: &[&RecordedTotal], view: View, printer: &mut Printer) -> Result<()> {
    let mut extremes = ExtremesByMeasure::default();
    for total in totals {
        let mut aggregator = aggregate(total, unranked(view));
        extremes.add(
            total.name(),
            aggregator.total(Period::Total, total.outcome()),
        );
    }

    let sum = sum_of(totals);
    printer.begin_run(&sum.manifest())?;
    printer.print(aggregate(&sum, view).merged_total(sum.outcome(), &extremes))
}

/// Each recording is a frame of its own, because each has its own time.
fn print_each(mut totals: Vec<&RecordedTotal>, view: View, printer: &mut Printer) -> Result<()> {
    if view.ranking.is_wanted() {
        totals = largest_first(&totals, view);
    }

    let limit = view.ranking.limit.filter(|&limit| limit < totals.len());
    let other = limit.map(|limit| sum_of(&totals.split_off(limit)).renamed(OTHER));

    // The first has the title, and the others continue its table.
    let mut period = Period::Total;
    for total in totals.iter().copied().chain(&other) {
        printer.begin_run(&total.manifest())?;
        printer.print(aggregate(total, unranked(view)).total(period, total.outcome()))?;
        period = Period::Summary;
    }
    Ok(())
}

fn largest_first<'t>(totals: &[&'t RecordedTotal], view: View) -> Vec<&'t RecordedTotal> {
    let mut sized = Vec::new();
    for &total in totals {
        let mut aggregator = aggregate(total, unranked(view));
        let size = view
            .ranking
            .size_of(aggregator.total(Period::Total, total.outcome()));
        sized.push((size.unwrap_or(f64::NEG_INFINITY), total));
    }

    sized.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    sized.into_iter().map(|(_, total)| total).collect()
}

fn aggregate(total: &RecordedTotal, view: View) -> Aggregator {
    let mut aggregator = Aggregator::new(&total.manifest(), view);
    aggregator.observe(&total.snapshot());
    aggregator
}

fn unranked(view: View) -> View {
    View {
        ranking: Ranking::default(),
        ..view
    }
}
