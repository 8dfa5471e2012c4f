//! A comparison as text: a table for each contender against the first, or tidy records.

use super::Text;
use super::number::{quantity, signed_percent};
use super::records::{Datum, RecordWriter, Syntax};
use crate::aggregate::MeasureKind;
use crate::compare::{CONFIDENCE, Change, Comparison, Line, Summary, Verdict, letter};
use crate::stats::Interval;
use crate::text::printable;

#[rustfmt::skip]
const COLUMNS: [&str; 19] = [
    "label", "command", "place", "cgroup", "pmu", "kind", "name", "unit", "runs", "mean", "deviation", "outliers",
    "running_percent", "change", "change_percent", "low_percent", "high_percent", "p_value", "verdict",
];

/// One line of a table, as the text, Markdown and HTML forms all word it.
pub(super) type Cells = [String; 8];

/// The columns of words; the others hold numbers.
pub(super) const MEASURE: usize = 0;
pub(super) const VERDICT: usize = 7;

pub(super) fn headings(contender: usize) -> Cells {
    [
        "measure",
        "A",
        "± sd",
        &letter(contender),
        "± sd",
        "change",
        "95% interval",
        "verdict",
    ]
    .map(str::to_owned)
}

pub(super) fn interval(step: &Change) -> Option<Interval> {
    step.difference?.relative_interval(CONFIDENCE)
}

pub(super) fn cells(line: &Line, step: &Change) -> Cells {
    let unit = &line.measure.unit;
    let mean = |summary: &Summary| {
        summary
            .mean()
            .map_or("-".to_owned(), |mean| quantity(mean, unit))
    };
    let spread = |summary: &Summary| match summary.deviation() {
        None => String::new(),
        Some(0.0) => "0%".to_owned(),
        Some(deviation) => format!("{:.1}%", 100.0 * deviation / summary.moments.mean().abs()),
    };
    let signed = |value: f64| {
        format!(
            "{}{}",
            if value > 0.0 { "+" } else { "" },
            quantity(value, unit)
        )
    };
    // A change from about zero has no size in percent.
    let (size, range) = match (interval(step), step.difference) {
        (None, Some(difference)) => {
            let Interval { low, high } = difference.absolute_interval(CONFIDENCE);
            (
                Some(signed(difference.absolute())),
                Some([low, high].map(signed)),
            )
        }
        (range, _) => (
            step.relative.map(signed_percent),
            range.map(|range| [range.low, range.high].map(signed_percent)),
        ),
    };
    [
        line.measure.title(),
        mean(&line.baseline),
        spread(&line.baseline),
        mean(&step.summary),
        spread(&step.summary),
        size.unwrap_or_default(),
        range.map(|ends| ends.join(" to ")).unwrap_or_default(),
        step.verdict.words().to_owned(),
    ]
}

pub(super) fn runs(count: u64) -> String {
    format!("{count} run{}", if count == 1 { "" } else { "s" })
}

pub(super) fn allowance(comparison: &Comparison) -> Option<String> {
    let tests = comparison.tests();
    (tests > 1).then(|| {
        format!(
            "Verdicts allow for all {tests} comparisons, so an interval that only just misses zero gets none."
        )
    })
}

pub fn human(comparison: &Comparison, colour: bool, out: &mut Text) {
    for (index, contender) in comparison.contenders.iter().enumerate() {
        writeln!(
            out,
            "{}: {}  ({})",
            letter(index),
            printable(&contender.name),
            runs(contender.runs)
        );
    }
    for contender in 1..comparison.contenders.len() {
        let mut table = vec![(headings(contender), "1")];
        table.extend(comparison.shown_lines().map(|line| {
            let step = &line.changes[contender - 1];
            (
                cells(line, step).map(|cell| printable(&cell).into_owned()),
                terminal_style(step.verdict),
            )
        }));
        let widths: [usize; 8] = std::array::from_fn(|column| {
            table
                .iter()
                .map(|(cells, _)| cells[column].chars().count())
                .max()
                .unwrap_or(0)
        });
        out.push("\n");
        for (cells, style) in &table {
            out.left(widths[MEASURE], &cells[MEASURE]);
            for column in MEASURE + 1..VERDICT {
                out.right(widths[column] + 2, |out| out.push(&cells[column]));
            }
            match colour {
                true => writeln!(out, "  \x1b[{style}m{}\x1b[0m", cells[VERDICT]),
                false => writeln!(out, "  {}", cells[VERDICT]),
            }
        }
    }
    allowance(comparison)
        .iter()
        .for_each(|sentence| writeln!(out, "\n{sentence}"));
}

fn terminal_style(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Better => "1;32",
        Verdict::Worse => "1;31",
        Verdict::Higher | Verdict::Lower => "1",
        _ => "2",
    }
}

pub fn markdown(comparison: &Comparison, out: &mut Text) {
    for (index, contender) in comparison.contenders.iter().enumerate() {
        writeln!(
            out,
            "- **{}**: {} ({})",
            letter(index),
            literal(&contender.name),
            runs(contender.runs)
        );
    }
    for contender in 1..comparison.contenders.len() {
        writeln!(
            out,
            "\n| {} |\n|:--|--:|--:|--:|--:|--:|--:|:--|",
            headings(contender).join(" | ")
        );
        for line in comparison.shown_lines() {
            let cells = cells(line, &line.changes[contender - 1]).map(|cell| literal(&cell));
            writeln!(out, "| {} |", cells.join(" | "));
        }
    }
    allowance(comparison)
        .iter()
        .for_each(|sentence| writeln!(out, "\n{sentence}"));
    comparison
        .warnings
        .iter()
        .for_each(|warning| writeln!(out, "\n> {}", literal(warning)));
}

/// Text that Markdown shows as it is.
fn literal(text: &str) -> String {
    let escape = |c: char| {
        r"\`*_[]<>|&~$@#!"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    printable(text).chars().flat_map(escape).collect()
}

pub fn records(comparison: &Comparison, syntax: Syntax, out: &mut Text) {
    let mut table = RecordWriter::new(syntax, &COLUMNS, false);
    table.header(out);
    for (index, contender) in comparison.contenders.iter().enumerate() {
        for line in comparison.shown_lines() {
            let step = index.checked_sub(1).map(|index| &line.changes[index]);
            let (measure, summary) = (
                &line.measure,
                step.map_or(&line.baseline, |step| &step.summary),
            );
            let (label, range) = (letter(index), step.and_then(interval));
            let percent = |share: Option<f64>| Datum::from(share.map(|share| 100.0 * share));
            let cells: [Datum; COLUMNS.len()] = [
                Datum::Text(&label),
                Datum::Text(&contender.name),
                Some(&*measure.place).into(),
                measure.cgroup.as_deref().into(),
                measure.pmu.as_deref().into(),
                Datum::Text(match measure.kind {
                    MeasureKind::Run => "run",
                    MeasureKind::Event | MeasureKind::Gauge => "event",
                    MeasureKind::Metric => "metric",
                }),
                Datum::Text(&measure.name),
                Some(&*measure.unit).into(),
                Datum::Integer(summary.moments.count()),
                summary.mean().into(),
                summary.deviation().into(),
                Datum::Integer(summary.outliers as u64),
                summary.mean().map(|_| summary.coverage).into(),
                step.and_then(|_| Some(summary.mean()? - line.baseline.mean()?))
                    .into(),
                percent(step.and_then(|step| step.relative)),
                percent(range.map(|range| range.low)),
                percent(range.map(|range| range.high)),
                step.and_then(|step| step.p_value).into(),
                Datum::Text(step.map_or("baseline", |step| step.verdict.words())),
            ];
            table.record(&cells, out);
        }
    }
}
