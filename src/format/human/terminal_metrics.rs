//! `--metric-only` on a terminal: the metrics as a [`Table`], with headings and digits for reading.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::shared_columns::{add_error_bars, label_headings, labels, number};
use super::table::{Table, TableCell, TableLine, ValueColumn};
use super::{Style, marks};
use crate::aggregate::{Frame, MetricLabel, MetricRow, Pivot, PivotLine};
use crate::format::spelling::ALL;

/// What stands in place of a metric that has no value.
const NO_VALUE: &str = "-";

/// The largest value of a column has this many digits, if it has a fraction.
const SIGNIFICANT_DIGITS: f64 = 4.0;
const MAX_DECIMALS: f64 = 6.0;

/// Words that a short heading drops if the unit ends so, because the unit says as much.
const IMPLIED_WORDS: [(&str, &str); 5] = [
    ("residency", "%"),
    ("share", "%"),
    ("power", "W"),
    ("bandwidth", "B/s"),
    ("bw", "B/s"),
];
const ABBREVIATIONS: [(&str, &str); 7] = [
    ("package", "pkg"),
    ("frequency", "freq"),
    ("utilization", "util"),
    ("speculation", "spec"),
    ("mispredicts", "mispred"),
    ("instructions", "instr"),
    ("operations", "ops"),
];

/// A column of the pivot, and how its values are written.
struct MetricColumn<'f> {
    /// Its index among the cells of a line.
    index: usize,
    label: &'f MetricLabel,
    unit: &'f str,
    /// What a value is multiplied by to give `unit`.
    factor: f64,
    decimals: usize,
    /// How many lines have it.
    line_count: usize,
}

/// The table of `frame`, whose metrics are laid out in `pivot`.
pub(super) fn table(frame: &Frame, pivot: &Pivot, style: &Style) -> Table {
    let lines: Vec<&PivotLine> = frame.shown_lines(pivot).collect();
    let mut columns: Vec<MetricColumn> = (0..pivot.columns.len())
        .map(|index| MetricColumn::new(frame, pivot, index))
        .collect();
    sort_columns(&mut columns);

    let mut table = Table {
        labels: label_headings(frame, pivot.has_pmus),
        columns: columns.iter().map(MetricColumn::heading).collect(),
        ..Table::default()
    };
    for line in &lines {
        let cell = |column: &MetricColumn| {
            let metric = line.cells[column.index].map(|index| &frame.metrics[index]);
            column.cell(metric, style)
        };
        let pmu = pivot.has_pmus.then(|| line.pmu.as_deref().unwrap_or(ALL));
        table.lines.push(TableLine {
            labels: labels(frame, &frame.rows[line.row], pmu, style),
            cells: columns.iter().map(cell).collect(),
        });
    }

    let widest = lines
        .iter()
        .map(|line| marks::widest_error_bar(frame, line));
    add_error_bars(&mut table, widest, style);
    table
}

impl<'f> MetricColumn<'f> {
    fn new(frame: &Frame, pivot: &'f Pivot, index: usize) -> Self {
        let label = &*pivot.columns[index];
        let (unit, factor) = match label.unit.as_deref().unwrap_or_default() {
            "GHz" => ("MHz", 1e3),
            _ if label.is_share() => ("%", 1.0),
            unit => (unit, 1.0),
        };

        let metrics = pivot.lines.iter().filter_map(|line| line.cells[index]);
        let values = metrics
            .clone()
            .filter_map(|metric| frame.metrics[metric].measurement.value.number());
        let largest = factor * values.map(f64::abs).fold(0.0, f64::max);
        let decimals = match unit {
            "MHz" => 0,
            "%" => 1,
            _ => decimals_for(largest),
        };

        Self {
            index,
            label,
            unit,
            factor,
            decimals,
            line_count: metrics.count(),
        }
    }

    fn heading(&self) -> ValueColumn {
        let name = &self.label.name;
        let mut words: Vec<&str> = name
            .strip_prefix("tma_")
            .unwrap_or(name)
            .split('_')
            .collect();
        if let Some(core_type) = &self.label.pmu
            && !self.label.is_of_one_box
        {
            words.push(core_type);
        }

        let is_implied = |word: &str| {
            let mut implied = IMPLIED_WORDS.iter();
            implied.any(|(implied, unit)| {
                word.eq_ignore_ascii_case(implied) && self.unit.ends_with(unit)
            })
        };
        let mut short_words: Vec<&str> = words.clone();
        if !words.iter().all(|word| is_implied(word)) {
            short_words.retain(|word| !is_implied(word));
        }
        for word in &mut short_words {
            let known = ABBREVIATIONS.iter().find(|(long, _)| long == word);
            *word = known.map_or(word, |(_, short)| short);
        }

        ValueColumn {
            heading: words.join(" "),
            short_heading: short_words.join(" "),
            unit: self.unit.to_owned(),
        }
    }

    fn cell(&self, metric: Option<&MetricRow>, style: &Style) -> TableCell {
        let Some(metric) = metric.filter(|metric| metric.is_shown()) else {
            return TableCell::default();
        };

        let text = match metric.measurement.value.number() {
            Some(value) => number(style, |out| out.fixed(value * self.factor, self.decimals)),
            None => NO_VALUE.to_owned(),
        };
        TableCell {
            text,
            is_doubtful: metric.is_out_of_range() || metric.measurement.is_partial(),
            colour: style.colour_of(metric),
        }
    }
}

/// Puts the metrics of narrow places first, so that a core's stand before its package's. Like units
/// stand together, the top of a topdown tree before its parts, and a total after its parts.
fn sort_columns(columns: &mut [MetricColumn]) {
    columns.sort_by_key(|column| column.label.number);

    let mut unit_ranks = HashMap::new();
    for (rank, column) in columns.iter().enumerate() {
        unit_ranks.entry(column.unit).or_insert(rank);
    }

    columns.sort_by_key(|column| {
        let topdown = column.label.topdown.as_ref();
        (
            Reverse(column.line_count),
            unit_ranks[column.unit],
            topdown.is_some_and(|topdown| topdown.parent.is_some()),
            column.label.name.ends_with("total"),
        )
    });
}

/// The decimals of a column whose largest value is `largest`.
fn decimals_for(largest: f64) -> usize {
    if largest == 0.0 {
        return 1;
    }

    // Rounding first keeps 999.99 and 1000.01 alike from one interval to the next.
    let whole_digits = (largest * 1.0005).log10().floor() + 1.0;
    (SIGNIFICANT_DIGITS - whole_digits).clamp(0.0, MAX_DECIMALS) as usize
}
