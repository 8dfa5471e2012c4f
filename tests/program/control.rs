//! When counting happens: intervals, repeats, hooks, delays, the control channel and the timeout.

use std::process::Command;

use tempfile::TempDir;

use crate::needs;
use crate::support::running::Running;
use crate::support::{CALL_A, CALL_B, Finished, Run, WORK, count, evstat};

/// Ten minutes: longer than any test.
const NEVER: u32 = 600_000;

fn calls(options: &str, steps: &str) -> Command {
    count(&format!("-x, -e {CALL_A} {options}"), steps)
}

fn in_new_folder(command: &mut Command) -> Finished {
    command
        .current_dir(TempDir::new().unwrap().path())
        .finished()
}

fn sum<'a>(counts: impl IntoIterator<Item = &'a str>) -> u64 {
    counts
        .into_iter()
        .filter(|count| *count != "<not counted>")
        .map(|count| count.parse::<u64>().unwrap())
        .sum()
}

/// Reads intervals until they add up to `wanted`.
fn await_calls(counting: &mut Running, wanted: u64) {
    let mut seen = 0;
    while seen < wanted {
        seen += sum(counting.reports().split(',').nth(1));
    }
    assert_eq!(seen, wanted);
}

/// Runs steps that can send `control` commands, each of which is one argument.
fn controlled(options: &str, steps: &[&str]) -> Finished {
    let folder = TempDir::new().unwrap();
    Command::new("mkfifo")
        .args(["ctl", "ack"])
        .current_dir(&folder)
        .succeeds();
    let mut command = calls(
        &format!("--control fifo:ctl,ack {options}"),
        "fifos ctl ack",
    );
    command.args(steps).current_dir(&folder).succeeds()
}

#[test]
fn intervals_arrive_while_the_command_runs_and_add_up_to_the_summary() {
    needs!(tracepoints);
    let mut counting = Running::start(&mut calls("-I 10 --summary", "a 7 wait a 50 wait a 600"));
    await_calls(&mut counting, 7);
    counting.proceed();
    await_calls(&mut counting, 50);
    let finished = counting.finish();
    let rows = finished.rows();
    let (summary, intervals) = rows.split_last().unwrap();
    assert_eq!(
        (sum(intervals.iter().map(|row| row[1])), &summary[..2]),
        (600, &["summary", "657"][..])
    );
}

#[test]
fn a_last_interval_follows_the_command_whose_status_is_kept() {
    needs!(tracepoints);
    let finished = calls(&format!("-I {NEVER}"), "a 4 exit 3").finished();
    assert_eq!((finished.status, finished.column(1)), (3, vec!["4"]));
}

#[test]
fn interval_count_ends_a_run_without_a_command() {
    needs!(counting);
    let service = Running::service("", "");
    let options = format!(
        "-x, -e faults:u -I 5 --interval-count 3 -p {}",
        service.id()
    );
    let finished = evstat(options.split(' ')).succeeds();
    let times = Vec::from_iter(
        finished
            .column(0)
            .iter()
            .map(|time| time.parse::<f64>().unwrap()),
    );
    assert!(
        times.len() == 3 && times.is_sorted() && times[2] >= 0.015,
        "{times:?}"
    );
    count("--interval-count 3", "say ran").is_refused("goes with -I");
}

#[test]
fn a_timeout_counts_what_the_command_does_on_its_way_out() {
    needs!(tracepoints);
    let script = format!(
        "trap '{} a 1000; exit 0' TERM; while :; do sleep 0.01; done",
        *WORK
    );
    let finished = evstat([
        "-x,",
        "-e",
        CALL_A,
        "--timeout",
        "1000",
        "sh",
        "-c",
        &script,
    ])
    .succeeds();
    assert_eq!(finished.column(0), ["1000"]);
}

#[test]
fn repeats_give_the_mean_and_its_standard_error() {
    needs!(tracepoints);
    let finished = in_new_folder(&mut calls("-r 3", "grow runs 100"));
    assert_eq!(finished.rows()[0][..4], ["200", "", CALL_A, "28.87%"]);
}

#[test]
fn warm_up_runs_are_not_counted() {
    needs!(tracepoints);
    assert_eq!(
        in_new_folder(&mut calls("--warmup 2 -r 3", "grow runs 100")).column(0),
        ["400"]
    );
    assert_eq!(
        in_new_folder(&mut calls("--warmup 1", "grow runs 100")).column(0),
        ["200"]
    );
    evstat(["--warmup", "1", "-a"]).is_refused("needs a command");
}

#[test]
fn the_table_lists_each_run() {
    needs!(counting);
    let text = count("-n -r 4 --table", "").succeeds().stderr;
    assert_eq!(
        text.lines().filter(|line| line.contains(") #")).count(),
        4,
        "{text}"
    );
    count("--table", "say ran").is_refused("-r");
}

#[test]
fn a_run_that_fails_is_named_and_sets_the_status() {
    needs!(counting);
    let script = "echo ran; test -e once || { touch once; exit 5; }";
    let finished = in_new_folder(&mut evstat(["-n", "-r", "3", "sh", "-c", script]));
    assert_eq!((finished.status, &*finished.stdout), (5, "ran\nran\nran\n"));
    assert!(
        finished.stderr.contains("# run 1 failed with status 5"),
        "{finished:?}"
    );
}

#[test]
fn repeating_forever_reports_each_run_until_one_is_killed() {
    needs!(counting);
    let script = "echo >> runs; test $(wc -l < runs) -lt 3 || kill $$";
    let finished = in_new_folder(&mut evstat([
        "-x,", "-e", "faults:u", "-r", "0", "sh", "-c", script,
    ]));
    assert_eq!(
        (finished.status, finished.column(2)),
        (143, vec!["faults:u"; 3])
    );
}

#[test]
fn hooks_wrap_each_run_uncounted() {
    needs!(tracepoints);
    let hook = |word| format!("'{}' a 1000 say {word}", *WORK);
    let options = [
        "-x,",
        "-e",
        CALL_A,
        "-S",
        "-r",
        "2",
        "--pre",
        &hook("pre"),
        "--post",
        &hook("post"),
    ];
    let finished = evstat(options)
        .args([&WORK, "a", "5", "say", "run"])
        .succeeds();
    assert_eq!(
        (finished.column(0), &*finished.stdout),
        (vec!["5"], &*"pre\nrun\npost\n".repeat(2))
    );
}

#[test]
fn a_failed_hook_fails_the_run_and_a_failed_command_skips_post() {
    needs!(counting);
    count("-n --pre false", "say ran").is_refused("--pre command failed");
    count("-n --post false", "").is_refused("--post command failed");
    let finished = count("-n --post pwd", "exit 4").finished();
    assert_eq!((finished.status, &*finished.stdout), (4, ""));
}

#[test]
fn a_delay_counts_what_follows_its_announcement() {
    needs!(tracepoints);
    for delay in ["1".to_owned(), format!("1-{NEVER}")] {
        let mut counting = Running::start(&mut calls(&format!("-D {delay}"), "wait a 12"));
        assert_eq!(
            [counting.reports(), counting.reports()],
            ["Events disabled", "Events enabled"]
        );
        assert_eq!(counting.finish().column(0), ["12"]);
    }
}

#[test]
fn nothing_counts_after_the_last_window() {
    needs!(tracepoints);
    let mut counting = Running::start(&mut calls("-D 1-2,3-4", "wait a 12"));
    let switches = [(); 5].map(|()| counting.reports().replace("Events ", ""));
    assert_eq!(
        switches,
        ["disabled", "enabled", "disabled", "enabled", "disabled"]
    );
    assert_eq!(sum(counting.finish().column(0)), 0);
}

#[test]
fn a_run_that_ends_before_counting_starts_is_not_counted() {
    needs!(tracepoints);
    for delay in [-1, -5, i64::from(NEVER)] {
        assert_eq!(
            calls(&format!("-D {delay}"), "a 10").succeeds().rows()[0][..4],
            ["<not counted>", "", CALL_A, "0"]
        );
    }
}

#[test]
fn control_brackets_regions() {
    needs!(tracepoints);
    let region = |calls| {
        [
            "control", "enable", "a", calls, "control", "disable", "a", "5000",
        ]
    };
    let steps = [
        &["a", "5000", "control", "ping"][..],
        &region("100"),
        &region("11"),
    ]
    .concat();
    assert_eq!(controlled("-D -1", &steps).column(0), ["111"]);
}

#[test]
fn control_switches_one_event() {
    needs!(tracepoints);
    let (first, second) = (format!("enable {CALL_B}"), format!("enable {CALL_A}"));
    let steps = [
        "control", &first, "a", "1", "b", "2", "control", &second, "a", "30", "b", "40",
    ];
    assert_eq!(
        controlled(&format!("-D -1 -e {CALL_B}"), &steps).column(0),
        ["30", "42"]
    );
    let with_metric = controlled(&format!("-D -1 -e {CALL_B},task-clock"), &steps).stderr;
    assert!(
        with_metric.contains("counts of different spans"),
        "{with_metric}"
    );
}

#[test]
fn control_by_descriptor_answers_with_five_bytes() {
    needs!(counting);
    let service = Running::service("", "");
    let options = format!("-x, -e faults:u --control fd:0,1 -p {}", service.id());
    let (commands, mut sender) = std::io::pipe().unwrap();
    let (mut receiver, answers) = std::io::pipe().unwrap();
    let mut command = evstat(options.split(' '));
    let mut counting = command
        .stdin(commands)
        .stdout(answers)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    drop(command);
    for order in ["ping\n", "disable\n", "enable\n\0", "disable"] {
        let mut answer = [0; 64];
        std::io::Write::write_all(&mut sender, order.as_bytes()).unwrap();
        let length = std::io::Read::read(&mut receiver, &mut answer).unwrap();
        assert_eq!(&answer[..length], b"ack\n\0");
    }
    service.finish();
    assert!(counting.wait().unwrap().success());
}

#[test]
fn a_control_channel_that_cannot_be_used_is_refused() {
    needs!(counting);
    count("--control ctl", "say ran").is_refused("fd:CTL[,ACK] or fifo:CTL[,ACK]");
    count("--control fifo:/nonexistent", "say ran").is_refused("/nonexistent");
    count("--control fifo:/dev/null", "say ran").is_refused("mkfifo");
    count("--control fd:999", "say ran").is_refused("999");
}

#[test]
fn a_timeout_ends_the_command() {
    needs!(counting);
    let finished = count(
        "-x, -e duration_time --timeout 20",
        &format!("sleep {NEVER} say late"),
    )
    .finished();
    assert!(
        finished.stdout.is_empty() && sum(finished.column(0)) >= 19_000_000,
        "{finished:?}"
    );
    assert_eq!(
        count(&format!("-n --timeout {NEVER}"), "exit 6")
            .finished()
            .status,
        6
    );
}

#[test]
fn a_warm_up_is_stopped_and_answered_like_any_run() {
    needs!(counting);
    let folder = TempDir::new().unwrap();
    let warm = |options: &str, script: &str| {
        let mut command = evstat(["--warmup", "1", "-e", "task-clock"]);
        command
            .args(options.split(' '))
            .args(["sh", "-c", script])
            .current_dir(&folder)
            .succeeds()
            .stdout
    };
    let ends_well = "trap 'exit 0' TERM; for _ in $(seq 2000); do sleep 0.01; done; echo late";
    assert_eq!(warm("--timeout 500", ends_well), "");
    assert!(
        Command::new("mkfifo")
            .args(["ctl", "ack"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        warm(
            "--control fifo:ctl,ack",
            "echo ping >ctl; timeout 20 head -c 5 ack"
        ),
        "ack\n\0".repeat(2)
    );
}
