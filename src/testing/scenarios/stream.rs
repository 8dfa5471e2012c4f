//! When snapshots are taken, and that every way of reading them tells the same story.

use std::time::Duration;

use super::{ms, raw};
use crate::cpus::Cpu;
use crate::stream::Tee;
use crate::stream::recording::{Recorder, Recording};
use crate::testing::scenario::{Scenario, simulate};
use crate::testing::simulator::{Pmu, RESIDENT, World, WorldEvent};

pub const FORMATS: [&str; 6] = [
    "",
    "-x,",
    "-j",
    "--format csv",
    "--format jsonl",
    "--metric-only",
];

/// Rates differ by event, CPU and time.
pub fn uneven() -> World {
    World {
        rate: Box::new(|at| {
            at.code * u64::from(at.cpu.0 + 1) + at.time.as_millis().pow(2) as u64 % 97
        }),
        pmus: vec![Pmu::core(4), Pmu::uncore(20), Pmu::uncore(21)],
        ..World::default()
    }
}

#[test]
fn late_wake_ups_never_add_up() {
    let lateness = |due: Duration| Duration::from_micros(due.as_millis() as u64 * 7 % 900);
    let world = World {
        lateness: Box::new(lateness),
        ..World::default()
    };
    let capture = simulate(world, "-C 0 -e cs -I 1 --interval-count 5000");
    let expected = (1..=5000).map(|tick| ms(tick) + lateness(ms(tick)));
    assert!(
        capture
            .snapshots
            .iter()
            .map(|snapshot| snapshot.time)
            .eq(expected)
    );
}

#[test]
fn a_stall_gives_one_long_interval_and_the_grid_holds() {
    let lateness = Box::new(|due| if due == ms(20) { ms(35) } else { ms(0) });
    let capture = simulate(
        World {
            lateness,
            ..World::default()
        },
        "-C 0 -e r1 -I 10 --interval-count 4",
    );
    assert_eq!(
        Vec::from_iter(capture.intervals("").iter().map(|frame| frame.counts()[0])),
        [10, 45, 5, 10]
    );
}

#[test]
fn the_end_of_an_attached_task_is_reported_at_once() {
    for (option, noticed) in [("-p", 103), ("-t", 105)] {
        let capture = simulate(
            World {
                lifetime: ms(103),
                ..World::default()
            },
            &format!("-e r1 {option} {RESIDENT}"),
        );
        assert_eq!(
            (capture.outcome.elapsed, capture.total("").counts()),
            (ms(noticed), vec![103])
        );
    }
}

#[test]
fn a_summary_of_a_few_intervals_has_their_time_and_not_the_commands() {
    let (scenario, options) = (
        Scenario::small(World::default(), "-e r1 -I 100 --interval-count 2 app"),
        "--summary",
    );
    let printed = scenario.printed(options, |report| _ = scenario.run(report).unwrap());
    assert!(
        printed.contains(" 0.200000000 seconds time elapsed"),
        "{printed}"
    );
    assert!(!printed.contains("seconds user"), "{printed}");
}

#[test]
fn a_signal_ends_the_run_with_its_counts() {
    let script = vec![(ms(30), WorldEvent::Signal(libc::SIGTERM))];
    let capture = simulate(
        World {
            script,
            ..World::default()
        },
        "-e r1 app",
    );
    assert_eq!(
        (capture.outcome.interrupt, capture.total("").counts()),
        (Some(libc::SIGTERM), vec![30])
    );
}

#[test]
fn a_run_that_does_not_multiplex_takes_at_most_one_slice() {
    let slices = |line| simulate(World::default(), line).slices();
    assert_eq!(slices("-e cs,faults,task-clock app"), 0);
    assert_eq!(slices("-e {cycles,instructions,r1},cs -I 100 app"), 0);
    assert_eq!(slices("-e cycles,instructions,r1 app"), 1);
    assert_eq!(slices("-a -e cycles,instructions,r1 -I 100 app"), 1);
}

#[test]
fn a_long_run_takes_ever_fewer_slices() {
    let capture = simulate(
        World {
            lifetime: ms(100_000),
            ..World::default()
        },
        "-e {r1,r2,r3},{r4,r5} app",
    );
    assert!(
        (64..320).contains(&capture.slices()),
        "{}",
        capture.slices()
    );
}

#[test]
fn totals_agree_under_every_key() {
    let world = World {
        script: vec![(ms(0), WorldEvent::Held(Cpu(1), 1))],
        ..uneven()
    };
    let capture = simulate(world, &format!("-a -e {},imc/event=3/,cs app", raw(1..=6)));
    let total = capture.total("");
    let keys = "-A --per-socket --per-die --per-cluster --per-cache --per-cache=L2 --per-core --per-node --no-merge";
    for key in keys.split(' ') {
        let counts = capture.total(key).counts();
        assert!(counts.len() > total.rows.len(), "{key}");
        assert_eq!(
            counts.iter().sum::<u64>(),
            total.counts().iter().sum::<u64>(),
            "{key}"
        );
    }
}

#[test]
fn unscaled_intervals_add_up_to_the_total() {
    let capture = simulate(uneven(), &format!("-a -e {} -I 70 app", raw(1..=6)));
    let intervals = capture.intervals("--no-scale");
    let sum = |row: usize| {
        intervals
            .iter()
            .map(|frame| frame.counts()[row])
            .sum::<u64>()
    };
    assert_eq!(
        (intervals.len(), Vec::from_iter((0..6).map(sum))),
        (15, capture.total("--no-scale").counts())
    );
}

#[test]
fn the_report_of_a_recording_is_the_direct_output() {
    for timing in ["", "-I 400", "--no-multiplex"] {
        let mut scenario = Scenario::small(
            uneven(),
            &format!("-a -e {} -M insn_per_cycle {timing} app", raw(1..=6)),
        );
        for (format, key) in FORMATS
            .into_iter()
            .zip(["", "-A", "--per-core --summary"].into_iter().cycle())
        {
            let (scenario, options, mut file) = (
                scenario.enter(uneven()),
                format!("{format} {key}"),
                Vec::new(),
            );
            let mut recorder = Recorder::new(&mut file, "file".into()).unwrap();
            let direct = scenario.printed(&options, |report| {
                _ = scenario.run(&mut Tee(&mut recorder, report)).unwrap()
            });
            assert!(direct.contains("insn_per_cycle"), "{direct}");
            let recording = || Recording::open(&file[..], "file").unwrap();
            assert_eq!(
                scenario.printed(&options, |report| recording().replay(report).unwrap()),
                direct
            );
        }
    }
}
