//! The main jobs with every system call that came after Linux 3.14 taken away.

use crate::needs;
use crate::support::confined::Confined;
use crate::support::running::Running;
use crate::support::{CALL_A, Run, WORK};

#[test]
fn a_command_is_counted_exactly() {
    needs!(tracepoints, mounted_tracefs);
    let options = format!("-x, -e {CALL_A} -- {} a 7 threads 2 100", *WORK);
    assert_eq!(
        Confined::new()
            .on_the_oldest_kernel(&options)
            .succeeds()
            .column(0),
        ["207"]
    );
}

#[test]
fn counting_ends_with_the_watched_process() {
    needs!(counting);
    let (confined, service) = (Confined::new(), Running::service("", ""));
    let options = format!("-x, -e task-clock -I 10 -p {}", service.id());
    let mut counting = Running::start(&mut confined.on_the_oldest_kernel(&options));
    counting.hear("task-clock");
    service.finish();
    assert_eq!(counting.finish().status, 0);
}

#[test]
fn whole_cpus_are_counted_in_intervals() {
    needs!(root);
    let options = "-x, -a -e cpu-clock -I 10 --interval-count 3";
    let finished = Confined::new().on_the_oldest_kernel(options).succeeds();
    assert_eq!(finished.column(3), ["cpu-clock"; 3]);
    assert!(
        finished
            .column(1)
            .iter()
            .all(|time| time.parse::<f64>().unwrap() > 0.0),
        "{finished:?}"
    );
}

#[test]
fn the_events_are_listed() {
    needs!(counting);
    assert!(
        Confined::new()
            .on_the_oldest_kernel("list")
            .succeeds()
            .stdout
            .contains("task-clock")
    );
}
