//! The command gets each signal once, and is never ended unless the user asks for that.

use super::*;
use crate::needs;
use crate::support::{CALL_A, Run, count};

/// A command that names each SIGINT and SIGTERM that it gets, and ends at SIGQUIT.
const NAMES_SIGNALS: &str = "trap 'echo INT' INT; trap 'echo TERM' TERM; trap exit QUIT
    echo ready; while :; do sleep 0.01; done";

fn naming_signals() -> Running {
    let mut command = evstat(["-e", "faults", "sh", "-c", NAMES_SIGNALS]);
    let mut live = Running::start(command.process_group(0));
    live.says("ready");
    live
}

#[test]
fn a_signal_to_the_process_group_reaches_the_command_once() {
    needs!(counting, interrupts);

    for (signal, name) in [(Signal::INT, "INT"), (Signal::TERM, "TERM")] {
        let mut live = naming_signals();
        let group = Pid::from_raw(live.id() as i32).unwrap();

        // evstat acts only after the command has, so that two signals cannot merge into one.
        pause(&live);
        rustix::process::kill_process_group(group, signal).unwrap();
        live.says(name);
        send(live.id(), Signal::CONT);
        wait_until(|| state(live.id()) == Some('S'));

        assert_eq!(end_by(live, Signal::QUIT).stdout, "", "{name}");
    }
}

#[test]
fn a_signal_to_evstat_alone_is_passed_on_every_time() {
    needs!(counting, interrupts);
    let mut live = naming_signals();

    for _ in 0..2 {
        send(live.id(), Signal::INT);
        live.says("INT");
    }

    assert_eq!(end_by(live, Signal::QUIT).stdout, "");
}

#[test]
fn a_command_may_take_its_time_after_sigterm() {
    needs!(counting);
    let script =
        "trap 'sleep 3.5; echo saved; exit' TERM; echo ready; while :; do sleep 0.01; done";
    let mut live = Running::start(&mut evstat(["-e", "faults", "sh", "-c", script]));
    live.says("ready");

    assert_eq!(end_by(live, Signal::TERM).stdout, "saved\n");
}

#[test]
fn a_failed_write_lets_the_command_finish() {
    needs!(counting);

    for options in ["-I 1", "-I 1 --regions"] {
        let marks = if options.contains("regions") {
            "begin a end a"
        } else {
            ""
        };
        let steps = format!("sleep 100 {marks} say saved");
        let finished = count(&format!("-j {options} -o /dev/full"), &steps).finished();

        assert_eq!((finished.status, &*finished.stdout), (1, "saved\n"));
        assert!(finished.stderr.contains("No space left"), "{finished:?}");
    }
}

#[test]
fn sigint_stops_a_background_run_whose_command_ignores_it() {
    needs!(counting, interrupts);
    let target = work("pause");
    let script = format!(
        "trap '' INT; exec $E -x, -e faults -I 20 -p {} $W pause",
        target.id()
    );
    let mut live = Running::start(&mut shell(&script));
    live.hear("faults");

    assert_eq!(end_by(live, Signal::INT).status, 130);
}

#[test]
fn a_timeout_is_announced_and_gives_the_commands_status() {
    needs!(counting);

    let killed = count("-e faults --timeout 50", "pause").finished();
    assert_eq!(killed.status, 143);
    assert!(killed.stderr.contains("--timeout ended the command"));

    let script = "trap 'exit 7' TERM; while :; do sleep 0.01; done";
    let handled = evstat(["-efaults", "--timeout=500", "sh", "-c", script]).finished();
    assert_eq!(handled.status, 7);

    let repeated = count("-e faults --timeout 300 -r 2", "say run pause").finished();
    assert_eq!((repeated.status, &*repeated.stdout), (143, "run\nrun\n"));
}

#[test]
fn a_window_that_passes_while_evstat_is_stopped_is_marked() {
    needs!(tracepoints);
    let options = format!("--format jsonl -e {CALL_A} -D 1000-1100");
    let mut live = Running::start(&mut count(&options, "say on wait sleep 1300 say past wait"));
    live.says("on");

    pause(&live);
    live.proceed();
    live.says("past");
    send(live.id(), Signal::CONT);
    let finished = live.finish();

    let status = &finished.objects()[0]["status"];
    assert!(
        status == "not counted" || status == "partial",
        "{finished:?}"
    );
    assert!(finished.stderr.contains("when -D was due"), "{finished:?}");
}
