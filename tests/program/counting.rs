//! A command's counts on the real kernel, against a workload whose cost is known exactly.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use crate::needs;
use crate::support::running::Running;
use crate::support::{CALL_A, CALL_B, EVSTAT, Run, WORK, count, evstat};

/// No kernel has it.
const ABSENT: &str = "software/config=9999/";

fn number(field: &str) -> f64 {
    field.parse().expect(field)
}

#[test]
fn threads_and_children_count_unless_no_inherit() {
    needs!(tracepoints);
    let steps = "a 1 threads 4 10 forks 3 100 b 7";
    assert_eq!(
        count(&format!("-x, -e {CALL_A},{CALL_B}"), steps)
            .succeeds()
            .column(0),
        ["341", "7"]
    );
    assert_eq!(
        count(&format!("-x, -i -e {CALL_A}"), steps)
            .succeeds()
            .column(0),
        ["1"]
    );
}

#[test]
fn rows_keep_their_order_names_and_duplicates() {
    needs!(tracepoints);
    let finished = count(
        &format!("-x, -e {CALL_B},{{{CALL_A},{CALL_B}}} -e {CALL_A}/name=mine/"),
        "a 3 b 5",
    )
    .succeeds();
    assert_eq!(finished.column(0), ["5", "3", "5", "3"]);
    assert_eq!(finished.column(2), [CALL_B, CALL_A, CALL_B, "mine"]);
}

#[test]
fn a_filter_binds_to_the_event_before_it() {
    needs!(tracepoints);
    let options =
        format!("-x, -e {CALL_B} --filter policy==1 -e {CALL_B} -e {CALL_B} --filter policy==2");
    assert_eq!(
        count(&options, "b 1 b-policy 1 20 b-policy 2 300")
            .succeeds()
            .column(0),
        ["20", "321", "300"]
    );
    count(&format!("-e {CALL_B} --filter no_such_field==1"), "say ran").is_refused("no_such_field");
}

#[test]
fn events_come_from_a_file_as_people_write_it() {
    needs!(tracepoints);
    let folder = TempDir::new().unwrap();
    let text =
        format!("\u{feff}# mine\r\n\r\n {CALL_A}  {CALL_B} # two\r\n{{{CALL_B},\n{CALL_A}}}\n");
    std::fs::write(folder.path().join("events"), text).unwrap();
    let counted = count("-x, --events-from events", "a 3 b 5")
        .current_dir(&folder)
        .succeeds();
    assert_eq!(counted.column(0), ["3", "5", "5", "3"]);
    count("--events-from missing", "say ran")
        .current_dir(&folder)
        .is_refused("missing");
}

#[test]
fn breakpoints_count_stores_loads_and_calls() {
    needs!(counting, x86_breakpoints);
    let addresses = Command::new(&*WORK).arg("addresses").succeeds().stdout;
    let (data, code) = addresses.trim().split_once(' ').unwrap();
    let options = format!("-x, -e mem:{data}/8:w:u,mem:{data}/8:rw:u,mem:{code}:x:u");
    assert_eq!(
        count(&options, "store 10 load 200 call 7")
            .succeeds()
            .column(0),
        ["10", "210", "7"]
    );
}

#[test]
fn tool_events_are_the_footers_times() {
    needs!(counting);
    let text = count("-e duration_time,user_time,system_time", "spin 30")
        .succeeds()
        .stderr;
    let before = |words: &str| {
        let line = text.lines().find(|line| line.contains(words)).expect(&text);
        line.split_whitespace()
            .next()
            .unwrap()
            .replace('.', "")
            .parse::<u64>()
            .unwrap()
    };
    assert_eq!(before("ns   user_time"), before("seconds user"));
    assert_eq!(before("ns   system_time"), before("seconds sys"));
    assert!(before("ns   duration_time") >= 30_000_000, "{text}");
}

#[test]
fn the_default_events_have_perfs_names_and_comments() {
    needs!(root);
    let finished = count("-x,", "touch 500").succeeds();
    let rows = finished.rows();
    assert_eq!(
        finished.column(2)[..4],
        [
            "task-clock",
            "context-switches",
            "cpu-migrations",
            "page-faults"
        ]
    );
    assert_eq!(
        [rows[0][1], rows[0][6], rows[3][6]],
        [
            "msec",
            "CPUs  CPUs_utilized",
            "faults/sec  page_faults_per_second"
        ]
    );
    assert!(number(rows[3][0]) >= 500.0);
}

#[test]
fn a_metric_is_computed_from_exact_counts() {
    needs!(tracepoints);
    let mut command = evstat([
        "-x,",
        "--metric-only",
        "--formula",
        &format!("share={CALL_A}/{CALL_B}"),
        "--",
        &WORK,
    ]);
    assert_eq!(
        command.args(["a", "3", "b", "4"]).succeeds().stderr,
        "share,\n0.75,\n"
    );
}

#[test]
fn an_event_that_the_kernel_lacks_does_not_stop_the_run() {
    needs!(tracepoints);
    let finished = count(&format!("-x, -e {ABSENT},{CALL_A}"), "a 2 say ran").succeeds();
    assert_eq!(
        (finished.column(0), &*finished.stdout),
        (vec!["<not supported>", "2"], "ran\n")
    );
}

#[test]
fn the_command_keeps_its_streams_and_its_status() {
    needs!(counting);
    let mut running = Running::start(&mut count("-x, -e faults:u", "say one wait say two exit 7"));
    running.says("one");
    let finished = running.finish();
    assert_eq!(
        (finished.status, &*finished.stdout, finished.column(2)),
        (7, "two\n", vec!["faults:u"])
    );
}

#[test]
fn null_only_times_unless_events_are_named() {
    needs!(counting);
    let text = count("-n", "").succeeds().stderr;
    assert!(
        text.contains("seconds time elapsed") && !text.contains("task-clock"),
        "{text}"
    );
    assert_eq!(
        count("-x, -n -d -e faults:u", "").succeeds().column(2),
        ["faults:u"]
    );
}

#[test]
fn the_report_goes_to_a_file_or_a_descriptor() {
    needs!(tracepoints);
    let folder = TempDir::new().unwrap();
    for (options, steps) in [
        ("-o out", "a 1"),
        ("-o out", "a 2"),
        ("-o out --append", "a 3"),
    ] {
        let finished = count(&format!("-x, -e {CALL_A} {options}"), steps)
            .current_dir(&folder)
            .succeeds();
        assert_eq!(finished.stderr, "");
    }
    let text = std::fs::read_to_string(folder.path().join("out")).unwrap();
    assert_eq!(
        Vec::from_iter(
            text.lines()
                .filter_map(|line| Some(line.split_once(',')?.0))
        ),
        ["2", "3"]
    );

    let finished = count(&format!("-x, -e {CALL_A} --log-fd 1"), "a 4").succeeds();
    assert!(
        finished.stdout.starts_with("4,,") && finished.stderr.is_empty(),
        "{finished:?}"
    );
    for standard_error in ["-o -", "--log-fd 0"] {
        assert_eq!(
            count(&format!("-x, -e {CALL_A} {standard_error}"), "a 5")
                .succeeds()
                .column(0),
            ["5"]
        );
    }
    assert_eq!(
        count(&format!("--quiet -e {CALL_A}"), "a 6")
            .succeeds()
            .stderr,
        ""
    );
}

#[test]
fn a_destination_that_cannot_be_used_stops_the_command_from_running() {
    needs!(counting);
    count("-o /nonexistent/out", "say ran").is_refused("/nonexistent/out");
    count("--log-fd 999", "say ran").is_refused("descriptor 999");
    count("-o /dev/null --log-fd 1", "say ran").is_refused("--log-fd");
}

#[test]
fn an_ordinary_user_gets_user_mode_and_is_told() {
    needs!(counting, user_mode_only_for_users);
    // The build folder may be closed to other users.
    let folder = TempDir::new().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    Command::new("install")
        .args([EVSTAT, &WORK])
        .arg(folder.path())
        .succeeds();
    let mut command = Command::new(folder.path().join("evstat"));
    command
        .args([
            "-x,", "--log-fd", "1", "-e", "faults", "./work", "touch", "500",
        ])
        .current_dir(&folder);
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    let finished = command.succeeds().merged();
    assert_eq!(finished.column(2), ["faults:u"]);
    assert!(
        number(finished.column(0)[0]) >= 500.0 && finished.stderr.contains("perf_event_paranoid"),
        "{finished:?}"
    );
}

#[test]
fn constants_are_the_same_in_every_interval_and_run() {
    needs!(root, counting);
    let shell = crate::support::shell::Shell::new();
    let online = shell.succeeds("getconf _NPROCESSORS_ONLN").stdout;

    for (options, column, on_cpus) in [
        ("", 0, "0"),
        ("-r 2", 0, "0"),
        ("--per-thread", 1, "0"),
        ("-a -I 50", 1, "1"),
    ] {
        for (event, value) in [
            ("num_cpus_online", online.trim()),
            ("tool/target_cpu/", on_cpus),
        ] {
            let script = format!("evstat -x, {options} -e {event} sleep 0.2");
            let finished = shell.succeeds(&script);
            let mut values = finished.column(column);
            values.dedup();
            assert_eq!(values, [value], "{script}");
        }
    }
}
