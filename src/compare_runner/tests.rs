//! How often verdicts are wrong, on simulated commands that run in the rounds' real orders.

use fastrand::Rng;

use super::rounds::RoundOrder;
use crate::aggregate::{Measure, MeasureKind, Measurement, Value};
use crate::compare::{CompareOptions, Comparison, Limit, LimitResult, LimitSide, RunSet, Verdict};

const COMPARISONS: usize = 400;

/// The calls that a command makes, given how many runs came before and how many there are in all.
type Workload = fn(f64, f64) -> f64;

const STEADY: Workload = |_, _| 1000.0;
const ALTERNATING: Workload = |run, _| 1000.0 + 500.0 * (run % 2.0);
const EVERY_THIRD: Workload = |run, _| if run % 3.0 == 0.0 { 1500.0 } else { 1000.0 };
const DRIFTING: Workload = |run, runs| 1000.0 + 200.0 * run / runs;

/// Compares two commands of which the second makes `factor` times the calls of the first. Each run
/// also has a time, which follows the calls with 5% noise, and a size, which is only noise.
fn simulate(
    workload: Workload,
    factor: f64,
    rounds: usize,
    limits: &[Limit],
    random: &mut Rng,
) -> Comparison {
    let mut order = RoundOrder::new(random.fork());
    let mut jobs = [0, 1];
    let mut run_sets = [RunSet::default(), RunSet::default()];
    let mut noise = || 1.0 + 0.1 * (random.f64() + random.f64() + random.f64() - 1.5);

    for round in 0..rounds {
        order.arrange(&mut jobs);
        for (position, job) in jobs.into_iter().enumerate() {
            let run = (2 * round + position) as f64;
            let calls = ([1.0, factor][job] * workload(run, 2.0 * rounds as f64)).round();

            let values = [
                ("calls", calls),
                ("time", calls * noise()),
                ("size", noise()),
            ];
            run_sets[job].add(values.map(|(name, value)| {
                let measurement = Measurement {
                    value: Value::Real(value),
                    ..Measurement::default()
                };
                (Measure::new(MeasureKind::Event, name, ""), measurement)
            }));
        }
    }

    let options = CompareOptions {
        limits,
        ..CompareOptions::default()
    };
    Comparison::new(&run_sets, &options).unwrap()
}

#[test]
fn a_command_compared_with_itself_rarely_gets_a_verdict() {
    let mut random = Rng::with_seed(1);

    for (name, workload) in [
        ("steady", STEADY),
        ("alternating", ALTERNATING),
        ("every third", EVERY_THIRD),
        ("drifting", DRIFTING),
    ] {
        for rounds in [5, 7, 20] {
            let mut false_verdicts = 0;
            for _ in 0..COMPARISONS {
                let comparison = simulate(workload, 1.0, rounds, &[], &mut random);
                let mut contrasts = comparison.measures.iter().flat_map(|row| &row.contrasts);
                if contrasts.any(|contrast| contrast.verdict != Verdict::Undetected) {
                    false_verdicts += 1;
                }
            }

            println!("{name}, {rounds} rounds: {false_verdicts} of {COMPARISONS}");
            assert!(100 * false_verdicts <= 7 * COMPARISONS);
        }
    }
}

#[test]
fn a_small_rise_is_found_every_time_under_a_large_drift() {
    let mut random = Rng::with_seed(2);
    let limits = [Limit {
        measure: "calls".to_owned(),
        side: LimitSide::Above,
        percent: 1.0,
    }];

    for _ in 0..COMPARISONS {
        let comparison = simulate(DRIFTING, 1.027, 20, &limits, &mut random);

        assert_eq!(comparison.measures[0].contrasts[0].verdict, Verdict::Higher);
        assert_eq!(comparison.limit_result(), Some(LimitResult::Exceeded));
    }
}

#[test]
fn no_command_goes_first_in_five_rounds_in_a_row() {
    let mut order = RoundOrder::new(Rng::with_seed(3));
    let mut jobs = [0, 1];
    let mut firsts = Vec::new();
    for _ in 0..1000 {
        order.arrange(&mut jobs);
        firsts.push(jobs[0]);
    }

    let longest = firsts.chunk_by(|a, b| a == b).map(<[usize]>::len).max();
    assert_eq!(longest, Some(4));
}
