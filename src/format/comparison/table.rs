//! The table of a comparison, which its text, its Markdown and its page share.
//!
//! Two contenders stand side by side. One has the range of its runs instead of a change, and three
//! or more have a row each under every measure.

use super::wording::{change_cells, contender_label};
use crate::compare::{ComparedMeasure, Comparison, Contrast, LimitResult, RunSummary};
use crate::format::number::quantity;

/// The headings and the rows.
pub struct ComparisonTable<'c> {
    pub headings: TableRow<'c>,
    pub rows: Vec<TableRow<'c>>,
}

/// One line of the table.
pub struct TableRow<'c> {
    /// The first columns, which are left-aligned.
    pub labels: Vec<String>,
    /// The middle columns, which are right-aligned.
    pub numbers: Vec<String>,
    /// The last column, which is left-aligned. A single contender has none.
    pub verdict: Option<String>,
    /// The measure and the change that it shows, if it shows one.
    pub change: Option<(&'c ComparedMeasure, &'c Contrast)>,
}

impl<'c> ComparisonTable<'c> {
    /// The table of the measures that people are shown.
    pub fn new(comparison: &'c Comparison) -> Self {
        let measures = comparison.main_measures();

        match comparison.contenders.len() {
            1 => Self {
                headings: TableRow::headings(&["measure"], &["mean", "± sd", "min", "max"], None),
                rows: measures.map(TableRow::alone).collect(),
            },
            2 => {
                let numbers = ["A", "± sd", "B", "± sd", "change", "95% interval"];
                Self {
                    headings: TableRow::headings(&["measure"], &numbers, Some("verdict")),
                    rows: measures.map(TableRow::side_by_side).collect(),
                }
            }
            contenders => {
                let mut rows = Vec::new();
                for row in measures {
                    rows.extend(
                        (0..contenders).map(|index| TableRow::among(comparison, row, index)),
                    );
                }

                let numbers = ["mean", "± sd", "change", "95% interval"];
                Self {
                    headings: TableRow::headings(
                        &["measure", "command"],
                        &numbers,
                        Some("verdict"),
                    ),
                    rows,
                }
            }
        }
    }
}

impl<'c> TableRow<'c> {
    /// All its cells, from left to right.
    pub fn cells(&self) -> impl Iterator<Item = &String> {
        self.labels.iter().chain(&self.numbers).chain(&self.verdict)
    }

    fn headings(labels: &[&str], numbers: &[&str], verdict: Option<&str>) -> Self {
        Self {
            labels: labels.iter().map(ToString::to_string).collect(),
            numbers: numbers.iter().map(ToString::to_string).collect(),
            verdict: verdict.map(str::to_owned),
            change: None,
        }
    }

    fn alone(row: &ComparedMeasure) -> Self {
        let unit = &row.measure.unit;
        let range = row.baseline.range();
        let range = range.map(|ends| ends.map(|value| quantity(value, unit)));

        Self {
            labels: vec![row.measure.title()],
            numbers: [
                summary_cells(&row.baseline, unit),
                range.unwrap_or_default(),
            ]
            .concat(),
            verdict: None,
            change: None,
        }
    }

    fn side_by_side(row: &'c ComparedMeasure) -> Self {
        let unit = &row.measure.unit;
        let contrast = &row.contrasts[0];
        let numbers = [
            summary_cells(&row.baseline, unit),
            summary_cells(&contrast.summary, unit),
            change_cells(&row.measure, contrast),
        ];

        Self {
            labels: vec![row.measure.title()],
            numbers: numbers.concat(),
            verdict: Some(verdict_cell(contrast)),
            change: Some((row, contrast)),
        }
    }

    fn among(comparison: &Comparison, row: &'c ComparedMeasure, contender: usize) -> Self {
        let contrast = row.contrast(contender);
        let change = contrast.map(|contrast| change_cells(&row.measure, contrast));
        let summary = summary_cells(row.summary(contender), &row.measure.unit);

        Self {
            labels: vec![row.measure.title(), contender_label(comparison, contender)],
            numbers: [summary, change.unwrap_or_default()].concat(),
            verdict: Some(contrast.map_or("baseline".to_owned(), verdict_cell)),
            change: contrast.map(|contrast| (row, contrast)),
        }
    }
}

/// The mean, and the standard deviation in percent of that.
fn summary_cells(summary: &RunSummary, unit: &str) -> [String; 2] {
    let mean = match summary.mean() {
        Some(mean) if summary.is_partial => quantity(mean, unit) + " [partial]",
        Some(mean) => quantity(mean, unit),
        None => "-".to_owned(),
    };
    let spread = match (summary.deviation(), summary.mean()) {
        (Some(0.0), _) => "0%".to_owned(),
        (Some(deviation), Some(mean)) if mean != 0.0 => {
            format!("{:.1}%", 100.0 * deviation / mean.abs())
        }
        _ => String::new(),
    };
    [mean, spread]
}

fn verdict_cell(contrast: &Contrast) -> String {
    let words = contrast.verdict.words();

    match contrast.limit_result() {
        None | Some(LimitResult::Held) => words.to_owned(),
        Some(result) => format!("{words}, limit {}", result.word()),
    }
}
