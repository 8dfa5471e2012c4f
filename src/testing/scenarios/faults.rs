//! Refusals, lost counters and lost CPUs: what can be counted is, and the rest is marked.

use super::{ms, raw};
use crate::aggregate::{Measurement, Value};
use crate::cpus::Cpu;
use crate::sys::{Errno, OpenArgs};
use crate::testing::capture::Capture;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{SMALL, Scenario, simulate};
use crate::testing::simulator::{World, WorldEvent};

fn refusing(errno: Errno, is_refused: fn(OpenArgs) -> bool) -> World {
    World {
        refusal: Box::new(move |opening| is_refused(opening).then_some(errno)),
        ..World::default()
    }
}

#[test]
fn a_weak_group_that_does_not_fit_falls_apart() {
    let capture = simulate(World::default(), &format!("-e {{{}}}:W app", raw(1..=5)));
    assert_eq!(capture.total("").counts(), [1000, 2000, 3000, 4000, 5000]);
    assert_eq!(capture.total("").each(Measurement::coverage), [8000; 5]);
    assert!(capture.slices() > 8);
}

#[test]
fn a_strict_group_that_does_not_fit_counts_nothing_and_says_why() {
    let capture = simulate(World::default(), &format!("-e {{{}}},r6 app", raw(1..=5)));
    assert_eq!(
        capture.total("").values()[3..],
        [Value::NotCounted, Value::NotSupported, Value::Count(6000)]
    );
    capture.has_noted("r5 does not fit its group");
}

#[test]
fn a_refused_member_takes_a_strict_group_with_it_and_not_a_weak_one() {
    let values = |line| {
        let capture = simulate(
            refusing(Errno::NOENT, |opening| opening.attr.config[0] == 2),
            line,
        );
        capture.has_noted("cannot count r2");
        capture.total("").values()
    };
    assert_eq!(
        values("-e {r1,r2,r3} app"),
        [Value::NotCounted, Value::NotSupported, Value::NotCounted]
    );
    assert_eq!(
        values("-e {r1,r2,r3}:W app"),
        [Value::Count(1000), Value::NotSupported, Value::Count(3000)]
    );
}

#[test]
fn a_group_that_never_runs_beside_the_watchdog_is_announced_and_not_counted() {
    let capture = simulate(
        World {
            watchdog: true,
            ..World::default()
        },
        "-e {cycles,r1,r2,r3,r4} app",
    );
    assert_eq!(capture.total("").values(), [Value::NotCounted; 5]);
    capture.has_noted("will open and never run");
    capture.has_noted("kernel.nmi_watchdog=0");
}

#[test]
fn a_pinned_event_that_loses_its_counter_is_marked_and_comes_back() {
    let script = vec![
        (ms(150), WorldEvent::Held(Cpu(0), 4)),
        (ms(250), WorldEvent::Held(Cpu(0), 0)),
    ];
    let capture = simulate(
        World {
            script,
            ..World::default()
        },
        "-C 0 -e r1:D -I 100 --interval-count 5",
    );
    let measurements = Vec::from_iter(
        capture
            .intervals("")
            .iter()
            .map(|frame| frame.rows[0].measurement),
    );
    let is_whole = |measurement: &Measurement| {
        measurement.value == Value::Count(100) && !measurement.is_partial()
    };
    assert!(
        is_whole(&measurements[0]) && is_whole(&measurements[4]),
        "{measurements:?}"
    );
    assert_eq!(
        [measurements[1].value, measurements[2].value],
        [Value::NotCounted; 2]
    );
    // What it counted before it was evicted cannot be read until now, and is not this interval's.
    assert!(
        is_whole(&measurements[3]) || measurements[3].is_partial(),
        "{measurements:?}"
    );
    assert!(capture.total("").rows[0].measurement.is_partial());
    capture.has_noted("is pinned and lost its counter");
}

#[test]
fn a_cpu_that_goes_offline_makes_rows_partial_until_it_is_back() {
    for events in ["r1", "{r1,r2}", "cs,faults"] {
        let script = vec![
            (ms(250), WorldEvent::Offline(Cpu(3))),
            (ms(650), WorldEvent::Online(Cpu(3))),
        ];
        let line = format!("-a -e {events} -I 200 --interval-count 7");
        let capture = simulate(
            World {
                script,
                ..World::default()
            },
            &line,
        );
        let measurements = Vec::from_iter(
            capture
                .intervals("")
                .iter()
                .map(|frame| frame.rows[0].measurement),
        );
        for measurement in &measurements {
            assert!(
                measurement.is_partial() || measurement.value == Value::Count(800),
                "{events}: {measurements:?}"
            );
        }
        assert_eq!(
            [0, 1, 2, 6].map(|interval| measurements[interval].is_partial()),
            [false, true, true, false],
            "{events}"
        );
        assert_eq!(measurements[2].value, Value::Count(600));
        assert_eq!(
            capture
                .total("-A")
                .each(|measurement| measurement.is_partial())[..4],
            [false, false, false, true]
        );
        capture.has_noted("CPU 3 went offline");
    }
}

#[test]
fn a_cpu_that_is_back_between_two_readings_is_counted_again_within_a_second() {
    for (options, whole) in [
        ("-e r1", 10_000),
        ("-e cs,faults", 10_000),
        ("-e r1 -I 60000", 10_000),
        ("-e r1 -D 200", 9800),
    ] {
        let script = vec![
            (ms(100), WorldEvent::Offline(Cpu(3))),
            (ms(110), WorldEvent::Online(Cpu(3))),
        ];
        let world = World {
            script,
            lifetime: ms(10_000),
            ..World::default()
        };
        let capture = simulate(world, &format!("-a {options} app"));
        let total = capture.total("-A");
        assert_eq!(
            total.each(|measurement| measurement.is_partial())[..4],
            [false, false, false, true],
            "{options}"
        );
        assert_eq!(total.counts()[..3], [whole; 3], "{options}");
        assert!(total.counts()[3] >= whole - 1000, "{options}: {total:?}");
        capture.has_noted("CPU 3 went offline");
    }
}

#[test]
fn a_cpu_that_comes_or_goes_just_before_the_end_makes_the_total_partial() {
    let bounce = vec![
        (ms(895), WorldEvent::Offline(Cpu(3))),
        (ms(896), WorldEvent::Online(Cpu(3))),
    ];
    let arrival = vec![
        (ms(0), WorldEvent::Offline(Cpu(3))),
        (ms(500), WorldEvent::Online(Cpu(3))),
    ];
    for (script, note) in [(bounce, "went offline"), (arrival, "came online")] {
        let capture = simulate(
            World {
                script,
                lifetime: ms(900),
                ..World::default()
            },
            "-a -e r1 app",
        );
        assert!(capture.total("").rows[0].measurement.is_partial(), "{note}");
        capture.has_noted(note);
    }
}

#[test]
fn a_cpu_that_leaves_matters_only_while_counting_is_on() {
    for (leaves, is_partial) in [(195, true), (500, false)] {
        let script = vec![
            (ms(leaves), WorldEvent::Offline(Cpu(3))),
            (ms(leaves + 1), WorldEvent::Online(Cpu(3))),
        ];
        let capture = simulate(
            World {
                script,
                lifetime: ms(600),
                ..World::default()
            },
            "-a -e r1 -D 0-200 app",
        );
        assert_eq!(
            capture.total("").rows[0].measurement.is_partial(),
            is_partial,
            "{leaves}"
        );
    }
}

#[test]
fn a_new_cpu_marks_the_interval_in_which_it_came_and_no_other() {
    for interval in [50, 1000, 5000] {
        let script = vec![
            (ms(0), WorldEvent::Offline(Cpu(3))),
            (ms(interval * 3 / 2), WorldEvent::Online(Cpu(3))),
        ];
        let line = format!("-a -e r1 -I {interval} --interval-count 3");
        let frames = simulate(
            World {
                script,
                ..World::default()
            },
            &line,
        )
        .intervals("");
        assert_eq!(
            Vec::from_iter(
                frames
                    .iter()
                    .map(|frame| frame.rows[0].measurement.is_partial())
            ),
            [false, true, false]
        );
        assert_eq!(
            [0, 2].map(|index| frames[index].counts()[0]),
            [3 * interval, 4 * interval]
        );
    }
}

#[test]
fn without_permission_for_the_kernel_user_mode_is_counted_and_named() {
    let capture = simulate(
        refusing(Errno::ACCESS, |opening| !opening.attr.exclude.kernel),
        "-e r1,migrations app",
    );
    assert_eq!(
        Vec::from_iter(capture.total("").rows.into_iter().map(|row| row.name)),
        ["r1:u", "migrations:u"]
    );
    let values = Vec::from_iter(
        capture
            .total("")
            .rows
            .iter()
            .map(|row| row.measurement.value),
    );
    assert_eq!(values, [Value::Count(1000), Value::KernelOnly]);
    capture.has_noted("counting user mode only");
    capture.has_noted("always 0 in user mode");
}

#[test]
fn a_pmu_that_cannot_count_guests_is_asked_not_to() {
    let capture = simulate(
        refusing(Errno::OPNOTSUPP, |opening| !opening.attr.exclude.guest),
        "-e {r1,r2} app",
    );
    assert_eq!(
        (capture.total("").counts(), capture.notes),
        (vec![1000, 2000], vec![])
    );
}

#[test]
fn running_out_of_descriptors_is_an_error_and_not_a_smaller_sum() {
    let scenario = Scenario::small(
        World {
            descriptor_limit: 10,
            ..World::default()
        },
        "-a -e r1,r2,r3 app",
    );
    let mut capture = Capture::default();
    let error = scenario.run(&mut capture).unwrap_err().to_string();
    assert!(
        error.contains("about 44 file descriptors") && error.contains("is 10"),
        "{error}"
    );
    assert!(capture.snapshots.is_empty());
}

#[test]
fn a_cpu_that_refuses_an_event_makes_its_sum_partial() {
    let capture = simulate(
        refusing(Errno::BUSY, |opening| opening.cpu == Some(Cpu(2))),
        "-a -e r1 app",
    );
    let measurement = capture.total("").rows[0].measurement;
    assert_eq!(
        (measurement.value, measurement.is_partial()),
        (Value::Count(3000), true)
    );
}

#[test]
fn user_mode_is_blamed_on_the_sysctl_only_if_that_forbids_more() {
    for (level, cause) in [
        ("2", "because kernel.perf_event_paranoid is 2"),
        ("1", "because the kernel denies more"),
        ("", "because the kernel denies more"),
    ] {
        let files = FakeMachine::described(SMALL);
        files.write("proc/sys/kernel/perf_event_paranoid", level);
        let world = refusing(Errno::ACCESS, |args| !args.attr.exclude.kernel);

        Scenario::new(files, world, "-e r1 app")
            .capture()
            .has_noted(cause);
    }
}
