//! `evstat compare`, on the real kernel and on made-up recordings.

use std::process::Command;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::needs;
use crate::support::made_up::{EVERY_CPU, MadeUp};
use crate::support::{CALL_A, Finished, Run, WORK, evstat};

fn compare(folder: &TempDir, options: &str, commands: &[&str]) -> Command {
    let commands = commands
        .iter()
        .map(|command| command.replace("WORK", &format!("'{}'", *WORK)));
    let mut command = evstat(["compare"].into_iter().chain(options.split_whitespace()));
    command.args(commands).current_dir(folder);
    command
}

/// The `--format jsonl` records of one contender and one name.
fn records(finished: &Finished, label: &str, name: &str) -> Vec<Value> {
    let all = finished
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|record| record["label"] == label && record["name"] == name)
        .collect()
}

fn read(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

fn recordings(old: &str, new: &str) -> TempDir {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("old"), old).unwrap();
    std::fs::write(folder.path().join("new"), new).unwrap();
    folder
}

fn cycles() -> MadeUp {
    MadeUp::new().event("cycles", "cpu", &EVERY_CPU)
}

#[test]
fn one_percent_more_calls_is_found_and_exceeds_a_limit() {
    needs!(tracepoints);
    let folder = tempdir().unwrap();
    for (percent, status) in [("0.9", 3), ("1%", 0)] {
        let options = format!("-r 5 --format jsonl -e {CALL_A} --fail-above {CALL_A}={percent}");
        let finished = compare(&folder, &options, &["WORK a 1000", "WORK a 1010"]).finished();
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
            [1010, 1, 1]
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
    let folder = tempdir().unwrap();
    let mut command = compare(
        &folder,
        "-n -r 30 --warmup 2",
        &["WORK append log a", "WORK append log b"],
    );
    command
        .args(["--pre", "printf '(' >>log", "--post", "printf ')' >>log"])
        .succeeds();
    let log = read(&folder, "log");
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
    needs!(counting);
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
    let folder = tempdir().unwrap();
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
        compare(&folder, options, &["WORK append log a", second]).is_refused(cause);
        assert!(!folder.path().join("log").exists(), "{options} {second}");
    }
    compare(&folder, "", &["true"]).is_refused("two or more");
    compare(&folder, "-i old -i new -e cs", &[]).is_refused("cannot be used with");
    compare(&folder, "-n", &["true", "WORK exit 7"]).is_refused("exit 7` failed with status 7");
    let shown = compare(
        &folder,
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
    let folder = recordings(
        &cycles().runs(&[10; 5]).text(),
        &cycles().runs(&[9; 6]).text(),
    );
    let finished = compare(&folder, "-i old -i new --per-socket --format jsonl", &[]).succeeds();
    let sockets = records(&finished, "B", "cycles");
    assert_eq!(sockets.len(), 2);
    assert_eq!(
        [
            &sockets[1]["mean"],
            &sockets[1]["change_percent"],
            &sockets[1]["runs"]
        ],
        [1800, -10, 6]
    );
    assert!(sockets[1]["verdict"] == "better" && finished.stderr.contains("not interleaved"));
    assert_eq!(
        compare(&folder, "-i old -i new --fail-below cycles=5", &[])
            .finished()
            .status,
        3
    );
    compare(&folder, "-i old -i new -o new", &[]).is_refused("would be lost");
    compare(&folder, "-i old -i missing -o new", &[]).is_refused("cannot read missing");
    assert!(read(&folder, "new").starts_with("evstat recording"));
}

#[test]
fn intervals_are_not_taken_for_runs() {
    let [old, new] = [1, 2].map(|rate| {
        cycles()
            .intervals(&[1, 2, 3, 4, 5, 6].map(|time| time * rate))
            .text()
    });
    let folder = recordings(&old, &new);
    let record = &records(
        &compare(&folder, "-i old -i new --format jsonl", &[]).succeeds(),
        "B",
        "cycles",
    )[0];
    assert!(
        record["change_percent"] == 100 && record["low_percent"].is_null(),
        "{record}"
    );
    assert_eq!(record["verdict"], "too few runs");
    let limited = compare(&folder, "-i old -i new --fail-above cycles=1", &[]).finished();
    assert!(
        limited.status == 1 && limited.stderr.contains("cannot be checked"),
        "{limited:?}"
    );
}

#[test]
fn a_run_of_cpus_that_was_cut_off_is_not_compared() {
    let cut = |text: String| text[..text.rfind("readings").unwrap()].to_owned();
    let run = || cycles().intervals(&[1, 2]);
    let folder = recordings(&cut(run().text()), &cut(run().repeated(3).text()));
    compare(&folder, "-i new -i old", &[]).is_refused("every run in old failed");
    let finished = compare(&folder, "-i new -i new --format jsonl", &[]).succeeds();
    let record = &records(&finished, "B", "cycles")[0];
    assert_eq!([&record["runs"], &record["mean"]], [2, 510]);
}

#[test]
fn names_stay_text_in_every_format() {
    let named = |multiple| {
        MadeUp::new()
            .event("=a|<b>,", "cpu", &[(0, 100)])
            .runs(&[multiple; 5])
            .text()
    };
    let folder = recordings(&named(1), &named(2));
    let printed = |options: &str| {
        compare(&folder, &format!("-i old -i new {options}"), &[])
            .succeeds()
            .stdout
    };
    assert!(
        printed("--format markdown").contains(r"| =a\|\<b\>, | 100 | 0% | 200 | 0% | +100.0% |")
    );
    assert_eq!(printed("--format csv -o table --html page"), "");
    assert!(read(&folder, "table").contains(
        "B,new,,,,event,\"'=a|<b>,\",,5,200.0,0.0,0,100.0,100.0,100.0,100.0,100.0,0.0,higher\r\n"
    ));
    let page = read(&folder, "page");
    assert!(
        page.contains("=a|&lt;b&gt;,") && page.contains("<circle class=area r='3.2' cx='100.0'/>"),
        "{page}"
    );
}

#[test]
fn what_is_no_command_gets_what_it_may_have_meant() {
    needs!(counting);
    let folder = recordings(&cycles().text(), "");
    for (command, hint) in [
        ("old", "put -i before each"),
        ("new", "write ./new"),
        ("ls|wc", "--shell"),
    ] {
        compare(&folder, "-n -r 1", &[command, "WORK"]).is_refused(hint);
    }
    let finished = compare(&folder, "-n -r 1", &["WORK", "WORK say *.c"]).succeeds();
    assert!(
        finished.stderr.contains("`*.c` is passed on as it is"),
        "{finished:?}"
    );
}

#[test]
fn a_recording_keeps_which_events_were_blind() {
    let text = cycles()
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
    let folder = recordings(&hybrid(300, 2), &hybrid(150, 75));
    let status = |limit| {
        compare(
            &folder,
            &format!("-i old -i new --fail-above {limit}=10"),
            &[],
        )
        .finished()
        .status
    };
    assert_eq!([status("ops"), status("cpu_atom/ops/")], [0, 3]);
}
