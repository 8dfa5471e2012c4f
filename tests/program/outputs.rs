//! No output costs the user a file, and none is lost without an error.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::needs;
use crate::support::running::Running;
use crate::support::shell::Shell;
use crate::support::{Run, count};

const CSV_HEADER: &str = "time,elapsed,";

#[test]
fn a_run_that_never_starts_leaves_every_file_as_it_was() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("for n in 1 2; do evstat stat record -o r -e faults -- true; done");
    shell.succeeds("echo kept > f; printf '#!/no/such/shell\\n' > broken; chmod +x broken");
    let before = shell.files();

    for output in [
        "-o f",
        "--html f",
        "--append -o f",
        "-o new",
        "stat record -o r",
        "stat record -o new",
    ] {
        for cause in [
            "./typo",
            "./broken",
            "--pre false true",
            "--warmup 1 ./typo",
            "-p 2147483647",
        ] {
            let finished = shell.run(&format!("evstat {output} -e faults {cause}"));

            assert_ne!(finished.status, 0, "{finished:?}");
            assert_eq!(shell.files(), before, "{output} {cause}");
        }
    }
}

#[test]
fn a_comparison_or_a_report_that_fails_leaves_every_file_as_it_was() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("evstat stat record -o r -e faults -- true; head -n 2 r > cut; echo kept > f");
    let before = shell.files();

    for output in ["-o f", "--html f"] {
        for command in [
            "compare true ./typo",
            "stat report -i cut",
            "stat report -i r --per-core",
        ] {
            let finished = shell.run(&format!("evstat {command} {output}"));

            assert_ne!(finished.status, 0, "{finished:?}");
            assert_eq!(shell.files(), before, "{command} {output}");
        }
    }
}

#[test]
fn a_run_that_starts_replaces_a_longer_file_whole() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("seq 10000 > f; evstat -x, -o f -e faults:u -- false; test $? = 1");

    let text = shell.read("f");
    let lines: Vec<_> = text.lines().collect();
    assert!(lines[0].starts_with("# started on "), "{text}");
    assert!(
        lines.len() == 3 && lines[2].contains(",faults:u,"),
        "{text}"
    );
}

#[test]
fn a_program_a_recording_or_an_input_is_never_an_output() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("cp /bin/true app; printf '#!/bin/sh\\n' > script; ln -s app link");
    shell.succeeds("evstat stat record -o run.rec -e faults -- true; printf PERFILE2 > perfs");
    shell.succeeds("echo cs > events; echo data > input; cp app input.old");
    shell.succeeds(r#"echo '[{"MetricName": "m", "MetricExpr": "cs"}]' > metrics"#);
    let before = shell.files();

    for (options, cause) in [
        ("--html ./app input", "would overwrite the program"),
        ("-o script", "would overwrite the program"),
        ("-a -o link --append true", "would overwrite the program"),
        ("stat record -o app true", "would overwrite the program"),
        ("compare -o app true true", "would overwrite the program"),
        ("list -o app sw", "would overwrite the program"),
        ("stat -o run.rec true", "would overwrite the recording"),
        ("--html perfs true", "would overwrite the recording"),
        ("--events-from events -o ./events true", "would be lost"),
        (
            "compare --events-from events -o events true true",
            "would be lost",
        ),
        (
            "--metrics-file metrics -e cs --html metrics true",
            "would be lost",
        ),
        ("-o input cat input", "would be lost"),
        ("-o input dd if=input", "would be lost"),
        ("-o input cat < input", "would be lost"),
        ("compare -o input 'cat input' true", "would be lost"),
        ("-o new --html new true", "would be lost"),
        ("stat record -o input true", "would be kept as input.old"),
    ] {
        let refused = shell
            .command(&format!("evstat {options}"))
            .is_refused(cause);

        assert_eq!(refused.status, 129, "{options}");
        assert_eq!(shell.files(), before, "{options}");
    }
}

#[test]
fn a_file_that_a_stream_is_redirected_to_keeps_what_others_wrote() {
    needs!(counting);
    let shell = Shell::new();

    for output in ["/dev/stdout", "/dev/fd/1", "f"] {
        shell.succeeds(&format!(
            "{{ echo title; evstat -j -e faults -o {output} echo own; }} > f"
        ));
        assert!(shell.read("f").starts_with("title\nown\n{"), "{output}");
    }
}

#[test]
fn a_recording_is_private_and_replaces_a_link_and_not_its_target() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("echo kept > target; : > empty; echo old > readable");
    symlink("target", shell.path("link")).unwrap();

    for name in ["link", "new", "empty", "readable"] {
        shell.succeeds(&format!(
            "umask 022; evstat stat record -o {name} -e faults -- true"
        ));

        let mode = fs::metadata(shell.path(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
        assert!(shell.read(name).starts_with("evstat recording"), "{name}");
    }
    assert_eq!(shell.read("target"), "kept\n");
    assert_eq!(shell.read("readable.old"), "old\n");
}

#[test]
fn a_recording_that_is_being_written_is_not_taken_over() {
    needs!(counting);
    let shell = Shell::new();
    let mut first = count("stat record -e faults", "say running wait");
    let mut first = Running::start(first.current_dir(shell.path("")));
    first.says("running");

    shell
        .command("evstat stat record -e cs -- echo ran")
        .is_refused("another evstat is recording there");

    assert_eq!(first.finish().status, 0);
    assert!(
        shell
            .succeeds("evstat stat report")
            .stderr
            .contains("faults")
    );
    assert_eq!(shell.files().len(), 1);
}

#[test]
fn a_closed_output_is_an_error() {
    needs!(counting);
    let shell = Shell::new();

    for line in [
        "-e faults true 2>&-",
        "-e faults --log-fd 1 true >&-",
        "-e faults -o /dev/stdout true >&-",
        "stat record -o - -e faults true >&-",
        "compare -r 2 -e faults true true >&-",
        "list sw >&-",
        "explain -e faults true >&-",
        "doctor >&-",
        "--help >&-",
    ] {
        assert_eq!(shell.run(&format!("evstat {line}")).status, 1, "{line}");
    }
    shell.succeeds("evstat -e faults -o f true >&- 2>&-");
    shell
        .command("evstat -e faults -o /dev/full echo ran")
        .is_refused("No space left");
}

#[test]
fn a_csv_file_has_one_header_whatever_else_it_holds() {
    needs!(counting);
    let shell = Shell::new();
    let count = "evstat --format csv -e faults";

    for script in [
        format!("{{ echo title; {count} --log-fd 1 true; {count} --log-fd 1 true; }} > f"),
        format!("echo title > f; for n in 1 2; do {count} --append -o f true; done"),
        // The second run begins and ends within the first.
        format!("echo title > f; {count} --append -o f -- {count} --append -o f true"),
    ] {
        shell.succeeds(&script);

        let text = shell.read("f");
        let is_header: Vec<_> = text
            .lines()
            .map(|line| line.starts_with(CSV_HEADER))
            .collect();
        assert_eq!(is_header, [false, true, false, false], "{script}");
    }
}

#[test]
fn overlapping_runs_that_append_write_one_header() {
    needs!(counting);
    let shell = Shell::new();
    let append = "evstat --format csv -e faults --append -o f";

    shell.succeeds(&format!(
        "for n in 1 2 3 4 5 6; do {append} sleep 0.1 & done; wait"
    ));

    let text = shell.read("f");
    assert!(text.starts_with(CSV_HEADER), "{text}");
    assert_eq!(
        (text.matches(CSV_HEADER).count(), text.lines().count()),
        (1, 7)
    );
}

#[test]
fn paths_need_not_be_utf8() {
    needs!(counting);

    Shell::new().succeeds(
        r#"set -e; n=$(printf 'caf\351'); echo faults > $n.events; mkfifo $n.fifo
        for run in 1 2; do
            evstat stat record -o $n --events-from $n.events --pre "touch $n.pre" \
                --post "touch $n.post" --control fifo:$n.fifo true
        done
        test -f $n.pre -a -f $n.post
        evstat stat report -i $n.old -o $n.report
        grep -q faults $n.report"#,
    );
}
