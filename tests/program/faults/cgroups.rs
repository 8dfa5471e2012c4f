//! Cgroups that appear and vanish under `-G` and `--for-each-cgroup`.

use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::needs;
use crate::support::{CALL_A, Run, running::cgroup_root};

/// A cgroup of the test's own, in which it makes others.
pub struct ParentCgroup(TempDir);

impl ParentCgroup {
    pub fn new() -> Self {
        Self(TempDir::with_prefix_in("evstat_test_", cgroup_root().unwrap()).unwrap())
    }

    pub fn add(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir(&path).unwrap();
        path
    }

    fn only(&self, name: &str) -> String {
        format!(
            "--cgroup={}/{name}",
            self.0.path().file_name().unwrap().display()
        )
    }

    /// The option that chooses all those inside it.
    pub fn each(&self) -> String {
        format!(
            "--for-each-cgroup={}/.*",
            self.0.path().file_name().unwrap().display()
        )
    }
}

impl Drop for ParentCgroup {
    fn drop(&mut self) {
        let inside = std::fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());

        for path in inside.chain([self.0.path().to_owned()]) {
            let _ = std::fs::remove_dir(path);
        }
    }
}

fn call_in(cgroup: &Path, calls: u32) {
    shell(&format!(
        "echo $$ > \"$G/cgroup.procs\" && exec $W a {calls}"
    ))
    .env("G", cgroup)
    .succeeds();
}

fn rows_of(finished: &Finished, cgroup: &str) -> Vec<Value> {
    finished
        .objects()
        .into_iter()
        .filter(|row| row["cgroup"].as_str().unwrap().ends_with(cgroup))
        .collect()
}

fn sum(rows: &[Value]) -> u64 {
    rows.iter().filter_map(|row| row["value"].as_u64()).sum()
}

#[test]
fn intervals_follow_cgroups_that_come_and_go() {
    needs!(tracepoints, cgroups);
    let parent = ParentCgroup::new();
    let old = parent.add("old");
    let mut live = counting([
        "--format=jsonl",
        "-I20",
        "--summary",
        "-e",
        CALL_A,
        &parent.each(),
    ]);
    call_in(&old, 5);
    std::fs::remove_dir(old).unwrap();
    let new = parent.add("new");
    live.hear(r#"/new","pmu""#);
    call_in(&new, 7);
    let finished = live.finish();
    let (old, new) = (rows_of(&finished, "/old"), rows_of(&finished, "/new"));

    assert_eq!((sum(&old), sum(&new)), (2 * 5, 2 * 7), "{finished:?}");
    assert_eq!(old.last().unwrap()["status"], "counted");
}

#[test]
fn a_total_keeps_a_removed_cgroup_and_admits_a_late_one() {
    needs!(tracepoints, cgroups);

    for format in ["--format=jsonl", "-j"] {
        let parent = ParentCgroup::new();
        let old = parent.add("old");
        let live = counting([format, "-e", CALL_A, &parent.each()]);
        call_in(&old, 5);
        std::fs::remove_dir(old).unwrap();
        pause(&live);
        call_in(&parent.add("new"), 7);
        send(live.id(), Signal::CONT);
        let finished = live.finish();
        let (old, new) = (
            &rows_of(&finished, "/old")[0],
            &rows_of(&finished, "/new")[0],
        );

        assert!(
            old["value"] == 5 || old["counter-value"] == "5.000000",
            "{finished:?}"
        );
        assert!(
            new["status"] != "counted" && new["status"] != "idle",
            "{finished:?}"
        );
        assert!(finished.stderr.contains("the cgroup "), "{finished:?}");
    }
}

#[test]
fn a_new_cgroup_waits_for_descriptors_and_is_never_counted_in_part() {
    needs!(tracepoints, cgroups);
    let parent = ParentCgroup::new();
    let old = parent.add("old");
    // There is room for the counters of one cgroup and a half.
    let events = format!("{CALL_A},").repeat(40);
    let script = format!(
        "ulimit -n 72; exec $E -C 0 --format jsonl -I 50 -e {events} '{}' $W say on wait",
        parent.each()
    );
    let mut live = Running::start(&mut shell(&script));
    live.said();
    parent.add("new");
    live.hear("file descriptors");
    live.hear(r#""status":"not counted""#);
    std::fs::remove_dir(old).unwrap();
    live.hear(r#""status":"idle""#);

    assert_eq!(live.finish().status, 0);
}

#[test]
fn a_cgroup_that_is_made_again_unnoticed_makes_the_total_partial() {
    needs!(tracepoints, cgroups);

    for goes_again in [false, true] {
        let parent = ParentCgroup::new();
        let cgroup = parent.add("b");
        let live = counting(["--format=jsonl", "-a", "-e", CALL_A, &parent.only("b")]);
        call_in(&cgroup, 5);
        pause(&live);
        std::fs::remove_dir(&cgroup).unwrap();
        call_in(&parent.add("b"), 7);
        if goes_again {
            std::fs::remove_dir(&cgroup).unwrap();
        }
        send(live.id(), Signal::CONT);
        let finished = live.finish();
        let row = &rows_of(&finished, "/b")[0];

        assert!(
            row["value"] == 5 && row["status"] == "partial",
            "{finished:?}"
        );
        assert!(
            finished.stderr.contains("before it was noticed"),
            "{finished:?}"
        );
    }
}

#[test]
fn only_the_region_in_which_a_cgroup_is_made_again_is_partial() {
    needs!(tracepoints, cgroups);
    let parent = ParentCgroup::new();
    let script = r#"mark() { echo "$@" >&$EVSTAT_FD; read answer <&$EVSTAT_FD; }
        call() { $W append $G/cgroup.procs 0 sleep 1 a $1; }
        mark begin during; call 5; rmdir $G; mkdir $G; mark end during
        mark begin after; call 7; mark end after"#;
    let options = [
        "--format=jsonl",
        "--regions",
        "-a",
        "-e",
        CALL_A,
        &parent.only("b"),
        "bash",
        "-c",
        script,
    ];
    let finished = evstat(options)
        .env("G", parent.add("b"))
        .env("W", &*WORK)
        .succeeds();
    let rows = finished
        .objects()
        .into_iter()
        .map(|row| format!("{} {}", row["value"], row["status"]));

    assert_eq!(
        rows.collect::<Vec<_>>(),
        [r#"12 "partial""#, r#"5 "partial""#, r#"7 "counted""#],
        "{finished:?}"
    );
}

#[test]
fn a_cgroup_that_comes_and_goes_within_an_interval_gets_a_whole_or_marked_row() {
    needs!(tracepoints, cgroups);

    for is_noticed_in_time in [true, false] {
        let parent = ParentCgroup::new();
        parent.add("old");
        let live = counting(["--format=jsonl", "-I60000", "-e", CALL_A, &parent.each()]);

        if !is_noticed_in_time {
            pause(&live);
        }
        let cgroup = parent.add("brief");
        call_in(&cgroup, 7);
        std::fs::remove_dir(cgroup).unwrap();
        send(live.id(), Signal::CONT);
        let finished = live.finish();

        let row = &rows_of(&finished, "/brief")[0];

        assert!(
            row["value"] == 7 || row["status"] == "partial" || row["status"] == "not counted",
            "{finished:?}"
        );
    }
}

#[test]
fn a_recording_grows_in_proportion_to_the_cgroups_that_pass() {
    needs!(cgroups);

    let size_after = |passing: usize| {
        let (parent, directory) = (ParentCgroup::new(), TempDir::new().unwrap());
        parent.add("stays");
        let file = directory.path().join("recording").display().to_string();
        let live = counting([
            "stat",
            "record",
            "--quiet",
            "-o",
            &file,
            "-ecs",
            &parent.each(),
        ]);

        for number in 0..passing {
            std::fs::remove_dir(parent.add(format!("{number:04}"))).unwrap();
        }
        assert_eq!(live.finish().status, 0);

        let report = evstat(["stat", "report", "--format=jsonl", &file]).succeeds();
        assert_eq!(report.objects().len(), 1 + passing);
        std::fs::metadata(file).unwrap().len()
    };

    // A cgroup that is opened in time has some more to record than one that is missed.
    let (few, many) = (size_after(100), size_after(1000));
    assert!(many < 20 * few, "{few} and {many} bytes");
}

#[test]
fn the_idle_time_of_the_root_cgroup_is_not_taken_for_cpu_time() {
    use std::os::unix::fs::MetadataExt;

    needs!(cgroups);
    let report = |root: &Path, options: &str| {
        let mut command = evstat(["-a", "--cgroup-root"]);
        command.arg(root).args(options.split(' '));
        command.args(["sleep", "0.1"]).succeeds().stderr
    };

    // In a cgroup namespace, `/` is an ordinary cgroup.
    let root = cgroup_root().unwrap();
    let is_ordinary = root.metadata().unwrap().ino() != 1;
    for options in [
        "-e cpu-clock,cs -G /,/",
        "-e cpu-clock,cs --for-each-cgroup /",
    ] {
        let report = report(&root, options);
        assert_eq!(report.contains("CPUs_utilized"), is_ordinary, "{report}");
        assert_eq!(report.contains("cs/sec"), is_ordinary, "{report}");
    }

    let asked = report(&root, "-M CPUs_utilized --for-each-cgroup / --format csv");
    assert_eq!(asked.contains("undefined"), !is_ordinary, "{asked}");
}
