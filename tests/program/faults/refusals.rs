//! What cannot be counted is explained, and never shown as a plausible number.

use super::*;
use crate::needs;
use crate::support::{Run, count};

#[test]
fn running_out_of_descriptors_says_how_many_are_needed() {
    needs!(counting);
    let script = format!("ulimit -n 16; $E -e {} true", "faults,".repeat(20));
    let finished = shell(&script).is_refused("the limit on open files is 16");

    assert!(finished.stderr.contains("need about 52"), "{finished:?}");
}

#[test]
fn counters_never_take_the_descriptors_that_reading_the_machine_needs() {
    needs!(counting);
    let mut target = work("name sleeper say on pause");
    target.said();

    for limit in 8..20 {
        let script = format!(
            "ulimit -n {limit}; $E -x, -e faults,faults,faults --per-thread -p {} true",
            target.id()
        );
        let Finished { status, stderr, .. } = shell(&script).finished();

        assert!(
            stderr.contains(if status == 0 {
                "sleeper-"
            } else {
                "open files"
            }),
            "{limit}: {stderr}"
        );
    }
}

#[test]
fn a_group_too_large_for_one_read_is_counted() {
    needs!(root, many_descriptors);

    for (size, target) in [(1023, ""), (2100, "-C 0")] {
        let finished = count(
            &format!("-x, {target} -e {{{}faults}}", "faults,".repeat(size - 1)),
            "",
        )
        .succeeds();

        assert_eq!(
            finished
                .column(0)
                .iter()
                .filter(|value| value.parse::<u64>().is_ok())
                .count(),
            size
        );
    }
}

#[test]
fn a_fifth_breakpoint_is_told_that_no_slot_is_left() {
    needs!(root, x86_breakpoints);
    let finished = count(
        &format!("--log-fd 1 -x, -e {}", "mem:0x1000:w,".repeat(5)),
        "",
    )
    .succeeds();

    assert!(
        finished.stderr.contains("no hardware breakpoint slot"),
        "{finished:?}"
    );
}

#[test]
fn an_ordinary_user_learns_what_user_mode_cannot_see() {
    needs!(root, user_mode_only_for_users);
    let directory = tempfile::tempdir().unwrap();
    as_nobody(directory.path(), "-e cs:k true").is_refused("perf_event_paranoid");
    let stderr = as_nobody(
        directory.path(),
        "--log-fd 1 -e cs,migrations,task-clock true",
    )
    .succeeds()
    .stderr;
    let blind = stderr
        .lines()
        .find(|line| line.contains("always 0"))
        .expect(&stderr);

    assert!(
        blind.ends_with(": migrations:u") && stderr.contains("include kernel time"),
        "{stderr}"
    );

    let gate = as_nobody(
        directory.path(),
        "compare -r 5 -e migrations,task-clock --fail-above migrations=1 true true",
    )
    .finished();

    assert!(
        gate.status == 1
            && gate
                .stderr
                .contains("cannot be checked: whether migrations:u"),
        "{gate:?}"
    );
    assert!(
        gate.stdout.contains("not counted, limit unchecked"),
        "{gate:?}"
    );
}

#[test]
fn a_tracepoints_label_keeps_its_modifier() {
    needs!(tracepoints);
    let finished = count(
        "-x, -e sched:sched_process_exit:u,sched:sched_process_exit",
        "",
    )
    .succeeds();

    assert_eq!(
        finished.column(2),
        ["sched:sched_process_exit:u", "sched:sched_process_exit"]
    );
}

#[test]
fn junk_is_refused_and_nothing_runs() {
    for (options, cause) in [
        ("-I 4294967297", "at most 4294967295"),
        ("-e cs%^", "cs%^"),
        ("-e software/config=99999999999999999999999/", "config"),
        ("--event=", "event"),
        ("-e ,", "event"),
        ("-e {}", "event"),
        (&format!("-e {}", "x".repeat(300)), "xxx"),
    ] {
        count(options, "say ran").is_refused(cause);
    }
}

#[test]
fn a_pattern_that_defeats_backtracking_lists_nothing() {
    assert_eq!(
        evstat(["list", &format!("{}#", "*?".repeat(20))])
            .finished()
            .stdout,
        ""
    );
}
