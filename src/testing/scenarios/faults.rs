//! Refusals, lost counters and lost CPUs: what can be counted is, and the rest is marked.

use super::{ms, raw};
use crate::aggregate::{Measurement, Value};
use crate::cpus::Cpu;
use crate::sys::{Errno, OpenArgs};
use crate::testing::rig::{Rig, simulate};
use crate::testing::simulator::{Happening, World};
use crate::testing::tape::Tape;

fn refusing(errno: Errno, is_refused: fn(OpenArgs) -> bool) -> World {
    World {
        refusal: Box::new(move |opening| is_refused(opening).then_some(errno)),
        ..World::default()
    }
}

#[test]
fn a_weak_group_that_does_not_fit_falls_apart() {
    let tape = simulate(World::default(), &format!("-e {{{}}}:W app", raw(1..=5)));
    assert_eq!(tape.total("").counts(), [1000, 2000, 3000, 4000, 5000]);
    assert_eq!(tape.total("").each(Measurement::coverage), [8000; 5]);
    assert!(tape.slices() > 8);
}

#[test]
fn a_strict_group_that_does_not_fit_counts_nothing_and_says_why() {
    let tape = simulate(World::default(), &format!("-e {{{}}},r6 app", raw(1..=5)));
    assert_eq!(
        tape.total("").values()[3..],
        [Value::NotCounted, Value::NotSupported, Value::Count(6000)]
    );
    tape.has_noted("r5 does not fit its group");
}

#[test]
fn a_refused_member_takes_a_strict_group_with_it_and_not_a_weak_one() {
    let values = |line| {
        let tape = simulate(
            refusing(Errno::NOENT, |opening| opening.attr.config[0] == 2),
            line,
        );
        tape.has_noted("cannot count r2");
        tape.total("").values()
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
    let tape = simulate(
        World {
            watchdog: true,
            ..World::default()
        },
        "-e {cycles,r1,r2,r3,r4} app",
    );
    assert_eq!(tape.total("").values(), [Value::NotCounted; 5]);
    tape.has_noted("will open and never run");
    tape.has_noted("kernel.nmi_watchdog=0");
}

#[test]
fn a_pinned_event_that_loses_its_counter_is_marked_and_comes_back() {
    let script = vec![
        (ms(150), Happening::Held(Cpu(0), 4)),
        (ms(250), Happening::Held(Cpu(0), 0)),
    ];
    let tape = simulate(
        World {
            script,
            ..World::default()
        },
        "-C 0 -e r1:D -I 100 --interval-count 5",
    );
    let figures = Vec::from_iter(tape.intervals("").iter().map(|sheet| sheet.rows[0].figure));
    let is_whole = |figure: &Measurement| figure.value == Value::Count(100) && !figure.is_partial();
    assert!(
        is_whole(&figures[0]) && is_whole(&figures[4]),
        "{figures:?}"
    );
    assert_eq!([figures[1].value, figures[2].value], [Value::NotCounted; 2]);
    // What it counted before it was evicted cannot be read until now, and is not this interval's.
    assert!(
        is_whole(&figures[3]) || figures[3].is_partial(),
        "{figures:?}"
    );
    assert!(tape.total("").rows[0].figure.is_partial());
    tape.has_noted("is pinned and lost its counter");
}

#[test]
fn a_cpu_that_goes_offline_makes_rows_partial_until_it_is_back() {
    for events in ["r1", "{r1,r2}", "cs,faults"] {
        let script = vec![
            (ms(250), Happening::Offline(Cpu(3))),
            (ms(650), Happening::Online(Cpu(3))),
        ];
        let line = format!("-a -e {events} -I 200 --interval-count 7");
        let tape = simulate(
            World {
                script,
                ..World::default()
            },
            &line,
        );
        let figures = Vec::from_iter(tape.intervals("").iter().map(|sheet| sheet.rows[0].figure));
        for figure in &figures {
            assert!(
                figure.is_partial() || figure.value == Value::Count(800),
                "{events}: {figures:?}"
            );
        }
        assert_eq!(
            [0, 1, 2, 6].map(|interval| figures[interval].is_partial()),
            [false, true, true, false],
            "{events}"
        );
        assert_eq!(figures[2].value, Value::Count(600));
        assert_eq!(
            tape.total("-A").each(|figure| figure.is_partial())[..4],
            [false, false, false, true]
        );
        tape.has_noted("CPU 3 went offline");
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
            (ms(100), Happening::Offline(Cpu(3))),
            (ms(110), Happening::Online(Cpu(3))),
        ];
        let world = World {
            script,
            lifetime: ms(10_000),
            ..World::default()
        };
        let tape = simulate(world, &format!("-a {options} app"));
        let total = tape.total("-A");
        assert_eq!(
            total.each(|figure| figure.is_partial())[..4],
            [false, false, false, true],
            "{options}"
        );
        assert_eq!(total.counts()[..3], [whole; 3], "{options}");
        assert!(total.counts()[3] >= whole - 1000, "{options}: {total:?}");
        tape.has_noted("CPU 3 went offline");
    }
}

#[test]
fn a_cpu_that_comes_or_goes_just_before_the_end_makes_the_total_partial() {
    let bounce = vec![
        (ms(895), Happening::Offline(Cpu(3))),
        (ms(896), Happening::Online(Cpu(3))),
    ];
    let arrival = vec![
        (ms(0), Happening::Offline(Cpu(3))),
        (ms(500), Happening::Online(Cpu(3))),
    ];
    for (script, note) in [(bounce, "went offline"), (arrival, "came online")] {
        let tape = simulate(
            World {
                script,
                lifetime: ms(900),
                ..World::default()
            },
            "-a -e r1 app",
        );
        assert!(tape.total("").rows[0].figure.is_partial(), "{note}");
        tape.has_noted(note);
    }
}

#[test]
fn a_cpu_that_leaves_matters_only_while_counting_is_on() {
    for (leaves, is_partial) in [(195, true), (500, false)] {
        let script = vec![
            (ms(leaves), Happening::Offline(Cpu(3))),
            (ms(leaves + 1), Happening::Online(Cpu(3))),
        ];
        let tape = simulate(
            World {
                script,
                lifetime: ms(600),
                ..World::default()
            },
            "-a -e r1 -D 0-200 app",
        );
        assert_eq!(
            tape.total("").rows[0].figure.is_partial(),
            is_partial,
            "{leaves}"
        );
    }
}

#[test]
fn a_new_cpu_marks_the_interval_in_which_it_came_and_no_other() {
    for interval in [50, 1000, 5000] {
        let script = vec![
            (ms(0), Happening::Offline(Cpu(3))),
            (ms(interval * 3 / 2), Happening::Online(Cpu(3))),
        ];
        let line = format!("-a -e r1 -I {interval} --interval-count 3");
        let sheets = simulate(
            World {
                script,
                ..World::default()
            },
            &line,
        )
        .intervals("");
        assert_eq!(
            Vec::from_iter(sheets.iter().map(|sheet| sheet.rows[0].figure.is_partial())),
            [false, true, false]
        );
        assert_eq!(
            [0, 2].map(|index| sheets[index].counts()[0]),
            [3 * interval, 4 * interval]
        );
    }
}

#[test]
fn without_permission_for_the_kernel_user_mode_is_counted_and_named() {
    let tape = simulate(
        refusing(Errno::ACCESS, |opening| !opening.attr.exclude.kernel),
        "-e r1,migrations app",
    );
    assert_eq!(
        Vec::from_iter(tape.total("").rows.into_iter().map(|row| row.name)),
        ["r1:u", "migrations:u"]
    );
    let values = Vec::from_iter(tape.total("").rows.iter().map(|row| row.figure.value));
    assert_eq!(values, [Value::Count(1000), Value::KernelOnly]);
    tape.has_noted("counting user mode only");
    tape.has_noted("always 0 in user mode");
}

#[test]
fn a_pmu_that_cannot_count_guests_is_asked_not_to() {
    let tape = simulate(
        refusing(Errno::OPNOTSUPP, |opening| !opening.attr.exclude.guest),
        "-e {r1,r2} app",
    );
    assert_eq!(
        (tape.total("").counts(), tape.notes),
        (vec![1000, 2000], vec![])
    );
}

#[test]
fn running_out_of_descriptors_is_an_error_and_not_a_smaller_sum() {
    let rig = Rig::small(
        World {
            descriptor_limit: 10,
            ..World::default()
        },
        "-a -e r1,r2,r3 app",
    );
    let mut tape = Tape::default();
    let error = rig.run(&mut tape).unwrap_err().to_string();
    assert!(
        error.contains("about 44 file descriptors") && error.contains("is 10"),
        "{error}"
    );
    assert!(tape.snapshots.is_empty());
}

#[test]
fn a_cpu_that_refuses_an_event_makes_its_sum_partial() {
    let tape = simulate(
        refusing(Errno::BUSY, |opening| opening.cpu == Some(Cpu(2))),
        "-a -e r1 app",
    );
    let figure = tape.total("").rows[0].figure;
    assert_eq!(
        (figure.value, figure.is_partial()),
        (Value::Count(3000), true)
    );
}
