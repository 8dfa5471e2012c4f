//! `-M Waits` and `peak_memory`, on the real kernel. A busy machine only lengthens waits, so the
//! times are checked from below.

use crate::needs;
use crate::support::confined::Confined;
use crate::support::running::{Running, usable_cpus, watch};
use crate::support::shell::Shell;
use crate::support::{Finished, Run, WORK, count};

const MILLISECOND: f64 = 1e6;
const MEBIBYTE: f64 = 1048576.0;

/// The values of the whole records whose name starts with `name`.
fn values(finished: &Finished, name: &str) -> Vec<f64> {
    let mut records = finished.objects();
    records.retain(|record| {
        record["name"]
            .as_str()
            .is_some_and(|own| own.starts_with(name))
    });
    records.retain(|record| record["status"] == "counted");
    records
        .iter()
        .map(|record| record["value"].as_f64().unwrap())
        .collect()
}

fn sum(finished: &Finished, name: &str) -> f64 {
    values(finished, name).iter().sum()
}

/// The workload's step that makes this many mebibytes resident.
fn touch(mebibytes: usize) -> String {
    format!("touch {}", (mebibytes << 20) / rustix::param::page_size())
}

#[test]
fn a_life_is_divided_into_shares_that_add_up() {
    let finished = count("--format jsonl -M Waits", "spin 60 sleep 140").succeeds();

    let on_cpu = sum(&finished, "on_cpu_time") / MILLISECOND;
    assert!((55.0..100.0).contains(&on_cpu), "{finished:?}");
    assert!(
        sum(&finished, "asleep_time") >= 130.0 * MILLISECOND,
        "{finished:?}"
    );
    assert!(
        (sum(&finished, "time_") - 100.0).abs() < 1e-6,
        "{finished:?}"
    );
}

#[test]
fn children_that_have_ended_are_part_of_the_total_and_have_rows() {
    let cpu = usable_cpus()[0];
    let spinner = format!("{} cpu {cpu} name spinner spin 200", *WORK);
    let run = |options: &str| {
        let command = format!("sh -c '{spinner} & {spinner}; wait'");
        Shell::new().succeeds(&format!(
            "evstat --format jsonl -M Waits {options} {command}"
        ))
    };

    let total = run("");
    assert!(
        sum(&total, "on_cpu_time") >= 390.0 * MILLISECOND,
        "{total:?}"
    );
    assert!(sum(&total, "runnable_time") > 0.0, "{total:?}");

    let threads = run("--per-thread");
    assert_eq!(values(&threads, "time_runnable").len(), 3, "{threads:?}");
    assert!((sum(&threads, "time_") - 300.0).abs() < 1e-6, "{threads:?}");
}

#[test]
fn a_running_process_is_divided_from_the_attach_on() {
    let service = Running::service("spin 200", "spin 50 sleep 50");

    let options = format!("--format jsonl -M Waits -p {}", service.id());
    let finished = watch(&options, &mut [service]);

    let on_cpu = sum(&finished, "on_cpu_time") / MILLISECOND;
    assert!((45.0..150.0).contains(&on_cpu), "{finished:?}");
    assert!(
        sum(&finished, "asleep_time") >= 45.0 * MILLISECOND,
        "{finished:?}"
    );
}

#[test]
fn an_ordinary_user_gets_waits_and_memory() {
    needs!(root);
    let evstat = Confined::new();

    let options = "--format jsonl -M Waits -e peak_memory sleep 0.05";
    let finished = evstat.as_user(options).succeeds();

    assert!(
        sum(&finished, "asleep_time") >= 45.0 * MILLISECOND,
        "{finished:?}"
    );
    assert!(sum(&finished, "peak_memory") > 0.0, "{finished:?}");
}

#[test]
fn cpus_have_no_waits_and_no_peak() {
    needs!(root);

    let finished = count("-a -x, -e peak_memory,runnable_time --log-fd 1", "").succeeds();

    assert_eq!(finished.stdout.matches("<not supported>").count(), 2);
}

#[test]
fn the_peak_is_of_what_was_resident_at_one_time() {
    let work = format!("{} {}", *WORK, touch(20));
    let peaks = |options: &str, script: &str| {
        let line = format!("evstat --format jsonl -e peak_memory {options} sh -c '{script}'");
        let peaks = values(&Shell::new().succeeds(&line), "peak_memory");
        Vec::from_iter(peaks.iter().map(|bytes| (bytes / MEBIBYTE / 20.0).round()))
    };
    let in_turn = format!("{work}; {work}; true");
    // Each ends only once the last has its memory, and that one has heard from the others.
    let at_once =
        format!("mkfifo f; {work} say a wait <f | {work} wait wait say b wait | {work} wait 3>f");

    assert_eq!(peaks("", &in_turn), [1.0]);
    assert_eq!(peaks("--per-process", &in_turn), [0.0, 1.0, 1.0]);
    assert_eq!(peaks("--per-comm", &in_turn), [0.0, 1.0]);
    assert_eq!(peaks("", &at_once), [3.0]);
}

#[test]
fn pages_that_children_share_count_once_and_an_exec_hides_no_peak() {
    for steps in ["forks 8 0", "exec-in-thread 0"] {
        let steps = format!("{} {steps}", touch(40));
        let finished = count("--format jsonl -e peak_memory", &steps).succeeds();

        let peak = sum(&finished, "peak_memory") / MEBIBYTE;
        assert!((40.0..46.0).contains(&peak), "{finished:?}");
    }
}

#[test]
fn waits_for_a_disk_are_counted_or_the_setting_is_named() {
    let finished = count("--format jsonl --log-fd 1 -M Waits", "").succeeds();

    let is_counted = finished.stdout.contains(r#""name":"time_on_disk""#);
    let is_explained = finished.stderr.contains("kernel.task_delayacct");
    assert!(is_counted != is_explained, "{finished:?}");
}
