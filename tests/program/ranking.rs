//! `--sort` and `--limit`, on recordings with made-up numbers.

use crate::support::Run;
use crate::support::made_up::MadeUp;

/// Two events on four CPUs, and `ratio`, which is the first over the second.
fn recording() -> MadeUp {
    MadeUp::new()
        .event("ops", "cpu", &[(0, 10), (1, 40), (2, 20), (3, 30)])
        .event("ticks", "cpu", &[(0, 1), (1, 80), (2, 4), (3, 15)])
        .ratio("ratio", &[0], &[1])
}

/// The place, name and value of each tidy record.
fn records(recording: &MadeUp, options: &str) -> Vec<String> {
    let finished = recording.report(&format!("--format jsonl {options}"));
    let text = |record: serde_json::Value| {
        let place = record["place"].as_str().unwrap_or_default();
        let (name, value) = (record["name"].as_str().unwrap(), &record["value"]);
        format!("{place} {name} {}", value.as_f64().unwrap())
    };
    finished.objects().into_iter().map(text).collect()
}

#[test]
fn places_are_sorted_by_an_event_and_the_rest_has_its_own_metric() {
    let expected = [
        "CPU1 ops 40",
        "CPU1 ratio 0.5",
        "CPU3 ops 30",
        "CPU3 ratio 2",
        "other ops 30",
        "other ratio 6",
        "CPU1 ticks 80",
        "CPU3 ticks 15",
        "other ticks 5",
    ];

    assert_eq!(records(&recording(), "-A --sort ticks --limit 2"), expected);
    assert_eq!(records(&recording(), "-A --limit 2"), expected);
}

#[test]
fn a_table_of_metrics_is_sorted_by_a_metric() {
    let finished = recording().report("-A -x, --metric-only --sort RATIO --limit 3");

    assert_eq!(finished.column(0)[1..], ["CPU0", "CPU2", "CPU3", "other"]);
}

#[test]
fn totals_stay_last_and_out_of_the_rest() {
    let records = records(&recording(), "-A --totals --limit 1");
    let ops = Vec::from_iter(records.iter().filter(|record| record.contains("ops")));

    assert_eq!(
        ops,
        [
            "CPU1 ops 40",
            "other ops 60",
            "S0 ops 70",
            "S1 ops 30",
            " ops 100"
        ]
    );
}

#[test]
fn each_interval_and_each_mean_has_its_rest() {
    let rest = |recording: MadeUp| {
        let mut records = records(&recording, "--per-socket --limit 1");
        records.retain(|record| record.starts_with("other ops"));
        records
    };

    assert_eq!(rest(recording().intervals(&[1, 3])).len(), 2);
    assert_eq!(rest(recording().runs(&[1, 3])), ["other ops 60"]);
}

#[test]
fn with_one_place_the_events_are_ranked() {
    let recording = MadeUp::new()
        .event("open", "cpu", &[(0, 2)])
        .event("read", "cpu", &[(0, 50)])
        .event("close", "cpu", &[(0, 3)]);

    assert_eq!(records(&recording, "--limit 1"), [" read 50", " other 5"]);
    assert_eq!(
        records(&recording, "--sort *"),
        [" read 50", " close 3", " open 2"]
    );
}

#[test]
fn a_name_that_the_run_lacks_is_refused() {
    recording()
        .command("-A --sort tick")
        .is_refused("did you mean ticks");
    recording().command("-A --limit 0").is_refused("from 1");
}

#[test]
fn the_key_may_leave_out_modifiers_and_nothing_else() {
    let recording = MadeUp::new()
        .event("faults:uIHG", "cpu", &[(0, 1)])
        .event("msr/tsc/u", "cpu", &[(0, 1), (1, 2)])
        .event("cs:h", "cpu", &[(1, 1), (2, 9)])
        .event("cs:H", "cpu", &[(1, 1), (3, 5)])
        .event("sched:abc", "cpu", &[(0, 1)]);

    for (key, largest) in [
        ("FAULTS", "CPU0"),
        ("msr/tsc/", "CPU1"),
        ("cs:h", "CPU2"),
        ("cs:H", "CPU3"),
    ] {
        let mut records = records(&recording, &format!("-A --sort {key} --limit 1"));
        records.retain(|record| !record.starts_with("other"));
        assert!(records[0].starts_with(largest), "{key}: {records:?}");
    }
    recording
        .command("--sort sched")
        .is_refused("no event or metric");
}

#[test]
fn the_rest_of_a_temperature_is_the_mean_of_its_sensors() {
    // CPUs 1, 2 and 5 are node 1, and CPU 3 is in node 2.
    let levels = [(0, 90), (1, 40), (2, 40), (5, 40), (3, 80)];
    let recording = MadeUp::new()
        .event("heat", "cpu", &levels)
        .with("/events/0/gauge", true)
        .with("/series/0/parts/0/unit", "'C");
    let options = "--per-node --limit 1";
    assert_eq!(
        records(&recording, options),
        ["N0 heat 90", "other heat 50"]
    );

    // Every row varies by the same share between runs, and so does their mean.
    let report = recording.runs(&[1, 3]).report(options).stderr;
    assert_eq!(report.matches("50.00%").count(), 2, "{report}");
}
