//! `evstat compare` as a gate for CI: baselines, the Markdown, and what is said of the machines.

use serde_json::json;
use tempfile::tempdir;

use crate::comparing::{compare, cycles, read, recordings, records};
use crate::needs;
use crate::support::made_up::MadeUp;
use crate::support::{CALL_A, Run, count, evstat};

#[test]
fn a_regression_against_a_saved_baseline_fails_and_the_markdown_says_why() {
    needs!(tracepoints);
    let directory = tempdir().unwrap();
    let options = format!("-r 5 -e {CALL_A} --save main.rec --tag commit=old");
    compare(&directory, &options, &["WORK a 1000"]).succeeds();

    let gate = format!(
        "-r 5 -e {CALL_A} --baseline main.rec --save pr.rec --fail-above {CALL_A}=1 --format markdown"
    );
    let passed = compare(&directory, &gate, &["WORK a 1000"]).succeeds();
    assert!(
        passed.stdout.starts_with("Passed: limit held: "),
        "{passed:?}"
    );
    assert!(
        passed.stdout.contains("commit=old") && !passed.stderr.contains("differs"),
        "{passed:?}"
    );

    let failed = compare(&directory, &gate, &["WORK a 1020"]).finished();
    let first_line = failed.stdout.lines().next().unwrap().replace('\\', "");
    let reason = format!("{CALL_A} of B is more than 1% above that of A (it changed by +2.0%)");
    assert_eq!(first_line, format!("Failed: limit exceeded: {reason}"));
    assert!(
        failed.stderr.contains("the command or target differs"),
        "{failed:?}"
    );
    assert_eq!(failed.status, 3);

    let saved = evstat(["stat", "report", "-x,", "pr.rec"])
        .current_dir(&directory)
        .succeeds();
    assert_eq!(saved.column(0), ["1020"]);

    let crashed = compare(&directory, &gate, &["WORK exit 7"]).finished();
    assert!(
        crashed.stdout.starts_with("Failed: ") && crashed.status == 1,
        "{crashed:?}"
    );
}

#[test]
fn a_gate_that_cannot_work_costs_no_run_and_no_file() {
    needs!(counting);
    let directory = tempdir().unwrap();
    compare(&directory, "-r 5 -e faults --save main.rec", &["WORK"]).succeeds();
    let before = read(&directory, "main.rec");

    for (options, cause) in [
        ("--baseline missing", "cannot read missing"),
        ("--baseline main.rec --save main.rec", "would be lost"),
        ("--baseline main.rec -o main.rec", "would be lost"),
        (
            "--baseline main.rec -e task-clock --fail-above task-clock=1",
            "it has: wall-time, peak-memory, faults",
        ),
        ("--save no/rec", "no/rec"),
    ] {
        compare(&directory, options, &["WORK append log a"]).is_refused(cause);
        assert!(!directory.path().join("log").exists(), "{options}");
    }

    for command in ["./typo", "WORK exit 1"] {
        assert_ne!(
            compare(&directory, "--save main.rec", &[command])
                .finished()
                .status,
            0
        );
    }
    assert_eq!(read(&directory, "main.rec"), before);
}

#[test]
fn a_trifle_gets_no_verdict_unless_it_exceeds_a_limit() {
    let directory = recordings(
        &cycles().runs(&[100; 5]).text(),
        &cycles().runs(&[102; 5]).text(),
    );

    for (options, verdict, status) in [
        ("--ignore-below 3%", "negligible", 0),
        ("--ignore-below 1", "worse", 0),
        ("--ignore-below 3 --fail-above cycles=1", "worse", 3),
    ] {
        let finished = compare(
            &directory,
            &format!("-i old -i new --format jsonl {options}"),
            &[],
        )
        .finished();
        assert_eq!(records(&finished, "B", "cycles")[0]["verdict"], verdict);
        assert_eq!(finished.status, status);
    }
}

#[test]
fn another_machine_is_pointed_out_without_naming_its_host() {
    let made_on = |host: &str, cpu: &str| {
        let provenance = json!({"host": host, "cpu_model": cpu, "kernel_release": "6.1"});
        let begin = format!(r#"{{"begin":{{"provenance":{provenance},"#);
        let directory = tempdir().unwrap();
        count("stat record -r 5 -e faults", "")
            .current_dir(&directory)
            .succeeds();

        let text = read(&directory, "perf.data").replace(r#""provenance":"#, r#""unused":"#);
        text.replace(r#"{"begin":{"#, &begin)
    };
    needs!(counting);
    let directory = recordings(
        &made_on("secret1", "Old CPU"),
        &made_on("secret2", "New CPU"),
    );

    let finished = compare(
        &directory,
        "-i old -i new --format markdown --html page",
        &[],
    )
    .succeeds();
    for text in [
        &finished.stderr,
        &finished.stdout,
        &read(&directory, "page"),
    ] {
        assert!(
            text.contains("CPU Old CPU against New CPU; another host"),
            "{text}"
        );
        assert!(!text.contains("secret"), "{text}");
    }
    // A recording knows that its command was one process.
    assert!(
        !finished.stdout.contains("largest process only"),
        "{finished:?}"
    );
}

#[test]
fn the_events_that_only_a_metric_needs_are_left_to_the_records() {
    needs!(counting);
    let directory = tempdir().unwrap();
    let options = "-r 1 -e task-clock --formula twice=2*minor-faults";

    let table = compare(&directory, options, &["WORK"; 2]).succeeds().stdout;
    assert!(
        table.contains("\ntwice") && table.contains("\ntask-clock"),
        "{table}"
    );
    assert!(!table.contains("minor-faults"), "{table}");
    let csv = compare(&directory, &format!("{options} --format csv"), &["WORK"; 2]).succeeds();
    assert!(csv.stdout.contains("minor-faults"), "{csv:?}");
}

#[test]
fn an_undecided_limit_passes_and_says_so_first() {
    let runs = |multiples: &[u64]| {
        MadeUp::new()
            .event("ops", "cpu", &[(0, 1)])
            .runs(multiples)
            .text()
    };
    let directory = recordings(&runs(&[100; 5]), &runs(&[80, 130, 90, 140, 110]));

    let options = "-i old -i new --fail-above ops=5 --format markdown";
    let markdown = compare(&directory, options, &[]).succeeds().stdout;
    assert!(
        markdown.starts_with("Passed: limit undecided: ops of B"),
        "{markdown}"
    );
}
