//! `evstat compare` with parameters, names and setups, and with one command or many.

use tempfile::tempdir;

use crate::comparing::{compare, read, records};
use crate::needs;
use crate::support::{CALL_A, Run};

#[test]
fn a_parameter_reaches_the_command_the_records_and_the_pages_axis() {
    needs!(tracepoints);
    let directory = tempdir().unwrap();
    let options = format!("-r 5 -e {CALL_A} -L n 100,400,200 --format jsonl --html page");
    let finished = compare(&directory, &options, &["WORK a {n}"]).succeeds();

    for (label, value, change) in [("B", "400", 300.0), ("C", "200", 100.0)] {
        let record = &records(&finished, label, CALL_A)[0];
        assert_eq!(record["parameter_n"], value);
        assert_eq!(record["change_percent"], change);
    }
    let page = read(&directory, "page");
    let ticks = [">100</text>", ">200</text>", ">400</text>"].map(|tick| page.find(tick).unwrap());
    assert!(
        page.contains("<h2>By n</h2>") && ticks.is_sorted(),
        "{page}"
    );
}

#[test]
fn a_value_stays_one_word_with_and_without_a_shell() {
    needs!(counting);
    let values = ["a b", "$(touch hacked);'", "-O2", "*", "x,y"];
    let list = values.map(|value| value.replace(',', r"\,")).join(",");

    for shell in ["", "--shell"] {
        let directory = tempdir().unwrap();
        let options = format!("-n -r 1 --warmup 0 --show-output -o table {shell}");
        let finished = compare(&directory, &options, &["printf '[%s]\\n' {v}"])
            .args(["-L", "v", &list, "--pre", "printf '(%s)\\n' \"{v}\""])
            .succeeds();

        let mut printed = Vec::from_iter(finished.stdout.lines());
        let mut wanted = values
            .map(|value| [format!("({value})"), format!("[{value}]")])
            .concat();
        printed.sort_unstable();
        wanted.sort_unstable();
        assert_eq!(printed, wanted);
        assert!(!directory.path().join("hacked").exists());
    }
}

#[test]
fn several_parameters_give_every_combination_in_one_table() {
    needs!(counting);
    let options = "-n -r 1 -L x 1,2 -L y -a,-b --command-name run{x}{y}";
    let table = compare(&tempdir().unwrap(), options, &["true {x} {y}"])
        .succeeds()
        .stdout;

    assert!(
        table.starts_with("A: run1-a  (1 run)\nB: run2-a  (1 run)\nC: run1-b"),
        "{table}"
    );
    assert_eq!(table.matches("verdict\n").count(), 1, "{table}");
    assert!(table.contains("\nwall-time    D x=2 y=-b "), "{table}");
}

#[test]
fn a_setup_runs_once_and_no_command_runs_after_anothers() {
    needs!(counting);
    let log_of = |setup: &str| {
        let directory = tempdir().unwrap();
        compare(&directory, "-n -r 2 -L n 1,2", &["WORK append log {n}"])
            .args(["--setup", setup])
            .succeeds();
        read(&directory, "log")
    };

    assert_eq!(log_of("printf 'S{n}:' >>log"), "S1:111S2:222");
    let shared = log_of("printf S >>log");
    assert!(shared.starts_with("S12") && shared.len() == 7, "{shared}");
}

#[test]
fn failures_can_be_ignored_but_a_crash_passes_no_limit() {
    needs!(counting);
    let directory = tempdir().unwrap();
    let options = "-n -r 5 --shell --ignore-failure --format jsonl --fail-above wall-time=1e9";

    let finished = compare(&directory, options, &[":", "exit 7"])
        .args(["--post", "printf x >>log"])
        .succeeds();
    assert_eq!(records(&finished, "B", "wall-time")[0]["runs"], 5);
    assert!(
        finished
            .stderr
            .contains("5 of the 5 runs of B failed with status 7"),
        "{finished:?}"
    );
    assert_eq!(read(&directory, "log").len(), 12);

    let killed = compare(&directory, options, &[":", "kill -KILL $$"]).finished();
    assert_eq!(
        records(&killed, "B", "wall-time")[0]["limit_result"],
        "unchecked"
    );
    assert_eq!(killed.status, 1);
}

#[test]
fn a_single_command_gets_its_mean_and_range() {
    needs!(tracepoints);
    let options = format!("-r 3 --warmup 0 -e {CALL_A} --html page");
    let table = compare(&tempdir().unwrap(), &options, &["WORK grow log 10 a 100"])
        .succeeds()
        .stdout;

    let row = table.lines().find(|line| line.starts_with(CALL_A)).unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace().skip(1)),
        ["120", "8.3%", "110", "130"]
    );
}

#[test]
fn per_run_gives_a_record_for_each_run() {
    needs!(tracepoints);
    let options = format!("-r 3 --warmup 0 -e {CALL_A} --per-run --tag by=me --format jsonl");
    let commands = ["WORK a 5", "WORK grow log 10 a 100"];
    let finished = compare(&tempdir().unwrap(), &options, &commands).succeeds();

    let runs = records(&finished, "B", CALL_A);
    let column = |name: &str| Vec::from_iter(runs.iter().map(|record| record[name].clone()));
    assert_eq!(column("run"), [1, 2, 3]);
    assert_eq!(column("value"), [110.0, 120.0, 130.0]);
    assert_eq!(column("tag_by"), ["me"; 3]);
}

#[test]
fn a_sweep_that_cannot_work_is_refused_before_it_runs() {
    needs!(counting);
    let directory = tempdir().unwrap();
    let thirty_two = ["1"; 32].join(",");

    for (options, cause) in [
        ("-L m 1,2", "no command has {m}"),
        ("-L n=1,2 x", "name of a parameter"),
        ("-L n 1 -L n 2", "given twice"),
        (
            &format!("-L n {thirty_two} -L k {thirty_two}"),
            "more than 1000",
        ),
        ("-L n 1,2 --save rec", "one command"),
        ("-L n 1,2 --setup :{n} -r 0", "-r 0"),
        ("--setup false", "the --setup command failed"),
        ("--command-name a --command-name b", "more often"),
        ("--fail-above wall-time=1", "nothing to compare with"),
        ("--per-run", "--format csv"),
    ] {
        compare(
            &directory,
            &format!("-n {options}"),
            &["WORK append log {n}{k}"],
        )
        .is_refused(cause);
        assert!(!directory.path().join("log").exists(), "{options}");
    }
}
