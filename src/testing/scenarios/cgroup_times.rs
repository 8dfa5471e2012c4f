//! A cgroup's clock that stands still, jumps or runs free: counts are right, or else marked.

use super::{ms, raw};
use crate::aggregate::Measurement;
use crate::stream::GapCause;
use crate::testing::capture::Capture;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{SMALL, Scenario};
use crate::testing::simulator::World;

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;
const JUMP: u64 = 28 * SECOND;

fn with_times(cgroup_times: fn([u64; 2]) -> [u64; 2]) -> World {
    World {
        cgroup_times,
        ..World::default()
    }
}

/// Counts a cgroup on CPU 0 for a second.
fn count(world: World, options: &str) -> Capture {
    let files = FakeMachine::described(SMALL);
    let root = files.root.path().join("cgroup");
    std::fs::create_dir_all(root.join("job")).unwrap();
    files.write(
        "proc/mounts",
        &format!("none {} cgroup2 rw 0 0", root.display()),
    );

    let line = format!("-C 0 {options} --for-each-cgroup job app");
    Scenario::new(files, world, &line).capture()
}

fn has_wrong_times(measurement: &Measurement) -> bool {
    measurement.gaps.contains(GapCause::WrongTimes)
}

#[test]
fn an_event_that_never_waits_is_whole_whatever_its_times_say() {
    let faults: [fn([u64; 2]) -> [u64; 2]; 4] = [
        |_| [0, 0],
        |times| times.map(|time| time + JUMP),
        |times| times.map(|time| if time < SECOND / 2 { 0 } else { time + JUMP }),
        |[enabled, running]| [enabled + JUMP, running],
    ];

    for fault in faults {
        for options in ["-e cs,faults,r1:D", "-e cs,faults,r1:D -I 100"] {
            let total = count(with_times(fault), options).total("");

            assert_eq!(total.counts(), [1000; 3]);
            assert_eq!(
                total.each(|row| [row.enabled, row.running]),
                [[SECOND; 2]; 3]
            );
            assert_eq!(total.each(Measurement::is_partial), [false; 3]);
        }
    }
}

#[test]
fn a_jump_does_not_cover_the_time_before_counting_was_enabled() {
    let world = with_times(|times| times.map(|time| time + 400 * MILLISECOND));
    let total = count(world, "-e cs -D 400").total("");

    assert_eq!(total.counts(), [600]);
    assert_eq!(total.each(|row| row.enabled), [600 * MILLISECOND]);
}

#[test]
fn right_times_are_left_alone() {
    let total = count(World::default(), &format!("-I 10 -e {}", raw(1..=5))).total("");

    assert_eq!(total.counts(), [1000, 2000, 3000, 4000, 5000]);
    assert_eq!(total.each(Measurement::is_partial), [false; 5]);
}

#[test]
fn a_jump_marks_only_the_counts_that_are_multiplexed() {
    let world = || with_times(|times| times.map(|time| time + JUMP * u64::from(times[0] > 0)));

    let total = count(world(), "-e r1").total("");
    assert_eq!(total.counts(), [1000]);
    assert_eq!(total.each(Measurement::is_partial), [false]);

    let capture = count(world(), &format!("-I 100 -e {}", raw(1..=5)));
    assert_eq!(capture.total("").counts(), [1000, 2000, 3000, 4000, 5000]);
    assert_eq!(capture.total("").each(has_wrong_times), [true; 5]);
    assert_eq!(capture.intervals("")[1].each(has_wrong_times), [false; 5]);
    capture.has_noted("impossible times");
}

#[test]
fn a_jump_at_the_start_is_left_out_however_small() {
    let world = with_times(|times| times.map(|time| time + 2 * MILLISECOND));
    let total = count(world, &format!("-e {}", raw(1..=5))).total("");
    let right = count(World::default(), &format!("-e {}", raw(1..=5))).total("");

    assert_eq!(total.each(|row| *row), right.each(|row| *row));
}

#[test]
fn a_short_idle_time_after_a_small_jump_does_not_scale_the_count() {
    const IDLE: u64 = 300 * MILLISECOND;
    let mut world =
        with_times(|[enabled, running]| [enabled + MILLISECOND, running.saturating_sub(IDLE)]);
    world.rate = Box::new(|moment| (moment.time >= ms(300)).into());

    assert_eq!(count(world, "-e r1 -I 100").total("").counts(), [700]);
}

#[test]
fn a_hardware_count_without_times_is_kept_and_marked() {
    let total = count(with_times(|_| [0, 0]), "-e r1").total("");

    assert_eq!(total.counts(), [1000]);
    assert_eq!(total.each(has_wrong_times), [true]);
}

#[test]
fn the_time_of_an_idle_cgroup_does_not_scale_its_count() {
    const IDLE: u64 = 900 * MILLISECOND;
    let total = |times| {
        let mut world = with_times(times);
        world.rate = Box::new(|moment| (moment.time >= ms(900)).into());
        count(world, "-e r1 -I 100").total("")
    };

    let after_jump = total(|[enabled, running]| [enabled + JUMP, running.saturating_sub(IDLE)]);
    assert_eq!(after_jump.counts(), [100]);
    assert_eq!(after_jump.each(has_wrong_times), [true]);

    let without_jump = total(|[enabled, running]| [enabled, running.saturating_sub(IDLE)]);
    assert_eq!(without_jump.each(has_wrong_times), [true]);
}
