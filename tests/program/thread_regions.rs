//! Regions that threads mark through the crate and the C header, on the real kernel.

use std::path::Path;
use std::process::Command;
use std::sync::{Barrier, LazyLock};

use serde_json::{Value, json};

use crate::library::workload;
use crate::needs;
use crate::support::{Finished, Run, evstat};

const CALL: &str = "syscalls:sys_enter_getppid";

/// The path of `regions.c`, compiled.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let built = format!("{}/regions", env!("CARGO_TARGET_TMPDIR"));
    let building = format!("{built}-{}", std::process::id());

    compiler("cc")
        .args([
            "-pthread",
            "-o",
            &building,
            "tests/program/support/regions.c",
        ])
        .succeeds();
    std::fs::rename(building, &built).unwrap();
    built
});

fn compiler(name: &str) -> Command {
    let mut command = Command::new(name);
    command
        .args(["-Iinclude", "-Wall", "-Wextra", "-pedantic", "-Werror"])
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

fn count_command(options: &str, command: &[String]) -> Command {
    let options = format!("{options} --regions -e {CALL} --");
    let mut evstat = evstat(options.split_whitespace());
    evstat.args(command);
    evstat
}

fn count(options: &str, step: &str) -> Command {
    count_command(options, &[PROGRAM.clone(), step.to_owned()])
}

/// The `columns` of the totals of `region`, in the order of their values.
fn totals(finished: &Finished, region: &str, columns: &[&str]) -> Value {
    let mut records = finished.objects();
    records.retain(|record| record["region"] == region && record["period"] == "total");
    records.sort_by_key(|record| record["value"].as_f64().map(|value| value as u64));

    let number = |value: &Value| {
        value
            .as_f64()
            .map_or(value.clone(), |real| json!(real as u64))
    };
    let row = |record: &Value| Value::from_iter(columns.iter().map(|&name| number(&record[name])));
    records.iter().map(row).collect()
}

#[test]
#[ignore = "a workload for other tests"]
fn four_threads() {
    let barrier = &Barrier::new(4);
    std::thread::scope(|scope| {
        for calls in [5_000, 10_000, 15_000, 20_000] {
            scope.spawn(move || {
                let _guard = evstat::region("work");
                barrier.wait();
                for _ in 0..calls {
                    let _ = std::os::unix::process::parent_id();
                }
                barrier.wait();
            });
        }
    });
}

#[test]
fn four_threads_read_their_own_numbers_from_rust_and_from_c() {
    needs!(tracepoints);
    let in_c = vec![PROGRAM.clone(), "threads".to_owned()];

    for command in [workload("thread_regions::four_threads"), in_c] {
        let run = |options| {
            let finished = count_command(options, &command).succeeds();
            assert!(!finished.stderr.contains("--regions"), "{finished:?}");
            totals(&finished, "work", &["value", "entries", "empty_region"])
        };

        let each = json!([[5000, 1, 0], [10000, 1, 0], [15000, 1, 0], [20000, 1, 0]]);
        assert_eq!(run("--format jsonl"), json!([[50000, 4, 0]]));
        assert_eq!(run("--format jsonl --per-thread"), each);

        // Each thread has a new id in the second run, and must still have one entry.
        let means = run("--format jsonl --per-thread -r 2");
        let entries = means.as_array().unwrap().iter().map(|row| row[1].clone());
        assert_eq!(Vec::from_iter(entries), [1; 4]);
    }
}

#[test]
fn the_whole_run_counts_each_call_once() {
    needs!(tracepoints);
    let rows = count("-x,", "threads").succeeds();
    assert_eq!(rows.column(2), ["51056", "50000"]);
}

#[test]
fn reports_give_the_mean_for_each_entry_and_the_cost_of_an_empty_region() {
    needs!(tracepoints);
    let finished = count("--format jsonl -e raw_syscalls:sys_enter", "entries").succeeds();
    let rows = totals(&finished, "step", &["entries", "per_entry", "empty_region"]);
    assert_eq!(rows[0], json!([10, 30, 0]));

    // The marks' own calls are in both. Whether the wait for a reply is among them is a race.
    let [mean, empty] = [1, 2].map(|column| rows[1][column].as_u64().unwrap());
    assert!(empty > 0 && (mean - empty).abs_diff(30) <= 1, "{rows}");

    let object = count("-j", "entries").succeeds().objects().remove(1);
    assert_eq!([&object["per-entry"], &object["empty-region"]], [30.0, 0.0]);

    let report = count("", "entries").succeeds().stderr;
    let words = Vec::from_iter(report.split_whitespace()).join(" ");
    let expected = format!("mean per entry empty region 30 0 {CALL}");
    assert!(words.contains(&expected), "{report}");
}

#[test]
fn a_program_that_dies_in_a_region_keeps_its_counts_marked_partial() {
    needs!(tracepoints);

    for options in ["", "--per-thread", "-I 1000 --summary"] {
        let finished = count(&format!("--format jsonl {options}"), "die").finished();
        let of = |region| totals(&finished, region, &["value", "status"]);

        assert_eq!(finished.status, 137);
        assert_eq!(of("fatal"), json!([[300, "partial"]]), "{options}");
        assert_eq!(of("whole"), json!([[10, "counted"]]), "{options}");
    }
}

#[test]
fn a_child_is_in_no_region_of_its_parent_but_in_that_of_a_script() {
    needs!(tracepoints);
    let script = r#"mark() { echo "$@" >&$EVSTAT_FD; read a <&$EVSTAT_FD; }
        mark begin script; $0 fork; mark end script; mark begin child; $0 fork; mark end child"#;
    let command = ["sh", "-c", script, &PROGRAM].map(str::to_owned);

    let finished = count_command("--format jsonl", &command).succeeds();
    let values = ["parent", "script", "child"].map(|name| totals(&finished, name, &["value"]));
    assert_eq!(json!(values), json!([[[10]], [[205]], [[405]]]));
}

#[test]
fn a_thread_in_another_pid_namespace_is_found() {
    needs!(tracepoints, pid_namespaces);
    let command = ["unshare", "--pid", "--fork", &PROGRAM, "threads"].map(str::to_owned);

    let finished = count_command("--format jsonl", &command).succeeds();
    assert_eq!(totals(&finished, "work", &["value"]), json!([[50000]]));
}

#[test]
fn intervals_follow_a_thread_that_stays_inside() {
    needs!(tracepoints);
    let records = count("--format jsonl -I 10", "slow").succeeds().objects();

    let of_region = records.iter().filter(|record| record["region"] == "slow");
    let values = Vec::from_iter(of_region.map(|record| record["value"].as_f64().unwrap()));
    assert_eq!(values.iter().sum::<f64>(), 500.0);
    assert!(values.iter().all(|&value| value < 500.0), "{values:?}");
}

#[test]
fn a_thread_counts_nothing_while_the_events_are_disabled() {
    needs!(tracepoints);
    let finished = count("--format jsonl -D 100000", "entries").succeeds();
    assert_eq!(
        totals(&finished, "step", &["status"]),
        json!([["not counted"]])
    );
}

#[test]
fn a_recording_and_the_page_show_the_regions_of_threads() {
    needs!(tracepoints);
    let folder = tempfile::tempdir().unwrap();
    let run = |mut command: Command| command.current_dir(&folder).succeeds();

    for level in ["", "--per-thread"] {
        let live = run(count(&format!("stat record {level}"), "threads"));
        let options = format!("stat report --html page.html {level}");
        assert_eq!(run(evstat(options.split_whitespace())).stderr, live.stderr);

        let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
        let (_, section) = page.split_once("<h2>Regions</h2>").unwrap();
        let value = if level.is_empty() { "50,000" } else { "15,000" };
        assert!(
            section.contains("work") && section.contains(value),
            "{section}"
        );
    }
}

#[test]
fn compare_judges_each_region() {
    needs!(tracepoints);
    let [once, twice] = ["entries", "entries entries"].map(|steps| format!("{} {steps}", *PROGRAM));
    let options = format!("compare --regions --format jsonl -r 3 -e {CALL}");

    let finished = evstat(options.split(' ').chain([&*once, &*twice])).succeeds();
    let records = finished.stdout.lines();
    let means: Vec<Value> = records
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|record| record["region"] == "step" && record["name"] == CALL)
        .map(|record| record["mean"].clone())
        .collect();
    assert_eq!(means, [300.0, 600.0], "{}", finished.stdout);

    let status = |limit: &str| {
        let options = format!("compare --regions -r 6 -e {CALL} --fail-above {CALL}@{limit}");
        evstat(options.split(' ').chain([&*once, &*twice]))
            .finished()
            .status
    };
    assert_eq!(["step=50", "step=150", "stop=50"].map(status), [3, 0, 1]);
}

#[test]
fn a_mark_for_a_thread_of_another_process_is_left_out() {
    needs!(counting);
    let python = r#"import os, socket
evstat = socket.socket(socket.AF_UNIX)
evstat.connect("\0" + os.environ["EVSTAT_SOCKET"][1:])
evstat.sendall(f"thread {os.getppid()} begin theirs\n".encode())
evstat.recv(1)"#;

    let finished = evstat(["--regions", "-efaults", "python3", "-c", python]).succeeds();
    assert!(finished.stderr.contains("named no thread of their process"));
    assert!(!finished.stderr.contains("Region"), "{finished:?}");
}

#[test]
fn the_header_suits_strict_c_and_cpp_and_does_nothing_alone() {
    let header = Path::new("include/evstat.h");
    for (name, language, standard) in [("cc", "c", "-std=c99"), ("c++", "c++", "-std=c++11")] {
        let mut check = compiler(name);
        check
            .args(["-fsyntax-only", standard, "-x", language])
            .arg(header);
        check.succeeds();
    }

    for address in [None, Some("@evstat-test-nobody-listens"), Some("")] {
        let mut alone = Command::new(&*PROGRAM);
        alone.arg("threads").env_remove("EVSTAT_SOCKET");
        alone.envs(address.map(|address| ("EVSTAT_SOCKET", address)));
        assert_eq!(alone.succeeds().stderr, "");
    }
}
