//! `--rate` and `--totals`, on recordings with made-up numbers. CPUs 0 and 3 are in two sockets.

use serde_json::{Value, json};

use crate::support::made_up::{EVERY_CPU, MadeUp, report_of};
use crate::support::{Run, evstat};

/// Two memory controllers in each socket, and the share of their cycles in which they read.
fn memory() -> MadeUp {
    MadeUp::new()
        .event("reads", "imc_0", &[(0, 10), (3, 100)])
        .event("reads", "imc_1", &[(0, 30), (3, 300)])
        .event("clock", "imc_0", &[(0, 100), (3, 200)])
        .event("clock", "imc_1", &[(0, 100), (3, 400)])
        .ratio("busy", &[0, 1], &[2, 3])
}

/// 30 joules in a run of three seconds.
fn energy() -> MadeUp {
    MadeUp::new()
        .event("energy", "power", &[(0, 20), (3, 40)])
        .with("/series/0/parts/0/unit", "Joules")
        .with("/series/0/parts/0/scale", 0.5)
        .intervals(&[0, 0, 1])
        .with("/interval", Value::Null)
}

fn fields(records: &[Value], keys: &[&str]) -> Value {
    let of_record = |record: &Value| {
        keys.iter()
            .map(|&key| record[key].clone())
            .collect::<Value>()
    };
    records.iter().map(of_record).collect()
}

#[test]
fn a_rate_has_the_unit_to_match() {
    for (unit, expected) in [("Joules", "W"), ("MiB", "MiB/s"), ("", "/s")] {
        let recording = energy().with("/series/0/parts/0/unit", unit);

        assert_eq!(recording.rows("--rate", 2), [format!("10.00,{expected}")]);
        let records = recording.report("--rate --format jsonl").objects();
        assert_eq!(
            fields(&records, &["value", "unit"]),
            json!([[10.0, expected]])
        );
    }
}

#[test]
fn runs_of_different_lengths_at_one_rate_have_no_spread() {
    let run = |multiples: &[u64]| {
        energy()
            .intervals(multiples)
            .with("/interval", Value::Null)
            .with("/repeated", true)
            .text()
    };
    let second = run(&[0, 2]);
    let recording = run(&[1]) + second.split_once('\n').unwrap().1;

    let report = report_of(recording.as_bytes(), "--rate --format jsonl").succeeds();
    assert_eq!(
        fields(&report.objects(), &["value", "spread_percent"]),
        json!([[30.0, 0.0]])
    );
}

#[test]
fn a_gauge_has_no_rate() {
    let recording = energy()
        .with("/events/0/gauge", true)
        .with("/series/0/parts/0/unit", "MiB");

    assert_eq!(recording.rows("--rate", 7), recording.rows("", 7));
}

#[test]
fn an_energy_row_has_its_rate_as_a_comment_unless_it_is_a_rate() {
    let plain = energy().report("").stderr;
    assert!(plain.contains("#     10.0 W  per_wall_second"), "{plain}");

    let rate = energy().report("--rate").stderr;
    assert!(rate.contains("10.00 W ") && !rate.contains('#'), "{rate}");
    assert_eq!(energy().report("--format jsonl").objects().len(), 1);
}

#[test]
fn totals_follow_the_rows_that_they_sum() {
    let recording = MadeUp::new().event("ops", "cpu", &EVERY_CPU);
    let totals = ["S0,5,55", "S1,3,200", "all,8,255"];

    for level in ["--per-core", "--per-node", "--per-die"] {
        let mut expected = recording.rows(level, 3);
        expected.extend(totals.map(str::to_owned));
        assert_eq!(recording.rows(&format!("{level} --totals"), 3), expected);
    }
    for level in ["", "--per-socket", "--no-merge"] {
        assert_eq!(recording.rows(&format!("{level} --totals"), 3), totals);
    }
    assert_eq!(
        recording.rows("-A --totals", 2)[7..],
        ["CPU7,128", "S0,55", "S1,200", "all,255"]
    );
}

#[test]
fn the_level_tells_boxes_from_totals_and_metrics_come_from_the_sums() {
    let options = "--no-merge --totals --metric-only --format jsonl";
    let records = memory().report(options).objects();

    let expected = json!([
        ["pmu", "S0", "imc_0", 0.1],
        ["pmu", "S0", "imc_1", 0.3],
        ["pmu", "S1", "imc_0", 0.5],
        ["pmu", "S1", "imc_1", 0.75],
        ["socket", "S0", null, 0.2],
        ["socket", "S1", null, 400.0 / 600.0],
        ["all", null, null, 0.55],
    ]);
    assert_eq!(
        fields(&records, &["level", "place", "pmu", "value"]),
        expected
    );
}

#[test]
fn a_table_of_metrics_has_a_line_for_each_box() {
    let lines = memory().report("-x, --no-merge --metric-only").stderr;
    assert_eq!(lines, "pmu,busy,\nimc_0,0.37,\nimc_1,0.66,\n");

    let objects = memory()
        .report("-j --no-merge --totals --metric-only")
        .objects();
    assert_eq!(
        fields(&objects[3..], &["socket", "pmu", "busy"]),
        json!([
            ["S1", "imc_1", "0.75"],
            ["S0", "all", "0.20"],
            ["S1", "all", "0.67"],
            ["all", "all", "0.55"],
        ])
    );
}

#[test]
fn a_total_is_partial_where_one_of_its_rows_is_missing() {
    let records = memory()
        .running(0, 0)
        .report("--totals --format jsonl")
        .objects();
    let reads: Vec<_> = records
        .into_iter()
        .filter(|it| it["name"] == "reads")
        .collect();

    assert_eq!(
        fields(&reads, &["place", "status"]),
        json!([["S0", "partial"], ["S1", "counted"], [null, "partial"]])
    );
}

#[test]
fn serve_leaves_rates_and_totals_to_prometheus() {
    for option in ["--rate", "--totals"] {
        evstat(["serve", "--listen", "0", option, "true"]).is_refused("Prometheus");
    }
}
