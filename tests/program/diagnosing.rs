//! `--diagnose`. Its rules are checked on recordings with made-up times, since on a busy machine
//! every real program is starved of CPU.

use serde_json::{Value, json};

use crate::needs;
use crate::support::confined::Confined;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::running::{Running, usable_cpus, watch};
use crate::support::shell::Shell;
use crate::support::{Finished, Run, WORK, count, evstat};

/// Planted shares of 1,000 slots: each metric with its parent.
type Slots<'a> = &'a [(&'a str, Option<&'a str>, u64)];

const LEVEL_1: Slots = &[
    ("retiring", None, 400),
    ("bad_speculation", None, 70),
    ("frontend_bound", None, 200),
    ("backend_bound", None, 330),
];

/// A run of one second. The times are in milliseconds: user, system, runnable, asleep and on disk.
fn run_of([user, system, runnable, asleep, on_disk]: [u64; 5], faults: u64) -> MadeUp {
    let times = [
        ("user_time", user),
        ("system_time", system),
        ("on_cpu_time", user + system),
        ("runnable_time", runnable),
        ("asleep_time", asleep),
        ("on_disk_time", on_disk),
    ];

    let mut recording = MadeUp::new().with("/subject", json!({"command": "app"}));
    for (name, milliseconds) in times {
        recording = recording.event(name, "cpu", &[(0, milliseconds * 1_000_000)]);
    }
    recording.event("page-faults:u", "cpu", &[(0, faults)])
}

/// A run that computes, with these shares of its slots.
fn computing(shares: Slots) -> MadeUp {
    const SLOTS_EVENT: usize = 7;
    let mut recording = run_of([1000, 0, 0, 0, 0], 50).event("slots", "cpu", &[(0, 1000)]);

    for (index, &(name, parent, slots)) in shares.iter().enumerate() {
        let topdown = json!({"parent": parent, "children": format!("{name}_group")});
        recording = recording
            .event(&format!("{name}_slots"), "cpu", &[(0, slots)])
            .ratio(name, &[SLOTS_EVENT + 1 + index], &[SLOTS_EVENT])
            .with(&format!("/metrics/{index}/unit"), "%")
            .with(&format!("/metrics/{index}/scale"), 100.0)
            .with(&format!("/metrics/{index}/topdown"), topdown);
    }
    recording
}

/// The names of the records of one `kind`.
fn texts(finished: &Finished, kind: &str) -> Vec<String> {
    let mut records = finished.objects();
    records.retain(|record| record["kind"] == kind);

    let name = |record: &Value| record["name"].as_str().unwrap().to_owned();
    records.iter().map(name).collect()
}

fn diagnosed(recording: &MadeUp) -> Finished {
    recording.report("--diagnose --format jsonl")
}

#[test]
fn the_wall_time_leads_to_one_cause() {
    for (times, faults, path) in [
        ([5, 5, 0, 990, 0], 50, "waiting asleep"),
        ([5, 45, 0, 1000, 900], 50, "waiting on_disk"),
        ([500, 0, 500, 0, 0], 50, "starved_of_cpu"),
        ([450, 550, 0, 0, 0], 50, "kernel system_calls"),
        ([100, 900, 0, 0, 0], 500_000, "kernel page_faults"),
        ([100, 900, 0, 0, 0], 40_000, "kernel"),
        ([980, 20, 0, 0, 0], 500_000, "computing"),
        // A shell and an idle pool of threads sleep while one task computes.
        ([1000, 0, 0, 9000, 0], 50, "computing"),
        ([330, 0, 330, 340, 0], 50, ""),
        // The tasks were seen for only a moment of the run.
        ([5, 5, 0, 10, 0], 50, ""),
    ] {
        let finished = diagnosed(&run_of(times, faults));

        assert_eq!(texts(&finished, "path").join(" "), path, "{finished:?}");
        assert!(!texts(&finished, "next").is_empty());
    }
}

#[test]
fn faults_that_may_be_of_huge_pages_are_not_taken_for_system_calls() {
    // Under -p there is no peak.
    for (faults, peak_mebibytes, path) in [
        (4800, Some(66), "kernel"),
        (4800, None, "kernel"),
        (500, None, "kernel"),
        (500, Some(1000), "kernel"),
        (4800, Some(9000), "kernel page_faults"),
        (500, Some(4), "kernel system_calls"),
    ] {
        let time = json!({"secs": 0, "nanos": 0});
        let exit = peak_mebibytes.map(|peak: u64| {
            json!({"status": {"code": 0}, "user": time, "system": time, "peak_bytes": peak << 20})
        });
        let text = run_of([100, 900, 0, 0, 0], faults)
            .text()
            .replace("\"exit\":null", &format!("\"exit\":{}", json!(exit)));
        let finished = report_of(text.as_bytes(), "--diagnose --format jsonl").succeeds();

        assert_eq!(texts(&finished, "path").join(" "), path, "{finished:?}");
        let names_both = texts(&finished, "meaning")[0].contains("calls or with its page faults");
        assert_eq!(names_both, path == "kernel");
    }
}

#[test]
fn a_partial_count_of_page_faults_does_not_rule_them_out() {
    let whole = "[50,1000000000,1000000000,0,0]";
    let with_gap = "[50,1000000000,1000000000,1,0]";
    let text = run_of([100, 900, 0, 0, 0], 50)
        .text()
        .replace(whole, with_gap);
    let finished = report_of(text.as_bytes(), "--diagnose --format jsonl").succeeds();

    assert_eq!(texts(&finished, "path"), ["kernel"], "{finished:?}");
}

#[test]
fn without_the_schedulers_times_only_cpu_time_is_told_apart() {
    for (user, cause) in [(900_000_000, "computing"), (100_000_000, "off_cpu")] {
        let recording = MadeUp::new()
            .with("/subject", json!({"command": "app"}))
            .event("user_time", "cpu", &[(0, user)])
            .event("system_time", "cpu", &[(0, 0)]);

        assert_eq!(texts(&diagnosed(&recording), "cause"), [cause]);
    }
}

#[test]
fn computing_is_followed_down_the_largest_loss_of_slots() {
    let parent = Some("backend_bound");
    let with_parts = |memory, core| {
        let parts = [
            ("memory_bound", parent, memory),
            ("core_bound", parent, core),
        ];
        diagnosed(&computing(&[LEVEL_1, &parts].concat()))
    };

    let clear = with_parts(230, 100);
    assert_eq!(
        texts(&clear, "path"),
        ["computing", "backend_bound", "memory_bound"]
    );
    assert_eq!(
        texts(&clear, "next"),
        [
            "evstat -M memory_bound_group -- COMMAND",
            "perf record -e cache-misses -g -- COMMAND"
        ]
    );

    for (finished, reason) in [
        (with_parts(170, 160), "too close"),
        (with_parts(600, 100), "do not add up"),
        (diagnosed(&computing(LEVEL_1)), "no counts of the next"),
    ] {
        assert_eq!(texts(&finished, "cause"), ["backend_bound"]);
        assert!(
            texts(&finished, "remark")[0].contains(reason),
            "{finished:?}"
        );
    }
}

#[test]
fn a_small_loss_of_slots_is_no_bottleneck() {
    let shares = [("retiring", None, 900), ("backend_bound", None, 100)];

    assert_eq!(
        texts(&diagnosed(&computing(&shares)), "cause"),
        ["retiring"]
    );
}

#[test]
fn people_get_a_screenful_and_the_page_has_the_same() {
    let page = tempfile::NamedTempFile::new().unwrap();
    let options = format!("--diagnose --html {}", page.path().display());
    let report = computing(LEVEL_1).report(&options).stderr;

    assert!(
        report.contains("Cause: computing > backend_bound"),
        "{report}"
    );
    assert!(report.contains("33.0% of slots  <=="), "{report}");
    assert!(report.lines().count() <= 24, "{report}");
    assert!(
        report.lines().all(|line| line.chars().count() <= 80),
        "{report}"
    );

    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("Cause: computing &gt; backend_bound"));
}

#[test]
fn a_real_command_that_sleeps_waits_and_is_quoted_in_the_advice() {
    needs!(counting);
    let script = "evstat --diagnose --format jsonl -- sh -c 'sleep 2; exit 3'";
    let finished = Shell::new().run(script);

    assert_eq!(finished.status, 3);
    assert_eq!(texts(&finished, "path")[0], "waiting", "{finished:?}");
    assert!(texts(&finished, "next")[0].ends_with("-- sh -c 'sleep 2; exit 3'"));
    assert!(texts(&finished, "remark").concat().contains("status 3"));
}

#[test]
fn what_the_machine_lacks_is_left_out_without_a_note() {
    needs!(counting, no_core_pmu);
    let notes = count("--diagnose --log-fd 1", "").succeeds().stderr;

    assert!(
        !notes.contains("metric") && !notes.contains("PMU"),
        "{notes}"
    );
}

#[test]
fn real_spinners_on_one_cpu_are_starved() {
    needs!(counting);
    let spinner = format!("{} cpu {} spin 200", *WORK, usable_cpus()[0]);
    let command = format!("sh -c '{spinner} & {spinner} & {spinner} & {spinner}; wait'");
    let finished = Shell::new().succeeds(&format!("evstat --diagnose {command}"));

    assert!(
        finished.stderr.contains("Cause: starved of CPU"),
        "{finished:?}"
    );
}

#[test]
fn a_running_process_and_an_ordinary_users_command_are_diagnosed() {
    needs!(root);
    let service = Running::service("", "sleep 1000");
    let id = service.id();

    let finished = watch(
        &format!("--diagnose --format jsonl -p {id}"),
        &mut [service],
    );
    assert_eq!(texts(&finished, "path")[0], "waiting", "{finished:?}");
    assert!(texts(&finished, "next")[0].ends_with(&format!("-p {id} -- sleep 10")));

    let finished = Confined::new().as_user("--diagnose sleep 1").succeeds();
    assert!(finished.stderr.contains("Cause: waiting"), "{finished:?}");
}

#[test]
fn options_that_would_change_what_is_judged_are_refused() {
    for options in [
        "-e cs",
        "-M Waits",
        "-n",
        "-a",
        "-I 100",
        "--per-thread",
        "--rate",
        "-x,",
    ] {
        count(&format!("--diagnose {options}"), "").is_refused("--diagnose");
    }
    evstat(["--diagnose"]).is_refused("needs a command or a process");
}
