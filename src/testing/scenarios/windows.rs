//! The edges of a run: its last interval, late windows, broken passes, and how it is ended.

use super::{ms, raw};
use crate::aggregate::Value;
use crate::cpus::Cpu;
use crate::stream::recording::Recorder;
use crate::stream::{GapCause, Status, UsageCounts};
use crate::sys::Errno;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{SMALL, Scenario, simulate};
use crate::testing::simulator::{RESIDENT, World, WorldEvent};

fn living(milliseconds: u64) -> World {
    World {
        lifetime: ms(milliseconds),
        ..World::default()
    }
}

fn interval_counts(world: World, line: &str) -> Vec<u64> {
    let intervals = simulate(world, line).intervals("");
    intervals.iter().map(|frame| frame.counts()[0]).collect()
}

#[test]
fn the_last_moments_of_a_run_join_the_interval_before() {
    for target in ["app", "-C 0 app", &format!("-p {RESIDENT}")] {
        let line = format!("-e r1 -I 1000 {target}");
        assert_eq!(interval_counts(living(3001), &line), [1000, 1000, 1001]);
        assert_eq!(interval_counts(living(2300), &line), [1000, 1000, 300]);
    }

    for target in ["-C 0", "app"] {
        let line = format!("-e r1 -I 100 --timeout 300 {target}");
        assert_eq!(interval_counts(living(9000), &line), [100; 3], "{target}");
    }
}

#[test]
fn a_window_that_is_enabled_or_disabled_late_is_marked() {
    for (late_edge, lateness, is_marked) in [
        (100, 500, true),
        (100, 80, true),
        (300, 80, true),
        (100, 2000, true),
        (100, 3, false),
    ] {
        let world = World {
            lateness: Box::new(move |due| ms(if due == ms(late_edge) { lateness } else { 0 })),
            ..World::default()
        };

        let total = simulate(world, "-e r1 -D 100-300 app").total("");
        let gaps = total.rows[0].measurement.gaps;
        assert_eq!(
            gaps.contains(GapCause::WindowMissed),
            is_marked,
            "{late_edge} {lateness}"
        );
    }
}

#[test]
fn a_pinned_event_that_loses_its_counter_on_a_task_is_marked() {
    for target in ["app", &format!("-p {RESIDENT}")] {
        for (held, is_partial) in [(4, true), (3, false)] {
            let world = World {
                script: vec![(ms(300), WorldEvent::Held(Cpu(0), held))],
                ..World::default()
            };

            let total = simulate(world, &format!("-e r1:D {target}")).total("");
            let gaps = total.rows[0].measurement.gaps;
            assert_eq!(gaps.contains(GapCause::Evicted), is_partial, "{target}");
        }
    }
}

#[test]
fn core_events_leave_a_mediated_pmu_to_the_guests() {
    let files = FakeMachine::described(SMALL);
    files.write("sys/module/kvm_intel/parameters/enable_mediated_pmu", "Y");
    let world = World {
        refusal: Box::new(|args| {
            let is_counted_r1 = args.attr.config[0] == 1;
            (is_counted_r1 && !args.attr.exclude.guest).then_some(Errno::IO)
        }),
        ..World::default()
    };

    let capture = Scenario::new(files, world, "-C 0 -e r1 app").capture();

    assert_eq!(capture.total("").counts(), [1000]);
    capture.has_noted("leave out virtual machines");
}

#[test]
fn context_switches_come_from_the_accounting_only_for_a_whole_command() {
    let ordinary_user = || World {
        refusal: Box::new(|args| (!args.attr.exclude.kernel).then_some(Errno::ACCESS)),
        usage: UsageCounts {
            context_switches: 1234,
            ..UsageCounts::default()
        },
        ..World::default()
    };
    let row = |line| {
        let row = simulate(ordinary_user(), line).total("").rows.remove(0);
        (row.name, row.measurement.value)
    };

    assert_eq!(row("-e cs app"), ("cs".into(), Value::Count(1234)));
    for line in ["-e cs -I 100 app", "-e cs -D 100 app", "-e cs:u app"] {
        assert_eq!(row(line), ("cs:u".into(), Value::KernelOnly), "{line}");
    }
}

#[test]
fn a_run_in_passes_ends_as_its_worst_pass_did() {
    let world = World {
        script: vec![(ms(1500), WorldEvent::Signal(libc::SIGINT))],
        ..World::default()
    };

    let capture = simulate(world, &format!("--no-multiplex -e {} app", raw(1..=8)));

    assert_eq!(capture.outcome.interrupt, Some(libc::SIGINT));
    assert_eq!(capture.outcome.status(), Status::Signal(libc::SIGINT));
    let cut_off = capture
        .total("")
        .each(|measurement| measurement.gaps.contains(GapCause::CutOff));
    assert_eq!(cut_off, [[false; 4], [true; 4]].concat());
}

#[test]
fn only_a_repeated_request_has_the_command_killed() {
    for (signals_at, status, elapsed) in [
        (&[100][..], Status::SUCCESS, 9000),
        (&[100, 101], Status::SUCCESS, 9000),
        (&[100, 1000], Status::Signal(libc::SIGKILL), 4000),
    ] {
        let sigterm = |&at: &u64| (ms(at), WorldEvent::Signal(libc::SIGTERM));
        let world = World {
            script: signals_at.iter().map(sigterm).collect(),
            ignored_signals: &[libc::SIGTERM],
            ..living(9000)
        };

        let outcome = simulate(world, "-e r1 app").outcome;
        assert_eq!((outcome.status(), outcome.elapsed), (status, ms(elapsed)));
    }
}

/// The size of a recording of `count` cgroups that live one after another, and its system calls.
fn cost_of_passing_cgroups(count: u32) -> (usize, usize) {
    let files = FakeMachine::described(SMALL);
    let root = files.root.path().join("cgroup");
    std::fs::create_dir_all(root.join("jobs/0")).unwrap();
    files.write(
        "proc/mounts",
        &format!("none {} cgroup2 rw 0 0", root.display()),
    );

    let mut world = living(u64::from(count) * 10 + 15);
    for number in 1..=count {
        let at = ms(u64::from(number) * 10);
        world.script.extend([
            (at + ms(1), WorldEvent::CgroupCreated(number)),
            (at + ms(6), WorldEvent::CgroupRemoved(number)),
        ]);
    }

    let scenario = Scenario::new(files, world, "-e cs -I 50 --for-each-cgroup jobs/.* app");
    let mut recording = Vec::new();
    let mut recorder = Recorder::new(&mut recording, "file".into()).unwrap();
    scenario.run(&mut recorder).unwrap();
    drop(recorder);

    let text = String::from_utf8(recording).unwrap();
    assert!(text.contains(&format!("\"jobs/{count}\"")));
    (text.len(), scenario.kernel.calls().len())
}

#[test]
fn passing_cgroups_cost_in_proportion_to_their_number() {
    let (few_bytes, few_calls) = cost_of_passing_cgroups(100);
    let (many_bytes, many_calls) = cost_of_passing_cgroups(1000);

    println!("{few_bytes} and {many_bytes} bytes; {few_calls} and {many_calls} calls");
    assert!(many_bytes <= 12 * few_bytes && many_calls <= 12 * few_calls);
}
