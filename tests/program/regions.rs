//! `--regions` on the real kernel: exact counts in every format, the manual's examples, and commands
//! that get the protocol wrong.

use std::process::Command;

use serde_json::json;

use crate::needs;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::{CALL_A, CALL_B, Finished, Run, WORK, count, evstat};

/// Region, entries and count of each row of `-x,`.
fn regions(finished: &Finished) -> Vec<String> {
    let rows = finished
        .rows()
        .into_iter()
        .filter(|row| !row[3].is_empty() || !row[4].is_empty());
    rows.map(|row| row[..3].join(" ").trim().to_owned())
        .collect()
}

fn calls(options: &str, steps: &str) -> Finished {
    count(&format!("--regions -e {CALL_A} {options}"), steps).succeeds()
}

/// A script that has `mark LINE`, and the workload as `$0`.
fn script(options: &str, script: &str) -> Command {
    let script =
        format!(r#"mark() {{ printf '%b\n' "$1" >&$EVSTAT_FD; read a <&$EVSTAT_FD; }}; {script}"#);
    evstat(
        ["--regions"]
            .into_iter()
            .chain(options.split(' '))
            .chain(["--", "sh", "-c", &script, &WORK]),
    )
}

/// Region and entries of each region.
fn entered(finished: &Finished) -> Vec<String> {
    let objects = finished.objects();
    let named = objects
        .iter()
        .filter_map(|row| Some(format!("{} {}", row["region"].as_str()?, row["entries"])));
    named.collect()
}

#[track_caller]
fn assert_says(finished: &Finished, texts: &[&str]) {
    texts.iter().for_each(|text| {
        assert!(
            finished.stderr.contains(text),
            "wanted `{text}`: {}",
            finished.stderr
        )
    });
}

#[test]
fn a_region_around_a_thousand_calls_counts_a_thousand() {
    needs!(tracepoints);
    let finished = calls("-x,", "a 7 begin x a 1000 end x a 30");
    assert_eq!(regions(&finished), ["1037", "x 1 1000"]);
    assert!(!finished.stderr.contains("--regions"), "{finished:?}");
}

#[test]
fn regions_nest_overlap_recur_and_take_in_threads() {
    needs!(tracepoints);
    let steps = "begin o a 1 begin i a 10 begin i a 100 end i end i begin t end o threads 4 500 end t begin i a 20 end i";
    assert_eq!(
        regions(&calls("-x,", steps)),
        ["2131", "o 1 111", "i 3 130", "t 1 2000"]
    );
}

#[test]
fn every_format_has_the_region_and_its_metrics() {
    needs!(tracepoints);
    let formula = format!("--formula ratio={CALL_A}/{CALL_B}");
    let run = |format| {
        calls(
            &format!("{formula} {format}"),
            "b 90 begin x a 50 b 10 end x",
        )
    };
    assert_says(
        &run(""),
        &[
            "Region 'x', 1 entry:",
            "5.00 ratio",
            "0.50 ratio",
            "seconds in the region",
        ],
    );
    assert_eq!(
        run("-x, --metric-only").rows(),
        [
            ["region", "entries", "ratio", ""],
            ["", "", "0.50", ""],
            ["x", "1", "5.00", ""]
        ]
    );
    assert_eq!(
        run("-j --metric-only").objects(),
        [
            json!({"ratio": "0.50"}),
            json!({"region": "x", "entries": 1, "ratio": "5.00"})
        ]
    );
    let records = run("--format jsonl").objects();
    let ratios = records.iter().filter(|record| record["name"] == "ratio");
    let ratios = Vec::from_iter(
        ratios.map(|record| json!([record["region"], record["entries"], record["value"]])),
    );
    assert_eq!(ratios, [json!([null, null, 0.5]), json!(["x", 1.0, 5.0])]);
}

#[test]
fn intervals_add_up_to_the_summary() {
    needs!(tracepoints);
    let steps = "a 5 begin x a 100 sleep 60 a 20 end x sleep 60 a 5 begin x a 3 end x";
    let records = calls("--format jsonl -I 10 --summary", steps).objects();
    let sum = |period: &str, column: &str| -> u64 {
        let of_region = records
            .iter()
            .filter(|record| record["region"] == "x" && record["period"] == period);
        of_region
            .map(|record| record[column].as_f64().unwrap() as u64)
            .sum()
    };
    for period in ["interval", "total"] {
        assert_eq!(
            [sum(period, "value"), sum(period, "entries")],
            [123, 2],
            "{period}"
        );
    }
    assert_says(&calls("-I 10", steps), &["time region            entries"]);
}

#[test]
fn repeats_give_the_mean_of_the_runs_that_entered() {
    needs!(tracepoints);
    let folder = tempfile::tempdir().unwrap();
    let text = r#"mark 'begin x'; $0 grow runs 100; mark 'end x'
        if [ "$(cat runs)" = xxx ]; then mark 'begin once'; $0 a 6; mark 'end once'; fi"#;
    let finished = script(&format!("-x, -e {CALL_A} --warmup 1 -r 3"), text)
        .current_dir(&folder)
        .succeeds();
    assert_eq!(regions(&finished), ["302", "x 1 300", "once 1 6"]);
    assert_says(&finished, &["the mean is of the runs that did: once"]);
}

#[test]
fn a_recording_reports_its_regions_as_the_run_did_and_by_cpu() {
    needs!(root);
    let folder = tempfile::tempdir().unwrap();
    let run = |mut command: Command| command.current_dir(&folder).succeeds();
    let direct = run(count(
        "stat record --regions -a -x, -e page-faults -I 20 --summary",
        "begin x touch 500 sleep 30 end x end y",
    ));
    assert_eq!(
        run(evstat(["stat", "report", "-x,", "--summary"])).stderr,
        direct.stderr
    );
    let totals = |options: &[&str]| {
        let records = run(evstat(
            ["stat", "report", "--summary", "--format", "jsonl"]
                .iter()
                .chain(options),
        ))
        .objects();
        let of_region = records
            .iter()
            .filter(|record| record["region"] == "x" && record["period"] == "total");
        of_region
            .map(|record| record["value"].as_u64().unwrap())
            .sum::<u64>()
    };
    assert!(totals(&[]) >= 500);
    assert_eq!(
        [totals(&["-A"]), totals(&["--per-socket"])],
        [totals(&[]); 2]
    );
}

#[test]
fn a_region_is_scaled_by_its_own_coverage_and_a_gauge_keeps_its_last_reading() {
    let run = MadeUp::new()
        .event("work", "cpu", &[(0, 900)])
        .event("heat", "cpu", &[(0, 70)]);
    let text = run.with("/events/1/gauge", true).text().replacen(
        r#"{"begin":{"#,
        r#"{"begin":{"regions":true,"#,
        1,
    );
    let with_marks = |marks: &str| {
        report_of(
            text.replacen(r#"{"snapshot""#, &format!(r#"{marks}{{"snapshot""#), 1)
                .as_bytes(),
            "-x,",
        )
    };
    let mark = |edge, time: u64, readings| {
        format!(
            "{}\n",
            json!({"mark": {"mark": {"edge": edge, "region": "x"}, "time": time, "counting": time, "readings": readings}})
        )
    };
    let marks = [
        ("begin", 100, 10, 100, 50),
        ("end", 200, 30, 110, 40),
        ("begin", 300, 90, 210, 60),
        ("end", 400, 120, 250, 55),
    ]
    .map(|(edge, time, work, running, heat)| {
        mark(
            edge,
            time,
            json!([[work, time, running, 0, 0], [heat, time, time, 0, 0]]),
        )
    });
    // Within the region it counted 20 + 30 in a quarter of the time.
    assert_eq!(
        regions(&with_marks(&marks.concat()).succeeds()),
        ["900", "70", "x 2 200", "x 2 55"]
    );
    with_marks(&mark("begin", 1, json!([]))).is_refused("line 3 is damaged");
}

#[test]
fn unmatched_marks_are_reported() {
    needs!(tracepoints);
    let finished = calls("-x,", "end stray a 1 begin open a 10");
    assert_eq!(regions(&finished), ["11", "open 1 10"]);
    assert_says(
        &finished,
        &[
            "counted to the end: open",
            "ended while not open, which was ignored: stray",
        ],
    );
}

#[test]
fn untidy_lines_count_and_malformed_ones_are_answered() {
    needs!(counting);
    let long = "n".repeat(201);
    let text = format!(
        r"mark '  BEGIN  a b \r'; mark ''; mark 'start x'; mark begin; mark 'begin {long}'; mark '{}'; mark 'end\ta b'",
        long.repeat(20)
    );
    let finished = script("-j -e task-clock", &text).succeeds();
    assert_eq!(entered(&finished), ["a b 1"]);
    assert_says(
        &finished,
        &[
            "`start x` was left out",
            "names no region",
            "than 200 bytes",
            "than 1024 bytes",
        ],
    );
    assert!(!finished.stderr.contains("never ended"));
}

#[test]
fn names_stay_text() {
    needs!(counting);
    let run = |format: &str| {
        script(
            &format!("-e task-clock{format}"),
            r#"mark 'begin =a,"\033[2J'"#,
        )
        .succeeds()
    };
    assert_eq!(entered(&run(" -j")), ["=a,\"\x1b[2J 1"]);
    assert_eq!(
        run(" -x,").rows()[1][..2],
        [r"\u{3d}a\u{2c}\u{22}\u{1b}[2J", "1"]
    );
    assert_says(&run(" --format csv"), &[r#","'=a,""\u{1b}[2J",1"#]);
    assert!(!run("").stderr.contains('\x1b'));
}

#[test]
fn a_command_may_never_read_read_late_or_close() {
    needs!(counting);
    let run = |text: &str| script("-j -e task-clock", text).succeeds();
    let flood = r"yes 'begin x
end x' | head -n 6000 >&$EVSTAT_FD";
    let unread = run(flood);
    assert_eq!(entered(&unread), ["x 3000"]);
    assert_says(&unread, &["left 6000 of its answers unread"]);
    let late = run(&format!("{flood}; head -c 6000 <&$EVSTAT_FD >/dev/null"));
    assert!(
        entered(&late) == ["x 3000"] && !late.stderr.contains("unread"),
        "{late:?}"
    );
    assert_says(
        &run(r#"eval "exec $EVSTAT_FD>&-"; sleep 0.01"#),
        &["marked no region"],
    );
}

#[test]
fn an_endless_flood_delays_no_timeout_and_few_of_its_lines_are_quoted() {
    needs!(counting);
    let finished = script(
        "-j -e task-clock --timeout 200",
        "exec yes rubbish >&$EVSTAT_FD",
    )
    .finished();
    assert!(finished.stderr.lines().count() < 12, "{finished:?}");
}

#[test]
fn names_past_the_limit_are_left_out() {
    needs!(counting);
    let finished = script(
        "-j -e task-clock",
        r#"for n in $(seq 300); do mark "begin r$n"; mark "end r$n"; done"#,
    )
    .succeeds();
    assert_eq!(entered(&finished).len(), 256);
    assert_says(
        &finished,
        &["names after the first 256 were left out, from: r257"],
    );
}

#[test]
fn marks_are_answered_after_the_last_interval() {
    needs!(counting);
    let finished = count(
        "--regions -e task-clock -I 10 --interval-count 1",
        "sleep 50 begin x end x say done",
    )
    .succeeds();
    assert_eq!(finished.stdout, "done\n");
}

#[test]
fn a_region_that_outlasts_the_last_interval_is_not_called_unended() {
    needs!(counting);
    let options = "--regions -e task-clock -I 1000 --interval-count 1 --summary";
    let finished = count(options, "begin x sleep 2000 end x").succeeds();
    assert_says(
        &finished,
        &["still open at the last interval, so counted to there: x"],
    );
    assert!(!finished.stderr.contains("never ended"), "{finished:?}");
}

#[test]
fn regions_need_a_command() {
    evstat(["--regions", "-a"]).is_refused("--regions needs a command");
}

#[test]
fn the_manuals_examples_count_their_calls() {
    needs!(tracepoints);
    let folder = tempfile::tempdir().unwrap();
    let run = |mut command: Command| command.current_dir(&folder).succeeds();
    let command = |line: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        command
    };
    for (language, file, build, start, call) in [
        (
            "c",
            "work.c",
            concat!(
                "cc -Wall -Werror -o work work.c -I",
                env!("CARGO_MANIFEST_DIR"),
                "/include"
            ),
            "./work",
            "getppid",
        ),
        ("python", "work.py", "true", "python3 work.py", "getppid"),
        ("bash", "work.sh", "true", "bash work.sh", "kill"),
    ] {
        let (_, block) = include_str!("../../docs/regions.md")
            .split_once(&format!("```{language}\n"))
            .unwrap();
        std::fs::write(folder.path().join(file), block.split_once("```").unwrap().0).unwrap();
        assert_eq!(
            run(command(&format!("{build} && {start}"))).stderr,
            "",
            "{language} alone"
        );
        let options = format!("--regions -x, -e syscalls:sys_enter_{call} -- {start}");
        assert_eq!(
            regions(&run(evstat(options.split(' '))))[1],
            "work 1 1000",
            "{language}"
        );
    }
}

#[test]
fn the_manuals_marks_count_in_subprocesses_and_touch_none_of_their_files() {
    needs!(counting);
    let directory = tempfile::tempdir().unwrap();
    let example = |language: &str| {
        let manual = include_str!("../../docs/regions.md");
        let (_, block) = manual.split_once(&format!("```{language}\n")).unwrap();
        block.split_once("```").unwrap().0
    };

    // `subprocess` closes the inherited descriptor, and each child gives its number to a file.
    let python =
        "files = [open(f'data{n}', 'w+') for n in range(9)]\n".to_owned() + example("python");
    let bash = "eval \"exec $EVSTAT_FD<>data9\"\n".to_owned() + example("bash");
    std::fs::write(directory.path().join("child.py"), python).unwrap();
    std::fs::write(directory.path().join("child.sh"), bash).unwrap();
    let parent = "import multiprocessing, subprocess
def run(command): subprocess.run(command, check=True)
with multiprocessing.get_context('fork').Pool(3) as pool:
    pool.map(run, [['python3', 'child.py']] * 3 + [['bash', 'child.sh']])";

    let mut command = evstat(["--regions", "-x,", "-efaults", "python3", "-c", parent]);
    let finished = command.current_dir(&directory).succeeds();

    assert!(regions(&finished)[1].starts_with("work 3 "), "{finished:?}");
    for number in 0..10 {
        let data = directory.path().join(format!("data{number}"));
        assert_eq!(std::fs::read_to_string(data).unwrap(), "");
    }
}
