//! `stat record` and `stat report`: a report equals the live one, and a damaged file never misleads.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::needs;
use crate::support::made_up::{MadeUp, report_of};
use crate::support::running::{Cgroup, Running, usable_cpus, watch};
use crate::support::shell::Shell;
use crate::support::{CALL_A, CALL_B, Run, count, evstat};

fn report(directory: &TempDir, options: &str) -> Command {
    let mut command = evstat(
        ["stat", "report"]
            .into_iter()
            .chain(options.split_whitespace()),
    );
    command.current_dir(directory);
    command
}

/// The lines of `text`, without the spaces that an editor may strip from a fixture.
fn lines(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

fn three_intervals() -> String {
    MadeUp::new()
        .event("ops", "cpu", &[(0, 100)])
        .intervals(&[1, 3, 6])
        .text()
}

#[test]
fn a_report_equals_what_was_printed_while_recording() {
    needs!(root);
    let directory = TempDir::new().unwrap();

    for counting in [
        "",
        "-r 2",
        "-I 5",
        "-a -e cs,faults",
        "-M page_faults_per_second",
    ] {
        for printing in ["", "-x,", "-j --summary", "--format csv"] {
            let mut record = count(
                &format!("stat record {counting} {printing}"),
                "touch 100 sleep 8",
            );
            let live = record.current_dir(&directory).succeeds().stderr;
            assert_eq!(
                report(&directory, printing).succeeds().stderr,
                live,
                "{counting} {printing}"
            );
        }
    }
}

#[test]
fn a_recording_of_cpus_is_regrouped() {
    needs!(tracepoints, cgroups, two_cpus);
    let (directory, cgroup, cpus) = (TempDir::new().unwrap(), Cgroup::new(), usable_cpus());
    let service = Running::service(
        &cgroup.join(),
        &format!("cpu {} a 10 cpu {} a 200", cpus[0], cpus[1]),
    );
    let (path, name) = (directory.path().join("saved"), cgroup.name());
    watch(
        &format!(
            "stat record -o {} -C {},{} -e {CALL_A} -G {name}",
            path.display(),
            cpus[0],
            cpus[1]
        ),
        &mut [service],
    );
    assert_eq!(
        report(&directory, "-i saved -x,").succeeds().column(0),
        ["210"]
    );
    assert_eq!(
        report(&directory, "-i saved -x, -A").succeeds().column(1),
        ["10", "200"]
    );

    let nodes = report(&directory, "-i saved -x, --per-node").succeeds();

    assert_eq!(
        nodes
            .column(2)
            .iter()
            .map(|count| count.parse::<u64>().unwrap())
            .sum::<u64>(),
        210
    );
}

#[test]
fn a_recording_of_a_process_is_split_by_thread_but_not_by_cpu() {
    needs!(tracepoints);
    let (directory, service) = (
        TempDir::new().unwrap(),
        Running::service("pool 1", "a 1 go 20"),
    );
    let path = directory.path().join("perf.data");
    watch(
        &format!(
            "stat record -o {} -e {CALL_A} -p {}",
            path.display(),
            service.id()
        ),
        &mut [service],
    );
    let threads = report(&directory, "-x, --per-thread").succeeds();
    let mut rows: Vec<_> = threads
        .rows()
        .iter()
        .map(|row| (row[0].split('-').next().unwrap(), row[1]))
        .collect();
    rows.sort_unstable();
    assert_eq!(rows, [("w1", "20"), ("work", "1")]);

    report(&directory, "--per-socket").is_refused("record with -a or -C");
}

#[test]
fn a_recording_goes_through_a_pipe() {
    needs!(tracepoints);
    let directory = TempDir::new().unwrap();
    let mut record = count(&format!("stat record -o - -e {CALL_A},{CALL_B}"), "a 3 b 4");
    let mut recorder = record
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut reader = evstat(["stat", "-x,", "report"]);
    let reported = reader
        .stdin(recorder.stdout.take().unwrap())
        .current_dir(&directory)
        .succeeds();

    assert_eq!(reported.column(0), ["3", "4"]);
    assert_eq!(recorder.wait_with_output().unwrap().stderr, b"");
}

#[test]
fn under_the_name_perf_a_report_from_a_pipe_has_perfs_title() {
    needs!(counting);
    let shell = Shell::new();
    let pipeline = "$p stat record -o - -e faults true | $p stat report -i -";
    shell.succeeds("ln -s \"$(command -v evstat)\" perf");

    for (program, title) in [("./perf", "for 'pipe':"), ("evstat", "for 'true':")] {
        let report = shell.succeeds(&format!("p={program}; {pipeline}")).stderr;
        assert!(report.contains(title), "{report}");
    }
}

#[test]
fn a_recording_without_events_gives_its_time_as_a_tidy_record() {
    needs!(counting);
    let script = "evstat stat record --quiet -n sleep 0.05; evstat stat report --format jsonl";
    let records = Shell::new().succeeds(script).objects();

    assert_eq!(
        (records.len(), &records[0]["name"]),
        (1, &"duration_time".into())
    );
    assert!(records[0]["value"].as_f64() >= Some(5e7), "{records:?}");
}

#[test]
fn a_commands_own_output_stays_out_of_a_piped_recording() {
    needs!(tracepoints);
    let piped = count(&format!("stat record -o - -e {CALL_A}"), "a 3 say hello").succeeds();

    assert_eq!(piped.stderr, "hello\n");
    assert_eq!(
        report_of(piped.stdout.as_bytes(), "-x,")
            .succeeds()
            .column(0),
        ["3"]
    );
}

#[test]
fn an_earlier_recording_is_kept_and_never_overwritten_by_its_report() {
    needs!(tracepoints);
    let directory = TempDir::new().unwrap();

    for steps in ["a 1", "a 2"] {
        count(&format!("stat record -e {CALL_A}"), steps)
            .current_dir(&directory)
            .succeeds();
    }

    let path = directory.path().join("perf.data");
    std::fs::hard_link(&path, directory.path().join("link")).unwrap();

    for options in [
        "-o ./perf.data",
        "-o link",
        "--html link",
        "-i - -o link",
        "-i - --html link",
    ] {
        report(&directory, options)
            .stdin(std::fs::File::open(&path).unwrap())
            .is_refused("would be lost");
    }

    for unusable in ["missing", ".", "/dev/null"] {
        report(&directory, &format!("-i {unusable} -o perf.data")).is_refused(unusable);
    }

    count("stat record --append", "say ran")
        .current_dir(&directory)
        .is_refused("cannot be appended to");
    assert_eq!(
        report(&directory, "-x, -i perf.data.old")
            .succeeds()
            .column(0),
        ["1"]
    );
    assert_eq!(report(&directory, "-x,").succeeds().column(0), ["2"]);
}

#[test]
fn a_recording_cut_at_any_byte_opens_up_to_its_last_whole_interval() {
    let text = three_intervals();
    let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    // Within the manifest, which is most of the file, every seventh byte will do.
    for length in
        (0..ends[5]).filter(|&length| length < 30 || length + 5 > ends[1] || length % 7 == 0)
    {
        let mut command = report_of(&text.as_bytes()[..length], "-x,");
        match ends[2..5].iter().filter(|&&end| end <= length).count() {
            0 => {
                _ = command.is_refused(if length < ends[0] {
                    "not a recording"
                } else {
                    "before its first counts"
                })
            }
            whole => {
                let finished = command.succeeds();
                assert_eq!(
                    finished.column(1),
                    ["100", "200", "300"][..whole],
                    "{length}"
                );
                assert!(
                    finished
                        .stderr
                        .contains(&format!("last whole interval, at {whole}.000 s")),
                    "{length}"
                );
            }
        }
    }
}

#[test]
fn a_run_that_was_cut_off_is_left_out_of_the_mean() {
    let text = MadeUp::new()
        .event("ops", "cpu", &[(0, 100)])
        .runs(&[1, 3, 50])
        .text();
    let finished = report_of(&text.as_bytes()[..text.rfind("readings").unwrap()], "-x,").succeeds();

    assert!(
        finished.column(0) == ["200"] && finished.stderr.contains("last whole run"),
        "{finished:?}"
    );

    let text = MadeUp::new()
        .event("ops", "cpu", &[(0, 100)])
        .intervals(&[1, 6])
        .repeated(2)
        .text();
    let finished = report_of(
        &text.as_bytes()[..text.rfind("readings").unwrap()],
        "-x, --summary",
    )
    .succeeds();

    assert_eq!(finished.column(1), ["100", "500", "100", "600"]);
    assert!(
        finished.stderr.contains("the mean leaves that run out"),
        "{finished:?}"
    );
}

#[test]
fn error_bars_outlast_a_revision() {
    const SLICES: usize = 12;
    let both = MadeUp::new()
        .event("a", "cpu", &[(0, 100)])
        .event("b", "cpu", &[(0, 100)]);
    let uneven = both
        .running(0, 50)
        .running(1, 25)
        .intervals(&[1, 3, 4, 7, 8, 10, 13, 14, 16, 17, 20, 21]);
    let text = uneven
        .with("/interval", ())
        .text()
        .replacen("tick", "slice", SLICES - 1);
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let mut manifest =
        serde_json::from_str::<serde_json::Value>(&lines[1]).unwrap()["begin"].take();
    manifest["locations"]["0"]["socket"] = 1.into();
    lines.insert(SLICES, serde_json::json!({"revise": manifest}).to_string());
    let bars = |text: &str| {
        let records = report_of(text.as_bytes(), "--format jsonl")
            .succeeds()
            .objects();
        [0, 1].map(|row| records[row]["error_percent"].as_f64().expect("a bar"))
    };
    let [a, b] = bars(&text);

    assert!(a < b);
    assert_eq!(bars(&lines.join("\n")), [a, b]);
}

#[test]
fn a_recording_whose_time_runs_back_is_refused() {
    let text = three_intervals();
    let mut lines: Vec<&str> = text.lines().collect();
    lines.swap(3, 4);

    let finished = report_of(lines.join("\n").as_bytes(), "-x, --summary").finished();

    assert_eq!(finished.status, 1);
    assert!(
        finished.stderr.contains("line 5 is damaged: its time"),
        "{finished:?}"
    );
}

#[test]
fn the_temperatures_of_a_version_1_recording_are_averaged() {
    let made = MadeUp::new()
        .event("margin", "msr", &[(0, 40), (1, 50)])
        .with("/events/0/gauge", true)
        .with("/series/0/parts/0/unit", "C");

    assert_eq!(made.report("-x,").column(0), ["45"]);
}

#[test]
fn other_line_ends_and_blank_lines_change_nothing() {
    let clean = report_of(three_intervals().as_bytes(), "-x,")
        .succeeds()
        .stderr;
    let edited = format!("\u{feff}{}", three_intervals().replace('\n', "\r\n\r\n"));

    assert_eq!(report_of(edited.as_bytes(), "-x,").succeeds().stderr, clean);
}

#[test]
fn a_file_that_cannot_be_read_is_named_for_what_it_is() {
    let good = three_intervals();

    for (text, cause) in [
        ("PERFILE2\x68\0\0\0".to_owned(), "perf.data file"),
        (good.replace("recording 1", "recording 3"), "version 3"),
        ("1,,cs,100,100.00,,\n".to_owned(), "not a recording"),
        (good.replace("[[300,", "[[oops,"), "line 4 is damaged"),
        (
            good.replace("[[300,", "[[1,1,1,0,0],[300,"),
            "line 4 is damaged",
        ),
        (
            good.replace("\"event\":0", "\"event\":9"),
            "line 2 is damaged",
        ),
    ] {
        report_of(text.as_bytes(), "").is_refused(cause);
    }

    report(&TempDir::new().unwrap(), "").is_refused("cannot read perf.data");
}

/// A fixture never changes. Its reports start at lines of the form `$ OPTIONS`.
#[test]
fn a_recording_of_each_version_still_gives_its_reports() {
    let read = |name: &str| {
        std::fs::read_to_string(
            Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests/fixtures")
                .join(name),
        )
        .unwrap()
    };

    for name in [
        "recording-1-cpus",
        "recording-1-command",
        "recording-1-tasks",
        "recording-2-cpus",
        "recording-2-regions",
        "recording-2-tasks",
    ] {
        let (recording, reports) = (read(name), read(&format!("{name}.reports")));
        assert!(reports.starts_with("$ "));
        for (options, wanted) in reports[2..]
            .split("\n$ ")
            .map(|section| section.split_once('\n').unwrap())
        {
            let options = format!("--log-fd 1 {options}");
            let finished = report_of(recording.as_bytes(), &options).succeeds();

            let notes = lines(&finished.stderr);
            let (wanted_notes, wanted_report): (Vec<_>, Vec<_>) = lines(wanted)
                .into_iter()
                .partition(|line| notes.contains(line));
            assert_eq!(lines(&finished.stdout), wanted_report, "{name} {options}");
            assert_eq!(notes, wanted_notes, "{name} {options}");
        }
    }
}

#[test]
fn a_recording_of_a_command_is_not_split_by_thread() {
    needs!(counting);
    let directory = TempDir::new().unwrap();
    count("stat record -r 2 -e task-clock", "")
        .current_dir(&directory)
        .succeeds();
    report(&directory, "--per-thread").is_refused("counted together");
}

#[test]
fn a_table_of_metrics_leaves_out_the_places_that_counted_nothing() {
    let used = MadeUp::new().event("used", "cpu", &[(0, 0), (1, 5)]);
    let made = used
        .event("slots", "cpu", &[(0, 10), (1, 10)])
        .ratio("share", &[0], &[1]);

    assert_eq!(
        made.rows("-A --metric-only --hide-zero-events", 2),
        ["cpu,share", "CPU1,0.50"]
    );

    for (format, lines) in [("", 1), ("-j", 0)] {
        let report = made
            .report(&format!("-A --metric-only --hide-zero-events {format}"))
            .stderr;
        assert!(
            report.matches("CPU").count() == lines && !report.contains("\"0\""),
            "{report}"
        );
    }
}

#[test]
fn an_empty_separator_is_refused_before_the_output_is_emptied() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "kept").unwrap();
    let mut report = report_of(three_intervals().as_bytes(), "");
    report
        .args(["-x", "", "-o"])
        .arg(file.path())
        .is_refused("needs a separator");

    assert_eq!(std::fs::read_to_string(&file).unwrap(), "kept");
}

#[test]
fn an_interrupted_run_is_left_out_of_the_mean() {
    let text = MadeUp::new()
        .event("ops", "cpu", &[(0, 100)])
        .runs(&[10, 10, 1])
        .text();
    let (whole, last) = text.rsplit_once(r#""interrupt":null"#).unwrap();
    let finished = report_of(format!(r#"{whole}"interrupt":2{last}"#).as_bytes(), "-x,").succeeds();

    assert_eq!(finished.column(0), ["1000"]);
    assert!(
        finished.stderr.contains("the mean is of 2 of the 3 runs"),
        "{finished:?}"
    );
}
