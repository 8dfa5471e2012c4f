//! `evstat compare`, on the real kernel and on made-up recordings.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::needs;
use crate::support::confined::Confined;
use crate::support::made_up::{EVERY_CPU, MadeUp};
use crate::support::{CALL_A, Finished, Run, WORK, count, evstat};

pub fn compare(directory: &TempDir, options: &str, commands: &[&str]) -> Command {
    let commands = commands
        .iter()
        .map(|command| command.replace("WORK", &format!("'{}'", *WORK)));
    let mut command = evstat(["compare"].into_iter().chain(options.split_whitespace()));
    command.args(commands).current_dir(directory);
    command
}

/// The `--format jsonl` records of one contender and one name.
pub fn records(finished: &Finished, label: &str, name: &str) -> Vec<Value> {
    let all = finished
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|record| record["label"] == label && record["name"] == name)
        .collect()
}

pub fn read(directory: &TempDir, name: &str) -> String {
    std::fs::read_to_string(directory.path().join(name)).unwrap()
}

pub fn recordings(old: &str, new: &str) -> TempDir {
    let directory = tempdir().unwrap();
    std::fs::write(directory.path().join("old"), old).unwrap();
    std::fs::write(directory.path().join("new"), new).unwrap();
    directory
}

pub fn cycles() -> MadeUp {
    MadeUp::new().event("cycles", "cpu", &EVERY_CPU)
}

#[test]
fn one_percent_more_calls_is_found_and_exceeds_a_limit() {
    needs!(tracepoints);
    let directory = tempdir().unwrap();
    for (percent, status) in [("0.9", 3), ("1%", 0)] {
        let options = format!("-r 5 --format jsonl -e {CALL_A} --fail-above {CALL_A}={percent}");
        let finished = compare(&directory, &options, &["WORK a 1000", "WORK a 1010"]).finished();
        let record = &records(&finished, "B", CALL_A)[0];
        assert_eq!(finished.stderr.contains("limit exceeded: "), status == 3);
        assert_eq!(
            (finished.status, &record["verdict"]),
            (status, &"higher".into()),
            "{finished:?}"
        );
        assert_eq!(
            [
                &record["mean"],
                &record["low_percent"],
                &record["high_percent"]
            ],
            [1010.0, 1.0, 1.0]
        );
    }
}

#[test]
fn peak_memory_is_the_commands() {
    needs!(counting);
    let finished = compare(
        &tempdir().unwrap(),
        "-n -r 5 --format jsonl",
        &["WORK", "WORK touch 10000"],
    )
    .succeeds();
    let record = &records(&finished, "B", "peak-memory")[0];
    assert!(
        record["verdict"] == "worse" && record["mean"].as_f64() > Some(38e6),
        "{record}"
    );
    assert!(finished.stderr.contains("is at its floor"), "{finished:?}");
}

#[test]
fn rounds_are_shuffled_and_hooks_surround_every_run() {
    needs!(counting);
    let directory = tempdir().unwrap();
    let mut command = compare(
        &directory,
        "-n -r 30 --warmup 2",
        &["WORK append log a", "WORK append log b"],
    );
    command
        .args(["--pre", "printf '(' >>log", "--post", "printf ')' >>log"])
        .succeeds();
    let log = read(&directory, "log");
    let count = |round: &str| {
        log.as_bytes()
            .chunks(6)
            .skip(2)
            .filter(|runs| *runs == round.as_bytes())
            .count()
    };
    assert_eq!((log.len(), count("(a)(b)") + count("(b)(a)")), (32 * 6, 30));
    assert!(count("(a)(b)") > 0 && count("(b)(a)") > 0, "{log}");
}

#[test]
fn a_spent_budget_still_allows_ten_runs() {
    needs!(counting);
    let finished = compare(
        &tempdir().unwrap(),
        "-n --budget 1ns",
        &["WORK say hello", "WORK"],
    )
    .succeeds();
    assert_eq!(
        finished.stdout.matches("(10 runs)").count(),
        2,
        "{finished:?}"
    );
    assert!(!finished.stdout.contains("\nhello"));
}

#[test]
fn an_interrupt_reports_the_runs_that_were_whole() {
    needs!(counting, interrupts);
    let seventh_interrupts =
        "printf x >>log; [ $(wc -c <log) != 7 ] || { kill -INT $PPID; exec sleep 60; }";
    let options = "-n -r 0 --warmup 0 --shell --format jsonl";
    let finished = compare(&tempdir().unwrap(), options, &[":", seventh_interrupts]).finished();
    assert_eq!(
        (
            finished.status,
            &records(&finished, "B", "wall-time")[0]["runs"]
        ),
        (130, &6.into())
    );
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    needs!(counting);
    let directory = tempdir().unwrap();
    for (options, second, cause) in [
        ("", "true | wc", "needs a shell"),
        ("", "A=1 true", "needs a shell"),
        ("", "echo 'a", "unclosed quote"),
        ("", " ", "empty"),
        ("--fail-above wall-tim=1", "true", "did you mean wall-time?"),
        ("--fail-above wall-time", "true", "as in cycles=2"),
        ("--fail-above wall-time=1 -r 4", "true", "-r 5"),
        ("--html no/page.html", "true", "no/page.html"),
        ("-i old -i new", "true", "cannot be used with"),
    ] {
        compare(&directory, options, &["WORK append log a", second]).is_refused(cause);
        assert!(!directory.path().join("log").exists(), "{options} {second}");
    }
    compare(&directory, "", &[]).is_refused("needs commands");
    compare(&directory, "-i old -i new -e cs", &[]).is_refused("cannot be used with");
    compare(&directory, "-n", &["true", "WORK exit 7"]).is_refused("exit 7` failed with status 7");
    let shown = compare(
        &directory,
        "-n --show-output",
        &["true", "sh -c 'echo no | tr n N >&2; exit 1'"],
    )
    .finished();
    assert!(
        shown.status == 1 && shown.stderr.starts_with("No\n"),
        "{shown:?}"
    );
}

#[test]
fn recordings_are_compared_place_by_place() {
    let directory = recordings(
        &cycles().runs(&[10; 5]).text(),
        &cycles().runs(&[9; 6]).text(),
    );
    let finished = compare(&directory, "-i old -i new --per-socket --format jsonl", &[]).succeeds();
    let sockets = records(&finished, "B", "cycles");
    assert_eq!(sockets.len(), 2);
    assert_eq!(
        [
            &sockets[1]["mean"],
            &sockets[1]["change_percent"],
            &sockets[1]["runs"]
        ],
        [1800.0, -10.0, 6.0]
    );
    assert!(sockets[1]["verdict"] == "better" && finished.stderr.contains("not interleaved"));
    assert_eq!(
        compare(&directory, "-i old -i new --fail-below cycles=5", &[])
            .finished()
            .status,
        3
    );
    compare(&directory, "-i old -i new -A --limit 1", &[]).is_refused("would keep other rows");
    compare(&directory, "-i old -i new -o new", &[]).is_refused("would be lost");
    compare(&directory, "-i old -i missing -o new", &[]).is_refused("cannot read missing");
    assert!(read(&directory, "new").starts_with("evstat recording"));
}

#[test]
fn intervals_are_not_taken_for_runs() {
    let [old, new] = [1, 2].map(|rate| {
        cycles()
            .intervals(&[1, 2, 3, 4, 5, 6].map(|time| time * rate))
            .text()
    });
    let directory = recordings(&old, &new);
    let record = &records(
        &compare(&directory, "-i old -i new --format jsonl", &[]).succeeds(),
        "B",
        "cycles",
    )[0];
    assert!(
        record["change_percent"] == 100.0 && record["low_percent"].is_null(),
        "{record}"
    );
    assert_eq!(record["verdict"], "too few runs");
    let limited = compare(&directory, "-i old -i new --fail-above cycles=1", &[]).finished();
    assert!(
        limited.status == 1 && limited.stderr.contains("cannot be checked"),
        "{limited:?}"
    );
}

#[test]
fn a_run_of_cpus_that_was_cut_off_is_not_compared() {
    let cut = |text: String| text[..text.rfind("readings").unwrap()].to_owned();
    let run = || cycles().intervals(&[1, 2]);
    let directory = recordings(&cut(run().text()), &cut(run().repeated(3).text()));
    compare(&directory, "-i new -i old", &[]).is_refused("every run in old failed");
    let finished = compare(&directory, "-i new -i new --format jsonl", &[]).succeeds();
    let record = &records(&finished, "B", "cycles")[0];
    assert_eq!([&record["runs"], &record["mean"]], [2.0, 510.0]);
}

#[test]
fn names_stay_text_in_every_format() {
    let named = |multiple| {
        MadeUp::new()
            .event("=a|<b>,", "cpu", &[(0, 100)])
            .runs(&[multiple; 5])
            .text()
    };
    let directory = recordings(&named(1), &named(2));
    let printed = |options: &str| {
        compare(&directory, &format!("-i old -i new {options}"), &[])
            .succeeds()
            .stdout
    };
    assert!(
        printed("--format markdown").contains(r"| =a\|\<b\>, | 100 | 0% | 200 | 0% | +100.0% |")
    );
    assert_eq!(printed("--format csv -o table --html page"), "");
    assert!(read(&directory, "table").contains(
        "B,new,,,,event,\"'=a|<b>,\",,5,200.0,0.0,0,100.0,100.0,100.0,100.0,100.0,0.0,higher,100.0,100.0,0.95,counted,,\r\n"
    ));
    let page = read(&directory, "page");
    assert!(
        page.contains("=a|&lt;b&gt;,") && page.contains("<circle class=area r='3.2' cx='100.0'/>"),
        "{page}"
    );
}

#[test]
fn a_command_that_cannot_start_gets_a_hint() {
    needs!(counting);
    let directory = recordings(&cycles().text(), "");
    for (command, hint) in [
        ("old", "put -i before each"),
        ("new", "write ./new"),
        ("ls|wc", "--shell"),
    ] {
        compare(&directory, "-n -r 1", &[command, "WORK"]).is_refused(hint);
    }
    let finished = compare(&directory, "-n -r 1", &["WORK", "WORK say *.c"]).succeeds();
    assert!(
        finished.stderr.contains("`*.c` is passed on as it is"),
        "{finished:?}"
    );
}

#[test]
fn a_limit_on_an_event_that_user_mode_cannot_see_fails() {
    let text = MadeUp::new()
        .event("cycles", "cpu", &[(0, 0)])
        .runs(&[1; 5])
        .text()
        .replace(r#""gauge":"#, r#""blind":true,"gauge":"#);
    let finished = compare(
        &recordings(&text, &text),
        "-i old -i new --fail-above cycles=1",
        &[],
    )
    .finished();
    assert!(
        finished.status == 1 && finished.stderr.contains("cannot be checked"),
        "{finished:?}"
    );
}

#[test]
fn a_limit_is_on_the_sum_of_both_types_of_core() {
    let hybrid = |big, small| {
        let made = MadeUp::new().event("ops", "cpu_core", &[(0, big)]).event(
            "ops",
            "cpu_atom",
            &[(1, small)],
        );
        made.with("/series/0/merging", "by_core_type")
            .runs(&[1; 5])
            .text()
    };
    let directory = recordings(&hybrid(300, 2), &hybrid(150, 75));
    let status = |limit| {
        compare(
            &directory,
            &format!("-i old -i new --fail-above {limit}=10"),
            &[],
        )
        .finished()
        .status
    };
    assert_eq!([status("ops"), status("cpu_atom/ops/")], [0, 3]);
}

/// A recording of a command in which each run has one of these `outcomes`, given as the fields that
/// differ from those of a run that succeeded.
fn recording_of_command(count: u64, outcomes: &[Value]) -> String {
    let made_up = MadeUp::new()
        .event("cycles", "cpu", &[(0, count)])
        .with("/subject", json!({"command": "job"}))
        .runs(&vec![1; outcomes.len()]);
    let mut outcomes = outcomes.iter();

    let mut text = String::new();
    for line in made_up.text().lines() {
        let Ok(mut record @ Value::Object(_)) = serde_json::from_str(line) else {
            text += &format!("{line}\n");
            continue;
        };
        if let Some(end) = record.get_mut("end") {
            end["exit"] = exit(0);
            for (field, value) in outcomes.next().unwrap().as_object().unwrap() {
                end[field] = value.clone();
            }
        }
        text += &format!("{record}\n");
    }
    text
}

fn exit(code: u8) -> Value {
    let zero = json!({"secs": 0, "nanos": 0});
    json!({"status": {"code": code}, "user": zero, "system": zero, "peak_bytes": 1})
}

#[test]
fn runs_that_were_stopped_or_failed_never_pass_a_limit() {
    let whole = vec![json!({}); 5];
    let old = recording_of_command(1000, &whole);
    let gate = "-i old -i new --fail-above cycles=1 --format jsonl";

    for broken in [
        json!({"stopped": true}),
        json!({"outlasted": true}),
        json!({"exit": exit(1)}),
    ] {
        let all_broken = recording_of_command(10, &vec![broken.clone(); 5]);
        compare(&recordings(&old, &all_broken), gate, &[]).is_refused("every run in new failed");

        let one_broken = recording_of_command(1000, &[&whole[..], &[broken]].concat());
        let finished = compare(&recordings(&old, &one_broken), gate, &[]).finished();
        let record = &records(&finished, "B", "cycles")[0];
        assert_eq!(record["runs"], 5);
        assert_eq!(record["limit_result"], "unchecked");
        assert_eq!(finished.status, 1);
    }
}

#[test]
fn a_recorded_timeout_is_not_taken_for_a_fast_run() {
    needs!(counting);
    let directory = tempdir().unwrap();
    for (name, steps) in [("old", "touch 500"), ("new", "pause")] {
        let options = format!("stat record -o {name} -r 5 --timeout 100 -e page-faults");
        count(&options, steps).current_dir(&directory).finished();
    }

    compare(&directory, "-i new -i old --fail-above page-faults=1", &[]).is_refused("timed out");
}

#[test]
fn a_small_rise_under_a_large_drift_exceeds_a_limit() {
    needs!(tracepoints);
    // Every run makes 5 calls more than the one before, which adds up to 20%.
    let options = format!("-r 20 --format jsonl -e {CALL_A} --fail-above {CALL_A}=1");
    let commands = ["WORK grow log 5 a 1000", "WORK grow log 5 a 1030"];
    let finished = compare(&tempdir().unwrap(), &options, &commands).finished();

    assert_eq!(records(&finished, "B", CALL_A)[0]["verdict"], "higher");
    assert_eq!(finished.status, 3);
}

#[test]
fn every_format_names_a_limit_that_failed_or_is_undecided() {
    let steady = cycles().runs(&[100; 5]).text();

    for (runs, result, status) in [
        ([120; 5], "exceeded", 3),
        ([80, 130, 90, 140, 110], "undecided", 0),
    ] {
        let directory = recordings(&steady, &cycles().runs(&runs).text());
        let run = |format: &str| {
            let options = format!("-i old -i new --fail-above cycles=5 {format}");
            let finished = compare(&directory, &options, &[]).finished();
            assert_eq!(finished.status, status, "{finished:?}");
            finished
        };
        let sentence = format!("limit {result}: cycles of B");

        let text = run("--html page");
        assert!(text.stdout.contains(&sentence) && text.stderr.contains(&sentence));
        assert!(read(&directory, "page").contains(&sentence));
        assert!(run("--format markdown").stdout.contains(&sentence));
        let csv_end = format!(",fail-above cycles=5,{result}\r\n");
        assert!(run("--format csv").stdout.contains(&csv_end));
        assert_eq!(
            records(&run("--format jsonl"), "B", "cycles")[0]["limit_result"],
            result
        );
    }
}

#[test]
fn records_keep_their_columns_in_place() {
    let directory = recordings(&cycles().text(), &cycles().text());
    let csv = compare(&directory, "-i old -i new --format csv", &[])
        .succeeds()
        .stdout;

    assert!(csv.starts_with(
        "label,command,place,cgroup,pmu,kind,name,unit,runs,mean,deviation,outliers,running_percent,\
         change,change_percent,low_percent,high_percent,p_value,verdict,"
    ));
}

#[test]
fn each_command_can_have_hooks_of_its_own() {
    needs!(counting);
    let directory = tempdir().unwrap();
    let commands = ["WORK append log a", "WORK append log b"];
    let hooks = ["--pre", "printf A >>log", "--pre", "printf B >>log"];

    compare(&directory, "-n -r 3", &commands)
        .args(hooks)
        .succeeds();
    let log = read(&directory, "log");
    assert_eq!(
        [log.matches("Aa").count(), log.matches("Bb").count()],
        [4, 4],
        "{log}"
    );

    compare(&directory, "-n", &["true"; 3])
        .args(hooks)
        .is_refused("--pre is given 2 times for 3 commands");
}

#[test]
fn shell_syntax_is_refused_and_not_passed_on_as_words() {
    let directory = recordings("", "");

    for command in [
        "true 5;true",
        "true a&&b",
        "true \"$N\"",
        "true\ntrue",
        "true o*",
    ] {
        compare(&directory, "-n -r 1", &["true", command]).is_refused("needs a shell");
    }
}

#[test]
fn every_run_reads_all_of_standard_input() {
    needs!(counting);
    let directory = recordings("12345", "");
    let input = std::fs::File::open(directory.path().join("old")).unwrap();

    let finished = compare(&directory, "-n -r 2 --show-output -o table", &["wc -c"; 2])
        .stdin(input)
        .succeeds();
    assert_eq!(finished.stdout, "5\n".repeat(6));
}

#[test]
fn a_percentage_changes_by_points() {
    let share = |count| {
        MadeUp::new()
            .event("lost", "cpu", &[(0, count)])
            .event("slots", "cpu", &[(0, 100)])
            .ratio("bound", &[0], &[1])
            .with("/metrics/0/unit", "%")
            .with("/metrics/0/scale", 100.0)
            .runs(&[1; 5])
            .text()
    };
    let directory = recordings(&share(20), &share(30));

    let table = compare(&directory, "-i old -i new", &[]).succeeds().stdout;
    assert!(
        table.contains("+10.0 pt  +10.0 pt to +10.0 pt  higher"),
        "{table}"
    );
}

#[test]
fn a_partial_side_is_marked_and_gets_no_change() {
    let sum = || {
        MadeUp::new()
            .event("ops", "cpu", &[(0, 5), (1, 0)])
            .runs(&[1; 5])
    };
    let directory = recordings(&sum().text(), &sum().running(1, 0).text());

    let table = compare(&directory, "-i old -i new", &[]).succeeds().stdout;
    assert_eq!(table.matches(" [partial]").count(), 1, "{table}");

    let finished = compare(&directory, "-i old -i new --format jsonl", &[]).succeeds();
    let record = &records(&finished, "B", "ops")[0];
    assert_eq!(records(&finished, "A", "ops")[0]["status"], "counted");
    assert_eq!(
        [&record["status"], &record["verdict"]],
        ["partial", "partial counts"]
    );
    assert!(record["change_percent"].is_null());
}

#[test]
fn the_page_draws_each_run() {
    let directory = recordings(
        &cycles().runs(&[1, 2, 3]).text(),
        &cycles().runs(&[4, 5]).text(),
    );
    compare(
        &directory,
        "-i old -i new --html page --title <Nightly>",
        &[],
    )
    .succeeds();

    let page = read(&directory, "page");
    for text in [
        "<h1>&lt;Nightly&gt;</h1>",
        "A, run 3: 765<",
        "B, run 2: 1,275<",
    ] {
        assert!(page.contains(text), "{text}: {page}");
    }
}

#[test]
fn the_peak_of_one_of_several_processes_gets_no_verdict() {
    needs!(counting);
    let one = "WORK touch 10000";
    let four = "for n in 1 2 3 4; do WORK touch 5000 & done; wait";
    let options = "-n -r 5 --shell --format jsonl";
    let finished = compare(&tempdir().unwrap(), options, &[one, four]).succeeds();

    assert_eq!(
        records(&finished, "B", "peak-memory")[0]["verdict"],
        "largest process only"
    );
}

#[test]
fn work_that_outlives_a_command_is_not_taken_for_a_gain() {
    needs!(counting);
    let commands = ["WORK touch 1000", "(sleep 1; WORK touch 1000) &"];

    for events in ["-n", "-e page-faults"] {
        let options = format!("{events} -r 5 --shell --format jsonl --fail-above wall-time=1");
        let finished = compare(&tempdir().unwrap(), &options, &commands).finished();

        let records = finished
            .stdout
            .lines()
            .filter(|line| line.contains(r#""label":"B""#));
        assert!(records.clone().count() >= 2, "{finished:?}");
        for record in records {
            assert!(record.contains(r#""verdict":"partial counts""#), "{record}");
        }
        assert_eq!(finished.status, 1);
    }
}

#[test]
fn an_ordinary_users_limit_sees_the_faults_that_the_kernel_takes() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    let read_into = |size| format!("dd if=/dev/zero of=/dev/null count=1 bs={size}");

    let finished = confined
        .as_user("compare -r 5 -e page-faults --fail-above page-faults=10")
        .args([read_into("4k"), read_into("1536k")])
        .finished();
    assert_eq!(finished.status, 3, "{finished:?}");
}

#[test]
fn an_ordinary_users_faults_leave_out_evstats_own_before_the_exec() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    let options = "compare -r 5 --format jsonl -e faults /bin/true";
    let faults = |mut command: std::process::Command| {
        let stdout = command.succeeds().stdout;
        let record = stdout.lines().find(|line| line.contains("\"faults\""));
        let record: serde_json::Value = serde_json::from_str(record.unwrap()).unwrap();
        record["mean"].as_f64().unwrap()
    };

    let counted = faults(confined.with_perfmon(options));
    let accounted = faults(confined.as_user(options));

    // execve(2) itself takes a few before the counters start.
    assert!(accounted < counted + 20.0, "{accounted} for {counted}");
}

#[test]
fn an_ordinary_users_recordings_have_the_faults_that_the_kernel_takes() {
    needs!(root, setpriv, user_mode_only_for_users);
    let confined = Confined::new();
    let directory = tempfile::tempdir().unwrap();

    for size in ["4k", "1536k"] {
        let read = format!("dd if=/dev/zero of=/dev/null count=1 bs={size}");
        let options = format!("stat record -o - -r 5 -e page-faults {read}");
        let recording = confined.as_user(&options).succeeds().stdout;
        std::fs::write(directory.path().join(size), recording).unwrap();
    }

    let finished = evstat("compare -i 4k -i 1536k --fail-above page-faults=10".split(' '))
        .current_dir(&directory)
        .finished();
    assert_eq!(finished.status, 3, "{finished:?}");
}
