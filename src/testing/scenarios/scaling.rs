//! Multiplexed counts are scaled by their own counter's times, and nothing else is scaled.

use super::{ms, raw};
use crate::aggregate::{ErrorBar, Measurement, Value};
use crate::attr::PmuType;
use crate::cpus::Cpu;
use crate::resolve::Generic;
use crate::sys::Errno;
use crate::testing::capture::Capture;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{SMALL, Scenario, simulate};
use crate::testing::simulator::{Pmu, World, WorldEvent};

const FOUR_GROUPS: &str = "-e {r1,r2,r3,r4},{r5,r6,r7,r8},{r9,r10,r11,r12},{r13,r14,r15,r16}";

#[test]
fn groups_that_take_turns_are_scaled_to_the_whole_run() {
    let capture = simulate(
        World {
            lifetime: ms(1600),
            ..World::default()
        },
        &format!("{FOUR_GROUPS} app"),
    );
    assert_eq!(capture.total("").each(Measurement::coverage), [2500; 16]);
    assert_eq!(
        capture.total("").counts()[..8],
        [1, 2, 3, 4, 5, 6, 7, 8].map(|code| code * 1600)
    );
    assert_eq!(
        capture.total("--no-scale").counts()[..8],
        [1, 2, 3, 4, 5, 6, 7, 8].map(|code| code * 400)
    );
}

#[test]
fn each_cpu_is_scaled_before_the_sum() {
    let world = World {
        rate: Box::new(|moment| if moment.cpu == Cpu(1) { 100 } else { 1 }),
        script: vec![(ms(0), WorldEvent::Held(Cpu(1), 3))],
        lifetime: ms(1600),
        ..World::default()
    };
    let capture = simulate(world, "-C 0,1 -e r1,r2,r3,r4 app");
    assert_eq!(
        capture.total("-A").each(Measurement::coverage)[..2],
        [10_000, 2500]
    );
    assert_eq!(capture.total("").counts(), [161_600; 4]);
    assert_eq!(capture.total("--no-scale").counts(), [41_600; 4]);
}

#[test]
fn each_interval_is_scaled_by_its_own_times() {
    let world = World {
        rate: Box::new(|moment| if moment.time < ms(160) { 1000 } else { 10 }),
        script: vec![(ms(160), WorldEvent::Held(Cpu(0), 3))],
        ..World::default()
    };
    let intervals = simulate(world, "-C 0 -e r1,r2,r3,r4 -I 160 --interval-count 2").intervals("");
    assert_eq!(
        (intervals[0].counts(), intervals[1].counts()),
        (vec![160_000; 4], vec![1600; 4])
    );
    assert_eq!(
        intervals[0].each(|measurement| measurement.error),
        [ErrorBar::Exact; 4]
    );
    assert_eq!(intervals[1].each(Measurement::coverage), [2500; 4]);
}

#[test]
fn a_group_without_a_turn_is_not_counted_and_a_sleeping_task_counts_zero() {
    let short = simulate(
        World {
            lifetime: ms(8),
            ..World::default()
        },
        &format!("{FOUR_GROUPS} app"),
    );
    assert_eq!(short.total("").values()[8..], [Value::NotCounted; 8]);
    short.has_noted("never got a counter");
    let asleep = World {
        task_cpu: Box::new(|time| (time < ms(500)).then_some(Cpu(0))),
        ..World::default()
    };
    let intervals = simulate(asleep, "-e r1 -I 500 app").intervals("");
    assert_eq!(
        [intervals[0].values()[0], intervals[1].values()[0]],
        [Value::Count(500), Value::Idle]
    );
}

/// The task spends 320 ms on a big core, and then 640 ms on a small one at half the rates.
fn hybrid_world() -> World {
    World {
        pmus: vec![
            Pmu {
                cpus: Some(0..8),
                ..Pmu::core(4)
            },
            Pmu {
                kind: PmuType(8),
                cpus: Some(8..16),
                ..Pmu::core(4)
            },
        ],
        task_cpu: Box::new(|time| Some(Cpu(if time < ms(320) { 2 } else { 9 }))),
        rate: Box::new(|moment| if moment.cpu < Cpu(8) { 100 } else { 50 }),
        lifetime: ms(960),
        ..World::default()
    }
}

fn hybrid(line: &str) -> Scenario {
    Scenario::new(FakeMachine::named("adl"), hybrid_world(), line)
}

#[test]
fn a_task_clock_that_cannot_be_opened_fails_the_run() {
    let mut world = hybrid_world();
    world.refusal = Box::new(|args| {
        let is_clock =
            args.attr.kind == PmuType::SOFTWARE && args.attr.config == Generic::DUMMY.attr().config;
        (is_clock && args.cpu == Some(Cpu(2))).then_some(Errno::NOMEM)
    });

    let error = hybrid("-e cycles app")
        .enter(world)
        .run(&mut Capture::default())
        .unwrap_err();
    assert!(
        error.to_string().contains("cannot open a task clock"),
        "{error}"
    );
}

#[test]
fn a_task_is_not_scaled_by_its_time_on_the_other_type_of_core() {
    let capture = hybrid("-e instructions app").capture();
    assert_eq!(capture.total("").counts(), [32_000; 2]);
    assert_eq!(
        capture.total("").each(|measurement| measurement.error),
        [ErrorBar::Exact; 2]
    );
    assert_eq!(capture.total("--hybrid-merge").counts(), [64_000]);
}

#[test]
fn a_core_types_rate_is_for_its_own_share_of_the_clock() {
    let total = hybrid("-M cycles_frequency app").capture().total("");
    let rates = Vec::from_iter(total.metrics.iter().map(|metric| metric.measurement.value));
    assert_eq!(rates, [Value::Real(50e-6), Value::Real(100e-6)]);
}

#[test]
fn a_multiplexed_task_is_scaled_to_its_time_on_each_type_of_core() {
    let events = |pmu| Vec::from_iter((1..=8).map(|code| format!("{pmu}/event={code}/"))).join(",");
    let total = hybrid(&format!(
        "-e {},{} app",
        events("cpu_core"),
        events("cpu_atom")
    ))
    .capture()
    .total("");
    assert_eq!(
        (total.counts(), total.each(Measurement::coverage)),
        (vec![32_000; 16], vec![5000; 16])
    );
}

#[test]
fn a_task_is_not_scaled_by_its_time_on_cpus_that_were_left_out() {
    let world = World {
        task_cpu: Box::new(|time| Some(Cpu((time >= ms(200)).into()))),
        ..World::default()
    };
    assert_eq!(
        simulate(world, "-e cpu/event=2,cpu=0/ app")
            .total("")
            .counts(),
        [400]
    );
}

fn sums_of_raw_events(count: u64) -> String {
    let formula = |first: u64| {
        format!(
            "--formula m{first}={}",
            raw(first..=first + 1).replace(',', "+")
        )
    };
    Vec::from_iter((0x11..0x11 + count).step_by(2).map(formula)).join(" ")
}

fn group_sizes(scenario: &Scenario) -> Vec<usize> {
    scenario
        .plan
        .groups
        .iter()
        .map(|group| group.members.len())
        .collect()
}

#[test]
fn trial_opens_count_the_counters_of_a_cpu_without_a_table() {
    for (counters, sizes) in [(2, &[2, 2, 2, 2][..]), (8, &[8])] {
        let world = World {
            pmus: vec![Pmu::core(counters)],
            lifetime: ms(160),
            ..World::default()
        };
        let scenario = Scenario::new(
            FakeMachine::described(SMALL),
            world,
            &format!("{} app", sums_of_raw_events(8)),
        );
        assert_eq!(group_sizes(&scenario), sizes);
        assert_eq!(
            scenario.capture().total("").metric("m17").value,
            Value::Real(f64::from(0x11 + 0x12) * 160.0)
        );
    }
}

#[test]
fn a_guest_with_fewer_counters_than_its_table_gets_smaller_groups() {
    let line = format!("{} app", sums_of_raw_events(8));
    let plan = |counters| {
        let world = World {
            pmus: vec![Pmu::core(counters)],
            lifetime: ms(160),
            ..World::default()
        };
        Scenario::new(FakeMachine::named("skx"), world, &line)
    };
    assert_eq!(group_sizes(&plan(4)), [4, 4]);
    assert_eq!(group_sizes(&plan(2)), [2; 4]);
    assert_eq!(
        plan(2).capture().total("").each(Measurement::coverage),
        [2500; 8]
    );
}

#[test]
fn packed_groups_all_run_beside_the_watchdog() {
    let world = World {
        watchdog: true,
        ..World::default()
    };
    let scenario = Scenario::new(
        FakeMachine::named("skx"),
        world,
        "-M Summary,Branch,Cache,TLB app",
    );
    let total = scenario.capture().total("");
    assert!(
        total.rows.len() > 8 && total.rows.iter().all(|row| row.measurement.running > 0),
        "{total:?}"
    );
}
