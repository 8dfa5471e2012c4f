//! However a run ends, the report and the status arrive, and the workload does not stay behind.

use std::fs::File;

use super::*;
use crate::needs;
use crate::support::{CALL_A, Run, count};

/// evstat counting a workload that has taken its first `steps`, and that workload's id.
fn running(options: &str, steps: &str, later: &str) -> (Running, u32) {
    let mut live = Running::start(&mut count(options, &format!("{steps} pid {later}")));
    let workload = live.said().parse().unwrap();
    (live, workload)
}

/// It may wait for ever to be reaped, in a container without an init.
fn wait_for_end(process: u32) {
    wait_until(|| state(process).is_none_or(|state| state == 'Z'));
}

fn wait_for_blocked_write(live: &Running) {
    let call = || std::fs::read_to_string(format!("/proc/{}/syscall", live.id())).unwrap();
    // A write to descriptor 2, with the pipe full.
    wait_until(|| {
        call().starts_with(&format!("{} 0x2 ", libc::SYS_write)) && state(live.id()) == Some('S')
    });
}

#[test]
fn the_workloads_status_survives_every_mode() {
    needs!(counting);

    for mode in [
        "",
        "-I 100",
        "--timeout 4000000",
        "-I 1 --interval-count 1",
        "-D 1",
        "-r 2",
        "-n",
    ] {
        assert_eq!(count(mode, "exit 3").finished().status, 3, "{mode}");
        assert_eq!(count(mode, "raise 9").finished().status, 137, "{mode}");
    }
}

#[test]
fn a_failed_run_among_several_is_named() {
    needs!(counting);
    let directory = tempfile::tempdir().unwrap();
    let script = "[ -e ran ] || { : > ran; exit 3; }";
    let finished = evstat(["-r3", "-efaults", "sh", "-c", script])
        .current_dir(&directory)
        .finished();

    assert!(
        finished.status == 3 && finished.stderr.contains("run 1 failed with status 3"),
        "{finished:?}"
    );
}

#[test]
fn a_command_that_cannot_start_has_the_shells_status() {
    needs!(counting);
    assert_eq!(
        evstat(["/no/such"])
            .is_refused("cannot run `/no/such`")
            .status,
        127
    );
    assert_eq!(
        evstat(["/etc/passwd"])
            .is_refused("Permission denied")
            .status,
        126
    );
}

#[test]
fn a_failed_write_is_an_error() {
    needs!(counting);
    count("-o /dev/full", "").is_refused("cannot write to /dev/full");
    count("-j -I 1 -o /dev/full", "sleep 50").is_refused("No space left");
    count("record -I 1 -o /dev/full", "sleep 50").is_refused("No space left");
    let full = || File::options().write(true).open("/dev/full").unwrap();

    assert_eq!(count("", "").stderr(full()).finished().status, 1);
    assert_eq!(
        count("-I 1", "sleep 50").stderr(full()).finished().status,
        1
    );

    evstat(["list", "sw"])
        .stdout(full())
        .is_refused("No space left");
    shell("cd $F; ulimit -f 1; $E -I 1 -o out $W sleep 200")
        .env("F", tempfile::tempdir().unwrap().path())
        .is_refused("too large");
}

#[test]
fn a_closed_pipe_ends_evstat_once_the_workload_has_finished() {
    needs!(counting);

    for setup in ["", "trap '' PIPE;"] {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = shell(&format!("{setup} exec $E -I 10 $W pid sleep 200"));
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(writer)
            .spawn()
            .unwrap();
        let workload = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        drop(reader);
        let status = Finished::from(child.wait_with_output().unwrap()).status;

        assert_eq!((status, state(workload.parse().unwrap())), (141, None));
    }
}

#[test]
fn a_signal_reaches_the_workload_and_the_report_follows() {
    needs!(tracepoints, interrupts);

    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let (live, workload) = running(&format!("-x, -e {CALL_A}"), "a 7", "pause");
        let finished = end_by(live, signal);

        assert_eq!(
            (finished.status, finished.column(0)),
            (128 + signal.as_raw(), vec!["7"])
        );
        assert_eq!(state(workload), None);
    }
}

#[test]
fn an_interrupt_without_a_command_prints_the_report() {
    needs!(root, interrupts);
    let mut live = Running::start(&mut evstat("-a -x, -e cs -I 10 --summary".split(' ')));
    live.hear("cs");
    let finished = end_by(live, Signal::INT);

    assert!(
        finished.status == 130 && finished.stderr.contains("summary,"),
        "{finished:?}"
    );
}

#[test]
fn a_workload_that_ignores_a_timeout_is_killed() {
    needs!(counting);
    let finished = shell("trap '' TERM; $E --timeout 10 -e faults $W pause").finished();

    assert_eq!(finished.status, 137);
    assert!(
        finished.stderr.contains("was killed") && finished.stderr.contains("faults"),
        "{finished:?}"
    );
}

#[test]
fn a_signal_during_a_hook_ends_the_hook_and_keeps_the_runs() {
    needs!(counting);

    for (hook, rows) in [("--pre", 0), ("--post", 1)] {
        let mut live = Running::start(&mut evstat([
            "-x,",
            "-r9",
            "-efaults",
            hook,
            &format!("exec {} pid pause", *WORK),
            "true",
        ]));
        let process = live.said().parse().unwrap();
        let finished = end_by(live, Signal::TERM);

        assert_eq!(
            (finished.status, finished.rows().len(), state(process)),
            (143, rows, None),
            "{hook}"
        );
    }
}

#[test]
fn a_signal_ends_evstat_while_its_reader_is_stuck() {
    needs!(root);
    let (live, workload) = running("-I 1", "", "pause");
    wait_for_blocked_write(&live);
    send(live.id(), Signal::TERM);
    wait_for_end(workload);

    assert_eq!(live.finish().status, 143);
}

#[test]
fn even_a_killed_evstat_leaves_no_workload() {
    needs!(counting);

    for signal in [Signal::KILL, Signal::USR1] {
        let (live, workload) = running("-e faults", "", "pause");
        send(live.id(), signal);
        wait_for_end(workload);
    }
}

#[test]
fn a_slow_reader_loses_no_count() {
    needs!(tracepoints);
    let (mut live, workload) = running(&format!("-x, -I 1 -e {CALL_A}"), "a 100", "wait a 900");
    wait_for_blocked_write(&live);
    live.proceed();
    wait_for_end(workload);

    assert_eq!(total(&live.finish(), 1), 1000);
}

#[test]
fn the_last_interval_leaves_the_workload_to_finish() {
    needs!(counting);
    let (mut live, _) = running("-x, -e faults -I 1 --interval-count 2", "", "wait exit 4");

    for _ in 0..2 {
        live.hear("faults");
    }
    let finished = live.finish();

    assert_eq!((finished.status, finished.rows().len()), (4, 2));
}

#[test]
fn a_stopped_workload_is_still_counted() {
    needs!(tracepoints);
    let (mut live, workload) = running(
        &format!("-x, -I 10 -e {CALL_A}"),
        "a 1",
        &format!("raise {} a 2 exit 5", libc::SIGSTOP),
    );
    wait_until(|| state(workload) == Some('T'));
    live.hear("<not counted>");
    send(workload, Signal::CONT);
    let finished = live.finish();

    assert_eq!((finished.status, total(&finished, 1)), (5, 3));
}

#[test]
fn stopping_evstat_itself_loses_no_count() {
    needs!(tracepoints);
    let (mut live, workload) = running(&format!("-x, -I 10 -e {CALL_A}"), "a 1", "wait a 20");
    pause(&live);
    live.proceed();
    wait_for_end(workload);

    assert_eq!(total(&end_by(live, Signal::CONT), 1), 21);
}

#[test]
fn many_tracepoints_leave_no_process_behind() {
    needs!(tracepoints);
    let live = Running::start(count("-x, -e sched:*,signal:*,timer:*", "").process_group(0));
    let group = Pid::from_raw(live.id() as i32).unwrap();

    assert!(live.finish().rows().len() > 30);
    assert_eq!(
        rustix::process::test_kill_process_group(group),
        Err(rustix::io::Errno::SRCH)
    );
}
