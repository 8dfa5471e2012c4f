//! A file for each rank of a parallel job, and one report of them all.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::needs;
use crate::support::cgroup_tree::CgroupTree;
use crate::support::{CALL_A, CALL_B, EVSTAT, Finished, Run, WORK, count, evstat};

/// `command` in `directory`, with these variables and no others.
fn launched(mut command: Command, directory: &TempDir, variables: &str) -> Command {
    let pairs = variables
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='));
    command.current_dir(directory).env_clear().envs(pairs);
    command
}

#[test]
fn a_template_takes_the_rank_and_the_job_from_each_launcher() {
    needs!(counting);

    let host = rustix::system::uname()
        .nodename()
        .to_str()
        .unwrap()
        .to_owned();
    for (verb, variables, template, name) in [
        (
            "stat",
            "OMPI_COMM_WORLD_RANK=3 PMIX_NAMESPACE=n@1",
            "%j.%r",
            "n@1.3",
        ),
        (
            "stat record",
            "PMI_RANK=2 SLURM_PROCID=0 SLURM_JOB_ID=77",
            "%j.%r",
            "77.2",
        ),
        (
            "stat record",
            "SLURM_PROCID=5",
            "%h-%r%%r",
            &format!("{host}-5%r"),
        ),
    ] {
        let directory = TempDir::new().unwrap();
        let command = count(
            &format!("{verb} -e faults --output-template {template}"),
            "",
        );

        launched(command, &directory, variables).succeeds();

        let files = std::fs::read_dir(&directory).unwrap();
        let names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        assert_eq!(names, [name]);
    }
}

#[test]
fn the_process_in_a_template_is_evstats_own() {
    needs!(counting);

    let directory = TempDir::new().unwrap();
    let command = count("-e faults --output-template p%p", "");
    let mut evstat = launched(command, &directory, "").spawn().unwrap();
    evstat.wait().unwrap();

    let report = std::fs::read_to_string(directory.path().join(format!("p{}", evstat.id())));
    assert!(report.unwrap().contains("faults"));
}

#[test]
fn a_field_that_cannot_be_filled_is_refused_before_the_command_runs() {
    let directory = TempDir::new().unwrap();

    for (options, variables, cause) in [
        ("%r", "PMI_RANK=", "cannot fill in %r"),
        ("%r.%j", "PMI_RANK=1", "cannot fill in %j"),
        ("%j", "SLURM_JOB_ID=../a", "cannot put `../a`"),
        ("%q", "", "no field %q"),
        ("a%", "", "no field %"),
        ("%p -o a", "", "cannot be used with"),
    ] {
        let command = count(&format!("--output-template {options}"), "say ran");
        launched(command, &directory, variables).is_refused(cause);
    }
    assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 0);
}

/// Recordings in a directory of their own.
struct Recordings(TempDir);

impl Recordings {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn record(&self, name: &str, options: &str, steps: &str) {
        count(&format!("stat record -o {name} {options}"), steps)
            .current_dir(&self.0)
            .finished();
    }

    /// Writes a run on `host` of `seconds`, in which the task made 10 instructions and an uncore
    /// box counted `traffic` on `cpu`. CPUs 0 and 1 are one socket, and CPU 2 is another.
    fn make_up(&self, name: &str, host: &str, seconds: u64, cpu: u32, traffic: u64) {
        let series = |name: &str, event: usize| {
            let part =
                json!({"event": event, "label": name, "unit": "", "scale": 1.0, "per_core": false});
            json!({"name": name, "merging": "summed", "parts": [part]})
        };
        let manifest = json!({
            "subject": {"command": "app"}, "started": {"secs_since_epoch": 1, "nanos_since_epoch": 0},
            "repeated": false, "for_each_cgroup": false, "provenance": {"host": host, "tags": {"rank": name, "job": "7"}},
            "series": [series("instructions", 0), series("traffic", 1)],
            "events": [
                {"pmu": "cpu", "per_package": false},
                {"pmu": "uncore_imc", "per_package": false, "uncore": true, "cpumask_cpus": {"1": 0}},
            ],
            "slots": [{"event": 0, "thread": 5, "supported": true}, {"event": 1, "cpu": cpu, "supported": true}],
            "metrics": [], "locations": {}, "thread_names": {},
        });
        let time = seconds * 1_000_000_000;
        let readings = [10, traffic].map(|count| json!([count, time, time, 0, 0, []]));
        let snapshot =
            json!({"kind": "tick", "time": time, "counting": time, "readings": readings});
        let end = json!({"elapsed": {"secs": seconds, "nanos": 0}, "stopped": false});

        let records = [
            json!({"begin": manifest}),
            json!({"snapshot": snapshot}),
            json!({"end": end}),
        ];
        let lines = records.map(|record| format!("{record}\n")).concat();
        std::fs::write(
            self.0.path().join(name),
            format!("evstat recording 2\n{lines}"),
        )
        .unwrap();
    }

    fn report(&self, arguments: &str) -> Command {
        let mut command = evstat(["stat", "report"].into_iter().chain(arguments.split(' ')));
        command.current_dir(&self.0);
        command
    }

    /// These `columns` of each tidy record, joined by spaces.
    fn records(&self, arguments: &str, columns: &str) -> Vec<String> {
        let finished: Finished = self
            .report(&format!("--format jsonl {arguments}"))
            .succeeds();
        let line = |record: &Value| {
            let fields: Vec<_> = columns
                .split(' ')
                .map(|column| record[column].to_string())
                .collect();
            fields.join(" ").replace('"', "")
        };
        finished.objects().iter().map(line).collect()
    }
}

#[test]
fn four_ranks_under_mpirun_merge_to_the_exact_sum_and_name_the_slowest() {
    needs!(tracepoints, open_mpi);

    // Rank 2 ends only after the others have been recorded, and as long again after that.
    let recordings = Recordings::new();
    let script = r#"r=$OMPI_COMM_WORLD_RANK; "$0" a $((1000 * (r + 1))) b 500
        if [ $r = 2 ]; then
            until [ "$(cat rank.* | grep -c '^{"end"')" = 3 ]; do sleep 0.1; done
            sleep $(($(date +%s) - $1 + 1))
        fi"#;
    let now = std::time::UNIX_EPOCH
        .elapsed()
        .unwrap()
        .as_secs()
        .to_string();
    Command::new("mpirun.openmpi")
        .args("--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 4".split(' '))
        .args([EVSTAT, "stat", "record", "--output-template", "rank.%r"])
        .args(["-e", CALL_A, "-e", CALL_B, "sh", "-c", script, &WORK, &now])
        .current_dir(&recordings.0)
        .succeeds();
    let files = "rank.0 rank.1 rank.2 rank.3";

    let sums = recordings.records(
        &format!("{files} --formula r={CALL_A}/{CALL_B}"),
        "value min min_recording max max_recording",
    );
    assert_eq!(
        sums,
        [
            "10000 1000 rank.0 4000 rank.3",
            "5.0 2.0 rank.0 8.0 rank.3",
            "2000 500 rank.0 500 rank.0"
        ]
    );

    let text = recordings.report(files).succeeds().stderr;
    for expected in [
        "(4 recordings):",
        "( min 1000 in rank.0, max 4000 in rank.3 )",
        "( slowest: rank.2;",
    ] {
        assert!(text.contains(expected), "{text}");
    }

    let rows = recordings.records(
        &format!("{files} --per-recording -e {CALL_A}"),
        "level place value",
    );
    assert_eq!(
        rows,
        (0..4)
            .map(|rank| format!("recording rank.{rank} {}000", rank + 1))
            .collect::<Vec<_>>()
    );
}

#[test]
fn an_uncore_event_is_taken_once_for_each_host_and_socket() {
    let recordings = Recordings::new();
    recordings.make_up("a", "one", 1, 0, 100);
    recordings.make_up("b", "one", 4, 1, 400);
    recordings.make_up("c", "one", 2, 2, 3000);
    recordings.make_up("d", "two", 2, 0, 20_000);

    let sums = recordings.records(
        "a b c d --formula each=traffic/instructions",
        "name value elapsed",
    );
    assert_eq!(
        sums,
        ["instructions 40 4.0", "traffic 23400 4.0", "each 585.0 4.0"]
    );
    assert_eq!(
        recordings.records("a b --rate -e traffic", "value tag_job tag_rank"),
        ["100.0 7 null"]
    );

    let rows = recordings.records(
        "a b c d --per-recording -e traffic",
        "place value elapsed tag_rank",
    );
    assert_eq!(rows, ["b 400 4.0 b", "c 3000 2.0 c", "d 20000 2.0 d"]);

    let rows = recordings.records(
        "-i a -i b c d --per-recording -e traffic --limit 1",
        "place value",
    );
    assert_eq!(rows, ["d 20000", "other 3400"]);
}

#[test]
fn elapsed_times_are_not_added_and_a_name_shifts_no_column() {
    needs!(counting);

    let recordings = Recordings::new();
    recordings.record("a,1", "-e duration_time", "sleep 1");
    recordings.record("b", "-e duration_time", "sleep 50");

    let sum = &recordings.records("a,1 b", "value max")[0];
    let (value, max) = sum.split_once(' ').unwrap();
    assert_eq!(value, max);

    let finished = recordings.report("-x, --per-recording a,1 b").succeeds();
    assert_eq!(finished.column(3), ["duration_time"; 2], "{finished:?}");
}

#[test]
fn whole_cpus_are_added_only_for_runs_at_different_times() {
    needs!(tracepoints, cgroups);

    let recordings = Recordings::new();
    let tree = CgroupTree::new();
    tree.create("job");
    let options = format!("-e {CALL_A} {}", tree.options());
    let steps = format!(
        "append {} 0 sleep 1 a 7",
        tree.path("job/cgroup.procs").display()
    );

    let inner = format!("{options} -- {EVSTAT} stat record -o inner {options}");
    recordings.record("outer", &inner, &steps);
    recordings.record("later", &options, &steps);

    assert_eq!(recordings.records("inner outer", "cgroup value"), ["job 7"]);
    assert_eq!(
        recordings.records("inner outer later", "cgroup value"),
        ["job 14"]
    );
}

#[test]
fn a_rank_that_failed_or_was_cut_off_is_named_and_a_short_sum_is_marked() {
    needs!(tracepoints);

    let recordings = Recordings::new();
    let events = format!("-e {CALL_A}");
    recordings.record("good", &events, "a 1");
    recordings.record("failed", &events, "a 20 exit 3");
    recordings.record("cut", &format!("{events} -I 3600000"), "a 300");
    let path = recordings.0.path().join("cut");
    let whole = std::fs::read_to_string(&path).unwrap();
    std::fs::write(&path, whole.split_once("{\"end\"").unwrap().0).unwrap();

    let text = recordings.report("good failed cut").succeeds().stderr;
    for expected in ["failed or was interrupted in failed", "cut was cut off"] {
        assert!(text.contains(expected), "{text}");
    }
    assert_eq!(
        recordings.records("good failed cut", "value status"),
        ["321 partial"]
    );
}

#[test]
fn recordings_that_do_not_match_are_refused_by_name() {
    needs!(root);

    let recordings = Recordings::new();
    for (name, options) in [
        ("a", "-e faults"),
        ("b", "-e faults"),
        ("events", "-e cs"),
        ("cpus", "-e faults -a"),
        ("metric", "-e faults --formula m=faults*2"),
        ("runs", "-e faults -r 2"),
    ] {
        recordings.record(name, options, "");
    }
    recordings.make_up("here", "one", 1, 0, 1);
    recordings.make_up("there", "two", 1, 0, 1);

    for (arguments, cause) in [
        (
            "a b events",
            "events cannot be merged with a: they differ in their events",
        ),
        ("a cpus", "cpus cannot be merged with a"),
        ("a metric", "metric cannot be merged with a"),
        ("a runs", "runs: it holds the runs of -r"),
        ("a b ./a", "./a is named twice"),
        ("a missing", "cannot read missing"),
        ("a b -o b", "in use"),
        ("a b --html page", "--html"),
        ("a b -I 100", "only totals"),
        ("a b --per-recording --per-core", "whole recordings"),
        ("here there --totals", "different hosts"),
    ] {
        recordings.report(arguments).is_refused(cause);
    }
}
