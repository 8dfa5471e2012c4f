//! A comparison for programs: a record for each contender and measure.

use crate::aggregate::MeasureKind;
use crate::compare::{ComparedMeasure, Comparison, Contrast, LimitCheck, RunSummary, letter};
use crate::format::Text;
use crate::format::records::{Datum, RecordWriter, Syntax};

/// Scripts may count on the positions, so a new column goes at the end.
const COLUMNS: [&str; 25] = [
    "label",
    "command",
    "place",
    "cgroup",
    "pmu",
    "kind",
    "name",
    "unit",
    "runs",
    "mean",
    "deviation",
    "outliers",
    "running_percent",
    "change",
    "change_percent",
    "low_percent",
    "high_percent",
    "p_value",
    "verdict",
    "low",
    "high",
    "confidence",
    "status",
    "limit",
    "limit_result",
];

/// Writes the header, if `syntax` has one, and all records.
pub fn write_records(comparison: &Comparison, syntax: Syntax, out: &mut Text) {
    let mut writer = RecordWriter::new(syntax, &COLUMNS, false);
    writer.header(out);

    for (index, contender) in comparison.contenders.iter().enumerate() {
        let label = letter(index);
        for row in &comparison.measures {
            let contrast = index.checked_sub(1).map(|index| &row.contrasts[index]);
            write_record(&writer, [&label, &contender.name], row, contrast, out);
        }
    }
}

/// `contrast` is `None` for the baseline.
fn write_record(
    writer: &RecordWriter,
    [label, command]: [&str; 2],
    row: &ComparedMeasure,
    contrast: Option<&Contrast>,
    out: &mut Text,
) {
    let measure = &row.measure;
    let kind = match measure.kind {
        MeasureKind::Run => "run",
        MeasureKind::Event | MeasureKind::Gauge => "event",
        MeasureKind::Metric => "metric",
    };

    let summary = contrast.map_or(&row.baseline, |contrast| &contrast.summary);
    let estimate = contrast.and_then(|contrast| contrast.estimate);
    let relative = estimate.and_then(|estimate| estimate.relative);
    let percent = |share: Option<f64>| Datum::from(share.map(|share| 100.0 * share));

    // Of several limits on one measure, the record names the one with the worst result.
    let checks = contrast.map_or(&[][..], |contrast| &contrast.limit_checks);
    let worst_check = checks.iter().max_by_key(|check| check.result);
    let limit = worst_check.map(limit_text);

    let data: [Datum; COLUMNS.len()] = [
        Datum::Text(label),
        Datum::Text(command),
        Some(&*measure.place).into(),
        measure.cgroup.as_deref().into(),
        measure.pmu.as_deref().into(),
        Datum::Text(kind),
        Datum::Text(&measure.name),
        Some(&*measure.unit).into(),
        Datum::Integer(summary.runs() as u64),
        summary.mean().into(),
        summary.deviation().into(),
        Datum::Integer(summary.outliers as u64),
        (summary.runs() > 0).then_some(summary.coverage).into(),
        contrast.and_then(|contrast| contrast.change).into(),
        percent(contrast.and_then(|contrast| contrast.relative_change)),
        percent(relative.map(|interval| interval.low)),
        percent(relative.map(|interval| interval.high)),
        estimate.map(|estimate| estimate.p_value).into(),
        Datum::Text(contrast.map_or("baseline", |contrast| contrast.verdict.words())),
        estimate.map(|estimate| estimate.absolute.low).into(),
        estimate.map(|estimate| estimate.absolute.high).into(),
        estimate.map(|estimate| estimate.confidence).into(),
        Datum::Text(status(summary)),
        limit.as_deref().into(),
        worst_check.map(|check| check.result.word()).into(),
    ];
    writer.record(&data, out);
}

/// The words are those of the `status` column of `stat`.
fn status(summary: &RunSummary) -> &'static str {
    if summary.runs() == 0 {
        "not counted"
    } else if summary.is_partial {
        "partial"
    } else {
        "counted"
    }
}

/// The option that set the limit, as in `fail-above cycles=2`.
fn limit_text(check: &LimitCheck) -> String {
    let limit = &check.limit;
    format!(
        "fail-{} {}={}",
        limit.side.word(),
        limit.measure,
        limit.percent
    )
}
