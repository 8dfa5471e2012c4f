//! A comparison for programs: a record for each contender and measure.

use std::collections::BTreeSet;

use crate::aggregate::MeasureKind;
use crate::compare::{ComparedMeasure, Comparison, LimitCheck, Observation, letter};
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

/// Writes the header, if `syntax` has one, and all records. With `per_run`, each record is of one
/// run, and has no change and no verdict.
pub fn write_records(comparison: &Comparison, syntax: Syntax, per_run: bool, out: &mut Text) {
    let parameters = comparison.parameter_names();
    let origins = comparison.contenders.iter().flat_map(|any| &any.provenance);
    let tag_keys: BTreeSet<&String> = origins.flat_map(|origin| origin.tags.keys()).collect();

    let mut writer = RecordWriter::new(syntax, &COLUMNS);
    if per_run {
        writer.add_column("run");
        writer.add_column("value");
    }
    let has_regions = comparison
        .measures
        .iter()
        .any(|row| row.measure.region.is_some());
    if has_regions {
        writer.add_column("region");
    }
    for name in &parameters {
        writer.add_column(format!("parameter_{name}"));
    }
    for key in &tag_keys {
        writer.add_column(format!("tag_{key}"));
    }
    out.push(&writer.header().unwrap_or_default());

    for (index, contender) in comparison.contenders.iter().enumerate() {
        let label = letter(index);
        let parameters = parameters.iter().map(|name| contender.parameter(name));
        let tags = tag_keys.iter().map(|key| contender.tag(key));
        let last_columns: Vec<Datum> = parameters
            .chain(tags)
            .map(|text| text.map_or(Datum::Empty, Datum::Text))
            .collect();

        for row in &comparison.measures {
            // Of several limits on one measure, the record names the one with the worst result.
            let checks = row
                .contrast(index)
                .into_iter()
                .flat_map(|contrast| &contrast.limit_checks);
            let worst_check = checks.max_by_key(|check| check.result);
            let limit = worst_check.map(limit_text);
            let limit = [
                limit.as_deref().into(),
                worst_check.map(|check| check.result.word()).into(),
            ];
            let region = has_regions.then(|| Datum::from(row.measure.region.as_deref()));
            let last_columns = region.iter().chain(&last_columns).copied();
            let names = name_columns([&label, &contender.name], row);

            if !per_run {
                let data = names
                    .into_iter()
                    .chain(summary_columns(row, index))
                    .chain(limit);
                writer.record(data.chain(last_columns.clone()), out);
                continue;
            }

            let observations = &row.summary(index).observations;
            for run in 0..contender.runs {
                let seen = observations.get(run).copied().flatten();
                let own = [
                    Datum::Integer(run as u64 + 1),
                    seen.map(|seen| seen.value).into(),
                ];
                let data = names
                    .into_iter()
                    .chain(run_columns(seen))
                    .chain(limit)
                    .chain(own);
                writer.record(data.chain(last_columns.clone()), out);
            }
        }
    }
}

/// The columns from `label` to `unit`.
fn name_columns<'a>([label, command]: [&'a str; 2], row: &'a ComparedMeasure) -> [Datum<'a>; 8] {
    let measure = &row.measure;
    let kind = match measure.kind {
        MeasureKind::Run => "run",
        MeasureKind::Event | MeasureKind::Gauge => "event",
        MeasureKind::Metric => "metric",
    };

    [
        Datum::Text(label),
        Datum::Text(command),
        Some(&*measure.place).into(),
        measure.cgroup.as_deref().into(),
        measure.pmu.as_deref().into(),
        Datum::Text(kind),
        Datum::Text(&measure.name),
        Some(&*measure.unit).into(),
    ]
}

/// The columns from `runs` to `status`.
fn summary_columns(row: &ComparedMeasure, contender: usize) -> [Datum<'static>; 15] {
    let summary = row.summary(contender);
    let contrast = row.contrast(contender);
    let estimate = contrast.and_then(|contrast| contrast.estimate);
    let relative = estimate.and_then(|estimate| estimate.relative);
    let percent = |share: Option<f64>| Datum::from(share.map(|share| 100.0 * share));

    [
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
        status(summary.runs() > 0, summary.is_partial),
    ]
}

/// The same columns for a single run.
fn run_columns(seen: Option<Observation>) -> [Datum<'static>; 15] {
    let mut data = [Datum::Empty; 15];
    let [runs, mean, _, _, running_percent, .., own_status] = &mut data;

    *runs = Datum::Integer(seen.is_some().into());
    *mean = seen.map(|seen| seen.value).into();
    *running_percent = seen.map(|seen| f64::from(seen.coverage) / 100.0).into();
    *own_status = status(seen.is_some(), seen.is_some_and(|seen| seen.is_partial));
    data
}

/// The words are those of the `status` column of `stat`.
fn status(has_value: bool, is_partial: bool) -> Datum<'static> {
    Datum::Text(match (has_value, is_partial) {
        (false, _) => "not counted",
        (true, true) => "partial",
        (true, false) => "counted",
    })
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
