//! Every run of a repeat is the same job, and only runs that ended alike share a mean.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::needs;
use crate::support::running::Running;
use crate::support::shell::Shell;
use crate::support::{CALL_A, FakeMachine, Run, WORK, count, evstat};

#[test]
fn every_run_reads_the_whole_input() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("seq 100000 > input");
    let checksum = shell.succeeds("cksum < input").stdout;

    for (command, runs) in [
        ("evstat -e faults -r 4 cksum", 4),
        ("evstat -e faults --warmup 1 cksum", 2),
        (
            "evstat compare -e faults -r 2 --show-output -o result cksum cksum",
            6,
        ),
    ] {
        for script in [
            format!("{command} < input"),
            format!("cat input | {command}"),
            format!("{{ sleep 0.1; head -n 5 input; sleep 0.1; tail -n +6 input; }} | {command}"),
        ] {
            assert_eq!(
                shell.succeeds(&script).stdout,
                checksum.repeat(runs),
                "{script}"
            );
        }
    }
}

#[test]
fn every_pass_reads_the_whole_input_even_from_a_socket() {
    needs!(counting);
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(b"x").unwrap();
    drop(ours);

    let options = "-v --no-multiplex -e r11,r12,r13,r14,r15,r16,r17,r18,r19 cat";
    let machine = FakeMachine::named("skx");
    let finished = machine
        .evstat(options.split(' '))
        .stdin(OwnedFd::from(theirs))
        .succeeds();

    let passes = finished.stderr.matches("Pass ").count();
    assert!(passes > 1, "{finished:?}");
    assert_eq!(finished.stdout, "x".repeat(passes));
}

#[test]
fn a_file_is_read_from_where_it_stood_and_an_endless_pipe_from_its_start() {
    needs!(counting);
    let shell = Shell::new();

    let rest = shell.succeeds("seq 2 > input; { read first; evstat -n -r 2 cat; } < input");
    assert_eq!(rest.stdout, "2\n2\n");

    let endless = shell.succeeds("seq 1000000000 | evstat -n -r 3 head -n 1");
    assert_eq!(endless.stdout, "1\n1\n1\n");
}

#[test]
fn an_input_that_cannot_be_kept_is_whole_for_one_run_and_ends_the_repeat() {
    needs!(counting);
    let script = "seq 100000 | TMPDIR=/nonexistent evstat -n -r 2 wc -l";
    let finished = Shell::new().run(script);

    assert_eq!((finished.status, &*finished.stdout), (1, "100000\n"));
    assert!(
        finished
            .stderr
            .contains("no copy can be kept in /nonexistent"),
        "{finished:?}"
    );
}

#[test]
fn a_pipe_that_the_command_does_not_read_is_left_alone() {
    needs!(counting);
    let in_a_loop = "seq 3 | while read line; do evstat -n -r 2 true; echo $line; done";
    assert_eq!(Shell::new().succeeds(in_a_loop).stdout, "1\n2\n3\n");

    // This pipe stays open and empty.
    let mut running = Running::start(&mut count("-n -r 2", ""));
    running.hear("seconds time elapsed");
}

#[test]
fn a_failed_or_killed_run_is_not_in_the_mean_of_good_ones() {
    needs!(tracepoints);

    for (bad_run, ending, status, good_runs) in [
        (1, "exit 3", 3, 2),
        (2, "exit 3", 3, 2),
        (3, "kill -9 $$", 137, 2),
    ] {
        let job = format!(
            "echo >> runs; [ $(wc -l < runs) = {bad_run} ] && {ending}; exec {} a 1000",
            *WORK
        );
        let finished = Shell::new().run(&format!(
            "evstat --format jsonl -r 3 -e {CALL_A} sh -c '{job}'"
        ));

        let record = &finished.objects()[0];
        assert_eq!(finished.status, status);
        assert_eq!(record["value"].as_f64(), Some(1000.0), "{finished:?}");
        assert_eq!(record["runs"], good_runs);
        assert!(record["notes"].to_string().contains("run-left-out"));
    }
}

#[test]
fn runs_that_all_fail_alike_have_a_mean_and_one_note() {
    needs!(tracepoints);
    let job = format!("{} a 10; exit 1", *WORK);
    let finished = evstat(["-x,", "-r", "4", "-e", CALL_A, "sh", "-c", &job]).finished();

    assert_eq!((finished.status, finished.column(0)), (1, vec!["10"]));
    let notes: Vec<_> = finished
        .stderr
        .lines()
        .filter(|line| line.starts_with('#'))
        .collect();
    assert_eq!(notes, ["# run 1 failed with status 1, and so did 3 more"]);
}

#[test]
fn a_run_whose_later_pass_fails_or_is_interrupted_is_not_in_the_mean() {
    needs!(counting, interrupts);
    let machine = FakeMachine::named("skx");
    let options = "--no-multiplex --format jsonl -r 2 -e task-clock,r11,r12,r13,r14,r15";

    for ending in ["exit 3", "kill -INT $PPID && exec sleep 10"] {
        let shell = Shell::new();
        let job = format!("echo >> runs; [ $(wc -l < runs) = 4 ] && {ending}; true");
        let mut command = machine.evstat(options.split(' ').chain(["sh", "-c", &job]));
        let finished = command.current_dir(shell.path("")).finished();

        assert_eq!(shell.read("runs").len(), 4, "{finished:?}");
        assert_eq!(finished.objects()[0]["runs"], 1, "{finished:?}");
    }
}

#[test]
fn a_hook_takes_nothing_of_the_input() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("echo text > input");

    for runs in [1, 2] {
        let command = format!("evstat -e faults -r {runs} --pre 'cat > /dev/null' cat");
        for script in [
            format!("{command} < input"),
            format!("cat input | {command}"),
        ] {
            let output = shell.succeeds(&script).stdout;
            assert_eq!(output, "text\n".repeat(runs), "{script}");
        }
    }
}
