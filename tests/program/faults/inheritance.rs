//! The workload starts as it would have without evstat.

use super::*;
use crate::needs;
use crate::support::Run;

/// `probe` prints the same in each of two runs under evstat as it does alone.
#[track_caller]
fn is_unchanged(setup: &str, options: &str, probe: &str) {
    let directory = tempfile::tempdir().unwrap();
    let output = |prefix: &str| {
        shell(&format!("{setup}; exec {prefix} {probe}"))
            .current_dir(&directory)
            .succeeds()
            .stdout
    };

    assert_eq!(
        output(&format!("$E {options} -r 2 --")),
        output("").repeat(2)
    );
}

#[test]
fn no_descriptor_of_ours_reaches_the_workload() {
    needs!(tracepoints);
    let options = "-o out -e cs,sched:sched_switch --control fifo:ctl,ack";

    for verb in ["", "record", "-a"] {
        is_unchanged(
            "rm -f ctl ack; mkfifo ctl ack",
            &format!("{verb} {options}"),
            "ls /proc/self/fd",
        );
    }
}

#[test]
fn the_workload_has_the_callers_signal_state() {
    needs!(counting);

    for setup in [":", "trap '' INT HUP QUIT TERM CHLD"] {
        is_unchanged(
            setup,
            "",
            "grep -E '^Sig(Blk|Ign|Pnd)|^ShdPnd' /proc/self/status",
        );
    }
}

#[test]
fn an_ignored_sigchld_does_not_lose_the_status() {
    needs!(counting);
    assert_eq!(
        shell("trap '' CHLD; exec $E $W exit 7").finished().status,
        7
    );
}

#[test]
fn the_descriptor_limit_is_raised_for_evstat_alone() {
    needs!(counting);
    is_unchanged(
        "ulimit -Sn 16",
        &format!("-e {}", "faults,".repeat(40)),
        "grep files /proc/self/limits",
    );
}

#[test]
fn moving_between_cpus_does_not_pin_the_workload() {
    needs!(root);
    is_unchanged(
        ":",
        &format!("-a -I 1 -e {}", "faults:D,".repeat(30)),
        "grep Cpus_allowed /proc/self/status",
    );
}
