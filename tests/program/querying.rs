//! Asking a recording again: other rows, formulas and intervals, single runs, and its provenance.

use serde_json::{Value, json};

use crate::needs;
use crate::support::Run;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::shell::Shell;

fn recording() -> MadeUp {
    MadeUp::new()
        .event("page-faults:u", "cpu", &[(0, 300), (3, 100)])
        .event("context-switches", "cpu", &[(0, 10), (3, 10)])
        .event("cpu/event=1,umask=2/", "cpu", &[(0, 7), (3, 7)])
        .event("reads", "imc_0", &[(0, 1)])
        .event("reads", "imc_1", &[(0, 2)])
        .ratio("recorded", &[0], &[1])
}

/// Each tidy record as `name=value`.
fn values(recording: &MadeUp, options: &str) -> Vec<String> {
    let records = recording
        .report(&format!("--format jsonl {options}"))
        .objects();
    let text = |record: &Value| format!("{}={}", record["name"], record["value"]).replace('"', "");
    records.iter().map(text).collect()
}

#[test]
fn rows_are_chosen_by_name_alias_or_pattern() {
    for (names, rows) in [
        ("reads,page-faults", &["reads=3", "page-faults:u=400"][..]),
        ("CS -e cs", &["context-switches=20"]),
        (
            "cpu/event=1,umask=2/,reads",
            &["cpu/event=1,umask=2/=14", "reads=3"],
        ),
        ("imc_1/reads/", &["imc_1/reads/=2"]),
        ("*-*", &["page-faults:u=400", "context-switches=20"]),
        ("recorded", &["page-faults:u=400", "recorded=20.0"]),
    ] {
        assert_eq!(values(&recording(), &format!("-e {names}")), rows);
    }
}

#[test]
fn a_formula_reads_recorded_events_and_metrics_in_each_place() {
    for (options, rows) in [
        ("--formula x=page-faults/cs", &["x=20.0"][..]),
        (
            "--formula x=page-faults-cs --per-socket",
            &["x=290.0", "x=90.0"],
        ),
        ("--formula x=imc_1@reads@/duration_time -e cs", &["x=2.0"]),
        ("--formula x=scaled(cs)", &["x=10.0"]),
        ("--formula x=reads*2 --no-merge", &["x=2.0", "x=4.0"]),
        ("--formula y=recorded/2 --formula x=y+1", &["x=11.0"]),
    ] {
        let mut found = values(&recording().with("/series/1/parts/0/scale", 0.5), options);
        found.retain(|row| row.starts_with("x="));
        assert_eq!(found, rows, "{options}");
    }
}

#[test]
fn the_case_of_a_modifier_tells_rows_apart() {
    let recording = MadeUp::new()
        .event("cs:h", "cpu", &[(0, 2)])
        .event("cs:H", "cpu", &[(0, 8)])
        .ratio("m:h", &[0], &[1])
        .ratio("m:H", &[1], &[0]);

    assert_eq!(values(&recording, "-e CS:H"), ["cs:H=8"]);
    assert_eq!(values(&recording, "-e m:H"), ["cs:h=2", "m:H=4.0"]);
    assert_eq!(
        values(&recording, "-e cs:H --formula x=cs:H+m:H"),
        ["cs:H=8", "x=12.0"]
    );
}

#[test]
fn a_formula_has_a_value_for_each_type_of_core() {
    let hybrid = MadeUp::new()
        .event("ops", "cpu_core", &[(0, 30)])
        .event("ops", "cpu_atom", &[(1, 10)])
        .with("/series/0/merging", "by_core_type");

    assert_eq!(
        values(&hybrid, "--formula x=ops*2"),
        ["cpu_core/ops/=30", "x=60.0", "cpu_atom/ops/=10", "x=20.0"]
    );
    assert_eq!(
        values(&hybrid, "--formula x=ops*2 --hybrid-merge"),
        ["ops=40", "x=80.0"]
    );
}

/// A hybrid CPU on which only `cpu_core` has `slots`, and `m` is 3 there and 2 on `cpu_atom`.
fn hybrid_recording() -> MadeUp {
    MadeUp::new()
        .event("ops", "cpu_core", &[(0, 30)])
        .event("ops", "cpu_atom", &[(1, 10)])
        .event("slots", "cpu_core", &[(0, 90)])
        .event("stalls", "cpu_atom", &[(1, 20)])
        .event(
            "task-clock",
            "cpu",
            &[(0, 1_000_000_000), (1, 1_000_000_000)],
        )
        .with("/series/0/merging", "by_core_type")
        .with("/series/1/merging", "by_core_type")
        .with("/series/2/merging", "by_core_type")
        .ratio("m", &[2], &[0])
        .ratio("m", &[3], &[1])
        .with("/metrics/0/pmu", "cpu_core")
        .with("/metrics/0/anchor", 1)
        .with("/metrics/1/pmu", "cpu_atom")
        .with("/metrics/1/anchor", 2)
}

#[test]
fn a_formula_mixes_core_types_only_where_it_names_their_pmus() {
    for (options, rows) in [
        ("x=slots/ops", &["x=3.0"][..]),
        ("x=ops/slots*3", &["x=1.0"]),
        ("x=m*2", &["x=6.0", "x=4.0"]),
        ("x=cpu_core@ops@/cpu_atom@ops@", &["x=3.0"]),
        // Each core type has run for one of the two seconds.
        ("x=ops*1e9/task-clock", &["x=30.0", "x=10.0"]),
        ("x=ops*1e9/task-clock -A", &["x=30.0", "x=10.0"]),
    ] {
        let mut found = values(&hybrid_recording(), &format!("--formula {options}"));
        found.retain(|row| row.starts_with("x="));
        assert_eq!(found, rows, "{options}");
    }

    hybrid_recording()
        .command("--formula x=slots/stalls")
        .is_refused("no core type has all the events of x");
}

#[test]
fn a_formula_divides_by_the_time_of_the_pass_that_counted_its_event() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("evstat stat record -e faults true");

    // As after `--no-multiplex`, if a pass of four seconds had counted the event.
    let events = r#""events":[{"#;
    let in_long_pass = format!(r#"{events}"pass_length":{{"secs":4,"nanos":0}},"#);
    let recording = shell.read("perf.data").replace(events, &in_long_pass);

    let options = "--format jsonl --formula rate=faults/duration_time --formula twice=rate*2";
    let records = report_of(recording.as_bytes(), options)
        .succeeds()
        .objects();
    let [faults, rate, twice] = [0, 1, 2].map(|row| records[row]["value"].as_f64().unwrap());
    assert_eq!([rate, twice], [faults / 4.0, faults / 2.0]);
}

#[test]
fn what_a_recording_lacks_is_an_error_that_lists_what_it_has() {
    let has = "its events: page-faults:u, context-switches,";
    for (options, cause) in [
        ("-e cycles", has),
        ("-e page-faults:k", has),
        ("--formula x=branch-misses/cs", "has no `branch-misses`"),
        ("--formula x=cycles/cs", has),
        ("--formula x=cs/#num_cpus", "write the number"),
        ("--formula x=aggr_nr(recorded)", "`recorded` is a metric"),
        ("--formula recorded=cs", "already"),
        ("--formula x=reads/cs --per-core", "different CPUs"),
        ("-I 2000", "has no intervals"),
    ] {
        recording().command(options).is_refused(cause);
    }

    for interval in ["500", "1500"] {
        let mut report = recording()
            .intervals(&[1, 2])
            .command(&format!("-I {interval}"));
        report.is_refused("has intervals of 1000 ms");
    }
}

#[test]
fn longer_intervals_add_up_the_recorded_ones() {
    let seconds = |count: u64| {
        let squares = Vec::from_iter((1..=count).map(|second| second * second));
        MadeUp::new()
            .event("ops", "cpu", &[(0, 1)])
            .intervals(&squares)
    };

    assert_eq!(
        seconds(5).rows("-I 2000 --summary", 2),
        [
            "2.000000000,4",
            "4.000000000,12",
            "5.000000000,9",
            "summary,25"
        ]
    );
    assert_eq!(
        seconds(2).rows("-I 1000", 2),
        ["1.000000000,1", "2.000000000,3"]
    );
    assert_eq!(seconds(3).rows("-I 60000", 2), ["3.000000000,9"]);
    // A last interval of under a tenth joins the one before.
    assert_eq!(
        seconds(41).rows("-I 20000", 2),
        ["20.000000000,400", "41.000000000,1281"]
    );

    let text = seconds(5).text();
    let damaged = text[..text.rfind("{\"snapshot").unwrap()].to_owned() + "damaged\n";
    let finished = report_of(damaged.as_bytes(), "-x, -I 2000").finished();
    assert_eq!((finished.status, finished.column(1)), (1, vec!["4", "12"]));
}

#[test]
fn per_run_gives_each_runs_records_in_place_of_the_mean() {
    let runs = MadeUp::new()
        .event("ops", "cpu", &[(0, 100)])
        .runs(&[1, 2, 6]);
    let records = runs.report("--per-run --format jsonl").objects();
    let found = records
        .iter()
        .map(|record| json!([record["run"], record["value"]]));

    assert_eq!(
        Vec::from_iter(found),
        [json!([1, 100]), json!([2, 200]), json!([3, 600])]
    );
    assert_eq!(
        runs.rows("--per-run", 3),
        ["100,,ops", "200,,ops", "600,,ops"]
    );
}

#[test]
fn per_run_tells_which_run_failed() {
    needs!(counting);
    let script =
        "evstat -r 3 --per-run -e faults --format jsonl -- sh -c 'echo >>f; [ $(wc -l <f) != 2 ]'";
    let records = Shell::new().run(script).objects();

    assert_eq!(
        Vec::from_iter(records.iter().map(|record| &record["exit_status"])),
        [0, 1, 0]
    );
}

#[test]
fn a_recording_and_its_page_say_where_they_were_made() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("evstat stat record --tag 'commit=<1a>' --html page -e faults true");
    let system = rustix::system::uname();
    let [host, release] = [system.nodename(), system.release()].map(|name| name.to_str().unwrap());

    let begin: Value =
        serde_json::from_str(shell.read("perf.data").lines().nth(1).unwrap()).unwrap();
    let provenance = &begin["begin"]["provenance"];
    assert_eq!(
        [&provenance["host"], &provenance["kernel_release"]],
        [host, release]
    );
    assert_eq!(provenance["evstat_version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(provenance["tags"], json!({"commit": "<1a>"}));

    let page = shell.read("page");
    let [cpu, tables] = ["cpu_model", "tables"].map(|field| provenance[field].as_str().unwrap());
    assert!(!tables.is_empty());
    for fact in [cpu, tables, release, "commit=&lt;1a&gt;"] {
        assert!(page.contains(fact), "{fact}: {page}");
    }

    let report = "evstat stat report --tag by=me --format jsonl";
    let record = &shell.succeeds(report).objects()[0];
    assert_eq!([&record["tag_commit"], &record["tag_by"]], ["<1a>", "me"]);
}

#[test]
fn tags_are_the_last_columns_and_another_header_is_not_appended_to() {
    needs!(counting);
    let shell = Shell::new();
    let append = |tags| format!("evstat -e faults --format csv -o f --append {tags} -- touch ran");

    shell.succeeds(&append("--tag b==1,2 --tag a=x"));
    shell.succeeds(&append("--tag a=y --tag b="));
    let before = shell.read("f");
    let lines = Vec::from_iter(before.lines());
    assert_eq!(lines.len(), 3);
    assert!(
        lines[0].ends_with(",region,entries,tag_a,tag_b"),
        "{before}"
    );
    assert!(
        lines[1].ends_with(",x,\"'=1,2\"") && lines[2].ends_with(",y,"),
        "{before}"
    );

    shell.succeeds("rm ran");
    for tags in ["", "--tag a=x", "--tag a=x --tag b=y --per-run"] {
        shell
            .command(&append(tags))
            .is_refused("has another header");
    }
    assert!(shell.read("f") == before && !shell.path("ran").exists());

    for (tags, cause) in [
        ("--tag a", "KEY=VALUE"),
        ("--tag a,b=1", "a key has only"),
        ("--tag a=1 --tag a=2", "two values"),
    ] {
        shell.command(&append(tags)).is_refused(cause);
    }
    shell
        .command("evstat -x, --tag a=1 true")
        .is_refused("no place for --tag");
}
