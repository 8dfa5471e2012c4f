//! A program that is followed with ptrace(2) behaves as it does alone, or evstat says why not.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::needs;
use crate::support::running::watch;
use crate::support::{CALL_A, Run, count};

const FOLLOWING: &str = "--format jsonl -e faults --per-process";

/// evstat in a process group of its own, and the id of its command, which waits for a line.
fn following(steps: &str) -> (Running, u32) {
    let mut command = count(FOLLOWING, &format!("pid wait {steps}"));
    let mut live = Running::start(command.process_group(0));
    let pid = live.said().parse().unwrap();
    (live, pid)
}

fn is_stopped(process: u32) -> bool {
    matches!(state(process), Some('t' | 'T'))
}

fn is_traced(process: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    !status.contains("TracerPid:\t0\n")
}

#[test]
fn the_exit_status_and_signals_are_the_commands_own() {
    needs!(counting);

    for (script, status) in [
        ("exit 7", 7),
        ("kill -USR1 $$", 128 + 10),
        ("kill -KILL $$", 128 + 9),
        ("trap \"exit 5\" TRAP; kill -TRAP $$", 5),
        ("sh -c \"exit 3\" & wait $!", 3),
    ] {
        let finished = shell(&format!("$E {FOLLOWING} sh -c '{script}'; exit $?")).finished();
        assert_eq!(finished.status, status, "{script}: {finished:?}");
    }
    shell(&format!("$E {FOLLOWING} ./missing")).is_refused("cannot run");
}

#[test]
fn a_stopped_command_stays_stopped_until_it_is_continued() {
    needs!(counting);
    let (mut live, command) = following("say continued");

    send(command, Signal::STOP);
    wait_until(|| is_stopped(command));
    live.proceed();
    std::thread::sleep(std::time::Duration::from_millis(50));
    assert!(is_stopped(command));

    send(command, Signal::CONT);
    live.says("continued");
    assert_eq!(live.finish().status, 0);
}

#[test]
fn ctrl_z_stops_the_whole_job_and_fg_continues_it() {
    needs!(counting);
    let (mut live, command) = following("forks 1 0 say continued");
    let group = Pid::from_raw(live.id() as i32).unwrap();

    rustix::process::kill_process_group(group, Signal::TSTP).unwrap();
    wait_until(|| is_stopped(command) && is_stopped(live.id()));
    rustix::process::kill_process_group(group, Signal::CONT).unwrap();
    live.proceed();

    live.says("continued");
    assert_eq!(live.finish().objects().len(), 2);
}

#[test]
fn a_service_runs_on_when_evstat_is_stopped_killed_or_done() {
    needs!(root, interrupts);

    for signal in [Signal::TSTP, Signal::KILL, Signal::INT] {
        let mut service = Running::service("", "forks 3 1");
        let options = format!("{FOLLOWING} -p {}", service.id());
        let mut command = count(&options, "say on wait");
        let mut live = Running::start(command.process_group(0));
        live.says("on");
        assert!(is_traced(service.id()));

        send(live.id(), signal);
        wait_until(|| !is_traced(service.id()));
        service.release();
    }
}

#[test]
fn a_child_that_outlives_the_command_is_marked_and_let_go() {
    needs!(counting);
    let steps = "exec 3<&0; $W wait say late <&3 2>&1 &";

    let mut live = Running::start(&mut shell(&format!("exec $E {FOLLOWING} sh -c '{steps}'")));
    live.hear("still running when it ended");
    let finished = live.finish();

    assert_eq!(finished.stdout, "late\n");
    assert!(
        finished
            .objects()
            .iter()
            .any(|row| row["status"] == "partial")
    );
}

#[test]
fn a_set_uid_program_is_counted_for_root_and_named_for_a_user() {
    needs!(tracepoints, set_uid, user_mode_only_for_users);
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("other");
    install(&WORK, &program, "755");
    std::os::unix::fs::chown(&program, Some(65533), None).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o4755)).unwrap();

    let script = format!("$E --format jsonl --per-comm -e {CALL_A} ./other a 12");
    let as_root = shell(&script).current_dir(&directory).succeeds();
    let row = &as_root.objects()[0];
    assert!(
        row["value"] == 12 && row["status"] == "counted",
        "{as_root:?}"
    );

    let as_user = as_nobody(directory.path(), &format!("{FOLLOWING} ./other")).succeeds();
    assert!(as_user.stderr.contains("other is set-uid"), "{as_user:?}");
}

#[test]
fn a_debugger_in_the_command_works_and_one_around_it_is_named() {
    needs!(counting, strace);

    let inside = shell(&format!("$E {FOLLOWING} strace -f -o /dev/null $W say ran")).succeeds();
    assert!(inside.stdout == "ran\n" && inside.stderr.contains("strace is a debugger"));

    shell(&format!("strace -f -o /dev/null $E {FOLLOWING} $W say ran")).is_refused("strace (");
}

#[test]
fn a_process_that_has_a_tracer_is_polled() {
    needs!(tracepoints);
    let service = Running::service("", "a 3 parked 1");
    let options = format!(
        "--format jsonl -e {CALL_A} --per-thread -p {}",
        service.id()
    );
    let _first = counting(options.split(' '));

    let finished = watch(&options, &mut [service]);

    let rows = finished.objects();
    assert!(
        rows[0]["value"] == 3 && rows[0]["status"] == "counted",
        "{finished:?}"
    );
    assert!(rows[1]["status"] != "counted" && finished.stderr.contains("polled instead"));
}
