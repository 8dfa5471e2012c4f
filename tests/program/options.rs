//! perf's rules for options, the options that evstat refuses, and running under the name `perf`.

use std::process::Command;

use tempfile::TempDir;

use crate::needs;
use crate::support::made_up::{EVERY_CPU, MadeUp};
use crate::support::running::Running;
use crate::support::shell::Shell;
use crate::support::{EVSTAT, FakeMachine, Finished, Run, WORK, count, evstat};

/// Every long option in `perf stat -h` of perf 7.3 that evstat takes.
const PERF_OPTIONS: &str = "all-cpus no-aggr big-num cpu delay detailed event cgroup interval-print no-inherit \
    json-output metrics null output pid repeat sync tid transaction verbose field-separator affinity all-kernel \
    all-user append control cputype filter for-each-cgroup hide-zero-events hybrid-merge interval-clear \
    interval-count log-fd metric-no-group metric-no-merge metric-no-threshold metric-only no-csv-summary no-merge \
    per-cache per-cluster per-core per-die per-node per-socket per-thread percore-show-thread pmu-filter post pre \
    quiet scale smi-cost summary table td-level timeout topdown";

fn as_perf(name: &str, words: &[&str]) -> Finished {
    let directory = TempDir::new().unwrap();
    std::os::unix::fs::symlink(EVSTAT, directory.path().join(name)).unwrap();
    Command::new(directory.path().join(name))
        .args(words)
        .current_dir(&directory)
        .finished()
}

#[test]
fn every_option_of_perf_is_known() {
    let help = evstat(["stat", "-h"]).succeeds().stdout;

    for name in PERF_OPTIONS.split_whitespace() {
        assert!(
            help.contains(&format!("--{name}")) || help.contains(&format!("--no-{name}")),
            "{name}"
        );
    }
}

#[test]
fn what_evstat_lacks_is_refused_by_name_with_what_to_use() {
    for (option, advice) in [
        ("--bpf-counters", "--for-each-cgroup"),
        ("--bpf-prog 1", "BPF"),
        ("--bpf-attr-map x", "BPF"),
        ("-b 1", "BPF"),
        ("--pfm-events x", "evstat list"),
        ("--record-tpebs", "vendor's table"),
        ("--tpebs-mode=min", "vendor's table"),
        ("-F 99", "does not sample"),
        ("--call-graph dwarf", "does not sample"),
    ] {
        let name = option.split([' ', '=']).next().unwrap();
        let message = count(option, "say ran").is_refused(&format!("{name} is not supported"));
        assert!(
            message.status == 129 && message.stderr.contains(advice),
            "{message:?}"
        );
    }
}

#[test]
fn spellings_of_the_same_options_give_the_same_plan() {
    let machine = FakeMachine::named("spr");

    for spellings in [
        &[
            "-a -A -e cs",
            "-aAecs",
            "-aA --event=cs",
            "--all-c --no-ag --ev cs",
            "-a -i --inherit -Ae cs",
        ][..],
        &["-ddd true", "-d -d -d true", "--detailed --det -d -- true"],
        &[
            "-e cs true",
            "-a --no-all-cpus -e cs true",
            "-C 1 --no-cpu -e cs true",
        ],
        &["-e cs -C 2", "-e cs -C1 --cpu=2"],
    ] {
        for other in spellings {
            assert_eq!(machine.plan(other), machine.plan(spellings[0]), "{other}");
        }
    }
}

#[test]
fn of_an_option_and_its_opposite_the_later_holds() {
    let recording = MadeUp::new().event("ops", "cpu", &EVERY_CPU).running(0, 10);

    assert_eq!(recording.rows("--no-scale --scale", 1), ["264"]);
    assert_eq!(recording.rows("--scale --no-scale", 1), ["255"]);
    assert_eq!(recording.rows("--summary --no-csv", 1), ["264"]);
    assert_eq!(recording.rows("--summary --no-csv --csv", 1), ["summary"]);
    assert_eq!(
        recording.rows("--per-core --no-per-core -A --aggr -j --no-json", 1),
        ["264"]
    );
}

#[test]
fn a_mistyped_option_is_explained_and_nothing_runs() {
    for (option, message) in [
        ("--per", "could be"),
        ("--metric-onyl", "--metric-only"),
        ("--per-pid", "--per-process gives a row"),
        ("--per-tid", "--per-thread gives a row"),
        ("-no-aggr", "did you mean --no-aggr"),
        ("--pre true --pre true", "--pre is given more than once"),
        ("-Z", "unknown option -Z"),
        ("--scale=1", "takes no value"),
        ("-I soon", "milliseconds"),
        ("-D 20-10", "must end after it starts"),
        ("--per-cache=L9", "L1, L2, L3 or L4"),
        ("-j -x,", "cannot be used with"),
    ] {
        assert_eq!(
            count(option, "say ran").is_refused(message).status,
            129,
            "{option}"
        );
    }

    evstat(["-e"]).is_refused("--event needs a value");
}

#[test]
fn an_option_that_perf_drops_is_accepted_with_a_note() {
    needs!(counting);

    for (options, note) in [
        ("--td-level 2", "--td-level has no effect"),
        ("-n -d", "-d has no effect"),
        (
            "--per-comm --per-process",
            "--per-comm has no effect beside --per-process",
        ),
        ("-x, -r 2 --table", "only the human report"),
        ("--metric-only", "no metric to print"),
        ("--csv", "use -x, or --format csv"),
    ] {
        let finished =
            count(&format!("--log-fd 1 -e duration_time {options}"), "say ran").succeeds();
        assert!(
            finished.stdout.starts_with("ran\n") && finished.stderr.contains(note),
            "{finished:?}"
        );
    }

    let finished = count("--append -e duration_time", "").succeeds();

    assert!(finished.stderr.contains("duration_time"), "{finished:?}");
}

#[test]
fn options_end_at_the_command() {
    needs!(counting);

    assert_eq!(
        evstat([
            "stat", "-n", &WORK, "say", "-e", "say", "--", "say", "--help"
        ])
        .succeeds()
        .stdout,
        "-e\n--\n--help\n"
    );

    evstat(["stat", "-n", "--", "report"]).is_refused("report");
}

#[test]
fn the_version_has_the_form_that_clients_parse() {
    let own = format!("evstat version {}\n", env!("CARGO_PKG_VERSION"));

    assert_eq!(
        [
            evstat(["-v"]).succeeds().stdout,
            evstat(["--version"]).succeeds().stdout
        ],
        [&*own; 2]
    );

    for (name, word) in [
        ("perf", "--version"),
        ("perf", "-v"),
        ("perf", "version"),
        ("perf_6.1", "--version"),
    ] {
        assert_eq!(as_perf(name, &[word]).stdout, "perf version 7.3.8\n");
    }
}

#[test]
fn under_the_name_perf_stat_works_and_other_commands_never_run() {
    needs!(counting);
    let finished = as_perf(
        "perf",
        &[
            "--no-pager",
            "stat",
            "-x,",
            "-e",
            "faults:u",
            &WORK,
            "say",
            "ran",
        ],
    );

    assert_eq!(
        (finished.status, &*finished.stdout, finished.column(2)),
        (0, "ran\n", vec!["faults:u"])
    );

    for words in [
        &["record", "echo", "ran"][..],
        &["script"],
        &["top"],
        &["echo", "ran"],
        &["-e", "cs", "echo", "ran"],
    ] {
        let finished = as_perf("perf", words);
        assert!(
            finished.status != 0 && finished.stdout.is_empty(),
            "{finished:?}"
        );
        assert!(
            finished
                .stderr
                .contains(&format!("`perf {}` is not available", words[0])),
            "{finished:?}"
        );
    }
}

#[test]
fn help_is_there_for_every_command_and_short_with_one_letter() {
    for (words, wanted) in [
        ("help", "Other commands"),
        ("help list", "evstat list"),
        ("help stat report", "evstat stat report"),
        ("stat record --help", "The recording; - is standard output"),
    ] {
        assert!(
            evstat(words.split(' ')).succeeds().stdout.contains(wanted),
            "{words}"
        );
    }

    let lines = |option| evstat([option]).succeeds().stdout.lines().count();

    assert!(lines("-h") <= 60 && lines("--help") > 100);

    evstat(["list", "-Z"]).is_refused("`evstat list --help`");
    evstat(["compare", "-j", "a", "b"]).is_refused("use --format");
}

#[test]
fn a_word_that_is_no_program_gets_what_it_may_have_meant_and_nothing_else() {
    needs!(counting);
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("app"), "").unwrap();

    for (words, hint) in [
        (&["lsit"][..], "did you mean list?"),
        (&["stat", "list"], "goes first: evstat list"),
        (&["version"], "--version"),
        (&["sched", "record"], "needs perf itself"),
        (&["-e", "cs", "page-faults", "ls"], "that is an event"),
        (&["app"], "write ./app"),
        (&["ls -l"], "drop the quotes"),
    ] {
        let finished = evstat(words)
            .current_dir(&directory)
            .env("PATH", "/nonexistent")
            .is_refused(hint);
        assert_eq!(
            (finished.status, finished.stderr.lines().count()),
            (127, 2),
            "{finished:?}"
        );
    }
}

#[test]
fn without_stat_only_whole_names_are_reserved() {
    needs!(counting);
    let shell = Shell::new();
    shell.succeeds("ln -s /bin/echo repo; ln -s /bin/echo rec");

    for line in ["evstat repo sync", "evstat -e faults rec sync"] {
        assert_eq!(
            shell.succeeds(&format!("PATH=.:$PATH {line}")).stdout,
            "sync\n"
        );
    }
    shell
        .command("evstat stat rep sync")
        .is_refused("cannot read sync");
    shell
        .command("evstat report sync")
        .is_refused("cannot read sync");
}

#[test]
fn a_file_of_events_takes_whatever_the_option_takes() {
    let shell = Shell::new();
    let explain = |option: &str| {
        shell
            .succeeds(&format!("evstat explain {option} true"))
            .stdout
    };

    for spec in ["software/config=3,name=a#b/", "software /config=3/"] {
        std::fs::write(shell.path("events"), format!("\u{feff}{spec} # mine\r\n")).unwrap();
        assert_eq!(
            explain("--events-from events"),
            explain(&format!("-e '{spec}'"))
        );
    }
}

#[test]
fn a_long_process_name_is_compared_whole() {
    needs!(counting);
    let shell = Shell::new();
    let stem = format!("svc{:012}", std::process::id());
    let workers = ["-a", "-b", "-ab"].map(|suffix| {
        let program = shell.path(&format!("{stem}{suffix}"));
        std::os::unix::fs::symlink(&*WORK, &program).unwrap();
        let mut worker = Running::start(Command::new(program).args(["say", "ready", "wait"]));
        worker.says("ready");
        worker
    });
    let by_name = |name: &str| evstat(["-e", "faults", "--comm", name, "true"]);

    let title = format!("process id '{}':", workers[0].id());
    let counted = by_name(&format!("{stem}-a")).succeeds();

    assert!(counted.stderr.contains(&title), "{counted:?}");

    by_name(&format!("{stem}-c")).is_refused("no running process is called");

    let all = by_name(&stem).succeeds().stderr;

    assert!(
        workers
            .iter()
            .all(|worker| all.contains(&worker.id().to_string())),
        "{all}"
    );
}

#[test]
fn the_group_option_of_older_perf_is_a_weak_group_of_all_events() {
    let machine = FakeMachine::named("spr");
    let braces = machine.plan("-e {cycles,instructions,branches}:WD true");

    for option in ["-g", "--group"] {
        let plan = machine.plan(&format!(
            "{option} -e cycles,instructions:D -e branches true"
        ));
        assert_eq!(
            plan["spec"].to_string().replace("_D", ""),
            braces["spec"].to_string()
        );
    }

    let alone = machine.evstat(["explain", "-g", "true"]).succeeds();
    assert!(
        alone.stdout.contains("-g groups the events of -e"),
        "{alone:?}"
    );
}

#[test]
fn a_plan_without_events_says_so() {
    let explained = evstat(["explain", "--null", "true"]).succeeds();

    assert_eq!(explained.stdout, "No event is counted.\n");
}

#[test]
fn explain_refuses_the_sort_keys_and_control_files_that_stat_does() {
    let shell = crate::support::shell::Shell::new();
    shell.succeeds("evstat explain -aA -e cs --sort cs --control fd:10,11");

    for (option, cause) in [
        ("--sort faults", "is called `faults`"),
        ("--control ctl", "--control takes"),
    ] {
        let script = format!("evstat explain -aA -e cs {option}");
        shell.command(&script).is_refused(cause);
    }
}

#[test]
fn only_software_events_that_share_a_group_are_explained_as_weak() {
    for (events, is_weak) in [("cs:u", false), ("cs,faults", true)] {
        let plan = evstat(["explain", "--json", "-a", "-e", events]).succeeds();
        let plan: serde_json::Value = serde_json::from_str(&plan.stdout).unwrap();
        assert_eq!(plan["groups"][0]["weak"], is_weak, "{plan}");
    }
}
