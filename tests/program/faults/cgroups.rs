//! Cgroups that appear and vanish under `-G` and `--for-each-cgroup`.

use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::needs;
use crate::support::{CALL_A, Run, running::cgroup_root};

/// A cgroup of the test's own, in which it makes others.
pub struct Nest(TempDir);

impl Nest {
    pub fn new() -> Self {
        Self(TempDir::with_prefix_in("nest", cgroup_root().unwrap()).unwrap())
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

impl Drop for Nest {
    fn drop(&mut self) {
        let inside = std::fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        inside
            .chain([self.0.path().to_owned()])
            .for_each(|path| _ = std::fs::remove_dir(path));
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
    let nest = Nest::new();
    let old = nest.add("old");
    let mut live = counting([
        "--format=jsonl",
        "-I20",
        "--summary",
        "-e",
        CALL_A,
        &nest.each(),
    ]);
    call_in(&old, 5);
    std::fs::remove_dir(old).unwrap();
    live.hear("/old was removed");
    let new = nest.add("new");
    live.hear("/new appeared");
    call_in(&new, 7);
    let finished = live.finish();
    let (old, new) = (rows_of(&finished, "/old"), rows_of(&finished, "/new"));
    assert_eq!((sum(&old), sum(&new)), (2 * 5, 2 * 7), "{finished:?}");
    assert_eq!(
        [&old, &new].map(|rows| &rows.last().unwrap()["status"]),
        ["counted", "partial"]
    );
}

#[test]
fn a_total_keeps_a_removed_cgroup_and_admits_a_late_one() {
    needs!(tracepoints, cgroups);
    for format in ["--format=jsonl", "-j"] {
        let nest = Nest::new();
        let old = nest.add("old");
        let live = counting([format, "-e", CALL_A, &nest.each()]);
        call_in(&old, 5);
        std::fs::remove_dir(old).unwrap();
        call_in(&nest.add("new"), 7);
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
        assert!(
            finished
                .stderr
                .lines()
                .any(|line| line.starts_with('#') && line.contains("/new appeared"))
        );
    }
}

#[test]
fn a_new_cgroup_waits_for_descriptors_and_is_never_counted_in_part() {
    needs!(tracepoints, cgroups);
    let nest = Nest::new();
    let old = nest.add("old");
    // There is room for the counters of one cgroup and a half.
    let events = format!("{CALL_A},").repeat(40);
    let script = format!(
        "ulimit -n 72; exec $E -C 0 --format jsonl -I 50 -e {events} '{}' $W say on wait",
        nest.each()
    );
    let mut live = Running::start(&mut shell(&script));
    live.said();
    nest.add("new");
    live.hear("file descriptors");
    live.hear(r#""status":"not counted""#);
    std::fs::remove_dir(old).unwrap();
    live.hear("/old was removed");
    live.hear(r#""status":"idle""#);
    assert_eq!(live.finish().status, 0);
}

#[test]
fn a_cgroup_that_is_made_again_unnoticed_makes_the_total_partial() {
    needs!(tracepoints, cgroups);
    for goes_again in [false, true] {
        let nest = Nest::new();
        let cgroup = nest.add("b");
        let live = counting(["--format=jsonl", "-a", "-e", CALL_A, &nest.only("b")]);
        call_in(&cgroup, 5);
        send(live.id(), Signal::STOP);
        await_that(|| state(live.id()) == Some('T'));
        std::fs::remove_dir(&cgroup).unwrap();
        call_in(&nest.add("b"), 7);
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
    let nest = Nest::new();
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
        &nest.only("b"),
        "bash",
        "-c",
        script,
    ];
    let finished = evstat(options)
        .env("G", nest.add("b"))
        .env("W", &*WORK)
        .succeeds();
    let rows = finished
        .objects()
        .into_iter()
        .map(|row| format!("{} {}", row["value"], row["status"]));
    assert_eq!(
        Vec::from_iter(rows),
        [r#"12 "partial""#, r#"5 "partial""#, r#"7 "counted""#],
        "{finished:?}"
    );
}
