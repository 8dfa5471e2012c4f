//! The public API on the real kernel: exact counts, and the manners of a guest in another program.

use std::os::unix::process::parent_id;
use std::process::Command;
use std::sync::Barrier;

use evstat::{CountStatus, Counters, Counts};

use crate::needs;
use crate::support::Run;

const CALL: &str = "syscalls:sys_enter_getppid";

fn call(times: usize) {
    for _ in 0..times {
        let _ = parent_id();
    }
}

/// This test program, running only the ignored test `name`.
pub fn workload(name: &str) -> Vec<String> {
    let program = std::env::current_exe().unwrap().display().to_string();
    [&program, "--ignored", "--exact", name]
        .map(str::to_owned)
        .into()
}

#[test]
fn a_thread_counts_its_own_calls_while_another_makes_more() {
    needs!(tracepoints, mounted_tracefs);
    let counters = Counters::open(&format!("instructions,{CALL},page-faults")).unwrap();
    let barrier = Barrier::new(2);

    let (answer, counts) = std::thread::scope(|scope| {
        scope.spawn(|| {
            barrier.wait();
            call(5000);
            barrier.wait();
        });
        let work = || {
            barrier.wait();
            call(1000);
            barrier.wait();
            42
        };
        counters.measure(work).unwrap()
    });

    assert_eq!((answer, counts.value(CALL)), (42, Some(1000.0)));
    assert_eq!(counts.get(CALL).unwrap().status(), CountStatus::Exact);
}

#[test]
fn child_threads_are_counted_only_on_request() {
    needs!(tracepoints, mounted_tracefs);

    for (inherit, expected) in [(false, 10.0), (true, 310.0)] {
        let counters = Counters::builder().events(CALL).inherit(inherit);
        let work = || {
            call(10);
            std::thread::spawn(|| call(300)).join().unwrap();
        };

        let ((), counts) = counters.open().unwrap().measure(work).unwrap();
        assert_eq!(counts.value(CALL), Some(expected));
    }
}

#[test]
fn measurements_nest_and_readings_subtract() {
    needs!(tracepoints, mounted_tracefs);
    let counters = Counters::open(CALL).unwrap();

    let first = counters.read().unwrap();
    call(1);
    let nested = || {
        call(20);
        counters.measure(|| call(300)).unwrap().1
    };
    let (inner, outer) = counters.measure(nested).unwrap();
    let whole = counters.read().unwrap().since(&first).unwrap();

    let values = [inner, outer, whole].map(|counts| counts.value(CALL).unwrap());
    assert_eq!(values, [300.0, 320.0, 321.0]);

    let foreign = Counters::open(CALL).unwrap().read().unwrap();
    let error = foreign.since(&first).unwrap_err();
    assert!(error.to_string().contains("different counters"));
}

#[test]
fn a_formula_is_computed_from_its_window() {
    needs!(tracepoints, mounted_tracefs);
    let wanted = Counters::builder()
        .formula("pairs", &format!("{CALL} / 2"))
        .formula("undefined", "1 / alignment-faults");
    let counters = wanted.open().unwrap();

    call(7);
    let ((), counts) = counters.measure(|| call(100)).unwrap();
    assert_eq!(counts.value("pairs"), Some(50.0));
    assert_eq!(counts.value("undefined"), None);
}

#[test]
fn an_event_that_the_machine_lacks_has_no_value_and_a_warning() {
    needs!(counting, no_core_pmu);
    let counters = Counters::open("instructions, Page-Faults").unwrap();
    let ((), counts) = counters.measure(|| ()).unwrap();

    assert_eq!(counts.value("instructions"), None);
    assert!(counts.value("page-faults").is_some());
    assert!(counts.to_string().contains("<not supported>"), "{counts}");
    assert!(
        counters
            .warnings()
            .any(|text| text.contains("hardware PMU"))
    );
}

#[test]
fn calls_of_a_function_are_counted_without_a_probe_in_tracefs() {
    needs!(uprobes);
    let spec = "uprobe:libc:getppid";
    let counters = Counters::open(spec).unwrap();

    let work = || {
        call(25);
        std::thread::spawn(|| call(100)).join().unwrap();
    };
    assert_eq!(counters.measure(work).unwrap().1.value(spec), Some(25.0));

    let defined = std::fs::read_to_string("/sys/kernel/tracing/uprobe_events").unwrap();
    assert!(!defined.contains(&format!("evstat_{}/", std::process::id())));

    for spec in [spec, "user_time"] {
        let inherited = Counters::builder().events(spec).inherit(true).open();
        assert!(
            inherited
                .unwrap_err()
                .to_string()
                .contains("in child threads")
        );
    }
}

#[test]
fn errors_have_their_hints_and_name_no_flag() {
    let messages = [
        Counters::open("task-clok"),
        Counters::open("ipc"),
        Counters::open("{cs"),
        Counters::open(""),
        Counters::open("software/nothing/"),
        Counters::open("cycles:R"),
        Counters::builder().metrics("page-faults").open(),
        Counters::builder().metrics("no_such_metric").open(),
        Counters::builder().formula("a b", "cs").open(),
        Counters::builder().open(),
    ]
    .map(|opened| {
        let error: Box<dyn std::error::Error + Send + Sync> = opened.unwrap_err().into();
        error.to_string()
    });

    assert!(messages[0].contains("did you mean task-clock?"));
    let flag = regex_lite::Regex::new(r"[\s`(]--?[a-zA-Z]").unwrap();
    for message in messages {
        assert!(!flag.is_match(&message), "{message}");
    }
}

#[test]
fn a_reading_allocates_nothing() {
    needs!(counting);
    let few = "task-clock,page-faults,duration_time,user_time,system_time";
    let many = ["page-faults"; 50].join(",");

    for (specs, kept) in [(few, 100), (&many, 10)] {
        let wanted = Counters::builder().events(specs);
        let counters = wanted.formula("twice", "2 * page-faults").open().unwrap();
        let mut results: Vec<Counts> = Vec::with_capacity(kept);

        let allocations = allocation_counter::measure(|| {
            for _ in 0..100 {
                let start = counters.read().unwrap();
                let counts = counters.read().unwrap().since(&start).unwrap();
                assert!(counts.value("twice").is_some());
            }
            for _ in 0..kept {
                results.push(counters.measure(|| ()).unwrap().1);
            }
        });
        assert_eq!(allocations.count_total, 0, "{specs}");
    }
}

#[test]
fn ungrouped_software_events_are_read_with_one_call() {
    needs!(tracepoints, mounted_tracefs);
    let counters = Counters::open("raw_syscalls:sys_enter,task-clock,page-faults,cs").unwrap();

    let ((), counts) = counters.measure(|| ()).unwrap();
    assert_eq!(counts.value("raw_syscalls:sys_enter"), Some(1.0));
}

#[test]
#[ignore = "a workload for other tests"]
fn opens_and_measures() {
    call(1);
    let specs = format!("instructions,task-clock,user_time,{CALL}");
    let outcome = Counters::open(&specs).and_then(|counters| counters.measure(|| ()));
    drop(evstat::region("unseen"));
    call(1);

    println!("{outcome:?}");
}

#[test]
fn it_touches_no_signal_limit_or_mount_and_starts_and_prints_nothing() {
    needs!(tracepoints, mounted_tracefs, strace);

    for (setup, result) in [
        ("true", "Ok("),
        ("umount /sys/kernel/tracing", "not mounted"),
    ] {
        let script = format!(r#"{setup} && exec strace -f -qq "$@" --nocapture"#);
        let finished = Command::new("unshare")
            .args(["--mount", "sh", "-c", &script, "sh"])
            .args(workload("library::opens_and_measures"))
            .succeeds();
        assert!(finished.stdout.contains(result), "{}", finished.stdout);

        let calls = finished.stderr.split("getppid(").nth(1).unwrap();
        let forbidden = regex_lite::Regex::new(
            r"\b(rt_sig\w+|sigaltstack|setrlimit|mount|fsopen|unshare|clone3?|v?fork|write|prctl|sched_setaffinity|socket)\(|prlimit64\(0, \w+, \{|O_WRONLY|O_RDWR|kernel/debug",
        );
        assert_eq!(forbidden.unwrap().find(calls), None, "{calls}");
    }
}

/// `cargo test` would run them last, after the list of skipped tests.
#[test]
fn the_documentations_examples_run() {
    needs!(counting);
    let finished = Command::new(env!("CARGO"))
        .args(["test", "--doc", "--offline"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .succeeds();

    assert!(
        finished.stdout.contains("Counters::measure"),
        "{finished:?}"
    );
}
