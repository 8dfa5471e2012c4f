//! `--metrics-file`.

use super::*;

fn read(text: &str) -> Result<Vec<MetricDef>> {
    metrics_file::parse(Path::new("mine.json"), text.as_bytes())
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean =
        read(r#"[{"MetricName": "a", "MetricExpr": "2", "ScaleUnit": "4", "MetricGroup": "x;y"}]"#);
    let messy = "\u{feff}\r\n[{\"metricname \": \" a \",\r\n\"METRICEXPR\": 2, \"ScaleUnit\": 4,\r\n\
        \"MetricGroup\": \"x; y;\", \"MetricThreshold\": null, \"Unit\": \"\"}]\r\n";
    assert_eq!(read(messy).unwrap(), clean.unwrap());
}

#[test]
fn a_perfmon_file_is_translated() {
    let metrics = read_metrics_file(&fixture("perfmon/TOY/metrics/metrics.json")).unwrap();
    let names: Vec<_> = metrics.iter().map(|metric| metric.name.as_str()).collect();
    assert_eq!(names, ["tma_toy_child", "tma_toy_root", "toy_rate"]);
}

#[test]
fn scale_and_unit_split_after_the_longest_number() {
    for (text, scale, unit) in [
        ("1e3per_k", 1e3, "per_k"),
        ("1events", 1.0, "events"),
        ("6.4E-5 MB/s", 6.4e-5, "MB/s"),
    ] {
        let metrics = read(&format!(
            r#"[{{"MetricName": "a", "MetricExpr": "1", "ScaleUnit": "{text}"}}]"#
        ));
        assert_eq!(
            metrics.unwrap()[0].scale_unit,
            Some(ScaleUnit {
                scale,
                unit: unit.to_owned()
            })
        );
    }
}

#[test]
fn any_bad_entry_is_an_error_that_names_file_entry_and_cause() {
    for (fields, cause) in [
        (r#""MetricExpression": "1""#, "has no MetricExpr"),
        (r#""MetricExpr": "(1""#, "the formula"),
        (
            r#""MetricExpr": "1", "MetricThreshold": "b >""#,
            "the threshold",
        ),
        (r#""MetricExpr": "1", "ScaleUnit": "%""#, "ScaleUnit '%'"),
        (
            r#""MetricExpr": "1", "ScaleUnit": "1,5MB""#,
            "ScaleUnit '1,5MB'",
        ),
        (
            r#""MetricExpr": "1", "MetricConstraint": "NEVER""#,
            "MetricConstraint 'NEVER'",
        ),
        (r#""MetricExpr": ["1"]"#, "MetricExpr must be a string"),
        (r#""Formula": "a + 1""#, "'a' is the alias of no event"),
    ] {
        let error = read(&format!(
            r#"[{{"MetricName": "a", "MetricExpr": "1"}}, {{"MetricName": "b", {fields}}}]"#
        ));
        let error = error.unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("mine.json: entry 2 (b): {cause}")),
            "{error}"
        );
    }
}

#[test]
fn a_file_that_is_empty_or_endless_is_refused() {
    assert!(
        read("[]")
            .unwrap_err()
            .message()
            .contains("holds no metric")
    );
    assert!(
        read_metrics_file(Path::new("/dev/zero"))
            .unwrap_err()
            .message()
            .contains("limit of 16 MiB")
    );
}
