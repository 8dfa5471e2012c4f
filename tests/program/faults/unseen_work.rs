//! Work that the counters do not see: set-uid and 32-bit programs, and tasks that outlive the command.

use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::*;
use crate::needs;
use crate::support::running::watch;
use crate::support::{CALL_A, Run, count};

/// A directory with `other`, a copy of the workload that is set-uid to a user who owns nothing.
fn with_set_uid_program() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("other");
    install(&WORK, &program, "755");
    std::os::unix::fs::chown(&program, Some(65533), None).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o4755)).unwrap();
    directory
}

/// Whether each row of `--format jsonl` claims to be whole.
fn whole_rows(finished: &Finished) -> Vec<bool> {
    let rows = finished.objects();
    rows.iter()
        .filter(|row| row["kind"] != "metric")
        .map(|row| row["status"] == "counted" || row["status"] == "idle")
        .collect()
}

#[test]
fn a_set_uid_program_marks_the_total_however_little_it_does() {
    needs!(tracepoints, set_uid);
    let directory = with_set_uid_program();

    for command in [
        "./other a 1",
        "sh -c \"$W a 300000; ./other a 1; true\"",
        "-D 10 sh -c 'sleep 0.1; ./other a 1; true'",
        "-D 10 ./other sleep 300 a 1",
        "-r 3 sh -c './other a 1; true'",
    ] {
        let script = format!("$E --format jsonl -e {CALL_A} {command}");
        let finished = shell(&script).current_dir(&directory).succeeds();

        assert_eq!(whole_rows(&finished), [false], "{command}: {finished:?}");
        assert_eq!(finished.stderr.matches("is set-uid").count(), 1);
    }
}

#[test]
fn a_set_uid_program_marks_an_ordinary_users_total() {
    needs!(root, user_mode_only_for_users, set_uid);
    let directory = with_set_uid_program();

    let options = "--format jsonl -e faults ./other spin 50";
    let finished = as_nobody(directory.path(), options).succeeds();

    assert_eq!(whole_rows(&finished), [false], "{finished:?}");
}

#[test]
fn a_set_uid_program_marks_only_the_region_that_holds_it() {
    needs!(tracepoints, set_uid);
    let directory = with_set_uid_program();
    let steps = "$W begin a a 1 end a begin b; ./other a 1; $W end b begin c a 1 end c";

    let script = format!("$E --format jsonl --regions -e {CALL_A} sh -c '{steps}'");
    let finished = shell(&script).current_dir(&directory).succeeds();

    assert_eq!(whole_rows(&finished), [false, true, false, true]);
}

#[test]
fn a_set_uid_program_marks_every_interval_of_its_life() {
    needs!(tracepoints, set_uid);
    let directory = with_set_uid_program();

    let options = format!("--format jsonl -e {CALL_A} -I 20 --interval-count 2 --summary");
    let mut command = evstat(options.split(' ').chain(["./other", "wait"]));
    let mut live = Running::start(command.current_dir(&directory));
    live.hear(CALL_A);
    live.hear(CALL_A);

    // The first interval may end before the exec has got that far.
    assert_eq!(whole_rows(&live.finish())[1..], [false, false]);
}

#[test]
fn an_attached_process_that_becomes_set_uid_marks_the_total() {
    needs!(tracepoints, set_uid);
    let directory = with_set_uid_program();
    let script = "echo ready; read -r; exec ./other a 9 say done wait";
    let mut service = Running::start(shell(script).current_dir(&directory));
    service.says("ready");

    let options = format!("--format jsonl -e {CALL_A} -p {}", service.id());
    let finished = watch(&options, &mut [service]);

    assert_eq!(whole_rows(&finished), [false], "{finished:?}");
}

#[test]
fn many_ordinary_programs_leave_the_total_whole() {
    needs!(tracepoints);
    let steps = "for i in $(seq 300); do $W a 1 & $W a 1; wait; done";

    let finished = shell(&format!("$E --format jsonl -e {CALL_A} bash -c '{steps}'")).succeeds();

    assert_eq!(finished.objects()[0]["value"], 600);
    assert_eq!(whole_rows(&finished), [true], "{finished:?}");
}

#[test]
fn work_that_outlives_the_command_marks_the_total() {
    needs!(tracepoints);
    // The child waits for the end of our input, which comes after the report.
    let steps = "$W a 5; exec 3<&0; $W wait a 1000 <&3 >/dev/null 2>&1 &";
    let events = format!("{CALL_A},user_time,duration_time");

    let script = format!("exec $E --format jsonl -e {events} sh -c '{steps}'");
    let mut live = Running::start(&mut shell(&script));
    live.hear("duration_time");
    let finished = live.finish();

    assert_eq!(finished.objects()[0]["value"], 5);
    assert_eq!(whole_rows(&finished), [false, false, true], "{finished:?}");
    assert!(finished.stderr.contains("still running when it ended"));
}

#[test]
fn without_inheritance_later_tasks_have_no_row_and_are_named() {
    needs!(tracepoints);
    let service = Running::service("", "a 3 forks 2 100 threads 1 50");

    let options = format!(
        "--format jsonl --per-thread --no-inherit -e {CALL_A} -p {}",
        service.id()
    );
    let finished = watch(&options, &mut [service]);

    assert_eq!(finished.objects()[0]["value"], 3, "{finished:?}");
    assert!(finished.stderr.contains("the 3 threads and children"));
}

#[test]
fn children_that_already_run_are_named() {
    needs!(counting);
    let mut parent = Running::start(&mut shell("$W pid wait; true"));
    let child = parent.said();
    let note = format!("already running are not counted: {child}");
    let stderr = |ids: String| count(&format!("-e faults -p {ids}"), "").succeeds().stderr;

    assert!(stderr(parent.id().to_string()).contains(&note));
    assert!(!stderr(format!("{},{child}", parent.id())).contains("already running"));
}

#[test]
fn a_32_bit_program_marks_the_counts_of_system_calls_and_no_others() {
    needs!(tracepoints, x86_32_bit_programs);
    let directory = tempfile::tempdir().unwrap();
    // It calls getppid and exit.
    let build = r"echo '.globl _start; _start: mov $64,%eax; int $0x80; mov $1,%eax; xor %ebx,%ebx; int $0x80' |
        cc -m32 -nostdlib -static -x assembler - -o old";
    shell(build).current_dir(&directory).succeeds();

    let script = "$E --format jsonl -e syscalls:sys_enter_getppid,faults sh -c './old; true'";
    let finished = shell(script).current_dir(&directory).succeeds();

    assert_eq!(whole_rows(&finished), [false, true], "{finished:?}");
}

#[test]
fn an_ordinary_user_gets_the_context_switches_of_a_command() {
    needs!(root, user_mode_only_for_users);
    let directory = tempfile::tempdir().unwrap();
    install(&WORK, &directory.path().join("work"), "755");

    let options = format!("-x, -e cs ./work{}", " sleep 1".repeat(25));
    let finished = as_nobody(directory.path(), &options).succeeds();

    assert_eq!(finished.column(2), ["cs"]);
    assert!((25..200).contains(&total(&finished, 0)), "{finished:?}");
}

#[test]
fn a_machine_with_too_many_cpus_to_follow_descendants_on_still_marks_what_it_can() {
    needs!(root, set_uid);
    let directory = with_set_uid_program();
    let cpus = directory.path().join("devices/system/cpu");
    std::fs::create_dir_all(&cpus).unwrap();
    std::fs::write(cpus.join("online"), "0-255").unwrap();

    for (command, is_whole) in [
        ("sh -c '$W a 1; true'", true),
        ("./other a 1", false),
        ("sh -c './other spin 100; true'", false),
        ("sh -c '$W sleep 1000 >&- 2>&- &'", false),
    ] {
        let script = format!("SYSFS_PATH=$PWD $E --format jsonl -e faults {command}");
        let finished = shell(&script).current_dir(&directory).succeeds();

        assert_eq!(whole_rows(&finished), [is_whole], "{command}: {finished:?}");
    }
}

#[test]
fn context_switches_in_user_mode_are_no_count_however_they_are_spelled() {
    needs!(counting);
    let options = "--format jsonl -e cs:u,software/config=3/u,software/config=2/u";
    let finished = count(options, "sleep 1").succeeds();

    assert_eq!(whole_rows(&finished), [false, false, true], "{finished:?}");
}

#[test]
fn work_that_outlives_an_attached_process_is_marked() {
    needs!(counting);

    for (level, ending, is_whole) in [
        ("", "wait", true),
        ("", "exit", false),
        ("--per-process", "wait", true),
        ("--per-process", "exit", false),
    ] {
        // The target goes on once evstat has printed an interval.
        let length = if is_whole { 0 } else { 60_000 };
        let directory = tempfile::tempdir().unwrap();
        let script = format!(
            "mkfifo go; sh -c 'read x < go; $W sleep {length} >&- 2>&- & echo $! > child; {ending}' &
             $E --format jsonl -e faults -I 50 --summary {level} -o out -p $! &
             until test -s out; do sleep 0.05; done; echo > go; wait
             kill $(cat child) 2>&-; grep -v '\"interval\"' out >&2"
        );
        let finished = shell(&script).current_dir(&directory).succeeds();

        let are_all_whole = !whole_rows(&finished).contains(&false);
        assert_eq!(are_all_whole, is_whole, "{level} {ending}: {finished:?}");
    }
}
