//! `--metric-only` on a terminal: the metrics as a [`Table`], with headings and digits for reading.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::table::{Table, TableCell, TableLine, ValueColumn};
use super::{Style, marks};
use crate::aggregate::{
    ErrorBar, Frame, Level, MetricLabel, MetricRow, Period, Pivot, PivotLine, Row, Scope,
};
use crate::format::Text;
use crate::format::spelling::{ALL, place_label, spelling, write_entries};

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

    add_error_bars(frame, &lines, style, &mut table);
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
pub(super) fn decimals_for(largest: f64) -> usize {
    if largest == 0.0 {
        return 1;
    }

    // Rounding first keeps 999.99 and 1000.01 alike from one interval to the next.
    let whole_digits = (largest * 1.0005).log10().floor() + 1.0;
    (SIGNIFICANT_DIGITS - whole_digits).clamp(0.0, MAX_DECIMALS) as usize
}

/// The headings of the columns that say what a line is about.
pub(super) fn label_headings(frame: &Frame, has_pmus: bool) -> Vec<&'static str> {
    let headings = [
        (frame.period == Period::Interval, "time"),
        (has_region_columns(frame), "region"),
        (has_region_columns(frame), "entries"),
        (frame.level != Level::All, spelling(frame.level).name),
        (frame.level == Level::Comm, "processes"),
        (has_pmus, "pmu"),
        (frame.has_cgroups, "cgroup"),
    ];
    present(headings)
}

/// In the order of [`label_headings`].
pub(super) fn labels(frame: &Frame, row: &Row, pmu: Option<&str>, style: &Style) -> Vec<String> {
    let time = number(style, |out| out.fixed(frame.window.end.as_secs_f64(), 3));
    let region = frame.region().map(|region| region.name.to_string());
    let entries = frame
        .region()
        .map(|_| number(style, |out| write_entries(row.entries(), out)));
    let pmu = pmu.map(|pmu| pmu.trim_start_matches("uncore_").to_owned());
    let processes = row.processes.map(|count| count.to_string());

    present([
        (frame.period == Period::Interval, time),
        (has_region_columns(frame), region.unwrap_or_default()),
        (has_region_columns(frame), entries.unwrap_or_default()),
        (frame.level != Level::All, place_label(row).to_owned()),
        (frame.level == Level::Comm, processes.unwrap_or_default()),
        (pmu.is_some(), pmu.unwrap_or_default()),
        (
            frame.has_cgroups,
            row.key.cgroup.clone().unwrap_or_default(),
        ),
    ])
}

/// The total of a region is named in its title.
fn has_region_columns(frame: &Frame) -> bool {
    frame.period == Period::Interval && frame.scope != Scope::Unmarked
}

fn present<T>(columns: impl IntoIterator<Item = (bool, T)>) -> Vec<T> {
    let columns = columns.into_iter();
    columns
        .filter_map(|(is_present, column)| is_present.then_some(column))
        .collect()
}

/// Adds a column with the widest error bar of each line, if any value is an estimate.
fn add_error_bars(frame: &Frame, lines: &[&PivotLine], style: &Style, table: &mut Table) {
    let error_bars = lines
        .iter()
        .map(|line| marks::widest_error_bar(frame, line));
    if error_bars.clone().all(|error| error == ErrorBar::Exact) {
        return;
    }

    table.columns.push(ValueColumn {
        heading: "widest error".to_owned(),
        short_heading: "error".to_owned(),
        unit: String::new(),
    });
    for (line, error) in table.lines.iter_mut().zip(error_bars) {
        let mut text = Text::default();
        marks::write_error_bar("", error, style, &mut text);
        line.cells.push(TableCell {
            text: text.as_str().trim_start().to_owned(),
            ..TableCell::default()
        });
    }
}

/// The number that `write` formats, with the locale's decimal point.
pub(super) fn number(style: &Style, write: impl FnOnce(&mut Text) -> &mut Text) -> String {
    let mut text = Text::default();
    style.number(0, &mut text, write);
    text.as_str().to_owned()
}
