//! Past a limit the refusal is clear, and below it the job is done, both in 1 GB of address space.

use std::process::Command;

use serde_json::{Value, json};

use crate::needs;
use crate::support::{EVSTAT, FakeMachine, Run, count};

/// evstat with `options`, split at spaces, and then `last`.
fn confined(options: &str, last: &(impl AsRef<std::ffi::OsStr> + ?Sized)) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -v 1000000; exec "$@""#, "sh", EVSTAT])
        .args(options.split(' '))
        .arg(last);
    command
        .env("LC_ALL", "C")
        .env("XDG_DATA_HOME", "/nonexistent");
    command
}

fn file(text: impl AsRef<[u8]>) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn specs_past_a_limit_are_refused() {
    confined("explain -e", &"{".repeat(20_000)).is_refused("groups do not nest");
    confined("explain -e", &"x".repeat(100_000)).is_refused("xxx");
    confined("explain -C", "0-4000000000").is_refused("limit of 65535");
    confined("explain --events-from", "/dev/zero").is_refused("larger than 1048576 bytes");
    confined("explain --events-from", &file("cs\n".repeat(100_001)))
        .is_refused("more than 100000 events");
    confined(
        "explain --events-from",
        &file("{".to_owned() + &"cs\n".repeat(300_000)),
    )
    .is_refused("close the group");
    confined("explain --events-from", &file("/".repeat(1_000_000))).is_refused("line 1");
}

#[test]
fn large_specs_are_planned() {
    let planned = confined("explain --events-from", &file("cs\n".repeat(100_000))).succeeds();
    assert!(planned.stdout.matches("cs").count() >= 100_000);
    confined(
        "explain -e",
        &format!("software/{}config=2/", "config1=0,".repeat(10_000)),
    )
    .succeeds();
}

#[test]
fn thousands_of_events_and_a_huge_name_are_counted() {
    needs!(counting, many_descriptors);
    let finished = confined(&format!("-x, -e {}", "faults,".repeat(8000)), "true").succeeds();
    assert_eq!(
        finished
            .column(0)
            .iter()
            .filter(|value| value.parse::<u64>().is_ok())
            .count(),
        8000
    );
    let name = "n".repeat(100_000);
    assert!(
        confined(&format!("-x, -e faults/name={name}/u"), "true")
            .succeeds()
            .column(2)[0]
            == name
    );
}

#[test]
fn formulas_past_a_limit_are_refused() {
    confined("explain --formula", &format!("a={}1", "(".repeat(20_000)))
        .is_refused("deeper than 100");
    confined(
        "explain --formula",
        &format!("a={}cs", "cs+".repeat(10_000)),
    )
    .is_refused("more than 1000");
    let chain = |links: usize, formula: fn(usize) -> String| {
        let metric = |n| json!({"MetricName": format!("m{n}"), "MetricExpr": if n == links { "cs".into() } else { formula(n + 1) }});
        file(Value::from_iter((0..=links).map(metric)).to_string())
    };
    confined(
        "explain -M m0 --metrics-file",
        &chain(30, |n| format!("m{n} + m{n}")),
    )
    .is_refused("200000 steps");
    confined(
        "explain -M m0 --metrics-file",
        &chain(5000, |n| format!("m{n}")),
    )
    .is_refused("32");
    confined("explain --metrics-file", "/dev/zero").is_refused("/dev/zero");
}

#[test]
fn a_recording_cannot_ask_for_more_than_it_holds() {
    needs!(counting);
    confined("report -i", "/dev/zero").is_refused("not a recording");
    let recorded = count("record -o - -e faults", "").succeeds().stdout;
    let mut begin: Value = serde_json::from_str(recorded.lines().nth(1).unwrap()).unwrap();
    let manifest = &mut begin["begin"];
    manifest["series"] = vec![manifest["series"][0].clone(); 10_000].into();
    manifest["slots"] = (0..10_000)
        .map(|cpu| json!({"event": 0, "cpu": cpu, "supported": true}))
        .collect();
    let snapshot = json!({"snapshot": {"kind": "tick", "time": 1, "counting": 1, "readings": vec![json!([1, 1, 1, 0, 0, []]); 10_000]}});
    confined(
        "report -A -i",
        &file(format!("evstat recording 2\n{begin}\n{snapshot}\n")),
    )
    .is_refused("far more rows");
}

#[test]
fn a_recordings_line_has_an_end() {
    let path = file("evstat recording 1\n");
    std::fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_len(1 << 31)
        .unwrap();
    confined("report -i", &path).is_refused("longer than 128 MiB");
}

#[test]
fn tens_of_thousands_of_metrics_that_share_events_are_planned() {
    let metric = |index: usize| {
        let own_event = format!("r0{:x}", 0x101 + index);
        json!({"MetricName": format!("m{index}"), "MetricExpr": format!("{own_event} / rc4 / rc5")})
    };
    let metrics = file(Value::from_iter((0..20_000).map(metric)).to_string());

    let machine = FakeMachine::named("spr");
    let mut explain = machine.evstat(["explain", "--metrics-file"]);
    assert!(explain.arg(&metrics).succeeds().stdout.contains("m19999"));
}
