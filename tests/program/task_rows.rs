//! Rows for threads, processes and program names, on the real kernel.

use std::collections::BTreeMap;

use crate::needs;
use crate::support::confined::Confined;
use crate::support::running::{Running, watch};
use crate::support::shell::Shell;
use crate::support::{CALL_A, CALL_B, Finished, Run, WORK, count};

/// The options that count the workload's step `a` at `level`, as tidy records.
fn options(level: &str) -> String {
    format!("--format jsonl -e {CALL_A} --per-{level}")
}

/// The sum of the event records by place, with any id left out. All must be whole.
#[track_caller]
fn by_name(finished: &Finished) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    for record in finished.objects() {
        if record["kind"] != "event" {
            continue;
        }
        assert!(
            record["status"] == "counted" || record["status"] == "idle",
            "{finished:?}"
        );

        let place = record["place"].as_str().unwrap();
        let name = place.rsplit_once('-').map_or(place, |(name, _)| name);
        *sums.entry(name.to_owned()).or_default() += record["value"].as_f64().unwrap();
    }
    sums
}

fn sums<const N: usize>(rows: [(&str, u32); N]) -> BTreeMap<String, f64> {
    BTreeMap::from(rows.map(|(name, sum)| (name.to_owned(), sum.into())))
}

/// The values of the records, in their order.
fn values(finished: &Finished) -> Vec<f64> {
    let records = finished.objects();
    records
        .iter()
        .filter_map(|record| record["value"].as_f64())
        .collect()
}

#[test]
fn every_short_process_and_thread_has_exactly_its_own_count() {
    needs!(tracepoints);

    let finished = count(
        &options("thread"),
        "a 7 ladder-forks 500 ladder-threads 200",
    )
    .succeeds();

    let processes = (1..=500).map(|k| (format!("p{k}"), f64::from(k)));
    let threads = (1..=200).map(|k| (format!("t{k}"), f64::from(k)));
    let mut expected: BTreeMap<_, _> = processes.chain(threads).collect();
    expected.insert("work".to_owned(), 7.0);
    assert_eq!(by_name(&finished), expected);
    assert_eq!(finished.objects().len(), 701);
}

#[test]
fn a_process_sums_its_threads_and_a_name_sums_its_processes() {
    needs!(tracepoints);
    let steps = "a 1 ladder-threads 3 name child forks 4 10 name parent";

    let processes = count(&options("process"), steps).succeeds();
    let names = count(&options("comm"), steps).succeeds();

    assert_eq!(by_name(&processes), sums([("parent", 7), ("child", 40)]));
    assert_eq!(processes.objects().len(), 5);
    assert_eq!(processes.objects()[0]["level"], "process");

    let child = &names.objects()[0];
    assert_eq!(values(&names), [40.0, 7.0]);
    assert_eq!(
        (&child["level"], &child["place"]),
        (&"comm".into(), &"child".into())
    );
}

#[test]
fn an_exec_from_a_thread_keeps_every_count() {
    needs!(tracepoints);
    let steps = "name old a 1 exec-in-thread 20 a 300 name new";

    let threads = count(&options("thread"), steps).succeeds();
    let processes = count(&options("process"), steps).succeeds();

    assert_eq!(by_name(&threads), sums([("new", 301), ("old", 20)]));
    assert_eq!(by_name(&processes), sums([("new", 321)]));
}

#[test]
fn intervals_add_up_to_the_summary() {
    needs!(tracepoints);
    let steps = "forks 3 10 sleep 30 forks 2 100 sleep 30 a 5";

    let finished = count(&(options("comm") + " -I 10 --summary"), steps).succeeds();

    let mut intervals = values(&finished);
    assert_eq!(intervals.pop(), Some(235.0));
    assert_eq!(intervals.iter().sum::<f64>(), 235.0);
}

#[test]
fn repeated_runs_and_passes_share_their_rows() {
    needs!(tracepoints);

    for more in ["-r 3", "--no-multiplex -r 2"] {
        let options = format!("{} {more}", options("thread"));
        let finished = count(&options, "a 9 forks 2 5 ladder-threads 2").succeeds();

        let mut values = values(&finished);
        values.sort_by(f64::total_cmp);
        assert_eq!(values, [1.0, 2.0, 5.0, 5.0, 9.0], "{finished:?}");
    }
}

#[test]
fn threads_of_one_name_are_matched_in_the_order_in_which_they_were_made() {
    needs!(tracepoints);

    let finished = count(&(options("thread") + " -r 4"), "nameless ladder-threads 30").succeeds();

    assert_eq!(values(&finished).len(), 31);
    let records = finished.objects();
    assert!(
        records.iter().all(|record| record["spread_percent"] == 0.0),
        "{finished:?}"
    );
}

#[test]
fn a_recording_can_be_grouped_at_every_level() {
    needs!(tracepoints);
    let shell = Shell::new();
    let steps = "a 1 ladder-threads 2 name child forks 2 10 name parent";
    shell.succeeds(&format!(
        "evstat stat record -o r -e {CALL_A} --per-comm {} {steps}",
        *WORK
    ));
    let report =
        |level: &str| shell.succeeds(&format!("evstat stat report r --format jsonl {level}"));

    let threads = sums([("parent", 1), ("t1", 1), ("t2", 2), ("child", 20)]);
    assert_eq!(by_name(&report("--per-thread")), threads);
    assert_eq!(
        by_name(&report("--per-process")),
        sums([("parent", 4), ("child", 20)])
    );
    assert_eq!(values(&report("")), [24.0]);
}

#[test]
fn later_children_of_a_running_process_have_rows_of_their_own() {
    needs!(tracepoints);
    let service = Running::service("", "a 3 ladder-forks 2 ladder-threads 1");

    let options = format!("{} -p {}", options("thread"), service.id());
    let finished = watch(&options, &mut [service]);

    let expected = sums([("work", 3), ("p1", 1), ("p2", 2), ("t1", 1)]);
    assert_eq!(by_name(&finished), expected);
}

#[test]
fn children_takes_the_descendants_that_already_run() {
    needs!(tracepoints);
    let script = format!(
        "sh -c '{} say ready wait a 40 say done wait; true'; true",
        *WORK
    );

    for (more, expected) in [
        ("", 0.0),
        ("--children", 40.0),
        ("--children --per-process", 40.0),
    ] {
        let mut parent = Running::start(Shell::new().command(&script).current_dir("/"));
        parent.says("ready");

        let options = format!("--format jsonl -e {CALL_A} -p {} {more}", parent.id());
        let finished = watch(&options, &mut [parent]);

        assert_eq!(
            values(&finished).iter().sum::<f64>(),
            expected,
            "{finished:?}"
        );
        assert_eq!(finished.stderr.contains("--children"), more.is_empty());
    }
}

#[test]
fn later_tasks_of_the_whole_machine_are_found_and_their_rows_marked() {
    needs!(root, many_descriptors);
    let mut live = Running::start(&mut count(
        "--format jsonl -e faults -a --per-comm",
        "say on wait",
    ));
    live.says("on");

    let _later = Running::service("name born-later", "");
    let finished = live.finish();

    let records = finished.objects();
    let row = records
        .iter()
        .find(|record| record["place"] == "born-later");
    assert!(
        row.is_some_and(|row| row["status"] != "counted" && row["status"] != "idle"),
        "{finished:?}"
    );

    // Other tests' workloads have this name too, so its row may hold any of them.
    let own = records.iter().find(|record| record["place"] == "work");
    assert!(
        own.is_some_and(|row| row["status"] == "partial"),
        "{finished:?}"
    );
}

#[test]
fn each_task_has_its_own_cpu_time() {
    needs!(counting);
    let options = "--format jsonl --per-comm -e user_time,system_time";
    let script = format!("{} name busy spin 60; true", *WORK);

    let finished = Shell::new().succeeds(&format!("evstat {options} sh -c '{script}'"));

    let times = by_name(&finished);
    assert!(
        times["busy"] >= 55e6 && times["sh"] < times["busy"],
        "{times:?}"
    );
}

#[test]
fn an_ordinary_user_gets_rows_too() {
    needs!(root, user_mode_only_for_users);

    let evstat = Confined::new();
    let finished = evstat
        .as_user("--format jsonl --per-comm -e faults env true")
        .succeeds();

    assert!(by_name(&finished)["true"] > 0.0, "{finished:?}");
}

#[test]
fn the_tracers_stops_are_no_context_switches() {
    needs!(root);
    // Each of the signals stops the shell for the tracer. Being preempted is its own affair.
    let script = "trap : USR1; i=0; while [ $i -lt 2000 ]; do kill -USR1 $$; i=$((i+1)); done";

    for options in ["--per-process", "-e peak_memory"] {
        let line = format!("evstat --format jsonl -e cs {options} sh -c '{script}'");
        let finished = Shell::new().succeeds(&line);

        assert!(values(&finished)[0] < 2000.0, "{finished:?}");
    }
}

#[test]
fn people_get_a_line_for_each_task_with_its_shares() {
    needs!(tracepoints);
    let steps = "a 10 name child forks 3 30 name parent";

    let text = count(&format!("--per-comm -e {CALL_A},{CALL_B}"), steps)
        .succeeds()
        .stderr;

    let lines = text
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let lines: Vec<String> = lines.skip(3).take(3).collect();
    let heading = format!("comm processes {CALL_A} share {CALL_B}");
    assert_eq!(
        lines,
        [&heading, "child 3 90 90.0% 0", "parent 1 10 10.0% 0"]
    );
}

#[test]
fn what_a_limit_leaves_out_is_one_row_in_every_format() {
    needs!(tracepoints);
    let run = |format: &str| {
        let options = format!("{format} --per-comm -e {CALL_A} --sort {CALL_A} --limit 2");
        count(&options, "a 1 ladder-forks 5").succeeds()
    };

    let records = run("--format jsonl");
    assert_eq!(values(&records), [5.0, 4.0, 7.0]);
    assert_eq!(records.objects()[2]["place"], "other");
    assert_eq!(records.objects()[2]["entries"], 4);
    assert_eq!(run("-x,").rows()[2][..3], ["other", "4", "7"]);
    assert_eq!(run("-j").objects()[2]["processes"], 4);
    assert!(run("").stderr.contains("43.8%"));
}
