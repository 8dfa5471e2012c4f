//! CPUs, running processes, threads and cgroups on the real kernel. Other tests make the same system
//! calls at the same time, so a count over whole CPUs is filtered or confined to a cgroup.

use std::process::Command;

use tempfile::TempDir;

use crate::needs;
use crate::support::running::{Cgroup, Running, usable_cpus, watch};
use crate::support::{CALL_A, CALL_B, Run, WORK, count, evstat};

fn only_of(service: &Running) -> String {
    format!("-e {CALL_A} --filter common_pid=={}", service.id())
}

/// The label of each of a process's threads, by thread name.
fn label(process: &Running, name: &str) -> String {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id()))
        .unwrap()
        .map(Result::unwrap);
    let mut named = threads.filter(|thread| {
        std::fs::read_to_string(thread.path().join("comm"))
            .unwrap()
            .trim()
            == name
    });
    format!("{name}-{}", named.next().unwrap().file_name().display())
}

#[test]
fn all_cpus_see_another_process() {
    needs!(tracepoints, own_process_ids);
    let service = Running::service("", "a 123");
    assert_eq!(
        watch(&format!("-x, -a {}", only_of(&service)), &mut [service]).column(0),
        ["123"]
    );
}

#[test]
fn chosen_cpus_see_only_what_ran_on_them() {
    needs!(tracepoints, own_process_ids, two_cpus);
    let [first, second] = [usable_cpus()[0], usable_cpus()[1]];
    let counted = |options: &str| {
        let service = Running::service("", &format!("cpu {first} a 10 cpu {second} a 200"));
        watch(
            &format!("-x, {options} {}", only_of(&service)),
            &mut [service],
        )
    };
    assert_eq!(counted(&format!("-C {second}")).column(0), ["200"]);
    assert_eq!(counted(&format!("-a -C {first}")).column(0), ["10"]);
    let apart = counted(&format!("-A -C {first},{second}"));
    assert_eq!(
        apart.column(0),
        [format!("CPU{first}"), format!("CPU{second}")]
    );
    assert_eq!(apart.column(1), ["10", "200"]);
    let cores = counted("-a --per-core");
    assert_eq!(
        cores
            .column(2)
            .iter()
            .map(|count| count.parse::<u64>().unwrap())
            .sum::<u64>(),
        210
    );
}

#[test]
fn a_process_counts_with_the_threads_it_has_and_those_it_starts() {
    needs!(tracepoints);
    let counted = |options: &str| {
        let service = Running::service("pool 2", "a 1 go 10 threads 2 100 forks 1 1000");
        watch(
            &format!("-x, -e {CALL_A} {options} -p {}", service.id()),
            &mut [service],
        )
    };
    assert_eq!(counted("").column(0), ["1231"]);
    assert_eq!(counted("-i").column(0), ["31"]);
}

#[test]
fn several_processes_add_up_and_none_counts_twice() {
    needs!(tracepoints);
    let mut services = [Running::service("", "a 1"), Running::service("", "a 20")];
    let [a, b] = services.each_ref().map(Running::id);
    assert_eq!(
        watch(&format!("-x, -e {CALL_A} -p {a},{b} -p {a}"), &mut services).column(0),
        ["21"]
    );
}

#[test]
fn a_list_of_processes_may_come_from_pidof_or_pgrep() {
    needs!(counting);
    let services = [Running::service("", ""), Running::service("", "")];
    let [a, b] = services.each_ref().map(Running::id);
    for list in [
        format!("{a} {b}"),
        format!("{a}\n{b}\n"),
        format!("{a},{b},"),
    ] {
        let text = evstat(["-e", "faults:u", "-p", &list, &WORK])
            .succeeds()
            .stderr;
        assert!(text.contains(&format!("process id '{a},{b}'")), "{text}");
    }
    evstat(["-p", "", &WORK, "say", "ran"]).is_refused("expected a process");
}

#[test]
fn a_thread_counts_alone() {
    needs!(tracepoints);
    let service = Running::service("pool 3", "a 1 go 10");
    let thread = label(&service, "w2").replace("w2-", "");
    assert_eq!(
        watch(&format!("-x, -e {CALL_A} -t {thread}"), &mut [service]).column(0),
        ["20"]
    );
}

#[test]
fn per_thread_names_each_thread() {
    needs!(tracepoints);
    let service = Running::service("pool 2", "a 1 go 10");
    let mut wanted = [("work", 1), ("w1", 10), ("w2", 20)]
        .map(|(name, calls)| format!("{},{calls}", label(&service, name)));
    let finished = watch(
        &format!("-x, -e {CALL_A} --per-thread -p {}", service.id()),
        &mut [service],
    );
    let mut rows = Vec::from_iter(finished.rows().iter().map(|row| row[..2].join(",")));
    rows.sort();
    wanted.sort();
    assert_eq!(rows, wanted);
}

#[test]
fn per_thread_over_the_whole_machine_leaves_out_threads_that_counted_nothing() {
    needs!(tracepoints, own_process_ids);
    let service = Running::service("", "a 9");
    let wanted = label(&service, "work");
    let finished = watch(
        &format!("-x, -a --per-thread {}", only_of(&service)),
        &mut [service],
    );
    assert_eq!(
        (finished.column(0), finished.column(1)),
        (vec![&*wanted], vec!["9"])
    );
}

#[test]
fn per_thread_calls_the_command_by_its_own_name() {
    needs!(tracepoints, own_process_ids);
    let finished = count(&format!("-x, -a --per-thread -e {CALL_A}"), "pid a 9").succeeds();
    let label = format!("work-{}", finished.stdout.trim());
    assert!(
        finished.rows().iter().any(|row| row[..2] == [&label, "9"]),
        "{finished:?}"
    );
}

#[test]
fn a_process_overrides_cpus_and_threads_as_in_perf_with_a_note() {
    needs!(tracepoints);
    for option in ["-a", "-C 0", "-t 1"] {
        let mut services = [Running::service("", "a 5"), Running::service("", "a 700")];
        let finished = watch(
            &format!(
                "-x; --log-fd 1 -e {CALL_A} {option} -p {}",
                services[0].id()
            ),
            &mut services,
        )
        .merged();
        assert!(finished.stderr.starts_with("5;;"), "{finished:?}");
        assert!(
            finished
                .stderr
                .contains(&format!("\n# {} has no effect", &option[..2])),
            "{finished:?}"
        );
    }
}

#[test]
fn comm_finds_every_process_of_a_name() {
    needs!(tracepoints);
    let (folder, name) = (
        TempDir::new().unwrap(),
        format!("w{}_longer_than_the_kernel_keeps", std::process::id()),
    );
    std::os::unix::fs::symlink(&*WORK, folder.path().join(&name)).unwrap();
    let named = |calls| {
        let steps = ["say", "ready", "wait", "a", calls, "say", "done", "wait"];
        let mut service = Running::start(Command::new(folder.path().join(&name)).args(steps));
        service.says("ready");
        service
    };
    let mut services = [named("1"), named("20"), Running::service("", "a 300")];
    assert_eq!(
        watch(&format!("-x, -e {CALL_A} --comm {name}"), &mut services).column(0),
        ["21"]
    );
}

#[test]
fn without_a_command_the_report_comes_when_the_process_ends() {
    needs!(tracepoints);
    let mut service = Running::service("", "a 42");
    let process = service.id().to_string();
    let mut counting = Running::start(&mut evstat([
        "-x,", "-e", CALL_A, "-D", "1", "-p", &process,
    ]));
    while counting.reports() != "Events enabled" {}
    service.release();
    service.finish();
    let finished = counting.finish();
    assert_eq!((finished.status, finished.column(0)), (0, vec!["42"]));
}

#[test]
fn cgroups_pair_with_events_by_position() {
    needs!(tracepoints, cgroups);
    let (one, two) = (Cgroup::new(), Cgroup::new());
    let mut services = [
        Running::service(&one.join(), "a 1 b 20"),
        Running::service(&two.join(), "a 300 b 4000"),
    ];
    let (one, two) = (one.name(), two.name());
    let finished = watch(
        &format!("-x, -a -e {CALL_A},{CALL_B},{CALL_A} -G {one},{two},{two}"),
        &mut services,
    );
    assert_eq!(
        (finished.column(0), finished.column(3)),
        (vec!["1", "4000", "300"], vec![one, two, two])
    );
}

#[test]
fn for_each_cgroup_counts_every_event_in_each() {
    needs!(tracepoints, cgroups);
    let (one, two) = (Cgroup::new(), Cgroup::new());
    let mut services = [
        Running::service(&one.join(), "a 1 b 20"),
        Running::service(&two.join(), "a 300 b 4000"),
    ];
    let (one, two) = (one.name(), two.name());
    let finished = watch(
        &format!("-x, -e {CALL_A},{CALL_B} --for-each-cgroup {one},{two}"),
        &mut services,
    );
    assert_eq!(finished.column(0), ["1", "20", "300", "4000"]);
    assert_eq!(finished.column(3), [one, one, two, two]);
}

#[test]
fn a_second_list_of_cgroups_adds_to_the_first() {
    needs!(cgroups);
    let (one, two) = (Cgroup::new(), Cgroup::new());
    let (one, two) = (one.name(), two.name());
    let options = format!("-x, -e cs --for-each-cgroup {one} --for-each-cgroup {two}");

    assert_eq!(count(&options, "").succeeds().column(3), [one, two]);
}

#[test]
fn a_pattern_picks_cgroups_and_an_empty_one_is_idle() {
    needs!(tracepoints, cgroups);
    let empty = Cgroup::new();
    let options = format!("-e {CALL_A} --for-each-cgroup ^{}$", empty.name());
    assert_eq!(
        count(&format!("-x, {options}"), "a 5").succeeds().rows()[0][..4],
        ["<not counted>", "", CALL_A, empty.name()]
    );
    let record = &count(&format!("--format jsonl {options}"), "a 5")
        .succeeds()
        .objects()[0];
    assert_eq!(
        (record["status"].as_str(), record["value"].as_f64()),
        (Some("idle"), Some(0.0))
    );
}

#[test]
fn a_missing_target_is_named_and_nothing_runs() {
    needs!(root, cgroups);
    for (options, name) in [
        ("-p 4194305", "4194305"),
        ("-t 4194305", "4194305"),
        ("--comm no_such_process", "no_such_process"),
        ("-C 8000", "8000"),
        ("-a -G no_such_group", "no_such_group"),
        ("--for-each-cgroup no_such_group", "no_such_group"),
    ] {
        count(&format!("-e cs {options}"), "say ran").is_refused(name);
    }
}

#[test]
fn a_level_needs_a_target_that_has_it() {
    count("-e cs -A", "say ran").is_refused("need -a or -C");
    count(
        &format!("-e cs --per-core -p {}", std::process::id()),
        "say ran",
    )
    .is_refused("need -a or -C");
    count("-e cs -C 0 --per-thread", "say ran").is_refused("rows for tasks need");
}
