//! Processes that start threads, sleep or end while they are being counted.

use super::*;
use crate::needs;
use crate::support::{CALL_A, CALL_B, Run, count};

/// Attaches while threads come and go, lets them make their calls, and compares the two counts.
fn is_exact_or_says_why(steps: &str, events: &str) {
    let mut target = work(&format!("{steps} say on wait arm 100 calm"));
    target.said();
    let live = counting([
        "--format=jsonl",
        "-e",
        events,
        "-p",
        &target.id().to_string(),
    ]);
    target.proceed();
    let made: u64 = target.said().parse().unwrap();
    let finished = live.finish();

    let row = &finished.objects()[0];
    let notes = finished
        .stderr
        .lines()
        .filter(|line| line.starts_with("# "));
    let warns = finished.stderr.contains("during the attach: up to ") && row["status"] != "counted";

    assert!(
        row["value"] == made || (warns && row["value"].as_u64() < Some(made)),
        "{made}: {finished:?}"
    );
    assert!(
        finished.status == 0 && !finished.stderr.contains("cannot count"),
        "{finished:?}"
    );
    assert!(
        notes.filter(|note| !note.starts_with("#  ")).count() <= 1,
        "{finished:?}"
    );
}

#[test]
fn attaching_to_a_thread_spawner_is_exact_or_gives_a_bound() {
    needs!(tracepoints);

    for _ in 0..3 {
        is_exact_or_says_why("parked 200 spawner", CALL_A);
    }
}

#[test]
fn attaching_to_a_chain_of_threads_is_exact_or_gives_a_bound() {
    needs!(tracepoints);

    for _ in 0..3 {
        is_exact_or_says_why("chain", CALL_A);
    }
}

#[test]
fn a_group_attaches_to_threads_that_come_and_go() {
    needs!(tracepoints);
    let group = format!("{{{CALL_A},{}cs}}", "faults,".repeat(20));

    for _ in 0..5 {
        is_exact_or_says_why("spawner chain", &group);
    }
}

#[test]
fn a_group_attaches_to_a_process_that_keeps_forking() {
    needs!(counting);
    let target = Running::start(&mut shell("while :; do (:); done"));
    let options = format!(
        "-x, -e {{{}faults}} -p {}",
        "faults,".repeat(500),
        target.id()
    );

    for _ in 0..5 {
        let finished = count(&options, "").succeeds();

        assert!(!finished.stderr.contains("cannot count"), "{finished:?}");
    }
}

#[test]
fn a_group_loses_no_interval_while_threads_start() {
    needs!(tracepoints);
    let options = format!("--format jsonl -I 1 -e {{{CALL_A},task-clock,cs,faults}}");
    let finished = count(&options, "spawner arm 300 calm").succeeds();
    let rows = finished.objects();

    assert!(
        rows.iter()
            .all(|row| row["status"] == "counted" || row["status"] == "idle"),
        "{finished:?}"
    );

    let calls = rows
        .iter()
        .filter(|row| row["name"] == CALL_A)
        .map(|row| row["value"].as_u64().unwrap());

    assert_eq!(calls.sum::<u64>().to_string(), finished.stdout.trim());
}

#[test]
fn a_target_that_ends_unreaped_ends_the_run() {
    needs!(tracepoints);

    for option in ["-p", "-t"] {
        let mut target = work("wait b 9");
        let mut live = Running::start(&mut evstat([
            "-x,",
            "-I10",
            "-e",
            CALL_B,
            option,
            &target.id().to_string(),
        ]));
        live.hear(CALL_B);
        target.proceed();

        assert_eq!(
            (total(&live.finish(), 1), state(target.id())),
            (9, Some('Z'))
        );
    }
}

#[test]
fn a_process_whose_main_thread_has_ended_is_counted() {
    needs!(tracepoints);
    let mut target = work("hand-over 6");
    wait_until(|| state(target.id()) == Some('Z'));
    let mut live = Running::start(&mut evstat([
        "-x,",
        "-I10",
        "-e",
        CALL_A,
        "-p",
        &target.id().to_string(),
    ]));
    live.hear(CALL_A);
    target.proceed();

    assert_eq!(total(&live.finish(), 1), 6);
}

#[test]
fn a_missing_process_is_named_in_one_line() {
    needs!(counting);
    let finished = count(&format!("-p {},2147483647", std::process::id()), "say ran")
        .is_refused("process 2147483647");

    assert_eq!(finished.stderr.lines().count(), 1);
}

#[test]
fn a_sleeping_target_is_idle_and_not_uncounted() {
    needs!(counting);
    let target = work(&format!("raise {}", libc::SIGSTOP));
    wait_until(|| state(target.id()) == Some('T'));

    for (format, shown) in [
        ("-x,", "<not counted>"),
        ("--format=jsonl", r#""value":0,"unit":null,"status":"idle""#),
    ] {
        Running::start(&mut evstat([
            format,
            "-I10",
            "-efaults",
            "-p",
            &target.id().to_string(),
        ]))
        .hear(shown);
    }
    assert_eq!(end_by(target, Signal::CONT).status, 0);
}
