//! Reading `--metrics-file`.

use super::*;
use crate::tables::load::metrics_file::parse_metrics;

const CLEAN: &str =
    r#"[{"MetricName": "a", "MetricExpr": "2", "ScaleUnit": "4", "MetricGroup": "x;y"}]"#;

fn parse(content: impl AsRef<[u8]>) -> Result<Vec<MetricDef>> {
    parse_metrics(Path::new("mine.json"), content.as_ref())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let untidy = "\u{feff}\r\n[{\"metricname \": \" a \",\r\n\
        \"METRICEXPR\": 2, \"ScaleUnit\": 4,\r\n\
        \"MetricGroup\": \"x; y;\", \"MetricThreshold\": null, \"Unit\": \"\"}]\r\n";
    let marked = format!("\u{feff}{CLEAN}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();

    assert_eq!(parse(untidy).unwrap(), parse(CLEAN).unwrap());
    assert_eq!(parse(utf16).unwrap(), parse(CLEAN).unwrap());
}

#[test]
fn a_perfmon_file_is_translated() {
    let metrics = read_metrics_file(&fixture("perfmon/TOY/metrics/metrics.json")).unwrap();

    let names: Vec<_> = metrics.iter().map(|metric| metric.name.as_str()).collect();
    assert_eq!(names, ["tma_toy_child", "tma_toy_root", "toy_rate"]);
}

#[test]
fn scale_and_unit_split_after_the_longest_number() {
    for (text, expected) in [
        ("1e3per_k", scaled(1e3, "per_k")),
        ("1events", scaled(1.0, "events")),
        ("6.4E-5 MB/s", scaled(6.4e-5, "MB/s")),
    ] {
        let json = format!(r#"[{{"MetricName": "a", "MetricExpr": "1", "ScaleUnit": "{text}"}}]"#);
        assert_eq!(parse(json).unwrap()[0].scale_unit, expected);
    }
}

#[test]
fn a_bad_entry_is_an_error_that_names_file_entry_and_cause() {
    let with_formula = |field: &str| format!(r#""MetricExpr": "1", {field}"#);

    for (fields, cause) in [
        (r#""MetricExpression": "1""#.into(), "has no MetricExpr"),
        (r#""MetricExpr": "(1""#.into(), "the formula"),
        (r#""MetricExpr": [1]"#.into(), "MetricExpr must be a string"),
        (r#""Formula": "a + 1""#.into(), "'a' is the alias of no"),
        (with_formula(r#""MetricThreshold": ">""#), "the threshold"),
        (with_formula(r#""ScaleUnit": "%""#), "ScaleUnit '%'"),
        (with_formula(r#""ScaleUnit": "1,5B""#), "ScaleUnit '1,5B'"),
        (with_formula(r#""MetricConstraint": 1"#), "MetricConstraint"),
    ] {
        let good = r#"{"MetricName": "a", "MetricExpr": "1"}"#;
        let result = parse(format!(r#"[{good}, {{"MetricName": "b", {fields}}}]"#));

        let expected = format!("mine.json: entry 2 (b): {cause}");
        assert_contains(&error_text(result), &expected);
    }
}

#[test]
fn a_file_that_is_empty_endless_or_not_text_is_refused() {
    let endless = read_metrics_file(Path::new("/dev/zero"));

    assert_contains(&error_text(parse("[]")), "holds no metric");
    assert_contains(&error_text(endless), "limit of 16 MiB");
    assert_contains(&error_text(parse(b"[\"\xe9\"]")), "save the file as UTF-8");
}
