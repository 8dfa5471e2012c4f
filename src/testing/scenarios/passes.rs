//! `--no-multiplex`: every count is exact, and the passes are checked against each other.

use super::{ms, raw};
use crate::aggregate::{ErrorBar, Measurement, Value};
use crate::cpus::Cpu;
use crate::stream::Status;
use crate::testing::capture::CapturedFrame;
use crate::testing::machine::FakeMachine;
use crate::testing::scenario::{Scenario, simulate};
use crate::testing::simulator::{INSTRUCTIONS, Pmu, World, WorldEvent};

#[track_caller]
fn assert_exact(frame: &CapturedFrame) {
    for entry in frame.rows.iter().chain(&frame.metrics) {
        let Measurement {
            value,
            enabled,
            running,
            gaps,
            error,
        } = entry.measurement;
        assert!(
            value.number().is_some()
                && enabled == running
                && gaps.is_empty()
                && error == ErrorBar::Exact,
            "{entry:?}"
        );
    }
}

/// Every event but instructions is twice as frequent in each pass as in the one before.
fn ever_faster() -> World {
    let rate = Box::new(|at: crate::testing::simulator::Moment| {
        if at.code == INSTRUCTIONS {
            1
        } else {
            at.code << at.time.as_secs()
        }
    });
    World {
        rate,
        ..World::default()
    }
}

#[test]
fn every_event_is_counted_for_a_whole_run() {
    let scenario = Scenario::small(
        World::default(),
        &format!("--no-multiplex -e cs,{} app", raw(1..=9)),
    );
    let capture = scenario.capture();
    assert_eq!(scenario.passes().list.len(), 3);
    assert_eq!(
        capture.total("").counts(),
        [1, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|code| code * 1000)
    );
    assert_exact(&capture.total(""));
    assert_eq!((capture.outcome.elapsed, capture.notes), (ms(1000), vec![]));
}

#[test]
fn what_fits_takes_one_pass_and_no_witness() {
    let passes =
        Scenario::small(World::default(), &format!("-e {},cycles app", raw(1..=4))).passes();
    assert!(
        matches!(&passes.list[..], [only] if only.groups.len() == 5 && only.reference_events.is_empty())
    );
}

#[test]
fn pmus_share_passes() {
    let world = World {
        pmus: vec![Pmu::core(4), Pmu::uncore(20), Pmu::uncore(21)],
        ..World::default()
    };
    let uncore = Vec::from_iter((1..=8).map(|code| format!("imc/event={code}/"))).join(",");
    let scenario = Scenario::small(
        world,
        &format!("--no-multiplex -a -e {},{uncore} app", raw(1..=8)),
    );
    assert_eq!(scenario.passes().list.len(), 2);
    let capture = scenario.capture();
    for key in ["", "-A", "--per-socket"] {
        assert_exact(&capture.total(key));
    }
    assert_eq!(capture.total("").counts()[15], 8 * 1000 * 4);
}

#[test]
fn a_metric_reads_one_pass_however_its_events_are_grouped() {
    let metrics =
        "--formula a=r11/r12 --formula b=(r13+r14+r15)/r11 --formula c=r16/r12 --formula d=r15/r16";
    for grouping in [
        "--grouping coherent",
        "--grouping per-metric",
        "--metric-no-group",
    ] {
        let total = simulate(
            ever_faster(),
            &format!("--no-multiplex {grouping} {metrics} app"),
        )
        .total("");
        let values = ["a", "b", "c", "d"].map(|name| total.metric(name).value);
        assert_eq!(
            values,
            [17.0 / 18.0, 60.0 / 17.0, 22.0 / 18.0, 21.0 / 22.0].map(Value::Real),
            "{grouping}"
        );
    }
}

#[test]
fn a_rate_is_over_the_length_of_its_own_pass() {
    // The timeout ends the first pass late.
    let lateness = Box::new(|due| if due == ms(100) { ms(100) } else { ms(0) });
    let line = "--no-multiplex --timeout 100 -e {r1,r2,r3,r4} --formula a=r11/duration_time \
                --formula b=(r12+r13+r14+r15)/duration_time app";
    let total = simulate(
        World {
            lateness,
            ..World::default()
        },
        line,
    )
    .total("");
    assert_eq!(
        ["a", "b"].map(|name| total.metric(name).value),
        [17_000.0, 78_000.0].map(Value::Real)
    );
}

#[test]
fn an_events_rate_is_over_the_length_of_its_own_pass() {
    // The timeout ends the first pass late.
    let world = World {
        lateness: Box::new(|due| if due == ms(100) { ms(100) } else { ms(0) }),
        ..World::default()
    };
    let line = format!("--no-multiplex --timeout 100 -e {} app", raw(1..=9));

    let rates = simulate(world, &line).total("--rate");
    assert_eq!(rates.rows[0].measurement.value, Value::Real(1000.0));
    assert_eq!(rates.rows[8].measurement.value, Value::Real(9000.0));
}

#[test]
fn built_in_metrics_are_exact_beside_the_watchdog() {
    let world = World {
        watchdog: true,
        lifetime: ms(100),
        ..World::default()
    };
    let scenario = Scenario::new(
        FakeMachine::named("skx"),
        world,
        "--no-multiplex -M Branch,Cache,TLB app",
    );
    assert!(scenario.passes().list.len() > 2);
    assert_exact(&scenario.capture().total(""));
}

#[test]
fn passes_that_take_different_numbers_of_instructions_are_reported() {
    let world = || World {
        rate: Box::new(|at| 100 + 5 * at.time.as_secs()),
        ..World::default()
    };
    for events in [raw(1..=8), format!("instructions,{}", raw(1..=8))] {
        let capture = simulate(world(), &format!("--no-multiplex -e {events} app"));
        capture
            .has_noted("the passes disagree by 5.0%: they took from 100000 to 105000 instructions");
    }
}

#[test]
fn without_a_fixed_counter_the_witness_takes_a_general_one() {
    let world = World {
        pmus: vec![Pmu {
            fixed: &[],
            ..Pmu::core(6)
        }],
        ..World::default()
    };
    let line = format!(
        "--no-multiplex -e {{{}}}:W,{{{}}} app",
        raw(0x11..=0x16),
        raw(0x21..=0x26)
    );
    let scenario = Scenario::new(FakeMachine::named("zen4"), world, &line);
    // A strict group of six leaves it none.
    assert_eq!(
        Vec::from_iter(
            scenario
                .passes()
                .list
                .iter()
                .map(|pass| pass.reference_events.len())
        ),
        [1, 1, 0]
    );
    assert_exact(&scenario.capture().total(""));
}

#[test]
fn an_interrupt_reports_the_passes_so_far() {
    let script = vec![(ms(1500), WorldEvent::Signal(libc::SIGINT))];
    let capture = simulate(
        World {
            script,
            ..World::default()
        },
        &format!("--no-multiplex -e {} app", raw(1..=9)),
    );
    let values = capture.total("").values();
    assert_eq!(
        [values[0], values[4], values[8]],
        [Value::Count(1000), Value::Count(2500), Value::NotCounted]
    );
    capture.has_noted("only 2 of 3 passes");
    capture.has_noted("pass 2 was cut short");
}

#[test]
fn a_command_that_fails_is_counted_in_every_pass() {
    let capture = simulate(
        World::default(),
        &format!("--no-multiplex -e {} false", raw(1..=8)),
    );
    assert_exact(&capture.total(""));
    assert_eq!(capture.outcome.status(), Status::Code(1));
}

#[test]
fn counters_that_another_program_holds_are_noticed() {
    let world = World {
        script: vec![(ms(0), WorldEvent::Held(Cpu(0), 2))],
        ..World::default()
    };
    let capture = simulate(world, &format!("--no-multiplex -e {} app", raw(1..=8)));
    assert_eq!(
        capture.total("").each(|measurement| measurement.error),
        [ErrorBar::Unknown; 8]
    );
    capture.has_noted("something else is holding counters");
}

/// The value of `name` in the mean of one run in each of `worlds`.
fn mean_over(worlds: [World; 2], line: &str, name: &str) -> serde_json::Value {
    let scenarios =
        worlds.map(|world| Scenario::small(world, &format!("--no-multiplex -r 2 {line} app")));
    let report = scenarios[0].printed("--format jsonl", |sink| {
        for scenario in &scenarios {
            scenario.run(sink).unwrap();
        }
    });
    let mut records = report
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    records.find(|record| record["name"] == name).unwrap()["value"].clone()
}

#[test]
fn the_mean_of_a_rate_is_over_the_mean_length_of_its_pass() {
    for (name, rate) in [("a", 17_000.0), ("b", 78_000.0)] {
        let worlds = [500, 1500].map(|length| World {
            lifetime: ms(length),
            ..World::default()
        });
        let line = "--formula a=r11/duration_time --formula b=(r12+r13+r14+r15)/duration_time";
        assert_eq!(mean_over(worlds, line, name), rate);
    }
}

#[test]
fn an_interrupted_run_keeps_what_earlier_runs_counted_in_its_later_passes() {
    let interrupted = World {
        script: vec![(ms(500), WorldEvent::Signal(libc::SIGINT))],
        ..World::default()
    };
    assert_eq!(
        mean_over(
            [World::default(), interrupted],
            &format!("-e {}", raw(1..=9)),
            "r9"
        ),
        9000.0
    );
}
